//! The predicates that the rules of several targets use.
//!
//! A predicate tests one node of a pattern, as `k?low_ones` does. If it accepts the node, it also
//! gives the immediate that stands for it in an instruction.

use super::patterns::Subject;
use crate::ir::{
    Access, AtomicOp, Flags, FloatCondition, IntCondition, Opcode, Symbol, ThreadLocalAccess,
    ThreadLocalModel,
};
use crate::support::{low_mask, sign_extend};

pub type Answer = Option<i64>;

pub fn when(holds: bool) -> Answer {
    holds.then_some(0)
}

impl Subject<'_> {
    /// A scalar constant, read as signed.
    pub fn signed(&self) -> i64 {
        sign_extend(self.aux, self.ty.bits())
    }

    /// What every lane of a constant holds.
    pub fn splat(&self) -> Option<u64> {
        let &first = self.words.first()?;
        let bits = self.ty.lane_bits();
        let repeats =
            self.words.iter().all(|&word| word == first) && first.rotate_left(bits) == first;
        repeats.then_some(first & low_mask(bits))
    }

    /// The symbol of a `Global`, and the offset from it.
    pub fn symbol(&self) -> (Symbol, i32) {
        (Symbol::from_raw(self.aux as u32), (self.aux >> 32) as i32)
    }

    pub fn int_condition(&self) -> IntCondition {
        IntCondition::from_raw(self.aux as u32)
    }

    pub fn float_condition(&self) -> FloatCondition {
        FloatCondition::from_raw(self.aux as u32)
    }

    pub fn access(&self) -> Access {
        Access(self.aux as u32)
    }
}

// Constants.

pub fn bits(node: &Subject<'_>) -> Answer {
    Some(node.aux as i64)
}

pub fn zero(node: &Subject<'_>) -> Answer {
    when(node.words.iter().all(|&word| word == 0))
}

pub fn ones(node: &Subject<'_>) -> Answer {
    when(node.words.iter().all(|&word| word == u64::MAX))
}

pub fn mask8(node: &Subject<'_>) -> Answer {
    when(node.aux == u8::MAX.into())
}

pub fn mask16(node: &Subject<'_>) -> Answer {
    when(node.aux == u16::MAX.into())
}

pub fn mask32(node: &Subject<'_>) -> Answer {
    when(node.aux == u32::MAX.into() && node.ty.bits() == 64)
}

/// Ones from bit zero up; gives how many.
pub fn low_ones(node: &Subject<'_>) -> Answer {
    (node.aux != 0 && node.aux == low_mask(node.aux.trailing_ones()))
        .then_some(node.aux.trailing_ones().into())
}

/// Ones with one run of zeros; gives its position and then its width.
pub fn hole(node: &Subject<'_>) -> Answer {
    let zeros = !node.aux & low_mask(node.ty.bits());
    let position = zeros.trailing_zeros() % 64;
    let width = zeros.count_ones();
    let is_run = node.aux != 0 && zeros != 0 && zeros == low_mask(width) << position;
    is_run.then_some(i64::from(width) << 32 | i64::from(position))
}

/// A shift amount, modulo the width, which is a power of two.
pub fn amount(node: &Subject<'_>) -> Answer {
    Some((node.aux as u32 % node.ty.bits()).into())
}

/// A mask that a shift modulo the width applies to its amount anyway.
pub fn amount_mask(node: &Subject<'_>) -> Answer {
    when((!node.aux).is_multiple_of(node.ty.bits().into()))
}

// What `rulegen` makes of ranges and formulas. See `docs/rules.md`.

/// A constant from `LOW` to `HIGH`, or a vector with such a one in every lane. For a shift of one
/// lane, clang leaves the others as poison, which is read as zero.
pub fn within<const LOW: u64, const HIGH: u64>(node: &Subject<'_>) -> Answer {
    let number = if node.ty.is_vector() {
        node.splat().or_else(|| {
            let (&first, rest) = node.words.split_first()?;
            let is_alone = first <= low_mask(node.ty.lane_bits());
            (is_alone && rest.iter().all(|&word| word == 0)).then_some(first)
        })?
    } else {
        node.aux
    };
    (LOW..=HIGH).contains(&number).then_some(number as i64)
}

