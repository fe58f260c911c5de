//! Cranelift's instructions for the operations within a block.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData, types};
use dagling_core::ir::Inst;
use dagling_targets::{Opcode, Param, Runtime, Signature, Type};

use super::ROUTINES;
use super::translate::{Translator, type_of};

/// In the order of `IntCondition`.
const INT_CONDITIONS: [IntCC; 10] = {
    use IntCC::*;
    [
        Equal,
        NotEqual,
        UnsignedLessThan,
        UnsignedGreaterThanOrEqual,
        UnsignedGreaterThan,
        UnsignedLessThanOrEqual,
        SignedLessThan,
        SignedGreaterThanOrEqual,
        SignedGreaterThan,
        SignedLessThanOrEqual,
    ]
};

/// In the order of `FloatCondition`, from `Oeq`.
const FLOAT_CONDITIONS: [FloatCC; 14] = {
    use FloatCC::*;
    [
        Equal,
        GreaterThan,
        GreaterThanOrEqual,
        LessThan,
        LessThanOrEqual,
        OrderedNotEqual,
        Ordered,
        Unordered,
        UnorderedOrEqual,
        UnorderedOrGreaterThan,
        UnorderedOrGreaterThanOrEqual,
        UnorderedOrLessThan,
        UnorderedOrLessThanOrEqual,
        NotEqual,
    ]
};

const MEMORY: MemFlagsData = MemFlagsData::new().with_notrap();
/// The most bytes that are copied or cleared without a call.
const INLINE_BYTES: u64 = 64;

