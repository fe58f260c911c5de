//! Loads and stores.
//!
//! The rules define each addressing mode once, for a byte. Other sizes differ only in a field and
//! in the scale of the offset, so this module picks the mode and derives the size.

use super::relocate::relocation;
use crate::shared::{based, indexed};
use dagling_core::Referent;
use dagling_core::assembler::Destination;
use dagling_core::mir::{Address, Anchor, Header, Reg, RegSet};
use dagling_core::support::sign_extend;

use super::encoding::Encoding;
use super::packet::{Stepping, WORD_BYTES};
use super::registers::{SCRATCH, SECOND_SCRATCH};
use super::writer::{Writer, encoding};
use super::{frame, rules};

/// The bits of type for four bytes.
pub const WORD: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transfer {
    Load,
    LoadSigned,
    Store,
}

impl Transfer {
    fn either(self, load: Header, store: Header) -> &'static Encoding {
        encoding(if self == Self::Store { store } else { load })
    }

    fn sized(self, load: Header, store: Header, bytes: u32) -> Encoding {
        let is_unsigned = self == Self::Load && bytes < 4;
        self.either(load, store)
            .of_type(2 * bytes.ilog2() + u32::from(is_unsigned), bytes == 8)
    }
}

impl Writer<'_, '_, '_> {
    pub fn access_at(
        &mut self,
        transfer: Transfer,
        bytes: u32,
        value: Reg,
        base: Reg,
        offset: i32,
    ) {
        self.access(transfer, bytes, value, based(base, offset));
    }

    /// Turns an address in the frame or in the code into a base register and an offset.
    #[inline]
    fn resolve(&mut self, address: Address<Reg>) -> Address<Reg> {
        let Anchor::Block(block) = address.anchor else {
            return frame::resolve(&self.out.frame, address);
        };
        self.code_address(SCRATCH, Destination::Block(block));
        Address {
            anchor: Anchor::None,
            base: Some(SCRATCH),
            ..address
        }
    }

    /// Of at most eight bytes.
    pub fn access(&mut self, transfer: Transfer, bytes: u32, value: Reg, address: Address<Reg>) {
        let Address {
            anchor,
            base,
            index,
            shift,
            offset,
            ..
        } = self.resolve(address);
        let sized = |load, store| transfer.sized(load, store, bytes);
        let shift = i32::from(shift);
        let (form, kinds, second, number) = match (anchor, base, index) {
            (_, Some(base), None) => {
                let number = if anchor == Anchor::None { offset } else { 0 };
                (
                    sized(rules::LOAD_OFFSET, rules::STORE_OFFSET).scaled(bytes),
                    Some(relocation::ABSOLUTE_11),
                    base,
                    number,
                )
            }
            (_, Some(base), Some(_)) => (
                sized(rules::LOAD_INDEXED, rules::STORE_INDEXED),
                None,
                base,
                shift,
            ),
            (_, None, Some(index)) => (
                sized(rules::LOAD_SCALED, rules::STORE_SCALED),
                Some(relocation::ABSOLUTE_6),
                index,
                shift,
            ),
            (_, None, None) => (
                sized(rules::LOAD_ABSOLUTE, rules::STORE_ABSOLUTE),
                Some(relocation::ABSOLUTE_16),
                value,
                0,
            ),
        };
        let mut access = self.encode(&form, &[value, second, index.unwrap_or(value)], &[number]);
        let in_address = [base, index]
            .into_iter()
            .flatten()
            .fold(RegSet::EMPTY, |set, reg| set | RegSet::single(reg));
        if transfer == Transfer::Store && bytes <= 4 && !in_address.contains(value) {
            access.slot.stored = Some((value, form.first_shift()));
        }
        match (anchor, base, index, offset) {
            (Anchor::Symbol(symbol), ..) => match kinds {
                Some(kinds) => access = access.relocated(kinds, Referent::of(symbol), offset),
                None => _ = self.out.require(None),
            },
            (_, Some(base), None, 0) => {
                let form = sized(rules::LOAD_STEPPING, rules::STORE_STEPPING).scaled(bytes);
                access.slot.stepping = self.stepping(&form, value, base);
            }
            // The word is complete, and has no form that steps its base.
            _ => {}
        }
        self.issue(access);
    }

    fn stepping(&self, form: &Encoding, value: Reg, base: Reg) -> Option<Stepping> {
        self.window.as_ref()?;
        Some(Stepping {
            word: form.encode(&[value, base], &[], None).slot.word,
            step: form.immediate(0),
            base,
        })
    }

    /// Of at most four bytes.
    pub fn store_constant(&mut self, bytes: u32, number: i32, address: Address<Reg>) {
        // As a negative number, it more often needs no extender.
        let number = sign_extend(number as u64, 8 * bytes) as i32;
        let form = encoding(rules::STORE_CONSTANT)
            .of_type(bytes.ilog2(), false)
            .scaled(bytes);
        match frame::resolve(&self.out.frame, address) {
            Address {
                anchor: Anchor::None,
                base: Some(base),
                index: None,
                offset,
                ..
            } if form.immediate(0).holds(offset) => {
                let store = self.encode(&form, &[base, base], &[offset, number]);
                self.issue(store);
            }
            _ => {
                self.op(rules::CONSTANT, &[SECOND_SCRATCH], &[number]);
                self.access(Transfer::Store, bytes, SECOND_SCRATCH, address);
            }
        }
    }

    #[cfg(feature = "simd")]
    pub fn vector_access(
        &mut self,
        transfer: Transfer,
        bytes: u32,
        value: Reg,
        address: Address<Reg>,
        is_aligned: bool,
    ) {
        let form = match is_aligned {
            true => transfer.either(rules::VLOAD, rules::VSTORE),
            false => transfer.either(rules::VLOAD_UNALIGNED, rules::VSTORE_UNALIGNED),
        };
        let form = form.scaled(bytes);
        let Address { base, offset, .. } = self.resolve(address);
        let (base, offset) = match base {
            Some(base) if form.immediate(0).holds(offset) => (base, offset),
            Some(base) => {
                self.add_constant(SCRATCH, base, offset);
                (SCRATCH, 0)
            }
            None => {
                self.near_address(SCRATCH, Referent::Constants, offset);
                (SCRATCH, 0)
            }
        };
        let mut access = self.encode(&form, &[value, base], &[offset]);
        if is_aligned && offset == 0 {
            let form = transfer
                .either(rules::VLOAD_STEPPING, rules::VSTORE_STEPPING)
                .scaled(bytes);
            access.slot.stepping = self.stepping(&form, value, base);
        }
        self.issue(access);
    }

    /// Copies `count` bytes, which are at least one, from the last down.
    pub fn copy_bytes(&mut self, to: Reg, from: Reg, count: Reg) {
        let at = |base| indexed(base, SCRATCH, 0);
        self.add_constant(SCRATCH, count, 0);
        self.in_order(|writer| {
            let start = writer.out.position();
            writer.add_constant(SCRATCH, SCRATCH, -1);
            writer.access(Transfer::Load, 1, SECOND_SCRATCH, at(from));
            writer.access(Transfer::Store, 1, SECOND_SCRATCH, at(to));
            writer.op(rules::CMP_EQ_IMM, &[SCRATCH], &[0]);
            writer.jump_unless(start);
        });
    }

    /// Leaves what memory held in `old`, which shares no register with the others.
    pub fn compare_exchange(&mut self, bytes: u32, [old, address, expected, new]: [Reg; 4]) {
        let [load, compare, store] = match bytes {
            8 => [
                rules::LOAD_LOCKED_64,
                rules::CMP_EQ_64,
                rules::STORE_LOCKED_64,
            ],
            _ => [rules::LOAD_LOCKED, rules::CMP_EQ_32, rules::STORE_LOCKED],
        };
        self.in_order(|writer| {
            let start = writer.out.position();
            writer.op(load, &[old, address], &[]);
            writer.op(compare, &[old, expected], &[]);
            writer.jump_unless(writer.out.position() + 3 * WORD_BYTES);
            writer.op(store, &[address, new], &[]);
            writer.jump_unless(start);
        });
    }
}
