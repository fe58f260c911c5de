//! Finds an assembler, runs it without a shell, and places its messages in the module's text.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Output;

use anyhow::{Context, Result, anyhow, bail};
use dagling_llvm::Contents;

use super::skeleton::Skeleton;
use crate::directives::to_bytes;
use crate::image::Image;
use crate::program::Processor;
use crate::settings::{Assembler, Settings};
use crate::tools::run_first;

const LLVM_NAMES: [&str; 4] = ["llvm-mc-22", "clang-22", "llvm-mc", "clang"];

/// The flags of llvm-mc that let it take what any function of the module may use.
pub fn features(image: &Image<'_>, settings: &Settings) -> String {
    if !image.dialect.inline.checks_features {
        return String::new();
    }
    let functions = image
        .module
        .globals
        .iter()
        .filter(|global| matches!(global.contents, Contents::Function));
    let mut processors = Vec::from_iter(functions.map(Processor::of).chain([Processor::default()]));
    processors.dedup();
    let known: BTreeSet<_> = image
        .architecture
        .description()
        .llvm_features
        .split_ascii_whitespace()
        .collect();
    let changes: String = processors
        .iter()
        .map(|processor| processor.features(settings) + ",")
        .collect();
    let is_added = |change: &&str| {
        change
            .strip_prefix('+')
            .is_some_and(|name| known.contains(name) && name != "relax")
    };
    let added = BTreeSet::from_iter(changes.split(',').filter(is_added));
    let is_plain = |cpu: &String| {
        !cpu.is_empty()
            && !cpu.starts_with("generic")
            && cpu.bytes().all(|byte| byte.is_ascii_graphic())
    };
    let cpu = processors
        .iter()
        .map(|processor| processor.cpu(settings))
        .find(is_plain);
    let features =
        (!added.is_empty()).then(|| format!(" -mattr={}", Vec::from_iter(added).join(",")));
    cpu.map(|cpu| format!(" -mcpu={cpu}"))
        .into_iter()
        .chain(features)
        .collect()
}

/// The object that the assembler makes of `skeleton`, and its warnings.
pub fn run(
    skeleton: &Skeleton,
    image: &Image<'_>,
    settings: &Settings,
    path: &str,
) -> Result<(Vec<u8>, Vec<String>)> {
    let folder = tempfile::tempdir().context("cannot make a folder for the assembler's files")?;
    let [input, output] = ["inline.s", "inline.o"].map(|name| folder.path().join(name));
    std::fs::write(&input, to_bytes(&skeleton.text))
        .context("cannot write the assembler's input")?;
    let programs: Vec<_> = match &settings.assembler {
        Assembler::Named(program) => vec![&**program],
        _ => LLVM_NAMES
            .iter()
            .chain(image.dialect.inline.gnu_names)
            .map(Path::new)
            .collect(),
    };
    let started = run_first(&programs, |command| {
        let flags = flags(Path::new(command.get_program()), image);
        command.args(flags).arg("-o").args([&output, &input]);
    });
    let Some(started) = started else {
        let names = Vec::from_iter(
            programs
                .iter()
                .map(|program| format!("`{}`", program.display())),
        )
        .join(", ");
        bail!(
            "{path} has inline assembly, and no assembler was found: install LLVM, clang or GNU binutils, or name one with `--assembler` (looked for {names})"
        );
    };
    let Output { status, stderr, .. } = started.context("cannot run the assembler")?;

    let report = String::from_utf8_lossy(&stderr);
    let messages = |severity| messages(&report, severity, (skeleton, &input), image, path);
    if !status.success() {
        let unplaced = || {
            anyhow!(
                "{path}: the assembler failed ({status}): {:.1000}",
                report.trim()
            )
        };
        return Err(messages("error: ").next().unwrap_or_else(unplaced));
    }
    let warnings = messages("warning: ")
        .map(|warning| warning.to_string())
        .collect();
    Ok((
        std::fs::read(&output).context("the assembler wrote no object")?,
        warnings,
    ))
}

/// The name of an assembler tells which kind it is.
fn flags(program: &Path, image: &Image<'_>) -> Vec<String> {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    let of_llvm_mc = image.assembler_flags();
    let of_llvm_mc = of_llvm_mc.split_ascii_whitespace();
    if name.contains("llvm-mc") {
        return of_llvm_mc.map(String::from).collect();
    }
    if !name.contains("clang") {
        return image
            .dialect
            .inline
            .gnu_flags
            .iter()
            .map(|&flag| flag.into())
            .collect();
    }
    let mut flags = vec!["-cc1as".to_owned()];
    for (flag, values) in of_llvm_mc.filter_map(|flag| flag.split_once('=')) {
        let flag = match flag {
            "-mcpu" => "-target-cpu",
            "-mattr" => "-target-feature",
            same => same,
        };
        flags.extend(
            values
                .split(',')
                .flat_map(|value| [flag.into(), value.into()]),
        );
    }
    flags
}

/// Each message in `report` that has this `severity`, at the statement that it is about. An assembler
/// names the line of its `input` before the message, or else in a note about a macro after it.
fn messages<'m>(
    report: &'m str,
    severity: &'m str,
    (skeleton, input): (&'m Skeleton, &Path),
    image: &'m Image<'_>,
    path: &'m str,
) -> impl Iterator<Item = anyhow::Error> + 'm {
    let prefix = format!("{}:", input.display());
    let lines = Vec::from_iter(report.lines());
    (0..lines.len()).filter_map(move |index| {
        let message =
            &lines[index][lines[index].to_ascii_lowercase().find(severity)? + severity.len()..];
        let line_number = |line: &&str| {
            line.strip_prefix(&prefix)?
                .split(':')
                .next()?
                .parse::<usize>()
                .ok()
        };
        let line = lines[index..].iter().find_map(line_number)?;
        let quoted = skeleton.text.lines().nth(line.checked_sub(1)?)?.trim();
        Some(skeleton.origin_of(line)?.error(
            image,
            path,
            &format!("{message}, in `{quoted:.200}`"),
        ))
    })
}
