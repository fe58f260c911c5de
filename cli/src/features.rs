//! Checks the features that the command line names, and lists those of each target.

use std::fmt::{self, Display};

use crate::architecture::{Architecture, Description};
use anyhow::{Result, ensure};
use dagling_targets::target::features::BINDING;

const LINE_WIDTH: usize = 100;

/// Refuses `changes` if they name a feature that does not exist. A text's own may come from a later
/// LLVM, so this is for the command line.
pub fn check_spelling(architecture: Architecture, changes: &str) -> Result<()> {
    let Description {
        catalog,
        llvm_features,
        ..
    } = architecture.description();
    let own = catalog
        .features
        .iter()
        .flat_map(|(names, ..)| names.split(' '));
    let is_known = |name: &str| {
        llvm_features
            .split_whitespace()
            .chain(own.clone())
            .any(|known| known == name)
    };
    // The target itself checks the sign, and which registers it has.
    for name in changes
        .split(',')
        .filter_map(|change| change.strip_prefix(['+', '-']))
    {
        ensure!(
            !name.contains('*') && is_known(name)
                || name.starts_with("reserve-") && is_known("reserve-*"),
            "`{name:.100}` is not a feature of {}; `dagling targets` lists those that matter",
            architecture.usual_triple()
        );
    }
    Ok(())
}

/// What `dagling targets` prints.
pub fn listing() -> impl Display {
    fmt::from_fn(|f| {
        let alike = |one: &Architecture, other: &Architecture| {
            one.description().name == other.description().name
        };
        for family in Architecture::ALL.chunk_by(alike) {
            let Description {
                catalog,
                other_abis,
                host_features,
                ..
            } = family[0].description();
            let native = host_features.map(|_| "native");
            writeln!(
                f,
                "{}",
                family
                    .iter()
                    .map(|each| each.usual_triple())
                    .collect::<Vec<_>>()
                    .join(", ")
            )?;
            paragraph(
                f,
                "CPUs",
                catalog
                    .processors
                    .iter()
                    .flat_map(|(names, _)| names.split(' '))
                    // A target may know a processor only to say why it cannot serve it.
                    .filter(|name| name.ends_with('*') || family[0].target(name, "").is_ok())
                    .chain(native),
            )?;
            paragraph(
                f,
                "Features",
                catalog.features.iter().map(|(names, ..)| *names),
            )?;
            paragraph(
                f,
                "Refused",
                other_abis.iter().copied().chain([catalog.refused.0]),
            )?;
            writeln!(f)?;
        }
        writeln!(
            f,
            "The first CPU is the default, and `*` stands for any ending. LLVM's other features are accepted and"
        )?;
        writeln!(
            f,
            "change nothing, but a target that does not list one of these refuses it:\n  {BINDING}"
        )
    })
}

fn paragraph<'l>(
    f: &mut fmt::Formatter<'_>,
    title: &str,
    lists: impl Iterator<Item = &'l str>,
) -> fmt::Result {
    let mut line = format!("  {:10}", format!("{title}:"));
    let margin = line.len();
    for word in lists.flat_map(str::split_whitespace) {
        if line.len() + word.len() >= LINE_WIDTH {
            writeln!(f, "{}", std::mem::replace(&mut line, " ".repeat(margin)))?;
        }
        line.extend([" ", word]);
    }
    writeln!(f, "{line}")
}
