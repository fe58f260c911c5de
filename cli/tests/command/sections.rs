//! What the sections of an object tell a linker, whether it is written directly or assembled from
//! our text.

use std::os::unix::process::ExitStatusExt;

use tempfile::TempDir;

use super::{bytes, fail, folder_with, run, succeed};

/// Makes `NAME.o` of each `NAME.ll`, directly and then through assembly, and calls `check` after
/// each.
fn in_both_ways(folder: &TempDir, names: &[&str], flags: &str, check: impl Fn()) {
    for name in names {
        succeed(folder, &format!("dagling compile {flags} {name}.ll"));
    }
    check();
    for name in names {
        succeed(
            folder,
            &format!("dagling compile {flags} -filetype=asm {name}.ll"),
        );
        // The first line is a comment with the command that assembles the text.
        let text = String::from_utf8(bytes(folder, &format!("{name}.s"))).unwrap();
        let (_, options) = text.lines().next().unwrap().split_once("llvm-mc ").unwrap();
        succeed(
            folder,
            &format!("llvm-mc-22 {options} {name}.s -o {name}.o"),
        );
    }
    check();
}

fn occurrences(folder: &TempDir, name: &str, pattern: &[u8]) -> usize {
    bytes(folder, name)
        .windows(pattern.len())
        .filter(|&window| window == pattern)
        .count()
}

#[test]
#[ignore = "needs LLVM 22"]
fn equal_constants_of_two_objects_are_merged() {
    let constants = r#"
        @first = private unnamed_addr constant [4 x i8] c"pad\00"
        @text = private unnamed_addr constant [12 x i8] c"shared text\00"
        @wide = private unnamed_addr constant [3 x i32] [i32 1464419397, i32 1162103127, i32 0], align 4
        @number = private unnamed_addr constant [8 x i8] c"EIGHTONE", align 8
        @holed = private unnamed_addr constant [11 x i8] c"with\00a gap\00"
        @named = private constant [12 x i8] c"own address\00"
        @all = internal global [6 x ptr] [ptr @first, ptr @text, ptr @wide, ptr @number, ptr @holed, ptr @named]
    "#;
    let other = format!(
        "{constants}define ptr @other() {{\n ret ptr getelementptr (i8, ptr @text, i32 7)\n}}\n\
         define ptr @others() {{\n ret ptr @all\n}}"
    );
    let main = format!(
        "{constants}declare ptr @other()\ndeclare i32 @puts(ptr)\ndefine ptr @own() {{\n ret ptr @all\n}}\n\
         define i32 @main() {{\n %p = call ptr @other()\n call i32 @puts(ptr %p)\n call i32 @puts(ptr @text)\n \
         call i32 @puts(ptr getelementptr (i8, ptr @holed, i32 5))\n ret i32 0\n}}"
    );
    let folder = folder_with(&[("main.ll", &main), ("other.ll", &other)]);
    let copies = |pattern: &[u8]| occurrences(&folder, "program", pattern);
    in_both_ways(&folder, &["main", "other"], "-O2", || {
        for linker in ["cc", "clang-22 -fuse-ld=lld"] {
            succeed(&folder, &format!("{linker} main.o other.o -o program"));
            assert_eq!(succeed(&folder, "./program"), "text\nshared text\na gap\n");
            assert_eq!(
                [
                    &b"shared text"[..],
                    b"EDIWWIDE",
                    b"EIGHTONE",
                    b"own address"
                ]
                .map(copies),
                [1, 1, 1, 2]
            );
        }
    });
    for (architecture, linker) in [
        ("aarch64", "ld.lld-22"),
        ("hexagon", "ld.lld-22"),
        ("riscv64", "ld.lld-22"),
        ("thumb", "ld.lld-22"),
        ("wasm32", "wasm-ld-22"),
    ] {
        in_both_ways(
            &folder,
            &["main", "other"],
            &format!("-march={architecture}"),
            || {
                let flags = "-e other --no-gc-sections --unresolved-symbols=ignore-all";
                succeed(
                    &folder,
                    &format!("{linker} {flags} main.o other.o -o program"),
                );
                assert_eq!(
                    [&b"shared text"[..], b"own address"].map(copies),
                    [1, 2],
                    "{architecture}"
                );
            },
        );
    }
}

#[test]
fn a_constant_table_in_static_code_is_read_only_without_the_loaders_help() {
    let source = "@table = constant [1 x ptr] [ptr @main]\n\
        define i32 @main() {\n  store volatile ptr null, ptr @table\n  ret i32 0\n}";
    let folder = folder_with(&[("in.ll", source)]);
    succeed(&folder, "dagling compile -relocation-model=static in.ll");
    succeed(&folder, "cc -no-pie -Wl,-z,norelro in.o -o program");
    assert_eq!(
        run(&folder, "./program").status.signal(),
        Some(libc::SIGSEGV)
    );
}

