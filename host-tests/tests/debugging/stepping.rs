//! At every instruction of a program, gdb finds all callers, and each variable is right or is
//! optimized out.

use std::collections::BTreeSet;
use std::process::Stdio;

use dagling_host_tests::compare::Way;
use dagling_host_tests::platform::{AARCH64, Platform, RISCV64, THUMB, X86_64};
use dagling_targets::Profile;

use crate::{STEPS, gdb, tools_for};

/// It skips the `ret` of a retpoline: at any `ret`, gdb ignores the rules and takes the top of the
/// stack for the caller.
const SCRIPT: &str = "
stepi
while !$_any_caller_is(\"main\", 0)
  if *(int *) ($pc - 4) != 0x241C894C
    echo <stop>\\n
    backtrace full
  end
  stepi
end
kill";

/// Each frame's function, with the name and the value of each of its arguments and variables.
fn frames(backtrace: &str) -> Vec<(&str, Vec<(&str, &str)>)> {
    let frame = |text| {
        let (head, locals) = str::split_once(text, '\n').unwrap();
        let (function, arguments) = head.split_once(" (").unwrap();
        let arguments = arguments
            .split([',', ')'])
            .filter_map(|argument| argument.trim().split_once('='));
        let locals = locals
            .lines()
            .take_while(|line| line.starts_with(' '))
            .filter_map(|line| line.trim().split_once(" = "));
        (
            function.rsplit(' ').next().unwrap(),
            arguments.chain(locals).collect(),
        )
    };
    backtrace.split("\n#").skip(1).map(frame).collect()
}

fn check(platform: Platform, flags: &str, way: Way) {
    let tools = tools_for(platform);
    let ir = tools.ir_of_c(STEPS, &format!("-g -O2 {flags}")).unwrap();
    let program = tools
        .link(&[tools.dagling_object(&ir, way).unwrap()])
        .unwrap();
    let output = if platform.runner.is_empty() {
        gdb("gdb", &program, &format!("break *everything\nrun{SCRIPT}"))
    } else {
        let socket = program.with_extension("socket");
        let mut emulator = tools
            .runner()
            .arg("-g")
            .args([&socket, &program])
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        while !socket.exists() && emulator.try_wait().unwrap().is_none() {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        let script = format!(
            "target remote {}\nbreak *everything\ncontinue{SCRIPT}",
            socket.display()
        );
        gdb("gdb-multiarch", &program, &script).inspect(|_| _ = emulator.wait())
    };

    let output = output.unwrap();
    let mut shown = BTreeSet::new();
    let mut turns = 0;
    for stop in output.split("<stop>").skip(1) {
        let frames = frames(stop);
        let functions: Vec<_> = frames.iter().map(|&(function, _)| function).collect();
        // GCC's arithmetic for Arm is written in assembly, with no unwind rules.
        if platform.is_thumb() && functions[0].starts_with("__") {
            continue;
        }
        assert!(
            functions.ends_with(&["everything", "main"]) && !functions.contains(&"??"),
            "{way}: {stop}"
        );
        let known = || {
            frames
                .iter()
                .flat_map(|(_, variables)| variables)
                .filter(|(_, value)| *value != "<optimized out>")
        };
        for (name, value) in known().filter(|(name, _)| name.starts_with("is_")) {
            assert_eq!(
                value.split(' ').next(),
                name.strip_prefix("is_"),
                "{way}: {stop}"
            );
            shown.insert(&name[3..]);
        }
        if let [(_, inner), (_, outer)] = known()
            .filter(|(name, _)| *name == "turn")
            .collect::<Vec<_>>()[..]
        {
            assert_eq!(inner, outer, "{way}: {stop}");
            turns += 1;
        }
    }
    let expected = "1 2 3 4 5 6 7 8 9 10 11 12 13 14 21 22 23 30 31 40 41 42 43 50 99 true 4294967311 36893488147419103248";
    let missing: Vec<_> = expected
        .split(' ')
        // C has no `__int128` there.
        .filter(|value| !(platform.is_thumb() && value.len() == 20))
        .filter(|value| !shown.contains(value))
        .collect();
    assert!(
        missing.is_empty() && turns > 0,
        "{way}: {missing:?} never showed, and `turn` did {turns} times"
    );
}

#[test]
#[ignore = "needs LLVM, gdb and QEMU"]
fn x86_optimized() {
    check(X86_64, "-fstack-clash-protection", Way::OPTIMIZED);
}

#[test]
#[ignore = "needs LLVM, gdb and QEMU"]
fn x86_fast_with_few_registers_and_only_a_debug_frame() {
    let platform = Platform {
        profile: Profile::RETPOLINE,
        ..X86_64
    };
    let way = Way {
        register_limit: 5,
        ..Way::FAST
    };
    check(platform, "-fno-asynchronous-unwind-tables", way);
}

#[test]
#[ignore = "needs LLVM, gdb and QEMU"]
fn aarch64_optimized() {
    check(AARCH64, "-fomit-frame-pointer", Way::OPTIMIZED);
}

#[test]
#[ignore = "needs LLVM, gdb and QEMU"]
fn riscv64_optimized() {
    check(RISCV64, "-fomit-frame-pointer", Way::OPTIMIZED);
}

#[test]
#[ignore = "needs LLVM, gdb and QEMU"]
fn thumb_optimized() {
    check(THUMB, "-fomit-frame-pointer", Way::OPTIMIZED);
}
