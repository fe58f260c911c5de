//! What the command needs to know about each target.

use anyhow::{Context, Result};
use dagling_targets::text::{Contents, Module};
use dagling_targets::{AArch64, Hexagon, Profile, RelocationModel, Target, Wasm, X86};
use object::elf;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Architecture {
    #[default]
    X86,
    AArch64,
    Wasm,
    Hexagon,
    /// Its variadic calls differ.
    HexagonMusl,
}

/// How an architecture's ELF objects are marked, and the relocation types of their data.
pub struct ElfDialect {
    /// The header's `e_machine`.
    pub machine: u16,
    /// The header's `e_flags`.
    pub flags: u32,
    /// For four bytes, and where addresses are that long, for eight.
    pub absolute: &'static [u32],
    pub relative: &'static [u32],
    /// Four bytes of distance to a function, or to a stub that leads to it.
    pub to_function: u32,
    /// Fills the space between functions with something that traps.
    pub filler: u8,
    /// The type of the property that says how the code is hardened, and what each of its bits stands for.
    pub hardening: (u32, &'static [Profile]),
}

impl ElfDialect {
    /// A loader turns a protection on only if every object of the program has its bit.
    pub fn hardening_bits(&self, module: &Module<'_>) -> u32 {
        let functions = module.globals.iter().filter(|global| matches!(global.contents, Contents::Function));
        let is_in_all = |option| {
            functions.clone().next().is_some() && functions.clone().all(|each| module.profile_of(each).has(option))
        };
        let is_claimed = |&option| module.flags.claims.has(option) || is_in_all(option);
        self.hardening.1.iter().rev().fold(0, |bits, option| bits << 1 | u32::from(is_claimed(option)))
    }
}

/// Words in a triple that mean another object format or ABI than the ones here.
const OTHER_ABIS: [&str; 11] =
    ["apple", "darwin", "macos", "windows", "win32", "mingw", "cygwin", "uefi", "x32", "ilp32", "pauthtest"];

impl Architecture {
    pub const ALL: [Self; 5] = [Self::X86, Self::AArch64, Self::Wasm, Self::Hexagon, Self::HexagonMusl];

    pub fn of_triple(triple: &str) -> Option<Self> {
        let architecture = match triple.split('-').next()? {
            "x86_64" | "amd64" => Self::X86,
            "aarch64" | "arm64" => Self::AArch64,
            "wasm32" => Self::Wasm,
            "hexagon" if triple.contains("musl") => Self::HexagonMusl,
            "hexagon" => Self::Hexagon,
            _ => return None,
        };
        (!OTHER_ABIS.iter().any(|abi| triple.contains(abi))).then_some(architecture)
    }

    pub fn usual_triple(self) -> &'static str {
        match self {
            Self::X86 => "x86_64-unknown-linux-gnu",
            Self::AArch64 => "aarch64-unknown-linux-gnu",
            Self::Wasm => "wasm32-unknown-unknown",
            Self::Hexagon => "hexagon-unknown-elf",
            Self::HexagonMusl => "hexagon-unknown-linux-musl",
        }
    }

