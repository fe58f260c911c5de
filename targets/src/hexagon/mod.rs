//! Hexagon, v66 and later, with HVX.

mod abi;
#[cfg(feature = "assembly")]
mod assembly;
mod branches;
#[cfg(feature = "debug")]
mod debug_info;
mod duplex;
mod encode;
mod encoding;
mod features;
mod frame;
mod legality;
mod loops;
mod lowering;
mod memory;
mod packet;
mod predicates;
#[cfg(feature = "raw")]
mod primitives;
mod registers;
mod relocate;
mod schedule;
mod sequences;
mod units;
#[cfg(feature = "simd")]
mod vector;
mod writer;

include_rules! {
    "hexagon",
    mod rules {
        use super::memory::Transfer;
        use super::registers::*;
        use super::sequences::Sequence;
        use super::units::Unit::*;
        #[cfg(feature = "simd")]
        use super::vector::Special;
    }
}

use core::fmt;

use crate::shared;
use dagling_core::dag::Hooks;
use dagling_core::dag::select::DagTarget;
use dagling_core::error::Result;
use dagling_core::mir::{Address, Anchor, ArgumentCursor, Location, RegClass, RegisterFile};
use dagling_core::target::legality::{Layout, Legality};
use dagling_core::target::patterns::RuleTable;
use dagling_core::target::templates::Templates;
use dagling_core::target::{Abi, Isa};
use dagling_core::{Error, Function, Param, Profile, RelocationModel, Target, Type, ensure};

/// The Hexagon target. The default is the baseline processor: v66 without HVX.
#[derive(Clone)]
pub struct Hexagon {
    legality: Legality,
    /// The ABI is that of `hexagon-unknown-linux-musl`.
    is_musl: bool,
}

impl Hexagon {
    /// The baseline processor: v66 without HVX, with the ABI of `hexagon-unknown-elf`.
    pub const BASELINE: Self = Self::with(0, false);

    /// The processor named `cpu`, as `-mcpu` spells it, changed by `features`, such as
    /// `+hvxv66,+hvx-length128b`. It has the ABI of `hexagon-unknown-elf`.
    pub fn new(cpu: &str, features: &str) -> Result<Self, Error> {
        Ok(Self::with(features::parse(cpu, features)?, false))
    }

    /// The same processor with the ABI of `hexagon-unknown-linux-musl`, which passes variadic
    /// arguments in registers.
    pub const fn for_musl(self) -> Self {
        let mut musl = Self::with(self.legality.features, true);
        musl.legality.profile = self.legality.profile;
        musl
    }

    /// The same processor, with `profile` added to its own. Only the options for stack protectors
    /// are offered, and reserving `r16` to `r26`.
    pub fn with_profile(mut self, profile: Profile) -> Result<Self, Error> {
        const OFFERED: Profile =
            Profile::STACK_PROTECTORS.with(Profile::reserving_all(registers::SPARE));
        profile.check(OFFERED, &registers::FILE)?;
        self.legality.profile = self.legality.profile | profile;
        Ok(self)
    }

    const fn with(features: u32, is_musl: bool) -> Self {
        let is_short = features & features::SHORT_VECTORS != 0;
        Self {
            legality: Legality::new(
                &legality::DESCRIPTIONS[is_musl as usize][is_short as usize],
                features | if is_musl { features::MUSL } else { 0 },
            ),
            is_musl,
        }
    }
}

impl Default for Hexagon {
    fn default() -> Self {
        Self::BASELINE
    }
}

impl fmt::Debug for Hexagon {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        shared::debug_target(f, "Hexagon", &self.legality)
            .field("is_musl", &self.is_musl)
            .finish()
    }
}

impl Target for Hexagon {}

impl Isa for Hexagon {
    fn legality(&self) -> &Legality {
        &self.legality
    }

    fn templates(&self) -> &'static Templates {
        &rules::templates::TABLE
    }

    fn elf_machine(&self) -> u16 {
        const EM_HEXAGON: u16 = 164;
        EM_HEXAGON
    }

    fn registers(&self) -> &'static RegisterFile {
        &registers::FILE
    }

    fn abi(&self) -> &'static Abi {
        &abi::ABI
    }

    #[cfg(feature = "debug")]
    fn debug_info(&self) -> Option<&dyn dagling_core::target::DebugInfo> {
        Some(self)
    }

    #[cfg(feature = "raw")]
    fn primitives(&self) -> Option<&dyn dagling_core::target::Primitives> {
        Some(self)
    }

    fn class_of(&self, ty: Type) -> RegClass {
        registers::class_of(ty)
    }

    /// An extender gives a scalar access any offset. A vector's goes through a scratch register if
    /// it must.
    fn fits_address(&self, address: &Address<()>, bytes: u32, model: RelocationModel) -> bool {
        let is_scalar = bytes <= 8;
        match (address.anchor, address.base, address.index) {
            (Anchor::None, Some(()), None) => true,
            (Anchor::None, Some(()), Some(())) => {
                is_scalar && address.offset == 0 && address.shift <= 3
            }
            (Anchor::Symbol(_), Some(()), Some(())) => false,
            (Anchor::Symbol(_), ..) => {
                is_scalar && model == RelocationModel::Static && address.shift <= 3
            }
            (Anchor::Block(_), None, None) => address.offset == 0,
            (anchor, None, None) => anchor.is_in_frame(),
            _ => false,
        }
    }

    fn check_signatures(&self, function: &Function<'_>) -> Result {
        ensure!(
            !function.attributes().probe_stack,
            Unsupported,
            "Hexagon has no stack probes"
        );
        let has_vectors = || {
            function.signatures().any(|each| {
                each.params
                    .iter()
                    .chain(each.results)
                    .any(|param| param.ty().lanes() >= 16)
            })
        };
        let lacks_hvx = !cfg!(feature = "simd") && self.legality.features & features::HVX != 0;
        ensure!(
            !lacks_hvx || !has_vectors(),
            Unsupported,
            "passing HVX vectors needs the `simd` feature"
        );
        Ok(())
    }

    fn locate_param(
        &self,
        cursor: &mut ArgumentCursor,
        param: Param,
        layout: Layout,
        part: u32,
    ) -> Result<Location> {
        abi::locate_param(cursor, param, layout, part, self.is_musl)
    }

    fn locate_result(
        &self,
        cursor: &mut ArgumentCursor,
        _result: Param,
        layout: Layout,
        part: u32,
    ) -> Option<Location> {
        abi::locate_result(cursor, layout, part)
    }
}

impl DagTarget for Hexagon {
    fn rules(&self) -> &'static RuleTable {
        &rules::TABLE
    }

    fn hooks(&self) -> &'static Hooks {
        &lowering::HOOKS
    }
}
