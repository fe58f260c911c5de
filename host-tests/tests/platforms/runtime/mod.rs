//! What a language's runtime needs, built with the builder and run on each platform in every tier.

mod accesses;
mod blinding;
mod ebpf;
mod limits;
mod loops;
mod raw;
mod traps;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result};
use dagling_host_tests::compare::Way;
use dagling_host_tests::loader::{LOW_ADDRESS, Loader, PAGE_BYTES};
use dagling_host_tests::platform::Platform;
use dagling_host_tests::samples;
use dagling_host_tests::toolchain::Toolchain;
use dagling_targets::{
    Arena, Builder, Code, Installed, Installer, NativeTarget, Param, Profile, Register, Signature,
    Symbol, compile, optimize,
};

const MAIN: Symbol = Symbol::new(0).unwrap().near();
const MAIN_SIGNATURE: Signature<'_> = Signature::new(&[], &[Param::I32]);

const UNARY: Signature<'_> = Signature::new(&[Param::I32], &[Param::I32]);
/// The one import of the driver that [`SHOW_IN_C`] is.
const SHOW: Symbol = import(0);
const SHOW_IN_C: &str = "#include <stdio.h>\nint show(int x) { return printf(\"%d \", x); }";

/// A function of the program.
const fn function(number: u32) -> Symbol {
    Symbol::new(1 + number).unwrap().near()
}

/// The symbol of C that is at this position among the names of a [`Driver`].
const fn import(position: u32) -> Symbol {
    Symbol::new(FIRST_IMPORT + position).unwrap()
}

const FIRST_IMPORT: u32 = 100;

/// A callee-saved register that the platform can reserve, and that no call here passes an
/// argument in.
fn pinned(platform: &Platform) -> Register {
    Register::general(match platform.triple.split('-').next() {
        Some("x86_64") => 15,
        _ if platform.is_thumb() => 9,
        _ if platform.is_hexagon() => 21,
        _ => 27,
    })
}

/// Functions that are compiled in one way, with the [`pinned`] register reserved.
struct Program {
    target: Box<dyn NativeTarget + Send>,
    way: Way,
    platform: Platform,
    functions: Vec<(Symbol, Code<'static>)>,
}

/// What a program printed, and where its functions were.
struct Outcome {
    printed: String,
    installed: Installed<'static>,
}

impl Program {
    fn new(platform: &Platform, way: Way, more: Profile) -> Result<Self> {
        let profile = platform.profile | more | Profile::reserving(pinned(platform).number());
        let platform = Platform {
            profile,
            ..*platform
        };
        Ok(Self {
            target: platform.native_target()?,
            way,
            platform,
            functions: vec![],
        })
    }

    fn add(
        &mut self,
        symbol: Symbol,
        signature: &Signature<'_>,
        build: impl FnOnce(&mut Builder<'_>),
    ) -> Result<()> {
        let mut memory = Box::new_uninit_slice(1 << 20);
        let mut arena = Arena::new(&mut memory);
        let mut b = Builder::new(&mut arena, signature);
        if self.way.blinding_seed != 0 {
            b.attributes().blinding_key = Some(u128::from(self.way.blinding_seed).to_le_bytes());
        }
        build(&mut b);
        let settings = self.way.settings();
        let mut options = settings.options;
        options.relocation_model = self.platform.relocation_model;
        let mut function = b.finish()?;
        if settings.optimizes {
            function = optimize(function, &*self.target, &options)?;
        }
        let code = compile(function, &*self.target, &options, vec![0; 16 << 10].leak());
        self.functions
            .push((symbol, code.with_context(|| format!("in {symbol}"))?));
        Ok(())
    }

    /// Stores, loads and installs each function, and runs [`MAIN`] with the symbols of `driver` as its
    /// imports.
    fn run(self, driver: &mut Driver<'_>) -> Result<Outcome> {
        let memory = Box::leak(Box::new_uninit_slice(1 << 20));
        let arena = Box::leak(Box::new(Arena::new(memory)));
        let target: &dyn NativeTarget = Box::leak(self.target);
        let mut installer = Installer::new(arena, target);
        installer.set_page_size(PAGE_BYTES);
        for (symbol, code) in &self.functions {
            let stored = &mut vec![0; code.stored_size()];
            installer.function(
                *symbol,
                &Code::from_bytes(code.to_bytes(stored)?, target)?.0,
            );
        }
        let names = driver.names;
        let routines = self
            .functions
            .iter()
            .flat_map(|(_, code)| samples::routines(code));
        let waiting = driver.loader(routines)?.start(LOW_ADDRESS)?;
        let name_of = |symbol: Symbol| {
            let position = symbol.index().checked_sub(FIRST_IMPORT)?;
            names.get(position as usize).copied()
        };
        let (printed, installed) = waiting.install_and_run(installer, MAIN, name_of)?;
        Ok(Outcome { printed, installed })
    }
}

/// The C half of a test. Linking is slow, so it is linked again only for further routines.
struct Driver<'t> {
    tools: &'t Toolchain,
    object: PathBuf,
    names: &'t [&'t str],
    imports: BTreeSet<String>,
    loader: Option<Loader<'t>>,
}

impl<'t> Driver<'t> {
    fn new(tools: &'t Toolchain, source: &str, names: &'t [&'t str]) -> Result<Self> {
        Ok(Self {
            tools,
            // A jump cannot change to the instruction set of `thumb-soft`'s C library.
            object: tools.clang_object(
                source,
                "c",
                "-O2 -fno-optimize-sibling-calls -Ifixtures/runtime",
            )?,
            names,
            imports: names.iter().map(|&name| name.to_owned()).collect(),
            loader: None,
        })
    }

    fn loader(&mut self, routines: impl Iterator<Item = String>) -> Result<&Loader<'t>> {
        let known = self.imports.len();
        self.imports.extend(routines);
        if self.loader.is_none() || self.imports.len() != known {
            let objects = std::slice::from_ref(&self.object);
            self.loader = Some(Loader::new(self.tools, self.imports.clone(), objects)?);
        }
        self.loader.as_ref().context("there is no loader")
    }
}
