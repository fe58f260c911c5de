//! Adds debug information, unwind tables and stack maps to an image.
