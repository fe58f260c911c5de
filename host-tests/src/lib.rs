//! What the tests share: a generator of well-defined programs, and the ways to run a program and
//! compare results.

pub mod assembly;
pub mod batch;
pub mod compare;
pub mod decode;
pub mod ebpf;
pub mod generate;
pub mod loader;
pub mod machine;
pub mod platform;
pub mod samples;
pub mod shapes;
pub mod size;
pub mod toolchain;
pub mod wasm;
pub mod witness;

use std::path::{Path, PathBuf};

use anyhow::Result;
use dagling::architecture::Architecture;
use dagling::report::describe;
use dagling_llvm::{Bump, FunctionReader, Module, Outline};
use dagling_targets::{Arena, Function};

/// Room for any function of the tests. Only the pages that are touched cost anything.
pub const ARENA_BYTES: usize = 16 << 20;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures");

/// The text of the file at `path` in `fixtures/`.
pub fn fixture(path: &str) -> String {
    std::fs::read_to_string(Path::new(FIXTURES).join(path)).expect(path)
}

/// The `.ll` files in a folder of `fixtures/`, in order, each with its text.
pub fn sources_in(folder: &str) -> Vec<(PathBuf, String)> {
    let entries = std::fs::read_dir(Path::new(FIXTURES).join(folder)).expect("the folder exists");
    let mut paths: Vec<_> = entries
        .map(|entry| entry.expect("the folder is readable").path())
        .collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "ll"));
    paths.sort();
    assert!(!paths.is_empty(), "{folder} has no tests");
    paths
        .into_iter()
        .map(|path| {
            (
                path.clone(),
                std::fs::read_to_string(path).expect("the file is text"),
            )
        })
        .collect()
}

/// The programs in `fixtures/programs/`, each with its whole text and with what it must print.
pub fn written_programs() -> Vec<(PathBuf, String, String)> {
    let complete = |(path, source): (PathBuf, String)| {
        let expected = std::fs::read_to_string(path.with_extension("out"))
            .expect("a program has its output beside it");
        (
            path,
            source + include_str!("../fixtures/programs/support.inc"),
            expected,
        )
    };
    sources_in("programs").into_iter().map(complete).collect()
}

pub fn read_module<'s>(source: &'s [u8], bump: &'s Bump) -> Result<Module<'s>> {
    let module = Outline::scan(source, bump)
        .and_then(|outline| Module::new(outline, Architecture::X86.data_layout()));
    module.map_err(|error| describe(&error, "test.ll", None))
}

/// Gives the name and the IR of each function of `source` to `visit`.
pub fn for_each_function(
    source: &[u8],
    mut visit: impl FnMut(&str, Function<'_>) -> Result<()>,
) -> Result<()> {
    let bump = Bump::new();
    let mut memory = Box::new_uninit_slice(ARENA_BYTES);
    let mut module = read_module(source, &bump)?;
    let mut reader = FunctionReader::new(&bump);
    let mut arena = Arena::new(&mut memory);
    for id in module.defined_functions() {
        let name = String::from_utf8_lossy(module.globals[id.index()].name);
        visit(
            &name,
            reader
                .read(&mut module, id, &mut arena)
                .map_err(|error| describe(&error, "test.ll", None))?,
        )?;
    }
    Ok(())
}

/// One of `parts` even shares of `items`, which spreads a test's cases over setups that differ
/// little. With `DAGLING_THOROUGH` set, every share has them all.
pub fn share<T>(items: impl IntoIterator<Item = T>, part: usize, parts: usize) -> Vec<T> {
    let parts = if std::env::var_os("DAGLING_THOROUGH").is_some() {
        1
    } else {
        parts
    };
    items
        .into_iter()
        .skip(part % parts)
        .step_by(parts)
        .collect()
}

/// Where Cargo has unpacked the dependency `name` of the package in `folder`.
pub fn package_folder(folder: &str, name: &str) -> Result<PathBuf> {
    let mut cargo = std::process::Command::new("cargo");
    cargo.args([
        "metadata",
        "--all-features",
        "--format-version=1",
        "--filter-platform=host-tuple",
    ]);
    let metadata = compare::output_of(cargo.current_dir(folder))?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    packages
        .find(|package| package["name"] == name)
        .and_then(|package| {
            Some(
                Path::new(package["manifest_path"].as_str()?)
                    .parent()?
                    .into(),
            )
        })
        .ok_or_else(|| anyhow::anyhow!("no package `{name}`"))
}

/// Fails, with a line for each named failure, if there is any.
pub fn gather(outcomes: impl Iterator<Item = (impl std::fmt::Display, Result<()>)>) -> Result<()> {
    let failures: Vec<_> = outcomes
        .filter_map(|(name, outcome)| Some(format!("{name}: {:#}", outcome.err()?)))
        .collect();
    anyhow::ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}
