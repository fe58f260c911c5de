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

/// Its programs must not pass variable arguments to musl.
static BARE: Platform = Platform { name: "hexagon-elf", triple: "hexagon-unknown-elf", ..HEXAGON };

fn disassembly(objects: &[PathBuf]) -> Result<String> {
    let flags = ["-d", "--no-show-raw-insn", "--no-leading-addr", "--mcpu=hexagonv66", "--mattr=+hvxv66"];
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
    let (tools, source) = (Toolchain::new(&HEXAGON).unwrap(), c_source("hvx-calls.c"));
    let theirs = tools.clang_object(&source, "c", "-O1 -DOWN=clang_ -DOTHER=dagling_").unwrap();
    let ir = tools.ir_of_c(&source, "-O1 -DOWN=dagling_ -DOTHER=clang_ -DHAS_MAIN").unwrap();
    tools.check(&ir, &[theirs], &Way::portable(1), PASSED).unwrap();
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
