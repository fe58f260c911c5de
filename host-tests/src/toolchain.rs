//! Compiles, links and runs programs for a platform, in a temporary folder.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use dagling::compile::{Output, compile};
use dagling_llvm::Bump;
use tempfile::TempDir;

use crate::compare::{Way, ensure_same, output_of};
use crate::platform::Platform;

const PACKAGE: &str = env!("CARGO_MANIFEST_DIR");
/// Where `host-tests/scripts/install` puts the C libraries for Hexagon and RISC-V.
const ZIG_HEADERS: &str = "../target/zig/ziglang/lib/libc/include";
/// Ends a program that loops.
const MOST_SECONDS: &str = "120";

pub struct Toolchain {
    pub platform: &'static Platform,
    folder: TempDir,
    files_made: Cell<u32>,
    /// dagling's objects are what llvm-mc makes of its assembly.
    assembles: Cell<bool>,
}

impl Toolchain {
    pub fn new(platform: &'static Platform) -> Result<Self> {
        let assembles = Cell::new(std::env::var_os("DAGLING_ASSEMBLY").is_some());
        Ok(Self {
            platform,
            folder: tempfile::tempdir()?,
            files_made: Cell::new(0),
            assembles,
        })
    }

    pub fn go_through_assembly(&self) {
        self.assembles.set(true);
    }

    /// Leaves the files in place, and returns their folder. They are numbered in the order that
    /// they were made.
    pub fn keep(self) -> PathBuf {
        self.folder.keep()
    }

    fn fresh_path(&self, extension: &str) -> PathBuf {
        let number = self.files_made.replace(self.files_made.get() + 1);
        self.folder.path().join(format!("{number}.{extension}"))
    }

    fn write(&self, extension: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.fresh_path(extension);
        std::fs::write(&path, contents)?;
        Ok(path)
    }

    fn clang(&self, input: &Path, flags: &str) -> Command {
        let Platform {
            triple,
            clang_flags,
            lacks,
            ..
        } = self.platform;
        let mut clang = command(&format!(
            "clang-22 --target={triple} -w -Ifixtures/programs {clang_flags} {flags}"
        ));
        let processor = triple.split('-').next().unwrap_or(triple);
        if ["hexagon", "riscv32", "riscv64"].contains(&processor) {
            let folders = [
                &format!("{processor}-linux-musl"),
                "generic-musl",
                &format!("{}-linux-any", processor.trim_end_matches(char::is_numeric)),
                "any-linux-any",
            ];
            clang
                .arg("-nostdlibinc")
                .args(folders.map(|folder| format!("-isystem{ZIG_HEADERS}/{folder}")));
        }
        clang
            .args(lacks.iter().map(|lack| format!("-DLACKS_{lack:?}")))
            .arg(input);
        clang
    }

    /// The IR that clang makes of C. No function is `optnone`, so the way to compile it decides the
    /// tier.
    pub fn ir_of_c(&self, source: &str, flags: &str) -> Result<String> {
        let flags = format!("{flags} -Xclang -disable-O0-optnone -S -emit-llvm -o -");
        output_of(&mut self.clang(&self.write("c", source)?, &flags)).context("clang")
    }

    /// The object that clang makes of `source`, whose language is that of files with `extension`.
    pub fn clang_object(&self, source: &str, extension: &str, flags: &str) -> Result<PathBuf> {
        let object = self.fresh_path("o");
        output_of(
            self.clang(&self.write(extension, source)?, flags)
                .args(["-c", "-o"])
                .arg(&object),
        )
        .context("clang")?;
        Ok(object)
    }

    pub fn dagling_object(&self, ir: &str, way: Way) -> Result<PathBuf> {
        if self.assembles.get() {
            self.assembled_object(ir, way, "")
        } else {
            self.direct_object(ir, way)
        }
    }

    /// The file with dagling's assembly for `ir`.
    pub fn assembly(&self, ir: &str, way: Way) -> Result<PathBuf> {
        let bump = Bump::new();
        let output = compile(
            ir.as_bytes(),
            "test.ll",
            &self.platform.settings(way),
            &bump,
        )?
        .output;
        self.write("s", output.assembly()?)
    }

    /// Runs the command in the first line of the assembly, with `flags` added.
    pub fn assembled_object(&self, ir: &str, way: Way, flags: &str) -> Result<PathBuf> {
        let source = self.assembly(ir, way)?;
        let text = std::fs::read(&source)?;
        let first_line =
            String::from_utf8_lossy(text.split(|&byte| byte == b'\n').next().unwrap_or_default());
        let (_, own_flags) = first_line
            .split_once("llvm-mc ")
            .context("the assembly does not say how to assemble it")?;
        let object = self.fresh_path("o");
        output_of(
            command(&format!(
                "llvm-mc-22 --fatal-warnings {own_flags} {flags} -o"
            ))
            .args([&object, &source]),
        )
        .context("llvm-mc")?;
        Ok(object)
    }

    pub fn direct_object(&self, ir: &str, way: Way) -> Result<PathBuf> {
        let bump = Bump::new();
        match compile(
            ir.as_bytes(),
            "test.ll",
            &self.platform.settings(way),
            &bump,
        )?
        .output
        {
            Output::Wasm(unit) => self.write("o", crate::wasm::object(*unit)?),
            Output::Elf(mut image) => self.write("o", dagling::elf::object(&mut image)?.write()?),
        }
    }

    pub fn link(&self, objects: &[PathBuf]) -> Result<PathBuf> {
        let program = self.fresh_path("program");
        let libraries = self.platform.libraries.split_whitespace();
        output_of(
            command(self.platform.linker)
                .args(objects)
                .args(libraries)
                .arg("-o")
                .arg(&program),
        )
        .context("linker")?;
        Ok(program)
    }

    /// What `program` prints, if it succeeds.
    pub fn run(&self, program: &Path, arguments: &[&str]) -> Result<String> {
        output_of(self.runner().arg(program).args(arguments))
    }

    /// The command that runs a program, up to its path.
    pub fn runner(&self) -> Command {
        command(&format!("timeout {MOST_SECONDS} {}", self.platform.runner))
    }

    /// Checks that `ir`, compiled in each of `ways` and linked with `others`, prints `expected`.
    pub fn check(&self, ir: &str, others: &[PathBuf], ways: &[Way], expected: &str) -> Result<()> {
        let check = |object| {
            let program = self.link(&[&[object], others].concat())?;
            ensure_same(expected, &self.run(&program, &[])?)
        };
        self.platform
            .distinct(ways)
            .into_iter()
            .try_for_each(|way| {
                self.dagling_object(ir, way)
                    .and_then(check)
                    .with_context(|| {
                        // Tells a fault of dagling from one of the program or the platform.
                        let verdict = match self.clang_object(ir, "ll", "") {
                            Ok(object) => check(object).map_or("fails too", |()| "passes"),
                            Err(_) => "cannot be made",
                        };
                        format!("{way}, where clang's code {verdict}")
                    })
            })
    }
}

fn command(line: &str) -> Command {
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().expect("the line names a program"));
    command.args(words).current_dir(PACKAGE);
    command
}
