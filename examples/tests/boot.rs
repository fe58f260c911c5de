//! The bare-metal examples boot under QEMU and print what they should.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use dagling_cortex_m::{ARENA_BYTES, for_each_image};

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

fn boot(example: &str, input: &str) -> String {
    output_of(&mut Command::new(in_package(example).join("run")), input)
}

/// The line that sends an IPv4 packet.
fn packet(protocol: u8, source: [u8; 4], port: u16) -> String {
    let mut frame = [0; 54];
    frame[12] = 0x08;
    frame[14] = 0x45;
    frame[23] = protocol;
    frame[26..30].copy_from_slice(&source);
    frame[36..38].copy_from_slice(&port.to_be_bytes());
    frame
        .iter()
        .fold("packet ".into(), |line, byte| format!("{line}{byte:02x}"))
}

#[test]
#[ignore = "needs qemu-system-aarch64, and Rust's core for the board"]
fn the_packet_filter_compiles_what_it_is_sent() {
    const TCP: u8 = 6;
    const UDP: u8 = 17;
    let inside = [10, 1, 2, 3];
    let outside = [192, 0, 2, 1];
    let web = "filter ethertype == 0x800 and protocol == 6 and ( port == 80 or port == 443 ) and not source & 0xFF000000 == 0x0A000000";
    let dialogue = [
        (web, "installed: "),
        (&packet(TCP, outside, 80), "pass"),
        (&packet(TCP, outside, 443), "pass"),
        (&packet(TCP, outside, 22), "drop"),
        (&packet(UDP, outside, 443), "drop"),
        (&packet(TCP, inside, 443), "drop"),
        // It ends one byte into the port.
        (&packet(TCP, outside, 443)[..7 + 2 * 37], "drop"),
        ("filter protocol = 17", "error: expected a comparison"),
        (
            "arena 2000\nfilter protocol == 17 or length < 20",
            "error: out of memory while ",
        ),
        (&packet(TCP, outside, 443), "pass"),
        (&packet(UDP, inside, 53), "drop"),
        (
            "arena 16384\nfilter protocol == 17 or length < 20",
            "installed: ",
        ),
        (&packet(TCP, outside, 443), "drop"),
        (&packet(UDP, inside, 53), "pass"),
        ("quit", "short packets: 1"),
    ];
    let output = boot(
        "packet-filter",
        &dialogue.map(|(line, _)| format!("{line}\n")).concat(),
    );
    println!("{output}");
    assert_eq!(output.lines().count(), dialogue.len());
    for (answer, (line, expected)) in output.lines().zip(dialogue) {
        assert!(answer.starts_with(expected), "`{line}` gave `{answer}`");
    }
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

    let log = boot("cortex-m", "");
    log.lines()
        .zip(&expected)
        .for_each(|(line, expected)| assert_eq!(line, expected));
    assert_eq!(log.lines().count(), expected.len());
}

#[test]
#[ignore = "needs clang-22, qemu-system-aarch64, and Rust's core for the board"]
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
