//! Branches. One that ends a block comes first in its packet, so that it can be written, or grow, last of all.

use super::packet::{CONTINUES, ENDS_PACKET, extender};
use super::registers::PREDICATE;
use super::rules;
use super::writer::{Writer, encoding};
use dagling_core::assembler::Gap;
use dagling_core::error::Result;
use dagling_core::mir::Reg;

const NEGATED: u32 = 1 << 21;
const LIKELY: u32 = 1 << 12;
const READS_NEW_PREDICATE: u32 = 1 << 11;
const PREDICATE_SHIFT: u32 = 8;

/// The bits of the note on a branch's gap, above the number of its predicate.
const HAS_FOLLOWERS: u8 = 1 << 2;
const PREDICATE_IS_NEW: u8 = 1 << 3;

pub fn size(is_conditional: bool, distance: i64) -> u8 {
    if !is_conditional || (-1 << 16..1 << 16).contains(&distance) { 4 } else { 8 }
}

/// `sense` is whether a conditional branch is taken if its predicate holds.
pub fn write(bytes: &mut [u8], sense: Option<bool>, note: u8, distance: i32) {
    let mut word = match sense {
        None => encoding(rules::JUMP).encode(&[], &[distance], None).slot.word,
        Some(sense) => {
            // An extender leaves six bits to the field, which then counts bytes.
            let field = if bytes.len() == 8 { (distance & 63) << 2 } else { distance };
            let flags =
                [(!sense, NEGATED), (distance <= 0, LIKELY), (note & PREDICATE_IS_NEW != 0, READS_NEW_PREDICATE)];
            let word = encoding(rules::JUMP_IF).encode(&[], &[field], None).slot.word;
            flags.iter().filter(|(holds, _)| *holds).fold(word, |word, (_, bit)| word | bit)
                | u32::from(note & 3) << PREDICATE_SHIFT
        }
    };
    word |= if note & HAS_FOLLOWERS != 0 { CONTINUES } else { ENDS_PACKET };
    let words = [word, extender(distance as u32) | CONTINUES];
    bytes.as_chunks_mut().0.iter_mut().rev().zip(words).for_each(|(place, word)| *place = word.to_le_bytes());
}

impl Writer<'_, '_, '_> {
    /// Leaves the gap for a branch, at the start of the last packet if there is room.
    pub fn leave_gap(&mut self, gap: Gap) -> Result {
        let Some(window) = &mut self.window else { return self.out.gap(gap, 0) };
        let mut note = window.predicates.take(PREDICATE as u8, false);
        let predicate = Reg::new(PREDICATE as u8, note);
        if let Some(last) = window.last().filter(|last| last.takes_branch(gap.is_conditional())) {
            note |= HAS_FOLLOWERS | if last.writes.contains(predicate) { PREDICATE_IS_NEW } else { 0 };
        }
        window.write_until(self.out, usize::from(note & HAS_FOLLOWERS != 0));
        self.out.gap(gap, note)?;
        window.write_until(self.out, 0);
        Ok(())
    }

    /// Within [`in_order`](Self::in_order), goes to a near position if the predicate does not hold.
    pub fn jump_unless(&mut self, position: usize) {
        let mut bytes = [0; 4];
        write(&mut bytes, Some(false), 0, position.wrapping_sub(self.out.position()) as i32);
        self.out.bytes(&bytes);
    }
}
