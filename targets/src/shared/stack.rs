//! The parts of frame layout that follow from an ABI's stack alignment alone.
//!
//! The stack pointer is aligned at each call. A function whose locals need more rounds it down in
//! the prologue, which is *realigning*. The stack pointer is then at an unknown distance from the
//! incoming arguments, so those need a frame pointer. If dynamic allocations also move it, the
//! locals need a third register, the *base pointer*.

use dagling_core::error::Result;
use dagling_core::mir::{ArgumentCursor, FrameNeeds};
use dagling_core::support::READS_LLVM;
use dagling_core::{ensure, fault, limits};

/// How far a function with probes may move the stack pointer past what it has touched.
const UNPROBED_BYTES: u32 = 1024;

/// A stack that grows downward.
#[derive(Clone, Copy)]
pub struct Stack {
    /// What the ABI promises of the stack pointer at a call, in bytes.
    pub alignment: u32,
}

impl Stack {
    #[inline]
    pub fn is_realigned(self, needs: &FrameNeeds) -> bool {
        needs.alignment > self.alignment
    }

    /// The most bytes that realigning skips.
    #[inline]
    pub fn realignment_padding(self, needs: &FrameNeeds) -> u32 {
        needs.alignment.saturating_sub(self.alignment)
    }

    /// Whether the distance from the stack pointer to the top of the frame is known only at run
    /// time.
    #[inline]
    pub fn has_variable_size(self, needs: &FrameNeeds) -> bool {
        needs.dynamic || self.is_realigned(needs)
    }

    /// Whether a frame pointer is asked for or needed.
    #[inline]
    pub fn has_frame_pointer(self, needs: &FrameNeeds) -> bool {
        needs.attributes.frame_pointer
            || needs.attributes.frame_pointer_unless_leaf && needs.makes_calls
            || self.has_variable_size(needs)
    }

    /// Whether neither the stack pointer nor the frame pointer is at a known distance from the
    /// locals.
    #[inline]
    pub fn needs_base_pointer(self, needs: &FrameNeeds) -> bool {
        needs.dynamic && self.is_realigned(needs)
    }

    /// The bytes at the bottom of the frame, for the arguments of calls.
    #[inline]
    pub fn outgoing_bytes(self, needs: &FrameNeeds) -> u32 {
        needs.outgoing_bytes(self.alignment)
    }

    /// The alignment of a dynamic allocation that asks for `asked`. The outgoing arguments move to
    /// just below it, so it must suit them too.
    pub fn allocation_alignment(self, needs: &FrameNeeds, asked: u32) -> u32 {
        asked.max(needs.alignment).max(self.alignment)
    }
}

/// Whether the prologue probes as it lowers the stack pointer by `bytes`. A dynamic allocation
/// counts on starting from a place that was touched.
pub fn probes(needs: &FrameNeeds, bytes: u32) -> bool {
    let unprobed = if needs.dynamic {
        0
    } else {
        UNPROBED_BYTES.min(needs.attributes.profile.probe_interval() / 4)
    };
    needs.attributes.probe_stack && bytes > unprobed
}

/// Where the fixed parameters end, which `va_start` needs.
pub fn fixed_params(needs: &FrameNeeds) -> Result<ArgumentCursor> {
    needs.saved_arguments().ok_or(fault!(
        Invalid,
        "va_start is used in a function that is not variadic"
    ))
}

/// Limits how many frames `llvm.frameaddress` walks up, since each takes an instruction.
#[inline]
pub fn check_frame_depth(depth: u32) -> Result {
    ensure!(READS_LLVM, Internal, "a frame's address is read");
    ensure!(
        depth <= limits::FRAME_DEPTH,
        Limit,
        "a frame's depth passes the limit of 1,024"
    );
    Ok(())
}
