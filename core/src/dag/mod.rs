//! The selection DAG of a stretch of straight-line code, and the three phases that work on it:
//! `combine`, `legalize` and `select`. Unstable.
//!
//! A DAG that is edited in place needs use lists and a scheduler, which cost memory and flash. Here
//! nodes are only ever appended, and each is folded, combined and shared as it is made. So **the
//! order of the nodes is both topological and the schedule**, and a load sees the memory at its own
//! place. To change the DAG, a *round* copies it: see `rounds.rs`.
//!
//! No constructor returns an error. The first failure is kept, building goes on harmlessly, and
//! [`Dag::legalize`] reports it.
//!
//! A *condition* is an `i32` that is 0 or 1, or a vector whose lanes are all ones or zero.
//! Comparisons make conditions and selects take them from the start. [`Dag::operation`] converts
//! from and to the IR's `i1`.

mod boundary;
mod build;
mod calls;
mod combine;
mod constant;
mod cse;
mod fold;
mod hooks;
mod known_bits;
pub mod legalize;
mod node;
mod print;
mod rounds;
pub mod select;
mod trail;

pub use hooks::{Hooks, Lowering, TargetEvaluator};
pub use node::{CallInfo, Node, Val, condition_type, memory_aux};
pub(crate) use trail::{Track, Trail};

use crate::arena::{List, Region, Vec};
use crate::code::RelocationModel;
use crate::error::{Fault, Result};
use crate::ir::{Opcode, Type};
use crate::mir::Address;
use crate::support::DebugOnly;
use crate::target::legality::Legality;
use node::state;

struct Buffer<'s> {
    nodes: List<'s, Node>,
    /// The operands of nodes that have more than three.
    lists: Vec<'s, Val>,
}

impl Buffer<'_> {
    #[inline]
    fn operands<'n>(&'n self, node: &'n Node) -> &'n [Val] {
        if node.state & state::LISTED == 0 {
            return node.inline_operands();
        }
        self.lists
            .get(node.args[1].0 as usize..node.args[2].0 as usize)
            .unwrap_or(&[])
    }
}

pub struct Dag<'s> {
    pub legality: &'s Legality,
    pub hooks: &'s Hooks,
    /// Says which results come back through memory. Without it, none do.
    pub target: Option<&'s dyn crate::target::Isa>,
    /// Whether to look for improvements that correct code does not need.
    pub optimize: bool,
    /// Whether float operations are ordered and never folded.
    pub strict_floats: bool,
    /// Whether the function asks for small code.
    pub prefers_size: bool,
    /// How many more products of two limbs may be written out by halves, where the target has no high
    /// half. A call of the runtime takes half the bytes.
    pub long_products: u32,
    /// Whether its constants are blinded.
    pub is_blinded: bool,
    pub(crate) trail: DebugOnly<Trail<'s>>,
    current: Buffer<'s>,
    /// What a round reads while it fills `current`. Each node that the round has passed is
    /// overwritten by a `Pair` of its replacements, which is how its users find those.
    previous: Buffer<'s>,
    /// For each result of each node, its live users. During a round, these are of `previous`.
    use_counts: List<'s, [u32; 2]>,
    /// Node positions by hash, with quadratic probing.
    table: Vec<'s, u32>,
    /// Operand lists under construction.
    stack: Vec<'s, Val>,
    /// The bits of constants wider than a word.
    words: Vec<'s, u64>,
    masks: Vec<'s, u16>,
    /// How many nodes so far may write memory: see [`Node::chain`].
    chain: u32,
    /// The last node that may write memory.
    tail: Val,
    /// How many combines are under way, one within another.
    depth: u8,
    /// Whether use counts are known, as they are in a round.
    rewriting: bool,
    /// Set when a combine needs use counts that are not known yet, so that the node gets a round.
    deferred: bool,
    failure: Option<Fault>,
    failed_operation: Option<(Opcode, Type)>,
}

impl<'s> Dag<'s> {
    /// An empty DAG that optimizes. It grows in `region` as needed, and keeps its storage when
    /// cleared.
    pub fn new(region: Region<'s>, legality: &'s Legality, hooks: &'s Hooks) -> Self {
        let buffer = || Buffer {
            nodes: List::new(region),
            lists: Vec::new(region),
        };
        Self {
            legality,
            hooks,
            target: None,
            optimize: true,
            strict_floats: false,
            prefers_size: false,
            long_products: u32::MAX,
            is_blinded: false,
            trail: DebugOnly::NONE,
            current: buffer(),
            previous: buffer(),
            use_counts: List::new(region),
            table: Vec::new(region),
            stack: Vec::new(region),
            words: Vec::new(region),
            masks: Vec::new(region),
            chain: 0,
            tail: Val::NONE,
            depth: 0,
            rewriting: false,
            deferred: false,
            failure: None,
            failed_operation: None,
        }
    }

    pub fn clear(&mut self) {
        self.clear_nodes();
        self.stack.clear();
        self.words.clear();
        self.masks.clear();
        self.rewriting = false;
        self.failure = None;
        self.failed_operation = None;
    }

    fn clear_nodes(&mut self) {
        self.current.nodes.truncate(0);
        self.current.lists.clear();
        self.table.clear();
        self.chain = 0;
        self.tail = Val::NONE;
    }

