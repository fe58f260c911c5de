//! Stack maps and patchpoints, read and patched by a runtime through LLVM's section.

use dagling_host_tests::compare::Way;
use dagling_host_tests::platform::{AARCH64, Platform, RISCV64, THUMB, X86_64};

use crate::{tool, tools_for};

/// More than there are registers, or operands in an instruction.
const COMPUTED: usize = 40;

fn program() -> String {
    // A processor extends the result of an operation on 32 bits by itself, so `%v` may name a
    // narrower register.
    let make = |index| {
        let call = format!(
            "%c{index} = call i64 @opaque(i64 {})
",
            99 + index
        );
        let sum = format!(
            "%t{index} = trunc i64 %c{index} to i32
%s{index} = add i32 %t{index}, 1
"
        );
        format!(
            "{call}{sum}%v{index} = zext i32 %s{index} to i64
"
        )
    };
    let made: String = (0..COMPUTED).map(make).collect();
    let live: String = (0..COMPUTED)
        .map(|index| format!(", i64 %v{index}"))
        .collect();
    format!(
        r#"
@table = external global [4 x i64]
declare i64 @opaque(i64)
declare i64 @inspect(i64, i64)

define i64 @live(i64 %x) {{
entry:
  %slot = alloca i64
  store i64 77, ptr %slot
  %byte = trunc i64 %x to i8
  %real = sitofp i64 %x to double
  %folded = add i64 20, 22
{made}  br label %again
again:
  %turn = phi i64 [0, %entry], [%next, %again]
  call i64 @inspect(i64 1, i64 0)
  call void (i64, i32, ...) @llvm.experimental.stackmap(i64 1, i32 8, i64 %turn, i8 %byte, double %real, ptr %slot,
      i32 -5, i64 8589934592, ptr inttoptr (i64 9 to ptr){live})
  %next = add i64 %turn, 1
  %repeats = icmp ult i64 %next, 2
  br i1 %repeats, label %again, label %last
last:
  %result = call i64 (i64, i32, ptr, i32, ...) @llvm.experimental.patchpoint.i64(i64 2, i32 16, ptr @inspect, i32 2,
      i64 2, i64 16, i64 %x, i64 %folded, ptr @table, ptr getelementptr (i8, ptr @table, i64 8),
      i64 add (i64 ptrtoint (ptr @table to i64), i64 16){live})
  %sum = add i64 %result, %v7
  ret i64 %sum
}}

define i64 @patched(i64 %x) {{
  %result = call i64 (i64, i32, ptr, i32, ...) @llvm.experimental.patchpoint.i64(i64 3, i32 24, ptr @opaque, i32 2,
      i64 %x, i64 7)
  %sum = add i64 %result, %x
  ret i64 %sum
}}

define i64 @far_call(i64 %x) {{
  call void (i64, i32, ptr, i32, ...) @llvm.experimental.patchpoint.void(i64 6, i32 12, ptr null, i32 0)
  %first = call i64 (i64, i32, ptr, i32, ...) @llvm.experimental.patchpoint.i64(i64 4, i32 24,
      ptr inttoptr (i64 -281474976710654 to ptr), i32 2, i64 %x, i64 %x)
  %second = call i64 (i64, i32, ptr, i32, ...) @llvm.experimental.patchpoint.i64(i64 5, i32 24, ptr null, i32 2,
      i64 %first, i64 %x)
  ret i64 %second
}}
"#
    )
}

fn check(platform: Platform) {
    let tools = tools_for(platform);
    let runtime = tools
        .clang_object(
            include_str!("../../fixtures/debugging/runtime.c"),
            "c",
            "-fPIE -fvisibility=hidden",
        )
        .unwrap();
    let computed: String = (0..COMPUTED)
        .map(|index| format!(" {}", 100 + index))
        .collect();
    let at_call = |turn| {
        format!(
            "1: {turn} 3 {} 77 -5 8589934592 9{computed}\n",
            3f64.to_bits()
        )
    };
    let expected = format!(
        "{}{}2: 3 42 table+0 table+8 table+16{computed}\n1107\n12\n48\n125\n",
        at_call(0),
        at_call(1)
    );
    let blinded = Way {
        blinding_seed: 1,
        ..Way::OPTIMIZED
    };
    let calls_address = "declare void @llvm.experimental.patchpoint.void(i64, i32, ptr, i32, ...)
        define void @f() {
          call void (i64, i32, ptr, i32, ...) @llvm.experimental.patchpoint.void(i64 1, i32 24, ptr inttoptr (i64 4096 to ptr), i32 0)
          ret void
        }";
    let refusal = tools.dagling_object(calls_address, blinded).unwrap_err();
    assert!(
        refusal.to_string().contains("in a blinded function"),
        "{refusal}"
    );
    for way in Way::portable(2).map(|way| Way {
        blinding_seed: 0,
        ..way
    }) {
        let object = tools.dagling_object(&program(), way).unwrap();
        let listing = tool("llvm-readobj-22 --stackmap", &object).unwrap();
        assert!(
            listing.contains("Num Records: 6") && listing.contains("Record ID: 5,"),
            "{listing}"
        );
        tool(
            "llvm-objcopy-22 --globalize-symbol=__LLVM_StackMaps",
            &object,
        )
        .unwrap();
        let linked = tools.link(&[object, runtime.clone()]).unwrap();
        assert_eq!(tools.run(&linked, &[]).unwrap(), expected, "{way}");
    }
}

