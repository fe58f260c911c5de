//! What a text asks of its code beyond plain instructions: rarer intrinsics, stack probes, and
//! features that change the ABI.
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

use std::ffi::c_void;

use dagling::compile::{Settings, compile};
use dagling::load::Loaded;
use dagling_llvm::Bump;
use dagling_targets::{Level, Options};

type Unary = unsafe extern "C" fn(u64) -> u64;

/// Gives `check` the function `@f` of `source`, which takes and gives an `i64`, from each tier.
fn with_function(source: &str, check: impl Fn(&(dyn Fn(u64) -> u64 + Sync))) {
    for level in [Level::Fast, Level::Optimized] {
        let bump = Bump::new();
        let settings = Settings {
            options: Options::new(level),
            is_detached: true,
            ..Settings::default()
        };
        let image = compile(source.as_bytes(), "test.ll", &settings, &bump)
            .unwrap()
            .into_image()
            .unwrap();
        let loaded = Loaded::new(&image).unwrap();
        // SAFETY: every `@f` in this file has that type.
        let function =
            unsafe { std::mem::transmute::<*const c_void, Unary>(loaded.find("f").unwrap()) };
        // SAFETY: it touches only its own frame, and stays loaded until `check` returns.
        check(&|argument| unsafe { function(argument) });
    }
}

/// A function of the mask `%m`, whose lanes are the low bits of its parameter.
fn of_mask(lanes: u32, body: &str) -> String {
    format!(
        "define i64 @f(i64 %x) {{\n %b = trunc i64 %x to i{lanes}\n %m = bitcast i{lanes} %b to <{lanes} x i1>\n \
         {body}\n ret i64 %r\n}}"
    )
}

#[test]
fn the_first_and_last_active_lanes_are_found() {
    for lanes in [1, 2, 3, 4, 8] {
        let mask = format!("<{lanes} x i1> %m");
        let numbers = format!("<{lanes} x i64>");
        let direct = format!("%r = call i64 @llvm.experimental.cttz.elts({mask}, i1 false)");
        let widened = format!(
            "%v = sext {mask} to {numbers}\n %r = call i64 @llvm.experimental.cttz.elts({numbers} %v, i1 false)"
        );
        for body in [direct, widened] {
            with_function(&of_mask(lanes, &body), |f| {
                (0..1 << lanes).for_each(|bits| {
                    assert_eq!(
                        f(bits),
                        u64::from(bits.trailing_zeros().min(lanes)),
                        "{body}"
                    )
                });
            });
        }
        let body = format!(
            "%v = call {numbers} @llvm.stepvector()\n \
             %r = call i64 @llvm.experimental.vector.extract.last.active({numbers} %v, {mask}, i64 99)"
        );
        with_function(&of_mask(lanes, &body), |f| {
            (0..1 << lanes).for_each(|bits| {
                assert_eq!(
                    f(bits),
                    u64::from(bits.checked_ilog2().unwrap_or(99)),
                    "{body}"
                )
            });
        });
    }
}

#[test]
fn a_partial_sum_keeps_the_total() {
    let body = "%v = zext <8 x i1> %m to <8 x i64>
        %s = call <2 x i64> @llvm.vector.partial.reduce.add(<2 x i64> <i64 100, i64 200>, <8 x i64> %v)
        %r = call i64 @llvm.vector.reduce.add(<2 x i64> %s)";
    with_function(&of_mask(8, body), |f| {
        (0..256).for_each(|bits| assert_eq!(f(bits), 300 + u64::from(bits.count_ones())))
    });
}

#[test]
fn a_lifetime_may_start_through_another_name() {
    for definition in ["bitcast ptr %a to ptr", "select i1 true, ptr %a, ptr null"] {
        let source = format!(
            "define i64 @f(i64 %x) {{
               %a = alloca i64
               %b = alloca i64
               call void @llvm.lifetime.start(i64 8, ptr %a)
               store volatile i64 0, ptr %a
               call void @llvm.lifetime.end(i64 8, ptr %a)
               br label %name
             use:
               call void @llvm.lifetime.start(i64 8, ptr %later)
               call void @llvm.lifetime.start(i64 8, ptr %b)
               store volatile i64 %x, ptr %later
               store volatile i64 0, ptr %b
               %r = load volatile i64, ptr %later
               ret i64 %r
             name:
               %later = {definition}
               br label %use
             }}"
        );
        with_function(&source, |f| assert_eq!(f(7), 7, "{definition}"));
    }
}

