//! Inline assembly, interrupt handlers and the other extensions, with the programs in
//! `fixtures/extensions/`.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use dagling_host_tests::compare::{Way, ensure_same, output_of};
use dagling_host_tests::fixture;
use dagling_host_tests::platform::{PLATFORMS, Platform, RISCV_VARIANTS, THUMB_BOARDS};
use dagling_host_tests::toolchain::Toolchain;

use crate::c_programs::PASSED;
use crate::on_each_of;

const WITH_OPTIMIZER: Way = Way {
    level: 3,
    ..Way::OPTIMIZED
};
const EACH_LEVEL: [Way; 3] = [Way::FAST, Way::OPTIMIZED, WITH_OPTIMIZER];
/// Each level of clang, with the ways to compile what it makes.
const BUILDS: [(&str, &[Way]); 2] = [("-O0", &[Way::FAST, WITH_OPTIMIZER]), ("-O2", &Way::TIERS)];

fn source(name: &str) -> String {
    fixture(&format!("extensions/{name}"))
}

/// Runs `check` on those of `platforms` that are `wanted`.
#[track_caller]
fn on(
    platforms: &'static [Platform],
    wanted: impl Fn(&Platform) -> bool,
    check: impl Fn(&Toolchain) -> Result<()>,
) {
    on_each_of(platforms, &[], |tools| {
        if wanted(tools.platform) {
            check(tools)
        } else {
            Ok(())
        }
    });
}

fn has_registers(platform: &Platform) -> bool {
    !platform.is_wasm()
}

fn is_x86(platform: &Platform) -> bool {
    platform.triple.starts_with("x86_64")
}

fn is_x86_or_arm(platform: &Platform) -> bool {
    ["x86_64", "aarch64", "thumb"]
        .iter()
        .any(|start| platform.triple.starts_with(start))
}

/// Runs a C program from objects, and last from assembly.
fn check_program(name: &str) {
    on(PLATFORMS, has_registers, |tools| {
        let mut ir = String::new();
        for (flags, ways) in BUILDS {
            ir = tools.ir_of_c(&source(name), flags)?;
            tools.check(&ir, &[], ways, PASSED).context(flags)?;
        }
        tools.go_through_assembly();
        tools
            .check(&ir, &[], &[Way::OPTIMIZED], PASSED)
            .context("from assembly")
    });
}

#[test]
#[ignore = "needs each platform's tools"]
fn inline_assembly_gets_each_kind_of_operand() {
    check_program("operands.c");
}

#[test]
#[ignore = "needs each platform's tools"]
fn attributes_change_entries_returns_and_sections() {
    check_program("functions.c");
}

#[test]
#[ignore = "needs each platform's tools"]
fn a_thunk_passes_variable_arguments_on() {
    on(PLATFORMS, has_registers, |tools| {
        let driver = tools.clang_object(&source("forwarding.c"), "c", "-O1")?;
        tools.check(&source("forwarding.ll"), &[driver], &EACH_LEVEL, PASSED)
    });
}

#[test]
#[ignore = "needs each platform's tools"]
fn a_throw_and_a_backtrace_pass_over_long_assembly() {
    let has_library =
        |platform: &Platform| is_x86(platform) || platform.triple.starts_with("aarch64");
    on(PLATFORMS, has_library, |tools| {
        let ir = tools.ir_of_c(&source("unwinding.cpp"), "-O2 -xc++")?;
        let libraries = ["-lstdc++", "-lgcc_eh"].map(Into::into);
        tools.check(&ir, &libraries, &Way::TIERS, PASSED)?;
        tools.go_through_assembly();
        tools.check(&ir, &libraries, &[Way::OPTIMIZED], PASSED)
    });
}

