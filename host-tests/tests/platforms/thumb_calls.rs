//! The corners of Thumb's calls, where only LLVM's habits say what is right.

use anyhow::Context;
use dagling_host_tests::compare::Way;
use dagling_host_tests::platform::{THUMB, THUMB_SOFT};
use dagling_host_tests::toolchain::Toolchain;

/// Each is some leading arguments, the type of the last, and its value.
const ARGUMENTS: &[(&str, &str, &str)] = &[
    (
        "float 0.0, double 0.0",
        "<2 x float>",
        "<float 1.0, float 2.0>",
    ),
    (
        "[4 x double] zeroinitializer, [3 x double] zeroinitializer",
        "<4 x float>",
        "<float 1.0, float 2.0, float 3.0, float 4.0>",
    ),
    (
        "float 0.0, double 0.0",
        "[2 x half]",
        "[half 1.0, half 2.0]",
    ),
    ("i32 0", "fp128", "0xL00000000000000014000000000000002"),
    ("i32 0", "i128", "-3"),
];

/// A module whose functions store their last argument, and one whose `run` exits with the number
/// of one that stores another value.
fn modules() -> [String; 2] {
    let [mut callees, mut declarations, mut main] = [const { String::new() }; 3];
    for (number, (leading, ty, value)) in (1..).zip(ARGUMENTS) {
        let types = leading
            .split(", ")
            .map(|each| each.rsplit_once(' ').unwrap().0);
        let types = types.collect::<Vec<_>>().join(", ");
        callees += &format!(
            "@got{number} = global [16 x i8] zeroinitializer, align 16
            define void @take{number}({types}, {ty} %last) {{
              store {ty} %last, ptr @got{number}
              ret void
            }}\n"
        );
        declarations += &format!(
            "@got{number} = external global [16 x i8]
            @wanted{number} = global [16 x i8] zeroinitializer, align 16
            declare void @take{number}({types}, {ty})\n"
        );
        main += &format!(
            "call void @take{number}({leading}, {ty} {value})
            store {ty} {value}, ptr @wanted{number}
            call void @compare(ptr @got{number}, ptr @wanted{number}, i32 {number})\n"
        );
    }
    let caller = format!(
        "{declarations}declare void @compare(ptr, ptr, i32)\ndefine void @run() {{\n{main}ret void\n}}"
    );
    [callees, caller]
}

const COMPARE: &str = r#"#include "check.h"
void compare(void *got, void *wanted, int number) { if (memcmp(got, wanted, 16)) exit(number); }
void run(void);
int main(void) { run(); }
"#;

#[test]
#[ignore = "needs clang-22 and QEMU"]
fn vectors_and_rare_scalars_lie_where_llvm_puts_them() {
    let [callees, caller] = modules();
    for platform in [&THUMB, &THUMB_SOFT] {
        let tools = Toolchain::new(platform).unwrap();
        let compare = tools.clang_object(COMPARE, "c", "").unwrap();
        for (ours, theirs) in [(&callees, &caller), (&caller, &callees)] {
            let others = [
                tools.clang_object(theirs, "ll", "").unwrap(),
                compare.clone(),
            ];
            let outcome = tools.check(ours, &others, &Way::TIERS, "");
            outcome.context(platform.name).unwrap();
        }
    }
}

/// The linker drops such a call. If it were a jump, the code would run on into the next function.
#[test]
#[ignore = "needs clang-22 and QEMU"]
fn a_last_call_of_a_missing_weak_function_returns() {
    let source = "declare extern_weak void @hook()
        define void @notify() {
          tail call void @hook()
          ret void
        }
        define void @next() {
          call void @llvm.trap()
          unreachable
        }
        define i32 @main() {
          call void @notify()
          ret i32 0
        }";
    let tools = Toolchain::new(&THUMB).unwrap();
    tools.check(source, &[], &Way::TIERS, "").unwrap();
}
