//! A target of any kind that the library has.
//!
//! A trait object would link all that its table names, and so both tiers into every program. Each
//! entry point therefore makes only the trait object that it needs.

use dagling_targets::{Arena, BaselineTarget, Code, Error, Installer, Intrinsic, Symbol, Target};

use crate::status::Result;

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
    #[cfg(feature = "wasm")]
    Wasm(&'static dagling_targets::Wasm),
}

/// Evaluates `$body` with `$target` at its own type, or for WebAssembly `$on_wasm` if that is given.
macro_rules! with_own_type {
    ($any:expr, |$target:ident| $body:expr) => {
        with_own_type!($any, |$target| $body, $body)
    };
    ($any:expr, |$target:ident| $body:expr, $on_wasm:expr) => {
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
            #[cfg(feature = "wasm")]
            AnyTarget::Wasm($target) => $on_wasm,
        }
    };
}

impl AnyTarget {
    /// The bytes that the largest target takes: its legality, and a few words of its own.
    /// cbindgen:ignore
    pub const MOST_BYTES: usize = size_of::<dagling_targets::target::legality::Legality>() + 32;

    pub fn for_both_tiers(self) -> &'static dyn Target {
        with_own_type!(self, |target| target)
    }

    pub fn for_baseline_tier(self) -> &'static dyn BaselineTarget {
        with_own_type!(self, |target| target)
    }

    pub fn optimize<'a>(
        self,
        function: dagling_targets::Function<'a>,
        options: &dagling_targets::Options<'_>,
    ) -> Result<dagling_targets::Function<'a>, Error> {
        with_own_type!(self, |target| dagling_targets::optimize(
            function, target, options
        ))
    }

    pub fn intrinsic(self, name: &str) -> Option<&'static Intrinsic> {
        with_own_type!(self, |target| target.intrinsic(name))
    }

    #[cfg(feature = "raw")]
    pub fn register(self, name: &str) -> Option<dagling_targets::Register> {
        with_own_type!(self, |target| target.register(name))
    }

    /// The stored code at the front of `bytes`, and how many of them it takes.
    pub fn load(self, bytes: &[u8]) -> Result<(Code<'_>, usize), Error> {
        let (code, rest) = with_own_type!(self, |target| Code::from_bytes(bytes, target))?;
        Ok((code, bytes.len() - rest.len()))
    }

    #[allow(unused_variables, reason = "WebAssembly may be the only target")]
    pub fn installer(self, arena: &'static mut Arena<'_>) -> Result<Installer<'static>> {
        let not_native =
            crate::status::invalid("WebAssembly goes into a module, and not to an installer");
        with_own_type!(
            self,
            |target| Ok(Installer::new(arena, target)),
            Err(not_native)
        )
    }

    /// Without `first`, the cell is the caller's.
    #[allow(unused_variables, reason = "WebAssembly has no installer")]
    pub fn add_entry(
        self,
        installer: &mut Installer<'_>,
        entry: Symbol,
        cell: Symbol,
        first: Option<Symbol>,
    ) {
        with_own_type!(
            self,
            |target| match first {
                Some(first) => installer.redirectable(target, entry, cell, first),
                None => installer.jump_through(target, entry, cell),
            },
            ()
        )
    }
}
