//! Processors, their extensions, and the ABIs.

use dagling_core::target::features::{Catalog, UNSUPPORTED, reservations};
use dagling_core::{Error, Phase, Profile, Type, fault};

// Rules can only name the low sixteen bits.
pub const RV32: u32 = 1;
pub const RV64: u32 = 1 << 1;
/// Zmmul, which is half of M.
pub const MULTIPLY: u32 = 1 << 2;
pub const DIVIDE: u32 = 1 << 3;
pub const ATOMICS: u32 = 1 << 4;
pub const SINGLE: u32 = 1 << 5;
pub const DOUBLE: u32 = 1 << 6;
pub const ZBA: u32 = 1 << 7;
pub const ZBB: u32 = 1 << 8;
pub const ZBS: u32 = 1 << 9;
pub const ZICOND: u32 = 1 << 10;
pub const COMPRESSED: u32 = 1 << 11;
pub const ZIFENCEI: u32 = 1 << 12;
/// E: there are only sixteen general registers.
pub const EMBEDDED: u32 = 1 << 13;
pub const UNALIGNED: u32 = 1 << 14;
/// Plain loads and stores are atomic with respect to the runtime's updates, even without A.
pub const FORCED_ATOMICS: u32 = 1 << 15;
/// No vector instruction is used, but other compilers would pass vectors in their registers.
pub const VECTORS: u32 = 1 << 16;

/// Exactly one of these four is set, unless the ABI is soft and was not asked for by name.
const SOFT_ABI: u32 = 1 << 17;
pub const SINGLE_ABI: u32 = 1 << 18;
pub const DOUBLE_ABI: u32 = 1 << 19;
pub const EMBEDDED_ABI: u32 = 1 << 20;
const ABIS: u32 = SOFT_ABI | SINGLE_ABI | DOUBLE_ABI | EMBEDDED_ABI;
/// The ABI was asked for, and does not just follow from the extensions.
const NAMED_ABI: u32 = 1 << 21;

const M: u32 = MULTIPLY | DIVIDE;
const B: u32 = ZBA | ZBB | ZBS;
const FLOATS: u32 = SINGLE | DOUBLE;
pub const IMAC: u32 = M | ATOMICS | COMPRESSED;
pub const GC: u32 = IMAC | FLOATS | ZIFENCEI;

/// The bits above, of one processor and its ABI.
#[derive(Clone, Copy)]
pub struct Features(pub u32);

impl Features {
    /// Whether any of `features` is on.
    #[inline(always)]
    pub const fn has(self, features: u32) -> bool {
        self.0 & features != 0
    }

    #[inline(always)]
    pub const fn is_64_bit(self) -> bool {
        self.has(RV64)
    }

    /// The size of a general register, which the specification calls XLEN.
    #[inline]
    pub const fn word_bytes(self) -> u32 {
        if self.is_64_bit() { 8 } else { 4 }
    }

    pub const fn word(self) -> Type {
        if self.is_64_bit() {
            Type::I64
        } else {
            Type::I32
        }
    }

    /// The size of the widest float that travels in a float register, and that a call preserves.
    pub const fn float_abi_bytes(self) -> u32 {
        match self.0 & (SINGLE_ABI | DOUBLE_ABI) {
            0 => 0,
            SINGLE_ABI => 4,
            _ => 8,
        }
    }

    /// The same, with the ABI that uses the most registers unless it has one.
    pub const fn with_usual_abi(self) -> Self {
        Self(
            self.0
                | match self {
                    _ if self.has(ABIS) => 0,
                    _ if self.has(EMBEDDED) => EMBEDDED_ABI,
                    _ if self.has(DOUBLE) => DOUBLE_ABI,
                    _ if self.has(SINGLE) => SINGLE_ABI,
                    _ => 0,
                },
        )
    }

    pub fn without_floats(self) -> Result<Self, Error> {
        let dropped = if self.has(NAMED_ABI) {
            FLOATS
        } else {
            FLOATS | SINGLE_ABI | DOUBLE_ABI
        };
        Self(self.0 & !dropped).checked()
    }

    fn checked(self) -> Result<Self, Error> {
        let is_unsuitable = (self.0 & ABIS).count_ones() > 1
            || self.has(SINGLE_ABI) && !self.has(SINGLE)
            || self.has(DOUBLE_ABI) && !self.has(DOUBLE)
            || self.has(EMBEDDED_ABI) && self.has(DOUBLE)
            || self.has(EMBEDDED) && !self.has(EMBEDDED_ABI);
        if is_unsuitable {
            return Err(
                fault!(Invalid, "the ABI does not suit the processor's extensions")
                    .during(Phase::Build),
            );
        }
        Ok(self)
    }
}

const RV32_CATALOG: Catalog = Catalog {
    processors: &[
        ("generic-rv32 generic", 0),
        ("rocket-rv32", ZIFENCEI),
        ("syntacore-scr1-base", COMPRESSED | ZIFENCEI),
        (
            "sifive-e20 syntacore-scr1-max syntacore-scr3-rv32",
            M | COMPRESSED | ZIFENCEI,
        ),
        ("sifive-e21 sifive-e31", IMAC | ZIFENCEI),
        ("sifive-e24 sifive-e34 sifive-e76", IMAC | SINGLE | ZIFENCEI),
        ("rp2350-hazard3", IMAC | B | ZIFENCEI),
        ("syntacore-scr4-rv32", GC & !ATOMICS),
        ("andes-a25 andes-a45 andes-n45 syntacore-scr5-rv32", GC),
    ],
    unknown_processor: fault!(Unsupported, "the processor is not a known RV32 one"),
    features: FEATURES,
    refused: ("+64bit +lp64*", UNSUPPORTED),
};

