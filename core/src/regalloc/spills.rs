//! After the walk: decides where each evicted value is saved, and packs the slots.

use super::critical_edges::Route;
use super::walk::Walk;
use super::{Action, Allocation, Home};
use crate::arena::{Region, Vec};
use crate::error::Result;
use crate::ir::SlotRisk;
use crate::lower::frame::pack_slots;
use crate::mir::{ENTRY_FREQUENCY, EdgeId, SlotUse, VReg};

/// A store in the coldest block still takes bytes.
const LEAST_COST: u32 = ENTRY_FREQUENCY / 8;
const NO_SLOT: u32 = u32::MAX;

pub(super) fn assign<'m>(
    walk: Walk<'_, '_, 'm, '_>,
    starts: &'m [u32],
    routes: &'m mut [Route],
    region: Region<'m>,
    scratch: Region<'_>,
) -> Result<Allocation<'m>> {
    let Walk { function, mut liveness, edits, settings, used, parking_places, .. } = walk;
    let (graph, values) = (&function.graph, (0..liveness.value_count() as u32).map(VReg));

    // The weights have served: they now hold the cost of a value's spills, and the slot of a web.
    values.clone().for_each(|value| (liveness[value].use_weight, liveness[value].call_weight) = (0, NO_SLOT));
    let frequencies = graph
        .block_ids()
        .map(|block| graph.block(block).frequency)
        .chain(graph.edges.iter().map(|edge| edge.frequency));
    let (mut slots, mut widest) = (Vec::new(scratch), 0);
    for (frequency, range) in frequencies.zip(starts.windows(2)) {
        for edit in (range[0]..range[1]).map(|index| edits[index as usize]) {
            let bytes = u32::from(settings.registers.class(liveness[edit.value].class).bytes);
            match edit.action {
                Action::Spill(_) => {
                    liveness[edit.value].use_weight =
                        liveness[edit.value].use_weight.saturating_add(frequency.max(LEAST_COST))
                }
                Action::Load(_) | Action::Store(_) if !function.is_constant(edit.value) => {}
                Action::Park(..) => {
                    widest = widest.max(bytes);
                    continue;
                }
                _ => continue,
            }
            let web = liveness[edit.value].web;
            if liveness[web].call_weight == NO_SLOT {
                liveness[web].call_weight = slots.len() as u32;
                slots.push(SlotUse { size: bytes, alignment: bytes, from: u32::MAX, to: 0, risk: SlotRisk::None })?;
            }
        }
    }
    for value in values.clone() {
        if let Some(slot) = slots.get_mut(liveness[liveness[value].web].call_weight as usize) {
            (slot.from, slot.to) = (slot.from.min(liveness[value].hull.start), slot.to.max(liveness[value].hull.end));
        }
    }
    // An edge writes parameters' slots before it has read all its arguments, so both count as live throughout.
    for (edge, data) in (0..).map(EdgeId).zip(graph.edges.iter()) {
        let end = graph.block(data.from).end;
        for (param, _) in function.bindings(edge) {
            if let Some(slot) = slots.get_mut(liveness[liveness[param].web].call_weight as usize) {
                (slot.from, slot.to) = (slot.from.min(end), slot.to.max(end));
            }
        }
    }
    let (offsets, size) = pack_slots(&slots, !function.needs.attributes.calls_returns_twice, scratch)?;

    let homes = region.generated(liveness.value_count(), |index| {
        let data = &liveness[VReg(index as u32)];
        let Some(&offset) = offsets.get(liveness[data.web].call_weight as usize) else { return Home(0) };
        let at_definition = graph.block(liveness.block_at(function, data.hull.start)).frequency;
        Home(offset | if data.use_weight >= at_definition { Home::AT_DEFINITION } else { 0 })
    })?;
    let parking = (size.next_multiple_of(widest.max(1)), widest);
    Ok(Allocation { edits, starts, homes, routes, parking, spill_bytes: parking.0 + widest * parking_places, used })
}
