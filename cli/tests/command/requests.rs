//! Attributes, module flags and metadata are honoured, refused by name, or known to change nothing.

use super::{bytes, fail, folder_with, run, succeed};

fn function_with(attributes: &str) -> String {
    format!("define void @f() {attributes} {{\n  ret void\n}}\n")
}

fn call_of(attributes: &str) -> String {
    format!(
        "declare void @g() {attributes}\ndefine void @f() {{\n  call void @g()\n  ret void\n}}\n"
    )
}

#[track_caller]
fn assert_refused(source: &str, name: &str) {
    let output = run(&folder_with(&[("in.ll", source)]), "dagling compile in.ll");
    let message = String::from_utf8_lossy(&output.stderr);
    let names_it = message
        .lines()
        .next()
        .is_some_and(|line| line.contains(name));
    assert!(
        output.status.code() == Some(1) && names_it,
        "{source}\n{message}"
    );
}

#[test]
fn a_request_that_is_not_honoured_is_refused_by_name() {
    let on_definitions = "hybrid_patchable sanitize_memtag from_a_later_llvm \"aarch64_pstate_sm_body\" \
        \"aarch64_new_za\" \"indirect-tls-seg-refs\" \"instrument-function-entry\" \"ptrauth-something-new\" \
        \"cmse_nonsecure_entry\" \"patchable-function-entry\"";
    for attribute in on_definitions.split(' ') {
        assert_refused(&function_with(attribute), attribute);
    }
    for attribute in [
        "from_a_later_llvm",
        "\"aarch64_pstate_sm_enabled\"",
        "\"aarch64_inout_za\"",
    ] {
        assert_refused(&call_of(attribute), attribute);
        assert_refused(
            &format!("define void @f(ptr %g) {{\n call void %g() {attribute}\n ret void\n}}"),
            attribute,
        );
    }
    for flag in [
        "ptrauth-elf-got",
        "aarch64-elf-pauthabi-version",
        "wasm-feature-atomics",
        "kcfi",
    ] {
        assert_refused(
            &format!("!llvm.module.flags = !{{!0}}\n!0 = distinct !{{i32 1, !\"{flag}\", i64 1}}"),
            flag,
        );
    }
    for (source, name) in [
        (
            "!llvm.module.flags = !{!0}\n!0 = !{i32 1, !\"target-abi\", !\"lp64d\"}",
            "target-abi",
        ),
        ("@a = global i128 0, sanitize_memtag", "sanitize_memtag"),
        (
            "@a = external global i128, sanitize_memtag",
            "sanitize_memtag",
        ),
        (
            "@a = external global i8, !absolute_symbol !0\n!0 = !{i64 0, i64 256}",
            "absolute_symbol",
        ),
        (
            "declare !absolute_symbol !0 void @f()\n!0 = !{i64 0, i64 256}",
            "absolute_symbol",
        ),
        ("@a = constant i8 0, !exclude !0\n!0 = !{}", "exclude"),
        (
            "@llvm.unheard_of = appending global [0 x i8] []",
            "appending",
        ),
        (
            "define void @f() {\n ret void, !pcsections !0\n}\n!0 = !{!\"s\"}",
            "pcsections",
        ),
        ("!llvm.pseudo_probe_desc = !{}", "llvm.pseudo_probe_desc"),
        (
            "!llvm.dependent-libraries = !{!0}\n!0 = !{i32 1}",
            "llvm.dependent-libraries",
        ),
    ] {
        assert_refused(source, name);
    }
}

#[test]
fn what_asks_for_nothing_changes_nothing() {
    let noted = "declare void @unused() \"aarch64_pstate_sm_enabled\" from_a_later_llvm\n\
        declare void @g() naked \"aarch64_pstate_sm_compatible\"\n\
        define void @f() unnamed_addr hot memory(readwrite) sanitize_address \"my-note\"=\"x\" \"tune-cpu\"=\"generic\" \
            \"patchable-function-entry\"=\"0\" !my.kind !1 {\n  call void @g() nomerge, !my.kind !1\n  ret void\n}\n\
        !my.list = !{!1}\n!llvm.ident = !{!1}\n!llvm.linker.options = !{}\n!llvm.module.flags = !{!0, !2}\n\
        !0 = !{i32 1, !\"my flag\", i32 3}\n!1 = !{!\"x\"}\n!2 = !{i32 1, !\"ptrauth-elf-got\", i32 0}";
    let folder = folder_with(&[("noted.ll", noted), ("plain.ll", &call_of(""))]);
    for architecture in ["x86-64", "aarch64", "wasm32", "hexagon"] {
        succeed(
            &folder,
            &format!("dagling compile -march={architecture} noted.ll"),
        );
        succeed(
            &folder,
            &format!("dagling compile -march={architecture} plain.ll"),
        );
        assert_eq!(bytes(&folder, "noted.o"), bytes(&folder, "plain.o"));
    }
}

