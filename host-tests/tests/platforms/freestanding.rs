//! The checks for a platform without a C library. Each such platform has seeds of its own.

use anyhow::Result;
use dagling_host_tests::batch::check_batch;
use dagling_host_tests::gather;
use dagling_host_tests::generate::Recipe;
use dagling_host_tests::platform::{PLATFORMS, Platform};
use dagling_host_tests::toolchain::Toolchain;

use crate::abi::check_signatures;

const SIGNATURES: u32 = 30;
const PROGRAMS: u64 = 8;

fn first_seed(platform: &Platform) -> u64 {
    let position = Platform::all()
        .skip(PLATFORMS.len())
        .position(|each| each.name == platform.name);
    5000 + PROGRAMS * position.unwrap_or(0) as u64
}

fn recipes(platform: &Platform) -> Vec<Recipe> {
    let seeds = (first_seed(platform)..).take(PROGRAMS as usize);
    seeds
        .map(|seed| Recipe::new(seed, platform.lacking_features()))
        .collect()
}

/// The IR that [`check_programs`] runs.
pub fn sources(platform: &Platform) -> Vec<String> {
    recipes(platform).iter().map(Recipe::program).collect()
}

/// Generated programs print what they do in the interpreter.
pub fn check_programs(tools: &Toolchain) -> Result<()> {
    let recipes = recipes(tools.platform);
    let outcomes = recipes.iter().zip(check_batch(tools.platform, &recipes)?);
    gather(
        outcomes
            .map(|(recipe, error)| (format!("seed {}", recipe.seed()), error.map_or(Ok(()), Err))),
    )
}

/// Our code calls clang's, and clang's calls ours.
pub fn check_calls(tools: &Toolchain) -> Result<()> {
    let offset: u64 = std::env::var("DAGLING_ABI_SEED").map_or(0, |seed| seed.parse().unwrap());
    check_signatures(
        tools,
        first_seed(tools.platform) + offset,
        "-O1",
        SIGNATURES,
    )
}
