//! x86-64, with the System V ABI.

use anyhow::{Context, Result};
use dagling_targets::ir::GuardBase;
use dagling_targets::{Profile, RelocationModel, Target, X86};
use object::elf;

use super::description::{Description, GuardPlaces, Request};
use super::elf::{ElfDialect, Hardening, Syntax, WordRelocations};

pub static DESCRIPTION: Description = Description {
    name: "x86-64",
    triple_names: &["x86_64", "amd64"],
    environment: None,
    usual_triple: "x86_64-unknown-linux-gnu",
    data_layout: "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128",
    pointer_bits: 64,
    usual_relocation_model: RelocationModel::Pic,
    catalog: X86::CATALOG,
    llvm_features: include_str!("x86-64.txt"),
    other_abis: &["+x32", "+16bit-mode", "+32bit-mode", "-64bit", "-64bit-mode"],
    #[cfg(target_arch = "x86_64")]
    named_abis: None,
    arm_platform: None,
    host_features: Some(host_features),
    #[cfg(not(target_arch = "x86_64"))]
    host_features: None,
    new_target,
    guard: GuardPlaces {
        registers: &[("fs", GuardBase::Fs), ("gs", GuardBase::Gs)],
        of_platform: guard_of_platform,
        fallback: Some((GuardBase::Fs, GLIBC_GUARD_OFFSET)),
    },
    elf: Some(&ELF),
};

static ELF: ElfDialect = ElfDialect {
    machine: elf::EM_X86_64,
    flags: |_| 0,
    absolute: WordRelocations { four_bytes: elf::R_X86_64_32, eight_bytes: Some(elf::R_X86_64_64) },
    relative: WordRelocations { four_bytes: elf::R_X86_64_PC32, eight_bytes: Some(elf::R_X86_64_PC64) },
    to_function: elf::R_X86_64_PLT32,
    plain_addresses_in_code: &[elf::R_X86_64_32S],
    split: None,
    encode_distance,
    filler: INT3,
    instruction_symbol: None,
    arm: None,
    shortest_instructions: "",
    hardening: Some(Hardening {
        property: elf::GNU_PROPERTY_X86_FEATURE_1_AND,
        bits: &[Profile::LANDING_PADS, Profile::SHADOW_STACK],
    }),
    attributes: None,
    installer_target: &X86::BASELINE,
    inline: &super::inline::x86::DIALECT,
    syntax: Syntax {
        print: X86::print,
        comment: "#",
        assembler_flags: |_| String::new(),
        preamble: "",
        around_inline: [""; 2],
        fixed_offset_macros: "",
        has_bare_registers: false,
        to_function: ["", "@PLT", ""],
    },
};

const INT3: u8 = 0xCC;
const GLIBC_GUARD_OFFSET: i32 = 0x28;

fn new_target(request: Request<'_>) -> Result<Box<dyn Target>> {
    let target = X86::new(request.cpu, request.features).with_context(|| request.to_string())?;
    Ok(Box::new(target.with_profile(request.user_profile())?))
}

fn guard_of_platform(triple: &str, is_kernel: bool) -> Option<(GuardBase, i32)> {
    let segment = if is_kernel { GuardBase::Gs } else { GuardBase::Fs };
    if triple.contains("fuchsia") {
        return Some((segment, 0x10));
    }
    ["linux", "kfreebsd", "hurd"].iter().any(|os| triple.contains(os)).then_some((segment, GLIBC_GUARD_OFFSET))
}

fn encode_distance(kind: u32, distance: i128) -> Option<u32> {
    let is_distance = matches!(kind, elf::R_X86_64_PC32 | elf::R_X86_64_PLT32);
    i32::try_from(distance).ok().filter(|_| is_distance).map(i32::cast_unsigned)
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
        "sse3" "+sse3" "aes" "+aes" "pclmulqdq" "+pclmul" "sha" "+sha" "xsave" "+xsave" "xsaveopt" "+xsaveopt"
        "xsavec" "+xsavec" "xsaves" "+xsaves" "rdrand" "+rdrnd" "rdseed" "+rdseed"
    );
    features.into_iter().flatten().collect::<Vec<_>>().join(",")
}
