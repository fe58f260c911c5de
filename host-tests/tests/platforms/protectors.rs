//! Stack protectors: which functions get one, where the guard comes from, and that overflows are
//! caught.

use anyhow::{Context, Result, ensure};
use dagling_host_tests::compare::Way;
use dagling_host_tests::platform::{AARCH64, Platform, X86_64};
use dagling_host_tests::toolchain::Toolchain;

use crate::c_programs::{PASSED, c_source};
use crate::{functions_in, on_each_platform};

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn overflows_are_caught() {
    on_each_platform(&[], |tools| {
        [
            "-O0 -fexceptions -fstack-protector",
            "-O2 -fexceptions -fstack-protector-strong",
        ]
        .into_iter()
        .try_for_each(|flags| {
            let ir = tools.ir_of_c(&c_source("stack-protector.c"), flags)?;
            tools.check(&ir, &[], &Way::TIERS, PASSED).context(flags)
        })
    });
}

/// Bodies with a slot `%a`, and parameters `%p` and `%n`.
const BODIES: &[&str] = &[
    "%a = alloca i64\n store volatile i64 %n, ptr %a",
    "%a = alloca i64\n store ptr %a, ptr %p",
    "%a = alloca i64\n call void @use(ptr %a)",
    "%a = alloca i64\n %b = getelementptr i8, ptr %a, i32 4\n store volatile i32 0, ptr %b",
    "%a = alloca i64\n %b = getelementptr i8, ptr %a, i32 6\n store volatile i32 0, ptr %b",
    "%a = alloca i64\n %b = getelementptr i8, ptr %a, i64 %n\n store volatile i8 0, ptr %b",
    "%a = alloca [7 x i8]\n store volatile i8 0, ptr %a",
    "%a = alloca [8 x i8]\n store volatile i8 0, ptr %a",
    "%a = alloca [8 x i32]\n store volatile i8 0, ptr %a",
    "%a = alloca [2 x [8 x i8]]\n store volatile i8 0, ptr %a",
    "%a = alloca { i32, { [9 x i8] } }\n store volatile i8 0, ptr %a",
    "%a = alloca { i32, [1 x i16] }\n store volatile i8 0, ptr %a",
    "%a = alloca i8, i32 4\n store volatile i8 0, ptr %a",
    "%a = alloca i8, i32 12\n store volatile i8 0, ptr %a",
    "%a = alloca i8, i64 %n\n store volatile i8 0, ptr %a",
];

#[test]
#[ignore = "needs clang-22 and llvm-objdump-22"]
fn the_same_functions_are_protected_as_by_clang() {
    let mut ir = "declare void @use(ptr)\n".to_owned();
    for (level, attributes) in [
        "",
        "ssp",
        r#"ssp "stack-protector-buffer-size"="4""#,
        "sspstrong",
        "sspreq",
    ]
    .iter()
    .enumerate()
    {
        for (number, body) in BODIES.iter().enumerate() {
            ir += &format!(
                "define void @f{level}.{number}(ptr %p, i64 %n) {attributes} {{\n{body}\nret void\n}}\n"
            );
        }
    }
    let tools = Toolchain::new(&X86_64).unwrap();
    let protected = |object: std::path::PathBuf| {
        let functions = functions_in(&tools, &object).unwrap().into_iter();
        functions
            .filter(|(_, code)| code.contains("__stack_chk_fail"))
            .map(|(name, _)| name)
            .collect::<Vec<_>>()
    };
    let expected = protected(tools.clang_object(&ir, "ll", "-O0").unwrap());
    assert!(expected.len() > 2 * BODIES.len());
    for way in Way::TIERS {
        assert_eq!(
            protected(tools.dagling_object(&ir, way).unwrap()),
            expected,
            "{way}"
        );
    }
}

/// A protected function, in a module with the flags `stack-protector-guard` and those that start
/// so.
fn module(flags: &[(&str, &str)]) -> String {
    let nodes = flags.iter().enumerate();
    let names: Vec<_> = nodes
        .clone()
        .map(|(number, _)| format!("!{number}"))
        .collect();
    let nodes: String = nodes
        .map(|(number, (name, value))| {
            format!("!{number} = !{{i32 1, !\"stack-protector-guard{name}\", {value}}}\n")
        })
        .collect();
    format!(
        "define void @f() nounwind sspreq {{ ret void }}\n!llvm.module.flags = !{{{}}}\n{nodes}",
        names.join(", ")
    )
}

const IN_GS: &[(&str, &str)] = &[("-reg", "!\"gs\""), ("-offset", "i32 24")];
const AT_SYMBOL_IN_GS: &[(&str, &str)] = &[("-reg", "!\"gs\""), ("-symbol", "!\"canary\"")];
const IN_TASK: &[(&str, &str)] = &[
    ("", "!\"sysreg\""),
    ("-reg", "!\"sp_el0\""),
    ("-offset", "i32 1200"),
];

/// IR with each way to load a guard that the platform has.
pub fn sources(platform: &Platform) -> Vec<String> {
    match platform.triple.split('-').next() {
        Some("x86_64") => vec![module(IN_GS), module(AT_SYMBOL_IN_GS)],
        Some("aarch64") => vec![module(IN_TASK)],
        _ => vec![module(&[])],
    }
}

#[test]
#[ignore = "needs llvm-objdump-22"]
fn the_guard_is_where_the_platform_or_the_module_says() -> Result<()> {
    static BARE: Platform = Platform {
        triple: "x86_64-unknown-none",
        ..X86_64
    };
    static KERNEL: Platform = Platform {
        profile: dagling_targets::Profile::KERNEL_MODEL,
        ..X86_64
    };
    static FUCHSIA: Platform = Platform {
        triple: "x86_64-unknown-fuchsia",
        ..X86_64
    };
    static ANDROID: Platform = Platform {
        triple: "aarch64-linux-android",
        ..AARCH64
    };
    static OPENBSD: Platform = Platform {
        triple: "x86_64-unknown-openbsd",
        ..X86_64
    };
    for (platform, flags, signs) in [
        (&X86_64, &[][..], "%fs:0x28"),
        (&KERNEL, &[], "%gs:0x28"),
        (&FUCHSIA, &[], "%fs:0x10"),
        (&BARE, &[], "__stack_chk_guard"),
        (&X86_64, &[("", "!\"global\"")], "__stack_chk_guard"),
        (&X86_64, IN_GS, "%gs:0x18"),
        (&X86_64, AT_SYMBOL_IN_GS, "%gs: canary"),
        (&AARCH64, &[], "__stack_chk_guard"),
        (&ANDROID, &[], "TPIDR_EL0 #0x28"),
        (&AARCH64, IN_TASK, "SP_EL0 #0x4b0"),
    ] {
        let tools = Toolchain::new(platform)?;
        for way in Way::TIERS {
            let code = &functions_in(&tools, &tools.dagling_object(&module(flags), way)?)?["f"];
            ensure!(
                signs.split(' ').all(|sign| code.contains(sign)),
                "{} {flags:?} {way}:\n{code}",
                platform.triple
            );
        }
    }
    for (platform, flags) in [
        (&OPENBSD, &[][..]),
        (&X86_64, IN_TASK),
        (&AARCH64, &[("", "!\"sysreg\""), ("-reg", "!\"x18\"")]),
    ] {
        let error = Toolchain::new(platform)?
            .dagling_object(&module(flags), Way::FAST)
            .unwrap_err();
        ensure!(format!("{error:#}").contains("guard"), "{error:#}");
    }
    Ok(())
}
