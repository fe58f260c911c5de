//! What is in the objects.

use dagling::compile::{Settings, compile};
use dagling_host_tests::compare::Way;
use dagling_host_tests::platform::{AARCH64, HEXAGON, Platform, RISCV32, RISCV64, THUMB, X86_64};
use dagling_llvm::Bump;

use crate::{CLASSES, SOURCE, STEPS, gdb, tool, tools_for};

const CPP: &str = "-xc++ -fno-exceptions -fno-rtti";
const FAR_IN_A_SLOT: &str =
    "int far(void) { char bytes[8192]; bytes[5000] = 1; return bytes[5000] + bytes[9]; }";

fn object(ir: &str, settings: &Settings) -> Vec<u8> {
    let bump = Bump::new();
    let mut image = compile(ir.as_bytes(), "test.ll", settings, &bump)
        .unwrap()
        .into_image()
        .unwrap();
    dagling::elf::object(&mut image).unwrap().write().unwrap()
}

/// The bytes of each section that is loaded, and how many relocations it has.
fn loaded(ir: &str, settings: &Settings) -> Vec<(Vec<u8>, usize)> {
    let bump = Bump::new();
    let sections = compile(ir.as_bytes(), "test.ll", settings, &bump)
        .unwrap()
        .into_image()
        .unwrap()
        .sections
        .into_iter();
    sections
        .filter(|each| !each.name.starts_with(b".debug"))
        .map(|each| (each.bytes, each.relocations.len()))
        .collect()
}

fn verifies_and_changes_no_code(platform: Platform) {
    let tools = tools_for(platform);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file");
    let programs = [
        (SOURCE, "-O0", ""),
        (SOURCE, "-O2", ""),
        (STEPS, "-O2", ""),
        (CLASSES, "-O0", CPP),
        (CLASSES, "-O2", CPP),
        (FAR_IN_A_SLOT, "-O0", ""),
    ];
    for (source, level, flags) in programs {
        let ir = tools
            .ir_of_c(source, &format!("-g {level} {flags}"))
            .unwrap();
        std::fs::write(&path, &ir).unwrap();
        let plain = tool("opt-22 -S -strip-debug", &path).unwrap();
        assert!(ir.contains("#dbg_") && !plain.contains("!dbg"));
        for (index, way) in Way::portable(1).into_iter().enumerate() {
            let settings = Settings {
                function_sections: index % 2 == 1,
                ..platform.settings(way)
            };
            assert!(
                loaded(&ir, &settings) == loaded(&plain, &settings),
                "{level}, {way}: the code differs"
            );
            let bytes = object(&ir, &settings);
            assert!(
                bytes
                    == object(
                        &ir,
                        &Settings {
                            threads: 3,
                            ..settings
                        }
                    ),
                "{level}, {way}: threads matter"
            );
            if index < 2 {
                std::fs::write(&path, bytes).unwrap();
                let report = tool("llvm-dwarfdump-22 --verify", &path).unwrap();
                assert!(
                    report.contains("Verifying unit: 1 / 1") && !report.contains("warning"),
                    "{report}"
                );
            }
        }
    }
}

#[test]
#[ignore = "needs LLVM, gdb and QEMU"]
fn x86() {
    verifies_and_changes_no_code(X86_64);
}

#[test]
#[ignore = "needs LLVM, gdb and QEMU"]
fn aarch64() {
    verifies_and_changes_no_code(AARCH64);
}

#[test]
#[ignore = "needs LLVM, gdb and QEMU"]
fn hexagon() {
    verifies_and_changes_no_code(HEXAGON);
}

#[test]
#[ignore = "needs LLVM, gdb and QEMU"]
fn riscv() {
    verifies_and_changes_no_code(RISCV32);
    verifies_and_changes_no_code(RISCV64);
}

#[test]
#[ignore = "needs LLVM, gdb and QEMU"]
fn thumb() {
    verifies_and_changes_no_code(THUMB);
}

