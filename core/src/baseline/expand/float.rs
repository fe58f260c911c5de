//! Expands operations on `f32` and `f64`: those on the sign work on the bits, and most others call
//! the runtime.

use super::recipe::Recipe;
use crate::baseline::{Kind, Leaf, Machine, Operation};
use crate::ir::runtime::{Comparison, Runtime};
use crate::ir::{Access, CLASS_FLAGS, FloatCondition, IntCondition, Opcode, Shape, Type};
use crate::support::{READS_LLVM, low_mask};

use FloatCondition::{Oeq, Oge, Ogt, Olt, Uno};
use Opcode::*;

impl<M: Machine> Recipe<'_, '_, '_, '_, M> {
    #[inline(never)]
    pub(super) fn float(&mut self, operation: &Operation) -> Option<Leaf> {
        let Operation { opcode, detail, .. } = *operation;
        let [a, b, c, ..] = operation.operands;
        let kind = operation.to.kind();
        let made = match opcode {
            FNeg | FAbs | CopySign => self.change_sign(opcode, a, b),
            FCmp => self.comparison(FloatCondition::from_raw(detail), a, b),
            IsFpClass if READS_LLVM => self.classify(a, detail),
            FMulAdd => {
                let product = self.binary(FMul, a, b);
                self.binary(FAdd, product, c)
            }
            Canonicalize => {
                let one = self.power_of_two(kind, 0);
                self.binary(FMul, a, one)
            }
            MinNum | MaxNum | Minimum | Maximum | MinimumNum | MaximumNum => {
                self.extreme(opcode, a, b)
            }
            // Outside strict code the mode is to nearest, and more C libraries have `rint`.
            RoundEven if !self.selector.cx.function.attributes.strict_floats => self.unary(Rint, a),
            SinCos => {
                self.second = self.unary(Cos, a);
                self.unary(Sin, a)
            }
            Modf | Frexp => {
                let place = self.area();
                let first = self.call_for(opcode, kind, &[a, place]);
                let second = if opcode == Modf { kind } else { Kind::I32 };
                self.second = self.load(second, place, Access::aligned(8));
                first
            }
            Ldexp | PowI => {
                let exponent = self.exponent(b);
                self.call_for(opcode, kind, &[a, exponent])
            }
            LRound | LRint => {
                let rounded = self.unary(if opcode == LRound { Round } else { Rint }, a);
                self.cast(FpToSi, kind, rounded)
            }
            FpToSiSat | FpToUiSat => self.saturate(opcode == FpToSiSat, kind, a),
            SiToFp | UiToFp => self.integer_to_float(opcode, kind, a),
            FpToSi | FpToUi => self.float_to_integer(opcode, kind, a),
            FpTrunc | FpExt => self.call_for(opcode, kind, &[a]),
            _ => match opcode.shape() {
                Shape::FloatUnary | Shape::FloatBinary | Shape::FloatTernary => {
                    self.call_for(opcode, kind, &[a, b, c])
                }
                _ => return None,
            },
        };
        Some(made)
    }

    /// Calls the routine that does `opcode` at the types of its result and of its first argument.
    #[inline(never)]
    fn call_for(&mut self, opcode: Opcode, result: Kind, arguments: &[Leaf]) -> Leaf {
        let argument = arguments[0].kind();
        let types = match opcode {
            SiToFp | UiToFp => (float_type(result), argument.scalar().ty()),
            FpToSi | FpToUi => (result.scalar().ty(), float_type(argument)),
            _ => (float_type(result), float_type(argument)),
        };
        let routine = self.selector.cx.routine(opcode, types.0, types.1);
        self.call(routine, result, arguments)
    }

    fn power_of_two(&mut self, kind: Kind, exponent: u32) -> Leaf {
        let (bias, fraction_bits) = if kind.bits() == 32 {
            (127, 23)
        } else {
            (1023, 52)
        };
        self.selector
            .number(kind, u64::from(bias + exponent) << fraction_bits)
    }

    /// The `i32` that is nearest to the integer `value`.
    fn exponent(&mut self, mut value: Leaf) -> Leaf {
        if value.bits() > 32 {
            let least = self.like(value, i64::from(i32::MIN) as u64);
            value = self.with(SMin, value, i32::MAX as u32);
            value = self.binary(SMax, value, least);
        }
        self.resize(value, 32, true)
    }

    fn change_sign(&mut self, opcode: Opcode, a: Leaf, b: Leaf) -> Leaf {
        let bits = self.bits_of(a);
        // The sign bit of this says whether to flip the sign.
        let flips = match opcode {
            FNeg => self.ones(bits),
            FAbs => bits,
            _ => {
                let wanted = self.bits_of(b);
                self.binary(Xor, bits, wanted)
            }
        };
        let sign = self.sign_bit(bits);
        let flip = self.binary(And, flips, sign);
        let changed = self.binary(Xor, bits, flip);
        self.reinterpret(a.kind(), changed)
    }

    /// A condition is a set of outcomes. A target with a float unit tests each single outcome, and
    /// the runtime also tests the ordered ones that include equality.
    fn comparison(&mut self, wanted: FloatCondition, a: Leaf, b: Leaf) -> Leaf {
        let is_eabi = self.selector.cx.legality.has_eabi_runtime();
        let routine = Comparison::deciding(wanted, is_eabi).filter(|_| !a.kind().is_float());
        if let Some((comparison, with_zero)) = routine {
            let order = self.call(
                Runtime::comparison(comparison, float_type(a.kind())),
                Kind::I32,
                &[a, b],
            );
            return self.compare_with_zero(with_zero, order);
        }
        if wanted == Uno {
            let [first, second] =
                [a, b].map(|value| self.compare_floats(FloatCondition::Une, value, value));
            return self.binary(Or, first, second);
        }
        if wanted as u32 & Uno as u32 != 0 {
            let opposite = self.compare_floats(wanted.inverse(), a, b);
            return self.not(opposite);
        }
        let mut holds = Leaf::small(Kind::BOOL, 0);
        for outcome in [Oeq, Ogt, Olt]
            .into_iter()
            .filter(|&outcome| wanted as u32 & outcome as u32 != 0)
        {
            let is_outcome = self.compare_floats(outcome, a, b);
            holds = self.binary(Or, is_outcome, holds);
        }
        holds
    }

