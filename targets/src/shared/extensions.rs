//! Reads the extensions of a processor that only intrinsics use.

use dagling_core::target::features::{Catalog, UNSUPPORTED};

/// The bits of `cpu` after `changes`, by tables like those of a [`Catalog`]. The first processor is
/// the default. The target has checked the names, so one that is not listed here changes nothing.
pub fn parse(
    processors: &'static [(&'static str, u32)],
    features: &'static [(&'static str, u32, u32)],
    cpu: &str,
    changes: &str,
) -> u32 {
    let catalog = Catalog {
        processors,
        unknown_processor: UNSUPPORTED,
        features,
        refused: ("", UNSUPPORTED),
    };
    let apply = |bits, change| catalog.change(bits, change).unwrap_or(bits);
    let base = catalog.parse(cpu, "").unwrap_or(0);
    changes.split(',').fold(base, apply)
}
