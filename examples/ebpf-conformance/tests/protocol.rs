//! The plug-in speaks the runner's protocol in each tier.

use std::io::Write;
use std::process::{Command, Stdio};

const EXIT: &str = "95 00 00 00 00 00 00 00";

/// What it prints, on standard output if it succeeds and else on standard error.
fn run(level: &str, program: &str, arguments: &[&str]) -> Result<String, String> {
    let mut plugin = Command::new(env!("CARGO_BIN_EXE_ebpf-conformance"))
        .args(arguments)
        .env("DAGLING_LEVEL", level)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    writeln!(plugin.stdin.take().unwrap(), "{program}  {EXIT} ").unwrap();
    let output = plugin.wait_with_output().unwrap();
    match output.status.success() {
        true => Ok(String::from_utf8(output.stdout).unwrap()),
        false => Err(String::from_utf8(output.stderr).unwrap()),
    }
}

#[test]
fn it_takes_a_program_and_memory_and_prints_the_result() {
    let length = "bf 20 00 00 00 00 00 00";
    let store_and_load = "72 01 01 00 ab 00 00 00 69 10 00 00 00 00 00 00";
    let call_five = "b7 01 00 00 ff ff ff ff b7 02 00 00 05 00 00 00 8d 02 00 00 00 00 00 00";
    for level in ["0", "2", "3"] {
        let prints = |program, arguments, expected: &str| {
            assert_eq!(run(level, program, arguments), Ok(format!("{expected}\n")));
        };
        prints(length, &[], "0");
        prints(length, &[""], "0");
        prints(length, &["01  02 03 "], "3");
        prints(store_and_load, &["cd 00"], "abcd");
        prints(call_five, &[], "ffffffffffffffff");
        let error = run(level, store_and_load, &["cd"]).unwrap_err();
        assert!(error.contains("instruction 0: a write is out of bounds"));
    }
}
