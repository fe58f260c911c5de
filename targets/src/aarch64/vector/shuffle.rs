//! Shuffles. A mask is read as bytes, so that one search serves every lane type. What no single
//! instruction does is a table lookup for each operand.

use dagling_core::dag::{Dag, Node, Val};
use dagling_core::{Opcode::*, Type};

use super::size_field;
use crate::aarch64::lowering::Special;

/// For each byte of the result that matters, the operand and the byte that it copies.
struct Mask {
    sources: [Option<(Val, u8)>; 16],
    bytes: u32,
}

impl Mask {
    fn sources(&self) -> impl Iterator<Item = (u32, Val, u32)> {
        (0..).zip(self.sources).filter_map(|(place, source)| {
            source.map(|(operand, byte)| (place, operand, byte.into()))
        })
    }

    /// The two operands, if each lane of `size` bytes comes from where `pattern` says, counting
    /// through both.
    fn operands(&self, size: u32, pattern: &dyn Fn(u32) -> u32) -> Option<[Val; 2]> {
        let mut operands = [None; 2];
        for (place, operand, byte) in self.sources() {
            let wanted = pattern(place / size) * size + place % size;
            if wanted % self.bytes != byte
                || *operands[usize::from(wanted >= self.bytes)].get_or_insert(operand) != operand
            {
                return None;
            }
        }
        let any = operands[0].or(operands[1])?;
        Some(operands.map(|operand| operand.unwrap_or(any)))
    }
}

/// One instruction, with its operands and its bits.
type Step = (Special, [Val; 2], u32);

pub fn lower(dag: &mut Dag<'_>, node: &Node) -> Val {
    let ty = node.ty;
    let size = node.ty.lane().bytes();
    let source = |place: usize| {
        let lane = dag.source_lane(node, place as u32 / size)?;
        let operand = node.args[usize::from(lane >= ty.lanes())];
        (!dag.is_undef(operand)).then_some((
            operand,
            (lane % ty.lanes() * size + place as u32 % size) as u8,
        ))
    };
    let mask = Mask {
        sources: core::array::from_fn(source),
        bytes: ty.bytes(),
    };
    let mut sizes = [8, 4, 2, 1].into_iter().filter(|&size| size < mask.bytes);
    let step = sizes.clone().find_map(|size| permutation(&mask, size));
    match step
        .or_else(|| extraction(&mask))
        .or_else(|| sizes.find_map(|size| insertion(&mask, size)))
    {
        Some((
            kind @ (Special::Duplicate
            | Special::Reverse16
            | Special::Reverse32
            | Special::Reverse64),
            [a, _],
            bits,
        )) => dag.make(Target, ty, &[a], kind.aux(bits)),
        Some((kind, operands, bits)) => dag.make(Target, ty, &operands, kind.aux(bits)),
        None => lookup(dag, node, &mask),
    }
}

fn permutation(mask: &Mask, size: u32) -> Option<Step> {
    use Special::*;
    let lanes = mask.bytes / size;
    let first = mask.sources().next()?.2 / size;
    if let Some(operands) = mask.operands(size, &|_| first) {
        return Some((Duplicate, operands, ((2 * first + 1) * size) << 16));
    }
    let source = |kind, lane: u32| match kind {
        Zip1 => lane / 2 + lane % 2 * lanes,
        Zip2 => lane / 2 + lane % 2 * lanes + lanes / 2,
        Unzip1 => 2 * lane,
        Unzip2 => 2 * lane + 1,
        Transpose1 => (lane & !1) + lane % 2 * lanes,
        Transpose2 => (lane | 1) + lane % 2 * lanes,
        Reverse64 => lane ^ (8 / size - 1),
        Reverse32 => lane ^ (4 / size - 1),
        _ => lane ^ 1,
    };
    // A reversal's groups are wider than its lanes.
    let kinds = [
        Zip1, Zip2, Unzip1, Unzip2, Transpose1, Transpose2, Reverse64, Reverse32, Reverse16,
    ];
    let possible = &kinds[..kinds.len() - size.ilog2() as usize];
    possible.iter().find_map(|&kind| {
        Some((
            kind,
            mask.operands(size, &|lane| source(kind, lane))?,
            size_field(size),
        ))
    })
}

fn extraction(mask: &Mask) -> Option<Step> {
    let (place, _, byte) = mask.sources().next()?;
    let start = byte.wrapping_sub(place) % mask.bytes;
    Some((
        Special::Extract,
        mask.operands(1, &|place| start + place)?,
        start << 11,
    ))
}

/// One operand with one lane changed.
fn insertion(mask: &Mask, size: u32) -> Option<Step> {
    let lanes = mask.bytes / size;
    (0..lanes).find_map(|changed| {
        let from = mask
            .sources()
            .find(|(place, ..)| place / size == changed)?
            .2
            / size;
        let operands = mask.operands(size, &|lane| {
            if lane == changed { lanes + from } else { lane }
        })?;
        Some((
            Special::Insert,
            operands,
            ((2 * changed + 1) * size) << 16 | (from * size) << 11,
        ))
    })
}

/// An index past the table gives zero in `tbl`, and keeps the byte in `tbx`.
fn lookup(dag: &mut Dag<'_>, node: &Node, mask: &Mask) -> Val {
    let [a, b, _] = node.args;
    let mut result = None;
    for table in [Some(a), Some(b).filter(|_| a != b)].into_iter().flatten() {
        if dag.number(table) == Some(0) || mask.sources().all(|(_, operand, _)| operand != table) {
            continue;
        }
        let index = |place: u32| {
            mask.sources[place as usize]
                .filter(|source| source.0 == table)
                .map_or(0xFF, |source| source.1)
        };
        let indices = dag.constant_from(Type::I8.with_lanes(mask.bytes), &|_, place, _| {
            index(place).into()
        });
        result = Some(match result {
            None => dag.make(Target, node.ty, &[table, indices], Special::Lookup.aux(0)),
            Some(so_far) => dag.make(
                Target,
                node.ty,
                &[so_far, table, indices],
                Special::LookupMore.aux(0),
            ),
        });
    }
    result.unwrap_or_else(|| dag.constant(node.ty, 0))
}
