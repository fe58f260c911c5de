//! The four steps through the Rust interface.

use std::hint::black_box;
use std::time::Instant;

use anyhow::Result;
use dagling_targets::{Arena, Block, Installer, Level, NativeTarget, Options, Symbol, compile};

use crate::bytecode::{Program, Storage};
use crate::translate::translate;
use crate::{Cost, ROUNDS};

const BUFFER_BYTES: usize = 4 << 20;
const FUNCTION: Symbol = Symbol::new(0).unwrap();
/// Where the code would run, and where its helper would be.
const CODE_ADDRESS: u64 = 0x1000_0000;
const HELPER_ADDRESS: u64 = 0x1100_0000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    Build,
    Verify,
    Compile,
    Install,
}

struct Jit<'j> {
    target: &'j dyn NativeTarget,
    storage: Storage,
    arena: Arena<'j>,
    installer_arena: Arena<'j>,
    labels: Vec<Block>,
    output: Vec<u8>,
    memory: Vec<u8>,
}

impl Jit<'_> {
    fn run(&mut self, program: &Program, last: Step) -> Result<()> {
        let builder = translate(&mut self.arena, program, self.storage, &mut self.labels);
        if last == Step::Build {
            black_box(&builder);
            return Ok(());
        }
        let function = builder.finish()?;
        if last == Step::Verify {
            black_box(&function);
            return Ok(());
        }
        let options = Options::new(Level::Fast);
        let code = compile(function, self.target, &options, &mut self.output)?;
        if last == Step::Install {
            let mut installer = Installer::new(&mut self.installer_arena, self.target);
            installer.function(FUNCTION, &code);
            installer.install(&mut self.memory, CODE_ADDRESS, |_| Some(HELPER_ADDRESS))?;
        }
        Ok(())
    }
}

pub fn measure(target: &dyn NativeTarget, programs: &[Program], storage: Storage) -> Result<Cost> {
    let [mut first, mut second] = [(); 2].map(|()| Box::new_uninit_slice(BUFFER_BYTES));
    let mut jit = Jit {
        target,
        storage,
        arena: Arena::new(&mut first),
        installer_arena: Arena::new(&mut second),
        labels: vec![],
        output: vec![0; BUFFER_BYTES],
        memory: vec![0; BUFFER_BYTES],
    };
    let mut seconds = [f64::INFINITY; 4];
    let mut bytes = [0; 4];
    for _ in 0..ROUNDS {
        for last in [Step::Build, Step::Verify, Step::Compile, Step::Install] {
            let step = last as usize;
            bytes[step] = 0;
            let start = Instant::now();
            for program in programs {
                jit.run(program, last)?;
                bytes[step] += jit.arena.peak();
            }
            seconds[step] = seconds[step].min(start.elapsed().as_secs_f64());
        }
    }
    Ok(Cost {
        seconds: seconds.map(Some),
        arena_bytes: bytes[Step::Compile as usize],
        building_bytes: Some(bytes[Step::Verify as usize]),
    })
}
