//! The bare-metal examples boot under QEMU and print what they should.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use dagling_cross_compiler::{ARENA_BYTES, for_each_image};

/// Ends a program that loops or faults.
const MOST_SECONDS: &str = "120";

fn in_package(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// What `command` prints, given `input`.
fn output_of(command: &mut Command, input: &str) -> String {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_bytes())
        .and_then(|()| file.rewind())
        .unwrap();
    let output = command
        .env("BOOT_SECONDS", MOST_SECONDS)
        .stdin(file)
        .output()
        .unwrap();
    let [printed, complaints] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(
        output.status.success(),
        "{}\n{printed}\n{complaints}",
        output.status
    );
    printed.into()
}

fn runner(example: &str) -> Command {
    Command::new(in_package(example).join("run"))
}

fn boot(example: &str, input: &str) -> String {
    output_of(&mut runner(example), input)
}

/// Sends each line of `dialogue`, and checks how its answer starts. A `*` there stands for a
/// number. Returns the answers.
fn converse(command: &mut Command, dialogue: &[(&str, &str)]) -> String {
    let input: String = dialogue
        .iter()
        .map(|(line, _)| format!("{line}\n"))
        .collect();
    let output = output_of(command, &input);
    println!("{output}");
    assert_eq!(output.lines().count(), dialogue.len());
    for (answer, (line, expected)) in output.split_inclusive('\n').zip(dialogue) {
        let matches = match expected.split_once('*') {
            None => answer.starts_with(expected),
            Some((before, after)) => answer
                .strip_prefix(before)
                .is_some_and(|rest| rest.trim_start_matches(char::is_numeric).starts_with(after)),
        };
        assert!(matches, "`{line:.80}` gave `{answer}`");
    }
    output
}

/// The firmware on `board` compiles and runs what clang makes, and survives what misbehaves.
fn check_packet_filter(board: &str) {
    let load = |name: &str| {
        let source = in_package(format!("packet-filter/programs/{name}.c"));
        let line = output_of(
            Command::new(in_package("packet-filter/send")).arg(source),
            "",
        );
        line.trim_end().to_owned()
    };
    let request = include_str!("../../host-tests/fixtures/ebpf/frame.hex").replace('\n', "");
    let loopback = request.replace("c0000201", "7f000001");
    // It has the stack for local calls, and fifty ways out that each keep two values in the frame.
    let spilling = [
        "8510000001000000 9500000000000000 bfa3000000000000 bf20000000000000",
        &"2f03000000000000 2f30000000000000 1500010005000000 0500020000000000 \
          0f30000000000000 9500000000000000 "
            .repeat(50),
        "9500000000000000",
    ];
    let dialogue = [
        ("run 00", "error: no program is loaded"),
        (&load("hostile"), "loaded "),
        ("run 01", "error: instruction *: a read is out of bounds"),
        ("run 02", "error: instruction *: the budget is spent"),
        ("run 03", "error: instruction *: calls nest too deeply"),
        (
            "interpret 03",
            "error: instruction *: calls nest too deeply",
        ),
        ("run 04", "42 in "),
        (&load("count"), "loaded "),
        ("run 07 ff", "1 in "),
        ("interpret 07", "2 in "),
        ("run 07", "3 in "),
        ("run 10", "0 in "),
        ("run", "error: instruction 0: a read is out of bounds"),
        ("run 0", "error: expected two digits"),
        ("load ff00000000000000", "error: instruction 0: the opcode"),
        (
            &format!("load {}", spilling.join(" ")),
            "error: the stack that the host allows is too small",
        ),
        (&load("firewall"), "loaded "),
        (&format!("run {request}"), "10 in "),
        (&format!("run {loopback}"), "3 in "),
        (&format!("run {}", &request[..100]), "0 in "),
        ("quit", "goodbye"),
    ];
    let output = converse(runner("packet-filter").arg(board), &dialogue);
    let (_, last_load) = output.rsplit_once("loaded ").unwrap();
    let (count, _) = last_load.split_once(' ').unwrap();
    assert!(count.parse::<u32>().unwrap() >= 250);
}

