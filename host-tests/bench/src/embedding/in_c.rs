//! The same steps through the C interface, which `programs/embedding.c` takes and times.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail, ensure};
use tempfile::TempDir;

use crate::bytecode::{Program, Storage};
use crate::{Cost, ROUNDS};

/// The C program, in a folder of its own.
pub struct Executable(TempDir);

impl Executable {
    pub fn link(library: impl AsRef<Path>) -> Result<Self> {
        let folder = TempDir::new()?;
        let bench = Path::new(env!("CARGO_MANIFEST_DIR"));
        let status = Command::new("cc")
            .args(["-O2", "-Wall", "-Werror", "-I"])
            .arg(bench.join("../../capi/include"))
            .arg(bench.join("programs/embedding.c"))
            .arg(library.as_ref())
            .args(["-lm", "-o"])
            .arg(folder.path().join("embedding"))
            .status()?;
        ensure!(status.success(), "the C program does not build");
        Ok(Self(folder))
    }

    pub fn measure(&self, target: &str, programs: &[Program], storage: Storage) -> Result<Cost> {
        let has_variables = storage == Storage::Variables;
        let mut words = vec![ROUNDS as u32, has_variables.into(), programs.len() as u32];
        for program in programs {
            words.extend([program.labels, program.ops.len() as u32]);
            for op in &program.ops {
                words.extend([op.kind as u32, op.a, op.b, op.c]);
            }
        }
        let input = self.0.path().join("input");
        let bytes: Vec<_> = words.into_iter().flat_map(u32::to_ne_bytes).collect();
        std::fs::write(&input, bytes)?;

        let output = Command::new(self.0.path().join("embedding"))
            .arg(target)
            .stdin(std::fs::File::open(input)?)
            .output()?;
        let printed = String::from_utf8(output.stdout)?;
        let [built, compiled, installed, bytes] =
            printed.split_whitespace().collect::<Vec<_>>()[..]
        else {
            bail!("{}", String::from_utf8_lossy(&output.stderr));
        };
        Ok(Cost {
            seconds: [
                Some(built.parse()?),
                None,
                Some(compiled.parse()?),
                Some(installed.parse()?),
            ],
            arena_bytes: bytes.parse()?,
            building_bytes: None,
        })
    }
}
