//! Arithmetic and comparisons. eBPF defines every result, where the IR leaves some undefined.

use dagling_targets::{IntCondition, Opcode, Type, Value};

use super::Translator;
use super::registers::Held;
use crate::instruction::{AluOp, Condition, Operand, Register, Size, Width};

pub fn type_of_size(size: Size) -> Type {
    match size {
        Size::Byte => Type::I8,
        Size::Half => Type::I16,
        Size::Word => Type::I32,
        Size::Double => Type::I64,
    }
}

fn type_of_width(width: Width) -> Type {
    match width {
        Width::W32 => Type::I32,
        Width::W64 => Type::I64,
    }
}

impl Translator<'_, '_> {
    pub(super) fn alu(&mut self, op: AluOp, width: Width, dst: Register, src: Operand) {
        let width = self.registers.classes.least_width(op, width, dst, src);
        let ty = type_of_width(width);
        let result = match op {
            AluOp::Add => self.binary(Opcode::Add, ty, dst, src),
            AluOp::Sub => self.binary(Opcode::Sub, ty, dst, src),
            AluOp::Mul => self.binary(Opcode::Mul, ty, dst, src),
            AluOp::Or => self.binary(Opcode::Or, ty, dst, src),
            AluOp::And => self.binary(Opcode::And, ty, dst, src),
            AluOp::Xor => self.binary(Opcode::Xor, ty, dst, src),
            AluOp::UDiv => self.division(Opcode::UDiv, ty, dst, src),
            AluOp::SDiv => self.division(Opcode::SDiv, ty, dst, src),
            AluOp::URem => self.division(Opcode::URem, ty, dst, src),
            AluOp::SRem => self.division(Opcode::SRem, ty, dst, src),
            AluOp::Shl => self.shift(Opcode::Shl, width, dst, src),
            AluOp::LShr => self.shift(Opcode::LShr, width, dst, src),
            AluOp::AShr => self.shift(Opcode::AShr, width, dst, src),
            AluOp::Neg => {
                let value = self.read(dst, ty);
                self.b.neg(value)
            }
            AluOp::Move => match self.held(src) {
                Held::Constant(bits) => {
                    let low_bits = bits & (u64::MAX >> (64 - width.bits()));
                    return self.registers.set(dst, Held::Constant(low_bits));
                }
                held => held.to(self.b, ty),
            },
            AluOp::MoveSigned(size) => {
                let value = self.operand(src, type_of_size(size));
                self.b.sext(value, ty)
            }
        };
        self.write(dst, result);
    }

    fn binary(&mut self, opcode: Opcode, ty: Type, dst: Register, src: Operand) -> Value {
        let operands = [self.read(dst, ty), self.operand(src, ty)];
        self.b.apply(opcode, &operands)
    }

    /// The amount is taken modulo the width.
    fn shift(&mut self, opcode: Opcode, width: Width, dst: Register, src: Operand) -> Value {
        let ty = type_of_width(width);
        let mask = width.bits() - 1;
        let value = self.read(dst, ty);
        let amount = match self.held(src) {
            Held::Constant(amount) => self.b.int(ty, (amount as u32 & mask).into()),
            held => {
                let amount = held.to(self.b, ty);
                self.b.and_imm(amount, mask.into())
            }
        };
        self.b.apply(opcode, &[value, amount])
    }

    /// By zero, the quotient is zero and the remainder is the dividend. By minus one, the signed
    /// quotient wraps. The IR allows neither, so those divide by one and are then corrected.
    fn division(&mut self, opcode: Opcode, ty: Type, dst: Register, src: Operand) -> Value {
        if matches!(src, Operand::Immediate(..-1 | 1..)) {
            return self.binary(opcode, ty, dst, src);
        }
        let dividend = self.read(dst, ty);
        let divisor = self.operand(src, ty);
        let b = &mut *self.b;
        let is_special = match opcode {
            Opcode::SDiv | Opcode::SRem => {
                let successor = b.add_imm(divisor, 1);
                b.icmp_imm(IntCondition::Ule, successor, 1)
            }
            _ => b.icmp_imm(IntCondition::Eq, divisor, 0),
        };
        let one = b.int(ty, 1);
        let safe_divisor = b.select(is_special, one, divisor);
        let result = b.apply(opcode, &[dividend, safe_divisor]);
        let (is_wrong, correction) = match opcode {
            Opcode::UDiv => (is_special, b.int(ty, 0)),
            // For zero and minus one, the quotient equals the product.
            Opcode::SDiv => (is_special, b.mul(dividend, divisor)),
            _ => (b.icmp_imm(IntCondition::Eq, divisor, 0), dividend),
        };
        b.select(is_wrong, correction, result)
    }

    pub(super) fn swap(&mut self, dst: Register, size: Size, reverses: bool) {
        let mut value = self.read(dst, type_of_size(size));
        if reverses {
            value = self.b.apply(Opcode::BSwap, &[value]);
        }
        self.write(dst, value);
    }

    pub(super) fn condition(
        &mut self,
        condition: Condition,
        width: Width,
        left: Register,
        right: Operand,
    ) -> Value {
        let narrows = width == Width::W64 && self.registers.classes.are_narrow(left, right);
        let ty = type_of_width(if narrows { Width::W32 } else { width });
        let left = self.read(left, ty);
        let right = self.operand(right, ty);
        match condition {
            Condition::Overlap => {
                let common = self.b.and(left, right);
                self.b.icmp_imm(IntCondition::Ne, common, 0)
            }
            // As 64-bit numbers, neither is negative.
            Condition::Compare(condition) if narrows => {
                self.b.icmp(unsigned(condition), left, right)
            }
            Condition::Compare(condition) => self.b.icmp(condition, left, right),
        }
    }
}

fn unsigned(condition: IntCondition) -> IntCondition {
    match condition {
        IntCondition::Sgt => IntCondition::Ugt,
        IntCondition::Sge => IntCondition::Uge,
        IntCondition::Slt => IntCondition::Ult,
        IntCondition::Sle => IntCondition::Ule,
        _ => condition,
    }
}
