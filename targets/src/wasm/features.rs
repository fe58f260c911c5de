//! Levels of WebAssembly and their features.

use dagling_core::fault;
use dagling_core::target::features::Catalog;

pub const SIGN_EXT: u32 = 1;
pub const NONTRAPPING_FPTOINT: u32 = 1 << 1;
/// The part of bulk memory that copies and fills memory.
pub const BULK_MEMORY_OPT: u32 = 1 << 2;
pub const BULK_MEMORY: u32 = BULK_MEMORY_OPT | 1 << 11;
const MULTIVALUE: u32 = 1 << 3;
/// Functions return several values, as in LLVM's `experimental-mv` ABI.
pub const MULTIVALUE_ABI: u32 = 1 << 4;
pub const TAIL_CALL: u32 = 1 << 5;
pub const ATOMICS: u32 = 1 << 6;
pub const REFERENCE_TYPES: u32 = 1 << 7;
pub const SIMD128: u32 = 1 << 8;
pub const RELAXED_SIMD: u32 = 1 << 9;
pub const MUTABLE_GLOBALS: u32 = 1 << 10;
/// Exceptions are caught with `try_table`, and not with the legacy `try`.
pub const EXNREF: u32 = 1 << 12;

const LIME1: u32 = SIGN_EXT | NONTRAPPING_FPTOINT | BULK_MEMORY_OPT | MULTIVALUE | MUTABLE_GLOBALS;
pub const GENERIC: u32 = LIME1 | BULK_MEMORY | REFERENCE_TYPES;

pub const CATALOG: Catalog = Catalog {
    processors: &[
        ("generic", GENERIC),
        ("mvp", 0),
        ("lime1", LIME1),
        (
            "bleeding-edge",
            GENERIC | TAIL_CALL | ATOMICS | SIMD128 | RELAXED_SIMD,
        ),
    ],
    unknown_processor: fault!(
        Unsupported,
        "the processor is not generic, mvp, lime1 or bleeding-edge"
    ),
    features: &[
        ("atomics", ATOMICS, 0),
        ("bulk-memory", BULK_MEMORY, 0),
        ("bulk-memory-opt", BULK_MEMORY_OPT, 0),
        ("exnref", EXNREF, REFERENCE_TYPES),
        ("multivalue", MULTIVALUE, 0),
        ("multivalue-abi", MULTIVALUE_ABI, MULTIVALUE),
        ("mutable-globals", MUTABLE_GLOBALS, 0),
        ("nontrapping-fptoint", NONTRAPPING_FPTOINT, 0),
        ("reference-types", REFERENCE_TYPES, 0),
        ("relaxed-simd", RELAXED_SIMD, SIMD128),
        ("sign-ext", SIGN_EXT, 0),
        ("simd128", SIMD128, 0),
        ("tail-call", TAIL_CALL, 0),
    ],
    refused: (
        "+fp16",
        fault!(
            Unsupported,
            "the `fp16` feature, which passes 16-bit floats differently, is not supported"
        ),
    ),
};

#[doc(hidden)]
impl super::Wasm {
    /// Unstable.
    pub const CATALOG: &Catalog = &CATALOG;
}
