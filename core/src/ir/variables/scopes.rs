//! Divides the occurrences of each variable into scopes, so that the search for its phis stays near
//! its reads.
//!
//! A scope is a subtree of the dominator tree, into which the variable brings no value that is
//! read. Its reads then need phis only below its root, and depend only on the assignments within
//! it. Without scopes, a temporary that is set deep in a nest of loops would be followed out
//! through every one of them, though it needs no phi there.

use core::ops::Range;

use super::{Kind, OccurrenceId, Variables};
use crate::arena::{Region, Vec};
use crate::error::Result;
use crate::index_type;
use crate::ir::analysis::{Cfg, Dominators};
use crate::ir::{Block, Function, Inst, Type, Value};
use crate::support::{SPEED, sort_by_key};

/// How many edges are followed back from a read, in search of a smaller scope than the dominator
/// tree shows.
const SEARCH_STEPS: usize = 32;

index_type! {
    /// A position in a slice of events.
    EventId
}

/// An occurrence of a variable in a reachable block, or a merge of its definitions.
#[derive(Clone, Copy)]
pub(super) struct Event {
    pub kind: Kind,
    pub block: Block,
    pub value: Value,
    /// The number of the block in the high half, and in the low half the order within the block. A
    /// merge comes first.
    place: u64,
    /// The nearest assignment or merge that dominates this event, once [`link`] has run.
    pub definition: EventId,
}

impl Event {
    fn new(kind: Kind, block: Block, value: Value, time: u32, dominators: &Dominators<'_>) -> Self {
        let place = u64::from(dominators.subtree(block).first) << 32 | u64::from(time);
        Self {
            kind,
            block,
            value,
            place,
            definition: EventId::NONE,
        }
    }

    pub fn merge(block: Block, dominators: &Dominators<'_>) -> Self {
        Self::new(Kind::Merge, block, Value::NONE, 0, dominators)
    }

    /// The number of the block in the preorder of the dominator tree.
    fn number(&self) -> u32 {
        (self.place >> 32) as u32
    }
}

/// Whether the function has so few blocks that narrowing the search for phis would cost more than
/// it saves.
pub(super) fn is_small(cfg: &Cfg<'_>) -> bool {
    cfg.order.len() <= SEARCH_STEPS
}

#[derive(Clone, Copy)]
pub(super) struct Scope {
    pub root: Block,
    pub ty: Type,
    first_event: u32,
    end_event: u32,
}

impl Scope {
    pub fn events(&self) -> Range<usize> {
        self.first_event as usize..self.end_event as usize
    }
}

/// Puts events in the preorder of the dominator tree, so that each comes after those that dominate
/// it.
pub(super) fn sort(events: &mut [Event]) {
    // Most variables have a handful of events, nearly in order, which insertion sorts fastest.
    if !SPEED || events.len() > 16 {
        return sort_by_key(events, |event| event.place);
    }
    for mut index in 1..events.len() {
        while index > 0 && events[index].place < events[index - 1].place {
            events.swap(index, index - 1);
            index -= 1;
        }
    }
}

/// Finds the definition of each of the sorted `events`.
///
/// Each time that the nearest definition changes, `on_change` gets the number of a block, and the
/// definition that holds at the ends of the blocks from that one on.
pub(super) fn link(
    events: &mut [Event],
    dominators: &Dominators<'_>,
    mut on_change: impl FnMut(u32, EventId) -> Result,
) -> Result {
    let mut nearest = EventId::NONE;
    for index in 0..=events.len() {
        let number = events.get(index).map_or(u32::MAX, Event::number);
        while let Some(definition) = events.get(nearest.index())
            && let end = dominators.subtree(definition.block).end()
            && end <= number
        {
            nearest = definition.definition;
            on_change(end, nearest)?;
        }
        let Some(event) = events.get_mut(index) else {
            break;
        };
        event.definition = nearest;
        if event.kind != Kind::Read {
            nearest = EventId(index as u32);
            on_change(number, nearest)?;
        }
    }
    Ok(())
}

