//! The basic blocks of a program, with the [classes](crate::classes) and the live registers at the
//! start of each.

use core::mem::MaybeUninit;
use core::num::NonZeroU32;
use core::ops::{Index, IndexMut, Range};

use dagling_targets::{Block, Value};

use crate::classes::Classes;
use crate::error::Error;
use crate::instruction::{Instruction, Register, RegisterSet};
use crate::program::Program;

/// After so many sweeps liveness gives up, which keeps it linear. Each level of loops takes one.
const MOST_SWEEPS: usize = 12;

/// A basic block, numbered from one in the order of the instructions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct NodeId(NonZeroU32);

impl NodeId {
    fn at(index: usize) -> Self {
        Self(NonZeroU32::MIN.saturating_add(index as u32))
    }

    fn index(self) -> usize {
        self.0.get() as usize - 1
    }

    /// The block that follows this one in the program.
    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }
}

/// How a block reaches the one that follows it.
#[derive(Clone, Copy, Default)]
enum Continuation {
    #[default]
    Never,
    Directly,
    AfterReturn,
}

#[derive(Clone, Copy, Default)]
pub struct Node {
    start: u32,
    /// `None` if no path leads here.
    pub classes: Option<Classes>,
    pub live: RegisterSet,
    /// The IR's block, once translation has made it.
    pub block: Option<Block>,
    writes: RegisterSet,
    /// Where its last instruction jumps or calls.
    target: Option<NodeId>,
    continuation: Continuation,
    /// The worklist is linked through these.
    is_pending: bool,
    next_pending: Option<NodeId>,
}

pub struct Flow<'s> {
    /// For each slot, the block that starts there.
    starts: &'s mut [Option<NodeId>],
    nodes: &'s mut [Node],
    pending: Option<NodeId>,
    /// Room for translation's [`ReturnSite`] of each local call.
    pub return_sites: &'s mut [MaybeUninit<ReturnSite>],
}

/// The block in which a local call goes on, and the constant that stands for it.
pub type ReturnSite = (Block, Value);

/// Takes `len` copies of `item` from the front of `scratch`.
fn take<'s, T: Copy>(
    scratch: &mut &'s mut [MaybeUninit<u8>],
    len: usize,
    item: T,
) -> Result<&'s mut [T], Error> {
    let skipped = scratch.as_ptr().addr().wrapping_neg() % align_of::<T>();
    let bytes = scratch.split_off_mut(..skipped + len * size_of::<T>());
    let start = bytes.ok_or(Error::TooSmall("the working memory"))?[skipped..].as_mut_ptr();
    // SAFETY: the bytes are aligned, enough for `len` items, and no longer part of `scratch`.
    let items: &mut [MaybeUninit<T>] =
        unsafe { core::slice::from_raw_parts_mut(start.cast(), len) };
    items.fill(MaybeUninit::new(item));
    // SAFETY: each was just written.
    Ok(unsafe { items.assume_init_mut() })
}

impl<'s> Flow<'s> {
    /// The bytes that are always enough for so many slots, of which `transfers` end a block.
    pub const fn most_bytes(slots: usize, transfers: usize) -> usize {
        let starts = 2 * transfers + 2;
        let nodes = if starts < slots { starts } else { slots };
        let padding = 3 * align_of::<(Node, ReturnSite)>();
        slots * size_of::<Option<NodeId>>()
            + nodes * size_of::<Node>()
            + transfers * size_of::<ReturnSite>()
            + padding
    }

    /// Analyses `program`, in memory that it takes from the front of `scratch`.
    pub fn new(
        program: &Program<'_>,
        scratch: &mut &'s mut [MaybeUninit<u8>],
    ) -> Result<Self, Error> {
        let len = program.instruction_count();
        let starts = take(scratch, len, None)?;
        let mut mark = |pc: usize| {
            if let Some(start) = starts.get_mut(pc) {
                *start = Some(NodeId::at(0));
            }
        };
        mark(program.entry);
        for (pc, instruction) in program.instructions(0..len) {
            instruction.target().into_iter().for_each(&mut mark);
            if instruction.ends_block() {
                mark(pc + 1);
            }
        }

        let nodes = take(scratch, starts.iter().flatten().count(), Node::default())?;
        let marked = (0..).zip(starts.iter_mut()).filter(|(_, id)| id.is_some());
        for (index, (start, id)) in marked.enumerate() {
            *id = Some(NodeId::at(index));
            nodes[index].start = start;
        }
        let mut flow = Self {
            starts,
            nodes,
            pending: None,
            return_sites: take(scratch, program.local_calls, MaybeUninit::uninit())?,
        };
        flow.find_classes(program);
        flow.find_live_registers();
        Ok(flow)
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
        (0..self.nodes.len()).map(NodeId::at)
    }

