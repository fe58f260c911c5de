//! The extensions that only intrinsics use.

pub const ZBC: u32 = 1;
pub const ZBKB: u32 = 1 << 1;
const ZBKC: u32 = 1 << 2;
pub const ZBKX: u32 = 1 << 3;
/// Zbc or Zbkc, each of which has `clmul` and `clmulh`.
pub const CARRYLESS: u32 = 1 << 4;

const SCALAR_CRYPTOGRAPHY: u32 = ZBKB | ZBKC | ZBKX;

const PROCESSORS: &[(&str, u32)] = &[
    ("generic", 0),
    ("rp2350-hazard3", ZBKB),
    ("veyron-v1", ZBC),
    ("spacemit-x60", ZBC | ZBKC),
    ("xiangshan-nanhu", ZBC | SCALAR_CRYPTOGRAPHY),
];

const FEATURES: &[(&str, u32, u32)] = &[
    ("zbc", ZBC, 0),
    ("zbkb", ZBKB, 0),
    ("zbkc", ZBKC, 0),
    ("zbkx", ZBKX, 0),
    ("zk zkn zks", 0, SCALAR_CRYPTOGRAPHY),
];

pub fn parse(cpu: &str, changes: &str) -> u32 {
    let bits = crate::shared::extensions::parse(PROCESSORS, FEATURES, cpu, changes);
    bits | if bits & (ZBC | ZBKC) != 0 {
        CARRYLESS
    } else {
        0
    }
}

#[doc(hidden)]
impl super::RiscV {
    /// Whether `extensions`, the bits of a target's legality, have the one that `-mattr` calls `name`.
    /// Unstable.
    pub fn has_extension(extensions: u32, name: &str) -> bool {
        let mut known = FEATURES.iter();
        known.any(|&(each, bit, _)| each == name && extensions & bit != 0)
    }
}
