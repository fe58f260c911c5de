//! What only WebAssembly has, in objects that wasm-ld links and Node.js runs.

use std::fmt::Write;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use dagling_host_tests::compare::{Way, ensure_same, output_of};
use dagling_host_tests::platform::Platform;
use dagling_host_tests::toolchain::Toolchain;
use dagling_host_tests::wasm;
use dagling_llvm::Bump;
use dagling_targets::dag::select::DagTarget;
use dagling_targets::{Intrinsic, Opcode, RelocationModel, Target, Type, Wasm};
use fastrand::Rng;

use crate::{gather, on_each_platform};

const THREADS: &str = include_str!("../../fixtures/wasm/hosted/threads.ll");
const TIERS: [Way; 2] = [Way::FAST, Way::OPTIMIZED];
const ROWS: usize = 8;

/// The programs whose features `platform` has, each with its name and what it prints.
fn programs_for(platform: &Platform) -> Vec<(String, String, String)> {
    let Ok(target) = Wasm::new(platform.cpu, platform.features) else {
        return vec![];
    };
    let has = |change: &str| change.is_empty() || target.has_feature(&change[1..]);
    let able = wasm::programs()
        .into_iter()
        .filter(|(_, _, needs, _)| needs.split(',').all(has));
    able.map(|(name, source, _, expected)| (name, source, expected))
        .collect()
}

pub fn linkable_programs(platform: &Platform) -> Vec<(String, String, String)> {
    let mut programs = programs_for(platform);
    programs
        .retain(|(_, source, _)| platform.is_wasm() && !source.contains("; Complete modules only"));
    programs
}

/// IR that the tests here run on `platform`.
pub fn sources(platform: &Platform) -> Vec<String> {
    let programs = programs_for(platform)
        .into_iter()
        .map(|(_, source, _)| source);
    let with_features =
        (platform.name == "wasm32").then(|| [pure_intrinsics(), THREADS.to_owned()]);
    programs
        .chain(with_features.into_iter().flatten())
        .filter(|_| platform.is_wasm())
        .collect()
}

#[test]
#[ignore = "needs clang-22, wasm-ld and Node.js"]
fn programs_of_each_feature_link_and_run() {
    on_each_platform(&[], |tools| {
        let programs = linkable_programs(tools.platform).into_iter();
        gather(
            programs.map(|(name, source, expected)| {
                (name, tools.check(&source, &[], &TIERS, &expected))
            }),
        )
    });
}

fn spell(ty: Type) -> String {
    let lane = ty
        .lane()
        .to_string()
        .replace("f32", "float")
        .replace("f64", "double");
    if ty.is_vector() {
        format!("<{} x {lane}>", ty.lanes())
    } else {
        lane
    }
}

/// Lanes for which even a relaxed instruction has one right answer.
fn argument(intrinsic: &Intrinsic, position: usize, rng: &mut Rng) -> String {
    let ty = intrinsic.params[position];
    let is = |word| intrinsic.name.contains(word);
    if !ty.is_vector() {
        return format!("i32 {}", rng.u8(..32));
    }
    let is_sparse = rng.bool();
    let mut lane = || match () {
        _ if ty.is_float() => format!(
            "{:.2}",
            f64::from(rng.i16(if is("trunc") { 1..400 } else { -400..400 })) / 4.0
        ),
        _ if is("laneselect") && position == 2 => rng.i8(-1..=0).to_string(),
        _ if is("swizzle") && position == 1 => {
            rng.u8(..if is("relaxed") { 16 } else { 20 }).to_string()
        }
        _ if is("i7x16") && position == 1 => rng.u8(..128).to_string(),
        _ if is("true") && is_sparse => u8::from(rng.u32(..2 * ty.lanes()) == 0).to_string(),
        _ => (rng.i64(..) >> (64 - rng.u32(2..=ty.lane_bits()))).to_string(),
    };
    let lanes: Vec<_> = (0..ty.lanes())
        .map(|_| format!("{} {}", spell(ty.lane()), lane()))
        .collect();
    format!("{} <{}>", spell(ty), lanes.join(", "))
}

/// A program that prints what each intrinsic on vectors makes of a few rows of arguments.
fn pure_intrinsics() -> String {
    let mut text = String::new();
    let mut body = String::new();
    let mut rng = Rng::with_seed(1);
    let is_pure = |each: &&Intrinsic| {
        each.opcode != Opcode::OrderedIntrinsic && each.params.iter().any(|ty| ty.is_vector())
    };
    for (number, intrinsic) in Wasm::MVP
        .rules()
        .intrinsics
        .iter()
        .filter(is_pure)
        .enumerate()
    {
        let name = intrinsic.name;
        let result = spell(intrinsic.result);
        let params: Vec<_> = intrinsic.params.iter().map(|&ty| spell(ty)).collect();
        _ = writeln!(text, "declare {result} @llvm.{name}({})", params.join(", "));
        for row in 0..ROWS {
            let id = format!("{number}.{row}");
            let mut arguments = vec![];
            for (position, ty) in params.iter().enumerate() {
                let mut value = argument(intrinsic, position, &mut rng);
                if intrinsic.params[position].is_vector() {
                    _ = writeln!(text, "@a{id}.{position} = global {value}");
                    _ = writeln!(
                        body,
                        "%a{id}.{position} = load volatile {ty}, ptr @a{id}.{position}"
                    );
                    value = format!("{ty} %a{id}.{position}");
                }
                arguments.push(value);
            }
            _ = writeln!(
                body,
                "%r{id} = call {result} @llvm.{name}({})",
                arguments.join(", ")
            );
            _ = writeln!(
                body,
                "store {result} %r{id}, ptr @out\ncall void @report(i64 {number})"
            );
        }
    }
    format!(
        r#"{text}
@out = global [2 x i64] zeroinitializer, align 16
@format = constant [16 x i8] c"%lld %llx %llx\0A\00"
declare i32 @printf(ptr, ...)
define void @report(i64 %number) noinline {{
  %low = load i64, ptr @out
  %high = load i64, ptr getelementptr (i8, ptr @out, i32 8)
  call i32 (ptr, ...) @printf(ptr @format, i64 %number, i64 %low, i64 %high)
  ret void
}}
define i32 @main() {{
{body}ret i32 0
}}
"#
    )
}

