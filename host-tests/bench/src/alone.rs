//! Code generation alone, from IR in memory to bytes in memory, beside llc's and Cranelift's.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use dagling::compile::Settings;
use dagling::report::describe;
use dagling_host_tests::platform::Platform;
use dagling_host_tests::{ARENA_BYTES, for_each_function};
use dagling_llvm::{Bump, FunctionReader};
use dagling_targets::{Arena, Level, Options, compile};

use crate::cranelift::{self, Cranelift};
use crate::inputs::Build;
use crate::process::{compiling, llc, quickest};
use crate::programs::Program;
use crate::{Flags, LEVELS, command, generated};

/// What some functions took.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub instructions: usize,
    pub seconds: f64,
    /// For the one function that took most.
    pub memory_bytes: usize,
    pub code_bytes: usize,
}

impl Cost {
    pub fn add(&mut self, other: Self) {
        self.instructions += other.instructions;
        self.seconds += other.seconds;
        self.memory_bytes = self.memory_bytes.max(other.memory_bytes);
        self.code_bytes += other.code_bytes;
    }

    pub fn nanoseconds_each(self) -> f64 {
        1e9 * self.seconds / self.instructions as f64
    }

    fn quicker(self, other: Self) -> Self {
        if self.instructions == 0 || other.seconds < self.seconds {
            other
        } else {
            self
        }
    }
}

pub struct Row {
    pub platform: &'static Platform,
    pub input: String,
    pub level: Level,
    pub dagling: Cost,
    pub llc: Cost,
    /// dagling's and Cranelift's, on the functions that both have.
    pub common: [Cost; 2],
    /// dagling's and llc's, each with verifying.
    pub bytes_read_a_second: [f64; 2],
    /// dagling's and Cranelift's.
    pub run_seconds: Option<[f64; 2]>,
}

struct Input<'i> {
    name: &'i str,
    ir: &'i Path,
    source: Vec<u8>,
    /// Each function for Cranelift, if it can be had.
    translated: Vec<Option<cranelift_codegen::ir::Function>>,
}

impl<'i> Input<'i> {
    fn read(name: &'i str, ir: &'i Path) -> Result<Self> {
        let source = std::fs::read(ir)?;
        Ok(Self {
            name,
            ir,
            translated: cranelift::translate_module(&source)?,
            source,
        })
    }
}

pub fn measure_program(
    flags: &Flags,
    platform: &'static Platform,
    program: &Program,
) -> Result<Vec<Row>> {
    let ir = program.ir(platform, Build::Scalar)?;
    let input = Input::read(program.name, &ir)?;
    let mut rows = measure(flags, platform, &input)?;
    for row in rows.iter_mut().filter(|_| platform.runner.is_empty()) {
        let folder = tempfile::tempdir()?;
        let objects = ["dagling.o", "cranelift.o"].map(|name| folder.path().join(name));
        let bump = Bump::new();
        let image = || {
            dagling::compile::compile(
                &input.source,
                program.name,
                &settings(platform, row.level),
                &bump,
            )?
            .into_image()
        };
        std::fs::write(&objects[0], dagling::elf::object(&mut image()?)?.write()?)?;
        let mut image = image()?;
        Cranelift::new(platform, row.level)?.replace_functions(&mut image, &input.translated)?;
        std::fs::write(&objects[1], dagling::elf::object(&mut image)?.write()?)?;
        row.run_seconds = Some(command::run_seconds(flags, platform, &objects)?);
    }
    Ok(rows)
}

pub fn measure_generated(
    flags: &Flags,
    platform: &'static Platform,
    instructions: usize,
) -> Result<Vec<Row>> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, generated::module(instructions)?)?;
    measure(
        flags,
        platform,
        &Input::read(&format!("{instructions} each"), file.path())?,
    )
}

fn settings(platform: &Platform, level: Level) -> Settings {
    let triple = Some(platform.triple.into());
    let cpu = platform.cpu.into();
    let features = platform.features.into();
    Settings {
        options: Options::new(level),
        triple,
        cpu,
        features,
        ..Settings::default()
    }
}

