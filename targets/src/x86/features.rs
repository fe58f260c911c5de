//! Processors and their features.

use dagling_core::fault;
use dagling_core::features::Catalog;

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
const SSE3: u32 = 1 << 13;

const UP_TO_SSE42: u32 = SSE3 | SSSE3 | SSE41 | SSE42;
const UP_TO_AVX: u32 = UP_TO_SSE42 | AVX;
const LEVEL_2: u32 = UP_TO_SSE42 | POPCNT | CX16;
const LEVEL_3: u32 = LEVEL_2 | AVX | AVX2 | FMA | F16C | LZCNT | BMI | BMI2;

const FEATURES: &[(&str, u32, u32)] = &[
    ("sse3", SSE3, 0),
    ("ssse3", SSSE3, SSE3),
    ("sse4.1", SSE41, SSE3 | SSSE3),
    ("sse4.2", SSE42, SSE3 | SSSE3 | SSE41),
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
];

const REFUSED: &str = "-sse -sse2 -x87 +soft-float +retpoline +retpoline-indirect-calls +retpoline-indirect-branches \
    +retpoline-external-thunk +lvi-cfi +lvi-load-hardening +seses +harden-sls-* +reserve-*";

const PROCESSORS: &[(&str, u32)] = &[
    ("generic x86-64 k8 opteron athlon64 athlon-fx k8-sse3 opteron-sse3 athlon64-sse3", 0),
    ("nocona", CX16),
    ("amdfam10 barcelona", CX16 | POPCNT | LZCNT),
    ("btver1", SSSE3 | CX16 | POPCNT | LZCNT),
    ("core2 bonnell atom", SSSE3 | CX16),
    ("penryn", SSSE3 | SSE41 | CX16),
    ("x86-64-v2 nehalem corei7 westmere silvermont slm goldmont goldmont-plus tremont", LEVEL_2),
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

pub const CATALOG: Catalog = Catalog {
    processors: PROCESSORS,
    unknown_processor: fault!(Unsupported, "the processor is not a known x86-64 one"),
    features: FEATURES,
    refused: (
        REFUSED,
        fault!(
            Unsupported,
            "x86-64 without SSE2 or x87, or with soft floats, reserved registers or speculation hardening, is not supported"
        ),
    ),
};
