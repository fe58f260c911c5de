//! The tables, in Markdown, and the chart.

use std::path::Path;

use anyhow::{Context, Result};
use dagling_targets::Level;
use plotters::prelude::*;

use crate::process::flag_of;
use crate::{alone, command};

const MEGABYTE: f64 = 1e6;

pub fn print(commands: &[command::Row], generation: &[alone::Row]) {
    table(
        "Target | Input | Level | Seconds | llc's | Times as fast | Memory, MB | llc's | Run time / llc's | Size / llc's",
        commands.iter().map(
            |command::Row {
                 platform,
                 input,
                 level,
                 seconds: [ours, llc],
                 resident_bytes,
                 run_seconds,
                 code_bytes,
             }| {
                format!(
                    "{} | {input} | `{}` | {:.3} | {:.2} | {:.1} | {:.0} | {:.0} | {:.2} | {:.2}",
                    platform.name,
                    flag_of(*level),
                    ours,
                    llc,
                    llc / ours,
                    resident_bytes[0] as f64 / MEGABYTE,
                    resident_bytes[1] as f64 / MEGABYTE,
                    run_seconds[0] / run_seconds[1],
                    code_bytes[0] as f64 / code_bytes[1] as f64
                )
            },
        ),
    );
    table(
        "Target | Input | Level | ns an instruction | Times as fast as llc | As Cranelift | Memory / Cranelift's | Size / Cranelift's | Run time / Cranelift's",
        generation.iter().map(
            |alone::Row {
                 platform,
                 input,
                 level,
                 dagling,
                 llc,
                 common: [ours, cranelift],
                 run_seconds,
                 ..
             }| {
                format!(
                    "{} | {input} | `{}` | {:.0} | {:.1} | {:.2} | {:.2} | {:.2} | {}",
                    platform.name,
                    flag_of(*level),
                    dagling.nanoseconds_each(),
                    llc.seconds / dagling.seconds,
                    cranelift.seconds / ours.seconds,
                    ours.memory_bytes as f64 / cranelift.memory_bytes as f64,
                    ours.code_bytes as f64 / cranelift.code_bytes as f64,
                    run_seconds.map_or(String::new(), |[ours, cranelift]| format!(
                        "{:.2}",
                        ours / cranelift
                    ))
                )
            },
        ),
    );
    let first = generation
        .iter()
        .filter(|row| row.platform.name == generation[0].platform.name && row.level == Level::Fast);
    table(
        "Input | Instructions | Translated for Cranelift | Read, MB/s | By LLVM",
        first.map(
            |alone::Row {
                 input,
                 dagling,
                 common,
                 bytes_read_a_second: [ours, llvm],
                 ..
             }| {
                let share = 100.0 * common[0].instructions as f64 / dagling.instructions as f64;
                format!(
                    "{input} | {} | {share:.0}% | {:.0} | {:.0}",
                    dagling.instructions,
                    ours / MEGABYTE,
                    llvm / MEGABYTE
                )
            },
        ),
    );
}

pub fn table(heading: &str, rows: impl Iterator<Item = String>) {
    println!(
        "| {heading} |\n|{}",
        "---|".repeat(heading.split('|').count())
    );
    rows.for_each(|row| println!("| {row} |"));
    println!();
}

/// Bars for the time of each compiler on each input, with a panel for each level.
pub fn draw(path: &Path, generation: &[alone::Row]) -> Result<()> {
    let platform = generation
        .first()
        .context("there is nothing to draw")?
        .platform
        .name;
    let compilers = [
        ("dagling", RGBColor(0, 114, 178)),
        ("Cranelift", RGBColor(230, 159, 0)),
        ("llc", RGBColor(150, 150, 150)),
    ];
    let page = SVGBackend::new(path, (960, 440)).into_drawing_area();
    page.fill(&WHITE)?;
    for (panel, level) in page.split_evenly((1, 2)).iter().zip(crate::LEVELS) {
        let rows: Vec<_> = generation
            .iter()
            .filter(|row| row.platform.name == platform && row.level == level)
            .collect();
        let times = |row: &alone::Row| {
            [row.dagling, row.common[1], row.llc].map(|cost| cost.nanoseconds_each())
        };
        let longest = rows.iter().flat_map(|row| times(row)).fold(0.0, f64::max);
        let chart = ChartBuilder::on(panel)
            .caption(
                format!("{platform} at {}: ns an IR instruction", flag_of(level)),
                ("sans-serif", 20),
            )
            .margin(12)
            .margin_left(80)
            .build_cartesian_2d(0.0..1.4 * longest, rows.len() as f64..0.0)?;
        for (position, row) in rows.iter().enumerate() {
            let label = |text: String, at, offset| {
                EmptyElement::at(at) + Text::new(text, offset, ("sans-serif", 15))
            };
            chart.plotting_area().draw(&label(
                row.input.clone(),
                (0.0, position as f64 + 0.28),
                (-76, 2),
            ))?;
            for (bar, ((name, colour), time)) in compilers.into_iter().zip(times(row)).enumerate() {
                let top = position as f64 + 0.28 * bar as f64;
                chart.plotting_area().draw(&Rectangle::new(
                    [(0.0, top), (time, top + 0.25)],
                    colour.filled(),
                ))?;
                chart.plotting_area().draw(&label(
                    format!("{name} {time:.0}"),
                    (time, top),
                    (5, 2),
                ))?;
            }
        }
    }
    Ok(page.present()?)
}
