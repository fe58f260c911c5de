//! Programs print what they should under each profile. QEMU checks AArch64's pads and signatures as
//! they run.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use dagling_host_tests::compare::{Way, ensure_same, output_of};
use dagling_host_tests::fixture;
use dagling_host_tests::platform::Platform;
use dagling_host_tests::toolchain::Toolchain;
use dagling_host_tests::{gather, share};
use dagling_targets::Profile;

use crate::programs::{TIERS, programs};
use crate::{
    AARCH64_KERNEL, AARCH64_LARGE, X86_KERNEL, X86_LARGE, X86_LARGE_PIC, is_x86, tools_with,
};

/// Links programs with what their profile needs.
pub struct Runner {
    pub tools: Toolchain,
    support: Vec<PathBuf>,
    /// What makes llvm-objcopy send a program's calls to the soft-float runtime.
    renames: Vec<String>,
}

impl Runner {
    pub fn new(platform: &Platform, profile: Profile) -> Self {
        let tools = tools_with(platform, profile);
        let mut support = vec![
            tools
                .clang_object(&fixture("kernel/start.c"), "c", "")
                .unwrap(),
        ];
        let mut renames = vec![];
        if profile.has(Profile::GENERAL_REGISTERS) {
            support.push(
                tools
                    .clang_object(&fixture("kernel/soft-float.c"), "c", "")
                    .unwrap(),
            );
            let names = output_of(Command::new("llvm-nm-22").arg("-j").arg(&support[1])).unwrap();
            let routines = names.lines().filter_map(|name| name.strip_prefix("soft_"));
            renames.extend(routines.map(|name| format!("--redefine-sym={name}=soft_{name}")));
        }
        Self {
            tools,
            support,
            renames,
        }
    }

    pub fn output(&self, ir: &str, way: Way) -> Result<String> {
        let object = self.tools.dagling_object(ir, way)?;
        if !self.renames.is_empty() {
            output_of(
                Command::new("llvm-objcopy-22")
                    .args(&self.renames)
                    .arg(&object),
            )?;
        }
        self.tools.run(
            &self.tools.link(&[&[object], &self.support[..]].concat())?,
            &[],
        )
    }
}

#[test]
#[ignore = "needs LLVM 22 and qemu-aarch64"]
fn programs_run_under_each_profile() {
    let outcomes = [
        X86_KERNEL,
        X86_LARGE,
        X86_LARGE_PIC,
        AARCH64_KERNEL,
        AARCH64_LARGE,
    ]
    .map(|platform| {
        let runner = Runner::new(&platform, platform.profile);
        // A profile changes little of what the tiers do apart, so after the first program they take
        // turns.
        let runs = programs(&platform)
            .enumerate()
            .flat_map(|(index, program)| {
                share(TIERS, index, if index > 0 { 2 } else { 1 })
                    .into_iter()
                    .map(move |way| (program, way))
            });
        let outcomes = runs.map(|(program, way)| {
            let output = runner.output(&program.ir, way);
            (
                format!("{} {way}", program.name),
                output.and_then(|output| ensure_same(&program.expected, &output)),
            )
        });
        (platform.name, gather(outcomes))
    });
    gather(outcomes.into_iter()).unwrap();
}

