//! The programs in `fixtures/intrinsics/`, which check themselves.

use std::process::Command;

use anyhow::{Context, Result};
use dagling_host_tests::compare::output_of;
use dagling_host_tests::fixture;
use dagling_host_tests::platform::{PLATFORMS, Platform, THUMB_BOARDS};
use dagling_host_tests::toolchain::Toolchain;

use super::ways;
use crate::c_programs::PASSED;
use crate::on_each_of;

/// Runs `check` on the platforms called `names`.
fn on(names: &[&str], check: impl Fn(&Toolchain) -> Result<()>) {
    names
        .iter()
        .for_each(|name| _ = Platform::named(name).unwrap());
    for platforms in [PLATFORMS, THUMB_BOARDS] {
        on_each_of(platforms, &[], |tools| {
            match names.contains(&tools.platform.name) {
                true => check(tools),
                false => Ok(()),
            }
        });
    }
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn intrinsics_on_the_state_of_the_processor() {
    on(
        &["x86-64-v3", "aarch64", "riscv32", "riscv64", "cortex-m33"],
        |tools| {
            let ir = tools.ir_of_c(&fixture("intrinsics/state.c"), "-O1")?;
            ways().into_iter().take(2).try_for_each(|way| {
                let mut others = vec![];
                if tools.platform.triple.starts_with("x86") {
                    others.push(tools.dagling_object(&fixture("intrinsics/environment.ll"), way)?);
                }
                tools.check(&ir, &others, &[way], PASSED)
            })
        },
    );
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn generic_intrinsics_agree_with_plain_c() {
    on(&["x86-64", "aarch64", "wasm32"], |tools| {
        let checks = tools.clang_object(&fixture("intrinsics/generic.c"), "c", "-O1")?;
        tools.check(
            &fixture("intrinsics/generic.ll"),
            &[checks],
            &ways(),
            PASSED,
        )
    });
}

#[test]
#[ignore = "needs clang-22, and a processor with AVX2, AES and SHA"]
fn rust_uses_the_intrinsics_of_its_library() {
    on(&["x86-64"], |tools| {
        ["0", "2"].into_iter().try_for_each(|level| {
            let mut rustc = Command::new("rustc");
            rustc
                .args(["--edition=2024", "--crate-type=lib", "--emit=llvm-ir=-"])
                .args([
                    "-Cpanic=abort",
                    "-Cdebug-assertions=off",
                    "-Ccodegen-units=1",
                ])
                .arg(format!("-Copt-level={level}"))
                .arg(concat!(
                    env!("CARGO_MANIFEST_DIR"),
                    "/fixtures/intrinsics/arch.rs"
                ));
            let ir = output_of(&mut rustc).context("rustc")?;
            // What a panic would call is in the standard library, which is not linked.
            let stand_ins: String = ir
                .lines()
                .filter(|line| line.starts_with("declare"))
                .filter_map(|line| line.split(['@', '(']).find(|word| word.contains("4core")))
                .map(|name| {
                    format!("define void @{name}() {{\n call void @llvm.trap()\n unreachable\n}}\n")
                })
                .collect();
            let others = [tools.clang_object(&stand_ins, "ll", "")?];
            tools.check(&ir, &others, &ways()[..2], PASSED)
        })
    });
}
