//! A record of code that was encoded without machine IR.
//!
//! The allocation checker, the search for variables and the listing all read machine IR with its
//! [`Allocated`] steps. The baseline tier makes neither. So when one of those readers is wanted,
//! the tier notes each step in a [`StepLog`] as it encodes it, and the log becomes both at the end.
//!
//! The result has no constant registers and no frequencies. A constant is an ordinary instruction
//! wherever it was made, which may be more than once, and on an edge.

use super::{
    Allocated, BlockId, EdgeId, Exit, FrameNeeds, Graph, MachineBlock, MachineEdge,
    MachineFunction, MachineInst, Operand, Place, RegClass, RegSet, Role, Step, VReg, Visit,
};
use crate::arena::{List, Region};
use crate::error::Result;
use crate::ir::Block;
use crate::support::DebugOnly;
use crate::{ensure, limits};

/// A [`Step`] that borrows nothing.
#[derive(Clone, Copy)]
enum Entry {
    /// The instruction at this position.
    Inst(u32),
    Move {
        class: RegClass,
        from: Place,
        to: Place,
    },
}

/// The entries of one block or edge.
#[derive(Clone, Copy, Default)]
struct Run {
    start: u32,
    end: u32,
}

pub struct StepLog<'s> {
    words: List<'s, u32>,
    classes: List<'s, RegClass>,
    /// For each virtual register, the offset at which a `KEEP` finds it in the spill area.
    kept_offsets: List<'s, u32>,
    entries: List<'s, Entry>,
    /// With one more at the end, as in a [`Graph`].
    blocks: &'s mut [MachineBlock],
    block_runs: &'s mut [Run],
    edges: List<'s, MachineEdge>,
    edge_runs: List<'s, Run>,
    /// For each block, the latest edge that leads to it.
    latest_edges: &'s mut [EdgeId],
    /// Where the next step goes: on the edge if there is one, and else in the block.
    block: BlockId,
    edge: Option<EdgeId>,
    /// Every register that the code writes, and the size of its spill area.
    pub written: RegSet,
    pub spill_bytes: u32,
}

impl<'s> StepLog<'s> {
    pub fn new(block_count: usize, region: Region<'s>) -> Result<Self> {
        Ok(Self {
            words: List::new(region),
            classes: List::new(region),
            kept_offsets: List::new(region),
            entries: List::new(region),
            blocks: region.filled(block_count + 1, MachineBlock::UNSET)?,
            block_runs: region.filled(block_count, Run::default())?,
            edges: List::new(region),
            edge_runs: List::new(region),
            latest_edges: region.filled(block_count, EdgeId::NONE)?,
            block: BlockId(0),
            edge: None,
            written: RegSet::EMPTY,
            spill_bytes: 0,
        })
    }

    pub fn new_vreg(&mut self, class: RegClass) -> Result<VReg> {
        ensure!(
            self.classes.len() < limits::VALUES as usize,
            Limit,
            "the function passes the limit of 2,097,150 registers"
        );
        self.kept_offsets.push(0)?;
        self.classes.push(class).map(VReg)
    }

    pub fn block(&self) -> &MachineBlock {
        &self.blocks[self.block.index()]
    }

    /// That of the block's next instruction, or its end.
    pub fn position(&self) -> u32 {
        self.block().end
    }

    /// Blocks must begin in the order of their numbers.
    pub fn begin_block(&mut self, block: BlockId, source: Block, exit: Exit) -> Result {
        let start = self.words.push(0)?;
        self.blocks[block.index()] = MachineBlock {
            source,
            start,
            body: start + 1,
            end: start + 1,
            first_edge: self.edges.len() as u32,
            exit,
            ..MachineBlock::UNSET
        };
        self.block = block;
        self.edge = None;
        self.block_runs[block.index()] = self.empty_run();
        Ok(())
    }

    /// Adds a parameter to the block, which has no instruction yet.
    pub fn add_param(&mut self, param: VReg) -> Result {
        let position = self.words.push(Operand::new(Role::Def, param).0)?;
        let block = &mut self.blocks[self.block.index()];
        block.body = position + 1;
        block.end = position + 1;
        Ok(())
    }

