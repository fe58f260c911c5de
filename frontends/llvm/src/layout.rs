//! The data layout: sizes and alignments of scalars and vectors.
//!
//! The text's `target datalayout` decides where fields lie, so it must be followed even where it
//! differs from the target's usual one.

use bumpalo::Bump;
use bumpalo::collections::Vec;
use dagling_core::error::Result;
use dagling_core::ir::Type;
use dagling_core::{ensure, fault};

/// One `i`, `f` or `v` entry.
#[derive(Clone, Copy)]
struct Rule {
    letter: u8,
    bits: u32,
    alignment: u32,
}

#[derive(Clone, Copy)]
struct PointerRule {
    address_space: u32,
    bits: u32,
    alignment: u32,
}

pub struct DataLayout<'s> {
    rules: Vec<'s, Rule>,
    /// The default address space comes first.
    pointers: Vec<'s, PointerRule>,
    /// The alignment of each of `COMMON_TYPES`, which spares a search of the rules.
    common_alignments: [u32; COMMON_TYPES.len()],
    pub aggregate_alignment: u32,
    /// The target is WebAssembly: address space 1 has variables outside memory, and 10 and 20 stand
    /// for references.
    pub has_references: bool,
}

/// What holds until a layout says otherwise, by the language reference.
const DEFAULTS: &[u8] =
    b"p:64:64-i1:8-i8:8-i16:16-i32:32-i64:32-f16:16-f32:32-f64:64-f128:128-v64:64-v128:128";
const COMMON_TYPES: [Type; 5] = [Type::I8, Type::I16, Type::I32, Type::I64, Type::PTR];
/// More than any target has. Lookups are linear.
const MOST_ENTRIES: usize = 64;

impl<'s> DataLayout<'s> {
    /// `usual` is the target's own description.
    pub fn parse(description: &[u8], usual: &str, bump: &'s Bump) -> Result<Self> {
        let has_references = usual.ends_with("-ni:1:10:20");
        let mut layout = Self {
            rules: Vec::new_in(bump),
            pointers: Vec::new_in(bump),
            common_alignments: [1; _],
            aggregate_alignment: 1,
            has_references,
        };
        let entries = [DEFAULTS, description]
            .into_iter()
            .flat_map(|text| text.split(|&byte| byte == b'-'));
        for (count, entry) in entries.enumerate() {
            ensure!(
                count < MOST_ENTRIES,
                Limit,
                "the data layout passes the limit on entries"
            );
            layout.apply(entry)?;
        }
        // The IR has one width of pointer. The reader refuses the spaces from 258 up where they are
        // used.
        let is_plain = |space: u32| space < 258 && !(has_references && matches!(space, 10 | 20));
        let mut plain = layout
            .pointers
            .iter()
            .filter(|rule| is_plain(rule.address_space));
        let are_alike = plain.all(|rule| rule.bits == layout.pointers[0].bits);
        ensure!(
            are_alike,
            Unsupported,
            "address spaces whose pointers differ in width are not supported"
        );
        layout.common_alignments = COMMON_TYPES.map(|ty| layout.alignment_by_rules(ty));
        Ok(layout)
    }

    fn apply(&mut self, entry: &[u8]) -> Result {
        const MALFORMED: dagling_core::error::Fault =
            fault!(Invalid, "the data layout is malformed");
        let Some((&letter, rest)) = entry.split_first() else {
            return Ok(());
        };
        let mut fields = rest.split(|&byte| byte == b':');
        let mut next = || match fields.next().ok_or(MALFORMED)? {
            [] => Ok(0),
            digits => str::from_utf8(digits)
                .ok()
                .and_then(|digits| digits.parse::<u32>().ok())
                .ok_or(MALFORMED),
        };
        let in_bytes = |bits: u32| {
            Some((bits / 8).max(1))
                .filter(|bytes| bytes.is_power_of_two())
                .ok_or(MALFORMED)
        };
        match letter {
            b'E' => {
                return Err(fault!(
                    Unsupported,
                    "big-endian data layouts are not supported"
                ));
            }
            b'p' => {
                let rule = PointerRule {
                    address_space: next()?,
                    bits: next()?,
                    alignment: in_bytes(next()?)?,
                };
                ensure!(
                    matches!(rule.bits, 8 | 16 | 32 | 64),
                    Unsupported,
                    "this pointer width is not supported"
                );
                match self
                    .pointers
                    .iter_mut()
                    .find(|old| old.address_space == rule.address_space)
                {
                    Some(old) => *old = rule,
                    None => self.pointers.push(rule),
                }
            }
            b'i' | b'f' | b'v' => {
                let rule = Rule {
                    letter,
                    bits: next()?,
                    alignment: in_bytes(next()?)?,
                };
                self.rules
                    .retain(|old| (old.letter, old.bits) != (letter, rule.bits));
                self.rules.push(rule);
            }
            b'a' => self.aggregate_alignment = next().and_then(|_| in_bytes(next()?))?,
            b'e' | b'm' | b'n' | b'S' | b'F' | b'P' | b'G' | b'A' => {}
            _ => return Err(MALFORMED),
        }
        Ok(())
    }

    /// The reference that `pointer` stands for, or else `pointer`.
    pub fn meaning_of(&self, pointer: Type) -> Type {
        match pointer.address_space() {
            10 if self.has_references => Type::EXTERNREF,
            20 if self.has_references => Type::FUNCREF,
            _ => pointer,
        }
    }

    /// Whether a `pointer` names a variable outside memory.
    #[inline]
    pub fn is_outside_memory(&self, pointer: Type) -> bool {
        self.has_references && Some(pointer) == Type::pointer(1)
    }

    #[inline]
    fn pointer(&self, ty: Type) -> PointerRule {
        *self
            .pointers
            .iter()
            .find(|rule| rule.address_space == ty.address_space())
            .unwrap_or(&self.pointers[0])
    }

    /// The same shape, with pointers as integers of their width.
    #[inline]
    pub fn as_integers(&self, ty: Type) -> Type {
        if ty.is_pointer() {
            ty.with_lane(Type::from_raw(self.pointer(ty).bits))
        } else {
            ty
        }
    }

    /// The bytes that a store writes.
    pub fn store_size(&self, ty: Type) -> u32 {
        self.as_integers(ty).bytes()
    }

    #[inline]
    pub fn alignment(&self, ty: Type) -> u32 {
        match COMMON_TYPES.iter().position(|&common| common == ty) {
            Some(position) => self.common_alignments[position],
            None => self.alignment_by_rules(ty),
        }
    }

    #[inline(never)]
    fn alignment_by_rules(&self, ty: Type) -> u32 {
        let bits = self.as_integers(ty).bits();
        let with_letter = |letter: u8| self.rules.iter().filter(move |rule| rule.letter == letter);
        let rule = if ty.is_vector() || ty.is_float() {
            with_letter(if ty.is_vector() { b'v' } else { b'f' }).find(|rule| rule.bits == bits)
        } else if ty.is_pointer() {
            return self.pointer(ty).alignment;
        } else {
            let next_wider = with_letter(b'i')
                .filter(|rule| rule.bits >= bits)
                .min_by_key(|rule| rule.bits);
            next_wider.or_else(|| with_letter(b'i').max_by_key(|rule| rule.bits))
        };
        rule.map_or(bits.div_ceil(8).next_power_of_two(), |rule| rule.alignment)
    }
}
