//! Finds the constants that a linker may merge with equal ones.
//!
//! A linker splits a mergeable section into pieces and moves them freely. So a constant qualifies
//! only if nothing depends on its address, on its section, or on its distance from anything else.

use dagling_llvm::{Contents, Data, Global, GlobalId, Linkage, Module, Place};

/// How a linker splits a mergeable section into the pieces that it compares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mergeable {
    /// At each zero character of this many bytes.
    String { character_bytes: u32 },
    /// Every this many bytes.
    Constant { bytes: u32 },
}

/// For each global of `module`, whether and how it can be merged.
pub fn mergeable_globals(module: &Module<'_>) -> Vec<Option<Mergeable>> {
    let mut kinds: Vec<_> = module.globals.iter().map(kind_of).collect();
    let mut pin = |place| {
        if let Place::Global(id) = place {
            kinds[GlobalId::index(id)] = None;
        }
    };
    for (id, global) in (0..).map(GlobalId).zip(&module.globals) {
        global
            .associated
            .map(Place::Global)
            .into_iter()
            .for_each(&mut pin);
        match global.contents {
            // The address of an alias may matter, though that of its target does not.
            Contents::Alias { target, .. } => pin(Place::Global(target)),
            // Only a distance from the variable itself is left to the linker. The ends of any other
            // must not move.
            Contents::Variable(data) => {
                for relocation in data.relocations {
                    if let Some(base) = relocation.base.filter(|&base| base != Place::Global(id)) {
                        pin(base);
                        pin(relocation.target);
                    }
                }
            }
            Contents::Declared | Contents::Function => {}
        }
    }
    kinds
}

fn kind_of(global: &Global<'_>) -> Option<Mergeable> {
    let Contents::Variable(data) = global.contents else {
        return None;
    };
    let is_plain_constant =
        data.is_constant && data.relocations.is_empty() && !global.is_thread_local;
    let is_placed = global.section.is_some()
        || global.has_pragma_sections()
        || global.comdat.is_some()
        || global.associated.is_some()
        || global.is_retained;
    if !global.has_unnamed_address
        || !is_plain_constant
        || is_placed
        || global.linkage == Linkage::Common
    {
        return None;
    }
    let has_size_of_entry =
        matches!(data.size, 4 | 8 | 16 | 32) && data.size >= global.alignment.into();
    let constant = has_size_of_entry.then_some(Mergeable::Constant {
        bytes: data.size as u32,
    });
    let widths = [1, 2, 4]
        .into_iter()
        .filter(|&bytes| bytes <= global.alignment);
    let string = || {
        widths
            .clone()
            .find(|&bytes| is_string(&data, bytes as usize))
    };
    // Only the bytes matter to a linker, so the type is not asked. What is aligned to its size is
    // seldom text.
    constant
        .filter(|_| data.size == u64::from(global.alignment))
        .or_else(|| string().map(|character_bytes| Mergeable::String { character_bytes }))
        .or(constant)
}

/// Whether the last character of `data` is zero, and no other is.
fn is_string(data: &Data<'_>, character_bytes: usize) -> bool {
    let first_zero = data
        .bytes
        .chunks(character_bytes)
        .position(|character| character.iter().all(|&byte| byte == 0));
    let length = first_zero.unwrap_or(data.bytes.len().div_ceil(character_bytes));
    let rest = data
        .bytes
        .get(length * character_bytes..)
        .unwrap_or_default();
    (length as u64 + 1) * character_bytes as u64 == data.size && rest.iter().all(|&byte| byte == 0)
}
