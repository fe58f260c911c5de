//! A compiled program: making one, and running it.

use core::marker::PhantomData;

use crate::context::{self, Function};
use crate::error::Fault;
use crate::helpers::Environment;
use crate::memory::Region;
#[cfg(feature = "std")]
pub use hosted::Tier;

/// A program that is compiled and ready to run, in memory that it borrows for `'c`. Any number of
/// threads may run it at once.
#[derive(Debug)]
pub struct Executable<'c> {
    function: Function,
    memory: PhantomData<&'c [u8]>,
    #[cfg(feature = "std")]
    pages: Option<dagling_targets::JitFunction>,
}

impl Executable<'_> {
    /// For a host that has installed the code itself.
    ///
    /// # Safety
    /// `address` is that of a function that only [`Program::build`](crate::Program::build) of this
    /// version has filled. It is compiled for this host, and stays ready to call while this lives.
    /// The host's stack has [room for its frame](crate::Config::check_frame).
    pub unsafe fn from_address(address: u64) -> Self {
        let address = core::ptr::with_exposed_provenance(address as usize);
        Self {
            // SAFETY: our caller vouches for the function, and such a one has this type.
            function: unsafe { core::mem::transmute::<*const (), Function>(address) },
            memory: PhantomData,
            #[cfg(feature = "std")]
            pages: None,
        }
    }

    /// Runs the program, and returns its `r0`. It starts with the address of `input` in `r1`, its
    /// length in `r2`, and zeros in the other registers and on the stack.
    #[inline]
    pub fn run(
        &self,
        input: Region<'_>,
        environment: &mut Environment<'_, '_>,
    ) -> Result<u64, Fault> {
        // SAFETY: each way to make an executable vouches for its function.
        unsafe { context::run(self.function, input, environment) }
    }
}

/// For the hosts that have `flush_instructions`.
#[cfg(any(
    target_arch = "x86_64",
    all(target_arch = "aarch64", not(any(target_vendor = "apple", windows))),
    all(target_arch = "arm", target_os = "none"),
    all(
        any(target_arch = "riscv32", target_arch = "riscv64"),
        any(target_os = "none", target_os = "linux")
    )
))]
mod in_place {
    use core::mem::MaybeUninit;
    use core::ops::Range;

    use dagling_targets::{
        Arena, Builder, Code, Function, Import, Installer, NativeTarget, Symbol, flush_instructions,
    };

    use super::Executable;
    use crate::error::Error;
    use crate::flow::Flow;
    use crate::program::Program;
    use crate::translate::{Config, SIGNATURE, translate};

    const PROGRAM: Symbol = Symbol::new(0).unwrap();

    impl Program<'_> {
        /// Translates the program in `working`, has `compile` make code of it, and installs that in
        /// `memory`. `working` is free again afterwards. The [baseline tier](crate::arena_bytes) is
        /// `|function, output| compile_baseline(function, &HOST, &Options::default(), output)`.
        ///
        /// # Safety
        /// `memory` is executable where it lies, and `target` is this host's. `compile` gives the
        /// code of the function that it is given, for that target.
        pub unsafe fn install<'c>(
            &self,
            config: &Config,
            mut working: &mut [MaybeUninit<u8>],
            memory: &'c mut [u8],
            target: &dyn NativeTarget,
            compile: impl for<'o> FnOnce(
                Function<'_>,
                &'o mut [u8],
            ) -> Result<Code<'o>, dagling_targets::Error>,
        ) -> Result<Executable<'c>, Error> {
            let flow = Flow::new(self, &mut working)?;
            let mut arena = Arena::new(working);
            let mut b = Builder::new(&mut arena, &SIGNATURE);
            translate(self, flow, &mut b, config);
            let code = compile(b.finish()?, memory)?;
            config.check_frame(code.frame_size())?;
            // The installer takes a copy, so the code can go where it was compiled.
            let mut installer = Installer::new(&mut arena, target);
            installer.function(PROGRAM, &code);
            let (entry, range) = link(installer, memory)?;
            // SAFETY: the range is within `memory`, and our caller vouches for the code there.
            unsafe {
                flush_instructions(range);
                Ok(Executable::from_address(entry))
            }
        }
    }

    /// Returns the program's address, and the range to flush.
    // Its frame is off the stack while the function compiles.
    #[inline(never)]
    fn link(installer: Installer<'_>, memory: &mut [u8]) -> Result<(u64, Range<u64>), Error> {
        let address = memory.as_mut_ptr().expose_provenance() as u64;
        let installed = installer.install(memory, address, |import| match import {
            Import::Runtime(routine) => routine.basic_address(),
            _ => None,
        })?;
        let entry = installed.address_of(PROGRAM);
        let entry = entry.ok_or(Error::TooSmall("the memory for code"))?;
        Ok((entry, installed.code()))
    }
}

#[cfg(feature = "std")]
mod hosted {
    use std::boxed::Box;

    use dagling_targets::{Jit, Level};

    use super::Executable;
    use crate::error::Error;
    use crate::flow::Flow;
    use crate::program::Program;
    use crate::translate::{Config, SIGNATURE, translate};

    /// How hard [`Program::jit`] works.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum Tier {
        /// One pass: `-O0`.
        Baseline,
        /// The selection DAG: `-O2`.
        Dag,
        /// The optimizer, which removes needless checks, and then the DAG: `-O3`.
        Optimized,
    }

    impl Program<'_> {
        /// Compiles the program into pages of its own, which are never writable and executable at
        /// once.
        pub fn jit(&self, config: &Config, tier: Tier) -> Result<Executable<'static>, Error> {
            let mut jit = Jit::new(match tier {
                Tier::Baseline => Level::Fast,
                Tier::Dag | Tier::Optimized => Level::Optimized,
            });
            jit.optimizes = tier == Tier::Optimized;
            let mut scratch = Box::new_uninit_slice(self.scratch_bytes());
            let flow = Flow::new(self, &mut &mut *scratch)?;
            let pages = jit.function(&SIGNATURE, |b| translate(self, flow, b, config))?;
            config.check_frame(pages.frame_size())?;
            // SAFETY: that is this program, compiled for this host, and the result keeps its pages.
            let mut executable = unsafe { Executable::from_address(pages.address()) };
            executable.pages = Some(pages);
            Ok(executable)
        }
    }
}