#[test]
#[ignore = "needs clang-22, qemu-system-arm, and Rust's core for the board"]
fn a_cortex_m_runs_ebpf_safely() {
    check_packet_filter("cortex-m4");
}

#[test]
#[ignore = "needs clang-22, qemu-system-riscv32, and Rust's core for the board"]
fn a_riscv_part_runs_ebpf_safely() {
    check_packet_filter("riscv32");
}

#[test]
#[ignore = "needs clang-22, qemu-system-aarch64, and Rust's core for the board"]
fn an_aarch64_kernel_runs_ebpf_safely() {
    check_packet_filter("aarch64");
}

/// The most stack that the firmware `example` takes, run with `arguments`.
fn check_calculator(example: &str, arguments: &[&str]) -> usize {
    let formula = |x: i64| ((x / 1_000_003) as f64 + x as f64 / 4096.0) as i64 * 3 - x;
    let [large, negative] = [123_456_789_012_345_678, -9_876_543_210_987];
    let dialogue = [
        ("call 1", "error: expected a formula first"),
        (
            "define x 1000003 / float x float 4096 float / + int 3 * x -",
            "installed: ",
        ),
        (&format!("call {large}"), &format!("{}\n", formula(large))),
        ("define x x float +", "error: "),
        ("define x +", "error: expected an operand"),
        (
            &format!("call {negative}"),
            &format!("{}\n", formula(negative)),
        ),
        ("define 40000000000 x /", "installed: "),
        ("call -7", "-5714285714\n"),
        ("call 0", "40000000000\n"),
        ("quit", "stack: "),
    ];
    let output = converse(runner(example).args(arguments), &dialogue);
    output
        .split_whitespace()
        .nth_back(1)
        .unwrap()
        .parse()
        .unwrap()
}

#[test]
#[ignore = "needs qemu-system-riscv32, and Rust's core for the board"]
fn a_small_riscv_part_runs_what_its_baseline_tier_compiles() {
    assert!(check_calculator("calculator", &[]) < 5 << 10);
}

#[test]
#[ignore = "needs qemu-system-riscv32, and Rust's core for the board"]
fn a_larger_riscv_part_runs_what_its_dag_compiles() {
    assert!(check_calculator("calculator", &["dag"]) < 8 << 10);
}

#[test]
#[ignore = "needs qemu-system-arm, and Rust's core for the board"]
fn a_small_cortex_m_runs_what_its_baseline_tier_compiles() {
    assert!(check_calculator("cortex-m", &[]) < 5 << 10);
}

#[test]
#[ignore = "needs qemu-system-arm, and Rust's core for the board"]
fn a_larger_cortex_m_runs_what_its_dag_compiles() {
    assert!(check_calculator("cortex-m", &["dag"]) < 8 << 10);
}

#[test]
#[ignore = "needs qemu-system-arm, and Rust's core for the board"]
fn a_cortex_m_runs_what_it_stored_before_a_reset_and_recovers_from_its_traps() {
    let expected = "\
nothing to run: the bytes are not stored code
compiled and stored; resetting
installed what was stored
depth 3: gives 23
depth 3: trap: division by zero
depth 1000000: trap: stack overflow
depth 3: trap: bad address
depth 30: gives 5
";
    assert_eq!(boot("recovery", ""), expected);
}

#[test]
#[ignore = "needs qemu-system-arm, and Rust's core for the board"]
fn a_cortex_m_makes_the_same_bytes_as_the_host() {
    let mut expected = vec![];
    for_each_image(
        &mut Box::new_uninit_slice(4 * ARENA_BYTES),
        |label, statistics, bytes| {
            expected.push(format!(
                "{} {} {:?}: {statistics:?} {bytes:?}",
                label.target, label.function, label.level
            ));
        },
    )
    .unwrap();
    assert_eq!(expected.len(), 24);
    expected.push("with 512 bytes: Err(OutOfMemory in Build: out of memory)".into());

    let log = boot("cross-compiler", "");
    log.lines()
        .zip(&expected)
        .for_each(|(line, expected)| assert_eq!(line, expected));
    assert_eq!(log.lines().count(), expected.len());
}

