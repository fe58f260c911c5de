//! Runs a function without compiling it.

use core::ffi::c_void;

use dagling_targets::{Host, Signature, Stop, Symbol, interpret};

use crate::compiler::{Compiler, DaglingCompiler};
use crate::handle::{slice, slice_mut};
use crate::status::{DaglingStatus, NULL};

/// The world outside an interpreted function. Addresses have 64 bits, and memory is little-endian.
///
/// Each callback gets `context`, must not use the compiler, and returns false to stop the function.
/// One that is null does so too, but for `tick`.
#[repr(C)]
pub struct DaglingHost {
    pub context: *mut c_void,
    /// The address of the stack's top. The interpreter moves it down to allocate.
    pub stack_pointer: u64,
    /// Finds the symbol with this number, or this thread's copy of it.
    pub address_of:
        Option<unsafe extern "C" fn(context: *mut c_void, symbol: u32, address: *mut u64) -> bool>,
    pub read: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            address: u64,
            bytes: *mut u8,
            count: usize,
        ) -> bool,
    >,
    pub write: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            address: u64,
            bytes: *const u8,
            count: usize,
        ) -> bool,
    >,
    /// Calls the function at `callee`, with lists of words as `dagling_interpret` has them. The stack
    /// below `stack_pointer` is free meanwhile.
    pub call: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            callee: u64,
            stack_pointer: u64,
            arguments: *const u64,
            argument_words: usize,
            results: *mut u64,
            result_words: usize,
        ) -> bool,
    >,
    /// Is told of each block entered, and so can bound the time taken.
    pub tick: Option<unsafe extern "C" fn(context: *mut c_void) -> bool>,
}

/// A host whose callbacks and context the caller has vouched for.
struct Vouched<'h> {
    host: &'h DaglingHost,
    stack_pointer: u64,
}

fn go_on_if(is_done: bool) -> Result<(), Stop> {
    is_done.then_some(()).ok_or(Stop)
}

impl Host for Vouched<'_> {
    fn address_of(&mut self, symbol: Symbol) -> Result<u64, Stop> {
        let find = self.host.address_of.ok_or(Stop)?;
        let mut address = 0;
        // SAFETY: the callback is vouched for, and the pointer is valid.
        go_on_if(unsafe { find(self.host.context, symbol.index(), &mut address) })?;
        Ok(address)
    }

    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Stop> {
        let read = self.host.read.ok_or(Stop)?;
        // SAFETY: the callback is vouched for, and the array has this length.
        go_on_if(unsafe { read(self.host.context, address, bytes.as_mut_ptr(), bytes.len()) })
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Stop> {
        let write = self.host.write.ok_or(Stop)?;
        // SAFETY: the callback is vouched for, and the array has this length.
        go_on_if(unsafe { write(self.host.context, address, bytes.as_ptr(), bytes.len()) })
    }

    fn stack_pointer(&mut self) -> &mut u64 {
        &mut self.stack_pointer
    }

    fn call(
        &mut self,
        callee: u64,
        _: &Signature<'_>,
        arguments: &[u64],
        results: &mut [u64],
    ) -> Result<(), Stop> {
        let call = self.host.call.ok_or(Stop)?;
        // SAFETY: the callback is vouched for, and the arrays have these lengths.
        go_on_if(unsafe {
            call(
                self.host.context,
                callee,
                self.stack_pointer,
                arguments.as_ptr(),
                arguments.len(),
                results.as_mut_ptr(),
                results.len(),
            )
        })
    }

    fn tick(&mut self) -> Result<(), Stop> {
        // SAFETY: the callback is vouched for.
        go_on_if(
            self.host
                .tick
                .is_none_or(|tick| unsafe { tick(self.host.context) }),
        )
    }
}

/// Verifies the function and runs it, in place of compiling it. Each argument and result starts a
/// word, and takes as many as its bits need. A trap, or undefined behaviour that the interpreter
/// notices, is a failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_interpret(
    compiler: DaglingCompiler,
    host: Option<&DaglingHost>,
    arguments: *const u64,
    argument_words: usize,
    results: *mut u64,
    result_words: usize,
) -> DaglingStatus {
    let run = |state: &mut Compiler| {
        let host = host.ok_or(NULL)?;
        // SAFETY: the caller vouches for the arrays, and for the host's callbacks.
        let (arguments, results) = unsafe {
            (
                slice(arguments, argument_words)?,
                slice_mut(results, result_words)?,
            )
        };
        let mut host = Vouched {
            host,
            stack_pointer: host.stack_pointer,
        };
        Ok(interpret(&state.finish()?, &mut host, arguments, results)?)
    };
    compiler
        .open()
        .and_then(|handle| handle.attempt(run))
        .into()
}
