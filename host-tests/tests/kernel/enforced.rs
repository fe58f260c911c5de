//! What a processor or a linker itself stops, with each option and without it.

use std::process::Command;

use dagling_host_tests::compare::{Way, output_of};
use dagling_host_tests::fixture;
use dagling_host_tests::platform::Platform;
use dagling_targets::Profile;

use crate::programs::{TIERS, programs};
use crate::running::Runner;
use crate::{AARCH64, AARCH64_LARGE, X86, X86_KERNEL, X86_LARGE, X86_LARGE_PIC, tools_with};

const PADS: Profile = Profile::LANDING_PADS;

/// The error from a program that passes under the whole profile of `platform`.
fn failure_without(platform: &Platform, option: Profile) -> String {
    let runner = Runner::new(platform, platform.profile.without(option));
    let program = programs(platform).next().unwrap();
    format!(
        "{:#}",
        runner.output(&program.ir, Way::OPTIMIZED).unwrap_err()
    )
}

#[test]
#[ignore = "needs LLVM 22 and qemu-aarch64"]
fn probes_stop_at_a_guard_page() {
    for platform in [X86, AARCH64] {
        let [probing, sparse] =
            [4096, 16384].map(|bytes| Profile::STACK_PROBES | Profile::probing_every(bytes));
        let cases = [
            (probing, 4096, "stops\n"),
            (sparse, 16384, "stops\n"),
            (sparse, 4096, "steps over\n"),
            (PADS, 4096, "steps over\n"),
        ];
        for (index, (profile, guard, outcome)) in cases.into_iter().enumerate() {
            let runner = Runner::new(&platform, profile | PADS);
            let flags = format!("-O2 -fomit-frame-pointer -DGUARD={guard}");
            let ir = runner
                .tools
                .ir_of_c(&fixture("kernel/guard-page.c"), &flags)
                .unwrap();
            for &way in &TIERS[usize::from(index > 0)..] {
                assert_eq!(
                    runner.output(&ir, way).unwrap(),
                    outcome.repeat(5),
                    "{} {way}, case {index}",
                    platform.name
                );
            }
        }
    }
}

#[test]
#[ignore = "needs LLVM 22 and qemu-aarch64"]
fn a_branch_to_no_pad_faults() {
    let failure = failure_without(&AARCH64_LARGE, PADS);
    assert!(failure.contains("Illegal instruction"), "{failure}");
}

#[test]
#[ignore = "needs LLVM 22 and qemu-aarch64"]
fn a_forged_return_address_faults() {
    // Only a signature tells the plain address from the one that was saved. One in 128 is zero, so
    // there are many.
    let source = "#include \"check.h\"
        OPAQUE void forge(int depth, int strips) {
            void *volatile *record = __builtin_frame_address(0), *plain = __builtin_return_address(0);
            CHECK((uintptr_t)plain >> 48 == 0);
            if (depth) forge(depth - 1, strips);
            if (strips) record[1] = plain;
            CHECK(record[0]);
        }
        int main(void) { forge(20, STRIPS); return passed(); }";
    for signing in [
        Profile::NONE,
        Profile::SIGN_NON_LEAF,
        Profile::SIGN_ALL | Profile::B_KEY,
    ] {
        let runner = Runner::new(&AARCH64, signing | PADS);
        for strips in [0, 1] {
            let ir = runner
                .tools
                .ir_of_c(source, &format!("-O1 -DSTRIPS={strips}"))
                .unwrap();
            let outcome = runner
                .output(&ir, Way::OPTIMIZED)
                .unwrap_or_else(|error| error.to_string());
            let expected = if strips == 1 && signing != Profile::NONE {
                "uncaught target signal"
            } else {
                "passed"
            };
            assert!(outcome.contains(expected), "{signing:?}: {outcome}");
        }
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn only_the_large_model_reaches_far_variables() {
    for platform in [X86_LARGE, X86_LARGE_PIC, AARCH64_LARGE] {
        let failure = failure_without(&platform, Profile::LARGE_MODEL);
        assert!(
            failure.contains("out of range"),
            "{}: {failure}",
            platform.name
        );
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn only_the_kernel_model_links_at_the_top_of_memory() {
    // The array lies at the very start of the highest 2 GiB, and its index starts from one.
    let ir = "@array = dso_local global [4 x i32] zeroinitializer\n@other = external global i8
        define ptr @f(i64 %i, ptr %p) {\n %a = getelementptr i8, ptr getelementptr (i8, ptr @array, i64 -4), i64 %i
          store i32 1, ptr %a\n store ptr @array, ptr %p\n ret ptr @other\n}";
    let link = |profile, way| {
        let tools = tools_with(&X86_KERNEL, profile);
        let places = [
            "--image-base=0xffffffff80000000",
            "-Tbss=0xffffffff80000000",
            "-Ttext=0xffffffff81000000",
        ];
        let mut linker = Command::new("ld.lld-22");
        output_of(
            linker
                .args(places)
                .args(["--defsym=other=array", "-ef", "-N", "-o/dev/null"])
                .arg(tools.dagling_object(ir, way)?),
        )
    };
    for way in TIERS {
        link(Profile::KERNEL_MODEL, way).unwrap();
        assert!(
            link(Profile::NONE, way)
                .unwrap_err()
                .to_string()
                .contains("out of range")
        );
    }
}
