//! Registers and their classes.
//!
//! The lowest numbers are handed out first, and `r0` to `r7` are those that most instructions of 16
//! bits can name. The FPU's registers are counted as singles, so a double is an even pair of them.

use dagling_core::Type;
use dagling_core::mir::{
    ClassData, ExtendedConventions, OtherConventions, Preserved, Reg, RegClass, RegSet,
    RegisterFile,
};

pub const GENERAL: usize = 0;
pub const FLOAT: usize = 1;

pub const fn r(number: u8) -> Reg {
    Reg::new(GENERAL as u8, number)
}

pub const fn s(number: u8) -> Reg {
    Reg::new(FLOAT as u8, number)
}

pub const R0: Reg = r(0);
pub const R1: Reg = r(1);
/// Holds the callee of an indirect tail call until the epilogue. Nothing else is free then but the
/// scratch register, which the moves before the call may need.
pub const TAIL_CALLEE: Reg = r(4);
/// With a stack pointer that is both realigned and moving, it keeps its value from the prologue.
pub const BASE_POINTER: Reg = r(5);
pub const FP: Reg = r(7);
/// `ip`, which is never allocated.
pub const SCRATCH: Reg = r(12);
pub const SP: Reg = r(13);
pub const LR: Reg = r(14);
pub const PC: Reg = r(15);

/// The numbers of `r0` to `r7`.
pub const LOW: u32 = 0xFF;
/// `r4` to `r11`.
pub const SAVED: u32 = 0xFF0;
/// Those that a profile may reserve: `r6`, and `r8` to `r11`.
pub const SPARE: u32 = 0xF40;
/// The first of the singles that a call preserves.
pub const FIRST_SAVED_FLOAT: u8 = 16;

const CALLEE_SAVED: RegSet =
    RegSet::in_bank(GENERAL, SAVED).union(RegSet::in_bank(FLOAT, u32::MAX << FIRST_SAVED_FLOAT));

/// LLVM's `preserve_mostcc` and `preserve_allcc` keep no more than an ordinary call's `saved`
/// registers. `preserve_nonecc` is dagling's own.
const fn conventions(saved: RegSet) -> OtherConventions {
    OtherConventions {
        most: Preserved::wholly(saved),
        all: Preserved::wholly(saved),
        none: Preserved::wholly(RegSet::of(&[BASE_POINTER, FP])),
        extended: EXTENDED.if_built(),
    }
}

static EXTENDED: ExtendedConventions = ExtendedConventions {
    windows: None,
    fast_thread_local: None,
    swift_contexts: RegSet::of(&[r(10)]),
};

static CONVENTIONS: OtherConventions = conventions(CALLEE_SAVED);
static GENERAL_CONVENTIONS: OtherConventions = conventions(RegSet::in_bank(GENERAL, SAVED));

pub static FILE: RegisterFile = RegisterFile {
    classes: &[class(GENERAL, 4), class(FLOAT, 4), class(FLOAT, 8)],
    allocatable: RegSet::in_bank(GENERAL, LOW | SAVED).union(RegSet::in_bank(FLOAT, u32::MAX)),
    callee_saved: CALLEE_SAVED,
    partly_saved: (RegSet::EMPTY, 0),
    conventions: CONVENTIONS.if_built(),
    rotates: false,
    names: &[
        "r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 r11 r12 sp lr pc",
        "s0 s1 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 s12 s13 s14 s15 s16 s17 s18 s19 s20 s21 s22 s23 s24 \
         s25 s26 s27 s28 s29 s30 s31",
    ],
};

/// Without an FPU, no frame may save its registers.
pub static GENERAL_FILE: RegisterFile = RegisterFile {
    allocatable: RegSet::in_bank(GENERAL, LOW | SAVED),
    callee_saved: RegSet::in_bank(GENERAL, SAVED),
    conventions: GENERAL_CONVENTIONS.if_built(),
    ..FILE
};

const fn class(bank: usize, bytes: u16) -> ClassData {
    ClassData {
        bank: bank as u8,
        pair: bytes == 8,
        bytes,
    }
}

#[inline]
pub fn class_of(ty: Type) -> RegClass {
    RegClass(match ty {
        Type::F32 => 1,
        Type::F64 => 2,
        _ => 0,
    })
}

#[inline]
pub const fn is_low(reg: Reg) -> bool {
    reg.0 < 8
}
