//! Programs must print the same in the interpreter and from both tiers, also with fallback forced
//! and few registers.

use std::path::Path;

use anyhow::Result;
use dagling_host_tests::compare::{Way, check_native, check_program, ensure_same};
use dagling_host_tests::generate::Recipe;
use dagling_host_tests::{machine, share, written_programs};

const RUNNER: &str = env!("CARGO_BIN_EXE_differential");
const GENERATED_PROGRAMS: u64 = 300;

/// Gives `check` each program in `fixtures/programs/`, as text and as a file, with what it must
/// print. Reports every failure.
fn for_each_program(check: impl Fn(&str, &Path, &str) -> Result<()>) {
    let folder = tempfile::tempdir().unwrap();
    let failures = written_programs()
        .into_iter()
        .filter_map(|(path, source, expected)| {
            let whole = folder.path().join(path.file_name().unwrap());
            std::fs::write(&whole, &source).unwrap();
            check(&source, &whole, &expected)
                .err()
                .map(|error| format!("{}: {error:#}", path.display()))
        });
    assert_none(failures);
}

fn assert_none(failures: impl Iterator<Item = String>) {
    let failures: Vec<_> = failures.collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn programs_run_in_the_interpreter() {
    for_each_program(|source, _, expected| {
        if source.starts_with("; Native only") {
            Ok(())
        } else {
            ensure_same(expected, &machine::run(source)?)
        }
    });
}

#[test]
fn programs_run_from_both_tiers() {
    for_each_program(|_, path, expected| {
        (0..3).try_for_each(|seed| {
            check_native(
                Path::new(RUNNER),
                path,
                expected,
                &Way::with_optimizer(Way::all(seed)),
            )
        })
    });
}

#[test]
fn generated_programs_agree_with_the_interpreter() {
    assert_none(
        share(0..GENERATED_PROGRAMS, 0, 3)
            .into_iter()
            .filter_map(|seed| {
                let outcome = check_program(
                    Path::new(RUNNER),
                    &Recipe::new(seed, &[]).program(),
                    &Way::with_optimizer(Way::all(seed)),
                );
                outcome.err().map(|error| format!("seed {seed}: {error:#}"))
            }),
    );
}
