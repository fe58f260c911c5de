//! Processors and their features.

use dagling_core::features::Catalog;
use dagling_core::{Error, Phase, fault};

pub const HVX: u32 = 1;
/// Vectors of 64 bytes, and of 128.
pub const SHORT_VECTORS: u32 = 1 << 1;
pub const LONG_VECTORS: u32 = 1 << 2;

const CATALOG: Catalog = Catalog {
    processors: &[(
        "generic hexagonv66 hexagonv67 hexagonv68 hexagonv69 hexagonv71 hexagonv73 hexagonv75 hexagonv79 hexagonv81",
        0,
    )],
    unknown_processor: fault!(Unsupported, "the processor is not a known Hexagon of v66 or later with four slots"),
    features: &[
        ("hvx", HVX, 0),
        ("hvxv66 hvxv67 hvxv68 hvxv69 hvxv7* hvxv8*", 0, HVX),
        ("hvx-length128b", LONG_VECTORS, HVX),
        ("hvx-length64b", SHORT_VECTORS, HVX),
    ],
    refused: (
        "+reserved-r* +long-calls +tinycore +hvx-qfloat +hvx-ieee-fp",
        fault!(Unsupported, "Hexagon with reserved registers, long calls, three slots or HVX floats is not supported"),
    ),
};

/// HVX has long vectors unless short ones are asked for.
pub fn parse(cpu: &str, changes: &str) -> Result<u32, Error> {
    match CATALOG.parse(cpu, changes)? {
        HVX => Ok(HVX | LONG_VECTORS),
        features if features & SHORT_VECTORS == 0 || features & LONG_VECTORS == 0 => Ok(features),
        _ => Err(fault!(Invalid, "HVX vectors have one length").during(Phase::Build)),
    }
}
