//! The command's pipeline: read a text, compile its functions, and gather them for an object
//! format.

use anyhow::{Context, Result, bail};
use dagling_llvm::{Bump, FunctionReader};
use dagling_targets::Wasm;

use crate::assembler::{Assembled, assemble};
use crate::compiled::{Compiled, FunctionFigures};
use crate::debug::Tables;
use crate::functions::Task;
use crate::image::Image;
use crate::placement::Placer;
use crate::program::Program;
use crate::report::{describe, tally};
pub use crate::settings::Settings;
use crate::wasm::Unit;

pub struct Compilation<'s> {
    pub output: Output<'s>,
    pub remarks: Remarks,
}

/// The compiled module, in the form that its object format needs.
pub enum Output<'s> {
    Elf(Box<Image<'s>>),
    Wasm(Box<Unit<'s>>),
}

/// What there is to tell the user, in the order of the functions.
#[derive(Default)]
pub struct Remarks {
    pub figures: Vec<FunctionFigures>,
    pub warnings: Vec<String>,
}

impl<'s> Compilation<'s> {
    pub fn into_image(self) -> Result<Image<'s>> {
        match self.output {
            Output::Elf(image) => Ok(*image),
            Output::Wasm(_) => bail!("the target does not use ELF"),
        }
    }
}

impl Output<'_> {
    /// The text from which llvm-mc makes an object like ours.
    pub fn assembly(self) -> Result<Vec<u8>> {
        let text = match self {
            Self::Elf(image) => crate::elf::assembly(&image),
            Self::Wasm(unit) => unit.assembly(),
        };
        Ok(crate::directives::to_bytes(&text?))
    }
}

impl Remarks {
    fn add(&mut self, compiled: Compiled<'_>) {
        self.figures.push(compiled.figures);
        self.warnings.extend(compiled.warnings);
    }
}

/// Compiles `source`, which is the file at `path`.
pub fn compile<'s>(
    source: &'s [u8],
    path: &str,
    settings: &Settings,
    bump: &'s Bump,
) -> Result<Compilation<'s>> {
    let mut program = Program::read(source, path, settings, bump)?;
    program.discard_unused_functions();
    let task = Task::new(source, path, settings, &program)?;
    let mut remarks = Remarks::default();
    let output = match &task.wasm {
        Some(target) => Output::Wasm(Box::new(compile_unit(
            &task,
            program,
            target,
            bump,
            &mut remarks,
        )?)),
        None => Output::Elf(Box::new(compile_image(&task, program, bump, &mut remarks)?)),
    };
    Ok(Compilation { output, remarks })
}

fn compile_image<'s>(
    task: &Task<'_>,
    program: Program<'s>,
    bump: &'s Bump,
    remarks: &mut Remarks,
) -> Result<Image<'s>> {
    let mut image = Image::new(program)?;
    let mut placer = Placer::new(&image.module, task.settings);
    let mut tables = Tables::default();
    let mut place =
        |image: &mut Image<'s>, compiled: Compiled<'_>, assembled: Option<&Assembled>| {
            let placement = placer.add_function(image, &compiled)?;
            assembled.map_or(Ok(()), |assembled| {
                assembled.fill(image, compiled.id, placement)
            })?;
            tables.add(image, &compiled, placement, task.settings.profile)?;
            remarks.add(compiled);
            Ok(())
        };
    // From the first inline assembly on, functions wait for the assembler.
    let mut waiting = vec![];
    let mut has_assembly = !image.module.assembly.is_empty();
    task.run(&mut image, bump, |image, compiled| {
        has_assembly |= compiled.code.holes().next().is_some();
        if has_assembly {
            waiting.push(compiled.kept_in(bump));
            return Ok(());
        }
        place(image, compiled, None)
    })?;
    let mut assembled = None;
    if has_assembly {
        let recompile = task.recompiler(&mut image, bump)?;
        assembled = Some(assemble(
            &mut image,
            &mut waiting,
            (task.settings, task.path),
            recompile,
        )?);
    }
    for compiled in waiting {
        place(&mut image, compiled, assembled.as_ref())?;
    }
    placer
        .finish(&mut image)
        .with_context(|| task.path.to_owned())?;
    tables
        .finish(&mut image, task.settings)
        .with_context(|| task.path.to_owned())?;
    if let Some(mut assembled) = assembled {
        remarks.warnings.append(&mut assembled.warnings);
        assembled
            .finish(&mut image)
            .with_context(|| task.path.to_owned())?;
    }
    Ok(image)
}

fn compile_unit<'s>(
    task: &Task<'_>,
    mut program: Program<'s>,
    target: &Wasm,
    bump: &'s Bump,
    remarks: &mut Remarks,
) -> Result<Unit<'s>> {
    let level = task.settings.options.level;
    let mut unit =
        Unit::new(&program.module, target.clone(), level).with_context(|| task.path.to_owned())?;
    task.run(&mut program, bump, |_, compiled| {
        unit.define(&compiled)?;
        remarks.add(compiled);
        Ok(())
    })?;
    unit.finish(
        &mut program.module,
        &mut FunctionReader::new(bump),
        task.path,
    )?;
    Ok(unit)
}

/// Compiles `source`, and drops the code. The error lists each distinct problem.
pub fn check(source: &[u8], path: &str, settings: &Settings) -> Result<()> {
    let bump = Bump::new();
    let Err(first) = compile(source, path, settings, &bump) else {
        return Ok(());
    };
    let mut refused = vec![];
    let program = Program::survey(source, path, settings, &bump, &mut refused);
    let mut problems = Vec::from_iter(refused.iter().map(|error| describe(error, path, None)));
    let of_functions = program.and_then(|mut program| {
        // What was passed over may have held the only use of a function.
        if refused.is_empty() {
            program.discard_unused_functions();
        }
        Task::new(source, path, settings, &program)?.problems(&mut program, &bump)
    });
    // Whatever ends the survey is the first error, or may only follow from what was passed over.
    problems.extend(of_functions.unwrap_or_default());
    Err(if problems.len() > 1 {
        tally(problems)
    } else {
        first
    })
}
