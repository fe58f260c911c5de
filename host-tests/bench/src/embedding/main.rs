//! Measures what an embedder pays: building, verifying, compiling and installing, from real builder
//! calls in Rust and in C. The argument is the static library of the C interface; without one, only
//! Rust is measured.
//!
//! Reading the clock would take much of the time of a small function. So each step's time is a
//! difference, between a run that stops after it and one that stops before it. Building includes
//! decoding the bytecode.
//!
//! A second table has [what a runtime uses](runtime).

mod bytecode;
mod in_c;
mod in_rust;
mod runtime;
mod translate;

use anyhow::{Result, ensure};
use dagling_targets::{AArch64, NativeTarget, X86};

use bytecode::{Program, Storage};

/// The instructions of all the functions of one row together.
const INSTRUCTIONS: usize = 10_000;
/// Each time is the least of this many.
const ROUNDS: usize = 50;

/// What the functions of one row took together.
struct Cost {
    /// Up to the end of building, verifying, compiling and installing. The C interface verifies and
    /// compiles in one call, so it has no second figure.
    seconds: [Option<f64>; 4],
    /// The sum of the functions' peaks, with compiling.
    arena_bytes: usize,
    /// The same up to the end of verifying.
    building_bytes: Option<usize>,
}

fn main() -> Result<()> {
    let library = std::env::args_os().nth(1);
    let link = |name| {
        library
            .as_ref()
            .map(|library| in_c::Executable::link(name, library))
            .transpose()
    };
    let c_program = link("embedding")?;
    let targets: [(&str, &dyn NativeTarget); 2] = [
        ("x86-64", &X86::default()),
        ("aarch64", &AArch64::default()),
    ];
    println!("Nanoseconds and bytes for each instruction, at `Level::Fast`:\n");
    println!(
        "| Target | From | Variables | Instructions | Build | Verify | Compile | Install | All | Arena to build | Arena |"
    );
    println!("|{}", "---|".repeat(11));
    for (name, target) in targets {
        for (storage, has_variables) in [(Storage::Frame, "no"), (Storage::Variables, "yes")] {
            for size in [10, 1_000, 10_000] {
                let programs: Vec<_> = (0..INSTRUCTIONS / size)
                    .map(|seed| bytecode::generate(size, storage, seed as u64))
                    .collect();
                let print = |language: &str, cost: Cost| {
                    let figures = figures(&cost, &programs).join(" | ");
                    println!("| {name} | {language} | {has_variables} | {size} | {figures} |");
                };
                print("Rust", in_rust::measure(target, &programs, storage)?);
                if let Some(c_program) = &c_program {
                    print("C", c_program.measure(name, &programs, storage)?);
                }
            }
        }
    }
    print_runtime(link("runtime")?)
}

fn print_runtime(c_program: Option<in_c::Executable>) -> Result<()> {
    let rows = runtime::measure()?;
    let in_c = c_program
        .map(|program| program.measure_runtime())
        .transpose()?;
    ensure!(
        in_c.as_ref()
            .is_none_or(|figures| figures.len() == rows.len()),
        "the C program has other rows"
    );
    println!("\n| Nanoseconds on x86-64 | From Rust | From C |\n|---|--:|--:|");
    for (index, (name, in_rust)) in rows.iter().enumerate() {
        let in_c = in_c
            .as_ref()
            .map_or(String::new(), |figures| format!("{:.1}", figures[index]));
        println!("| {name} | {in_rust:.1} | {in_c} |");
    }
    println!(
        "| `Jit::function`, for one instruction | {:.1} | |",
        runtime::measure_jit()?
    );
    Ok(())
}

fn figures(cost: &Cost, programs: &[Program]) -> Vec<String> {
    let instructions: usize = programs.iter().map(|program| program.instructions).sum();
    let each = |total: f64| format!("{:.0}", total / instructions as f64);
    let mut figures = vec![];
    let mut before = 0.0;
    for seconds in cost.seconds {
        figures.push(match seconds {
            Some(seconds) => each(1e9 * (seconds - std::mem::replace(&mut before, seconds))),
            None => "in Compile".into(),
        });
    }
    figures.push(each(1e9 * before));
    for bytes in [cost.building_bytes, Some(cost.arena_bytes)] {
        figures.push(bytes.map_or(String::new(), |bytes| each(bytes as f64)));
    }
    figures
}
