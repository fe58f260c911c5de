//! Branches of any length, calls and returns.
//!
//! A conditional branch reaches 256 bytes or 1 MiB, and a longer one is the opposite branch around
//! a jump. `cbz` only goes a little way forward, and is otherwise a comparison and a branch.

use super::encoding::{condition, field};
use super::frame;
use super::registers::{LR, SCRATCH, is_low};
use super::rules::{self, asm};
use super::symbols::PC_AHEAD;
use super::writer::{Writer, general, in_memory};
use dagling_core::error::Result;
use dagling_core::mir::{Header, MachineInst, Reg};

/// The bits of a signed offset in each form.
const NARROW_BRANCH_BITS: u32 = 9;
const NARROW_JUMP_BITS: u32 = 12;
const BRANCH_BITS: u32 = 21;
pub const JUMP_BITS: u32 = 25;
/// The longest offset of `cbz`.
const ZERO_TEST_REACH: i32 = 126;

/// What a conditional branch depends on.
#[derive(Clone, Copy)]
pub struct Test {
    condition: u8,
    /// The register that is compared with zero, unless the flags are set already.
    compared: Option<Reg>,
}

impl Test {
    const COMPARES: u32 = 1 << 16;

    #[inline]
    pub fn of(branch: &MachineInst<'_>, inverted: bool) -> Self {
        Self {
            condition: branch.header.condition() ^ u8::from(inverted),
            compared: (branch.header.opcode() == rules::CBZ.opcode()).then(|| branch.reg(0)),
        }
    }

    #[inline]
    pub fn raw(self) -> u32 {
        let compared = self.compared.map(|reg| Self::COMPARES | general(reg, 8));
        compared.unwrap_or(0) | u32::from(self.condition)
    }

    #[inline]
    pub fn from_raw(raw: u32) -> Self {
        Self {
            condition: raw as u8,
            compared: (raw & Self::COMPARES != 0).then_some(Reg((raw >> 8) as u8)),
        }
    }
}

#[inline]
fn reaches(bits: u32, offset: i32) -> bool {
    offset << (32 - bits) >> (32 - bits) == offset
}

fn comparison_bytes(reg: Reg) -> u8 {
    if is_low(reg) { 2 } else { 4 }
}

pub fn size(test: Option<Test>, distance: i32) -> u8 {
    let offset = distance.saturating_sub(PC_AHEAD);
    let Some(Test { compared, .. }) = test else {
        return if reaches(NARROW_JUMP_BITS, offset) {
            2
        } else {
            4
        };
    };
    if compared.is_some_and(is_low) && (-2..=ZERO_TEST_REACH).contains(&offset) {
        return 2;
    }
    let comparison = compared.map_or(0, comparison_bytes);
    comparison
        + match offset.saturating_sub(comparison.into()) {
            offset if reaches(NARROW_BRANCH_BITS, offset) => 2,
            offset if reaches(BRANCH_BITS, offset) => 4,
            _ => 6,
        }
}

/// The bits of `b.w` or `bl` for `offset`.
pub fn jump_offset(offset: i32) -> u32 {
    let bits = offset as u32;
    let sign = bits >> 24 & 1;
    let [first, second] = [23, 22].map(|position| !(bits >> position ^ sign) & 1);
    sign << 26 | (bits >> 12 & 0x3FF) << 16 | first << 13 | second << 11 | bits >> 1 & 0x7FF
}

fn narrow_branch(condition: u8, offset: i32) -> u32 {
    asm::B_IF_NARROW.bits | u32::from(condition) << 8 | (offset as u32) >> 1 & 0xFF
}

fn wide_branch(condition: u8, offset: i32) -> u32 {
    let bits = offset as u32;
    let upper = (bits >> 20 & 1) << 26 | (bits >> 19 & 1) << 11 | (bits >> 18 & 1) << 13;
    let lower = (bits >> 12 & 0x3F) << 16 | bits >> 1 & 0x7FF;
    asm::B_IF.bits | u32::from(condition) << 22 | upper | lower
}

/// What is left of the room for a branch.
pub struct Room<'b> {
    bytes: &'b mut [u8],
    /// From the program counter of the next instruction to the branch's target.
    offset: i32,
}

