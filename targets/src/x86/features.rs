//! Processors and their features.

use dagling_core::target::features::{Catalog, UNSUPPORTED, reservations};
use dagling_core::{Error, Phase, Profile, fault};

pub const SSSE3: u32 = 1;
pub const SSE41: u32 = 1 << 1;
pub const SSE42: u32 = 1 << 2;
pub const AVX: u32 = 1 << 3;
pub const AVX2: u32 = 1 << 4;
pub const FMA: u32 = 1 << 5;
pub const F16C: u32 = 1 << 6;
pub const POPCNT: u32 = 1 << 7;
pub const LZCNT: u32 = 1 << 8;
pub const BMI: u32 = 1 << 9;
pub const BMI2: u32 = 1 << 10;
pub const CX16: u32 = 1 << 11;
/// No instruction needs it, but it changes how long vectors are passed.
pub const AVX512: u32 = 1 << 12;
pub const SSE2: u32 = 1 << 13;
/// The profile has a retpoline of either kind.
pub const THUNKS: u32 = 1 << 14;
// Rules see only the bits up to here.
const SSE3: u32 = 1 << 16;
const SSE: u32 = 1 << 17;
pub const X87: u32 = 1 << 18;
/// The profile has the large code model.
pub const FAR_SYMBOLS: u32 = 1 << 19;
const SOFT_FLOAT: u32 = 1 << 20;
const CALL_THUNKS: u32 = 1 << 21;
const JUMP_THUNKS: u32 = 1 << 22;
const EXTERNAL_THUNKS: u32 = 1 << 23;

const UP_TO_SSE2: u32 = SSE | SSE2;
pub const BASELINE: u32 = UP_TO_SSE2 | X87;
/// All that needs no other registers than the general ones.
pub const GENERAL_FEATURES: u32 = POPCNT | LZCNT | BMI | BMI2 | CX16;
const UP_TO_SSE42: u32 = UP_TO_SSE2 | SSE3 | SSSE3 | SSE41 | SSE42;
const UP_TO_AVX: u32 = UP_TO_SSE42 | AVX;
const LEVEL_2: u32 = UP_TO_SSE42 | POPCNT | CX16;
const LEVEL_3: u32 = LEVEL_2 | AVX | AVX2 | FMA | F16C | LZCNT | BMI | BMI2;

const FEATURES: &[(&str, u32, u32)] = &[
    ("x87", X87, 0),
    ("sse", SSE, 0),
    ("sse2", SSE2, SSE),
    ("sse3", SSE3, UP_TO_SSE2),
    ("ssse3", SSSE3, UP_TO_SSE2 | SSE3),
    ("sse4.1", SSE41, UP_TO_SSE2 | SSE3 | SSSE3),
    ("sse4.2", SSE42, UP_TO_SSE42 & !SSE42),
    ("avx", AVX, UP_TO_SSE42),
    ("avx2", AVX2, UP_TO_AVX),
    ("fma", FMA, UP_TO_AVX),
    ("f16c", F16C, UP_TO_AVX),
    ("popcnt", POPCNT, 0),
    ("lzcnt", LZCNT, 0),
    ("bmi", BMI, 0),
    ("bmi2", BMI2, 0),
    ("cx16", CX16, 0),
    ("avx512f", AVX512, UP_TO_AVX | AVX2 | FMA | F16C),
    ("avx512* avx10*", 0, AVX512 | UP_TO_AVX | AVX2 | FMA | F16C),
    ("soft-float", SOFT_FLOAT, 0),
    ("retpoline", CALL_THUNKS | JUMP_THUNKS, 0),
    ("retpoline-indirect-calls", CALL_THUNKS, 0),
    ("retpoline-indirect-branches", JUMP_THUNKS, 0),
    ("retpoline-external-thunk", EXTERNAL_THUNKS, 0),
    ("reserve-*", 0, 0),
];

