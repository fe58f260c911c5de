//! The properties of a whole function.

use dagling_targets::{Attributes, StackProtector};

use super::checked;
use crate::compiler::DaglingCompiler;
use crate::operations::decodes;
use crate::status::{DaglingStatus, NULL, Result};

/// When a function checks that its stack slots have not overflowed.
#[repr(u32)]
pub enum DaglingStackProtector {
    Never,
    /// If it could overflow one.
    Strong,
    Always,
}

decodes!(DaglingStackProtector as StackProtector:
    Never Strong Always
);

/// What a `DaglingGlobalValue` starts from.
#[allow(dead_code, reason = "a library may lack the feature")]
#[repr(u32)]
pub enum DaglingBase {
    /// There is no such value.
    None,
    /// The parameter at a position. It must be a pointer that arrives in a register.
    Param,
    /// A `DaglingRegister` among the options' `reserved_registers`.
    Pinned,
    /// The address of a `DaglingSymbol`.
    Symbol,
}

/// A pointer that a function can compute anywhere, even before it has a frame.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(C)]
pub struct DaglingGlobalValue {
    /// A `DaglingBase`.
    pub base: u32,
    /// The position, the register or the symbol.
    pub which: u32,
    /// Added to the base. It must fit in an `int16_t`.
    pub offset: i32,
    /// The value is not that sum, but the aligned pointer in memory there, read anew each time.
    pub is_loaded: bool,
}

/// Properties of a whole function. Zero is the default of each.
#[repr(C)]
pub struct DaglingAttributes {
    /// Keep a frame pointer.
    pub frame_pointer: bool,
    /// Keep one if the function makes calls.
    pub frame_pointer_unless_leaf: bool,
    /// Keep nothing below the stack pointer.
    pub no_red_zone: bool,
    /// The function calls one that returns twice, such as `setjmp`.
    pub calls_returns_twice: bool,
    /// Float operations see the rounding mode and raise exceptions.
    pub strict_floats: bool,
    /// Lower switches without tables.
    pub no_jump_tables: bool,
    /// Touch each page as the stack grows.
    pub probe_stack: bool,
    /// Make the table that `dagling_unwind_rows` reads. It needs the library's feature `debug`.
    pub unwind_rules: bool,
    /// A `DaglingStackProtector`.
    pub stack_protector: u32,
    /// Where a trap finds the `DaglingTrapExit` to leave through. Without one, it executes the
    /// target's trap instruction. This and the next two need the library's feature `traps`.
    pub trap_exit: DaglingGlobalValue,
    /// The function traps rather than take stack below this address. What it calls in the host or
    /// the runtime is not counted, and neither are interrupts, so leave them room below it.
    pub stack_limit: DaglingGlobalValue,
    /// The code of that trap. It must be zero exactly if there is no limit.
    pub stack_overflow: u32,
    /// Null, or `DAGLING_BLINDING_KEY_BYTES` secret and random bytes, which keep the function's
    /// constants out of its code. It needs the library's feature `blinding`.
    pub blinding_key: *const u8,
    /// Prefer smaller code to faster code. It is advice, which only a library with the feature
    /// `tuning` takes.
    pub optimize_for_size: bool,
    /// Give each call and each trap an address of its own, even where two paths end alike.
    pub no_tail_merging: bool,
}

/// The length of a key for blinding.
#[allow(dead_code, reason = "a library may lack the feature")]
pub const DAGLING_BLINDING_KEY_BYTES: usize = 16;

/// Passes on the attributes that guard against untrusted input. None of them is ever dropped: a
/// library that lacks its feature fails.
///
/// # Safety
/// The key is null or whole.
#[allow(unused_variables, reason = "a library may lack both features")]
unsafe fn harden(own: &mut Attributes, given: &DaglingAttributes) -> Result {
    core::cfg_select! {
        feature = "traps" => {
            own.trap_exit = given.trap_exit.decode()?;
            own.stack_limit = super::traps::decode_limit(given.stack_limit, given.stack_overflow)?;
        }
        _ => {
            if given.trap_exit.base | given.stack_limit.base | given.stack_overflow != 0 {
                return Err(crate::status::LACKING_FEATURE);
            }
        }
    }
    let key = given
        .blinding_key
        .cast::<[u8; DAGLING_BLINDING_KEY_BYTES]>();
    core::cfg_select! {
        feature = "blinding" => {
            // SAFETY: our caller vouches for the key.
            own.blinding_key = unsafe { key.as_ref() }.copied();
        }
        _ => {
            if !key.is_null() {
                return Err(crate::status::LACKING_FEATURE);
            }
        }
    }
    Ok(())
}

/// Gives the function being built these properties in place of any before, besides those that the
/// profile imposes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_set_attributes(
    compiler: DaglingCompiler,
    attributes: Option<&DaglingAttributes>,
) -> DaglingStatus {
    checked(compiler, |b| {
        let given = attributes.ok_or(NULL)?;
        let own = b.attributes();
        own.frame_pointer = given.frame_pointer;
        own.frame_pointer_unless_leaf = given.frame_pointer_unless_leaf;
        own.no_red_zone = given.no_red_zone;
        own.calls_returns_twice = given.calls_returns_twice;
        own.strict_floats = given.strict_floats;
        own.no_jump_tables = given.no_jump_tables;
        own.optimize_for_size = given.optimize_for_size;
        own.no_tail_merging = given.no_tail_merging;
        own.probe_stack = given.probe_stack;
        own.stack_protector = DaglingStackProtector::decode(given.stack_protector)?;
        core::cfg_select! {
            feature = "debug" => { own.unwind_rules = given.unwind_rules; }
            _ => {
                if given.unwind_rules {
                    return Err(crate::status::LACKING_FEATURE);
                }
            }
        }
        // SAFETY: the caller vouches for the key.
        unsafe { harden(own, given) }
    })
}