    /// The magnitudes of each class are a range of bit patterns.
    fn classify(&mut self, value: Leaf, classes: u32) -> Leaf {
        let bits = self.bits_of(value);
        let sign = 1u64 << (bits.bits() - 1);
        let least_normal = if bits.bits() == 32 { 1 << 23 } else { 1 << 52 };
        let infinity = sign - least_normal;
        let starts = [
            0,
            1,
            least_normal,
            infinity,
            infinity + 1,
            infinity + least_normal / 2,
            sign,
        ];
        let mut holds = Leaf::small(Kind::BOOL, 0);
        for (range, flags) in starts.windows(2).zip(CLASS_FLAGS) {
            for (flag, sign) in flags.into_iter().zip([0, sign]) {
                if classes >> flag & 1 != 0 {
                    let start = self.like(bits, range[0] + sign);
                    let offset = self.binary(Sub, bits, start);
                    let size = self.like(bits, range[1] - range[0]);
                    let is_inside = self.compare(IntCondition::Ult, offset, size);
                    holds = self.binary(Or, is_inside, holds);
                }
            }
        }
        holds
    }

    fn extreme(&mut self, opcode: Opcode, a: Leaf, b: Leaf) -> Leaf {
        let is_least = matches!(opcode, MinNum | Minimum | MinimumNum);
        let prefers_a = self.compare_floats(if is_least { Olt } else { Ogt }, a, b);
        let chosen = self.select(prefers_a, a, b);
        // Equal numbers differ at most in the sign of a zero.
        let [a_bits, b_bits] = [a, b].map(|value| self.bits_of(value));
        let merged = self.binary(if is_least { Or } else { And }, a_bits, b_bits);
        let merged = self.reinterpret(a.kind(), merged);
        let are_equal = self.compare_floats(Oeq, a, b);
        let chosen = self.select(are_equal, merged, chosen);
        // So far, a NaN on either side gives `b`.
        let tested = if matches!(opcode, Minimum | Maximum) {
            a
        } else {
            b
        };
        let is_number = self.compare_floats(Oeq, tested, tested);
        self.select(is_number, chosen, a)
    }

    /// With a float unit, only the unsigned conversion of 64 bits is lacking. A large number is
    /// then halved first, with its lowest bit kept so that it rounds the same.
    fn integer_to_float(&mut self, opcode: Opcode, to: Kind, value: Leaf) -> Leaf {
        if !to.is_float() || opcode == SiToFp || self.int(64).is_split() {
            let whole = self.widen(value, opcode == SiToFp);
            return self.call_for(opcode, to, &[whole]);
        }
        let value = self.resize(value, 64, false);
        let is_large = self.compare_with_zero(IntCondition::Slt, value);
        let halved = self.with(LShr, value, 1);
        let lowest = self.with(And, value, 1);
        let halved = self.binary(Or, halved, lowest);
        let small = self.select(is_large, halved, value);
        let converted = self.cast(SiToFp, to, small);
        let doubled = self.binary(FAdd, converted, converted);
        self.select(is_large, doubled, converted)
    }

    fn float_to_integer(&mut self, opcode: Opcode, to: Kind, value: Leaf) -> Leaf {
        let from = value.kind();
        let whole = to.filled();
        if !from.is_float() || opcode == FpToSi || whole.is_split() {
            let converted = self.call_for(opcode, whole, &[value]);
            return self.resize(converted, to.bits(), false);
        }
        let half_range = self.power_of_two(from, whole.bits() - 1);
        let is_large = self.compare_floats(Oge, value, half_range);
        let zero = self.zero(value);
        let excess = self.select(is_large, half_range, zero);
        let small = self.binary(FSub, value, excess);
        let converted = self.cast(FpToSi, whole, small);
        let top = self.cast(ZExt, whole, is_large);
        let top = self.with(Shl, top, whole.bits() - 1);
        self.binary(Xor, converted, top)
    }

    /// What is out of range is converted as zero, since a target may trap on it.
    fn saturate(&mut self, is_signed: bool, to: Kind, value: Leaf) -> Leaf {
        let from = value.kind();
        let magnitude_bits = to.bits() - u32::from(is_signed);
        let zero = self.zero(value);
        let above = self.power_of_two(from, magnitude_bits);
        let least = if is_signed {
            self.unary(FNeg, above)
        } else {
            zero
        };
        let is_too_great = self.compare_floats(Oge, value, above);
        let is_above_least = self.compare_floats(Ogt, value, least);
        let is_in_range = self.binary(Xor, is_above_least, is_too_great);
        let in_range = self.select(is_in_range, value, zero);
        let mut result = self.cast(if is_signed { FpToSi } else { FpToUi }, to, in_range);
        let greatest = self.selector.number(to, low_mask(magnitude_bits));
        result = self.select(is_too_great, greatest, result);
        if is_signed {
            let is_too_small = self.compare_floats(Oge, least, value);
            let least = self.sign_bit(result);
            result = self.select(is_too_small, least, result);
        }
        result
    }
}

/// The float that lies in a `kind`, be that an integer's.
fn float_type(kind: Kind) -> Type {
    if kind.bits() == 32 {
        Type::F32
    } else {
        Type::F64
    }
}
