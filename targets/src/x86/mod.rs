//! x86-64 with the System V ABI.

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
mod interrupts;
#[cfg(feature = "intrinsics")]
mod intrinsics;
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
mod thread_locals;
#[cfg(feature = "simd")]
mod vector;
mod windows;
mod writer;
mod x87;

include_rules! {
    "x86",
    mod rules {
        #[cfg(feature = "intrinsics")]
        use super::{extension, intrinsics::*};
        use super::lowering::Special;
        use super::registers::*;
        use super::sequences::Sequence::*;
    }
}

use core::fmt;

use crate::shared;
use dagling_core::dag::Hooks;
use dagling_core::dag::select::DagTarget;
use dagling_core::error::Result;
use dagling_core::ir::Extension;
use dagling_core::mir::{Address, Anchor, ArgumentCursor, Location, RegClass, RegisterFile};
use dagling_core::target::legality::{Layout, Legality};
use dagling_core::target::patterns::RuleTable;
use dagling_core::target::templates::Templates;
use dagling_core::target::{Abi, Isa};
use dagling_core::{
    Error, Function, Param, Phase, Profile, RelocationModel, Target, Type, ensure, fault,
};

/// `EM_X86_64`.
const ELF_MACHINE: u16 = 62;

/// The x86-64 target. The default is the baseline processor, with SSE2.
///
/// Its code uses the red zone only with [`Profile::RED_ZONE`], and vector registers for integer
/// work only with [`Profile::IMPLICIT_FLOAT`].
#[derive(Clone)]
pub struct X86 {
    legality: Legality,
    /// The options that were asked for. The legality has these and the defaults.
    asked: Profile,
}

impl X86 {
    /// The baseline processor, with SSE2.
    pub const BASELINE: Self = Self::of(features::BASELINE, Profile::NONE);

    /// The baseline processor with [`Profile::KERNEL`].
    pub const KERNEL: Self = Self::of(features::BASELINE, Profile::KERNEL);

    /// The processor named `cpu`, as `-mcpu` spells it, changed by `features`, such as
    /// `+avx2,-bmi`.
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
            .with(Profile::KERNEL_MODEL)
            .with(Profile::RETPOLINES)
            .with(Profile::RETURN_THUNK)
            .with(Profile::THUNK_PREFIX);
        profile.check(OFFERED, &registers::FILE)?;
        let has_own_retpoline =
            profile.has(Profile::RETPOLINE) && !profile.has(Profile::EXTERNAL_RETPOLINE);
        let conflict = if profile.has(Profile::KERNEL_MODEL) && profile.has(Profile::LARGE_MODEL) {
            fault!(Invalid, "the code model is both kernel and large")
        } else if has_own_retpoline && profile.has(Profile::SHADOW_STACK) {
            fault!(Invalid, "a retpoline in line would fault on a shadow stack")
        } else {
            return Ok(Self::of(features, profile));
        };
        Err(conflict.during(Phase::Build))
    }

    const fn of(mut features: u32, asked: Profile) -> Self {
        let profile = asked.with_defaults();
        features &= if profile.has(Profile::GENERAL_REGISTERS) {
            features::GENERAL_FEATURES
        } else {
            u32::MAX
        };
        features |= if profile.has(Profile::RETPOLINES) {
            features::THUNKS
        } else {
            0
        };
        features |= if profile.has(Profile::LARGE_MODEL) {
            features::FAR_SYMBOLS
        } else {
            0
        };
        let mut legality = Legality::new(
            if features & features::CX16 != 0 {
                &legality::WITH_CX16
            } else {
                &legality::DESCRIPTION
            },
            features,
        );
        legality.profile = profile;
        Self { legality, asked }
    }

    fn has(&self, feature: u32) -> bool {
        self.legality.features & feature != 0
    }
}

impl Default for X86 {
    fn default() -> Self {
        Self::BASELINE
    }
}

impl fmt::Debug for X86 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        shared::debug_target(f, "X86", &self.legality).finish()
    }
}

impl Target for X86 {}

impl Isa for X86 {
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

    fn fits_address(&self, address: &Address<()>, _bytes: u32, model: RelocationModel) -> bool {
        let is_alone = address.base.is_none() && address.index.is_none();
        match address.anchor {
            _ if address.index_extension != Extension::Any || address.shift > 3 => false,
            Anchor::None => true,
            anchor if anchor.is_in_frame() => {
                address.base.is_none() && address.offset.unsigned_abs() < 1 << 29
            }
            Anchor::Symbol(symbol) => {
                // In the kernel model, what lies before a symbol may be out of an absolute
                // address's reach.
                let is_absolute = model == RelocationModel::Static
                    && (address.offset >= 0 || !self.legality.profile.has(Profile::KERNEL_MODEL));
                predicates::is_direct(symbol, address.offset, model, self.legality.features)
                    && (is_alone || is_absolute && address.index.is_none())
            }
            _ => is_alone && address.offset == 0,
        }
    }

    fn check_signatures(&self, function: &Function<'_>) -> Result {
        let has_long_double = || function.has_type(|ty| ty.lane() == Type::F80);
        ensure!(
            self.has(features::X87) || !has_long_double(),
            Unsupported,
            "`x86_fp80` needs the x87 registers"
        );
        // LLVM would compute on the x87 stack, so there is no soft-float runtime to call.
        let lacks_floats = !self.has(features::SSE2) && self.has(features::X87);
        let has_floats = || function.has_type(|ty| ty.is_float());
        ensure!(
            !lacks_floats || !has_floats(),
            Unsupported,
            "with `-sse`, floats need `-x87` or `+soft-float`"
        );
        if dagling_core::support::CONVENTIONS {
            abi::check_scratch_is_free(function, self)?;
        }
        windows::check(function)?;
        if self.has(features::AVX512) {
            let is_own = function.attributes().extensions().owns_fast_calls;
            let mut shared = function
                .signatures()
                .filter(|each| !is_own || each.convention != dagling_core::Convention::Fast);
            shared.try_for_each(abi::check_with_avx512)
        } else {
            Ok(())
        }
    }

    fn returns_vectors(&self) -> bool {
        cfg!(feature = "simd") || !self.has(features::SSE2)
    }

    fn locate_param(
        &self,
        cursor: &mut ArgumentCursor,
        param: Param,
        layout: Layout,
        part: u32,
    ) -> Result<Location> {
        let has_place =
            cfg!(feature = "simd") || !param.ty().is_vector() || !self.has(features::SSE2);
        ensure!(
            has_place,
            Unsupported,
            "vector parameters need the `simd` feature"
        );
        abi::locate_param(cursor, param, layout, part)
    }

    fn locate_result(
        &self,
        cursor: &mut ArgumentCursor,
        result: Param,
        layout: Layout,
        part: u32,
    ) -> Option<Location> {
        abi::locate_result(cursor, result, layout, part, self.has(features::X87))
    }
}

impl DagTarget for X86 {
    fn rules(&self) -> &'static RuleTable {
        &rules::TABLE
    }

    fn hooks(&self) -> &'static Hooks {
        &lowering::HOOKS
    }
}
