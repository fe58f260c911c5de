//! Compiles each enabled target's rules.

use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let is_enabled = |feature: &str| env::var_os(format!("CARGO_FEATURE_{}", feature.to_uppercase())).is_some();
    for target in ["x86", "aarch64"].into_iter().filter(|target| is_enabled(target)) {
        let folder = format!("src/{target}/rules");
        println!("cargo::rerun-if-changed={folder}");
        let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
        paths.retain(|path| is_enabled("simd") || !path.to_string_lossy().contains("vector"));
        paths.sort();
        let texts = paths.iter().map(fs::read_to_string).collect::<Result<Vec<_>, _>>()?;
        let files: Vec<_> =
            paths.iter().zip(&texts).filter_map(|(path, text)| Some((path.to_str()?, text.as_str()))).collect();
        let table = dagling_rulegen::generate(&files).map_err(|error| error.to_string())?;
        fs::write(Path::new(&env::var("OUT_DIR")?).join(format!("{target}.rs")), table)?;
    }
    Ok(())
}
