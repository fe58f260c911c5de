//! Types, constants, inputs and outputs.

use dagling_targets::Type;

use super::{Feature, Generator, INPUT_BYTES, Operand, int, join, spell};

const MOST_VALUE_BYTES: u32 = 256;

/// The integers that hold the bits of `ty` in memory with no padding.
pub fn stored_type(ty: Type) -> Type {
    if ty.is_int() {
        ty.with_lane(int(ty.lane_bits().max(8).next_power_of_two()))
    } else {
        ty
    }
}

/// A constant with `lane` in every lane.
pub fn uniform(ty: Type, lane: impl ToString) -> Operand {
    constant_of(ty, &vec![lane.to_string(); ty.lanes() as usize])
}

pub fn constant_of(ty: Type, lanes: &[String]) -> Operand {
    let typed = lanes
        .iter()
        .map(|lane| format!("{} {lane}", spell(ty.lane())));
    Operand {
        ty,
        text: if ty.is_vector() {
            format!("<{}>", join(typed))
        } else {
            lanes[0].clone()
        },
    }
}

/// `number`, which every format must hold exactly, in each lane.
pub fn float_constant(ty: Type, number: f64) -> Operand {
    uniform(ty, float_literal(ty.lane(), number))
}

fn float_literal(ty: Type, number: f64) -> String {
    let bits = number.to_bits();
    let fraction = number.to_bits() << 12;
    let exponent = match bits >> 52 & 0x7FF {
        0 => 0,
        0x7FF => 0x7FFF,
        exponent => exponent + 16383 - 1023,
    };
    let head = bits >> 63 << 15 | exponent;
    match ty {
        Type::F80 => format!(
            "0xK{head:04X}{:016X}",
            u64::from(exponent != 0) << 63 | fraction >> 1
        ),
        Type::F128 => format!(
            "0xL{:016X}{head:04X}{:012X}",
            fraction << 48,
            fraction >> 16
        ),
        _ => format!("0x{bits:016X}"),
    }
}

