//! A function after selection: its words, its graph of blocks, and its constants.
//!
//! A constant is in no block. It is a virtual register with an instruction that rematerializes it,
//! which the register allocator runs wherever it wants the value.

use core::ops::Range;

use super::annotations::Described;
use super::{
    BlockId, EdgeId, FrameNeeds, Frameless, Graph, Header, MachineInst, Operand, Reg, RegClass,
    SlotUse, VReg,
};
use crate::support::{DebugOnly, Optional, TUNES};

pub struct MachineFunction<'m> {
    pub graph: Graph<'m>,
    pub words: &'m mut [u32],
    /// For each virtual register. Those below `first_constant` are numbered in the order of their
    /// definitions.
    pub classes: &'m [RegClass],
    pub first_constant: u32,
    /// For each constant register, the position in `remat_words` of the instruction that makes it.
    pub(super) remat_starts: &'m [u32],
    pub(super) remat_words: &'m [u32],
    /// Each jump table's length, then each entry's edge.
    pub(super) tables: &'m [u32],
    pub constants: &'m [u64],
    pub constants_alignment: u32,
    pub slots: &'m [SlotUse],
    pub needs: FrameNeeds,
    pub frameless: Optional<&'m Frameless<'m>, TUNES>,
    pub described: DebugOnly<&'m Described<'m>>,
}

impl MachineFunction<'_> {
    #[inline]
    pub fn inst(&self, position: u32) -> MachineInst<'_> {
        MachineInst::read(&self.words[position as usize..])
    }

    /// The instructions of a block, with their positions.
    #[inline]
    pub fn body(&self, block: BlockId) -> impl Iterator<Item = (u32, MachineInst<'_>)> {
        let Range {
            start: mut next,
            end,
        } = self.graph.block(block).body..self.graph.block(block).end;
        core::iter::from_fn(move || {
            let position = next;
            let inst = (next < end).then(|| self.inst(next))?;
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

    /// What `edge` passes for `param`, which is one of its target's.
    #[inline]
    pub fn argument_for(&self, edge: EdgeId, param: VReg) -> VReg {
        // Parameters are numbered in a row.
        let first = self.param(self.graph.edge(edge).to, 0).vreg();
        self.argument(edge, param.0 - first.0)
    }

    /// Each parameter of the edge's target, with its argument.
    #[inline]
    pub fn bindings(&self, edge: EdgeId) -> impl Iterator<Item = (VReg, VReg)> {
        let to = self.graph.edge(edge).to;
        (0..self.param_count(to))
            .map(move |index| (self.param(to, index).vreg(), self.argument(edge, index)))
    }

    #[inline]
    pub fn is_constant(&self, vreg: VReg) -> bool {
        vreg.0 >= self.first_constant
    }

    /// Whether `vreg` is a constant that is an address in the frame.
    pub fn is_frame_address(&self, vreg: VReg) -> bool {
        self.is_constant(vreg) && MachineInst::read(self.rematerialization(vreg)).addresses_frame()
    }

    /// Whether a constant is a symbol's address or a large number, which take several instructions or
    /// many bytes.
    pub fn is_long_constant(&self, constant: VReg) -> bool {
        let inst = MachineInst::read(self.rematerialization(constant));
        let is_large = |&word: &u32| (word as i32).unsigned_abs() > u16::MAX.into();
        inst.immediates.iter().any(is_large) && !inst.addresses_frame()
    }

    /// The instruction that rematerializes a constant register. Its only operand is its result.
    pub fn rematerialization(&self, constant: VReg) -> &[u32] {
        let words = &self.remat_words
            [self.remat_starts[(constant.0 - self.first_constant) as usize] as usize..];
        &words[..MachineInst::read(words).header.length()]
    }

    /// That instruction with its result in `to`, as a copy in `words`. With `keep_flags`, it is
    /// marked as reading the flags, so that the encoder picks a form that leaves them alone.
    #[inline]
    pub fn rematerialize<'w>(
        &self,
        constant: VReg,
        to: Reg,
        keep_flags: bool,
        words: &'w mut [u32; 8],
    ) -> MachineInst<'w> {
        words
            .iter_mut()
            .zip(self.rematerialization(constant))
            .for_each(|(word, &original)| *word = original);
        let [header, result, ..] = words;
        *header |= if keep_flags { Header::READS_FLAGS } else { 0 };
        *result = Operand(*result).in_register(to).0;
        MachineInst::read(words)
    }

    /// The edges of the table that `jump` goes through.
    pub fn table(&self, jump: &MachineInst<'_>) -> impl Iterator<Item = EdgeId> {
        let table = &self.tables[jump.immediates[0] as usize..];
        table[1..][..table[0] as usize].iter().copied().map(EdgeId)
    }
}
