//! Makes WebAssembly files, and has `wasmparser` validate each with no feature that was not asked
//! for.

use anyhow::{Context, Result, bail};
use dagling::compile::{Output, Settings, compile};
use dagling::wasm::Unit;
use dagling_llvm::Bump;
use dagling_targets::Wasm;
use wasmparser::{Validator, WasmFeatures};

use crate::compare::Way;

pub fn features_of(target: &Wasm) -> Result<WasmFeatures> {
    target
        .feature_names()
        .try_fold(WasmFeatures::MVP, |features, name| {
            Ok(features
                | match name {
                    "atomics" => WasmFeatures::THREADS,
                    "bulk-memory" => WasmFeatures::BULK_MEMORY,
                    "bulk-memory-opt" => WasmFeatures::BULK_MEMORY_OPT,
                    "exnref" => WasmFeatures::EXCEPTIONS,
                    "multivalue" | "multivalue-abi" => WasmFeatures::MULTI_VALUE,
                    "mutable-globals" => WasmFeatures::MUTABLE_GLOBAL,
                    "nontrapping-fptoint" => WasmFeatures::SATURATING_FLOAT_TO_INT,
                    "reference-types" => WasmFeatures::REFERENCE_TYPES,
                    "relaxed-simd" => WasmFeatures::RELAXED_SIMD,
                    "sign-ext" => WasmFeatures::SIGN_EXTENSION,
                    "simd128" => WasmFeatures::SIMD,
                    "tail-call" => WasmFeatures::TAIL_CALL,
                    _ => bail!("the validator has no feature for `{name}`"),
                })
        })
}

/// Code that throws or catches needs no feature to be named.
fn features_of_unit(unit: &Unit<'_>) -> Result<WasmFeatures> {
    let mut features = features_of(&unit.target)?;
    if unit.has_exceptions && !unit.target.has_feature("exnref") {
        features |= WasmFeatures::EXCEPTIONS | WasmFeatures::LEGACY_EXCEPTIONS;
    }
    Ok(features)
}

pub fn validate(module: &[u8], features: WasmFeatures) -> Result<()> {
    Validator::new_with_features(features)
        .validate_all(module)
        .map(drop)
        .context("wasmparser")
}

pub fn settings(way: Way, cpu: &str, features: &str) -> Settings {
    let triple = Some("wasm32".to_owned());
    let cpu = cpu.to_owned();
    let features = features.to_owned();
    Settings {
        triple,
        cpu,
        features,
        has_usual_relocations: true,
        ..way.settings()
    }
}

/// An object imports the stack pointer, a mutable global, and the linker leaves no trace of that.
pub fn object(unit: Unit<'_>) -> Result<Vec<u8>> {
    let features = features_of_unit(&unit)? | WasmFeatures::MUTABLE_GLOBAL;
    let object = unit.object()?;
    validate(&object, features).map(|()| object)
}

pub fn unit<'s>(ir: &'s str, settings: &Settings, bump: &'s Bump) -> Result<Unit<'s>> {
    match compile(ir.as_bytes(), "test.ll", settings, bump)?.output {
        Output::Wasm(unit) => Ok(*unit),
        Output::Elf(_) => bail!("the target is not WebAssembly"),
    }
}

pub fn complete_module(ir: &str, settings: &Settings) -> Result<Vec<u8>> {
    complete_module_with_stack(ir, settings, 1 << 20)
}

pub fn complete_module_with_stack(
    ir: &str,
    settings: &Settings,
    stack_bytes: u32,
) -> Result<Vec<u8>> {
    let bump = Bump::new();
    let unit = unit(ir, settings, &bump)?;
    let module = unit.complete_module(Some(stack_bytes))?;
    validate(&module, features_of_unit(&unit)?).map(|()| module)
}

/// The programs in `fixtures/wasm/`, each with its whole text, the features that it needs, and what
/// it must print.
pub fn programs() -> Vec<(String, String, String, String)> {
    let complete = |(path, source): (std::path::PathBuf, String)| {
        let after = |start| {
            source
                .lines()
                .filter_map(move |line| Some(line.split_once(start)?.1))
        };
        let features = after("; Features: ").collect();
        let expected = after("; Prints: ")
            .flat_map(str::split_whitespace)
            .map(|word| format!("{word}\n"))
            .collect();
        let name = path.file_stem().unwrap_or_default().display().to_string();
        (
            name,
            source.clone() + include_str!("../fixtures/programs/support.inc"),
            features,
            expected,
        )
    };
    crate::sources_in("wasm")
        .into_iter()
        .map(complete)
        .collect()
}
