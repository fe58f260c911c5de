//! Registers and their classes.

use dagling_core::Type;
use dagling_core::mir::{
    ClassData, ExtendedConventions, OtherConventions, Preserved, Reg, RegClass, RegSet,
    RegisterFile,
};

pub const GENERAL: u8 = 0;
pub const VECTOR: u8 = 1;

pub const fn general(number: u8) -> Reg {
    Reg::new(GENERAL, number)
}

pub const RAX: Reg = general(0);
pub const RCX: Reg = general(1);
pub const RDX: Reg = general(2);
pub const RBX: Reg = general(3);
pub const RSP: Reg = general(4);
pub const RBP: Reg = general(5);
pub const RSI: Reg = general(6);
pub const RDI: Reg = general(7);
pub const R8: Reg = general(8);
pub const R9: Reg = general(9);
pub const R10: Reg = general(10);
pub const R11: Reg = general(11);
/// The numbers of those that can be a base pointer: `rbx`, and `r12` to `r15`.
pub const BASES: u32 = 0xF008;
/// The numbers of those that neither the ABI nor an instruction needs.
pub const SPARE: u32 = BASES | 1 << R10.number();

pub const fn xmm(number: u8) -> Reg {
    Reg::new(VECTOR, number)
}

const fn class(bank: u8, bytes: u16) -> ClassData {
    ClassData {
        bank,
        pair: false,
        bytes,
    }
}

/// `r11` is left for stubs and thunks.
const MOST: RegSet = RegSet::in_bank(
    GENERAL as usize,
    0xFFFF & !(1 << RSP.number() | 1 << R11.number()),
);

const VECTORS: RegSet = RegSet::in_bank(VECTOR as usize, 0xFFFF);

const WINDOWS_VECTORS: RegSet = RegSet::in_bank(VECTOR as usize, 0xFFC0);

static EXTENDED: ExtendedConventions = ExtendedConventions {
    windows: Some(Preserved {
        registers: RegSet::in_bank(GENERAL as usize, BASES)
            .union(RegSet::of(&[RBP, RSI, RDI]))
            .union(WINDOWS_VECTORS),
        partly: (WINDOWS_VECTORS, 16),
    }),
    // All but `rax` and `rdi`, which finding a thread-local variable takes.
    fast_thread_local: Some(Preserved::wholly(
        RegSet::in_bank(GENERAL as usize, BASES)
            .union(RegSet::of(&[RBP, RCX, RDX, RSI, R8, R9, R10, R11])),
    )),
    swift_contexts: RegSet::of(&[general(13), general(14)]),
};

static CONVENTIONS: OtherConventions = OtherConventions {
    most: Preserved::wholly(MOST),
    // With AVX a callee saves the upper halves too, but LLVM's then clear them.
    all: Preserved {
        registers: MOST.union(VECTORS),
        partly: (VECTORS, 16),
    },
    none: Preserved::wholly(RegSet::single(RBP)),
    extended: EXTENDED.if_built(),
};

pub static FILE: RegisterFile = RegisterFile {
    classes: &[
        class(GENERAL, 4),
        class(GENERAL, 8),
        class(VECTOR, 4),
        class(VECTOR, 8),
        class(VECTOR, 16),
        class(VECTOR, 32),
    ],
    allocatable: RegSet::in_bank(GENERAL as usize, 0xFFFF & !(1 << RSP.number()))
        .union(RegSet::in_bank(VECTOR as usize, 0xFFFF)),
    callee_saved: RegSet::of(&[RBX, RBP, general(12), general(13), general(14), general(15)]),
    partly_saved: (RegSet::EMPTY, 0),
    conventions: CONVENTIONS.if_built(),
    rotates: false,
    names: &[
        "rax rcx rdx rbx rsp rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15",
        "xmm0 xmm1 xmm2 xmm3 xmm4 xmm5 xmm6 xmm7 xmm8 xmm9 xmm10 xmm11 xmm12 xmm13 xmm14 xmm15",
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
