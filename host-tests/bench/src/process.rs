//! Times whole processes.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use dagling_host_tests::platform::Platform;
use dagling_targets::{Level, RelocationModel};
use wait4::Wait4;

#[derive(Clone, Default)]
pub struct Finished {
    /// Of the processor, in the program and in the system.
    pub seconds: f64,
    pub output: String,
}

/// The quickest run of each command. They take turns, so that a noisy spell hits them all.
pub fn quickest<const N: usize>(rounds: u32, mut commands: [Command; N]) -> Result<[Finished; N]> {
    let mut best = std::array::from_fn(|_| Finished {
        seconds: f64::INFINITY,
        ..Finished::default()
    });
    for _ in 0..rounds {
        for (command, best) in commands.iter_mut().zip(&mut best) {
            let finished = run(command).with_context(|| format!("{command:?}"))?;
            if finished.seconds < best.seconds {
                *best = finished;
            }
        }
    }
    Ok(best)
}

fn run(command: &mut Command) -> Result<Finished> {
    let mut child = command.stdout(Stdio::piped()).spawn()?;
    let mut output = String::new();
    child
        .stdout
        .take()
        .context("no pipe")?
        .read_to_string(&mut output)?;
    let wait4::ResUse { status, rusage } = child.wait4()?;
    ensure!(status.success(), "{status}");
    Ok(Finished {
        seconds: (rusage.utime + rusage.stime).as_secs_f64(),
        output,
    })
}

/// The most memory that `command` has at once. A child of this large process would start with its
/// figure.
pub fn resident_bytes(command: &Command) -> Result<u64> {
    let mut time = Command::new("time");
    time.args(["--format=%M", "--output=/dev/stdout"])
        .arg(command.get_program())
        .args(command.get_args());
    Ok(1024 * run(&mut time)?.output.trim().parse::<u64>()?)
}

pub fn llc() -> Command {
    let mut command = Command::new("llc-22");
    // Hexagon's C library sets no pointer to small data.
    command.arg("-hexagon-small-data-threshold=0");
    command
}

pub fn dagling(path: &Path) -> Command {
    let mut command = Command::new(path);
    command.arg("compile");
    command
}

/// `compiler`, with the flags that both take.
pub fn compiling(
    mut compiler: Command,
    platform: &Platform,
    level: Level,
    ir: &Path,
    object: &Path,
) -> Command {
    let model = if platform.relocation_model == RelocationModel::Pic {
        "pic"
    } else {
        "static"
    };
    compiler.args([
        flag_of(level),
        "-filetype=obj",
        &format!("-relocation-model={model}"),
    ]);
    let processor = [("-mcpu", platform.cpu), ("-mattr", platform.features)];
    compiler.args(
        processor
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(flag, value)| format!("{flag}={value}")),
    );
    compiler
        .arg(format!("-mtriple={}", platform.triple))
        .arg(ir)
        .arg("-o")
        .arg(object);
    compiler
}

pub fn flag_of(level: Level) -> &'static str {
    if level == Level::Fast { "-O0" } else { "-O2" }
}
