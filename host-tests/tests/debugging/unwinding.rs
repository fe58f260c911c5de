//! The unwind rules, where no debugger steps through them.

use dagling_host_tests::compare::Way;
use dagling_host_tests::platform::{
    AARCH64, HEXAGON, Platform, RISCV32, RISCV64, THUMB, THUMB_SOFT, X86_64,
};
use dagling_targets::Profile;

use crate::{STEPS, tool, tools_for};

const CHAIN: &str = r#"
#include <stdio.h>
#include <unwind.h>

volatile int zero;

static _Unwind_Reason_Code count(struct _Unwind_Context *context, void *frames) {
  ++*(int *)frames;
  return _URC_NO_REASON;
}

__attribute__((noinline)) int depth(int level) {
  volatile char bytes[level + 1];
  int frames = bytes[0] = 0;
  if (level == 0)
    _Unwind_Backtrace(count, &frames);
  else
    frames = depth(level - 1);
  return frames + zero;
}

int main(void) { printf("%d\n", depth(5 + zero) - depth(zero)); }
"#;

/// Counts the frames that lie above a function in `tailcc` whose arguments' area has grown, and
/// above the one that it hands that area to.
const GROWN: &str = r#"
declare i32 @depth(i32)

define tailcc i32 @few(i32 %zero) uwtable {
  %here = call i32 @depth(i32 %zero)
  %both = musttail call tailcc i32 @many(i32 %here, [40 x i32] zeroinitializer)
  ret i32 %both
}

define tailcc i32 @many(i32 %there, [40 x i32] %rest) uwtable {
  %here = call i32 @depth(i32 0)
  %both = add i32 %here, %there
  ret i32 %both
}

define i32 @extra_frames() uwtable {
  %both = call tailcc i32 @few(i32 0)
  %own = call i32 @depth(i32 0)
  %twice = mul i32 %own, 2
  %extra = sub i32 %both, %twice
  ret i32 %extra
}
"#;

#[test]
#[ignore = "needs LLVM, gdb and QEMU"]
fn the_runtime_unwinds_frames_that_pop_their_arguments() {
    let riscv = Platform {
        libraries: "-lunwind",
        ..RISCV64
    };
    let main = CHAIN.replace("depth(5 + zero) - depth(zero)", "extra_frames()");
    let main = format!("int extra_frames(void);{main}");
    for tools in [X86_64, AARCH64, riscv, THUMB].map(tools_for) {
        let main = tools.clang_object(&main, "c", "-O1 -funwind-tables");
        tools
            .check(GROWN, &[main.unwrap()], &Way::TIERS, "2\n")
            .unwrap();
    }
}

#[test]
#[ignore = "needs LLVM, gdb and QEMU"]
fn the_runtime_unwinds_signed_and_far_frames() {
    let signing = Platform {
        runner: "qemu-aarch64 -cpu max,pauth-impdef=on",
        ..AARCH64
    };
    let platforms = [
        Platform {
            profile: Profile::LARGE_MODEL,
            linker: "clang-22 -fuse-ld=bfd -pie",
            ..X86_64
        },
        Platform {
            profile: Profile::SIGN_NON_LEAF,
            ..signing
        },
        Platform {
            profile: Profile::SIGN_ALL.with(Profile::B_KEY),
            ..signing
        },
        Platform {
            libraries: "-lunwind",
            ..RISCV32
        },
        Platform {
            libraries: "-lunwind",
            ..RISCV64
        },
        THUMB,
        THUMB_SOFT,
    ];
    for tools in platforms.map(tools_for) {
        tools
            .check(
                &tools.ir_of_c(CHAIN, "-O1 -funwind-tables").unwrap(),
                &[],
                &[Way::OPTIMIZED],
                "5\n",
            )
            .unwrap();
    }
}

#[test]
#[ignore = "needs LLVM, gdb and QEMU"]
fn only_functions_that_may_unwind_or_ask_get_a_table() {
    let tools = tools_for(X86_64);
    for (attributes, has_table) in [
        ("", true),
        ("nounwind", false),
        ("nounwind uwtable(sync)", true),
    ] {
        let object = tools
            .dagling_object(
                &format!("define void @f() {attributes} {{ ret void }}"),
                Way::FAST,
            )
            .unwrap();
        assert_eq!(
            tool("llvm-readobj-22 -S", &object)
                .unwrap()
                .contains(".eh_frame"),
            has_table,
            "{attributes}"
        );
    }
}

/// The scheduler decides where each rule starts, so follow the packets of each function.
#[test]
#[ignore = "needs LLVM, gdb and QEMU"]
fn hexagon_rules_follow_the_packets() {
    let tools = tools_for(HEXAGON);
    let ir = tools.ir_of_c(STEPS, "-O2 -funwind-tables").unwrap();
    let address = |text: &str| u32::from_str_radix(text.trim().trim_start_matches("0x"), 16).ok();
    for way in [Way::FAST, Way::OPTIMIZED] {
        let object = tools.dagling_object(&ir, way).unwrap();
        let table = tool("llvm-dwarfdump-22 --eh-frame", &object).unwrap();
        let rows = table.lines().filter_map(|line| line.split_once(": CFA="));
        let rows: Vec<_> = rows
            .filter_map(|(start, row)| Some((address(start)?, row)))
            .collect();
        let mut has_frame = false;
        let mut had_frame = false;
        let mut saves = vec![];
        let mut packet = String::new();
        let mut checked = 0;
        for line in tool("llvm-objdump-22 -d --no-show-raw-insn", &object)
            .unwrap()
            .lines()
        {
            if line.ends_with(">:") {
                has_frame = false;
                had_frame = false;
                saves = vec![];
            }
            let Some((Some(at), text)) = line.split_once(':').map(|(at, text)| (address(at), text))
            else {
                continue;
            };
            if text.contains('{') {
                let (_, row) = rows.iter().rfind(|&&(start, _)| start <= at).unwrap();
                assert_eq!(
                    row.starts_with("R30+8: "),
                    has_frame,
                    "{way} at {at:#x}: {row}"
                );
                let expected = if has_frame { 2 + 2 * saves.len() } else { 0 };
                assert_eq!(
                    row.matches("[CFA").count(),
                    expected,
                    "{way} at {at:#x}: {row}"
                );
                assert!(
                    !has_frame || saves.iter().all(|save| row.contains(save)),
                    "{way} at {at:#x}: {row}"
                );
                checked += saves.len();
            }
            packet += text;
            if let Some((offset, pair)) = text
                .split_once("memd(r30+#-0x")
                .and_then(|(_, rest)| rest.split_once(") = "))
            {
                let low = &pair.split_once(':').unwrap().1[..2];
                saves.push(format!("R{low}=[CFA-{}]", address(offset).unwrap() + 8));
            }
            if text.contains('}') {
                // After a tail call, the rules of the body hold again.
                let leaves = packet.contains("jump") && !packet.contains("if");
                had_frame |= packet.contains("allocframe(");
                has_frame = had_frame
                    && (leaves
                        || !packet.contains("deallocframe")
                            && (has_frame || packet.contains("allocframe(")));
                packet.clear();
            }
        }
        assert!(checked > 100, "{way}: few packets have saved registers");
    }
}
