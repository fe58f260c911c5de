//! The programs that are measured. Their C sources come from crates, and their drivers are in `programs/`.

pub struct Program {
    pub name: &'static str,
    /// The crate, and the folder in it that has the units.
    pub source: (&'static str, &'static str),
    pub units: &'static str,
    /// For clang. `@` stands for the folder of the units.
    pub flags: &'static str,
}

/// The large programs, on which compile time is measured too.
pub const LARGE: [Program; 3] = [
    Program {
        name: "zlib",
        source: ("libz-sys", "src/zlib"),
        units: "adler32 compress crc32 deflate inffast inflate inftrees trees uncompr zutil",
        flags: "",
    },
    Program {
        name: "Lua",
        source: ("lua-src", "lua-5.4.7"),
        units: "lapi lauxlib lbaselib lcode lcorolib lctype ldblib ldebug ldo ldump lfunc lgc linit liolib llex \
                lmathlib lmem loadlib lobject lopcodes loslib lparser lstate lstring lstrlib ltable ltablib ltm \
                lundump lutf8lib lvm lzio",
        flags: "-Dluai_makeseed(L)=0 -Dl_randomizePivot()=0",
    },
    Program {
        name: "SQLite",
        source: ("libsqlite3-sys", "sqlite3"),
        units: "sqlite3",
        flags: "-DSQLITE_OS_OTHER -DSQLITE_THREADSAFE=0 -DSQLITE_TEMP_STORE=3 -DSQLITE_OMIT_WAL",
    },
];

/// The code for these has guided the compiler's heuristics.
pub const TUNED: [Program; 6] = [
    Program {
        name: "Wren",
        source: ("wren-sys", "wren/src/vm"),
        units: "wren_compiler wren_core wren_debug wren_primitive wren_utils wren_value wren_vm",
        flags: "-I@/../include -DWREN_OPT_META=0 -DWREN_OPT_RANDOM=0",
    },
    Program {
        name: "Expat",
        source: ("expat-sys", "expat/lib"),
        units: "xmlparse xmlrole xmltok",
        flags: "-DHAVE_MEMMOVE -DXML_NS -DXML_DTD -DBYTEORDER=1234",
    },
    Program {
        name: "bzip2",
        source: ("bzip2-sys", "bzip2-1.0.8"),
        units: "blocksort bzlib compress crctable decompress huffman randtable",
        flags: "",
    },
    Program {
        name: "Monocypher",
        source: ("monocypher-sys", "Monocypher/src"),
        units: "monocypher",
        flags: "",
    },
    Program {
        name: "divsufsort",
        source: ("cdivsufsort", "c-sources"),
        units: "divsufsort sssort trsort",
        flags: "-DHAVE_CONFIG_H",
    },
    Program {
        name: "KissFFT",
        source: ("kissfft-sys", "kissfft"),
        units: "kiss_fft kiss_fftnd kiss_fftr",
        flags: "",
    },
];

/// These are only measured. To keep that measure fair, do not read their code to choose a heuristic.
pub const UNTUNED: [Program; 6] = [
    Program {
        name: "Oniguruma",
        source: ("onig_sys", "oniguruma/src"),
        units: "ascii onig_init regcomp regenc regerror regexec regparse regsyntax st unicode unicode_fold1_key \
                unicode_fold2_key unicode_fold3_key unicode_unfold_key",
        flags: "",
    },
    Program {
        name: "yyjson",
        source: ("yyjson-sys", "yyjson/src"),
        units: "yyjson",
        flags: "-DYYJSON_DISABLE_UTILS -DYYJSON_DISABLE_NON_STANDARD",
    },
    Program {
        name: "LZ4",
        source: ("lz4-sys", "liblz4/lib"),
        units: "lz4 lz4hc",
        flags: "",
    },
    Program {
        name: "Argon2",
        source: ("argon2-sys", "argon2/src"),
        units: "argon2 blake2/blake2b core encoding ref",
        flags: "-I@/../include -DARGON2_NO_THREADS",
    },
    Program {
        name: "secp256k1",
        source: ("secp256k1-sys", "depend/secp256k1/src"),
        units: "precomputed_ecmult precomputed_ecmult_gen secp256k1",
        flags: "-I@/../include -DECMULT_WINDOW_SIZE=4 -DCOMB_BLOCKS=2 -DCOMB_TEETH=5 -include stdio.h",
    },
    Program {
        name: "ERFA",
        source: ("erfa-sys", "ext/erfa/src"),
        units: "anpm gc2gde ir moon98 obl06 pfw06 plan94 pm rx rxp rxpv rz cp s2pv sxp",
        flags: "",
    },
];
