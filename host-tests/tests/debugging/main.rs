//! Debug information, unwind rules and stack maps, as debuggers, unwinders and runtimes see them.

mod debugger;
mod library;
mod objects;
mod sites;
mod stepping;
mod unwinding;

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use dagling_host_tests::compare::output_of;
use dagling_host_tests::platform::Platform;
use dagling_host_tests::toolchain::Toolchain;

const SOURCE: &str = include_str!("../../fixtures/debugging/source.c");
const CLASSES: &str = include_str!("../../fixtures/debugging/classes.cpp");
const STEPS: &str = include_str!("../../fixtures/debugging/steps.c");

fn tools_for(platform: Platform) -> Toolchain {
    Toolchain::new(Box::leak(Box::new(platform))).unwrap()
}

/// What the tool that `line` names prints about `file`.
fn tool(line: &str, file: &Path) -> Result<String> {
    let mut words = line.split(' ');
    output_of(Command::new(words.next().unwrap()).args(words).arg(file))
}

/// What the gdb called `name` prints for `script`. An error ends the script, and fails.
fn gdb(name: &str, program: &Path, script: &str) -> Result<String> {
    let path = program.with_extension("gdb");
    std::fs::write(
        &path,
        format!("set width 0\nset print entry-values no\n{script}\n"),
    )?;
    output_of(
        Command::new("timeout")
            .args(["120", name, "-batch", "-nx", "-x"])
            .args([&path, program]),
    )
}
