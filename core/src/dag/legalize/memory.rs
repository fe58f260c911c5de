//! Loads and stores of illegal types and at too little alignment. No byte outside the value is ever
//! touched.

use super::masked::{access_part, first_lanes};
use super::promote::rejoin;
use super::repack::repack;
use crate::dag::{Dag, Node, Val, memory_aux};
use crate::ir::{Access, Extension, Opcode, Type};
use crate::support::{TUNES, low_mask};
use crate::target::legality::{Layout, Legality};
use crate::{limits, nest};
use Opcode::*;

/// An address with what is known of it, and an offset from it.
#[derive(Clone, Copy)]
struct Place {
    address: Val,
    access: Access,
    offset: u32,
}

impl Place {
    fn of(node: &Node) -> Self {
        Self {
            address: node.args[0],
            access: node.access(),
            offset: 0,
        }
    }

    fn plus(self, bytes: u32) -> Self {
        Self {
            offset: self.offset + bytes,
            ..self
        }
    }

    fn allows(self, legality: &Legality, ty: Type) -> bool {
        legality.allows_alignment(ty, self.access.at_offset(self.offset).alignment())
    }

    /// The widest integer of at most `bytes` bytes that one access here can move.
    fn piece(self, legality: &Legality, bytes: u32) -> Type {
        let fits = |ty: &Type| {
            ty.bytes() <= bytes.min(legality.limb().bytes()) && self.allows(legality, *ty)
        };
        [Type::I64, Type::I32, Type::I16]
            .into_iter()
            .find(fits)
            .unwrap_or(Type::I8)
    }

    fn load(self, dag: &mut Dag, ty: Type) -> Val {
        dag.load(ty, self.address, self.offset, self.access)
    }

    fn store(self, dag: &mut Dag, value: Val) {
        dag.store(value, self.address, self.offset, self.access);
    }

    /// Loads `bytes` bytes into the low end of the legal integer `ty`, with zeros above.
    fn load_bytes(self, dag: &mut Dag, ty: Type, bytes: u32) -> Val {
        let mut value = Val::NONE;
        let mut done = 0;
        while done < bytes {
            let piece = self.plus(done).piece(dag.legality, bytes - done);
            let (address, aux) = self.plus(done).operands(dag, piece);
            let loaded = dag.make(
                if piece == ty { Load } else { LoadZExt },
                ty,
                &[address],
                aux,
            );
            value = if done == 0 {
                loaded
            } else {
                nest!(dag.or(value, dag.shl(loaded, 8 * done)))
            };
            done += piece.bytes();
        }
        value
    }

    /// Stores the low `bytes` bytes of a legal integer.
    fn store_bytes(self, dag: &mut Dag, value: Val, bytes: u32) {
        let mut done = 0;
        while done < bytes {
            let piece = self.plus(done).piece(dag.legality, bytes - done);
            let (address, aux) = self.plus(done).operands(dag, piece);
            let shifted = if TUNES && let Some(bits) = bit_field(dag, value, 8 * done, piece.bits())
            {
                bits
            } else if done == 0 {
                value
            } else {
                dag.lshr(value, 8 * done)
            };
            dag.make(
                if piece == dag.ty(value) {
                    Store
                } else {
                    StoreTrunc
                },
                Type::VOID,
                &[address, shifted],
                aux,
            );
            done += piece.bytes();
        }
    }

    /// Loads or stores the first `bytes` bytes of `vector`.
    fn masked(self, dag: &mut Dag, opcode: Opcode, vector: Val, bytes: u32) -> Val {
        let ty = dag.ty(vector);
        let mask = first_lanes(dag, ty, bytes / ty.lane().bytes());
        let (address, _) = self.operands(dag, ty);
        access_part(
            dag,
            opcode,
            [address, mask, vector],
            self.access.at_offset(self.offset),
        )
    }

    fn operands(self, dag: &mut Dag, memory_type: Type) -> (Val, u64) {
        let address = if self.offset == 0 {
            self.address
        } else {
            dag.field(self.address, self.offset.into())
        };
        (
            address,
            memory_aux(memory_type, self.access.at_offset(self.offset)),
        )
    }
}

