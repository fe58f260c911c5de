//! A whole target: all the contracts that the layers below ask of one.

use crate::dag::select::DagTarget;
use crate::ir::Intrinsic;
use crate::target::LatePasses;

/// A processor and its ABI. Only dagling's own targets implement it.
pub trait Target: DagTarget + LatePasses + Sync {
    /// The operation that LLVM IR calls `name`, such as `llvm.wasm.swizzle`, if it is one of this
    /// target's own.
    fn intrinsic(&self, name: &str) -> Option<&'static Intrinsic> {
        Intrinsic::named(self.rules().intrinsics, name.as_bytes())
    }
}
