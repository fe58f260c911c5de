//! Shuffles. A mask is read as bytes, so that one search serves every lane type.
//!
//! Most instructions work within each 128-bit *half*. A 256-bit shuffle that crosses halves first
//! brings each half that it reads to the side where it is wanted.

use dagling_core::dag::{Dag, Node, Val};
use dagling_core::ir::Extension;
use dagling_core::{Opcode::*, Type, nest};

use super::{as_lanes, half, has, special};
use crate::x86::features::{AVX2, SSE41, SSSE3};
use crate::x86::lowering::Special;

const ANY: u8 = 0xFF;
/// As `pshufb` spells it.
const ZERO: u8 = 0x80;

/// For each byte of the result, `32 * operand + byte`, or `ANY`, or `ZERO`.
#[derive(Clone, Copy)]
struct Mask {
    bytes: [u8; 32],
    len: usize,
}

impl Mask {
    fn sources(&self) -> impl Iterator<Item = (u8, u8)> + Clone {
        (0..)
            .zip(self.bytes[..self.len].iter().copied())
            .filter(|&(_, source)| source != ANY)
    }

    fn map(&self, change: impl Fn(u8, u8) -> u8) -> Self {
        let mut changed = *self;
        self.sources()
            .for_each(|(place, source)| changed.bytes[usize::from(place)] = change(place, source));
        changed
    }

    fn reads(&self, operand: u8) -> bool {
        self.sources().any(|(_, source)| source / 32 == operand)
    }

    /// Whether every half is as `pattern` says: `16 * operand + byte`, or `ZERO`, for each of its
    /// bytes.
    fn is(&self, pattern: &dyn Fn(u8) -> u8) -> bool {
        self.sources()
            .all(|(place, source)| within_half(source) == pattern(place % 16))
    }

    /// For each group of `size` bytes among the first `span`, the group that it copies, if all
    /// spans agree.
    fn groups(&self, size: u8, span: u8, source_of: fn(u8) -> u8) -> Option<[Option<u8>; 8]> {
        let mut groups = [None; 8];
        for (place, source) in self.sources() {
            let group =
                groups[usize::from(place % span / size)].get_or_insert(source_of(source) / size);
            if source == ZERO || *group * size + place % size != source_of(source) {
                return None;
            }
        }
        Some(groups)
    }
}

fn within_half(source: u8) -> u8 {
    if source == ZERO {
        ZERO
    } else {
        source / 32 * 16 + source % 16
    }
}

/// Four two-bit selectors. One that does not matter keeps its place.
fn selectors(groups: &[Option<u8>]) -> u32 {
    (0..4).zip(groups).fold(0, |bits, (place, group)| {
        bits | u32::from(group.unwrap_or(place) & 3) << (2 * place)
    })
}

pub fn lower(dag: &mut Dag<'_>, node: &Node) -> Option<Val> {
    let ty = node.ty;
    let size = node.ty.lane().bytes();
    let [a, b, _] = node.args;
    if dag.ty(a) != ty || ty.bits() == 256 && !has(dag, AVX2) {
        return None;
    }
    let mut mask = Mask {
        bytes: [ANY; 32],
        len: ty.bytes() as usize,
    };
    for (place, byte) in (0..ty.bytes()).zip(&mut mask.bytes) {
        let Some(lane) = dag.source_lane(node, place / size) else {
            continue;
        };
        let operand = if lane < ty.lanes() { a } else { b };
        *byte = match dag.number(operand) {
            _ if dag.is_undef(operand) => ANY,
            Some(0) => ZERO,
            _ => (32 * u32::from(operand != a) + lane % ty.lanes() * size + place % size) as u8,
        };
    }
    let is_within_halves = mask
        .sources()
        .all(|(place, source)| source == ZERO || source % 32 / 16 == place / 16);
    let result = broadcast(dag, a, &mask).or_else(|| {
        if is_within_halves {
            within_halves(dag, [a, b], &mask)
        } else {
            across_halves(dag, [a, b], &mask)
        }
    })?;
    Some(dag.bitcast(ty, result))
}

fn broadcast(dag: &mut Dag<'_>, a: Val, mask: &Mask) -> Option<Val> {
    let repeats = |size: u8| {
        mask.sources().all(|(place, source)| source == place % size)
            && mask.sources().any(|(place, _)| place >= size)
    };
    let size = [1, 2, 4, 8].into_iter().find(|&size| repeats(size))?;
    if has(dag, AVX2) {
        let lanes = as_lanes(dag, a, Type::int(8 * u32::from(size))?);
        return Some(special(dag, Special::Broadcast, &[lanes], 0));
    }
    let words = match size {
        1 => special(dag, Special::UnpackLow8, &[a, a], 0),
        2 => a,
        _ => return None,
    };
    let low = special(dag, Special::ShuffleLowWords, &[words], 0);
    Some(special(dag, Special::ShuffleDwords, &[low], 0))
}

