//! Every intrinsic in a target's `intrinsics*.rules` does what it does in LLVM's code, and is refused
//! without its features or with a constant out of range. A new line is tested with no change here,
//! unless random input cannot judge it.

mod calls;
mod programs;

use std::collections::BTreeSet;
use std::fmt::Write;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use dagling::architecture::Architecture;
use dagling_host_tests::compare::{Way, ensure_same, output_of};
use dagling_host_tests::platform::{PLATFORMS, Platform, THUMB_BOARDS};
use dagling_host_tests::toolchain::Toolchain;
use dagling_llvm::Bump;
use dagling_targets::{AArch64, RiscV, X86};

use crate::{functions_in, on_each_of};
use calls::Call;

const DRIVER: &str = include_str!("../../../fixtures/intrinsics/driver.c");

/// The starts of names that are not run on random input, because they need privileges or valid input,
/// never repeat themselves, or have no effect to see. Their instructions are compared with LLVM's,
/// and the programs in `fixtures/intrinsics/` run those that they can.
const ONLY_LISTED: &str = "x86.rd x86.wr x86.xs x86.xr x86.xgetbv x86.fx x86.wbinvd x86.mmx x86.cl x86.sse2.clflush \
    x86.sse.sfence x86.sse2.lfence x86.sse2.mfence x86.sse2.pause x86.sse.ldmxcsr x86.sse3.m x86.avx.vzero \
    aarch64.hint aarch64.break aarch64.dmb aarch64.dsb aarch64.isb aarch64.prefetch aarch64.clrex aarch64.st \
    aarch64.get aarch64.set arm.hint arm.dbg arm.dmb arm.dsb arm.isb arm.clrex arm.strex arm.stlex arm.get arm.set \
    readsteadycounter";

/// The starts of names that only those programs check: LLVM calls the C library for some, and
/// others depend on the frame or on the code around them.
const ONLY_IN_PROGRAMS: &str = "x86.flags get. set. reset. flt. addressofreturnaddress sponentry";

/// The starts of the mnemonics that only move values to and from an intrinsic.
const PLUMBING: &str = "mov vmov ldr\t ldr.w ldp ldur str\t str.w strd stp stur sxtw asr ret bx push pop shl or\t orq xor \
    add srli Disassembly set cmov clt lea nop int3 vzeroupper sd sw bne neg and seqz sltiu mv li unimp udf .L";

fn is_among(list: &str, text: &str) -> bool {
    list.split(' ').any(|start| text.starts_with(start))
}

/// The platform's intrinsics, and the features that each function gets besides its own.
fn calls_on(platform: &Platform) -> Result<(Vec<Call>, &'static str)> {
    let (folder, lacking, features) = match platform.name {
        "x86-64" | "x86-64-v3" => ("x86", "", ""),
        "aarch64" => ("aarch64", "", "+neon"),
        "riscv32" => ("riscv", "rv64", "+m,+a,+c"),
        "riscv64" => ("riscv", "rv32", "+m,+a,+d,+c"),
        "cortex-m33" => ("thumb", "", "+thumb-mode,+dsp"),
        _ => return Ok((vec![], "")),
    };
    let mut calls = Call::all(folder)?;
    // What needs AVX has the same encoding on both platforms.
    let has_vex = |call: &Call| {
        ["avx", "avx2", "fma", "f16c"]
            .iter()
            .any(|it| call.needs(it))
    };
    calls.retain(|call| !(call.needs(lacking) || platform.name == "x86-64" && has_vex(call)));
    Ok((calls, features))
}

fn module(calls: &[&Call], prefix: &str, features: &str) -> String {
    let functions = calls.iter().enumerate();
    functions
        .map(|(number, call)| call.function(&format!("{prefix}{number}"), features))
        .collect()
}

/// For the test of rules, which has `llvm-mc` read each instruction back.
pub fn sources(platform: &Platform) -> Result<Vec<String>> {
    let (calls, features) = calls_on(platform)?;
    let all: Vec<_> = calls.iter().collect();
    Ok(Vec::from_iter(
        (!all.is_empty()).then(|| module(&all, "f", features)),
    ))
}

