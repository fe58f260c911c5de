//! The C programs in `programs/`, which check themselves. clang makes their IR for each platform.

use std::path::Path;

use anyhow::Context;
use dagling_host_tests::compare::Way;
use dagling_host_tests::platform::Capability;

use crate::on_each_platform;

pub const PASSED: &str = "passed\n";

pub fn c_source(name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("programs").join(name)).unwrap()
}

/// Checks the IR that clang makes with each of `flag_sets`, in each of `ways`.
fn check_with(name: &str, needs: &[Capability], flag_sets: &[&str], ways: &[Way]) {
    let source = c_source(name);
    on_each_platform(needs, |tools| {
        flag_sets.iter().try_for_each(|flags| {
            tools.check(&tools.ir_of_c(&source, flags)?, &[], ways, PASSED).with_context(|| format!("clang {flags}"))
        })
    });
}

fn check(name: &str, needs: &[Capability]) {
    check_with(name, needs, &["-O0 -fno-math-errno", "-O2 -fno-math-errno"], &Way::portable(1));
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn atomics_keep_their_order() {
    check_with("atomic-order.c", &[], &["-O2"], &Way::portable(1));
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn thread_local_variables() {
    check("thread-locals.c", &[]);
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn strict_floats() {
    check("strict-floats.c", &[Capability::FloatEnvironment]);
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn required_tail_calls() {
    let flags = ["-O0", "-O2"].map(|level| format!("{level} -DIS_REQUIRED -DTAIL=__attribute__((musttail))"));
    check_with("tail-calls.c", &[Capability::TailCalls], &[&flags[0], &flags[1]], &Way::portable(1));
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn optional_tail_calls() {
    let ways = [Way::OPTIMIZED, Way { register_limit: 5, ..Way::OPTIMIZED }];
    check_with("tail-calls.c", &[Capability::TailCalls], &["-O2 -DTAIL="], &ways);
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn x87_long_double() {
    check("x87.c", &[Capability::X87]);
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn masked_memory() {
    check("masked-memory.c", &[]);
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn the_c_library() {
    check("c-library.c", &[]);
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn large_frames() {
    let ways = [Way::FAST, Way { register_limit: 5, ..Way::OPTIMIZED }];
    check_with("large-frames.c", &[], &["-O2", "-O2 -fstack-clash-protection"], &ways);
}
