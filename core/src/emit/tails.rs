//! Tail merging: pieces of code that end in the same steps, and go on to the same place, share one
//! copy of those steps.
//!
//! The pieces are visited from last to first. Those that lead to one place put their last steps
//! into a trie, from the end backward, so the path that a piece shares with earlier ones is their
//! common tail. The piece that first made a node owns it. If a tail is worth a jump, its owner is
//! split there, and the other piece is cut short. A piece with nothing left is dropped, which may
//! make the tails of its predecessors equal in turn.
//!
//! A target with packets picks the register of a comparison's result as it encodes, so two equal
//! readers may read different ones. There a tail never starts between a comparison and its reader.

use super::layout::{Layout, Part, Piece, PieceId};
use crate::arena::{List, Region, Vec};
use crate::error::Result;
use crate::index_type;
use crate::mir::{
    ENTRY_FREQUENCY, EdgeId, Exit, Header, MachineFunction, MachineInst, Pseudo, Step, VReg,
};
use crate::regalloc::Allocation;

/// These two keep the time linear: the longest tail, and how many children of a node are tried.
const LONGEST: usize = 48;
const MOST_CHILDREN: usize = 24;
/// A piece that runs more often than this is worth no extra jump.
const HOT: u32 = 2 * ENTRY_FREQUENCY;
/// One that runs no more often than this takes a jump to save a single step, unless it is in a loop. The
/// handlers of an interpreter seem rare only because there are many.
const RARE: u32 = ENTRY_FREQUENCY / 4;
/// How many steps an epilogue counts as, in a function that makes calls.
const EPILOGUE_STEPS: usize = 3;

index_type! {
    /// A node of the trie.
    NodeId
}

/// What a node stands for.
#[derive(Clone, Copy)]
enum Symbol<'f> {
    /// The root for the pieces that lead to one place.
    Root,
    /// The pieces below it end in a branch with these two targets.
    Branch([PieceId; 2]),
    Step(Step<'f>),
}

#[derive(Clone, Copy)]
struct Node<'f> {
    symbol: Symbol<'f>,
    owner: PieceId,
    /// The position of the step among those of the owner.
    position: u32,
    first_child: NodeId,
    sibling: NodeId,
}

/// Who leads to a place. Most places have one such piece, whose steps then need no look.
#[derive(Clone, Copy)]
enum Arrivals {
    None,
    One(PieceId),
    Several(NodeId),
}

/// Where a piece leads: the position of its [`Arrivals`], and both targets if it branches.
#[derive(Clone, Copy)]
struct Destination {
    place: usize,
    branch: Option<[PieceId; 2]>,
}

struct Merger<'f, 'l, 'm, 's> {
    function: &'f MachineFunction<'f>,
    allocation: &'f Allocation<'f>,
    layout: &'l mut Layout<'m>,
    has_packets: bool,
    /// For each piece, the one that runs in its place.
    replacements: &'s mut [PieceId],
    /// For each piece, and last for leaving the function.
    arrivals: &'s mut [Arrivals],
    nodes: List<'s, Node<'f>>,
    steps: Vec<'s, Step<'f>>,
}

/// Adds the shared tails to `layout` and to `order`, and takes out the pieces that are dropped.
pub(super) fn merge(
    function: &MachineFunction<'_>,
    allocation: &Allocation<'_>,
    layout: &mut Layout<'_>,
    order: &mut Vec<'_, PieceId>,
    has_packets: bool,
    scratch: Region<'_>,
) -> Result {
    let count = layout.label_count();
    let mut merger = Merger {
        function,
        allocation,
        layout,
        has_packets,
        replacements: scratch.generated(count, |index| PieceId(index as u32))?,
        arrivals: scratch.filled(count + 1, Arrivals::None)?,
        nodes: List::new(scratch),
        steps: Vec::new(scratch),
    };
    for &piece in order.iter().rev() {
        merger.visit(piece)?;
    }
    let replacements = &*merger.replacements;
    layout.redirect(|piece| replacements[piece.index()]);
    let mut kept = 0;
    for index in 0..order.len() {
        let piece = order[index];
        order[kept] = piece;
        kept += usize::from(replacements[piece.index()] == piece);
    }
    order.truncate(kept);
    (count..layout.label_count()).try_for_each(|tail| order.push(PieceId(tail as u32)))
}

/// Whether `inst`, which comes before a reader of the flags, is surely what sets them.
fn is_comparison(inst: &MachineInst<'_>) -> bool {
    !inst.header.has(Header::HAS_ADDRESS) && inst.operands().all(|operand| operand.is_use())
}

