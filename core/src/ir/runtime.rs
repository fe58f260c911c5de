//! The routines of compiler-rt and the C library that generated code may call. Unstable, apart from
//! [`Runtime`].
//!
//! There are hundreds of names, such as `__adddf3`, and a table of them would cost flash. But each
//! is made of an operation and the types that it works on. So a [`Runtime`] holds just those, and
//! spells out the name when it is displayed.

use core::fmt;

use super::{FloatCondition, IntCondition, Opcode, Ordering, Type};
use crate::support::UNWINDS;

/// A routine that generated code calls for what the target has no instruction for. It displays as
/// its name in compiler-rt, libatomic or the C library.
// From the top: the opcode in eight bits, then the kinds of its result and of its operand in four
// bits each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Runtime(u16);

/// The types that routines take, each with its mode in compiler-rt's names and its suffix in
/// libm's.
const KINDS: [(Type, &str, &str); 11] = [
    (Type::VOID, "", ""),
    (Type::I32, "si", ""),
    (Type::I64, "di", ""),
    (Type::I128, "ti", ""),
    (Type::F16, "hf", "f16"),
    (Type::BF16, "bf", ""),
    (Type::F32, "sf", "f"),
    (Type::F64, "df", ""),
    (Type::F80, "xf", "l"),
    (Type::F128, "tf", "l"),
    (Type::F128, "tf", "f128"),
];
const QUAD_BESIDE_LONG_DOUBLE: u16 = 10;
/// In place of a result's kind, for a routine that Hexagon's runtime has under a name of its own.
const ON_HEXAGON: u16 = 15;
/// The types that the routines of Arm's EABI take, with their letters. Such a routine has the
/// position of its operand here, counted on from the end of the other kinds.
const EABI_KINDS: [(Type, &str); 5] = [
    (Type::I32, "i"),
    (Type::I64, "l"),
    (Type::F16, "h"),
    (Type::F32, "f"),
    (Type::F64, "d"),
];
const COMPARISONS: [&str; 7] = ["eq", "ne", "lt", "le", "gt", "ge", "unord"];

/// Which of compiler-rt's float comparisons to call. Each result compares with zero as its name
/// says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Comparison {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    Unordered,
}

impl Comparison {
    /// The routine that decides `condition`, and how its result then compares with zero.
    /// In the EABI, it just tells whether its own condition holds, and none is for `Ne`.
    pub(crate) fn deciding(
        condition: FloatCondition,
        is_eabi: bool,
    ) -> Option<(Self, IntCondition)> {
        let (comparison, with_zero) = match condition {
            FloatCondition::Oeq => (Self::Eq, IntCondition::Eq),
            FloatCondition::Une => (Self::Ne, IntCondition::Ne),
            FloatCondition::Olt => (Self::Lt, IntCondition::Slt),
            FloatCondition::Ole => (Self::Le, IntCondition::Sle),
            FloatCondition::Ogt => (Self::Gt, IntCondition::Sgt),
            FloatCondition::Oge => (Self::Ge, IntCondition::Sge),
            FloatCondition::Uno => (Self::Unordered, IntCondition::Ne),
            _ => return None,
        };
        Some(match comparison {
            Self::Ne if is_eabi => (Self::Eq, IntCondition::Eq),
            _ if is_eabi => (comparison, IntCondition::Ne),
            _ => (comparison, with_zero),
        })
    }
}

/// The atomic updates that the runtime has a routine for at each size and ordering.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutlinedAtomic {
    CompareExchange,
    Exchange,
    Add,
    Clear,
    Set,
    Xor,
}

impl Runtime {
    /// The variable that holds the guard of stack protectors. Unstable.
    #[doc(hidden)]
    pub const STACK_GUARD: Self = Self::untyped(Opcode::LoadGuard);
    /// What a function calls if its guard was overwritten. Unstable.
    #[doc(hidden)]
    pub const STACK_CHECK_FAILED: Self = Self::untyped(Opcode::Unreachable);
    /// Finds a thread's copy of a variable in the dynamic models. Unstable.
    #[doc(hidden)]
    pub const THREAD_LOCAL_ADDRESS: Self = Self::untyped(Opcode::ThreadLocal);
    /// Finds a thread's copy of a variable where no loader knows of it. Unstable.
    #[doc(hidden)]
    pub const EMULATED_THREAD_LOCAL_ADDRESS: Self = Self::untyped(Opcode::Load);

