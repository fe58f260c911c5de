/* A part for both tiers. */
flash_bytes = 288K;
ram_bytes = 32K;
stack_bytes = 8K;
