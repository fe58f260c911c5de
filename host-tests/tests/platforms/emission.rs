//! What shows only in the bytes of functions: their addresses, their traps, and the data among
//! their instructions.

use anyhow::ensure;
use dagling_host_tests::compare::Way;
use dagling_host_tests::platform::{AARCH64, Capability, HEXAGON, Platform};
use dagling_host_tests::toolchain::Toolchain;
use dagling_targets::{Profile, RelocationModel};

use crate::{dump, functions_in, on_each_platform};

#[test]
#[ignore = "needs llvm-objdump-22"]
fn functions_without_instructions_take_room() {
    let ir = "define void @first() { unreachable }
        define i32 @second(i32 %x) {\n %dead = add i32 %x, 1\n br label %end\nend:\n unreachable\n}
        define void @third() { ret void }";
    on_each_platform(&[Capability::ReadableCode], |tools| {
        for way in Way::TIERS {
            // Functions with one address would share a heading.
            let functions = functions_in(tools, &tools.dagling_object(ir, way)?)?;
            ensure!(
                functions.keys().eq(["first", "second", "third"]),
                "{way}: {functions:?}"
            );
        }
        Ok(())
    });
}

pub const TRAPS: &str = r#"
define void @low() nounwind {
  call void @llvm.ubsantrap(i8 0)
  unreachable
}
define void @high() nounwind {
  call void @llvm.ubsantrap(i8 -56)
  unreachable
}"#;

#[test]
#[ignore = "needs clang-22 and llvm-objdump-22"]
fn a_trap_carries_the_number_of_its_check() {
    on_each_platform(&[Capability::ReadableCode], |tools| {
        if tools.platform.is_hexagon() || tools.platform.is_riscv() || tools.platform.is_thumb() {
            return tools.dagling_object(TRAPS, Way::FAST).map(drop);
        }
        let traps = |object: std::path::PathBuf| {
            let functions = functions_in(tools, &object)?.into_values();
            anyhow::Ok(
                functions
                    .map(|code| code.lines().next().map(str::to_owned))
                    .collect::<Vec<_>>(),
            )
        };
        let expected = traps(tools.clang_object(TRAPS, "ll", "-O2")?)?;
        for way in Way::TIERS {
            let ours = traps(tools.dagling_object(TRAPS, way)?)?;
            ensure!(
                ours == expected && ours[0] != ours[1],
                "{way}: {ours:?}, and not {expected:?}"
            );
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn a_named_handler_takes_the_place_of_traps() {
    let ir = r#"
        define void @run() {
          call void @llvm.debugtrap() "trap-func-name"="declared"
          call void @llvm.trap() "trap-func-name"="declared"
          call void @llvm.ubsantrap(i8 -56) #0
          ret void
        }
        declare void @declared()
        attributes #0 = { "trap-func-name"="undeclared" }"#;
    let handlers = r#"#include "check.h"
        void declared(void) { puts("trap"); }
        void undeclared(unsigned char check) { printf("%d\n", check); }
        void run(void);
        int main(void) { run(); }"#;
    on_each_platform(&[], |tools| {
        tools.check(
            ir,
            &[tools.clang_object(handlers, "c", "")?],
            &Way::TIERS,
            "trap\ntrap\n200\n",
        )
    });
}

/// A disassembler decodes all that no mapping symbol marks as data, and a linker may patch it for
/// an erratum.
#[test]
#[ignore = "needs llvm-objdump-22"]
fn data_among_instructions_is_marked() {
    static LARGE: Platform = Platform {
        profile: Profile::LARGE_MODEL,
        relocation_model: RelocationModel::Static,
        ..AARCH64
    };
    let cases: String = (0..9)
        .map(|case| format!("i32 {case}, label %to{} ", case % 5))
        .collect();
    let blocks: String = (0..5).map(|block| format!("to{block}:\n call void @use(ptr blockaddress(@f, %end), <4 x i32> <i32 7, i32 9, i32 {block}, i32 70000>)\n br label %end\n")).collect();
    let ir = format!(
        "declare void @use(ptr, <4 x i32>)\ndefine void @f(i32 %x) {{\n switch i32 %x, label %end [{cases}]\n{blocks}end:\n ret void\n}}\ndefine void @g() {{ ret void }}"
    );
    // The table and the constants lie apart, but the distance to a block is in the text.
    for platform in [&AARCH64, &LARGE] {
        let tools = Toolchain::new(platform).unwrap();
        for way in Way::TIERS {
            let listing = dump(&tools.dagling_object(&ir, way).unwrap(), "-d").unwrap();
            let is_marked = listing.contains(".word")
                && !listing.contains("udf")
                && !listing.contains("unknown");
            assert!(
                is_marked && listing.matches("\tret").count() >= 2,
                "{way}:\n{listing}"
            );
        }
    }
}

#[test]
#[ignore = "needs clang-22, and Hexagon's linker and runner"]
fn return_addresses_are_not_scrambled_by_the_frame_key() {
    let ours = r#"#include "check.h"
        OPAQUE void nothing(void) {}
        void *of_leaf(void) { return __builtin_return_address(0); }
        void *after_call(void) { nothing(); return __builtin_return_address(0); }
        OPAQUE void *of_caller(void) { return __builtin_return_address(1); }
        void *through_callee(void) { void *volatile address = of_caller(); return address; }"#;
    let driver = r#"#include "check.h"
        void *of_leaf(void), *after_call(void), *through_callee(void);
        int main(void) {
            __asm__ volatile("framekey = %0" : : "r"(0x5A5A0000) : "memory");
            void *addresses[] = {of_leaf(), after_call(), through_callee()};
            __asm__ volatile("framekey = %0" : : "r"(0) : "memory");
            for (int i = 0; i < 3; i++) CHECK((uintptr_t)addresses[i] - (uintptr_t)main < 256);
            return passed();
        }"#;
    let tools = Toolchain::new(&HEXAGON).unwrap();
    let ir = tools.ir_of_c(ours, "-O2").unwrap();
    let driver = tools.clang_object(driver, "c", "").unwrap();
    tools
        .check(&ir, &[driver], &Way::TIERS, crate::c_programs::PASSED)
        .unwrap();
}
