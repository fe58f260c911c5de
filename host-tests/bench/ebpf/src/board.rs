//! Counts the instructions that the packet filter's firmware executes on QEMU's Cortex-M4.

use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::{ROOT, Workload};

/// With this, QEMU's clock advances by 2⁷ ns for each instruction. The board's timer ticks every 40.
const ICOUNT: &str = "shift=7";
const INSTRUCTIONS_PER_TICK: f64 = 40.0 / 128.0;

/// What an answer says, and the instructions that it took.
fn parse(answer: &str) -> Result<(&str, f64)> {
    let parts = answer
        .strip_suffix(" ticks")
        .and_then(|rest| rest.rsplit_once(" in "));
    let (text, ticks) = parts.with_context(|| format!("the board says `{answer}`"))?;
    Ok((text, ticks.parse::<f64>()? * INSTRUCTIONS_PER_TICK))
}

pub fn report(workloads: &[Workload], frame: &[u8]) -> Result<()> {
    let frame = hex::encode(frame);
    let mut board = Command::new(format!("{ROOT}/examples/packet-filter/run"))
        .args(["cortex-m4", "-icount", ICOUNT])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut serial = board.stdin.take().context("no pipe")?;
    for workload in workloads {
        let code = hex::encode(&workload.code);
        writeln!(serial, "load {code}\nrun {frame}\ninterpret {frame}")?;
    }
    writeln!(serial, "quit")?;
    let printed = String::from_utf8(board.wait_with_output()?.stdout)?;
    let answers = Vec::from_iter(printed.lines());
    ensure!(answers.len() == 3 * workloads.len() + 1, "{printed}");

    println!("| Program | Interpreted | Compiled | Ratio | To load | Runs to pay for that |");
    println!("|---|--:|--:|--:|--:|--:|");
    for (Workload { name, .. }, [load, run, interpret]) in
        workloads.iter().zip(answers.as_chunks().0)
    {
        let (_, load) = parse(load)?;
        let (result, compiled) = parse(run)?;
        let (expected, interpreted) = parse(interpret)?;
        ensure!(result == expected, "the results of {name} differ");
        let ratio = interpreted / compiled;
        let runs = (load / (interpreted - compiled)).ceil();
        println!(
            "| `{name}` | {interpreted:.0} | {compiled:.0} | {ratio:.1} | {load:.0} | {runs} |"
        );
    }
    Ok(())
}
