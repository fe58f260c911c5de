//! Turns the graph back into a finished function, whose blocks are ranges.
//!
//! The values that are left get new numbers: the parameters, then each reachable block's phis and
//! instructions, and then the floating values that those use. A value that only debug information
//! names goes too, since even a constant that is never used can sway a later phase. The
//! instructions are copied aside, and back over the old ones.

use super::graph::Graph;
use super::notes;
use crate::arena::{List, Region, Span};
use crate::error::Result;
use crate::inspect::Event;
use crate::ir::annotations::{Annotation, NO_SOURCE, Note};
use crate::ir::{Block, Opcode, Slot, Value};
use crate::options::Options;
use crate::support::{DEBUGS, INSPECTS};
use crate::{ensure, fault};

struct Numbering<'s> {
    /// For each old value, the new one.
    new: &'s mut [Value],
    /// For each new value, the old one.
    old: List<'s, Value>,
}

impl Numbering<'_> {
    fn assign(&mut self, value: Value) -> Result {
        if let Some(new @ &mut Value::NONE) = self.new.get_mut(value.index()) {
            *new = Value(self.old.push(value)?);
        }
        Ok(())
    }

    /// The new number of a value that is in use. Only a floating one may lack it yet.
    fn used(&mut self, graph: &Graph<'_, '_>, value: Value) -> Result<Value> {
        if self.new.get(value.index()) == Some(&Value::NONE) {
            let inst = graph.inst(value);
            ensure!(
                inst.is_floating() && !matches!(inst.opcode(), Opcode::Phi | Opcode::Nop),
                Internal,
                "a value that is in use has been removed"
            );
            self.assign(value)?;
        }
        Ok(self.get(value))
    }

    fn get(&self, value: Value) -> Value {
        self.new.get(value.index()).copied().unwrap_or(value)
    }

    fn next(&self) -> Value {
        Value(self.old.len() as u32)
    }
}

pub(super) fn run(graph: &mut Graph<'_, '_>, options: &Options<'_>, scratch: Region<'_>) -> Result {
    let cfg = graph.control_flow(scratch)?;
    scratch.burn(graph.value_count())?;
    let mut numbering = Numbering {
        new: scratch.filled(graph.value_count(), Value::NONE)?,
        old: List::new(scratch),
    };
    let mut placed_notes = List::new(scratch);
    for position in 0..graph.signature().params.len() as u32 {
        numbering.assign(Value(position))?;
    }
    for &block in cfg.order {
        let mut next = graph.block(block).first_phi;
        while let Some((phi, _)) = graph.next_phi(&mut next) {
            numbering.assign(phi)?;
        }
        let start = numbering.next().0;
        let mut cursor = graph.cursor(block);
        while let Some((value, &inst)) = cursor.next_or_note(graph) {
            match notes::of(graph, &inst) {
                Some(note) => {
                    let before = numbering.next();
                    placed_notes.push(Note { before, ..note })?;
                }
                None => numbering.assign(value)?,
            }
        }
        let data = &mut graph.blocks[block.index()];
        data.start = start;
        data.terminator = numbering.get(data.terminator);
        data.end = data.terminator.0;
        data.first_phi = numbering.get(data.first_phi);
    }
    for block in (0..graph.block_count() as u32).map(Block) {
        if cfg.position(block).is_none() {
            let data = &mut graph.blocks[block.index()];
            data.start = 0;
            data.end = 0;
            data.terminator = Value::NONE;
            data.first_phi = Value::NONE;
            data.origin = block;
        }
    }

    for position in 0..numbering.old.len() {
        renumber_operands(graph, numbering.old[position], &mut numbering)?;
    }
    renumber_slots(graph, &numbering, scratch)?;
    if DEBUGS && graph.annotations.is_some() {
        annotate(graph, &numbering, &placed_notes, scratch)?;
    }
    if INSPECTS && options.observer.is_some() {
        let origins = scratch.generated(numbering.old.len(), |position| {
            graph.origin(numbering.old[position])
        })?;
        options.tell(Event::Renumbered(origins));
    }

    let insts = scratch.generated(numbering.old.len(), |position| {
        graph.inst(numbering.old[position])
    })?;
    graph.insts.truncate(0);
    insts
        .iter()
        .try_for_each(|&inst| graph.push(inst).map(drop))
}