    /// The number of nodes, dead ones included.
    #[inline]
    pub fn len(&self) -> usize {
        self.current.nodes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The node that makes `value`.
    #[inline]
    pub fn node(&self, value: Val) -> &Node {
        self.current.nodes.get(value.index()).unwrap_or(&Node::NOP)
    }

    #[inline]
    pub fn opcode(&self, value: Val) -> Opcode {
        self.node(value).opcode
    }

    #[inline]
    pub fn ty(&self, value: Val) -> Type {
        match self.current.nodes.get(value.index()) {
            Some(node) if value.result() == 0 => node.ty,
            Some(node) => node.second_type(),
            None => value.type_if_failed(),
        }
    }

    #[inline]
    pub fn operands<'n>(&'n self, node: &'n Node) -> &'n [Val] {
        self.current.operands(node)
    }

    /// The operand at `position` of `node`, which may have any number.
    pub fn operand(&self, node: &Node, position: usize) -> Val {
        self.operands(node)
            .get(position)
            .copied()
            .unwrap_or(Val::NONE)
    }

    /// The operands of `value`, if it is the first result of an `opcode`.
    #[inline]
    pub fn matches(&self, value: Val, opcode: Opcode) -> Option<[Val; 3]> {
        let node = self.node(value);
        (node.opcode == opcode && value.result() == 0).then_some(node.args)
    }

    /// Whether an access to `bytes` bytes can take such an `address`, in code at a fixed place.
    fn fits(&self, address: &Address<()>, bytes: u32) -> bool {
        self.target
            .is_none_or(|target| target.fits_address(address, bytes, RelocationModel::Static))
    }

    /// Records a failure, unless there is one already, and returns a stand-in for a value of `ty`.
    #[cold]
    pub fn fail(&mut self, fault: Fault, ty: Type) -> Val {
        self.failure.get_or_insert(fault);
        Val::failed(ty)
    }

    /// The first failure since the DAG was cleared.
    pub fn status(&self) -> Result {
        self.failure.map_or(Ok(()), Err)
    }

    /// What was being legalized at the first failure.
    pub fn failed_operation(&self) -> Option<(Opcode, Type)> {
        self.failed_operation
    }

    #[inline]
    fn check<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|fault| self.fail(fault, Type::VOID)).ok()
    }

    /// Makes a node in the DAG's own terms, or finds a simpler value that does as well. If the
    /// operation has two results, take them with [`results`](Self::results).
    #[inline(never)]
    pub fn make(&mut self, opcode: Opcode, ty: Type, operands: &[Val], aux: u64) -> Val {
        if operands.len() > 3 {
            return self.gather(opcode, ty, operands.len() as u32, aux, &mut |_, index| {
                operands[index as usize]
            });
        }
        self.add_node(&mut Node::new(opcode, ty, operands, aux))
    }

    /// [`make`](Self::make), with `count` operands that `operand` makes in turn.
    pub fn gather(
        &mut self,
        opcode: Opcode,
        ty: Type,
        count: u32,
        aux: u64,
        operand: &mut dyn FnMut(&mut Self, u32) -> Val,
    ) -> Val {
        let mark = self.mark();
        for index in 0..count {
            let value = operand(self, index);
            self.push(value);
        }
        self.make_from_stack(opcode, ty, mark, aux)
    }

    /// The height of a stack of values, on which expansions keep lists of any length.
    pub(crate) fn mark(&self) -> usize {
        self.stack.len()
    }

    pub(crate) fn push(&mut self, value: Val) {
        let pushed = self.stack.push(value);
        self.check(pushed);
    }

    pub(crate) fn stacked(&self, position: usize) -> Val {
        self.stack.get(position).copied().unwrap_or(Val::NONE)
    }

    pub(crate) fn set_stacked(&mut self, position: usize, value: Val) {
        if let Some(place) = self.stack.get_mut(position) {
            *place = value;
        }
    }

    pub(crate) fn pop_to(&mut self, mark: usize) {
        self.stack.truncate(mark);
    }

    /// Pops what lies above `mark` as the operands of a new node.
    pub(crate) fn make_from_stack(
        &mut self,
        opcode: Opcode,
        ty: Type,
        mark: usize,
        aux: u64,
    ) -> Val {
        let mut node = Node::new(opcode, ty, &[], aux);
        self.take_operands(&mut node, mark);
        self.add_node(&mut node)
    }

    fn take_operands(&mut self, node: &mut Node, mark: usize) {
        let operands = self.stack.get(mark..).unwrap_or(&[]);
        let inline = Node::new(node.opcode, node.ty, operands, 0);
        node.args = inline.args;
        node.state = inline.state;
        if operands.len() > 3 {
            let start = self.current.lists.len() as u32;
            node.args[1] = Val(start);
            node.args[2] = Val(start + operands.len() as u32);
            node.state = state::LISTED;
            let stored = self.current.lists.extend_from_slice(operands);
            self.check(stored);
        }
        self.stack.truncate(mark);
    }

    fn add_node(&mut self, node: &mut Node) -> Val {
        match self.simplified(node) {
            Some(value) => value,
            None => self.intern(node, self.deferred || !self.is_legal(node)),
        }
    }

    /// Both results of what [`make`](Self::make) returned.
    pub fn results(&self, made: Val) -> [Val; 2] {
        let node = self.node(made);
        match node.opcode {
            Opcode::Pair => [node.args[0], node.args[1]],
            Opcode::Nop => [made; 2],
            _ => [made, Val::new(made.index(), 1)],
        }
    }

    /// What replaces a node that has two results.
    pub fn pair(&mut self, first: Val, second: Val) -> Val {
        self.intern(
            &Node::new(Opcode::Pair, self.ty(first), &[first, second], 0),
            false,
        )
    }
}
