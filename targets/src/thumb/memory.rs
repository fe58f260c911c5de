//! Loads and stores, each in the shortest form that reaches its address.
//!
//! Two accesses to neighbouring words become one `ldrd` or `strd`, if the first is a long
//! instruction and both are *pairable*: aligned, and not volatile. Instructions have two
//! lengths, so the last one cannot be found by reading backward. The code is therefore
//! [sealed](dagling_core::assembler::Assembler::seal) before each pairable access and after any
//! other: if just one instruction follows the seal and it is an access, it is pairable.

use core::ops::Range;

use super::encoding::{field, placed, precision_bit};
use super::frame;
use super::registers::{GENERAL, SCRATCH, SP, is_low};
use super::rules::asm;
use super::writer::{Writer, general, in_memory};
use dagling_core::assembler::Destination;
use dagling_core::mir::{Address, Anchor, MachineInst, Reg};

/// What an access to an integer can add to its base, and how far it can shift an index.
pub const OFFSETS: Range<i32> = -255..4096;
pub const LONGEST_SHIFT: u8 = 3;
/// An access to a float adds or subtracts a multiple of four below this.
const FLOAT_OFFSETS: u32 = 1024;

/// Marks a pairable access, in the field of its header that is for a condition of the flags.
pub const PAIRABLE: u8 = 1;

const LOADS: u32 = 1 << 20;
const EXTENDS_SIGN: u32 = 1 << 24;
/// Marks an offset of twelve bits, or for a float one that is added.
const UPWARD: u32 = 1 << 23;
/// Marks an offset of eight bits that is subtracted.
const DOWNWARD: u32 = 0xC00;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transfer {
    /// A narrow integer is zero-extended.
    Load,
    LoadSigned,
    Store,
}

impl Transfer {
    /// The instruction of 32 bits that moves an integer, still without its offset or index.
    fn word(self, bytes: u32, data: Reg, base: Reg) -> u32 {
        let direction = match self {
            Self::Load => LOADS,
            Self::LoadSigned => LOADS | EXTENDS_SIGN,
            Self::Store => 0,
        };
        let registers = general(data, field::RT) | general(base, field::RN);
        asm::STRB_INDEXED.bits | direction | bytes.trailing_zeros() << 21 | registers
    }

    /// The instruction of 16 bits with an offset, if there is one.
    #[inline]
    fn narrow(self, bytes: u32, data: Reg, (base, offset): (Reg, i32)) -> Option<u32> {
        let size = bytes.trailing_zeros();
        // A misaligned offset comes out huge.
        let scaled = (offset as u32).rotate_right(size);
        let direction = u32::from(self == Self::Load) << 11;
        match base {
            _ if self == Self::LoadSigned || !is_low(data) => None,
            SP if bytes == 4 && scaled < 256 => {
                Some(0x9000 | direction | general(data, 8) | scaled)
            }
            _ if is_low(base) && scaled < 32 => {
                let opcode = [0x7000, 0x8000, 0x6000][size as usize];
                Some(opcode | direction | scaled << 6 | general(base, 3) | general(data, 0))
            }
            _ => None,
        }
    }

    /// The one instruction that does what `earlier` does, and then moves the word `data`.
    fn paired(self, earlier: u32, data: Reg, (base, offset): (Reg, i32)) -> Option<u32> {
        let other = Reg((earlier >> field::RT & 15) as u8);
        let other_offset = (earlier & 0xFFF) as i32;
        let is_alike = earlier & !0xFFF == self.word(4, other, base) | UPWARD;
        let [low, high] = match offset - other_offset {
            _ if !is_alike || data.bank() != GENERAL => return None,
            4 => [other, data],
            -4 => [data, other],
            _ => return None,
        };
        // A Cortex-M3 that is interrupted goes wrong if the first load replaces the base.
        let is_clear = self == Self::Store || other != base && low != base && low != high;
        let words = (offset.min(other_offset) as u32).rotate_right(2);
        let registers =
            general(low, field::RT) | general(high, field::RD) | general(base, field::RN);
        (is_clear && words < 256).then_some(asm::STRD.bits | earlier & LOADS | registers | words)
    }

    /// The opcode of the instruction of 16 bits with an index.
    fn narrow_indexed(self, bytes: u32) -> u32 {
        let smallness = (2 - bytes.trailing_zeros()) << 9;
        match self {
            Self::Store => 0x5000 | smallness,
            Self::Load => 0x5800 | smallness,
            Self::LoadSigned if bytes == 1 => 0x5600,
            Self::LoadSigned => 0x5E00,
        }
    }
}

