//! Generated programs print what they print in the interpreter.

use std::ops::Range;

use dagling_host_tests::batch::check_batch;
use dagling_host_tests::generate::{Feature, Recipe};
use dagling_host_tests::platform::Platform;

use crate::{gather, on_each_platform};

const COMMON_SEEDS: Range<u64> = 1000..1080;

pub fn sources(platform: &Platform) -> Vec<String> {
    platform
        .share(COMMON_SEEDS)
        .into_iter()
        .map(|seed| Recipe::new(seed, platform.lacking_features()).program())
        .collect()
}

fn check_seeds(seeds: Range<u64>, with: &[Feature]) {
    on_each_platform(&[], |tools| {
        let recipe = |seed| Recipe::new(seed, tools.platform.lacking_features()).with(with);
        let seeds = tools.platform.share(seeds.clone()).into_iter();
        let errors = check_batch(
            tools.platform,
            &seeds.clone().map(recipe).collect::<Vec<_>>(),
        )?;
        gather(
            seeds
                .zip(errors)
                .map(|(seed, error)| (format!("seed {seed}"), error.map_or(Ok(()), Err))),
        )
    });
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn common_types() {
    check_seeds(COMMON_SEEDS, &[]);
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn bfloat() {
    check_seeds(
        2000..2025,
        &[Feature::Bfloat, Feature::Floats, Feature::Intrinsics],
    );
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn integers_past_256_bits() {
    check_seeds(3000..3012, &[Feature::GiantIntegers]);
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn vectors_past_128_lanes() {
    check_seeds(4000..4006, &[Feature::LongVectors]);
}
