//! With `+strict-align`, no AArch64 access is wider than its alignment. QEMU does not trap those,
//! so this reads the code.

use std::process::Command;

use dagling_host_tests::compare::{Way, output_of};
use dagling_host_tests::platform::Platform;
use dagling_host_tests::toolchain::Toolchain;

const TYPES: &str = "i16;i24;i32;i64;i128;ptr;half;float;double;fp128;{ i32, i64 };<2 x i8>;<8 x i8>;<16 x i8>;\
                     <4 x i16>;<3 x i32>;<4 x float>;<2 x double>;<8 x i32>";

/// Functions whose every access through `%p` and `%q` has `alignment`.
fn program(alignment: u32) -> String {
    let mut bodies = Vec::new();
    for ty in TYPES.split(';') {
        for volatile in ["", "volatile"] {
            bodies.push(format!(
                "%v = load {volatile} {ty}, ptr %p, ALIGN\n store {volatile} {ty} %v, ptr %q, ALIGN"
            ));
        }
        bodies.push(format!("store {ty} zeroinitializer, ptr %q, ALIGN"));
    }
    for lane in ["i16", "i32", "i64", "float"] {
        bodies.push(format!(
            "%v = load {lane}, ptr %p, ALIGN\n %w = insertelement <2 x {lane}> zeroinitializer, {lane} %v, i32 1
             %x = shufflevector <2 x {lane}> %w, <2 x {lane}> poison, <4 x i32> <i32 1, i32 1, i32 1, i32 1>
             store <4 x {lane}> %x, ptr %q, ALIGN"
        ));
    }
    for bytes in [2, 7, 8, 15, 16, 31, 64] {
        for (name, source) in [
            ("memcpy.p0.p0", "ptr ALIGN %p"),
            ("memmove.p0.p0", "ptr ALIGN %p"),
            ("memset.p0", "i8 7"),
        ] {
            bodies.push(format!(
                "call void @llvm.{name}.i64(ptr ALIGN %q, {source}, i64 {bytes}, i1 false)"
            ));
        }
    }
    let define =
        |(index, body)| format!("define void @f{index}(ptr %p, ptr %q) {{\n{body}\nret void\n}}\n");
    bodies
        .iter()
        .enumerate()
        .map(define)
        .collect::<String>()
        .replace("ALIGN", &format!("align {alignment}"))
}

/// The bytes that a line of disassembly moves for each register or lane, unless it is in the frame
/// or the constants.
fn access_bytes(line: &str) -> Option<u32> {
    let (mnemonic, operands) = line.trim().split_once('\t')?;
    let is_own = ["[sp", "[x29", "[x16"]
        .iter()
        .any(|base| operands.contains(base));
    if !(mnemonic.starts_with("ld") || mnemonic.starts_with("st")) || is_own {
        return None;
    }
    let letter = match operands.split_once(" }") {
        Some((lanes, _)) => lanes.chars().last(),
        None if mnemonic.ends_with(['b', 'h', 'w']) => mnemonic.chars().last(),
        None => operands.chars().next(),
    };
    Some(
        1 << ["b", "h", "sw", "dx", "q"]
            .iter()
            .position(|letters| letters.contains(letter.unwrap()))
            .unwrap(),
    )
}

fn too_wide(platform: &str, alignment: u32, way: Way) -> Vec<String> {
    let tools = Toolchain::new(Platform::named(platform).unwrap()).unwrap();
    let object = tools.dagling_object(&program(alignment), way).unwrap();
    let flags = ["-d", "--no-show-raw-insn", "--no-leading-addr"];
    let listing = output_of(Command::new("llvm-objdump-22").args(flags).arg(object)).unwrap();
    listing
        .lines()
        .filter(|line| access_bytes(line) > Some(alignment))
        .map(str::to_owned)
        .collect()
}

#[test]
#[ignore = "needs llvm-objdump-22"]
fn no_access_is_wider_than_its_alignment() {
    for alignment in [1, 2, 4, 8] {
        for way in [Way::FAST, Way::OPTIMIZED] {
            assert_eq!(
                too_wide("aarch64-lse", alignment, way),
                [""; 0],
                "{way}, aligned to {alignment}"
            );
            assert!(
                !too_wide("aarch64", alignment, way).is_empty(),
                "the check sees nothing without the feature"
            );
        }
    }
}
