//! Shuffles, as movements of bytes: by one instruction where one fits, and otherwise by the
//! butterfly networks.

use dagling_core::dag::{Dag, Node, Val};
use dagling_core::{Opcode, Type};

use super::network::{self, Control, MOST_BYTES, Network, Sources};
use super::{Special, in_lanes, rotate};

/// Where a byte of the result comes from: a vector, and a position in it.
type Origin<'f> = &'f dyn Fn(&Dag<'_>, u32) -> Option<(Val, u32)>;

pub fn lower(dag: &mut Dag<'_>, node: &Node) -> Option<Val> {
    let [a, b, _] = node.args;
    let ty = node.ty;
    let size = ty.lane().bytes();
    let length = ty.bytes();
    let origin = |dag: &Dag<'_>, byte: u32| {
        let position = dag.source_lane(node, byte / size)? * size + byte % size;
        Some((if position < length { a } else { b }, position % length))
            .filter(|&(vector, _)| !dag.is_undef(vector))
    };
    if let Some(result) = in_one_step(dag, ty, &origin) {
        return Some(result);
    }
    // A bit for each position that is read from `vector`, and for each that is written from it.
    let [[read_a, written_a], [read_b, _]] = [a, b].map(|vector| {
        let own = (0..length)
            .filter_map(|byte| Some((origin(dag, byte).filter(|from| from.0 == vector)?.1, byte)));
        own.fold([0u128; 2], |[read, written], (from, to)| {
            [read | 1 << from, written | 1 << to]
        })
    });
    if a == b || read_a & read_b == 0 {
        let merged = if a == b || read_b == 0 {
            a
        } else if read_a == 0 {
            b
        } else {
            mux(dag, ty, read_a, [a, b])
        };
        return permute(dag, ty, &|dag, byte| Some((merged, origin(dag, byte)?.1)));
    }
    let [a, b] = [a, b].map(|vector| {
        permute(dag, ty, &|dag, byte| {
            origin(dag, byte).filter(|from| from.0 == vector)
        })
    });
    Some(mux(dag, ty, written_a, [a?, b?]))
}

/// The bytes of the first vector where `chosen` has a one, and elsewhere those of the second.
fn mux(dag: &mut Dag<'_>, ty: Type, chosen: u128, [first, second]: [Val; 2]) -> Val {
    let mask = dag.constant_from(in_lanes(ty, Type::I8), &|_, byte, _| {
        (chosen >> byte & 1).wrapping_neg() as u64
    });
    Special::Mux.make(dag, ty, &[mask, first, second])
}

/// The two vectors for which the result is `pattern`, which counts through the first and then the
/// second.
fn operands_for(
    dag: &Dag<'_>,
    length: u32,
    origin: Origin<'_>,
    pattern: &dyn Fn(u32) -> u32,
) -> Option<[Val; 2]> {
    let mut operands = [None; 2];
    for (byte, (vector, position)) in
        (0..length).filter_map(|byte| Some((byte, origin(dag, byte)?)))
    {
        let wanted = pattern(byte);
        if wanted % length != position
            || *operands[(wanted / length) as usize].get_or_insert(vector) != vector
        {
            return None;
        }
    }
    let [first, second] = operands;
    Some([first.or(second)?, second.or(first)?])
}

fn in_one_step(dag: &mut Dag<'_>, ty: Type, origin: Origin<'_>) -> Option<Val> {
    let length = ty.bytes();
    let Some(shift) =
        (0..length).find_map(|byte| Some((origin(dag, byte)?.1 + length - byte) % length))
    else {
        return Some(dag.undef(ty));
    };
    match operands_for(dag, length, origin, &|byte| byte + shift) {
        Some([low, high]) if low == high => return Some(rotate(dag, ty, low, shift)),
        Some([low, high]) => {
            let shift = dag.constant(Type::I32, shift.into());
            return Some(Special::Align.make(dag, ty, &[low, high, shift]));
        }
        None => {}
    }
    for (size, side) in (0..length.ilog2()).flat_map(|power| [(1 << power, 0), (1 << power, 1)]) {
        // Each pattern takes an element of the result to one of the operands.
        let count = length / size;
        let fitting = |dag: &Dag<'_>, element: &dyn Fn(u32) -> u32| {
            operands_for(dag, length, origin, &|byte| {
                element(byte / size) * size + byte % size
            })
        };
        let narrow = |forms: [Special; 4]| forms.get((2 * size.ilog2() + side) as usize).copied();
        let in_pair = |dag: &mut Dag<'_>, special: Special, [first, second]: [Val; 2]| {
            let size = dag.constant(Type::I32, u64::from(size).wrapping_neg());
            special.both(dag, ty, &[first, second, size])[side as usize]
        };
        if let Some(operands) = fitting(dag, &|element| 2 * element + side) {
            return Some(
                match narrow([
                    Special::PackEvenB,
                    Special::PackOddB,
                    Special::PackEvenH,
                    Special::PackOddH,
                ]) {
                    Some(pack) => pack.make(dag, ty, &operands),
                    None => in_pair(dag, Special::Deal, operands),
                },
            );
        }
        if let Some(operands) = fitting(dag, &|element| {
            element % 2 * count + (element + side * count) / 2
        }) {
            return Some(in_pair(dag, Special::Interleave, operands));
        }
        if let Some(mix) = narrow([
            Special::MixEvenB,
            Special::MixOddB,
            Special::MixEvenH,
            Special::MixOddH,
        ]) && let Some(operands) =
            fitting(dag, &|element| element % 2 * count + (element & !1 | side))
        {
            return Some(mix.make(dag, ty, &operands));
        }
    }
    None
}

/// For a result that comes from one vector.
#[inline(never)]
fn permute(dag: &mut Dag<'_>, ty: Type, origin: Origin<'_>) -> Option<Val> {
    if let Some(result) = in_one_step(dag, ty, origin) {
        return Some(result);
    }
    let length = ty.bytes() as usize;
    let (mut vector, _) = (0..ty.bytes()).find_map(|byte| origin(dag, byte))?;
    let mut sources: Sources = [None; MOST_BYTES];
    (0..length).for_each(|byte| {
        sources[byte] = origin(dag, byte as u32).map(|(_, position)| position as u8)
    });
    let mut pass = |dag: &mut Dag<'_>, network, control: &Control| {
        let special = if network == Network::Delta {
            Special::Delta
        } else {
            Special::ReverseDelta
        };
        if control.iter().any(|&bits| bits != 0) {
            let control = dag.constant_from(in_lanes(ty, Type::I8), &|_, byte, _| {
                control[byte as usize].into()
            });
            vector = special.make(dag, ty, &[vector, control]);
        }
        vector
    };
    for network in [Network::Delta, Network::ReverseDelta] {
        if let Some(control) = network::route(&sources, length, network) {
            return Some(pass(dag, network, &control));
        }
    }
    let mut steps = [[None; MOST_BYTES]; 2];
    if network::without_repeats(&mut sources, &mut steps, length) {
        let [gathered, copied] = &steps;
        for (step, network) in [(gathered, Network::ReverseDelta), (copied, Network::Delta)] {
            pass(
                dag,
                network,
                network::route(step, length, network).as_ref()?,
            );
        }
    }
    let [first, second] = network::permutation(&sources, length);
    pass(dag, Network::ReverseDelta, &first);
    let result = pass(dag, Network::Delta, &second);
    Some(dag.cast(Opcode::Bitcast, ty, result))
}
