//! What generated code and the host share during a run.
//!
//! Every field has 64 bits, so the layout is the same on every host, and translation needs no
//! target. A pointer lies in the low bytes of its field.

use core::mem::MaybeUninit;

use crate::error::Fault;
use crate::helpers::{Environment, Helpers};
use crate::instruction::Helper;
use crate::memory::{Memory, Region, Table};

/// The type of a compiled program, as [`SIGNATURE`](crate::SIGNATURE) has it.
pub type Function = unsafe extern "C" fn(*mut Context, *mut u8, u32, u32) -> u64;

#[repr(C)]
pub struct Context {
    /// Zero, or the word of the [`Fault`] that ended the run.
    pub fault: u64,
    /// The address of [`dispatch`].
    pub dispatch: u64,
    /// The address of a `&mut dyn Helpers`.
    helpers: u64,
    /// The number of the helper to call, and then its result.
    pub helper: MaybeUninit<u64>,
    pub arguments: MaybeUninit<[u64; 5]>,
    pub table: MaybeUninit<Table>,
}

/// Calls the helper that `context` names. Returns zero, or the kind of a fault.
///
/// # Safety
/// `context` is that of the current [`run`], with its helper and arguments filled in.
unsafe extern "C" fn dispatch(context: *mut Context, is_by_btf: u32) -> u32 {
    // SAFETY: generated code waits for this call, so nothing else uses the context.
    let context = unsafe { &mut *context };
    let helpers: *mut &mut dyn Helpers<'_> =
        core::ptr::with_exposed_provenance_mut(context.helpers as usize);
    // SAFETY: `run` has filled the table, and keeps its regions and the helpers borrowed. Generated
    // code has filled the rest, and its frame has the stack.
    let (helpers, number, arguments, memory) = unsafe {
        (
            &mut *helpers,
            context.helper.assume_init(),
            context.arguments.assume_init(),
            Memory::new(context.table.assume_init_mut()),
        )
    };
    let helper = match is_by_btf {
        0 => Helper::from_register(number),
        _ => Ok(Helper::Btf(number as u32)),
    };
    match helper.and_then(|helper| helpers.call(helper, arguments, memory)) {
        Ok(result) => {
            context.helper.write(result);
            0
        }
        Err(kind) => kind as u32,
    }
}

/// # Safety
/// `function` is a translated program, ready to call on this host.
#[inline]
pub unsafe fn run<'m>(
    function: Function,
    input: Region<'_>,
    environment: &mut Environment<'_, 'm>,
) -> Result<u64, Fault> {
    let mut helpers: &mut dyn Helpers<'m> = environment.helpers;
    let mut context = Context {
        fault: 0,
        dispatch: (dispatch as *const ()).expose_provenance() as u64,
        helpers: (&raw mut helpers).expose_provenance() as u64,
        helper: MaybeUninit::uninit(),
        arguments: MaybeUninit::uninit(),
        table: MaybeUninit::uninit(),
    };
    // The stack is in the function's own frame, so that fills in its entry.
    let stack = Region::EMPTY;
    Table::fill(&mut context.table, input, stack, environment.regions)
        .map_err(|kind| Fault::new(kind, 0))?;
    // SAFETY: our caller vouches for the function, which checks each access against the table.
    let result = unsafe { function(&mut context, input.start(), input.len(), environment.budget) };
    Fault::from_word(context.fault as u32).map_or(Ok(result), Err)
}
