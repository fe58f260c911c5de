//! Prints a function.
