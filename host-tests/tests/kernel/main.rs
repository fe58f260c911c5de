//! The options of a [`Profile`]: code that has them looks as each demands, and runs.

mod enforced;
mod listing;
mod programs;
mod reading;
mod requests;
mod running;

use dagling_host_tests::platform::{self, Platform};
use dagling_host_tests::toolchain::Toolchain;
use dagling_targets::{Profile, RelocationModel};

const X86: Platform = Platform {
    clang_flags: "-fPIE",
    linker: "clang-22 -fuse-ld=lld -rtlib=compiler-rt -nostartfiles -pie",
    ..platform::X86_64
};

/// Linked with the shared C library, so that QEMU checks the pads of the program alone.
const AARCH64: Platform = Platform {
    clang_flags: "-fPIE -mno-outline-atomics",
    linker: "clang-22 --target=aarch64-unknown-linux-gnu -fuse-ld=lld -nostartfiles -Wl,-z,force-bti",
    runner: "qemu-aarch64 -cpu max,pauth-impdef=on -L /usr/aarch64-linux-gnu",
    ..platform::AARCH64
};

const X86_RESERVED: Profile = Profile::reserving(3)
    .with(Profile::reserving(10))
    .with(Profile::reserving(12));
const AARCH64_RESERVED: Profile = Profile::reserving(9)
    .with(Profile::reserving(15))
    .with(Profile::reserving(19));

const X86_KERNEL: Platform = Platform {
    name: "x86-64 kernel",
    relocation_model: RelocationModel::Static,
    profile: Profile::KERNEL
        .with(X86_RESERVED)
        .with(Profile::KERNEL_MODEL)
        .with(Profile::EXTERNAL_RETPOLINE)
        .with(Profile::THUNK_PREFIX)
        .with(Profile::RETURN_THUNK),
    linker: "clang-22 -fuse-ld=lld -rtlib=compiler-rt -nostartfiles -no-pie",
    ..X86
};

/// In the large model, the variables that start as zeros lie far from the code.
const X86_LARGE: Platform = Platform {
    name: "x86-64 large",
    relocation_model: RelocationModel::Static,
    profile: Profile::LARGE_MODEL
        .with(Profile::LANDING_PADS)
        .with(Profile::NON_LEAF_FRAME_POINTERS),
    linker: "clang-22 -fuse-ld=lld -rtlib=compiler-rt -nostartfiles -no-pie -Wl,--image-base=0x200000000 fixtures/kernel/far.ld",
    ..X86
};

const X86_LARGE_PIC: Platform = Platform {
    name: "x86-64 large and position-independent",
    profile: Profile::LARGE_MODEL
        .with(Profile::RETPOLINE)
        .with(Profile::NO_IMPLICIT_FLOAT),
    linker: "clang-22 -fuse-ld=lld -rtlib=compiler-rt -nostartfiles -pie fixtures/kernel/far.ld",
    ..X86
};

const AARCH64_KERNEL: Platform = Platform {
    name: "AArch64 kernel",
    features: "+strict-align",
    // The extras are spelled out, so that a test can leave one out.
    profile: Profile::KERNEL
        .without(Profile::KERNEL_EXTRAS)
        .with(AARCH64_RESERVED)
        .with(Profile::SIGN_NON_LEAF),
    ..AARCH64
};

const AARCH64_LARGE: Platform = Platform {
    name: "AArch64 large",
    relocation_model: RelocationModel::Static,
    profile: Profile::LARGE_MODEL
        .with(Profile::LANDING_PADS)
        .with(Profile::SIGN_ALL)
        .with(Profile::B_KEY)
        .with(Profile::NO_IMPLICIT_FLOAT),
    linker: "clang-22 --target=aarch64-unknown-linux-gnu -fuse-ld=lld -nostartfiles -no-pie -Wl,-z,force-bti fixtures/kernel/far.ld",
    ..AARCH64
};

fn tools_with(platform: &Platform, profile: Profile) -> Toolchain {
    Toolchain::new(Box::leak(Box::new(Platform {
        profile,
        ..*platform
    })))
    .unwrap()
}

fn is_x86(platform: &Platform) -> bool {
    platform.triple == X86.triple
}
