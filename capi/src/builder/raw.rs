//! Registers and machine code that the caller names itself.

use core::ffi::{c_char, c_void};

use dagling_targets::{RawInstruction, Register, Value, limits};

use super::{DAGLING_NONE, DaglingValue, checked, value, values};
use crate::compiler::DaglingCompiler;
use crate::handle::{slice, text};
use crate::status::{DaglingStatus, Failure, NULL, Result, invalid};
use crate::types::{DaglingType, decode_type};

/// A general register, by the number that instructions encode it as. All that takes one needs the
/// library's feature `raw`.
pub type DaglingRegister = u32;

/// Add this for a float or vector register. Thumb's are counted as singles, so `d1` is 2.
pub const DAGLING_REGISTER_VECTOR: DaglingRegister = 0x100;

pub fn decode_register(register: DaglingRegister) -> Result<Register> {
    let number = u8::try_from(register & !DAGLING_REGISTER_VECTOR);
    let number = number.map_err(|_| invalid("there is no such register"))?;
    Ok(match register & DAGLING_REGISTER_VECTOR {
        0 => Register::general(number),
        _ => Register::vector(number),
    })
}

/// The register that the target's assembly calls `name`, such as `r14`, `x28`, `v8` or `xmm0`; else
/// `DAGLING_NONE`. General registers go by the name of their whole width, and those of RISC-V as
/// `x10` and `f10`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_register(
    compiler: DaglingCompiler,
    name: *const c_char,
) -> DaglingRegister {
    let find = || {
        // SAFETY: the caller vouches for the string.
        let name = unsafe { text(name) }.ok()?;
        let register = compiler.open().ok()?.state.target.register(name)?;
        let is_general = register == Register::general(register.number());
        let bank = if is_general {
            0
        } else {
            DAGLING_REGISTER_VECTOR
        };
        Some(bank + u32::from(register.number()))
    };
    find().unwrap_or(DAGLING_NONE)
}

/// The pointer that `pinned` holds now. It must be among the options' `reserved_registers`.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_read_pinned(
    compiler: DaglingCompiler,
    pinned: DaglingRegister,
) -> DaglingValue {
    value(compiler, |b| Ok(b.read_pinned(decode_register(pinned)?)))
}

/// Puts `pointer` in `pinned`, where it stays after the function returns. A function that the host
/// calls must therefore put back what the host had there.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_write_pinned(
    compiler: DaglingCompiler,
    pinned: DaglingRegister,
    pointer: DaglingValue,
) -> DaglingStatus {
    checked(compiler, |b| {
        b.write_pinned(decode_register(pinned)?, Value(pointer));
        Ok(())
    })
}

/// A result of a raw instruction.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct DaglingRawOutput {
    pub place: DaglingRegister,
    pub r#type: DaglingType,
}

/// Machine code that goes into a function as it is, with its operands in named registers.
///
/// It must fall through at its end, and need no relocation. It may change the condition flags and its
/// outputs, and no other register that it does not list as clobbered.
#[repr(C)]
pub struct DaglingRawInstruction {
    /// Whole instructions.
    pub bytes: *const c_void,
    pub size: usize,
    /// A register for each argument. An integer that is narrower than its register fills only the
    /// low bits.
    pub inputs: *const DaglingRegister,
    pub input_count: usize,
    /// An input may have one of their registers too.
    pub outputs: *const DaglingRawOutput,
    pub output_count: usize,
    /// The further registers that it overwrites.
    pub clobbers: *const DaglingRegister,
    pub clobber_count: usize,
    /// It neither reads nor writes memory, so plain accesses may move across it.
    pub without_memory: bool,
    /// It acts as a call of a C function: it also overwrites all that such a call does, and the stack
    /// is aligned for one.
    pub calling: bool,
}

/// cbindgen:ignore
const MOST_OPERANDS: usize = limits::RAW_REGISTERS as usize;
/// Every register of both banks. Those that a call clobbers do not count towards the limit.
/// cbindgen:ignore
const MOST_CLOBBERS: usize = 64;

/// # Safety
/// `start` is null, or has `count` items.
unsafe fn decode_all<Given: Copy, Own, const MOST: usize>(
    start: *const Given,
    count: usize,
    decode: impl Fn(Given) -> Result<Own>,
) -> Result<heapless::Vec<Own, MOST>> {
    let too_many = Failure::Own(
        DaglingStatus::Limit,
        "a raw instruction passes DAGLING_LIMIT_RAW_REGISTERS",
    );
    let mut all = heapless::Vec::new();
    // SAFETY: our caller vouches for the array.
    for &item in unsafe { slice(start, count) }? {
        all.push(decode(item)?).map_err(|_| too_many)?;
    }
    Ok(all)
}

/// Runs `instruction` with an argument for each of its inputs, and gives its first result. It is never
/// removed, and keeps its place among calls, traps, volatile accesses and other raw instructions.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_raw(
    compiler: DaglingCompiler,
    instruction: Option<&DaglingRawInstruction>,
    arguments: *const DaglingValue,
) -> DaglingValue {
    let decode_output = |output: DaglingRawOutput| {
        Ok((decode_register(output.place)?, decode_type(output.r#type)?))
    };
    // SAFETY: the caller vouches for each array.
    value(compiler, |b| unsafe {
        let given = instruction.ok_or(NULL)?;
        let inputs =
            decode_all::<_, _, MOST_OPERANDS>(given.inputs, given.input_count, decode_register)?;
        let outputs =
            decode_all::<_, _, MOST_OPERANDS>(given.outputs, given.output_count, decode_output)?;
        let clobbers = decode_all::<_, _, MOST_CLOBBERS>(
            given.clobbers,
            given.clobber_count,
            decode_register,
        )?;
        let mut own = RawInstruction::new(slice(given.bytes.cast(), given.size)?)
            .with_inputs(&inputs)
            .with_outputs(&outputs)
            .with_clobbers(&clobbers);
        if given.without_memory {
            own = own.without_memory();
        }
        if given.calling {
            own = own.calling();
        }
        Ok(b.raw(&own, values(arguments, given.input_count)?))
    })
}
