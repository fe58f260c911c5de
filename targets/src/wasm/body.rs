//! The body of a function while it is written, by either tier.
//!
//! A body starts with the declarations of its locals, but writing instructions can still add
//! locals. So the instructions are written first, and the declarations are moved to the front at
//! the end.
//!
//! `encode`, `control`, `exceptions`, `long_jumps`, `frame` and `spills` write the instructions.

use dagling_core::arena::{List, Region, Vec};
use dagling_core::error::Result;
use dagling_core::ir::Block;
use dagling_core::mir::{BlockId, RegClass};
use dagling_core::{Code, Options, Referent, Relocation};

use super::Wasm;
use super::bytes::{Bytes, padded};
use super::control::OpenScope;
use super::encoding::*;
use super::exceptions::Unwinding;
use super::frame::Frame;
use super::locals::{Home, Locals};
use super::references::{Use, write_function_type};
use super::registers::{self, value_type};
use super::scopes::Scopes;
use super::spills::CELLS;

/// Locals that hold a value within one sequence.
#[derive(Clone, Copy)]
pub enum Scratch {
    First,
    Second,
    Third,
    Funcref,
}

/// What the latest instruction was, where the next can profit from that.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Latest {
    Other,
    /// With the opcode of its opposite.
    Test(u8),
    NonzeroConstant,
    Return,
}

/// What is known of a function before its first instruction is written.
#[derive(Clone, Copy)]
pub struct Plan<'f> {
    pub target: &'f Wasm,
    pub options: &'f Options<'f>,
    pub scopes: &'f Scopes<'f>,
    /// The blocks whose addresses are taken, in the order of their numbers.
    pub labelled: &'f [Block],
    pub results: &'f [RegClass],
}

pub struct Body<'f, 'o, 's> {
    pub plan: Plan<'f>,
    pub out: Bytes<'o>,
    pub locals: Locals<'s>,
    pub frame: Frame<'s>,
    /// The block being written.
    pub block: BlockId,
    /// The outermost first.
    pub open: Vec<'s, OpenScope>,
    /// Scopes within those, around pieces of one block.
    pub inner_scopes: u32,
    /// For each edge of a block that ends in a table, how many inner scopes surround the one that
    /// leads to its copies.
    pub landings: Vec<'s, Option<u32>>,
    /// The local that holds the target of an edge into the middle of a loop, and zero at other
    /// times.
    pub label: Option<u32>,
    pub unwinding: Unwinding<'s>,
    scratch: [Option<u32>; 4],
    /// For each class, the local through which values go on their way to the frame.
    pub spill_scratch: [Option<u32>; CELLS.len()],
    /// Holds while the output has this length.
    latest: (Latest, usize),
    relocations: List<'s, Relocation>,
    pub types: List<'s, u8>,
}

impl<'f, 'o, 's> Body<'f, 'o, 's> {
    pub fn new(
        plan: Plan<'f>,
        locals: Locals<'s>,
        frame: Frame<'s>,
        region: Region<'s>,
        output: &'o mut [u8],
    ) -> Self {
        Self {
            plan,
            out: Bytes::new(output),
            locals,
            frame,
            block: BlockId(0),
            open: Vec::new(region),
            inner_scopes: 0,
            landings: Vec::new(region),
            label: None,
            unwinding: Unwinding::new(region),
            scratch: [None; 4],
            spill_scratch: [None; CELLS.len()],
            latest: (Latest::Other, 0),
            relocations: List::new(region),
            types: List::new(region),
        }
    }

    /// Writes what comes before the entry block.
    pub fn begin(&mut self) -> Result {
        if self.plan.scopes.has_side_entries() {
            self.label = Some(self.locals.reserve(registers::I32)?);
        }
        let params = (0..self.locals.param_count as usize).map(|index| self.locals.classes[index]);
        add_type(&mut self.types, params, self.plan.results.iter().copied())?;
        self.prologue()?;
        if self.plan.scopes.has_roles() {
            self.begin_unwinding()?;
        }
        Ok(())
    }

    /// Ends the instructions. Puts the declarations of the locals before them, and the types and
    /// relocations after them.
    pub fn finish(&mut self) -> Result<Code<'o>> {
        if self.plan.scopes.has_roles() {
            self.end_long_jumps()?;
        }
        if self.latest() == Latest::Return {
            self.out.length -= 1;
        } else if !self.plan.results.is_empty() {
            // Control never gets here, but a validator would miss the results.
            self.out.byte(UNREACHABLE);
        }
        self.out.byte(END);

