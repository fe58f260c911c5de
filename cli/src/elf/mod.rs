//! Writes an image as a relocatable ELF object, or as the assembly for one.
//!
//! The two must link and run alike. Whatever both have to decide, beyond what the image says, is in
//! `metadata`.

mod assembly;
mod file;
mod metadata;
mod writer;

pub use assembly::assembly;
pub use file::Object;
pub use writer::object;