fn ways() -> [Way; 3] {
    let strained = Way {
        register_limit: 4,
        ..Way::OPTIMIZED
    };
    [
        Way::FAST,
        Way {
            level: 3,
            ..Way::OPTIMIZED
        },
        strained,
    ]
}

/// Links each way's functions and LLVM's into one program, which compares them.
fn run(tools: &Toolchain, calls: &[&Call], features: &str) -> Result<()> {
    let mut objects = vec![tools.clang_object(
        &module(calls, "theirs", features),
        "ll",
        "-O1 -Xclang -disable-llvm-passes",
    )?];
    for (position, way) in ways().into_iter().enumerate() {
        let ir = module(calls, &format!("ours{position}_"), features);
        objects.push(tools.dagling_object(&ir, way).context(way.to_string())?);
    }
    let mut driver = String::from("#define INTRINSICS");
    for (number, call) in calls.iter().enumerate() {
        write!(driver, " X({number}, \"{}\")", call.0.name)?;
    }
    objects.push(tools.clang_object(&format!("{driver}\n{DRIVER}"), "c", "-O1")?);
    let mut runner = tools.runner();
    if tools.platform.is_riscv() {
        let base = tools.platform.name.replace("riscv", "rv");
        runner.args(["-cpu", &format!("{base},zbkb=true,zbkc=true,zbkx=true")]);
    }
    let printed = output_of(runner.arg(tools.link(&objects)?))?;
    ensure_same(&format!("{} compared\n", calls.len()), &printed).context(printed)
}

/// The instructions of `code` that are not plumbing, with their operands unless those may be registers.
fn essence(code: &str, call: &Call) -> BTreeSet<String> {
    let has_only_constants =
        call.0.results == ["void"] && call.0.params.iter().all(|it| it.range.is_some());
    let lines = code.lines().map(str::trim);
    let own = lines.filter(|line| {
        !line.is_empty()
            && (call.0.name.ends_with("vzeroupper") && line.starts_with("vz")
                || !is_among(PLUMBING, line))
    });
    own.map(
        |line| match line.split_once(if line.starts_with("prfm") { ',' } else { '\t' }) {
            Some((mnemonic, _)) if !has_only_constants => mnemonic,
            _ => line,
        },
    )
    // Thumb has two lengths of hints, and AVX two encodings of `ldmxcsr`.
    .map(|text| text.replace(".w", "").replace("vldmxcsr", "ldmxcsr"))
    .collect()
}

fn compare_listings(tools: &Toolchain, calls: &[&Call], features: &str) -> Result<()> {
    let ir = module(calls, "f", features);
    let theirs = functions_in(tools, &tools.clang_object(&ir, "ll", "-O1")?)?;
    let ours = functions_in(tools, &tools.dagling_object(&ir, Way::OPTIMIZED)?)?;
    let mut failures = String::new();
    for (number, call) in calls.iter().enumerate() {
        let [theirs, ours] = [&theirs, &ours].map(|all| essence(&all[&format!("f{number}")], call));
        if theirs != ours || ours.is_empty() {
            writeln!(
                failures,
                "{}: {ours:?}, where LLVM has {theirs:?}",
                call.0.name
            )?;
        }
    }
    ensure!(failures.is_empty(), "{failures}");
    Ok(())
}

#[test]
#[ignore = "needs clang-22, QEMU, and a processor with AVX2, AES and SHA"]
fn intrinsics_agree_with_llvm() {
    let check = |tools: &Toolchain| {
        let (calls, features) = calls_on(tools.platform)?;
        if calls.is_empty() {
            return Ok(());
        }
        let (listed, run_ones): (Vec<_>, Vec<_>) = calls
            .iter()
            .filter(|call| !is_among(ONLY_IN_PROGRAMS, &call.0.name))
            .partition(|call| is_among(ONLY_LISTED, &call.0.name));
        compare_listings(tools, &listed, features)?;
        run(tools, &run_ones, features)
    };
    on_each_of(PLATFORMS, &[], check);
    on_each_of(THUMB_BOARDS, &[], check);
}