        let instructions = self.out.length;
        self.out.unsigned(self.locals.runs().count() as u32);
        for (count, class) in self.locals.runs() {
            self.out.unsigned(count);
            self.out.byte(value_type(class));
        }
        self.out.move_back(instructions, 0);
        let text = self.out.length;
        self.types.iter().for_each(|byte| self.out.byte(byte));
        for mut relocation in self.relocations.iter() {
            relocation.offset = relocation.offset.wrapping_add((text - instructions) as u32);
            self.out.bytes(&relocation.to_bytes());
        }
        for &block in self.plan.labelled {
            self.out
                .bytes(&Code::block_entry(block, self.address_of(block)));
        }
        Ok(Code::packed(
            core::mem::take(&mut self.out).finish()?,
            text,
            self.types.len(),
            self.relocations.len(),
            self.frame.size,
        ))
    }

    /// Moves the instructions from `start` on to the earlier offset `to`.
    pub fn move_back(&mut self, start: usize, to: usize) {
        if start == to {
            return;
        }
        let moved = self.out.length - start;
        self.out.move_back(start, to);
        if self.latest.1 > start {
            self.latest.0 = Latest::Other;
        } else if self.latest.1 > to {
            self.latest.1 += moved;
        }

        let relocations = &mut self.relocations;
        let offsets = (0..relocations.len()).map(|index| relocations[index].offset as usize);
        let affected = offsets.rev().take_while(|&offset| offset >= to).count();
        let first = relocations.len() - affected;
        for mut index in first..relocations.len() {
            let mut relocation = relocations[index];
            relocation.offset = match relocation.offset as usize {
                offset if offset < start => offset + moved,
                offset => offset - (start - to),
            } as u32;
            // They stay in the order of their offsets.
            while index > first && relocations[index - 1].offset > relocation.offset {
                relocations[index] = relocations[index - 1];
                index -= 1;
            }
            relocations[index] = relocation;
        }
    }

    /// A `local.get`, `local.set` or `local.tee` of a value of `class`.
    #[inline]
    pub fn access_home(&mut self, opcode: u8, class: RegClass, home: Home) -> Result {
        match home {
            Home::Local(index) => self.out.indexed(opcode, index),
            Home::Spilled(offset) => self.spilled(opcode, class, offset)?,
        }
        Ok(())
    }

    pub fn use_scratch(&mut self, opcode: u8, scratch: Scratch) -> Result {
        let class = if let Scratch::Funcref = scratch {
            registers::FUNCREF
        } else {
            registers::I32
        };
        let index =
            self.scratch[scratch as usize].map_or_else(|| self.locals.reserve(class), Ok)?;
        self.scratch[scratch as usize] = Some(index);
        self.out.indexed(opcode, index);
        Ok(())
    }

    #[inline]
    pub fn note(&mut self, latest: Latest) {
        self.latest = (latest, self.out.length);
    }

    pub fn latest(&self) -> Latest {
        if self.latest.1 == self.out.length {
            self.latest.0
        } else {
            Latest::Other
        }
    }

    /// Adds, subtracts or masks, unless `number` is zero.
    pub fn apply_constant(&mut self, opcode: u8, number: i32) {
        if number != 0 {
            self.out.constant(number);
            self.out.byte(opcode);
        }
    }

    /// A number that the module fills in.
    pub fn reference(&mut self, kind: Use, referent: Referent, addend: i32) -> Result {
        self.relocations.push(Relocation::new(
            self.out.length as u32,
            kind as u16,
            referent,
            addend,
        ))?;
        self.out.bytes(&padded(0));
        Ok(())
    }

    /// An instruction on a global or a table that every module has.
    pub fn own_reference(&mut self, opcode: u8, kind: Use) -> Result {
        self.out.byte(opcode);
        self.reference(kind, Referent::Constants, 0)
    }
}

/// Adds a function type to `types`, and returns its offset.
pub fn add_type(
    types: &mut List<'_, u8>,
    params: impl Iterator<Item = RegClass> + Clone,
    results: impl Iterator<Item = RegClass> + Clone,
) -> Result<i32> {
    let offset = types.len() as i32;
    let mut outcome = Ok(());
    let mut write = |byte| outcome = outcome.and(types.push(byte).map(drop));
    write_function_type(params, results, &mut write);
    outcome.map(|()| offset)
}