impl Generator<'_> {
    pub(super) fn fresh_type(&mut self) -> Type {
        let mut lanes = vec![
            Type::I1,
            Type::I8,
            Type::I16,
            Type::I32,
            Type::I32,
            Type::I64,
            Type::I64,
        ];
        let optional: [(Feature, &[Type]); 6] = [
            (
                Feature::OddIntegers,
                &[
                    int(self.rng.u32(2..8)),
                    int(self.rng.u32(9..32)),
                    int(self.rng.u32(33..64)),
                ],
            ),
            (
                Feature::WideIntegers,
                &[
                    Type::I128,
                    Type::I128,
                    int(self.rng.u32(65..128)),
                    int(self.rng.u32(129..=256)),
                ],
            ),
            (
                Feature::Floats,
                &[Type::F32, Type::F32, Type::F64, Type::F64],
            ),
            (Feature::Half, &[Type::F16, Type::F16]),
            (Feature::Quad, &[Type::F128, Type::F128]),
            (Feature::X87, &[Type::F80, Type::F80]),
        ];
        lanes.extend(
            optional
                .iter()
                .filter(|(feature, _)| self.has(*feature))
                .flat_map(|(_, types)| *types),
        );
        if self.has(Feature::Bfloat) {
            lanes.extend([Type::BF16; 6]);
        }
        if self.has(Feature::GiantIntegers) && self.rng.bool() {
            return int(if self.one_in(3) {
                512 << self.rng.u32(..2)
            } else {
                self.rng.u32(257..1024)
            });
        }
        if self.has(Feature::LongVectors) && self.rng.bool() {
            return self
                .pick(&[Type::I1, Type::I8, Type::I8])
                .with_lanes(self.rng.u32(129..=256));
        }
        let lane = self.pick(&lanes);
        if !self.has(Feature::Vectors) || lane == Type::F80 || self.one_in(3) {
            return lane;
        }
        let filling = (128 / lane.bits()).clamp(1, 16);
        let count = self.pick(&[1, 2, 3, 4, 5, 8, 16, filling, filling, filling, 2 * filling]);
        lane.with_lanes(count.min(1024 / stored_type(lane).bits()))
    }

    pub(super) fn any_type(&mut self) -> Type {
        if self.one_in(8) {
            self.fresh_type()
        } else {
            self.pick(&self.palette.clone())
        }
    }

    /// A type with the lanes of `shape`, to convert from or to.
    pub(super) fn type_like(&mut self, shape: Type) -> Type {
        let ty = shape.with_lane(self.any_type());
        if ty.is_vector() && (ty.lane() == Type::F80 || stored_type(ty).bits() > 2048) {
            shape.with_lane(Type::I8)
        } else {
            ty
        }
    }

    pub(super) fn edge_bits(&mut self, bits: u32) -> u128 {
        let ones = u128::MAX >> (128 - bits);
        let power = 1u128 << self.rng.u32(..bits);
        if self.has(Feature::Boundaries) && self.rng.bool() {
            let boundary = 1u128 << self.pick(&[31, 31, 31, 31, 32, 32, 7, 8, 12, 15, 16]);
            return self.pick(&[
                boundary,
                boundary,
                boundary - 1,
                !boundary,
                boundary.wrapping_neg(),
            ]) & ones;
        }
        let random = self.rng.u128(..);
        let choices = [
            0,
            1,
            2,
            3,
            7,
            10,
            ones,
            ones - 1,
            ones >> 1,
            !(ones >> 1),
            power,
            power - 1,
            !power,
            random,
            random % power,
        ];
        self.pick(&choices) & ones
    }

    fn literal(&mut self, ty: Type) -> String {
        match ty.bits() {
            _ if ty.is_float() => {
                let modest = f64::from(self.rng.i8(..)) / 4.0;
                let number = self.pick(&[
                    0.0,
                    -0.0,
                    1.0,
                    -1.0,
                    0.5,
                    2.0,
                    f64::INFINITY,
                    f64::NAN,
                    modest,
                    modest,
                    modest,
                ]);
                float_literal(ty, number)
            }
            1 => self.rng.bool().to_string(),
            bits @ ..=128 => {
                ((self.edge_bits(bits) << (128 - bits)) as i128 >> (128 - bits)).to_string()
            }
            _ if self.rng.bool() => (self.edge_bits(128) as i128).to_string(),
            bits => {
                let low_words = (bits - 1) / 128;
                let high = format!("u0x{:X}", self.edge_bits(bits - 128 * low_words));
                (0..low_words).fold(high, |digits, _| {
                    format!("{digits}{:032X}", self.edge_bits(128))
                })
            }
        }
    }

    pub(super) fn constant(&mut self, ty: Type) -> Operand {
        if self.rng.bool() {
            return uniform(ty, self.literal(ty.lane()));
        }
        constant_of(
            ty,
            &(0..ty.lanes())
                .map(|_| self.literal(ty.lane()))
                .collect::<Vec<_>>(),
        )
    }

    /// Some value of `ty`: most often a recent one.
    pub(super) fn value(&mut self, ty: Type) -> Operand {
        let known: Vec<_> = self
            .available
            .iter()
            .filter(|value| value.ty == ty)
            .cloned()
            .collect();
        match self.rng.u8(..10) {
            0 | 1 => self.constant(ty),
            2..=5 if !known.is_empty() => self.pick(&known[known.len().saturating_sub(3)..]),
            6..=8 if !known.is_empty() => self.pick(&known),
            _ => {
                assert!(
                    stored_type(ty).bytes() <= MOST_VALUE_BYTES,
                    "{ty} would be read from past `@in`"
                );
                let offset = 8 * self.rng.u32(..(INPUT_BYTES - MOST_VALUE_BYTES) / 8);
                let loaded = self.load(
                    ty,
                    &format!("getelementptr (i8, ptr @in, i64 {offset})"),
                    "align 8",
                );
                self.available.push(loaded.clone());
                loaded
            }
        }
    }

    /// A value of `ty` from whatever bytes are at `address`.
    pub(super) fn load(&mut self, ty: Type, address: &str, alignment: &str) -> Operand {
        // Random bits are seldom a valid x87 number.
        let stored = if ty == Type::F80 {
            Type::F64
        } else {
            stored_type(ty)
        };
        let volatile = if self.one_in(10) { "volatile " } else { "" };
        let loaded = self.emit(
            stored,
            format!(
                "load {volatile}{}, ptr {address}, {alignment}",
                spell(stored)
            ),
        );
        let loaded = self.settled(&loaded);
        self.cast(if ty.is_int() { "trunc" } else { "fpext" }, &loaded, ty)
    }

    pub(super) fn store(&mut self, value: &Operand, address: &str, alignment: &str) {
        let settled = self.settled(value);
        let extension = self.pick_word("zext sext");
        let stored = self.cast(extension, &settled, stored_type(value.ty));
        self.line(format!("store {stored}, ptr {address}, {alignment}"));
    }

    /// `value`, with one quiet NaN for any.
    pub(super) fn settled(&mut self, value: &Operand) -> Operand {
        if !value.ty.is_float() {
            return value.clone();
        }
        let is_nan = self.binary("fcmp uno", value, value);
        self.select(&is_nan, &float_constant(value.ty, f64::NAN), value)
    }

    /// Makes `value` part of what the program prints.
    pub(super) fn observe(&mut self, value: &Operand) {
        let offset = self.output_bytes;
        self.output_bytes += stored_type(value.ty).bytes().next_multiple_of(8);
        self.store(
            value,
            &format!("getelementptr (i8, ptr @out, i64 {offset})"),
            "align 8",
        );
    }
}
