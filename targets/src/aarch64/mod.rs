//! AArch64 with AAPCS64.

mod abi;
#[cfg(feature = "assembly")]
mod assembly;
mod atomics;
mod branches;
#[cfg(feature = "debug")]
mod debug_info;
mod encode;
mod encoding;
#[cfg(feature = "intrinsics")]
mod extension;
mod features;
mod frame;
mod immediates;
#[cfg(feature = "intrinsics")]
mod intrinsics;
mod jump_tables;
mod legality;
mod lowering;
mod memory;
mod predicates;
#[cfg(feature = "raw")]
mod primitives;
mod registers;
mod relocate;
mod sequences;
mod thread_locals;
#[cfg(feature = "simd")]
mod vector;
mod writer;

include_rules! {
    "aarch64",
    mod rules {
        #[cfg(feature = "intrinsics")]
        use super::{extension, intrinsics::*};
        use super::lowering::Special;
        use super::memory::Transfer;
        use super::registers::*;
        #[cfg(feature = "simd")]
        use super::sequences::LaneUse;
        use super::sequences::Sequence::*;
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
use dagling_core::{Error, Param, Profile, RelocationModel, Target, Type, ensure};

/// `EM_AARCH64`.
const ELF_MACHINE: u16 = 183;

/// The AArch64 target, little-endian. The default is the baseline processor: Armv8.0-A with NEON.
///
/// Its code uses vector registers for integer work only with [`Profile::IMPLICIT_FLOAT`].
#[derive(Clone)]
pub struct AArch64 {
    legality: Legality,
    /// The options that were asked for. The legality has these and the defaults.
    asked: Profile,
}

impl AArch64 {
    /// The baseline processor: Armv8.0-A with NEON.
    pub const BASELINE: Self = Self::of(features::BASELINE, Profile::NONE);

    /// The baseline processor with [`Profile::KERNEL`]. That includes signing, and strict
    /// alignment, so that its code also runs with the MMU off. A processor without pads or signing
    /// takes those for no-ops.
    pub const KERNEL: Self = Self::of(features::BASELINE, Profile::KERNEL);

    /// The processor named `cpu`, as `-mcpu` spells it, changed by `features`, such as
    /// `+lse,+strict-align`.
    pub fn new(cpu: &str, features: &str) -> Result<Self, Error> {
        let (bits, profile) = features::parse(cpu, features)?;
        with_extensions!(
            Self::checked(bits, profile),
            extension::parse(cpu, features)
        )
    }

    /// The same processor, with `profile` added to its own.
    pub fn with_profile(self, profile: Profile) -> Result<Self, Error> {
        with_extensions!(
            Self::checked(self.legality.features, self.asked | profile),
            self.legality.extensions
        )
    }

    fn checked(features: u32, profile: Profile) -> Result<Self, Error> {
        const OFFERED: Profile = Profile::COMMON
            .with(Profile::reserving_all(registers::SPARE))
            .with(Profile::SIGNING)
            .with(Profile::B_KEY);
        profile
            .check(OFFERED, &registers::FILE)
            .map(|()| Self::of(features, profile))
    }

    const fn of(mut features: u32, asked: Profile) -> Self {
        let mut profile = asked.with_defaults();
        if profile.has(Profile::KERNEL_EXTRAS) {
            profile = profile.with(Profile::SIGN_NON_LEAF);
            features |= features::STRICT_ALIGN;
        }
        features |= features::IMPLICIT_NEON;
        features &= !if profile.has(Profile::GENERAL_REGISTERS) {
            features::BASELINE
        } else {
            0
        };
        features &= !if profile.has(Profile::NO_IMPLICIT_FLOAT) {
            features::IMPLICIT_NEON
        } else {
            0
        };
        let is_strict = features & features::STRICT_ALIGN != 0;
        let mut legality = Legality::new(
            if is_strict {
                &legality::STRICT
            } else {
                &legality::DESCRIPTION
            },
            features,
        );
        legality.profile = profile;
        Self { legality, asked }
    }

    fn has_vectors(&self) -> bool {
        self.legality.features & features::FLOAT_UNIT != 0
    }
}

impl Default for AArch64 {
    fn default() -> Self {
        Self::BASELINE
    }
}

impl fmt::Debug for AArch64 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        shared::debug_target(f, "AArch64", &self.legality).finish()
    }
}

impl Target for AArch64 {}

impl Isa for AArch64 {
    fn legality(&self) -> &Legality {
        &self.legality
    }

    fn templates(&self) -> &'static Templates {
        &rules::templates::TABLE
    }

    fn elf_machine(&self) -> u16 {
        ELF_MACHINE
    }

    fn registers(&self) -> &'static RegisterFile {
        &registers::FILE
    }

    fn abi(&self) -> &'static Abi {
        if self.has_vectors() {
            &abi::ABI
        } else {
            &abi::SOFT_FLOAT
        }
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

    /// An offset that no access holds is added to a scratch register first, which costs what a
    /// separate addition would.
    fn fits_address(&self, address: &Address<()>, bytes: u32, _model: RelocationModel) -> bool {
        match (address.anchor, address.base, address.index) {
            (Anchor::None, Some(()), Some(())) => {
                address.offset == 0 && [1, bytes].contains(&(1 << address.shift))
            }
            (Anchor::None, Some(()), None) => {
                (-256..4096).contains(&address.offset)
                    || memory::scaled(address.offset, bytes).is_some()
            }
            (Anchor::Block(_), None, None) => address.offset == 0,
            (anchor, None, None) => anchor.is_in_frame() && address.offset.unsigned_abs() < 1 << 29,
            _ => false,
        }
    }

    fn returns_vectors(&self) -> bool {
        cfg!(feature = "simd") || !self.has_vectors()
    }

    fn locate_param(
        &self,
        cursor: &mut ArgumentCursor,
        param: Param,
        layout: Layout,
        part: u32,
    ) -> Result<Location> {
        ensure!(
            !param.ty().is_vector() || self.returns_vectors(),
            Unsupported,
            "vector parameters need the `simd` feature"
        );
        abi::locate_param(cursor, param, layout, part, self.has_vectors())
    }

    fn locate_result(
        &self,
        cursor: &mut ArgumentCursor,
        result: Param,
        layout: Layout,
        _: u32,
    ) -> Option<Location> {
        abi::locate_result(cursor, result, layout, self.has_vectors())
    }
}

impl DagTarget for AArch64 {
    fn rules(&self) -> &'static RuleTable {
        &rules::TABLE
    }

    fn hooks(&self) -> &'static Hooks {
        &lowering::HOOKS
    }
}
