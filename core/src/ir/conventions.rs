//! What sets a calling convention apart for the code generator, and what a function's conventions
//! ask of its frame.
//!
//! Without the `conventions` feature, every accessor here gives a constant, so all code that
//! depends on another convention is dropped.

use super::{Attributes, Convention};
use crate::support::{CONVENTIONS, EXTENSIONS};

/// The conventions that differ in which registers a callee preserves, or in who pops arguments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ConventionKind {
    /// C's, and those that follow it in both.
    #[default]
    Ordinary,
    PreserveMost,
    PreserveAll,
    PreserveNone,
    Tail,
    /// The rest need the `extensions` feature.
    Windows,
    PreserveEverything,
    Interrupt,
    Swift,
    SwiftTail,
    FastThreadLocal,
    Handler,
}

impl ConventionKind {
    const EVERY: [Self; 12] = [
        Self::Ordinary,
        Self::PreserveMost,
        Self::PreserveAll,
        Self::PreserveNone,
        Self::Tail,
        Self::Windows,
        Self::PreserveEverything,
        Self::Interrupt,
        Self::Swift,
        Self::SwiftTail,
        Self::FastThreadLocal,
        Self::Handler,
    ];
    /// Those that this build may have.
    pub const ALL: &[Self] = Self::EVERY
        .split_at(if EXTENSIONS { Self::EVERY.len() } else { 5 })
        .0;

    #[inline(always)]
    pub const fn from_raw(raw: u8) -> Self {
        if CONVENTIONS && (raw as usize) < Self::ALL.len() {
            Self::ALL[raw as usize]
        } else {
            Self::Ordinary
        }
    }

    #[inline(always)]
    pub const fn preserves_more(self) -> bool {
        CONVENTIONS && matches!(self, Self::PreserveMost) || self.preserves_all()
    }

    #[inline(always)]
    pub const fn preserves_all(self) -> bool {
        CONVENTIONS && matches!(self, Self::PreserveAll) || self.preserves_everything()
    }

    #[inline(always)]
    pub const fn preserves_everything(self) -> bool {
        EXTENSIONS && matches!(self, Self::PreserveEverything | Self::Interrupt)
    }

    #[inline(always)]
    pub const fn is_interrupt(self) -> bool {
        EXTENSIONS && matches!(self, Self::Interrupt)
    }

    #[inline(always)]
    pub const fn is_windows(self) -> bool {
        EXTENSIONS && matches!(self, Self::Windows)
    }

    #[inline(always)]
    pub const fn preserves_none(self) -> bool {
        CONVENTIONS && matches!(self, Self::PreserveNone)
    }

    #[inline(always)]
    pub const fn is_swift(self) -> bool {
        EXTENSIONS && matches!(self, Self::Swift | Self::SwiftTail)
    }

    #[inline(always)]
    pub const fn is_fast_thread_local(self) -> bool {
        EXTENSIONS && matches!(self, Self::FastThreadLocal)
    }

    #[inline(always)]
    pub const fn is_handler(self) -> bool {
        EXTENSIONS && matches!(self, Self::Handler)
    }

    /// Whether the callee takes its arguments off the stack.
    #[inline(always)]
    pub const fn callee_pops(self) -> bool {
        CONVENTIONS && matches!(self, Self::Tail) || EXTENSIONS && matches!(self, Self::SwiftTail)
    }
}

#[doc(hidden)]
impl Convention {
    #[inline(always)]
    pub const fn kind(self) -> ConventionKind {
        match self {
            Self::C | Self::Fast | Self::Cold => ConventionKind::Ordinary,
            #[cfg(feature = "conventions")]
            Self::PreserveMost => ConventionKind::PreserveMost,
            #[cfg(feature = "conventions")]
            Self::PreserveAll => ConventionKind::PreserveAll,
            #[cfg(feature = "conventions")]
            Self::PreserveNone => ConventionKind::PreserveNone,
            #[cfg(feature = "conventions")]
            Self::Tail => ConventionKind::Tail,
            #[cfg(feature = "extensions")]
            Self::Windows => ConventionKind::Windows,
            #[cfg(feature = "extensions")]
            Self::PreserveEverything => ConventionKind::PreserveEverything,
            #[cfg(feature = "extensions")]
            Self::Interrupt => ConventionKind::Interrupt,
            #[cfg(feature = "extensions")]
            Self::Swift => ConventionKind::Swift,
            #[cfg(feature = "extensions")]
            Self::SwiftTail => ConventionKind::SwiftTail,
            #[cfg(feature = "extensions")]
            Self::FastThreadLocal => ConventionKind::FastThreadLocal,
            #[cfg(feature = "extensions")]
            Self::Handler => ConventionKind::Handler,
            #[cfg(feature = "extensions")]
            Self::AnyRegister => ConventionKind::Ordinary,
        }
    }
}

/// What follows from the conventions of a function and of its calls. It is worked out before
/// selection, and stays at its default if all of them are ordinary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ConventionNeeds {
    pub own: ConventionKind,
    /// A bit for the kind of each call that is not a required tail call.
    pub called: u16,
    /// The numbers of the registers in which it or a callee gets a parameter with a purpose.
    pub purposeful: u32,
    /// For each bank, the numbers of the registers that carry the function's results.
    pub result_registers: [u32; 2],
    /// The bytes of stack arguments that the function pops as it returns.
    pub popped: u32,
    /// The bytes by which the prologue first extends those arguments downward, so that the ones of
    /// every tail call fit in their place. The rest of the frame lies below that.
    pub growth: u32,
}

impl ConventionNeeds {
    #[inline(always)]
    pub const fn calls(&self, kind: ConventionKind) -> bool {
        CONVENTIONS && self.called >> kind as u8 & 1 != 0
    }

    /// How far above the start of the extended arguments those of a tail call start, if they take
    /// so many `bytes`. A return passes none.
    #[inline(always)]
    pub const fn shift_for(&self, bytes: u32) -> u32 {
        (self.popped + self.growth).saturating_sub(bytes)
    }
}

#[doc(hidden)]
impl Attributes {
    #[inline(always)]
    pub fn conventions(&self) -> ConventionNeeds {
        #[cfg(feature = "conventions")]
        return self.convention_needs;
        #[cfg(not(feature = "conventions"))]
        ConventionNeeds::default()
    }

    #[inline(always)]
    pub(crate) fn set_conventions(&mut self, _needs: ConventionNeeds) {
        #[cfg(feature = "conventions")]
        {
            self.convention_needs = _needs;
        }
    }
}
