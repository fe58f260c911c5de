//! The platforms that linked programs run on. A row here gives a target every test in
//! `tests/platforms/`.

use anyhow::{Context, Result};
use dagling::settings::{Assembler, Settings};
use dagling_targets::{
    AArch64, Hexagon, NativeTarget, Profile, RelocationModel, RiscV, Thumb, X86,
};

use crate::compare::Way;
use crate::generate::Feature;

pub static PLATFORMS: &[Platform] = &[
    X86_64,
    Platform {
        name: "x86-64-v3",
        cpu: "x86-64-v3",
        relocation_model: RelocationModel::Static,
        clang_flags: "-march=x86-64-v3 -fno-pic",
        linker: "clang-22 -fuse-ld=lld -rtlib=compiler-rt -no-pie",
        ..X86_64
    },
    AARCH64,
    Platform {
        name: "aarch64-lse",
        features: "+lse,+strict-align",
        relocation_model: RelocationModel::Static,
        clang_flags: "-march=armv8.1-a -mstrict-align -fno-pic",
        ..AARCH64
    },
    Platform {
        name: "wasm32",
        cpu: "",
        features: "+simd128,+relaxed-simd,+tail-call,+atomics",
        relocation_model: RelocationModel::Pic,
        clang_flags: "-msimd128 -mtail-call -matomics -fPIC",
        lacks: WASM_MVP.lacks.split_at(1).1,
        ..WASM_MVP
    },
    WASM_MVP,
    HEXAGON,
    Platform {
        name: "hexagon-scalar",
        features: "",
        relocation_model: RelocationModel::Pic,
        clang_flags: "-mv66 -G0 -fPIC -Xclang -fexperimental-strict-floating-point",
        ..HEXAGON
    },
    RISCV32,
    RISCV64,
    THUMB,
    THUMB_SOFT,
];

/// Cortex-M processors themselves, which fault on what QEMU's user mode lets pass. They have no C
/// library, so only the tests in `tests/platforms/thumb.rs` and that of the rules use them.
pub static THUMB_BOARDS: &[Platform] = &[
    Platform {
        name: "cortex-m3",
        triple: "thumbv7m-none-eabi",
        cpu: "cortex-m3",
        features: "+strict-align",
        relocation_model: RelocationModel::Static,
        clang_flags: "-mcpu=cortex-m3 -mno-unaligned-access -isystem/usr/arm-linux-gnueabi/include",
        linker: "scripts/link-cortex-m an385 thumbv7m-none-eabi -mcpu=cortex-m3 -mno-unaligned-access",
        runner: "scripts/boot-cortex-m an385",
        ..THUMB
    },
    Platform {
        name: "cortex-m4",
        triple: "thumbv7em-none-eabihf",
        cpu: "cortex-m4",
        features: "+execute-only,+long-calls",
        relocation_model: RelocationModel::Static,
        clang_flags: "-mcpu=cortex-m4 -munaligned-access -isystem/usr/arm-linux-gnueabihf/include",
        linker: "scripts/link-cortex-m an386 thumbv7em-none-eabihf -mcpu=cortex-m4 -munaligned-access",
        runner: "scripts/boot-cortex-m an386",
        ..THUMB
    },
    Platform {
        name: "cortex-m7",
        triple: "thumbv7em-none-eabihf",
        cpu: "cortex-m7",
        features: "",
        relocation_model: RelocationModel::Pic,
        clang_flags: "-mcpu=cortex-m7 -munaligned-access -fPIC -isystem/usr/arm-linux-gnueabihf/include",
        linker: "scripts/link-cortex-m an500 thumbv7em-none-eabihf -mcpu=cortex-m7 -munaligned-access",
        runner: "scripts/boot-cortex-m an500",
        ..THUMB
    },
    Platform {
        name: "cortex-m7-softfp",
        triple: "thumbv7em-none-eabi",
        cpu: "cortex-m7",
        features: "",
        relocation_model: RelocationModel::Static,
        clang_flags: "-mcpu=cortex-m7 -munaligned-access -mfloat-abi=softfp -isystem/usr/arm-linux-gnueabi/include",
        linker: "scripts/link-cortex-m an500 thumbv7m-none-eabi -mcpu=cortex-m7 -munaligned-access -mfloat-abi=softfp",
        runner: "scripts/boot-cortex-m an500",
        ..THUMB
    },
    Platform {
        name: "cortex-m33",
        triple: "thumbv8m.main-none-eabihf",
        cpu: "cortex-m33",
        features: "+reserve-r9",
        relocation_model: RelocationModel::Static,
        clang_flags: "-mcpu=cortex-m33 -munaligned-access -isystem/usr/arm-linux-gnueabihf/include",
        linker: "scripts/link-cortex-m an505 thumbv7em-none-eabihf -mcpu=cortex-m33 -munaligned-access",
        runner: "scripts/boot-cortex-m an505",
        ..THUMB
    },
];