/// Functions named `own`, which pass a value of each type to those named `other` after some
/// integers, and give it back.
fn exchanges(own: &str, other: &str, attributes: &str) -> (String, usize) {
    const TYPES: &str = "half;float;double;fp128;<2 x float>;<2 x double>;<4 x i8>;<16 x i16>;<3 x i64>;[2 x float];{ double, i32 }";
    let cases = TYPES
        .split(';')
        .flat_map(|ty| [0, 1, 5, 7].map(|before| (ty, "i64 0, ".repeat(before))));
    let functions = cases.clone().enumerate().map(|(n, (ty, integers))| {
        let unused = integers.replace(" 0", "");
        format!(
            "declare {ty} @{other}_echo{n}({unused} {ty}, i64, ptr)
             define {ty} @{own}_echo{n}({unused} {ty} %x, i64 %y, ptr %p) {attributes} {{
               store i64 %y, ptr %p\n ret {ty} %x\n}}
             define void @{own}_call{n}(ptr %from, ptr %to, ptr %p) {attributes} {{
               %x = load {ty}, ptr %from, align 1\n %r = call {ty} @{other}_echo{n}({integers} {ty} %x, i64 {n}, ptr %p)
               store {ty} %r, ptr %to, align 1\n ret void\n}}
             define void @{own}_copy{n}(ptr %from, ptr %to) {attributes} {{
               %x = load {ty}, ptr %from, align 1\n store {ty} %x, ptr %to, align 1\n ret void\n}}\n"
        )
    });
    (functions.collect(), cases.count())
}

#[test]
#[ignore = "needs LLVM 22 and qemu-aarch64"]
fn the_soft_float_abi_is_clangs() {
    for platform in [X86_KERNEL, AARCH64_KERNEL] {
        let mut runner = Runner::new(&platform, Profile::LANDING_PADS);
        let features = if is_x86(&platform) {
            "+soft-float,-sse"
        } else {
            "-fp-armv8,-neon"
        };
        let soft = format!(r#""target-features"="{features}""#);
        let (theirs, count) = exchanges("clang", "dagling", &soft);
        let checks: String = (0..count)
            .map(|n| format!("TRY(clang, {n}) TRY(dagling, {n})\n"))
            .collect();
        let main = format!(
            "#include \"check.h\"
             #define TRY(side, n) {{ char got[32] = {{0}}, want[32] = {{0}}; long number = -1; \\
                 void side##_call##n(), clang_copy##n(); side##_call##n(from, got, &number), clang_copy##n(from, want); \\
                 CHECK(number == n && !memcmp(got, want, 32)); }}
             int main(void) {{ const char *from = \"abcdefghijklmnopqrstuvwxyz012345\";\n {checks} return passed(); }}"
        );
        runner
            .support
            .push(runner.tools.clang_object(&theirs, "ll", "").unwrap());
        runner.support.push(
            runner
                .tools
                .clang_object(
                    &main,
                    "c",
                    if is_x86(&platform) {
                        ""
                    } else {
                        "-mbranch-protection=bti"
                    },
                )
                .unwrap(),
        );
        for way in TIERS {
            assert_eq!(
                runner
                    .output(&exchanges("dagling", "clang", &soft).0, way)
                    .unwrap(),
                "passed\n"
            );
        }
        let hard = runner
            .output(&exchanges("dagling", "clang", "").0, Way::FAST)
            .unwrap_err()
            .to_string();
        assert!(hard.contains("memcmp") || hard.contains("signal"), "{hard}");
    }
}

#[test]
#[ignore = "needs LLVM 22 and qemu-aarch64"]
fn variable_arguments_that_are_floats_come_from_general_registers() {
    let passed: String = (1..=10)
        .map(|number| format!(", double {number}.0"))
        .collect();
    let taken: String = (1..=10)
        .map(|n| {
            format!(
                "%v{n} = va_arg ptr %list, double\n%s{n} = fadd double %s{}, %v{n}\n",
                n - 1
            )
        })
        .collect();
    let ir = format!(
        "define double @sum(double %s0, ...) {{\n %list = alloca [4 x i64]\n call void @llvm.va_start.p0(ptr %list)
           {taken} ret double %s10\n}}
         define i32 @main() {{\n %sum = call double (double, ...) @sum(double 100.0{passed})
           %whole = fptosi double %sum to i64\n call void @show(i64 %whole)\n ret i32 0\n}}\n{}",
        fixture("programs/support.inc")
    );
    for platform in [X86_KERNEL, AARCH64_KERNEL] {
        let runner = Runner::new(&platform, platform.profile);
        TIERS
            .into_iter()
            .for_each(|way| assert_eq!(runner.output(&ir, way).unwrap(), "155\n"));
    }
}