impl<'b> Room<'b> {
    pub fn new(bytes: &'b mut [u8], offset: i32) -> Self {
        Self { bytes, offset }
    }

    /// Takes an instruction of either length, which its value tells.
    pub fn put(&mut self, instruction: u32) {
        let (bits, length) = match instruction >> 16 {
            0 => (instruction, 2),
            _ => (in_memory(instruction), 4),
        };
        let place = self.bytes.split_off_mut(..length).unwrap_or_default();
        for (place, byte) in place.iter_mut().zip(bits.to_le_bytes()) {
            *place = byte;
        }
        self.offset -= length as i32;
    }
}

/// Fills `bytes` with the branch or the jump of their length.
pub fn fill(bytes: &mut [u8], test: Option<Test>, distance: i32) {
    let offset = distance - PC_AHEAD;
    let room = &mut Room::new(bytes, offset);
    if let Some(Test {
        condition,
        compared,
    }) = test
    {
        match compared {
            // Both ways lead to the next instruction, which `cbz` cannot name.
            Some(_) if room.bytes.len() == 2 && offset == -2 => return room.put(asm::NOP.bits),
            Some(reg) if room.bytes.len() == 2 => {
                let bits = offset as u32;
                let sense = u32::from(condition == condition::NE) << 11;
                let fields = (bits >> 6 & 1) << 9 | (bits >> 1 & 31) << 3 | general(reg, 0);
                return room.put(asm::CBZ.bits | sense | fields);
            }
            Some(reg) if is_low(reg) => room.put(asm::CMP_NARROW.bits | general(reg, 8)),
            Some(reg) => room.put(asm::CMP_IMM.bits | general(reg, field::RN)),
            None => {}
        }
        match room.bytes.len() {
            2 => return room.put(narrow_branch(condition, room.offset)),
            4 => return room.put(wide_branch(condition, room.offset)),
            _ => room.put(narrow_branch(condition ^ 1, 6 - PC_AHEAD)),
        }
    }
    room.put(match room.bytes.len() {
        2 => asm::B_NARROW.bits | (room.offset as u32) >> 1 & 0x7FF,
        _ => asm::B.bits | jump_offset(room.offset),
    });
}

/// A branch within one sequence, over code that is still to be written.
#[must_use]
pub struct Skip {
    start: usize,
}

impl Writer<'_, '_, '_> {
    /// Writes a branch within one sequence, to the position `target`.
    pub fn branch_to(&mut self, condition: u8, target: usize) {
        let distance = target.wrapping_sub(self.out.position()) as i32;
        self.half(narrow_branch(condition, distance - PC_AHEAD));
    }

    pub fn skip_if(&mut self, condition: u8) -> Skip {
        let start = self.out.position();
        self.branch_to(condition, start);
        Skip { start }
    }

    /// Has `skip` go to the next instruction.
    pub fn land(&mut self, Skip { start }: Skip) {
        let offset = (self.out.position() - start) as i32 - PC_AHEAD;
        self.out.patch(start, (offset >> 1) as u8);
    }

    /// A call, or a jump if it `is_tail`.
    pub fn call_through(&mut self, callee: Reg, is_tail: bool) {
        let encoding = if is_tail { asm::BX } else { asm::BLX };
        self.half(encoding.bits | general(callee, 3));
    }
}

pub fn call(writer: &mut Writer<'_, '_, '_>, inst: &MachineInst<'_>, is_tail: bool) -> Result {
    let popped = inst.popped_by_callee();
    if inst.header.has(Header::HAS_ADDRESS) {
        if is_tail {
            frame::epilogue(writer, false, popped);
        }
        writer.call_by_name(inst.direct_callee()?, is_tail)?;
    } else if is_tail {
        writer.copy(SCRATCH, inst.indirect_callee()?, 4);
        frame::epilogue(writer, false, popped);
        writer.call_through(SCRATCH, true);
    } else {
        writer.call_through(inst.indirect_callee()?, false);
    }
    writer.out.end_epilogue();
    if popped != 0 && !is_tail {
        writer.move_stack(popped as i32);
    }
    Ok(())
}

pub fn ret(writer: &mut Writer<'_, '_, '_>) {
    if !frame::epilogue(writer, true, 0) {
        writer.call_through(LR, true);
    }
    writer.out.end_epilogue();
}
