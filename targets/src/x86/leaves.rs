//! The tests that rules apply to nodes. Each gives the immediate that stands for a node that it accepts.

use dagling_core::ir::{Access, AtomicOp, Flags, FloatCondition, IntCondition, Ordering};
use dagling_core::select::Subject;
use dagling_core::support::sign_extend;
use dagling_core::{Opcode, RelocationModel, Symbol};

#[cfg(feature = "simd")]
pub use super::vector::leaves::*;

type Answer = Option<i64>;

fn when(holds: bool) -> Answer {
    holds.then_some(0)
}

fn signed(node: &Subject<'_>) -> i64 {
    sign_extend(node.aux, node.ty.bits())
}

// Constants.

pub fn bits(node: &Subject<'_>) -> Answer {
    Some(node.aux as i64)
}

pub fn zero(node: &Subject<'_>) -> Answer {
    when(node.words.iter().all(|&word| word == 0))
}

pub fn imm32(node: &Subject<'_>) -> Answer {
    i32::try_from(signed(node)).ok().map(i64::from)
}

pub fn low32(node: &Subject<'_>) -> Answer {
    Some(node.aux as i64)
}

pub fn unsigned31(node: &Subject<'_>) -> Answer {
    imm32(node).filter(|&number| number >= 0)
}

pub fn unsigned32(node: &Subject<'_>) -> Answer {
    u32::try_from(node.aux).ok().map(|number| (number as i32).into())
}

pub fn unsigned8(node: &Subject<'_>) -> Answer {
    u8::try_from(node.aux).ok().map(|number| (number as i8).into())
}

pub fn unsigned16(node: &Subject<'_>) -> Answer {
    u16::try_from(node.aux).ok().map(|number| (number as i16).into())
}

pub fn signed8(node: &Subject<'_>) -> Answer {
    i8::try_from(signed(node)).ok().map(i64::from)
}

