//! There are no registers: a value's class is its value type.

use dagling_core::Type;
use dagling_core::mir::{RegClass, RegSet, RegisterFile};

pub const I32: RegClass = RegClass(0);
pub const I64: RegClass = RegClass(1);
pub const F32: RegClass = RegClass(2);
pub const F64: RegClass = RegClass(3);
pub const V128: RegClass = RegClass(4);
pub const FUNCREF: RegClass = RegClass(5);
pub const EXTERNREF: RegClass = RegClass(6);
/// No value has it: only a local that keeps a caught exception.
pub const EXNREF: RegClass = RegClass(7);

pub static FILE: RegisterFile = RegisterFile {
    classes: &[],
    allocatable: RegSet::EMPTY,
    callee_saved: RegSet::EMPTY,
    partly_saved: (RegSet::EMPTY, 0),
    conventions: None,
    rotates: false,
    names: &[],
};

#[inline]
pub fn class_of(ty: Type) -> RegClass {
    match ty {
        Type::I32 => I32,
        Type::I64 => I64,
        Type::F32 => F32,
        Type::F64 => F64,
        Type::FUNCREF => FUNCREF,
        Type::EXTERNREF => EXTERNREF,
        _ => V128,
    }
}

/// The byte that names the type.
pub const fn value_type(class: RegClass) -> u8 {
    match class {
        FUNCREF => 0x70,
        EXTERNREF => 0x6F,
        EXNREF => 0x69,
        RegClass(number) => 0x7F - number,
    }
}

/// A type that has the value type `byte`.
pub fn type_named(byte: u8) -> Type {
    let scalars = [
        Type::I32,
        Type::I64,
        Type::F32,
        Type::F64,
        Type::FUNCREF,
        Type::EXTERNREF,
    ];
    scalars
        .into_iter()
        .find(|&ty| value_type(class_of(ty)) == byte)
        .unwrap_or(Type::I32.with_lanes(4))
}
