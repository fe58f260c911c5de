//! Short forms for what every front end writes: a constant operand, a change of width, a negation.
//!
//! Each only calls the builder's other methods, so it costs nothing unless it is used.

use super::Builder;
use crate::ir::{IntCondition, Opcode, Type, Value};

/// Declares the form with an immediate of each binary operation.
macro_rules! with_immediates {
    ($($method:ident $binary:ident,)*) => {$(
        #[doc = concat!("[`", stringify!($binary), "`](Self::", stringify!($binary), ") of `value` and `number`.")]
        #[cfg_attr(debug_assertions, track_caller)]
        #[inline]
        pub fn $method(&mut self, value: Value, number: i64) -> Value {
            let number = self.int_like(value, number);
            self.$binary(value, number)
        }
    )*};
}

/// Short forms. They take scalars and vectors alike. An immediate `number` is truncated or
/// sign-extended to the type of the other operand, as by [`int`](Self::int).
///
/// In a [`Size`](crate::Size), each counts as the calls that it stands for.
impl Builder<'_> {
    with_immediates! {
        add_imm add, sub_imm sub, mul_imm mul,
        udiv_imm udiv, sdiv_imm sdiv, urem_imm urem, srem_imm srem,
        and_imm and, or_imm or, xor_imm xor,
        shl_imm shl, lshr_imm lshr, ashr_imm ashr,
    }

    /// `number` at the type of `value`, and in every lane if that is a vector.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn int_like(&mut self, value: Value, number: i64) -> Value {
        let ty = self.type_of(value);
        let lane = self.int(ty.lane(), number);
        if ty.is_vector() {
            self.splat(ty, lane)
        } else {
            lane
        }
    }

    /// Whether `condition` holds between `value` and `number`.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn icmp_imm(&mut self, condition: IntCondition, value: Value, number: i64) -> Value {
        let number = self.int_like(value, number);
        self.icmp(condition, value, number)
    }

    /// Zero minus the integer `value`.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn neg(&mut self, value: Value) -> Value {
        let zero = self.int_like(value, 0);
        self.sub(zero, value)
    }

    /// The integer `value` with every bit flipped.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn not(&mut self, value: Value) -> Value {
        self.xor_imm(value, -1)
    }

    /// The float `value` with its sign flipped.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn fneg(&mut self, value: Value) -> Value {
        self.apply(Opcode::FNeg, &[value])
    }

    /// `value` widened to `ty` with zeros, unless it has that type.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn zext(&mut self, value: Value, ty: Type) -> Value {
        self.cast(Opcode::ZExt, value, ty)
    }

    /// `value` widened to `ty` with copies of its sign, unless it has that type.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn sext(&mut self, value: Value, ty: Type) -> Value {
        self.cast(Opcode::SExt, value, ty)
    }

    /// `value` narrowed to `ty`, unless it has that type.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn trunc(&mut self, value: Value, ty: Type) -> Value {
        self.cast(Opcode::Trunc, value, ty)
    }

    /// The low bits of `value` that fit `narrow`, with zeros above them. The type stays.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn zext_in_reg(&mut self, value: Value, narrow: Type) -> Value {
        let low = self.trunc(value, narrow);
        self.zext(low, self.type_of(value))
    }

    /// The low bits of `value` that fit `narrow`, with copies of their sign above them. The type
    /// stays.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn sext_in_reg(&mut self, value: Value, narrow: Type) -> Value {
        let low = self.trunc(value, narrow);
        self.sext(low, self.type_of(value))
    }
}
