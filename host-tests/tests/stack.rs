//! In a release build, the builder, the verifier and the compiler each stay within a budget of
//! stack.

use std::process::Command;

use dagling_host_tests::compare::output_of;
use dagling_host_tests::generate::{Feature, Recipe};
use dagling_host_tests::platform::Platform;
use dagling_host_tests::{shapes, written_programs};

/// For the baseline tier alone, for `compile` at each level, and for `optimize`.
const BUDGETS: [usize; 4] = [8 << 10; 4];

fn sources(platform: &Platform) -> impl Iterator<Item = String> {
    let written = written_programs().into_iter().map(|(_, source, _)| source);
    let written =
        written.filter(|source| platform.name.starts_with("x86") || !source.contains("; Needs:"));
    let recipe = |seed| Recipe::new(seed, platform.lacking_features());
    let generated = (0..200).map(move |seed| {
        if seed < 10 {
            recipe(seed).with(&Feature::RARE)
        } else {
            recipe(seed)
        }
    });
    written
        .chain(generated.map(|recipe| recipe.program()))
        .chain(shapes::ALL.map(|shape| shape(3000)))
}

#[test]
#[ignore = "makes a release build"]
fn stack_stays_within_the_budget() {
    let mut depths: Vec<usize> = vec![];
    for name in [
        "x86-64",
        "x86-64-v3",
        "aarch64",
        "wasm32",
        "hexagon",
        "riscv32",
        "thumb",
    ] {
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new(env!("CARGO"));
        command.args([
            "run",
            "--quiet",
            "--release",
            "--package",
            "dagling-stack",
            name,
        ]);
        for (number, source) in sources(Platform::named(name).unwrap()).enumerate() {
            let path = folder.path().join(format!("{number}.ll"));
            std::fs::write(&path, source).unwrap();
            command.arg(path);
        }
        let output = output_of(&mut command).unwrap();
        let found: Vec<usize> = output.lines().map(|line| line.parse().unwrap()).collect();
        println!(
            "{name}: {found:?} bytes of stack, with the baseline tier alone, at -O0, at -O2 and optimizing"
        );
        depths.extend(found);
    }
    assert!(
        depths
            .iter()
            .zip(BUDGETS.iter().cycle())
            .all(|(depth, budget)| depth <= budget),
        "{depths:?} bytes pass the budgets of {BUDGETS:?}"
    );
}