    /// These take an address and values of 64 bits, and return the old value.
    pub(crate) const SYNC_EXCHANGE: Self = Self::untyped(Opcode::Store);
    pub(crate) const SYNC_COMPARE_EXCHANGE: Self = Self::untyped(Opcode::Select);
    /// Gives the thread pointer on an Arm processor that has no register for it. Unstable.
    #[doc(hidden)]
    pub const THREAD_POINTER: Self = Self::untyped(Opcode::FrameAddress);

    /// Goes on unwinding after a cleanup. Unstable.
    #[doc(hidden)]
    pub const RESUME: Self = Self::untyped(Opcode::LandingPad);
    /// The same for C++ on 32-bit Arm. Unstable.
    #[doc(hidden)]
    pub const END_CLEANUP: Self = Self::untyped(Opcode::Invoke);

    /// Makes instruction fetch see earlier stores. Unstable.
    #[doc(hidden)]
    pub const CLEAR_CACHE: Self = Self::untyped(Opcode::Fence);

    /// Calls the personality routine for the exception that WebAssembly has caught. Unstable.
    #[doc(hidden)]
    pub const CALL_PERSONALITY: Self = Self::of_webassembly(1);
    /// WebAssembly's tags. A call of one throws its argument. Unstable.
    #[doc(hidden)]
    pub const TAGS: [Self; 2] = [Self::of_webassembly(2), Self::of_webassembly(3)];
    /// Unstable.
    #[doc(hidden)]
    pub const CXX_TAG: Self = Self::TAGS[0];
    /// Unstable.
    #[doc(hidden)]
    pub const LONG_JUMP_TAG: Self = Self::TAGS[1];
    /// What is left of WebAssembly's `setjmp`. Its call takes the buffer. Unstable.
    #[doc(hidden)]
    pub const SET_JUMP: Self = Self::of_webassembly(4);
    /// Tells which `setjmp` of a frame has filled a buffer. Unstable.
    #[doc(hidden)]
    pub const TEST_JUMP: Self = Self::of_webassembly(5);
    /// Stands for instructions. Its call follows that of `SET_JUMP`, and gives what `setjmp` returns.
    /// Unstable.
    #[doc(hidden)]
    pub const JUMP_RESULT: Self = Self::of_webassembly(6);
    /// Stands for instructions. Its call follows a funclet's pad, and takes that. It gives what was
    /// thrown with `CXX_TAG`, and throws any other exception again. Unstable.
    #[doc(hidden)]
    pub const CATCH: Self = Self::of_webassembly(7);
    /// Stands for instructions. Its call takes a funclet's pad or the result of `CATCH`, and throws
    /// that pad's exception again. Unstable.
    #[doc(hidden)]
    pub const RETHROW: Self = Self::of_webassembly(8);

    const fn of_webassembly(number: u16) -> Self {
        Self(Self::END_CLEANUP.0 | number << 4)
    }

    /// Whether the routine displays as `name`, such as `memcpy`.
    pub fn is_named(self, name: &str) -> bool {
        /// What is still to be matched.
        struct Rest<'n>(&'n str);

