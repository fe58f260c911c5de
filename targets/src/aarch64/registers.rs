//! Registers and their classes. `x18` belongs to the platform, and is never touched.

use dagling_core::Type;
use dagling_core::mir::{
    ClassData, ExtendedConventions, OtherConventions, Preserved, Reg, RegClass, RegSet,
    RegisterFile,
};

pub const GENERAL: usize = 0;
pub const VECTOR: usize = 1;

pub const fn x(number: u8) -> Reg {
    Reg::new(GENERAL as u8, number)
}

pub const fn v(number: u8) -> Reg {
    Reg::new(VECTOR as u8, number)
}

pub const X0: Reg = x(0);
pub const X4: Reg = x(4);
pub const X5: Reg = x(5);
pub const X6: Reg = x(6);
pub const X7: Reg = x(7);
pub const X8: Reg = x(8);
/// Never allocated. The first serves addresses, and both serve sequences.
pub const SCRATCH: Reg = x(16);
pub const SECOND_SCRATCH: Reg = x(17);
pub const FP: Reg = x(29);
pub const LR: Reg = x(30);
/// One number for both. Each field of an instruction means one of them.
pub const SP: Reg = x(31);
pub const ZR: Reg = x(31);

pub const SAVED_GENERAL: u32 = 0x1FF8_0000;
/// The numbers of those that the ABI does not need: `x9` to `x15`, and `x18` to `x28`.
pub const SPARE: u32 = 0x0004_FE00 | SAVED_GENERAL;
const SAVED_VECTORS: RegSet = RegSet::in_bank(VECTOR, 0xFF00);

const fn class(bank: usize, bytes: u16) -> ClassData {
    ClassData {
        bank: bank as u8,
        pair: false,
        bytes,
    }
}

/// With `x9` to `x15`.
const MOST_GENERAL: RegSet = RegSet::in_bank(GENERAL, SAVED_GENERAL | 0xFE00);

static EXTENDED: ExtendedConventions = ExtendedConventions {
    windows: None,
    fast_thread_local: None,
    swift_contexts: RegSet::of(&[x(20), x(22)]),
};

static CONVENTIONS: OtherConventions = OtherConventions {
    most: Preserved {
        registers: MOST_GENERAL.union(SAVED_VECTORS),
        partly: (SAVED_VECTORS, 8),
    },
    // All of `v8` to `v31`.
    all: Preserved::wholly(MOST_GENERAL.union(RegSet::in_bank(VECTOR, u32::MAX << 8))),
    none: Preserved::wholly(RegSet::EMPTY),
    extended: EXTENDED.if_built(),
};

pub static FILE: RegisterFile = RegisterFile {
    classes: &[
        class(GENERAL, 4),
        class(GENERAL, 8),
        class(VECTOR, 4),
        class(VECTOR, 8),
        class(VECTOR, 16),
    ],
    allocatable: RegSet::in_bank(GENERAL, 0xFFFF | SAVED_GENERAL)
        .union(RegSet::in_bank(VECTOR, u32::MAX)),
    callee_saved: RegSet::in_bank(GENERAL, SAVED_GENERAL).union(SAVED_VECTORS),
    partly_saved: (SAVED_VECTORS, 8),
    conventions: CONVENTIONS.if_built(),
    rotates: false,
    names: &[
        "x0 x1 x2 x3 x4 x5 x6 x7 x8 x9 x10 x11 x12 x13 x14 x15 x16 x17 x18 x19 x20 x21 x22 x23 x24 x25 x26 x27 x28 \
         x29 x30 sp",
        "v0 v1 v2 v3 v4 v5 v6 v7 v8 v9 v10 v11 v12 v13 v14 v15 v16 v17 v18 v19 v20 v21 v22 v23 v24 v25 v26 v27 v28 \
         v29 v30 v31",
    ],
};

#[inline]
pub fn class_of(ty: Type) -> RegClass {
    RegClass(match ty {
        Type::I32 => 0,
        Type::I64 => 1,
        _ => ty.bytes().max(4).ilog2() as u8,
    })
}
