/* The part's memories, for the calculator's script. */
flash_bytes = 240K;
ram_bytes = 64K;
stack_bytes = 8704;
