//! The code of `-O2` beside llc's, on programs that the compiler is tuned to and on others.

use anyhow::Result;
use dagling_host_tests::platform::Platform;
use dagling_targets::Level;

use crate::Flags;
use crate::command::{code_bytes, run_seconds};
use crate::inputs::Build;
use crate::process::{compiling, dagling, llc, quickest};
use crate::programs::{Program, TUNED, UNTUNED};
use crate::report::table;

/// dagling's figure over llc's.
struct Ratios {
    size: f64,
    /// Only where the code runs on the processor itself.
    run_time: Option<f64>,
}

/// Prints a table for each half of the programs.
pub fn report(flags: &Flags) -> Result<()> {
    for half in [&TUNED, &UNTUNED] {
        let mut rows = vec![];
        for &platform in &flags.platforms {
            let all = |build| -> Result<Vec<_>> {
                half.iter()
                    .map(|program| measure(flags, platform, program, build))
                    .collect()
            };
            let (usual, small) = (all(Build::Usual)?, all(Build::Small)?);
            let run_times: Option<Vec<_>> = usual.iter().map(|ratios| ratios.run_time).collect();
            rows.extend(run_times.map(|ratios| row(platform, "Run time", &ratios)));
            for (figure, all) in [("Size", usual), ("Size from `-Os`", small)] {
                let sizes: Vec<_> = all.iter().map(|ratios| ratios.size).collect();
                rows.push(row(platform, figure, &sizes));
            }
        }
        let names = half.each_ref().map(|program| program.name).join(" | ");
        let heading = format!("Target | Against llc | Geometric mean | {names}");
        table(&heading, rows.into_iter());
    }
    Ok(())
}

fn row(platform: &Platform, figure: &str, ratios: &[f64]) -> String {
    let mean = ratios
        .iter()
        .product::<f64>()
        .powf(1.0 / ratios.len() as f64);
    let each: Vec<_> = ratios.iter().map(|ratio| format!("{ratio:.2}")).collect();
    format!(
        "{} | {figure} | {mean:.2} | {}",
        platform.name,
        each.join(" | ")
    )
}

fn measure(
    flags: &Flags,
    platform: &'static Platform,
    program: &Program,
    build: Build,
) -> Result<Ratios> {
    eprintln!("the code, {}, {}, {build:?}", platform.name, program.name);
    let ir = program.ir(platform, build)?;
    let folder = tempfile::tempdir()?;
    let objects = ["dagling.o", "llc.o"].map(|name| folder.path().join(name));
    let command = |compiler, object| compiling(compiler, platform, Level::Optimized, &ir, object);
    let ours = command(dagling(&flags.dagling), &objects[0]);
    quickest(1, [ours, command(llc(), &objects[1])])?;
    let is_timed = platform.runner.is_empty() && matches!(build, Build::Usual);
    let seconds = is_timed.then(|| run_seconds(flags, platform, &objects));
    Ok(Ratios {
        size: code_bytes(&objects[0])? as f64 / code_bytes(&objects[1])? as f64,
        run_time: seconds.transpose()?.map(|[ours, llc]| ours / llc),
    })
}
