//! The command, as a user meets it.

mod assembly;
mod ebpf;
mod exceptions;
mod flags;
mod interpreter;
mod memory;
mod outputs;
mod requests;
mod sections;
mod thumb;
mod toolchains;
mod tuning;

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

const PRIMES: &str = include_str!("../../../examples/primes.ll");

fn folder_with(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    files
        .iter()
        .for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    folder
}

/// Runs the words of `line` in `folder`.
fn run(folder: &TempDir, line: &str) -> Output {
    let mut words = line.split(' ');
    let program = match words.next().unwrap() {
        "dagling" => env!("CARGO_BIN_EXE_dagling").into(),
        own if own.starts_with("./") => folder.path().join(own),
        tool => Path::new(tool).to_owned(),
    };
    Command::new(program)
        .args(words)
        .current_dir(folder)
        .output()
        .expect(line)
}

#[track_caller]
fn succeed(folder: &TempDir, line: &str) -> String {
    let output = run(folder, line);
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{line}: {output:?}"
    );
    String::from_utf8_lossy(&output.stdout).into_owned()
}

#[track_caller]
fn fail(folder: &TempDir, line: &str, cause: &str) {
    let output = run(folder, line);
    assert!(
        output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains(cause),
        "{line}: {output:?}"
    );
}

fn bytes(folder: &TempDir, name: &str) -> Vec<u8> {
    fs::read(folder.path().join(name)).unwrap()
}

#[test]
fn run_passes_arguments_and_the_exit_status() {
    let count = "define i32 @main(i32 %argc) {\n  ret i32 %argc\n}";
    let folder = folder_with(&[("primes.ll", PRIMES), ("count.ll", count)]);
    assert_eq!(
        succeed(&folder, "dagling run primes.ll 12"),
        "2 3 5 7 11 \n"
    );
    assert_eq!(
        succeed(&folder, "dagling run -O0 -arena 16384 primes.ll 6"),
        "2 3 5 \n"
    );
    assert_eq!(
        run(&folder, "dagling run count.ll -O0 --help -stats")
            .status
            .code(),
        Some(4)
    );
}

#[test]
fn run_names_what_it_cannot_bind() {
    let main = "define i32 @main() {\n  %x = load i32, ptr @x\n  ret i32 %x\n}\n";
    let missing = format!("{main}@x = external global i32");
    let local = format!("{main}@x = external thread_local global i32");
    let folder = folder_with(&[
        ("missing.ll", &missing),
        ("local.ll", &local),
        ("empty.ll", ""),
    ]);
    fail(&folder, "dagling run missing.ll", "`x` is defined neither");
    fail(&folder, "dagling run local.ll", "thread-local");
    fail(&folder, "dagling run empty.ll", "`main`");
}

#[test]
fn run_calls_main_only_if_it_is_a_function() {
    let alias = "@main = alias i32, ptr @real\n";
    let folder = folder_with(&[
        ("variable.ll", "@main = global i32 0"),
        ("disguised.ll", &format!("{alias}@real = global i32 0")),
        (
            "function.ll",
            &format!("{alias}define i32 @real() {{\n  ret i32 0\n}}"),
        ),
    ]);
    for command in ["dagling run", "dagling run --interpret"] {
        fail(
            &folder,
            &format!("{command} variable.ll"),
            "`main` is not a function",
        );
        fail(
            &folder,
            &format!("{command} disguised.ll"),
            "`main` is not a function",
        );
        succeed(&folder, &format!("{command} function.ll"));
    }
}

#[test]
fn flags_and_streams_give_the_same_object() {
    let folder = folder_with(&[("primes.ll", PRIMES)]);
    succeed(&folder, "dagling compile primes.ll");
    succeed(
        &folder,
        "dagling compile -O=2 -mtriple=x86_64-linux-gnu -mattr -avx --relocation-model pic -filetype=obj primes.ll -o a.o",
    );
    assert_eq!(bytes(&folder, "a.o"), bytes(&folder, "primes.o"));
    let mut command = Command::new(env!("CARGO_BIN_EXE_dagling"));
    let mut child = command
        .arg("compile")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(PRIMES.as_bytes())
        .unwrap();
    assert_eq!(
        child.wait_with_output().unwrap().stdout,
        bytes(&folder, "primes.o")
    );
}

