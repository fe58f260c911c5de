//! Tests that link and run on each row of the platform table, or on the one that `DAGLING_PLATFORM` names.

mod abi;
mod assembly;
mod atomics;
mod c_programs;
mod errata;
mod far_branches;
mod generated;
mod hexagon;
mod installed;
mod rules;
mod signatures;
mod strict_alignment;
mod wasm;
mod written;

use anyhow::{Context, Result};
use dagling_host_tests::gather;
use dagling_host_tests::platform::{Capability, PLATFORMS, Platform};
use dagling_host_tests::toolchain::Toolchain;

/// Runs `check` on each platform that has all of `needs`, and reports every failure.
#[track_caller]
fn on_each_platform(needs: &[Capability], check: impl Fn(&Toolchain) -> Result<()>) {
    let platforms = match std::env::var("DAGLING_PLATFORM") {
        Ok(name) => std::slice::from_ref(Platform::named(&name).unwrap()),
        Err(_) => PLATFORMS,
    };
    let able = platforms.iter().filter(|platform| needs.iter().all(|&need| platform.has(need)));
    let outcomes = able.map(|platform| {
        let tools = Toolchain::new(platform).unwrap();
        (platform.name, check(&tools).with_context(|| format!("with files in {}", tools.keep().display())))
    });
    if let Err(failures) = gather(outcomes) {
        panic!("{failures}");
    }
}
