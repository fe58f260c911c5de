//! The processors and features of each target, as the command line names them.

use std::fmt::{self, Display};

use crate::architecture::Architecture;
use anyhow::{Result, bail, ensure};
use dagling_targets::target::features::{BINDING, Catalog};
use dagling_targets::{AArch64, Hexagon, Wasm, X86};

const LINE_WIDTH: usize = 100;

struct Names {
    catalog: &'static Catalog,
    /// Every feature that LLVM 22 has for the target, whether dagling uses it or not.
    real: &'static str,
    /// Changes of the ABI that the libraries, whose flash is scarce, do not know by name.
    other_abis: &'static [&'static str],
}

fn names(architecture: Architecture) -> Names {
    let (catalog, real, other_abis): (_, _, &[_]) = match architecture {
        Architecture::X86 => {
            (X86::CATALOG, include_str!("x86-64.txt"), &["+x32", "+16bit-mode", "+32bit-mode", "-64bit", "-64bit-mode"])
        }
        Architecture::AArch64 => (AArch64::CATALOG, include_str!("aarch64.txt"), &["+all"]),
        Architecture::Wasm => (Wasm::CATALOG, include_str!("wasm32.txt"), &[]),
        Architecture::Hexagon | Architecture::HexagonMusl => (Hexagon::CATALOG, include_str!("hexagon.txt"), &[]),
    };
    Names { catalog, real, other_abis }
}

/// Refuses `changes`, such as `+a,-b`, if they ask for another ABI.
pub fn check_abi(architecture: Architecture, changes: &str) -> Result<()> {
    let other_abis = names(architecture).other_abis;
    match changes.split(',').find(|change| other_abis.contains(change)) {
        Some(change) => bail!("the feature `{change}` changes the ABI, and is not supported"),
        None => Ok(()),
    }
}

/// Refuses `changes` if they name a feature that does not exist. A text's own may come from a later LLVM, so this is
/// for the command line.
pub fn check_spelling(architecture: Architecture, changes: &str) -> Result<()> {
    let Names { catalog, real, .. } = names(architecture);
    let own = catalog.features.iter().flat_map(|(names, ..)| names.split(' '));
    let is_known = |name: &str| real.split_whitespace().chain(own.clone()).any(|known| known == name);
    // The target itself checks the sign, and which registers it has.
    for name in changes.split(',').filter_map(|change| change.strip_prefix(['+', '-'])) {
        ensure!(
            !name.contains('*') && is_known(name) || name.starts_with("reserve-") && is_known("reserve-*"),
            "`{name:.100}` is not a feature of {}; `dagling targets` lists those that matter",
            architecture.usual_triple()
        );
    }
    Ok(())
}

/// Says in an error what was asked for.
pub fn request(cpu: &str, changes: &str) -> String {
    let changes = changes.trim_matches(',');
    let processor = (!cpu.is_empty()).then(|| format!("processor `{cpu:.100}`"));
    let features = (!changes.is_empty()).then(|| format!("features `{changes:.200}`"));
    let parts: Vec<_> = processor.into_iter().chain(features).collect();
    format!("{} (see `dagling targets`)", parts.join(" with "))
}

/// What `dagling targets` prints.
pub fn listing() -> impl Display {
    fmt::from_fn(|f| {
        let alike = |one: &Architecture, other: &Architecture| names(*one).real == names(*other).real;
        for family in Architecture::ALL.chunk_by(alike) {
            let Names { catalog, other_abis, .. } = names(family[0]);
            let native = (family[0] == Architecture::X86 && cfg!(target_arch = "x86_64")).then_some("native");
            writeln!(f, "{}", family.iter().map(|each| each.usual_triple()).collect::<Vec<_>>().join(", "))?;
            paragraph(f, "CPUs", catalog.processors.iter().map(|(names, _)| *names).chain(native))?;
            paragraph(f, "Features", catalog.features.iter().map(|(names, ..)| *names))?;
            paragraph(f, "Refused", other_abis.iter().copied().chain([catalog.refused.0]))?;
            writeln!(f)?;
        }
        writeln!(
            f,
            "The first CPU is the default, and `*` stands for any ending. LLVM's other features are accepted and"
        )?;
        writeln!(f, "change nothing, but a target that does not list one of these refuses it:\n  {BINDING}")
    })
}

fn paragraph<'l>(f: &mut fmt::Formatter<'_>, title: &str, lists: impl Iterator<Item = &'l str>) -> fmt::Result {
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