#[test]
fn threads_change_neither_the_object_nor_the_error() {
    let function = |n: usize| {
        let steps: String = (0..n % 50)
            .map(|step| format!("store volatile double {step}.5, ptr %p\n"))
            .collect();
        format!(
            "@label{n} = global ptr blockaddress(@f{n}, %next)
            define void @f{n}(ptr %p) {{
              {steps} %old = atomicrmw add ptr %p, i32 {n} seq_cst
              indirectbr ptr %p, [label %next]
            next: call void @f{}(ptr %p)
              ret void
            }}\n",
            n / 2
        )
    };
    let many: String = (0..400).map(function).collect();
    let broken = many
        .replace("i32 300 seq_cst", "i32 %first seq_cst")
        .replace("i32 301 seq_cst", "i32 %later seq_cst");
    let folder = folder_with(&[("many.ll", &many), ("broken.ll", &broken)]);
    for architecture in [
        "x86-64", "aarch64", "wasm32", "hexagon", "riscv32", "riscv64", "thumb",
    ] {
        succeed(
            &folder,
            &format!("dagling compile -march={architecture} many.ll -o one.o --stats one.json"),
        );
        succeed(
            &folder,
            &format!(
                "dagling compile -march={architecture} -j 5 many.ll -o five.o --stats five.json"
            ),
        );
        assert!(
            bytes(&folder, "one.o") == bytes(&folder, "five.o"),
            "{architecture}"
        );
        assert!(
            bytes(&folder, "one.json") == bytes(&folder, "five.json"),
            "{architecture}"
        );
    }
    fail(&folder, "dagling compile -j8 broken.ll", "in `f300`");
    fail(&folder, "dagling compile -j0 many.ll", "1..=256");
}

#[test]
fn another_target_is_named_before_its_flags_are_refused() {
    let source = "target triple = \"mips64-linux-gnu\"\n!llvm.module.flags = ! ; a comment\n{!0}\n\
                  !0 = !{i32 1, !\"Code Model\", i32 5}";
    let folder = folder_with(&[
        ("other.ll", source),
        ("own.ll", &source.replace("mips64", "x86_64")),
    ]);
    fail(
        &folder,
        "dagling compile other.ll",
        "`mips64-linux-gnu` is not supported",
    );
    fail(&folder, "dagling compile own.ll", "code models");
}

#[test]
fn the_reported_peak_is_the_least_arena() {
    let folder = folder_with(&[("primes.ll", PRIMES)]);
    succeed(&folder, "dagling compile primes.ll --stats stats.json");
    let stats: serde_json::Value = serde_json::from_slice(&bytes(&folder, "stats.json")).unwrap();
    assert_eq!(
        (
            &stats["functions"][0]["name"],
            &stats["functions"][0]["text_instructions"]
        ),
        (&"is_prime".into(), &10.into())
    );
    let peak = stats["arena_peak"].as_u64().unwrap();
    succeed(
        &folder,
        &format!("dagling compile primes.ll --arena {peak} -o exact.o"),
    );
    assert_eq!(bytes(&folder, "exact.o"), bytes(&folder, "primes.o"));
    fail(
        &folder,
        &format!("dagling compile primes.ll --arena {} -o tight.o", peak - 1),
        "out of memory",
    );
    assert!(!folder.path().join("tight.o").exists());
}

#[test]
fn a_failure_leaves_earlier_output_alone() {
    let foreign = "target triple = \"mips64-unknown-linux-gnu\"";
    let folder = folder_with(&[
        ("primes.ll", PRIMES),
        ("bad.ll", "\n@x = global i7000 0"),
        ("foreign.ll", foreign),
        ("a.o", "old"),
    ]);
    fail(&folder, "dagling compile bad.ll -o a.o", "bad.ll:2:13");
    fail(
        &folder,
        "dagling compile foreign.ll -o a.o",
        "`mips64-unknown-linux-gnu` is not supported",
    );
    fail(
        &folder,
        "dagling compile foreign.ll -march=x86-64 -o a.o",
        "make it again for x86_64",
    );
    fail(
        &folder,
        "dagling compile absent.ll -o a.o",
        "cannot read absent.ll",
    );
    fail(
        &folder,
        "dagling compile primes.ll -mcpu=z80 -o a.o",
        "`z80`",
    );
    fail(
        &folder,
        "dagling compile primes.ll -mtriple=x86_64-apple-darwin -o a.o",
        "not supported",
    );
    fail(
        &folder,
        "dagling compile primes.ll -filetype=bitcode -o a.o",
        "possible values",
    );
    fail(
        &folder,
        "dagling compile primes.ll -o absent/a.o",
        "cannot write absent/a.o",
    );
    assert_eq!(
        (
            bytes(&folder, "a.o"),
            fs::read_dir(&folder).unwrap().count()
        ),
        (b"old".to_vec(), 4)
    );
}