const PROCESSORS: &[(&str, u32)] = &[
    (
        "generic x86-64 k8 opteron athlon64 athlon-fx k8-sse3 opteron-sse3 athlon64-sse3",
        0,
    ),
    ("nocona", CX16),
    ("amdfam10 barcelona", CX16 | POPCNT | LZCNT),
    ("btver1", SSSE3 | CX16 | POPCNT | LZCNT),
    ("core2 bonnell atom", SSSE3 | CX16),
    ("penryn", SSSE3 | SSE41 | CX16),
    (
        "x86-64-v2 nehalem corei7 westmere silvermont slm goldmont goldmont-plus tremont",
        LEVEL_2,
    ),
    ("sandybridge corei7-avx", LEVEL_2 | AVX),
    ("ivybridge core-avx-i", LEVEL_2 | AVX | F16C),
    ("bdver1", LEVEL_2 | AVX | LZCNT),
    ("btver2", LEVEL_2 | AVX | LZCNT | F16C | BMI),
    ("bdver2 bdver3", LEVEL_3 & !(AVX2 | BMI2)),
    (
        "x86-64-v3 haswell core-avx2 broadwell skylake alderlake raptorlake meteorlake gracemont arrowlake arrowlake-s \
         lunarlake pantherlake wildcatlake sierraforest grandridge clearwaterforest bdver4 znver1 znver2 znver3",
        LEVEL_3,
    ),
    (
        "x86-64-v4 knl knm skylake-avx512 skx cascadelake cooperlake cannonlake icelake-client icelake-server \
         rocketlake tigerlake sapphirerapids emeraldrapids graniterapids graniterapids-d diamondrapids novalake \
         znver4 znver5",
        LEVEL_3 | AVX512,
    ),
];

const CATALOG: Catalog = Catalog {
    processors: PROCESSORS,
    unknown_processor: fault!(Unsupported, "the processor is not a known x86-64 one"),
    features: FEATURES,
    refused: ("", UNSUPPORTED),
};

/// The processor's features, and what `changes` ask of the profile.
pub fn parse(cpu: &str, changes: &str) -> Result<(u32, Profile), Error> {
    let features = CATALOG.change(CATALOG.parse(cpu, "")? | BASELINE, changes)?;
    let is_soft = features & SOFT_FLOAT != 0 || features & (SSE | X87) == 0;
    if !is_soft && features & UP_TO_SSE2 == SSE {
        return Err(fault!(
            Unsupported,
            "`-sse2` is supported only with `-sse` or `+soft-float`"
        )
        .during(Phase::Build));
    }
    let floats = if is_soft {
        Profile::GENERAL_REGISTERS
    } else {
        Profile::NONE
    };
    let thunks = match features {
        _ if features & EXTERNAL_THUNKS != 0 => Profile::EXTERNAL_RETPOLINE,
        _ if features & (CALL_THUNKS | JUMP_THUNKS) != 0 => Profile::RETPOLINE,
        _ => Profile::NONE,
    };
    Ok((
        features,
        floats | thunks | reservations(changes, &super::registers::FILE)?,
    ))
}

#[doc(hidden)]
impl super::X86 {
    /// Unstable.
    pub const CATALOG: &Catalog = &CATALOG;
}

#[cfg(dagling_host = "x86")]
impl super::X86 {
    pub(crate) const HOST: Self = Self::of(
        BASELINE
            | host_features! {
                "sse3" => SSE3, "ssse3" => SSSE3, "sse4.1" => SSE41, "sse4.2" => SSE42,
                "avx" => AVX, "avx2" => AVX2, "avx512f" => AVX512, "fma" => FMA, "f16c" => F16C,
                "popcnt" => POPCNT, "lzcnt" => LZCNT, "bmi1" => BMI, "bmi2" => BMI2,
                "cmpxchg16b" => CX16,
            },
        crate::shared::HOST_PROFILE,
    );
}