/// It runs in QEMU's user mode, with a C library for A-profile processors.
pub const THUMB: Platform = Platform {
    name: "thumb",
    triple: "thumbv7em-unknown-linux-gnueabihf",
    cpu: "cortex-m4",
    features: "",
    relocation_model: RelocationModel::Static,
    profile: Profile::NONE,
    clang_flags: "-mcpu=cortex-m4 -fno-pic -isystem/usr/arm-linux-gnueabihf/include",
    linker: "scripts/link-thumb-linux thumbv7em-none-eabihf",
    libraries: "",
    runner: "qemu-arm",
    lacks: {
        use Capability::*;
        &[
            FloatEnvironment,
            StoreLoadOrder,
            X87,
            X86Library,
            BfloatInC,
            QuadLibrary,
        ]
    },
};

/// Its C library is not Thumb code, so each call of that changes the instruction set.
pub const THUMB_SOFT: Platform = Platform {
    name: "thumb-soft",
    triple: "thumbv7m-unknown-linux-gnueabi",
    cpu: "cortex-m3",
    relocation_model: RelocationModel::Pic,
    clang_flags: "-mcpu=cortex-m3 -fPIC -isystem/usr/arm-linux-gnueabi/include",
    linker: "scripts/link-thumb-linux thumbv7m-none-eabi",
    ..THUMB
};

