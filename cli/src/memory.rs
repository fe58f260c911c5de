//! The arena and the output buffer of one thread, which start small and grow with the functions
//! that need more.
//!
//! A function compiles to the same bytes in any arena that is large enough, so one that runs out is
//! simply compiled again with more.

use std::mem::MaybeUninit;

use anyhow::{Context, Error, Result};
use dagling_targets::ErrorKind;
use memmap2::MmapMut;

use crate::report::Report;

const LEAST_BYTES: usize = 4 << 20;
/// Room for the largest function within the limits.
const MOST_BYTES: usize = 1 << 30;
/// So much arena for each byte of a function's text spares nearly every function a second attempt.
const ARENA_BYTES_FOR_TEXT_BYTE: usize = 32;
const OUTPUT_BYTES_FOR_TEXT_BYTE: usize = 4;
/// The address space that a thread may take, most of it set aside by the C library's allocator.
const BYTES_FOR_THREAD: usize = 256 << 20;

/// Memory for an arena. Only the pages that are touched cost anything but address space.
pub struct ArenaMemory(MmapMut);

impl ArenaMemory {
    pub fn new(bytes: usize) -> Result<Self> {
        MmapMut::map_anon(bytes)
            .map(Self)
            .with_context(|| format!("out of memory for an arena of {bytes} bytes"))
    }

    pub fn bytes(&mut self) -> &mut [MaybeUninit<u8>] {
        // SAFETY: the slice covers exactly the mapping, and borrows it. The field is private and is
        // never read as bytes, so it does no harm if the caller leaves some of them uninitialized.
        unsafe { std::slice::from_raw_parts_mut(self.0.as_mut_ptr().cast(), self.0.len()) }
    }
}

pub struct Workspace {
    pub arena: ArenaMemory,
    pub output: MmapMut,
    /// The user has chosen the size of the arena.
    is_arena_fixed: bool,
}

impl Workspace {
    pub fn new(arena_bytes: Option<usize>) -> Result<Self> {
        Ok(Self {
            arena: ArenaMemory::new(arena_bytes.unwrap_or(LEAST_BYTES))?,
            output: output_memory(LEAST_BYTES)?,
            is_arena_fixed: arena_bytes.is_some(),
        })
    }

    /// Grows to what a function with this much text is likely to need, if that can be had.
    pub fn prepare_for(&mut self, text_bytes: usize) {
        // Under a cap, a guess must not take the room that the rest of the work needs.
        let guess = |factor: usize, present: usize| {
            let wanted = text_bytes
                .saturating_mul(factor)
                .min(MOST_BYTES)
                .next_power_of_two();
            (wanted > present && wanted <= address_space() / 8).then_some(wanted)
        };
        if !self.is_arena_fixed
            && let Some(Ok(arena)) =
                guess(ARENA_BYTES_FOR_TEXT_BYTE, self.arena.0.len()).map(ArenaMemory::new)
        {
            self.arena = arena;
        }
        if let Some(Ok(output)) =
            guess(OUTPUT_BYTES_FOR_TEXT_BYTE, self.output.len()).map(output_memory)
        {
            self.output = output;
        }
    }

    /// Grows whatever `error` says has run out, so that another attempt can be made. Any other
    /// error is passed on.
    pub fn grow_after(&mut self, error: Error) -> Result<()> {
        let arena_bytes = self.arena.0.len();
        let output_bytes = self.output.len();
        // The old memory goes first, since both may not fit.
        match error.downcast_ref::<Report>().map(|report| report.kind) {
            Some(ErrorKind::OutOfMemory) if !self.is_arena_fixed && arena_bytes < MOST_BYTES => {
                self.arena = ArenaMemory::new(0)?;
                self.arena = ArenaMemory::new((2 * arena_bytes).max(LEAST_BYTES))?;
            }
            Some(ErrorKind::OutputFull) if output_bytes < MOST_BYTES => {
                self.output = output_memory(0)?;
                self.output = output_memory((2 * output_bytes).max(LEAST_BYTES))?;
            }
            _ => return Err(error),
        }
        Ok(())
    }
}

pub fn output_memory(bytes: usize) -> Result<MmapMut> {
    MmapMut::map_anon(bytes).context("out of memory for the code")
}

/// How many threads the address space of this process has room for.
pub fn most_threads() -> usize {
    (address_space() / BYTES_FOR_THREAD).max(1)
}

/// The bytes that `ulimit -v` allows.
pub fn address_space() -> usize {
    let mut limit = libc::rlimit {
        rlim_cur: libc::RLIM_INFINITY,
        rlim_max: libc::RLIM_INFINITY,
    };
    // SAFETY: the pointer is to a live `rlimit`, which a failure leaves as it is.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &raw mut limit) };
    limit.rlim_cur.try_into().unwrap_or(usize::MAX)
}
