//! Merges accesses to neighbouring bytes into one wider access.
//!
//! Portable code reads and writes its numbers a byte at a time, in either order, and fills a struct
//! a field at a time. These combines run only while the DAG is first built, so they never undo the
//! legalizer's splitting of an access.

use crate::dag::{Dag, Node, Val, memory_aux};
use crate::ir::{Effect, Extension, Opcode, Type};
use crate::support::{low_mask, sign_extend};
use Opcode::*;

const MOST_BYTES: usize = 8;
/// How many nodes back the earlier stores are looked for.
const WINDOW: usize = 48;

/// Some bytes in memory, and where they lie in a number.
#[derive(Clone, Copy)]
struct Piece {
    /// The load or the store.
    access: Val,
    offset: i64,
    bytes: u32,
    /// The position of its lowest bit in the number.
    shift: u32,
}

type Pieces = heapless::Vec<Piece, MOST_BYTES>;

/// Pieces that lie side by side in memory.
#[derive(Clone, Copy)]
struct Run {
    lowest: Piece,
    bytes: u32,
}

impl Run {
    fn of(pieces: &[Piece]) -> Option<Self> {
        let lowest = *pieces.iter().min_by_key(|piece| piece.offset)?;
        let bytes: u32 = pieces.iter().map(|piece| piece.bytes).sum();
        let mut covered = 0u64;
        for piece in pieces {
            let start = u32::try_from(piece.offset.checked_sub(lowest.offset)?).ok()?;
            covered |= low_mask(piece.bytes).checked_shl(start)?;
        }
        let is_whole =
            bytes.is_power_of_two() && bytes as usize <= MOST_BYTES && covered == low_mask(bytes);
        is_whole.then_some(Self { lowest, bytes })
    }

    fn ty(self) -> Type {
        Type::from_raw(8 * self.bytes)
    }

    /// The position of the first bit of `piece`, if the run is read as a little-endian number.
    fn position_of(self, piece: &Piece) -> u32 {
        8 * (piece.offset - self.lowest.offset) as u32
    }

    /// The lowest bit of the number that `pieces` hold, and whether they hold its bytes in reverse.
    fn order(self, pieces: &[Piece]) -> Option<(u32, bool)> {
        let least = pieces.iter().map(|piece| piece.shift).min()?;
        let is_little = |piece: &Piece| piece.shift - least == self.position_of(piece);
        let is_big = |piece: &Piece| {
            piece.bytes == 1
                && piece.shift - least + self.position_of(piece) == 8 * (self.bytes - 1)
        };
        if pieces.iter().all(is_little) {
            Some((least, false))
        } else {
            // Two bytes are left alone: they may be the first of four.
            (self.bytes > 2 && pieces.iter().all(is_big)).then_some((least, true))
        }
    }
}