/// Gives `BASE` plus `SCALE` times a constant.
pub fn linear<const BASE: i64, const SCALE: i64>(node: &Subject<'_>) -> Answer {
    within::<0, { u32::MAX as u64 }>(node).map(|number| BASE + SCALE * number)
}

/// Gives `NUMBER` for any node.
pub fn always<const NUMBER: i64>(_: &Subject<'_>) -> Answer {
    Some(NUMBER)
}

// Other nodes.

pub fn detail(node: &Subject<'_>) -> Answer {
    Some(node.aux as i64)
}

/// The immediate of one of the target's own nodes, or the offset of a `Global`.
pub fn operand(node: &Subject<'_>) -> Answer {
    Some((node.aux >> 32) as i64)
}

pub fn no_offset(node: &Subject<'_>) -> Answer {
    when(node.aux >> 32 == 0)
}

pub fn size(node: &Subject<'_>) -> Answer {
    Some(node.ty.bytes().into())
}

pub fn width(node: &Subject<'_>) -> Answer {
    Some(node.ty.bits().into())
}

pub fn not_zero(node: &Subject<'_>) -> Answer {
    when(Flags(node.aux as u32).contains(Flags::NOT_ZERO))
}

pub fn disjoint(node: &Subject<'_>) -> Answer {
    when(Flags(node.aux as u32).contains(Flags::DISJOINT))
}

pub fn equality(node: &Subject<'_>) -> Answer {
    when(node.int_condition().is_equality())
}

/// An `i32` that an instruction writes, where that clears the upper half of a register.
pub fn clears_upper_half(node: &Subject<'_>) -> Answer {
    use Opcode::*;
    when(
        matches!(
            node.opcode,
            Add | Sub | Mul | And | Or | Xor | Shl | LShr | AShr | RotL | RotR | Select
        ) || matches!(
            node.opcode,
            ICmp | FCmp | Load | LoadZExt | LoadSExt | SExtInReg | UDiv | SDiv
        ) || matches!(
            node.opcode,
            UDivRem | SDivRem | BSwap | CtPop | Abs | SignMask
        ),
    )
}

pub fn exchanges(node: &Subject<'_>) -> Answer {
    when(node.access().operation() == AtomicOp::Exchange)
}

pub fn adds(node: &Subject<'_>) -> Answer {
    when(node.access().operation() == AtomicOp::Add)
}

pub fn subtracts(node: &Subject<'_>) -> Answer {
    when(node.access().operation() == AtomicOp::Sub)
}

/// The symbol of a `ThreadLocal`, if it is in `model`.
fn thread_local_in(node: &Subject<'_>, model: ThreadLocalModel) -> Answer {
    let access = ThreadLocalAccess::from_detail(node.aux as u32);
    (access.model == model).then_some(access.symbol.raw().into())
}

pub fn general_dynamic(node: &Subject<'_>) -> Answer {
    thread_local_in(node, ThreadLocalModel::GeneralDynamic)
}

pub fn local_dynamic(node: &Subject<'_>) -> Answer {
    thread_local_in(node, ThreadLocalModel::LocalDynamic)
}

pub fn initial_exec(node: &Subject<'_>) -> Answer {
    thread_local_in(node, ThreadLocalModel::InitialExec)
}

pub fn local_exec(node: &Subject<'_>) -> Answer {
    thread_local_in(node, ThreadLocalModel::LocalExec)
}

/// The symbol of a `ThreadLocal` in any model.
pub fn thread_symbol(node: &Subject<'_>) -> Answer {
    Some(
        ThreadLocalAccess::from_detail(node.aux as u32)
            .symbol
            .raw()
            .into(),
    )
}

/// The number of the check that a `Trap` reports, if it has one.
pub fn check_number(node: &Subject<'_>) -> Answer {
    (node.aux != 0).then_some((node.aux as u8).into())
}
