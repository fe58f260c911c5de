//! LLVM's types.
//!
//! A scalar or vector type is the IR's own [`Type`], and is called a leaf. Every other type is
//! interned in a table, so that two types are equal exactly if their handles are.

mod members;
mod parse;

pub use members::{Layout, Member, Step};
pub use parse::address_space;

use crate::cursor::Name;
use crate::layout::DataLayout;
use crate::map::Map;
use bumpalo::Bump;
use bumpalo::collections::Vec;
use dagling_core::ir::Type;

/// Any type of the text: a [`Type`] (a leaf), or an entry in the table of composites.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty(u32);

impl Ty {
    const FIRST_SPECIAL: u32 = 1 << 24;
    const FIRST_COMPOSITE: u32 = Self::FIRST_SPECIAL + 3;

    pub const VOID: Self = Self(0);
    pub const LABEL: Self = Self(Self::FIRST_SPECIAL);
    pub const METADATA: Self = Self(Self::FIRST_SPECIAL + 1);
    const TOKEN: Self = Self(Self::FIRST_SPECIAL + 2);

    /// The scalar or vector that this is, if it is one.
    #[inline]
    pub fn leaf(self) -> Option<Type> {
        (1..Self::FIRST_SPECIAL)
            .contains(&self.0)
            .then_some(Type::from_raw(self.0))
    }

    fn composite_index(self) -> usize {
        self.0.wrapping_sub(Self::FIRST_COMPOSITE) as usize
    }
}

impl From<Type> for Ty {
    #[inline]
    fn from(leaf: Type) -> Self {
        Self(leaf.raw())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Composite<'s> {
    Array {
        count: u64,
        element: Ty,
    },
    Struct {
        fields: &'s [Ty],
        packed: bool,
    },
    /// With the types of its fixed parameters.
    Function {
        result: Ty,
        params: &'s [Ty],
        variadic: bool,
    },
    Opaque,
}

struct Entry<'s> {
    composite: Composite<'s>,
    /// Worked out at first need, since a named type may be defined after its uses.
    layout: Option<Layout>,
    fields: &'s [Member],
}

pub struct Types<'s> {
    pub data_layout: DataLayout<'s>,
    /// The target is 32-bit Arm with floats in registers, where clang leaves homogeneous aggregates
    /// as structs. Elsewhere it makes arrays of them.
    pub has_homogeneous_structs: bool,
    bump: &'s Bump,
    entries: Vec<'s, Entry<'s>>,
    literals: Map<'s, Composite<'s>, Ty>,
    lists: Map<'s, &'s [Ty], ()>,
    named: Map<'s, Name<'s>, Ty>,
    parts: Vec<'s, Ty>,
}

impl<'s> Types<'s> {
    pub fn new(data_layout: DataLayout<'s>, bump: &'s Bump) -> Self {
        let entries = Vec::new_in(bump);
        let parts = Vec::new_in(bump);
        Self {
            data_layout,
            has_homogeneous_structs: false,
            bump,
            entries,
            literals: Map::new(bump),
            lists: Map::new(bump),
            named: Map::new(bump),
            parts,
        }
    }

    #[inline]
    pub fn composite(&self, ty: Ty) -> Option<Composite<'s>> {
        self.entries
            .get(ty.composite_index())
            .map(|entry| entry.composite)
    }

    pub fn is_struct(&self, ty: Ty) -> bool {
        matches!(self.composite(ty), Some(Composite::Struct { .. }))
    }

    /// The struct of two leaves.
    pub fn pair(&mut self, first: Type, second: Type) -> Ty {
        self.parts.clear();
        self.parts.extend([first, second].map(Ty::from));
        let fields = self.take_parts(0);
        self.intern(Composite::Struct {
            fields,
            packed: false,
        })
    }

    fn take_parts(&mut self, first: usize) -> &'s [Ty] {
        let parts = &self.parts[first..];
        let known = self.lists.get_key(&parts);
        let list = known.unwrap_or_else(|| self.bump.alloc_slice_copy(parts));
        self.lists.insert(list, ());
        self.parts.truncate(first);
        list
    }

    fn intern(&mut self, composite: Composite<'s>) -> Ty {
        self.literals.get(&composite).copied().unwrap_or_else(|| {
            let ty = self.add(composite);
            self.literals.insert(composite, ty);
            ty
        })
    }

    fn add(&mut self, composite: Composite<'s>) -> Ty {
        self.entries.push(Entry {
            composite,
            layout: None,
            fields: &[],
        });
        Ty(Ty::FIRST_COMPOSITE + self.entries.len() as u32 - 1)
    }
}
