//! The C programs in `fixtures/programs/`, which check themselves. clang makes their IR for each
//! platform.

use anyhow::Context;
use dagling_host_tests::compare::Way;
use dagling_host_tests::platform::{Capability, Platform};
use dagling_host_tests::toolchain::Toolchain;

use crate::on_each_platform;

pub const PASSED: &str = "passed\n";

pub fn c_source(name: &str) -> String {
    dagling_host_tests::fixture(&format!("programs/{name}"))
}

/// Checks the IR that clang makes with each of `flag_sets`, in the ways that `ways` chooses.
fn check_with(
    name: &str,
    needs: &[Capability],
    flag_sets: &[&str],
    ways: impl Fn(&Platform) -> Vec<Way>,
) {
    let source = c_source(name);
    on_each_platform(needs, |tools| {
        flag_sets.iter().try_for_each(|flags| {
            tools
                .check(
                    &tools.ir_of_c(&source, flags)?,
                    &[],
                    &ways(tools.platform),
                    PASSED,
                )
                .with_context(|| format!("clang {flags}"))
        })
    });
}

const LEVELS: [&str; 2] = ["-O0 -fno-math-errno", "-O2 -fno-math-errno"];

/// The programs that need no flags of their own, each with what it needs of a platform.
const PLAIN: [(&str, &[Capability]); 7] = [
    ("empty-assembly.c", &[]),
    ("c-library.c", &[]),
    ("masked-memory.c", &[]),
    ("strict-floats.c", &[Capability::FloatEnvironment]),
    ("system.c", &[Capability::SetJump]),
    ("thread-locals.c", &[]),
    ("x87.c", &[Capability::X87]),
];

fn check(name: &str) {
    let (_, needs) = PLAIN.iter().find(|(plain, _)| *plain == name).unwrap();
    check_with(name, needs, &LEVELS, |platform| platform.ways(1));
}

/// IR that the tests here run on the platform of `tools`.
pub fn sources(tools: &Toolchain) -> anyhow::Result<Vec<String>> {
    let able = PLAIN
        .iter()
        .filter(|(_, needs)| needs.iter().all(|&need| tools.platform.has(need)));
    let plain = able.flat_map(|&(name, _)| LEVELS.map(|level| (name, level)));
    let tail_calls = tools
        .platform
        .has(Capability::TailCalls)
        .then_some(("tail-calls.c", "-O2 -DTAIL="));
    let programs = plain
        .chain(tail_calls)
        .chain([("atomic-order.c", "-O2"), ("tuned.c", "-O2")]);
    programs
        .map(|(name, flags)| tools.ir_of_c(&c_source(name), flags))
        .collect()
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn traps_and_hints() {
    check("system.c");
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn atomics_keep_their_order() {
    check_with("atomic-order.c", &[], &["-O2"], |platform| platform.ways(1));
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn thread_local_variables() {
    check("thread-locals.c");
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn strict_floats() {
    check("strict-floats.c");
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn required_tail_calls() {
    let flags = ["-O0", "-O2"]
        .map(|level| format!("{level} -DIS_REQUIRED -DTAIL=__attribute__((musttail))"));
    check_with(
        "tail-calls.c",
        &[Capability::TailCalls],
        &[&flags[0], &flags[1]],
        |platform| platform.ways(1),
    );
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn optional_tail_calls() {
    let ways = [
        Way::OPTIMIZED,
        Way {
            register_limit: 5,
            ..Way::OPTIMIZED
        },
    ];
    check_with(
        "tail-calls.c",
        &[Capability::TailCalls],
        &["-O2 -DTAIL="],
        |_| ways.into(),
    );
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn x87_long_double() {
    check("x87.c");
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn masked_memory() {
    check("masked-memory.c");
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn the_c_library() {
    check("c-library.c");
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn large_frames() {
    let ways = [
        Way::FAST,
        Way {
            register_limit: 5,
            ..Way::OPTIMIZED
        },
    ];
    check_with(
        "large-frames.c",
        &[],
        &["-O2", "-O2 -fstack-clash-protection"],
        |_| ways.into(),
    );
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn assembly_without_instructions() {
    check("empty-assembly.c");
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn the_shapes_that_tuning_rewrites() {
    let ways = [
        Way::OPTIMIZED,
        Way {
            register_limit: 6,
            ..Way::OPTIMIZED
        },
    ];
    check_with("tuned.c", &[], &["-O2", "-Os"], |_| ways.into());
}
