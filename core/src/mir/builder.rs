//! Builds machine IR from the end of the function to its start.
//!
//! Selection runs bottom-up, so that it knows which values are wanted before it meets their definitions. It writes a
//! *group* of instructions forward, and each group goes before all those written so far. The words are kept reversed
//! until the end, so that the array only ever grows at its top.

use super::{
    BlockId, Draft, EdgeId, FrameNeeds, Graph, Header, MachineFunction, Operand, RegClass, Role, SlotUse, VReg,
};
use crate::arena::{List, Region, Vec};
use crate::error::Result;
use crate::ir::{Block, Slot};
use crate::support::mix;
use crate::{ensure, fault, limits};

const REMEMBERED: usize = 32;

/// What a virtual register is, so far.
#[derive(Clone, Copy)]
struct Name {
    class: RegClass,
    meaning: Meaning,
    link: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Meaning {
    /// Defined by an instruction, in time.
    Plain,
    /// Another name for the register in `link`.
    Alias,
    /// Made by the recipe at `link`.
    Constant,
    /// Has the final number in `link`.
    Numbered,
}

pub struct MachineBuilder<'m, 's> {
    pub graph: Graph<'m>,
    pub needs: FrameNeeds,
    words: Vec<'m, u32>,
    group: usize,
    names: List<'s, Name>,
    recipes: List<'s, u32>,
    /// Constant registers by the hash of their recipes.
    recent_recipes: &'s mut [VReg],
    tables: List<'s, u32>,
    constants: List<'s, u64>,
    constants_alignment: u32,
    /// Indices into `constants` by hash.
    recent_constants: &'s mut [u32],
    slots: List<'s, SlotUse>,
}

impl<'m, 's> MachineBuilder<'m, 's> {
    /// Nothing else may allocate in `region` until [`finish`](Self::finish), so that the words can grow in place.
    pub fn new(graph: Graph<'m>, needs: FrameNeeds, region: Region<'m>, scratch: Region<'s>) -> Result<Self> {
        Ok(Self {
            graph,
            needs,
            words: Vec::with_capacity(region, 32)?,
            group: 0,
            names: List::new(scratch),
            recipes: List::new(scratch),
            recent_recipes: scratch.filled(REMEMBERED, VReg::NONE)?,
            tables: List::new(scratch),
            constants: List::new(scratch),
            constants_alignment: 1,
            recent_constants: scratch.filled(REMEMBERED, 0)?,
            slots: List::new(scratch),
        })
    }

    #[inline]
    pub fn new_vreg(&mut self, class: RegClass) -> Result<VReg> {
        ensure!(
            self.names.len() < limits::VALUES as usize,
            Limit,
            "the function passes the limit of 2,097,150 registers"
        );
        self.names.push(Name { class, meaning: Meaning::Plain, link: 0 }).map(VReg)
    }

    /// Defines `vreg` as another name for `same`, which is in the same bank.
    #[inline]
    pub fn alias(&mut self, vreg: VReg, same: VReg) {
        self.define(vreg, Meaning::Alias, same.0);
    }

    /// Takes back a definition by [`alias`](Self::alias) or by a repeatable instruction.
    pub fn undefine(&mut self, vreg: VReg) {
        self.define(vreg, Meaning::Plain, 0);
    }

    #[inline]
    fn define(&mut self, vreg: VReg, meaning: Meaning, link: u32) {
        let name = &mut self.names[vreg.index()];
        (name.meaning, name.link) = (meaning, link);
    }

    /// The class of the register that `vreg` is a name for, unless that is a constant.
    pub fn allocated_class(&mut self, vreg: VReg) -> Option<&mut RegClass> {
        let root = resolve(&mut self.names, vreg);
        self.names.get_mut(root).filter(|name| name.meaning != Meaning::Constant).map(|name| &mut name.class)
    }

    /// What [`finish`](Self::finish) made of `vreg`, unless no instruction has it.
    pub fn final_name(&mut self, vreg: VReg) -> Option<VReg> {
        let root = resolve(&mut self.names, vreg);
        Some(self.names[root]).filter(|name| name.meaning == Meaning::Numbered).map(|name| VReg(name.link))
    }

    /// Makes an instruction that does nothing of the one that starts where `close_group` returned `mark`.
    pub fn blank(&mut self, mark: u32) {
        let header = &mut self.words[mark as usize - 1];
        *header = Header(*header).blanked().0;
    }

