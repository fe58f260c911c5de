//! The command in a toolchain: its assembler, `check`, llc's command line, and whole programs from
//! rustc and Zig.

use std::fs;
use std::process::Command;

use crate::{PRIMES, bytes, fail, folder_with, run, succeed};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../host-tests/fixtures");
const ZIG: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../target/zig/ziglang/zig");

/// A `main` that returns what `template` leaves in its one output.
fn with_assembly(template: &str, constraints: &str) -> String {
    format!(
        "define i32 @main() {{\n  %x = call i32 asm \"{template}\", \"{constraints}\"()\n  ret i32 %x\n}}\n"
    )
}

#[test]
#[ignore = "needs clang, llvm-mc and the GNU assemblers"]
fn each_assembler_serves() {
    let folder = folder_with(&[]);
    let source =
        format!("-w -O2 -S -emit-llvm -I{FIXTURES}/programs {FIXTURES}/extensions/operands.c");
    for (target, gnu, runner) in [
        ("x86_64", "as", "env"),
        ("aarch64", "aarch64-linux-gnu-as", "qemu-aarch64"),
    ] {
        let clang = format!("clang-22 --target={target}-linux-gnu");
        succeed(&folder, &format!("{clang} {source} -o a.ll"));
        for assembler in ["llvm-mc-22", "clang-22", gnu] {
            succeed(
                &folder,
                &format!("dagling compile --assembler {assembler} a.ll"),
            );
            succeed(&folder, &format!("{clang} -fuse-ld=lld -static a.o -o a"));
            assert_eq!(
                succeed(&folder, &format!("{runner} ./a")),
                "passed\n",
                "{assembler}"
            );
        }
    }
    // All three assemblers make the same instructions of these.
    let flags = "-w -O2 -S -emit-llvm -ffreestanding";
    for (target, name, gnu) in [
        ("thumbv7m-none-eabi", "cortex-m", "arm-none-eabi-as"),
        (
            "riscv32-unknown-elf -march=rv32g",
            "riscv",
            "riscv64-linux-gnu-as",
        ),
    ] {
        succeed(
            &folder,
            &format!("clang-22 --target={target} {flags} {FIXTURES}/extensions/{name}.c -o a.ll"),
        );
        let texts = ["llvm-mc-22", "clang-22", gnu].map(|assembler| {
            succeed(
                &folder,
                &format!("dagling compile --assembler {assembler} a.ll"),
            );
            succeed(
                &folder,
                "ld.lld-22 --defsym=stack_top=0 --no-relax a.o -o a",
            );
            succeed(&folder, "llvm-objcopy-22 -O binary -j .text a a.bin");
            bytes(&folder, "a.bin")
        });
        assert!(
            !texts[0].is_empty() && texts[0] == texts[1] && texts[0] == texts[2],
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs an assembler"]
fn inline_assembly_runs_in_memory_and_is_the_same_on_any_number_of_threads() {
    let module = "module asm \"five: .long 5\"\ndefine void @other() {\n  ret void\n}\n";
    let text = with_assembly("mov five(%rip), $0; add $$37, $0", "=r");
    let folder = folder_with(&[("a.ll", &format!("{module}{text}"))]);
    assert_eq!(run(&folder, "dagling run a.ll").status.code(), Some(42));
    fail(&folder, "dagling run --interpret a.ll", "inline assembly");
    succeed(&folder, "dagling compile a.ll -o one.o");
    succeed(&folder, "dagling compile -j2 a.ll -o two.o");
    assert_eq!(bytes(&folder, "one.o"), bytes(&folder, "two.o"));
}

#[test]
#[ignore = "needs an assembler"]
fn two_dollars_mark_a_number_in_the_syntax_of_intel() {
    let text = with_assembly("mov $0, $$42", "=r").replace("asm", "asm inteldialect");
    let folder = folder_with(&[("a.ll", &text)]);
    assert_eq!(run(&folder, "dagling run a.ll").status.code(), Some(42));
}

#[test]
fn too_many_operands_are_refused_in_both_tiers() {
    let inputs = Vec::from_iter((0..16).map(|number| format!("i32 {number}"))).join(", ");
    let text = with_assembly("nop", &format!("=r{}", ",r".repeat(16)))
        .replace("\"()", &format!("\"({inputs})"));
    let folder = folder_with(&[("a.ll", &text)]);
    for level in [0, 2] {
        let line = format!("dagling compile -mtriple=x86_64-linux -O{level} a.ll");
        fail(&folder, &line, "needs more registers than there are");
    }
}

#[test]
#[ignore = "needs llvm-mc and the GNU assembler"]
fn a_mistake_in_assembly_is_shown_at_its_line() {
    let cases = [
        (r"nop\0A\09frobnicate $0", "=r", "frobnicate %eax"),
        ("mov $1, $0", "=r", "no operand `$1`"),
        ("mov ${0:j}, %eax", "=r", "`${0:j}` cannot be printed"),
        ("nop", "=y", "cannot meet its constraint"),
        (".data", "=r", "does not end in the section"),
        (".cfi_undefined %rip", "=r", "only a naked function"),
    ];
    for (template, constraints, cause) in cases {
        let folder = folder_with(&[("a.ll", &with_assembly(template, constraints))]);
        for assembler in ["llvm-mc-22", "as"] {
            let line = format!("dagling compile --assembler {assembler} a.ll");
            fail(&folder, &line, cause);
            fail(&folder, &line, "a.ll:2:");
            assert!(!folder.path().join("a.o").exists());
        }
    }
    let folder = folder_with(&[(
        "a.ll",
        "module asm \"nop\"\nmodule asm \".warning \\22take care\\22\"\n",
    )]);
    let output = run(&folder, "dagling compile a.ll");
    let warning = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success() && warning.contains("take care") && warning.contains("a.ll:2:"),
        "{warning}"
    );
}

#[test]
fn only_assembly_and_bitcode_need_another_program() {
    let folder = folder_with(&[("a.ll", &with_assembly("nop", "=r")), ("primes.ll", PRIMES)]);
    fs::write(folder.path().join("a.bc"), b"BC\xC0\xDE").unwrap();
    let alone = format!("env PATH=. {}", env!("CARGO_BIN_EXE_dagling"));
    succeed(&folder, &format!("{alone} compile primes.ll"));
    fail(
        &folder,
        &format!("{alone} compile a.ll"),
        "install LLVM, clang or GNU binutils",
    );
    fail(
        &folder,
        &format!("{alone} compile a.bc"),
        "`llvm-dis` is not installed",
    );
    fail(
        &folder,
        "dagling compile --assembler ./missing a.ll",
        "`./missing`",
    );
    fail(
        &folder,
        "dagling compile -mtriple=wasm32 a.ll",
        "only when compiling for an ELF target",
    );
}

#[test]
fn what_a_target_lacks_is_refused() {
    let function = |head: &str, body: &str| format!("define {head} {{\n  {body}\n  ret void\n}}\n");
    let cases = [
        (
            "x86_64",
            function("void @f() naked", "call void @f()"),
            "a naked function needs a frame",
        ),
        (
            "x86_64",
            function("void @f() \"interrupt\"=\"machine\"", ""),
            "no such kind of interrupt handler",
        ),
        (
            "x86_64",
            function("x86_intrcc void @f(i32 %a)", ""),
            "a `byval` frame",
        ),
        (
            "x86_64",
            function("void @f(ptr %p)", "call x86_intrcc void %p()"),
            "cannot be called",
        ),
        (
            "x86_64",
            function("win64cc void @f(i128 %a)", ""),
            "by its address",
        ),
        (
            "aarch64",
            function("win64cc void @f()", ""),
            "only on x86-64",
        ),
        (
            "aarch64",
            function("void @f()", "store i8 0, ptr addrspace(256) null"),
            "only when compiling for x86-64",
        ),
        (
            "riscv32",
            function("void @f() \"zero-call-used-regs\"=\"all\"", ""),
            "only on x86-64 and AArch64",
        ),
        (
            "hexagon",
            function("void @f() \"patchable-function-entry\"=\"1\"", ""),
            "a patchable entry",
        ),
        (
            "wasm32",
            function("win64cc void @f()", ""),
            "only on x86-64",
        ),
        (
            "wasm32",
            function("void @f() prefix i32 1", ""),
            "`prefix` data",
        ),
        (
            "wasm32",
            function("void @f()", "") + "@g = ifunc void (), ptr @f",
            "`ifunc`",
        ),
        (
            "wasm32",
            "module asm \"nop\"".into(),
            "module-level inline assembly",
        ),
    ];
    for (triple, text, cause) in cases {
        fail(
            &folder_with(&[("a.ll", &text)]),
            &format!("dagling check -mtriple={triple} a.ll"),
            cause,
        );
    }
}

#[test]
fn long_vectors_pass_only_between_its_own_functions_with_avx512() {
    let text = "define LINKAGE fastcc i32 @last(<16 x i32> %lanes) {
          %lane = extractelement <16 x i32> %lanes, i32 15
          ret i32 %lane
        }
        define i32 @main() {
          %lane = call fastcc i32 @last(<16 x i32> splat (i32 7))
          ret i32 %lane
        }";
    let folder = folder_with(&[
        ("own.ll", &text.replace("LINKAGE", "internal")),
        ("shared.ll", &text.replace("LINKAGE", "")),
    ]);
    assert_eq!(
        run(&folder, "dagling run -mattr=+avx512f own.ll")
            .status
            .code(),
        Some(7)
    );
    fail(
        &folder,
        "dagling run -mattr=+avx512f shared.ll",
        "with AVX-512",
    );
}

#[test]
fn check_counts_each_distinct_problem() {
    let text = "define i32 @first(i32 %0) safestack {
          %2 = call i32 @llvm.no.such(i32 %0)
          %3 = call i32 @llvm.no.such(i32 %2)
          br label %4
        4:
          call void @llvm.nor.this()
          ret i32 %3
        }
        define void @fine() {
          ret void
        }
        define void @second() {
          call void @llvm.no.such(i32 0)
          ret void
        }
        define void @third(i32 %a, i32 %b) {
          musttail call void @wider(i128 0, i128 0, i128 0, i128 0, i128 0)
          ret void
        }
        declare void @wider(i128, i128, i128, i128, i128)";
    let folder = folder_with(&[("a.ll", text), ("primes.ll", PRIMES)]);
    assert_eq!(
        succeed(
            &folder,
            "dagling check -mtriple=aarch64-linux-gnu primes.ll"
        ),
        ""
    );
    for line in [
        "6 problems, 4 distinct",
        "1 time, in `first`: unsupported attribute: `safestack`",
        "3 times, first in `first`: unknown intrinsic: `@llvm.no.such`",
        "1 time, in `first`: unknown intrinsic: `@llvm.nor.this`",
        "1 time, in `third`: a required tail call",
    ] {
        fail(&folder, "dagling check a.ll", line);
    }
}

