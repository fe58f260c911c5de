//! A WebAssembly module: gathers functions and data, and writes bytes that need no linker.

use core::ffi::{c_char, c_void};
use core::mem::MaybeUninit;

use dagling_targets::{Runtime, WasmModule};

use crate::compiler::DaglingCompiler;
use crate::handle::{Kind, Marked, Memory, slice, slice_mut, text};
use crate::options::DaglingOptions;
use crate::signature::{DaglingSignature, with_signature};
use crate::status::{DaglingStatus, Failure, NULL, Result, invalid, report};
use crate::target::AnyTarget;
use crate::types::{DaglingSymbol, DaglingType, decode_symbol, decode_type};

/// Gathers functions and data for WebAssembly, and writes them once. It needs the library's feature
/// `wasm`.
///
/// The module exports its memory as `memory`, where the data ends as `__heap_base`, and the table that
/// function pointers index as `__indirect_function_table`. It imports each routine that its code calls
/// from `env`, unless one is provided. Only `dagling_module_write` is sure to report a failure.
// Only C makes one that is not from `dagling_module_init`, and then keeps the header's contract.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct DaglingModule(*mut DaglingModuleState);

pub struct DaglingModuleState {
    _opaque: [u8; 0],
}

/// Nothing, once it is written.
struct Gathering(Option<WasmModule<'static>>);

impl Kind for Gathering {
    /// cbindgen:ignore
    const MARK: usize = 0xDA61_3A53;
}

/// cbindgen:ignore
const USED_UP: Failure = invalid("the module is already written");

impl DaglingModule {
    fn attempt(self, step: impl FnOnce(&mut Gathering) -> Result) -> Result {
        // SAFETY: this is the header's contract, and no function opens a handle twice.
        unsafe { Marked::open(self.0.cast()) }?.attempt(step)
    }

    fn gather(self, step: impl FnOnce(&mut WasmModule<'_>) -> Result) -> DaglingStatus {
        self.attempt(|state| step(state.0.as_mut().ok_or(USED_UP)?))
            .into()
    }
}

/// Makes a module in the `size` bytes at `memory`, which then hold a copy of all that is added.
/// `options` are those of the compiler. Keep the numbers of symbols small, since they index a table.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_module_init(
    memory: *mut c_void,
    size: usize,
    options: Option<&DaglingOptions>,
    wasm: Option<&mut MaybeUninit<DaglingModule>>,
) -> DaglingStatus {
    let init = || {
        let wasm = wasm
            .ok_or(NULL)?
            .write(DaglingModule(core::ptr::null_mut()));
        let options = options.ok_or(NULL)?;
        // SAFETY: the caller gives up the memory.
        let memory = unsafe { Memory::new(memory, size) }?;
        let made = Marked::create(memory, |mut memory| {
            // SAFETY: the caller vouches for the strings.
            #[allow(irrefutable_let_patterns, reason = "it may be the only target")]
            let AnyTarget::Wasm(target) = (unsafe { options.make_target(&mut memory) })? else {
                return Err(invalid("the target of a module is not WebAssembly"));
            };
            Ok(Gathering(Some(WasmModule::new(
                memory.into_arena()?,
                target,
            ))))
        });
        made.map(|made| wasm.0 = made.cast())
    };
    init().into()
}

/// Sets the size of the stack in memory. The default is 64 KiB.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_module_set_stack_bytes(wasm: DaglingModule, bytes: u32) -> DaglingStatus {
    wasm.gather(|module| {
        module.set_stack_bytes(bytes);
        Ok(())
    })
}

/// Defines `symbol` as the function that `compiler` has just compiled or loaded.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_module_function(
    wasm: DaglingModule,
    symbol: DaglingSymbol,
    compiler: DaglingCompiler,
) -> DaglingStatus {
    wasm.gather(|module| {
        module.function(decode_symbol(symbol)?, &compiler.code()?);
        Ok(())
    })
}

/// Declares `symbol` as the function that the host gives as `name` in the module `from`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_module_import(
    wasm: DaglingModule,
    symbol: DaglingSymbol,
    from: *const c_char,
    name: *const c_char,
    signature: Option<&DaglingSignature>,
) -> DaglingStatus {
    // SAFETY: the caller vouches for the strings and the signature.
    wasm.gather(|module| unsafe {
        let (symbol, from, name) = (decode_symbol(symbol)?, text(from)?, text(name)?);
        with_signature(signature, |signature| {
            module.import(symbol, from, name, signature)
        })
    })
}

