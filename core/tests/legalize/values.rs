//! Values, seeded samples of them, and their place in registers.

use dagling_core::Type;
use dagling_core::ir::eval;
use dagling_core::ir::eval::bits::{copy, field, set_field, word_count};
use dagling_core::ir::eval::float::{Float, bias, fraction_bits};
use dagling_core::ir::eval::{JUNK, Operand, Operation, Outcome, Output};
use dagling_core::target::legality::Legality;
use smallvec::{SmallVec, smallvec};

#[derive(Clone, PartialEq)]
pub struct Bits {
    pub ty: Type,
    /// Inline, or allocation would take half of these tests' time.
    pub words: SmallVec<[u64; 4]>,
}

impl std::fmt::Debug for Bits {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {:x?}", self.ty, self.words)
    }
}

impl Bits {
    pub fn new(ty: Type, low: u64) -> Self {
        let mut bits = Self {
            ty,
            words: smallvec![0; word_count(ty.bits())],
        };
        set_field(&mut bits.words, 0, ty.bits().min(64), low);
        bits
    }

    pub fn junk(ty: Type) -> Self {
        Self::from_words(ty, &vec![JUNK; word_count(ty.bits())], 0)
    }

    pub fn from_words(ty: Type, words: &[u64], offset: u32) -> Self {
        let mut bits = Self::new(ty, 0);
        copy(&mut bits.words, 0, words, offset, ty.bits());
        bits
    }

    pub fn low(&self) -> u64 {
        field(&self.words, 0, 64)
    }

    pub fn lane(&self, lane: u32) -> Self {
        Self::from_words(self.ty.lane(), &self.words, lane * self.ty.lane_bits())
    }

    pub fn from_lanes(ty: Type, mut lane: impl FnMut(u32) -> Self) -> Self {
        let mut bits = Self::new(ty, 0);
        (0..ty.lanes()).for_each(|at| {
            copy(
                &mut bits.words,
                at * ty.lane_bits(),
                &lane(at).words,
                0,
                ty.lane_bits(),
            )
        });
        bits
    }

    pub fn wide(&self) -> u128 {
        u128::from(field(&self.words, 64, 64)) << 64 | u128::from(self.low())
    }

    pub fn from_wide(ty: Type, bits: u128) -> Self {
        Self::from_words(ty, &[bits as u64, (bits >> 64) as u64], 0)
    }

    /// The registers that hold the value, with junk in all padding.
    pub fn to_parts(&self, legality: &Legality) -> Vec<Self> {
        let layout = legality.layout(self.ty);
        let stride = stride(legality, self.ty);
        let mut words = vec![JUNK; word_count(layout.count * layout.part.bits())];
        let bits = self.ty.lane_bits();
        (0..self.ty.lanes())
            .for_each(|lane| copy(&mut words, lane * stride, &self.words, lane * bits, bits));
        (0..layout.count)
            .map(|index| Self::from_words(layout.part, &words, index * layout.part.bits()))
            .collect()
    }

    pub fn from_parts(legality: &Legality, ty: Type, parts: &[Self]) -> Self {
        let layout = legality.layout(ty);
        assert!(
            parts.len() == layout.count as usize && parts.iter().all(|part| part.ty == layout.part)
        );
        let mut words = vec![0; word_count(layout.count * layout.part.bits())];
        for (index, part) in parts.iter().enumerate() {
            copy(
                &mut words,
                index as u32 * part.ty.bits(),
                &part.words,
                0,
                part.ty.bits(),
            );
        }
        Self::from_lanes(ty, |lane| {
            Self::from_words(ty.lane(), &words, lane * stride(legality, ty))
        })
    }
}

fn stride(legality: &Legality, ty: Type) -> u32 {
    legality.container(ty).lane_bits()
}

