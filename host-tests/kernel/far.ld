/* With its own load address the section starts a segment, so that no loader allocates the gap. It is never empty. */
OVERWRITE_SECTIONS { .bss 0x600000000 : AT(0x600000000) { QUAD(0) *(.bss .bss.*) } }
