//! Registers and their classes. Predicates are not allocated: like flags, each lasts from a
//! comparison to its reader.

use dagling_core::Type;
use dagling_core::mir::{
    ClassData, OtherConventions, Preserved, Reg, RegClass, RegSet, RegisterFile, Registers,
};

pub const GENERAL: usize = 0;
pub const VECTOR: usize = 1;
pub const PREDICATE: usize = 2;
pub const VECTOR_PREDICATE: usize = 3;

/// What instructions read or write, predicates included.
pub type Touched = Registers<2>;

pub const fn r(number: u8) -> Reg {
    Reg::new(GENERAL as u8, number)
}

/// The odd half of the pair that starts at `low`.
pub const fn high(low: Reg) -> Reg {
    Reg(low.0 | 1)
}

pub const R0: Reg = r(0);
/// For the vector instructions that reach only `r0` to `r7`.
#[cfg(feature = "simd")]
pub const R7: Reg = r(7);
/// Never allocated. The first serves addresses, and both serve sequences.
pub const SCRATCH: Reg = r(28);
pub const SECOND_SCRATCH: Reg = r(15);
pub const BASE: Reg = r(27);
pub const SP: Reg = r(29);
pub const FP: Reg = r(30);
pub const LR: Reg = r(31);

pub const WORD: RegClass = RegClass(0);
pub const PAIR: RegClass = RegClass(1);
const SHORT_VECTOR: RegClass = RegClass(2);
const LONG_VECTOR: RegClass = RegClass(3);

const SAVED: u32 = 0x0FFF_0000;
/// Those that a profile may reserve: all that are saved, but for the base pointer.
pub const SPARE: u32 = SAVED & !(1 << BASE.0);

const fn class(bank: usize, bytes: u16) -> ClassData {
    ClassData {
        bank: bank as u8,
        pair: bytes == 8,
        bytes,
    }
}

/// With `r6` to `r13`. The rest carry arguments, or are left for stubs.
const MOST: Preserved = Preserved::wholly(RegSet::in_bank(GENERAL, SAVED | 0x3FC0));

/// These are dagling's own. Floats lie in general registers, and no call preserves HVX's.
static CONVENTIONS: OtherConventions = OtherConventions {
    most: MOST,
    all: MOST,
    none: Preserved::wholly(RegSet::single(BASE)),
    extended: None,
};

pub static FILE: RegisterFile = RegisterFile {
    classes: &[
        class(GENERAL, 4),
        class(GENERAL, 8),
        class(VECTOR, 64),
        class(VECTOR, 128),
    ],
    allocatable: RegSet::in_bank(GENERAL, 0x7FFF | SAVED).union(RegSet::in_bank(VECTOR, u32::MAX)),
    callee_saved: RegSet::in_bank(GENERAL, SAVED),
    partly_saved: (RegSet::EMPTY, 0),
    conventions: CONVENTIONS.if_built(),
    rotates: true,
    names: &[
        "r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 r11 r12 r13 r14 r15 r16 r17 r18 r19 r20 r21 r22 r23 r24 r25 r26 r27",
        "v0 v1 v2 v3 v4 v5 v6 v7 v8 v9 v10 v11 v12 v13 v14 v15 v16 v17 v18 v19 v20 v21 v22 v23 v24 v25 v26 v27 v28 \
         v29 v30 v31",
    ],
};

#[inline]
pub fn class_of(ty: Type) -> RegClass {
    match ty.bytes() {
        ..8 => WORD,
        8 => PAIR,
        64 => SHORT_VECTOR,
        _ => LONG_VECTOR,
    }
}
