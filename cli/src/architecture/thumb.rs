//! Thumb-2 for Cortex-M, with each variant of the procedure call standard.

use anyhow::{Context, Result};
use dagling_llvm::ArmVariant;
use dagling_targets::{RelocationModel, Target, Thumb};
use object::elf;

use super::description::{ArmPlatform, Description, GuardPlaces, Request};
use super::elf::{ArmExtensions, Attribute, BuildAttributes, ElfDialect, Needs, Syntax, WordRelocations};

pub static SOFT: Description = Description {
    name: "thumb",
    // The target itself explains that it lacks the last row.
    triple_names: &[
        "thumb", "thumbv7m", "thumbv7em", "thumbv8m.main", "thumbv8.1m.main",
        "armv7m", "armv7em", "armv8m.main", "armv8.1m.main",
        "thumbv6m", "thumbv8m.base", "armv6m", "armv8m.base",
    ],
    environment: None,
    usual_triple: "thumbv7m-none-eabi",
    data_layout: "e-m:e-p:32:32-Fi8-i64:64-v128:64:128-a:0:32-n32-S64",
    pointer_bits: 32,
    usual_relocation_model: RelocationModel::Static,
    catalog: Thumb::CATALOG,
    llvm_features: include_str!("thumb.txt"),
    other_abis: &["+big-endian-instructions"],
    named_abis: None,
    arm_platform: Some(ArmPlatform { variant: ArmVariant::Base, features: features_of_triple }),
    host_features: None,
    new_target,
    guard: GuardPlaces::NONE,
    elf: Some(&ELF),
};

pub static HARD: Description = Description {
    environment: Some("eabihf"),
    usual_triple: "thumbv7em-none-eabihf",
    arm_platform: Some(ArmPlatform { variant: ArmVariant::Vfp, features: features_of_triple }),
    guard: GuardPlaces::NONE,
    ..SOFT
};

static ELF: ElfDialect = ElfDialect {
    machine: elf::EM_ARM,
    // The flags for the float ABI are only for programs. A linker makes them from the attributes.
    flags: |_| elf::EF_ARM_EABI_VER5,
    absolute: WordRelocations { four_bytes: elf::R_ARM_ABS32, eight_bytes: None },
    relative: WordRelocations { four_bytes: elf::R_ARM_REL32, eight_bytes: None },
    to_function: elf::R_ARM_REL32,
    // An offset from a section would not fit in the sixteen bits of a `movw`.
    plain_addresses_in_code: &[],
    split: None,
    // Only the linker can add a veneer for a call that is out of reach.
    encode_distance: |_, _| None,
    filler: 0xDE,
    instruction_symbol: Some("$t"),
    arm: Some(ArmExtensions {
        with_addend: Thumb::with_addend,
        data_words: &[elf::R_ARM_GOT_PREL, elf::R_ARM_TLS_GD32, elf::R_ARM_TLS_IE32, elf::R_ARM_TLS_LE32],
        is_execute_only: |needs| Thumb::has_feature(needs.features, "execute-only"),
    }),
    shortest_instructions: "",
    hardening: None,
    attributes: Some(BuildAttributes { section: ".ARM.attributes", kind: elf::SHT_ARM_ATTRIBUTES, vendor: "aeabi", tags }),
    installer_target: &Thumb::CORTEX_M3,
    inline: &super::inline::thumb::DIALECT,
    syntax: Syntax {
        print: Thumb::print,
        comment: "@",
        assembler_flags,
        preamble: "\t.syntax\tunified\n\t.thumb\n",
        around_inline: [""; 2],
        fixed_offset_macros: "",
        has_bare_registers: true,
        to_function: ["", "-.", ""],
    },
};

fn new_target(request: Request<'_>) -> Result<Box<dyn Target>> {
    let target = Thumb::new(request.cpu, request.features).with_context(|| request.to_string())?;
    Ok(Box::new(target.with_profile(request.user_profile())?))
}

/// The version that `triple` names. The hard-float ABI also needs an FPU, so that is the least
/// which such a processor can have.
fn features_of_triple(triple: &str, variant: ArmVariant) -> String {
    let name = triple.split('-').next().unwrap_or(triple);
    let (version, fpu) = match name.split_once('v').map(|(_, version)| version) {
        Some("6m") => ("armv6-m", "vfp4d16sp"),
        Some("8m.base") => ("armv8-m.base", "vfp4d16sp"),
        Some("7em") => ("armv7e-m", "vfp4d16sp"),
        Some("8m.main") => ("armv8-m.main", "fp-armv8d16sp"),
        Some("8.1m.main") => ("armv8.1-m.main", "fp-armv8d16sp"),
        _ => ("armv7-m", "vfp4d16sp"),
    };
    let runtime = if triple.contains("-linux") { ",+sync-routines" } else { "" };
    match variant {
        ArmVariant::Base => format!("+{version}{runtime}"),
        ArmVariant::Vfp => format!("+{version},+{fpu}{runtime}"),
    }
}

