//! Every HVX intrinsic computes what it does in clang's code.

use std::fmt::Write;

use dagling_host_tests::compare::Way;
use dagling_host_tests::platform::HEXAGON;
use dagling_host_tests::toolchain::Toolchain;
use dagling_targets::dag::select::DagTarget;
use dagling_targets::{Hexagon, Type};
use fastrand::Rng;

use super::SHORT_VECTORS;
use super::packets::checked_listing;

fn spell(ty: Type) -> String {
    match ty {
        Type::VOID => "void".into(),
        Type::PTR => "ptr".into(),
        _ if ty.is_vector() => format!("<{} x i{}>", ty.lanes(), ty.lane_bits()),
        _ => format!("i{}", ty.bits()),
    }
}

/// Calls each intrinsic for vectors of `bytes` bytes on random operands, and prints what it makes.
pub fn program(bytes: u32) -> String {
    let mut rng = Rng::with_seed(1);
    // Some bytes repeat, so that comparisons come out equal too.
    let data: String = (0..2048)
        .map(|_| format!("\\{:02X}", if rng.u8(..4) == 0 { rng.u8(..) } else { 200 }))
        .collect();
    let mut functions = String::new();
    let mut calls = String::new();
    let lanes = format!("<{bytes} x i8>");
    let own = Hexagon::BASELINE
        .rules()
        .intrinsics
        .iter()
        .filter(|each| each.name.starts_with("hexagon.V6"));
    for (number, intrinsic) in own
        .filter(|each| each.name.ends_with(".128B") == (bytes == 128))
        .enumerate()
    {
        let name = intrinsic.name;
        let result = spell(intrinsic.result);
        let mut body = String::new();
        let arguments = intrinsic
            .params
            .iter()
            .enumerate()
            .map(|(position, &param)| {
                let ty = spell(param);
                let from = format!(
                    "ptr getelementptr (i8, ptr @data, i32 {})",
                    256 * rng.u32(..8)
                );
                match param {
                    Type::PTR => return "ptr @out".into(),
                    Type::I32 if name.contains("valignbi") => return "i32 5".into(),
                    _ if param.lane() == Type::I1 => {
                        _ = writeln!(body, " %b{position} = load volatile {lanes}, {from}");
                        _ = writeln!(
                            body,
                            " %a{position} = icmp slt {lanes} %b{position}, zeroinitializer"
                        );
                    }
                    _ => _ = writeln!(body, " %a{position} = load volatile {ty}, {from}"),
                }
                format!("{ty} %a{position}")
            });
        let call = format!(
            "call {result} @llvm.{name}({})",
            arguments.collect::<Vec<_>>().join(", ")
        );
        let kept = match intrinsic.result {
            Type::VOID => call,
            ty if ty.lane() == Type::I1 => {
                format!(
                    "%r = {call}\n %s = sext {result} %r to {lanes}\n store {lanes} %s, ptr @out"
                )
            }
            _ => format!("%r = {call}\n store {result} %r, ptr @out"),
        };
        _ = writeln!(
            functions,
            "@n{number} = constant [{} x i8] c\"{name}\\00\"",
            name.len() + 1
        );
        _ = writeln!(
            functions,
            "define void @f{number}() noinline {{\n{body} {kept}\n ret void\n}}"
        );
        _ = writeln!(
            calls,
            " call void @f{number}()\n call void @show(ptr @n{number})"
        );
    }
    format!(
        "@data = global [2048 x i8] c\"{data}\", align 256
@out = global [256 x i8] zeroinitializer, align 256
@line = constant [9 x i8] c\"%s %08x\\0A\\00\"
declare i32 @printf(ptr, ...)
define void @show(ptr %name) noinline {{
entry:
 br label %next
next:
 %index = phi i32 [ 0, %entry ], [ %after, %next ]
 %hash = phi i32 [ 0, %entry ], [ %mixed, %next ]
 %place = getelementptr i32, ptr @out, i32 %index
 %word = load volatile i32, ptr %place
 %scaled = mul i32 %hash, 1000003
 %mixed = xor i32 %scaled, %word
 %after = add i32 %index, 1
 %more = icmp ne i32 %after, 64
 br i1 %more, label %next, label %done
done:
 call i32 (ptr, ...) @printf(ptr @line, ptr %name, i32 %mixed)
 ret void
}}
{functions}define i32 @main() {{\n{calls} ret i32 0\n}}\n"
    )
}

#[test]
#[ignore = "needs clang-22, Zig and QEMU"]
fn intrinsics_agree_with_clang() {
    let tools = Toolchain::new(&HEXAGON).unwrap();
    let source = program(128);
    let theirs = tools
        .link(&[tools.clang_object(&source, "ll", "").unwrap()])
        .unwrap();
    let expected = tools.run(&theirs, &[]).unwrap();
    assert!(expected.lines().count() > 100);
    tools
        .check(&source, &[], &[Way::FAST, Way::OPTIMIZED], &expected)
        .unwrap();
}

#[test]
#[ignore = "needs clang-22 and llvm-objdump-22"]
fn intrinsics_compile_at_their_own_length_only() {
    let [short, long] =
        [&SHORT_VECTORS, &HEXAGON].map(|platform| Toolchain::new(platform).unwrap());
    short.clang_object(&program(64), "ll", "").unwrap();
    checked_listing(&short, &program(64), Way::OPTIMIZED).unwrap();
    for (tools, bytes) in [(short, 128), (long, 64)] {
        let error = tools
            .dagling_object(&program(bytes), Way::FAST)
            .unwrap_err();
        assert!(
            format!("{error:#}").contains("needs a feature that is off"),
            "{error:#}"
        );
    }
}
