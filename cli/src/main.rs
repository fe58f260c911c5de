//! The `dagling` command.

mod allocator;
mod destination;
mod files;
mod flags;
mod kernel_flags;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use dagling::compile::{self, Settings};
use dagling::explain::Explanation;
use dagling::features;
use dagling::image::{FunctionFigures, Image};
use dagling_targets::text::Bump;
use destination::check_outputs;
use files::Outputs;
use flags::{Command, Compile, Explain, FileType, Run};
use serde_json::json;

fn main() -> ExitCode {
    let outcome = match Command::from_arguments(std::env::args_os().collect()) {
        Ok(Command::Compile(flags)) => compile(&flags),
        Ok(Command::Run(flags)) => run(&flags),
        Ok(Command::Explain(flags)) => explain(&flags),
        Ok(Command::Check { input }) => check(&input),
        Ok(Command::Targets) => files::write(Path::new("-"), |sink| Ok(write!(sink, "{}", features::listing())?)),
        Err(usage) => return ExitCode::from(u8::from(usage.print().is_err() || usage.use_stderr())),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    // If even this cannot be written, the status still tells.
    let _ = writeln!(std::io::stderr(), "error: {error:#}");
    ExitCode::FAILURE
}

fn compile(flags: &Compile) -> Result<()> {
    let output = output_path(flags);
    check_outputs(&flags.input, [output.as_deref(), flags.common.stats.as_deref()].into_iter().flatten())?;
    let (source, bump) = (files::read(&flags.input)?, Bump::new());
    let mut image = compile::compile(&source, &files::display_name(&flags.input), &flags.settings(), &bump)?;

    print_warnings(&image);
    let mut outputs = Outputs::default();
    if let Some(output) = &output {
        add_object(&mut outputs, output, &mut image, flags)?;
    }
    add_statistics(&mut outputs, &image, flags.common.stats.as_deref())?;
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
        None if files::is_standard_stream(&flags.input) => flags.input.clone(),
        None if flags.input.extension().is_some_and(|extension| extension == "ll") => {
            flags.input.with_extension(suffix)
        }
        None => flags.input.with_added_extension(suffix),
    })
}

fn add_object(outputs: &mut Outputs, output: &Path, image: &mut Image<'_>, flags: &Compile) -> Result<()> {
    let is_complete = flags.filetype == FileType::Wasm;
    if flags.filetype == FileType::Asm {
        let text = dagling::assembly::text(image)?;
        return outputs.add(output, |sink| Ok(sink.write_all(&text)?));
    }
    if let Some(unit) = image.wasm.take() {
        let bytes = if is_complete { unit.complete_module(flags.stack_size) } else { unit.object() }?;
        return outputs.add(output, |sink| Ok(sink.write_all(&bytes)?));
    }
    ensure!(!is_complete, "`-filetype=wasm` needs a wasm32 target");
    let object = dagling::elf::object(image)?;
    outputs.add(output, |sink| object.write_stream(sink))
}

fn print_warnings(image: &Image<'_>) {
    for warning in &image.warnings {
        let _ = writeln!(std::io::stderr(), "warning: {warning}");
    }
}

fn explain(flags: &Explain) -> Result<()> {
    ensure!(flags.common.stats.is_none(), "`explain` writes no statistics; `compile` does");
    check_outputs(&flags.input, [&*flags.output])?;
    let (source, settings) = (files::read(&flags.input)?, flags.target.settings(&flags.common));
    let explanation =
        Explanation::new(&source, &files::display_name(&flags.input), &settings, flags.function.as_deref())?;
    files::write(&flags.output, |sink| {
        Ok(match (flags.dot, flags.html) {
            (true, _) => write!(sink, "{}", explanation.dot()),
            (_, true) => write!(sink, "{}", explanation.html()),
            _ => write!(sink, "{explanation}"),
        }?)
    })
}

fn check(input: &Path) -> Result<()> {
    compile::check(&files::read(input)?, &files::display_name(input), &Settings::default())
}

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn run(flags: &Run) -> Result<()> {
    let input = Path::new(&flags.program[0]);
    check_outputs(input, flags.common.stats.as_deref())?;
    let (source, bump) = (files::read(input)?, Bump::new());
    let triple = Some(dagling::architecture::Architecture::X86.usual_triple().into());
    let settings =
        Settings { triple, is_detached: true, emulates_thread_locals: !flags.interpret, ..flags.common.settings() };
    let arguments = flags.program.iter().map(|argument| std::ffi::CString::new(argument.as_encoded_bytes()));
    let arguments = arguments.collect::<Result<Vec<_>, _>>()?;
    if flags.interpret {
        // SAFETY: running this program, whatever it does, is what the user asked for.
        match unsafe { dagling::interpret::run(&source, &files::display_name(input), &settings, &arguments) }? {}
    }
    let image = compile::compile(&source, &files::display_name(input), &settings, &bump)?;
    let mut outputs = Outputs::default();
    add_statistics(&mut outputs, &image, flags.common.stats.as_deref())?;
    outputs.commit()?;

    print_warnings(&image);
    let loaded = dagling::load::Loaded::new(&image)?;
    // SAFETY: running this program, whatever it does, is what the user asked for.
    match unsafe { loaded.run(&arguments) }? {}
}

#[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
fn run(_: &Run) -> Result<()> {
    anyhow::bail!("`dagling run` needs Linux on x86-64")
}

fn add_statistics(outputs: &mut Outputs, image: &Image<'_>, path: Option<&Path>) -> Result<()> {
    let Some(path) = path else { return Ok(()) };
    let function = |figures: &FunctionFigures| {
        json!({
            "name": image.name_of(figures.id),
            "arena_peak": figures.arena_peak,
            "text_instructions": figures.text_instructions,
            "instructions": figures.statistics.instructions,
            "fallbacks": figures.statistics.fallbacks,
            "fuel": figures.statistics.fuel,
            "code_bytes": figures.code_bytes,
            "frame_bytes": figures.frame_bytes,
        })
    };
    let total = |count: fn(&FunctionFigures) -> usize| image.figures.iter().map(count).sum::<usize>();
    let report = json!({
        "arena_peak": image.figures.iter().map(|figures| figures.arena_peak).max().unwrap_or(0),
        "fuel": image.figures.iter().map(|figures| figures.statistics.fuel).max().unwrap_or(0),
        "text_instructions": total(|figures| figures.text_instructions),
        "instructions": total(|figures| figures.statistics.instructions as usize),
        "fallbacks": total(|figures| figures.statistics.fallbacks as usize),
        "code_bytes": total(|figures| figures.code_bytes),
        "functions": image.figures.iter().map(function).collect::<Vec<_>>(),
    });
    outputs.add(path, |sink| Ok(writeln!(sink, "{report:#}")?))
}
