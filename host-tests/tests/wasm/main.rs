//! Complete WebAssembly modules, validated with just their features and run in wasmi.

mod baseline;
mod conventions;
mod engine;
mod library;
mod refusals;
mod runtime;

use anyhow::{Context, Result};
use dagling_host_tests::compare::{Way, ensure_same};
use dagling_host_tests::generate::{Feature, Recipe};
use dagling_host_tests::{gather, machine, wasm, written_programs};
use dagling_targets::RelocationModel;

const GENERATED_PROGRAMS: u64 = 120;

/// No feature, each that changes ordinary code alone, and all that wasmi has.
const FEATURE_SETS: [&str; 8] = [
    "",
    "+sign-ext",
    "+nontrapping-fptoint",
    "+bulk-memory-opt",
    "+multivalue-abi",
    "+tail-call",
    "+simd128",
    "+sign-ext,+nontrapping-fptoint,+bulk-memory,+multivalue-abi,+tail-call,+simd128,+reference-types,+mutable-globals",
];

fn check(source: &str, features: &str, seed: u64, expected: &str) -> Result<()> {
    Way::without_registers(&Way::portable(seed))
        .into_iter()
        .try_for_each(|way| {
            let mut settings = wasm::settings(way, "mvp", features);
            if seed % 3 == 1 {
                settings.has_usual_relocations = false;
                settings.options.relocation_model = RelocationModel::Pic;
            }
            let printed =
                wasm::complete_module(source, &settings).and_then(|module| engine::run(&module));
            printed
                .and_then(|printed| ensure_same(expected, &printed))
                .with_context(|| format!("{way} -mattr={features}"))
        })
}

fn check_with_each_set(source: &str, needs: &str, expected: &str) -> Result<()> {
    (0..).zip(FEATURE_SETS).try_for_each(|(seed, features)| {
        check(source, &format!("{features},{needs}"), seed, expected)
    })
}

#[test]
fn the_common_programs_run() {
    let programs = written_programs()
        .into_iter()
        .filter(|(_, source, _)| !source.contains("; Needs:"));
    gather(programs.map(|(path, source, expected)| {
        (
            path.display().to_string(),
            check_with_each_set(&source, "", &expected),
        )
    }))
    .unwrap();
}

#[test]
fn each_feature_runs() {
    let programs = wasm::programs().into_iter();
    gather(programs.map(|(name, source, needs, expected)| {
        (name, check_with_each_set(&source, &needs, &expected))
    }))
    .unwrap();
}

#[test]
fn generated_programs_agree_with_the_interpreter() {
    gather(
        (0..GENERATED_PROGRAMS)
            .zip(FEATURE_SETS.into_iter().cycle())
            .map(|(seed, features)| {
                let source = Recipe::new(seed, &[Feature::X87]).program();
                (
                    format!("seed {seed}"),
                    machine::run(&source)
                        .and_then(|expected| check(&source, features, seed, &expected)),
                )
            }),
    )
    .unwrap();
}

#[test]
fn a_conversion_out_of_range_does_not_trap() {
    let casts = ["fptosi", "fptoui"]
        .into_iter()
        .flat_map(|cast| ["float", "double"].map(|from| (cast, from)));
    for ((cast, from), to) in casts.flat_map(|pair| [(pair, "i32"), (pair, "i64")]) {
        let source = format!(
            "define void @f(double %wide) {{ %x = {} double %wide to {from} \n %y = {cast} {from} %x to {to} \n\
             store volatile {to} %y, ptr null \n ret void }}",
            if from == "float" {
                "fptrunc"
            } else {
                "bitcast"
            }
        );
        for way in [Way::FAST, Way::OPTIMIZED] {
            let module = wasm::complete_module(&source, &wasm::settings(way, "mvp", "")).unwrap();
            let (mut store, instance) = engine::instantiate(&module).unwrap();
            let convert = instance.get_typed_func::<f64, ()>(&store, "f").unwrap();
            let powers = [0, 31, 32, 63, 64, 200].map(|exponent| 2f64.powi(exponent));
            for number in powers
                .into_iter()
                .chain([f64::INFINITY, f64::NAN])
                .flat_map(|x| [x, -x, -x - 1.0])
            {
                convert
                    .call(&mut store, number)
                    .unwrap_or_else(|trap| panic!("{cast} {from} {number} to {to}: {trap}"));
            }
        }
    }
}
