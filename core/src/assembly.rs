//! What the targets' assembly printers share.
