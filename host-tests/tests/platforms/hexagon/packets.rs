//! QEMU runs packets that break the rules. LLVM's disassembler applies llvm-mc's checks, and
//! refuses them.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use dagling_host_tests::compare::Way;
use dagling_host_tests::platform::{HEXAGON, PLATFORMS};
use dagling_host_tests::toolchain::Toolchain;

use super::{SHORT_VECTORS, disassembly};
use crate::{atomics, c_programs, generated, written};

pub fn checked_listing(tools: &Toolchain, ir: &str, way: Way) -> Result<String> {
    accepted_listing(&[tools.dagling_object(ir, way)?])
}

fn accepted_listing(objects: &[PathBuf]) -> Result<String> {
    let listing = disassembly(objects)?;
    let lines: Vec<_> = listing.lines().collect();
    let refused = lines.iter().position(|line| line.contains("<unknown>"));
    ensure!(
        refused.is_none(),
        "{}",
        lines[refused.unwrap().saturating_sub(4)..][..5].join("\n")
    );
    Ok(listing)
}

#[test]
#[ignore = "needs clang-22 and llvm-objdump-22"]
fn every_packet_keeps_the_rules() {
    let mut listings = String::new();
    for platform in PLATFORMS
        .iter()
        .filter(|platform| platform.triple == HEXAGON.triple)
        .chain([&SHORT_VECTORS])
    {
        let tools = Toolchain::new(platform).unwrap();
        let mut objects = vec![];
        let loops = tools
            .ir_of_c(&c_programs::c_source("signal-loops.c"), "-O2")
            .unwrap();
        let others = [
            written::sources(platform),
            generated::sources(platform),
            vec![atomics::module(), loops],
        ];
        for ir in others
            .concat()
            .into_iter()
            .chain(c_programs::sources(&tools).unwrap())
        {
            for way in [Way::FAST, Way::OPTIMIZED] {
                objects.push(tools.dagling_object(&ir, way).unwrap());
            }
        }
        listings += &accepted_listing(&objects).unwrap();
    }
    for form in [".new) jump", ".new) r", ".new }", "++#", ":endloop0"] {
        assert!(listings.contains(form), "no packet has `{form}`");
    }
}

#[test]
#[ignore = "needs clang-22 and llvm-objdump-22"]
fn the_disassembler_refuses_bad_packets() {
    let tools = Toolchain::new(&HEXAGON).unwrap();
    // Two writes of r0, three loads, and two vector permutes.
    for words in [
        "0x78004000, 0x7800c020",
        "0x91844000, 0x91844001, 0x9184c002",
        "0x19604021, 0x1960c022",
    ] {
        let object = tools
            .clang_object(&format!("f: .word {words}\n"), "s", "")
            .unwrap();
        assert!(
            disassembly(&[object]).unwrap().contains("<unknown>"),
            "{words}"
        );
    }
}
