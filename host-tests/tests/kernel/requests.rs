//! What clang writes for each of its flags means the same as a profile, and what cannot be done is
//! an error.

use std::process::Command;

use dagling::compile::compile;
use dagling_host_tests::compare::{Way, output_of};
use dagling_host_tests::fixture;
use dagling_host_tests::platform::Platform;
use dagling_llvm::Bump;
use dagling_targets::{AArch64, Profile, Target};

use crate::programs::CONTROL_FLOW;
use crate::{AARCH64, X86, tools_with};

/// Each row has clang's flags, their profile, and the protections that the object then claims.
fn check_flags(platform: &Platform, rows: &[(&str, Profile, &str)]) {
    let plain = tools_with(platform, Profile::NONE);
    let source = fixture(CONTROL_FLOW)
        + "int large(int i) { volatile char bytes[9000]; return bytes[i] * (sum(0) + (sum(0) ^ sum(0))); }";
    // Without passes, the flags change nothing of the IR but its attributes.
    let ir = |flags| {
        plain
            .ir_of_c(
                &source,
                &format!("-O1 -Xclang -disable-llvm-passes -fomit-frame-pointer {flags}"),
            )
            .unwrap()
    };
    let plain_ir = ir("");
    let bytes = |path| std::fs::read(path).unwrap();
    // The name of the source differs each time.
    let unnamed = |ir: &str| ir.replace("source_filename", ";");
    let mut seen = vec![bytes(
        plain
            .dagling_object(&unnamed(&plain_ir), Way::OPTIMIZED)
            .unwrap(),
    )];
    for &(flags, profile, claims) in rows {
        let object = plain
            .dagling_object(&unnamed(&ir(flags)), Way::OPTIMIZED)
            .unwrap();
        let notes = output_of(Command::new("llvm-readelf-22").arg("-n").arg(&object)).unwrap();
        assert_eq!(
            notes
                .split_once("feature: ")
                .map_or("", |(_, rest)| rest.trim()),
            claims,
            "{flags}"
        );
        let tools = tools_with(platform, profile);
        let object = bytes(object);
        assert!(
            object
                == bytes(
                    tools
                        .dagling_object(&unnamed(&plain_ir), Way::OPTIMIZED)
                        .unwrap()
                ),
            "{flags} differs"
        );
        assert!(!seen.contains(&object), "{flags} changes nothing");
        seen.push(object);
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn clangs_flags_become_profiles() {
    use Profile as P;
    let common = [
        ("-mgeneral-regs-only", P::GENERAL_REGISTERS, ""),
        ("-mno-implicit-float", P::NO_IMPLICIT_FLOAT, ""),
        (
            "-fno-omit-frame-pointer -mno-omit-leaf-frame-pointer",
            P::FRAME_POINTERS,
            "",
        ),
        ("-fstack-clash-protection", P::STACK_PROBES, ""),
        (
            "-fstack-clash-protection -mstack-probe-size=8192",
            P::STACK_PROBES | P::probing_every(8192),
            "",
        ),
    ];
    let x86 = [
        ("-mno-red-zone", P::NO_RED_ZONE, ""),
        (
            "-fno-omit-frame-pointer -momit-leaf-frame-pointer",
            P::NON_LEAF_FRAME_POINTERS,
            "",
        ),
        ("-mcmodel=large", P::LARGE_MODEL, ""),
        ("-fcf-protection=branch", P::LANDING_PADS, "IBT"),
        (
            "-fcf-protection=full",
            P::LANDING_PADS | P::SHADOW_STACK,
            "IBT, SHSTK",
        ),
        ("-mretpoline", P::RETPOLINE, ""),
        ("-mretpoline-external-thunk", P::EXTERNAL_RETPOLINE, ""),
        (
            "-mretpoline-external-thunk -mindirect-branch-cs-prefix",
            P::EXTERNAL_RETPOLINE | P::THUNK_PREFIX,
            "",
        ),
        ("-mfunction-return=thunk-extern", P::RETURN_THUNK, ""),
    ];
    let aarch64 = [
        ("-ffixed-x18 -ffixed-x20", P::reserving(20), ""),
        ("-mbranch-protection=bti", P::LANDING_PADS, "BTI"),
        ("-mbranch-protection=pac-ret", P::SIGN_NON_LEAF, "PAC"),
        (
            "-mbranch-protection=pac-ret+leaf+b-key",
            P::SIGN_ALL | P::B_KEY,
            "PAC",
        ),
        (
            "-mbranch-protection=standard",
            P::LANDING_PADS | P::SIGN_NON_LEAF | P::SHADOW_STACK,
            "BTI, PAC, GCS",
        ),
    ];
    check_flags(&X86, &[&common[..], &x86].concat());
    check_flags(&AARCH64, &[&common[..], &aarch64].concat());
}

#[test]
fn what_cannot_be_done_is_an_error_that_names_it() {
    let features = |list: &str| format!(r#""target-features"="{list}""#);
    let flag = |name: &str, value| {
        format!("!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !\"{name}\", i32 {value}}}")
    };
    let all_bases = features("+reserve-rbx,+reserve-r12,+reserve-r13,+reserve-r14,+reserve-r15");
    let large_and_pic = flag("Code Model", 4).replace("{!0}", "{!0, !1}")
        + "\n!1 = !{i32 8, !\"PIC Level\", i32 2}";
    let none = String::new;
    let global = "store ptr @f, ptr %p";
    let mut rows = vec![
        ("x86_64", features("+reserve-r11"), "", none(), "(r11)"),
        ("x86_64", features("+reserve-rbp"), "", none(), "(rbp)"),
        (
            "x86_64",
            features("+reserve-x18"),
            "",
            none(),
            "names no general register",
        ),
        (
            "x86_64",
            all_bases,
            "%a = alloca i8, align 64\n %b = alloca ptr, i64 %n\n store ptr %a, ptr %b",
            none(),
            "(rbx)",
        ),
        (
            "x86_64",
            features("+reserve-r10"),
            global,
            large_and_pic.clone(),
            "(r10)",
        ),
        (
            "x86_64",
            features("+soft-float"),
            "%x = load x86_fp80, ptr %p",
            none(),
            "x86_fp80",
        ),
        (
            "x86_64",
            features("+soft-float"),
            "%x = call i32 @llvm.get.rounding()",
            none(),
            "feature",
        ),
        (
            "x86_64",
            features("-sse"),
            "%x = load float, ptr %p",
            none(),
            "`-sse`",
        ),
        (
            "x86_64",
            features("+retpoline"),
            "",
            flag("cf-protection-return", 1),
            "shadow stack",
        ),
        (
            "x86_64",
            features("+harden-sls-ret"),
            "",
            none(),
            "(harden-sls-*)",
        ),
        (
            "x86_64",
            r#""sign-return-address"="all""#.into(),
            "",
            none(),
            "(sign-return-address)",
        ),
        (
            "x86_64",
            r#""stack-probe-size"="512""#.into(),
            "",
            none(),
            "stack-probe-size)",
        ),
        (
            "x86_64",
            none(),
            "call void %p() nocf_check",
            none(),
            "`nocf_check`",
        ),
        ("x86_64", none(), "", flag("kcfi", 1), "kcfi"),
        ("aarch64", features("+reserve-x1"), "", none(), "(x1)"),
        ("aarch64", features("+reserve-x17"), "", none(), "(x17)"),
        ("aarch64", features("+reserve-x30"), "", none(), "(x30)"),
        ("aarch64", features("-neon"), "", none(), "`-neon`"),
        (
            "aarch64",
            features("+call-saved-x9"),
            "",
            none(),
            "call-saved",
        ),
        (
            "aarch64",
            features("+retpoline"),
            "",
            none(),
            "(retpoline*)",
        ),
        (
            "aarch64",
            r#""branch-protection-pauth-lr""#.into(),
            "",
            none(),
            "pauth-lr",
        ),
        (
            "aarch64",
            none(),
            "",
            flag("Code Model", 2),
            "(code-model=kernel)",
        ),
        ("aarch64", none(), global, large_and_pic.clone(), "static"),
    ];
    for triple in ["wasm32", "hexagon"] {
        rows.extend([
            (
                triple,
                "fn_ret_thunk_extern".into(),
                "",
                none(),
                "(fn_ret_thunk_extern)",
            ),
            (
                triple,
                r#""use-soft-float"="true""#.into(),
                "",
                none(),
                "(soft-float)",
            ),
            (
                triple,
                r#""probe-stack"="inline-asm""#.into(),
                "",
                none(),
                "stack probes",
            ),
            (triple, features("+reserve-x18"), "", none(), "(reserve-*)"),
            (
                triple,
                none(),
                "",
                flag("cf-protection-branch", 1),
                "(landing-pads)",
            ),
            (
                triple,
                none(),
                "",
                flag("Code Model", 4),
                "(code-model=large)",
            ),
        ]);
    }
    for (triple, attributes, body, flags, cause) in rows {
        let outcome = |attributes: &str, body: &str, flags: &str| {
            let ir = format!(
                "target triple = \"{triple}\"\ndefine void @f(ptr %p, i64 %n) {attributes} {{\n{body}\nret void\n}}\n{flags}"
            );
            let settings = dagling::compile::Settings {
                has_usual_relocations: true,
                ..Way::FAST.settings()
            };
            compile(ir.as_bytes(), "test.ll", &settings, &Bump::new())
                .map(drop)
                .map_err(|error| format!("{error:#}"))
        };
        let error = outcome(&attributes, body, &flags).expect_err(cause);
        assert!(error.contains(cause), "{triple}: `{error}` lacks `{cause}`");
    }
}

#[test]
fn the_presets_are_what_they_say() {
    let traits = |target: &dyn Target| (target.legality().features, target.legality().profile);
    let x86 = dagling_targets::X86::BASELINE
        .with_profile(Profile::KERNEL)
        .unwrap();
    let aarch64 = AArch64::BASELINE.with_profile(Profile::KERNEL).unwrap();
    assert_eq!(traits(&x86), traits(&dagling_targets::X86::KERNEL));
    assert_eq!(traits(&aarch64), traits(&AArch64::KERNEL));

    let spelled_out = Profile::KERNEL.without(Profile::KERNEL_EXTRAS) | Profile::SIGN_NON_LEAF;
    let (features, profile) = traits(
        &AArch64::new("", "+strict-align")
            .unwrap()
            .with_profile(spelled_out)
            .unwrap(),
    );
    assert_eq!(
        (features, profile | Profile::KERNEL_EXTRAS),
        traits(&AArch64::KERNEL)
    );
    assert!(x86.with_profile(Profile::SIGN_NON_LEAF).is_err());
}