fn renumber_operands(
    graph: &mut Graph<'_, '_>,
    value: Value,
    numbering: &mut Numbering<'_>,
) -> Result {
    let inst = graph.inst(value);
    for position in 0..graph.operands(&inst).len() {
        let operand = numbering.used(graph, graph.operands(&inst)[position])?;
        graph.operands_mut(value)[position] = operand;
    }
    let edges = match inst.opcode() {
        Opcode::Switch => Span(inst.detail()),
        Opcode::Phi => {
            graph.update_phi(value, |phi| phi.next = numbering.get(phi.next));
            inst.as_phi().incoming
        }
        _ => return Ok(()),
    };
    for position in 0..graph.edges[edges].len() {
        let input = numbering.used(graph, graph.edges[edges][position].value)?;
        graph.edges[edges][position].value = input;
    }
    Ok(())
}

/// Drops the slots that no instruction names.
fn renumber_slots(
    graph: &mut Graph<'_, '_>,
    numbering: &Numbering<'_>,
    scratch: Region<'_>,
) -> Result {
    use Opcode::*;
    let new = scratch.filled(graph.slots.len(), Slot::NONE)?;
    let old = graph.slots.to_slice(scratch)?;
    graph.slots.truncate(0);
    for value in numbering.old.iter() {
        let inst = graph.inst(value);
        if matches!(inst.opcode(), SlotAddress | LifetimeStart | LifetimeEnd) {
            let slot = inst.detail() as usize;
            if new[slot] == Slot::NONE {
                new[slot] = Slot(graph.slots.push(old[slot])?);
            }
            graph.insts[value.index()].set_detail(new[slot].0);
        }
    }
    Ok(())
}

/// Writes the annotations again, with the new numbers.
fn annotate(
    graph: &mut Graph<'_, '_>,
    numbering: &Numbering<'_>,
    placed_notes: &List<'_, Note>,
    scratch: Region<'_>,
) -> Result {
    let lost = fault!(Internal, "the annotations are lost");
    let mut annotations = List::new(scratch);
    let sources = scratch.filled(graph.value_count(), NO_SOURCE)?;
    let sites = scratch.filled(numbering.old.len(), u32::MAX)?;
    let given = graph.annotations.get().ok_or(lost)?;
    let mut run = (0, NO_SOURCE);
    for (position, annotation) in (0..).zip(given.iter()) {
        match annotation {
            Annotation::Source { first, source } => {
                let ended = sources.get_mut(run.0..first.index()).unwrap_or_default();
                ended.fill(run.1);
                run = (first.index(), source);
            }
            Annotation::Site { value, .. } => {
                if let Some(site) = sites.get_mut(numbering.get(value).index()) {
                    *site = position;
                }
            }
            // A variable that stays in its slot, if that is left.
            Annotation::Note(note) if note.before == Value::NONE => {
                let value = numbering.get(note.value);
                if value != Value::NONE {
                    annotations.push(Annotation::Note(Note { value, ..note }))?;
                }
            }
            _ => {}
        }
    }
    sources.get_mut(run.0..).unwrap_or_default().fill(run.1);

    let mut current = NO_SOURCE;
    for (first, &site) in (0..).map(Value).zip(&*sites) {
        let origin = graph.origin(numbering.old[first.index()]);
        let source = *sources.get(origin.index()).unwrap_or(&NO_SOURCE);
        if core::mem::replace(&mut current, source) != source {
            annotations.push(Annotation::Source { first, source })?;
        }
        if let Some(mut site) = given.get(site as usize).copied() {
            if let Annotation::Site { value, .. } = &mut site {
                *value = first;
            }
            annotations.push(site)?;
        }
    }
    for note in placed_notes.iter() {
        let value = numbering.get(note.value);
        annotations.push(Annotation::Note(Note { value, ..note }))?;
    }

    let list = graph.annotations.get_mut().ok_or(lost)?;
    list.truncate(0);
    (annotations.iter()).try_for_each(|annotation| list.push(annotation).map(drop))
}