#[test]
#[ignore = "needs clang-22, cmake, qemu-system-arm, and Rust's core for the board"]
fn freestanding_c_compiles_a_function_and_calls_it() {
    let expected = "remainder 147\nremainder 21\nremainder 0\ngcd 21\n\
        a block is not of this function (jump void)\nthe memory does not hold a handle of this kind\na pointer is null\n";
    assert_eq!(boot("c", ""), expected);
}

#[test]
#[ignore = "needs cbindgen 0.29"]
fn the_c_header_is_what_cbindgen_makes() {
    // Given a file and not a package, it does not ask cargo to fetch every platform's dependencies.
    let made = output_of(
        Command::new("cbindgen")
            .args(["--config", "cbindgen.toml", "src/lib.rs"])
            .current_dir(in_package("../capi")),
        "",
    );
    assert!(
        made == std::fs::read_to_string(in_package("../capi/include/dagling.h")).unwrap(),
        "make it again, as its first line says"
    );
}

#[test]
#[ignore = "needs clang-22"]
fn the_host_in_c_follows_the_flags_of_the_compiler() {
    // `DAGLING_PROFILE_GENERAL_REGISTERS`.
    let soft = "1";
    let rows = [
        ("x86_64-elf -mno-sse -mbmi2", "X86_64", ",+bmi2", soft),
        ("x86_64-linux -mssse3", "X86_64", ",+ssse3", "0"),
        (
            "aarch64-elf -mgeneral-regs-only -mstrict-align",
            "AARCH64",
            ",+strict-align",
            soft,
        ),
        ("aarch64-linux -march=armv8.1-a", "AARCH64", ",+lse", "0"),
        ("riscv32 -march=rv32ec", "RISCV32", "+ilp32e,+e,+c", "0"),
        (
            "riscv32 -march=rv32if_zmmul -mabi=ilp32",
            "RISCV32",
            "+ilp32,+zmmul,+f",
            "0",
        ),
        (
            "riscv32 -march=rv32ifd -mabi=ilp32f",
            "RISCV32",
            "+ilp32f,+f,+d",
            "0",
        ),
        (
            "riscv64 -march=rv64g_zbb",
            "RISCV64",
            "+lp64d,+m,+zmmul,+a,+f,+d,+zbb",
            "0",
        ),
        (
            "arm-none-eabi -mcpu=cortex-m3 -mno-unaligned-access",
            "THUMB",
            ",+strict-align",
            "0",
        ),
        (
            "arm-none-eabi -mcpu=cortex-m4 -mfloat-abi=softfp -munaligned-access",
            "THUMB",
            ",+dsp,+vfp4d16sp",
            "0",
        ),
        (
            "arm-none-eabihf -mcpu=cortex-m7 -munaligned-access",
            "THUMB",
            ",+dsp,+vfp4d16sp,+fp64,+hard-float-abi",
            "0",
        ),
        (
            "arm-none-eabihf -mcpu=cortex-m33 -munaligned-access",
            "THUMB",
            ",+dsp,+vfp4d16sp,+fp-armv8d16sp,+hard-float-abi",
            "0",
        ),
        ("hexagon -mv68 -mhvx", "HEXAGON", ",+hvx-length128b", "0"),
    ];
    for (flags, target, features, profile) in rows {
        let mut clang = Command::new("clang-22");
        clang
            .args(["-E", "-P", "-ffreestanding", "-", "-I"])
            .arg(in_package("../capi/include"));
        let text = output_of(
            clang.arg("-target").args(flags.split(' ')),
            "#include <dagling_host.h>\nDAGLING_HOST",
        );
        assert_eq!(
            text.lines().last().unwrap().replace(['"', ' '], ""),
            format!(".target=DAGLING_TARGET_{target},.features={features},.profile={profile}")
        );
    }
}
