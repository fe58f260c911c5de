//! RISC-V, with registers of 32 or 64 bits.
//!
//! The machine has no flags. A branch compares two registers, and a select is a branch around a
//! move.
//!
//! On RV64, **an `i32` in a register is always sign-extended**, as the instructions that end in `w`
//! leave it. So comparisons and bitwise operations serve both sizes, `SExt` is free, and `Trunc`
//! takes an instruction.
//!
//! Everything is selected and encoded as words of four bytes. `compress.rs` then shortens each word
//! that has a compressed form.

mod abi;
#[cfg(feature = "assembly")]
mod assembly;
mod atomics;
mod branches;
mod compress;
#[cfg(feature = "debug")]
mod debug_info;
mod encode;
mod encoding;
#[cfg(feature = "intrinsics")]
mod extension;
mod features;
mod frame;
mod jump_tables;
mod legality;
mod lowering;
mod predicates;
#[cfg(feature = "raw")]
mod primitives;
mod registers;
mod relocate;
mod sequences;
mod symbols;
mod writer;

include_rules! {
    "riscv",
    mod rules {
        #[cfg(feature = "intrinsics")]
        use super::extension;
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
use dagling_core::target::features::Catalog;
use dagling_core::target::legality::{Layout, Legality};
use dagling_core::target::patterns::RuleTable;
use dagling_core::target::templates::Templates;
use dagling_core::target::{Abi, Isa};
use dagling_core::{Error, Function, Param, Profile, RelocationModel, Target, Type, ensure};
use features::Features;

/// `EM_RISCV`.
const ELF_MACHINE: u16 = 243;

/// The RISC-V target, little-endian.
///
/// Its features are those of LLVM, such as `+m,+a,+c`, and the name of an ABI, such as `+ilp32f`.
/// Without one, the ABI is the one that uses the most of the processor's registers.
#[derive(Clone)]
pub struct RiscV {
    legality: Legality,
}

impl RiscV {
    /// RV32I with no extension, and the ABI `ilp32`.
    pub const RV32I: Self = Self::of(Features(features::RV32), Profile::NONE);
    /// RV32IMAC with Zifencei, and the ABI `ilp32`.
    pub const RV32IMAC: Self = Self::of(
        Features(features::RV32 | features::IMAC | features::ZIFENCEI),
        Profile::NONE,
    );
    /// RV64GC, and the ABI `lp64d`.
    pub const RV64GC: Self = Self::of(
        Features(features::RV64 | features::GC | features::DOUBLE_ABI),
        Profile::NONE,
    );

    /// The 32-bit processor named `cpu`, as `-mcpu` spells it, changed by `features`.
    pub fn rv32(cpu: &str, features: &str) -> Result<Self, Error> {
        Self::named(Self::RV32_CATALOG, features::RV32, cpu, features)
    }

    /// The 64-bit processor named `cpu`, as `-mcpu` spells it, changed by `features`.
    pub fn rv64(cpu: &str, features: &str) -> Result<Self, Error> {
        Self::named(Self::RV64_CATALOG, features::RV64, cpu, features)
    }

    /// The same processor, with `profile` added to its own.
    pub fn with_profile(self, profile: Profile) -> Result<Self, Error> {
        with_extensions!(
            Self::checked(self.features(), self.legality.profile | profile),
            self.legality.extensions
        )
    }

    fn named(catalog: &Catalog, width: u32, cpu: &str, changes: &str) -> Result<Self, Error> {
        let (features, profile) = features::parse(catalog, width, cpu, changes)?;
        with_extensions!(
            Self::checked(features, profile),
            extension::parse(cpu, changes)
        )
    }

    fn checked(mut features: Features, profile: Profile) -> Result<Self, Error> {
        const LACKING: Profile = Profile::LARGE_MODEL
            .with(Profile::LANDING_PADS)
            .with(Profile::SHADOW_STACK)
            .with(Profile::KERNEL_EXTRAS);
        const OFFERED: Profile = Profile::COMMON
            .without(LACKING)
            .with(Profile::MEDIUM_MODEL)
            .with(Profile::reserving_all(registers::SPARE));
        profile.check(OFFERED, registers::file(features))?;
        if profile.has(Profile::GENERAL_REGISTERS) {
            features = features.without_floats()?;
        }
        Ok(Self::of(features, profile))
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

impl Default for RiscV {
    fn default() -> Self {
        Self::RV32I
    }
}

impl fmt::Debug for RiscV {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        shared::debug_target(f, "RiscV", &self.legality).finish()
    }
}

impl Target for RiscV {}

impl Isa for RiscV {
    fn legality(&self) -> &Legality {
        &self.legality
    }

    fn templates(&self) -> &'static Templates {
        &rules::templates::TABLE
    }

    fn elf_machine(&self) -> u16 {
        ELF_MACHINE | u16::from(self.features().is_64_bit()) << 15
    }

    fn registers(&self) -> &'static RegisterFile {
        registers::file(self.features())
    }

    fn abi(&self) -> &'static Abi {
        abi::of(self.features())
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

    /// The upper part of an offset that no access holds is added to a scratch register first.
    fn fits_address(&self, address: &Address<()>, _bytes: u32, model: RelocationModel) -> bool {
        match (address.anchor, address.base, address.index) {
            (Anchor::None, Some(()), None) => address.offset.unsigned_abs() < 1 << 29,
            (Anchor::Block(_), None, None) => address.offset == 0,
            (Anchor::Symbol(_), None, None) => {
                symbols::is_absolute(model, self.legality.profile)
                    && symbols::is_near_offset(address.offset)
            }
            (anchor, None, None) => anchor.is_in_frame() && address.offset.unsigned_abs() < 1 << 29,
            _ => false,
        }
    }

    fn check_signatures(&self, function: &Function<'_>) -> Result {
        ensure!(
            !self.features().has(features::VECTORS) || !shared::passes_vectors(function),
            Unsupported,
            "the calling convention of the V extension is not supported"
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
        abi::locate_param(self.features(), cursor, param, layout, part)
    }

    fn locate_result(
        &self,
        cursor: &mut ArgumentCursor,
        result: Param,
        layout: Layout,
        _: u32,
    ) -> Option<Location> {
        abi::locate_result(cursor, layout)
            .filter(|_| !self.legality.is_passed_by_reference(result.ty()))
    }
}

impl DagTarget for RiscV {
    fn rules(&self) -> &'static RuleTable {
        &rules::TABLE
    }

    fn hooks(&self) -> &'static Hooks {
        &lowering::HOOKS
    }
}
