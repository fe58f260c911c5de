//! Builds machine IR from the end of the function to its start.
//!
//! Selection runs bottom-up, so that it knows which values are wanted before it meets their
//! definitions. It writes a *group* of instructions forward, and each group goes before all those
//! written so far. The words are kept reversed until the end, so that the array only ever grows at
//! its top.

use super::{
    BlockId, ConstantPool, Draft, EdgeId, FrameNeeds, Graph, Header, MachineFunction, Operand,
    RegClass, Role, SlotUse, VReg,
};
use crate::arena::{List, Region, Vec};
use crate::error::Result;
use crate::ir::{Block, Slot};
use crate::support::mix;
use crate::{ensure, fault, limits};

const REMEMBERED: usize = 32;

/// What is known so far of a virtual register. Each state keeps the register's class.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Name {
    /// An instruction or a block parameter defines it, or will.
    Plain(RegClass),
    /// It is another name for this register.
    Alias(RegClass, VReg),
    /// It is a constant, and the instruction that rematerializes it starts at this word.
    Constant(RegClass, u32),
    /// It has this number in the finished function.
    Numbered(RegClass, VReg),
}

impl Name {
    #[inline]
    fn class(self) -> RegClass {
        let (Self::Plain(class)
        | Self::Alias(class, _)
        | Self::Constant(class, _)
        | Self::Numbered(class, _)) = self;
        class
    }
}

pub struct MachineBuilder<'m, 's> {
    pub graph: Graph<'m>,
    pub needs: FrameNeeds,
    words: Vec<'m, u32>,
    group: usize,
    names: List<'s, Name>,
    remat_words: List<'s, u32>,
    /// Constant registers by the hash of the instructions that make them, so that equal ones are
    /// shared.
    recent_remats: &'s mut [VReg],
    tables: List<'s, u32>,
    pub constants: ConstantPool<'s>,
    slots: List<'s, SlotUse>,
    /// The number of the first slot that is added.
    pub first_slot: u32,
}

impl<'m, 's> MachineBuilder<'m, 's> {
    /// Nothing else may allocate in `region` until [`finish`](Self::finish), so that the words can
    /// grow in place.
    pub fn new(
        graph: Graph<'m>,
        needs: FrameNeeds,
        region: Region<'m>,
        scratch: Region<'s>,
    ) -> Result<Self> {
        Ok(Self {
            graph,
            needs,
            words: Vec::with_capacity(region, 32)?,
            group: 0,
            names: List::new(scratch),
            remat_words: List::new(scratch),
            recent_remats: &mut [],
            tables: List::new(scratch),
            constants: ConstantPool::new(scratch),
            slots: List::new(scratch),
            first_slot: 0,
        })
    }

    #[inline]
    pub fn new_vreg(&mut self, class: RegClass) -> Result<VReg> {
        ensure!(
            self.names.len() < limits::VALUES as usize,
            Limit,
            "the function passes the limit of 2,097,150 registers"
        );
        self.names.push(Name::Plain(class)).map(VReg)
    }

    /// Defines `vreg` as another name for `same`, which is in the same bank.
    #[inline]
    pub fn alias(&mut self, vreg: VReg, same: VReg) {
        let name = &mut self.names[vreg.index()];
        *name = Name::Alias(name.class(), same);
    }

    /// The class of the register that `vreg` is a name for, unless that is a constant.
    pub fn allocated_class(&mut self, vreg: VReg) -> Option<&mut RegClass> {
        let root = resolve(&mut self.names, vreg);
        match &mut self.names[root] {
            Name::Plain(class) | Name::Alias(class, _) | Name::Numbered(class, _) => Some(class),
            Name::Constant(..) => None,
        }
    }

    /// What [`finish`](Self::finish) made of `vreg`, unless no instruction has it.
    pub fn final_name(&mut self, vreg: VReg) -> Option<VReg> {
        let root = resolve(&mut self.names, vreg);
        if let Name::Numbered(_, number) = self.names[root] {
            Some(number)
        } else {
            None
        }
    }

    /// Makes an instruction that does nothing of the one that starts where `close_group` returned
    /// `mark`.
    pub fn blank(&mut self, mark: u32) {
        let header = &mut self.words[mark as usize - 1];
        *header = Header(*header).blanked().0;
    }

