//! A generated program prints the same in the interpreter and compiled: natively, or in an engine
//! for WebAssembly.

use std::ffi::c_void;

use anyhow::{Context, Result, ensure};
use dagling::architecture::Architecture;
use dagling::load::Loaded;
use dagling_host_tests::compare::ensure_same;
use dagling_host_tests::generate::{Choices, EXIT_DECLARATION, Feature};
use dagling_host_tests::{machine, wasm};
use dagling_llvm::Bump;

use crate::setup::Setup;
use crate::{Reach, engine};

/// Ample for a small program. Filling a larger stack would take much of the time.
const STACK_BYTES: u32 = 56 << 10;

const TRAPPING_EXIT: &str =
    "define internal void @exit(i32) { call void @llvm.trap() unreachable }";

/// `exit` for a program that runs in this process. `exits` calls `finale`, and tells whether that
/// called `exit`.
const JUMPING_EXIT: &str = "
@resume = internal global [512 x i8] zeroinitializer, align 16
declare i32 @_setjmp(ptr) returns_twice
declare void @_longjmp(ptr, i32)
define internal void @exit(i32) {
  call void @_longjmp(ptr @resume, i32 1)
  unreachable
}
define zeroext i1 @exits() {
  %turn = call i32 @_setjmp(ptr @resume)
  %has_exited = icmp ne i32 %turn, 0
  br i1 %has_exited, label %yes, label %run
run:
  call i32 @finale(i1 true)
  ret i1 false
yes:
  ret i1 true
}";

pub fn differential(bytes: &[u8]) -> Result<Reach> {
    let mut choices = Choices::new(bytes);
    // The engine is the slower by far.
    let mut setup = Setup::chosen(
        &mut choices,
        &[Architecture::X86, Architecture::X86, Architecture::Wasm],
        true,
    );
    if setup.way.level == 2 && choices.bool() {
        setup.way.level = 3;
    }
    // Neither runtime has the routines for `bfloat`.
    let source = setup.program(choices, &[Feature::Bfloat]);
    Reach::of_program(compare(&setup, &source)).with_context(|| format!("; {setup}\n{source}"))
}

pub fn compare(setup: &Setup, source: &str) -> Result<()> {
    let expected = machine::run_with_stack(source, STACK_BYTES as usize).context("interpreter")?;
    let actual = match setup.architecture {
        Architecture::Wasm => {
            let trapping = source.replace(EXIT_DECLARATION, TRAPPING_EXIT);
            let module =
                wasm::complete_module_with_stack(&trapping, &setup.settings(), STACK_BYTES)?;
            if source.contains(EXIT_DECLARATION) {
                run_finale_in_engine(setup, &module)?;
            }
            engine::run(&module)?
        }
        _ => run_natively(setup, source, expected.lines().count())?,
    };
    ensure_same(&expected, &actual)
}

/// Runs `finale` in an engine, where `exit` is a trap of a kind that nothing else in the function
/// gives.
fn run_finale_in_engine(setup: &Setup, module: &[u8]) -> Result<()> {
    let (mut store, instance) = engine::instantiate(module)?;
    let returns_in_memory = !setup.features.contains("multivalue-abi");
    let outcome = instance
        .get_typed_func::<i32, i32>(&store, "finale")?
        .call(&mut store, returns_in_memory.into());
    let trap = outcome
        .as_ref()
        .err()
        .and_then(|error| error.as_trap_code());
    ensure!(
        trap == Some(wasmi::TrapCode::UnreachableCodeReached),
        "`finale` did not exit, but gave {outcome:?}"
    );
    Ok(())
}

/// The program runs in this process, so it prints nothing, and the `words` of `@out` are read
/// afterwards.
fn run_natively(setup: &Setup, source: &str, words: usize) -> Result<String> {
    let silent = source.replace(
        "declare i32 @printf(ptr, ...)",
        "define internal i32 @printf(ptr, ...) { ret i32 0 }",
    );
    let silent = silent.replace(EXIT_DECLARATION, JUMPING_EXIT);
    let bump = Bump::new();
    let image = dagling::compile::compile(silent.as_bytes(), "case.ll", &setup.settings(), &bump)?
        .into_image()?;
    let loaded = Loaded::new(&image)?;
    let (main, out) = loaded
        .find("main")
        .zip(loaded.find("out"))
        .context("the program lacks `main` or `out`")?;
    // SAFETY: `main` has this type, and the program is well defined. If its code is wrong, a crash
    // is the finding.
    let status = unsafe { std::mem::transmute::<*const c_void, extern "C" fn() -> i32>(main)() };
    ensure!(status == 0, "`main` returned {status}");
    // SAFETY: the interpreter printed this many words of `@out`, which is aligned and lives as long
    // as `loaded`.
    let out = unsafe { std::slice::from_raw_parts(out.cast::<u64>(), words) };
    let printed = out
        .iter()
        .enumerate()
        .map(|(index, word)| format!("{}: {word:x}\n", 8 * index))
        .collect();
    if let Some(exits) = loaded.find("exits") {
        // SAFETY: as for `main`. The long jump passes over no frame of ours.
        let has_exited =
            unsafe { std::mem::transmute::<*const c_void, extern "C" fn() -> bool>(exits)() };
        ensure!(has_exited, "`finale` returned");
    }
    Ok(printed)
}
