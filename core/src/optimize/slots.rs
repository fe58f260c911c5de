//! Turns stack slots into values, with aggregates split into their fields.
//!
//! A slot qualifies if its address serves only loads and stores at constant offsets. Accesses that
//! overlap form a *piece*, and each piece becomes one of the builder's variables, which then get
//! their phis as in any other function. If the accesses of a piece differ in type, the value is
//! cast. If they differ in extent, as those of a union do, the piece is an integer whose bytes are
//! shifted in and out. A slot goes whole or not at all, so debug information never sees half of one.

use super::alias::Aliases;
use super::graph::Graph;
use super::{copies, notes};
use crate::arena::{List, Region};
use crate::error::Result;
use crate::ir::analysis::{Cfg, Dominators};
use crate::ir::annotations::{Extent, Note};
use crate::ir::variables::Variables;
use crate::ir::{Block, Inst, Opcode, Slot, Type, Value, Variable};
use crate::support::{DEBUGS, low_mask, sort_by_key};

/// The most variables of the source that one slot is described as.
const MOST_DESCRIPTIONS: usize = 4;

/// Some bytes of a slot, and the type that they are accessed or kept as.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Piece {
    slot: Slot,
    start: u32,
    end: u32,
    ty: Type,
}

impl Piece {
    fn key(&self) -> u64 {
        u64::from(self.slot.0) << 32 | u64::from(self.start)
    }
}

pub(super) fn promote(graph: &mut Graph<'_, '_>, cfg: &Cfg<'_>, scratch: Region<'_>) -> Result {
    let aliases = Aliases::new(graph, cfg, scratch)?;
    let qualifies = scratch.generated(aliases.slots.len(), |slot| {
        let usage = aliases.slots[slot];
        usage.is_accessed && !usage.escapes && !usage.is_indexed
    })?;
    if !qualifies.contains(&true) {
        return Ok(());
    }
    let mut slots = aliases.slots.iter().zip(&*qualifies);
    if slots.any(|(usage, &qualifies)| qualifies && usage.is_copied) {
        scratch.nested(|scratch| copies::split(graph, cfg, qualifies, scratch))?;
    }
    let pieces = find_pieces(graph, cfg, qualifies, scratch)?;

    let mut promoter = Promoter {
        qualifies,
        pieces,
        variables: Variables::new(scratch),
        described: described_slots(graph, scratch)?,
    };
    for piece in pieces {
        promoter.variables.declare(piece.ty)?;
    }
    for &block in cfg.order {
        promoter.variables.start_block();
        let mut cursor = graph.cursor(block);
        while let Some((value, &inst)) = cursor.next(graph) {
            promoter.rewrite(graph, block, value, &inst)?;
        }
    }
    bind_reads(graph, cfg, &mut promoter.variables, scratch)
}

/// Replaces each read of the `variables` by the value that reaches it.
pub(super) fn bind_reads(
    graph: &mut Graph<'_, '_>,
    cfg: &Cfg<'_>,
    variables: &mut Variables<'_>,
    scratch: Region<'_>,
) -> Result {
    graph.status?;
    if let Some(resolve) = variables.resolve {
        let dominators = Dominators::new(graph, cfg, scratch)?;
        resolve(variables, graph, cfg, &dominators, scratch)?;
    }
    graph.adopt_new_values()
}

/// The bytes of a slot that `inst` loads or stores, if it does and the slot `qualifies`.
#[cfg_attr(feature = "speed", inline(always))]
fn accessed(graph: &Graph<'_, '_>, inst: &Inst, qualifies: &[bool]) -> Option<Piece> {
    let ty = match inst.opcode() {
        Opcode::Load => inst.ty(),
        Opcode::Store => graph.type_of(inst.as_write().value),
        _ => return None,
    };
    let place = graph.place_of(inst, 0)?;
    let slot = graph.slot_around(&place)?;
    qualifies[slot.index()].then_some(Piece {
        slot,
        start: place.offset as u32,
        end: (place.offset + place.bytes) as u32,
        ty,
    })
}