/// RISC-V's other ABIs, and processors with no extension. They have no C library, so only the tests
/// in `tests/platforms/riscv.rs` and that of the rules use them.
pub static RISCV_VARIANTS: &[Platform] = &[
    Platform {
        name: "rv32i",
        features: "",
        clang_flags: "-march=rv32i -mabi=ilp32 -fno-pic -mcmodel=medany",
        linker: "scripts/link-riscv riscv32-freestanding -mcpu=generic_rv32",
        runner: "qemu-riscv32 -cpu rv32,m=false,a=false,f=false,d=false,c=false,zba=false,zbb=false,zbs=false",
        profile: Profile::MEDIUM_MODEL,
        ..BARE_RISCV32
    },
    Platform {
        name: "rv32e",
        features: "+e",
        clang_flags: "-march=rv32e -mabi=ilp32e -fno-pic",
        linker: "scripts/link-riscv riscv32-freestanding -mcpu=generic_rv32+e-i",
        runner: "qemu-riscv32 -cpu rv32,i=false,e=true,h=false,m=false,a=false,f=false,d=false,c=false,zba=false,zbb=false,zbs=false",
        ..BARE_RISCV32
    },
    Platform {
        name: "rv32-ilp32f",
        features: "+m,+a,+f,+c,+zba,+zbb,+zbs,+zicond",
        clang_flags: "-march=rv32imafc -mabi=ilp32f -fno-pic",
        linker: "scripts/link-riscv riscv32-freestanding -mcpu=generic_rv32+m+a+f+c",
        runner: "qemu-riscv32",
        ..BARE_RISCV32
    },
    Platform {
        name: "rv32-ilp32d",
        features: "+m,+a,+d,+c,+unaligned-scalar-mem",
        clang_flags: "-march=rv32gc -mabi=ilp32d -fPIC",
        linker: "scripts/link-riscv riscv32-freestanding -mcpu=generic_rv32+m+a+f+d+c",
        runner: "qemu-riscv32",
        relocation_model: RelocationModel::Pic,
        ..BARE_RISCV32
    },
    Platform {
        name: "rv32-ilp32-with-d",
        features: "+zmmul,+d,+ilp32",
        clang_flags: "-march=rv32ifd_zmmul -mabi=ilp32 -fno-pic",
        linker: "scripts/link-riscv riscv32-freestanding -mcpu=generic_rv32",
        runner: "qemu-riscv32",
        ..BARE_RISCV32
    },
    Platform {
        name: "rv64i",
        features: "",
        clang_flags: "-march=rv64i -mabi=lp64 -fno-pic",
        linker: "scripts/link-riscv riscv64-freestanding -mcpu=generic_rv64",
        runner: "qemu-riscv64 -cpu rv64,m=false,a=false,f=false,d=false,c=false,zba=false,zbb=false,zbs=false",
        ..BARE_RISCV64
    },
    Platform {
        name: "rv64-lp64f",
        features: "+m,+a,+d,+c,+zicond,+lp64f",
        clang_flags: "-march=rv64gc -mabi=lp64f -fno-pic",
        linker: "scripts/link-riscv riscv64-freestanding -mcpu=generic_rv64+m+a+f+c",
        runner: "qemu-riscv64",
        ..BARE_RISCV64
    },
    Platform {
        name: "rv64-lp64-with-d",
        features: "+m,+a,+d,+c,+lp64",
        clang_flags: "-march=rv64gc -mabi=lp64 -fPIC",
        linker: "scripts/link-riscv riscv64-freestanding -mcpu=generic_rv64",
        runner: "qemu-riscv64",
        relocation_model: RelocationModel::Pic,
        ..BARE_RISCV64
    },
];

const BARE_RISCV32: Platform = Platform {
    libraries: "-fno-builtin fixtures/riscv/start.c",
    ..RISCV32
};

const BARE_RISCV64: Platform = Platform {
    triple: RISCV64.triple,
    ..BARE_RISCV32
};

pub const RISCV32: Platform = Platform {
    name: "riscv32",
    triple: "riscv32-unknown-linux-musl",
    cpu: "",
    features: "+m,+a,+c",
    relocation_model: RelocationModel::Static,
    profile: Profile::NONE,
    clang_flags: "-march=rv32imac -mabi=ilp32 -fno-pic",
    linker: "scripts/link-riscv riscv32-linux-musl -mcpu=generic_rv32+m+a+c",
    libraries: "fixtures/riscv/division.c",
    runner: "qemu-riscv32",
    lacks: {
        use Capability::*;
        &[FloatEnvironment, X87, X86Library, BfloatInC, QuadLibrary]
    },
};

pub const RISCV64: Platform = Platform {
    name: "riscv64",
    triple: "riscv64-unknown-linux-musl",
    features: "+m,+a,+d,+c,+zba,+zbb,+zbs",
    relocation_model: RelocationModel::Pic,
    clang_flags: "-march=rv64gc_zba_zbb_zbs -mabi=lp64d -fPIC",
    linker: "scripts/link-riscv riscv64-linux-musl",
    runner: "qemu-riscv64",
    lacks: RISCV32.lacks.split_at(1).1,
    ..RISCV32
};

pub const HEXAGON: Platform = Platform {
    name: "hexagon",
    triple: "hexagon-unknown-linux-musl",
    cpu: "hexagonv66",
    features: "+hvxv66,+hvx-length128b",
    relocation_model: RelocationModel::Static,
    profile: Profile::NONE,
    clang_flags: "-mv66 -mhvx -mhvx-length=128b -G0 -fvectorize -fno-pic -Xclang -fexperimental-strict-floating-point",
    linker: "scripts/link-hexagon",
    libraries: "",
    runner: "qemu-hexagon",
    lacks: {
        use Capability::*;
        &[
            Threads,
            X87,
            X86Library,
            BfloatInC,
            QuadLibrary,
            Breakpoints,
        ]
    },
};