#[test]
#[ignore = "needs LLVM, gdb and QEMU"]
fn older_intrinsic_calls_say_the_same_as_records() {
    let as_call = |line: &str| {
        let Some((kind, operands)) = line
            .trim()
            .strip_prefix("#dbg_")
            .and_then(|rest| rest.split_once('('))
        else {
            return format!("{line}\n");
        };
        let (operands, location) = operands
            .strip_suffix(')')
            .unwrap()
            .rsplit_once(", ")
            .unwrap();
        let mut depth = 0;
        let parts = operands.split(|next| {
            depth += i32::from(next == '(') - i32::from(next == ')');
            next == ',' && depth == 0
        });
        let operands: Vec<_> = parts
            .map(|operand| format!("metadata {}", operand.trim()))
            .collect();
        format!(
            "  call void @llvm.dbg.{kind}({}), !dbg {location}\n",
            operands.join(", ")
        )
    };
    let settings = X86_64.settings(Way::OPTIMIZED);
    for (level, kinds) in [
        ("-g -O0", &["declare"][..]),
        ("-g -O2", &["value", "assign"]),
    ] {
        let records = tools_for(X86_64).ir_of_c(SOURCE, level).unwrap();
        let calls: String = records.lines().map(as_call).collect();
        assert!(
            kinds
                .iter()
                .all(|kind| calls.contains(&format!("@llvm.dbg.{kind}(")))
        );
        assert!(
            object(&records, &settings) == object(&calls, &settings),
            "{level}"
        );
    }
}

#[test]
#[ignore = "needs LLVM, gdb and QEMU"]
fn a_linker_drops_a_second_copy_of_a_comdat() {
    let tools = tools_for(X86_64);
    let first = tools.ir_of_c(CLASSES, &format!("-g {CPP}")).unwrap();
    let second = first.replace("@main(", "@other(").replace(
        "@_ZN5outer5Whole4madeE = ",
        "@_ZN5outer5Whole4madeE = weak ",
    );
    let objects = [first, second].map(|ir| tools.dagling_object(&ir, Way::FAST).unwrap());
    for linker in ["clang-22 -fuse-ld=lld", "clang-22 -fuse-ld=bfd"] {
        let linking = tools_for(Platform { linker, ..X86_64 });
        let output = gdb(
            "gdb",
            &linking.link(&objects).unwrap(),
            "break outer::Whole::get\nrun\nbacktrace\nprint second",
        );
        assert!(
            output
                .as_ref()
                .is_ok_and(|output| output.contains(" in main (") && output.ends_with("= 14\n")),
            "{output:?}"
        );
    }
}

#[test]
#[ignore = "needs LLVM, gdb and QEMU"]
fn a_file_without_a_name_does_not_crash_gdb() {
    let tools = tools_for(X86_64);
    let ir = tools.ir_of_c(SOURCE, "-g").unwrap();
    let unnamed = |line: &str| match line.split_once("!DIFile(") {
        Some((start, _)) => format!("{start}!DIFile(filename: \"\", directory: \"\")\n"),
        None => format!("{line}\n"),
    };
    let object = tools
        .dagling_object(&ir.lines().map(unnamed).collect::<String>(), Way::FAST)
        .unwrap();
    let output = gdb("gdb", &tools.link(&[object]).unwrap(), "break observe\nrun").unwrap();
    assert!(
        output.contains("observe (value=112) at ./<unknown>:13"),
        "{output}"
    );
}

#[test]
#[ignore = "needs LLVM, gdb and QEMU"]
fn a_path_that_is_split_in_two_ways_is_one_file() {
    let tools = tools_for(X86_64);
    let beside = std::env::temp_dir().join("build");
    let ir = tools
        .ir_of_c(
            FAR_IN_A_SLOT,
            &format!("-g -fdebug-compilation-dir={}", beside.display()),
        )
        .unwrap();
    assert_eq!(ir.matches("!DIFile(").count(), 2);
    let lines = tool(
        "llvm-dwarfdump-22 --debug-line",
        &tools.dagling_object(&ir, Way::FAST).unwrap(),
    )
    .unwrap();
    assert_eq!(lines.matches("file_names[").count(), 1, "{lines}");
}

/// Links at random make cycles, and nodes of the wrong kinds.
#[test]
#[ignore = "needs LLVM, gdb and QEMU"]
fn tangled_metadata_is_no_error_and_changes_no_code() {
    let mut random = fastrand::Rng::with_seed(1);
    let settings = X86_64.settings(Way::OPTIMIZED);
    for (source, flags) in [(SOURCE, ""), (CLASSES, CPP)] {
        let ir = tools_for(X86_64)
            .ir_of_c(source, &format!("-g -O2 {flags}"))
            .unwrap();
        let code = loaded(&ir, &settings);
        let nodes = ir.matches("\n!").count();
        for _ in 0..150 {
            let mut relink =
                |piece: &str| match piece.trim_start_matches(|next: char| next.is_ascii_digit()) {
                    rest if rest.len() < piece.len() && random.u8(..16) == 0 => {
                        format!("{}{rest}", random.usize(..nodes))
                    }
                    _ => piece.to_owned(),
                };
            let tangled = ir
                .split(" !")
                .map(&mut relink)
                .collect::<Vec<_>>()
                .join(" !");
            assert!(loaded(&tangled, &settings) == code);
        }
    }
}