/// The build attributes of "Addenda to the ABI for the Arm Architecture".
mod tag {
    pub const CPU_ARCH: u8 = 6;
    pub const CPU_ARCH_PROFILE: u8 = 7;
    pub const THUMB_ISA_USE: u8 = 9;
    pub const FP_ARCH: u8 = 10;
    pub const FP_DENORMAL: u8 = 20;
    pub const FP_NUMBER_MODEL: u8 = 23;
    pub const ALIGN_NEEDED: u8 = 24;
    pub const ALIGN_PRESERVED: u8 = 25;
    pub const HARD_FP_USE: u8 = 27;
    pub const VFP_ARGS: u8 = 28;
    pub const UNALIGNED_ACCESS: u8 = 34;
    pub const FP_16_BIT_FORMAT: u8 = 38;
    pub const DSP_EXTENSION: u8 = 46;
}

/// Features, each with its value for `tag::CPU_ARCH` and its name in LLVM. The first that is on
/// counts, and without any it is Armv7-M.
const VERSIONS: [(&str, u8, &str); 3] = [("v8.1m.main", 21, "armv8.1-m.main"), ("v8m.main", 17, "armv8-m.main"), ("dsp", 13, "armv7e-m")];
const ARMV7: u8 = 10;
/// The same for `tag::FP_ARCH`. Each has sixteen double registers.
const FPUS: [(&str, u8, &str); 3] = [("fp-armv8d16sp", 8, "fp-armv8d16sp"), ("vfp4d16sp", 6, "vfp4d16sp"), ("vfp2sp", 4, "vfp3d16sp")];

fn first_of(choices: [(&str, u8, &'static str); 3], needs: Needs) -> Option<(u8, &'static str)> {
    let found = choices.into_iter().find(|(feature, ..)| Thumb::has_feature(needs.features, feature));
    found.map(|(_, value, name)| (value, name))
}

/// A tag that is left out has the value zero.
fn tags(needs: Needs) -> Vec<(u8, Attribute)> {
    const THUMB_2: u8 = 2;
    const AS_THE_VERSION_SAYS: u8 = 3;
    const ALL_OF_IEEE_754: u8 = 3;
    let has = |feature| Thumb::has_feature(needs.features, feature);
    let values = [
        (tag::CPU_ARCH, first_of(VERSIONS, needs).map_or(ARMV7, |(value, _)| value)),
        (tag::CPU_ARCH_PROFILE, b'M'),
        (tag::THUMB_ISA_USE, if has("v8m.main") { AS_THE_VERSION_SAYS } else { THUMB_2 }),
        (tag::FP_ARCH, first_of(FPUS, needs).map_or(0, |(value, _)| value)),
        (tag::FP_DENORMAL, 1),
        (tag::FP_NUMBER_MODEL, ALL_OF_IEEE_754),
        // Both mean eight bytes.
        (tag::ALIGN_NEEDED, 1),
        (tag::ALIGN_PRESERVED, 1),
        // One means single precision alone.
        (tag::HARD_FP_USE, (has("vfp2sp") && !has("fp64")).into()),
        (tag::VFP_ARGS, has("hard-float-abi").into()),
        (tag::UNALIGNED_ACCESS, (!has("strict-align")).into()),
        (tag::FP_16_BIT_FORMAT, 1),
        (tag::DSP_EXTENSION, (has("v8m.main") && has("dsp")).into()),
    ];
    let set = values.into_iter().filter(|&(_, value)| value != 0);
    set.map(|(tag, value)| (tag, Attribute::Number(value))).collect()
}

fn assembler_flags(needs: Needs) -> String {
    let units = [VERSIONS, FPUS].into_iter().filter_map(|choices| Some(first_of(choices, needs)?.1));
    let extensions = ["dsp", "fp64"].into_iter().filter(|feature| Thumb::has_feature(needs.features, feature));
    units.chain(extensions).map(|feature| format!(" -mattr=+{feature}")).collect()
}
