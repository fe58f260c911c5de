//! Signatures: what an ABI needs to know about parameters and results.

use super::Type;
use crate::error::Result;
use crate::support::EXTENSIONS;
use crate::{ensure, limits};

/// A parameter or result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Param {
    /// The type, with the flags above it.
    head: u32,
    /// The size of a copy in memory, the length of an array or the offset of a member, above five
    /// bits for the logarithm of an alignment.
    extent: u32,
}

/// What a word is for, if a convention has a register just for that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// `nest`: the frame of the function that encloses the callee.
    StaticChain,
    /// `swiftself`.
    Context,
    /// `swiftasync`.
    AsyncContext,
    /// `swifterror`, which is both a parameter and a result.
    Error,
}

/// What fills the rest of a register that holds a narrow integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extension {
    Any,
    Zero,
    Sign,
}

impl Param {
    const SIGN: u32 = 1 << 24;
    const ZERO: u32 = 1 << 25;
    const STRUCT_RETURN: u32 = 1 << 26;
    const BY_VALUE: u32 = 1 << 27;
    const MEMBER: u32 = 1 << 28;
    const FAST_CONVENTION: u32 = 1 << 29;
    /// The extent holds its [`Purpose`].
    const HAS_PURPOSE: u32 = 1 << 30;

    /// A 32-bit integer.
    pub const I32: Self = Self::new(Type::I32);
    /// A 64-bit integer.
    pub const I64: Self = Self::new(Type::I64);
    /// A `float`.
    pub const F32: Self = Self::new(Type::F32);
    /// A `double`.
    pub const F64: Self = Self::new(Type::F64);
    /// A pointer.
    pub const PTR: Self = Self::new(Type::PTR);
    /// The address at which the callee stores a result that is too large for registers.
    pub const STRUCT_RESULT: Self = Self::PTR.with(Self::STRUCT_RETURN);

    /// A plain value of `ty`.
    pub const fn new(ty: Type) -> Self {
        Self {
            head: ty.raw(),
            extent: 0,
        }
    }

    /// A pointer to `size` bytes of which the callee gets its own copy, if the size is within
    /// [`limits::BY_VALUE_BYTES`] and the alignment is a power of two.
    pub const fn by_value(size: u32, alignment: u32) -> Option<Self> {
        if size > limits::BY_VALUE_BYTES || !alignment.is_power_of_two() {
            return None;
        }
        Some(Self {
            extent: size << 5 | alignment.trailing_zeros(),
            ..Self::PTR.with(Self::BY_VALUE)
        })
    }

    /// A narrow integer that C would call signed.
    pub const fn sign_extended(self) -> Self {
        self.with(Self::SIGN)
    }

    /// A narrow integer that C would call unsigned, or a `bool`.
    pub const fn zero_extended(self) -> Self {
        self.with(Self::ZERO)
    }

    /// The first of `members` parameters in a row that are one array, as C passes a struct of
    /// floats: some ABIs put a whole array in consecutive registers, or none of it.
    pub const fn leading_array(self, members: u16) -> Self {
        if self.head & Self::BY_VALUE != 0 {
            self
        } else {
            Self {
                extent: (members as u32) << 5 | self.extent & 31,
                ..self
            }
        }
    }

    /// The type of the value.
    pub const fn ty(self) -> Type {
        Type::from_raw(self.head & (Self::SIGN - 1))
    }

    const fn with(self, flag: u32) -> Self {
        Self {
            head: self.head | flag,
            ..self
        }
    }
}

#[doc(hidden)]
impl Param {
    pub const fn extension(self) -> Extension {
        match self.head {
            head if head & Self::SIGN != 0 => Extension::Sign,
            head if head & Self::ZERO != 0 => Extension::Zero,
            _ => Extension::Any,
        }
    }

    /// Whether it is a pointer, an `i32` or the integer `word`, with no attribute but an extension.
    #[inline]
    pub fn is_plain_word(self, word: Type) -> bool {
        let ty = Type::from_raw(self.head & !(Self::SIGN | Self::ZERO));
        self.extent == 0 && (ty == Type::PTR || ty == Type::I32 || ty == word)
    }