const RV64_CATALOG: Catalog = Catalog {
    processors: &[
        ("generic-rv64 generic", 0),
        ("rocket-rv64", ZIFENCEI),
        ("sifive-s21 sifive-s51 syntacore-scr3-rv64", IMAC | ZIFENCEI),
        (
            "andes-ax25 andes-ax45 andes-nx45 sifive-s54 sifive-s76 sifive-u54 sifive-u74 syntacore-scr4-rv64 \
             syntacore-scr5-rv64",
            GC,
        ),
        ("mips-p8700 sifive-p550", GC | ZBA | ZBB),
        ("sifive-x280", GC | ZBA | ZBB | VECTORS),
        ("veyron-v1 xiangshan-nanhu", GC | B),
        ("sifive-p450", GC | B | UNALIGNED),
        ("sifive-p470 sifive-p670", GC | B | UNALIGNED | VECTORS),
        (
            "sifive-p870 spacemit-x60 tt-ascalon-d8",
            GC | B | ZICOND | UNALIGNED | VECTORS,
        ),
    ],
    unknown_processor: fault!(Unsupported, "the processor is not a known RV64 one"),
    features: FEATURES,
    refused: ("+32bit +e +ilp32* +lp64e +lp64q", UNSUPPORTED),
};

const FEATURES: &[(&str, u32, u32)] = &[
    ("e", EMBEDDED, 0),
    ("m", DIVIDE, MULTIPLY),
    ("zmmul", MULTIPLY, 0),
    ("a", ATOMICS, 0),
    ("f", SINGLE, 0),
    ("d", DOUBLE, SINGLE),
    ("c", COMPRESSED, 0),
    ("b", 0, B),
    ("zba", ZBA, 0),
    ("zbb", ZBB, 0),
    ("zbs", ZBS, 0),
    ("zicond", ZICOND, 0),
    ("zifencei", ZIFENCEI, 0),
    ("zve32x", VECTORS, 0),
    ("zve64x", 0, VECTORS),
    ("zve32f zve64f", 0, VECTORS | SINGLE),
    ("v zve64d", 0, VECTORS | FLOATS),
    ("rva20* rva22* rvb23*", 0, GC & !ZIFENCEI),
    ("rva23*", 0, GC & !ZIFENCEI | B | ZICOND | VECTORS),
    ("unaligned-scalar-mem", UNALIGNED, 0),
    ("forced-atomics", FORCED_ATOMICS, 0),
    ("ilp32 lp64", 0, SOFT_ABI | NAMED_ABI),
    ("ilp32f lp64f", 0, SINGLE_ABI | NAMED_ABI),
    ("ilp32d lp64d", 0, DOUBLE_ABI | NAMED_ABI),
    ("ilp32e", 0, EMBEDDED_ABI | NAMED_ABI),
    ("reserve-*", 0, 0),
];

/// The features of a processor of `width`, and what `changes` ask of the profile.
pub fn parse(
    catalog: &Catalog,
    width: u32,
    cpu: &str,
    changes: &str,
) -> Result<(Features, Profile), Error> {
    let features = Features(catalog.parse(cpu, changes)? | width)
        .with_usual_abi()
        .checked()?;
    Ok((
        features,
        reservations(changes, super::registers::file(features))?,
    ))
}

/// What an object says of its code. `features` are the bits of a target's legality, or the union of
/// those of several with one ABI. Unstable.
#[doc(hidden)]
impl super::RiscV {
    pub const RV32_CATALOG: &Catalog = &RV32_CATALOG;
    pub const RV64_CATALOG: &Catalog = &RV64_CATALOG;

    /// The names of the ABIs.
    pub const ABIS: [&str; 7] = [
        "ilp32", "ilp32f", "ilp32d", "ilp32e", "lp64", "lp64f", "lp64d",
    ];

    pub fn abi_name(features: u32) -> &'static str {
        let features = Features(features);
        let variant = if features.has(EMBEDDED_ABI) {
            3
        } else {
            features.float_abi_bytes() as usize / 4
        };
        Self::ABIS[4 * usize::from(features.is_64_bit()) + variant]
    }

    /// Whether `features` have the one that `-mattr` calls `name`.
    pub fn has_feature(features: u32, name: &str) -> bool {
        let mut known = FEATURES.iter();
        known.any(|&(each, bit, _)| each == name && features & bit != 0)
    }
}

#[cfg(dagling_host = "riscv")]
impl super::RiscV {
    /// Stable Rust does not tell of E, F and D, so they follow from the ABI.
    pub(crate) const HOST: Self = {
        let width = if cfg!(target_arch = "riscv64") {
            RV64
        } else {
            RV32
        };
        let extensions = host_features! {
            "m" => M, "a" => ATOMICS, "c" => COMPRESSED,
            "zba" => ZBA, "zbb" => ZBB, "zbs" => ZBS, "zicond" => ZICOND,
        };
        // An operating system may move a thread to a processor that `fence.i` did not reach.
        let fence = if cfg!(target_os = "none") {
            host_features!("zifencei" => ZIFENCEI)
        } else {
            0
        };
        let registers = match () {
            () if cfg!(target_abi = "ilp32e") => EMBEDDED,
            () if cfg!(dagling_host_floats = "double") => FLOATS,
            () if cfg!(dagling_host_floats = "single") => SINGLE,
            () => 0,
        };
        Self::of(
            Features(width | extensions | fence | registers).with_usual_abi(),
            Profile::NONE,
        )
    };
}
