//! A function after selection.

use core::ops::Range;

use super::{BlockId, EdgeId, Graph, MachineInst, Operand, RegClass, VReg};
use crate::debug::{Described, Side};
use crate::ir::{Attributes, Opcode, SlotData, SlotRisk};
use crate::target::ArgumentCursor;
use crate::{Referent, RelocationModel};

/// A piece of the frame. Pieces whose spans do not overlap may share their bytes.
#[derive(Clone, Copy, Debug)]
pub struct SlotUse {
    pub size: u32,
    pub alignment: u32,
    pub from: u32,
    pub to: u32,
    pub risk: SlotRisk,
}

impl SlotUse {
    pub const fn permanent(SlotData { size, alignment, risk }: SlotData) -> Self {
        Self { size, alignment, from: 0, to: u32::MAX, risk }
    }

    /// One that selection needs for the instructions that run `during` that time.
    pub const fn temporary(size: u32, alignment: u32, during: &Range<u32>) -> Self {
        Self { size, alignment, from: during.start, to: during.end, risk: SlotRisk::None }
    }
}

/// What selection learned about the frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct FrameNeeds {
    pub attributes: Attributes,
    /// Bytes for the arguments of calls.
    pub outgoing: u32,
    /// The strictest alignment of a slot or an outgoing argument.
    pub alignment: u32,
    pub makes_calls: bool,
    /// The stack pointer moves during the function.
    pub dynamic: bool,
    pub has_computed_jump: bool,
    pub model: RelocationModel,
    /// Where the fixed parameters end, in a function that reads further ones.
    pub variadic: Option<ArgumentCursor>,
}

impl FrameNeeds {
    /// The bytes for outgoing arguments, which keep what lies above them aligned.
    pub fn outgoing_bytes(&self, stack_alignment: u32) -> u32 {
        self.outgoing.next_multiple_of(self.alignment.max(stack_alignment))
    }

    /// Whether a call of `callee` must take its address from the table of addresses, and not go through a stub.
    #[inline]
    pub fn avoids_stub(&self, callee: Referent) -> bool {
        match callee {
            Referent::Symbol(symbol) => symbol.is_without_stub() && !symbol.is_near(),
            Referent::Runtime(_) => self.attributes.calls_runtime_without_stubs,
            Referent::Constants => false,
        }
    }

    /// Adds what an operation asks of the frame.
    #[inline]
    pub fn note(&mut self, opcode: Opcode) {
        self.dynamic |= matches!(opcode, Opcode::DynamicAlloca | Opcode::StackRestore);
        self.attributes.frame_pointer |= matches!(opcode, Opcode::FrameAddress | Opcode::ReturnAddress);
    }
}

pub struct MachineFunction<'m> {
    pub graph: Graph<'m>,
    pub words: &'m mut [u32],
    /// For each virtual register. Those below `first_constant` are numbered in the order of their definitions.
    pub classes: &'m [RegClass],
    pub(super) first_constant: u32,
    /// For each constant register, the position in `recipes` of the instruction that makes it.
    pub(super) recipe_starts: &'m [u32],
    pub(super) recipes: &'m [u32],
    /// Each jump table's length, then each entry's edge.
    pub(super) tables: &'m [u32],
    pub constants: &'m [u64],
    pub constants_alignment: u32,
    pub slots: &'m [SlotUse],
    pub needs: FrameNeeds,
    pub described: Side<&'m Described<'m>>,
}

impl MachineFunction<'_> {
    #[inline]
    pub fn inst(&self, position: u32) -> MachineInst<'_> {
        MachineInst::read(&self.words[position as usize..])
    }

    /// The instructions of a block, with their positions.
    #[inline]
    pub fn body(&self, block: BlockId) -> impl Iterator<Item = (u32, MachineInst<'_>)> {
        let Range { start: mut next, end } = self.graph.block(block).body..self.graph.block(block).end;
        core::iter::from_fn(move || {
            let (position, inst) = (next, (next < end).then(|| self.inst(next))?);
            next += inst.header.length() as u32;
            Some((position, inst))
        })
    }

    #[inline]
    pub fn param_count(&self, block: BlockId) -> u32 {
        let block = self.graph.block(block);
        block.body - block.start - 1
    }

    /// The block's parameter at `index`.
    #[inline]
    pub fn param(&self, block: BlockId, index: u32) -> Operand {
        Operand(self.words[(self.graph.block(block).start + 1 + index) as usize])
    }

    /// What `edge` passes for its target's parameter at `index`.
    #[inline]
    pub fn argument(&self, edge: EdgeId, index: u32) -> VReg {
        Operand(self.words[(self.graph.edge(edge).arguments + index) as usize]).vreg()
    }

    /// Each parameter of the edge's target, with its argument.
    #[inline]
    pub fn bindings(&self, edge: EdgeId) -> impl Iterator<Item = (VReg, VReg)> {
        let to = self.graph.edge(edge).to;
        (0..self.param_count(to)).map(move |index| (self.param(to, index).vreg(), self.argument(edge, index)))
    }

    #[inline]
    pub fn is_constant(&self, vreg: VReg) -> bool {
        vreg.0 >= self.first_constant
    }

    /// The instruction that makes a constant register. Its only operand is its result.
    pub fn recipe(&self, constant: VReg) -> &[u32] {
        let words = &self.recipes[self.recipe_starts[(constant.0 - self.first_constant) as usize] as usize..];
        &words[..MachineInst::read(words).header.length()]
    }

    /// The edges of the table that `jump` goes through.
    pub fn table(&self, jump: &MachineInst<'_>) -> impl Iterator<Item = EdgeId> {
        let table = &self.tables[jump.immediates[0] as usize..];
        table[1..][..table[0] as usize].iter().copied().map(EdgeId)
    }
}
