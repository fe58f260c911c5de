//! Processors and their features.

use dagling_core::fault;
use dagling_core::features::Catalog;

pub const LSE: u32 = 1;
pub const OUTLINE_ATOMICS: u32 = 1 << 1;
pub const STRICT_ALIGN: u32 = 1 << 2;

pub const CATALOG: Catalog = Catalog {
    processors: &[
        ("generic cortex-a34 cortex-a35 cortex-a53 cortex-a57 cortex-a72 cortex-a73", 0),
        (
            "cortex-a55 cortex-a65 cortex-a75 cortex-a76 cortex-a77 cortex-a78 cortex-a510 cortex-a520 cortex-a710 \
             cortex-a715 cortex-a720 cortex-a725 cortex-r82 cortex-x1 cortex-x2 cortex-x3 cortex-x4 cortex-x925 \
             neoverse-e1 neoverse-n1 neoverse-n2 neoverse-n3 neoverse-v1 neoverse-v2 neoverse-v3 ampere1 a64fx grace \
             apple-m1 apple-m2 apple-m3 apple-m4",
            LSE,
        ),
    ],
    unknown_processor: fault!(Unsupported, "the processor is not a known AArch64 one"),
    features: &[
        ("lse", LSE, 0),
        ("outline-atomics", OUTLINE_ATOMICS, 0),
        ("strict-align", STRICT_ALIGN, 0),
        ("v8.* v9*", 0, LSE),
    ],
    refused: (
        "-neon -fp-armv8 +execute-only +harden-sls-* +reserve-x1 +reserve-x2* +reserve-x3 +reserve-x4 +reserve-x5 \
         +reserve-x6 +reserve-x7 +reserve-x9 +reserve-x10 +reserve-x11 +reserve-x12 +reserve-x13 +reserve-x14 +reserve-x15",
        fault!(
            Unsupported,
            "AArch64 without NEON, with execute-only code, with a reserved register but x18, or with speculation hardening is not supported"
        ),
    ),
};
