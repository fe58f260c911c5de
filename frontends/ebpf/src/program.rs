//! A program whose instructions have all been checked.

use crate::error::Error;
use crate::instruction::{self, Instruction, Reference, Register, Slot};

/// The bytes of stack below each function's frame pointer.
pub const FRAME_BYTES: u32 = 512;
/// The most functions that are active at once, with the first.
pub const MOST_FRAMES: u32 = 8;
/// The most instructions in a program. A wide immediate counts as two, here and everywhere.
pub const MOST_INSTRUCTIONS: usize = 1 << 20;

/// Instructions that are well formed, and so can be compiled or interpreted.
#[derive(Clone, Copy, Debug)]
pub struct Program<'p> {
    slots: &'p [Slot],
    pub(crate) entry: usize,
    /// How many instructions jump, call a local function or exit.
    pub(crate) transfers: usize,
    pub(crate) local_calls: usize,
    /// Some instruction takes the frame pointer as an operand. If none does, only accesses that
    /// name it as their base reach the stack.
    pub(crate) exposes_stack: bool,
    /// How far below the frame pointer those accesses reach.
    pub(crate) named_stack_bytes: u32,
}

impl<'p> Program<'p> {
    /// Checks raw little-endian instructions. They may not refer to maps or variables: for those,
    /// see [`link`](Self::link).
    pub fn new(bytes: &'p [u8]) -> Result<Self, Error> {
        match bytes.as_chunks() {
            (slots, []) => Self::starting_at(slots, 0),
            (slots, _) => Err(Error::at(slots.len(), "it is cut short")),
        }
    }

    /// Replaces each [`Reference`] in `bytes` by the number that `resolve` gives for it, and then
    /// checks them. An address must come from [`Region::address`](crate::Region::address).
    pub fn link(
        bytes: &'p mut [u8],
        mut resolve: impl FnMut(Reference) -> Option<u64>,
    ) -> Result<Self, Error> {
        let slots = bytes.as_chunks_mut().0;
        for pc in 0..slots.len() {
            // Checking reports each reference that is left.
            if let Ok(Some((reference, offset))) = instruction::reference(slots, pc)
                && let Some(value) = resolve(reference)
            {
                instruction::set_wide(slots, pc, value.wrapping_add_signed(offset.into()));
            }
        }
        Self::new(bytes)
    }

    pub(crate) fn starting_at(slots: &'p [Slot], entry: usize) -> Result<Self, Error> {
        if slots.len() > MOST_INSTRUCTIONS {
            return Err(Error::at(MOST_INSTRUCTIONS, "the program is too long"));
        }
        let mut program = Self {
            slots,
            entry,
            transfers: 0,
            local_calls: 0,
            exposes_stack: false,
            named_stack_bytes: 0,
        };
        let mut pc = 0;
        while pc < slots.len() {
            pc = program.check(pc).map_err(|reason| Error::at(pc, reason))?;
        }
        if !instruction::starts_instruction(slots, entry) {
            return Err(Error::at(entry, "there is no instruction to start at"));
        }
        Ok(program)
    }

    /// Checks and notes the instruction at `pc`, and returns where the next one starts.
    fn check(&mut self, pc: usize) -> Result<usize, &'static str> {
        let instruction = instruction::decode(self.slots, pc)?;
        let next = pc + instruction.slots();
        if next == self.slots.len() && instruction.continues() {
            return Err("the program can run past its end");
        }
        if let Some(place) = instruction.place()
            && place.base == Register::FRAME_POINTER
        {
            let depth = u32::try_from(-i32::from(place.offset)).ok();
            let depth = depth.filter(|depth| (place.size.bytes()..=FRAME_BYTES).contains(depth));
            let depth = depth.ok_or("the access lies outside the stack frame")?;
            self.named_stack_bytes = self.named_stack_bytes.max(depth);
        }
        self.exposes_stack |= instruction.operands().has(Register::FRAME_POINTER);
        self.transfers += usize::from(instruction.ends_block());
        self.local_calls += usize::from(matches!(instruction, Instruction::CallLocal { .. }));
        Ok(next)
    }

    /// How many instructions it has.
    pub fn instruction_count(&self) -> usize {
        self.slots.len()
    }

    /// How many frames its stack has.
    pub(crate) fn frames(&self) -> u32 {
        if self.local_calls > 0 { MOST_FRAMES } else { 1 }
    }

    /// The instruction that starts at `pc`.
    pub(crate) fn at(&self, pc: usize) -> Instruction {
        let decoded = instruction::decode(self.slots, pc);
        debug_assert!(decoded.is_ok(), "checked code leads only to instructions");
        decoded.unwrap_or(Instruction::Exit)
    }

    /// The instructions that start in `range`, with their positions.
    pub(crate) fn instructions(
        &self,
        mut range: core::ops::Range<usize>,
    ) -> impl Iterator<Item = (usize, Instruction)> {
        core::iter::from_fn(move || {
            let pc = range.clone().next()?;
            let instruction = self.at(pc);
            range.start += instruction.slots();
            Some((pc, instruction))
        })
    }
}