/// Defines `symbol` as `size` bytes of memory, which start as a copy of `count` bytes and then
/// zeros.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_module_data(
    wasm: DaglingModule,
    symbol: DaglingSymbol,
    bytes: *const c_void,
    count: usize,
    size: u32,
    alignment: u32,
) -> DaglingStatus {
    // SAFETY: the caller vouches for the bytes.
    let bytes = unsafe { slice(bytes.cast(), count) };
    wasm.gather(|module| {
        module.data(decode_symbol(symbol)?, bytes?, size, alignment);
        Ok(())
    })
}

/// Puts the address of `target`, plus `addend`, in the four bytes at `offset` of the data `holder`.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_module_pointer(
    wasm: DaglingModule,
    holder: DaglingSymbol,
    offset: u32,
    target: DaglingSymbol,
    addend: i32,
) -> DaglingStatus {
    wasm.gather(|module| {
        module.pointer(
            decode_symbol(holder)?,
            offset,
            decode_symbol(target)?,
            addend,
        );
        Ok(())
    })
}

/// Defines `symbol` as a mutable global of `type`, whose bits start as `count` bytes and then
/// zeros.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_module_global(
    wasm: DaglingModule,
    symbol: DaglingSymbol,
    r#type: DaglingType,
    bytes: *const c_void,
    count: usize,
) -> DaglingStatus {
    // SAFETY: the caller vouches for the bytes.
    let bytes = unsafe { slice(bytes.cast(), count) };
    wasm.gather(|module| {
        module.global(decode_symbol(symbol)?, decode_type(r#type)?, bytes?);
        Ok(())
    })
}

/// Defines `symbol` as a table of `size` null references of `type`, which can grow.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_module_table(
    wasm: DaglingModule,
    symbol: DaglingSymbol,
    r#type: DaglingType,
    size: u32,
) -> DaglingStatus {
    wasm.gather(|module| {
        module.table(decode_symbol(symbol)?, decode_type(r#type)?, size);
        Ok(())
    })
}

/// Puts `symbol` at the first address that neither the stack nor any data takes.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_module_heap_base(
    wasm: DaglingModule,
    symbol: DaglingSymbol,
) -> DaglingStatus {
    wasm.gather(|module| {
        module.heap_base(decode_symbol(symbol)?);
        Ok(())
    })
}

/// Has `symbol` stand for a routine, whose number is from a `DaglingRelocation`.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_module_provide(
    wasm: DaglingModule,
    routine: u32,
    symbol: DaglingSymbol,
) -> DaglingStatus {
    wasm.gather(|module| {
        let routine = u16::try_from(routine).map_err(|_| invalid("there is no such routine"))?;
        module.provide(Runtime::from_raw(routine), decode_symbol(symbol)?);
        Ok(())
    })
}

/// Lets the host find `symbol` as `name`. Data is exported as a global that holds its address.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_module_export(
    wasm: DaglingModule,
    symbol: DaglingSymbol,
    name: *const c_char,
) -> DaglingStatus {
    // SAFETY: the caller vouches for the string.
    let name = unsafe { text(name) };
    wasm.gather(|module| {
        module.export(decode_symbol(symbol)?, name?);
        Ok(())
    })
}

/// Adds a function without parameters or results to those that the export `_initialize` calls in
/// turn.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_module_constructor(
    wasm: DaglingModule,
    symbol: DaglingSymbol,
) -> DaglingStatus {
    wasm.gather(|module| {
        module.constructor(decode_symbol(symbol)?);
        Ok(())
    })
}

/// Writes the module to the front of the `size` bytes at `output`, and sets `written` to its length.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_module_write(
    wasm: DaglingModule,
    output: *mut c_void,
    size: usize,
    written: Option<&mut MaybeUninit<usize>>,
) -> DaglingStatus {
    let write = |state: &mut Gathering| {
        // SAFETY: the caller vouches for the buffer.
        let output = unsafe { slice_mut(output.cast(), size) }?;
        let written = written.ok_or(NULL)?;
        written.write(state.0.take().ok_or(USED_UP)?.write(output)?.len());
        Ok(())
    };
    wasm.attempt(write).into()
}

/// The module's first failure. Unless `message` is null, it gets as much of the cause as fits in
/// `size` bytes, as a string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_module_error(
    wasm: DaglingModule,
    message: *mut c_char,
    size: usize,
) -> DaglingStatus {
    // SAFETY: the caller vouches for the buffer.
    unsafe { report(wasm.attempt(|_| Ok(())), message, size) }
}