    /// Appends to the open group, or, for a repeatable instruction without inputs, defines its result as a constant.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn push(&mut self, draft: &Draft) -> Result {
        let (header, operands, immediates) =
            draft.parts().ok_or(fault!(Internal, "an instruction has too many operands"))?;
        if let (true, &[result]) = (header.has(Header::REMATERIALIZABLE), operands) {
            return self.define_constant(Operand(result).vreg(), header, immediates);
        }
        self.needs.makes_calls |= header.has(Header::CALLS);
        self.words.push(header.0)?;
        // They are too few for a call that copies.
        for words in [operands, immediates] {
            for &word in words {
                self.words.push(word)?;
            }
        }
        Ok(())
    }

    fn define_constant(&mut self, vreg: VReg, header: Header, immediates: &[u32]) -> Result {
        let class = self.names[vreg.index()].class;
        let recipe = || [header.0, Operand::new(Role::Def, VReg(0)).0].into_iter().chain(immediates.iter().copied());
        let recent = &mut self.recent_recipes[(recipe().fold(0, mix) >> 16) as usize % REMEMBERED];
        let is_same = |name: &Name| {
            (name.meaning, name.class) == (Meaning::Constant, class)
                && (name.link as usize..).zip(recipe()).all(|(index, word)| self.recipes.get(index) == Some(&word))
        };
        let earlier = *recent;
        if self.names.get(earlier.index()).is_some_and(is_same) {
            self.alias(vreg, earlier);
            return Ok(());
        }
        *recent = vreg;
        self.define(vreg, Meaning::Constant, self.recipes.len() as u32);
        recipe().try_for_each(|word| self.recipes.push(word).map(drop))
    }

    /// Appends a block parameter or an edge's argument to the open group.
    #[inline]
    pub fn push_operand(&mut self, role: Role, vreg: VReg) -> Result {
        self.words.push(Operand::new(role, vreg).0)
    }

    /// Puts the open group before everything written so far. Returns the words from its start to the function's end.
    #[inline]
    pub fn close_group(&mut self) -> u32 {
        self.words[self.group..].reverse();
        self.group = self.words.len();
        self.group as u32
    }

    #[inline]
    pub fn word_count(&self) -> u32 {
        self.words.len() as u32
    }

    /// Drops the groups that were closed since `close_group` returned `mark`.
    pub fn roll_back(&mut self, mark: u32) {
        self.words.truncate(mark as usize);
        self.group = mark as usize;
    }

    /// The open group is the arguments of `edge`.
    pub fn close_arguments(&mut self, edge: EdgeId) {
        self.graph.edges[edge.index()].arguments = self.close_group();
    }

    /// The block's arguments are written, and its instructions come next.
    pub fn open_body(&mut self, block: BlockId) {
        self.graph.block_mut(block).end = self.group as u32;
    }

    /// The block's instructions are written, and the open group is its parameters.
    pub fn close_block(&mut self, block: BlockId) -> Result {
        self.graph.block_mut(block).body = self.group as u32;
        self.close_group();
        self.words.push(0)?;
        self.graph.block_mut(block).start = self.close_group();
        Ok(())
    }

    pub fn add_slot(&mut self, slot: SlotUse) -> Result<Slot> {
        ensure!(self.slots.len() < limits::VALUES as usize, Limit, "the function passes the limit of 2,097,150 slots");
        self.needs.alignment = self.needs.alignment.max(slot.alignment);
        self.slots.push(slot).map(Slot)
    }

    pub fn graph_and_slots(&mut self) -> (&Graph<'m>, &mut List<'s, SlotUse>) {
        (&self.graph, &mut self.slots)
    }

    /// Adds the jump table that ends `block`, and returns the immediate that names it.
    pub fn add_table(&mut self, block: BlockId, targets: impl ExactSizeIterator<Item = Block>) -> Result<u32> {
        let start = self.tables.push(targets.len() as u32)?;
        for target in targets {
            let incoming = self.graph.incoming(self.graph.id_of(target));
            self.tables.push(incoming[incoming.partition_point(|&edge| self.graph.edge(edge).from < block)].0)?;
        }
        Ok(start)
    }

    /// The offset of `words` among the constants, aligned to their size.
    pub fn add_constant(&mut self, words: &[u64]) -> Result<i32> {
        let alignment = words.len().next_power_of_two();
        self.constants_alignment = self.constants_alignment.max(8 * alignment as u32);
        let hash = words.iter().fold(0, |hash, &word| mix(mix(hash, word as u32), (word >> 32) as u32));
        let recent = &mut self.recent_constants[(hash >> 16) as usize % REMEMBERED];
        let is_there = (*recent as usize..).zip(words).all(|(index, word)| self.constants.get(index) == Some(word));
        if !is_there || !(*recent as usize).is_multiple_of(alignment) {
            while !self.constants.len().is_multiple_of(alignment) {
                self.constants.push(0)?;
            }
            *recent = self.constants.len() as u32;
            words.iter().try_for_each(|&word| self.constants.push(word).map(drop))?;
        }
        i32::try_from(u64::from(*recent) * 8).map_err(|_| fault!(Limit, "the constants pass the limit of 2 GiB"))
    }

