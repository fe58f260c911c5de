//! Operations on values, each kept off its undefined cases.

use dagling_targets::Type;

use super::values::{constant_of, float_constant, uniform};
use super::{Feature, Generator, Operand, int};

/// Integers.
impl Generator<'_> {
    /// An unsigned value below `bound`, which `ty` must hold.
    pub(super) fn below(&mut self, ty: Type, bound: u32) -> Operand {
        if self.one_in(3) {
            let lanes: Vec<_> = (0..ty.lanes())
                .map(|_| self.rng.u32(..bound).to_string())
                .collect();
            return if self.rng.bool() {
                uniform(ty, &lanes[0])
            } else {
                constant_of(ty, &lanes)
            };
        }
        let value = self.value(ty);
        match bound.is_power_of_two() {
            true => self.binary("and", &value, &uniform(ty, bound - 1)),
            false => self.binary("urem", &value, &uniform(ty, bound)),
        }
    }

    /// A value that is neither zero nor minus one.
    fn divisor(&mut self, ty: Type) -> Operand {
        if self.one_in(3) && ty.lane_bits() >= 8 {
            return uniform(
                ty,
                self.pick(&[1, 2, 3, 4, 5, 7, 10, 16, 64, 100, 127, -2, -3, -8, -128]),
            );
        }
        let value = self.value(ty);
        let next = self.binary("add", &value, &uniform(ty, 1));
        let is_unsafe = self.binary("icmp ule", &next, &uniform(ty, 1));
        self.select(&is_unsafe, &uniform(ty, 1), &value)
    }

    pub(super) fn integer_operation(&mut self, ty: Type) -> Operand {
        let left = self.value(ty);
        let bits = ty.lane_bits();
        let (operation, right) = match self.rng.u8(..12) {
            0..=2 => (self.pick_word("shl lshr ashr"), self.below(ty, bits)),
            3 if bits > 1 => (self.pick_word("udiv urem sdiv srem"), self.divisor(ty)),
            4 if bits >= 4 => {
                // Operands small enough for the promises to hold.
                let shift = uniform(ty, bits / 2 + 1);
                let left = self.binary("lshr", &left, &shift);
                let right = self.value(ty);
                let right = self.binary("lshr", &right, &shift);
                let operation = self.pick(&["add nuw nsw", "mul nuw nsw", "sub nsw"]);
                return self.binary(operation, &left, &right);
            }
            5 if self.one_in(4) => return self.emit(ty, format!("freeze {left}")),
            _ => (self.pick_word("add add sub mul and or xor"), self.value(ty)),
        };
        self.binary(operation, &left, &right)
    }

    pub(super) fn integer_intrinsic(&mut self, ty: Type) -> Vec<Operand> {
        let left = self.value(ty);
        let right = self.value(ty);
        let bits = ty.lane_bits();
        let sign = self.pick_word("s u");
        let (name, rest) = match self.rng.u8(..11) {
            0 => (
                self.pick_word("abs ctlz cttz").to_owned(),
                vec![uniform(Type::I1, false)],
            ),
            1 if bits.is_multiple_of(16) => ("bswap".to_owned(), vec![]),
            1 | 2 => (self.pick_word("ctpop bitreverse").to_owned(), vec![]),
            3 => (
                self.pick_word("fshl fshr").to_owned(),
                vec![self.pick(&[left.clone(), right]), self.value(ty)],
            ),
            4 => (format!("{sign}shl.sat"), vec![self.below(ty, bits)]),
            5 | 6 => {
                let name = format!("{sign}{}.with.overflow", self.pick_word("add sub mul"));
                return self.intrinsic(
                    &name,
                    &[ty],
                    &[ty, ty.with_lane(Type::I1)],
                    &[&left, &right],
                );
            }
            7 => {
                let order = ty.with_lane(self.pick(&[Type::I8, Type::I32]));
                return self.intrinsic(
                    &format!("{sign}cmp"),
                    &[order, ty],
                    &[order],
                    &[&left, &right],
                );
            }
            8 if (8..=64).contains(&bits) => return vec![self.fixed_point(sign, &left, &right)],
            _ => (
                format!("{sign}{}", self.pick_word("min max add.sat sub.sat")),
                vec![right],
            ),
        };
        vec![self.simple_intrinsic(&name, &[&left].into_iter().chain(&rest).collect::<Vec<_>>())]
    }

    /// Rounding is left open, so the results here are exact.
    fn fixed_point(&mut self, sign: &str, left: &Operand, right: &Operand) -> Operand {
        let ty = left.ty;
        let bits = left.ty.lane_bits();
        let scale = self.rng.u32(..bits / 4);
        let is_saturating = self.rng.bool();
        let mut narrowed = |value: &Operand| match is_saturating {
            true => value.clone(),
            false => self.binary(
                if sign == "s" { "ashr" } else { "lshr" },
                value,
                &uniform(ty, bits * 3 / 4),
            ),
        };
        let left = narrowed(left);
        let right = narrowed(right);
        let (name, left, right) = if self.rng.bool() {
            ("mul", self.binary("shl", &left, &uniform(ty, scale)), right)
        } else {
            let power = self.below(ty, scale + 1);
            ("div", left, self.binary("shl", &uniform(ty, 1), &power))
        };
        let name = format!(
            "{sign}{name}.fix{}",
            if is_saturating { ".sat" } else { "" }
        );
        self.simple_intrinsic(&name, &[&left, &right, &uniform(Type::I32, scale)])
    }
}

