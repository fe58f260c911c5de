//! Running an eBPF program, and what its helpers can do.

use core::ffi::c_void;
use core::mem::MaybeUninit;

use dagling_ebpf::{
    Environment, Executable, FaultKind, Helper, Helpers, MOST_REGIONS, Memory, Region,
};

use super::DaglingEbpf;
use crate::handle::{slice, slice_mut, tell};
use crate::status::{DaglingStatus, NULL, Result, invalid};

/// Bytes that a program may touch.
#[repr(C)]
pub struct DaglingEbpfRegion {
    pub start: *mut c_void,
    pub size: usize,
    pub is_writable: bool,
}

impl DaglingEbpfRegion {
    /// # Safety
    /// Its bytes are valid for the whole run.
    unsafe fn checked(&self) -> Result<Region<'static>> {
        if self.start.is_null() && self.size != 0 {
            return Err(NULL);
        }
        // SAFETY: our caller vouches for the bytes.
        Ok(unsafe { Region::from_raw_parts(self.start.cast(), self.size, self.is_writable) })
    }
}

/// What stopped a run. Later versions may add kinds.
#[repr(u32)]
#[allow(dead_code, reason = "only C names most of them")]
pub enum DaglingEbpfFault {
    /// Nothing.
    None,
    /// A load lies outside the stack and every region.
    BadRead,
    /// A store lies outside the stack and every writable region.
    BadWrite,
    /// An atomic operation is not aligned to its size.
    Misaligned,
    OutOfBudget,
    /// Local calls nest too deeply.
    TooDeep,
    UnknownHelper,
    /// A helper refuses its arguments.
    HelperFailed,
    TooManyRegions,
}

/// The `DaglingEbpfFault` of `outcome`. Both languages number the kinds alike.
fn fault_of<T>(outcome: Result<T, FaultKind>) -> u32 {
    outcome.map_or_else(|kind| kind as u32, |_| DaglingEbpfFault::None as u32)
}

/// The program's memory, during one call of a helper.
pub struct DaglingEbpfMemory {
    _opaque: [u8; 0],
}

/// A call of a helper. Its arguments are whatever the program chose, so follow them only through
/// `memory`.
#[repr(C)]
pub struct DaglingEbpfCall {
    pub number: u32,
    /// The number is a BTF identifier.
    pub is_by_btf: bool,
    pub arguments: [u64; 5],
    pub memory: *mut DaglingEbpfMemory,
}

/// What one run can reach.
#[repr(C)]
pub struct DaglingEbpfRun {
    /// The program gets its address in `r1`, and its size in `r2`.
    pub input: DaglingEbpfRegion,
    /// At most 28 more.
    pub regions: *const DaglingEbpfRegion,
    pub region_count: usize,
    /// Stores a helper's result and returns zero, or returns the `DaglingEbpfFault` that stops the
    /// program. It may be null.
    pub helpers: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            call: *const DaglingEbpfCall,
            result: *mut u64,
        ) -> u32,
    >,
    pub context: *mut c_void,
    /// How many backward jumps, taken or not, and local calls the program may make.
    pub budget: u32,
}

/// How a run ended.
#[repr(C)]
pub struct DaglingEbpfOutcome {
    /// `r0`, or zero after a fault.
    pub result: u64,
    /// A `DaglingEbpfFault`, and the number of its instruction.
    pub fault: u32,
    pub instruction: u32,
}

impl DaglingEbpfRun {
    fn call(
        &self,
        helper: Helper,
        arguments: [u64; 5],
        mut memory: Memory<'_, 'static>,
    ) -> Result<u64, FaultKind> {
        use FaultKind::*;
        let (Some(helpers), Helper::Number(number) | Helper::Btf(number)) = (self.helpers, helper)
        else {
            return Err(UnknownHelper);
        };
        let call = DaglingEbpfCall {
            number,
            is_by_btf: matches!(helper, Helper::Btf(_)),
            arguments,
            memory: (&raw mut memory).cast(),
        };
        let mut result = 0;
        // SAFETY: the caller of `dagling_ebpf_run` vouches for its callback.
        let fault = unsafe { helpers(self.context, &call, &mut result) };
        if fault == DaglingEbpfFault::None as u32 {
            return Ok(result);
        }
        let mut kinds = [BadRead, BadWrite, UnknownHelper, TooManyRegions].into_iter();
        Err(kinds
            .find(|&kind| kind as u32 == fault)
            .unwrap_or(HelperFailed))
    }
}

