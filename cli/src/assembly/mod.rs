//! Writes an image as assembly text.
