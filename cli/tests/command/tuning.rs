//! That each improvement of the feature `tuning` takes place. `tuned.c` among the host tests runs such code.

use crate::{folder_with, succeed};

/// The mnemonics of the code for `source`.
fn mnemonics(source: &str, triple: &str) -> Vec<String> {
    let folder = folder_with(&[("in.ll", source)]);
    let line = format!("dagling compile in.ll -O2 -filetype=asm -o - -mtriple={triple}");
    let text = succeed(&folder, &line);
    let code = text
        .lines()
        .filter_map(|line| line.strip_prefix('\t')?.split_whitespace().next());
    code.filter(|word| !word.starts_with('.'))
        .map(String::from)
        .collect()
}

fn count(code: &[String], start: &str) -> usize {
    code.iter().filter(|word| word.starts_with(start)).count()
}

const X86: &str = "x86_64-unknown-linux-gnu";
const AARCH64: &str = "aarch64-unknown-linux-gnu";

#[test]
fn an_early_return_comes_before_the_prologue_unless_size_matters_more() {
    let source = "declare i32 @slow(i32)
        define i32 @f(i32 %n) ATTRIBUTES {
        entry:
          %is_easy = icmp ult i32 %n, 2
          br i1 %is_easy, label %done, label %hard
        hard:
          %result = call i32 @slow(i32 %n)
          %sum = add i32 %result, %n
          br label %done
        done:
          %all = phi i32 [ %n, %entry ], [ %sum, %hard ]
          ret i32 %all
        }";
    let rows = [
        (X86, "ret", "push"),
        (AARCH64, "ret", "stp"),
        ("riscv32-unknown-none-elf", "jalr", "sw"),
        ("thumbv7m-none-eabi", "bx", "push"),
    ];
    for (triple, leaves, saves) in rows {
        for (attributes, is_early) in [
            ("", true),
            ("optsize", false),
            ("\"frame-pointer\"=\"all\"", false),
        ] {
            let code = mnemonics(&source.replace("ATTRIBUTES", attributes), triple);
            let first = code
                .iter()
                .find(|word| word.contains(leaves) || word.contains(saves));
            assert_eq!(
                first.unwrap().contains(leaves),
                is_early,
                "{attributes}: {code:?}"
            );
        }
    }
}

#[test]
fn a_short_comparison_is_no_call_unless_builtins_are_off() {
    let source = "declare i32 @memcmp(ptr, ptr, i64)
        define i32 @f(ptr %a, ptr %b) OWN {
          %order = call i32 @memcmp(ptr %a, ptr %b, i64 16) CALL
          ret i32 %order
        }";
    let rows = [
        ("", "", 0),
        ("\"no-builtins\"", "", 1),
        ("", "nobuiltin", 1),
        ("\"target-features\"=\"+strict-align\"", "", 1),
    ];
    for (own, call, calls) in rows {
        let code = mnemonics(&source.replace("OWN", own).replace("CALL", call), AARCH64);
        assert_eq!(count(&code, "bl"), calls, "{own} {call}: {code:?}");
    }
}

#[test]
fn paths_that_end_alike_share_a_call_unless_it_is_marked() {
    let source = "declare void @log(i32)
        declare void @stop(i32, i32)
        define void @f(i1 %which) {
          br i1 %which, label %one, label %other
        one:
          call void @log(i32 1)
          call void @stop(i32 7, i32 8) MARK
          ret void
        other:
          call void @log(i32 2)
          call void @stop(i32 7, i32 8) MARK
          ret void
        }";
    for (mark, calls) in [("", 2), ("nomerge", 4)] {
        let code = mnemonics(&source.replace("MARK", mark), X86);
        assert_eq!(count(&code, "call"), calls, "{code:?}");
    }
}

#[test]
fn no_jump_follows_a_call_that_never_returns() {
    let source = "declare void @fail() noreturn
        declare void @give_up() noreturn
        define void @f(i1 %which) {
          br i1 %which, label %one, label %other
        one:
          call void @fail()
          unreachable
        other:
          call void @give_up()
          unreachable
        }";
    let code = mnemonics(source, X86);
    assert_eq!(
        (count(&code, "call"), count(&code, "jmp")),
        (2, 0),
        "{code:?}"
    );
}

#[test]
fn bytes_in_order_are_one_load() {
    let source = "define i16 @f(ptr %p) {
          %q = getelementptr i8, ptr %p, i64 1
          %first = load MARK i8, ptr %p
          %second = load i8, ptr %q
          %low = zext i8 %first to i16
          %wide = zext i8 %second to i16
          %high = shl i16 %wide, 8
          %both = or i16 %low, %high
          ret i16 %both
        }";
    for (mark, loads) in [("", 1), ("volatile", 2)] {
        let code = mnemonics(&source.replace("MARK", mark), AARCH64);
        assert_eq!(count(&code, "ld"), loads, "{code:?}");
    }
}

#[test]
fn a_strided_loop_steps_a_pointer() {
    let source = "define i64 @f(ptr %rows) {
        entry:
          br label %loop
        loop:
          %i = phi i64 [ 0, %entry ], [ %next, %loop ]
          %sum = phi i64 [ 0, %entry ], [ %more, %loop ]
          %place = getelementptr inbounds [123 x i64], ptr %rows, i64 %i
          %item = load i64, ptr %place
          %more = xor i64 %sum, %item
          %next = add i64 %i, 1
          %is_done = icmp eq i64 %next, 50
          br i1 %is_done, label %done, label %loop
        done:
          ret i64 %more
        }";
    let code = mnemonics(source, X86);
    assert_eq!(
        (count(&code, "imul"), count(&code, "add")),
        (0, 1),
        "{code:?}"
    );
}

#[test]
fn each_handler_keeps_its_jump_and_the_state_stays_in_registers() {
    let handler = |name: &str, operation: &str| {
        format!(
            "{name}:
              %{name}.state = phi i64 [ 1, %entry ], [ %one.new, %one ], [ %other.new, %other ]
              %{name}.place = phi ptr [ %code, %entry ], [ %one.next, %one ], [ %other.next, %other ]
              %{name}.new = {operation} i64 %{name}.state, 3
              %{name}.next = getelementptr ptr, ptr %{name}.place, i64 1
              %{name}.target = load ptr, ptr %{name}.next
              indirectbr ptr %{name}.target, [ label %one, label %other, label %stop ]
            "
        )
    };
    let source = format!(
        "@handlers = constant [3 x ptr] [ ptr blockaddress(@f, %one), ptr blockaddress(@f, %other), ptr blockaddress(@f, %stop) ]
        define i64 @f(ptr %code) {{
        entry:
          %target = load ptr, ptr %code
          indirectbr ptr %target, [ label %one, label %other, label %stop ]
        {}{}stop:
          %result = phi i64 [ 1, %entry ], [ %one.new, %one ], [ %other.new, %other ]
          ret i64 %result
        }}",
        handler("one", "add"),
        handler("other", "shl")
    );
    let code = mnemonics(&source, AARCH64);
    assert_eq!((count(&code, "br"), count(&code, "st")), (3, 0), "{code:?}");
}
