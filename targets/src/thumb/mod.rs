//! Thumb-2, as the Cortex-M processors with Armv7-M or Armv8-M Mainline have it.
//!
//! Everything is selected and encoded as instructions of 32 bits. `narrow.rs` then shortens each
//! that has a form of 16 bits. Most of those set the flags, which is harmless except between a
//! comparison and its reader, and there the core marks every instruction.
//!
//! Constants and addresses come from `movw` and `movt`. So the text has no data but for jump tables,
//! and the words that find thread-locals and entries of the GOT.

mod abi;
#[cfg(feature = "assembly")]
mod assembly;
mod atomics;
mod branches;
#[cfg(feature = "debug")]
mod debug_info;
mod encode;
mod encoding;
mod features;
mod frame;
#[cfg(dagling_host = "thumb")]
mod host;
mod legality;
mod lowering;
mod memory;
mod narrow;
mod predicates;
#[cfg(feature = "raw")]
mod primitives;
mod registers;
mod relocate;
mod sequences;
mod symbols;
mod tables;
mod writer;

include_rules! {
    "thumb",
    mod rules {
        use super::lowering::Special;
        use super::memory::Transfer;
        use super::registers::*;
        use super::sequences::Sequence::*;
    }
}

use core::fmt;

use crate::shared;
use dagling_core::dag::Hooks;
use dagling_core::dag::select::DagTarget;
use dagling_core::error::Result;
use dagling_core::mir::{Address, Anchor, ArgumentCursor, Location, RegClass, RegisterFile};
use dagling_core::target::features::reservations;
use dagling_core::target::legality::{Layout, Legality};
use dagling_core::target::patterns::RuleTable;
use dagling_core::target::templates::Templates;
use dagling_core::target::{Abi, Isa};
use dagling_core::{Error, Function, Param, Profile, RelocationModel, Target, Type, ensure};
use features::Features;

/// `EM_ARM`.
const ELF_MACHINE: u16 = 40;

/// The Thumb-2 target, little-endian.
///
/// Its features are those of LLVM, such as `+dsp,-fp64`, and a processor has its largest FPU unless
/// they say otherwise. Floats travel in general registers, or with `+hard-float-abi` in the FPU's.
#[derive(Clone)]
pub struct Thumb {
    legality: Legality,
}

impl Thumb {
    /// Armv7-M with no extension, which every processor of this target runs.
    pub const CORTEX_M3: Self = Self::of(Features(0), Profile::NONE);
    /// Armv7E-M with a single-precision FPU, and the hard-float ABI.
    pub const CORTEX_M4F: Self = Self::of(
        Features(features::DSP | features::FPV4 | features::HARD_ABI),
        Profile::NONE,
    );

    /// The processor named `cpu`, as `-mcpu` spells it, changed by `features`.
    pub fn new(cpu: &str, features: &str) -> Result<Self, Error> {
        Self::checked(
            Features(Self::CATALOG.parse(cpu, features)?),
            reservations(features, &registers::FILE)?,
        )
    }

    /// The same processor, with `profile` added to its own.
    pub fn with_profile(self, profile: Profile) -> Result<Self, Error> {
        Self::checked(self.features(), self.legality.profile | profile)
    }

    fn checked(mut features: Features, profile: Profile) -> Result<Self, Error> {
        const LACKING: Profile = Profile::LANDING_PADS
            .with(Profile::SHADOW_STACK)
            .with(Profile::KERNEL_EXTRAS);
        const OFFERED: Profile = Profile::COMMON
            .without(LACKING)
            .with(Profile::reserving_all(registers::SPARE));
        profile.check(OFFERED, &registers::FILE)?;
        if profile.has(Profile::GENERAL_REGISTERS) {
            features = features.without_floats();
        }
        Ok(Self::of(features.checked()?, profile))
    }

    /// No code uses a red zone, or float registers for integers, so the options that forbid those
    /// always hold.
    const fn of(features: Features, profile: Profile) -> Self {
        let mut legality = Legality::new(legality::description(features), features.0);
        legality.profile = profile.with(Profile::NONE.with_defaults());
        Self { legality }
    }

    #[inline]
    const fn features(&self) -> Features {
        Features(self.legality.features)
    }
}

impl Default for Thumb {
    fn default() -> Self {
        Self::CORTEX_M3
    }
}

impl fmt::Debug for Thumb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        shared::debug_target(f, "Thumb", &self.legality).finish()
    }
}

impl Target for Thumb {}

impl Isa for Thumb {
    fn legality(&self) -> &Legality {
        &self.legality
    }

    fn templates(&self) -> &'static Templates {
        &rules::templates::TABLE
    }

    fn elf_machine(&self) -> u16 {
        ELF_MACHINE | u16::from(self.features().has(features::HARD_ABI)) << 15
    }

    fn registers(&self) -> &'static RegisterFile {
        if self.features().has(features::SINGLE) {
            &registers::FILE
        } else {
            &registers::GENERAL_FILE
        }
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

    /// These are the modes of integers. An access to a float that has no such mode computes the
    /// address in the scratch register.
    fn fits_address(&self, address: &Address<()>, bytes: u32, _: RelocationModel) -> bool {
        match (address.anchor, address.base, address.index) {
            (Anchor::None, Some(()), None) => memory::OFFSETS.contains(&address.offset),
            (Anchor::None, Some(()), Some(())) => {
                bytes <= 4 && address.offset == 0 && address.shift <= memory::LONGEST_SHIFT
            }
            (Anchor::Block(_), None, None) => address.offset == 0,
            (anchor, None, None) => anchor.is_in_frame() && address.offset.unsigned_abs() < 1 << 29,
            _ => false,
        }
    }

    fn check_signatures(&self, function: &Function<'_>) -> Result {
        ensure!(
            !self.features().has(features::VECTORS) || !shared::passes_vectors(function),
            Unsupported,
            "the calling convention of MVE's vectors is not supported"
        );
        Ok(())
    }

    fn carrier(&self, cursor: &ArgumentCursor, param: Param, layout: Layout) -> Layout {
        abi::carrier(self.features(), cursor, param, layout)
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
        result: Param,
        layout: Layout,
        _: u32,
    ) -> Option<Location> {
        abi::locate_result(cursor, result, layout)
    }
}

impl DagTarget for Thumb {
    fn rules(&self) -> &'static RuleTable {
        &rules::TABLE
    }

    fn hooks(&self) -> &'static Hooks {
        &lowering::HOOKS
    }
}
