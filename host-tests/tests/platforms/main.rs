//! Tests that link and run on each row of the platform table, or on the one that `DAGLING_PLATFORM`
//! names.

mod abi;
mod assembly;
mod atomics;
mod c_programs;
mod conventions;
mod emission;
mod errata;
mod exceptions;
mod extensions;
mod far_branches;
mod freestanding;
mod from_c;
mod generated;
mod hexagon;
mod installed;
mod intrinsics;
mod keeping;
mod narrow_arguments;
mod protectors;
mod results_in_memory;
mod riscv;
mod rules;
mod runtime;
mod signatures;
mod strict_alignment;
mod stubs;
mod thread_locals;
mod thumb;
mod thumb_calls;
mod volatile;
mod wasm;
mod written;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use dagling_host_tests::compare::output_of;
use dagling_host_tests::gather;
use dagling_host_tests::platform::{Capability, PLATFORMS, Platform};
use dagling_host_tests::toolchain::Toolchain;

/// What `llvm-objdump` prints of `object` with these `flags`.
fn dump(object: &Path, flags: &str) -> Result<String> {
    let mut objdump = Command::new("llvm-objdump-22");
    output_of(
        objdump
            .args(flags.split_whitespace())
            .arg("--no-show-raw-insn")
            .arg(object),
    )
}

/// The instructions and relocations of each function in `object`, by name.
fn functions_in(tools: &Toolchain, object: &Path) -> Result<BTreeMap<String, String>> {
    let processor = if tools.platform.is_hexagon() {
        "--mattr=+hvxv66,+hvx-length128b"
    } else if tools.platform.cpu == "cortex-m33" {
        "--mcpu=cortex-m33"
    } else {
        ""
    };
    let listing = dump(object, &format!("-dr --no-leading-addr {processor}"))?;
    // RISC-V has labels within functions.
    let listing = listing.replace("\n<.L", "\n.L");
    let functions = listing
        .split("\n<")
        .filter_map(|function| function.split_once(">:\n"));
    Ok(functions
        .map(|(name, code)| (name.to_owned(), code.to_owned()))
        .collect())
}

/// Runs `check` on each platform that has all of `needs`, and reports every failure.
#[track_caller]
fn on_each_platform(needs: &[Capability], check: impl Fn(&Toolchain) -> Result<()>) {
    on_each_of(PLATFORMS, needs, check);
}

#[track_caller]
fn on_each_of(
    platforms: &'static [Platform],
    needs: &[Capability],
    check: impl Fn(&Toolchain) -> Result<()>,
) {
    let wanted = std::env::var("DAGLING_PLATFORM").map(|name| Platform::named(&name).unwrap().name);
    let able = platforms
        .iter()
        .filter(|platform| wanted.as_ref().map_or(true, |&name| name == platform.name))
        .filter(|platform| needs.iter().all(|&need| platform.has(need)));
    let outcomes = able.map(|platform| {
        let tools = Toolchain::new(platform).unwrap();
        (
            platform.name,
            check(&tools).with_context(|| format!("with files in {}", tools.keep().display())),
        )
    });
    if let Err(failures) = gather(outcomes) {
        panic!("{failures}");
    }
}
