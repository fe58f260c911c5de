//! Runs or explains a program of an eBPF object.

use anyhow::{Context, Result, ensure};
use dagling_ebpf::{ArrayMaps, Config, Object, Program, SIGNATURE};
use dagling_llvm::Bump;
use dagling_targets::{Arena, Builder, Code, Event, Options, Target};

use crate::architecture::Architecture;
use crate::functions::generate;
use crate::program::Processor;
use crate::report::choose_function;
use crate::settings::Settings;

/// Only the pages that are touched cost anything.
const ARENA_BYTES: usize = 256 << 20;
const OUTPUT_BYTES: usize = 64 << 20;
const MOST_FRAME_BYTES: u32 = 1 << 20;

/// A program of an object, and the target that the settings choose for it.
pub struct Unit<'s> {
    pub name: &'s str,
    pub architecture: Architecture,
    pub target: Box<dyn Target>,
    object: Object<'s>,
    program: Program<'s>,
    settings: &'s Settings,
    options: Options<'static>,
}

impl<'s> Unit<'s> {
    /// Links the program `name` of `source`. An object with only one needs no name.
    pub fn new(
        source: &'s [u8],
        path: &str,
        settings: &'s Settings,
        name: Option<&str>,
        bump: &'s Bump,
    ) -> Result<Self> {
        ensure!(settings.trace.is_none(), "`--trace` takes only LLVM IR");
        let object = Object::parse(source).with_context(|| path.to_owned())?;
        let names = Vec::from_iter(object.programs());
        let printable = names.iter().map(|name| name.escape_debug().to_string());
        let name = names[choose_function(&Vec::from_iter(printable), path, name)?];
        let buffer = bump.alloc_slice_fill_copy(source.len(), 0);
        let program = object.link(name, buffer, ArrayMaps::resolve);
        let program = program.with_context(|| path.to_owned())?;

        // The flags choose the target just as they do for a text that names none.
        let empty = crate::program::Program::read(b"", path, settings, bump)?;
        let architecture = empty.architecture;
        ensure!(
            architecture != Architecture::Wasm,
            "eBPF is compiled only for native targets"
        );
        let processor = Processor::default();
        let features = empty.abi.features_of(processor, settings);
        let target =
            architecture.target_with(&processor.cpu(settings), &features, settings.profile)?;
        let mut options = settings.options;
        options.relocation_model = empty.module.relocation_model;
        Ok(Self {
            name,
            architecture,
            target,
            object,
            program,
            settings,
            options,
        })
    }

    /// Compiles the program in front of `observer`, and hands its code to `user`.
    pub fn compile<R>(
        &self,
        observer: Option<&(dyn Fn(Event<'_>) + Sync)>,
        user: impl FnOnce(&Code<'_>, &mut Arena<'_>) -> Result<R>,
    ) -> Result<R> {
        let mut options: Options<'_> = self.options;
        options.observer = observer;
        let mut config = Config::default();
        config.most_frame_bytes = MOST_FRAME_BYTES;
        let seed = self.settings.blinding_seed;
        config.blinding_key = (seed != 0).then(|| u128::from(seed).to_le_bytes());

        let mut scratch = Box::new_uninit_slice(self.program.scratch_bytes());
        let mut working =
            crate::memory::ArenaMemory::new(self.settings.arena_bytes.unwrap_or(ARENA_BYTES))?;
        let mut arena = Arena::new(working.bytes());
        let mut b = Builder::new(&mut arena, &SIGNATURE);
        b.set_fuel(options.fuel.unwrap_or(u64::MAX));
        self.program.build(&mut b, &config, &mut scratch)?;
        let function = b.finish()?;
        let output = &mut crate::memory::output_memory(OUTPUT_BYTES)?;
        let code = generate(
            function,
            &*self.target,
            &options,
            self.settings.optimizes,
            output,
        )?;
        config.check_frame(code.frame_size())?;
        user(&code, &mut arena)
    }

    /// Runs the program once on `input`, with its data and its array maps, and returns its `r0`.
    #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
    pub fn run(&self, input: &mut [u8], budget: u32, interprets: bool) -> Result<u64> {
        use dagling_ebpf::{Environment, Executable, Region};
        use dagling_targets::{HOST, Import, Installer, Mapping, Symbol};

        const PROGRAM: Symbol = Symbol::new(0).unwrap();
        let bytes = self.object.data_bytes() + ArrayMaps::bytes_for(&self.object)?;
        let mut storage = crate::memory::output_memory(bytes)?;
        let storage = &mut &mut storage[..];
        let environment = &mut Environment {
            regions: &self.object.load_data(storage)?.regions(),
            helpers: &mut ArrayMaps::new(&self.object, storage)?,
            budget,
        };
        let input = Region::writable(input);
        if interprets {
            return Ok(self.program.interpret(input, environment)?);
        }
        self.compile(None, |code, arena| {
            let mut installer = Installer::new(arena, &HOST);
            installer.function(PROGRAM, code);
            let (_pages, installed) = Mapping::install(installer, |import| match import {
                Import::Runtime(routine) => routine.basic_address(),
                _ => None,
            })?;
            let address = installed.address_of(PROGRAM);
            let address = address.context("internal error: the program has no address")?;
            // SAFETY: that is the program, compiled for this host, and its pages outlive the run.
            let executable = unsafe { Executable::from_address(address) };
            Ok(executable.run(input, environment)?)
        })
    }
}