/// Runs the program. `address` is that of what `dagling_ebpf_build` made of it, installed for this
/// host, or zero for the reference interpreter. A fault is no failure of this call: see `outcome`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_ebpf_run(
    ebpf: DaglingEbpf,
    address: u64,
    run: Option<&DaglingEbpfRun>,
    outcome: Option<&mut MaybeUninit<DaglingEbpfOutcome>>,
) -> DaglingStatus {
    let attempt = || {
        let (run, outcome) = run.zip(outcome).ok_or(NULL)?;
        // These are copies, so that a helper can use the handle.
        let loaded = ebpf.loaded()?;
        let program = loaded.program;
        let mut maps = loaded.maps.clone();
        let own = loaded
            .object
            .map_or([Region::EMPTY; 2], |(_, data)| data.regions());

        let mut regions = heapless::Vec::<_, MOST_REGIONS>::from_array(own);
        // SAFETY: the caller vouches for the list, and for the bytes of each region.
        let input = unsafe {
            for region in slice(run.regions, run.region_count)? {
                let pushed = regions.push(region.checked()?);
                pushed.map_err(|_| invalid("there are too many regions"))?;
            }
            run.input.checked()?
        };
        let environment = &mut Environment {
            regions: &regions,
            helpers: &mut |helper, arguments, memory: Memory<'_, 'static>| match (&mut maps, helper)
            {
                (Some(maps), Helper::Number(1..=3)) => maps.call(helper, arguments, memory),
                _ => run.call(helper, arguments, memory),
            },
            budget: run.budget,
        };
        let ended = match address {
            0 => program.interpret(input, environment),
            // SAFETY: the caller vouches for the code.
            _ => unsafe { Executable::from_address(address) }.run(input, environment),
        };
        outcome.write(DaglingEbpfOutcome {
            result: ended.unwrap_or(0),
            fault: fault_of(ended.map_err(|fault| fault.kind)),
            instruction: ended.err().map_or(0, |fault| fault.instruction),
        });
        Ok(())
    };
    attempt().into()
}

/// Has `step` use the memory of a call, and returns its `DaglingEbpfFault`.
///
/// # Safety
/// `memory` is null, or that of a helper's call that has not returned.
unsafe fn with_memory(
    memory: *mut DaglingEbpfMemory,
    step: impl FnOnce(&mut Memory<'_, 'static>) -> Result<Result<(), FaultKind>>,
) -> u32 {
    // SAFETY: `DaglingEbpfRun::call` made the pointer from this type, and waits.
    let memory = unsafe { memory.cast::<Memory<'_, 'static>>().as_mut() };
    let outcome = memory.ok_or(NULL).and_then(step);
    fault_of(outcome.unwrap_or(Err(FaultKind::HelperFailed)))
}

/// For a helper: copies `size` bytes from the program's `address`. Returns a `DaglingEbpfFault`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_ebpf_read(
    memory: *mut DaglingEbpfMemory,
    address: u64,
    bytes: *mut c_void,
    size: usize,
) -> u32 {
    // SAFETY: the caller vouches for the memory and the buffer.
    unsafe {
        with_memory(memory, |memory| {
            Ok(memory.read(address, slice_mut(bytes.cast(), size)?))
        })
    }
}

/// For a helper: copies `size` bytes to the program's `address`. Returns a `DaglingEbpfFault`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_ebpf_write(
    memory: *mut DaglingEbpfMemory,
    address: u64,
    bytes: *const c_void,
    size: usize,
) -> u32 {
    // SAFETY: the caller vouches for the memory and the buffer.
    unsafe {
        with_memory(memory, |memory| {
            Ok(memory.write(address, slice(bytes.cast(), size)?))
        })
    }
}

/// For a helper: lets the program touch `region` until the run ends, and stores its address. Returns
/// a `DaglingEbpfFault`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_ebpf_grant(
    memory: *mut DaglingEbpfMemory,
    region: Option<&DaglingEbpfRegion>,
    address: Option<&mut MaybeUninit<u64>>,
) -> u32 {
    // SAFETY: the caller vouches for the memory and the region.
    unsafe {
        with_memory(memory, |memory| {
            let granted = memory.grant(region.ok_or(NULL)?.checked()?);
            Ok(granted.map(|start| tell(address, start)))
        })
    }
}
