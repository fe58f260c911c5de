//! The programs that each profile is tried on.

use std::sync::OnceLock;

use dagling_host_tests::compare::Way;
use dagling_host_tests::fixture;
use dagling_host_tests::generate::{Feature, Recipe};
use dagling_host_tests::platform::Platform;
use dagling_host_tests::toolchain::Toolchain;
use dagling_host_tests::{machine, written_programs};
use dagling_targets::Profile;

use crate::{AARCH64, X86, is_x86};

pub const TIERS: [Way; 2] = [Way::FAST, Way::OPTIMIZED];
pub const CONTROL_FLOW: &str = "kernel/control-flow.c";

const IN_C: [(&str, &str); 4] = [
    (CONTROL_FLOW, ""),
    ("programs/large-frames.c", ""),
    (
        "programs/tail-calls.c",
        "-DIS_REQUIRED -DTAIL=__attribute__((musttail))",
    ),
    ("programs/atomic-order.c", ""),
];

pub struct Program {
    pub name: String,
    pub ir: String,
    pub expected: String,
}

fn all_for(platform: &'static Platform) -> Vec<Program> {
    let tools = Toolchain::new(platform).unwrap();
    let in_c = IN_C.map(|(path, flags)| Program {
        name: path.into(),
        ir: tools
            .ir_of_c(
                &fixture(path),
                &format!("-O2 -fno-vectorize -fno-slp-vectorize -fomit-frame-pointer {flags}"),
            )
            .unwrap(),
        expected: "passed\n".into(),
    });
    let written = written_programs()
        .into_iter()
        .filter(|(_, ir, _)| is_x86(platform) || !ir.contains("; Needs: x8"));
    let written = written.map(|(path, ir, expected)| Program {
        name: path.display().to_string(),
        ir,
        expected,
    });
    let generated = (0..6).map(|seed| {
        use Feature::*;
        let features: &[_] = if seed % 2 == 0 {
            &[Switches, ComputedGoto, Calls]
        } else {
            &[Floats, Vectors, Intrinsics]
        };
        // Debian's division of `fp128` for AArch64 has a jump table with no pads.
        let ir = Recipe::new(
            7000 + seed,
            if is_x86(platform) {
                &[X87]
            } else {
                &[X87, Quad]
            },
        )
        .with(features)
        .program();
        Program {
            name: format!("seed {seed}"),
            expected: machine::run(&ir).unwrap(),
            ir,
        }
    });
    in_c.into_iter().chain(written).chain(generated).collect()
}

/// All that the profile of `platform` allows.
pub fn programs(platform: &Platform) -> impl Iterator<Item = &'static Program> + use<> {
    static MADE: [OnceLock<Vec<Program>>; 2] = [const { OnceLock::new() }; 2];
    let index = usize::from(is_x86(platform));
    let is_soft = platform.profile.has(Profile::GENERAL_REGISTERS);
    // The C library takes floats in vector registers.
    let needs_registers =
        |program: &Program| program.ir.contains("x86_fp80") || program.ir.contains("%.1f");
    let all = MADE[index].get_or_init(|| all_for([&AARCH64, &X86][index]));
    all.iter()
        .filter(move |program| !is_soft || !needs_registers(program))
}