#[test]
#[ignore = "needs LLVM 22"]
fn groups_and_associated_variables_live_and_die_together() {
    let source = r#"
        $live = comdat nodeduplicate
        $dead = comdat nodeduplicate
        @live_note = private global [9 x i8] c"LIVE-NOTE", section "notes", !associated !0
        @dead_note = private global [9 x i8] c"DEAD-NOTE", section "notes", !associated !1
        @live = private global i32 0, section "counters", comdat
        @dead = private global i32 0, section "counters", comdat
        @live_data = private global [9 x i8] c"LIVE-DATA", section "data", comdat($live)
        @dead_data = private global [9 x i8] c"DEAD-DATA", section "data", comdat($dead)
        define ptr @NAME() {
          ret ptr @live
        }
        !0 = !{ptr @live}
        !1 = !{ptr @dead}
    "#;
    let folder = folder_with(&[
        ("one.ll", &source.replace("NAME", "one")),
        ("two.ll", &source.replace("NAME", "two")),
    ]);
    for architecture in ["x86-64", "aarch64", "hexagon", "riscv32", "thumb"] {
        in_both_ways(
            &folder,
            &["one", "two"],
            &format!("-march={architecture}"),
            || {
                succeed(
                    &folder,
                    "ld.lld-22 --gc-sections -e one -u two one.o two.o -o program",
                );
                let copies = |pattern| occurrences(&folder, "program", pattern);
                assert_eq!(
                    [&b"LIVE-NOTE"[..], b"LIVE-DATA", b"DEAD-"].map(copies),
                    [2, 2, 0],
                    "{architecture}"
                );
            },
        );
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_dependent_library_is_linked() {
    let main = "declare i32 @status()\ndefine i32 @main() {\n  %r = call i32 @status()\n  ret i32 %r\n}\n\
        !llvm.dependent-libraries = !{!0}\n!llvm.commandline = !{!1}\n!llvm.linker.options = !{!2}\n\
        !0 = !{!\"own\"}\n!1 = !{!\"clang -O7\"}\n!2 = !{!\"key\", !\"value\"}";
    let folder = folder_with(&[
        ("main.ll", main),
        ("own.ll", "define i32 @status() {\n  ret i32 42\n}"),
    ]);
    succeed(&folder, "dagling compile own.ll");
    succeed(&folder, "ar rc libown.a own.o");
    in_both_ways(&folder, &["main"], "-O2", || {
        succeed(&folder, "clang-22 -fuse-ld=lld -L. main.o -o program");
        assert_eq!(run(&folder, "./program").status.code(), Some(42));
        assert_eq!(occurrences(&folder, "program", b"clang -O7"), 1);
        assert_eq!(occurrences(&folder, "main.o", b"key\0value\0"), 1);
    });
    fail(
        &folder,
        "dagling compile -march=wasm32 main.ll",
        "llvm.dependent-libraries",
    );
}

#[test]
fn an_offset_that_the_linker_might_drop_is_refused() {
    let source =
        "@absent = extern_weak global i64\n@p = global ptr getelementptr (i8, ptr @absent, i32 4)";
    let folder = folder_with(&[("in.ll", source)]);
    fail(
        &folder,
        "dagling compile -march=wasm32 in.ll",
        "offset from `absent`",
    );
    succeed(
        &folder,
        "dagling compile -march=wasm32 -filetype=wasm in.ll",
    );
}

#[test]
#[ignore = "needs LLVM 22"]
fn custom_sections_reach_the_module() {
    let source = "@tail = constant [2 x i8] c\"!!\", section \".custom_section.meta\"\n\
        define void @f() {\n  ret void\n}\n\
        !wasm.custom_sections = !{!0, !1}\n!0 = !{!\"meta\", !\"one\\00\"}\n!1 = !{!\"meta\", !\"two\"}";
    let folder = folder_with(&[
        ("in.ll", source),
        ("reserved.ll", &source.replace("meta", "linking")),
    ]);
    // The section's id and size, the length of its name, that name and its contents.
    let section = b"\x00\x0E\x04metaone\x00two!!";
    in_both_ways(&folder, &["in"], "-march=wasm32", || {
        succeed(&folder, "wasm-ld-22 -e f in.o -o linked.wasm");
        assert_eq!(occurrences(&folder, "linked.wasm", section), 1);
    });
    succeed(
        &folder,
        "dagling compile -march=wasm32 -filetype=wasm in.ll",
    );
    assert_eq!(occurrences(&folder, "in.wasm", section), 1);
    fail(
        &folder,
        "dagling compile -march=wasm32 reserved.ll",
        "`linking`",
    );
}
