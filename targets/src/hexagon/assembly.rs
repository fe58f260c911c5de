//! Prints code as assembly text.
