//! Finds the form of 16 bits that does the same as an instruction of 32.
//!
//! Such a form mostly names only `r0` to `r7`, often overwrites its first operand, and outside an IT
//! block sets the flags. Loads and stores are not here, since `memory.rs` picks their form itself.

use super::encoding::field::{RD, RM, RN, SETS_FLAGS};

/// The operations of both groups of data processing, by their field.
const AND: u32 = 0;
const BIC: u32 = 1;
const ORR: u32 = 2;
const ORN: u32 = 3;
const EOR: u32 = 4;
const ADD: u32 = 8;
const ADC: u32 = 10;
const SBC: u32 = 11;
const SUB: u32 = 13;
const RSB: u32 = 14;

/// As a result it makes a comparison, and as the first operand a move.
const NO_REGISTER: u32 = 15;
const SP: u32 = 13;

/// The fields of an instruction of 32 bits.
struct Fields {
    word: u32,
    operation: u32,
    d: u32,
    n: u32,
    m: u32,
    /// Whether a form that sets the flags will do.
    may_set_flags: bool,
}

#[inline]
pub fn narrow(word: u32, keeps_flags: bool) -> Option<u16> {
    let fields = Fields {
        word,
        operation: word >> 21 & 15,
        d: word >> RD & 15,
        n: word >> RN & 15,
        m: word >> RM & 15,
        may_set_flags: !keeps_flags || word & SETS_FLAGS != 0,
    };
    let short = match word >> 24 {
        0xEA | 0xEB => fields.on_registers(),
        0xF0 | 0xF1 if word & 0xF000 == 0 => fields.on_byte(),
        0xFA if word & 0x80 != 0 => fields.rearranging(),
        0xFA if !keeps_flags => {
            let opcode = [0x4080, 0x40C0, 0x4100, 0x41C0][fields.operation as usize & 3];
            fields.in_place(opcode, false)
        }
        0xFB if !keeps_flags && word & 0xF0_F0F0 == 0xF000 => fields.in_place(0x4340, true),
        _ => None,
    };
    short.map(|short| short as u16)
}

/// `opcode` with two low registers.
fn two_low(opcode: u32, first: u32, second: u32) -> Option<u32> {
    (first | second < 8).then_some(opcode | second << 3 | first)
}

/// `opcode` with any two registers.
fn two_of_any(opcode: u32, first: u32, second: u32) -> u32 {
    opcode | (first & 8) << 4 | second << 3 | first & 7
}

impl Fields {
    /// The other operand, if the result replaces the first, or either of one that `commutes`.
    fn other(&self, commutes: bool) -> Option<u32> {
        if self.d == self.n {
            Some(self.m)
        } else {
            (commutes && self.d == self.m).then_some(self.n)
        }
    }

    fn in_place(&self, opcode: u32, commutes: bool) -> Option<u32> {
        two_low(opcode, self.d, self.other(commutes)?)
    }

    fn on_registers(&self) -> Option<u32> {
        const ROTATES: u32 = 3;
        let Self { word, d, n, m, .. } = *self;
        let kind = word >> 4 & 3;
        let amount = (word >> 12 & 7) << 2 | word >> 6 & 3;
        let is_move = self.operation == ORR && n == NO_REGISTER;
        let sets_flags = word & SETS_FLAGS != 0;
        if kind | amount != 0 {
            let has_form = is_move && kind != ROTATES && self.may_set_flags;
            return two_low(kind << 11 | amount << 6, d, m).filter(|_| has_form);
        }
        match self.operation {
            _ if is_move && !sets_flags => Some(two_of_any(0x4600, d, m)),
            ADD if !sets_flags && let Some(other) = self.other(true) => {
                Some(two_of_any(0x4400, d, other))
            }
            _ if !self.may_set_flags => None,
            SUB if sets_flags && d == NO_REGISTER => {
                two_low(0x4280, n, m).or(Some(two_of_any(0x4500, n, m)))
            }
            ADD if d == NO_REGISTER => two_low(0x42C0, n, m),
            AND if d == NO_REGISTER => two_low(0x4200, n, m),
            ORN if n == NO_REGISTER => two_low(0x43C0, d, m),
            ADD if m < 8 => two_low(0x1800 | m << 6, d, n),
            SUB if m < 8 => two_low(0x1A00 | m << 6, d, n),
            AND => self.in_place(0x4000, true),
            EOR => self.in_place(0x4040, true),
            ADC => self.in_place(0x4140, true),
            SBC => self.in_place(0x4180, false),
            ORR => self.in_place(0x4300, true),
            BIC => self.in_place(0x4380, false),
            _ => None,
        }
    }

    /// The immediate is below 256. `add_constant` has the forms for the stack pointer.
    fn on_byte(&self) -> Option<u32> {
        let Self { word, d, n, .. } = *self;
        let byte = word & 0xFF;
        let with_byte = |opcode, reg: u32| (reg < 8).then_some(opcode | reg << 8 | byte);
        match self.operation {
            _ if !self.may_set_flags || n == SP => None,
            ORR if n == NO_REGISTER => with_byte(0x2000, d),
            SUB if d == NO_REGISTER => with_byte(0x2800, n),
            ADD if d == n => with_byte(0x3000, d),
            SUB if d == n => with_byte(0x3800, d),
            ADD if byte < 8 => two_low(0x1C00 | byte << 6, d, n),
            SUB if byte < 8 => two_low(0x1E00 | byte << 6, d, n),
            RSB if byte == 0 => two_low(0x4240, d, n),
            _ => None,
        }
    }

    /// Extensions and byte swaps, which leave the flags alone.
    fn rearranging(&self) -> Option<u32> {
        let opcode = match (self.word & 0xF0_00F0, self.n) {
            (0x00_0080, NO_REGISTER) => 0xB200,
            (0x40_0080, NO_REGISTER) => 0xB240,
            (0x10_0080, NO_REGISTER) => 0xB280,
            (0x50_0080, NO_REGISTER) => 0xB2C0,
            (0x90_0080, _) => 0xBA00,
            _ => return None,
        };
        two_low(opcode, self.d, self.m)
    }
}
