//! What only Thumb has: boards that fault where QEMU's user mode does not, and Arm's own tables in
//! an object.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use dagling_host_tests::compare::{Way, output_of};
use dagling_host_tests::fixture;
use dagling_host_tests::platform::{Platform, THUMB, THUMB_BOARDS, THUMB_SOFT};
use dagling_host_tests::toolchain::Toolchain;
use dagling_targets::Profile;

use crate::c_programs::PASSED;
use crate::{atomics, dump, freestanding, functions_in, gather, on_each_of, written};

const EVERY_TIER: [Way; 3] = [Way::FAST, Way::WITHOUT_DAG, Way::OPTIMIZED];

fn tools_for(platform: Platform) -> Toolchain {
    Toolchain::new(Box::leak(Box::new(platform))).unwrap()
}

#[test]
#[ignore = "needs clang-22, qemu-system-arm, and Rust's core for the boards"]
fn generated_programs_run_on_each_board() {
    on_each_of(THUMB_BOARDS, &[], freestanding::check_programs);
}

#[test]
#[ignore = "needs clang-22, qemu-system-arm, and Rust's core for the boards"]
fn each_board_agrees_with_clang_on_calls() {
    on_each_of(THUMB_BOARDS, &[], freestanding::check_calls);
}

#[test]
#[ignore = "needs clang-22, qemu-system-arm, and Rust's core for the boards"]
fn written_programs_run_on_the_boards() {
    on_each_of(THUMB_BOARDS, &[], |tools| {
        let mut programs = written::programs_for(tools.platform);
        programs.retain(|(_, source, _)| {
            !source.starts_with("; Native only") && !source.contains("@llvm.global_ctors")
        });
        let position = THUMB_BOARDS
            .iter()
            .position(|board| board.name == tools.platform.name);
        let programs =
            dagling_host_tests::share(programs, position.unwrap_or(0), THUMB_BOARDS.len());
        gather(programs.iter().map(|(path, source, expected)| {
            (
                path.display(),
                tools.check(source, &[], &Way::TIERS, expected),
            )
        }))
    });
}

/// Otherwise the other tests on the boards would prove less than they claim.
#[test]
#[ignore = "needs clang-22, qemu-system-arm, and Rust's core for the boards"]
fn a_board_faults_on_what_its_processor_lacks() {
    let cases = [
        ("cortex-m3", "ldr r0, [r1, #1]"),
        ("cortex-m3", ".inst.w 0xFA80F080 @ qadd"),
        ("cortex-m4", "adds r1, #2\\n ldrd r0, r1, [r1]"),
        ("cortex-m4", ".inst.w 0xEE300B00 @ vadd.f64"),
    ];
    for (board, instruction) in cases {
        let tools = Toolchain::new(Platform::named(board).unwrap()).unwrap();
        let source = format!(
            r#"int main(void) {{ __asm__("mov r1, sp\n {instruction}" : : : "r0", "r1"); }}"#
        );
        let program = tools
            .link(&[tools.clang_object(&source, "c", "").unwrap()])
            .unwrap();
        let complaint = format!("{:#}", tools.run(&program, &[]).unwrap_err());
        assert!(complaint.contains("fault at"), "{instruction}: {complaint}");
    }
}

/// Each processor, with a triple for it.
const PROCESSORS: [(&str, &str); 6] = [
    ("cortex-m3", "thumbv7m-none-eabi"),
    ("cortex-m4", "thumbv7em-none-eabi"),
    ("cortex-m4", "thumbv7em-none-eabihf"),
    ("cortex-m7", "thumbv7em-none-eabihf"),
    ("cortex-m33", "thumbv8m.main-none-eabihf"),
    ("cortex-m55", "thumbv8.1m.main-none-eabihf"),
];

fn on_each_processor(check: impl Fn(&Toolchain) -> Result<()>) {
    let outcomes = PROCESSORS.into_iter().map(|(cpu, triple)| {
        // With MVE, passing a vector is an error.
        let tools = tools_for(Platform {
            cpu,
            triple,
            features: "-mve",
            ..THUMB
        });
        (format!("{cpu}, {triple}"), check(&tools))
    });
    gather(outcomes).unwrap();
}

