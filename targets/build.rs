//! Compiles the rules of each enabled target. A target is a folder in `src/` that has a `rules/`
//! folder, and its Cargo feature has the same name. Also finds which target the program
//! itself runs on.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn is_enabled(feature: &str) -> bool {
    env::var_os(format!("CARGO_FEATURE_{}", feature.to_uppercase())).is_some()
}

fn compile_rules(folder: &Path) -> Result<String, Box<dyn Error>> {
    let mut files = dagling_rulegen::read_folder(folder)?;
    files.retain(|(path, _)| {
        let name = Path::new(path).file_name().unwrap_or_default();
        let name = name.to_string_lossy();
        (is_enabled("simd") || !name.contains("vector"))
            && (is_enabled("tuning") || !name.starts_with("tuning"))
            && (is_enabled("intrinsics") || !name.starts_with("intrinsics"))
    });
    Ok(dagling_rulegen::generate(&files).map_err(|error| error.to_string())?)
}

fn cfg(name: &str) -> String {
    env::var(format!("CARGO_CFG_{}", name.to_uppercase())).unwrap_or_default()
}

/// The widest floats that a RISC-V program passes in float registers. No `cfg` tells, but the name
/// of each target that is built into Rust does.
fn riscv_floats(triple: &str) -> Option<&'static str> {
    let rustc = Command::new(env::var_os("RUSTC")?)
        .args(["--print", "target-list"])
        .output()
        .ok()?;
    let built_in = String::from_utf8(rustc.stdout).ok()?;
    built_in.lines().find(|&each| each == triple)?;
    match triple.split('-').next()?.get("riscv32".len()..)? {
        "e" | "em" | "emc" | "i" | "im" | "ima" | "imc" | "imac" => Some("soft"),
        "imafc" => Some("single"),
        "" | "gc" | "a23" => Some("double"),
        _ => None,
    }
}

/// The version of the architecture, if the program is for a Cortex-M that has Thumb-2.
fn thumb_version() -> Option<&'static str> {
    let triple = env::var("TARGET").ok()?;
    let version = triple.split('-').next()?.strip_prefix("thumb")?;
    ["v7m", "v7em", "v8m.main"]
        .into_iter()
        .find(|&known| known == version)
}

/// The target that has the program's own ABI, and the widest floats that travel in float registers.
fn host() -> Option<(&'static str, &'static str)> {
    let triple = env::var("TARGET").ok()?;
    let is_foreign = ["windows", "uefi", "cygwin"].contains(&cfg("target_os").as_str());
    if is_foreign || cfg("target_endian") != "little" {
        return None;
    }
    let floats = |is_soft| if is_soft { "soft" } else { "double" };
    match (
        cfg("target_arch").as_str(),
        cfg("target_pointer_width").as_str(),
    ) {
        ("x86_64", "64") => {
            // Turning SSE on does not change the ABI of that target.
            let has_sse = cfg("target_feature").split(',').any(|each| each == "sse2");
            Some(("x86", floats(!has_sse || triple == "x86_64-unknown-none")))
        }
        ("aarch64", "64") if cfg("target_vendor") != "apple" => {
            Some(("aarch64", floats(cfg("target_abi") == "softfloat")))
        }
        ("riscv32" | "riscv64", _) => Some(("riscv", riscv_floats(&triple)?)),
        ("arm", _) if thumb_version().is_some() => {
            let is_hard = cfg("target_abi") == "eabihf";
            Some(("thumb", if is_hard { "single" } else { "soft" }))
        }
        ("hexagon", _) => Some(("hexagon", "soft")),
        _ => None,
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    println!(
        "cargo::rustc-check-cfg=cfg(dagling_host, dagling_host_floats, dagling_host_version, values(any()))"
    );
    println!("cargo::rustc-check-cfg=cfg(dagling_has_host)");
    if let Some((target, floats)) = host() {
        if is_enabled(target) {
            println!("cargo::rustc-cfg=dagling_has_host");
        }
        println!("cargo::rustc-cfg=dagling_host=\"{target}\"");
        println!("cargo::rustc-cfg=dagling_host_floats=\"{floats}\"");
    }
    if let Some(version) = thumb_version() {
        println!("cargo::rustc-cfg=dagling_host_version=\"{version}\"");
    }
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