impl Translator<'_> {
    /// Returns the results.
    pub fn operation(&mut self, inst: &Inst) -> Option<Vec<clif::Value>> {
        let operands = self.values(self.function.operands(inst))?;
        match (inst.opcode(), &operands[..]) {
            (Opcode::Store, &[address, value]) => {
                _ = self.builder.ins().store(MEMORY, value, address, 0)
            }
            (Opcode::MemCopy | Opcode::MemMove | Opcode::MemSet, &[to, from, bytes]) => {
                self.block_operation(inst, to, from, bytes)?
            }
            _ => return Some(vec![self.with_result(inst, &operands)?]),
        }
        Some(vec![])
    }

    fn with_result(&mut self, inst: &Inst, operands: &[clif::Value]) -> Option<clif::Value> {
        use Opcode::*;
        let ty = type_of(inst.ty())?;
        let sources = self.function.operands(inst);
        let is_on_bits = self.function.type_of(*sources.first()?) == Type::I1;
        let keeps_bits = matches!(
            inst.opcode(),
            And | Or | Xor | Select | Freeze | ZExt | SExt | UiToFp
        );
        (!is_on_bits || keeps_bits).then_some(())?;
        let ins = self.builder.ins();
        Some(match (inst.opcode(), operands) {
            (Add, &[x, y]) => ins.iadd(x, y),
            (Sub, &[x, y]) => ins.isub(x, y),
            (Mul, &[x, y]) => ins.imul(x, y),
            (UDiv, &[x, y]) => ins.udiv(x, y),
            (SDiv, &[x, y]) => ins.sdiv(x, y),
            (URem, &[x, y]) => ins.urem(x, y),
            (SRem, &[x, y]) => ins.srem(x, y),
            (And, &[x, y]) => ins.band(x, y),
            (Or, &[x, y]) => ins.bor(x, y),
            (Xor, &[x, y]) => ins.bxor(x, y),
            (Shl, &[x, y]) => ins.ishl(x, y),
            (LShr, &[x, y]) => ins.ushr(x, y),
            (AShr, &[x, y]) => ins.sshr(x, y),
            (RotL, &[x, y]) => ins.rotl(x, y),
            (RotR, &[x, y]) => ins.rotr(x, y),
            (FShl, &[x, same, y]) if x == same => ins.rotl(x, y),
            (SMin, &[x, y]) => ins.smin(x, y),
            (SMax, &[x, y]) => ins.smax(x, y),
            (UMin, &[x, y]) => ins.umin(x, y),
            (UMax, &[x, y]) => ins.umax(x, y),
            (USubSat, &[x, y]) => {
                let greater = ins.umax(x, y);
                self.builder.ins().isub(greater, y)
            }
            (Abs, &[x]) => ins.iabs(x),
            (CtPop, &[x]) => ins.popcnt(x),
            (Ctlz, &[x]) => ins.clz(x),
            (Cttz, &[x]) => ins.ctz(x),
            (BSwap, &[x]) => ins.bswap(x),
            (FAdd, &[x, y]) => ins.fadd(x, y),
            (FSub, &[x, y]) => ins.fsub(x, y),
            (FMul, &[x, y]) => ins.fmul(x, y),
            (FDiv, &[x, y]) => ins.fdiv(x, y),
            (FNeg, &[x]) => ins.fneg(x),
            (FAbs, &[x]) => ins.fabs(x),
            (Sqrt, &[x]) => ins.sqrt(x),
            (FMulAdd, &[x, y, z]) => {
                let product = ins.fmul(x, y);
                self.builder.ins().fadd(product, z)
            }
            (opcode @ (Floor | Ceil), &[x]) => {
                let float = [dagling_targets::Param::new(inst.ty())];
                let routine = Runtime::new(opcode, inst.ty(), inst.ty(), Type::F80);
                self.call_named(
                    (ROUTINES, routine.raw().into()),
                    &Signature::new(&float, &float),
                    &[x],
                )?[0]
            }
            (ICmp, &[x, y]) => ins.icmp(INT_CONDITIONS[inst.detail() as usize], x, y),
            (FCmp, &[x, y]) => ins.fcmp(
                *FLOAT_CONDITIONS.get((inst.detail() as usize).wrapping_sub(1))?,
                x,
                y,
            ),
            (Select, &[condition, x, y]) => ins.select(condition, x, y),
            (Freeze, &[x]) => x,
            (Load, &[address]) => ins.load(ty, MEMORY, address, 0),
            (PtrAdd, &[pointer, index]) => {
                let offset = match self.resized(index, ty, true) {
                    index if inst.stride() == 1 => index,
                    index if inst.stride().is_power_of_two() => {
                        let amount = self
                            .builder
                            .ins()
                            .iconst(ty, i64::from(inst.stride().ilog2()));
                        self.builder.ins().ishl(index, amount)
                    }
                    index => {
                        let stride = self.builder.ins().iconst(ty, i64::from(inst.stride()));
                        self.builder.ins().imul(index, stride)
                    }
                };
                self.builder.ins().iadd(pointer, offset)
            }
            (Trunc, &[x]) if inst.ty() == Type::I1 => {
                let one = ins.iconst(ty, 1);
                let byte = self.resized(x, ty, false);
                self.builder.ins().band(byte, one)
            }
            (SExt, &[x]) if is_on_bits => {
                let wide = self.resized(x, ty, false);
                self.builder.ins().ineg(wide)
            }
            (Trunc | ZExt | SExt | PtrToInt | IntToPtr, &[x]) => {
                self.resized(x, ty, inst.opcode() == SExt)
            }
            (FpExt, &[x]) => ins.fpromote(ty, x),
            (FpTrunc, &[x]) => ins.fdemote(ty, x),
            (SiToFp, &[x]) => ins.fcvt_from_sint(ty, x),
            (UiToFp, &[x]) => ins.fcvt_from_uint(ty, x),
            (FpToSi, &[x]) if ty.bits() >= 32 => ins.fcvt_to_sint_sat(ty, x),
            (FpToUi, &[x]) if ty.bits() >= 32 => ins.fcvt_to_uint_sat(ty, x),
            (Bitcast, &[x]) => ins.bitcast(ty, MemFlagsData::new(), x),
            _ => return None,
        })
    }

    fn resized(&mut self, value: clif::Value, ty: clif::Type, is_signed: bool) -> clif::Value {
        match self
            .builder
            .func
            .dfg
            .value_type(value)
            .bits()
            .cmp(&ty.bits())
        {
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.builder.ins().ireduce(ty, value),
            std::cmp::Ordering::Less if is_signed => self.builder.ins().sextend(ty, value),
            std::cmp::Ordering::Less => self.builder.ins().uextend(ty, value),
        }
    }

    fn block_operation(
        &mut self,
        inst: &Inst,
        to: clif::Value,
        from: clif::Value,
        bytes: clif::Value,
    ) -> Option<()> {
        let opcode = inst.opcode();
        let sources = self.function.operands(inst);
        let clears =
            opcode == Opcode::MemSet && self.function.small_constant(sources[1]) == Some(0);
        let length = self
            .function
            .small_constant(sources[2])
            .filter(|&length| length <= INLINE_BYTES && length % 8 == 0);
        if let Some(length) = length.filter(|_| clears || opcode == Opcode::MemCopy) {
            for offset in (0..length as i32).step_by(8) {
                let ins = self.builder.ins();
                let word = if clears {
                    ins.iconst(types::I64, 0)
                } else {
                    ins.load(types::I64, MEMORY, from, offset)
                };
                self.builder.ins().store(MEMORY, word, to, offset);
            }
            return Some(());
        }
        let arguments = [to, from, bytes].map(|value| self.resized(value, types::I64, false));
        let routine = (ROUTINES, Runtime::untyped(opcode).raw().into());
        self.call_named(routine, &Signature::new(&[Param::I64; 3], &[]), &arguments)
            .map(drop)
    }
}