    /// Gives the block an edge to `to`, unless it has one.
    pub fn add_edge(&mut self, to: BlockId) -> Result {
        let latest = self.edges.get(self.latest_edges[to.index()].index());
        if latest.is_some_and(|edge| edge.from == self.block) {
            return Ok(());
        }
        self.latest_edges[to.index()] = EdgeId(self.edges.push(MachineEdge {
            from: self.block,
            to,
            arguments: 0,
            frequency: 0,
        })?);
        self.edge_runs.push(Run::default()).map(drop)
    }

    /// Ends the block's body, and turns to its edge to `to`. Its arguments come next, and then its
    /// steps. An edge with neither need not begin.
    pub fn begin_edge(&mut self, to: BlockId) -> EdgeId {
        let edge = self.latest_edges[to.index()];
        self.edges[edge.index()].arguments = self.words.len() as u32;
        self.edge_runs[edge.index()] = self.empty_run();
        self.edge = Some(edge);
        edge
    }

    pub fn add_argument(&mut self, argument: VReg) -> Result {
        let word = Operand::new(Role::Use, argument).0;
        self.words.push(word).map(drop)
    }

    /// Adds `inst` with `operands` in place of its own. Returns its position.
    pub fn add_instruction(&mut self, inst: &MachineInst<'_>, operands: &[Operand]) -> Result<u32> {
        let position = self.words.push(inst.header.0)?;
        let operands = operands.iter().map(|operand| operand.0);
        for word in operands.chain(inst.immediates.iter().copied()) {
            self.words.push(word)?;
        }
        if self.edge.is_none() {
            self.blocks[self.block.index()].end = self.words.len() as u32;
        }
        self.add(Entry::Inst(position)).map(|()| position)
    }

    pub fn add_move(&mut self, class: RegClass, from: Place, to: Place) -> Result {
        self.add(Entry::Move { class, from, to })
    }

    /// Notes where a `KEEP` finds `vreg` when it is in no register.
    pub fn keep_in_spill(&mut self, vreg: VReg, offset: u32) {
        self.kept_offsets[vreg.index()] = offset;
    }

    fn add(&mut self, entry: Entry) -> Result {
        self.entries.push(entry)?;
        let run = match self.edge {
            Some(edge) => &mut self.edge_runs[edge.index()],
            None => &mut self.block_runs[self.block.index()],
        };
        run.end += 1;
        Ok(())
    }

    fn empty_run(&self) -> Run {
        let start = self.entries.len() as u32;
        Run { start, end: start }
    }

    /// The machine IR of the log, which then takes no more steps.
    pub fn finish(&mut self, needs: FrameNeeds) -> Result<MachineFunction<'s>> {
        let region = self.words.region();
        let blocks = core::mem::take(&mut self.blocks);
        if let Some(last) = blocks.last_mut() {
            last.start = self.words.len() as u32;
            last.first_edge = self.edges.len() as u32;
        }
        Ok(MachineFunction {
            graph: Graph::from_parts(blocks, self.edges.to_slice(region)?),
            words: self.words.to_slice(region)?,
            classes: self.classes.to_slice(region)?,
            first_constant: self.classes.len() as u32,
            remat_starts: &[],
            remat_words: &[],
            tables: &[],
            constants: &[],
            constants_alignment: 1,
            slots: &[],
            needs,
            frameless: crate::support::Optional::NONE,
            described: DebugOnly::NONE,
        })
    }

    fn replay<'f>(
        &self,
        function: &'f MachineFunction<'_>,
        run: Run,
        visit: Visit<'_, 'f>,
    ) -> Result {
        (run.start..run.end).try_for_each(|index| {
            visit(match self.entries[index as usize] {
                Entry::Inst(position) => Step::Inst(function.inst(position)),
                Entry::Move { class, from, to } => Step::Move { class, from, to },
            })
        })
    }
}

impl Allocated for StepLog<'_> {
    fn visit_block<'f>(
        &self,
        function: &'f MachineFunction<'_>,
        block: BlockId,
        visit: Visit<'_, 'f>,
    ) -> Result {
        self.replay(function, self.block_runs[block.index()], visit)
    }

    fn visit_edge<'f>(
        &self,
        function: &'f MachineFunction<'_>,
        edge: EdgeId,
        visit: Visit<'_, 'f>,
    ) -> Result {
        self.replay(function, self.edge_runs[edge.index()], visit)
    }

    fn spill_of(&self, vreg: VReg) -> Place {
        Place::Spill(self.kept_offsets[vreg.index()])
    }

    fn written(&self) -> RegSet {
        self.written
    }

    fn spill_bytes(&self) -> u32 {
        self.spill_bytes
    }
}