#[test]
fn the_object_and_the_statistics_are_replaced_together() {
    let folder = folder_with(&[("primes.ll", PRIMES), ("a.o", "old"), ("a.json", "old")]);
    for nowhere in ["absent/a", "/dev/full", ".", "absent/", &"long".repeat(100)] {
        fail(
            &folder,
            &format!("dagling compile primes.ll -o a.o --stats {nowhere}"),
            "cannot write",
        );
        fail(
            &folder,
            &format!("dagling compile primes.ll -o {nowhere} --stats a.json"),
            "cannot write",
        );
        assert_eq!(
            [bytes(&folder, "a.o"), bytes(&folder, "a.json")],
            [b"old"; 2],
            "{nowhere}"
        );
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 3, "{nowhere}");
    }
    succeed(&folder, "dagling compile primes.ll -o a.o --stats a.json");
    assert!(
        bytes(&folder, "a.o").starts_with(b"\x7FELF") && bytes(&folder, "a.json").starts_with(b"{")
    );
}

#[test]
fn output_with_nowhere_to_go_is_an_error() {
    let folder = folder_with(&[("primes.ll", PRIMES), ("a.o", "old")]);
    fail(
        &folder,
        "dagling compile primes.ll -o /dev/full",
        "No space left",
    );
    fail(
        &folder,
        "dagling compile primes.ll -o primes.ll/a.o",
        "cannot write primes.ll/a.o",
    );
    // To a writer, this limit is a disk that fills up partway.
    fail(
        &folder,
        &format!(
            "prlimit --fsize=100 {} compile primes.ll -o a.o",
            env!("CARGO_BIN_EXE_dagling")
        ),
        "write a.o",
    );
    assert_eq!(
        (
            bytes(&folder, "a.o"),
            fs::read_dir(&folder).unwrap().count()
        ),
        (b"old".to_vec(), 2)
    );

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = Command::new(env!("CARGO_BIN_EXE_dagling"));
    let output = command
        .args(["compile", "primes.ll", "-o", "-"])
        .current_dir(&folder)
        .stdout(writer)
        .output()
        .unwrap();
    assert!(
        output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains("pipe"),
        "{output:?}"
    );
}

const ARCHITECTURES: [&str; 7] = [
    "x86-64", "aarch64", "wasm32", "hexagon", "riscv32", "riscv64", "thumb",
];

#[test]
fn messy_files_give_the_same_object() {
    let clean = "define i32 @f(i32 %x) {\nentry:\n  %y = mul i32 %x, 7\n  br label %end\nend:\n  ret i32 %y\n}\n";
    let messy = "\u{FEFF}; RUN: llc < %s | FileCheck %s\r\ndefine i32 @\"f\"(i32) !dbg !1 { ; CHECK: {{.*}}\r\n\
        \t%\"größe\" =\tmul i32 %0, 7, !dbg !2\r\n\tbr label %2\r\n2:\r\n\tret i32 %\"größe\"\r\n}\r\n\
        !1 = distinct !DISubprogram(name: \"f\")\r\n!2 = !DILocation(line: 1, scope: !1)";
    let folder = folder_with(&[("clean.ll", clean), ("messy.ll", messy), ("empty.ll", "")]);
    for (architecture, level) in ARCHITECTURES
        .into_iter()
        .flat_map(|each| [(each, 0), (each, 2)])
    {
        for name in ["clean", "messy", "empty"] {
            succeed(
                &folder,
                &format!("dagling compile {name}.ll -march={architecture} -O{level}"),
            );
        }
        assert_eq!(
            bytes(&folder, "messy.o"),
            bytes(&folder, "clean.o"),
            "{architecture} -O{level}"
        );
    }
}

