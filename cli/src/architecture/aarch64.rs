//! AArch64, with AAPCS64.

use anyhow::{Context, Result};
use dagling_targets::ir::GuardBase;
use dagling_targets::{AArch64, Profile, RelocationModel, Target};
use object::elf;

use super::description::{Description, GuardPlaces, Request};
use super::elf::{ElfDialect, Hardening, Syntax, WordRelocations};

pub static DESCRIPTION: Description = Description {
    name: "aarch64",
    triple_names: &["aarch64", "arm64"],
    environment: None,
    usual_triple: "aarch64-unknown-linux-gnu",
    data_layout: "e-m:e-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128",
    pointer_bits: 64,
    usual_relocation_model: RelocationModel::Pic,
    catalog: AArch64::CATALOG,
    llvm_features: include_str!("aarch64.txt"),
    other_abis: &["+all"],
    named_abis: None,
    arm_platform: None,
    host_features: None,
    new_target,
    guard: GuardPlaces {
        registers: &[
            ("sp_el0", GuardBase::SpEl0),
            ("tpidr_el0", GuardBase::TpidrEl0),
            ("tpidr_el1", GuardBase::TpidrEl1),
            ("tpidr_el2", GuardBase::TpidrEl2),
        ],
        of_platform: guard_of_platform,
        fallback: None,
    },
    elf: Some(&ELF),
};

static ELF: ElfDialect = ElfDialect {
    machine: elf::EM_AARCH64,
    flags: |_| 0,
    absolute: WordRelocations { four_bytes: elf::R_AARCH64_ABS32, eight_bytes: Some(elf::R_AARCH64_ABS64) },
    relative: WordRelocations { four_bytes: elf::R_AARCH64_PREL32, eight_bytes: Some(elf::R_AARCH64_PREL64) },
    to_function: R_AARCH64_PLT32,
    plain_addresses_in_code: &[elf::R_AARCH64_ADR_PREL_PG_HI21, elf::R_AARCH64_ADD_ABS_LO12_NC],
    split: None,
    encode_distance,
    filler: 0,
    instruction_symbol: Some("$x"),
    arm: None,
    shortest_instructions: "",
    hardening: Some(Hardening {
        property: elf::GNU_PROPERTY_AARCH64_FEATURE_1_AND,
        bits: &[Profile::LANDING_PADS, Profile::SIGNING, Profile::SHADOW_STACK],
    }),
    attributes: None,
    installer_target: &AArch64::BASELINE,
    inline: &super::inline::aarch64::DIALECT,
    syntax: Syntax {
        print: AArch64::print,
        comment: "//",
        assembler_flags: |_| String::new(),
        preamble: "\t.arch_extension\tlse\n\t.arch_extension\tcrc\n\t.arch_extension\taes\n\t.arch_extension\tsha2\n",
        around_inline: [""; 2],
        fixed_offset_macros: "",
        has_bare_registers: true,
        to_function: ["", "@PLT-.", ""],
    },
};

const R_AARCH64_PLT32: u32 = 314;

fn new_target(request: Request<'_>) -> Result<Box<dyn Target>> {
    let target = AArch64::new(request.cpu, request.features).with_context(|| request.to_string())?;
    Ok(Box::new(target.with_profile(request.user_profile())?))
}

fn guard_of_platform(triple: &str, _is_kernel: bool) -> Option<(GuardBase, i32)> {
    if triple.contains("fuchsia") {
        return Some((GuardBase::TpidrEl0, -0x10));
    }
    triple.contains("android").then_some((GuardBase::TpidrEl0, 0x28))
}

/// `b` and `bl` hold a signed count of instructions in their low 26 bits.
fn encode_distance(kind: u32, distance: i128) -> Option<u32> {
    let is_branch = matches!(kind, elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26);
    let instructions = distance >> 2;
    let fits = (-1 << 25..1 << 25).contains(&instructions);
    (is_branch && fits).then_some(instructions as u32 & ((1 << 26) - 1))
}
