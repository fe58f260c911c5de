//! A generated program prints the same in the interpreter and compiled: natively, or in an engine for WebAssembly.

use std::ffi::c_void;

use anyhow::{Context, Result, ensure};
use dagling::architecture::Architecture;
use dagling::load::Loaded;
use dagling_host_tests::compare::ensure_same;
use dagling_host_tests::generate::{Choices, Feature};
use dagling_host_tests::{machine, wasm};
use dagling_targets::text::Bump;

use crate::setup::Setup;
use crate::{Reach, engine};

pub fn differential(bytes: &[u8]) -> Result<Reach> {
    let mut choices = Choices::new(bytes);
    // The engine is the slower by far.
    let setup = Setup::chosen(&mut choices, &[Architecture::X86, Architecture::X86, Architecture::Wasm], true);
    // Neither runtime has the routines for `bfloat`.
    let source = setup.program(choices, &[Feature::Bfloat]);
    Reach::of_program(compare(&setup, &source)).with_context(|| format!("; {setup}\n{source}"))
}

pub fn compare(setup: &Setup, source: &str) -> Result<()> {
    let expected = machine::run(source).context("interpreter")?;
    let actual = match setup.architecture {
        Architecture::Wasm => engine::run(&wasm::complete_module(source, &setup.settings())?)?,
        _ => run_natively(setup, source, expected.lines().count())?,
    };
    ensure_same(&expected, &actual)
}

/// The program runs in this process, so it prints nothing, and the `words` of `@out` are read afterwards.
fn run_natively(setup: &Setup, source: &str, words: usize) -> Result<String> {
    let silent = source.replace("declare i32 @printf(ptr, ...)", "define internal i32 @printf(ptr, ...) { ret i32 0 }");
    let bump = Bump::new();
    let image = dagling::compile::compile(silent.as_bytes(), "case.ll", &setup.settings(), &bump)?;
    let loaded = Loaded::new(&image)?;
    let (main, out) = loaded.find("main").zip(loaded.find("out")).context("the program lacks `main` or `out`")?;
    // SAFETY: `main` has this type, and the program is well defined. If its code is wrong, a crash is the finding.
    let status = unsafe { std::mem::transmute::<*const c_void, extern "C" fn() -> i32>(main)() };
    ensure!(status == 0, "`main` returned {status}");
    // SAFETY: the interpreter printed this many words of `@out`, which is aligned and lives as long as `loaded`.
    let out = unsafe { std::slice::from_raw_parts(out.cast::<u64>(), words) };
    Ok(out.iter().enumerate().map(|(index, word)| format!("{}: {word:x}\n", 8 * index)).collect())
}
