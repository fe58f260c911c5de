//! Relocations, and their records of sixteen bytes.

use crate::error::Result;
use crate::fault;
use crate::ir::runtime::Runtime;
use crate::ir::{Opcode, Symbol};

/// What a relocation refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Referent {
    /// One of the caller's symbols.
    Symbol(Symbol),
    /// A routine of the compiler's runtime or of the C library.
    Runtime(Runtime),
    /// The start of this function's [constants](crate::Code::constants).
    Constants,
}

#[doc(hidden)]
impl Referent {
    #[inline]
    pub const fn of(symbol: Symbol) -> Self {
        match symbol.runtime() {
            Some(routine) => Self::Runtime(routine),
            None => Self::Symbol(symbol),
        }
    }
}

/// A place in the text that depends on an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Relocation {
    /// Where, from the start of the text.
    pub offset: u32,
    /// How: a relocation type of the target's object format, such as 2 for ELF's `R_X86_64_PC32`.
    pub kind: u16,
    /// To what.
    pub referent: Referent,
    /// Added to the referent's address.
    pub addend: i32,
}

/// How a record names its referent. Stored code has only the first three.
mod naming {
    pub const SYMBOL: u32 = 0;
    pub const CONSTANTS: u32 = 1;
    /// By a position in [`ROUTINES`](super::ROUTINES), above the byte that tells its types.
    pub const STORED_ROUTINE: u32 = 2;
    /// By its raw number, which has an opcode there, and so changes between versions.
    pub const ROUTINE: u32 = 3;
}

/// The opcodes that name routines. Stored code holds positions in this list, so new ones go last.
#[rustfmt::skip]
const ROUTINES: &[Opcode] = {
    use Opcode::*;
    &[
        MemCopy, MemMove, MemSet, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr,
        FAdd, FSub, FMul, FDiv, FRem, FCmp, FpTrunc, FpExt, FpToSi, FpToUi, SiToFp, UiToFp,
        MinNum, MaxNum, Pow, PowI, Atan2, Sqrt, Cbrt, Fma, Ldexp, Frexp, Modf, SinCos,
        Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Exp, Exp2, Exp10, Log, Log2, Log10,
        Floor, Ceil, FTrunc, Rint, NearbyInt, Round, RoundEven, LRound, LRint,
        AtomicLoad, AtomicStore, CmpXchg, AtomicRmw, Store, Select, Fence,
        Trap, Global, IndirectJump, Return, ThreadLocal, FrameAddress, Load, LoadGuard, Unreachable,
        LandingPad, Invoke,
    ]
};

fn stored_number(routine: Runtime) -> Option<u32> {
    let [types, opcode] = routine.raw().to_le_bytes();
    let position = ROUTINES.iter().position(|&each| each as u8 == opcode)?;
    Some((position as u32) << 8 | u32::from(types))
}

fn stored_routine(number: u32) -> Option<Runtime> {
    let &opcode = ROUTINES.get((number >> 8) as usize)?;
    Some(Runtime::from_raw(u16::from_le_bytes([
        number as u8,
        opcode as u8,
    ])))
}

impl Relocation {
    #[doc(hidden)]
    pub const BYTES: usize = 16;

    #[doc(hidden)]
    pub const fn new(offset: u32, kind: u16, referent: Referent, addend: i32) -> Self {
        Self {
            offset,
            kind,
            referent,
            addend,
        }
    }

    #[doc(hidden)]
    pub fn to_bytes(self) -> [u8; Self::BYTES] {
        let (naming, number) = match self.referent {
            Referent::Symbol(symbol) => (naming::SYMBOL, symbol.raw()),
            Referent::Constants => (naming::CONSTANTS, 0),
            Referent::Runtime(routine) => {
                debug_assert!(
                    stored_number(routine).is_some(),
                    "`{routine}` cannot be stored"
                );
                (naming::ROUTINE, routine.raw().into())
            }
        };
        self.record(naming, number)
    }

    /// The record in a form that every later version reads.
    pub(crate) fn to_stored_bytes(self) -> Result<[u8; Self::BYTES]> {
        let Referent::Runtime(routine) = self.referent else {
            return Ok(self.to_bytes());
        };
        let number =
            stored_number(routine).ok_or(fault!(Internal, "a routine cannot be stored"))?;
        Ok(self.record(naming::STORED_ROUTINE, number))
    }

    /// Whether [`to_stored_bytes`](Self::to_stored_bytes) could have made `record`.
    pub(crate) fn is_stored(record: &[u8; Self::BYTES]) -> bool {
        let [_, head, number, _] = words(record);
        match head >> 16 {
            naming::SYMBOL => {
                number >> Symbol::BITS == 0 && Symbol::from_raw(number).runtime().is_none()
            }
            naming::CONSTANTS => number == 0,
            naming::STORED_ROUTINE => stored_routine(number).is_some(),
            _ => false,
        }
    }

    fn record(self, naming: u32, number: u32) -> [u8; Self::BYTES] {
        let head = naming << 16 | u32::from(self.kind);
        let low = u64::from(head) << 32 | u64::from(self.offset);
        let high = u64::from(self.addend as u32) << 32 | u64::from(number);
        (u128::from(high) << 64 | u128::from(low)).to_le_bytes()
    }

    pub(super) fn from_bytes(record: &[u8; Self::BYTES]) -> Self {
        let [offset, head, number, addend] = words(record);
        let referent = match head >> 16 {
            naming::SYMBOL => Referent::Symbol(Symbol::from_raw(number)),
            naming::ROUTINE => Referent::Runtime(Runtime::from_raw(number as u16)),
            naming::STORED_ROUTINE if let Some(routine) = stored_routine(number) => {
                Referent::Runtime(routine)
            }
            _ => Referent::Constants,
        };
        Self::new(offset, head as u16, referent, addend as i32)
    }
}

/// The offset; the kind, below the naming; the referent's number; and the addend.
#[inline(always)]
fn words(record: &[u8; Relocation::BYTES]) -> [u32; 4] {
    let all = u128::from_le_bytes(*record);
    [
        all as u32,
        (all >> 32) as u32,
        (all >> 64) as u32,
        (all >> 96) as u32,
    ]
}
