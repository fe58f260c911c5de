//! Compares the interpreter with native code, on generated programs or on given ones.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Parser;
use dagling::compile::Settings;
use dagling::load::Loaded;
use dagling_host_tests::compare::{Way, check_program};
use dagling_host_tests::generate::{Feature, Recipe};
use dagling_host_tests::machine;
use dagling_targets::text::Bump;

const MOST_SECONDS: u32 = 20;

#[derive(Parser)]
enum Command {
    /// Checks generated programs, and keeps the smallest variant of each that fails
    Campaign {
        #[arg(long, default_value_t = 0)]
        seed: u64,
        #[arg(long, default_value_t = 1000)]
        count: u64,
        /// What the programs may not use
        #[arg(long, value_delimiter = ',')]
        without: Vec<Feature>,
        /// Where failing programs go
        #[arg(long, default_value = "target/faults")]
        keep: PathBuf,
    },
    /// Prints the program of a seed
    Generate { seed: u64 },
    /// Runs a program in the interpreter
    Interpret { file: PathBuf },
    /// Compiles a program in one way, and runs it
    Native {
        #[command(flatten)]
        way: Way,
        file: PathBuf,
    },
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Campaign { seed, count, without, keep } => campaign(seed..seed + count, &without, &keep)?,
        Command::Generate { seed } => print!("{}", Recipe::new(seed, &[]).program()),
        Command::Interpret { file } => print!("{}", machine::run(&std::fs::read_to_string(file)?)?),
        Command::Native { way, file } => native(way, &file)?,
    }
    Ok(())
}

fn campaign(seeds: std::ops::Range<u64>, without: &[Feature], keep: &Path) -> Result<()> {
    let (runner, mut failures) = (std::env::current_exe()?, 0);
    for seed in seeds.clone() {
        let check = |recipe: &Recipe| check_program(&runner, &recipe.program(), &Way::all(seed)).err();
        let mut recipe = Recipe::new(seed, without);
        let Some(mut error) = check(&recipe) else { continue };
        while let Some(smaller) = recipe.smaller().find_map(|smaller| Some((check(&smaller)?, smaller))) {
            (error, recipe) = smaller;
        }
        let (path, summary) = (keep.join(format!("seed-{seed}.ll")), format!("{error:#}"));
        let summary = summary.split_whitespace().collect::<Vec<_>>().join(" ");
        std::fs::create_dir_all(keep)?;
        std::fs::write(&path, format!("; {summary}\n{}", recipe.program()))?;
        println!("{}: {summary:.200}", path.display());
        failures += 1;
    }
    ensure!(failures == 0, "{failures} of {} programs failed", seeds.count());
    println!("{} programs passed", seeds.count());
    Ok(())
}

fn native(way: Way, file: &Path) -> Result<()> {
    // SAFETY: this only sets a timer, whose signal ends a program that loops.
    unsafe { libc::alarm(MOST_SECONDS) };
    let (source, bump) = (std::fs::read(file)?, Bump::new());
    let settings = Settings { is_detached: true, ..way.settings() };
    let image = dagling::compile::compile(&source, &file.to_string_lossy(), &settings, &bump)?;
    // SAFETY: this process exists to run the program, and to take the blame if it goes wrong.
    match unsafe { Loaded::new(&image)?.run(&[]) }? {}
}