/// Floats.
impl Generator<'_> {
    pub(super) fn float_operation(&mut self, ty: Type) -> Operand {
        let left = self.value(ty);
        let operation = match self.rng.u8(..12) {
            0 => return self.emit(ty, format!("fneg {left}")),
            1 if ty.lane_bits() <= 64 => "frem",
            _ => self.pick_word("fadd fsub fmul fdiv"),
        };
        let right = self.value(ty);
        self.binary(operation, &left, &right)
    }

    pub(super) fn float_intrinsic(&mut self, ty: Type) -> Vec<Operand> {
        let left = self.value(ty);
        let right = self.value(ty);
        let integers = ty.with_lane(Type::I32);
        let result = match self.rng.u8(..11) {
            0 => {
                let sign = self.settled(&right);
                self.simple_intrinsic("copysign", &[&left, &sign])
            }
            1 => {
                let name = self.pick_word("minnum maxnum");
                let either_zero = self.simple_intrinsic(name, &[&left, &right]);
                self.binary("fadd", &either_zero, &float_constant(ty, 0.0))
            }
            2 => {
                let name = self.pick_word("minimum maximum minimumnum maximumnum");
                self.simple_intrinsic(name, &[&left, &right])
            }
            3 if ty.lane_bits() > 16 => {
                let addend = self.value(ty);
                self.simple_intrinsic("fma", &[&left, &right, &addend])
            }
            4 => {
                // Doubling is exact, or overflows, so it does not matter whether this is fused.
                let small = self.in_range(&left, 100.0, true);
                let two = float_constant(ty, 2.0);
                let addend = self.in_range(&right, 100.0, true);
                self.simple_intrinsic("fmuladd", &[&small, &two, &addend])
            }
            5 => {
                let classes = uniform(Type::I32, self.rng.u32(..256) << 2 | self.pick(&[0, 3]));
                return self.intrinsic(
                    "is.fpclass",
                    &[ty],
                    &[ty.with_lane(Type::I1)],
                    &[&left, &classes],
                );
            }
            6 => {
                let power = self.below(integers, 16);
                return self.intrinsic("ldexp", &[ty, integers], &[ty], &[&left, &power]);
            }
            7 if !ty.is_vector() => {
                let name = self.pick_word("lround lrint");
                let small = self.in_range(&left, 1024.0, true);
                return self.intrinsic(name, &[Type::I64, ty], &[Type::I64], &[&small]);
            }
            8 if !ty.is_vector() => {
                let finite = self.in_range(&left, f64::INFINITY, true);
                return self.intrinsic("frexp", &[ty, integers], &[ty, integers], &[&finite]);
            }
            _ => {
                let name =
                    self.pick_word("fabs sqrt floor ceil trunc rint nearbyint round roundeven");
                self.simple_intrinsic(name, &[&left])
            }
        };
        vec![result]
    }

    /// `value` where its magnitude is below `limit`, and zero elsewhere. Only `is_signed` lets it
    /// be negative.
    fn in_range(&mut self, value: &Operand, limit: f64, is_signed: bool) -> Operand {
        let is_below = self.binary("fcmp olt", value, &float_constant(value.ty, limit));
        let is_above = self.binary(
            "fcmp ogt",
            value,
            &float_constant(value.ty, if is_signed { -limit } else { -1.0 }),
        );
        let fits = self.binary("and", &is_below, &is_above);
        self.select(&fits, value, &float_constant(value.ty, 0.0))
    }
}

