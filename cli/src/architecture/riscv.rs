//! RISC-V, with 32 and 64 bits.

use anyhow::{Context, Result};
use dagling_targets::{RelocationModel, RiscV, Target};
use object::elf;

use super::description::{Description, GuardPlaces, NamedAbis, Request};
use super::elf::{Attribute, BuildAttributes, ElfDialect, Needs, SplitRelocations, Syntax, WordRelocations};

pub static RV32: Description = Description {
    name: "riscv32",
    triple_names: &["riscv32"],
    environment: None,
    usual_triple: "riscv32-unknown-elf",
    data_layout: "e-m:e-p:32:32-i64:64-n32-S128",
    pointer_bits: 32,
    usual_relocation_model: RelocationModel::Static,
    catalog: RiscV::RV32_CATALOG,
    llvm_features: include_str!("riscv.txt"),
    other_abis: &[],
    named_abis: Some(NamedAbis {
        names: &RiscV::ABIS,
        of_features: RiscV::abi_name,
        // `fence.i` serves one hart, and an operating system may move the thread to another.
        under_operating_system: "-zifencei",
    }),
    arm_platform: None,
    host_features: None,
    new_target: |request| finish(RiscV::rv32(request.cpu, request.features), request),
    guard: GuardPlaces::NONE,
    elf: Some(&ELF_32),
};

pub static RV64: Description = Description {
    name: "riscv64",
    triple_names: &["riscv64"],
    usual_triple: "riscv64-unknown-linux-gnu",
    data_layout: "e-m:e-p:64:64-i64:64-i128:128-n32:64-S128",
    pointer_bits: 64,
    usual_relocation_model: RelocationModel::Pic,
    catalog: RiscV::RV64_CATALOG,
    new_target: |request| finish(RiscV::rv64(request.cpu, request.features), request),
    guard: GuardPlaces::NONE,
    elf: Some(&ELF_64),
    ..RV32
};

static ELF_32: ElfDialect = dialect(false);
static ELF_64: ElfDialect = dialect(true);

const fn dialect(is_64_bit: bool) -> ElfDialect {
    ElfDialect {
        machine: elf::EM_RISCV,
        flags,
        absolute: WordRelocations { four_bytes: elf::R_RISCV_32, eight_bytes: if is_64_bit { Some(elf::R_RISCV_64) } else { None } },
        relative: WordRelocations { four_bytes: elf::R_RISCV_32_PCREL, eight_bytes: None },
        to_function: R_RISCV_PLT32,
        plain_addresses_in_code: &[],
        split: Some(SplitRelocations {
            high: &[elf::R_RISCV_GOT_HI20, elf::R_RISCV_TLS_GOT_HI20, elf::R_RISCV_TLS_GD_HI20, elf::R_RISCV_PCREL_HI20],
            low: elf::R_RISCV_PCREL_LO12_I,
        }),
        encode_distance: |_, _| None,
        filler: 0,
        instruction_symbol: Some("$x"),
        arm: None,
        shortest_instructions: "+c",
        hardening: None,
        attributes: Some(BuildAttributes { section: ".riscv.attributes", kind: elf::SHT_RISCV_ATTRIBUTES, vendor: "riscv", tags }),
        installer_target: if is_64_bit { &RiscV::RV64GC } else { &RiscV::RV32I },
        inline: if is_64_bit { &super::inline::riscv::RV64 } else { &super::inline::riscv::RV32 },
        syntax: Syntax {
            print: if is_64_bit { RiscV::print_rv64 } else { RiscV::print_rv32 },
            comment: "#",
            assembler_flags,
            preamble: "\t.option\texact\n",
            around_inline: [".option noexact\n", ".option norelax\n.option exact\n"],
            fixed_offset_macros: "",
            has_bare_registers: true,
            to_function: ["%pltpcrel(", "", ")"],
        },
    }
}

const R_RISCV_PLT32: u32 = 59;
const TAG_STACK_ALIGN: u8 = 4;
const TAG_ARCH: u8 = 5;
const TAG_UNALIGNED_ACCESS: u8 = 6;

/// Each feature with its name and version in an ISA string, in the order that such a string has.
const EXTENSIONS: [(&str, &str); 16] = [
    ("m", "m2p0"),
    ("a", "a2p1"),
    ("f", "f2p2"),
    ("d", "d2p2"),
    ("c", "c2p0"),
    ("zicond", "zicond1p0"),
    ("f", "zicsr2p0"),
    ("zifencei", "zifencei2p0"),
    ("zmmul", "zmmul1p0"),
    ("zba", "zba1p0"),
    ("zbb", "zbb1p0"),
    ("zbc", "zbc1p0"),
    ("zbkb", "zbkb1p0"),
    ("zbkc", "zbkc1p0"),
    ("zbkx", "zbkx1p0"),
    ("zbs", "zbs1p0"),
];

fn finish(target: Result<RiscV, dagling_targets::Error>, request: Request<'_>) -> Result<Box<dyn Target>> {
    let target = target.with_context(|| request.to_string())?;
    Ok(Box::new(target.with_profile(request.user_profile())?))
}

fn flags(needs: Needs) -> u32 {
    let abi = match RiscV::abi_name(needs.features) {
        "ilp32e" => elf::EF_RISCV_RVE,
        "ilp32f" | "lp64f" => elf::EF_RISCV_FLOAT_ABI_SINGLE,
        "ilp32d" | "lp64d" => elf::EF_RISCV_FLOAT_ABI_DOUBLE,
        _ => elf::EF_RISCV_FLOAT_ABI_SOFT,
    };
    abi | if RiscV::has_feature(needs.features, "c") { elf::EF_RISCV_RVC } else { 0 }
}

fn extensions(needs: Needs) -> impl Iterator<Item = (&'static str, &'static str)> {
    let has = move |name| RiscV::has_feature(needs.features, name) || RiscV::has_extension(needs.extensions, name);
    EXTENSIONS.into_iter().filter(move |&(feature, _)| has(feature))
}

fn tags(needs: Needs) -> Vec<(u8, Attribute)> {
    let has = |feature| RiscV::has_feature(needs.features, feature);
    let abi = RiscV::abi_name(needs.features);
    let mut isa = String::from(if abi.starts_with("lp64") { "rv64" } else { "rv32" });
    isa += if has("e") { "e2p0" } else { "i2p1" };
    isa.extend(extensions(needs).flat_map(|(_, name)| ["_", name]));
    let mut tags = vec![
        (TAG_STACK_ALIGN, Attribute::Number(if abi == "ilp32e" { 4 } else { 16 })),
        (TAG_ARCH, Attribute::Text(isa)),
    ];
    if has("unaligned-scalar-mem") {
        tags.push((TAG_UNALIGNED_ACCESS, Attribute::Number(1)));
    }
    tags
}

/// llvm-mc takes the flags of the object's header from its command line.
fn assembler_flags(needs: Needs) -> String {
    let header = ["e", "f", "d", "c"].into_iter().filter(|feature| RiscV::has_feature(needs.features, feature));
    let features: String = header.map(|feature| format!(" -mattr=+{feature}")).collect();
    format!("{features} -target-abi={}", RiscV::abi_name(needs.features))
}