#[test]
fn a_name_stays_a_name_in_every_output() {
    let name = "a \"b\"\n\\é;{}%s";
    let folder = folder_with(&[(
        "odd.ll",
        "define void @\"a \\22b\\22\\0A\\5Cé;{}%s\"() {\n  ret void\n}",
    )]);
    let holds = |file: &str, wanted: &[u8]| {
        bytes(&folder, file)
            .windows(wanted.len())
            .any(|found| found == wanted)
    };
    let ended = [name.as_bytes(), &[0]].concat();
    let counted = [&[name.len() as u8], name.as_bytes()].concat();
    for architecture in ARCHITECTURES {
        succeed(
            &folder,
            &format!("dagling compile odd.ll -march={architecture} --stats odd.json"),
        );
        assert!(
            holds(
                "odd.o",
                if architecture == "wasm32" {
                    &counted
                } else {
                    &ended
                }
            ),
            "{architecture}"
        );
        let statistics: serde_json::Value =
            serde_json::from_slice(&bytes(&folder, "odd.json")).unwrap();
        assert_eq!(statistics["functions"][0]["name"], name);
    }
    succeed(
        &folder,
        "dagling compile odd.ll -march=wasm32 -filetype=wasm",
    );
    assert!(holds("odd.wasm", &counted));
}

const LIBRARY: &str = r#"
    #include <stdarg.h>
    #include <stdio.h>
    struct small { float x, y; char tag; };
    struct large { long words[5]; };
    _Thread_local int calls = 40;
    int tentative;
    __attribute__((weak)) int replaced(void) { return 1; }
    __attribute__((section("own"), used)) static const int kept = 5;
    __attribute__((constructor(200))) static void second(void) { tentative *= 3; }
    __attribute__((constructor(101))) static void first(void) { tentative = 2; }
    const char *name(int n) { switch (n) { case 0: return "zero"; case 1: return "one"; case 2: return "two"; case 3: return "three"; } return "many"; }
    extern __typeof(name) name_alias __attribute__((alias("name")));
    struct small turn(struct small s) { calls += replaced(); return (struct small){ s.y, -s.x, s.tag + 1 }; }
    struct large grow(int by, struct large l, __int128 wide) { l.words[4] += by + (long)(wide / 1000000007); return l; }
    double total(int count, ...) {
        va_list list;
        double sum = 0;
        va_start(list, count);
        while (count--) { sum += va_arg(list, int); sum += va_arg(list, double); }
        va_end(list);
        return sum;
    }
"#;

const CALLER: &str = r#"
    #include <stdio.h>
    struct small { float x, y; char tag; };
    struct large { long words[5]; };
    extern _Thread_local int calls;
    extern const int __start_own[];
    int tentative;
    const char *name_alias(int);
    struct small turn(struct small);
    struct large grow(int, struct large, __int128);
    double total(int, ...);
    int replaced(void) { return 2; }
    int main(void) {
        struct small s = turn((struct small){ 1.5, 2.5, 'a' });
        struct large l = grow(-3, (struct large){{ 1, 2, 3, 4, 5 }}, (__int128)1000000007 << 40);
        printf("%g %g %c %ld %d %d %d %s ", s.x, s.y, s.tag, l.words[4], calls, tentative, __start_own[0], name_alias(2));
        printf("%g\n", total(9, 1, .5, 2, .5, 3, .5, 4, .5, 5, .5, 6, .5, 7, .5, 8, .5, 9, .5));
    }
"#;

#[test]
#[ignore = "needs clang-22 and a linker"]
fn objects_link_with_clangs_in_both_directions() {
    let folder = folder_with(&[("library.c", LIBRARY), ("caller.c", CALLER)]);
    let models = [
        ("-fPIC", "pic -function-sections -data-sections", "-pie"),
        ("-fPIE", "pic", "-pie"),
        ("-fno-pic", "static", "-no-pie"),
    ];
    for (level, (code, model, link)) in ["-O0", "-O2"]
        .into_iter()
        .flat_map(|level| models.map(|model| (level, model)))
    {
        for (ours, theirs) in [("library", "caller"), ("caller", "library")] {
            succeed(
                &folder,
                &format!("clang-22 {level} {code} -g -fcommon -S -emit-llvm {ours}.c -o ours.ll"),
            );
            succeed(
                &folder,
                &format!("dagling compile {level} -relocation-model={model} ours.ll"),
            );
            succeed(
                &folder,
                &format!("clang-22 -O1 {code} {link} -fcommon ours.o {theirs}.c -o program"),
            );
            assert_eq!(
                succeed(&folder, "./program"),
                "2.5 -1.5 b 1099511627778 42 6 5 two 49.5\n",
                "{ours} {level} {code}"
            );
        }
    }
}