/// Has clang compile one side of the calls in a C program, and then the other.
fn check_both_sides(name: &str, wanted: fn(&Platform) -> bool) {
    let source = source(name);
    on(PLATFORMS, wanted, |tools| {
        for (ours, theirs) in [("-DCALLER", ""), ("", "-DCALLER")] {
            let other = [tools.clang_object(&source, "c", &format!("-O2 {theirs}"))?];
            let ir = tools.ir_of_c(&source, &format!("-O2 {ours}"))?;
            tools
                .check(&ir, &other, &EACH_LEVEL, PASSED)
                .context(ours)?;
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs each platform's tools"]
fn the_convention_of_windows_agrees_with_clang() {
    check_both_sides("windows.c", is_x86);
}

#[test]
#[ignore = "needs each platform's tools"]
fn the_conventions_of_swift_agree_with_clang() {
    check_both_sides("swift.c", is_x86_or_arm);
}

#[test]
#[ignore = "needs each platform's tools"]
fn the_finder_of_a_thread_local_preserves_what_clang_expects() {
    on(PLATFORMS, is_x86_or_arm, |tools| {
        for (ours, theirs) in [("finder.ll", "finding.ll"), ("finding.ll", "finder.ll")] {
            let other = [tools.clang_object(&source(theirs), "ll", "-O2")?];
            tools
                .check(&source(ours), &other, &EACH_LEVEL, PASSED)
                .context(ours)?;
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs each platform's tools"]
fn a_nested_function_gets_its_chain_from_a_caller_and_from_a_trampoline() {
    let has_chain = |platform: &Platform| {
        ["x86_64", "aarch64", "riscv"]
            .iter()
            .any(|start| platform.triple.starts_with(start))
    };
    on(PLATFORMS, has_chain, |tools| {
        let driver = tools.clang_object(&source("nested.c"), "c", "-O1")?;
        for way in EACH_LEVEL {
            let object = tools.dagling_object(&source("nested.ll"), way)?;
            let sections = output_of(
                Command::new("llvm-readelf-22")
                    .arg("--sections")
                    .arg(&object),
            )?;
            let asks = |line: &str| line.contains(".note.GNU-stack") && line.contains(" X ");
            anyhow::ensure!(
                sections.lines().any(asks),
                "no executable stack is asked for"
            );
            // Zig's linker cannot grant that, and these trampolines lie elsewhere.
            output_of(
                Command::new("llvm-objcopy-22")
                    .arg("--remove-section=.note.GNU-stack")
                    .arg(&object),
            )?;
            let program = tools.link(&[object, driver.clone()])?;
            ensure_same(PASSED, &tools.run(&program, &[])?).context(way)?;
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs each platform's tools"]
fn the_builtins_of_an_unwinder_leave_frames() {
    check_program("nonlocal.c");
}

/// Compiles `name` in each way, links it with nothing else, and hands the program to `boot`.
fn boot_alone(
    tools: &Toolchain,
    name: &str,
    (c_flags, link_flags): (&str, &str),
    boot: impl Fn(&Path) -> Result<()>,
) -> Result<()> {
    for (level, ways) in BUILDS {
        let ir = tools.ir_of_c(
            &source(name),
            &format!("{level} -ffreestanding -fno-unwind-tables {c_flags}"),
        )?;
        for &way in ways {
            let object = tools.direct_object(&ir, way)?;
            let program = object.with_extension("program");
            let mut linker = Command::new("ld.lld-22");
            linker
                .current_dir(env!("CARGO_MANIFEST_DIR"))
                .args(link_flags.split(' '));
            output_of(linker.arg(&object).arg("-o").arg(&program))?;
            boot(&program).with_context(|| format!("clang {level}, {way}"))?;
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs each platform's tools"]
fn a_cortex_m_program_with_handlers_boots_alone() {
    let layout = "--defsym=code_start=0 --defsym=ram_start=0x20000000 -T fixtures/thumb/link.ld";
    on(
        THUMB_BOARDS,
        |board| ["cortex-m3", "cortex-m4"].contains(&board.name),
        |tools| {
            boot_alone(
                tools,
                "cortex-m.c",
                ("-mno-implicit-float", layout),
                |program| {
                    // QEMU shows the console of semihosting as its own errors.
                    let output = tools.runner().arg(program).output()?;
                    anyhow::ensure!(output.status.success(), "{output:?}");
                    ensure_same(PASSED, &String::from_utf8_lossy(&output.stderr))
                },
            )
        },
    );
}

#[test]
#[ignore = "needs each platform's tools"]
fn risc_v_handlers_preserve_every_register() {
    // The last two have floats that their ABIs do not preserve whole.
    let names = ["rv32i", "rv32-ilp32d", "rv32-ilp32-with-d", "rv64-lp64f"];
    on(
        RISCV_VARIANTS,
        |variant| names.contains(&variant.name),
        |tools| {
            let bits = &tools.platform.name[2..4];
            let flags = "-fno-pic -mcmodel=medany -Xclang -target-feature -Xclang +zicsr";
            boot_alone(
                tools,
                "riscv.c",
                (flags, "-T fixtures/extensions/riscv.ld"),
                |program| {
                    let mut qemu = Command::new("timeout");
                    qemu.arg("60").arg(format!("qemu-system-riscv{bits}"));
                    qemu.args(
                        "-M virt -bios none -display none -serial none -monitor none -kernel"
                            .split(' '),
                    );
                    output_of(qemu.arg(program)).map(drop)
                },
            )
        },
    );
}
