//! Compiles the rules of each enabled target. A target is a folder in `src/` that has a `rules/`
//! folder, and its Cargo feature has the same name.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

fn is_enabled(feature: &str) -> bool {
    env::var_os(format!("CARGO_FEATURE_{}", feature.to_uppercase())).is_some()
}

fn compile_rules(folder: &Path) -> Result<String, Box<dyn Error>> {
    let mut files = dagling_rulegen::read_folder(folder)?;
    files.retain(|(name, _)| is_enabled("simd") || !name.contains("vector"));
    Ok(dagling_rulegen::generate(&files).map_err(|error| error.to_string())?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let output = PathBuf::from(env::var("OUT_DIR")?);
    for entry in fs::read_dir("src")? {
        let entry = entry?;
        let target = entry.file_name().to_string_lossy().into_owned();
        let rules = entry.path().join("rules");
        if rules.is_dir() && is_enabled(&target) {
            println!("cargo::rerun-if-changed={}", rules.display());
            fs::write(output.join(format!("{target}.rs")), compile_rules(&rules)?)?;
        }
    }
    Ok(())
}
