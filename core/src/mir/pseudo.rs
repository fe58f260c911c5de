//! The pseudo-instructions that the core itself expands, on every target with registers.

use super::{Header, MachineInst};
use crate::support::{RAW, UNWINDS};

/// Each has the opcode of [`Header::ENTRY`], and is told apart by its condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pseudo {
    /// Has no code. Its immediates are bytes for the next `Raw`, four to a word.
    Bytes,
    /// Writes the bytes that were gathered. Its immediates are how many, and a bit for each general
    /// register that it names. A statement of inline assembly has its number for a third, and leaves a
    /// hole in place of the bytes.
    Raw,
    /// The immediate of these two is the pinned register.
    ReadPinned,
    WritePinned,
    /// Starts a run of the trap table, with its immediate for the code.
    FaultsAs,
    /// These three have a `TrapExit` in the first register of a call's arguments. The last two have
    /// a code in the second.
    BeginCatch,
    EndCatch,
    Leave,
    FrameAlignment,
    /// One stands right before a call that unwinds, with the call's pad for its immediate. Another
    /// stands right after, with none. Only the call's results move between the call and that.
    CallSite,
    /// Has no code, and defines the registers in which the unwinder brings an exception.
    Landed,
    FrameTop,
}

impl Pseudo {
    /// The conditions below this one are `ENTRY` itself, and the sites.
    const FIRST_CONDITION: u8 = 3;
    const ALL: [Self; 12] = {
        use Pseudo::*;
        [
            Bytes,
            Raw,
            ReadPinned,
            WritePinned,
            FaultsAs,
            BeginCatch,
            EndCatch,
            Leave,
            FrameAlignment,
            CallSite,
            Landed,
            FrameTop,
        ]
    };

    pub const fn header(self) -> Header {
        Header::ENTRY.with_condition(Self::FIRST_CONDITION + self as u8)
    }

    pub fn name(self) -> &'static str {
        const NAMES: &str = "bytes raw read_pinned write_pinned faults_as begin_catch end_catch leave frame_alignment call_site landed frame_top";
        NAMES.split(' ').nth(self as usize).unwrap_or_default()
    }

    #[inline(always)]
    pub fn of(header: Header) -> Option<Self> {
        (RAW && header.opcode() == Header::ENTRY.opcode()).then_some(())?;
        let position = header.condition().checked_sub(Self::FIRST_CONDITION)?;
        Self::ALL.get(usize::from(position)).copied()
    }
}

impl MachineInst<'_> {
    /// Whether it follows a call that unwinds. That call's landing starts with all as it is here.
    #[inline(always)]
    pub(crate) fn ends_call_site(&self) -> bool {
        UNWINDS && self.header == Pseudo::CallSite.header()
    }

    #[inline(always)]
    pub(crate) fn starts_call_site(&self) -> bool {
        UNWINDS && self.header == Pseudo::CallSite.header().with_counts(0, 1)
    }
}