        impl fmt::Write for Rest<'_> {
            fn write_str(&mut self, piece: &str) -> fmt::Result {
                self.0
                    .strip_prefix(piece)
                    .map(|rest| self.0 = rest)
                    .ok_or(fmt::Error)
            }
        }

        let mut rest = Rest(name);
        fmt::write(&mut rest, format_args!("{self}")).is_ok() && rest.0.is_empty()
    }

    /// A number that stands for the routine, within one version of dagling. Unstable.
    #[doc(hidden)]
    pub const fn raw(self) -> u16 {
        self.0
    }

    /// The routine that [`raw`](Self::raw) stands for. Unstable.
    #[doc(hidden)]
    pub const fn from_raw(raw: u16) -> Self {
        Self(raw)
    }

    /// The routine that does `opcode` from `operand` to `result`. `long_double` is C's type of that
    /// name.
    #[doc(hidden)]
    pub fn new(opcode: Opcode, result: Type, operand: Type, long_double: Type) -> Self {
        let kind = |ty| match KINDS.iter().position(|kind| kind.0 == ty) {
            Some(_) if ty == Type::F128 && ty != long_double => QUAD_BESIDE_LONG_DOUBLE,
            position => position.unwrap_or(0) as u16,
        };
        Self((opcode as u16) << 8 | kind(result) << 4 | kind(operand))
    }

    /// The routine for an operation that has one for all types, such as `MemCopy`.
    #[doc(hidden)]
    pub const fn untyped(opcode: Opcode) -> Self {
        Self((opcode as u16) << 8)
    }

    /// The routine that picks the processor's best way to do an atomic update of `bytes` bytes, at
    /// most eight.
    #[doc(hidden)]
    pub const fn outlined(update: OutlinedAtomic, bytes: u32, ordering: Ordering) -> Self {
        let order = if ordering as u16 > 3 {
            3
        } else {
            ordering as u16
        };
        Self(
            Self::untyped(Opcode::AtomicRmw).0
                | (update as u16) << 4
                | (bytes.trailing_zeros() as u16 & 3) << 2
                | order,
        )
    }

    /// The routine that does the same in Hexagon's runtime.
    #[doc(hidden)]
    pub fn on_hexagon(self) -> Self {
        use Opcode::*;
        let is_renamed = match self.operation() {
            (SDiv | UDiv | SRem | URem, _, Type::I32 | Type::I64) => true,
            (opcode, _, operand) => matches!(
                (opcode, operand),
                (FDiv, Type::F32 | Type::F64) | (FMul, Type::F64)
            ),
        };
        if is_renamed {
            Self(self.0 | ON_HEXAGON << 4)
        } else {
            self
        }
    }

    /// The routine that does the same in Arm's EABI, if that has one of its own. Such a one passes
    /// floats in general registers, and a division gives the remainder after the quotient.
    #[doc(hidden)]
    pub fn on_eabi(self) -> Self {
        use Opcode::*;
        let (opcode, result, operand) = self.operation();
        let is_float = |ty| matches!(ty, Type::F32 | Type::F64);
        let is_int = |ty| matches!(ty, Type::I32 | Type::I64);
        let is_renamed = match opcode {
            FAdd | FSub | FMul | FDiv | FCmp => is_float(operand),
            Mul | SDiv | UDiv | SRem | URem | Shl | LShr | AShr => operand == Type::I64,
            FpExt => matches!(
                (operand, result),
                (Type::F16, Type::F32) | (Type::F32, Type::F64)
            ),
            FpTrunc => is_float(operand) && matches!(result, Type::F16 | Type::F32),
            FpToSi | FpToUi => is_float(operand) && is_int(result),
            SiToFp | UiToFp => is_int(operand) && is_float(result),
            _ => false,
        };
        let position = EABI_KINDS.iter().position(|kind| kind.0 == operand);
        let Some(position) = position.filter(|_| is_renamed) else {
            return self;
        };
        let opcode = match opcode {
            SRem => SDiv,
            URem => UDiv,
            _ => opcode,
        };
        Self(Self::untyped(opcode).0 | self.0 & 0xF0 | (KINDS.len() + position) as u16)
    }

    /// The operand's type and letter, if this is a routine of the EABI.
    fn eabi_operand(self) -> Option<(Type, &'static str)> {
        let position = usize::from(self.0 & 15).checked_sub(KINDS.len())?;
        // An outlined atomic has other fields there.
        let is_typed = self.0 >> 8 != Opcode::AtomicRmw as u16;
        EABI_KINDS.get(position).copied().filter(|_| is_typed)
    }

    /// The name of such a routine, whose operand has the letter `from`.
    fn eabi_name(self, from: &'static str) -> [&'static str; 5] {
        use Opcode::*;
        let (opcode, result, _) = self.operation();
        let to = EABI_KINDS.iter().find(|kind| kind.0 == result);
        let to = to.map_or("", |kind| kind.1);
        let [first, second, third, fourth] = match opcode {
            // Only these older names for the conversions of halves are in every runtime.
            FpExt | FpTrunc if matches!([from, to], ["h", "f"] | ["f", "h"]) => {
                return ["__gnu_", from, "2", to, "_ieee"];
            }
            FpExt | FpTrunc | SiToFp => [from, "2", to, ""],
            FpToSi => [from, "2", to, "z"],
            FpToUi => [from, "2u", to, "z"],
            UiToFp => ["u", from, "2", to],
            FCmp => [
                from,
                "cmp",
                self.comparison_name().trim_end_matches("ord"),
                "",
            ],
            UDiv => ["u", from, "divmod", ""],
            SDiv => [from, "divmod", "", ""],
            FAdd => [from, "add", "", ""],
            FSub => [from, "sub", "", ""],
            FDiv => [from, "div", "", ""],
            Shl => [from, "lsl", "", ""],
            LShr => [from, "lsr", "", ""],
            AShr => [from, "asr", "", ""],
            _ => [from, "mul", "", ""],
        };
        ["__aeabi_", first, second, third, fourth]
    }

    fn comparison_name(self) -> &'static str {
        let name = COMPARISONS.get(usize::from(self.0 >> 4 & 15));
        name.unwrap_or(&"")
    }

    pub(crate) fn comparison(comparison: Comparison, operand: Type) -> Self {
        Self(Self::new(Opcode::FCmp, Type::VOID, operand, operand).0 | (comparison as u16) << 4)
    }

    /// The operation that the routine does, with the types of its result and first operand where
    /// its name has them.
    #[doc(hidden)]
    pub fn operation(self) -> (Opcode, Type, Type) {
        (
            Opcode::from_raw(u32::from(self.0 >> 8)),
            self.kind(4).0,
            self.eabi_operand().map_or(self.kind(0).0, |kind| kind.0),
        )
    }

    fn kind(self, shift: u32) -> (Type, &'static str, &'static str) {
        *KINDS
            .get(usize::from(self.0 >> shift & 15))
            .unwrap_or(&KINDS[0])
    }
}

