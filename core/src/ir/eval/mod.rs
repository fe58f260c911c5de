//! The meaning of every pure operation, for the constant folder, the interpreter and the
//! legalizer's tests. Unstable.
//!
//! A value is its bits in little-endian words, with lanes packed from bit zero up. Flags are
//! ignored. Floats round to nearest, and an operation that makes a NaN makes the same one on every
//! host.

pub mod bits;
pub mod float;
mod integer;
mod natural;
mod real;
pub mod word;

use super::{Opcode, Shape, Type, UNDEFINED_LANE};
use bits::{copy, field, word_count};

/// Stands where any bits would do. It is far from zero, so that code which relies on them goes
/// visibly wrong.
pub const JUNK: u64 = 0xA5C3_96E1_5B7D_D2B7;

/// An operation without its operands.
#[derive(Clone, Copy, Debug)]
pub struct Operation<'a> {
    pub opcode: Opcode,
    pub detail: u32,
    /// The mask of a `Shuffle`.
    pub mask: &'a [u16],
}

#[derive(Clone, Copy, Debug)]
pub struct Operand<'a> {
    pub ty: Type,
    pub words: &'a [u64],
}

/// Room for a result. A result that the operation lacks is void, and needs none.
#[derive(Debug)]
pub struct Output<'a> {
    pub ty: Type,
    pub words: &'a mut [u64],
}

/// How an evaluation went, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Done,
    /// Some lane is poison, and holds junk.
    Poison,
    /// A division by zero, or a signed one that overflows.
    Undefined,
    /// The operation is not pure, is transcendental and wider than `f64`, or has too little
    /// scratch.
    Unsupported,
}

/// The words of scratch that [`evaluate`] needs, when no lane of an operand or result is wider than
/// `lane_bits`.
pub const fn scratch_words(lane_bits: u32) -> usize {
    (integer::REGISTERS + 1) * integer::register_words(lane_bits)
}

/// Sets `outputs` to the results of `operation` on the operands that `operand` gives by position.
///
/// Pointers count as integers of 64 bits. True is 1 in a scalar and all ones in a lane, whatever
/// its width.
pub fn evaluate<'a>(
    operation: &Operation<'_>,
    operand: &dyn Fn(usize) -> Operand<'a>,
    outputs: &mut [Output<'_>; 2],
    scratch: &mut [u64],
) -> Outcome {
    use Opcode::*;
    let opcode = operation.opcode;
    let count = match opcode {
        AddCarry | SubBorrow => 3,
        ShlBy | LShrBy | AShrBy | UMulWide | SMulWide | UDivRem | SDivRem | Concat => 2,
        AnyExt | SExtInReg | Subvector | SignMask => 1,
        _ => opcode.inline_operands().unwrap_or(0),
    };
    let operands = core::array::from_fn(|at| {
        if at < count {
            operand(at)
        } else {
            Operand::NONE
        }
    });
    outputs.iter_mut().for_each(|output| output.words.fill(0));
    let [a, b, c] = operands;
    let output = &mut outputs[0];
    let lanes = output.ty.lanes();
    match opcode {
        Freeze | Bitcast => {
            // In a legal DAG, a 16-bit float is cast to and from the low half of an `i32`.
            output.fill_lane(0, JUNK);
            copy(
                output.words,
                0,
                a.words,
                0,
                output.ty.bits().min(a.ty.bits()),
            );
        }
        Splat => (0..lanes).for_each(|lane| output.copy_lane(lane, a, 0)),
        BuildVector => {
            (0..lanes).for_each(|lane| output.copy_lane(lane, operand(lane as usize), 0))
        }
        Subvector => (0..lanes).for_each(|lane| output.copy_lane(lane, a, operation.detail + lane)),
        Shuffle | Concat => (0..lanes).for_each(|lane| {
            match operation
                .mask
                .get(lane as usize)
                .map_or(lane, |&source| source.into())
            {
                source if source == UNDEFINED_LANE.into() => output.fill_lane(lane, JUNK),
                source if source < a.ty.lanes() => output.copy_lane(lane, a, source),
                source => output.copy_lane(lane, b, source - a.ty.lanes()),
            }
        }),
        Select => (0..lanes).for_each(|lane| {
            output.copy_lane(lane, if a.chunk(lane, 0) & 1 != 0 { b } else { c }, lane)
        }),
        ExtractLane => match b.index_below(a.ty.lanes()) {
            Some(lane) => output.copy_lane(0, a, lane),
            None => return output.poison(0),
        },
        InsertLane => {
            copy(output.words, 0, a.words, 0, a.ty.bits());
            let Some(lane) = c.index_below(lanes) else {
                return Outcome::Poison;
            };
            output.copy_lane(lane, b, 0);
        }
        SignMask => {
            let sign = |lane| a.chunk(lane, a.ty.lane_bits() - 1) << lane;
            output.set_lane(
                0,
                &[(0..a.ty.lanes().min(64))
                    .map(sign)
                    .fold(0, |mask, bit| mask | bit)],
            );
        }
        Reduce | ReduceOrdered => {
            let (vector, first) = if opcode == Reduce { (a, 1) } else { (b, 0) };
            output.copy_lane(0, a, 0);
            return reduce(
                Opcode::from_raw(operation.detail),
                vector,
                first,
                outputs,
                scratch,
            );
        }
        _ => {
            let mut outcome = Outcome::Done;
            for lane in 0..lanes {
                // In a legal DAG, a cast may have more lanes than its operand.
                if lane >= a.ty.lanes() {
                    outputs[0].fill_lane(lane, JUNK);
                    continue;
                }
                let site = Site {
                    opcode,
                    detail: operation.detail,
                    operands,
                    lane,
                };
                outcome = outcome.max(site.evaluate(outputs, scratch));
            }
            return outcome;
        }
    }
    Outcome::Done
}