fn within_halves(dag: &mut Dag<'_>, [a, b]: [Val; 2], mask: &Mask) -> Option<Val> {
    let zero = dag.constant(dag.ty(a), 0);
    let swapped = mask.map(|_, source| if source == ZERO { ZERO } else { source ^ 32 });
    match (mask.reads(0), mask.reads(1)) {
        (false, false) => Some(zero),
        (true, false) => one_source(dag, a, mask),
        (false, true) => one_source(dag, b, &swapped),
        (true, true) => two_sources(dag, a, b, mask)
            .or_else(|| two_sources(dag, b, a, &swapped))
            .or_else(|| merged(dag, &[a, b], mask)),
    }
}

fn one_source(dag: &mut Dag<'_>, a: Val, mask: &Mask) -> Option<Val> {
    if mask.is(&|place| place) {
        return Some(a);
    }
    if let Some(groups) = mask.groups(4, 16, within_half) {
        return Some(special(
            dag,
            Special::ShuffleDwords,
            &[a],
            selectors(&groups),
        ));
    }
    for count in 1..16 {
        if mask.is(&|place| {
            if place + count < 16 {
                place + count
            } else {
                ZERO
            }
        }) {
            return Some(special(dag, Special::ShiftBytesRight, &[a], count.into()));
        }
        if mask.is(&|place| place.checked_sub(count).unwrap_or(ZERO)) {
            return Some(special(dag, Special::ShiftBytesLeft, &[a], count.into()));
        }
    }
    let has_zeros = mask.sources().any(|(_, source)| source == ZERO);
    if has_zeros
        && mask
            .sources()
            .all(|(place, source)| source == place || source == ZERO)
    {
        let kept = byte_constant(
            dag,
            a,
            &mask.map(|_, source| if source == ZERO { 0 } else { ANY }),
        );
        return Some(nest!(dag.and(dag.bitcast(dag.ty(kept), a), kept)));
    }
    if has_zeros {
        let zero = dag.constant(dag.ty(a), 0);
        let with_zero = |first: u8| {
            mask.map(|place, source| {
                if source == ZERO {
                    (32 - first) + place
                } else {
                    source + first
                }
            })
        };
        let unpacked = unpack(dag, a, zero, &with_zero(0), true)
            .or_else(|| unpack(dag, zero, a, &with_zero(32), true));
        if unpacked.is_some() {
            return unpacked;
        }
    } else if let Some(unpacked) = UNPACKS
        .into_iter()
        .find(|&(_, size, start)| mask.is(&|place| unpack_source(place, size, start) % 16))
    {
        return Some(special(dag, unpacked.0, &[a, a], 0));
    }
    if has(dag, SSSE3) {
        let control = byte_constant(dag, a, &mask.map(|_, source| source & (ZERO | 15)));
        return Some(special(dag, Special::ShuffleBytes, &[a, control], 0));
    }
    if has_zeros {
        let moved = one_source_without_zeros(
            dag,
            a,
            &mask.map(|_, source| if source == ZERO { ANY } else { source }),
        )?;
        let kept = byte_constant(
            dag,
            a,
            &mask.map(|_, source| if source == ZERO { 0 } else { ANY }),
        );
        return Some(nest!(dag.and(dag.bitcast(dag.ty(kept), moved), kept)));
    }
    one_source_without_zeros(dag, a, mask)
}

/// What SSE2 can do with one operand in a few instructions.
fn one_source_without_zeros(dag: &mut Dag<'_>, a: Val, mask: &Mask) -> Option<Val> {
    if let Some(groups) = mask.groups(4, 16, within_half) {
        return Some(special(
            dag,
            Special::ShuffleDwords,
            &[a],
            selectors(&groups),
        ));
    }
    if let Some(packed) = pack(dag, a, a, mask) {
        return Some(packed);
    }
    // Bring at most two dwords to each side, then order the words there.
    let mut words = mask.groups(2, 16, within_half)?;
    let mut dwords = [None; 4];
    for (place, word) in words
        .iter_mut()
        .enumerate()
        .filter_map(|(place, word)| Some((place, word.as_mut()?)))
    {
        let side = &mut dwords[place / 4 * 2..][..2];
        let position = side
            .iter_mut()
            .position(|dword| *dword.get_or_insert(*word / 2) == *word / 2)?;
        *word = 2 * position as u8 + *word % 2;
    }
    let steps = [
        (Special::ShuffleDwords, &dwords[..]),
        (Special::ShuffleLowWords, &words[..4]),
        (Special::ShuffleHighWords, &words[4..]),
    ];
    let needed = steps
        .map(|(kind, groups)| (kind, selectors(groups)))
        .into_iter()
        .filter(|&(_, order)| order != selectors(&[None; 4]));
    Some(needed.fold(a, |value, (kind, order)| {
        special(dag, kind, &[value], order)
    }))
}

