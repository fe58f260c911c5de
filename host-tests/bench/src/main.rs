//! Measures dagling beside llc and Cranelift, and prints tables in Markdown.

mod alone;
mod command;
mod cranelift;
mod generated;
mod heap;
mod inputs;
mod process;
mod programs;
mod quality;
mod report;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use dagling_host_tests::platform::Platform;
use dagling_targets::Level;

const LEVELS: [Level; 2] = [Level::Fast, Level::Optimized];

#[derive(Parser)]
struct Flags {
    /// The `dagling` command to measure
    #[arg(long)]
    dagling: PathBuf,
    /// Each time is the least of this many
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    #[arg(long, value_delimiter = ',', default_value = "x86-64,aarch64,wasm32,hexagon", value_parser = Platform::named)]
    platforms: Vec<&'static Platform>,
    /// Leaves out the whole command, and its code
    #[arg(long)]
    alone: bool,
    /// Leaves out the whole command at `-O2`, where llc takes most of the time
    #[arg(long)]
    quick: bool,
    /// Measures only the code of `-O2`, on twelve more programs
    #[arg(long)]
    quality: bool,
    /// Draws the time of code generation on the first platform into this SVG file
    #[arg(long)]
    chart: Option<PathBuf>,
}

fn main() -> Result<()> {
    let flags = Flags::parse();
    if flags.quality {
        return quality::report(&flags);
    }
    let mut commands = vec![];
    let mut generation = vec![];
    for &platform in &flags.platforms {
        for program in programs::LARGE
            .iter()
            .filter(|program| program.runs_on(platform))
        {
            if !flags.alone {
                commands.extend(command::measure(&flags, platform, program)?);
            }
            if cranelift::has_target(platform) {
                generation.extend(alone::measure_program(&flags, platform, program)?);
            }
        }
        if cranelift::has_target(platform) {
            for instructions in [10, 1_000, 10_000] {
                generation.extend(alone::measure_generated(&flags, platform, instructions)?);
            }
        }
    }
    report::print(&commands, &generation);
    flags
        .chart
        .map_or(Ok(()), |path| report::draw(&path, &generation))
}
