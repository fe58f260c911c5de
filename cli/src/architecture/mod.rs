//! The targets that the command knows.
//!
//! Triples, flags, objects and assembly all differ by target. Those differences are data: each
//! target has one file here with its [`Description`], and the rest of the command only reads that.
//! To add a target that uses ELF, write such a file and give it a line in the list below.

mod description;
mod elf;
pub mod inline;

use anyhow::{Result, bail};
use dagling_targets::{Profile, Target};
pub use description::{ArmPlatform, Description, GuardPlaces, Request};
pub use elf::{
    ArmExtensions, Attribute, BuildAttributes, ElfDialect, Hardening, Needs, Syntax,
    WordRelocations,
};

macro_rules! architectures {
    ($($module:ident: $($variant:ident = $description:ident),+;)+) => {
        $(mod $module;)+

        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Architecture {
            $($($variant,)+)+
        }

        impl Architecture {
            pub const ALL: [Self; [$($(Self::$variant,)+)+].len()] = [$($(Self::$variant,)+)+];

            pub fn description(self) -> &'static Description {
                match self {
                    $($(Self::$variant => &$module::$description,)+)+
                }
            }
        }
    };
}

// Each line has a file, and then a variant for each description in it.
architectures! {
    x86: X86 = DESCRIPTION;
    aarch64: AArch64 = DESCRIPTION;
    wasm: Wasm = DESCRIPTION;
    riscv: RiscV32 = RV32, RiscV64 = RV64;
    hexagon: Hexagon = BARE, HexagonMusl = MUSL;
    thumb: Thumb = SOFT, ThumbHardFloat = HARD;
}

/// Words in a triple that mean another object format or ABI than the ones here.
const OTHER_ABIS: [&str; 11] = [
    "apple",
    "darwin",
    "macos",
    "windows",
    "win32",
    "mingw",
    "cygwin",
    "uefi",
    "x32",
    "ilp32",
    "pauthtest",
];

impl Architecture {
    /// For a text that names no target, when the command line names none either.
    pub const DEFAULT: Self = Self::X86;

    /// If several descriptions fit `triple`, the last in the list is the most specific.
    pub fn of_triple(triple: &str) -> Option<Self> {
        if OTHER_ABIS.iter().any(|abi| triple.contains(abi)) {
            return None;
        }
        Self::ALL
            .into_iter()
            .rfind(|architecture| architecture.description().fits(triple))
    }

    /// The values of `-march`.
    pub fn names() -> Vec<&'static str> {
        let mut names = Self::ALL
            .map(|architecture| architecture.description().name)
            .to_vec();
        names.dedup();
        names
    }

    pub fn usual_triple(self) -> &'static str {
        self.description().usual_triple
    }

    pub fn data_layout(self) -> &'static str {
        self.description().data_layout
    }

    pub fn pointer_bits(self) -> u32 {
        self.description().pointer_bits
    }

    pub fn target(self, cpu: &str, features: &str) -> Result<Box<dyn Target>> {
        self.target_with(cpu, features, Profile::NONE)
    }

    pub fn target_with(
        self,
        cpu: &str,
        features: &str,
        profile: Profile,
    ) -> Result<Box<dyn Target>> {
        let description = self.description();
        if let Some(host_features) = description.host_features.filter(|_| cpu == "native") {
            return self.target_with("", &format!("{},{features}", host_features()), profile);
        }
        if let Some(change) = features
            .split(',')
            .find(|change| description.other_abis.contains(change))
        {
            bail!("the feature `{change}` changes the ABI, and is not supported");
        }
        (description.new_target)(Request {
            cpu,
            features,
            profile,
        })
    }
}
