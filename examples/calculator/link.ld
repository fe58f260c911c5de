/* A microcontroller's memories, within the RAM of QEMU's `virt` board. QEMU clears that, and starts at its first byte. */
ENTRY(_start)

MEMORY {
  FLASH (rx) : ORIGIN = 0x80000000, LENGTH = flash_bytes
  RAM (rwx) : ORIGIN = 0x80100000, LENGTH = ram_bytes
}

SECTIONS {
  .text : { KEEP(*(.text.start)) *(.text .text.*) } > FLASH
  .rodata : { *(.rodata .rodata.* .srodata .srodata.*) } > FLASH
  /* It comes first, so that an overflow damages nothing. */
  .stack (NOLOAD) : { stack_bottom = .; . += stack_bytes; stack_top = .; } > RAM
  .bss (NOLOAD) : { *(.bss .bss.* .sbss .sbss.*) } > RAM
  .data : { *(.data .data.* .sdata .sdata.*) } > RAM
  /DISCARD/ : { *(.eh_frame .eh_frame_hdr) }
}

ASSERT(SIZEOF(.data) == 0, "nothing copies variables from flash")