impl fmt::Display for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Opcode::*;
        if let Some((_, letter)) = self.eabi_operand() {
            return self
                .eabi_name(letter)
                .iter()
                .try_for_each(|piece| f.write_str(piece));
        }
        let opcode = self.operation().0;
        let (_, to, _) = self.kind(4);
        let (_, from, suffix) = self.kind(0);
        let helper = |stem| {
            [
                if self.0 >> 4 & 15 == ON_HEXAGON {
                    "__hexagon_"
                } else {
                    "__"
                },
                stem,
                from,
                "3",
            ]
        };
        let libm = |stem| [stem, suffix, "", ""];
        let pieces = match opcode {
            FAdd => helper("add"),
            FSub => helper("sub"),
            Mul | FMul => helper("mul"),
            SDiv | FDiv => helper("div"),
            UDiv => helper("udiv"),
            SRem => helper("mod"),
            URem => helper("umod"),
            Shl => helper("ashl"),
            LShr | AShr => helper(opcode.name()),
            PowI => ["__powi", from, "2", ""],
            FCmp => ["__", self.comparison_name(), from, "2"],
            FpExt => ["__extend", from, to, "2"],
            FpTrunc => ["__trunc", from, to, "2"],
            FpToSi => ["__fix", from, to, ""],
            FpToUi => ["__fixuns", from, to, ""],
            SiToFp => ["__float", from, to, ""],
            UiToFp => ["__floatun", from, to, ""],
            FRem => libm("fmod"),
            MinNum => libm("fmin"),
            MaxNum => libm("fmax"),
            FTrunc => libm("trunc"),
            AtomicLoad | AtomicStore => ["__", opcode.name(), "", ""],
            CmpXchg => libm("__atomic_compare_exchange"),
            AtomicRmw => {
                let update = ["cas", "swp", "ldadd", "ldclr", "ldset", "ldeor"]
                    .get(usize::from(self.0 >> 4 & 15));
                let bytes = ["1_", "2_", "4_", "8_"][usize::from(self.0 >> 2 & 3)];
                [
                    "__aarch64_",
                    update.unwrap_or(&""),
                    bytes,
                    ["relax", "acq", "rel", "acq_rel"][usize::from(self.0 & 3)],
                ]
            }
            Trap => libm("abort"),
            Fence => libm("__clear_cache"),
            Global => libm("_GLOBAL_OFFSET_TABLE_"),
            IndirectJump => libm("__x86_indirect_thunk_r11"),
            Return => libm("__x86_return_thunk"),
            ThreadLocal => libm("__tls_get_addr"),
            Store => libm("__sync_lock_test_and_set_8"),
            Select => libm("__sync_val_compare_and_swap_8"),
            FrameAddress => libm("__aeabi_read_tp"),
            Load => libm("__emutls_get_address"),
            LoadGuard => libm("__stack_chk_guard"),
            Unreachable => libm("__stack_chk_fail"),
            LandingPad if UNWINDS => libm("_Unwind_Resume"),
            Invoke if UNWINDS => libm(match *self {
                Self::CALL_PERSONALITY => "_Unwind_CallPersonality",
                Self::CXX_TAG => "__cpp_exception",
                Self::LONG_JUMP_TAG => "__c_longjmp",
                Self::SET_JUMP => "__wasm_setjmp",
                Self::TEST_JUMP => "__wasm_setjmp_test",
                Self::JUMP_RESULT => "setjmp.result",
                Self::CATCH => "catch",
                Self::RETHROW => "rethrow",
                _ => "__cxa_end_cleanup",
            }),
            _ => libm(opcode.name()),
        };
        pieces.iter().try_for_each(|piece| f.write_str(piece))
    }
}