    /// Appends to the open group, or, for a rematerializable instruction without inputs, defines
    /// its result as a constant.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn push(&mut self, draft: &mut Draft) -> Result {
        let (header, operands, immediates) = draft.parts()?;
        let operands = &*operands;
        if let (true, &[result]) = (header.has(Header::REMATERIALIZABLE), operands) {
            return self.define_constant(Operand(result).vreg(), header, immediates);
        }
        self.needs.makes_calls |= header.has(Header::CALLS);
        self.words.push(header.0)?;
        // There are so few words that a call of `memcpy` would cost more than this loop.
        for words in [operands, immediates] {
            for &word in words {
                self.words.push(word)?;
            }
        }
        Ok(())
    }

    fn define_constant(&mut self, vreg: VReg, header: Header, immediates: &[u32]) -> Result {
        if self.recent_remats.is_empty() {
            self.recent_remats = self.names.region().filled(REMEMBERED, VReg::NONE)?;
        }
        let class = self.names[vreg.index()].class();
        let remat = || {
            [header.0, Operand::new(Role::Def, VReg(0)).0]
                .into_iter()
                .chain(immediates.iter().copied())
        };
        let hash = (remat().fold(0, mix) >> 16) as usize;
        let [latest, older] = [hash % REMEMBERED, (hash ^ 1) % REMEMBERED];
        let is_same = |name: &Name| match *name {
            Name::Constant(other_class, start) if other_class == class => (start as usize..)
                .zip(remat())
                .all(|(index, word)| self.remat_words.get(index) == Some(&word)),
            _ => false,
        };
        // With one place for each hash, two constants of a loop could keep displacing each other.
        let mut remembered = [latest, older]
            .map(|place| self.recent_remats[place])
            .into_iter();
        if let Some(earlier) =
            remembered.find(|earlier| self.names.get(earlier.index()).is_some_and(is_same))
        {
            self.alias(vreg, earlier);
            return Ok(());
        }
        self.recent_remats[older] = core::mem::replace(&mut self.recent_remats[latest], vreg);
        self.names[vreg.index()] = Name::Constant(class, self.remat_words.len() as u32);
        remat().try_for_each(|word| self.remat_words.push(word).map(drop))
    }

    /// Appends a block parameter or an edge's argument to the open group.
    #[inline]
    pub fn push_operand(&mut self, role: Role, vreg: VReg) -> Result {
        self.words.push(Operand::new(role, vreg).0)
    }

    /// Puts the open group before everything written so far. Returns the words from its start to
    /// the function's end.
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
        ensure!(
            self.slots.len() < limits::VALUES as usize,
            Limit,
            "the function passes the limit of 2,097,150 slots"
        );
        self.needs.alignment = self.needs.alignment.max(slot.alignment);
        Ok(Slot(self.first_slot + self.slots.push(slot)?))
    }

    /// Adds the jump table that ends `block`, and returns the immediate that names it.
    pub fn add_table(
        &mut self,
        block: BlockId,
        targets: impl ExactSizeIterator<Item = Block>,
    ) -> Result<u32> {
        let start = self.tables.push(targets.len() as u32)?;
        for target in targets {
            let incoming = self.graph.incoming(self.graph.id_of(target));
            self.tables.push(
                incoming[incoming.partition_point(|&edge| self.graph.edge(edge).from < block)].0,
            )?;
        }
        Ok(start)
    }

    /// Turns the words around, and numbers the registers that are left.
    pub fn finish(&mut self) -> Result<MachineFunction<'m>> {
        let region = self.words.region();
        let total = self.words.len() as u32;
        let words = core::mem::replace(&mut self.words, Vec::new(region)).into_slice();
        words.reverse();
        for id in self.graph.block_ids() {
            let block = self.graph.block_mut(id);
            block.start = total - block.start;
            block.body = total - block.body;
            block.end = total - block.end;
            self.needs.has_computed_jump |= block.exit == super::Exit::Indirect;
        }
        self.graph
            .block_mut(BlockId(self.graph.block_count() as u32))
            .start = total;
        self.graph
            .edges
            .iter_mut()
            .for_each(|edge| edge.arguments = total - edge.arguments);

        let mut classes = Vec::new(region);
        self.for_each_operand_list(words, |names, operands| {
            for result in operands
                .iter()
                .map(|&word| Operand(word))
                .take_while(|operand| !operand.is_use())
            {
                let name = &mut names[result.vreg().index()];
                let Name::Plain(class) = *name else {
                    return Err(fault!(Internal, "a register is defined twice"));
                };
                *name = Name::Numbered(class, VReg(classes.len() as u32));
                classes.push(class)?;
            }
            Ok(())
        })?;
        let first_constant = classes.len() as u32;
        let mut remat_starts = List::new(self.names.region());
        self.for_each_operand_list(words, |names, operands| {
            for word in operands {
                let root = resolve(names, Operand(*word).vreg());
                let number = match names[root] {
                    Name::Numbered(_, number) => number,
                    Name::Constant(class, start) => {
                        let number = VReg(classes.len() as u32);
                        names[root] = Name::Numbered(class, number);
                        remat_starts.push(start)?;
                        classes.push(class)?;
                        number
                    }
                    Name::Plain(_) | Name::Alias(..) => {
                        return Err(fault!(Internal, "a register is never defined"));
                    }
                };
                *word = Operand(*word).renamed(number).0;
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
            remat_starts: remat_starts.to_slice(region)?,
            remat_words: self.remat_words.to_slice(region)?,
            tables: self.tables.to_slice(region)?,
            constants: self.constants.words.to_slice(region)?,
            constants_alignment: self.constants.alignment,
            slots: self.slots.to_slice(region)?,
            needs: self.needs,
            frameless: crate::support::Optional::NONE,
            described: crate::support::DebugOnly::NONE,
        })
    }

    /// Visits the parameters, the operands of each instruction and the arguments of each block.
    /// Results come first.
    fn for_each_operand_list(
        &mut self,
        words: &mut [u32],
        mut visit: impl FnMut(&mut List<'s, Name>, &mut [u32]) -> Result,
    ) -> Result {
        for id in self.graph.block_ids() {
            let block = self.graph.block(id);
            let limit = self.graph.limit(id) as usize;
            visit(
                &mut self.names,
                &mut words[block.start as usize + 1..block.body as usize],
            )?;
            let mut position = block.body as usize;
            while position < block.end as usize {
                let header = Header(words[position]);
                visit(
                    &mut self.names,
                    &mut words[position + 1..][..header.operand_count()],
                )?;
                position += header.length();
            }
            visit(&mut self.names, &mut words[position..limit])?;
        }
        Ok(())
    }
}

/// The index of the register that `vreg` finally stands for. Each alias on the way is pointed
/// straight at that, so that long chains are walked only once.
#[inline]
fn resolve(names: &mut List<'_, Name>, vreg: VReg) -> usize {
    let mut root = vreg;
    while let Name::Alias(_, next) = names[root.index()] {
        root = next;
    }
    let mut step = vreg;
    while step != root
        && let Name::Alias(_, next) = &mut names[step.index()]
    {
        step = core::mem::replace(next, root);
    }
    root.index()
}
