//! The words that name instructions and conditions.

use crate::cursor::Cursor;
use dagling_core::error::Result;
use dagling_core::fault;
use dagling_core::ir::{FloatCondition, IntCondition, Opcode, TailCall};

/// The first word of an instruction.
#[derive(Clone, Copy)]
pub enum Mnemonic {
    Binary(Opcode),
    Cast(Opcode),
    Compare(Opcode),
    FNeg,
    Freeze,
    Select,
    Phi,
    ExtractElement,
    InsertElement,
    ShuffleVector,
    ExtractValue,
    InsertValue,
    Alloca,
    Load,
    Store,
    GetElementPtr,
    AtomicRmw,
    CmpXchg,
    Fence,
    VaArg,
    Call,
    /// The word before `call`.
    Tail(TailCall),
    Br,
    Switch,
    IndirectBr,
    Ret,
    Unreachable,
    Exception(ExceptionMnemonic),
    CallBr,
}

/// The first word of an instruction that handles exceptions.
#[derive(Clone, Copy)]
pub enum ExceptionMnemonic {
    Invoke,
    LandingPad,
    Resume,
    CatchSwitch,
    CatchPad,
    CatchReturn,
    CleanupPad,
    CleanupReturn,
}

impl Mnemonic {
    /// Eats one of the commonest mnemonics, in less time than it takes to find where a word ends.
    #[inline(always)]
    pub fn eat_common(text: &mut Cursor<'_>) -> Option<Self> {
        use Mnemonic::*;
        Some(match text.peek() {
            b'a' if text.eat_phrase(b"add ") => Binary(Opcode::Add),
            b'b' if text.eat_phrase(b"br ") => Br,
            b'c' if text.eat_phrase(b"call ") => Call,
            b'g' if text.eat_phrase(b"getelementptr ") => GetElementPtr,
            b'i' if text.eat_phrase(b"icmp ") => Compare(Opcode::ICmp),
            b'l' if text.eat_phrase(b"load ") => Load,
            b'p' if text.eat_phrase(b"phi ") => Phi,
            b's' if text.eat_phrase(b"store ") => Store,
            b't' if text.eat_phrase(b"tail ") => Tail(TailCall::Allowed),
            b'z' if text.eat_phrase(b"zext ") => Cast(Opcode::ZExt),
            _ => return None,
        })
    }

    #[inline]
    pub fn of(word: &[u8]) -> Option<Self> {
        use Mnemonic::*;
        Some(match word {
            b"add" => Binary(Opcode::Add),
            b"sub" => Binary(Opcode::Sub),
            b"mul" => Binary(Opcode::Mul),
            b"udiv" => Binary(Opcode::UDiv),
            b"sdiv" => Binary(Opcode::SDiv),
            b"urem" => Binary(Opcode::URem),
            b"srem" => Binary(Opcode::SRem),
            b"and" => Binary(Opcode::And),
            b"or" => Binary(Opcode::Or),
            b"xor" => Binary(Opcode::Xor),
            b"shl" => Binary(Opcode::Shl),
            b"lshr" => Binary(Opcode::LShr),
            b"ashr" => Binary(Opcode::AShr),
            b"fadd" => Binary(Opcode::FAdd),
            b"fsub" => Binary(Opcode::FSub),
            b"fmul" => Binary(Opcode::FMul),
            b"fdiv" => Binary(Opcode::FDiv),
            b"frem" => Binary(Opcode::FRem),
            b"trunc" => Cast(Opcode::Trunc),
            b"zext" => Cast(Opcode::ZExt),
            b"sext" => Cast(Opcode::SExt),
            b"fptrunc" => Cast(Opcode::FpTrunc),
            b"fpext" => Cast(Opcode::FpExt),
            b"fptosi" => Cast(Opcode::FpToSi),
            b"fptoui" => Cast(Opcode::FpToUi),
            b"sitofp" => Cast(Opcode::SiToFp),
            b"uitofp" => Cast(Opcode::UiToFp),
            b"ptrtoint" | b"ptrtoaddr" => Cast(Opcode::PtrToInt),
            b"inttoptr" => Cast(Opcode::IntToPtr),
            b"bitcast" | b"addrspacecast" => Cast(Opcode::Bitcast),
            b"icmp" => Compare(Opcode::ICmp),
            b"fcmp" => Compare(Opcode::FCmp),
            b"fneg" => FNeg,
            b"freeze" => Freeze,
            b"select" => Select,
            b"phi" => Phi,
            b"extractelement" => ExtractElement,
            b"insertelement" => InsertElement,
            b"shufflevector" => ShuffleVector,
            b"extractvalue" => ExtractValue,
            b"insertvalue" => InsertValue,
            b"alloca" => Alloca,
            b"load" => Load,
            b"store" => Store,
            b"getelementptr" => GetElementPtr,
            b"atomicrmw" => AtomicRmw,
            b"cmpxchg" => CmpXchg,
            b"fence" => Fence,
            b"va_arg" => VaArg,
            b"call" => Call,
            b"tail" => Tail(TailCall::Allowed),
            b"musttail" => Tail(TailCall::Required),
            b"notail" => Tail(TailCall::Never),
            b"br" => Br,
            b"switch" => Switch,
            b"indirectbr" => IndirectBr,
            b"ret" => Ret,
            b"unreachable" => Unreachable,
            b"invoke" => Exception(ExceptionMnemonic::Invoke),
            b"landingpad" => Exception(ExceptionMnemonic::LandingPad),
            b"resume" => Exception(ExceptionMnemonic::Resume),
            b"catchswitch" => Exception(ExceptionMnemonic::CatchSwitch),
            b"catchpad" => Exception(ExceptionMnemonic::CatchPad),
            b"catchret" => Exception(ExceptionMnemonic::CatchReturn),
            b"cleanuppad" => Exception(ExceptionMnemonic::CleanupPad),
            b"cleanupret" => Exception(ExceptionMnemonic::CleanupReturn),
            b"callbr" => CallBr,
            _ => return None,
        })
    }
}

#[inline(always)]
pub fn int_condition(text: &mut Cursor<'_>) -> Result<IntCondition> {
    use IntCondition::*;
    if text.eat_phrase(b"eq ") {
        return Ok(Eq);
    }
    let meaning = |word: &[u8]| {
        Some(match word {
            b"eq" => Eq,
            b"ne" => Ne,
            b"ult" => Ult,
            b"uge" => Uge,
            b"ugt" => Ugt,
            b"ule" => Ule,
            b"slt" => Slt,
            b"sge" => Sge,
            b"sgt" => Sgt,
            b"sle" => Sle,
            _ => return None,
        })
    };
    text.keyword(meaning)
        .ok_or(fault!(Invalid, "expected a condition"))
}

pub fn float_condition(text: &mut Cursor<'_>) -> Result<FloatCondition> {
    text.keyword(float_condition_named)
        .ok_or(fault!(Invalid, "expected a condition"))
}

pub fn float_condition_named(word: &[u8]) -> Option<FloatCondition> {
    const NAMES: [&str; 16] = [
        "false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge",
        "ult", "ule", "une", "true",
    ];
    NAMES
        .iter()
        .zip(FloatCondition::ALL)
        .find(|(name, _)| name.as_bytes() == word)
        .map(|(_, &condition)| condition)
}