    /// Turns the words around, and numbers the registers that are left.
    pub fn finish(&mut self) -> Result<MachineFunction<'m>> {
        let (region, total) = (self.words.region(), self.words.len() as u32);
        let words = core::mem::replace(&mut self.words, Vec::new(region)).into_slice();
        words.reverse();
        for id in self.graph.block_ids() {
            let block = self.graph.block_mut(id);
            (block.start, block.body, block.end) = (total - block.start, total - block.body, total - block.end);
            self.needs.has_computed_jump |= block.exit == super::Exit::Indirect;
        }
        self.graph.block_mut(BlockId(self.graph.block_count() as u32)).start = total;
        self.graph.edges.iter_mut().for_each(|edge| edge.arguments = total - edge.arguments);

        let mut classes = Vec::new(region);
        self.for_each_operand_list(words, |names, operands| {
            for result in operands.iter().map(|&word| Operand(word)).take_while(|operand| !operand.is_use()) {
                let name = &mut names[result.vreg().index()];
                ensure!(name.meaning == Meaning::Plain, Internal, "a register is defined twice");
                (name.meaning, name.link) = (Meaning::Numbered, classes.len() as u32);
                classes.push(name.class)?;
            }
            Ok(())
        })?;
        let first_constant = classes.len() as u32;
        let mut recipe_starts = List::new(self.names.region());
        self.for_each_operand_list(words, |names, operands| {
            for word in operands {
                let mut name = &mut names[Operand(*word).vreg().index()];
                if name.meaning != Meaning::Numbered {
                    let root = resolve(names, Operand(*word).vreg());
                    name = &mut names[root];
                    if name.meaning == Meaning::Constant {
                        recipe_starts.push(name.link)?;
                        (name.meaning, name.link) = (Meaning::Numbered, classes.len() as u32);
                        classes.push(name.class)?;
                    }
                    ensure!(name.meaning == Meaning::Numbered, Internal, "a register is never defined");
                }
                *word = Operand(*word).renamed(VReg(name.link)).0;
            }
            Ok(())
        })?;

        self.needs.attributes.frame_pointer |=
            self.needs.attributes.frame_pointer_unless_leaf && self.needs.makes_calls;
        Ok(MachineFunction {
            graph: core::mem::take(&mut self.graph),
            words,
            classes: classes.into_slice(),
            first_constant,
            recipe_starts: recipe_starts.to_slice(region)?,
            recipes: self.recipes.to_slice(region)?,
            tables: self.tables.to_slice(region)?,
            constants: self.constants.to_slice(region)?,
            constants_alignment: self.constants_alignment,
            slots: self.slots.to_slice(region)?,
            needs: self.needs,
            described: crate::support::DebugOnly::NONE,
        })
    }

    /// Visits the parameters, the operands of each instruction and the arguments of each block. Results come first.
    fn for_each_operand_list(
        &mut self,
        words: &mut [u32],
        mut visit: impl FnMut(&mut List<'s, Name>, &mut [u32]) -> Result,
    ) -> Result {
        for id in self.graph.block_ids() {
            let (block, limit) = (self.graph.block(id), self.graph.limit(id) as usize);
            let (mut operands, mut next) = (block.start as usize + 1..block.body as usize, block.body as usize);
            loop {
                visit(&mut self.names, &mut words[operands])?;
                (operands, next) = match next {
                    _ if next == limit => break,
                    _ if next == block.end as usize => (next..limit, limit),
                    _ => {
                        (next + 1..next + 1 + Header(words[next]).operand_count(), next + Header(words[next]).length())
                    }
                };
            }
        }
        Ok(())
    }
}

/// The index of the name that `vreg` finally stands for. Shortens the way for next time.
#[inline]
fn resolve(names: &mut List<'_, Name>, vreg: VReg) -> usize {
    let mut root = vreg.index();
    while names[root].meaning == Meaning::Alias {
        root = names[root].link as usize;
    }
    let mut step = vreg.index();
    while step != root {
        step = core::mem::replace(&mut names[step].link, root as u32) as usize;
    }
    root
}