#[test]
#[ignore = "needs clang-22, wasm-ld and Node.js"]
fn vector_intrinsics_agree_with_clang() -> Result<()> {
    let tools = Toolchain::new(Platform::named("wasm32")?)?;
    let source = pure_intrinsics();
    let expected = tools.run(
        &tools.link(&[tools.clang_object(&source, "ll", "-mrelaxed-simd")?])?,
        &[],
    )?;
    ensure!(
        expected.lines().count() > 50 * ROWS,
        "too few intrinsics ran"
    );
    tools.check(&source, &[], &TIERS, &expected)
}

#[test]
#[ignore = "needs clang-22"]
fn every_intrinsic_of_the_simd_header_is_declared() -> Result<()> {
    let tools = Toolchain::new(Platform::named("wasm32")?)?;
    let ir = tools.ir_of_c("#include <wasm_simd128.h>", "-femit-all-decls")?;
    let names = ir
        .lines()
        .filter(|line| line.starts_with("declare"))
        .filter_map(|line| {
            line.split(['@', '('])
                .find(|word| word.starts_with("llvm.wasm."))
        });
    // The `fp16` feature is refused. Its vectors are spelled as integers.
    let is_fp16 = |name: &str| {
        name.contains("f16")
            || ["pmin.v8i16", "pmax.v8i16", "madd.v8i16"]
                .iter()
                .any(|end| name.ends_with(end))
    };
    let names: Vec<_> = names.filter(|name| !is_fp16(name)).collect();
    let missing: Vec<_> = names
        .iter()
        .filter(|name| Wasm::MVP.intrinsic(name).is_none())
        .collect();
    ensure!(
        names.len() > 40 && missing.is_empty(),
        "of {} intrinsics, these are missing: {missing:?}",
        names.len()
    );
    Ok(())
}

/// Links `source` with no libraries, and returns what the script `host` in `fixtures/wasm/hosted/`
/// prints of it.
fn hosted(
    source: &str,
    way: Way,
    features: &str,
    model: RelocationModel,
    linker_flags: &str,
    host: &str,
) -> Result<String> {
    let folder = tempfile::tempdir()?;
    let mut settings = wasm::settings(way, "", features);
    settings.has_usual_relocations = false;
    settings.options.relocation_model = model;
    let [object, module] = ["test.o", "test.wasm"].map(|name| folder.path().join(name));
    std::fs::write(
        &object,
        wasm::object(wasm::unit(source, &settings, &Bump::new())?)?,
    )?;
    let flags = "--fatal-warnings --no-entry --import-memory --export-dynamic"
        .split(' ')
        .chain(linker_flags.split(' '));
    output_of(
        Command::new("wasm-ld-22")
            .args(flags)
            .arg(&object)
            .arg("-o")
            .arg(&module),
    )
    .context("linker")?;
    wasm::validate(
        &std::fs::read(&module)?,
        wasm::features_of(&Wasm::new("", features)?)?,
    )?;
    let script = format!("{}/fixtures/wasm/hosted/{host}", env!("CARGO_MANIFEST_DIR"));
    output_of(
        Command::new("timeout")
            .args(["60", "node", &script])
            .arg(&module),
    )
}

#[test]
#[ignore = "needs wasm-ld and Node.js"]
fn threads_share_memory_and_not_their_own_variables() -> Result<()> {
    let flags = "--shared-memory --max-memory=1048576 --export=__wasm_init_tls";
    for way in TIERS {
        let printed = hosted(
            THREADS,
            way,
            "+atomics",
            RelocationModel::Static,
            flags,
            "threads.mjs",
        )?;
        ensure_same(
            "pages 9 10\nown 200007 400007\ntotals 600000 600000\nwaits 1 2 1 2\n",
            &printed,
        )?;
    }
    let plain =
        "@n = global i32 0\ndefine void @f() { atomicrmw add ptr @n, i32 1 seq_cst ret void }";
    let refusal = hosted(
        plain,
        Way::FAST,
        "",
        RelocationModel::Static,
        flags,
        "threads.mjs",
    )
    .err()
    .context("it links")?;
    ensure!(
        format!("{refusal:#}").contains("--shared-memory is disallowed"),
        "{refusal:#}"
    );
    Ok(())
}

#[test]
#[ignore = "needs wasm-ld and Node.js"]
fn position_independent_code_runs_at_any_base() -> Result<()> {
    TIERS.into_iter().try_for_each(|way| {
        let source = include_str!("../../fixtures/wasm/hosted/library.ll");
        let flags = "-shared --experimental-pic --unresolved-symbols=import-dynamic";
        ensure_same(
            "1 4321 true\n9 4321 true\n",
            &hosted(source, way, "", RelocationModel::Pic, flags, "library.mjs")?,
        )
    })
}