pub fn evaluate(
    operation: &Operation,
    types: [Type; 2],
    operands: &[&Bits],
) -> ([Bits; 2], Outcome) {
    let mut results = types.map(|ty| Bits::new(ty, 0));
    let widest = operands
        .iter()
        .map(|operand| operand.ty)
        .chain(types)
        .map(Type::lane_bits)
        .max()
        .unwrap();
    let mut outputs = results.each_mut().map(|result| Output {
        ty: result.ty,
        words: &mut result.words,
    });
    let operand = |at: usize| Operand {
        ty: operands[at].ty,
        words: &operands[at].words,
    };
    let mut scratch: SmallVec<[u64; 64]> = smallvec![0; eval::scratch_words(widest)];
    let outcome = eval::evaluate(operation, &operand, &mut outputs, &mut scratch);
    (results, outcome)
}

/// Types as they display, such as `i8 v4f32`.
pub fn types(names: &str) -> Vec<Type> {
    let parse = |name: &str| {
        let (lanes, lane) = name.split_at(name.find(['i', 'f', 'b']).unwrap());
        let floats = [
            Type::F16,
            Type::BF16,
            Type::F32,
            Type::F64,
            Type::F80,
            Type::F128,
        ];
        let float = floats.into_iter().find(|float| float.to_string() == lane);
        let lane = float.unwrap_or_else(|| Type::int(lane[1..].parse().unwrap()).unwrap());
        if lanes.is_empty() {
            lane
        } else {
            lane.vector(lanes[1..].parse().unwrap()).unwrap()
        }
    };
    names.split_whitespace().map(parse).collect()
}

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    /// `DAGLING_SEED` picks other samples.
    pub fn seeded(salt: u64) -> Self {
        Self(
            std::env::var("DAGLING_SEED").map_or(0, |seed| seed.parse::<u64>().unwrap() << 32)
                ^ salt,
        )
    }

    pub fn word(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, limit: u32) -> u32 {
        (self.word() % u64::from(limit)) as u32
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len() as u32) as usize].clone()
    }

    /// A value whose lanes lean toward the edges of their type.
    pub fn sample(&mut self, ty: Type) -> Bits {
        Bits::from_lanes(ty, |_| {
            if ty.is_float() {
                self.float(ty.lane())
            } else {
                self.integer(ty.lane_bits())
            }
        })
    }

    fn integer(&mut self, bits: u32) -> Bits {
        let kind = self.below(8);
        let edge = if self.below(3) == 0 {
            bits - 1
        } else {
            self.below(bits)
        };
        let other = self.below(bits);
        let inverts = self.below(3) == 0;
        let small = self.below(4);
        let mut number = Bits::new(Type::int(bits).unwrap(), 0);
        for at in 0..bits {
            let is_set = match kind {
                0 => at < 2 && small >> at & 1 != 0,
                1 => at == edge,
                2 => at < edge,
                3 => at == edge || at == other || at == 0 && small == 0,
                4 => at < edge.max(other) && at >= edge.min(other),
                5 => at < edge && self.word() & 1 != 0,
                _ => self.word() & 1 != 0,
            };
            set_field(&mut number.words, at, 1, (is_set != inverts).into());
        }
        number
    }

    fn float(&mut self, ty: Type) -> Bits {
        let format = ty.float_format().unwrap();
        let bias = bias(format) as u32;
        let precision = format.precision();
        let exponent = match self.below(10) {
            0 => 0,
            1 => 2 * bias + 1,
            2 => self.pick(&[1, 2, 2 * bias, bias / 2]),
            3 => self.below(2 * bias + 2),
            4 => {
                bias + self.pick(&[7, 8, 15, 16, 23, 31, 32, 52, 63, 64, 127, 128]) - self.below(2)
            }
            5 => bias + self.below(140),
            _ => bias - 3 + self.below(12),
        };
        let fraction = if self.below(4) == 0 {
            0
        } else {
            self.integer(precision - 1).wide()
        };
        let sign = u128::from(self.below(2)) << (format.bits() - 1);
        let bits =
            sign | u128::from(exponent.min(2 * bias + 1)) << fraction_bits(format) | fraction;
        // Re-encoding sets the x87 format's explicit bit, and makes any NaN quiet.
        Bits::from_wide(ty, Float::decode(format, bits).encode(format) | sign)
    }
}
