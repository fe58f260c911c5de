//! Makes each program one module of LLVM IR.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use dagling_host_tests::compare::output_of;
use dagling_host_tests::platform::{Capability, Platform};
use dagling_host_tests::toolchain::Toolchain;

use crate::programs::Program;

const PACKAGE: &str = env!("CARGO_MANIFEST_DIR");

/// How clang compiles a program.
#[derive(Clone, Copy, Debug)]
pub enum Build {
    Usual,
    /// Cranelift has no computed jumps, and the translation to it has no vectors.
    Scalar,
    Small,
}

impl Build {
    fn flags(self) -> &'static str {
        match self {
            Self::Usual => "-O2",
            Self::Scalar => "-O2 -fno-vectorize -fno-slp-vectorize -DLUA_USE_JUMPTABLE=0",
            Self::Small => "-Os",
        }
    }
}

impl Program {
    pub fn runs_on(&self, platform: &Platform) -> bool {
        self.name != "Lua" || platform.has(Capability::SetJump)
    }

    /// Where Cargo has unpacked the units.
    fn folder(&self) -> Result<PathBuf> {
        let (name, folder) = self.source;
        Ok(dagling_host_tests::package_folder(PACKAGE, name)?.join(folder))
    }

    /// A file with what clang makes of the program and its driver. It is kept for later runs.
    pub fn ir(&self, platform: &'static Platform, build: Build) -> Result<PathBuf> {
        let kept = Path::new(PACKAGE).join("target/ir");
        let linked = kept.join(format!("{}-{}-{build:?}.ll", self.name, platform.name));
        let drivers = Path::new(PACKAGE).join("programs");
        let driver = drivers.join(format!("{}.c", self.name.to_lowercase()));
        let driver_changed = driver.metadata()?.modified()?;
        if linked
            .metadata()
            .and_then(|file| file.modified())
            .is_ok_and(|made| made > driver_changed)
        {
            return Ok(linked);
        }
        let toolchain = Toolchain::new(platform)?;
        let scratch = tempfile::tempdir()?;
        let folder = self.folder()?;
        let flags = format!(
            "{} -fvisibility=hidden -I@ -I{} {}",
            build.flags(),
            drivers.display(),
            self.flags
        );
        let flags = flags.replace('@', &folder.display().to_string());
        let mut link = Command::new("llvm-link-22");
        let units = self
            .units
            .split_whitespace()
            .map(|unit| folder.join(format!("{unit}.c")));
        for (number, unit) in units.chain([driver]).enumerate() {
            let path = scratch.path().join(format!("{number}.ll"));
            std::fs::write(
                &path,
                toolchain.ir_of_c(&format!("#include {unit:?}"), &flags)?,
            )?;
            link.arg(path);
        }
        std::fs::create_dir_all(kept)?;
        output_of(link.args(["-S", "-o"]).arg(&linked))?;
        Ok(linked)
    }
}
