//! Branches, calls and tail calls.
//!
//! A branch's distance is known only after the whole function is encoded, and a far one needs a
//! constant extender. The branch that ends a block therefore comes first in its packet, where the
//! emitter leaves a gap that it can fill, or widen, without touching the other words.

use super::packet::{CONTINUES, ENDS_PACKET, extender};
use super::registers::{PREDICATE, SCRATCH, SP};
use super::relocate::relocation;
use super::rules;
use super::writer::{Writer, encoding};
use dagling_core::assembler::Gap;
use dagling_core::error::Result;
use dagling_core::mir::{Header, MachineInst, Reg};
use dagling_core::{Referent, RelocationModel};

/// The options of a conditional jump.
pub const NEGATED: u32 = 1 << 21;
pub const LIKELY: u32 = 1 << 12;
pub const ON_NEW_PREDICATE: u32 = 1 << 11;
const PREDICATE_SHIFT: u32 = 8;

/// What a branch must know of its packet. The emitter keeps it with the gap, as a byte.
#[derive(Clone, Copy, Default)]
pub struct Note {
    /// The number of the predicate that a conditional branch tests.
    predicate: u8,
    /// Other words of the packet come after the branch.
    has_followers: bool,
    /// One of those writes the predicate.
    is_predicate_new: bool,
}

impl Note {
    fn to_byte(self) -> u8 {
        self.predicate | u8::from(self.has_followers) << 2 | u8::from(self.is_predicate_new) << 3
    }

    pub fn from_byte(byte: u8) -> Self {
        Self {
            predicate: byte & 3,
            has_followers: byte >> 2 & 1 != 0,
            is_predicate_new: byte >> 3 & 1 != 0,
        }
    }
}

pub fn size(is_conditional: bool, distance: i64) -> u8 {
    if !is_conditional || (-1 << 16..1 << 16).contains(&distance) {
        4
    } else {
        8
    }
}

/// `sense` is whether a conditional branch is taken if its predicate holds.
pub fn write(bytes: &mut [u8], sense: Option<bool>, note: Note, distance: i32) {
    let mut word = match sense {
        None => {
            encoding(rules::JUMP)
                .encode(&[], &[distance], None)
                .slot
                .word
        }
        Some(sense) => {
            // An extender leaves six bits to the field, which then counts bytes.
            let field = if bytes.len() == 8 {
                (distance & 63) << 2
            } else {
                distance
            };
            let flags = [
                (!sense, NEGATED),
                (distance <= 0, LIKELY),
                (note.is_predicate_new, ON_NEW_PREDICATE),
            ];
            let word = encoding(rules::JUMP_IF)
                .encode(&[], &[field], None)
                .slot
                .word;
            flags
                .iter()
                .filter(|(holds, _)| *holds)
                .fold(word, |word, (_, bit)| word | bit)
                | u32::from(note.predicate) << PREDICATE_SHIFT
        }
    };
    word |= if note.has_followers {
        CONTINUES
    } else {
        ENDS_PACKET
    };
    let words = [word, extender(distance as u32) | CONTINUES];
    bytes
        .as_chunks_mut()
        .0
        .iter_mut()
        .rev()
        .zip(words)
        .for_each(|(place, word)| *place = word.to_le_bytes());
}

impl Writer<'_, '_, '_> {
    /// Leaves the gap for a branch, at the start of the last packet if there is room.
    pub fn leave_gap(&mut self, gap: Gap) -> Result {
        let Some(window) = &mut self.window else {
            return self.out.gap(gap, 0);
        };
        let mut note = Note {
            predicate: window.predicates.take(PREDICATE as u8, false),
            ..Note::default()
        };
        let predicate = Reg::new(PREDICATE as u8, note.predicate);
        if let Some(last) = window
            .last()
            .filter(|last| last.takes_branch(gap.is_conditional()))
        {
            note.has_followers = true;
            note.is_predicate_new = last.writes.contains(predicate);
        }
        window.write_until(self.out, usize::from(note.has_followers));
        self.out.gap(gap, note.to_byte())?;
        window.write_until(self.out, 0);
        Ok(())
    }

    /// Within [`in_order`](Self::in_order), goes to a near position if the predicate does not hold.
    pub fn jump_unless(&mut self, position: usize) {
        let mut bytes = [0; 4];
        write(
            &mut bytes,
            Some(false),
            Note::default(),
            position.wrapping_sub(self.out.position()) as i32,
        );
        self.out.bytes(&bytes);
    }
}

pub fn call(writer: &mut Writer<'_, '_, '_>, inst: &MachineInst<'_>, is_tail: bool) -> Result {
    let popped = inst.popped_by_callee();
    if is_tail {
        writer.epilogue(false, popped);
    }
    if inst.header.has(Header::HAS_ADDRESS) {
        call_by_name(writer, inst.direct_callee()?, is_tail);
    } else {
        call_through(writer, inst.indirect_callee()?, is_tail);
    }
    writer.out.end_epilogue();
    if popped != 0 && !is_tail {
        writer.set_stack_pointer(rules::ADD_IMM, SP, -(popped as i32));
    }
    Ok(())
}

fn call_through(writer: &mut Writer<'_, '_, '_>, callee: Reg, is_tail: bool) {
    writer.op(
        if is_tail { rules::JUMPR } else { rules::CALLR },
        &[callee],
        &[],
    );
}

pub fn call_by_name(writer: &mut Writer<'_, '_, '_>, callee: Referent, is_tail: bool) {
    let (callee, is_near) = match callee {
        Referent::Runtime(routine) => (Referent::Runtime(routine.on_hexagon()), false),
        callee => (
            callee,
            matches!(callee, Referent::Symbol(symbol) if symbol.is_near()),
        ),
    };
    let is_direct = is_near || writer.out.model == RelocationModel::Static;
    if !is_direct && writer.out.frame.needs.avoids_stub(callee) {
        writer.table_entry(SCRATCH, relocation::GOT, callee);
        call_through(writer, SCRATCH, is_tail);
    } else {
        let kinds = if is_direct {
            relocation::CALL
        } else {
            relocation::CALL_THROUGH_PLT
        };
        writer.relocated(
            if is_tail {
                rules::JUMP
            } else {
                rules::CALL_NEAR
            },
            &[],
            kinds,
            callee,
            0,
        );
    }
}