#[test]
#[ignore = "needs a linker"]
fn the_linker_keeps_one_copy_of_a_comdat() {
    let shared = "$next = comdat any\n@count = linkonce_odr global i32 0, comdat($next)\n\
        define linkonce_odr i32 @next() comdat {\n  %old = load i32, ptr @count\n  %new = add i32 %old, 1\n  \
        store i32 %new, ptr @count\n  ret i32 %new\n}\n";
    let one = format!("{shared}define void @other() {{\n  call i32 @next()\n  ret void\n}}");
    let two = format!(
        "{shared}declare void @other()\ndefine i32 @main() {{\n  call void @other()\n  %n = call i32 @next()\n  ret i32 %n\n}}"
    );
    let folder = folder_with(&[("one.ll", &one), ("two.ll", &two)]);
    for line in [
        "dagling compile one.ll",
        "dagling compile two.ll",
        "cc one.o two.o -o program",
    ] {
        succeed(&folder, line);
    }
    assert_eq!(run(&folder, "./program").status.code(), Some(2));
}

#[test]
#[ignore = "needs rustc, and links with it"]
fn a_rust_program_links_and_runs() {
    let source = r#"
        #[unsafe(no_mangle)]
        pub extern "C" fn report() {
            let mut squares = std::collections::BTreeMap::new();
            (1..40u128).rev().for_each(|n| _ = squares.insert(n % 7, (n << 70) / 3 * n));
            println!("{:?} {:.2}", squares.values().rev().take(2).collect::<Vec<_>>(), squares.len() as f64 / 3.0);
        }
    "#;
    let main = "unsafe extern \"C\" { fn report(); }\nfn main() { unsafe { report() } }";
    let folder = folder_with(&[("report.rs", source), ("main.rs", main)]);
    for level in ["0", "2"] {
        let flags = format!("--edition=2024 -Cpanic=abort -Copt-level={level}");
        succeed(
            &folder,
            &format!("rustc {flags} -Ccodegen-units=1 --crate-type=lib --emit=llvm-ir report.rs"),
        );
        for tier in ["-O0", "-O2"] {
            succeed(
                &folder,
                &format!("dagling compile {tier} --check-allocation report.ll"),
            );
            succeed(
                &folder,
                &format!("rustc {flags} -Clink-arg=report.o main.rs"),
            );
            let expected = format!("{:?} 2.33\n", [6u128, 5].map(|n| (n << 70) / 3 * n));
            assert_eq!(
                succeed(&folder, "./main"),
                expected,
                "opt-level {level}, {tier}"
            );
        }
    }
}

/// A function that every kernel option changes. It ends before its attributes.
const HARDENED: &str = "@g = global [4 x i64] zeroinitializer
    define double @leaf(ptr %p, double %x) #0 {
      %a = alloca i64\n store volatile i64 1, ptr %a
      call void @llvm.memcpy(ptr %p, ptr @g, i64 32, i1 false)\n ret double %x\n}
    define void @caller(ptr %p) #0 {\n %a = alloca [9000 x i8]\n call void %p(ptr %a)\n ret void\n}
    attributes #0 = ";

