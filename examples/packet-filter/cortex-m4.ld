/* A microcontroller's memories, within those of Arm's MPS2 board. QEMU clears RAM. */
ENTRY(_start)

MEMORY {
  FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 200K
  RAM (rwx) : ORIGIN = 0x20000000, LENGTH = 64K
}

SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text .text.*) } > FLASH
  .rodata : { *(.rodata .rodata.*) } > FLASH
  /* It comes first, so that an overflow faults. */
  .stack (NOLOAD) : { . += 8704; stack_top = .; } > RAM
  .bss (NOLOAD) : { *(.bss .bss.*) } > RAM
  .data : { *(.data .data.*) } > RAM
  /DISCARD/ : { *(.ARM.exidx .ARM.exidx.* .ARM.extab .ARM.extab.*) }
}

ASSERT(SIZEOF(.data) == 0, "nothing copies variables from flash")
