//! A panic in the C library calls the embedder's hook, if there is one, and traps.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

/// No input makes the real library panic, so this one has its handler and a function that does.
const LIBRARY: &str = concat!(
    "#![no_std]\n#[path = \"",
    env!("CARGO_MANIFEST_DIR"),
    "/../capi/src/panic.rs\"] mod panic;\n#[path = \"",
    env!("CARGO_MANIFEST_DIR"),
    "/../capi/src/string.rs\"] mod string;\n",
    "#[unsafe(no_mangle)] extern \"C\" fn fail(code: i32) { panic!(\"fault {code}\") }",
);

const PROGRAM: &str = r#"
#include <stdio.h>
#include <unistd.h>
#include "dagling.h"
void fail(int code);
void rust_eh_personality(void) {}
#ifdef HOOK
void dagling_panic(const char *message) { fputs(message, stderr); }
#endif
int main(void) { alarm(60); fail(7); }
"#;

#[test]
fn a_panic_calls_the_hook_and_traps() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("failing.rs"), LIBRARY).unwrap();
    std::fs::write(folder.path().join("main.c"), PROGRAM).unwrap();
    let run = |program: &str, arguments: &str| {
        let mut command = Command::new(program);
        command.args(arguments.split(' ')).current_dir(&folder);
        command.env(
            "CPATH",
            concat!(env!("CARGO_MANIFEST_DIR"), "/../capi/include"),
        );
        assert!(command.status().unwrap().success(), "{program} {arguments}");
    };
    for optimization in ["-Copt-level=0", "-Copt-level=z -Clto"] {
        run(
            "rustc",
            &format!(
                "--edition=2024 --crate-type=staticlib -Cpanic=abort {optimization} failing.rs"
            ),
        );
        for (flag, expected) in [("-DHOOK", Some("fault 7")), ("-UHOOK", None)] {
            run("cc", &format!("{flag} main.c libfailing.a -o main"));
            let output = Command::new(folder.path().join("main"))
                .current_dir(&folder)
                .output()
                .unwrap();
            assert_eq!(
                output.status.signal(),
                Some(libc::SIGILL),
                "{optimization} {flag}"
            );
            assert_eq!(
                String::from_utf8(output.stderr).unwrap().lines().last(),
                expected,
                "{optimization}"
            );
        }
    }
}