const PAGE: usize = 4096;
const FRAME_BYTES: usize = 16 << 20;

/// How many pages of the `FRAME_BYTES` at `start` have never been touched.
extern "C" fn untouched_pages(start: usize) -> u64 {
    let mut pages = vec![0; FRAME_BYTES / PAGE - 1];
    let first = std::ptr::without_provenance_mut(start.next_multiple_of(PAGE));
    // SAFETY: `pages` has a byte for each page that is asked about.
    let status = unsafe { libc::mincore(first, pages.len() * PAGE, pages.as_mut_ptr()) };
    assert_eq!(status, 0);
    pages.iter().filter(|&&page| page & 1 == 0).count() as u64
}

#[test]
fn probes_touch_every_page_of_a_large_frame() {
    let fixed = format!("%a = alloca [{FRAME_BYTES} x i8]");
    let dynamic = format!("%n = add i64 {FRAME_BYTES}, 0\n %a = alloca i8, i64 %n");
    for allocation in [
        format!("{fixed}, align 65536"),
        fixed,
        format!("{dynamic}, align 64"),
        dynamic,
    ] {
        for (attribute, is_probed) in [("", false), (r#""probe-stack"="inline-asm""#, true)] {
            let source = format!(
                "define i64 @f(i64 %x) {attribute} {{\n {allocation}\n %g = inttoptr i64 %x to ptr\n \
                 %r = call i64 %g(ptr %a)\n ret i64 %r\n}}"
            );
            with_function(&source, |f| {
                // Only the stack of a new thread is untouched.
                let thread = std::thread::Builder::new().stack_size(4 * FRAME_BYTES);
                let run = || f((untouched_pages as *const c_void).expose_provenance() as u64);
                let untouched = std::thread::scope(|scope| {
                    thread.spawn_scoped(scope, run).unwrap().join().unwrap()
                });
                assert_eq!(
                    untouched == 0,
                    is_probed,
                    "{untouched} pages are untouched by\n{source}"
                );
            });
        }
    }
}

#[test]
fn the_native_processor_has_the_features_of_the_host() {
    let source = "define i64 @f(i64 %x) {\n %r = call i64 @llvm.ctpop(i64 %x)\n ret i64 %r\n}";
    let code_for = |cpu: &str, features: &str| {
        let settings = Settings {
            cpu: cpu.into(),
            features: features.into(),
            ..Settings::default()
        };
        compile(source.as_bytes(), "test.ll", &settings, &Bump::new())
            .unwrap()
            .into_image()
            .unwrap()
            .sections[0]
            .bytes
            .clone()
    };
    assert_eq!(
        code_for("native", "") == code_for("x86-64", "+popcnt"),
        is_x86_feature_detected!("popcnt")
    );
    assert_eq!(
        code_for("native", "-popcnt,-ssse3,-bmi,-bmi2"),
        code_for("x86-64", "")
    );
}

#[test]
fn an_abi_that_is_not_followed_is_refused() {
    let outcome = |attributes: &str, body: &str| {
        let source = format!("define void @f(ptr %p) {attributes} {{\n {body}\n ret void\n}}");
        compile(
            source.as_bytes(),
            "test.ll",
            &Settings::default(),
            &Bump::new(),
        )
        .map(drop)
        .map_err(|error| format!("{error:#}"))
    };
    for body in [
        "call void %p(<16 x float> zeroinitializer)",
        "%v = call <8 x i64> %p()",
    ] {
        for attributes in [
            r#""target-cpu"="x86-64-v4""#,
            r#""target-features"="+avx512bw""#,
        ] {
            assert!(
                outcome(attributes, body).unwrap_err().contains("AVX-512"),
                "{attributes} {body}"
            );
            outcome(attributes, "call void %p(<8 x float> zeroinitializer)").unwrap();
        }
        outcome(
            r#""target-cpu"="x86-64-v4" "target-features"="-avx512f""#,
            body,
        )
        .unwrap();
    }
    for feature in ["-sse2", "+seses"] {
        assert!(
            outcome(&format!(r#""target-features"="{feature}""#), "")
                .unwrap_err()
                .contains(&feature[1..])
        );
    }
}