/// Combines the first output with each lane of `vector` from `first` on.
fn reduce(
    opcode: Opcode,
    vector: Operand,
    first: u32,
    outputs: &mut [Output; 2],
    scratch: &mut [u64],
) -> Outcome {
    let ty = vector.ty.lane();
    let Some((total, scratch)) = scratch.split_at_mut_checked(word_count(ty.bits())) else {
        return Outcome::Unsupported;
    };
    for lane in first..vector.ty.lanes() {
        copy(total, 0, outputs[0].words, 0, ty.bits());
        let site = Site {
            opcode,
            detail: 0,
            operands: [Operand { ty, words: total }, vector, Operand::NONE],
            lane,
        };
        if site.evaluate(outputs, scratch) == Outcome::Unsupported {
            return Outcome::Unsupported;
        }
    }
    Outcome::Done
}

/// One lane of a lanewise operation. A scalar operand or result serves for every lane.
struct Site<'a> {
    opcode: Opcode,
    detail: u32,
    operands: [Operand<'a>; 3],
    lane: u32,
}

impl Site<'_> {
    fn evaluate(&self, outputs: &mut [Output; 2], scratch: &mut [u64]) -> Outcome {
        let [a, b, _] = self.operands;
        let ty = outputs[0].ty;
        let bits = a.ty.lane_bits();
        if a.ty.is_float() || ty.is_float() {
            return real::evaluate(self, outputs, scratch);
        }
        if bits.max(ty.lane_bits()) <= 64 {
            let a = a.chunk(self.lane, 0);
            let b = b.chunk(self.lane, 0);
            if let Some(result) = word::evaluate(self.opcode, self.detail, bits, a, b) {
                match self.opcode {
                    Opcode::ICmp => outputs[0].set_truth(self.lane, result != 0),
                    _ => outputs[0].set_lane(self.lane, &[result]),
                }
                return Outcome::Done;
            }
        }
        if self.opcode.shape() == Shape::Floating {
            Outcome::Unsupported
        } else {
            integer::evaluate(self, outputs, scratch)
        }
    }
}

impl Operand<'_> {
    pub const NONE: Self = Self {
        ty: Type::VOID,
        words: &[],
    };

    /// Up to 64 bits of a lane, from `offset` up.
    fn chunk(&self, lane: u32, offset: u32) -> u64 {
        let bits = self.ty.lane_bits();
        let start = if self.ty.is_vector() { lane * bits } else { 0 };
        field(
            self.words,
            start + offset,
            bits.saturating_sub(offset).min(64),
        )
    }

    fn index_below(&self, limit: u32) -> Option<u32> {
        let is_small = (64..self.ty.bits())
            .step_by(64)
            .all(|offset| self.chunk(0, offset) == 0);
        u32::try_from(self.chunk(0, 0))
            .ok()
            .filter(|&index| is_small && index < limit)
    }
}

impl Output<'_> {
    pub fn none() -> Self {
        Self {
            ty: Type::VOID,
            words: &mut [],
        }
    }

    fn set_chunks(&mut self, lane: u32, chunk: &dyn Fn(u32) -> u64) {
        let bits = self.ty.lane_bits();
        let start = if self.ty.is_vector() { lane * bits } else { 0 };
        for offset in (0..bits).step_by(64) {
            bits::set_field(
                self.words,
                start + offset,
                (bits - offset).min(64),
                chunk(offset),
            );
        }
    }

    fn set_lane(&mut self, lane: u32, words: &[u64]) {
        self.set_chunks(lane, &|offset| field(words, offset, 64));
    }

    /// Truncates the source lane, or extends it with zeros.
    fn copy_lane(&mut self, lane: u32, source: Operand, source_lane: u32) {
        self.set_chunks(lane, &|offset| source.chunk(source_lane, offset));
    }

    fn fill_lane(&mut self, lane: u32, word: u64) {
        self.set_chunks(lane, &|_| word);
    }

    fn set_truth(&mut self, lane: u32, holds: bool) {
        match self.ty.is_vector() {
            true => self.fill_lane(lane, u64::from(holds).wrapping_neg()),
            false => self.set_lane(lane, &[holds.into()]),
        }
    }

    fn poison(&mut self, lane: u32) -> Outcome {
        self.fill_lane(lane, JUNK);
        Outcome::Poison
    }
}
