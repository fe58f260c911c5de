//! Hexagon v66, on bare metal and with musl. The two differ in how they pass variable arguments.

use anyhow::{Context, Result};
use dagling_targets::{Hexagon, RelocationModel};
use object::elf;

use super::description::{Description, GuardPlaces, Request};
use super::elf::{Attribute, BuildAttributes, ElfDialect, Needs, Syntax, WordRelocations};

pub static BARE: Description = Description {
    name: "hexagon",
    triple_names: &["hexagon"],
    environment: None,
    usual_triple: "hexagon-unknown-elf",
    data_layout: "e-m:e-p:32:32:32-a:0-n16:32-i64:64:64-i32:32:32-i16:16:16-i1:8:8-f32:32:32-f64:64:64-\
        v32:32:32-v64:64:64-v512:512:512-v1024:1024:1024-v2048:2048:2048",
    pointer_bits: 32,
    usual_relocation_model: RelocationModel::Static,
    catalog: Hexagon::CATALOG,
    llvm_features: include_str!("hexagon.txt"),
    other_abis: &[],
    named_abis: None,
    arm_platform: None,
    host_features: None,
    new_target: |request| request.without_profile(processor(request)?),
    guard: GuardPlaces::NONE,
    elf: Some(&ELF),
};

pub static MUSL: Description = Description {
    environment: Some("musl"),
    usual_triple: "hexagon-unknown-linux-musl",
    new_target: |request| request.without_profile(processor(request)?.for_musl()),
    guard: GuardPlaces::NONE,
    ..BARE
};

static ELF: ElfDialect = ElfDialect {
    machine: elf::EM_HEXAGON,
    // The code runs on v66, and the linker marks a program with the newest version of its parts.
    flags: |_| 0x66,
    absolute: WordRelocations { four_bytes: elf::R_HEX_32, eight_bytes: None },
    relative: WordRelocations { four_bytes: R_HEX_32_PCREL, eight_bytes: None },
    to_function: R_HEX_32_PCREL,
    plain_addresses_in_code: &[],
    split: None,
    encode_distance: |_, _| None,
    filler: 0,
    instruction_symbol: None,
    arm: None,
    shortest_instructions: "",
    hardening: None,
    attributes: Some(BuildAttributes {
        section: ".hexagon.attributes",
        kind: SHT_HEXAGON_ATTRIBUTES,
        vendor: "hexagon",
        tags,
    }),
    installer_target: &Hexagon::BASELINE,
    inline: &super::inline::hexagon::DIALECT,
    syntax: Syntax {
        print: Hexagon::print,
        comment: "//",
        assembler_flags,
        preamble: "",
        around_inline: [""; 2],
        fixed_offset_macros: Hexagon::PADDING_MACRO,
        has_bare_registers: true,
        to_function: ["", "-.", ""],
    },
};

const R_HEX_32_PCREL: u32 = 31;
const SHT_HEXAGON_ATTRIBUTES: u32 = 0x7000_0003;
const TAG_ARCH: u8 = 4;
const TAG_HVX_ARCH: u8 = 5;

fn processor(request: Request<'_>) -> Result<Hexagon> {
    Hexagon::new(request.cpu, request.features).with_context(|| request.to_string())
}

fn tags(needs: Needs) -> Vec<(u8, Attribute)> {
    let tags: &[u8] = if needs.has_vectors { &[TAG_ARCH, TAG_HVX_ARCH] } else { &[TAG_ARCH] };
    tags.iter().map(|&tag| (tag, Attribute::Number(66))).collect()
}

fn assembler_flags(needs: Needs) -> String {
    let vectors = if needs.has_vectors { " -mattr=+hvxv66,+hvx-length128b" } else { "" };
    format!(" -mcpu=hexagonv66{vectors}")
}
