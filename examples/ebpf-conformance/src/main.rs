//! The plug-in for the runner of the bpf_conformance suite.
//!
//! It reads a program from standard input and its memory from the first argument, both as
//! hexadecimal bytes with spaces between them, and prints `r0` in hexadecimal. `DAGLING_LEVEL` is 0,
//! 2 or 3, as for the command's `-O`.

use anyhow::{Context, Result, bail};
use dagling_ebpf::{Config, Environment, FaultKind, Helper, Memory, Program, Region, Tier};

const BUDGET: u32 = 1 << 28;
const MOST_FRAME_BYTES: u32 = 512 << 10;

fn bytes_of(text: &str) -> Result<Vec<u8>> {
    let byte = |word| u8::from_str_radix(word, 16).with_context(|| format!("`{word}` is no byte"));
    text.split_whitespace().map(byte).collect()
}

/// The suite calls only helper 5, and expects nothing of its result.
fn helpers(helper: Helper, arguments: [u64; 5], _: Memory<'_, '_>) -> Result<u64, FaultKind> {
    match helper {
        Helper::Number(5) => Ok(arguments[0]),
        _ => Err(FaultKind::UnknownHelper),
    }
}

fn main() -> Result<()> {
    let tier = match std::env::var("DAGLING_LEVEL").as_deref() {
        Ok("0") => Tier::Baseline,
        Ok("2") | Err(std::env::VarError::NotPresent) => Tier::Dag,
        Ok("3") => Tier::Optimized,
        _ => bail!("`DAGLING_LEVEL` must be 0, 2 or 3"),
    };
    let mut memory = bytes_of(&std::env::args().nth(1).unwrap_or_default())?;
    let code = bytes_of(&std::io::read_to_string(std::io::stdin())?)?;

    let mut config = Config::default();
    config.most_frame_bytes = MOST_FRAME_BYTES;
    let executable = Program::new(&code)?.jit(&config, tier)?;
    let environment = &mut Environment {
        regions: &[],
        helpers: &mut helpers,
        budget: BUDGET,
    };
    let result = executable.run(Region::writable(&mut memory), environment)?;
    println!("{result:x}");
    Ok(())
}
