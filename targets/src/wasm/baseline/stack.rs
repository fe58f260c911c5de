//! Leaves results on the operand stack, and gathers an instruction's operands there.
//!
//! When a result is made, it is not known whether its reader will find it in the right place. So it
//! stays on the stack, *pending*, and the machine remembers where its code starts and ends. The
//! reader then makes the stack right by inserting instructions into what is written:
//!
//! ```text
//! a = load p; b = sub x, a       get p; load   ->   get x; get p; load; sub
//! ```
//!
//! - An operand that belongs under a pending one is pushed where that one's code starts.
//! - A pending value that is in the way gets a `local.set` where its code ends, and one that is read
//!   again later gets a `local.tee`.
//!
//! **Only the pushes of locals and constants run earlier than the IR has them, and never before a
//! write to their local.** Everything else keeps its order.

use dagling_core::baseline::Home;
use dagling_core::error::Result;
use dagling_core::mir::{MachineInst, Operand, Role, VReg};

use super::machine::StackMachine;
use crate::wasm::encoding::{DROP, LOCAL_GET, LOCAL_SET, LOCAL_TEE};

/// The oldest pending value is stored once there are this many, or once its code starts this many
/// bytes back. That bounds the work of an insertion.
const DEEPEST: usize = 8;
const FARTHEST: usize = 256;

/// One operand of an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Input {
    /// With `dies`, the current instructions of the IR do not read it again.
    Register { vreg: VReg, dies: bool },
    /// The base of an address in the frame.
    FrameBase,
    /// The base of an absolute address.
    Zero,
}

impl Input {
    #[inline]
    pub fn vreg(self) -> Option<VReg> {
        match self {
            Self::Register { vreg, .. } => Some(vreg),
            Self::FrameBase | Self::Zero => None,
        }
    }
}

/// A set of slots, which may seem to hold more than was put in it.
#[derive(Clone, Copy)]
struct SlotFilter(u32);

impl SlotFilter {
    const EMPTY: Self = Self(0);

    #[inline]
    fn insert(&mut self, slot: u32) {
        self.0 |= 1 << (slot % u32::BITS);
    }

