//! Keeps debug values right while instructions come and go.
//!
//! A note says what a variable holds from some point on. That point must outlast the instruction
//! that follows it, so each note becomes a `Nop` on its block's list, whose detail is the note's
//! position among the annotations. Cursors pass over these, and they keep no value alive, so they
//! change no decision. Where a pass cannot tell what a variable holds, it says that it is unknown.

use super::graph::Graph;
use crate::error::Result;
use crate::ir::annotations::{Annotation, Note};
use crate::ir::{Block, Inst, Opcode, Type, Value};
use crate::support::DEBUGS;

/// Puts each note of the given function in its block.
pub(super) fn link_all(graph: &mut Graph<'_, '_>) -> Result {
    let count = graph.value_count() as u32;
    // The first instruction in a block at or after the latest note. Notes are in order.
    let mut place = Value(0);
    for position in 0..graph.annotations.get().map_or(0, |list| list.len()) as u32 {
        let Some(note) = at(graph, position).filter(|note| note.before.0 < count) else {
            continue;
        };
        place = place.max(note.before);
        while place.0 < count && graph.inst(place).is_floating() {
            place.0 += 1;
        }
        if place.0 < count && graph.home(place) != Block::NONE {
            graph.insert(Inst::nullary(Opcode::Nop, Type::VOID, position), place);
        }
    }
    graph.status
}

/// The note at `position` among the annotations, if that is one.
pub(super) fn at(graph: &Graph<'_, '_>, position: u32) -> Option<Note> {
    match graph.annotations.get()?.get(position as usize)? {
        Annotation::Note(note) => Some(*note),
        _ => None,
    }
}

/// The note that `inst`, from a block's list, stands for.
pub(super) fn of(graph: &Graph<'_, '_>, inst: &Inst) -> Option<Note> {
    (DEBUGS && inst.opcode() == Opcode::Nop).then_some(())?;
    at(graph, inst.detail())
}

/// Changes the value that the note `inst` names.
pub(super) fn set_value(graph: &mut Graph<'_, '_>, inst: &Inst, value: Value) {
    let list = graph.annotations.get_mut();
    if let Some(Annotation::Note(note)) = list.and_then(|list| list.get_mut(inst.detail() as usize))
    {
        note.value = value;
    }
}

/// Adds `note` right before the instruction `before`.
pub(super) fn insert(graph: &mut Graph<'_, '_>, note: Note, before: Value) -> Result {
    if let Some(list) = graph.annotations.get_mut() {
        let position = list.push(Annotation::Note(Note { before, ..note }))?;
        graph.insert(Inst::nullary(Opcode::Nop, Type::VOID, position), before);
    }
    graph.status
}

/// Moves the notes of `block`, which is about to go, to a place that other paths reach too. There
/// they can only say that their variables are unknown.
pub(super) fn move_out(graph: &mut Graph<'_, '_>, block: Block, before: Value) {
    let mut cursor = graph.cursor(block);
    while DEBUGS && let Some((value, &inst)) = cursor.next_or_note(graph) {
        if inst.opcode() == Opcode::Nop {
            set_value(graph, &inst, Value::NONE);
            graph.move_before(value, before);
        }
    }
}
