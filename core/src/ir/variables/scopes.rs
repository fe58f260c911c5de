//! Divides the occurrences of each variable into scopes, so that the search for its phis stays near
//! its reads.
//!
//! A scope is a subtree of the dominator tree, into which the variable brings no value that is
//! read. Its reads then need phis only below its root, and depend only on the assignments within
//! it. Without scopes, a temporary that is set deep in a nest of loops would be followed out
//! through every one of them, though it needs no phi there.

use core::ops::Range;

use super::Binder;
use crate::arena::{Region, Vec};
use crate::error::Result;
use crate::index_type;
use crate::ir::analysis::{Cfg, Dominators};
use crate::ir::{Block, Function, Size, Value, Variable};
use crate::support::{min, sort_by_key};

/// How many edges are followed back from a read, in search of a smaller scope than the dominator
/// tree shows.
const SEARCH_STEPS: usize = 32;

index_type! {
    /// A position in a slice of events.
    EventId
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// The value is the handle of the read.
    Read,
    /// The value is what the variable holds from there on.
    Set,
    /// Several definitions meet at the start of the block. The value is a phi, once something reads
    /// it.
    Merge,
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

#[derive(Clone, Copy)]
pub(super) struct Scope {
    pub root: Block,
    pub variable: Variable,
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
    sort_by_key(events, |event| event.place);
}

/// Finds the definition of each of the sorted `events`.
///
/// Each time that the nearest definition changes, `on_change` gets the number of a block, and the
/// definition that holds at the ends of the blocks from that one on.
pub(super) fn link(
    events: &mut [Event],
    dominators: &Dominators<'_>,
    on_change: &mut dyn FnMut(u32, EventId) -> Result,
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

pub(super) const fn most_bytes(size: Size) -> u64 {
    let occurrences = size.most_occurrences();
    Region::bytes_for::<u32>(size.variables as u64)
        + Region::bytes_for::<Event>(occurrences)
        + Region::bytes_for::<Block>(size.blocks as u64)
        + Vec::<Scope>::most_bytes_in_place(min(
            occurrences,
            size.variables as u64 * size.blocks as u64,
        ))
}

/// The events of each variable from `first` on, one variable after the other, and where those of
/// each variable end. An occurrence in an unreachable block is no event.
fn gather<'s>(
    binder: &Binder<'_, '_, '_>,
    first: Variable,
    region: Region<'s>,
) -> Result<(&'s mut [Event], &'s [u32])> {
    let Binder {
        cfg, dominators, ..
    } = *binder;
    let variables = &*binder.variables;
    let for_each_event = |visit: &mut dyn FnMut(Variable, Event)| {
        for (block, range) in (0..).map_while(|position| variables.run(position)) {
            for index in range {
                let occurrence = variables.occurrences[index];
                if occurrence.variable() >= first && cfg.position(block).is_some() {
                    let kind = if occurrence.is_read() {
                        Kind::Read
                    } else {
                        Kind::Set
                    };
                    let time = index as u32 + 1;
                    let event = Event::new(kind, block, occurrence.value, time, dominators);
                    visit(occurrence.variable(), event);
                }
            }
        }
    };
    // A counting sort.
    let next = region.filled(variables.declared.len(), 0u32)?;
    for_each_event(&mut |variable, _| next[variable.index()] += 1);
    let mut total = 0;
    for count in next.iter_mut() {
        total += core::mem::replace(count, total);
    }
    let events = region.filled(total as usize, Event::merge(Function::ENTRY, dominators))?;
    for_each_event(&mut |variable, event| {
        events[next[variable.index()] as usize] = event;
        next[variable.index()] += 1;
    });
    Ok((events, next))
}

/// Returns the sorted events of each variable from `first` on, and the scopes in the preorder of
/// their roots.
pub(super) fn find<'s>(
    binder: &Binder<'_, '_, '_>,
    first: Variable,
    region: Region<'s>,
) -> Result<(&'s [Event], &'s [Scope])> {
    let Binder {
        cfg, dominators, ..
    } = *binder;
    let (events, ends) = gather(binder, first, region)?;
    let mut roots = Vec::with_capacity(region, binder.variables.runs.len())?;
    let mut scopes = Vec::new(region);
    let mut next = 0;
    for (variable, &end) in (0..).map(Variable).zip(ends) {
        let first = core::mem::replace(&mut next, end as usize);
        let own = &mut events[first..next];
        sort(own);
        link(own, dominators, &mut |_, _| Ok(()))?;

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
                    variable,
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
    Ok((events, scopes))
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
