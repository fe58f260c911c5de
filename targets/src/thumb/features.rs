//! Processors, their extensions, and the two ABIs.

use dagling_core::target::features::{Catalog, UNSUPPORTED};
use dagling_core::{Error, Phase, fault};

// Rules can only name the low sixteen bits.
pub const DSP: u32 = 1;
/// There is an FPU.
pub const SINGLE: u32 = 1 << 1;
pub const DOUBLE: u32 = 1 << 2;
/// It has fused multiply-add, as that of every Cortex-M does.
pub const FUSED: u32 = 1 << 3;
/// FPv5 adds rounding to integers, minimum and maximum.
pub const ROUNDING: u32 = 1 << 4;
pub const HARD_ABI: u32 = 1 << 5;
pub const STRICT_ALIGN: u32 = 1 << 6;
pub const EXECUTE_ONLY: u32 = 1 << 7;
pub const LONG_CALLS: u32 = 1 << 8;
/// No vector instruction is used, but other compilers would pass vectors in MVE's registers.
pub const VECTORS: u32 = 1 << 9;
pub(super) const FLOAT_REGISTERS: u32 = 1 << 10;
/// The FPU is not to be used.
const SOFT_FLOAT: u32 = 1 << 11;
pub const V8: u32 = 1 << 12;
const V8_1: u32 = 1 << 13;
/// Armv6-M or Armv8-M Baseline, which lack most instructions of 32 bits.
const THUMB_1: u32 = 1 << 14;
/// The runtime has the `__sync_` routines for 64 bits, as that of Linux does.
pub const SYNC_ROUTINES: u32 = 1 << 15;

const FPU: u32 = FLOAT_REGISTERS | SINGLE;
pub const FPV4: u32 = FPU | FUSED;
pub const FPV5: u32 = FPV4 | ROUNDING;

/// The bits above, of one processor and its ABI.
#[derive(Clone, Copy)]
pub struct Features(pub u32);

impl Features {
    /// Whether any of `features` is on.
    #[inline(always)]
    pub const fn has(self, features: u32) -> bool {
        self.0 & features != 0
    }

    pub const fn without_floats(self) -> Self {
        Self(self.0 & !(FPV5 | DOUBLE | VECTORS | HARD_ABI))
    }

    /// The same without what cannot be used, if the target serves such a processor.
    pub fn checked(self) -> Result<Self, Error> {
        let has_fpu = self.has(SINGLE) && !self.has(SOFT_FLOAT);
        let fault = if self.has(THUMB_1) {
            fault!(
                Unsupported,
                "Armv6-M and Armv8-M Baseline are not supported"
            )
        } else if self.has(HARD_ABI) && !has_fpu {
            fault!(Invalid, "the hard-float ABI needs an FPU")
        } else {
            return Ok(if has_fpu { self } else { self.without_floats() });
        };
        Err(fault.during(Phase::Build))
    }
}

const FEATURES: &[(&str, u32, u32)] = &[
    ("armv6-m armv6s-m armv8-m.base", THUMB_1, 0),
    ("armv7e-m", 0, DSP),
    // LLVM's `v8m` is only the baseline, all of which Armv7-M has.
    ("v8m.main", V8, 0),
    ("v8.1m.main", V8_1, V8),
    ("armv8-m.main", 0, V8),
    ("armv8.1-m.main", 0, V8 | V8_1),
    ("dsp", DSP, 0),
    ("fpregs", FLOAT_REGISTERS, 0),
    ("vfp2sp", SINGLE, FLOAT_REGISTERS),
    ("vfp4d16sp", FUSED, FPU),
    ("fp-armv8d16sp", ROUNDING, FPV4),
    ("fp64", DOUBLE, 0),
    ("vfp3sp vfp3d16sp", 0, FPU),
    ("vfp2 vfp3 vfp3d16", 0, FPU | DOUBLE),
    ("vfp4sp", 0, FPV4),
    ("vfp4 vfp4d16", 0, FPV4 | DOUBLE),
    ("fp-armv8sp", 0, FPV5),
    ("fp-armv8 fp-armv8d16", 0, FPV5 | DOUBLE),
    ("mve", VECTORS, DSP | FLOAT_REGISTERS),
    ("mve.fp", 0, VECTORS | DSP | FPV5),
    ("soft-float", SOFT_FLOAT, 0),
    ("hard-float-abi", HARD_ABI, 0),
    ("strict-align", STRICT_ALIGN, 0),
    ("execute-only", EXECUTE_ONLY, 0),
    ("long-calls", LONG_CALLS, 0),
    ("sync-routines", SYNC_ROUTINES, 0),
    ("reserve-*", 0, 0),
];

/// What the command asks, to describe an object. Unstable.
#[doc(hidden)]
impl super::Thumb {
    pub const CATALOG: &Catalog = &Catalog {
        processors: &[
            ("generic cortex-m3 sc300", 0),
            ("cortex-m4", DSP | FPV4),
            ("cortex-m7", DSP | FPV5 | DOUBLE),
            ("cortex-m33 cortex-m35p star-mc1", V8 | DSP | FPV5),
            (
                "cortex-m52 cortex-m55 cortex-m85",
                V8 | V8_1 | DSP | FPV5 | DOUBLE | VECTORS,
            ),
            (
                "cortex-m0 cortex-m0plus cortex-m1 cortex-m23 sc000",
                THUMB_1,
            ),
        ],
        unknown_processor: fault!(Unsupported, "the processor is not a known Cortex-M"),
        features: FEATURES,
        refused: (
            "-thumb-mode +neon +no-movt +aapcs-frame-chain* +read-tp-*",
            UNSUPPORTED,
        ),
    };

    /// Whether `features`, the bits of a target's legality, have the one that `-mattr` calls `name`.
    pub fn has_feature(features: u32, name: &str) -> bool {
        let mut known = FEATURES.iter();
        known.any(|&(each, bit, _)| each == name && features & bit != 0)
    }
}
