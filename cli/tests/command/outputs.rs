//! No output destroys a file that the user still needs, and each goes where its path leads.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::process::Command;

use tempfile::TempDir;

use super::{PRIMES, bytes, fail, folder_with, succeed};

fn dagling(folder: &TempDir, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_dagling"));
    command.args(arguments.split(' ')).current_dir(folder);
    command
}

#[test]
fn an_output_replaces_neither_the_input_nor_another_output() {
    let folder = folder_with(&[("in.ll", PRIMES), ("empty.ll", "")]);
    symlink("in.ll", folder.path().join("soft")).unwrap();
    symlink("new", folder.path().join("dangling")).unwrap();
    fs::hard_link(folder.path().join("in.ll"), folder.path().join("hard")).unwrap();
    for alias in ["in.ll", "./in.ll", "soft", "hard"] {
        fail(
            &folder,
            &format!("dagling compile in.ll -o {alias}"),
            "it is the input",
        );
        fail(
            &folder,
            &format!("dagling compile in.ll --stats {alias}"),
            "it is the input",
        );
        fail(
            &folder,
            &format!("dagling explain in.ll -o {alias}"),
            "it is the input",
        );
        fail(
            &folder,
            &format!("dagling run --stats {alias} in.ll"),
            "it is the input",
        );
    }
    for outputs in [
        "-o new --stats ./new",
        "-o dangling --stats new",
        "--stats in.o",
    ] {
        fail(
            &folder,
            &format!("dagling compile in.ll {outputs}"),
            "another output",
        );
    }
    let input = File::open(folder.path().join("empty.ll")).unwrap();
    assert!(
        !dagling(&folder, "compile -o empty.ll")
            .stdin(input)
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_eq!(
        (
            bytes(&folder, "in.ll"),
            fs::read_dir(&folder).unwrap().count()
        ),
        (PRIMES.into(), 5)
    );
    succeed(
        &folder,
        "dagling compile in.ll -o /dev/null --stats /dev/null",
    );
}

#[test]
fn an_output_replaces_no_file_that_holds_ir() {
    let folder = folder_with(&[("in.ll", PRIMES)]);
    let texts: [&[u8]; 4] = [
        PRIMES.as_bytes(),
        b"\xEF\xBB\xBF; unfinished\r\n\r\ndefine i32 @f(",
        b"@a = global i8 0",
        b"BC\xC0\xDE\x35\x14",
    ];
    for text in texts {
        fs::write(folder.path().join("other"), text).unwrap();
        // To llc, `-stats` takes no value.
        fail(&folder, "dagling compile -stats other", "holds LLVM IR");
        fail(&folder, "dagling compile in.ll -o other", "holds LLVM IR");
        assert_eq!(bytes(&folder, "other"), text);
    }
    // Whatever the command writes, it can replace.
    let outputs = [
        "compile",
        "compile -filetype=asm",
        "compile -filetype=asm -march=aarch64",
        "compile -march=wasm32",
    ];
    for command in
        outputs
            .into_iter()
            .chain(["explain", "explain --dot", "explain --html", "compile"])
    {
        let function = if command.starts_with("explain") {
            " --function main"
        } else {
            ""
        };
        succeed(
            &folder,
            &format!("dagling {command}{function} in.ll -o own"),
        );
    }
}

#[test]
fn an_open_file_is_written_through() {
    let folder = folder_with(&[("in.ll", PRIMES)]);
    succeed(&folder, "dagling compile in.ll");
    for path in ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1", "-"] {
        let mut log = File::create(folder.path().join("log")).unwrap();
        log.write_all(b"before").unwrap();
        let mut command = dagling(&folder, &format!("compile in.ll -o {path}"));
        assert!(
            command
                .stdout(log.try_clone().unwrap())
                .status()
                .unwrap()
                .success()
        );
        log.write_all(b"after").unwrap();
        assert!(
            bytes(&folder, "log") == [b"before", &bytes(&folder, "in.o")[..], b"after"].concat(),
            "{path}"
        );
    }
}

#[test]
fn a_dangling_link_stays_a_link() {
    let folder = folder_with(&[("in.ll", PRIMES)]);
    fs::create_dir(folder.path().join("inner")).unwrap();
    symlink("inner/second", folder.path().join("first")).unwrap();
    symlink("real.o", folder.path().join("inner/second")).unwrap();
    symlink("cycle", folder.path().join("cycle")).unwrap();
    succeed(&folder, "dagling compile in.ll -o first");
    assert!(
        folder.path().join("first").is_symlink()
            && bytes(&folder, "inner/real.o").starts_with(b"\x7FELF")
    );
    fail(&folder, "dagling compile in.ll -o cycle", "too many links");
}
