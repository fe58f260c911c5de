//! SSA construction for one variable at a time, which stays linear in any function.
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
use super::scopes::{Event, EventId, Kind, Scope};
use super::{Binder, OccurrenceId, scopes};
use crate::arena::{Region, Vec};
use crate::error::Result;
use crate::ir::{Inst, Opcode, Size, Value, Variable};

/// Binds the reads of the variables from `first` on.
#[inline(never)]
pub(super) fn bind(binder: &mut Binder<'_, '_, '_>, first: Variable, region: Region<'_>) -> Result {
    let (events, scopes) = scopes::find(binder, first, region)?;
    let blocks = binder.function.block_count();
    let longest = scopes.iter().map(|scope| scope.events().len()).max();
    // A scope has at most one merge in a block.
    let most_events = longest.unwrap_or(0) + blocks;
    let mut resolver = Resolver {
        frontiers: Frontiers::new(binder.function, binder.cfg, binder.dominators, region)?,
        has_merge: region.filled(blocks, false)?,
        events: Vec::with_capacity(region, most_events)?,
        taken_edges: Vec::with_capacity(region, binder.cfg.edge_count())?,
        changes: Vec::new(region),
        binder,
    };
    for scope in scopes {
        resolver.events.clear();
        resolver.events.extend_from_slice(&events[scope.events()])?;
        resolver.add_merges(scope)?;
        resolver.bind_reads(scope.variable)?;
    }
    Ok(())
}

pub(super) const fn most_bytes(size: Size) -> u64 {
    let blocks = size.blocks as u64;
    // A scope has a read, an assignment and a merge in a block, and the last two each change the
    // definition twice.
    scopes::most_bytes(size)
        + Frontiers::most_bytes(size)
        + Region::bytes_for::<bool>(blocks)
        + Region::bytes_for::<Event>(3 * blocks)
        + Region::bytes_for::<FrontierEdge>(size.most_edges())
        + Vec::<(u32, EventId)>::most_bytes_in_place(4 * blocks)
}

struct Resolver<'r, 'b, 'f, 'v, 's> {
    binder: &'r mut Binder<'b, 'f, 'v>,
    frontiers: Frontiers<'s>,

    // The rest is about the current scope.
    events: Vec<'s, Event>,
    has_merge: &'s mut [bool],
    /// Edges that are hidden from the frontiers, so that the scope follows each only once.
    taken_edges: Vec<'s, FrontierEdge>,
    /// The number of a block, and the definition that holds at the ends of the blocks from that one
    /// on.
    changes: Vec<'s, (u32, EventId)>,
}

impl Resolver<'_, '_, '_, '_, '_> {
    /// Adds an event for each block of the iterated dominance frontier that may matter to a read.
    fn add_merges(&mut self, scope: &Scope) -> Result {
        let reads = self.events.iter().filter(|event| event.kind == Kind::Read);
        let last_read = reads
            .filter_map(|read| self.binder.cfg.position(read.block))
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
                .search(self.binder.dominators.subtree(block), last_read);
            while let Some(edge) = self.frontiers.take(&mut search)? {
                let target = edge.target;
                // An edge that leaves this scope stays hidden. Roots come in preorder, so it leaves
                // any later scope too.
                if target == scope.root || !self.binder.dominators.dominates(scope.root, target) {
                    continue;
                }
                self.taken_edges.push(edge)?;
                if !core::mem::replace(&mut self.has_merge[target.index()], true) {
                    self.events
                        .push(Event::merge(target, self.binder.dominators))?;
                }
            }
        }
        while let Some(edge) = self.taken_edges.pop() {
            self.has_merge[edge.target.index()] = false;
            self.frontiers.restore(edge);
        }
        Ok(())
    }

    fn bind_reads(&mut self, variable: Variable) -> Result {
        scopes::sort(&mut self.events);
        self.changes.clear();
        scopes::link(
            &mut self.events,
            self.binder.dominators,
            &mut |number, nearest| self.changes.push((number, nearest)),
        )?;

        let mut unfilled = Value(self.binder.function.value_count() as u32);
        for index in 0..self.events.len() {
            let read = self.events[index];
            if read.kind == Kind::Read {
                let value = self.value_of(read.definition, variable)?;
                self.binder
                    .variables
                    .bind(OccurrenceId::of_handle(read.value), value)?;
            }
        }
        // Filling one phi may make others.
        while let Some(&inst) = self.binder.function.insts.get(unfilled.index()) {
            if inst.opcode() == Opcode::Phi {
                self.fill(&inst, variable)?;
            }
            unfilled.0 += 1;
        }
        Ok(())
    }

    /// The value that `definition` gives the variable, which is made if need be.
    fn value_of(&mut self, definition: EventId, variable: Variable) -> Result<Value> {
        let Some(event) = self.events.get_mut(definition.index()) else {
            return self
                .binder
                .variables
                .undefined(variable, self.binder.function);
        };
        if event.value == Value::NONE {
            event.value = self.binder.add_phi(event.block, variable)?;
        }
        Ok(event.value)
    }

    /// Gives `phi` what the variable holds at the end of each predecessor.
    fn fill(&mut self, phi: &Inst, variable: Variable) -> Result {
        let mut position = 0;
        while let Some(edge) = self.binder.function.incoming(phi).get(position) {
            let number = self.binder.dominators.subtree(edge.block).first;
            let passed =
                &self.changes[..self.changes.partition_point(|&(start, _)| start <= number)];
            let definition = passed
                .last()
                .map_or(EventId::NONE, |&(_, definition)| definition);
            let value = self.value_of(definition, variable)?;
            self.binder.function.edges[phi.as_phi().incoming][position].value = value;
            position += 1;
        }
        Ok(())
    }
}
