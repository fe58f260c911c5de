//! Programs run as well from their assembly. `rules.rs` compares the assembly of every instruction with its bytes.

use anyhow::{Context, Result};
use dagling_host_tests::assembly;
use dagling_host_tests::compare::Way;
use dagling_host_tests::platform::Capability;

use crate::c_programs::{PASSED, c_source};
use crate::{gather, on_each_platform, wasm, written};

/// Whether `ir` gives one of WebAssembly's globals a first value, which assembly cannot.
pub fn has_first_values(ir: &str) -> bool {
    ir.lines().filter_map(|line| line.split_once("addrspace(1) global ")).any(|(_, rest)| !rest.ends_with("undef"))
}

const TIERS: [Way; 2] = [Way::OPTIMIZED, Way::FAST];

#[test]
#[ignore = "needs clang-22, llvm-mc-22, and each platform's linker and runner"]
fn programs_assemble_and_run() {
    on_each_platform(&[], |tools| {
        tools.go_through_assembly();
        let programs = tools.platform.share(written::programs_for(tools.platform));
        gather(
            programs
                .iter()
                .zip(TIERS.iter().cycle())
                .map(|((path, source, expected), &way)| (path.display(), tools.check(source, &[], &[way], expected))),
        )?;
        for (name, source, expected) in wasm::linkable_programs(tools.platform) {
            if !has_first_values(&source) {
                tools.check(&source, &[], &[Way::OPTIMIZED], &expected).context(name)?;
            }
        }
        let names = tools.platform.share(["thread-locals.c", "c-library.c"]);
        names.into_iter().try_for_each(|name| {
            tools.check(&tools.ir_of_c(&c_source(name), "-O2 -fno-math-errno")?, &[], &[Way::OPTIMIZED], PASSED)
        })
    });
}

/// Tables for debuggers and unwinders hold offsets, and these options bring sequences that no rule names.
#[test]
#[ignore = "needs clang-22, llvm-mc-22 and lld"]
fn debug_tables_and_hardened_code_keep_their_offsets() {
    on_each_platform(&[Capability::ReadableCode], |tools| -> Result<()> {
        let options = match tools.platform.name {
            "x86-64" => &["-mcmodel=large -fcf-protection -fstack-clash-protection", "-mretpoline -fcommon"][..],
            "x86-64-v3" => &[
                "-mcmodel=kernel -mretpoline-external-thunk -mindirect-branch-cs-prefix -mfunction-return=thunk-extern",
            ],
            "aarch64" => &["-mbranch-protection=standard -fstack-clash-protection"],
            "aarch64-lse" => &["-mcmodel=large -mbranch-protection=pac-ret+leaf+b-key"],
            _ => &["-fasynchronous-unwind-tables"],
        };
        options.iter().try_for_each(|options| {
            let ir = tools.ir_of_c(&c_source("large-frames.c"), &format!("-O2 -g {options}"))?;
            assembly::check(tools, &ir, Way::OPTIMIZED)
        })
    });
}
