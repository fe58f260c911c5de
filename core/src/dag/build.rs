//! Short constructors, in which expansions are written. Each works on scalars and on vectors, at
//! any type.

use super::{Dag, Val, condition_type, memory_aux};
use crate::ir::{Access, Extension, FloatCondition, IntCondition, Opcode, Type};

pub(super) fn resize_opcode(from: Type, to: Type, extension: Extension) -> Opcode {
    match extension {
        _ if to.lane_bits() < from.lane_bits() => Opcode::Trunc,
        Extension::Any => Opcode::AnyExt,
        Extension::Zero => Opcode::ZExt,
        Extension::Sign => Opcode::SExt,
    }
}

/// Lets calls on a [`Dag`] nest, as in `nest!(dag.or(dag.shl(a, 8), b))`, by evaluating arguments
/// first. Unstable.
#[doc(hidden)]
#[macro_export]
macro_rules! nest {
    ($dag:ident.$method:ident($($arguments:tt)*)) => { $crate::nest!(@ $dag $method [] $($arguments)*) };
    (@ $dag:ident $method:ident [$($done:ident)*]) => { $dag.$method($($done),*) };
    (@ $dag:ident $method:ident [$($done:ident)*] $on:ident.$inner:ident($($arguments:tt)*) $(, $($rest:tt)*)?) => {{
        let argument = $crate::nest!($on.$inner($($arguments)*));
        $crate::nest!(@ $dag $method [$($done)* argument] $($($rest)*)?)
    }};
    (@ $dag:ident $method:ident [$($done:ident)*] $argument:expr $(, $($rest:tt)*)?) => {{
        let argument = $argument;
        $crate::nest!(@ $dag $method [$($done)* argument] $($($rest)*)?)
    }};
}

macro_rules! shorthands {
    ($($name:ident $opcode:ident),* ; $($shift:ident $shift_opcode:ident),*) => {
        $(pub fn $name(&mut self, left: Val, right: Val) -> Val {
            self.binary(Opcode::$opcode, left, right)
        })*
        $(#[inline(never)]
        pub fn $shift(&mut self, value: Val, amount: u32) -> Val {
            self.binary_with(Opcode::$shift_opcode, value, amount.into())
        })*
    };
}