    pub const fn with_purpose(self, purpose: Purpose) -> Self {
        Self {
            extent: (purpose as u32) << 5,
            ..self.with(Self::HAS_PURPOSE)
        }
    }

    #[inline(always)]
    pub const fn purpose(self) -> Option<Purpose> {
        if !EXTENSIONS || self.head & Self::HAS_PURPOSE == 0 {
            return None;
        }
        Some(match self.extent >> 5 {
            0 => Purpose::StaticChain,
            1 => Purpose::Context,
            2 => Purpose::AsyncContext,
            _ => Purpose::Error,
        })
    }

    pub const fn is_struct_result(self) -> bool {
        self.head & Self::STRUCT_RETURN != 0
    }

    /// A float among several results of [`Convention::Fast`], which x86-64 gives one more register.
    pub const fn of_fast_convention(self) -> Self {
        self.with(Self::FAST_CONVENTION)
    }

    pub const fn is_of_fast_convention(self) -> bool {
        self.head & Self::FAST_CONVENTION != 0
    }

    /// How many parameters are in the array that this one leads; zero if it leads none.
    pub const fn array_members(self) -> u32 {
        if self.head & (Self::BY_VALUE | Self::MEMBER) != 0 || self.purpose().is_some() {
            0
        } else {
            self.extent >> 5
        }
    }

    /// A result that lies `offset` bytes into an aggregate with `alignment`, should that come back
    /// through memory.
    pub const fn member_at(self, offset: u32, alignment: u32) -> Option<Self> {
        if offset > limits::BY_VALUE_BYTES {
            return None;
        }
        Some(Self {
            extent: offset << 5 | (offset | alignment).trailing_zeros() & 31,
            ..self.with(Self::MEMBER)
        })
    }

    /// The offset that [`member_at`](Self::member_at) gave, and the alignment that the member has
    /// there.
    pub const fn member_place(self) -> Option<(u32, u32)> {
        if self.head & Self::MEMBER != 0 {
            Some((self.extent >> 5, self.stack_alignment()))
        } else {
            None
        }
    }

    /// Asks for an alignment, a power of two, wherever it goes on the stack.
    pub const fn aligned_on_stack(self, alignment: u32) -> Self {
        Self {
            extent: self.extent & !31 | alignment.trailing_zeros() & 31,
            ..self
        }
    }

    pub const fn stack_alignment(self) -> u32 {
        1 << (self.extent & 31)
    }

    /// The size and alignment of the copy, if there is one.
    pub const fn copied_bytes(self) -> Option<(u32, u32)> {
        if self.head & Self::BY_VALUE != 0 {
            Some((self.extent >> 5, self.stack_alignment()))
        } else {
            None
        }
    }

    pub const fn with_type(self, ty: Type) -> Self {
        Self {
            head: self.head & !(Self::SIGN - 1) | ty.raw(),
            ..self
        }
    }

    pub const fn raw(self) -> u64 {
        (self.extent as u64) << 32 | self.head as u64
    }

    pub const fn from_raw(raw: u64) -> Self {
        Self {
            head: raw as u32,
            extent: (raw >> 32) as u32,
        }
    }
}

