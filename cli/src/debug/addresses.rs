//! Addresses in DWARF, which become relocations.
//!
//! `gimli` knows the referent of an address by one number. Here that is even for a section, and odd
//! for a global.

use dagling_llvm::{Contents, GlobalId};
use gimli::write::Address;

use crate::image::{Image, Placement, Referent, SectionId};

pub fn address_in(function: Placement, offset: u32) -> Address {
    Address::Symbol {
        symbol: 2 * function.section.0,
        addend: (function.offset + u64::from(offset)) as i64,
    }
}

pub fn address_of(global: GlobalId, addend: i64) -> Address {
    Address::Symbol {
        symbol: 2 * global.index() + 1,
        addend,
    }
}

pub fn referent(symbol: usize) -> Referent {
    match symbol % 2 {
        0 => Referent::Section(SectionId(symbol / 2)),
        _ => Referent::Global(GlobalId((symbol / 2) as u32)),
    }
}

/// Whether an address of `global` can stand in the debug information without changing how the
/// object links.
pub fn has_address(image: &Image<'_>, global: GlobalId) -> bool {
    let global = &image.module.globals[global.index()];
    !global.is_thread_local && !matches!(global.contents, Contents::Declared)
}
