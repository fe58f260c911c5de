//! SSA construction: binds each read of a variable to the definition that reaches it.
//!
//! Definitions of a variable meet in the iterated dominance frontier of the blocks that set it.
//! Once those merges count as definitions too, a read takes the nearest definition that dominates
//! it. A merge becomes a phi only when a read or another phi takes it, so no phi is dead.
//!
//! Each [scope](super::scopes) is resolved by itself, in tables that the next one uses again.
//! Nothing is done for a block that a variable merely passes through. So memory is linear in the
//! function and its phis. Time is too, apart from logarithms and from merges that are found and
//! never taken, and fuel counts those.

use super::frontiers::{FrontierEdge, Frontiers};
use super::scopes::{Event, EventId, Scope};
use super::{Kind, Variables, scopes, trivial_phis};
use crate::arena::{Region, Span, Vec};
use crate::error::Result;
use crate::ir::aliases::alias;
use crate::ir::analysis::{Cfg, Dominators};
use crate::ir::{Block, Edge, Function, Inst, Merge, Opcode, Type, Value};

/// Room for this many events spares most functions the cost of growing their tables.
const USUAL_EVENTS: usize = 8;

/// Binds every placeholder that a read of a variable gave.
pub(in crate::ir) fn resolve(
    function: &mut Function<'_>,
    variables: &Variables<'_>,
    cfg: &Cfg<'_>,
    dominators: &Dominators<'_>,
    region: Region<'_>,
) -> Result {
    if variables.placeholders == 0 {
        return Ok(());
    }
    region.burn(variables.declared.len() + variables.occurrences.len())?;
    region.nested(|scratch| {
        let (events, scopes) = scopes::find(function, variables, cfg, dominators, scratch)?;
        let mut resolver = Resolver {
            frontiers: Frontiers::new(function, cfg, dominators, scratch)?,
            has_merge: scratch.filled(function.block_count(), false)?,
            events: Vec::with_capacity(scratch, USUAL_EVENTS)?,
            taken_edges: Vec::with_capacity(scratch, USUAL_EVENTS)?,
            changes: Vec::with_capacity(scratch, 2 * USUAL_EVENTS)?,
            phis: Vec::with_capacity(scratch, USUAL_EVENTS)?,
            undefined: Value::NONE,
            function,
            cfg,
            dominators,
        };
        for scope in scopes {
            resolver.events.clear();
            resolver.events.extend_from_slice(&events[scope.events()])?;
            resolver.add_merges(scope)?;
            resolver.bind_reads(scope.ty)?;
        }
        trivial_phis::remove(resolver.function, &resolver.phis)
    })
}

struct Resolver<'r, 'a, 's> {
    function: &'r mut Function<'a>,
    cfg: &'r Cfg<'r>,
    dominators: &'r Dominators<'r>,
    frontiers: Frontiers<'s>,
    /// Every phi that has been made. They are not yet on their blocks' lists.
    phis: Vec<'s, Value>,

    // The rest is about the current scope.
    events: Vec<'s, Event>,
    has_merge: &'s mut [bool],
    /// Edges that are hidden from the frontiers, so that the scope follows each only once.
    taken_edges: Vec<'s, FrontierEdge>,
    /// The number of a block, and the definition that holds at the ends of the blocks from that one
    /// on.
    changes: Vec<'s, (u32, EventId)>,
    /// What the variable holds before it is set, once something needs that.
    undefined: Value,
}

impl Resolver<'_, '_, '_> {
    /// Adds an event for each block of the iterated dominance frontier that may matter to a read.
    fn add_merges(&mut self, scope: &Scope) -> Result {
        let reads = self.events.iter().filter(|event| event.kind == Kind::Read);
        let last_read = reads
            .filter_map(|read| self.cfg.position(read.block))
            .max()
            .unwrap_or(0);
        let mut next = 0;
        while let Some(&Event { kind, block, .. }) = self.events.get(next) {
            next += 1;
            if kind == Kind::Read || block == scope.root {
                continue;
            }
            let mut search = self
                .frontiers
                .search(self.dominators.subtree(block), last_read);
            while let Some(edge) = self.frontiers.take(&mut search)? {
                let target = edge.target;
                // An edge that leaves this scope stays hidden. Roots come in preorder, so it leaves
                // any later scope too.
                if target == scope.root || !self.dominators.dominates(scope.root, target) {
                    continue;
                }
                self.taken_edges.push(edge)?;
                if !core::mem::replace(&mut self.has_merge[target.index()], true) {
                    self.events.push(Event::merge(target, self.dominators))?;
                }
            }
        }
        while let Some(edge) = self.taken_edges.pop() {
            self.has_merge[edge.target.index()] = false;
            self.frontiers.restore(edge);
        }
        Ok(())
    }

    fn bind_reads(&mut self, ty: Type) -> Result {
        scopes::sort(&mut self.events);
        self.changes.clear();
        scopes::link(&mut self.events, self.dominators, |number, nearest| {
            self.changes.push((number, nearest))
        })?;
        self.undefined = Value::NONE;

        let mut unfilled = self.phis.len();
        for index in 0..self.events.len() {
            let read = self.events[index];
            if read.kind == Kind::Read {
                let value = self.value_of(read.definition, ty, Some(&read))?;
                if value != read.value {
                    self.function.insts[read.value.index()] = alias(ty, value);
                }
            }
        }
        // Filling one phi may make others.
        while let Some(&phi) = self.phis.get(unfilled) {
            self.fill(phi, ty)?;
            unfilled += 1;
        }
        Ok(())
    }

    /// The value that `definition` gives the variable. If that is yet to be made, it may take the
    /// place of the placeholder of the `read` that wants it.
    fn value_of(&mut self, definition: EventId, ty: Type, read: Option<&Event>) -> Result<Value> {
        let (known, block, inst) = match self.events.get_mut(definition.index()) {
            Some(Event { value, block, .. }) => (
                value,
                *block,
                Inst::phi(
                    ty,
                    Merge {
                        incoming: Span::EMPTY,
                        next: Value::NONE,
                        block: *block,
                    },
                ),
            ),
            None => (&mut self.undefined, Function::ENTRY, Inst::undefined(ty)),
        };
        if *known == Value::NONE {
            *known = match read {
                Some(read) if read.block == block => read.value,
                _ => self.function.push(inst)?,
            };
            self.function.insts[known.index()] = inst;
            if inst.opcode() == Opcode::Phi {
                self.phis.push(*known)?;
            }
        }
        Ok(*known)
    }

    /// Gives `phi` what the variable holds at the end of each predecessor.
    fn fill(&mut self, phi: Value, ty: Type) -> Result {
        let predecessors = self
            .cfg
            .predecessors(Block(self.function.inst(phi).detail()));
        self.function.region.burn(predecessors.len())?;
        let inputs = self.function.edges.filled(
            predecessors.len(),
            Edge {
                block: Block::NONE,
                value: Value::NONE,
            },
        )?;
        for (position, &block) in predecessors.iter().enumerate() {
            let number = self.dominators.subtree(block).first;
            let passed =
                &self.changes[..self.changes.partition_point(|&(start, _)| start <= number)];
            let definition = passed
                .last()
                .map_or(EventId::NONE, |&(_, definition)| definition);
            let value = self.value_of(definition, ty, None)?;
            self.function.edges[inputs][position] = Edge { block, value };
        }
        self.function.set_incoming(phi, inputs);
        Ok(())
    }
}
