//! One step from a builder to a function that this process can call.

#[cfg(feature = "traps")]
extern crate std;

use core::fmt;
use core::mem::MaybeUninit;

use dagling_core::{
    Arena, Builder, Code, Error, Import, Installer, Level, NativeTarget, Options, Phase, Signature,
    Symbol, compile, fault, optimize,
};

use super::Mapping;
use crate::HOST;

/// Builds, compiles and installs one function at a time, for this process.
///
/// ```
/// use dagling_targets::{Jit, Param, Signature};
///
/// let signature = Signature::new(&[Param::I64], &[Param::I64]);
/// let triple = Jit::default().function(&signature, |b| {
///     let x = b.param(0);
///     let product = b.mul_imm(x, 3);
///     b.ret(&[product]);
/// })?;
/// // SAFETY: that is the function's type, and `triple` outlives the call.
/// let call: extern "C" fn(i64) -> i64 = unsafe { triple.entry() };
/// assert_eq!(call(14), 42);
/// # Ok::<(), dagling_targets::Error>(())
/// ```
///
/// For several functions that call each other, or for data, give an [`Installer`] to
/// [`Mapping::install`].
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Jit<'t> {
    /// How to compile.
    pub options: Options<'t>,
    /// Has each function [optimized](optimize) before it is compiled. Off at first.
    pub optimizes: bool,
    /// [`HOST`], or its architecture with other features or another profile.
    pub target: &'t dyn NativeTarget,
    /// Finds what the function imports. For a routine that it does not find,
    /// [`Runtime::address`](crate::Runtime::address) is asked next.
    pub resolve: &'t (dyn Fn(Import) -> Option<u64> + Sync),
    /// The most working memory for one function: 256 MiB at first. Only the pages that are touched
    /// cost anything, and only during the call.
    pub arena_bytes: usize,
    /// The most code for one function, likewise: 64 MiB at first.
    pub output_bytes: usize,
}

impl Jit<'_> {
    /// The symbol by which a function refers to itself. No import may have its number.
    pub const SELF: Symbol = Symbol::new(0xFF_FFFF).unwrap().near();

    /// The defaults at `level`.
    pub fn new(level: Level) -> Self {
        Self {
            options: Options::new(level),
            optimizes: false,
            target: &const { HOST },
            resolve: &|_| None,
            arena_bytes: 256 << 20,
            output_bytes: 64 << 20,
        }
    }

    /// Has `build` fill a function of `signature`, and makes it ready to call.
    pub fn function(
        &self,
        signature: &Signature<'_>,
        build: impl FnOnce(&mut Builder<'_>),
    ) -> Result<JitFunction, Error> {
        let mut working = Mapping::zeroed(self.arena_bytes)?;
        let mut output = Mapping::zeroed(self.output_bytes)?;
        let working: *mut [u8] = &mut working.bytes()[..self.arena_bytes];
        // SAFETY: the bytes stay mapped until this returns, and only the arena reads them again.
        let mut arena = Arena::new(unsafe { &mut *(working as *mut [MaybeUninit<u8>]) });

        let mut builder = Builder::new(&mut arena, signature);
        builder.set_fuel(self.options.fuel.unwrap_or(u64::MAX));
        build(&mut builder);
        let mut function = builder.finish()?;
        if self.optimizes {
            function = optimize(function, self.target, &self.options)?;
        }
        let output = &mut output.bytes()[..self.output_bytes];
        let code = compile(function, self.target, &self.options, output)?;
        self.install(&code, &mut arena)
    }

    fn install(&self, code: &Code<'_>, arena: &mut Arena<'_>) -> Result<JitFunction, Error> {
        if self.target.elf_machine() != dagling_core::target::Isa::elf_machine(&HOST) {
            return Err(fault!(Invalid, "the target is not this host").during(Phase::Install));
        }
        let mut installer = Installer::new(arena, self.target);
        installer.function(Self::SELF, code);
        let (mapping, installed) = Mapping::install(installer, |import| {
            (self.resolve)(import).or_else(|| match import {
                Import::Runtime(routine) => routine.address(),
                _ => None,
            })
        })?;
        let lost = fault!(Internal, "a function has no address").during(Phase::Install);
        Ok(JitFunction {
            address: installed.address_of(Self::SELF).ok_or(lost)?,
            frame_size: code.frame_size(),
            #[cfg(feature = "traps")]
            traps: code.trap_table().into(),
            _mapping: mapping,
        })
    }
}

impl Default for Jit<'_> {
    fn default() -> Self {
        Self::new(Level::default())
    }
}

impl fmt::Debug for Jit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Jit")
            .field("options", &self.options)
            .field("optimizes", &self.optimizes)
            .finish_non_exhaustive()
    }
}

/// A function from a [`Jit`], which can be called until this is dropped.
#[derive(Debug)]
pub struct JitFunction {
    address: u64,
    frame_size: u32,
    #[cfg(feature = "traps")]
    traps: std::boxed::Box<[dagling_core::code::traps::Entry]>,
    _mapping: Mapping,
}

impl JitFunction {
    /// What a pointer to the function holds.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// The bytes of stack that it takes itself, as [`Code::frame_size`] counts them.
    pub fn frame_size(&self) -> u32 {
        self.frame_size
    }

    /// The code of the trap, or of the trapping access, whose instruction lies at `address`. A
    /// signal handler may call this.
    #[cfg(feature = "traps")]
    pub fn trap_at(&self, address: u64) -> Option<dagling_core::TrapCode> {
        let start = self.address & !u64::from(dagling_core::install::Relocating::code_bit(&HOST));
        dagling_core::code::traps::find(&self.traps, address.checked_sub(start)?)
    }

    /// The function, as a pointer of the type `F`.
    ///
    /// # Safety
    ///
    /// `F` is an `extern "C" fn` with the function's signature, and is not called after `self` is
    /// dropped. Unless `F` is `unsafe`, the function is sound for any arguments.
    pub unsafe fn entry<F: Copy>(&self) -> F {
        const { assert!(size_of::<F>() == size_of::<usize>()) };
        let pointer = core::ptr::with_exposed_provenance::<()>(self.address as usize);
        // SAFETY: our caller vouches that `F` is a pointer to this function.
        unsafe { core::mem::transmute_copy(&pointer) }
    }
}
