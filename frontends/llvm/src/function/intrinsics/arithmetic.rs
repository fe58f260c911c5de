//! Arithmetic that the IR has no operation for.

use super::WRONG_ARGUMENTS;
use crate::function::body::Body;
use dagling_core::error::Result;
use dagling_core::ir::{FloatCondition, IntCondition, Opcode, Type, Value};
use dagling_core::{ensure, fault};

/// Their sum is pi to more bits than any float has.
const PIECES_OF_PI: [f64; 3] = [
    core::f64::consts::PI,
    1.224_646_799_147_353_2e-16,
    -2.994_769_809_718_339_7e-33,
];

impl Body<'_, '_, '_> {
    /// Long multiplication, with `xor` for its sums.
    pub(super) fn carryless_product(&mut self, left: Value, right: Value) -> Result<Value> {
        let ty = self.builder.type_of(left);
        if !ty.is_int() || self.builder.type_of(right) != ty {
            return Err(WRONG_ARGUMENTS);
        }
        let b = &mut self.builder;
        let last = i64::from(ty.lane_bits()) - 1;
        let mut product = b.int_like(left, 0);
        for bit in 0..=last {
            let [up, to_top, down] = [bit, last - bit, last].map(|amount| b.int_like(left, amount));
            let on_top = b.apply(Opcode::Shl, &[right, to_top]);
            let mask = b.apply(Opcode::AShr, &[on_top, down]);
            let shifted = b.apply(Opcode::Shl, &[left, up]);
            let term = b.and(shifted, mask);
            product = b.xor(product, term);
        }
        Ok(product)
    }

    /// `fptrunc.round`: rounds to the nearest, and then steps to a neighbour if that went the wrong
    /// way. The floats of one sign are in the order of their bits.
    pub(super) fn rounded_truncation(&mut self, value: Value, ty: Type) -> Result<Value> {
        ensure!(
            ty.lane() != Type::F80,
            Unsupported,
            "`fptrunc.round` to `x86_fp80` is not supported"
        );
        let mode = self.tables.arguments.get(1).ok_or(WRONG_ARGUMENTS)?.string;
        let b = &mut self.builder;
        let wide = b.type_of(value);
        let nearest = b.cast(Opcode::FpTrunc, value, ty);
        let bits = b.cast(Opcode::Bitcast, nearest, ty.as_int());
        let size = b.apply(Opcode::FAbs, &[value]);
        let [size_of_nearest, size_of_next] = [0, 1].map(|step| {
            let stepped = b.add_imm(bits, step);
            let narrow = b.cast(Opcode::Bitcast, stepped, ty);
            let widened = b.cast(Opcode::FpExt, narrow, wide);
            b.apply(Opcode::FAbs, &[widened])
        });
        let grew = b.fcmp(FloatCondition::Ogt, size_of_nearest, size);
        let shrank = b.fcmp(FloatCondition::Olt, size_of_nearest, size);
        let is_negative = b.icmp_imm(IntCondition::Slt, bits, 0);
        let is_positive = b.not(is_negative);
        let never = b.int_like(grew, 0);
        let (inward, outward) = match mode {
            b"round.tonearest" => return Ok(nearest),
            b"round.towardzero" => (grew, never),
            b"round.upward" => (b.and(grew, is_negative), b.and(shrank, is_positive)),
            b"round.downward" => (b.and(grew, is_positive), b.and(shrank, is_negative)),
            b"round.tonearestaway" => {
                let below = b.apply(Opcode::FSub, &[size, size_of_nearest]);
                let above = b.apply(Opcode::FSub, &[size_of_next, size]);
                (never, b.fcmp(FloatCondition::Oeq, below, above))
            }
            _ => return Err(fault!(Invalid, "`fptrunc.round` has no such rounding mode")),
        };
        let [down, up] = [inward, outward].map(|step| b.zext(step, ty.as_int()));
        let lowered = b.sub(bits, down);
        let raised = b.add(lowered, up);
        Ok(b.cast(Opcode::Bitcast, raised, ty))
    }

    /// `number` in each lane of the float `ty`.
    fn float_constant(&mut self, ty: Type, number: f64) -> Value {
        let double = self.builder.f64(number);
        let lane = match ty.lane() {
            Type::F64 => double,
            lane if lane.bits() < 64 => self.builder.cast(Opcode::FpTrunc, double, lane),
            lane => self.builder.cast(Opcode::FpExt, double, lane),
        };
        self.spread(lane, ty)
    }

    /// `sincospi`, which few C libraries have. Whole quarter turns are taken off exactly, so that
    /// `sincos` gets at most an eighth of a turn.
    pub(super) fn sine_and_cosine_of_half_turns(&mut self, operands: &[Value]) -> Result {
        use Opcode::*;
        let &[angle] = operands else {
            return Err(WRONG_ARGUMENTS);
        };
        let ty = self.builder.type_of(angle);
        if !ty.is_float() {
            return Err(WRONG_ARGUMENTS);
        }
        let [zero, half, one, two, three] =
            [0.0, 0.5, 1.0, 2.0, 3.0].map(|number| self.float_constant(ty, number));
        let pieces = PIECES_OF_PI.map(|piece| self.float_constant(ty, piece));
        let b = &mut self.builder;
        let mut binary = |opcode, left, right| b.apply(opcode, &[left, right]);
        let rest_of_pi = binary(FAdd, pieces[1], pieces[2]);
        let pi = binary(FAdd, pieces[0], rest_of_pi);

        let size = b.apply(FAbs, &[angle]);
        let turns = b.apply(FMul, &[size, half]);
        let whole_turns = b.apply(FTrunc, &[turns]);
        let taken = b.apply(FMul, &[whole_turns, two]);
        let within_turn = b.apply(FSub, &[size, taken]);
        let doubled = b.apply(FMul, &[within_turn, two]);
        let quarters = b.apply(Round, &[doubled]);
        let taken = b.apply(FMul, &[quarters, half]);
        let rest = b.apply(FSub, &[within_turn, taken]);
        let radians = b.apply(FMul, &[rest, pi]);
        let mut sine = b.instruction(SinCos, ty, &[radians], 0);
        let mut cosine = b.result(sine, 1);

        // Subtracting from zero never gives a negative zero.
        let [minus_sine, minus_cosine] = [sine, cosine].map(|each| b.apply(FSub, &[zero, each]));
        let turned = [
            (one, cosine, minus_sine),
            (two, minus_sine, minus_cosine),
            (three, minus_cosine, sine),
        ];
        for (count, its_sine, its_cosine) in turned {
            let applies = b.fcmp(FloatCondition::Oeq, quarters, count);
            sine = b.select(applies, its_sine, sine);
            cosine = b.select(applies, its_cosine, cosine);
        }
        let sign = b.apply(CopySign, &[one, angle]);
        let sine = b.apply(FMul, &[sine, sign]);
        self.tables.values.extend([sine, cosine]);
        Ok(())
    }
}