#[test]
fn check_goes_on_past_unsupported_globals() {
    let text = "@a = addrspace(3) global i32 0
        @b = addrspace(3) global i32 0
        @c = global i32 0, partition \"other\"
        @table = global [2 x ptr] [ptr @collected, ptr @c]
        define void @collected() gc \"shadow-stack\" {
          ret void
        }
        define void @last() {
          call void @collected()
          call void @llvm.no.such()
          ret void
        }";
    let folder = folder_with(&[("a.ll", text)]);
    for line in [
        "5 problems, 4 distinct",
        "2 times, first only pointers may name another address space",
        "1 time, unsupported property: `gc`",
        "1 time, unsupported property: `partition`",
        "1 time, in `last`: unknown intrinsic",
    ] {
        fail(&folder, "dagling check -mtriple=x86_64-linux a.ll", line);
    }
}

#[test]
#[ignore = "needs llvm-as"]
fn it_stands_in_for_llc() {
    let folder = folder_with(&[("primes.ll", PRIMES)]);
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_dagling"), folder.path().join("llc")).unwrap();
    let expected = succeed(
        &folder,
        "dagling compile -filetype=asm -relocation-model=static primes.ll -o -",
    );
    assert_eq!(succeed(&folder, "dagling primes.ll -o -"), expected);
    succeed(&folder, "llvm-as-22 primes.ll -o code.bc");
    succeed(
        &folder,
        "./llc -verify-machineinstrs -regalloc greedy -function-sections=false -fp-contract fast code.bc",
    );
    let instructions = |text: &str| {
        text.lines()
            .filter(|line| line.starts_with("\t") && !line.starts_with("\t."))
            .count()
    };
    assert_eq!(
        instructions(&String::from_utf8_lossy(&bytes(&folder, "code.s"))),
        instructions(&expected)
    );

    succeed(
        &folder,
        "./llc -O=0 -filetype=obj -relocation-model=pic -data-sections=1 -function-sections -function-sections=0 primes.ll",
    );
    succeed(
        &folder,
        "dagling compile -O0 --data-sections primes.ll -o own.o",
    );
    assert_eq!(bytes(&folder, "primes.o"), bytes(&folder, "own.o"));
    for flag in [
        "-tailcallopt",
        "-fp-contract=off",
        "-x86-asm-syntax=intel",
        "-exception-model=sjlj",
        "-emulated-tls=1",
    ] {
        fail(
            &folder,
            &format!("./llc {flag} primes.ll"),
            flag.split('=').next().unwrap(),
        );
    }
    fail(&folder, "dagling compil primes.ll", "compile");
}

