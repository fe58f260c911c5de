/* Arm's MPS2 board with the AN386 image. */
MEMORY {
  FLASH : ORIGIN = 0x00000000, LENGTH = 4M - 4K
  /* The last page is no part of the firmware, so a reset leaves it as it is. */
  STORAGE : ORIGIN = 4M - 4K, LENGTH = 4K
  RAM : ORIGIN = 0x20000000, LENGTH = 4M
}

STORAGE_PAGE = ORIGIN(STORAGE);
