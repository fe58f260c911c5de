//! Compares the interpreter with native code, on generated programs or on given ones.

use std::path::{Path, PathBuf};

use anyhow::{Error, Result, ensure};
use clap::Parser;
use dagling::compile::Settings;
use dagling::load::Loaded;
use dagling_host_tests::batch::check_batch;
use dagling_host_tests::compare::{Way, check_program};
use dagling_host_tests::generate::{Feature, Recipe};
use dagling_host_tests::machine;
use dagling_host_tests::platform::Platform;
use dagling_llvm::Bump;

const MOST_SECONDS: u32 = 20;
/// How many programs share a link.
const BATCH: usize = 100;
const SHRINKING_BATCH: usize = 6;

#[derive(Parser)]
enum Command {
    /// Checks generated programs, and keeps the smallest variant of each that fails
    Campaign(Campaign),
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

#[derive(clap::Args)]
struct Campaign {
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[arg(long, default_value_t = 1000)]
    count: u64,
    /// What every program may use
    #[arg(long, value_delimiter = ',')]
    with: Vec<Feature>,
    /// What the programs may not use
    #[arg(long, value_delimiter = ',')]
    without: Vec<Feature>,
    /// Links the programs and runs them on this platform, rather than in memory
    #[arg(long, value_name = "NAME", value_parser = Platform::named)]
    platform: Option<&'static Platform>,
    /// Where failing programs go
    #[arg(long, default_value = "target/faults")]
    keep: PathBuf,
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Campaign(flags) => campaign(&flags)?,
        Command::Generate { seed } => print!("{}", Recipe::new(seed, &[]).program()),
        Command::Interpret { file } => print!("{}", machine::run(&std::fs::read_to_string(file)?)?),
        Command::Native { way, file } => native(way, &file)?,
    }
    Ok(())
}

/// For each recipe, how its program fails.
fn check(platform: Option<&'static Platform>, recipes: &[Recipe]) -> Result<Vec<Option<Error>>> {
    if let Some(platform) = platform {
        return check_batch(platform, recipes);
    }
    let runner = std::env::current_exe()?;
    Ok(recipes
        .iter()
        .map(|recipe| {
            check_program(
                &runner,
                &recipe.program(),
                &Way::with_optimizer(Way::all(recipe.seed())),
            )
            .err()
        })
        .collect())
}

/// The first failing program of the first batch of `recipes` that has one.
fn first_failure(
    platform: Option<&'static Platform>,
    recipes: &[Recipe],
) -> Result<Option<(Error, Recipe)>> {
    for batch in recipes.chunks(SHRINKING_BATCH) {
        let mut outcomes = check(platform, batch)?.into_iter().zip(batch);
        if let Some(failure) = outcomes.find_map(|(error, recipe)| Some((error?, recipe.clone()))) {
            return Ok(Some(failure));
        }
    }
    Ok(None)
}

fn campaign(flags: &Campaign) -> Result<()> {
    let Campaign {
        seed,
        count,
        platform,
        ..
    } = *flags;
    let without = [
        &flags.without[..],
        platform.map_or(&[][..], Platform::lacking_features),
    ]
    .concat();
    let recipes: Vec<_> = (seed..seed + count)
        .map(|seed| Recipe::new(seed, &without).with(&flags.with))
        .collect();
    let mut failures = 0;
    for batch in recipes.chunks(BATCH) {
        for (error, recipe) in check(platform, batch)?.into_iter().zip(batch) {
            let Some(error) = error else { continue };
            keep_smallest(flags, error, recipe.clone())?;
            failures += 1;
        }
    }
    ensure!(failures == 0, "{failures} of {count} programs failed");
    println!("{count} programs passed");
    Ok(())
}

fn keep_smallest(flags: &Campaign, mut error: Error, mut recipe: Recipe) -> Result<()> {
    let path = flags.keep.join(format!("seed-{}.ll", recipe.seed()));
    while let Some(smaller) = first_failure(flags.platform, &recipe.smaller().collect::<Vec<_>>())?
    {
        (error, recipe) = smaller;
    }
    let summary = format!("{error:#}")
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    std::fs::create_dir_all(&flags.keep)?;
    std::fs::write(&path, format!("; {summary}\n{}", recipe.program()))?;
    println!("{}: {summary:.200}", path.display());
    Ok(())
}

fn native(way: Way, file: &Path) -> Result<()> {
    // SAFETY: this only sets a timer, whose signal ends a program that loops.
    unsafe { libc::alarm(MOST_SECONDS) };
    let source = std::fs::read(file)?;
    let bump = Bump::new();
    let settings = Settings {
        is_detached: true,
        ..way.settings()
    };
    let image = dagling::compile::compile(&source, &file.to_string_lossy(), &settings, &bump)?
        .into_image()?;
    // SAFETY: this process exists to run the program, and to take the blame if it goes wrong.
    match unsafe { Loaded::new(&image)?.run(&[]) }? {}
}