/// A value whose low `bits` bits are those of `value` from `start` on, if that takes no shift. So an
/// unaligned copy does not join its bytes only to split them again.
fn bit_field(dag: &mut Dag, mut value: Val, start: u32, bits: u32) -> Option<Val> {
    if let Some(number) = dag.number(value) {
        return Some(dag.constant(dag.ty(value), number >> start & low_mask(bits)));
    }
    for _ in 0..8 {
        let Some([low, high, _]) = dag.matches(value, Or) else {
            break;
        };
        let [shifted, amount, _] = dag.matches(high, Shl)?;
        let amount = dag
            .number(amount)
            .filter(|&amount| amount < dag.ty(value).bits().into())? as u32;
        if amount == start && dag.width(low) <= start {
            return Some(shifted);
        }
        (amount >= start + bits).then_some(())?;
        value = low;
    }
    (start == 0).then_some(value)
}

/// How a vector goes to and from memory.
enum Route {
    /// Its bits move together as this type.
    Packed(Type),
    Lanes,
    Parts(Layout),
}

fn route(legality: &Legality, ty: Type, access: Access) -> Route {
    let layout = legality.layout(ty);
    let has_own_lanes = cfg!(feature = "simd")
        && layout.part.is_vector()
        && layout.part.lane_bits() == ty.lane_bits();
    let fills_its_parts = has_own_lanes && ty.bytes().is_multiple_of(layout.part.bytes());
    match ty.lane_bits() % 8 {
        // A volatile access must stay in as few pieces as it can. Moving it lane by lane would
        // split it, and a masked access would read more than it.
        _ if access.is_volatile() && !fills_its_parts && ty.bits() <= limits::INTEGER_BITS => {
            Route::Packed(Type::from_raw(ty.bits()))
        }
        0 if has_own_lanes => Route::Parts(layout),
        0 => Route::Lanes,
        _ if ty.bits() <= limits::INTEGER_BITS => Route::Packed(Type::from_raw(ty.bits())),
        _ => Route::Packed(Type::I8.with_lanes(ty.bytes())),
    }
}

/// A packed vector as its carrier, or the reverse.
fn convert(dag: &mut Dag, value: Val, to: Type) -> Val {
    let has_whole_bytes = [dag.ty(value), to]
        .iter()
        .all(|ty| ty.lane_bits().is_multiple_of(8));
    if has_whole_bytes && dag.ty(value).bits() == to.bits() {
        dag.bitcast(to, value)
    } else {
        repack(dag, value, to)
    }
}

/// The vector as wide as `part` whose lane is the next piece to move, when `done` of `bytes` bytes
/// have been.
fn piece_view(legality: &Legality, part: Type, done: u32, bytes: u32) -> Type {
    let size = 1 << (bytes - done).min(legality.limb().bytes()).ilog2();
    let view = Type::from_raw(8 * size).with_lanes(part.bytes() / size);
    if size > part.lane().bytes() && done.is_multiple_of(size) && legality.is_legal_type(view) {
        view
    } else {
        part
    }
}

pub fn load(dag: &mut Dag, node: &Node) -> Option<Val> {
    let place = Place::of(node);
    let ty = node.ty;
    let memory_type = node.memory_type();
    let legality = dag.legality;
    if ty.is_vector() {
        return load_vector(dag, place, ty);
    }
    if ty.is_float() {
        let bits = place.load(dag, ty.as_int());
        return Some(dag.bitcast(ty, bits));
    }
    if node.opcode == LoadSExt {
        let unsigned = dag.make(LoadZExt, ty, &[place.address], node.aux);
        return Some(dag.make(SExtInReg, ty, &[unsigned], memory_type.bits().into()));
    }
    if legality.is_legal_type(ty) && place.allows(legality, memory_type) {
        let narrow =
            (ty != Type::I32 && node.opcode == LoadZExt).then(|| place.load(dag, memory_type))?;
        return Some(dag.cast(ZExt, ty, narrow));
    }
    let part = legality.layout(ty).part;
    Some(dag.join(ty, &mut |dag, index| {
        let offset = index * part.bytes();
        place
            .plus(offset)
            .load_bytes(dag, part, (memory_type.bytes() - offset).min(part.bytes()))
    }))
}

