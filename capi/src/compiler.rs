//! A compiler: making one, starting and finishing each function, and its errors.
//!
//! C has no `?`, so failures are sticky: the first one is kept, later calls do nothing, and the
//! caller checks once, when it compiles the function.

use core::ffi::{c_char, c_void};
use core::mem::MaybeUninit;
use core::ptr::NonNull;

use dagling_targets::{
    Arena, Builder, Code, Error, Function, Options, Phase, compile, compile_baseline,
};

use crate::builder::{DAGLING_NONE, DaglingValue};
use crate::code::DaglingCode;
use crate::handle::{Kind, Marked, Memory, slice_mut, tell};
use crate::options::DaglingOptions;
use crate::signature::{DaglingSignature, with_signature};
use crate::status::{DaglingStatus, Failure, NULL, Result, invalid, report};
use crate::target::AnyTarget;

/// Builds and compiles functions, one at a time.
// Only C makes one that is not from `dagling_compiler_init`, and then keeps the header's contract.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct DaglingCompiler(pub(crate) *mut DaglingCompilerState);

pub struct DaglingCompilerState {
    _opaque: [u8; 0],
}

/// A function that is yet to be compiled.
/// cbindgen:ignore
#[allow(clippy::large_enum_variant, reason = "there is no heap")]
enum Draft {
    Building(Builder<'static>),
    Optimized(Function<'static>),
}

pub struct Compiler {
    pub target: AnyTarget,
    options: Options<'static>,
    /// A pointer, since the builder borrows it.
    arena: NonNull<Arena<'static>>,
    draft: Option<Draft>,
    /// The calls that were made of the builder.
    calls: u32,
    pub code: Option<Code<'static>>,
}

impl Compiler {
    /// The bytes of a compiler's memory that are not its arena's, at any alignment.
    /// cbindgen:ignore
    pub const OWN_BYTES: usize =
        size_of::<Marked<Self>>() + AnyTarget::MOST_BYTES + size_of::<Arena<'_>>() + 32;

    /// Ends and verifies the function being built.
    #[inline]
    pub fn finish(&mut self) -> Result<Function<'static>> {
        self.calls = 0;
        match self.draft.take() {
            Some(Draft::Building(builder)) => Ok(builder.finish()?),
            Some(Draft::Optimized(function)) => Ok(function),
            None => Err(NOT_BUILDING),
        }
    }

    /// Tells the caller about the latest code, unless `place` is null.
    pub fn describe(&self, place: Option<&mut MaybeUninit<DaglingCode>>) {
        if let Some(code) = &self.code {
            // SAFETY: there is code only when no builder or function borrows the arena.
            tell(
                place,
                DaglingCode::new(code, unsafe { self.arena.as_ref() }.peak()),
            );
        }
    }
}

impl Kind for Compiler {
    /// cbindgen:ignore
    const MARK: usize = 0xDA61_C09D;
}

/// cbindgen:ignore
const NOT_BUILDING: Failure = invalid("no function is begun");

impl DaglingCompiler {
    pub(crate) fn open<'h>(self) -> Result<&'h mut Marked<Compiler>> {
        // SAFETY: this is the header's contract, and no function opens a handle twice.
        unsafe { Marked::open(self.0.cast()) }
    }

    /// Forgets the latest function, and its failure.
    pub(crate) fn reopen<'h>(self) -> Result<&'h mut Marked<Compiler>> {
        let handle = self.open()?;
        handle.failure = None;
        handle.state.draft = None;
        handle.state.calls = 0;
        handle.state.code = None;
        Ok(handle)
    }

    /// Has `start` make the builder of a new function.
    pub(crate) fn begin(
        self,
        start: impl FnOnce(&'static mut Arena<'static>) -> Result<Builder<'static>>,
    ) -> Result {
        self.reopen()?.attempt(|state| {
            // SAFETY: the builder that borrowed the arena is gone.
            let builder = start(unsafe { state.arena.as_mut() })?;
            let Draft::Building(builder) = state.draft.insert(Draft::Building(builder)) else {
                return Err(NOT_BUILDING);
            };
            builder.set_fuel(state.options.fuel.unwrap_or(u64::MAX));
            builder.error().map_or(Ok(()), |error| Err(error.into()))
        })
    }

