//! The vocabulary in which `rules/` defines each instruction's encoding.
//!
//! Operands travel on the stack, so an encoding has no register fields. It gives the opcode, the
//! [`Form`] of the immediates that follow, and the [`Effect`] that limits how far the instruction
//! may move.

use dagling_core::mir::Header;

use super::rules::asm;

// Opcodes that both the rules and Rust code use.
pub const UNREACHABLE: u8 = 0x00;
pub const NOP: u8 = 0x01;
pub const BLOCK: u8 = 0x02;
pub const LOOP: u8 = 0x03;
pub const IF: u8 = 0x04;
pub const TRY: u8 = 0x06;
pub const CATCH: u8 = 0x07;
pub const THROW: u8 = 0x08;
pub const RETHROW: u8 = 0x09;
pub const THROW_REF: u8 = 0x0A;
pub const END: u8 = 0x0B;
pub const BR: u8 = 0x0C;
pub const BR_IF: u8 = 0x0D;
pub const BR_TABLE: u8 = 0x0E;
pub const DIRECT_CALL: u8 = 0x10;
pub const DELEGATE: u8 = 0x18;
pub const CATCH_ALL: u8 = 0x19;
pub const DROP: u8 = 0x1A;
pub const TRY_TABLE: u8 = 0x1F;
pub const LOCAL_GET: u8 = 0x20;
pub const LOCAL_SET: u8 = 0x21;
pub const LOCAL_TEE: u8 = 0x22;
pub const GLOBAL_GET: u8 = 0x23;
pub const GLOBAL_SET: u8 = 0x24;
pub const TABLE_SET: u8 = 0x26;
pub const I32_CONST: u8 = 0x41;
pub const I32_EQZ: u8 = 0x45;
pub const REF_NULL: u8 = 0xD0;
pub const V128_LOAD: Encoding = simd(0x00);
pub const V128_STORE: Encoding = simd(0x0B);
pub const V128_CONST: Encoding = simd(0x0C);

// Opcodes that the rules compute.
pub const I32_EQ: u8 = asm::I32_EQ.opcode as u8;
pub const I32_LT_U: u8 = asm::I32_LT_U.opcode as u8;
pub const I32_GT_U: u8 = asm::I32_GT_U.opcode as u8;
pub const I32_LOAD: u8 = asm::I32_LOAD.opcode as u8;
pub const I32_ADD: u8 = asm::I32_ADD.opcode as u8;
pub const I32_SUB: u8 = asm::I32_SUB.opcode as u8;
pub const I32_AND: u8 = asm::I32_AND.opcode as u8;

/// The type of a scope that takes and gives nothing.
pub const EMPTY: u8 = 0x40;

/// The kinds of clause in a `try_table`.
pub const CLAUSE_WITH_TAG: u8 = 0;
pub const CLAUSE_FOR_ALL: u8 = 3;

pub const MISCELLANEOUS: u8 = 0xFC;
pub const SIMD: u8 = 0xFD;
const ATOMIC: u8 = 0xFE;

/// WebAssembly has no flags. The condition of an access holds the logarithm of its alignment, and
/// these hints.
pub mod condition {
    pub const WORD_ALIGNED: u8 = 2;
    /// A bit above the alignment.
    pub const VOLATILE: u8 = 8;
}

/// What an instruction may not be moved past.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Pure,
    /// It reads memory or other state, or it may trap.
    Reads,
    /// It changes state, or it may not return.
    Writes,
}

/// What follows the opcode.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// A byte for each immediate.
    Plain,
    /// Nothing. This opcode tests the opposite; `NOP` if leaving the instruction out does.
    Test(u8),
    /// An alignment of at most this logarithm, an offset, and perhaps a lane.
    Access(u8),
    Signed,
    /// The immediates, as whole words.
    Words,
    /// A float of this many bytes, of which the immediate is the top two.
    TopBytes(u8),
    Global,
    Tables,
    Sequence(Sequence),
}

/// An instruction that is several, or none, or that depends on the function around it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sequence {
    Nothing,
    Call,
    TailCall,
    Return,
    /// A call to `memcpy`, or the instruction that does as well.
    CopyBytes,
    Undefined,
    Null,
    TypedSelect,
    SlotAddress,
    SymbolAddress,
    ThreadAddress,
    ThreadBase,
    BlockAddress,
    FrameAddress,
    StackPointer,
    FurtherArguments,
}

#[derive(Clone, Copy)]
pub struct Encoding {
    /// Zero for an opcode of one byte.
    pub prefix: u8,
    pub opcode: u16,
    pub form: Form,
    effect: Effect,
}

pub const fn op(opcode: u8) -> Encoding {
    Encoding {
        prefix: 0,
        opcode: opcode as u16,
        form: Form::Plain,
        effect: Effect::Pure,
    }
}

pub const fn miscellaneous(opcode: u8) -> Encoding {
    Encoding {
        prefix: MISCELLANEOUS,
        ..op(opcode)
    }
}

pub const fn simd(opcode: u16) -> Encoding {
    Encoding {
        prefix: SIMD,
        opcode,
        ..op(0)
    }
}

pub const fn atomic(opcode: u8) -> Encoding {
    Encoding {
        prefix: ATOMIC,
        ..op(opcode).writes()
    }
}

impl Encoding {
    pub const NOTHING: Self = op(NOP).then(Form::Sequence(Sequence::Nothing));

    #[inline]
    pub fn of(header: Header) -> Self {
        super::rules::ENCODINGS[header.opcode()]
    }

    #[inline]
    pub fn is_call(self) -> bool {
        matches!(
            self.form,
            Form::Sequence(Sequence::Call | Sequence::TailCall)
        )
    }

    pub const fn then(self, form: Form) -> Self {
        Self { form, ..self }
    }

    pub const fn sequence(self, sequence: Sequence) -> Self {
        self.then(Form::Sequence(sequence))
    }

    pub const fn opposite(self, opcode: u8) -> Self {
        self.then(Form::Test(opcode))
    }

    pub const fn reads(self) -> Self {
        Self {
            effect: Effect::Reads,
            ..self
        }
    }

    /// It traps on some operands. Like a load, it must stay behind a call that may never return,
    /// and behind a store.
    pub const fn traps(self) -> Self {
        self.reads()
    }

    pub const fn writes(self) -> Self {
        Self {
            effect: Effect::Writes,
            ..self
        }
    }

    pub const fn load(self, bytes: u8) -> Self {
        self.store(bytes).reads()
    }

    /// Any access that keeps its place.
    pub const fn store(self, bytes: u8) -> Self {
        self.then(Form::Access(bytes.ilog2() as u8)).writes()
    }

    #[inline]
    pub fn effect(self, header: Header) -> Effect {
        let is_volatile =
            matches!(self.form, Form::Access(_)) && header.condition() & condition::VOLATILE != 0;
        if is_volatile {
            Effect::Writes
        } else {
            self.effect
        }
    }

    /// The logarithm of the alignment that an access of `natural` states. An atomic one must state
    /// its size.
    pub fn alignment(self, header: Header, natural: u8) -> u8 {
        if self.prefix == ATOMIC {
            natural
        } else {
            natural.min(header.condition() & !condition::VOLATILE)
        }
    }
}