/// It catches exceptions with `try_table`, which Debian's Node.js is too old for.
pub const WASM_IN_BROWSER: Platform = Platform {
    name: "wasm32-exnref",
    cpu: "",
    features: "+exnref",
    clang_flags: "",
    runner: "node fixtures/wasm/browser.mjs",
    ..WASM_MVP
};

pub const WASM_MVP: Platform = Platform {
    name: "wasm32-mvp",
    triple: "wasm32-wasi",
    cpu: "mvp",
    features: "",
    relocation_model: RelocationModel::Static,
    profile: Profile::NONE,
    clang_flags: "-mcpu=mvp",
    linker: "clang-22 --target=wasm32-wasi -w --no-wasm-opt -Wl,-z,stack-size=1048576,--fatal-warnings",
    libraries: "fixtures/wasm/runtime.c",
    runner: "node --no-warnings --experimental-wasm-relaxed-simd fixtures/wasm/wasi.mjs",
    lacks: {
        use Capability::*;
        &[
            TailCalls,
            Threads,
            X87,
            X86Library,
            FloatEnvironment,
            GuardPages,
            SetJump,
            BfloatInC,
            ReadableCode,
        ]
    },
};

pub const AARCH64: Platform = Platform {
    name: "aarch64",
    triple: "aarch64-unknown-linux-gnu",
    linker: "clang-22 --target=aarch64-unknown-linux-gnu -fuse-ld=lld -static",
    runner: "qemu-aarch64",
    lacks: &[
        Capability::StoreLoadOrder,
        Capability::X87,
        Capability::X86Library,
    ],
    ..X86_64
};

pub const X86_64: Platform = Platform {
    name: "x86-64",
    triple: "x86_64-unknown-linux-gnu",
    cpu: "",
    features: "",
    relocation_model: RelocationModel::Pic,
    profile: Profile::NONE,
    clang_flags: "-fPIC",
    linker: "clang-22 -fuse-ld=lld -rtlib=compiler-rt -pie",
    libraries: "-lm -latomic -pthread",
    runner: "",
    lacks: &[],
};

/// Commands and flags are words with spaces between them. Commands run in the folder of this
/// package.
#[derive(Clone, Copy, Debug)]
pub struct Platform {
    pub name: &'static str,
    pub triple: &'static str,
    /// As `-mcpu`.
    pub cpu: &'static str,
    /// As `-mattr`.
    pub features: &'static str,
    pub relocation_model: RelocationModel,
    pub profile: Profile,
    /// What clang needs, besides the triple, to compile C.
    pub clang_flags: &'static str,
    /// The command that links, up to its objects.
    pub linker: &'static str,
    /// What follows the objects.
    pub libraries: &'static str,
    /// The command that runs a linked program, up to its path. It must pass on arguments, output
    /// and the exit status.
    pub runner: &'static str,
    pub lacks: &'static [Capability],
}

/// What a platform may lack. C programs see each lack as a macro, such as `LACKS_Threads`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Capability {
    Threads,
    /// A runner that keeps a `seq_cst` store before a later load. QEMU 7.2 does not for AArch64 on
    /// an x86 host.
    StoreLoadOrder,
    /// `x86_fp80`.
    X87,
    /// The `va_list` and `size_t` of x86-64, which IR has to spell out.
    X86Library,
    TailCalls,
    /// Rounding modes and exception flags.
    FloatEnvironment,
    /// `mmap` and `mprotect`.
    GuardPages,
    /// `setjmp` and `longjmp`.
    SetJump,
    /// clang's `__bf16`. IR has `bfloat` on every platform.
    BfloatInC,
    /// Code lies in memory.
    ReadableCode,
    /// A C library with the `fp128` forms of its mathematical functions.
    QuadLibrary,
    /// A runner that takes a breakpoint for a signal. QEMU 7.2 cannot decode Hexagon's.
    Breakpoints,
}