/// Any type.
impl Generator<'_> {
    /// A comparison with a lane for each of `shape`.
    pub(super) fn condition(&mut self, shape: Type) -> Operand {
        if self.one_in(5) {
            return self.value(shape.with_lane(Type::I1));
        }
        let ty = self.type_like(shape);
        let left = self.value(ty);
        let right = self.value(ty);
        let comparison = match ty.is_int() {
            true => format!(
                "icmp {}",
                self.pick_word("eq ne ult ule ugt uge slt sle sgt sge")
            ),
            false => {
                format!(
                    "fcmp {}",
                    self.pick_word(
                        "oeq one olt ole ogt oge ord uno ueq une ult ule ugt uge true false"
                    )
                )
            }
        };
        let condition = self.binary(&comparison, &left, &right);
        self.available.push(condition.clone());
        condition
    }

    pub(super) fn choice(&mut self, ty: Type) -> Operand {
        let shape = self.pick(&[ty, ty, Type::I1]);
        let condition = self.condition(shape);
        let if_true = self.value(ty);
        let if_false = self.value(ty);
        self.select(&condition, &if_true, &if_false)
    }

    pub(super) fn conversion(&mut self, to: Type) -> Operand {
        let from = self.type_like(to);
        // The runtime has no conversion between floats and the widest integers, nor between every
        // pair of formats.
        let widths = [from, to].map(Type::lane_bits);
        let is_exotic_pair = widths.contains(&16) && widths.iter().any(|&bits| bits > 64)
            || widths == [80, 128]
            || widths == [128, 80];
        if (from.is_float() || to.is_float())
            && (is_exotic_pair || widths.iter().any(|&bits| bits > 128))
        {
            return self.choice(to);
        }
        let value = self.value(from);
        let sign = self.pick_word("s u");
        let widens = widths[1] > widths[0];
        match (from.is_int(), to.is_int()) {
            _ if widths[0] == widths[1]
                && from.lane() != Type::F80
                && to.lane() != Type::F80
                && self.rng.bool() =>
            {
                self.bitcast(&value, to)
            }
            (true, true) => self.cast(
                if !widens {
                    "trunc"
                } else if sign == "s" {
                    "sext"
                } else {
                    "zext"
                },
                &value,
                to,
            ),
            // `half` and `bfloat`: neither is the wider.
            (false, false) if widths[0] == widths[1] => self.bitcast(&value, to),
            (false, false) => self.cast(if widens { "fpext" } else { "fptrunc" }, &value, to),
            (true, false) => self.cast(&format!("{sign}itofp"), &value, to),
            (false, true) if self.has(Feature::Intrinsics) && self.rng.bool() => self
                .intrinsic(&format!("fpto{sign}i.sat"), &[to, from], &[to], &[&value])
                .remove(0),
            (false, true) => {
                let magnitude_bits = (widths[1] - u32::from(sign == "s")).min(if widths[0] == 16 {
                    15
                } else {
                    127
                });
                let fitting = self.in_range(&value, 2f64.powi(magnitude_bits as i32), sign == "s");
                self.cast(&format!("fpto{sign}i"), &fitting, to)
            }
        }
    }

    fn bitcast(&mut self, value: &Operand, to: Type) -> Operand {
        let settled = self.settled(value);
        let same_bits = self.cast("bitcast", &settled, to);
        self.settled(&same_bits)
    }

    pub(super) fn vector_operation(&mut self, ty: Type) -> Operand {
        let vector = self.value(ty);
        let lanes = ty.lanes();
        match self.rng.u8(..8) {
            0 => {
                let index = self.below(Type::I32, lanes);
                self.emit(ty.lane(), format!("extractelement {vector}, {index}"))
            }
            1 | 2 => {
                let lane = self.value(ty.lane());
                let index = self.below(Type::I64, lanes);
                self.emit(ty, format!("insertelement {vector}, {lane}, {index}"))
            }
            3 if self.has(Feature::Intrinsics) => self.reduction(&vector),
            4 if ty.bits() <= 64 || (ty.bits() <= 256 && self.has(Feature::WideIntegers)) => {
                let whole = self.bitcast(&vector, int(ty.bits()));
                let changed = self.binary("xor", &whole, &uniform(whole.ty, 1));
                self.available.push(whole);
                self.bitcast(&changed, ty)
            }
            _ => {
                let second = self.value(ty);
                let start = self.rng.u32(..lanes);
                let length = self.pick(&[
                    lanes,
                    lanes,
                    lanes,
                    lanes.div_ceil(2),
                    (2 * lanes).min(1024 / ty.lane_bits().next_power_of_two()),
                ]);
                let pattern = self.rng.u8(..7);
                let source = |lane: u32| match pattern {
                    0 => start,
                    1 => start + lane,
                    2 => lane / 2 + lane % 2 * lanes,
                    3 => 2 * lane,
                    4 => lane + lanes * self.rng.u32(..2),
                    5 => self.rng.u32(..lanes),
                    _ => self.rng.u32(..),
                } % (2 * lanes);
                let mask: Vec<_> = (0..length)
                    .map(source)
                    .map(|lane| lane.to_string())
                    .collect();
                let mask = constant_of(Type::I32.with_lanes(length), &mask);
                self.emit(
                    ty.with_lanes(length),
                    format!("shufflevector {vector}, {second}, {mask}"),
                )
            }
        }
    }

    fn reduction(&mut self, vector: &Operand) -> Operand {
        let lane = vector.ty.lane();
        let name = self.pick_word(if lane.is_int() {
            "add mul and or xor smin smax umin umax"
        } else {
            "fadd fmul fminimum fmaximum"
        });
        let start = matches!(name, "fadd" | "fmul").then(|| self.value(lane));
        let arguments: Vec<_> = start.iter().chain([vector]).collect();
        self.intrinsic(
            &format!("vector.reduce.{name}"),
            &[vector.ty],
            &[lane],
            &arguments,
        )
        .remove(0)
    }
}
