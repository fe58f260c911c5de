//! A whole target: all the contracts that the layers below ask of one.
//!
//! A program links all that the table of a trait object names. So [`BaselineTarget`] is no part of
//! [`Target`], and neither names what only the other needs.

use crate::arena::Region;
use crate::baseline::{Alone, BaselineMachine, Context, Outcome, WithDag};
use crate::dag::select::DagTarget;
use crate::error::Result;
use crate::ir::Intrinsic;
#[cfg(feature = "raw")]
use crate::ir::raw::Register;
use crate::support::INSPECTS;
use crate::target::{Isa, LatePasses};

/// A processor and its ABI. Only dagling's own targets implement it.
pub trait Target: DagTarget + LatePasses + FastTier + Sync {
    /// The operation that LLVM IR calls `name`, such as `llvm.wasm.swizzle`, if it is one of this
    /// target's own.
    fn intrinsic(&self, name: &str) -> Option<&'static Intrinsic> {
        Intrinsic::named(self.rules().intrinsics, name.as_bytes())
    }

    /// The register that the target's assembly calls `name`, such as `r14`, `x28`, `v8` or `xmm0`.
    /// General registers go by the name of their whole width, and those of RISC-V as `x10` and `f10`.
    #[cfg(feature = "raw")]
    fn register(&self, name: &str) -> Option<Register> {
        let banks = self.registers().names.iter();
        banks
            .zip([Register::general, Register::vector])
            .find_map(|(names, register)| {
                let number = names
                    .split_ascii_whitespace()
                    .position(|each| each == name)?;
                Some(register(number as u8))
            })
    }
}

/// A target, for [`compile_baseline`](crate::compile_baseline). All of dagling's targets implement
/// it.
pub trait BaselineTarget: Isa + Sync {
    #[doc(hidden)]
    fn baseline_alone(
        &self,
        cx: &Context<'_>,
        region: Region<'_>,
        outcome: &mut Outcome<'_>,
    ) -> Result;
}

impl<T: BaselineMachine + Sync> BaselineTarget for T {
    fn baseline_alone(
        &self,
        cx: &Context<'_>,
        region: Region<'_>,
        outcome: &mut Outcome<'_>,
    ) -> Result {
        self.run::<Alone>(cx, region, outcome)
    }
}

/// The baseline tier as [`compile`](crate::compile) runs it.
#[doc(hidden)]
pub trait FastTier {
    fn baseline_with_dag(
        &self,
        cx: &Context<'_>,
        region: Region<'_>,
        outcome: &mut Outcome<'_>,
    ) -> Result;

    /// The same target for the other entry point, in a build with the `inspect` feature.
    fn without_dag(&self) -> Option<&dyn BaselineTarget>;
}

impl<T: BaselineMachine + Sync> FastTier for T {
    fn baseline_with_dag(
        &self,
        cx: &Context<'_>,
        region: Region<'_>,
        outcome: &mut Outcome<'_>,
    ) -> Result {
        self.run::<WithDag>(cx, region, outcome)
    }

    fn without_dag(&self) -> Option<&dyn BaselineTarget> {
        if INSPECTS { Some(self) } else { None }
    }
}