impl Dag<'_> {
    pub fn unary(&mut self, opcode: Opcode, value: Val) -> Val {
        self.cast(opcode, self.ty(value), value)
    }

    #[inline(never)]
    pub fn binary(&mut self, opcode: Opcode, left: Val, right: Val) -> Val {
        self.make(opcode, self.ty(left), &[left, right], 0)
    }

    /// [`binary`](Self::binary) with a [`constant`](Self::constant) on the right.
    #[inline(never)]
    pub fn binary_with(&mut self, opcode: Opcode, left: Val, right: u64) -> Val {
        let right = self.constant(self.ty(left), right);
        self.binary(opcode, left, right)
    }

    /// Both results of an operation on two values.
    pub fn binary_pair(&mut self, opcode: Opcode, left: Val, right: Val) -> [Val; 2] {
        let made = self.binary(opcode, left, right);
        self.results(made)
    }

    #[inline(never)]
    pub fn ternary(&mut self, opcode: Opcode, first: Val, second: Val, third: Val) -> Val {
        self.make(opcode, self.ty(first), &[first, second, third], 0)
    }

    shorthands!(add Add, sub Sub, mul Mul, and And, or Or, xor Xor; shl Shl, lshr LShr, ashr AShr);

    pub fn not(&mut self, value: Val) -> Val {
        self.binary_with(Opcode::Xor, value, u64::MAX)
    }

    pub fn neg(&mut self, value: Val) -> Val {
        let zero = self.constant(self.ty(value), 0);
        self.sub(zero, value)
    }

    /// The sign bit in every bit.
    pub fn sign_fill(&mut self, value: Val) -> Val {
        self.ashr(value, self.ty(value).lane_bits() - 1)
    }

    #[inline(never)]
    pub fn cast(&mut self, opcode: Opcode, ty: Type, value: Val) -> Val {
        self.make(opcode, ty, &[value], 0)
    }

    pub fn bitcast(&mut self, ty: Type, value: Val) -> Val {
        self.cast(Opcode::Bitcast, ty, value)
    }

    /// The bits of a float as an integer.
    pub fn to_bits(&mut self, value: Val) -> Val {
        self.bitcast(self.ty(value).as_int(), value)
    }

    /// Truncates or extends an integer to `ty`.
    pub fn resize(&mut self, value: Val, ty: Type, extension: Extension) -> Val {
        self.cast(resize_opcode(self.ty(value), ty, extension), ty, value)
    }

    /// Fills what lies above the low `bits` bits of each lane.
    pub fn extend_in_register(&mut self, value: Val, bits: u32, extension: Extension) -> Val {
        let ty = self.ty(value);
        match extension {
            Extension::Zero if self.width(value) > bits => {
                let mask = self.ones(ty, 0..bits);
                self.and(value, mask)
            }
            Extension::Sign if self.signed_width(value) > bits => {
                self.make(Opcode::SExtInReg, ty, &[value], bits.into())
            }
            _ => value,
        }
    }

    #[inline(never)]
    pub fn compare(&mut self, condition: IntCondition, left: Val, right: Val) -> Val {
        self.make(
            Opcode::ICmp,
            condition_type(self.ty(left)),
            &[left, right],
            condition as u64,
        )
    }

    /// [`compare`](Self::compare) with a [`constant`](Self::constant) on the right.
    pub fn compare_with(&mut self, condition: IntCondition, left: Val, right: u64) -> Val {
        let right = self.constant(self.ty(left), right);
        self.compare(condition, left, right)
    }

    pub fn compare_floats(&mut self, condition: FloatCondition, left: Val, right: Val) -> Val {
        self.make(
            Opcode::FCmp,
            condition_type(self.ty(left)),
            &[left, right],
            condition as u64,
        )
    }

    /// The constant condition of type `ty`.
    pub fn truth(&mut self, ty: Type, holds: bool) -> Val {
        self.constant(
            ty,
            if ty.is_vector() {
                u64::from(holds).wrapping_neg()
            } else {
                holds.into()
            },
        )
    }

    pub fn invert(&mut self, condition: Val) -> Val {
        let always = self.truth(self.ty(condition), true);
        self.xor(condition, always)
    }

    /// All ones of the integer `ty` where `condition` holds, and zero elsewhere.
    pub fn condition_to_mask(&mut self, condition: Val, ty: Type) -> Val {
        let mask = if self.ty(condition).is_vector() {
            condition
        } else {
            self.neg(condition)
        };
        self.resize(mask, ty, Extension::Sign)
    }

    /// One of the integer `ty` where `condition` holds, and zero elsewhere.
    pub fn condition_to_bit(&mut self, condition: Val, ty: Type) -> Val {
        if !ty.is_vector() {
            return self.resize(condition, ty, Extension::Zero);
        }
        let mask = self.condition_to_mask(condition, ty);
        self.binary_with(Opcode::And, mask, 1)
    }

    /// `condition` as a comparison of `ty` would give it.
    pub fn condition_for(&mut self, condition: Val, ty: Type) -> Val {
        if self.ty(condition).is_vector() {
            return self.resize(condition, ty.as_int(), Extension::Sign);
        }
        if !ty.is_vector() {
            return condition;
        }
        let mask = self.condition_to_mask(condition, ty.lane().as_int());
        self.splat(ty.as_int(), mask)
    }

    #[inline(never)]
    pub fn select(&mut self, condition: Val, if_true: Val, if_false: Val) -> Val {
        let ty = self.ty(if_true);
        let condition = self.condition_for(condition, ty);
        self.make(Opcode::Select, ty, &[condition, if_true, if_false], 0)
    }

    /// A scalar as vector operations take it: an integer narrower than `i32` travels in one.
    fn lane_operand(&mut self, scalar: Val) -> Val {
        self.resize_if_narrow(scalar, self.ty(scalar), Type::I32)
    }

    fn resize_if_narrow(&mut self, scalar: Val, lane: Type, ty: Type) -> Val {
        if lane.raw() < Type::I32.raw() {
            self.resize(scalar, ty, Extension::Any)
        } else {
            scalar
        }
    }

    pub fn splat(&mut self, ty: Type, scalar: Val) -> Val {
        let scalar = self.lane_operand(scalar);
        self.cast(Opcode::Splat, ty, scalar)
    }

    /// The vector whose lanes `lane` makes in turn.
    pub fn build_vector(&mut self, ty: Type, lane: &mut dyn FnMut(&mut Self, u32) -> Val) -> Val {
        self.gather(Opcode::BuildVector, ty, ty.lanes(), 0, &mut |dag, index| {
            let scalar = lane(dag, index);
            dag.lane_operand(scalar)
        })
    }

    /// Lane `index` of a vector. A scalar is all of its own lanes.
    pub fn lane(&mut self, vector: Val, index: u32) -> Val {
        let ty = self.ty(vector);
        if !ty.is_vector() {
            return vector;
        }
        if let Some(scalar) = self.known_lane(vector, index) {
            return self.resize_if_narrow(scalar, ty.lane(), ty.lane());
        }
        let index = self.constant(self.legality.word(), index.into());
        self.extract_lane(vector, index)
    }

    /// The scalar that was put in lane `index` of `vector`, perhaps with other bits above it.
    pub(super) fn known_lane(&mut self, vector: Val, index: u32) -> Option<Val> {
        let node = self.node(vector);
        Some(match node.opcode {
            _ if index >= self.ty(vector).lanes() => self.undef(self.ty(vector).lane()),
            Opcode::Undef => self.undef(node.ty.lane()),
            Opcode::Const => self.constant_from(node.ty.lane(), &|dag, _, at| {
                dag.constant_chunk(vector, index, at)
            }),
            Opcode::Splat => node.args[0],
            Opcode::BuildVector => self.operand(node, index as usize),
            Opcode::InsertLane if self.number(node.args[2]) == Some(index.into()) => node.args[1],
            _ => return None,
        })
    }

    pub fn extract_lane(&mut self, vector: Val, index: Val) -> Val {
        let lane = self.ty(vector).lane();
        let index = self.resize(index, self.legality.word(), Extension::Zero);
        let ty = if lane.raw() < Type::I32.raw() {
            Type::I32
        } else {
            lane
        };
        let scalar = self.make(Opcode::ExtractLane, ty, &[vector, index], 0);
        self.resize_if_narrow(scalar, lane, lane)
    }

    pub fn insert_lane(&mut self, vector: Val, scalar: Val, index: Val) -> Val {
        let scalar = self.lane_operand(scalar);
        let index = self.resize(index, self.legality.word(), Extension::Zero);
        self.ternary(Opcode::InsertLane, vector, scalar, index)
    }

    pub fn set_lane(&mut self, vector: Val, scalar: Val, index: u32) -> Val {
        let index = self.constant(self.legality.word(), index.into());
        self.insert_lane(vector, scalar, index)
    }

    /// `address + offset`, which does not wrap unless the target's own offsets do.
    pub fn field(&mut self, address: Val, offset: u64) -> Val {
        let offset = self.constant(self.ty(address), offset);
        self.make(
            Opcode::Add,
            self.ty(address),
            &[address, offset],
            self.legality.field_flags(),
        )
    }

    /// Loads a `ty` from `offset` bytes past an address that has the alignment of `access`.
    pub fn load(&mut self, ty: Type, address: Val, offset: u32, access: Access) -> Val {
        let address = self.field(address, offset.into());
        self.make(
            Opcode::Load,
            ty,
            &[address],
            memory_aux(ty, access.at_offset(offset)),
        )
    }

    /// Stores `value` at `offset` bytes past an address that has the alignment of `access`.
    pub fn store(&mut self, value: Val, address: Val, offset: u32, access: Access) -> Val {
        let address = self.field(address, offset.into());
        self.make(
            Opcode::Store,
            Type::VOID,
            &[address, value],
            memory_aux(self.ty(value), access.at_offset(offset)),
        )
    }
}
