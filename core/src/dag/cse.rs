//! Appends nodes, and shares equal ones: common subexpression elimination (CSE) by hashing.
//!
//! The hash is fixed, so that the output depends on no seed, and so an input can choose nodes that
//! collide. A search therefore gives up after a few probes, each of which burns fuel. The node is
//! then appended without being shared, which costs only some code.

use super::{Dag, Node, Val, state};
use crate::ir::{Effect, Opcode, Type};
use crate::support::mix;
use crate::{fault, limits};

const SMALLEST_TABLE: usize = 32;
const EMPTY: u32 = u32::MAX;
/// In a table that is three quarters full, chance alone hardly ever takes a search this far.
const MOST_PROBES: usize = 64;

/// How a search of the table ends.
enum Search {
    Found(Val),
    /// There is no equal node, and this slot is where one belongs.
    Vacant(usize),
    Abandoned,
}

/// What tells apart nodes with the same opcode, type and operands. Flags do not, and the version of
/// memory does.
#[inline]
fn key(node: &Node) -> (u64, u32) {
    (
        if node.has_flags() { 0 } else { node.aux },
        if node.opcode.effect() == Effect::Reads {
            node.chain
        } else {
            0
        },
    )
}

#[inline]
fn digest((aux, chain): (u64, u32), [a, b, c]: [Val; 3]) -> u32 {
    mix(
        mix(aux as u32 ^ chain << 16, a.0 ^ b.0 << 10 ^ c.0 << 20),
        (aux >> 32) as u32,
    )
}

/// Whether some of the node lies outside it, so that equal nodes may differ in their fields.
#[inline]
fn is_pooled(node: &Node) -> bool {
    match node.opcode {
        Opcode::Const => node.ty.raw() > Type::I64.raw(),
        opcode => opcode == Opcode::Shuffle || node.state & state::LISTED != 0,
    }
}

/// Whether the node must not, or need not, be shared.
fn is_unique(node: &Node) -> bool {
    matches!(
        node.opcode,
        Opcode::Temporary | Opcode::Argument | Opcode::Pair
    )
}

impl Dag<'_> {
    /// Appends `node` as it is, unless an equal one is there. A `pending` node gets another round.
    pub(crate) fn intern(&mut self, node: &Node, pending: bool) -> Val {
        if self.failure.is_some() {
            return Val::failed(node.ty);
        }
        if let Err(fault) = self.use_counts.region().burn(1) {
            return self.fail(fault, node.ty);
        }
        let ordered = node.has_effect() || self.strict_floats && node.is_float_arithmetic();
        let mut node = Node {
            chain: self.chain,
            ..*node
        };
        node.state &= state::COUNT | state::LISTED;
        node.state |= if pending { state::PENDING } else { 0 }
            | if self.rewriting { 0 } else { state::SHARED };
        let index = self.len();
        if ordered {
            node.state |= state::ORDERED;
            if node.opcode != Opcode::Export {
                self.chain += 1;
                self.tail = Val::new(index, 0);
            }
        } else if !is_unique(&node) {
            if 4 * index >= 3 * self.table.len() && !self.grow_table() {
                return Val::failed(node.ty);
            }
            match self.search(&node) {
                Search::Found(found) => return self.merge(found, &node),
                Search::Vacant(slot) => self.table[slot] = index as u32,
                Search::Abandoned => {}
            }
        }
        if index >= limits::NODES as usize {
            return self.fail(
                fault!(Limit, "an expansion passes the limit of 2,097,152 nodes"),
                node.ty,
            );
        }
        node.widths = self.infer_widths(&node);
        match self.current.nodes.push(node) {
            Ok(_) => Val::new(index, 0),
            Err(fault) => self.fail(fault, node.ty),
        }
    }

    fn merge(&mut self, found: Val, duplicate: &Node) -> Val {
        let node = &mut self.current.nodes[found.index()];
        if node.has_flags() {
            node.aux &= duplicate.aux;
        }
        node.state = node.state & (duplicate.state | !state::PENDING) | state::SHARED;
        found
    }

    /// A node equal to `node`, if the table has one.
    pub(super) fn find(&mut self, node: &Node) -> Option<Val> {
        match self.search(node) {
            Search::Found(found) => Some(found),
            Search::Vacant(_) | Search::Abandoned => None,
        }
    }

    #[cfg_attr(feature = "speed", inline(always))]
    fn search(&mut self, node: &Node) -> Search {
        let key = key(node);
        let is_pooled = is_pooled(node);
        let digest = if is_pooled {
            self.pooled_digest(node)
        } else {
            digest(key, node.args)
        };
        let hash = mix(node.opcode as u32 | node.ty.raw() << 8, digest);
        let mut slot = ((u64::from(hash) * self.table.len() as u64) >> 32) as usize;
        for probes in 1..=MOST_PROBES {
            let Some(other) = self
                .table
                .get(slot)
                .and_then(|&index| self.current.nodes.get(index as usize))
            else {
                return Search::Vacant(slot);
            };
            if (other.opcode, other.ty) == (node.opcode, node.ty)
                && if is_pooled {
                    self.pools_agree(node, other)
                } else {
                    (node.args, key) == (other.args, self::key(other))
                }
            {
                return Search::Found(Val::new(self.table[slot] as usize, 0));
            }
            if let Err(fault) = self.use_counts.region().burn(1) {
                self.fail(fault, node.ty);
                break;
            }
            // Steps that grow by one reach every slot, and keep neighbouring hashes from forming
            // long runs.
            slot = (slot + probes) & (self.table.len() - 1);
        }
        Search::Abandoned
    }

    #[inline(never)]
    fn pooled_digest(&self, node: &Node) -> u32 {
        let hash = self
            .operands(node)
            .iter()
            .fold(0, |hash, operand| mix(hash, operand.0));
        match node.opcode {
            Opcode::Const => self.words(node).iter().fold(hash, |hash, &word| {
                mix(mix(hash, word as u32), (word >> 32) as u32)
            }),
            Opcode::Shuffle => self
                .mask(node)
                .iter()
                .fold(hash, |hash, &lane| mix(hash, lane.into())),
            _ => hash,
        }
    }

    #[inline(never)]
    fn pools_agree(&self, node: &Node, other: &Node) -> bool {
        self.operands(node) == self.operands(other)
            && match node.opcode {
                Opcode::Const => self.words(node) == self.words(other),
                Opcode::Shuffle => self.mask(node) == self.mask(other),
                _ => node.aux == other.aux,
            }
    }

    fn grow_table(&mut self) -> bool {
        let size = (2 * self.len()).next_power_of_two().max(SMALLEST_TABLE);
        self.table.clear();
        let resized = self.table.resize(size, EMPTY);
        if self.check(resized).is_none() {
            return false;
        }
        for index in 0..self.len() {
            let node = self.current.nodes[index];
            if !node.is_ordered()
                && !is_unique(&node)
                && let Search::Vacant(slot) = self.search(&node)
            {
                self.table[slot] = index as u32;
            }
        }
        true
    }
}