    /// The function that was just compiled or loaded.
    pub(crate) fn code(self) -> Result<Code<'static>> {
        let code = self.open()?.attempt(|state| Ok(state.code))?;
        code.ok_or(invalid("the compiler has no compiled function"))
    }

    /// Adds to the function being built.
    pub(crate) fn build<R>(self, step: impl FnOnce(&mut Builder<'_>) -> Result<R>) -> Result<R> {
        self.open()?.attempt(|compiler| {
            let Some(Draft::Building(builder)) = &mut compiler.draft else {
                return Err(NOT_BUILDING);
            };
            compiler.calls = compiler.calls.saturating_add(1);
            let made = step(builder)?;
            builder.error().map_or(Ok(made), |error| Err(error.into()))
        })
    }
}

/// Makes a compiler in the `size` bytes at `memory`. Its own state takes less than 3 KiB, and it
/// works in the rest.
// SAFETY: C has one namespace, and these names all start with the library's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_compiler_init(
    memory: *mut c_void,
    size: usize,
    options: Option<&DaglingOptions>,
    compiler: Option<&mut MaybeUninit<DaglingCompiler>>,
) -> DaglingStatus {
    let init = || {
        let compiler = compiler
            .ok_or(NULL)?
            .write(DaglingCompiler(core::ptr::null_mut()));
        let options = options.ok_or(NULL)?;
        // SAFETY: the caller gives up the memory.
        let memory = unsafe { Memory::new(memory, size) }?;
        let made = Marked::create(memory, |mut memory| {
            // SAFETY: the caller vouches for the strings.
            let target = unsafe { options.make_target(&mut memory) }?;
            let options = options.for_compiling()?;
            let arena = memory.into_arena()?.into();
            Ok(Compiler {
                target,
                options,
                arena,
                draft: None,
                calls: 0,
                code: None,
            })
        });
        made.map(|made| compiler.0 = made.cast())
    };
    init().into()
}

/// Starts a function, in its entry block. This forgets any function before, and its failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_begin(
    compiler: DaglingCompiler,
    signature: Option<&DaglingSignature>,
) -> DaglingStatus {
    // SAFETY: the caller vouches for the signature.
    let start =
        |arena| unsafe { with_signature(signature, |signature| Builder::new(arena, signature)) };
    compiler.begin(start).into()
}

/// Verifies the function and optimizes it, for `dagling_compile` or `dagling_compile_baseline`.
/// Nothing can be added to it afterwards. It spends from the same fuel as compiling. A program that
/// never calls this links none of the optimizer.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_optimize(compiler: DaglingCompiler) -> DaglingStatus {
    let optimize = |state: &mut Compiler| {
        let function = state.finish()?;
        let optimized = state.target.optimize(function, &state.options)?;
        state.draft = Some(Draft::Optimized(optimized));
        Ok(())
    };
    compiler
        .open()
        .and_then(|handle| handle.attempt(optimize))
        .into()
}

/// Verifies the function and compiles it into the `size` bytes at `output`, which must then stay as
/// they are until `dagling_add_function`. `code` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_compile(
    compiler: DaglingCompiler,
    output: *mut c_void,
    size: usize,
    code: Option<&mut MaybeUninit<DaglingCode>>,
) -> DaglingStatus {
    let with_both_tiers: Tier = |function, target, options, output| {
        compile(function, target.for_both_tiers(), options, output)
    };
    // SAFETY: the caller vouches for the buffer.
    unsafe { finish(compiler, with_both_tiers, output, size, code) }
}

