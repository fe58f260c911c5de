//! The tables of the `debug` feature. Registers go by their numbers in DWARF.

use dagling_targets::{
    LiveValue, SourceRange, StackMap, UnwindRow, UnwindRule, ValueLocation, VariableRange,
};

use crate::code::copy_table;
use crate::compiler::DaglingCompiler;

/// The instructions from the offset `start` up to `end`, which come from one source.
#[repr(C)]
pub struct DaglingSourceRange {
    pub start: u32,
    pub end: u32,
    pub source: u32,
}

/// Copies the ranges of the text that have a source, in order. This and the next four need the
/// library's feature `debug`, and WebAssembly has none of their tables.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_source_ranges(
    compiler: DaglingCompiler,
    items: *mut DaglingSourceRange,
    capacity: usize,
) -> usize {
    let encode = |SourceRange {
                      start, end, source, ..
                  }| DaglingSourceRange { start, end, source };
    // SAFETY: the caller vouches for the array.
    unsafe {
        copy_table(compiler, items, capacity, |code| {
            code.source_ranges().map(encode)
        })
    }
}

/// The ways to find a value.
#[repr(u32)]
pub enum DaglingLocationKind {
    /// In the low bits of the register `base`.
    Register,
    /// In memory, at `base` plus `offset`.
    Memory,
    /// It is itself that address.
    Address,
    /// It has the bits of `constant`.
    Constant,
}

/// Where to find a value.
#[repr(C)]
pub struct DaglingLocation {
    /// A `DaglingLocationKind`.
    pub kind: u32,
    /// A register, by its number in DWARF.
    pub base: u16,
    pub offset: i32,
    pub constant: u64,
}

impl From<ValueLocation> for DaglingLocation {
    fn from(location: ValueLocation) -> Self {
        let (kind, base, offset, constant) = match location {
            ValueLocation::Register(register) => (DaglingLocationKind::Register, register, 0, 0),
            ValueLocation::Memory { base, offset } => {
                (DaglingLocationKind::Memory, base, offset, 0)
            }
            ValueLocation::Address { base, offset } => {
                (DaglingLocationKind::Address, base, offset, 0)
            }
            ValueLocation::Constant(bits) => (DaglingLocationKind::Constant, 0, 0, bits),
            // A test fails if the library gains a variant that C lacks.
            _ => (DaglingLocationKind::Constant, 0, 0, 0),
        };
        Self {
            kind: kind as u32,
            base,
            offset,
            constant,
        }
    }
}

/// Where `bits` bits of a variable are, from `first_bit` on, whenever the next instruction to run is
/// at an offset from `start` up to `end`.
#[repr(C)]
pub struct DaglingVariableRange {
    pub variable: u32,
    pub start: u32,
    pub end: u32,
    pub first_bit: u32,
    pub bits: u32,
    pub location: DaglingLocation,
}

/// Copies where the described variables are, in no order. Outside its ranges, a variable is
/// optimized out.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_variable_ranges(
    compiler: DaglingCompiler,
    items: *mut DaglingVariableRange,
    capacity: usize,
) -> usize {
    let encode = |range: VariableRange| DaglingVariableRange {
        variable: range.variable,
        start: range.start,
        end: range.end,
        first_bit: range.first_bit,
        bits: range.bits,
        location: range.location.into(),
    };
    // SAFETY: the caller vouches for the array.
    unsafe {
        copy_table(compiler, items, capacity, |code| {
            code.variable_ranges().map(encode)
        })
    }
}

/// A change in how to find the caller's frame. The frame address is what the stack pointer was before
/// the call.
#[repr(u32)]
pub enum DaglingUnwindRule {
    /// The frame address is the register plus the displacement.
    Frame,
    /// The caller's value of the register lies at the frame address plus the displacement.
    Saved,
    /// The frame address and every register are again as at the function's start.
    Released,
    /// The return address gains or loses its signature.
    Signing,
    /// Notes all that holds here. These do not nest.
    Remember,
    /// What was last noted holds again.
    Recall,
}

/// A rule, and the offset in the text where it starts to hold.
#[repr(C)]
pub struct DaglingUnwindRow {
    pub offset: u32,
    /// A `DaglingUnwindRule`.
    pub rule: u32,
    /// By its number in DWARF.
    pub dwarf_register: u16,
    pub displacement: i32,
}

impl From<UnwindRow> for DaglingUnwindRow {
    fn from(row: UnwindRow) -> Self {
        let (rule, dwarf_register, displacement) = match row.rule {
            UnwindRule::Frame { base, offset } => (DaglingUnwindRule::Frame, base, offset),
            UnwindRule::Saved { register, offset } => (DaglingUnwindRule::Saved, register, offset),
            UnwindRule::Signing => (DaglingUnwindRule::Signing, 0, 0),
            UnwindRule::Remember => (DaglingUnwindRule::Remember, 0, 0),
            UnwindRule::Recall => (DaglingUnwindRule::Recall, 0, 0),
            _ => (DaglingUnwindRule::Released, 0, 0),
        };
        Self {
            offset: row.offset,
            rule: rule as u32,
            dwarf_register,
            displacement,
        }
    }
}

/// Copies how to unwind from each instruction, in order, if the function has the attribute
/// `unwind_rules`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_unwind_rows(
    compiler: DaglingCompiler,
    items: *mut DaglingUnwindRow,
    capacity: usize,
) -> usize {
    // SAFETY: the caller vouches for the array.
    unsafe {
        copy_table(compiler, items, capacity, |code| {
            code.unwind_rows().map(Into::into)
        })
    }
}

/// A stack map or a patchpoint, where `bytes` bytes from `offset` on may be patched.
#[repr(C)]
pub struct DaglingStackMap {
    pub id: u64,
    pub offset: u32,
    pub bytes: u32,
    /// Which of those that `dagling_live_values` gives are its own.
    pub first_live: usize,
    pub live_count: usize,
}

/// Copies the stack maps and patchpoints, in the order of the text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_stack_maps(
    compiler: DaglingCompiler,
    items: *mut DaglingStackMap,
    capacity: usize,
) -> usize {
    let mut end = 0;
    let encode = |map: StackMap<'_>| {
        let live_count = map.live_values().len();
        end += live_count;
        DaglingStackMap {
            id: map.id,
            offset: map.offset,
            bytes: map.bytes,
            first_live: end - live_count,
            live_count,
        }
    };
    // SAFETY: the caller vouches for the array.
    unsafe {
        copy_table(compiler, items, capacity, |code| {
            code.stack_maps().map(encode)
        })
    }
}

/// A value of `bytes` bytes that a stack map keeps.
#[repr(C)]
pub struct DaglingLiveValue {
    pub bytes: u32,
    pub location: DaglingLocation,
}

/// Copies the live values of each stack map in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_live_values(
    compiler: DaglingCompiler,
    items: *mut DaglingLiveValue,
    capacity: usize,
) -> usize {
    let encode = |live: LiveValue| DaglingLiveValue {
        bytes: live.bytes,
        location: live.location.into(),
    };
    // SAFETY: the caller vouches for the array.
    unsafe {
        copy_table(compiler, items, capacity, |code| {
            code.stack_maps()
                .flat_map(|map| map.live_values())
                .map(encode)
        })
    }
}
