//! What is known of an operand's value, and how it changes type on its way to a register.

use dagling_targets::error::{Fault, Result};
use dagling_targets::target::legality::Legality;
use dagling_targets::{Block, Builder, Opcode, Symbol, Type, Value, fault};

use crate::architecture::inline::GENERAL;

pub const NO_REGISTER: Fault = fault!(
    Unsupported,
    "an operand of inline assembly has a type that its register cannot hold"
);
/// A constant expression is followed through at most so many operations.
const MOST_STEPS: usize = 8;

/// A value that is known before the program runs.
#[derive(Clone, Copy)]
pub enum Known {
    /// With its sign extended, and with zeros.
    Number([i64; 2]),
    Symbol(Symbol, i64),
    Block(Block),
}

pub fn known(builder: &Builder<'_>, mut value: Value) -> Option<Known> {
    let function = builder.function();
    let number = |value: Value| {
        let ty = function.type_of(value);
        let bits = function
            .small_constant(value)
            .filter(|_| ty.is_scalar_int() || ty.is_scalar_pointer())?;
        let spare = if ty == Type::I1 || ty.is_pointer() {
            0
        } else {
            64 - ty.bits()
        };
        Some([(bits << spare) as i64 >> spare, bits as i64])
    };
    let mut offset = 0i64;
    for _ in 0..MOST_STEPS {
        let inst = function.inst(value);
        let step = match inst.opcode() {
            Opcode::Const => {
                return Some(Known::Number(
                    number(value)?.map(|each| each.wrapping_add(offset)),
                ));
            }
            Opcode::Global => {
                return Some(Known::Symbol(
                    inst.symbol(),
                    offset.wrapping_add(inst.bits() as i64),
                ));
            }
            Opcode::BlockAddress if offset == 0 => return Some(Known::Block(Block(inst.detail()))),
            Opcode::PtrToInt | Opcode::IntToPtr => 0,
            Opcode::Add => number(inst.operand(1))?[0],
            Opcode::PtrAdd => number(inst.operand(1))?[0].wrapping_mul(inst.stride().into()),
            _ => return None,
        };
        offset = offset.wrapping_add(step);
        value = inst.operand(0);
    }
    None
}

pub fn bits_of(legality: &Legality, ty: Type) -> u32 {
    ty.without_pointers(legality.word()).bits()
}

/// The type in which a register of `bank` holds so many `bits`.
pub fn carrier(bank: u8, bits: u32) -> Result<Type> {
    let ty = match bits {
        _ if bank == GENERAL => Type::int(bits),
        ..=32 => Some(Type::F32),
        64 => Some(Type::F64),
        _ => Type::I32.vector(bits / 32).filter(|ty| ty.bits() == bits),
    };
    ty.ok_or(NO_REGISTER)
}

/// The low bits of `value` as a `to`, with zeros for those that it lacks.
pub fn convert(
    builder: &mut Builder<'_>,
    legality: &Legality,
    mut value: Value,
    to: Type,
) -> Result<Value> {
    let from = builder.type_of(value);
    if from == to {
        return Ok(value);
    }
    let [own, wanted] = [from, to].map(|ty| ty.without_pointers(legality.word()));
    let mut cast = |opcode, ty| {
        if builder.type_of(value) != ty {
            value = builder.cast(opcode, value, ty);
        }
    };
    cast(Opcode::PtrToInt, own);
    if own.bits() != wanted.bits() {
        let [own, wanted] = [own, wanted].map(|ty| Type::int(ty.bits()).ok_or(NO_REGISTER));
        let (own, wanted) = (own?, wanted?);
        cast(Opcode::Bitcast, own);
        cast(
            if own.bits() < wanted.bits() {
                Opcode::ZExt
            } else {
                Opcode::Trunc
            },
            wanted,
        );
    }
    cast(Opcode::Bitcast, wanted);
    cast(Opcode::IntToPtr, to);
    Ok(value)
}
