//! Splits the short copies and fills of slots into loads and stores, so that the slots can become
//! values.
//!
//! Each slot has *cuts*: the offsets at which any access to it starts or ends. A copy is divided at
//! the cuts of both its sides, so that each part matches a field. A slot with a copy that cannot be
//! split stays in memory.

use super::graph::Graph;
use crate::arena::Region;
use crate::error::Result;
use crate::ir::analysis::Cfg;
use crate::ir::{Access, Inst, Opcode, Slot, Type, Value};
use crate::support::low_mask;

/// The largest slot whose copies are split. It has a bit of a word for each byte.
const MOST_BYTES: u32 = 64;

/// Afterwards, a slot that `qualifies` has only loads and stores.
pub(super) fn split(
    graph: &mut Graph<'_, '_>,
    cfg: &Cfg<'_>,
    qualifies: &mut [bool],
    scratch: Region<'_>,
) -> Result {
    let mut copies = crate::arena::List::new(scratch);
    let cuts = scratch.filled(qualifies.len(), 0u64)?;
    for &block in cfg.order {
        let mut cursor = graph.cursor(block);
        while let Some((value, &inst)) = cursor.next(graph) {
            let is_copy = !matches!(inst.opcode(), Opcode::Load | Opcode::Store);
            let mut has_slot = false;
            for position in 0..2 {
                let Some((slot, start, bytes)) = side(graph, &inst, position) else {
                    continue;
                };
                cuts[slot.index()] |= 1u64.unbounded_shl(start) | 1u64.unbounded_shl(start + bytes);
                has_slot = true;
                let is_splittable = || {
                    graph.slots[slot.index()].size <= MOST_BYTES
                        && (inst.opcode() != Opcode::MemSet || filler(graph, &inst).is_some())
                };
                qualifies[slot.index()] &= !is_copy || is_splittable();
            }
            if is_copy && has_slot {
                copies.push(value)?;
            }
        }
    }
    for value in copies.iter() {
        let inst = graph.inst(value);
        let mut own_cuts = 0;
        let mut length = None;
        for position in 0..2 {
            if let Some((slot, start, bytes)) = side(graph, &inst, position)
                && qualifies[slot.index()]
            {
                own_cuts |= cuts[slot.index()].unbounded_shr(start);
                length = Some(bytes);
            }
        }
        if let Some(length) = length {
            scratch.burn(length as usize)?;
            expand(graph, value, own_cuts & low_mask(length), length);
            graph.status?;
        }
    }
    Ok(())
}

/// The slot, the offset and the length that `inst` accesses through its operand at `position`.
fn side(graph: &Graph<'_, '_>, inst: &Inst, position: usize) -> Option<(Slot, u32, u32)> {
    let place = graph.place_of(inst, position)?;
    let slot = graph.slot_around(&place)?;
    Some((slot, place.offset as u32, place.bytes as u32))
}

/// The byte of a fill in every byte of a word, if it is a fill with a constant.
fn filler(graph: &Graph<'_, '_>, fill: &Inst) -> Option<u64> {
    (fill.opcode() == Opcode::MemSet).then_some(())?;
    Some(graph.number(graph.operands(fill)[1])? * (u64::MAX / 0xFF))
}

/// Replaces the copy or fill `value` of `length` bytes. All loads come before all stores, since the
/// two sides may overlap.
fn expand(graph: &mut Graph<'_, '_>, value: Value, cuts: u64, length: u32) {
    let inst = graph.inst(value);
    let (to, from) = (graph.operands(&inst)[0], graph.operands(&inst)[1]);
    let access = Access(inst.detail()).without_inline().without_read_only();
    let mut first_store = value;
    let mut offset = 0;
    while offset < length {
        let field = (cuts >> offset & !1).trailing_zeros().min(length - offset);
        // A field of eight bytes is likely one number, even on a 32-bit target.
        let widest = if field == 8 {
            8
        } else {
            graph.machine.word.bytes()
        };
        let bytes = 1
            << field
                .min(widest)
                .ilog2()
                .min(offset.trailing_zeros().max(2));
        let ty = Type::from_raw(8 * bytes);
        let detail = access.at_offset(offset).0;
        let part = match filler(graph, &inst) {
            Some(bits) => graph.constant(ty, bits),
            None => {
                let address = field_address(graph, from, offset, first_store);
                let load = Inst::with_operands(Opcode::Load, ty, &[address], detail);
                graph.insert(load, first_store)
            }
        };
        let address = field_address(graph, to, offset, first_store);
        let store = Inst::with_operands(Opcode::Store, Type::VOID, &[address, part], detail);
        let store = graph.insert(store, value);
        if offset == 0 {
            first_store = store;
        }
        offset += bytes;
    }
    graph.remove(value);
}

/// `pointer + offset`. Within a slot it is one step from the slot's address, so that it stays
/// within reach of the alias analysis.
fn field_address(graph: &mut Graph<'_, '_>, pointer: Value, offset: u32, before: Value) -> Value {
    let place = graph.place_at(pointer);
    let (base, offset) = match graph.slot_around(&place) {
        Some(_) => (place.base, place.offset + u64::from(offset)),
        None => (pointer, offset.into()),
    };
    if offset == 0 {
        return base;
    }
    let operands = [base, graph.constant(graph.machine.word, offset)];
    let ty = graph.type_of(base);
    let sum = Inst::with_operands(Opcode::PtrAdd, ty, &operands, Inst::NO_WRAP | 1);
    graph.insert(sum, before)
}
