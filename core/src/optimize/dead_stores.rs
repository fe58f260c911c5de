//! Removes the stores that nothing can read.
//!
//! From each store, a short search follows every path forward. The store is dead if each path
//! overwrites its bytes, or ends the life of its slot, before anything may read them. The search
//! never goes round a loop, where the same value may be another address.

use super::alias::{Aliases, Place, Root};
use super::graph::{Cursor, Graph};
use crate::arena::Region;
use crate::error::Result;
use crate::ir::analysis::Cfg;
use crate::ir::{Effect, Opcode, Value};

/// The most instructions that are looked at for one store.
const BUDGET: usize = 32;
/// The most paths that wait their turn.
const MOST_PATHS: usize = 4;

pub(super) fn remove(graph: &mut Graph<'_, '_>, cfg: &Cfg<'_>, scratch: Region<'_>) -> Result {
    let aliases = Aliases::new(graph, cfg, scratch)?;
    for &block in cfg.order {
        let mut cursor = graph.cursor(block);
        while let Some((value, inst)) = cursor.next(graph) {
            let written = graph.place_of(inst, 0);
            let Some(place) = written.filter(|_| inst.opcode() != Opcode::Load) else {
                continue;
            };
            let is_never_read = matches!(place.root, Root::Slot(slot)
                if aliases.is_private(&place) && !aliases.slots[slot.index()].is_read);
            let mut budget = BUDGET;
            if !place.access.is_volatile()
                && (is_never_read || is_dead(graph, cfg, &aliases, (value, &place), &mut budget))
            {
                graph.remove(value);
            }
            scratch.burn(BUDGET - budget)?;
        }
    }
    Ok(())
}

fn is_dead(
    graph: &Graph<'_, '_>,
    cfg: &Cfg<'_>,
    aliases: &Aliases<'_>,
    (store, place): (Value, &Place),
    budget: &mut usize,
) -> bool {
    let mut waiting = heapless::Vec::<Cursor, MOST_PATHS>::new();
    let mut cursor = graph.cursor_after(store);
    while *budget > 0
        && let Some((value, inst)) = cursor.next(graph)
    {
        *budget -= 1;
        let ends_path = match inst.opcode() {
            Opcode::Return => matches!(place.root, Root::Slot(_)),
            Opcode::LifetimeEnd => {
                matches!(place.root, Root::Slot(slot) if slot.0 == inst.detail())
            }
            Opcode::Jump | Opcode::Branch => {
                let block = graph.home(value);
                for successor in graph.successors(block) {
                    if cfg.position(successor) <= cfg.position(block)
                        || waiting.push(graph.cursor(successor)).is_err()
                    {
                        return false;
                    }
                }
                true
            }
            opcode if opcode.effect() == Effect::Pure => continue,
            _ if aliases.may_read(graph, inst, place) => return false,
            Opcode::Load => false,
            _ => (graph.place_of(inst, 0)).is_some_and(|later| graph.covers(&later, place)),
        };
        if ends_path {
            match waiting.pop() {
                Some(next) => cursor = next,
                None => return true,
            }
        }
    }
    false
}
