/* A microcontroller's memories, within those of Arm's MPS2 board with the AN386 image. */
MEMORY {
  FLASH : ORIGIN = 0x00000000, LENGTH = flash_bytes
  /* The stack comes first, so that an overflow damages nothing. */
  RAM : ORIGIN = 0x20000000 + stack_bytes, LENGTH = ram_bytes - stack_bytes
}

_stack_end = 0x20000000;
_stack_start = _stack_end + stack_bytes;
