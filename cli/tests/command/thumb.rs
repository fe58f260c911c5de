//! What a triple of Thumb and the flags beside it decide.

use crate::{fail, folder_with, succeed};

const SUM: &str =
    "define float @sum(float %a, float %b) {\n%c = fadd float %a, %b\nret float %c\n}";

#[test]
fn the_triple_and_the_flags_choose_the_fpu_and_the_convention() {
    let folder = folder_with(&[("sum.ll", SUM)]);
    let [calls, moves, adds] = ["__aeabi_fadd", "vmov\ts", "vadd.f32"];
    let rows: [(&str, &[&str]); 8] = [
        ("thumbv7m-none-eabi", &[calls]),
        ("thumbv7em-none-eabi -mcpu=cortex-m4", &[moves, adds]),
        (
            "thumbv7em-none-eabi -mcpu=cortex-m4 -mattr=-fpregs",
            &[calls],
        ),
        (
            "thumbv7em-none-eabi -mcpu=cortex-m4 -float-abi=hard",
            &[adds],
        ),
        ("thumbv7em-none-eabi -mattr=+hard-float-abi", &[adds]),
        ("thumbv7em-none-eabihf", &[adds]),
        ("thumbv7em-none-eabihf -float-abi=soft", &[calls]),
        ("armv8m.main-unknown-linux-musleabihf", &[adds]),
    ];
    for (flags, expected) in rows {
        let text = succeed(
            &folder,
            &format!("dagling compile sum.ll -filetype=asm -o - -mtriple={flags}"),
        );
        let found: Vec<_> = [calls, moves, adds]
            .into_iter()
            .filter(|piece| text.contains(piece))
            .collect();
        assert_eq!(found, expected, "{flags}:\n{text}");
        assert_eq!(
            text.contains(".eabi_attribute\t28, 1"),
            expected == [adds],
            "{flags}:\n{text}"
        );
    }
}

#[test]
fn what_the_target_lacks_is_an_error_that_says_so() {
    let folder = folder_with(&[
        ("sum.ll", SUM),
        ("vfp.ll", &SUM.replace("define", "define arm_aapcs_vfpcc")),
        (
            "hard.ll",
            &format!("target triple = \"thumbv7em-unknown-none-eabihf\"\n{SUM}"),
        ),
    ]);
    for (words, cause) in [
        ("sum.ll -mtriple=thumbv6m-none-eabi", "Armv6-M"),
        (
            "sum.ll -mtriple=thumbv8m.base-none-eabi",
            "Armv8-M Baseline",
        ),
        ("sum.ll -march=thumb -mcpu=cortex-m0plus", "Armv6-M"),
        ("sum.ll -mtriple=thumbv7a-none-eabi", "is not supported"),
        (
            "sum.ll -mtriple=thumbv7em-none-eabihf -mattr=-fpregs",
            "needs an FPU",
        ),
        ("vfp.ll -march=thumb", "needs the hard-float ABI"),
        ("vfp.ll -march=aarch64", "unsupported calling convention"),
        ("hard.ll -mtriple=thumbv7em-none-eabi", "make it again"),
    ] {
        fail(&folder, &format!("dagling compile {words}"), cause);
    }
}