impl Dag<'_> {
    /// One load, if `node` is the `Or` of narrow loads that are shifted into their places.
    #[inline(never)]
    pub(super) fn merge_loads(&mut self, node: &Node) -> Option<Val> {
        let mut waiting = heapless::Vec::<Val, MOST_BYTES>::from_slice(&node.args[..2]).ok()?;
        let mut pieces = Pieces::new();
        let mut place = None;
        while let Some(value) = waiting.pop() {
            if let Some([left, right, _]) = self.matches(value, Or) {
                waiting.extend_from_slice(&[left, right]).ok()?;
                continue;
            }
            let (value, shift) = self.matches_with_number(value, Shl).unwrap_or((value, 0));
            let access = self
                .matches(value, ZExt)
                .map_or(value, |[narrow, ..]| narrow);
            let access = self.without_join(access);
            let load = self.node(access);
            let is_plain = matches!(load.opcode, Load | LoadZExt) && load.chain == self.chain;
            (is_plain && self.ty(access) == load.ty).then_some(())?;
            pieces
                .push(self.piece(access, load, shift.try_into().ok()?, &mut place)?)
                .ok()?;
        }
        let run = Run::of(&pieces).filter(|run| run.ty().bits() <= node.ty.bits())?;
        let (0, is_reversed) = run.order(&pieces)? else {
            return None;
        };
        let first = self.node(run.lowest.access);
        let ty = self.legality.container(run.ty());
        let opcode = if ty == run.ty() { Load } else { LoadZExt };
        let wide = Node::new(
            opcode,
            ty,
            &first.args[..1],
            memory_aux(run.ty(), first.access()),
        );
        self.can_merge(&wide, is_reversed).then(|| {
            let loaded = self.intern(&wide, false);
            let number = if is_reversed {
                self.unary(BSwap, loaded)
            } else {
                loaded
            };
            self.resize(number, node.ty, Extension::Zero)
        })
    }

    /// Widens the store `node` over the stores just before it, and drops those, if all are of
    /// constants or of parts of one number.
    #[inline(never)]
    pub(super) fn merge_stores(&mut self, node: &mut Node) -> Option<()> {
        let mut place = None;
        let (number, shift) = self.stored_bits(node)?;
        let mut pieces = Pieces::new();
        pieces
            .push(self.piece(Val::NONE, node, shift, &mut place)?)
            .ok()?;
        for index in (self.len().saturating_sub(WINDOW)..self.len()).rev() {
            let access = Val::new(index, 0);
            let earlier = self.node(access);
            if !earlier.is_ordered() && earlier.opcode.effect() != Effect::Reads {
                continue;
            }
            let piece = self
                .stored_bits(earlier)
                .filter(|&(other, _)| other == number)
                .and_then(|(_, shift)| self.piece(access, earlier, shift, &mut place));
            if piece.is_none_or(|piece| pieces.push(piece).is_err()) {
                break;
            }
        }
        let (count, wide) = (2..=pieces.len())
            .rev()
            .find_map(|count| Some((count, self.wide_store(node, &pieces[..count], number)?)))?;
        for piece in &pieces[1..count] {
            self.current.nodes[piece.access.index()] = Node::NOP;
        }
        *node = wide;
        Some(())
    }

    /// One store for all `pieces`, the first of which is `last`. They are of `number`, or else constants.
    fn wide_store(&mut self, last: &Node, pieces: &[Piece], number: Option<Val>) -> Option<Node> {
        let run = Run::of(pieces)?;
        let store_of = |dag: &Self, piece: &Piece| {
            if piece.access == Val::NONE {
                *last
            } else {
                *dag.node(piece.access)
            }
        };
        let first = store_of(self, &run.lowest);
        let ty = self.legality.container(run.ty());
        let mut is_reversed = false;
        let value = match number {
            Some(number) => {
                let shift;
                (shift, is_reversed) = run.order(pieces)?;
                (!is_reversed || self.selects(BSwap, ty)).then_some(())?;
                let shifted = self.lshr(number, shift);
                let value = self.resize(shifted, ty, Extension::Any);
                if is_reversed {
                    self.unary(BSwap, value)
                } else {
                    value
                }
            }
            None => {
                let mut bits = 0;
                for piece in pieces {
                    let own =
                        self.number(store_of(self, piece).args[1])? & low_mask(8 * piece.bytes);
                    bits |= own << run.position_of(piece);
                }
                // A longer constant costs more to make than a store does.
                (run.bytes <= 4 || sign_extend(bits, 32) as u64 == bits).then_some(())?;
                self.constant(ty, bits)
            }
        };
        let opcode = if ty == run.ty() { Store } else { StoreTrunc };
        let wide = Node::new(
            opcode,
            Type::VOID,
            &[first.args[0], value],
            memory_aux(run.ty(), first.access()),
        );
        self.can_merge(&wide, is_reversed).then_some(wide)
    }

    fn can_merge(&self, wide: &Node, is_reversed: bool) -> bool {
        let ty = wide.memory_type();
        ty.bits() <= self.legality.limb().bits()
            && self
                .legality
                .allows_alignment(ty, wide.access().alignment())
            && self.is_legal(wide)
            && (!is_reversed || self.selects(BSwap, ty))
    }

    /// The number whose bits `store` writes, and the lowest of those. It is `None` for a constant.
    fn stored_bits(&self, store: &Node) -> Option<(Option<Val>, u32)> {
        matches!(store.opcode, Store | StoreTrunc).then_some(())?;
        let value = store.args[1];
        let value = self.without_join(self.matches(value, Trunc).map_or(value, |[wide, ..]| wide));
        if !self.ty(value).is_int()
            || self.ty(value).is_vector()
            || !self.legality.is_legal_type(self.ty(value))
        {
            return None;
        }
        if self.is_constant(value) {
            // Blinding leaves single bytes as they are, so they must not be put together.
            return (!self.is_blinded).then_some((None, 0));
        }
        let shifted = self
            .matches_with_number(value, LShr)
            .or_else(|| self.matches_with_number(value, AShr));
        let (number, shift) = shifted.unwrap_or((value, 0));
        let end = shift.checked_add(store.memory_type().bits().into())?;
        (end <= self.ty(number).bits().into()).then_some((Some(number), shift as u32))
    }

    /// What `node` moves, if its address has the base in `place`. The first piece sets that.
    fn piece(
        &self,
        access: Val,
        node: &Node,
        shift: u32,
        place: &mut Option<Base>,
    ) -> Option<Piece> {
        let ty = node.memory_type();
        let address = self.node(node.args[0]);
        let (base, offset) = match self.matches_with_number(node.args[0], Add) {
            Some((base, offset)) => (Base::Value(base), sign_extend(offset, address.ty.bits())),
            None if address.opcode == Global => (
                Base::Symbol(address.detail()),
                address.symbol_offset().into(),
            ),
            None => (Base::Value(node.args[0]), 0),
        };
        let is_plain =
            matches!(ty, Type::I8 | Type::I16 | Type::I32) && !node.access().is_volatile();
        (is_plain && shift < 64 && *place.get_or_insert(base) == base).then_some(Piece {
            access,
            offset,
            bytes: ty.bytes(),
            shift,
        })
    }

    /// The register that holds a narrow integer.
    fn without_join(&self, value: Val) -> Val {
        let node = self.node(value);
        match (node.opcode, node.inline_operands()) {
            (Join, &[part]) => part,
            _ => value,
        }
    }
}

/// What an address adds its offset to.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Base {
    Value(Val),
    Symbol(u32),
}
