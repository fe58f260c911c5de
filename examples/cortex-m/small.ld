/* A part for the baseline tier alone. */
flash_bytes = 148K;
ram_bytes = 16K;
stack_bytes = 5K;