    /// The block that starts at `pc`, which is the entry or the target of an instruction.
    pub fn starting_at(&self, pc: usize) -> NodeId {
        debug_assert!(self.starts[pc].is_some());
        self.starts[pc].unwrap_or(NodeId::at(0))
    }

    pub fn range(&self, id: NodeId) -> Range<usize> {
        let next = self.nodes.get(id.next().index());
        self[id].start as usize..next.map_or(self.starts.len(), |next| next.start as usize)
    }

    /// A block is visited again only when a class at its start has risen, so at most 21 times.
    fn find_classes(&mut self, program: &Program<'_>) {
        self.reach(self.starting_at(program.entry), Classes::at_entry());
        while let Some(id) = self.pending {
            self.pending = self[id].next_pending;
            self[id].is_pending = false;
            if let Some(classes) = self[id].classes {
                self.visit(program, id, classes);
            }
        }
    }

    /// Passes `classes` through a block to its successors, and notes what liveness needs of it.
    fn visit(&mut self, program: &Program<'_>, id: NodeId, mut classes: Classes) {
        let mut reads = RegisterSet::default();
        let mut writes = RegisterSet::default();
        let mut last = Instruction::Exit;
        for (_, instruction) in program.instructions(self.range(id)) {
            let base = instruction.place().map(|place| place.base);
            let used = instruction
                .operands()
                .with(RegisterSet::of(base.as_slice()));
            reads = reads.with(used.without(writes));
            writes = writes.with(RegisterSet::of(instruction.result().as_slice()));
            classes.step(instruction);
            last = instruction;
        }
        let target = last.target().map(|target| self.starting_at(target));
        let continuation = match last {
            Instruction::CallLocal { .. } => Continuation::AfterReturn,
            _ if last.continues() => Continuation::Directly,
            _ => Continuation::Never,
        };
        self[id] = Node {
            live: reads,
            writes,
            target,
            continuation,
            ..self[id]
        };
        if let Some(target) = target {
            self.reach(target, classes);
        }
        match continuation {
            Continuation::Never => {}
            Continuation::Directly => self.reach(id.next(), classes),
            Continuation::AfterReturn => self.reach(id.next(), classes.after_return()),
        }
    }

    fn reach(&mut self, id: NodeId, classes: Classes) {
        let node = &mut self.nodes[id.index()];
        let joined = Some(node.classes.map_or(classes, |known| known.join(classes)));
        if joined != node.classes && !node.is_pending {
            node.is_pending = true;
            node.next_pending = self.pending.replace(id);
        }
        node.classes = joined;
    }

    fn find_live_registers(&mut self) {
        if !(0..MOST_SWEEPS).any(|_| self.sweep_changes_nothing()) {
            for node in self.nodes.iter_mut() {
                node.live = RegisterSet::ALL;
            }
        }
    }

    fn sweep_changes_nothing(&mut self) -> bool {
        let callee_saved = RegisterSet::of(&Register::CALLEE_SAVED);
        let mut is_stable = true;
        for id in self.ids().rev() {
            let node = self[id];
            let after = match node.continuation {
                Continuation::Never => RegisterSet::default(),
                Continuation::Directly => self[id.next()].live,
                Continuation::AfterReturn => self[id.next()].live.within(callee_saved),
            };
            let at_target = node.target.map(|target| self[target].live);
            let at_end = after.with(at_target.unwrap_or_default());
            self[id].live = node.live.with(at_end.without(node.writes));
            is_stable &= self[id].live == node.live;
        }
        is_stable
    }
}

impl Index<NodeId> for Flow<'_> {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }
}

impl IndexMut<NodeId> for Flow<'_> {
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id.index()]
    }
}
