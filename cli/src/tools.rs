//! Runs another program, without a shell.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::process::{Command, Output, Stdio};

/// Runs the first of `programs` that is installed, with the arguments that `prepare` gives it.
pub fn run_first(
    programs: impl IntoIterator<Item: AsRef<OsStr>>,
    prepare: impl Fn(&mut Command),
) -> Option<io::Result<Output>> {
    let mut attempts = programs.into_iter().map(|program| {
        let mut command = Command::new(program);
        prepare(&mut command);
        command.stdin(Stdio::null()).output()
    });
    attempts.find(|attempt| {
        !attempt
            .as_ref()
            .is_err_and(|error| error.kind() == ErrorKind::NotFound)
    })
}