/// Each with the bytes of its lanes, and the byte at which it starts to read.
const UNPACKS: [(Special, u8, u8); 8] = {
    use Special::*;
    [
        (UnpackLow64, 8, 0),
        (UnpackHigh64, 8, 8),
        (UnpackLow32, 4, 0),
        (UnpackHigh32, 4, 8),
        (UnpackLow16, 2, 0),
        (UnpackHigh16, 2, 8),
        (UnpackLow8, 1, 0),
        (UnpackHigh8, 1, 8),
    ]
};

fn unpack_source(place: u8, size: u8, start: u8) -> u8 {
    place / size % 2 * 16 + start + place / size / 2 * size + place % size
}

/// If `has_zero`, one operand is zero, and any of its bytes does for any other.
fn unpack(dag: &mut Dag<'_>, a: Val, b: Val, mask: &Mask, has_zero: bool) -> Option<Val> {
    let zero = has_zero.then(|| u8::from(dag.number(a) != Some(0)));
    let fits = |size, start| {
        mask.sources().all(|(place, source)| {
            let wanted = unpack_source(place % 16, size, start);
            wanted == within_half(source) || Some(wanted / 16) == zero && Some(source / 32) == zero
        })
    };
    let (kind, ..) = UNPACKS
        .into_iter()
        .find(|&(_, size, start)| fits(size, start))?;
    Some(special(dag, kind, &[a, b], 0))
}

/// The low half of every word or dword of `a`, then of `b`. The packs saturate, so the rest is
/// cleared first.
fn pack(dag: &mut Dag<'_>, a: Val, b: Val, mask: &Mask) -> Option<Val> {
    let wraps = if a == b { 16 } else { 32 };
    let size = [1, 2]
        .into_iter()
        .find(|&size| mask.is(&|place| (place / size * 2 * size + place % size) % wraps))?;
    let bits = 8 * u32::from(size);
    let [a, b] = [a, b].map(|value| as_lanes(dag, value, Type::from_raw(2 * bits)));
    let fit_signed = dag.signed_width(a).max(dag.signed_width(b)) <= bits;
    let (kind, extension) = match size {
        1 if fit_signed => (Special::PackSignedWords, Extension::Sign),
        1 => (Special::PackUnsignedWords, Extension::Zero),
        _ if fit_signed || !has(dag, SSE41) => (Special::PackSignedDwords, Extension::Sign),
        _ => (Special::PackUnsignedDwords, Extension::Zero),
    };
    let operands = [a, b].map(|value| dag.extend_in_register(value, bits, extension));
    Some(special(dag, kind, &operands, 0))
}

fn two_sources(dag: &mut Dag<'_>, a: Val, b: Val, mask: &Mask) -> Option<Val> {
    if let Some(done) = unpack(dag, a, b, mask, false).or_else(|| pack(dag, a, b, mask)) {
        return Some(done);
    }
    let stays = mask
        .sources()
        .all(|(place, source)| source != ZERO && source % 32 == place);
    let from_second = |groups: [Option<u8>; 8], count: u8| {
        (0..).zip(groups).fold(0, |bits, (place, group)| {
            bits | u32::from(group >= Some(count)) << place
        })
    };
    if let Some(dwords) = mask
        .groups(4, 32, |source| source)
        .filter(|_| stays && has(dag, AVX2))
    {
        return Some(special(
            dag,
            Special::BlendDwords,
            &[a, b],
            from_second(dwords, 8),
        ));
    }
    if let Some(words) = mask
        .groups(2, 16, within_half)
        .filter(|_| stays && has(dag, SSE41))
    {
        return Some(special(
            dag,
            Special::BlendWords,
            &[a, b],
            from_second(words, 8),
        ));
    }
    let in_pairs = |groups: &[Option<u8>; 8]| {
        (0..4).all(|place| groups[place].is_none_or(|group| usize::from(group / 4) == place / 2))
    };
    if let Some(groups) = mask.groups(4, 16, within_half).filter(in_pairs) {
        return Some(special(
            dag,
            Special::ShufflePairs,
            &[a, b],
            selectors(&groups),
        ));
    }
    let count = (1..16).find(|count| mask.is(&|place| place + count))?;
    if has(dag, SSSE3) {
        return Some(special(dag, Special::AlignBytes, &[b, a], count.into()));
    }
    let low = special(dag, Special::ShiftBytesRight, &[a], count.into());
    let high = special(dag, Special::ShiftBytesLeft, &[b], (16 - count).into());
    let [low, high] = [low, high].map(|value| as_lanes(dag, value, Type::I8));
    Some(dag.or(low, high))
}