/// The pieces of the slots, in order. A slot with bytes that no value can hold no longer
/// `qualifies`.
fn find_pieces<'s>(
    graph: &Graph<'_, '_>,
    cfg: &Cfg<'_>,
    qualifies: &mut [bool],
    scratch: Region<'s>,
) -> Result<&'s [Piece]> {
    let mut found = List::new(scratch);
    // Most accesses repeat the latest one of their slot, and need no sorting.
    let latest = scratch.filled(qualifies.len(), u32::MAX)?;
    for &block in cfg.order {
        let mut cursor = graph.cursor(block);
        while let Some((_, inst)) = cursor.next(graph) {
            if let Some(access) = accessed(graph, inst, qualifies) {
                let latest = &mut latest[access.slot.index()];
                if found.get(*latest as usize) != Some(&access) {
                    *latest = found.push(access)?;
                }
            }
        }
    }
    let pieces = found.to_slice(scratch)?;
    scratch.burn(pieces.len())?;
    sort_by_key(pieces, Piece::key);

    let mut count = 0;
    let mut next = 0;
    while let Some(&first) = pieces.get(next) {
        let mut piece = first;
        let mut is_uniform = true;
        let mut has_one_extent = true;
        let mut can_cast = true;
        while let Some(&access) = pieces.get(next)
            && access.slot == piece.slot
            && access.start < piece.end
        {
            has_one_extent &= (access.start, access.end) == (first.start, first.end);
            is_uniform &= has_one_extent && access.ty == first.ty;
            can_cast &= is_plain(access.ty);
            piece.end = piece.end.max(access.end);
            piece.ty = preferred(piece.ty, access.ty);
            next += 1;
        }
        if !has_one_extent {
            let bytes = piece.end - piece.start;
            can_cast &= matches!(bytes, 2 | 4 | 8);
            piece.ty = Type::from_raw(8 * bytes.min(8));
        }
        qualifies[piece.slot.index()] &= is_uniform || can_cast;
        pieces[count] = piece;
        count += 1;
    }
    Ok(&pieces[..count])
}

/// Whether a `ty` is just its bytes, so that casts lead to any other such type of its size.
pub(super) fn is_plain(ty: Type) -> bool {
    let bits = ty.lane_bits();
    bits >= 8 && bits.is_power_of_two() && (!ty.is_pointer() || ty == Type::PTR)
}

/// Of two types for one piece, that which its arithmetic is likelier to be in. Copies use integers.
fn preferred(one: Type, other: Type) -> Type {
    let rank = |ty: Type| (!ty.is_pointer() && !ty.is_scalar_int(), ty.raw());
    if rank(other) > rank(one) { other } else { one }
}

impl Graph<'_, '_> {
    /// The bytes of `value` as a `ty` of the same size. Both types are [plain](is_plain), or equal.
    pub fn reinterpret(&mut self, mut value: Value, ty: Type, before: Value) -> Value {
        let word = self.machine.word;
        let from = self.type_of(value);
        if from == ty {
            return value;
        }
        if from.is_pointer() {
            value = self.make(Opcode::PtrToInt, word, &[value], before);
        }
        let bits = ty.without_pointers(word);
        if from.without_pointers(word) != bits {
            value = self.make(Opcode::Bitcast, bits, &[value], before);
        }
        if ty.is_pointer() {
            value = self.make(Opcode::IntToPtr, ty, &[value], before);
        }
        value
    }

    /// The `ty` that starts `offset` bytes into the integer `whole`, which is wider.
    pub fn extract(&mut self, whole: Value, offset: u32, ty: Type, before: Value) -> Value {
        let shifted = self.with_constant(Opcode::LShr, whole, (8 * offset).into(), before);
        let narrow = Type::from_raw(8 * self.bytes_of(ty));
        let part = self.make(Opcode::Trunc, narrow, &[shifted], before);
        self.reinterpret(part, ty, before)
    }

    /// `whole` with the bytes of `part` in place of those from `offset` on.
    fn deposit(&mut self, whole: Value, offset: u32, part: Value, before: Value) -> Value {
        let ty = self.type_of(whole);
        let bits = self.bits_of(part);
        let part = self.reinterpret(part, Type::from_raw(bits), before);
        let part = self.make(Opcode::ZExt, ty, &[part], before);
        let part = self.with_constant(Opcode::Shl, part, (8 * offset).into(), before);
        let others = !(low_mask(bits) << (8 * offset));
        let rest = self.with_constant(Opcode::And, whole, others, before);
        self.make(Opcode::Or, ty, &[rest, part], before)
    }

