//! The same steps through the C interface, which `programs/embedding.c` and `programs/runtime.c` take
//! and time.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail, ensure};
use tempfile::TempDir;

use crate::bytecode::{Program, Storage};
use crate::{Cost, ROUNDS};

/// A C program, in a folder of its own.
pub struct Executable(TempDir);

impl Executable {
    pub fn link(name: &str, library: impl AsRef<Path>) -> Result<Self> {
        let folder = TempDir::new()?;
        let bench = Path::new(env!("CARGO_MANIFEST_DIR"));
        let status = Command::new("cc")
            .args(["-O2", "-Wall", "-Werror", "-I"])
            .arg(bench.join("../../capi/include"))
            .arg(bench.join(format!("programs/{name}.c")))
            .arg(library.as_ref())
            .args(["-lm", "-o"])
            .arg(folder.path().join("program"))
            .status()?;
        ensure!(status.success(), "the C program does not build");
        Ok(Self(folder))
    }

    /// The figures of `runtime.c`.
    pub fn measure_runtime(&self) -> Result<Vec<f64>> {
        let output = Command::new(self.0.path().join("program"))
            .arg(ROUNDS.to_string())
            .output()?;
        ensure!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        let printed = String::from_utf8(output.stdout)?;
        printed.lines().map(|line| Ok(line.parse()?)).collect()
    }

    /// The figures of `embedding.c`.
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

        let output = Command::new(self.0.path().join("program"))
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
