//! The properties of a whole function.

use dagling_targets::StackProtector;

use super::checked;
use crate::compiler::DaglingCompiler;
use crate::operations::decodes;
use crate::status::{DaglingStatus, NULL};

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
}

/// Gives the function being built these properties, besides those that the profile imposes.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_set_attributes(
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
        Ok(())
    })
}