fn assert_refused(platform: &Platform, call: &Call, ir: &str, cause: &str) {
    let settings = platform.settings(Way::OPTIMIZED);
    let bump = Bump::new();
    let error = dagling::compile::compile(ir.as_bytes(), "test.ll", &settings, &bump).err();
    let message = error.map_or(String::new(), |error| format!("{error:#}"));
    let wanted = format!("{cause} ({})", call.0.name);
    assert!(
        message.contains(&wanted),
        "wanted `{wanted}`, got `{message}` for\n{ir}"
    );
}

#[test]
fn an_intrinsic_is_refused_by_name_without_its_features_or_its_constants() {
    for (name, folder) in [
        ("x86-64", "x86"),
        ("aarch64", "aarch64"),
        ("riscv32", "riscv"),
        ("thumb-soft", "thumb"),
    ] {
        let platform = Platform::named(name).unwrap();
        let calls = Call::all(folder).unwrap();
        let has_preferred = |call: &Call| {
            calls
                .iter()
                .any(|it| it.0.is_preferred && it.0.name == call.0.name)
        };
        for call in calls.iter().filter(|call| !call.0.is_preferred) {
            let features = call.features();
            // Without SSE, x86-64 must also do without the x87.
            if let Some(last) = features
                .last()
                .map(|&last| if last == "sse2" { "sse,-x87" } else { last })
            {
                let ir = call.function_with("f", &format!("-{last}"), None);
                assert_refused(platform, call, &ir, "needs a feature that is off");
            }
            for (position, param) in call.0.params.iter().enumerate() {
                let Some((low, high)) = param.range else {
                    continue;
                };
                let on: String = features.iter().map(|it| format!(",+{it}")).collect();
                let is_whole_byte = param.ty == "i8" && high == 255;
                for number in [low - 1, if has_preferred(call) { 32 } else { high + 1 }] {
                    if !is_whole_byte {
                        let ir = call.function_with("f", &on, Some((position, number)));
                        assert_refused(platform, call, &ir, "is not a constant that it takes");
                    }
                }
            }
        }
    }
}

#[test]
#[ignore = "needs clang-22"]
fn a_processor_has_the_extensions_that_clang_gives_it() {
    let targets = [
        ("x86-64", "x86", "-march", X86::CATALOG),
        ("aarch64", "aarch64", "-mcpu", AArch64::CATALOG),
        ("riscv32", "riscv", "-mcpu", RiscV::RV32_CATALOG),
        ("riscv64", "riscv", "-mcpu", RiscV::RV64_CATALOG),
    ];
    let mut failures = String::new();
    for (name, folder, flag, catalog) in targets {
        let platform = Platform::named(name).unwrap();
        let architecture = Architecture::of_triple(platform.triple).unwrap();
        let extensions = |cpu, features: &str| {
            let target = architecture.target(cpu, features).unwrap();
            target.legality().extensions
        };
        let calls = Call::all(folder).unwrap();
        let known: BTreeSet<_> = calls.iter().flat_map(Call::features).collect();
        let cpus = catalog
            .processors
            .iter()
            .flat_map(|(names, _)| names.split(' '));
        for cpu in cpus.filter(|cpu| !cpu.starts_with("generic")) {
            let mut clang = Command::new("clang-22");
            clang.args([
                format!("--target={}", platform.triple),
                format!("{flag}={cpu}"),
            ]);
            let source = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/intrinsics/empty.c");
            let ir = output_of(clang.args(["-S", "-emit-llvm", "-o-", source])).unwrap();
            let words = ir.split([',', '"']);
            let theirs: Vec<_> = words
                .filter(|word| word.strip_prefix('+').is_some_and(|it| known.contains(it)))
                .collect();
            if extensions(cpu, "") != extensions("", &theirs.join(",")) {
                writeln!(failures, "{cpu} should have {theirs:?}").unwrap();
            }
        }
    }
    assert!(failures.is_empty(), "{failures}");
}
