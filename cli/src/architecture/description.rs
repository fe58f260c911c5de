//! What the command needs to know about a target, apart from its object format.

use std::fmt;

use anyhow::Result;
use dagling_llvm::ArmVariant;
use dagling_targets::ir::GuardBase;
use dagling_targets::target::features::Catalog;
use dagling_targets::{Profile, RelocationModel, Target};

use super::elf::ElfDialect;

pub struct Description {
    /// The value of `-march`. With `_` in place of `-`, it must be one of `triple_names`.
    pub name: &'static str,
    /// The words that its triples start with.
    pub triple_names: &'static [&'static str],
    /// A word that its triples must contain, if it is one of several ABIs of a processor.
    pub environment: Option<&'static str>,
    pub usual_triple: &'static str,
    /// For a text that has no `target datalayout`.
    pub data_layout: &'static str,
    pub pointer_bits: u32,
    /// What its linkers expect unless they are told otherwise.
    pub usual_relocation_model: RelocationModel,
    /// The processors and features that the library knows.
    pub catalog: &'static Catalog,
    /// Every feature that LLVM 22 has for the target, whether dagling uses it or not.
    pub llvm_features: &'static str,
    /// Feature changes that select another ABI. They are refused here, to save flash in the
    /// library.
    pub other_abis: &'static [&'static str],
    /// `None` unless the triple leaves the ABI open.
    pub named_abis: Option<NamedAbis>,
    /// `None` unless it is 32-bit Arm, whose triples name a version and a float ABI.
    pub arm_platform: Option<ArmPlatform>,
    /// Lists the features for `-mcpu=native`, if the command itself runs on this architecture.
    pub host_features: Option<fn() -> String>,
    pub new_target: fn(Request<'_>) -> Result<Box<dyn Target>>,
    pub guard: GuardPlaces,
    /// `None` for WebAssembly, which has a format of its own.
    pub elf: Option<&'static ElfDialect>,
}

impl Description {
    /// Whether its triples serve both firmware and programs, so that only the IR can tell whether
    /// code must be position-independent.
    pub fn follows_pic_level(&self) -> bool {
        self.named_abis.is_some() || self.arm_platform.is_some()
    }

    pub(super) fn fits(&self, triple: &str) -> bool {
        let has_name = triple
            .split('-')
            .next()
            .is_some_and(|first| self.triple_names.contains(&first));
        has_name && self.environment.is_none_or(|word| triple.contains(word))
    }
}

/// The ABIs that `-target-abi` and the module flag of that name choose from. Each is also a feature
/// of the target.
#[derive(Clone, Copy)]
pub struct NamedAbis {
    pub names: &'static [&'static str],
    /// The ABI of a target whose legality has these feature bits.
    pub of_features: fn(u32) -> &'static str,
    /// The changes of features for a triple that names an operating system.
    pub under_operating_system: &'static str,
}

/// What a triple of 32-bit Arm implies.
#[derive(Clone, Copy)]
pub struct ArmPlatform {
    /// The convention, unless `-float-abi` names the other.
    pub variant: ArmVariant,
    /// The features of the least processor that has this triple and convention.
    pub features: fn(triple: &str, ArmVariant) -> String,
}

/// The processor and the options that a target is made for. It prints as the context of an error.
#[derive(Clone, Copy)]
pub struct Request<'r> {
    pub cpu: &'r str,
    /// Changes to the processor's features, such as `+a,-b`.
    pub features: &'r str,
    pub profile: Profile,
}

impl Request<'_> {
    /// The IR says what is forbidden, so the profile also permits all that a user program may do.
    pub(super) fn user_profile(self) -> Profile {
        self.profile | Profile::USER_SPACE
    }

    /// Boxes a target that takes no profile, unless one was asked for.
    pub(super) fn without_profile(self, target: impl Target + 'static) -> Result<Box<dyn Target>> {
        let target: Box<dyn Target> = Box::new(target);
        self.profile.check(Profile::NONE, target.registers())?;
        Ok(target)
    }
}

impl fmt::Display for Request<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let changes = self.features.trim_matches(',');
        let processor = (!self.cpu.is_empty()).then(|| format!("processor `{:.100}`", self.cpu));
        let features = (!changes.is_empty()).then(|| format!("features `{changes:.200}`"));
        let parts: Vec<_> = processor.into_iter().chain(features).collect();
        write!(f, "{} (see `dagling targets`)", parts.join(" with "))
    }
}

/// A register that points at the data of a thread, and the offset of the guard from it.
type ThreadSlot = (GuardBase, i32);

/// Where the guard of stack protectors can be, other than in a variable.
pub struct GuardPlaces {
    /// The registers that `"stack-protector-guard-reg"` may name, in lower case.
    pub registers: &'static [(&'static str, GuardBase)],
    /// Where the platform of `triple` keeps the guard, if that is among the data of each thread.
    pub of_platform: fn(triple: &str, is_kernel: bool) -> Option<ThreadSlot>,
    /// What the module flag `tls` means on any other platform.
    pub fallback: Option<ThreadSlot>,
}

impl GuardPlaces {
    pub(super) const NONE: Self = Self {
        registers: &[],
        of_platform: |_, _| None,
        fallback: None,
    };
}
