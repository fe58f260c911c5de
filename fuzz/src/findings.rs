//! What the fuzzers found, made small, and what they are unlikely to find.

use dagling::architecture::Architecture;
use dagling::load::Loaded;
use dagling_host_tests::compare::Way;
use dagling_host_tests::gather;
use dagling_llvm::Bump;
use dagling_targets::{Profile, RelocationModel};

use crate::setup::Setup;

/// Both tiers of each target, with `features`.
fn setups(architectures: &[Architecture], features: &str) -> Vec<Setup> {
    let profile = Profile::NONE;
    let relocation_model = RelocationModel::Pic;
    let setup = |architecture, way| Setup {
        architecture,
        cpu: "",
        features: features.into(),
        profile,
        way,
        relocation_model,
    };
    architectures
        .iter()
        .flat_map(|&each| [Way::FAST, Way::OPTIMIZED].map(|way| setup(each, way)))
        .collect()
}

/// The allocation checker or WebAssembly's validator accepts the code.
#[track_caller]
fn assert_compiles(architectures: &[Architecture], features: &str, source: &str) {
    let setups = setups(architectures, features);
    gather(
        setups
            .iter()
            .map(|setup| (setup, crate::text::compile(source.as_bytes(), setup))),
    )
    .unwrap();
}

#[track_caller]
fn assert_refused(architectures: &[Architecture], features: &str, source: &str, cause: &str) {
    for setup in setups(architectures, features) {
        let message = format!(
            "{:#}",
            crate::text::compile(source.as_bytes(), &setup).expect_err(source)
        );
        assert!(
            message.contains(cause),
            "{setup}: wanted `{cause}`, got {message}"
        );
    }
}

#[test]
fn a_block_that_enters_an_inner_loop_from_the_side_is_in_the_outer_loop() {
    let source = "define void @f(ptr %p, i1 %c, i1 %d, i1 %e) {
        entry: br label %outer
        outer: br i1 %c, label %side, label %inner
        side: store volatile i8 1, ptr %p
          br label %middle
        inner: store volatile i8 2, ptr %p
          br label %middle
        middle: br i1 %d, label %inner, label %latch
        latch: br i1 %e, label %outer, label %done
        done: ret void
    }";
    assert_compiles(&Architecture::ALL, "", source);
}

#[test]
fn two_pointers_for_results_do_not_share_a_register() {
    let source = "define [20 x i64] @f(ptr sret(i8) %p) {
        %all = call [20 x i64] @f(ptr sret(i8) %p)
        store i8 0, ptr %p
        ret [20 x i64] %all
    }";
    assert_compiles(&Architecture::ALL, "", source);
}

#[test]
fn an_access_may_promise_more_alignment_than_a_word_counts_in_bits() {
    let source = "define void @f(ptr %p) {
        %value = load i64, ptr %p, align 1073741824
        store i64 %value, ptr %p, align 536870912
        ret void
    }";
    assert_compiles(&Architecture::ALL, "", source);
}

#[test]
fn the_checker_accepts_a_last_lane_that_outlives_a_call_and_becomes_a_vector() {
    let source = "define <3 x double> @f(ptr %p, i1 %c) {
        entry: %x = load <3 x double>, ptr %p
          %sines = call <3 x double> @llvm.sin(<3 x double> %x)
          store <3 x double> %sines, ptr %p
          br label %later
        later: %same = phi <3 x double> [ %x, %entry ]
          %least = call <3 x double> @llvm.minnum(<3 x double> %same, <3 x double> %sines)
          ret <3 x double> %least
    }";
    assert_compiles(&[Architecture::AArch64], "", source);
}

#[test]
fn a_comdat_has_no_zero_byte_in_its_name() {
    let source = "$\"c\\00\" = comdat any\n@a = global i8 1, comdat($\"c\\00\")";
    assert_refused(&Architecture::ALL, "", source, "zero byte");
}

