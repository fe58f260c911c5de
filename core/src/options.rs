//! How to compile: the tier, the relocation model and the bound on work.

use core::fmt;

use crate::arena::Region;
use crate::code::RelocationModel;
use crate::inspect::Event;
use crate::ir::Phase;
use crate::support::INSPECTS;

/// The two tiers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Level {
    /// `-O0`: the baseline tier, which compiles in one pass.
    Fast,
    /// `-O2`: the selection DAG, with its combiner.
    #[default]
    Optimized,
}

/// How to compile. Start from [`Options::new`] or the default, and set fields.
///
/// ```
/// use dagling_core::{Level, Options};
///
/// let mut options = Options::new(Level::Fast);
/// options.fuel = Some(10_000);
/// assert_eq!(format!("{options:?}"), "Options { level: Fast, relocation_model: Pic, fuel: Some(10000), .. }");
/// ```
#[derive(Clone, Copy, Default)]
#[non_exhaustive]
pub struct Options<'t> {
    /// The tier.
    pub level: Level,
    /// What code may assume about its own address.
    pub relocation_model: RelocationModel,
    /// The most work to do, past which the error's kind is
    /// [`OutOfFuel`](crate::ErrorKind::OutOfFuel). A unit is one visit to an instruction, a node or
    /// an operand. [`Statistics::fuel`](crate::Statistics::fuel) tells what a function takes, which
    /// is the same on every host and in every arena, within one version of dagling. It counts the work
    /// of [`optimize`](crate::optimize) too. The builder has [fuel of its
    /// own](crate::Builder::set_fuel).
    pub fuel: Option<u64>,
    /// Proves the register allocation right, at a cost in time and arena that can be quadratic.
    /// Unstable.
    #[doc(hidden)]
    pub check_allocation: bool,
    /// Unless zero, seeds a choice of instructions that the baseline tier leaves to the DAG.
    /// Unstable.
    #[doc(hidden)]
    pub fallback_seed: u32,
    /// Has [`compile`](crate::compile) hand [`compile_baseline`](crate::compile_baseline) each
    /// function that it promises to take. Unstable.
    #[doc(hidden)]
    pub without_dag: bool,
    /// Unless zero, the most registers to allocate from each bank, apart from fixed ones. Unstable.
    #[doc(hidden)]
    pub register_limit: u8,
    /// Has [`optimize`](crate::optimize) stop after so many passes. Unstable.
    #[doc(hidden)]
    pub pass_limit: Option<u8>,
    /// Hears of each step. Unstable.
    #[doc(hidden)]
    pub observer: Option<&'t (dyn Fn(Event<'_>) + Sync)>,
}

impl Options<'_> {
    /// The defaults at `level`.
    pub fn new(level: Level) -> Self {
        Self {
            level,
            ..Self::default()
        }
    }
}

impl fmt::Debug for Options<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("level", &self.level)
            .field("relocation_model", &self.relocation_model)
            .field("fuel", &self.fuel)
            .finish_non_exhaustive()
    }
}

impl Options<'_> {
    #[doc(hidden)]
    #[inline]
    pub fn tell(&self, event: Event<'_>) {
        if INSPECTS && let Some(observer) = self.observer {
            observer(event);
        }
    }

    #[inline]
    #[doc(hidden)]
    pub fn end(&self, phase: Phase, region: Region<'_>) {
        if INSPECTS && let Some(observer) = self.observer {
            let (peak, kept) = region.end_phase();
            observer(Event::Ended { phase, peak, kept });
        }
    }
}
