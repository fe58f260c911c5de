//! Real programs, each as one module of LLVM IR.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use dagling_host_tests::compare::output_of;
use dagling_host_tests::platform::{Capability, Platform};
use dagling_host_tests::toolchain::Toolchain;

const PACKAGE: &str = env!("CARGO_MANIFEST_DIR");
/// Cranelift has no computed jumps, and the translation to it has no vectors.
pub const SCALAR: &str = "-fno-vectorize -fno-slp-vectorize -DLUA_USE_JUMPTABLE=0";

pub struct Program {
    pub name: &'static str,
    folder: PathBuf,
    units: &'static str,
    flags: &'static str,
}

pub fn programs() -> Result<[Program; 3]> {
    let mut cargo = Command::new("cargo");
    let metadata = output_of(
        cargo
            .args(["metadata", "--all-features", "--format-version=1"])
            .current_dir(PACKAGE),
    )?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
    let within = |name: &str, folder: &str| {
        let package = metadata["packages"]
            .as_array()
            .into_iter()
            .flatten()
            .find(|package| package["name"] == name);
        let manifest = package.and_then(|package| package["manifest_path"].as_str());
        manifest
            .map(|path| Path::new(path).with_file_name(folder))
            .with_context(|| format!("no package `{name}`"))
    };
    Ok([
        Program {
            name: "zlib",
            folder: within("libz-sys", "src/zlib")?,
            units: "adler32 compress crc32 deflate inffast inflate inftrees trees uncompr zutil",
            flags: "",
        },
        Program {
            name: "Lua",
            folder: within("lua-src", "lua-5.4.7")?,
            units: "lapi lauxlib lbaselib lcode lcorolib lctype ldblib ldebug ldo ldump lfunc lgc linit liolib llex \
                    lmathlib lmem loadlib lobject lopcodes loslib lparser lstate lstring lstrlib ltable ltablib ltm \
                    lundump lutf8lib lvm lzio",
            flags: "-Dluai_makeseed(L)=0 -Dl_randomizePivot()=0",
        },
        Program {
            name: "SQLite",
            folder: within("libsqlite3-sys", "sqlite3")?,
            units: "sqlite3",
            flags: "-DSQLITE_OS_OTHER -DSQLITE_THREADSAFE=0 -DSQLITE_TEMP_STORE=3 -DSQLITE_OMIT_WAL",
        },
    ])
}

impl Program {
    pub fn runs_on(&self, platform: &Platform) -> bool {
        self.name != "Lua" || platform.has(Capability::SetJump)
    }

    /// A file with what `clang -O2` makes of the program and its driver. It is kept for later runs.
    pub fn ir(&self, platform: &'static Platform, more_flags: &str) -> Result<PathBuf> {
        let folder = Path::new(PACKAGE).join("target/ir");
        let kind = if more_flags.is_empty() {
            "usual"
        } else {
            "scalar"
        };
        let linked = folder.join(format!("{}-{}-{kind}.ll", self.name, platform.name));
        let driver = Path::new(PACKAGE).join(format!("programs/{}.c", self.name.to_lowercase()));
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
        let flags = format!(
            "-O2 -fvisibility=hidden -I{} {} {more_flags}",
            self.folder.display(),
            self.flags
        );
        let mut link = Command::new("llvm-link-22");
        let units = self
            .units
            .split_whitespace()
            .map(|unit| self.folder.join(format!("{unit}.c")));
        for (number, unit) in units.chain([driver]).enumerate() {
            let path = scratch.path().join(format!("{number}.ll"));
            std::fs::write(
                &path,
                toolchain.ir_of_c(&format!("#include {unit:?}"), &flags)?,
            )?;
            link.arg(path);
        }
        std::fs::create_dir_all(folder)?;
        output_of(link.args(["-S", "-o"]).arg(&linked))?;
        Ok(linked)
    }
}