fn load_vector(dag: &mut Dag, place: Place, ty: Type) -> Option<Val> {
    let legality = dag.legality;
    Some(match route(legality, ty, place.access) {
        Route::Packed(carrier) => {
            let packed = place.load(dag, carrier);
            convert(dag, packed, ty)
        }
        Route::Lanes => dag.build_vector(ty, &mut |dag, lane| {
            place.plus(lane * ty.lane().bytes()).load(dag, ty.lane())
        }),
        Route::Parts(Layout { part, .. }) => dag.join(ty, &mut |dag, index| {
            let place = place.plus(index * part.bytes());
            let bytes = (ty.bytes() - place.offset).min(part.bytes());
            if bytes == part.bytes() && part != ty {
                return place.load(dag, part);
            }
            let mut vector = dag.undef(part);
            let mut done = 0;
            if legality.description.masks_short_vectors {
                return place.masked(dag, MaskedLoad, vector, bytes);
            }
            while done < bytes {
                let view = piece_view(legality, part, done, bytes);
                let piece = place.plus(done).load(dag, view.lane());
                vector = nest!(dag.set_lane(
                    dag.bitcast(view, vector),
                    piece,
                    done / view.lane().bytes()
                ));
                done += view.lane().bytes();
            }
            dag.bitcast(part, vector)
        }),
    })
}

pub fn store(dag: &mut Dag, node: &Node) -> Option<Val> {
    let place = Place::of(node);
    let value = node.args[1];
    let memory_type = node.memory_type();
    let legality = dag.legality;
    let ty = dag.ty(value);
    let Layout { part, count } = legality.layout(ty);
    if ty.is_vector() {
        store_vector(dag, place, value);
    } else if ty.is_float() {
        let bits = if part.is_int() {
            rejoin(dag, value, ty.as_int())
        } else {
            dag.to_bits(value)
        };
        place.store(dag, bits);
    } else if part == ty && place.allows(legality, memory_type) {
        let narrow = (ty != Type::I32 && node.opcode == StoreTrunc)
            .then(|| dag.cast(Trunc, Type::I32, value))?;
        place.store_bytes(dag, narrow, memory_type.bytes());
    } else {
        let extension = if ty.bits().is_multiple_of(8) {
            Extension::Any
        } else {
            Extension::Zero
        };
        for index in 0..count {
            let offset = index * part.bytes();
            let value = dag.extended_part(value, index, extension);
            place.plus(offset).store_bytes(
                dag,
                value,
                (memory_type.bytes() - offset).min(part.bytes()),
            );
        }
    }
    Some(Val::NONE)
}

fn store_vector(dag: &mut Dag, place: Place, value: Val) {
    let ty = dag.ty(value);
    let legality = dag.legality;
    match route(legality, ty, place.access) {
        Route::Packed(carrier) => {
            let packed = convert(dag, value, carrier);
            place.store(dag, packed);
        }
        Route::Lanes => (0..ty.lanes()).for_each(|lane| {
            let scalar = dag.lane(value, lane);
            place.plus(lane * ty.lane().bytes()).store(dag, scalar);
        }),
        Route::Parts(Layout { part, count }) => (0..count).for_each(|index| {
            let place = place.plus(index * part.bytes());
            let vector = dag.part(value, index);
            let bytes = (ty.bytes() - place.offset).min(part.bytes());
            let mut done = 0;
            if bytes == part.bytes() && part != ty {
                return place.store(dag, vector);
            }
            if legality.description.masks_short_vectors {
                place.masked(dag, MaskedStore, vector, bytes);
                return;
            }
            while done < bytes {
                let view = piece_view(legality, part, done, bytes);
                let piece = nest!(dag.lane(dag.bitcast(view, vector), done / view.lane().bytes()));
                place.plus(done).store(dag, piece);
                done += view.lane().bytes();
            }
        }),
    }
}

/// A new stack slot with room and alignment for a `ty`, and the access to it.
pub fn slot_for(dag: &mut Dag, ty: Type) -> (Val, Access) {
    let alignment = dag.legality.layout(ty).part.bytes();
    (
        dag.temporary(ty.bytes().next_multiple_of(alignment.max(1)), alignment),
        Access::aligned(alignment),
    )
}

/// A new stack slot that holds `value`, and the access to it.
pub fn spill(dag: &mut Dag, value: Val) -> (Val, Access) {
    let (slot, access) = slot_for(dag, dag.ty(value));
    dag.store(value, slot, 0, access);
    (slot, access)
}