/// Like `dagling_compile`, with the baseline tier alone, whatever the level. A program that never
/// calls `dagling_compile` links no DAG, and takes far less flash and stack. This takes every
/// operation on integers of up to 64 bits, pointers, `float` and `double`. Anything else gives
/// `DAGLING_STATUS_UNSUPPORTED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_compile_baseline(
    compiler: DaglingCompiler,
    output: *mut c_void,
    size: usize,
    code: Option<&mut MaybeUninit<DaglingCode>>,
) -> DaglingStatus {
    let alone: Tier = |function, target, options, output| {
        compile_baseline(function, target.for_baseline_tier(), options, output)
    };
    // SAFETY: the caller vouches for the buffer.
    unsafe { finish(compiler, alone, output, size, code) }
}

/// cbindgen:ignore
type Tier = fn(
    Function<'_>,
    AnyTarget,
    &Options<'_>,
    &'static mut [u8],
) -> core::result::Result<Code<'static>, Error>;

/// # Safety
/// `output` is null, or has `size` bytes that are ours for as long as the code is used.
unsafe fn finish(
    compiler: DaglingCompiler,
    tier: Tier,
    output: *mut c_void,
    size: usize,
    code: Option<&mut MaybeUninit<DaglingCode>>,
) -> DaglingStatus {
    let finish = |state: &mut Compiler| {
        // SAFETY: the caller vouches for the buffer, for as long as it uses the code.
        let output = unsafe { slice_mut(output.cast(), size) }?;
        let function = state.finish()?;
        state.code = Some(tier(function, state.target, &state.options, output)?);
        state.describe(code);
        Ok(())
    };
    compiler
        .open()
        .and_then(|handle| handle.attempt(finish))
        .into()
}

/// The first failure since `dagling_begin`. Unless `message` is null, it gets as much of the cause
/// as fits in `size` bytes, as a string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_compiler_error(
    compiler: DaglingCompiler,
    message: *mut c_char,
    size: usize,
) -> DaglingStatus {
    // SAFETY: the caller vouches for the buffer.
    unsafe {
        report(
            compiler
                .open()
                .and_then(|handle| handle.attempt(|_| Ok(()))),
            message,
            size,
        )
    }
}

/// The step that a failure comes from.
#[repr(u32)]
pub enum DaglingPhase {
    /// Building and verifying, or checking the arguments of a call.
    Build,
    Interpret,
    /// Expanding the operations that need control flow.
    Prepare,
    /// Legalizing and selecting instructions.
    Select,
    /// Allocating registers.
    Allocate,
    /// Encoding instructions.
    Emit,
    /// Storing, loading or placing code.
    Install,
    Optimize,
}

/// Where a compiler's failure comes from.
#[repr(C)]
pub struct DaglingCulprit {
    /// Which call failed, counting from one those that were made of the function's builder since
    /// `dagling_begin`. Zero if it was none of them.
    pub call: u32,
    /// A `DaglingPhase`.
    pub phase: u32,
    /// The instruction at fault, or the one that the call would have added; else `DAGLING_NONE`.
    pub value: DaglingValue,
}

/// The first failure since `dagling_begin`, as `dagling_compiler_error` gives it. If there is one,
/// `culprit` tells its source.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_compiler_culprit(
    compiler: DaglingCompiler,
    culprit: Option<&mut MaybeUninit<DaglingCulprit>>,
) -> DaglingStatus {
    let find = || {
        let handle = compiler.open()?;
        let Some(failure) = handle.failure else {
            return Ok(());
        };
        let (phase, value) = match failure {
            Failure::Own(..) => (Phase::Build, None),
            Failure::Library(error) => (error.phase(), error.value()),
        };
        let phase = match phase {
            Phase::Interpret => DaglingPhase::Interpret,
            Phase::Prepare => DaglingPhase::Prepare,
            Phase::Select => DaglingPhase::Select,
            Phase::Allocate => DaglingPhase::Allocate,
            Phase::Emit => DaglingPhase::Emit,
            Phase::Install => DaglingPhase::Install,
            Phase::Optimize => DaglingPhase::Optimize,
            _ => DaglingPhase::Build,
        };
        let found = DaglingCulprit {
            call: handle.state.calls,
            phase: phase as u32,
            value: value.map_or(DAGLING_NONE, |value| value.0),
        };
        tell(culprit, found);
        Err(failure)
    };
    find().into()
}
