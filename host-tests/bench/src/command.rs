//! The whole command beside llc, and the code that each makes.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use dagling_host_tests::compare::output_of;
use dagling_host_tests::platform::Platform;
use dagling_host_tests::toolchain::Toolchain;
use dagling_targets::Level;

use crate::inputs::Build;
use crate::process::{compiling, dagling, llc, quickest, resident_bytes};
use crate::programs::Program;
use crate::{Flags, LEVELS};

/// Each pair is dagling's and then llc's.
pub struct Row {
    pub platform: &'static Platform,
    pub input: &'static str,
    pub level: Level,
    pub seconds: [f64; 2],
    pub resident_bytes: [u64; 2],
    pub run_seconds: [f64; 2],
    pub code_bytes: [u64; 2],
}

pub fn measure(flags: &Flags, platform: &'static Platform, program: &Program) -> Result<Vec<Row>> {
    eprintln!("the command, {}, {}", platform.name, program.name);
    let ir = program.ir(platform, Build::Usual)?;
    let folder = tempfile::tempdir()?;
    let objects = ["dagling.o", "llc.o"].map(|name| folder.path().join(name));
    let row = |level| {
        let ours = compiling(dagling(&flags.dagling), platform, level, &ir, &objects[0]);
        let theirs = compiling(llc(), platform, level, &ir, &objects[1]);
        let resident_bytes = [resident_bytes(&ours)?, resident_bytes(&theirs)?];
        let seconds = quickest(flags.rounds, [ours, theirs])?.map(|finished| finished.seconds);
        let code_bytes = [code_bytes(&objects[0])?, code_bytes(&objects[1])?];
        let run_seconds = run_seconds(flags, platform, &objects)?;
        Ok(Row {
            platform,
            input: program.name,
            level,
            seconds,
            resident_bytes,
            run_seconds,
            code_bytes,
        })
    };
    let count = if flags.quick { 1 } else { LEVELS.len() };
    LEVELS.into_iter().take(count).map(row).collect()
}

/// Links and runs two objects of one program, which must print the same.
pub fn run_seconds(
    flags: &Flags,
    platform: &'static Platform,
    objects: &[PathBuf; 2],
) -> Result<[f64; 2]> {
    let toolchain = Toolchain::new(platform)?;
    let repeats = if platform.runner.starts_with("qemu") {
        "6"
    } else {
        "60"
    };
    let runner = |side: usize| {
        let mut runner = toolchain.runner();
        runner
            .arg(toolchain.link(&objects[side..=side])?)
            .arg(repeats);
        anyhow::Ok(runner)
    };
    let [one, other] = quickest(2 * flags.rounds, [runner(0)?, runner(1)?])?;
    ensure!(
        one.output == other.output && !one.output.is_empty(),
        "two builds of a program print different things"
    );
    Ok([one.seconds, other.seconds])
}

pub fn code_bytes(object: &Path) -> Result<u64> {
    let sections = output_of(Command::new("llvm-size-22").arg("-A").arg(object))?;
    let code = sections
        .lines()
        .filter(|line| line.starts_with(".text") || line.starts_with("CODE"));
    code.filter_map(|line| line.split_whitespace().nth(1))
        .map(|size| Ok(size.parse::<u64>()?))
        .sum()
}
