//! Operations that are well defined, but only just: they make poison and then defuse it, or take
//! the address of nothing.

use dagling_targets::Type;

use super::values::uniform;
use super::{Generator, Operand, int};

impl Generator<'_> {
    /// Makes an integer that may be poison, and returns only what does not depend on that.
    pub(super) fn poison(&mut self, ty: Type) -> Vec<Operand> {
        let (suspect, is_sound) = match self.rng.u8(..3) {
            0 if ty.is_vector() => self.any_lane(ty),
            _ => self.any_shift(ty),
        };
        match self.rng.u8(..5) {
            0 => vec![],
            1 => {
                let otherwise = self.value(suspect.ty);
                vec![self.select(&is_sound, &suspect, &otherwise)]
            }
            _ => {
                let frozen = self.emit(suspect.ty, format!("freeze {suspect}"));
                let otherwise = self.value(frozen.ty);
                let settled = self.select(&is_sound, &frozen, &otherwise);
                let excess = self.bits_outside(&frozen);
                // The second is zero, unless the compiler is wrong.
                vec![self.binary("xor", &settled, &excess)]
            }
        }
    }

    /// A shift by any amount, and whether that is within the width.
    fn any_shift(&mut self, ty: Type) -> (Operand, Operand) {
        let bits = ty.lane_bits();
        let value = self.value(ty);
        let amount = match self.rng.u8(..3) {
            0 if bits >= 8 => uniform(
                ty,
                self.pick(&[
                    i64::from(bits),
                    i64::from(bits) + 1,
                    31,
                    32,
                    63,
                    64,
                    127,
                    -1,
                ]),
            ),
            _ => self.value(ty),
        };
        let operation = self.pick_word("shl lshr ashr");
        (
            self.binary(operation, &value, &amount),
            self.binary("icmp ule", &amount, &uniform(ty, bits - 1)),
        )
    }

    /// Takes or replaces the lane at any index, and tells whether there is such a lane.
    fn any_lane(&mut self, ty: Type) -> (Operand, Operand) {
        let lanes = i64::from(ty.lanes());
        let vector = self.value(ty);
        let index_type = self.pick(&[Type::I32, Type::I64]);
        let index = match self.rng.u8(..3) {
            0 => self.value(index_type),
            1 => self.below(index_type, 2 * ty.lanes()),
            _ => uniform(
                index_type,
                self.pick(&[lanes, lanes + 1, 2 * lanes, 16, 255, 256, -1]),
            ),
        };
        let result = if self.rng.bool() {
            self.emit(ty.lane(), format!("extractelement {vector}, {index}"))
        } else {
            let lane = self.value(ty.lane());
            self.emit(ty, format!("insertelement {vector}, {lane}, {index}"))
        };
        (
            result,
            self.binary("icmp ult", &index, &uniform(index_type, lanes)),
        )
    }

    /// What a zero extension of `value` has above the value's own bits.
    fn bits_outside(&mut self, value: &Operand) -> Operand {
        let bits = value.ty.lane_bits();
        if bits >= 64 || value.ty.lanes() > 32 {
            return self.binary("xor", value, value);
        }
        let wide = value
            .ty
            .with_lane(int((bits + 1).next_power_of_two().max(32)));
        let extended = self.cast("zext", value, wide);
        let high = self.binary("lshr", &extended, &uniform(wide, bits));
        let has_any = self.binary("icmp ne", &high, &uniform(wide, 0));
        self.cast("zext", &has_any, value.ty)
    }

    /// Something that depends on an address within a weak symbol, but not on where the linker puts
    /// anything.
    pub(super) fn weak_address(&mut self) -> Operand {
        let is_defined = self.one_in(4);
        let (symbol, declaration) = match is_defined {
            true => (
                "@fallback",
                "@fallback = weak constant [16 x i8] c\"0123456789abcdef\"",
            ),
            false if self.one_in(4) => (
                "@absent.function",
                "declare extern_weak void @absent.function()",
            ),
            false => ("@absent", "@absent = extern_weak global [64 x i8]"),
        };
        self.declarations.insert(declaration.to_owned());
        let offset = match self.rng.bool() {
            true if !is_defined => {
                uniform(Type::I32, self.pick(&[0, 1, 8, 4095, 4096, 70_000, -1, -8]))
            }
            _ => self.below(Type::I32, 16),
        };
        let address = match offset.text.starts_with('%') || self.rng.bool() {
            true => self.emit(
                Type::PTR,
                format!("getelementptr i8, ptr {symbol}, {offset}"),
            ),
            false => Operand {
                ty: Type::PTR,
                text: format!("getelementptr (i8, ptr {symbol}, {offset})"),
            },
        };
        match is_defined {
            true => self.load(Type::I8, &address.text, "align 1"),
            false if self.one_in(3) => self.emit(Type::I1, format!("icmp eq {address}, null")),
            false => self.emit(Type::I32, format!("ptrtoint {address} to i32")),
        }
    }
}
