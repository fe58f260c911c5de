//! The nodes of a DAG, and the values that they make.
//!
//! A node is 32 bytes with at most two results. It has the IR's opcodes, and a few more for the
//! parts of split values. Memory is ordered by a counter and not by edges: see [`Node::chain`].

use crate::ir::{
    Access, ConventionKind, Effect, Flags, FloatCondition, IntCondition, Opcode, Shape, Symbol,
    TailCall, Type, Value,
};
use crate::mir::VReg;
use crate::support::UNWINDS;

/// A result of a node. The first result also names the node.
///
/// Bit 0 says which result it is, and bits 1 to 30 hold the node's position. If bit 31 is set,
/// there is no node, and those bits hold a type instead. A constructor returns such a placeholder
/// when it fails, so that its caller can go on asking for types until the error is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Val(pub u32);

impl Val {
    const FAILED: u32 = 1 << 31;
    /// An absent operand: the placeholder that has no type.
    pub const NONE: Self = Self::failed(Type::VOID);

    #[cfg_attr(feature = "speed", inline)]
    #[cfg_attr(not(feature = "speed"), inline(never))]
    pub const fn new(index: usize, result: usize) -> Self {
        Self((index << 1 | result) as u32)
    }

    /// The position of the node.
    #[inline]
    pub const fn index(self) -> usize {
        (self.0 >> 1) as usize
    }

    #[inline]
    pub const fn result(self) -> usize {
        (self.0 & 1) as usize
    }

    pub(super) const fn failed(ty: Type) -> Self {
        Self(Self::FAILED | ty.raw() << 1)
    }

    pub(super) const fn type_if_failed(self) -> Type {
        Type::from_raw((self.0 & !Self::FAILED) >> 1)
    }
}

/// The bits of [`Node::state`].
pub(super) mod state {
    /// How many operands the node holds itself.
    pub const COUNT: u8 = 3;
    /// The operands are in the list pool.
    pub const LISTED: u8 = 1 << 2;
    /// Needs another round, to be legalized or combined.
    pub const PENDING: u8 = 1 << 3;
    /// Live even if unused.
    pub const ORDERED: u8 = 1 << 4;
    /// May have more than one user.
    pub const SHARED: u8 = 1 << 5;
    /// A sine whose cosine is wanted too, or the reverse.
    pub const PAIRED: u8 = 1 << 6;
}

/// Where the value of an `Input` comes from.
#[derive(Clone, Copy)]
pub(super) enum Source {
    /// A value of the IR, and which of its legal parts.
    Part(Value, u32),
    Register(VReg),
}

impl Source {
    const REGISTER: u32 = u32::MAX;

    pub fn raw(self) -> u64 {
        let (low, high) = match self {
            Self::Part(value, part) => (value.0, part),
            Self::Register(vreg) => (vreg.0, Self::REGISTER),
        };
        u64::from(high) << 32 | u64::from(low)
    }

    pub fn from_raw(raw: u64) -> Self {
        match (raw >> 32) as u32 {
            Self::REGISTER => Self::Register(VReg(raw as u32)),
            part => Self::Part(Value(raw as u32), part),
        }
    }
}

/// An operation on values.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    /// What refines the opcode: the IR's detail in the low half, or the bits of a constant. Read it
    /// through a method such as [`access`](Self::access) or [`symbol`](Self::symbol).
    pub aux: u64,
    /// The type of the first result.
    pub ty: Type,
    /// Counts the nodes before this one that may write memory: two nodes with one chain see the
    /// same memory.
    pub chain: u32,
    /// Up to three operands, then [`Val::NONE`]. For a node that may have more, see
    /// [`Dag::operands`](super::Dag).
    pub args: [Val; 3],
    pub opcode: Opcode,
    pub(super) state: u8,
    /// How many low bits of each lane of the first result suffice, as unsigned and as signed;
    /// `u8::MAX` if unknown.
    pub(super) widths: [u8; 2],
}

const _: () = assert!(size_of::<Node>() == 32);

impl Node {
    pub(super) const NOP: Self = Self::new(Opcode::Nop, Type::VOID, &[], 0);

    /// A node that is in no DAG yet, with the first three of `operands`.
    #[inline]
    pub const fn new(opcode: Opcode, ty: Type, operands: &[Val], aux: u64) -> Self {
        let (args, state) = match *operands {
            [] => ([Val::NONE; 3], 0),
            [a] => ([a, Val::NONE, Val::NONE], 1),
            [a, b] => ([a, b, Val::NONE], 2),
            [a, b, c, ..] => ([a, b, c], 3),
        };
        Self {
            aux,
            ty,
            chain: 0,
            args,
            opcode,
            state,
            widths: [u8::MAX; 2],
        }
    }

    /// The operands of a node that has at most three.
    #[inline]
    pub fn inline_operands(&self) -> &[Val] {
        &self.args[..usize::from(self.state & state::COUNT)]
    }