#[test]
#[ignore = "needs an assembler and a linker"]
fn rust_with_assembly_intrinsics_and_a_panic_runs() {
    let folder = folder_with(&[]);
    let libraries = succeed(&folder, "rustc --print=target-libdir");
    let libraries = libraries.trim();
    let mut files = fs::read_dir(libraries)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let standard = files
        .find(|path| {
            path.to_string_lossy().contains("/libstd-") && path.extension().unwrap() == "so"
        })
        .unwrap();
    for (theirs, ours) in [(0, 0), (0, 3), (2, 2)] {
        let flags = format!("--edition=2024 -Cprefer-dynamic -Copt-level={theirs} --emit=llvm-ir");
        succeed(
            &folder,
            &format!("rustc {flags} {FIXTURES}/extensions/assembly.rs -o a.ll"),
        );
        succeed(&folder, &format!("dagling compile -O{ours} a.ll"));
        succeed(
            &folder,
            &format!("cc a.o {} -Wl,-rpath,{libraries} -o a", standard.display()),
        );
        assert_eq!(succeed(&folder, "./a"), "passed\n");
    }
}

#[test]
fn a_module_with_an_entry_point_needs_no_loader_for_its_thread_locals() {
    let library = "target triple = \"riscv64-linux\"
        @own = internal thread_local global i32 0
        define ptr @get() {
          ret ptr @own
        }";
    let program = library.replace("@get", "@_start");
    let folder = folder_with(&[("library.ll", library), ("program.ll", &program)]);
    for (name, calls) in [("library", true), ("program", false)] {
        let command = format!("dagling compile -filetype=asm {name}.ll -o -");
        assert_eq!(succeed(&folder, &command).contains("__tls_get_addr"), calls);
    }
}

#[test]
#[ignore = "needs Zig, an assembler and a linker"]
fn a_zig_executable_runs() {
    let folder = folder_with(&[]);
    let zig = |arguments: &str| {
        let output = Command::new(ZIG)
            .args(arguments.split(' '))
            .current_dir(&folder)
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
    };
    zig(&format!(
        "build-exe -target x86_64-linux -fllvm -fno-emit-bin -femit-llvm-ir=a.ll {FIXTURES}/extensions/program.zig"
    ));
    for level in [0, 2] {
        succeed(&folder, &format!("dagling compile -O{level} a.ll"));
        zig("build-exe -target x86_64-linux a.o -femit-bin=a");
        assert_eq!(succeed(&folder, "./a"), "111 4.80\n");
    }
}
