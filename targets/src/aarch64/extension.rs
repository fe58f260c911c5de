//! The extensions that only intrinsics use.

pub const CRC: u32 = 1;
pub const AES: u32 = 1 << 1;
pub const SHA2: u32 = 1 << 2;

const CRYPTO: u32 = AES | SHA2;

const PROCESSORS: &[(&str, u32)] = &[
    ("generic", 0),
    ("apple-a7 apple-a8 apple-a9 cyclone", CRYPTO),
    (
        "c1-* cobalt-100 cortex-a320 cortex-a510 cortex-a520* cortex-a710 cortex-a715 cortex-a720* cortex-a725 \
         cortex-r82* cortex-x2 cortex-x3 cortex-x4 cortex-x925 neoverse-n2 neoverse-n3 neoverse-v2 neoverse-v3*",
        CRC,
    ),
    ("*", CRC | CRYPTO),
];

const FEATURES: &[(&str, u32, u32)] = &[
    ("crc", CRC, 0),
    ("v8.* v8r v9*", 0, CRC),
    ("aes", AES, 0),
    ("sha2", SHA2, 0),
    ("sha3", 0, SHA2),
    ("crypto", CRYPTO, 0),
];

pub fn parse(cpu: &str, changes: &str) -> u32 {
    crate::shared::extensions::parse(PROCESSORS, FEATURES, cpu, changes)
}