pub fn signed16(node: &Subject<'_>) -> Answer {
    i16::try_from(signed(node)).ok().map(i64::from)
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

/// A shift amount, as the processor would reduce it.
pub fn amount(node: &Subject<'_>) -> Answer {
    Some((node.aux % u64::from(node.ty.bits())) as i64)
}

/// A mask that a shift applies to its amount anyway.
pub fn amount_mask(node: &Subject<'_>) -> Answer {
    when((!node.aux).is_multiple_of(node.ty.bits().into()))
}

/// A shift amount that an address can apply.
pub fn scale(node: &Subject<'_>) -> Answer {
    when((1..=3).contains(&node.aux))
}

// Other nodes.

pub fn detail(node: &Subject<'_>) -> Answer {
    Some(node.aux as i64)
}

/// The immediate of one of the target's own nodes.
pub fn operand(node: &Subject<'_>) -> Answer {
    Some((node.aux >> 32) as i64)
}

pub fn size(node: &Subject<'_>) -> Answer {
    Some(node.ty.bytes().into())
}

pub fn width(node: &Subject<'_>) -> Answer {
    Some(node.ty.bits().into())
}

/// What `bsr` would have to give for zero, for the `xor` after it to give the width.
pub fn twice_width_less_one(node: &Subject<'_>) -> Answer {
    Some(i64::from(2 * node.ty.bits() - 1))
}

pub fn width_less_one(node: &Subject<'_>) -> Answer {
    Some(i64::from(node.ty.bits() - 1))
}

pub fn sign_bit(node: &Subject<'_>) -> Answer {
    Some(1 << (node.ty.bits() - 1))
}

pub fn magnitude_bits(node: &Subject<'_>) -> Answer {
    sign_bit(node).map(|sign| sign.wrapping_sub(1))
}

pub fn not_zero(node: &Subject<'_>) -> Answer {
    when(Flags(node.aux as u32).contains(Flags::NOT_ZERO))
}

pub fn disjoint(node: &Subject<'_>) -> Answer {
    when(Flags(node.aux as u32).contains(Flags::DISJOINT))
}

/// An `i32` that an instruction writes, which clears the upper half of its register.
pub fn clears_upper_half(node: &Subject<'_>) -> Answer {
    use Opcode::*;
    when(
        matches!(
            node.opcode,
            Add | Sub | Mul | And | Or | Xor | Shl | LShr | AShr | RotL | RotR | Select | ICmp | FCmp
        ) || matches!(
            node.opcode,
            Load | LoadZExt | LoadSExt | SExtInReg | UDivRem | SDivRem | BSwap | CtPop | Abs | SignMask
        ),
    )
}

/// Whether code can reach `offset` bytes past `symbol` without its cell.
pub fn is_direct(symbol: Symbol, offset: i32, model: RelocationModel) -> bool {
    symbol.is_near() && (!symbol.is_weak() || model == RelocationModel::Static) && offset.unsigned_abs() < 1 << 24
}

pub fn direct(node: &Subject<'_>) -> Answer {
    when(is_direct(Symbol::from_raw(node.aux as u32), (node.aux >> 32) as i32, node.model))
}

pub fn no_offset(node: &Subject<'_>) -> Answer {
    when(node.aux >> 32 == 0)
}

// Conditions.

fn int_condition(node: &Subject<'_>) -> IntCondition {
    IntCondition::from_raw(node.aux as u32)
}

pub fn condition(node: &Subject<'_>) -> Answer {
    Some([0x4, 0x5, 0x2, 0x3, 0x7, 0x6, 0xC, 0xD, 0xF, 0xE][int_condition(node) as usize])
}

pub fn swapped_condition(node: &Subject<'_>) -> Answer {
    condition(&Subject { aux: int_condition(node).swapped() as u64, ..*node })
}

/// After `bt`, "not equal to zero" is the carry.
pub fn carry_condition(node: &Subject<'_>) -> Answer {
    equality(node).map(|_| if int_condition(node) == IntCondition::Ne { 0x2 } else { 0x3 })
}

pub fn equality(node: &Subject<'_>) -> Answer {
    when(int_condition(node).is_equality())
}

pub fn not_signed(node: &Subject<'_>) -> Answer {
    when(!int_condition(node).is_signed())
}

fn float_condition(node: &Subject<'_>) -> FloatCondition {
    FloatCondition::from_raw(node.aux as u32)
}

/// The flag condition after `ucomisd`, which treats unordered as both less and equal.
pub fn comparable(node: &Subject<'_>) -> Answer {
    use FloatCondition::*;
    let codes = [(Ogt, 0x7), (Oge, 0x3), (Ult, 0x2), (Ule, 0x6), (Ueq, 0x4), (One, 0x5), (Uno, 0xA), (Ord, 0xB)];
    codes.into_iter().find(|&(condition, _)| condition == float_condition(node)).map(|(_, code)| code)
}

pub fn comparable_swapped(node: &Subject<'_>) -> Answer {
    comparable(&Subject { aux: float_condition(node).swapped() as u64, ..*node })
}

/// The predicate of `cmpsd`, for the two conditions that no single flag shows.
pub fn float_equality(node: &Subject<'_>) -> Answer {
    [(FloatCondition::Oeq, 0), (FloatCondition::Une, 4)]
        .into_iter()
        .find(|&(condition, _)| condition == float_condition(node))
        .map(|(_, code)| code)
}

pub fn undecided(node: &Subject<'_>) -> Answer {
    when(!matches!(float_condition(node), FloatCondition::True | FloatCondition::False))
}

// Memory.

fn access(node: &Subject<'_>) -> Access {
    Access(node.aux as u32)
}

pub fn sequential(node: &Subject<'_>) -> Answer {
    when(access(node).ordering() == Ordering::SeqCst && !access(node).is_single_thread())
}

pub fn exchanges(node: &Subject<'_>) -> Answer {
    when(access(node).operation() == AtomicOp::Exchange)
}

pub fn adds(node: &Subject<'_>) -> Answer {
    when(access(node).operation() == AtomicOp::Add)
}

pub fn subtracts(node: &Subject<'_>) -> Answer {
    when(access(node).operation() == AtomicOp::Sub)
}
