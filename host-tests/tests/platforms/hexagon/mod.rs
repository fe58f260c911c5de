//! What only Hexagon has: its encodings, packets, HVX, and a second ABI.

mod forms;
mod hvx;
mod intrinsics;
mod packets;

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use dagling_host_tests::compare::{Way, output_of};
use dagling_host_tests::platform::{HEXAGON, Platform};
use dagling_host_tests::toolchain::Toolchain;

use crate::c_programs::{PASSED, c_source};

/// QEMU cannot run it.
static SHORT_VECTORS: Platform = Platform {
    name: "hexagon-64b",
    features: "+hvxv66,+hvx-length64b",
    clang_flags: "-mv66 -mhvx -mhvx-length=64b -G0 -fvectorize",
    ..HEXAGON
};

/// Vectors of floats travel in HVX registers. QEMU runs it as long as clang uses no instruction
/// that is new.
static FLOAT_VECTORS: Platform = Platform {
    name: "hexagon-v68",
    cpu: "hexagonv68",
    features: "+hvxv68,+hvx-length128b",
    clang_flags: "-mv68 -mhvx -G0 -fno-pic -fno-vectorize",
    ..HEXAGON
};

/// Its programs must not pass variable arguments to musl.
static BARE: Platform = Platform {
    name: "hexagon-elf",
    triple: "hexagon-unknown-elf",
    ..HEXAGON
};

fn disassembly(objects: &[PathBuf]) -> Result<String> {
    let flags = [
        "-d",
        "--no-show-raw-insn",
        "--no-leading-addr",
        "--mcpu=hexagonv66",
        "--mattr=+hvxv66",
    ];
    output_of(Command::new("llvm-objdump-22").args(flags).args(objects))
}

#[test]
#[ignore = "needs clang-22, Zig and QEMU"]
fn calls_outside_musl_agree_with_clang() {
    crate::abi::check_seed(&Toolchain::new(&BARE).unwrap(), 2, "-O1").unwrap();
}

#[test]
#[ignore = "needs clang-22, Zig and QEMU"]
fn hvx_calls_agree_with_clang() {
    for (platform, ways) in [
        (&HEXAGON, &Way::portable(1)[..]),
        (&FLOAT_VECTORS, &[Way::FAST, Way::OPTIMIZED]),
    ] {
        let tools = Toolchain::new(platform).unwrap();
        let source = c_source("hvx-calls.c");
        let theirs = tools
            .clang_object(&source, "c", "-O1 -DOWN=clang_ -DOTHER=dagling_")
            .unwrap();
        let ir = tools
            .ir_of_c(&source, "-O1 -DOWN=dagling_ -DOTHER=clang_ -DHAS_MAIN")
            .unwrap();
        tools.check(&ir, &[theirs], ways, PASSED).unwrap();
    }
}

/// clang's own code fails this.
#[test]
#[ignore = "needs clang-22, Zig and QEMU"]
fn variable_arguments_follow_a_struct_of_any_size() {
    for platform in [&HEXAGON, &BARE] {
        let tools = Toolchain::new(platform).unwrap();
        let ir = tools.ir_of_c(&c_source("uneven-varargs.c"), "-O1").unwrap();
        tools.check(&ir, &[], &[Way::OPTIMIZED], PASSED).unwrap();
    }
}

#[test]
#[ignore = "needs clang-22, Zig and QEMU"]
fn the_hvx_headers_compile() {
    let tools = Toolchain::new(&HEXAGON).unwrap();
    for level in ["-O0", "-O2"] {
        let ir = tools.ir_of_c(&c_source("hvx-header.c"), level).unwrap();
        tools.check(&ir, &[], &Way::portable(1), PASSED).unwrap();
    }
}

#[test]
#[ignore = "needs clang-22 and llvm-objdump-22"]
fn predicates_stay_in_their_registers_between_intrinsics() {
    for platform in [&HEXAGON, &SHORT_VECTORS] {
        let tools = Toolchain::new(platform).unwrap();
        // Without LLVM's passes, which cancel some trips themselves.
        let ir = "define V @f(V %a, V %b) {
            %q = call Q @llvm.hexagon.V6.vgth#(V %a, V %b)
            %v = call V @llvm.hexagon.V6.vandqrt#(Q %q, i32 -1)
            %p = call Q @llvm.hexagon.V6.vandvrt#(V %v, i32 -1)
            %r = call V @llvm.hexagon.V6.vmux#(Q %p, V %a, V %b)
            ret V %r\n}";
        let (bytes, suffix) = if platform.name == HEXAGON.name {
            (128, ".128B")
        } else {
            (64, "")
        };
        let ir = ir
            .replace("V ", &format!("<{} x i32> ", bytes / 4))
            .replace("Q ", &format!("<{bytes} x i1> "));
        let listing =
            packets::checked_listing(&tools, &ir.replace('#', suffix), Way::OPTIMIZED).unwrap();
        assert!(
            listing.contains("vcmp.gt") && listing.matches(" = v").count() == 2,
            "{listing}"
        );
    }
}