/// Each operand's bytes in their places with zeros between, all or-ed together.
fn merged(dag: &mut Dag<'_>, operands: &[Val], mask: &Mask) -> Option<Val> {
    let mut total = None;
    for (index, &operand) in (0..).zip(operands) {
        let placed = one_source(
            dag,
            operand,
            &mask.map(|_, source| {
                if source / 32 == index {
                    source % 32
                } else {
                    ZERO
                }
            }),
        )?;
        let placed = as_lanes(dag, placed, Type::I8);
        total = Some(total.map_or(placed, |total| dag.or(total, placed)));
    }
    total
}

/// A constant as wide as `like`, with the bytes of `mask`.
fn byte_constant(dag: &mut Dag<'_>, like: Val, mask: &Mask) -> Val {
    dag.constant_from(Type::I8.with_lanes(dag.ty(like).bytes()), &|_, lane, _| {
        mask.bytes[lane as usize].into()
    })
}

fn across_halves(dag: &mut Dag<'_>, [a, b]: [Val; 2], mask: &Mask) -> Option<Val> {
    if !mask.reads(0) || !mask.reads(1) {
        let only = if mask.reads(0) { a } else { b };
        if let Some(qwords) = mask.groups(8, 32, |source| source % 32) {
            return Some(special(
                dag,
                Special::PermuteQwords,
                &[only],
                selectors(&qwords),
            ));
        }
        if let Some(dwords) = mask.groups(4, 32, |source| source % 32) {
            let control = dag.constant_from(Type::I32.with_lanes(8), &|_, lane, _| {
                dwords[lane as usize].unwrap_or(0).into()
            });
            return Some(special(dag, Special::PermuteDwords, &[control, only], 0));
        }
    }
    // An operation within halves, and then the middle two qwords exchanged, is how a wide pack or
    // gather comes out.
    let interleaved = Mask {
        bytes: core::array::from_fn(|place| mask.bytes[[0, 16, 8, 24][place / 8] + place % 8]),
        ..*mask
    };
    if interleaved
        .sources()
        .all(|(place, source)| source == ZERO || source % 32 / 16 == place / 16)
    {
        let result = within_halves(dag, [a, b], &interleaved)?;
        return Some(special(
            dag,
            Special::PermuteQwords,
            &[result],
            0b11_01_10_00,
        ));
    }

    // The halves that each side reads, in the order of their first use.
    let mut wanted = [[None; 4]; 2];
    let mut local = *mask;
    for (place, source) in mask.sources().filter(|&(_, source)| source != ZERO) {
        let position = wanted[usize::from(place / 16)]
            .iter_mut()
            .position(|half| *half.get_or_insert(source / 16) == source / 16)?;
        local.bytes[usize::from(place)] = 32 * position as u8 + place / 16 * 16 + source % 16;
    }
    let mut gathered = [a; 4];
    let count = (0..4)
        .take_while(|&index| wanted[0][index].or(wanted[1][index]).is_some())
        .count();
    for (index, vector) in gathered[..count].iter_mut().enumerate() {
        let low = wanted[0][index].or(wanted[1][index].map(|high| high & 2))?;
        let high = wanted[1][index].unwrap_or(low | 1);
        *vector = match (low, high) {
            (0, 1) => a,
            (2, 3) => b,
            (0 | 2, 0 | 2) => {
                let halves = [low, high].map(|index| half(dag, if index == 0 { a } else { b }, 0));
                dag.make(Concat, dag.ty(a), &halves, 0)
            }
            _ => {
                let [first, second] = [low, high].map(|index| if index < 2 { a } else { b });
                special(
                    dag,
                    Special::PermuteHalves,
                    &[first, second],
                    u32::from(low & 1 | (high & 1 | 2) << 4),
                )
            }
        };
    }
    if count <= 2 {
        within_halves(dag, [gathered[0], gathered[1]], &local)
    } else {
        merged(dag, &gathered[..count], &local)
    }
}
