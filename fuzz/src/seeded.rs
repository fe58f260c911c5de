//! Each target on seeded bytes. `DAGLING_SEED` picks others, and `DAGLING_ROUNDS` multiplies their
//! number.

use std::panic::catch_unwind;

use anyhow::{Context, Result, anyhow};
use dagling::architecture::Architecture;
use dagling_host_tests::generate::Choices;
use dagling_host_tests::{gather, written_programs};

use crate::Reach;
use crate::setup::Setup;

/// Stands in for libFuzzer's.
#[macro_export]
macro_rules! fuzz_target {
    ($target:expr) => {
        const _: fn(&[u8]) = $target;
    };
}

#[path = "../fuzz_targets"]
#[allow(unused_attributes)]
mod shells {
    mod builder;
    mod differential;
    mod ebpf;
    mod install;
    mod legalize;
    mod optimize;
    mod regalloc;
    mod starve;
    mod stored;
    mod text;
    mod variables;
    mod volatile;
}

fn seeds(count: u64) -> std::ops::Range<u64> {
    let setting = |name, usual| std::env::var(name).map_or(usual, |number| number.parse().unwrap());
    let first = setting("DAGLING_SEED", 0);
    first..first + count * setting("DAGLING_ROUNDS", 1)
}

fn noise(seed: u64) -> Vec<u8> {
    let mut choices = Choices::seeded(seed);
    (0..4096).map(|_| choices.u8(..)).collect()
}

/// At least `percent` of the cases must get to the end.
fn run(
    target: fn(&[u8]) -> Result<Reach>,
    input: impl Fn(u64) -> Vec<u8>,
    count: u64,
    percent: u64,
) {
    let mut whole = 0;
    gather(seeds(count).map(|seed| {
        let bytes = input(seed);
        let reach = catch_unwind(|| target(&bytes)).unwrap_or_else(|_| Err(anyhow!("it panicked")));
        (
            format!("seed {seed}"),
            reach.map(|reach| whole += u64::from(reach == Reach::Whole)),
        )
    }))
    .unwrap_or_else(|failures| panic!("{failures}"));
    let total = seeds(count).count() as u64;
    assert!(
        100 * whole >= percent * total,
        "only {whole} of {total} cases got to the end"
    );
}

#[test]
fn legalize() {
    run(crate::legalize, noise, 4000, 50);
}

#[test]
fn differential() {
    run(crate::differential, noise, 600, 99);
}

#[test]
fn optimize() {
    run(crate::optimize, noise, 400, 90);
}

#[test]
fn ebpf() {
    run(crate::ebpf, noise, 1500, 70);
}

#[test]
fn regalloc() {
    run(crate::regalloc, noise, 600, 95);
}

#[test]
fn builder() {
    run(crate::builder, noise, 1000, 30);
}

#[test]
fn starve() {
    run(crate::starve, noise, 400, 100);
}

#[test]
fn variables() {
    run(crate::variables, noise, 2000, 50);
}

#[test]
fn volatile() {
    run(crate::volatile, noise, 2000, 90);
}

#[test]
fn install() {
    run(crate::install, noise, 3000, 30);
}

#[test]
fn stored() {
    run(crate::stored, noise, 10_000, 20);
}

#[test]
fn text() {
    let programs = written_programs();
    let damaged = |seed| {
        let mut choices = Choices::seeded(seed);
        let mut bytes = choices.pick(&programs).1.into_bytes();
        let [at, from] = [(); 2].map(|()| choices.u32(..bytes.len() as u32) as usize);
        bytes[at] = if choices.bool() {
            bytes[from]
        } else {
            choices.u8(..)
        };
        bytes
    };
    run(crate::text, damaged, 300, 3);
}

#[test]
fn each_allocation_may_fail() {
    let mut count = 0;
    gather(
        seeds(24)
            .zip(Architecture::ALL.iter().cycle())
            .map(|(seed, &architecture)| {
                let mut choices = Choices::seeded(seed);
                let setup = Setup::chosen(&mut choices, &[architecture], false);
                let source = setup.program(choices, &dagling_host_tests::generate::Feature::RARE);
                let failed =
                    crate::starve::fail_each_allocation(&setup, &source).context(setup.to_string());
                (format!("seed {seed}"), failed.map(|failed| count += failed))
            }),
    )
    .unwrap();
    assert!(count > 2000, "only {count} allocations failed");
}