    #[inline]
    pub const fn detail(&self) -> u32 {
        self.aux as u32
    }

    #[inline]
    pub const fn has_flags(&self) -> bool {
        use Shape::*;
        matches!(
            self.opcode.shape(),
            IntUnary | IntBinary | FloatUnary | FloatBinary | Cast
        )
    }

    pub const fn flags(&self) -> Flags {
        if self.has_flags() {
            Flags(self.detail())
        } else {
            Flags::NONE
        }
    }

    pub const fn int_condition(&self) -> IntCondition {
        IntCondition::from_raw(self.detail())
    }

    pub const fn float_condition(&self) -> FloatCondition {
        FloatCondition::from_raw(self.detail())
    }

    pub const fn access(&self) -> Access {
        Access(self.detail())
    }

    /// What a load, a store or an atomic operation moves.
    pub const fn memory_type(&self) -> Type {
        Type::from_raw((self.aux >> 32) as u32)
    }

    /// What a `Global` is the address of.
    pub const fn symbol(&self) -> Symbol {
        Symbol::from_raw(self.detail())
    }

    /// What a `Global` adds to the address of its symbol.
    pub const fn symbol_offset(&self) -> i32 {
        (self.aux >> 32) as i32
    }

    /// The slot that a `Temporary` asks for.
    pub const fn size_and_alignment(&self) -> (u32, u32) {
        (self.detail(), (self.aux >> 32) as u32)
    }

    /// Whether the node keeps its place, used or not.
    #[inline]
    pub const fn is_ordered(&self) -> bool {
        self.state & state::ORDERED != 0
    }

    /// The type of the second result; void if there is none.
    pub const fn second_type(&self) -> Type {
        use Opcode::*;
        match self.opcode {
            SAddOverflow | UAddOverflow | SSubOverflow | USubOverflow | SMulOverflow
            | UMulOverflow | AddCarry | SubBorrow | CmpXchg => condition_type(self.ty),
            SinCos | Modf | UMulWide | SMulWide | UDivRem | SDivRem | Target | TargetOrdered => {
                self.ty
            }
            Intrinsic | OrderedIntrinsic => self.ty,
            Frexp => self.ty.with_lane(Type::I32),
            _ => Type::VOID,
        }
    }

    #[inline]
    pub(super) const fn has_effect(&self) -> bool {
        match self.opcode.effect() {
            Effect::Pure => false,
            Effect::Reads => self.access().is_volatile(),
            Effect::Ordered | Effect::Terminator => true,
        }
    }

    /// Whether the operation may see the rounding mode or raise an exception.
    pub(super) const fn is_float_arithmetic(&self) -> bool {
        use Opcode::*;
        match self.opcode.shape() {
            Shape::FloatUnary | Shape::FloatBinary | Shape::FloatTernary | Shape::FloatPair => {
                !matches!(self.opcode, FNeg | FAbs | CopySign)
            }
            Shape::Cast => !matches!(self.opcode, Trunc | ZExt | SExt | Bitcast),
            _ => matches!(self.opcode, FCmp | PowI | Ldexp | ReduceOrdered),
        }
    }
}

/// The `aux` of a memory access.
pub const fn memory_aux(memory_type: Type, access: Access) -> u64 {
    (memory_type.raw() as u64) << 32 | access.0 as u64
}

/// What a comparison of `ty` gives: an `i32` that is 0 or 1, or lanes as wide as `ty`'s that are
/// all ones or zero.
pub const fn condition_type(ty: Type) -> Type {
    if ty.is_vector() {
        ty.as_int()
    } else {
        Type::I32
    }
}

/// The `aux` of a `Call`, whose operands are the callee and an `Argument` for each parameter and
/// then each result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallInfo {
    pub params: u16,
    pub results: u16,
    /// `None` unless variadic.
    pub fixed_params: Option<u16>,
    pub convention: ConventionKind,
    pub tail: TailCall,
}

impl CallInfo {
    /// Set in the `aux` of a call that unwinds to a landing pad.
    pub const INVOKED: u64 = 1 << 63;

    pub fn raw(self) -> u64 {
        let counts = u64::from(self.params) | u64::from(self.results) << 16;
        let fixed = u64::from(self.fixed_params.unwrap_or(u16::MAX));
        counts | fixed << 32 | (self.convention as u64) << 48 | (self.tail as u64) << 56
    }

    pub fn from_raw(raw: u64) -> Self {
        let raw = if UNWINDS { raw & !Self::INVOKED } else { raw };
        let fixed = (raw >> 32) as u16;
        Self {
            params: raw as u16,
            results: (raw >> 16) as u16,
            fixed_params: (fixed != u16::MAX).then_some(fixed),
            convention: ConventionKind::from_raw((raw >> 48) as u8),
            tail: match raw >> 56 {
                0 => TailCall::Never,
                1 => TailCall::Allowed,
                _ => TailCall::Required,
            },
        }
    }
}