    #[inline]
    fn may_meet(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

/// Where the code of a value starts. From there on, nothing reads what lies below it on the stack.
#[derive(Clone, Copy)]
pub struct Start {
    offset: usize,
    /// The slots that are written from there on.
    written: SlotFilter,
}

#[derive(Clone, Copy)]
struct Pending {
    vreg: VReg,
    /// That of the instruction of the IR that defined it.
    position: u32,
    start: Start,
    end: usize,
}

/// The pending values, from the bottom up.
pub struct Stack {
    entries: [Pending; DEEPEST],
    depth: usize,
}

impl Stack {
    pub const EMPTY: Self = Self {
        entries: [Pending {
            vreg: VReg::NONE,
            position: 0,
            start: Start {
                offset: 0,
                written: SlotFilter::EMPTY,
            },
            end: 0,
        }; DEEPEST],
        depth: 0,
    };

    #[inline]
    fn level_of(&self, vreg: VReg) -> Option<usize> {
        self.entries[..self.depth]
            .iter()
            .rposition(|entry| entry.vreg == vreg)
    }

    /// Notes a write to `slot`, which follows the starts of the lowest `count` values.
    #[inline]
    fn note_write(&mut self, slot: u32, count: usize) {
        for entry in &mut self.entries[..count] {
            entry.start.written.insert(slot);
        }
    }
}

impl StackMachine<'_, '_, '_> {
    /// Puts the inputs from `first` on at the top of the stack, for an instruction that comes next.
    #[inline]
    pub(super) fn gather(&mut self, first: usize) -> Result<Start> {
        // How many pending values are inputs so far, and the level above them. They lie side by
        // side.
        let mut taken = 0;
        let mut above = 0;
        // The first input that is not in place, and the slots that those from there on read.
        let mut waiting = first;
        let mut read = SlotFilter::EMPTY;
        for index in first..self.inputs.len() {
            let Input::Register { vreg, dies } = self.inputs[index] else {
                continue;
            };
            if let Some(mut level) = self.stack.level_of(vreg) {
                if level >= above && !self.stack.entries[level].start.written.may_meet(read) {
                    while taken > 0 && level > above {
                        level -= 1;
                        self.store(level)?;
                    }
                    self.push_under(level, waiting..index)?;
                    self.take(level, dies, index)?;
                    taken += 1;
                    above = level + 1;
                    waiting = index + 1;
                    read = SlotFilter::EMPTY;
                    continue;
                }
                self.store(level)?;
                above -= usize::from(level < above);
            }
            if let Some(slot) = self.homes.slot(vreg) {
                read.insert(slot);
            }
        }

        let mut start = Start {
            offset: self.body.out.length,
            written: SlotFilter::EMPTY,
        };
        if taken > 0 {
            self.store_from(above)?;
            self.stack.depth -= taken;
            start = self.stack.entries[self.stack.depth].start;
        }
        for index in waiting..self.inputs.len() {
            self.push(self.inputs[index])?;
        }
        Ok(start)
    }

    /// Leaves the inputs on the stack, and nothing under them.
    #[inline(never)]
    pub(super) fn gather_alone(&mut self) -> Result {
        self.gather(0)?;
        self.inputs.clear();
        self.store_from(0)
    }

    /// Makes the value at `level` the input at `index`, and saves it if anything else reads it.
    #[inline]
    fn take(&mut self, level: usize, dies: bool, index: usize) -> Result {
        let vreg = self.stack.entries[level].vreg;
        let is_last_read = dies
            && self.homes.lives[vreg].end() <= self.through
            && self.inputs[index + 1..]
                .iter()
                .all(|input| input.vreg() != Some(vreg));
        if is_last_read {
            self.homes.lives[vreg].set_home(Home::None);
        } else {
            self.save(level, LOCAL_TEE)?;
        }
        self.stack.entries[level].vreg = VReg::NONE;
        Ok(())
    }

    /// Pushes an input that is not pending.
    #[inline]
    fn push(&mut self, input: Input) -> Result {
        match input {
            Input::Register { vreg, .. } => {
                let life = self.homes.lives[vreg];
                if !life.is_at(Home::Constant) {
                    return self.access(LOCAL_GET, vreg);
                }
                let (header, immediates) = self.homes.lives.rematerialization(life);
                let result = [Operand::new(Role::Def, vreg).0];
                let inst =
                    MachineInst::new(header, &result, &immediates[..header.immediate_count()]);
                self.body.instruction(&inst, life.class())
            }
            Input::FrameBase => self.body.frame_base(),
            Input::Zero => {
                self.body.out.constant(0);
                Ok(())
            }
        }
    }

    #[inline]
    fn push_under(&mut self, level: usize, inputs: core::ops::Range<usize>) -> Result {
        if inputs.is_empty() {
            return Ok(());
        }
        let written_from = self.body.out.length;
        for index in inputs {
            self.push(self.inputs[index])?;
        }
        self.insert(written_from, level, self.stack.entries[level].start.offset);
        Ok(())
    }

    /// Takes the result that was just made, by the code from `start` on.
    #[inline]
    pub(super) fn leave_pending(&mut self, vreg: VReg, start: Start) -> Result {
        self.stack.entries[self.stack.depth] = Pending {
            vreg,
            position: self.now,
            start,
            end: self.body.out.length,
        };
        self.stack.depth += 1;
        while self.stack.depth == DEEPEST
            || self.stack.depth > 0
                && self.body.out.length - self.stack.entries[0].start.offset > FARTHEST
        {
            self.store(0)?;
        }
        Ok(())
    }

    /// Pops the top of the stack, which is not pending, into `vreg`.
    pub(super) fn set(&mut self, vreg: VReg) -> Result {
        let slot = self.homes.provide_slot(vreg, self.now)?;
        self.stack.note_write(slot, self.stack.depth);
        self.access(LOCAL_SET, vreg)
    }

    /// Stores the pending values from `level` up.
    #[inline]
    pub(super) fn store_from(&mut self, level: usize) -> Result {
        while self.stack.depth > level {
            self.store(self.stack.depth - 1)?;
        }
        Ok(())
    }

    pub(super) fn store_if_pending(&mut self, vreg: VReg) -> Result {
        self.stack
            .level_of(vreg)
            .map_or(Ok(()), |level| self.store(level))
    }

    /// Drops the temporaries that nothing has read.
    #[inline]
    pub(super) fn drop_temporaries(&mut self) {
        for level in (0..self.stack.depth).rev() {
            let Pending { vreg, end, .. } = self.stack.entries[level];
            if self.homes.lives.is_temporary(vreg) {
                self.body.out.byte(DROP);
                self.insert(self.body.out.length - 1, level, end);
                self.remove(level);
            }
        }
    }

    /// Takes the value at `level` off the stack, into its local.
    fn store(&mut self, level: usize) -> Result {
        self.save(level, LOCAL_SET)?;
        self.remove(level);
        Ok(())
    }

    fn remove(&mut self, level: usize) {
        self.stack.depth -= 1;
        for level in level..self.stack.depth {
            self.stack.entries[level] = self.stack.entries[level + 1];
        }
    }

    /// Ends the code of the value at `level` with a `local.set` or a `local.tee`.
    #[inline(never)]
    fn save(&mut self, level: usize, opcode: u8) -> Result {
        let Pending {
            vreg,
            position,
            end,
            ..
        } = self.stack.entries[level];
        let slot = self.homes.provide_slot(vreg, position)?;
        self.stack.note_write(slot, level + 1);
        let written_from = self.body.out.length;
        self.access(opcode, vreg)?;
        self.insert(written_from, level, end);
        Ok(())
    }

    #[inline]
    fn access(&mut self, opcode: u8, vreg: VReg) -> Result {
        let local = self.homes.local(vreg, &mut self.body.locals)?;
        self.body
            .access_home(opcode, self.homes.lives[vreg].class(), local)
    }

    /// Moves the instructions from `written_from` on to `offset`, where they become a part of the
    /// code of the value at `level`.
    #[inline]
    fn insert(&mut self, written_from: usize, level: usize, offset: usize) {
        let bytes = self.body.out.length - written_from;
        self.body.move_back(written_from, offset);
        self.stack.entries[level].end += bytes;
        for entry in &mut self.stack.entries[level + 1..self.stack.depth] {
            entry.start.offset += bytes;
            entry.end += bytes;
        }
    }
}