#[test]
#[ignore = "needs LLVM, gdb and QEMU"]
fn x86() {
    check(X86_64);
}

#[test]
#[ignore = "needs LLVM, gdb and QEMU"]
fn aarch64() {
    check(AARCH64);
}

#[test]
#[ignore = "needs LLVM, gdb and QEMU"]
fn riscv() {
    check(RISCV64);
}

#[test]
#[ignore = "needs LLVM"]
fn a_record_of_any_registers_starts_with_the_result_and_the_arguments() {
    let ir = "define i64 @f(i64 %x, i32 %y) {
          %result = call anyregcc i64 (i64, i32, ptr, i32, ...) @llvm.experimental.patchpoint.i64(i64 1, i32 16, ptr null,
              i32 2, i32 %y, i64 %x, i64 42)
          ret i64 %result
        }";
    for (platform, [result, first, second]) in [(X86_64, [0, 5, 4]), (AARCH64, [0, 0, 1])] {
        let tools = tools_for(platform);
        let expected = [
            format!("#1: Register R#{result}, size: 8"),
            format!("#2: Register R#{first}, size: 4"),
            format!("#3: Register R#{second}, size: 8"),
            "#4: Constant 42".to_owned(),
        ];
        for way in Way::TIERS {
            let object = tools.dagling_object(ir, way).unwrap();
            let listing = tool("llvm-readobj-22 --stackmap", &object).unwrap();
            assert!(
                expected.iter().all(|line| listing.contains(line)),
                "{listing}"
            );
        }
    }
}

/// The runtime above is for registers of 64 bits, so this has one of its own.
#[test]
#[ignore = "needs LLVM, gdb and QEMU"]
fn thumb() {
    let ir = "declare i32 @inspect(i32)
        define i32 @live(i32 %x) {
          %slot = alloca i32
          store i32 77, ptr %slot
          %triple = mul i32 %x, 3
          %result = call i32 (i64, i32, ptr, i32, ...) @llvm.experimental.patchpoint.i32(i64 1, i32 16, ptr @inspect,
              i32 1, i32 %x, i32 %triple, ptr %slot, i32 -5)
          ret i32 %result
        }";
    let runtime = r#"#include "check.h"
        struct location { uint8_t kind, spare; uint16_t bytes, reg, more; int32_t offset; };
        extern struct {
            uint32_t header[4];
            uint64_t address, frame_bytes, record_count, id;
            uint32_t offset;
            uint16_t flags, count;
            struct location locations[];
        } __LLVM_StackMaps;
        int live(int);
        // From `r0` up, with `sp` in its place.
        int report(const uint32_t *registers) {
            CHECK(__LLVM_StackMaps.address == (uintptr_t)live);
            CHECK(registers[14] - (uintptr_t)live - __LLVM_StackMaps.offset <= 16);
            for (int index = 0; index < __LLVM_StackMaps.count; index++) {
                struct location at = __LLVM_StackMaps.locations[index];
                uint32_t base = registers[at.reg];
                printf("%d\n", at.kind == 1 ? base : at.kind == 4 ? at.offset : *(int *)(base + at.offset));
            }
            return registers[0] + 1;
        }
        __attribute__((naked)) int inspect(int x) {
            __asm__("mov ip, sp\n push {ip, lr}\n push {r0-r12}\n mov r0, sp\n sub sp, #4\n bl report\n add sp, #60\n pop {pc}");
        }
        int main(void) { printf("%d\n", live(4)); }"#;
    let tools = tools_for(THUMB);
    let runtime = tools.clang_object(runtime, "c", "").unwrap();
    for way in Way::portable(2) {
        let object = tools.dagling_object(ir, way).unwrap();
        tool(
            "llvm-objcopy-22 --globalize-symbol=__LLVM_StackMaps",
            &object,
        )
        .unwrap();
        let linked = tools.link(&[object, runtime.clone()]).unwrap();
        assert_eq!(tools.run(&linked, &[]).unwrap(), "12\n77\n-5\n5\n", "{way}");
    }
}
