//! The extensions that only intrinsics use.

pub const SSE3: u32 = 1;
pub const CRC32: u32 = 1 << 1;
pub const AES: u32 = 1 << 2;
pub const PCLMUL: u32 = 1 << 3;
pub const SHA: u32 = 1 << 4;
pub const XSAVE: u32 = 1 << 5;
pub const XSAVEOPT: u32 = 1 << 6;
pub const XSAVEC: u32 = 1 << 7;
pub const XSAVES: u32 = 1 << 8;
pub const RDRND: u32 = 1 << 9;
pub const RDSEED: u32 = 1 << 10;
pub const FSGSBASE: u32 = 1 << 11;
pub const CLFLUSHOPT: u32 = 1 << 12;
pub const CLWB: u32 = 1 << 13;
pub const RDPID: u32 = 1 << 14;

const NEHALEM: u32 = SSE3 | CRC32;
const SANDY_BRIDGE: u32 = NEHALEM | PCLMUL | XSAVE | XSAVEOPT;
const IVY_BRIDGE: u32 = SANDY_BRIDGE | RDRND | FSGSBASE;
const SKYLAKE: u32 = IVY_BRIDGE | RDSEED | AES | XSAVEC | XSAVES | CLFLUSHOPT;

const PROCESSORS: &[(&str, u32)] = &[
    ("generic x86-64", 0),
    ("x86-64-v2 nehalem corei7", NEHALEM),
    ("x86-64-v3 x86-64-v4", NEHALEM | XSAVE),
    (
        "k8-sse3 opteron-sse3 athlon64-sse3 nocona amdfam10 barcelona btver1 core2 bonnell atom penryn",
        SSE3,
    ),
    ("westmere", NEHALEM | PCLMUL),
    ("silvermont slm", NEHALEM | PCLMUL | RDRND),
    ("sandybridge corei7-avx", SANDY_BRIDGE),
    ("ivybridge core-avx-i haswell core-avx2", IVY_BRIDGE),
    ("broadwell", IVY_BRIDGE | RDSEED),
    ("knl knm", IVY_BRIDGE | RDSEED | AES),
    ("bdver1 bdver2", NEHALEM | PCLMUL | XSAVE | AES),
    ("btver2", SANDY_BRIDGE | AES),
    ("bdver3", SANDY_BRIDGE | AES | FSGSBASE),
    ("bdver4", IVY_BRIDGE | AES),
    ("skylake", SKYLAKE),
    ("skylake-avx512 skx cascadelake cooperlake", SKYLAKE | CLWB),
    ("goldmont cannonlake znver1", SKYLAKE | SHA),
    (
        "goldmont-plus icelake-client rocketlake",
        SKYLAKE | SHA | RDPID,
    ),
    (
        "tremont alderlake raptorlake meteorlake gracemont arrowlake* lunarlake pantherlake wildcatlake sierraforest \
         grandridge clearwaterforest icelake-server tigerlake sapphirerapids emeraldrapids graniterapids* \
         diamondrapids novalake znver*",
        SKYLAKE | SHA | RDPID | CLWB,
    ),
];

const FEATURES: &[(&str, u32, u32)] = &[
    ("sse3", SSE3, 0),
    ("ssse3 sse4.1 sse4a", 0, SSE3),
    ("sse4.2", 0, NEHALEM),
    ("avx* fma f16c", 0, NEHALEM | XSAVE),
    ("crc32", CRC32, 0),
    ("aes", AES, 0),
    ("vaes", 0, AES),
    ("pclmul", PCLMUL, 0),
    ("vpclmulqdq", 0, PCLMUL),
    ("sha", SHA, 0),
    ("xsave", XSAVE, 0),
    ("xsaveopt", XSAVEOPT, XSAVE),
    ("xsavec", XSAVEC, XSAVE),
    ("xsaves", XSAVES, XSAVE),
    ("rdrnd", RDRND, 0),
    ("rdseed", RDSEED, 0),
    ("fsgsbase", FSGSBASE, 0),
    ("clflushopt", CLFLUSHOPT, 0),
    ("clwb", CLWB, 0),
    ("rdpid", RDPID, 0),
];

pub fn parse(cpu: &str, changes: &str) -> u32 {
    crate::shared::extensions::parse(PROCESSORS, FEATURES, cpu, changes)
}
