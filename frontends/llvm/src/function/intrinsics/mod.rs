//! LLVM's intrinsics, as the IR's own operations.
//!
//! `names` maps a name to one of a few families. Most are a single operation, with constant
//! arguments as its detail; the rest are expanded here or in the files beside this one.

mod arithmetic;
mod compress;
mod names;
mod pattern;
mod target;
mod vectors;

pub use names::Intrinsic;
use names::Lowering;

use super::body::Body;
use crate::conventions::UsableConvention;
use crate::mnemonics::float_condition_named;
use crate::types::Ty;
use dagling_core::error::{Fault, Result};
use dagling_core::fault;
use dagling_core::ir::{Access, Flags, FloatCondition, Inst, Opcode, Shape, Type, Value};

const WRONG_ARGUMENTS: Fault = fault!(Invalid, "an intrinsic has other arguments than it takes");
/// The most operands that any intrinsic has.
const MOST_OPERANDS: usize = 8;

impl Body<'_, '_, '_> {
    /// Appends the intrinsic whose arguments have been read, and adds its results to
    /// `tables.values`.
    pub fn intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        result: Ty,
        flags: Flags,
        convention: UsableConvention,
    ) -> Result {
        if let Lowering::Target(intrinsic) = intrinsic.lowering {
            return self.target_intrinsic(intrinsic, result);
        }
        if let Lowering::ByElementType(choices) = intrinsic.lowering {
            return self.target_intrinsic(self.for_element_type(choices)?, result);
        }
        if let Lowering::Site { is_patchpoint } = intrinsic.lowering {
            return self.site(is_patchpoint, result, convention);
        }
        let operands = heapless::Vec::<Value, MOST_OPERANDS>::from_slice(&self.tables.values);
        let operands = operands.map_err(|_| WRONG_ARGUMENTS)?;
        let count = self.module.types.leaf_count(result)?;
        let ty = if count == 0 {
            Type::VOID
        } else {
            self.module.types.leaf_at(result, 0)?.0
        };
        self.builder.attributes().strict_floats |= intrinsic.is_constrained;
        let value = match intrinsic.lowering {
            Lowering::Vector(lowering) => {
                return self.vector_intrinsic(lowering, ty, &operands, flags);
            }
            Lowering::SinCosPi => return self.sine_and_cosine_of_half_turns(&operands),
            Lowering::Operation(opcode) => self.operation(opcode, ty, &operands, flags)?,
            lowering => self.special(lowering, ty, &operands)?,
        };
        self.tables.values.extend((count > 0).then_some(value));
        self.tables
            .values
            .extend((1..count as usize).map(|position| self.builder.result(value, position)));
        Ok(())
    }

    /// The value of an argument that must be a constant.
    fn immediate(&self, value: Value) -> Result<u32> {
        let number = self
            .builder
            .function()
            .small_constant(value)
            .and_then(|bits| u32::try_from(bits).ok());
        number.ok_or(fault!(
            Invalid,
            "an argument of an intrinsic is not a small constant"
        ))
    }

    /// The `align` on the argument at `position`.
    fn argument_alignment(&self, position: usize) -> u32 {
        self.tables
            .arguments
            .get(position)
            .and_then(|argument| argument.attributes.alignment)
            .unwrap_or(1)
    }

    /// An intrinsic that is one operation, perhaps with some operands as its detail.
    fn operation(
        &mut self,
        opcode: Opcode,
        ty: Type,
        operands: &[Value],
        flags: Flags,
    ) -> Result<Value> {
        use Opcode::*;
        let (opcode, operands, detail): (_, &[Value], _) = match (opcode, operands) {
            (Abs, &[value, _]) => (opcode, &[value], 0),
            (Ctlz | Cttz, &[value, is_poison]) => (
                opcode,
                &[value],
                self.immediate(is_poison)?.min(1) * Flags::NOT_ZERO.0,
            ),
            (FShl, &[high, low, amount]) if high == low => (RotL, &[high, amount], 0),
            (FShr, &[high, low, amount]) if high == low => (RotR, &[high, amount], 0),
            (IsFpClass, &[value, classes]) => (opcode, &[value], self.immediate(classes)?),
            (PowI, &[base, power]) => (opcode, &[base, self.resize(power, Type::I32, SExt)], 0),
            (FrameAddress | ReturnAddress, &[depth]) => (opcode, &[], self.immediate(depth)?),
            (Trap, &[check]) => (opcode, &[], Inst::NUMBERED_TRAP | self.immediate(check)?),
            (FCmp, _) => (opcode, operands, self.constrained_condition()? as u32),
            (Prefetch, &[address, is_write, locality, _]) => (
                opcode,
                &[address],
                self.immediate(locality)?.min(3) | self.immediate(is_write)?.min(1) << 2,
            ),
            (_, &[left, right, scale]) if opcode.shape() == Shape::FixedPoint => {
                (opcode, &[left, right], self.immediate(scale)?)
            }
            _ if matches!(opcode.shape(), Shape::FloatUnary | Shape::FloatBinary) => {
                (opcode, operands, flags.0)
            }
            _ => (opcode, operands, 0),
        };
        Ok(self.builder.instruction(opcode, ty, operands, detail))
    }

    fn constrained_condition(&self) -> Result<FloatCondition> {
        self.tables
            .arguments
            .get(2)
            .and_then(|argument| float_condition_named(argument.string))
            .ok_or(WRONG_ARGUMENTS)
    }

    fn special(&mut self, lowering: Lowering, ty: Type, operands: &[Value]) -> Result<Value> {
        Ok(match (lowering, operands) {
            (Lowering::Nothing | Lowering::Record(_), _) => Value::NONE,
            (Lowering::Identity, &[first, ..]) => first,
            (Lowering::Constant(bits), _) => self.word_constant(ty, bits),
            (Lowering::IsConstant, &[value]) => {
                let is_constant = self.builder.function().inst(value).opcode() == Opcode::Const;
                self.word_constant(Type::I1, is_constant.into())
            }
            (Lowering::ObjectSize, &[_, wants_least, ..]) => {
                let unknown = if self.immediate(wants_least)? == 0 {
                    -1
                } else {
                    0
                };
                self.builder.int(ty, unknown)
            }
            (Lowering::Lifetime(opcode), &[.., address]) => {
                let inst = self.builder.function().inst(address);
                match inst.opcode() {
                    Opcode::SlotAddress => {
                        _ = self
                            .builder
                            .instruction(opcode, Type::VOID, &[], inst.detail())
                    }
                    Opcode::DynamicAlloca | Opcode::Param | Opcode::Undef => {}
                    // Before LLVM 22 the address may be any value, and so that of any slot.
                    _ => {
                        self.builder.attributes().has_unmarked_lifetime |=
                            opcode == Opcode::LifetimeStart
                    }
                }
                Value::NONE
            }
            (Lowering::Block { opcode, is_inline }, &[to, from, bytes, is_volatile]) => {
                let source = if opcode == Opcode::MemSet {
                    u32::MAX
                } else {
                    self.argument_alignment(1)
                };
                let mut access = Access::aligned(self.argument_alignment(0).min(source));
                if self.immediate(is_volatile)? != 0 {
                    access = access.volatile();
                }
                if is_inline {
                    access = access.inline();
                }
                self.builder
                    .instruction(opcode, Type::VOID, &[to, from, bytes], access.0)
            }
            (Lowering::PointerMask, &[pointer, mask]) => {
                let address =
                    self.builder
                        .cast(Opcode::PtrToInt, pointer, self.builder.type_of(mask));
                let masked = self.builder.and(address, mask);
                self.builder.cast(Opcode::IntToPtr, masked, ty)
            }
            (Lowering::LoadRelative, &[table, offset]) => {
                let entry = self.add_scaled(table, offset, 1);
                let distance = self.builder.load(Type::I32, entry, Access::aligned(4));
                self.add_scaled(table, distance, 1)
            }
            (Lowering::FromHalfBits, &[bits]) => {
                let half = self.builder.cast(Opcode::Bitcast, bits, Type::F16);
                self.builder.cast(Opcode::FpExt, half, ty)
            }
            (Lowering::ToHalfBits, &[value]) => {
                let half = self.builder.cast(Opcode::FpTrunc, value, Type::F16);
                self.builder.cast(Opcode::Bitcast, half, ty)
            }
            (Lowering::SignallingCompare, &[left, right]) => {
                self.signalling_compare(left, right)?
            }
            (Lowering::CarrylessProduct, &[left, right]) => self.carryless_product(left, right)?,
            (Lowering::RoundedTruncation, &[value]) => self.rounded_truncation(value, ty)?,
            (Lowering::FillWithPattern, &[to, pattern, count, is_volatile]) => {
                self.fill_with_pattern(to, pattern, count, is_volatile)?;
                Value::NONE
            }
            _ => return Err(WRONG_ARGUMENTS),
        })
    }

    /// A quiet comparison, after a conversion that raises the invalid exception exactly if an
    /// operand is a NaN.
    fn signalling_compare(&mut self, left: Value, right: Value) -> Result<Value> {
        let is_unordered = self.builder.fcmp(FloatCondition::Uno, left, right);
        let shape = self.builder.type_of(is_unordered);
        let nan_or_zero = self
            .builder
            .cast(Opcode::SExt, is_unordered, shape.with_lane(Type::I32));
        let nan_or_zero =
            self.builder
                .cast(Opcode::Bitcast, nan_or_zero, shape.with_lane(Type::F32));
        self.builder
            .cast(Opcode::FpToSi, nan_or_zero, shape.with_lane(Type::I32));
        Ok(self
            .builder
            .fcmp(self.constrained_condition()?, left, right))
    }
}
