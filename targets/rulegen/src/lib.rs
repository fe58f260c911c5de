//! Compiles a target's `.rules` files into the tables that dagling's matcher reads. It serves only
//! the build of `dagling-targets`, and is unstable.
//!
//! The language is described in `docs/rules.md`. Each rule has its types inferred and its commuted
//! forms derived; the rules are then ranked by how much they match, and two that tie on some tree
//! are an error.

#![doc(hidden)]

mod describe;
mod emit;
mod flatten;
mod formula;
mod infer;
mod intrinsic;
mod nodes;
mod pattern;
mod rank;
mod source;
mod spec;
mod statement;
mod table;
mod types;

pub use describe::{Description, describe, describe_intrinsics};
pub use intrinsic::{Declaration, Parameter};
pub use pattern::Pattern;
pub use source::{Error, read_folder};
pub use types::{Kind, Type};

/// Returns Rust source for the files, which are given as names with their text.
pub fn generate(files: &[(impl AsRef<str>, impl AsRef<str>)]) -> Result<String, Error> {
    let lines = source::lines(files)?;
    let spec = spec::Spec::parse(&lines)?;
    let rules = rank::rank(&spec)?;
    Ok(table::write(&spec, &rules)? + &flatten::write(&spec, &rules)?)
}
