//! Sessions with gdb on x86-64.

use dagling_host_tests::compare::Way;
use dagling_host_tests::platform::X86_64;

use crate::{CLASSES, SOURCE, gdb, tools_for};

fn line_of(source: &str, comment: &str) -> usize {
    1 + source
        .lines()
        .position(|line| line.ends_with(comment))
        .unwrap()
}

/// Runs each command, and checks that what it prints has the text beside it.
fn check_session(source: &str, flags: &str, session: &[(&str, &str)]) {
    let tools = tools_for(X86_64);
    for level in ["-O0", "-O2"] {
        let ir = tools
            .ir_of_c(source, &format!("-g {level} {flags}"))
            .unwrap();
        for way in [Way::FAST, Way::OPTIMIZED] {
            let program = tools
                .link(&[tools.dagling_object(&ir, way).unwrap()])
                .unwrap();
            let script: String = session
                .iter()
                .map(|(command, _)| format!("{command}\necho <done>\n"))
                .collect();
            let output = gdb("gdb", &program, &script).unwrap();
            assert_eq!(output.matches("<done>").count(), session.len());
            for (printed, (command, expected)) in output.split("<done>").zip(session) {
                let is_right = expected
                    .split("...")
                    .try_fold(printed, |rest, part| Some(rest.split_once(part)?.1));
                assert!(
                    is_right.is_some(),
                    "clang {level}, {way}: `{command}` lacks `{expected}` in\n{output}"
                );
            }
        }
    }
}

#[test]
#[ignore = "needs LLVM, gdb and QEMU"]
fn c() {
    let [middle, block, observe] =
        ["in middle", "in the block", "in observe"].map(|end| line_of(SOURCE, end));
    let session = [
        (&*format!("break {middle}"), &*format!("line {middle}.")),
        (
            "run",
            &format!("middle (count=7, name=0x...\"hi\", scale=2.5) at ....c:{middle}\n"),
        ),
        ("print count", "= 7\n"),
        ("print calls", "= 41\n"),
        (
            "print shared",
            "= {low = 5, high = -7, colour = GREEN, weights = {0.5, 1.5}}",
        ),
        ("tbreak observe", &format!("line {observe}.")),
        ("continue", "observe (value=112)"),
        (
            "backtrace",
            "#0  observe (value=112)...#1 ... twice (half=112)...#2 ...middle (count=7,...#3 ... in main (",
        ),
        (&format!("break {block}"), &format!("line {block}.")),
        ("continue", "in the block"),
        ("print count", "= 113\n"),
        ("print escaped", "= 119\n"),
        ("step", "observe (value=113)"),
        ("continue", "exited normally"),
    ];
    check_session(SOURCE, "", &session);
}

#[test]
#[ignore = "needs LLVM, gdb and QEMU"]
fn classes() {
    let session = [
        (
            &*format!("break {}", line_of(CLASSES, "in pick")),
            "Breakpoint 1",
        ),
        ("run", "outer::pick<int> (whole=..."),
        (
            "print whole",
            "<outer::Left> = {<outer::Base> = {...own = 11...left = 12, flag = true",
        ),
        (
            "print whole",
            "static LIMIT = 9, static made = 15, first = 13, second = 14",
        ),
        ("print member", "= &outer::Whole::second"),
        ("print whole.*member", "= 14\n"),
        ("print picks", "= 20\n"),
        ("print outer::hidden", "= 3\n"),
        ("break outer::Whole::get", "Breakpoint 2"),
        ("continue", "outer::Whole::get (this=0x"),
        ("print this->own + first", "= 24\n"),
        ("continue", "exited normally"),
    ];
    check_session(CLASSES, "-xc++ -fno-exceptions -fno-rtti", &session);
}