impl<'f> Merger<'f, '_, '_, '_> {
    fn visit(&mut self, piece: PieceId) -> Result {
        let Some(destination) = self.destination(piece) else {
            return Ok(());
        };
        let root = match self.arrivals[destination.place] {
            Arrivals::None => {
                self.arrivals[destination.place] = Arrivals::One(piece);
                return Ok(());
            }
            Arrivals::One(first) => {
                let root = self.add_child(NodeId::NONE, Symbol::Root, first, 0)?;
                self.arrivals[destination.place] = Arrivals::Several(root);
                if let Some(Destination { branch, .. }) = self.destination(first) {
                    self.insert(first, root, branch)?;
                }
                root
            }
            Arrivals::Several(root) => root,
        };
        self.insert(piece, root, destination.branch)
    }

    /// `None` for a piece whose tail is never shared.
    fn destination(&self, piece: PieceId) -> Option<Destination> {
        let graph = &self.function.graph;
        let jump = |edge| {
            let to = graph.edge(edge).to;
            // Each handler of an interpreter gets its own copy of the computed jump.
            let entry = self.layout.meaning(self.layout.entry_of(to));
            let is_handler = matches!(entry, Piece::Block(block) if graph.block(block).exit == Exit::Indirect)
                && !self.prefers_size();
            let place = self.place_of(self.layout.entry_of(to));
            place.filter(|_| !is_handler).map(|place| Destination {
                place,
                branch: None,
            })
        };
        let block = match self.layout.meaning(piece) {
            Piece::Edge(edge) => return jump(edge),
            Piece::Block(block) => block,
        };
        let first = EdgeId(graph.edge_range(block).start);
        match graph.block(block).exit {
            Exit::Jump => jump(first),
            Exit::None => Some(Destination {
                place: self.replacements.len(),
                branch: None,
            }),
            Exit::Branch => {
                let targets = [first, EdgeId(first.0 + 1)].map(|edge| self.layout.taking(edge));
                let place = self.place_of(targets[0].min(targets[1]))?;
                let branch = Some(targets.map(|target| self.replacements[target.index()]));
                // A block that is a loop by itself may become a hardware loop.
                (!targets.contains(&piece)).then_some(Destination { place, branch })
            }
            Exit::Table | Exit::Indirect | Exit::Invoke => None,
        }
    }

    /// Arrivals are not kept for the tails that were split off.
    fn place_of(&self, target: PieceId) -> Option<usize> {
        Some(self.replacements[target.index()].index())
            .filter(|&place| place < self.replacements.len())
    }

    fn prefers_size(&self) -> bool {
        self.function.needs.attributes.prefers_size()
    }

    /// Puts the last steps of `piece` into the trie, and shares those that are there already.
    fn insert(&mut self, piece: PieceId, root: NodeId, branch: Option<[PieceId; 2]>) -> Result {
        self.list_steps(piece)?;
        let count = self.steps.len();
        let mut node = root;
        if let Some(targets) = branch {
            // A branch with a result may be followed by a spill.
            if !matches!(self.steps.last(), Some(Step::Inst(_))) {
                return Ok(());
            }
            let symbol = Symbol::Branch(targets);
            node = match self.child(root, &symbol) {
                Some(child) => child,
                None => self.add_child(root, symbol, piece, 0)?,
            };
        }
        let mut unshared = count;
        let least = count.saturating_sub(LONGEST);
        let mut start = None;
        let mut needs_comparison = false;
        while unshared > least
            && let Some(child) = self.child(node, &Symbol::Step(self.steps[unshared - 1]))
        {
            node = child;
            unshared -= 1;
            if self.has_packets
                && let Step::Inst(inst) = &self.steps[unshared]
            {
                needs_comparison = inst.header.has(Header::READS_FLAGS)
                    || needs_comparison && !is_comparison(inst);
            }
            if !needs_comparison {
                start = Some((unshared, node));
            }
        }
        if let Some((unshared, node)) = start {
            self.share(piece, unshared, self.nodes[node.index()], branch.is_some())?;
        }
        for position in (least..unshared).rev() {
            node = self.add_child(node, Symbol::Step(self.steps[position]), piece, position)?;
        }
        Ok(())
    }

    fn list_steps(&mut self, piece: PieceId) -> Result {
        let Self {
            function,
            allocation,
            steps,
            ..
        } = self;
        let graph = &function.graph;
        steps.clear();
        let edge = match self.layout.meaning(piece) {
            Piece::Edge(edge) => Some(edge),
            Piece::Block(block) => {
                allocation.block_steps(function, block, |step| steps.push(step))?;
                graph
                    .outgoing(block)
                    .next()
                    .filter(|_| graph.block(block).exit == Exit::Jump)
            }
        };
        if let Some(edge) = edge {
            allocation
                .edge_steps(function, edge)
                .try_for_each(|step| steps.push(step))?;
        }
        steps.region().burn(steps.len())
    }

    fn child(&self, parent: NodeId, symbol: &Symbol<'_>) -> Option<NodeId> {
        let mut child = self.nodes[parent.index()].first_child;
        for _ in 0..MOST_CHILDREN {
            let node = self.nodes.get(child.index())?;
            let is_same = match (&node.symbol, symbol) {
                (Symbol::Branch(one), Symbol::Branch(other)) => one == other,
                (Symbol::Step(one), Symbol::Step(other)) => self.are_alike(one, other),
                _ => false,
            };
            if is_same {
                return Some(child);
            }
            child = node.sibling;
        }
        None
    }

    fn add_child(
        &mut self,
        parent: NodeId,
        symbol: Symbol<'f>,
        owner: PieceId,
        position: usize,
    ) -> Result<NodeId> {
        let id = NodeId(self.nodes.len() as u32);
        let sibling = self
            .nodes
            .get_mut(parent.index())
            .map_or(NodeId::NONE, |parent| {
                core::mem::replace(&mut parent.first_child, id)
            });
        self.nodes.push(Node {
            symbol,
            owner,
            position: position as u32,
            first_child: NodeId::NONE,
            sibling,
        })?;
        Ok(id)
    }

    /// Whether two steps give the same bytes. Sites and pseudo-instructions, which all have the opcode
    /// of the entry, also write to tables, so they never do. One follows each trap with a code and each
    /// trapping access, so no tail reaches back to those. The start of a landing writes nothing.
    fn are_alike(&self, one: &Step<'_>, other: &Step<'_>) -> bool {
        match (one, other) {
            (Step::Inst(one), Step::Inst(other)) => {
                one.header == other.header
                    && (one.header.opcode() != Header::ENTRY.opcode()
                        || Pseudo::of(one.header) == Some(Pseudo::Landed))
                    && one.immediates == other.immediates
                    && one.operands().zip(other.operands()).all(|(one, other)| {
                        one == other
                            || !one.is_in_memory() && one.renamed(VReg(0)) == other.renamed(VReg(0))
                    })
            }
            (
                &Step::Rematerialize {
                    keep_flags: one, ..
                },
                &Step::Rematerialize {
                    keep_flags: other, ..
                },
            ) if one != other => false,
            _ => one.is_same_copy(other),
        }
    }

    /// Has `piece` jump to the steps from `node` on after its first `unshared` ones, if that pays.
    fn share(&mut self, piece: PieceId, unshared: usize, node: Node<'_>, branches: bool) -> Result {
        let graph = &self.function.graph;
        let holder = self.layout.part_with(graph, node.owner, node.position);
        let frequency = self.layout.frequency(graph, piece);
        let (leaves, is_dead_end) = match self.layout.meaning(piece) {
            Piece::Block(block) => {
                let block = graph.block(block);
                (block.exit == Exit::None, block.is_dead_end)
            }
            Piece::Edge(_) => (false, false),
        };
        let shared = self.steps.len() - unshared;
        let is_rare =
            frequency <= RARE && graph.loop_of(self.layout.source_of(graph, piece)).is_none();
        let saved = if is_dead_end {
            // The last step has no code.
            shared - 1
        } else if leaves && self.function.needs.makes_calls {
            shared + EPILOGUE_STEPS
        } else {
            shared
        };
        // A piece that ends in a jump only has that jump sooner.
        let least_saved = if branches || leaves { 2 } else { 1 };
        let pays = if self.prefers_size() {
            saved >= least_saved
        } else {
            frequency.min(self.layout.frequency(graph, holder)) <= HOT
                && saved + usize::from(unshared == 0 || is_rare) > least_saved
                && saved >= least_saved
        };
        let is_all_of_entry = piece == PieceId(0) && unshared == 0;
        if !pays || is_all_of_entry {
            return Ok(());
        }
        let tail = self.layout.split(graph, holder, node.position, frequency)?;
        if unshared == 0 {
            self.replacements[piece.index()] = tail;
        } else {
            let part = Part {
                end: unshared as u32,
                then: tail,
                ..self.layout.part(graph, piece)
            };
            self.layout.set_part(piece, part)?;
        }
        Ok(())
    }
}
