//! A target of any kind that the library has.
//!
//! A trait object would link all that its table names, and so both tiers into every program. Each
//! entry point therefore makes only the trait object that it needs.

use dagling_targets::{Arena, BaselineTarget, Installer, Target};

#[derive(Clone, Copy)]
pub enum AnyTarget {
    #[cfg(feature = "x86")]
    X86(&'static dagling_targets::X86),
    #[cfg(feature = "aarch64")]
    AArch64(&'static dagling_targets::AArch64),
    #[cfg(feature = "hexagon")]
    Hexagon(&'static dagling_targets::Hexagon),
    #[cfg(feature = "riscv")]
    RiscV(&'static dagling_targets::RiscV),
    #[cfg(feature = "thumb")]
    Thumb(&'static dagling_targets::Thumb),
}

/// Evaluates `$body` with `$target` at its own type.
macro_rules! with_own_type {
    ($any:expr, |$target:ident| $body:expr) => {
        match $any {
            #[cfg(feature = "x86")]
            AnyTarget::X86($target) => $body,
            #[cfg(feature = "aarch64")]
            AnyTarget::AArch64($target) => $body,
            #[cfg(feature = "hexagon")]
            AnyTarget::Hexagon($target) => $body,
            #[cfg(feature = "riscv")]
            AnyTarget::RiscV($target) => $body,
            #[cfg(feature = "thumb")]
            AnyTarget::Thumb($target) => $body,
        }
    };
}

impl AnyTarget {
    pub fn for_both_tiers(self) -> &'static dyn Target {
        with_own_type!(self, |target| target)
    }

    pub fn for_baseline_tier(self) -> &'static dyn BaselineTarget {
        with_own_type!(self, |target| target)
    }

    pub fn installer(self, arena: &'static mut Arena<'_>) -> Installer<'static> {
        with_own_type!(self, |target| Installer::new(arena, target))
    }
}