impl Platform {
    /// Those that have a C library, and then the rest.
    pub fn all() -> impl Iterator<Item = &'static Self> + Clone {
        PLATFORMS.iter().chain(RISCV_VARIANTS).chain(THUMB_BOARDS)
    }

    pub fn named(name: &str) -> Result<&'static Self> {
        let mut all = Self::all();
        let names: Vec<_> = all.clone().map(|platform| platform.name).collect();
        let platform = all.find(|platform| platform.name == name);
        platform.with_context(|| format!("`{name}` is not one of {}", names.join(", ")))
    }

    pub fn has(&self, capability: Capability) -> bool {
        !self.lacks.contains(&capability)
    }

    pub fn is_wasm(&self) -> bool {
        self.triple.starts_with("wasm")
    }

    pub fn is_hexagon(&self) -> bool {
        self.triple.starts_with("hexagon")
    }

    pub fn is_riscv(&self) -> bool {
        self.triple.starts_with("riscv")
    }

    pub fn is_thumb(&self) -> bool {
        self.triple.starts_with("thumb")
    }

    /// This platform's [share](crate::share) of `items`. Its target's other platform has the rest.
    pub fn share<T>(&self, items: impl IntoIterator<Item = T>) -> Vec<T> {
        crate::share(
            items,
            usize::from(self.relocation_model == RelocationModel::Static),
            2,
        )
    }

    /// Its share of the five ways, which has both tiers.
    pub fn ways(&self, seed: u64) -> Vec<Way> {
        self.share(Way::portable(seed))
    }

    /// Those of `ways` that differ here.
    pub fn distinct(&self, ways: &[Way]) -> Vec<Way> {
        if self.is_wasm() {
            Way::without_registers(ways)
        } else {
            ways.into()
        }
    }

    /// What generated programs may not use.
    pub fn lacking_features(&self) -> &'static [Feature] {
        match (self.has(Capability::X87), self.has(Capability::QuadLibrary)) {
            (true, _) => &[],
            (false, true) => &[Feature::X87],
            (false, false) => &[Feature::X87, Feature::Quad],
        }
    }

    /// Its features, with what the command would take from the triple.
    pub fn library_features(&self) -> String {
        let abi = match (self.is_thumb(), self.triple.ends_with("hf")) {
            (false, _) => "",
            (true, true) => "+hard-float-abi,",
            (true, false) => "+soft-float,",
        };
        format!("{abi}{}", self.features)
    }

    /// The library's target for it, unless it is WebAssembly.
    pub fn native_target(&self) -> Result<Box<dyn NativeTarget + Send>> {
        let Self { cpu, profile, .. } = *self;
        let features = &self.library_features();
        Ok(match self.triple.split('-').next() {
            Some("x86_64") => Box::new(X86::new(cpu, features)?.with_profile(profile)?),
            Some("aarch64") => Box::new(AArch64::new(cpu, features)?.with_profile(profile)?),
            Some("riscv32") => Box::new(RiscV::rv32(cpu, features)?.with_profile(profile)?),
            Some("riscv64") => Box::new(RiscV::rv64(cpu, features)?.with_profile(profile)?),
            Some("hexagon") => Box::new(
                Hexagon::new(cpu, features)?
                    .for_musl()
                    .with_profile(profile)?,
            ),
            _ if self.is_thumb() => Box::new(Thumb::new(cpu, features)?.with_profile(profile)?),
            _ => anyhow::bail!("{} is not native", self.name),
        })
    }

    pub fn settings(&self, way: Way) -> Settings {
        let triple = Some(self.triple.to_owned());
        let cpu = self.cpu.to_owned();
        let features = self.features.to_owned();
        let mut settings = Settings {
            triple,
            cpu,
            features,
            profile: self.profile,
            assembler: Assembler::Any,
            ..way.settings()
        };
        settings.options.relocation_model = self.relocation_model;
        settings
    }
}
