/* QEMU's `virt` board. Its device tree takes the start of RAM, and QEMU clears the rest. */
ENTRY(_start)

SECTIONS {
  . = 0x40200000;
  .text : { *(.text .text.*) }
  .rodata : { *(.rodata .rodata.*) }
  .data : { *(.data .data.*) }
  .bss : { *(.bss .bss.*) }
  /* Far more than dagling needs, unless it is built without optimization. */
  .stack (NOLOAD) : ALIGN(16) { . += 256K; stack_top = .; }
  /DISCARD/ : { *(.eh_frame .eh_frame_hdr) }
}
