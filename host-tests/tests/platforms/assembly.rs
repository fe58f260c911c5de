//! Programs run as well from their assembly. `rules.rs` compares the assembly of every instruction
//! with its bytes.

use anyhow::{Context, Result};
use dagling_host_tests::assembly;
use dagling_host_tests::compare::Way;
use dagling_host_tests::platform::{Capability, HEXAGON};
use dagling_host_tests::toolchain::Toolchain;

use crate::c_programs::{PASSED, c_source};
use crate::{gather, on_each_platform, wasm, written};

/// Whether `ir` gives one of WebAssembly's globals a first value, which assembly cannot.
pub fn has_first_values(ir: &str) -> bool {
    ir.lines()
        .filter_map(|line| line.split_once("addrspace(1) global "))
        .any(|(_, rest)| !rest.ends_with("undef"))
}

#[test]
#[ignore = "needs clang-22, llvm-mc-22, and each platform's linker and runner"]
fn programs_assemble_and_run() {
    on_each_platform(&[], |tools| {
        tools.go_through_assembly();
        let programs = tools.platform.share(written::programs_for(tools.platform));
        gather(programs.iter().zip(Way::TIERS.iter().rev().cycle()).map(
            |((path, source, expected), &way)| {
                (path.display(), tools.check(source, &[], &[way], expected))
            },
        ))?;
        for (name, source, expected) in wasm::linkable_programs(tools.platform) {
            if !has_first_values(&source) {
                tools
                    .check(&source, &[], &[Way::OPTIMIZED], &expected)
                    .context(name)?;
            }
        }
        let names = tools.platform.share(["thread-locals.c", "c-library.c"]);
        names.into_iter().try_for_each(|name| {
            tools.check(
                &tools.ir_of_c(&c_source(name), "-O2 -fno-math-errno")?,
                &[],
                &[Way::OPTIMIZED],
                PASSED,
            )
        })
    });
}

/// Tables for debuggers and unwinders hold offsets, and these options bring sequences that no rule
/// names.
#[test]
#[ignore = "needs clang-22, llvm-mc-22 and lld"]
fn debug_tables_and_hardened_code_keep_their_offsets() {
    on_each_platform(&[Capability::ReadableCode], |tools| -> Result<()> {
        let options = match tools.platform.name {
            "x86-64" => &[
                "-mcmodel=large -fcf-protection -fstack-clash-protection",
                "-mretpoline -fcommon",
            ][..],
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

/// llvm-mc joins a move and a jump into one word, and gives that an extender if the jump is far.
/// The packet must not grow.
#[test]
#[ignore = "needs llvm-mc-22, and Hexagon's linker and runner"]
fn far_jumps_beside_duplexes_assemble() {
    let count = 40;
    let distant = "store volatile i32 1000000, ptr @cell\n".repeat(60);
    let cases: String = (0..count)
        .map(|case| format!("i32 {case}, label %case{case} "))
        .collect();
    let mut body = format!("switch i32 %x, label %case0 [{cases}]\n");
    for case in 0..count {
        body +=
            &format!("case{case}:\n{distant}%a{case} = load volatile i32, ptr %p\nbr label %end\n");
    }
    let inputs = |value: &dyn Fn(u32) -> String| {
        (0..count)
            .map(|case| format!("[{}, %case{case}]", value(case)))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let ir = format!(
        "@cell = global i32 0
        define i32 @far(i32 %x, ptr %p) noinline {{\n{body}end:
          %loaded = phi i32 {}
          %number = phi i32 {}
          %sum = add i32 %loaded, %number
          ret i32 %sum
        }}
        define i32 @main() {{
          %sum = call i32 @far(i32 7, ptr @cell)
          %status = sub i32 %sum, 1000008
          ret i32 %status
        }}",
        inputs(&|case| format!("%a{case}")),
        inputs(&|case| (case + 1).to_string()),
    );
    let tools = Toolchain::new(&HEXAGON).unwrap();
    let text = std::fs::read_to_string(tools.assembly(&ir, Way::OPTIMIZED).unwrap()).unwrap();
    assert!(
        text.contains(" }\n\t{ jump "),
        "the program has no such packet"
    );
    tools.go_through_assembly();
    tools.check(&ir, &[], &[Way::OPTIMIZED], "").unwrap();
}
