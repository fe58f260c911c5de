//! The `dagling` command.

mod allocator;
mod destination;
mod files;
mod flags;
mod kernel_flags;
mod llc;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use dagling::compile::{self, Compilation, Output, Remarks};
use dagling::compiled::FunctionFigures;
use dagling::explain::Explanation;
use dagling::features;
use dagling::settings::Settings;
use dagling_llvm::Bump;
use destination::{check_outputs, is_standard_stream};
use files::Outputs;
use flags::{Check, Command, Compile, Explain, FileType, Run};
use serde_json::json;

fn main() -> ExitCode {
    let outcome = match Command::from_arguments(std::env::args_os().collect()) {
        Ok(Command::Compile(flags)) => compile(&flags),
        Ok(Command::Run(flags)) => run(&flags),
        Ok(Command::Explain(flags)) => explain(&flags),
        Ok(Command::Check(flags)) => check(&flags),
        Ok(Command::Targets) => files::write(Path::new("-"), |sink| {
            Ok(write!(sink, "{}", features::listing())?)
        }),
        Err(usage) => {
            return ExitCode::from(u8::from(usage.print().is_err() || usage.use_stderr()));
        }
    };
    let Err(error) = outcome else {
        return ExitCode::SUCCESS;
    };
    // If even this cannot be written, the status still tells.
    let _ = writeln!(std::io::stderr(), "error: {error:#}");
    ExitCode::FAILURE
}

fn compile(flags: &Compile) -> Result<()> {
    let path = output_path(flags);
    check_outputs(
        &flags.input,
        [path.as_deref(), flags.common.stats.as_deref()]
            .into_iter()
            .flatten(),
    )?;
    let source = files::read_ir(&flags.input)?;
    let bump = Bump::new();
    let Compilation { output, remarks } = compile::compile(
        &source,
        &files::display_name(&flags.input),
        &flags.settings(),
        &bump,
    )?;

    print_warnings(&remarks);
    let mut outputs = Outputs::default();
    if let Some(path) = &path {
        add_object(&mut outputs, path, output, flags)?;
    }
    add_statistics(&mut outputs, &remarks, flags.common.stats.as_deref())?;
    outputs.commit()
}

/// Where the code goes, if it is written at all.
fn output_path(flags: &Compile) -> Option<PathBuf> {
    let suffix = match flags.filetype {
        FileType::Null => return None,
        FileType::Asm => "s",
        FileType::Wasm => "wasm",
        FileType::Obj => "o",
    };
    Some(match &flags.output {
        Some(output) => output.clone(),
        None if is_standard_stream(&flags.input) => flags.input.clone(),
        None if flags
            .input
            .extension()
            .is_some_and(|extension| extension == "ll" || extension == "bc") =>
        {
            flags.input.with_extension(suffix)
        }
        None => flags.input.with_added_extension(suffix),
    })
}

fn add_object(
    outputs: &mut Outputs,
    path: &Path,
    output: Output<'_>,
    flags: &Compile,
) -> Result<()> {
    let bytes = match (flags.filetype, output) {
        (FileType::Asm, output) => output.assembly()?,
        (FileType::Wasm, Output::Wasm(unit)) => unit.complete_module(flags.stack_size)?,
        (FileType::Wasm, Output::Elf(_)) => bail!("`-filetype=wasm` needs a wasm32 target"),
        (FileType::Obj | FileType::Null, Output::Wasm(unit)) => unit.object()?,
        (FileType::Obj | FileType::Null, Output::Elf(mut image)) => {
            let object = dagling::elf::object(&mut image)?;
            return outputs.add(path, |sink| object.write_stream(sink));
        }
    };
    outputs.add(path, |sink| Ok(sink.write_all(&bytes)?))
}

fn print_warnings(remarks: &Remarks) {
    for warning in &remarks.warnings {
        let _ = writeln!(std::io::stderr(), "warning: {warning}");
    }
}

fn explain(flags: &Explain) -> Result<()> {
    ensure!(
        flags.common.stats.is_none(),
        "`explain` writes no statistics; `compile` does"
    );
    check_outputs(&flags.input, [&*flags.output])?;
    let source = files::read_ir(&flags.input)?;
    let settings = flags.target.settings(&flags.common);
    let explanation = Explanation::new(
        &source,
        &files::display_name(&flags.input),
        &settings,
        flags.function.as_deref(),
    )?;
    files::write(&flags.output, |sink| {
        Ok(match (flags.dot, flags.html) {
            (true, _) => write!(sink, "{}", explanation.dot()),
            (_, true) => write!(sink, "{}", explanation.html()),
            _ => write!(sink, "{explanation}"),
        }?)
    })
}

