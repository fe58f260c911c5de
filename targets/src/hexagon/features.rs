//! Processors and their features.

use dagling_core::target::features::Catalog;
use dagling_core::{Error, Phase, fault};

pub const HVX: u32 = 1;
/// Vectors of 64 bytes, and of 128.
pub const SHORT_VECTORS: u32 = 1 << 1;
pub const LONG_VECTORS: u32 = 1 << 2;
/// HVX has floats in its own format, which is the default from v68, or in IEEE's.
const QFLOAT: u32 = 1 << 3;
const IEEE_FLOAT: u32 = 1 << 4;
/// No instruction of either is used, but with either, calls pass vectors of floats in HVX
/// registers.
pub const FLOAT_VECTORS: u32 = QFLOAT | IEEE_FLOAT;
/// HVX is older than v68, whatever the processor.
const EARLY_HVX: u32 = 1 << 5;
/// The ABI is that of `hexagon-unknown-linux-musl`.
pub const MUSL: u32 = 1 << 6;

const CATALOG: Catalog = Catalog {
    processors: &[
        ("generic hexagonv66 hexagonv67", 0),
        (
            "hexagonv68 hexagonv69 hexagonv71 hexagonv73 hexagonv75 hexagonv79 hexagonv81",
            QFLOAT,
        ),
    ],
    unknown_processor: fault!(
        Unsupported,
        "the processor is not a known Hexagon of v66 or later with four slots"
    ),
    features: &[
        ("hvx", HVX, 0),
        ("hvxv66 hvxv67", EARLY_HVX, HVX),
        ("hvxv68 hvxv69 hvxv7* hvxv8*", 0, HVX | QFLOAT),
        ("hvx-qfloat", QFLOAT, HVX),
        ("hvx-ieee-fp", IEEE_FLOAT, HVX),
        ("hvx-length128b", LONG_VECTORS, HVX),
        ("hvx-length64b", SHORT_VECTORS, HVX),
    ],
    refused: (
        "+reserved-r* +long-calls +tinycore",
        fault!(
            Unsupported,
            "Hexagon with reserved registers, long calls or three slots is not supported"
        ),
    ),
};

/// HVX has long vectors unless short ones are asked for.
pub fn parse(cpu: &str, changes: &str) -> Result<u32, Error> {
    let features = CATALOG.parse(cpu, changes)?;
    let features = if features & EARLY_HVX == 0 {
        features
    } else {
        features & !FLOAT_VECTORS
    };
    match (features & SHORT_VECTORS, features & LONG_VECTORS) {
        (0, 0) if features & HVX != 0 => Ok(features | LONG_VECTORS),
        (0, _) | (_, 0) => Ok(features),
        _ => Err(fault!(Invalid, "HVX vectors have one length").during(Phase::Build)),
    }
}

#[doc(hidden)]
impl super::Hexagon {
    /// Unstable.
    pub const CATALOG: &Catalog = &CATALOG;
}

#[cfg(dagling_host = "hexagon")]
impl super::Hexagon {
    /// Stable Rust does not tell whether there is HVX.
    pub(crate) const HOST: Self = Self::with(0, cfg!(target_env = "musl"));
}