#[test]
fn a_thread_local_variable_can_be_marked_as_used() {
    let source =
        "@a = internal thread_local global i8 1\n@llvm.used = appending global [1 x ptr] [ptr @a]";
    succeed(&folder_with(&[("in.ll", source)]), "dagling compile in.ll");
}

#[test]
fn a_forbidden_call_is_reported_only_if_it_is_left() {
    let dead = "declare void @g() \"dontcall-error\"=\"too small\"\n\
        define ptr @address() {\n  ret ptr @g\n}\n\
        define void @f(i32 %x, ptr %p) {\n  store ptr @g, ptr %p\n  \
        %known = call i1 @llvm.is.constant.i32(i32 %x)\n  br i1 %known, label %bad, label %end\n\
        bad:\n  call void @g()\n  br label %end\nend:\n  ret void\n}";
    let error = call_of("\"dontcall-error\"=\"too small\"");
    let warning = call_of("\"dontcall-warn\"=\"too slow\"");
    let folder = folder_with(&[
        ("dead.ll", dead),
        ("error.ll", &error),
        ("warning.ll", &warning),
    ]);
    for architecture in ["x86-64", "aarch64", "wasm32", "hexagon"] {
        for level in ["-O0", "-O2"] {
            let compile = format!("dagling compile -march={architecture} {level}");
            succeed(&folder, &format!("{compile} dead.ll"));
            fail(&folder, &format!("{compile} error.ll"), "`@g`: too small");
            let output = run(&folder, &format!("{compile} warning.ll"));
            let message = String::from_utf8_lossy(&output.stderr);
            assert!(
                output.status.success()
                    && message.starts_with("warning")
                    && message.contains("too slow")
            );
        }
    }
    assert!(!folder.path().join("error.o").exists());
}

#[test]
fn a_large_frame_is_reported_if_the_text_asks() {
    let with_frame = |bytes: u32| {
        format!(
            "declare void @g(ptr)\ndefine void @f() \"warn-stack-size\"=\"1024\" {{\n  %a = alloca [{bytes} x i8]\n  \
             call void @g(ptr %a)\n  ret void\n}}"
        )
    };
    let folder = folder_with(&[
        ("small.ll", &with_frame(100)),
        ("large.ll", &with_frame(2000)),
    ]);
    succeed(&folder, "dagling compile small.ll");
    let output = run(&folder, "dagling compile large.ll");
    assert!(
        output.status.success()
            && String::from_utf8_lossy(&output.stderr).contains("more than 1024")
    );
}

#[test]
fn the_type_of_a_function_lies_just_before_it() {
    let source = "define void @first() {\n  ret void\n}\ndefine void @f() !func_sanitize !0 {\n  ret void\n}\n\
        define i32 @main() {\n  %p = getelementptr i8, ptr @f, i64 -8\n  %words = load volatile i64, ptr %p\n  \
        %wrong = icmp ne i64 %words, 34359738367\n  %status = zext i1 %wrong to i32\n  ret i32 %status\n}\n\
        !0 = !{i32 -1, i32 7}";
    succeed(&folder_with(&[("in.ll", source)]), "dagling run in.ll");
}

#[test]
fn ties_that_empty_assembly_cannot_honour_are_refused() {
    for (call, cause) in [
        (
            r#"{ i32, i32 } asm "", "=r|r,=r|r,0|1,1|0"(i32 1, i32 2)"#,
            "tied to several outputs",
        ),
        (
            r#"i32 asm "", "=r|r,0|r,r|0"(i32 1, i32 2)"#,
            "tied to several inputs",
        ),
        (
            r#"i32 asm "", "=r,*0"(ptr elementtype(i32) null)"#,
            "indirect or an aggregate",
        ),
        (r#"double asm "", "=r,0"(float 1.0)"#, "cannot be converted"),
        (
            r#"void asm "", "=*rm,0"(ptr null, i32 1)"#,
            "no `elementtype`",
        ),
        (
            r#"i32 asm "", "=r,1"(i32 1)"#,
            "other than an input to an output",
        ),
        (r#"i32 asm "", "=r,0"()"#, "differ in number"),
    ] {
        let source = format!("define void @f() {{\n  call {call}\n  ret void\n}}");
        fail(
            &folder_with(&[("in.ll", &source)]),
            "dagling check in.ll",
            cause,
        );
    }
}
