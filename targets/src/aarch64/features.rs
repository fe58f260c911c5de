//! Processors and their features.

use dagling_core::target::features::{Catalog, UNSUPPORTED, reservations};
use dagling_core::{Error, Phase, Profile, fault};

pub const LSE: u32 = 1;
pub const OUTLINE_ATOMICS: u32 = 1 << 1;
pub const STRICT_ALIGN: u32 = 1 << 2;
pub const FLOAT_UNIT: u32 = 1 << 3;
const NEON: u32 = 1 << 4;
/// The profile lets operations on integers borrow vector registers.
pub const IMPLICIT_NEON: u32 = 1 << 5;
/// An early Cortex-A53 may miscompute a 64-bit multiply-accumulate that comes right after an
/// access.
pub const ERRATUM_835769: u32 = 1 << 6;
pub const BASELINE: u32 = FLOAT_UNIT | NEON | IMPLICIT_NEON;

const CATALOG: Catalog = Catalog {
    processors: &[
        (
            "generic apple-a7 apple-a8 apple-a9 apple-a10 cortex-a34 cortex-a35 cortex-a53 cortex-a57 cortex-a72 \
             cortex-a73 cyclone exynos-m3 falkor kryo thunderx thunderxt81 thunderxt83 thunderxt88",
            0,
        ),
        (
            "a64fx ampere1 ampere1a ampere1b ampere1c apple-a11 apple-a12 apple-a13 apple-a14 apple-a15 apple-a16 \
             apple-a17 apple-a18 apple-a19 apple-m1 apple-m2 apple-m3 apple-m4 apple-m5 apple-s4 apple-s5 apple-s6 \
             apple-s7 apple-s8 apple-s9 apple-s10 c1-nano c1-premium c1-pro c1-ultra carmel cobalt-100 cortex-a55 \
             cortex-a65 cortex-a65ae cortex-a75 cortex-a76 cortex-a76ae cortex-a77 cortex-a78 cortex-a78ae \
             cortex-a78c cortex-a320 cortex-a510 cortex-a520 cortex-a520ae cortex-a710 cortex-a715 cortex-a720 \
             cortex-a720ae cortex-a725 cortex-r82 cortex-r82ae cortex-x1 cortex-x1c cortex-x2 cortex-x3 cortex-x4 \
             cortex-x925 exynos-m4 exynos-m5 fujitsu-monaka gb10 grace neoverse-512tvb neoverse-e1 neoverse-n1 \
             neoverse-n2 neoverse-n3 neoverse-v1 neoverse-v2 neoverse-v3 neoverse-v3ae olympus oryon-1 saphira \
             thunderx2t99 thunderx3t110 tsv110",
            LSE,
        ),
    ],
    unknown_processor: fault!(Unsupported, "the processor is not a known AArch64 one"),
    features: &[
        ("fp-armv8", FLOAT_UNIT, 0),
        ("neon", NEON, FLOAT_UNIT),
        ("lse", LSE, 0),
        ("outline-atomics", OUTLINE_ATOMICS, 0),
        ("strict-align", STRICT_ALIGN, 0),
        ("fix-cortex-a53-835769", ERRATUM_835769, 0),
        ("v8.* v9*", 0, LSE),
        ("reserve-*", 0, 0),
    ],
    refused: ("+execute-only +call-saved-* +tpidr*", UNSUPPORTED),
};

/// The processor's features, and what `changes` ask of the profile.
pub fn parse(cpu: &str, changes: &str) -> Result<(u32, Profile), Error> {
    let features = CATALOG.change(CATALOG.parse(cpu, "")? | BASELINE, changes)?;
    if features & (FLOAT_UNIT | NEON) == FLOAT_UNIT {
        return Err(
            fault!(Unsupported, "`-neon` is supported only with `-fp-armv8`").during(Phase::Build),
        );
    }
    let floats = if features & FLOAT_UNIT == 0 {
        Profile::GENERAL_REGISTERS
    } else {
        Profile::NONE
    };
    Ok((
        features,
        floats | reservations(changes, &super::registers::FILE)?,
    ))
}

#[doc(hidden)]
impl super::AArch64 {
    /// Unstable.
    pub const CATALOG: &Catalog = &CATALOG;
}

#[cfg(dagling_host = "aarch64")]
impl super::AArch64 {
    /// With no operating system, the MMU may be off, and then an unaligned access faults.
    pub(crate) const HOST: Self = Self::of(
        BASELINE
            | host_features!("lse" => LSE)
            | if cfg!(target_os = "none") {
                STRICT_ALIGN
            } else {
                0
            },
        crate::shared::HOST_PROFILE,
    );
}