#[test]
fn kernel_flags_mean_what_the_text_would() {
    let flag = |name: &str, value| {
        format!("{{}}\n!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !\"{name}\", i32 {value}}}")
    };
    let attribute = |text: &str| format!("{{ {text} }}");
    let soft = attribute(r#""use-soft-float"="true""#);
    let pads = flag("cf-protection-branch", 1);
    let rows = [
        ("x86-64", "-mgeneral-regs-only", soft.clone()),
        ("x86-64", "-float-abi=soft", soft.clone()),
        ("x86-64", "-mattr=-sse,-x87", soft.clone()),
        (
            "x86-64",
            "-mno-implicit-float",
            attribute("noimplicitfloat"),
        ),
        ("x86-64", "-mno-red-zone", attribute("noredzone")),
        (
            "x86-64",
            "-frame-pointer=all",
            attribute(r#""frame-pointer"="all""#),
        ),
        (
            "x86-64",
            "-frame-pointer=non-leaf",
            attribute(r#""frame-pointer"="non-leaf""#),
        ),
        (
            "x86-64",
            "-fstack-clash-protection",
            attribute(r#""probe-stack"="inline-asm""#),
        ),
        (
            "x86-64",
            "-fstack-clash-protection -mstack-probe-size=8192",
            attribute(r#""probe-stack"="inline-asm" "stack-probe-size"="8192""#),
        ),
        ("x86-64", "-code-model=kernel", flag("Code Model", 2)),
        ("x86-64", "-fcf-protection=branch", pads.clone()),
        ("x86-64", "-x86-indirect-branch-tracking", pads),
        (
            "x86-64",
            "-fcf-protection=return",
            flag("cf-protection-return", 1),
        ),
        (
            "x86-64",
            "-mfunction-return=thunk-extern",
            attribute("fn_ret_thunk_extern"),
        ),
        ("aarch64", "-target-abi=aapcs-soft", soft),
        ("aarch64", "-code-model=large", flag("Code Model", 4)),
        (
            "aarch64",
            "-mbranch-protection=bti",
            flag("branch-target-enforcement", 1),
        ),
        (
            "aarch64",
            "-mbranch-protection=pac-ret",
            flag("sign-return-address", 1),
        ),
        (
            "aarch64",
            "-mbranch-protection=pac-ret+leaf+b-key",
            attribute(r#""sign-return-address"="all" "sign-return-address-key"="b_key""#),
        ),
    ];
    let object = |march: &str, flags: &str, ending: &str| {
        let folder = folder_with(&[("f.ll", &format!("{HARDENED}{ending}"))]);
        succeed(
            &folder,
            format!("dagling compile f.ll -march={march} {flags}").trim_end(),
        );
        bytes(&folder, "f.o")
    };
    for (march, flags, ending) in rows {
        let flagged = object(march, flags, "{}");
        assert!(
            flagged == object(march, "", &ending),
            "{flags} differs from {ending}"
        );
        assert!(
            flagged != object(march, "", "{}"),
            "{flags} changes nothing"
        );
    }
    assert!(
        object("x86-64", "-code-model=small", &flag("Code Model", 4)) == object("x86-64", "", "{}")
    );

    // A function that sets the keys must be able to go unsigned in a module that signs.
    let signs = |ending: &str| {
        object("aarch64", "", ending)
            .windows(4)
            .any(|word| word == 0xD503_233F_u32.to_le_bytes())
    };
    let declined =
        flag("sign-return-address", 1).replace("{}", r#"{ "sign-return-address"="none" }"#);
    assert!(
        signs(&flag("sign-return-address", 1))
            && !signs(&declined)
            && !signs(&flag("sign-return-address", 2))
    );
}

#[test]
fn hardening_that_is_left_out_is_reported() {
    let folder = folder_with(&[("f.ll", &format!("{HARDENED}{{ sspstrong }}"))]);
    fail(
        &folder,
        "dagling compile f.ll -march=wasm32 -fcf-protection",
        "landing-pads",
    );
    fail(
        &folder,
        "dagling compile f.ll -march=aarch64 -mbranch-protection=pac-ret+pc",
        "`pc`",
    );
}

#[test]
fn run_gives_each_thread_its_own_variables() {
    let program = "
        @pair = thread_local global [2 x i32] [i32 5, i32 30], align 64
        @second = thread_local alias i32, getelementptr (i32, ptr @pair, i32 1)
        @zero = internal thread_local global i32 0
        declare i32 @pthread_create(ptr, ptr, ptr, ptr)
        declare i32 @pthread_join(i64, ptr)
        define ptr @add(ptr %step) {
          %number = ptrtoint ptr %step to i32
          %old = atomicrmw add ptr @second, i32 %number monotonic
          %count = atomicrmw add ptr @zero, i32 1 monotonic
          %sum = add i32 %old, %count
          %result = inttoptr i32 %sum to ptr
          ret ptr %result
        }
        define i32 @main() {
          %slot = alloca i64
          call ptr @add(ptr inttoptr (i64 100 to ptr))
          call i32 @pthread_create(ptr %slot, ptr null, ptr @add, ptr inttoptr (i64 7 to ptr))
          %thread = load i64, ptr %slot
          call i32 @pthread_join(i64 %thread, ptr %slot)
          %other = load i32, ptr %slot
          %own = load i32, ptr getelementptr (i32, ptr @pair, i32 1)
          %status = add i32 %own, %other
          ret i32 %status
        }";
    let folder = folder_with(&[("threads.ll", program)]);
    assert_eq!(
        run(&folder, "dagling run threads.ll").status.code(),
        Some(130 + 30)
    );
}