fn check(flags: &Check) -> Result<()> {
    ensure!(
        flags.common.stats.is_none(),
        "`check` writes no statistics; `compile` does"
    );
    let settings = flags.target.settings(&flags.common);
    compile::check(
        &files::read_ir(&flags.input)?,
        &files::display_name(&flags.input),
        &settings,
    )
}

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn run(flags: &Run) -> Result<()> {
    let input = Path::new(&flags.program[0]);
    check_outputs(input, flags.common.stats.as_deref())?;
    let source = files::read_ir(input)?;
    let bump = Bump::new();
    let triple = Some(
        dagling::architecture::Architecture::X86
            .usual_triple()
            .into(),
    );
    let settings = Settings {
        triple,
        is_detached: true,
        registers_frames: !flags.interpret,
        emulates_thread_locals: !flags.interpret,
        ..flags.common.settings()
    };
    if dagling_ebpf::Object::is_elf(&source) {
        return run_ebpf(&source, &files::display_name(input), &settings, flags);
    }
    ensure!(
        flags.function.is_none() && flags.input.is_none() && flags.budget.is_none(),
        "`--function`, `--input` and `--budget` are only for an eBPF object"
    );
    let arguments = flags
        .program
        .iter()
        .map(|argument| std::ffi::CString::new(argument.as_encoded_bytes()));
    let arguments = arguments.collect::<Result<Vec<_>, _>>()?;
    if flags.interpret {
        // SAFETY: running this program, whatever it does, is what the user asked for.
        match unsafe {
            dagling::interpret::run(&source, &files::display_name(input), &settings, &arguments)
        }? {}
    }
    let compilation = compile::compile(&source, &files::display_name(input), &settings, &bump)?;
    let mut outputs = Outputs::default();
    add_statistics(
        &mut outputs,
        &compilation.remarks,
        flags.common.stats.as_deref(),
    )?;
    outputs.commit()?;

    print_warnings(&compilation.remarks);
    let image = compilation.into_image()?;
    let loaded = dagling::load::Loaded::new(&image)?;
    // SAFETY: running this program, whatever it does, is what the user asked for.
    match unsafe { loaded.run(&arguments) }? {}
}

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn run_ebpf(source: &[u8], path: &str, settings: &Settings, flags: &Run) -> Result<()> {
    ensure!(
        flags.program.len() == 1 && flags.common.stats.is_none(),
        "an eBPF program takes no arguments and no `--stats`; put flags before its file"
    );
    let bump = Bump::new();
    let unit = dagling::ebpf::Unit::new(source, path, settings, flags.function.as_deref(), &bump)?;
    let input = flags.input.as_deref().map(files::read).transpose()?;
    let mut input = input.map_or(vec![], |bytes| bytes.to_vec());
    let result = unit.run(
        &mut input,
        flags.budget.unwrap_or(u32::MAX),
        flags.interpret,
    )?;
    files::write(Path::new("-"), |sink| Ok(writeln!(sink, "{result}")?))
}

#[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
fn run(_: &Run) -> Result<()> {
    bail!("`dagling run` needs Linux on x86-64")
}

fn add_statistics(outputs: &mut Outputs, remarks: &Remarks, path: Option<&Path>) -> Result<()> {
    let Some(path) = path else { return Ok(()) };
    let function = |figures: &FunctionFigures| {
        json!({
            "name": figures.name,
            "arena_peak": figures.arena_peak,
            "text_instructions": figures.text_instructions,
            "instructions": figures.statistics.instructions,
            "fallbacks": figures.statistics.fallbacks,
            "fuel": figures.statistics.fuel,
            "code_bytes": figures.code_bytes,
            "frame_bytes": figures.frame_bytes,
        })
    };
    let total =
        |count: fn(&FunctionFigures) -> usize| remarks.figures.iter().map(count).sum::<usize>();
    let report = json!({
        "arena_peak": remarks.figures.iter().map(|figures| figures.arena_peak).max().unwrap_or(0),
        "fuel": remarks.figures.iter().map(|figures| figures.statistics.fuel).max().unwrap_or(0),
        "text_instructions": total(|figures| figures.text_instructions),
        "instructions": total(|figures| figures.statistics.instructions as usize),
        "fallbacks": total(|figures| figures.statistics.fallbacks as usize),
        "code_bytes": total(|figures| figures.code_bytes),
        "functions": remarks.figures.iter().map(function).collect::<Vec<_>>(),
    });
    outputs.add(path, |sink| Ok(writeln!(sink, "{report:#}")?))
}