/// Returns the sorted events of each variable in turn, and the scopes in the preorder of their
/// roots. A read in an unreachable block is in no scope, and becomes undefined here.
pub(super) fn find<'s>(
    function: &mut Function<'_>,
    variables: &Variables<'_>,
    cfg: &Cfg<'_>,
    dominators: &Dominators<'_>,
    region: Region<'s>,
) -> Result<(&'s [Event], &'s [Scope])> {
    let mut events = Vec::with_capacity(region, variables.occurrences.len())?;
    let mut roots = Vec::new(region);
    let mut scopes =
        Vec::with_capacity(region, variables.placeholders.min(variables.declared.len()))?;
    for variable in variables.declared.iter() {
        let first = events.len();
        let mut next = variable.latest;
        while let Some(&occurrence) = variables.occurrences.get(next.index()) {
            let OccurrenceId(position) = core::mem::replace(&mut next, occurrence.previous);
            let super::Occurrence {
                kind, block, value, ..
            } = occurrence;
            if cfg.position(block).is_some() {
                events.push(Event::new(kind, block, value, position + 1, dominators))?;
            } else if kind == Kind::Read {
                function.insts[value.index()] = Inst::undefined(variable.ty);
            }
        }
        let own = &mut events[first..];
        if own.iter().all(|event| event.kind != Kind::Read) {
            events.truncate(first);
            continue;
        }
        // Blocks are mostly built from the top down, so this mostly sorts them.
        own.reverse();
        sort(own);
        if is_small(cfg) {
            scopes.push(Scope {
                root: Function::ENTRY,
                ty: variable.ty,
                first_event: first as u32,
                end_event: (first + own.len()) as u32,
            })?;
            continue;
        }
        link(own, dominators, |_, _| Ok(()))?;

        roots.clear();
        for read in own.iter().filter(|event| event.kind == Kind::Read) {
            roots.push(root_for(read, own, cfg, dominators))?;
        }
        sort_by_key(&mut roots, |&root| dominators.subtree(root).first.into());
        let events_before =
            |number: u32| (first + own.partition_point(|event| event.number() < number)) as u32;
        // A root that lies below another belongs to the other's scope.
        let mut covered = 0;
        for &root in roots.iter() {
            let subtree = dominators.subtree(root);
            if subtree.first >= covered {
                covered = subtree.end();
                let first_event = events_before(subtree.first);
                scopes.push(Scope {
                    root,
                    ty: variable.ty,
                    first_event,
                    end_event: events_before(covered),
                })?;
            }
        }
    }
    let scopes = scopes.into_slice();
    sort_by_key(scopes, |scope| {
        u64::from(dominators.subtree(scope.root).first) << 32 | u64::from(scope.first_event)
    });
    Ok((events.into_slice(), scopes))
}

/// The root of a scope for `read`, which is one of the linked `events` of a variable.
fn root_for(read: &Event, events: &[Event], cfg: &Cfg<'_>, dominators: &Dominators<'_>) -> Block {
    // No earlier value gets past an assignment that dominates the read.
    let assigning = events
        .get(read.definition.index())
        .map_or(Function::ENTRY, |assignment| assignment.block);
    let is_narrow = dominators.subtree(assigning).size as usize <= SEARCH_STEPS;
    if is_narrow || assigning == read.block {
        return assigning;
    }
    above_live_range(read.block, events, cfg, dominators).unwrap_or(assigning)
}

/// The nearest block that strictly dominates all those at whose start the variable is live for a
/// read in `reader`, if a short search finds them all. This helps a variable that is set on each
/// arm of a branch and read where they meet.
fn above_live_range(
    reader: Block,
    events: &[Event],
    cfg: &Cfg<'_>,
    dominators: &Dominators<'_>,
) -> Option<Block> {
    let number = |block: Block| dominators.subtree(block).first;
    let assigns = |block: Block| {
        let end = events.partition_point(|event| event.number() <= number(block));
        events[..end]
            .last()
            .is_some_and(|last| last.block == block && last.kind == Kind::Set)
    };
    let mut live = heapless::Vec::<Block, SEARCH_STEPS>::new();
    live.push(reader).ok()?;
    let mut steps_left = SEARCH_STEPS;
    let mut root = reader;
    let mut next = 0;
    while let Some(&block) = live.get(next) {
        root = core::cmp::min_by_key(root, dominators.immediate(block), |&block| number(block));
        steps_left = steps_left.checked_sub(cfg.predecessors(block).len())?;
        for &predecessor in cfg.predecessors(block) {
            if !live.contains(&predecessor) && !assigns(predecessor) {
                live.push(predecessor).ok()?;
            }
        }
        next += 1;
    }
    Some(root)
}