    fn with_constant(&mut self, opcode: Opcode, left: Value, number: u64, before: Value) -> Value {
        let ty = self.type_of(left);
        let right = self.constant(ty, number);
        self.make(opcode, ty, &[left, right], before)
    }
}

/// The notes that say that a variable of the source lies in a slot, with those slots, in order.
fn described_slots<'s>(graph: &Graph<'_, '_>, scratch: Region<'s>) -> Result<&'s [(Slot, Note)]> {
    let Some(annotations) = graph.annotations.get() else {
        return Ok(&[]);
    };
    let mut found = List::new(scratch);
    for position in 0..annotations.len() as u32 {
        if let Some(note) = notes::at(graph, position)
            && note.before == Value::NONE
        {
            found.push((Slot(graph.inst(note.value).detail()), note))?;
        }
    }
    let described = found.to_slice(scratch)?;
    sort_by_key(described, |(slot, _)| slot.0.into());
    Ok(described)
}

struct Promoter<'s> {
    qualifies: &'s [bool],
    /// Each is kept in the variable of its position.
    pieces: &'s [Piece],
    variables: Variables<'s>,
    described: &'s [(Slot, Note)],
}

impl Promoter<'_> {
    fn rewrite(
        &mut self,
        graph: &mut Graph<'_, '_>,
        block: Block,
        value: Value,
        inst: &Inst,
    ) -> Result {
        let Some(access) = accessed(graph, inst, self.qualifies) else {
            return Ok(());
        };
        let position = (self.pieces).partition_point(|piece| piece.key() <= access.key()) - 1;
        let piece = self.pieces[position];
        let variable = Variable(position as u32);
        let is_whole = access.end - access.start == piece.end - piece.start;
        let offset = access.start - piece.start;
        let is_load = inst.opcode() == Opcode::Load;

        let mut held = Value::NONE;
        if is_load || !is_whole {
            held = self.variables.get(variable, block)?;
            // A read has no type of its own until it is bound.
            if access.ty != piece.ty {
                let read = held;
                held = graph.insert(Inst::undefined(piece.ty), value);
                graph.status?;
                graph.replace(held, read);
            }
        }
        if !is_load {
            let stored = inst.as_write().value;
            held = match is_whole {
                true => graph.reinterpret(stored, piece.ty, value),
                false => graph.deposit(held, offset, stored, value),
            };
            self.variables.set(variable, block, held)?;
        }
        if DEBUGS {
            self.describe(graph, piece, held, value)?;
        }
        if !is_load {
            graph.remove(value);
            return graph.status;
        }
        let loaded = match is_whole {
            true if access.ty == piece.ty => held,
            true => graph.reinterpret(held, access.ty, value),
            false => graph.extract(held, offset, access.ty, value),
        };
        graph.replace(value, loaded);
        graph.status
    }

    /// Says that the variables which lay in `piece` hold `value` from `before` on. A load says so
    /// too, since that is the first that is heard of a phi.
    fn describe(
        &self,
        graph: &mut Graph<'_, '_>,
        piece: Piece,
        value: Value,
        before: Value,
    ) -> Result {
        let first = (self.described).partition_point(|&(slot, _)| slot < piece.slot);
        let own = self.described[first..].iter();
        let own = own.take_while(|&&(slot, _)| slot == piece.slot);
        for &(_, note) in own.take(MOST_DESCRIPTIONS) {
            let bit = |byte: u32| note.extent.start.saturating_add(byte.saturating_mul(8));
            let mut extent = note.extent;
            if piece.end - piece.start != graph.slots[piece.slot.index()].size {
                extent = Extent {
                    start: bit(piece.start),
                    end: bit(piece.end).min(extent.end),
                };
            }
            if extent.start < extent.end {
                let tag = note.tag | Note::OUT_OF_SLOT;
                let note = Note {
                    extent,
                    value,
                    tag,
                    ..note
                };
                notes::insert(graph, note, before)?;
            }
        }
        Ok(())
    }
}
