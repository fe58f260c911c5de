//! Runs what an `Installer` made, on any platform whose code lies in memory.
//!
//! The loader is a C program for that platform. It tells the addresses of its memory and of the
//! imports, takes the installed bytes, and calls an entry point there as `int (*)(void)`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Stdio};

use anyhow::{Context, Result, ensure};
use dagling_targets::{Import, Installed, Installer, Symbol};

use crate::compare::Way;
use crate::toolchain::Toolchain;

/// The largest page of any platform, which is Hexagon's.
pub const PAGE_BYTES: u32 = 64 << 10;
/// An address at which every platform has room, and that every code model reaches.
pub const LOW_ADDRESS: u64 = 0x5432_0000;

pub struct Loader<'t> {
    tools: &'t Toolchain,
    program: PathBuf,
    imports: BTreeSet<String>,
}

/// A loader that waits for its code.
pub struct Waiting {
    child: Child,
    output: BufReader<ChildStdout>,
    start: u64,
    pub imports: BTreeMap<String, u64>,
    /// From the thread pointer to an `int` that holds 77.
    pub thread_offset: u64,
}

impl<'t> Loader<'t> {
    /// Links a loader that finds `imports` in `objects` or in the platform's libraries.
    pub fn new(
        tools: &'t Toolchain,
        imports: BTreeSet<String>,
        objects: &[PathBuf],
    ) -> Result<Self> {
        let own = [
            tools.clang_object(include_str!("../fixtures/loader/loader.c"), "c", "")?,
            tools.dagling_object(&table_of(&imports), Way::FAST)?,
        ];
        let program = tools.link(&[&own, objects].concat())?;
        Ok(Self {
            tools,
            program,
            imports,
        })
    }

    /// Starts it, with its memory at `address`.
    pub fn start(&self, address: u64) -> Result<Waiting> {
        let mut runner = self.tools.runner();
        runner.arg(&self.program).arg(address.to_string());
        let mut child = runner
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let mut output = BufReader::new(child.stdout.take().context("no pipe")?);
        let mut number = || {
            let line = (&mut output).lines().next().context("the loader ended")??;
            anyhow::Ok(line.parse::<i64>()? as u64)
        };
        let start = number()?;
        ensure!(start == address, "the loader's memory is at {start:#x}");
        let thread_offset = number()?;
        let imports = self
            .imports
            .iter()
            .map(|name| Ok((name.clone(), number()?)));
        let imports = imports.collect::<Result<_>>()?;
        Ok(Waiting {
            child,
            output,
            start,
            imports,
            thread_offset,
        })
    }
}

impl Waiting {
    /// Installs in order, as in flash, and [runs](Self::run) `main`. `name_of` gives the name of each
    /// imported symbol.
    pub fn install_and_run<'a, 'n>(
        self,
        installer: Installer<'a>,
        main: Symbol,
        name_of: impl Fn(Symbol) -> Option<&'n str>,
    ) -> Result<(String, Installed<'a>)> {
        let resolve = |import| match import {
            Import::Symbol(symbol) => self.imports.get(name_of(symbol)?).copied(),
            Import::Runtime(routine) => self.imports.get(&routine.to_string()).copied(),
            _ => None,
        };
        let mut image = vec![];
        let append = |_, unit: &[u8]| {
            image.extend(unit);
            true
        };
        let installed =
            installer.install_in_order(self.start, 1 << 20, &mut [0; 8], resolve, append)?;
        let main = installed
            .address_of(main)
            .context("`main` has no address")?;
        Ok((self.run(&image, main, installed.code().end)?, installed))
    }

    /// What the function at `entry` prints, if it returns zero. The pages up to `code_end` are
    /// executable, and the rest of `memory` is writable.
    pub fn run(mut self, memory: &[u8], entry: u64, code_end: u64) -> Result<String> {
        let header = [entry, code_end - self.start].map(u64::to_le_bytes);
        let mut input = self.child.stdin.take().context("no pipe")?;
        input.write_all(&[header.as_flattened(), memory].concat())?;
        drop(input);
        let printed = std::io::read_to_string(self.output)?;
        let status = self.child.wait()?;
        ensure!(status.success(), "{status}, after printing {printed:?}");
        Ok(printed)
    }
}

/// What the loader's `imports` are, as IR.
fn table_of(names: &BTreeSet<String>) -> String {
    let declarations: String = names
        .iter()
        .map(|name| format!("declare void @{name}()\n"))
        .collect();
    let count = names.len();
    let entries = names
        .iter()
        .map(|name| format!("ptr @{name}"))
        .collect::<Vec<_>>()
        .join(", ");
    format!(
        "{declarations}@imports = global [{count} x ptr] [{entries}]\n@import_count = global i32 {count}\n"
    )
}