/// What the LLVM tool `name` makes of `input`, if it knows only the triple and the processor.
fn object_from(name: &str, platform: &Platform, input: &Path) -> Result<std::path::PathBuf> {
    let object = input.with_extension("theirs");
    let triple = if name == "llc-22" {
        "-mtriple"
    } else {
        "-triple"
    };
    let mut tool = Command::new(name);
    tool.args([
        "-filetype=obj",
        triple,
        platform.triple,
        "-mcpu",
        platform.cpu,
        "-o",
    ]);
    output_of(tool.args([&object, input]))?;
    Ok(object)
}

/// Zig names the feature `v8m` for a Cortex-M4. It is only the baseline of Armv8-M.
#[test]
fn the_baseline_of_armv8_m_does_not_make_an_object_of_armv8_m() {
    let ir = "define void @f() { ret void }";
    for (features, has_it) in [("+v8m", false), ("+v8m.main", true)] {
        let tools = tools_for(Platform { features, ..THUMB });
        let assembly =
            std::fs::read_to_string(tools.assembly(ir, Way::OPTIMIZED).unwrap()).unwrap();
        assert_eq!(
            assembly.contains(".eabi_attribute\t6, 17"),
            has_it,
            "{assembly}"
        );
    }
}

/// llvm-mc refuses an instruction that the processor lacks. `rules.rs` has every instruction.
#[test]
#[ignore = "needs llvm-mc-22 and llvm-objdump-22"]
fn each_processor_has_the_instructions_that_it_gets() {
    let text = |object: &Path| {
        let listing = dump(object, "--full-contents --section=.text")?;
        anyhow::Ok(
            listing
                .split_once("Contents")
                .context("there is no text")?
                .1
                .to_owned(),
        )
    };
    on_each_processor(|tools| {
        let sources = [
            freestanding::sources(tools.platform),
            vec![atomics::module()],
        ]
        .concat();
        for (ir, way) in sources
            .iter()
            .flat_map(|ir| Way::TIERS.map(|way| (ir, way)))
        {
            // The assembler fills in the distances to local functions, which an object leaves open.
            let ir = &ir.replace("define internal ", "define ");
            let theirs = object_from("llvm-mc-22", tools.platform, &tools.assembly(ir, way)?)?;
            ensure!(
                text(&tools.direct_object(ir, way)?)? == text(&theirs)?,
                "{way}: the bytes differ"
            );
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs llc-22 and llvm-readelf-22"]
fn build_attributes_are_those_of_llc() {
    /// These describe what the source language did, or what no instruction of ours uses.
    const LEFT_OUT: [&str; 7] = [
        "conformance",
        "CPU_name",
        "ABI_PCS_GOT_use",
        "ABI_FP_exceptions",
        "ABI_optimization_goals",
        "FP_HP_extension",
        "MVE_arch",
    ];
    let attributes = |object: &Path| {
        let listing = output_of(Command::new("llvm-readelf-22").arg("-A").arg(object))?;
        let field = |entry: &str, key| Some(entry.split_once(key)?.1.lines().next()?.to_owned());
        let pairs = listing
            .split("Attribute {")
            .filter_map(|entry| field(entry, "TagName: ").zip(field(entry, "Value: ")));
        let shown =
            pairs.filter(|(name, value)| value != "0" && !LEFT_OUT.contains(&name.as_str()));
        anyhow::Ok(shown.collect::<BTreeMap<_, _>>())
    };
    on_each_processor(|tools| {
        let ir = "define void @f() { ret void }";
        let ours = tools.direct_object(ir, Way::FAST)?;
        let source = ours.with_extension("ll");
        std::fs::write(&source, ir)?;
        let [ours, theirs] = [
            attributes(&ours)?,
            attributes(&object_from("llc-22", tools.platform, &source)?)?,
        ];
        ensure!(
            ours == theirs && ours.len() >= 9,
            "{ours:#?}, and not {theirs:#?}"
        );
        Ok(())
    });
}

/// The addresses of functions and of blocks, in code and in data, all have the Thumb bit.
const POINTERS: &str = r#"
@table = internal constant [3 x ptr] [ptr @hidden, ptr @other_name, ptr blockaddress(@main, %jumped)]
@distance = internal constant i32 sub (i32 ptrtoint (ptr @hidden to i32), i32 ptrtoint (ptr @distance to i32))
@other_name = alias i32 (i32), ptr @hidden
define private i32 @hidden(i32 %x) {
  %r = add i32 %x, -1
  ret i32 %r
}
define i32 @main() {
  %first = load volatile ptr, ptr @table
  %second = load volatile ptr, ptr getelementptr (ptr, ptr @table, i32 1)
  %label = load volatile ptr, ptr getelementptr (ptr, ptr @table, i32 2)
  %offset = load volatile i32, ptr @distance
  %third = getelementptr i8, ptr @distance, i32 %offset
  %slot = alloca ptr
  store volatile ptr @hidden, ptr %slot
  %fourth = load volatile ptr, ptr %slot
  %bits = ptrtoint ptr %label to i32
  %bit = and i32 %bits, 1
  %four = shl i32 %bit, 2
  %a = call i32 %first(i32 %four)
  %b = call i32 %second(i32 %a)
  %c = call i32 %third(i32 %b)
  %d = call i32 %fourth(i32 %c)
  indirectbr ptr %label, [label %jumped, label %wrong]
jumped:
  ret i32 %d
wrong:
  ret i32 9
}"#;

#[test]
#[ignore = "needs clang-22, GNU ld, qemu-system-arm, and Rust's core for the boards"]
fn both_linkers_keep_the_thumb_bit() {
    on_each_of(&THUMB_BOARDS[..3], &[], |tools| {
        let with_gnu = tools_for(Platform {
            libraries: "--ld-path=arm-none-eabi-ld -Wl,-z,noexecstack,--no-warn-rwx-segments,--fatal-warnings",
            ..*tools.platform
        });
        tools.check(POINTERS, &[], &Way::TIERS, "").context("lld")?;
        with_gnu
            .check(POINTERS, &[], &Way::TIERS, "")
            .context("GNU ld")?;
        tools.go_through_assembly();
        tools
            .check(POINTERS, &[], &Way::TIERS, "")
            .context("assembly")
    });
}

#[test]
#[ignore = "needs clang-22 and QEMU"]
fn either_convention_may_be_named() {
    let source = r#"#include "check.h"
        typedef struct { float x, y; } Point;
        #define DECLARE(prefix) \
            __attribute__((pcs("aapcs"))) double prefix##base(float a, double b, Point c); \
            __attribute__((pcs("aapcs-vfp"))) double prefix##vfp(float a, double b, Point c);
        #define DEFINE(name) double name(float a, double b, Point c) { return a + 10 * b + 100 * c.x + 1000 * c.y; }
        DECLARE(own_) DECLARE(other_)
        #ifdef IS_OURS
        DEFINE(own_base) DEFINE(own_vfp)
        int check_ours(void);
        int main(void) {
            CHECK(other_base(1, 2, (Point){3, 4}) == 4321 && other_vfp(1, 2, (Point){3, 4}) == 4321 && check_ours());
            return passed();
        }
        #else
        DEFINE(other_base) DEFINE(other_vfp)
        int check_ours(void) { return own_base(1, 2, (Point){3, 4}) == 4321 && own_vfp(1, 2, (Point){3, 4}) == 4321; }
        #endif"#;
    let tools = tools_for(THUMB);
    let ir = tools.ir_of_c(source, "-O1 -DIS_OURS").unwrap();
    assert!(ir.contains("arm_aapcscc"));
    let theirs = tools.clang_object(source, "c", "-O1").unwrap();
    tools.check(&ir, &[theirs], &EVERY_TIER, PASSED).unwrap();
}

/// Ending a thread unwinds it, and runs the cleanup of clang's function, whose values lie in the
/// registers that ours saved.
#[test]
#[ignore = "needs clang-22 and QEMU"]
fn unwinding_restores_the_registers_of_each_kind_of_frame() {
    let ours = r#"volatile int number;
        volatile float real;
        void leave(void);
        #define BUSY(call) \
            int a = number, b = number, c = number, d = number, e = number, f = number, g = number; \
            float x = real, y = real, z = real; \
            call; \
            number = a, number = b, number = c, number = d, number = e, number = f, number = g; \
            real = x, real = y, real = z
        #define CALLER __attribute__((noinline)) static void
        CALLER small(void) { leave(); number = 0; }
        CALLER medium(void) { volatile char bytes[400]; bytes[0] = 0; BUSY(small()); }
        CALLER large(void) { volatile char bytes[70000]; bytes[0] = 0; BUSY(medium()); }
        CALLER aligned(void) { _Alignas(64) volatile char bytes[64]; bytes[0] = 0; BUSY(large()); }
        CALLER dynamic(void) { volatile char bytes[number + 9]; bytes[0] = 0; BUSY(aligned()); }
        void outermost(int count, ...) {
            __builtin_va_list list;
            __builtin_va_start(list, count);
            if (__builtin_va_arg(list, int) == 0) return;
            BUSY(dynamic());
        }"#;
    let theirs = r#"#include <pthread.h>
        #include "check.h"
        void outermost(int count, ...);
        void leave(void) { pthread_exit(0); }
        static volatile int next;
        struct held { int a, b, c, d, e, f, g; float x, y, z; };
        __attribute__((always_inline)) static void show(struct held *it) {
            printf("%d %d %d %d %d %d %d %g %g %g\n", it->a, it->b, it->c, it->d, it->e, it->f, it->g, it->x, it->y, it->z);
        }
        static void *run(void *unused) {
            __attribute__((cleanup(show))) struct held it = {++next, ++next, ++next, ++next, ++next, ++next, ++next, ++next, ++next, ++next};
            outermost(1, 1);
            abort();
        }
        int main(void) {
            pthread_t thread;
            return pthread_create(&thread, 0, run, 0) || pthread_join(thread, 0);
        }"#;
    let with_frame_pointers = Platform {
        profile: Profile::FRAME_POINTERS,
        ..THUMB
    };
    for (platform, assembles) in [
        (THUMB, false),
        (THUMB_SOFT, false),
        (with_frame_pointers, true),
    ] {
        let tools = tools_for(platform);
        if assembles {
            tools.go_through_assembly();
        }
        let ir = tools
            .ir_of_c(ours, "-O2 -fexceptions -fomit-frame-pointer")
            .unwrap();
        let theirs = tools.clang_object(theirs, "c", "-O2 -fexceptions").unwrap();
        tools
            .check(&ir, &[theirs], &EVERY_TIER, "1 2 3 4 5 6 7 8 9 10\n")
            .unwrap();
    }
}

#[test]
#[ignore = "needs llvm-readelf-22 and llvm-objdump-22"]
fn objects_mark_their_literals_and_what_never_unwinds_or_is_read() {
    let ir = r#"@far = external global i32
        define ptr @first() nounwind { ret ptr @far }
        define i32 @second() "target-features"="+execute-only" { ret i32 1 }"#;
    let tools = tools_for(THUMB_SOFT);
    let object = tools.dagling_object(ir, Way::OPTIMIZED).unwrap();
    let code = dump(&object, "-d").unwrap();
    assert!(
        code.matches(".word").count() == 1 && code.matches("bx\tlr").count() == 2,
        "{code}"
    );
    let tables = output_of(
        Command::new("llvm-readelf-22")
            .args(["--unwind", "--sections"])
            .arg(&object),
    )
    .unwrap();
    for piece in ["CantUnwind", "Compact (Inline)", " AXy "] {
        assert_eq!(tables.matches(piece).count(), 1, "{piece} in {tables}");
    }
}

#[test]
#[ignore = "needs clang-22 and QEMU"]
fn probes_stop_at_a_guard_page() {
    let with_frame_pointers = Profile::STACK_PROBES | Profile::FRAME_POINTERS;
    for (platform, profile, outcome) in [
        (THUMB, Profile::STACK_PROBES, "stops\n"),
        (THUMB_SOFT, with_frame_pointers, "stops\n"),
        (THUMB, Profile::NONE, "steps over\n"),
    ] {
        let tools = tools_for(Platform {
            profile,
            ..platform
        });
        let ir = tools
            .ir_of_c(&fixture("kernel/guard-page.c"), "-O2 -DGUARD=4096")
            .unwrap();
        tools
            .check(&ir, &[], &Way::TIERS, &outcome.repeat(5))
            .unwrap();
    }
}

#[test]
#[ignore = "needs llvm-objdump-22"]
fn a_reserved_register_is_never_named() {
    let sources = freestanding::sources(&THUMB);
    let names_r9 = |features, way| {
        let tools = tools_for(Platform { features, ..THUMB });
        sources.iter().any(|ir| {
            let functions = functions_in(&tools, &tools.dagling_object(ir, way).unwrap()).unwrap();
            let mut words = functions
                .values()
                .flat_map(|code| code.split(|letter: char| !letter.is_alphanumeric()));
            words.any(|word| word == "r9")
        })
    };
    for way in Way::TIERS {
        assert!(names_r9("", way) && !names_r9("+reserve-r9", way), "{way}");
    }
}
