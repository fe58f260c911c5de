//! Runs eBPF programs in the reference interpreter and as compiled code, in one small world.

mod cases;
mod generate;

use std::cell::Cell;
use std::ops::Range;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use dagling_ebpf::{
    Config, Environment, Executable, Fault, FaultKind, Helper, Memory, Program, Region,
};
use dagling_targets::{Code, Error, Function, HOST, Target, compile, optimize};

use crate::compare::{Way, output_of};
pub use cases::{Case, written_cases};
pub use generate::generate;

pub const EXIT: [u8; 8] = slot(0x95, 0, 0, 0, 0);

/// One instruction, from its fields.
pub const fn slot(opcode: u8, dst: u8, src: u8, offset: i16, imm: i32) -> [u8; 8] {
    let [low, high] = offset.to_le_bytes();
    let [a, b, c, d] = imm.to_le_bytes();
    [opcode, src << 4 | dst, low, high, a, b, c, d]
}

/// The object that clang makes of `source`, in the language of files with `extension`.
pub fn object_of(source: &str, extension: &str, flags: &str) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir()?;
    let input = folder.path().join("source").with_extension(extension);
    let output = input.with_extension("o");
    std::fs::write(&input, source)?;
    let mut clang = Command::new("clang-22");
    clang.args(["--target=bpf", "-c"]).arg(input);
    output_of(clang.args(flags.split_whitespace()).arg("-o").arg(&output))?;
    Ok(std::fs::read(output)?)
}

/// Each tier on its own, and then under stress. `seed` varies the stress.
pub fn ways(seed: u64) -> Vec<Way> {
    let mut ways = Way::with_optimizer(Way::portable(seed));
    ways.push(Way {
        level: 3,
        ..Way::OPTIMIZED
    });
    ways
}

/// How a program is translated to be compiled in `way`.
pub fn config_for(way: Way) -> Config {
    let mut config = Config::default();
    config.most_frame_bytes = 1 << 20;
    config.is_single_threaded = way.register_limit != 0;
    let key = u128::from(way.blinding_seed).to_le_bytes();
    config.blinding_key = (way.blinding_seed != 0).then_some(key);
    config
}

/// Compiles `function` in `way`.
pub fn compile_in<'o>(
    way: Way,
    mut function: Function<'_>,
    target: &dyn Target,
    output: &'o mut [u8],
) -> Result<Code<'o>, Error> {
    let settings = way.settings();
    if settings.optimizes {
        function = optimize(function, target, &settings.options)?;
    }
    compile(function, target, &settings.options, output)
}

/// The bytes of a world. Those that are in no region are guards. `fixtures/ebpf/driver.c` has the
/// same layout and helpers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(align(8))]
pub struct Bytes(pub [u8; 256]);

const INPUT: Range<usize> = 16..80;
const CONSTANTS: Range<usize> = 96..128;
const VARIABLES: Range<usize> = 144..176;
const GRANTED: Range<usize> = 192..224;

/// It mixes its five arguments.
const MIX: u32 = 5;
/// It grants a region, and gives its address.
const GRANT: u32 = 6;

/// What a program runs on. Each byte starts as its own position, times 37, plus 128.
#[derive(Clone, Copy, Debug)]
pub struct World {
    pub input_len: usize,
    pub is_input_writable: bool,
    pub budget: u32,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Outcome {
    pub result: Result<u64, Fault>,
    pub bytes: Bytes,
}

impl World {
    pub const USUAL: Self = Self {
        input_len: INPUT.end - INPUT.start,
        is_input_writable: true,
        budget: 100,
    };

    /// It fails if a guard or a read-only byte changes.
    fn run(
        self,
        run: impl FnOnce(Region<'_>, &mut Environment<'_, '_>) -> Result<u64, Fault>,
    ) -> Result<Outcome> {
        let first = Bytes(std::array::from_fn(|at| (at * 37 + 128) as u8));
        let mut bytes = first;
        let cells = Cell::from_mut(&mut bytes.0[..]).as_slice_of_cells();
        let region = |range: Range<usize>, is_writable| {
            // Unlike a slice of just the range, this lets a stray access reach the guards.
            let start = cells.as_ptr().wrapping_add(range.start).cast_mut().cast();
            // SAFETY: the range is within `bytes`, which outlive the run.
            unsafe { Region::from_raw_parts(start, range.len(), is_writable) }
        };
        let input = INPUT.start..INPUT.start + self.input_len;
        let mut helpers = |helper, arguments: [u64; 5], mut memory: Memory<'_, '_>| match helper {
            Helper::Number(MIX) => Ok(arguments.iter().fold(0, |sum, each| sum << 3 ^ each)),
            Helper::Btf(number) => Ok(number.into()),
            Helper::Number(GRANT) => memory.grant(region(GRANTED, true)),
            _ => Err(FaultKind::UnknownHelper),
        };
        let environment = &mut Environment {
            regions: &[region(CONSTANTS, false), region(VARIABLES, true)],
            helpers: &mut helpers,
            budget: self.budget,
        };
        let result = run(region(input.clone(), self.is_input_writable), environment);

        let is_writable = |at: &usize| {
            VARIABLES.contains(at)
                || GRANTED.contains(at)
                || self.is_input_writable && input.contains(at)
        };
        let stray = (0..first.0.len()).find(|at| !is_writable(at) && bytes.0[*at] != first.0[*at]);
        ensure!(stray.is_none(), "it wrote the byte at {stray:?}");
        Ok(Outcome { result, bytes })
    }

    pub fn interpret(self, program: &Program<'_>) -> Result<Outcome> {
        self.run(|input, environment| program.interpret(input, environment))
    }

    /// Runs `program` in each of `ways`, which must all do what the interpreter does.
    pub fn compare(self, program: &Program<'_>, ways: &[Way]) -> Result<Outcome> {
        let expected = self.interpret(program)?;
        for &way in ways {
            let outcome = with_compiled(program, way, |executable| {
                self.run(|input, environment| executable.run(input, environment))
            });
            let outcome = outcome.with_context(|| format!("with {way}"))?;
            ensure!(
                outcome == expected,
                "with {way} in {self:?}\nit gave {outcome:x?}\nand not {expected:x?}"
            );
        }
        Ok(expected)
    }
}

/// Compiles `program` for this host in `way`, and hands it to `user`.
pub fn with_compiled<R>(
    program: &Program<'_>,
    way: Way,
    user: impl FnOnce(&Executable<'_>) -> Result<R>,
) -> Result<R> {
    thread_local! {
        static CODE: Cell<Option<&'static mut [u8]>> = const { Cell::new(None) };
    }
    let memory = CODE.take().map_or_else(executable_memory, Ok)?;
    let mut working = Box::new_uninit_slice(crate::ARENA_BYTES);
    // SAFETY: the memory is executable, and the code is the function's, for this host.
    let executable = unsafe {
        program.install(
            &config_for(way),
            &mut working,
            memory,
            &HOST,
            |function, output| compile_in(way, function, &HOST, output),
        )
    };
    let outcome = user(&executable?);
    CODE.set(Some(memory));
    outcome
}

fn executable_memory() -> Result<&'static mut [u8]> {
    const BYTES: usize = 1 << 20;
    let protection = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: these are fresh pages, which are never unmapped.
    unsafe {
        let start = libc::mmap(std::ptr::null_mut(), BYTES, protection, flags, -1, 0);
        ensure!(start != libc::MAP_FAILED, "no executable memory");
        Ok(std::slice::from_raw_parts_mut(start.cast(), BYTES))
    }
}