fn measure(flags: &Flags, platform: &'static Platform, input: &Input<'_>) -> Result<Vec<Row>> {
    let Input {
        name,
        ir,
        source,
        translated,
    } = input;
    let object = tempfile::NamedTempFile::new()?;
    eprintln!("code generation, {}, {name}", platform.name);
    let opt = |verifies: bool| {
        let mut opt = Command::new("opt-22");
        opt.arg("-disable-output")
            .args((!verifies).then_some("-disable-verify"))
            .arg(ir);
        opt
    };
    let read = |_| {
        let start = Instant::now();
        for_each_function(source, |_, _| Ok(())).map(|()| start.elapsed().as_secs_f64())
    };
    let read_seconds = (0..2 * flags.rounds)
        .map(read)
        .try_fold(f64::INFINITY, |least, one| one.map(|one| one.min(least)))?;
    let [verifying] = quickest(flags.rounds, [opt(true)])?;
    let bytes_read_a_second =
        [read_seconds, verifying.seconds].map(|seconds| source.len() as f64 / seconds);
    let row = |level| {
        let mut llc = compiling(llc(), platform, level, ir, object.path());
        llc.arg("-disable-verify");
        let [whole, reading] = quickest(flags.rounds, [llc, opt(false)])?;
        let mut dagling = Cost::default();
        let mut common = [Cost::default(); 2];
        for _ in 0..2 * flags.rounds {
            let mut all = Cost::default();
            let mut ours = Cost::default();
            let mut theirs = Cost::default();

            let mut cranelift = Cranelift::new(platform, level)?;
            let costs = costs_of_functions(source, &settings(platform, level))?;
            ensure!(
                costs.len() == translated.len(),
                "the compilers have different functions"
            );
            for (cost, translated) in costs.into_iter().zip(translated) {
                Cost::add(&mut all, cost);
                if let Some(function) = translated {
                    Cost::add(&mut ours, cost);
                    Cost::add(
                        &mut theirs,
                        Cost {
                            instructions: cost.instructions,
                            ..cranelift.cost(function)?
                        },
                    );
                }
            }
            dagling = dagling.quicker(all);
            common = [common[0].quicker(ours), common[1].quicker(theirs)];
        }
        let largest = translated
            .iter()
            .flatten()
            .max_by_key(|function| function.dfg.num_insts());
        common[1].memory_bytes = largest.map_or(Ok(0), |function| {
            Cranelift::new(platform, level)?.heap_for(function)
        })?;
        let llc = Cost {
            instructions: dagling.instructions,
            seconds: whole.seconds - reading.seconds,
            ..Cost::default()
        };
        Ok(Row {
            platform,
            input: name.to_string(),
            level,
            dagling,
            llc,
            common,
            bytes_read_a_second,
            run_seconds: None,
        })
    };
    LEVELS.into_iter().map(row).collect()
}

/// What dagling takes for each function of `source`.
fn costs_of_functions(source: &[u8], settings: &Settings) -> Result<Vec<Cost>> {
    let bump = Bump::new();
    let mut memory = Box::new_uninit_slice(ARENA_BYTES);
    let mut output = vec![0; ARENA_BYTES];
    let mut read = dagling::program::Program::read(source, "input", settings, &bump)?;
    let target = read
        .architecture
        .target(&settings.cpu, &settings.features)?;
    let mut reader = FunctionReader::new(&bump);
    let functions = read.module.defined_functions();
    let cost = |id| {
        let mut arena = Arena::new(&mut memory);
        let function = reader
            .read(&mut read.module, id, &mut arena)
            .map_err(|error| describe(&error, "input", None))?;
        let start = Instant::now();
        let code = compile(function, &*target, &settings.options, &mut output)?;
        let seconds = start.elapsed().as_secs_f64();
        let code_bytes = code.text().len();
        Ok(Cost {
            instructions: reader.instruction_count(),
            seconds,
            memory_bytes: arena.peak(),
            code_bytes,
        })
    };
    functions.into_iter().map(cost).collect()
}
