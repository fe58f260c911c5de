//! Registers and their classes.
//!
//! The lowest numbers are handed out first. `t0` to `t2` are kept out of that, so the first choices
//! are `a0` to `a5`, `s0` and `s1`: just those that compressed instructions can name.

use super::features::{EMBEDDED_ABI, Features};
use dagling_core::Type;
use dagling_core::mir::{
    ClassData, OtherConventions, Preserved, Reg, RegClass, RegSet, RegisterFile,
};

pub const GENERAL: usize = 0;
pub const FLOAT: usize = 1;

pub const fn x(number: u8) -> Reg {
    Reg::new(GENERAL as u8, number)
}

pub const ZERO: Reg = x(0);
pub const RA: Reg = x(1);
pub const SP: Reg = x(2);
pub const TP: Reg = x(4);
/// `t0`, which is never allocated. It serves addresses and constants. A jump through it would count
/// as a return.
pub const SCRATCH: Reg = x(5);
/// `t1`, which is never allocated. It serves jumps and sequences.
pub const SECOND_SCRATCH: Reg = x(6);
pub const FP: Reg = x(8);
pub const A0: Reg = x(10);
pub const A1: Reg = x(11);

/// In each bank, the numbers of `s0` to `s11`.
const SAVED: u32 = 0x0FFC_0300;
/// The same without `s0`.
pub const SAVED_BUT_FP: u32 = SAVED & !(1 << FP.0);
/// The numbers of those that the ABI does not need: `gp`, `tp`, `t2` to `t5`, and `s0` to `s11`.
pub const SPARE: u32 = 0x7000_0098 | SAVED;
/// `x8` to `x31`.
const ALLOCATABLE: u32 = 0xFFFF_FF00;
/// `x7` to `x15`.
const ALLOCATABLE_IF_EMBEDDED: u32 = 0xFF80;

const fn classes(word_bytes: u16) -> [ClassData; 3] {
    const fn class(bank: usize, bytes: u16) -> ClassData {
        ClassData {
            bank: bank as u8,
            pair: false,
            bytes,
        }
    }
    [class(GENERAL, word_bytes), class(FLOAT, 4), class(FLOAT, 8)]
}

static CLASSES: [[ClassData; 3]; 2] = [classes(4), classes(8)];

const NAMES: &[&str] = &[
    "x0 x1 x2 x3 x4 x5 x6 x7 x8 x9 x10 x11 x12 x13 x14 x15 x16 x17 x18 x19 x20 x21 x22 x23 x24 x25 x26 x27 x28 x29 \
     x30 x31",
    "f0 f1 f2 f3 f4 f5 f6 f7 f8 f9 f10 f11 f12 f13 f14 f15 f16 f17 f18 f19 f20 f21 f22 f23 f24 f25 f26 f27 f28 f29 \
     f30 f31",
];

/// Where a call keeps `float_bytes` of each saved float register.
///
/// LLVM's `preserve_mostcc` keeps no float register. The other two conventions are dagling's own.
const fn conventions(allocatable: u32, float_bytes: u16) -> OtherConventions {
    // `t2` and `t3` are left for stubs.
    let most = RegSet::in_bank(GENERAL, allocatable & !(1 << 7 | 1 << 28));
    let floats = RegSet::in_bank(FLOAT, if float_bytes == 0 { 0 } else { u32::MAX });
    OtherConventions {
        most: Preserved::wholly(most),
        all: Preserved {
            registers: most.union(floats),
            partly: (floats.only_if(float_bytes == 4), 4),
        },
        // The frame pointer, and the usual base pointer.
        none: Preserved::wholly(RegSet::of(&[FP, x(9)])),
        extended: None,
    }
}

/// By the words of a float register that a call keeps.
static CONVENTIONS: [OtherConventions; 3] = [
    conventions(ALLOCATABLE, 0),
    conventions(ALLOCATABLE, 4),
    conventions(ALLOCATABLE, 8),
];
static EMBEDDED_CONVENTIONS: OtherConventions = conventions(ALLOCATABLE_IF_EMBEDDED, 0);

/// A call keeps `float_bytes` of each saved float register.
const fn describe(is_64_bit: bool, allocatable: u32, float_bytes: u16) -> RegisterFile {
    let saved_floats = RegSet::in_bank(FLOAT, if float_bytes == 0 { 0 } else { SAVED });
    RegisterFile {
        classes: &CLASSES[is_64_bit as usize],
        allocatable: RegSet::in_bank(GENERAL, allocatable).union(RegSet::in_bank(FLOAT, u32::MAX)),
        callee_saved: RegSet::in_bank(GENERAL, SAVED & allocatable).union(saved_floats),
        partly_saved: (
            if float_bytes == 4 {
                saved_floats
            } else {
                RegSet::EMPTY
            },
            4,
        ),
        conventions: CONVENTIONS[float_bytes as usize / 4].if_built(),
        rotates: false,
        names: NAMES,
    }
}

/// By the width, and then by the words of a float register that a call keeps.
static FILES: [[RegisterFile; 3]; 2] = [
    [
        describe(false, ALLOCATABLE, 0),
        describe(false, ALLOCATABLE, 4),
        describe(false, ALLOCATABLE, 8),
    ],
    [
        describe(true, ALLOCATABLE, 0),
        describe(true, ALLOCATABLE, 4),
        describe(true, ALLOCATABLE, 8),
    ],
];

static EMBEDDED_FILE: RegisterFile = RegisterFile {
    conventions: EMBEDDED_CONVENTIONS.if_built(),
    ..describe(false, ALLOCATABLE_IF_EMBEDDED, 0)
};

#[inline]
pub fn file(features: Features) -> &'static RegisterFile {
    if features.has(EMBEDDED_ABI) {
        return &EMBEDDED_FILE;
    }
    &FILES[usize::from(features.is_64_bit())][features.float_abi_bytes() as usize / 4]
}

/// An `i32` has the class of a whole register, since its extension is a part of it.
#[inline]
pub fn class_of(ty: Type) -> RegClass {
    RegClass(match ty {
        Type::F32 => 1,
        Type::F64 => 2,
        _ => 0,
    })
}
