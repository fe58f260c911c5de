//! The holes that are left for [statements](crate::ir::statement) of inline assembly.

use super::Code;
use crate::limits::RAW_REGISTERS;

const REGISTERS: usize = RAW_REGISTERS as usize;

/// A statement has one for each copy of it, and none if it cannot be reached.
#[derive(Clone, Copy, Debug)]
pub struct Hole {
    pub offset: u32,
    /// The statement's number.
    pub statement: u32,
    count: u8,
    registers: [u8; REGISTERS],
}

impl Hole {
    pub(crate) const BYTES: usize = 9 + REGISTERS;

    pub(crate) fn new(statement: u32, registers: impl Iterator<Item = u8>) -> Self {
        let mut hole = Self {
            offset: 0,
            statement,
            count: 0,
            registers: [0; _],
        };
        for (place, index) in hole.registers.iter_mut().zip(registers) {
            *place = index;
            hole.count += 1;
        }
        hole
    }

    /// The index of each operand's register. It starts with the outputs that had a choice, and ends
    /// with the inputs.
    pub fn registers(&self) -> &[u8] {
        &self.registers[..self.count.into()]
    }

    /// Its record, once it is known to lie at `offset`.
    pub(crate) fn to_bytes(self, offset: u32) -> [u8; Self::BYTES] {
        let mut bytes = [self.count; Self::BYTES];
        bytes[..8].copy_from_slice(
            [offset, self.statement]
                .map(u32::to_le_bytes)
                .as_flattened(),
        );
        bytes[9..].copy_from_slice(&self.registers);
        bytes
    }

    fn from_bytes(bytes: &[u8; Self::BYTES]) -> Self {
        let word = |at: usize| u32::from_le_bytes(core::array::from_fn(|index| bytes[at + index]));
        Self {
            offset: word(0),
            statement: word(4),
            count: bytes[8],
            registers: core::array::from_fn(|index| bytes[9 + index]),
        }
    }
}

#[doc(hidden)]
impl<'o> Code<'o> {
    /// In the order of their offsets.
    pub fn holes(&self) -> impl Iterator<Item = Hole> + use<'o> {
        let bytes = self.holes.get().copied().unwrap_or_default();
        bytes.as_chunks().0.iter().map(Hole::from_bytes)
    }
}
