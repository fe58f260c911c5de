//! Compiles each enabled target's rules.

use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let is_enabled = |feature: &str| env::var_os(format!("CARGO_FEATURE_{}", feature.to_uppercase())).is_some();
    for target in ["x86", "aarch64", "wasm", "hexagon"].into_iter().filter(|target| is_enabled(target)) {
        let folder = format!("src/{target}/rules");
        println!("cargo::rerun-if-changed={folder}");
        let mut files = dagling_rulegen::read_folder(Path::new(&folder))?;
        files.retain(|(name, _)| is_enabled("simd") || !name.contains("vector"));
        let table = dagling_rulegen::generate(&files).map_err(|error| error.to_string())?;
        fs::write(Path::new(&env::var("OUT_DIR")?).join(format!("{target}.rs")), table)?;
    }
    Ok(())
}
