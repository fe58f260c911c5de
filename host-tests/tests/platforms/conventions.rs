//! The conventions that preserve more or fewer registers than C's, and `tailcc`.
//!
//! Each program is in two halves, the callers and the callees. Where LLVM has the convention, clang
//! also compiles each half in turn. Values are held across each call in as many registers as the
//! compiler can find, and the callees overwrite all that they may.

use std::fmt::Write;

use anyhow::Context;
use dagling_host_tests::compare::Way;
use dagling_host_tests::platform::Platform;

use crate::on_each_platform;

const CONVENTIONS: [&str; 4] = [
    "preserve_mostcc",
    "preserve_allcc",
    "preserve_nonecc",
    "tailcc",
];
/// The types of the values that fill the registers, and how many there are of each.
const HELD: [(&str, usize); 3] = [("i32", 28), ("double", 20), ("<8 x i32>", 6)];
const MIXED: &[&str] = &[
    "i8", "i64", "double", "i32", "i16", "float", "i64", "i32", "i32", "i64", "double", "i64",
    "i32", "i8", "i64", "i32",
];
/// Enough to overflow the stack, if each round of tail calls kept a frame.
const ROUNDS: u32 = 120_000;

/// Two halves that link with each other.
#[derive(Default)]
struct Program {
    halves: [String; 2],
    /// For each half, what it defines.
    declarations: [String; 2],
    /// The body of `main`.
    main: String,
    /// LLVM 22 drops the stack arguments of a `musttail` call in `tailcc` on x86-64. So such calls are
    /// marked `tail`, which means the same there.
    suits_llvm: bool,
}

const CALLERS: usize = 0;
const CALLEES: usize = 1;

impl Program {
    fn define(&mut self, half: usize, head: &str, body: &str) {
        _ = writeln!(self.halves[half], "define {head} noinline {{\n{body}}}");
        _ = writeln!(self.declarations[half], "declare {head}");
    }

    /// One half, with what it needs of the other.
    fn half(&self, half: usize) -> String {
        let other = &self.declarations[1 - half];
        format!("{}{other}{}", self.halves[half], self.globals(half))
    }

    fn whole(&self) -> String {
        self.halves.concat() + &self.globals(CALLERS)
    }