#[test]
fn two_globals_do_not_define_one_symbol() {
    for (one, other) in [
        ("@0", "@__unnamed_0"),
        (r#"@"\01a""#, "@a"),
        ("@0", r#"@"\01__unnamed_0""#),
    ] {
        for rest in ["global i8 2", "external global i8"] {
            assert_refused(
                &Architecture::ALL,
                "",
                &format!("{one} = global i8 1\n{other} = {rest}"),
                "same symbol",
            );
        }
    }
    let declared = r#"@a = external global i8
        @"\01a" = external global i8
        @both = global [2 x ptr] [ptr @a, ptr @"\01a"]"#;
    assert_compiles(&Architecture::ALL, "", declared);
}

#[test]
fn the_limit_on_data_counts_every_variable_and_its_padding() {
    let three = |line: fn(u8) -> String| (0..3).map(line).collect::<Vec<_>>().join("\n");
    for source in [
        three(|n| format!("@a{n} = constant [1000000000 x i8] zeroinitializer")),
        three(|n| format!("@a{n} = global i8 1, align 1073741824")),
        "@a = global i8 0\n@b = global [1073741823 x i8] zeroinitializer, align 1073741824\n\
         @c = global [1073741824 x i8] zeroinitializer"
            .to_owned(),
        three(|n| format!("define void @f{n}() align 1073741824 {{\n ret void\n}}")),
    ] {
        assert_refused(&Architecture::ALL, "", &source, "limit of 2 GiB");
    }
}

#[test]
fn a_huge_inline_fill_is_refused_before_it_is_expanded() {
    let source = "define void @f(ptr %p) {
        call void @llvm.memset.inline.p0.i32(ptr %p, i8 0, i32 1000000000, i1 false)
        ret void
    }";
    assert_refused(&Architecture::ALL, "", source, "limit of 1 MiB");
}

/// Random code seldom has a branch of exactly the longest short distance. Here each trap is one
/// byte.
#[test]
fn x86_branches_land_at_every_distance_around_the_short_range() {
    for (setup, traps) in setups(&[Architecture::X86], "")
        .iter()
        .flat_map(|setup| (90..140).map(move |n| (setup, n)))
    {
        let source = format!(
            "define i32 @f(i1 %traps) {{
            entry: br label %loop
            loop: %count = phi i32 [ 0, %entry ], [ %next, %latch ]
              br i1 %traps, label %skipped, label %latch
            skipped: {} br label %latch
            latch: %next = add i32 %count, 1
              %more = icmp ult i32 %next, 3
              br i1 %more, label %loop, label %done
            done: ret i32 %next
            }}",
            "call void @llvm.debugtrap()\n".repeat(traps)
        );
        let bump = Bump::new();
        let image =
            dagling::compile::compile(source.as_bytes(), "case.ll", &setup.settings(), &bump)
                .unwrap()
                .into_image()
                .unwrap();
        let loaded = Loaded::new(&image).unwrap();
        // SAFETY: `f` has this type, and touches no memory.
        let f = unsafe {
            std::mem::transmute::<*const std::ffi::c_void, extern "C" fn(bool) -> i32>(
                loaded.find("f").unwrap(),
            )
        };
        assert_eq!(f(false), 3, "{setup}, {traps} traps");
    }
}

#[test]
fn a_carry_out_of_64_bits_goes_into_a_lane_of_32() {
    let source = r#"@out = global i64 0
        @in = global <3 x i128> <i128 0, i128 9, i128 0>
        @format = constant [12 x i8] c"%lld: %llx\0A\00"
        declare i32 @printf(ptr, ...)
        define i32 @main() {
          %a = load <3 x i128>, ptr @in
          %both = call { <3 x i128>, <3 x i1> } @llvm.usub.with.overflow.v3i128(<3 x i128> %a, <3 x i128> splat (i128 5))
          %borrows = extractvalue { <3 x i128>, <3 x i1> } %both, 1
          %bytes = zext <3 x i1> %borrows to <3 x i8>
          store <3 x i8> %bytes, ptr @out
          %word = load volatile i64, ptr @out
          call i32 (ptr, ...) @printf(ptr @format, i64 0, i64 %word)
          ret i32 0
        }"#;
    for setup in setups(&[Architecture::X86], "+sse4.1") {
        crate::differential::compare(&setup, source).unwrap();
    }
}

/// The fault shows when the DAG takes the shift and the baseline tier takes the rest, so this tries
/// many such mixes.
#[test]
fn a_frozen_shift_by_too_large_a_constant_fits_its_type() {
    let source = r#"@out = global i64 0
        @in = global i8 -1
        @format = constant [12 x i8] c"%lld: %llx\0A\00"
        declare i32 @printf(ptr, ...)
        define i32 @main() {
          %byte = load i8, ptr @in
          %shifted = shl i8 %byte, 63
          %frozen = freeze i8 %shifted
          %wide = zext i8 %frozen to i64
          %above = lshr i64 %wide, 8
          store i64 %above, ptr @out
          call i32 (ptr, ...) @printf(ptr @format, i64 0, i64 %above)
          ret i32 0
        }"#;
    for mut setup in setups(&[Architecture::X86], "") {
        for seed in (1000..3000).step_by(37) {
            setup.way.fallback_seed = seed;
            crate::differential::compare(&setup, source).unwrap();
        }
    }
}

#[test]
fn lanes_count_towards_the_parameters_that_engines_take() {
    let uses = [
        "define void @f(PARAMS) { ret void }",
        "define void @f(ptr %g) { call void %g(ARGUMENTS) ret void }",
        "declare void @f(PARAMS)\n@p = global ptr @f",
    ];
    for source in uses {
        let with = |scalars: usize| {
            let types = [vec!["<128 x i8>"; 7], vec!["i32"; scalars]].concat();
            let arguments = types.join(" zeroinitializer, ") + " 0";
            source
                .replace("PARAMS", &types.join(", "))
                .replace("ARGUMENTS", &arguments)
        };
        assert_compiles(&[Architecture::Wasm], "-simd128", &with(104));
        assert_refused(
            &[Architecture::Wasm],
            "-simd128",
            &with(105),
            "limit of 1,000 parameters",
        );
    }
}