/// A calling convention.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Convention {
    /// The target's C convention.
    #[default]
    C,
    /// LLVM's `fastcc`.
    Fast,
    /// LLVM's `coldcc`.
    Cold,
    /// LLVM's `preserve_mostcc`, for a call that seldom runs: the callee preserves nearly all the
    /// general registers.
    #[cfg(feature = "conventions")]
    PreserveMost,
    /// LLVM's `preserve_allcc`: the callee also preserves float and vector registers.
    #[cfg(feature = "conventions")]
    PreserveAll,
    /// LLVM's `preserve_nonecc`, for the handlers of an interpreter that end in tail calls: the
    /// callee saves next to nothing.
    #[cfg(feature = "conventions")]
    PreserveNone,
    /// LLVM's `tailcc`: the callee pops its arguments, so a tail call from one such function to
    /// another may pass more than its caller got. Both tiers make such a call wherever it is
    /// [allowed](TailCall::Allowed).
    #[cfg(feature = "conventions")]
    Tail,
    /// That of Windows and UEFI on x86-64.
    #[cfg(feature = "extensions")]
    #[doc(hidden)]
    Windows,
    /// The callee preserves every register that holds no result.
    #[cfg(feature = "extensions")]
    #[doc(hidden)]
    PreserveEverything,
    /// The same for a handler of interrupts, which nothing calls.
    #[cfg(feature = "extensions")]
    #[doc(hidden)]
    Interrupt,
    /// LLVM's `swiftcc`.
    #[cfg(feature = "extensions")]
    #[doc(hidden)]
    Swift,
    /// LLVM's `swifttailcc`, whose callee pops its arguments and need not preserve its contexts.
    #[cfg(feature = "extensions")]
    #[doc(hidden)]
    SwiftTail,
    /// LLVM's `cxx_fast_tlscc`, for the function that finds a thread-local variable of C++.
    #[cfg(feature = "extensions")]
    #[doc(hidden)]
    FastThreadLocal,
    /// That of the tail call by which an unwinder enters a handler. Its static chain is added to the
    /// stack pointer.
    #[cfg(feature = "extensions")]
    #[doc(hidden)]
    Handler,
    /// LLVM's `anyregcc`, for a patchpoint. Its result and arguments are where C has them, and its
    /// record names those registers before the live values.
    #[cfg(feature = "extensions")]
    #[doc(hidden)]
    AnyRegister,
}

/// Whether a call may reuse its caller's frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum TailCall {
    /// It may not.
    #[default]
    Never,
    /// The callee uses nothing in the caller's frame, so it may, if the caller then just returns
    /// its results.
    Allowed,
    /// It must, or compiling fails.
    Required,
}

/// The parameters and results of a function.
///
/// Results that do not all fit in registers come back through memory, laid out as a C struct with
/// those members.
///
/// ```
/// use dagling_core::{Param, Signature};
///
/// // A call of `int printf(const char *, ...)` with a `double`.
/// let printf = Signature::new(&[Param::PTR, Param::F64], &[Param::I32]).variadic(1);
/// assert_eq!((printf.params().len(), printf.results()), (2, &[Param::I32][..]));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Signature<'s> {
    #[doc(hidden)]
    pub params: &'s [Param],
    #[doc(hidden)]
    pub results: &'s [Param],
    #[doc(hidden)]
    pub fixed_params: Option<usize>,
    #[doc(hidden)]
    pub convention: Convention,
}

impl<'s> Signature<'s> {
    /// A function in the C convention.
    pub const fn new(params: &'s [Param], results: &'s [Param]) -> Self {
        Self {
            params,
            results,
            fixed_params: None,
            convention: Convention::C,
        }
    }

    /// A function that takes any arguments after its first `fixed_params`. At a call, the
    /// parameters go on to describe the further arguments.
    pub const fn variadic(self, fixed_params: usize) -> Self {
        Self {
            fixed_params: Some(fixed_params),
            ..self
        }
    }

    /// The same in another convention.
    pub const fn with_convention(self, convention: Convention) -> Self {
        Self { convention, ..self }
    }

    /// The parameters, with any variable arguments.
    pub const fn params(&self) -> &'s [Param] {
        self.params
    }

    /// The results.
    pub const fn results(&self) -> &'s [Param] {
        self.results
    }

    /// Whether it has a parameter with a [`Purpose`].
    #[inline(always)]
    pub(crate) fn has_purposes(&self) -> bool {
        EXTENSIONS && self.params.iter().any(|param| param.purpose().is_some())
    }

    /// Checks that attributes stand only where they mean something.
    pub(crate) fn verify(&self) -> Result {
        let is_address = |param: &Param| param.copied_bytes().is_some() || param.is_struct_result();
        let is_sound = |param: &Param| !is_address(param) || param.ty().is_scalar_pointer();
        ensure!(
            self.params.iter().all(is_sound),
            Invalid,
            "a `byval` or `sret` parameter is not a pointer"
        );
        ensure!(
            !self.results.iter().any(is_address),
            Invalid,
            "a result is `byval` or `sret`"
        );
        Ok(())
    }
}