    fn globals(&self, half: usize) -> String {
        let numbers = |first| list((first..first + 1024).map(|number| format!("i32 {number}")));
        let main = format!("define i32 @main() {{\n{}ret i32 0\n}}", self.main);
        format!(
            "@kept = internal global [1024 x i32] [{}], align 32
            @soil = internal global [1024 x i32] [{}], align 32
            declare void @abort()
            define internal void @expect(i1 %holds) noinline {{
              br i1 %holds, label %good, label %bad
            bad:
              call void @abort()
              unreachable
            good:
              ret void
            }}\n{}",
            numbers(0x4000_0000),
            numbers(0x4100_0000),
            if half == CALLERS { &main } else { "" }
        )
    }
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

/// The value of `ty` for the argument at `position`.
fn constant(ty: &str, position: usize) -> String {
    let fraction = if ty.starts_with('i') { "" } else { ".5" };
    format!("{}{fraction}", position + 3)
}

fn arguments(types: &[&str]) -> String {
    let each = types.iter().enumerate();
    list(each.map(|(position, ty)| format!("{ty} {}", constant(ty, position))))
}

fn params(types: &[&str]) -> String {
    list(
        (0..)
            .zip(types)
            .map(|(position, ty)| format!("{ty} %p{position}")),
    )
}

/// Checks that `%{name}0` and so on are the constants of `types`.
fn expect_constants(name: &str, types: &[&str]) -> String {
    let mut text = format!("%{name}all0 = or i1 true, true\n");
    for (position, ty) in types.iter().enumerate() {
        let compare = if ty.starts_with('i') {
            "icmp eq"
        } else {
            "fcmp oeq"
        };
        let (value, next) = (constant(ty, position), position + 1);
        _ = writeln!(
            text,
            "%{name}is{position} = {compare} {ty} %{name}{position}, {value}
            %{name}all{next} = and i1 %{name}all{position}, %{name}is{position}"
        );
    }
    text + &format!("call void @expect(i1 %{name}all{})\n", types.len())
}

/// Loads the values of [`HELD`] from `global`, and then does `between`. Afterwards it stores them
/// back, or compares them with what is there if it `checks`.
fn holding(global: &str, between: &str, checks: bool) -> String {
    let (mut before, mut after) = (String::new(), String::new());
    let types = HELD
        .iter()
        .flat_map(|&(ty, count)| std::iter::repeat_n(ty, count));
    for (index, ty) in types.enumerate() {
        let place = format!("ptr getelementptr ([8 x i32], ptr {global}, i32 {index})");
        _ = writeln!(before, "%h{index} = load volatile {ty}, {place}");
        if checks {
            let copy = format!(
                "ptr getelementptr ([8 x i32], ptr {global}, i32 {})",
                64 + index
            );
            _ = writeln!(after, "store volatile {ty} %h{index}, {copy}");
        } else {
            _ = writeln!(after, "store volatile {ty} %h{index}, {place}");
        }
    }
    let check = if checks {
        "call void @check_kept()\n"
    } else {
        ""
    };
    before + between + &after + check
}

/// Compares the copies that [`holding`] stored with their originals.
fn check_kept() -> String {
    let mut text = String::new();
    let types = HELD
        .iter()
        .flat_map(|&(ty, count)| std::iter::repeat_n(ty, count));
    for (index, ty) in types.enumerate() {
        let last_word = match ty {
            "i32" => 0,
            "double" => 1,
            _ => 7,
        };
        let word = 8 * index + last_word;
        _ = writeln!(
            text,
            "%w{index} = load volatile i32, ptr getelementptr (i32, ptr @kept, i32 {})
            %is{index} = icmp eq i32 %w{index}, {}
            call void @expect(i1 %is{index})",
            512 + word,
            0x4000_0000 + word
        );
    }
    text + "ret void\n"
}

/// Calls in `convention` with several signatures. With `results`, some return values.
fn add_calls(program: &mut Program, convention: &str, results: bool) {
    program.define(CALLERS, "void @check_kept()", &check_kept());
    program.define(
        CALLEES,
        "void @soil_all()",
        &(holding("@soil", "", false) + "ret void\n"),
    );
    let signatures: [(&[&str], &[&str]); 4] = [
        (&[], &[]),
        (&["i32", "double"], &["i64"]),
        (MIXED, &["double", "i32"]),
        (&["i32"; 28], &["i32"; 9]),
    ];
    let mut calls = String::new();
    for (number, (types, returned)) in signatures.into_iter().enumerate() {
        let returned = if results { returned } else { &[] };
        let (result, value) = match returned {
            [] => ("void".to_owned(), String::new()),
            _ => (
                format!("{{ {} }}", returned.join(", ")),
                format!("{{ {} }}", arguments(returned)),
            ),
        };
        // The first saves only what it writes itself, and the rest also what their calls clobber.
        let work = match number {
            0 => holding("@soil", "", false),
            _ => expect_constants("p", types) + "call void @soil_all()\n",
        };
        let callee = format!("{convention} {result} @callee{number}");
        let head = format!("{callee}({})", params(types));
        program.define(CALLEES, &head, &format!("{work}ret {result} {value}\n"));

        // The results of the first call are not read.
        let call = format!("call {callee}({})\n", arguments(types));
        let name = if returned.is_empty() {
            ""
        } else {
            "%results = "
        };
        let mut body = holding("@kept", &format!("{call}{name}{call}"), true);
        for position in 0..returned.len() {
            _ = writeln!(
                body,
                "%r{position} = extractvalue {result} %results, {position}"
            );
        }
        body += &expect_constants("r", returned);
        program.define(
            CALLERS,
            &format!("void @caller{number}()"),
            &(body + "ret void\n"),
        );
        _ = writeln!(calls, "call void @caller{number}()");

        // This one holds nothing itself, but must keep what its own caller holds.
        program.define(
            CALLEES,
            &format!("void @relay{number}()"),
            &(call + "ret void\n"),
        );
        _ = writeln!(calls, "call void @relay{number}()");
    }
    program.define(
        CALLERS,
        "void @outer()",
        &(holding("@kept", &calls, true) + "ret void\n"),
    );
    program.main += "call void @outer()\n";
}

/// A ring of functions with these parameters, each of which ends in a tail call of the next.
fn add_ring(program: &mut Program, convention: &str, marker: &str, ring: &[&[&str]]) {
    let written = if program.suits_llvm && convention == "tailcc" {
        "tail"
    } else {
        marker
    };
    let head = |step: usize, rest: &str| {
        let comma = if ring[step].is_empty() { "" } else { ", " };
        format!("(i32 %left{comma}{rest})")
    };
    for (step, types) in ring.iter().enumerate() {
        let next = (step + 1) % ring.len();
        let mut body = expect_constants("p", types);
        let mut callee = format!("@{marker}{next}");
        if step == 1 || step == 3 {
            _ = writeln!(
                body,
                "%cell = alloca ptr, i32 %count
                store volatile ptr {callee}, ptr %cell
                %callee = load volatile ptr, ptr %cell"
            );
            callee = "%callee".to_owned();
        }
        let passed = head(next, &arguments(ring[next])).replace("%left", "%fewer");
        let body = format!(
            "%count = add i32 1, 0\n{body}%fewer = sub i32 %left, 1
            %is_done = icmp eq i32 %left, 0
            br i1 %is_done, label %done, label %more
            done:
            ret i32 {step}
            more:
            %result = {written} call {convention} i32 {callee}{passed}
            ret i32 %result\n"
        );
        let params = head(step, &params(types));
        program.define(
            step % 2,
            &format!("{convention} i32 @{marker}{step}{params}"),
            &body,
        );
    }
    // Each function of the ring is the one to return once.
    let mut calls = String::new();
    for last in 0..ring.len() {
        let rounds = if last == 0 { ROUNDS as usize } else { 1 };
        let left = (rounds * ring.len() + last).to_string();
        _ = writeln!(
            calls,
            "%last{last} = call {convention} i32 @{marker}0{}
            %is{last} = icmp eq i32 %last{last}, {last}
            call void @expect(i1 %is{last})",
            head(0, &arguments(ring[0])).replace("%left", &left)
        );
    }
    let body = holding("@kept", &calls, true) + "ret void\n";
    program.define(CALLERS, &format!("void @ring_of_{marker}()"), &body);
    _ = writeln!(program.main, "call void @ring_of_{marker}()");
}

fn program(platform: &Platform, convention: &str, suits_llvm: bool) -> Program {
    let mut program = Program {
        suits_llvm,
        ..Program::default()
    };
    // On RISC-V, LLVM's callee restores the register of its result.
    let results = !suits_llvm || !platform.is_riscv();
    add_calls(&mut program, convention, results);
    match convention {
        _ if platform.is_wasm() => {}
        "tailcc" => {
            let ring = [&["i32"; 11], MIXED, &[], &["i32"; 2], &["i64"; 40]];
            add_ring(&mut program, convention, "musttail", &ring);
            add_ring(&mut program, convention, "tail", &[&[], MIXED, &["i32"; 9]]);
        }
        "preserve_nonecc" => add_ring(&mut program, convention, "musttail", &[&MIXED[..10]; 2]),
        _ => {}
    }
    program
}

/// Whether LLVM has `convention` on `platform`. On Thumb, its callers and its callees in `tailcc`
/// disagree on how much is popped.
fn llvm_has(platform: &Platform, convention: &str) -> bool {
    match convention {
        _ if platform.is_hexagon() || platform.is_wasm() => false,
        "preserve_mostcc" => true,
        "preserve_allcc" => !platform.is_riscv(),
        _ => !platform.is_riscv() && !platform.is_thumb(),
    }
}

#[test]
#[ignore = "needs each platform's linker and runner"]
fn values_survive_calls_and_tail_calls_keep_no_frame() {
    on_each_platform(&[], |tools| {
        for convention in tools.platform.share(CONVENTIONS) {
            let program = program(tools.platform, convention, false);
            tools
                .check(&program.whole(), &[], &tools.platform.ways(2), "")
                .context(convention)?;
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn calls_agree_with_clang_in_both_directions() {
    on_each_platform(&[], |tools| {
        for convention in tools.platform.share(CONVENTIONS) {
            if !llvm_has(tools.platform, convention) {
                continue;
            }
            let program = program(tools.platform, convention, true);
            for ours in [CALLERS, CALLEES] {
                let theirs = tools.clang_object(&program.half(1 - ours), "ll", "-O1")?;
                tools
                    .check(&program.half(ours), &[theirs], &Way::TIERS, "")
                    .with_context(|| format!("{convention}, half {ours}"))?;
            }
        }
        Ok(())
    });
}