impl Writer<'_, '_, '_> {
    /// An offset that no form holds goes into the scratch register, so `data` is that only if the
    /// offset is small.
    fn write_access(
        &mut self,
        transfer: Transfer,
        bytes: u32,
        data: Reg,
        (mut base, mut offset): (Reg, i32),
    ) {
        let is_float = data.bank() != GENERAL;
        let (fits, kept) = match is_float {
            true => (
                offset.unsigned_abs() & !(FLOAT_OFFSETS - 4) == 0,
                FLOAT_OFFSETS as i32 - 4,
            ),
            false => (OFFSETS.contains(&offset), OFFSETS.end - 1),
        };
        if !fits {
            self.add_constant(SCRATCH, base, offset & !kept);
            base = SCRATCH;
            offset &= kept;
        }
        let distance = offset.unsigned_abs();
        if is_float {
            let direction = if transfer == Transfer::Store {
                0
            } else {
                LOADS
            };
            let sign = if offset < 0 { 0 } else { UPWARD };
            let registers = placed(data, field::RT) | general(base, field::RN);
            let bits = asm::VSTR.bits | direction | precision_bit(bytes);
            return self.whole_word(bits | sign | registers | distance >> 2);
        }
        if let Some(short) = transfer.narrow(bytes, data, (base, offset)) {
            return self.half(short);
        }
        let sign = if offset < 0 { DOWNWARD } else { UPWARD };
        self.whole_word(transfer.word(bytes, data, base) | sign | distance);
    }

    pub fn access(&mut self, transfer: Transfer, bytes: u32, data: Reg, place: (Reg, i32)) {
        self.write_access(transfer, bytes, data, place);
        self.out.seal();
    }

    #[inline]
    pub fn pairable_access(
        &mut self,
        transfer: Transfer,
        bytes: u32,
        data: Reg,
        place: (Reg, i32),
    ) {
        if let Ok(last) = <&mut [u8; 4]>::try_from(self.out.recent())
            && bytes == 4
            && let Some(pair) = transfer.paired(in_memory(u32::from_le_bytes(*last)), data, place)
        {
            *last = in_memory(pair).to_le_bytes();
            return;
        }
        self.out.seal();
        self.write_access(transfer, bytes, data, place);
    }

    pub fn access_word(&mut self, transfer: Transfer, data: Reg, place: (Reg, i32)) {
        self.access(transfer, 4, data, place);
    }

    pub fn access_indexed(
        &mut self,
        transfer: Transfer,
        bytes: u32,
        data: Reg,
        (base, index, shift): (Reg, Reg, u8),
    ) {
        let shift = u32::from(shift);
        if data.bank() != GENERAL {
            let shifted = general(index, field::RM) | shift << 6;
            self.compute(asm::ADD.bits, SCRATCH, base, shifted);
            self.access(transfer, bytes, data, (SCRATCH, 0));
        } else if shift == 0 && [data, base, index].into_iter().all(is_low) {
            let registers = general(index, 6) | general(base, 3) | general(data, 0);
            self.half(transfer.narrow_indexed(bytes) | registers);
        } else {
            let shifted = general(index, field::RM) | shift << 4;
            self.whole_word(transfer.word(bytes, data, base) | shifted);
        }
    }

    #[inline]
    pub fn load_or_store(&mut self, transfer: Transfer, inst: &MachineInst<'_>) {
        let (bytes, data, address) = (inst.header.bytes(), inst.reg(0), inst.address());
        if let (Some(base), Some(index)) = (address.base, address.index) {
            return self.access_indexed(transfer, bytes, data, (base, index, address.shift));
        }
        let place = if let Anchor::Block(_) = address.anchor {
            self.load_address(SCRATCH, address);
            (SCRATCH, 0)
        } else {
            frame::resolve(&self.out.frame, address)
        };
        if inst.header.condition() == PAIRABLE {
            self.pairable_access(transfer, bytes, data, place);
        } else {
            self.access(transfer, bytes, data, place);
        }
    }

    /// `address` is that of a block, or lies in the frame.
    pub fn load_address(&mut self, reg: Reg, address: Address<Reg>) {
        if let Anchor::Block(block) = address.anchor {
            return self.code_address(reg, Destination::Block(block));
        }
        let (base, offset) = frame::resolve(&self.out.frame, address);
        self.add_constant(reg, base, offset);
    }
}