    /// For a text that has none.
    pub fn data_layout(self) -> &'static str {
        match self {
            Self::X86 => "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128",
            Self::AArch64 => "e-m:e-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128",
            Self::Wasm => "e-m:e-p:32:32-p10:8:8-p20:8:8-i64:64-i128:128-n32:64-S128-ni:1:10:20",
            Self::Hexagon | Self::HexagonMusl => {
                "e-m:e-p:32:32:32-a:0-n16:32-i64:64:64-i32:32:32-i16:16:16-i1:8:8-f32:32:32-f64:64:64-v32:32:32-v64:64:64-\
                 v512:512:512-v1024:1024:1024-v2048:2048:2048"
            }
        }
    }

    pub fn pointer_bits(self) -> u32 {
        match self {
            Self::X86 | Self::AArch64 => 64,
            Self::Wasm | Self::Hexagon | Self::HexagonMusl => 32,
        }
    }

    /// What its linkers expect unless they are told otherwise.
    pub fn usual_relocation_model(self) -> RelocationModel {
        if self.pointer_bits() == 32 { RelocationModel::Static } else { RelocationModel::Pic }
    }

    pub fn target(self, cpu: &str, features: &str) -> Result<Box<dyn Target>> {
        self.target_with(cpu, features, Profile::NONE)
    }

    pub fn target_with(self, cpu: &str, features: &str, profile: Profile) -> Result<Box<dyn Target>> {
        fn boxed(target: impl Target + 'static) -> Box<dyn Target> {
            Box::new(target)
        }
        let processor = || crate::features::request(cpu, features);
        crate::features::check_abi(self, features)?;
        // The IR says what is forbidden, so everything else is permitted.
        let native = profile | Profile::USER_SPACE;
        let plain = match self {
            #[cfg(target_arch = "x86_64")]
            Self::X86 if cpu == "native" => {
                return self.target_with("", &format!("{},{features}", host_features()), profile);
            }
            Self::X86 => return Ok(boxed(X86::new(cpu, features).with_context(processor)?.with_profile(native)?)),
            Self::AArch64 => {
                return Ok(boxed(AArch64::new(cpu, features).with_context(processor)?.with_profile(native)?));
            }
            Self::Wasm => Wasm::new(cpu, features).map(boxed),
            Self::Hexagon => Hexagon::new(cpu, features).map(boxed),
            Self::HexagonMusl => Hexagon::new(cpu, features).map(Hexagon::for_musl).map(boxed),
        };
        let plain = plain.with_context(processor)?;
        profile.check(Profile::NONE, plain.registers())?;
        Ok(plain)
    }

    pub fn elf(self) -> &'static ElfDialect {
        const R_AARCH64_PLT32: u32 = 314;
        const R_HEX_32_PCREL: u32 = 31;
        match self {
            Self::X86 => &ElfDialect {
                machine: elf::EM_X86_64,
                flags: 0,
                absolute: &[elf::R_X86_64_32, elf::R_X86_64_64],
                relative: &[elf::R_X86_64_PC32, elf::R_X86_64_PC64],
                to_function: elf::R_X86_64_PLT32,
                filler: 0xCC,
                hardening: (elf::GNU_PROPERTY_X86_FEATURE_1_AND, &[Profile::LANDING_PADS, Profile::SHADOW_STACK]),
            },
            Self::AArch64 => &ElfDialect {
                machine: elf::EM_AARCH64,
                flags: 0,
                absolute: &[elf::R_AARCH64_ABS32, elf::R_AARCH64_ABS64],
                relative: &[elf::R_AARCH64_PREL32, elf::R_AARCH64_PREL64],
                to_function: R_AARCH64_PLT32,
                filler: 0,
                hardening: (
                    elf::GNU_PROPERTY_AARCH64_FEATURE_1_AND,
                    &[Profile::LANDING_PADS, Profile::SIGNING, Profile::SHADOW_STACK],
                ),
            },
            Self::Hexagon | Self::HexagonMusl => &ElfDialect {
                machine: elf::EM_HEXAGON,
                // The code runs on v66, and the linker marks a program with the newest of its parts.
                flags: 0x66,
                absolute: &[elf::R_HEX_32],
                relative: &[R_HEX_32_PCREL],
                to_function: R_HEX_32_PCREL,
                filler: 0,
                hardening: (0, &[]),
            },
            Self::Wasm => unreachable!("an image for WebAssembly has no ELF sections"),
        }
    }
}

/// The features of this processor that the target knows, as `-mattr` spells them.
#[cfg(target_arch = "x86_64")]
fn host_features() -> String {
    macro_rules! present {
        ($($name:tt $spelling:literal)*) => { [$(is_x86_feature_detected!($name).then_some($spelling)),*] };
    }
    let features = present!(
        "ssse3" "+ssse3" "sse4.1" "+sse4.1" "sse4.2" "+sse4.2" "avx" "+avx" "avx2" "+avx2" "fma" "+fma" "f16c" "+f16c"
        "popcnt" "+popcnt" "lzcnt" "+lzcnt" "bmi1" "+bmi" "bmi2" "+bmi2" "cmpxchg16b" "+cx16" "avx512f" "+avx512f"
    );
    features.into_iter().flatten().collect::<Vec<_>>().join(",")
}
