//! No target uses the red zone, or vector registers for integer work, unless it is told that it
//! may.

use std::io::Write;
use std::process::{Command, Stdio};

use dagling_host_tests::for_each_function;
use dagling_targets::{AArch64, Level, Options, Profile, Target, X86, compile};

/// Integer work of each kind that a target would rather do in vector registers, and a small frame
/// with no call.
const SOURCE: &str = "
declare void @takes(ptr byval([96 x i8]))
define void @blocks(ptr %to, ptr %from, i8 %byte) {
  call void @llvm.memcpy(ptr %to, ptr %from, i64 64, i1 false)
  call void @llvm.memmove(ptr %from, ptr %to, i64 32, i1 false)
  call void @llvm.memset(ptr %to, i8 0, i64 48, i1 true)
  call void @llvm.memset(ptr %from, i8 %byte, i64 64, i1 false)
  call void @takes(ptr byval([96 x i8]) %from)
  ret void
}
define i64 @counts(ptr %to, ptr %from, i64 %x) {
  %wide = load i256, ptr %from
  %many = call i256 @llvm.ctpop(i256 %wide)
  store i256 %many, ptr %to
  %pair = load {i64, i64, i64, i64}, ptr %to
  store {i64, i64, i64, i64} %pair, ptr %from
  %count = call i64 @llvm.ctpop(i64 %x)
  %reversed = call i64 @llvm.bitreverse(i64 %count)
  ret i64 %reversed
}
define i64 @leaf(i64 %x) {
  %slot = alloca i64
  store volatile i64 %x, ptr %slot
  %y = load volatile i64, ptr %slot
  ret i64 %y
}";

/// What the code of both tiers does.
#[derive(Debug, PartialEq)]
struct Uses {
    red_zone: bool,
    vectors: bool,
}

const NEITHER: Uses = Uses {
    red_zone: false,
    vectors: false,
};

fn uses(triple: &str, target: &dyn Target) -> Uses {
    let mut bytes = String::new();
    for level in [Level::Fast, Level::Optimized] {
        for_each_function(SOURCE.as_bytes(), |_, function| {
            let mut output = [0; 4096];
            let code = compile(function, target, &Options::new(level), &mut output)?;
            bytes.extend(code.text().iter().map(|byte| format!("{byte} ")));
            Ok(())
        })
        .unwrap();
    }
    let mut command = Command::new("llvm-mc-22");
    command
        .args(["--disassemble", "--triple", triple])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(bytes.as_bytes())
        .unwrap();
    let listing = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    assert!(listing.contains("ret"), "{listing}");

    let is_vector = |word: &str| {
        let is_arms = word
            .strip_prefix(['q', 'v', 'd', 's'])
            .is_some_and(|number| number.parse::<u8>().is_ok());
        is_arms || word.starts_with("xmm") || word.starts_with("ymm")
    };
    Uses {
        red_zone: listing
            .split_whitespace()
            .any(|word| word.starts_with('-') && word.contains("(%rsp)")),
        vectors: listing
            .split(|character: char| !character.is_alphanumeric())
            .any(is_vector),
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn x86_uses_only_what_is_permitted() {
    for target in [
        X86::default(),
        X86::BASELINE,
        X86::new("", "").unwrap(),
        X86::new("x86-64-v3", "").unwrap(),
    ] {
        assert_eq!(uses("x86_64", &target), NEITHER);
        let with = |profiles: &[Profile]| {
            let changed = profiles
                .iter()
                .try_fold(target.clone(), |target, &profile| {
                    target.with_profile(profile)
                });
            uses("x86_64", &changed.unwrap())
        };
        assert_eq!(with(&[Profile::LANDING_PADS]), NEITHER);
        assert_eq!(
            with(&[Profile::RED_ZONE, Profile::LANDING_PADS]),
            Uses {
                red_zone: true,
                ..NEITHER
            }
        );
        assert_eq!(
            with(&[Profile::LANDING_PADS, Profile::IMPLICIT_FLOAT]),
            Uses {
                vectors: true,
                ..NEITHER
            }
        );
        assert_eq!(with(&[Profile::NO_RED_ZONE, Profile::RED_ZONE]), NEITHER);
        assert_eq!(
            with(&[Profile::IMPLICIT_FLOAT, Profile::NO_IMPLICIT_FLOAT]),
            NEITHER
        );
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn aarch64_uses_only_what_is_permitted() {
    for target in [
        AArch64::default(),
        AArch64::BASELINE,
        AArch64::new("neoverse-n1", "+neon").unwrap(),
    ] {
        assert_eq!(uses("aarch64", &target), NEITHER);
        let padded = target.with_profile(Profile::LANDING_PADS).unwrap();
        assert_eq!(uses("aarch64", &padded), NEITHER);
        let permitted = padded.with_profile(Profile::IMPLICIT_FLOAT).unwrap();
        assert_eq!(
            uses("aarch64", &permitted),
            Uses {
                vectors: true,
                ..NEITHER
            }
        );
        assert_eq!(
            uses("aarch64", &permitted.with_profile(Profile::KERNEL).unwrap()),
            NEITHER
        );
    }
}
