//! WebAssembly, with 32-bit memory and the C ABI of its tool conventions.
//!
//! It shares selection with the other targets. On machine IR it then has passes of its own:
//! `stackify` orders the instructions as trees, `colouring` gives a local to each value that is not
//! on the operand stack, and `emit` writes the result. `baseline` does without machine IR. Either
//! way `scopes` nests the control flow, and a `body` takes the bytes.

mod abi;
#[cfg(feature = "assembly")]
pub mod assembly;
mod baseline;
mod body;
mod bytes;
mod coalesce;
mod colouring;
mod control;
mod edges;
mod emit;
mod encode;
mod encoding;
mod exceptions;
mod features;
mod frame;
mod legality;
mod locals;
mod long_jumps;
mod lowering;
mod module;
mod predicates;
mod references;
mod registers;
mod roles;
mod scopes;
mod spills;
mod stackify;
#[cfg(feature = "simd")]
mod vector;

include_rules! {
    "wasm",
    mod rules {
        use super::encoding::Sequence::*;
        #[cfg(feature = "simd")]
        use super::vector::Special;
    }
}

use core::fmt;

use crate::shared;
pub use bytes::padded;
use dagling_core::arena::Region;
use dagling_core::dag::Hooks;
use dagling_core::dag::select::{DagTarget, OperandStack};
use dagling_core::error::Result;
use dagling_core::mir::{
    Address, Anchor, ArgumentCursor, Location, MachineFunction, RegClass, RegisterFile,
};
use dagling_core::target::legality::{Layout, Legality};
use dagling_core::target::patterns::RuleTable;
use dagling_core::target::templates::Templates;
use dagling_core::target::{Abi, Isa, LatePasses};
use dagling_core::{
    Code, Error, Function, Options, Param, Phase, Profile, RelocationModel, Signature, Target, Type,
};
pub use module::WasmModule;
pub use references::{TAG_TYPE, Use, function_type};
pub use registers::type_named;

/// The WebAssembly target. The default is what LLVM calls `generic`: WebAssembly 2.0 without SIMD.
///
/// The text of its [`Code`] is the body of a function, which a [`WasmModule`] turns into something
/// that runs.
#[derive(Clone)]
pub struct Wasm {
    legality: Legality,
}

impl Wasm {
    /// The first version of WebAssembly, which every engine runs.
    pub const MVP: Self = Self::with_features(0);

    /// The level named `cpu`, as `-mcpu` spells it, changed by `features`, such as
    /// `+simd128,-sign-ext`.
    pub fn new(cpu: &str, features: &str) -> Result<Self, Error> {
        features::CATALOG
            .parse(cpu, features)
            .map(Self::with_features)
    }

    /// The same level, with `profile` added to its own. Only the options for stack protectors are
    /// offered, and the guard must be [provided](WasmModule::provide).
    pub fn with_profile(mut self, profile: Profile) -> Result<Self, Error> {
        profile.check(Profile::STACK_PROTECTORS, &registers::FILE)?;
        self.legality.profile = self.legality.profile | profile;
        Ok(self)
    }

    const fn with_features(features: u32) -> Self {
        let description = if features & features::ATOMICS != 0 {
            &legality::THREADED
        } else {
            &legality::DESCRIPTION
        };
        Self {
            legality: Legality::new(description, features),
        }
    }

    fn has(&self, feature: u32) -> bool {
        self.legality.features & feature == feature
    }
}

#[doc(hidden)]
impl Wasm {
    /// The names of the features that are on.
    pub fn feature_names(&self) -> impl Iterator<Item = &'static str> {
        let on = features::CATALOG
            .features
            .iter()
            .filter(|(_, bit, _)| self.has(*bit));
        on.map(|&(name, ..)| name)
    }

    pub fn has_feature(&self, name: &str) -> bool {
        self.feature_names().any(|each| each == name)
    }

    /// Gives `write` the bytes of the function type for `signature`.
    pub fn write_type(
        &self,
        signature: &Signature<'_>,
        write: &mut dyn FnMut(u8),
    ) -> Result<(), Error> {
        abi::write_type(self, signature, write).map_err(|fault| fault.during(Phase::Emit))
    }

    /// Whether a global, or an entry of a table, can have the type `ty`.
    pub fn can_hold(&self, ty: Type) -> bool {
        self.legality.is_legal_type(ty.without_pointers(Type::I32))
    }
}

impl Default for Wasm {
    fn default() -> Self {
        Self::with_features(features::GENERIC)
    }
}

impl fmt::Debug for Wasm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        shared::debug_target(f, "Wasm", &self.legality).finish()
    }
}

impl Target for Wasm {}

impl LatePasses for Wasm {
    fn finish<'o>(
        &self,
        function: &mut MachineFunction<'_>,
        options: &Options<'_>,
        region: Region<'_>,
        output: &'o mut [u8],
    ) -> Result<Code<'o>, Error> {
        emit::run(function, self, options, region, output)
    }
}

impl Isa for Wasm {
    fn legality(&self) -> &Legality {
        &self.legality
    }

    fn templates(&self) -> &'static Templates {
        &rules::templates::TABLE
    }

    fn registers(&self) -> &'static RegisterFile {
        &registers::FILE
    }

    fn abi(&self) -> &'static Abi {
        &abi::ABI
    }

    fn class_of(&self, ty: Type) -> RegClass {
        registers::class_of(ty)
    }

    /// An offset is unsigned.
    fn fits_address(&self, address: &Address<()>, _bytes: u32, model: RelocationModel) -> bool {
        let is_possible = match (address.anchor, address.base, address.index) {
            (Anchor::None, Some(()), None) | (Anchor::Slot(_), None, None) => true,
            // A linker drops the offset from a weak symbol that is absent.
            (Anchor::Symbol(symbol), None, None) => {
                model == RelocationModel::Static && (!symbol.is_weak() || address.offset == 0)
            }
            _ => false,
        };
        is_possible && address.offset >= 0
    }

    fn check_signatures(&self, function: &Function<'_>) -> Result {
        dagling_core::ensure!(
            !function.has_landing_pads() || function.has_funclets(),
            Unsupported,
            "WebAssembly has no unwinder for `landingpad`; use `-fwasm-exceptions`"
        );
        abi::check(self, function)
    }

    fn locate_param(
        &self,
        cursor: &mut ArgumentCursor,
        param: Param,
        layout: Layout,
        part: u32,
    ) -> Result<Location> {
        abi::locate_param(cursor, param, layout, part)
    }

    fn locate_result(
        &self,
        cursor: &mut ArgumentCursor,
        _: Param,
        _: Layout,
        _part: u32,
    ) -> Option<Location> {
        cursor
            .take(0, abi::most_results(self))
            .map(|_| abi::OPERAND)
    }
}

impl DagTarget for Wasm {
    fn rules(&self) -> &'static RuleTable {
        &rules::TABLE
    }

    fn hooks(&self) -> &'static Hooks {
        &lowering::HOOKS
    }

    fn operand_stack(&self) -> Option<&'static OperandStack> {
        Some(&abi::OPERAND_STACKS[usize::from(self.has(features::TAIL_CALL))])
    }
}
