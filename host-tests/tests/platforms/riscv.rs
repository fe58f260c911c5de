//! What only RISC-V has: many ABIs, optional extensions, compressed instructions, and linkers that
//! relax.

use std::collections::HashMap;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use dagling_host_tests::compare::{Way, output_of};
use dagling_host_tests::fixture;
use dagling_host_tests::generate::Recipe;
use dagling_host_tests::platform::{Platform, RISCV_VARIANTS, RISCV32, RISCV64};
use dagling_host_tests::toolchain::Toolchain;
use dagling_targets::{Profile, RiscV};

use crate::{freestanding, functions_in, on_each_of};

/// IR that the tests run on the variant `platform`.
pub fn sources(platform: &Platform) -> Vec<String> {
    [
        freestanding::sources(platform),
        vec![by_reference(false), by_reference(true)],
    ]
    .concat()
}

#[test]
#[ignore = "needs clang-22, Zig and QEMU"]
fn generated_programs_run_with_every_abi_and_with_no_extension() {
    on_each_of(RISCV_VARIANTS, &[], freestanding::check_programs);
}

#[test]
#[ignore = "needs clang-22, Zig and QEMU"]
fn every_abi_agrees_with_clang() {
    on_each_of(RISCV_VARIANTS, &[], freestanding::check_calls);
}

/// What C cannot spell: `byval`, unmarked and zero-extended words, and the `va_arg` instruction.
/// Either the callees or a caller that exits with the number of a wrong result.
fn by_reference(is_caller: bool) -> String {
    let floats = "double %f1, double %f2, double %f3, double %f4, double %f5, double %f6, double %f7, double %f8";
    let words = "ptr %w1, ptr %w2, ptr %w3, ptr %w4, ptr %w5, ptr %w6, ptr %w7";
    let null_words = ["ptr null"; 7].join(", ");
    let some_floats = ["double 1.0"; 8].join(", ");
    let cases = [
        (
            "ptr byval([200 x i8]) align 4 %p, ptr byval(i32) %q".to_owned(),
            "%a = load i32, ptr %p\n%b = load i32, ptr %q\nstore volatile i32 0, ptr %p\nstore volatile i32 0, ptr %q
             %c = add i32 %a, %b\n%r = zext i32 %c to i64",
            "ptr byval([200 x i8]) align 4 @block, ptr byval(i32) @block".to_owned(),
            14,
        ),
        (
            format!("{words}, ptr %w8, ptr byval(i32) %p"),
            "%a = load i32, ptr %p\nstore volatile i32 0, ptr %p\n%r = zext i32 %a to i64",
            format!("{null_words}, ptr null, ptr byval(i32) @block"),
            7,
        ),
        (
            "i32 zeroext %a, i32 %b".to_owned(),
            "%x = zext i32 %a to i64\n%y = sext i32 %b to i64\n%r = add i64 %x, %y",
            "i32 zeroext -1, i32 %low".to_owned(),
            u32::MAX.into(),
        ),
        (
            format!("{words}, ptr %w8, i32 signext %a"),
            "%r = sext i32 %a to i64",
            format!("{null_words}, ptr null, i32 signext -5"),
            -5,
        ),
        (
            format!("{floats}, {words}, double %x, float %y"),
            "%z = fpext float %y to double\n%s = fadd double %x, %z\n%r = fptosi double %s to i64",
            format!("{some_floats}, {null_words}, double 12345678901.0, float 2.0"),
            12_345_678_903,
        ),
        (
            "i32 %n, ...".to_owned(),
            "%list = alloca ptr\ncall void @llvm.va_start(ptr %list)\n%a = va_arg ptr %list, i64
             %b = va_arg ptr %list, i32\n%c = va_arg ptr %list, i128\n%d = va_arg ptr %list, double
             %e = lshr i128 %c, 64\n%f = trunc i128 %e to i64\n%g = fptosi double %d to i64
             %h = add i64 %a, %f\n%r = add i64 %h, %g",
            "i32 0, i64 8589934592, i32 1, i128 55340232221128654848, double 40.0".to_owned(),
            (1_i64 << 33) + 43,
        ),
    ];
    let mut text = String::new();
    let mut main = String::new();
    for (number, (params, body, arguments, expected)) in (1..).zip(cases) {
        if !is_caller {
            text += &format!("define i64 @f{number}({params}) {{\n{body}\nret i64 %r\n}}\n");
            continue;
        }
        let ty = if params.ends_with("...") {
            "(i32, ...)"
        } else {
            ""
        };
        text += &format!("declare i64 @f{number}({params})\n");
        main += &format!(
            "%r{number} = call i64 {ty} @f{number}({arguments})\n%ok{number} = icmp eq i64 %r{number}, {expected}
             br i1 %ok{number}, label %after{number}, label %wrong{number}\nwrong{number}:\nret i32 {number}\nafter{number}:\n"
        );
    }
    if is_caller {
        text += &format!(
            "@block = global [50 x i32] [{}]\n@high = global i64 4294967296
             define i32 @main() {{\n%wide = load volatile i64, ptr @high\n%low = trunc i64 %wide to i32\n{main}ret i32 0\n}}",
            ["i32 7"; 50].join(", ")
        );
    }
    text
}

#[test]
#[ignore = "needs clang-22, Zig and QEMU"]
fn copies_extensions_and_split_arguments_agree_with_llc() {
    let [callees, caller] = [false, true].map(by_reference);
    let check = |tools: &Toolchain| {
        let ways = [Way::FAST, Way::WITHOUT_DAG, Way::OPTIMIZED];
        // llc's `va_arg` forgets that RV32 passes this type by reference.
        let indirect = "%place = va_arg ptr %list, ptr\n%c = load i128, ptr %place, align 4";
        let theirs = match tools.platform.triple.starts_with("riscv32") {
            true => callees.replace("%c = va_arg ptr %list, i128", indirect),
            false => callees.clone(),
        };
        // It also aligns pairs of words, which `ilp32e` does not.
        let theirs = match tools.platform.name.starts_with("rv32e") {
            true => [("%a", "i64"), ("%d", "double")].iter().fold(theirs, |text, (name, ty)| {
                let by_words = format!(
                    "{name}.place = load ptr, ptr %list\n{name} = load {ty}, ptr {name}.place, align 4
                     {name}.next = getelementptr i8, ptr {name}.place, i32 8\nstore ptr {name}.next, ptr %list"
                );
                text.replace(&format!("{name} = va_arg ptr %list, {ty}"), &by_words)
            }),
            false => theirs,
        };
        let theirs = tools.clang_object(&theirs, "ll", "-O1")?;
        tools
            .check(&caller, &[theirs], &ways, "")
            .context("the caller")?;
        let theirs = tools.clang_object(&caller, "ll", "-O1")?;
        tools
            .check(&callees, &[theirs], &ways, "")
            .context("the callees")
    };
    on_each_of(RISCV_VARIANTS, &[], check);
    on_each_of(&[RISCV32, RISCV64], &[], check);
}

/// Both linkers refuse objects whose flags or attributes disagree, and move code when they relax.
#[test]
#[ignore = "needs clang-22, lld, GNU ld and QEMU"]
fn objects_link_with_both_linkers_whether_or_not_they_relax() {
    let ir = r#"@count = dso_local global i32 2
@own = internal global ptr @count
@text = private constant [3 x i8] c"ok\00"
@absent = extern_weak global i32
declare i32 @puts(ptr)
declare void @exit(i32)
define i32 @main() {
  %place = load volatile ptr, ptr @own
  %count = load volatile i32, ptr %place
  store volatile i32 0, ptr @count
  switch i32 %count, label %wrong [i32 0, label %a i32 1, label %b i32 2, label %right i32 3, label %c]
a: ret i32 1
b: ret i32 2
c: ret i32 3
wrong: ret i32 4
right:
  call i32 @puts(ptr @text)
  %status = ptrtoint ptr @absent to i32
  ret i32 %status
}"#;
    let start = format!(
        r#"#include "{}/fixtures/riscv/start.c""#,
        env!("CARGO_MANIFEST_DIR")
    );
    on_each_of(RISCV_VARIANTS, &[], |tools| {
        // Nothing here needs the runtime, and the sections that do are collected.
        let start =
            tools.clang_object(&start, "c", "-O2 -fno-builtin -mrelax -ffunction-sections")?;
        let ours = tools.direct_object(ir, Way::OPTIMIZED)?;
        let flags = |object| -> Result<String> {
            let header = output_of(Command::new("llvm-readelf-22").arg("-h").arg(object))?;
            Ok(header
                .lines()
                .find(|line| line.contains("Flags:"))
                .context("no flags")?
                .to_owned())
        };
        ensure!(
            flags(&ours)? == flags(&start)?,
            "{} and not {}",
            flags(&ours)?,
            flags(&start)?
        );
        let emulation = if tools.platform.triple.starts_with("riscv32") {
            "elf32lriscv"
        } else {
            "elf64lriscv"
        };
        for linker in ["ld.lld-22", "riscv64-linux-gnu-ld"] {
            for relaxation in ["--relax", "--no-relax"] {
                let program = ours.with_extension("program");
                let mut command = Command::new(linker);
                command.args([
                    "-m",
                    emulation,
                    relaxation,
                    "--gc-sections",
                    "--fatal-warnings",
                    "-o",
                ]);
                output_of(command.args([&program, &start, &ours])).context(linker)?;
                let printed = tools.run(&program, &[]).context(linker)?;
                ensure!(printed == "ok\n", "{linker} {relaxation}: {printed}");
            }
        }
        Ok(())
    });
}

fn tools_with(platform: &Platform, profile: Profile) -> Result<Toolchain> {
    Toolchain::new(Box::leak(Box::new(Platform {
        profile,
        ..*platform
    })))
}

#[test]
#[ignore = "needs clang-22, Zig and QEMU"]
fn probes_stop_at_a_guard_page() -> Result<()> {
    let cases = [
        (RISCV32, Profile::STACK_PROBES, "stops\n"),
        (
            RISCV64,
            Profile::STACK_PROBES | Profile::FRAME_POINTERS,
            "stops\n",
        ),
        (RISCV32, Profile::NONE, "steps over\n"),
    ];
    for (platform, profile, outcome) in cases {
        let tools = tools_with(&platform, profile)?;
        let context = tools.clang_object(&fixture("riscv/context.c"), "c", "-O1")?;
        let ir = tools.ir_of_c(&fixture("kernel/guard-page.c"), "-O2 -DGUARD=4096")?;
        tools
            .check(&ir, &[context], &Way::TIERS, &outcome.repeat(5))
            .context(platform.name)?;
    }
    Ok(())
}

#[test]
#[ignore = "needs clang-22, Zig and QEMU"]
fn reserved_registers_are_never_named() -> Result<()> {
    let registers = [("s1", 9), ("s2", 18), ("s11", 27), ("t3", 28)];
    let reserving = Profile::reserving_all(registers.iter().map(|(_, number)| 1 << number).sum());
    let ir = Recipe::new(1, RISCV32.lacking_features()).program();
    for platform in [RISCV32, RISCV64] {
        let named = |tools: &Toolchain, way| {
            let code: String = functions_in(tools, &tools.dagling_object(&ir, way)?)?
                .into_values()
                .collect();
            let words: Vec<_> = code
                .split(|letter: char| !letter.is_alphanumeric())
                .collect();
            anyhow::Ok(
                registers
                    .iter()
                    .filter(|(name, _)| words.contains(name))
                    .count(),
            )
        };
        let tools = tools_with(&platform, reserving | Profile::FRAME_POINTERS)?;
        for way in Way::TIERS {
            ensure!(
                named(&tools_with(&platform, Profile::NONE)?, way)? > 0,
                "the program needs none of them"
            );
            ensure!(named(&tools, way)? == 0, "{} {way}", platform.name);
        }
        tools.check(
            &ir,
            &[],
            &Way::TIERS,
            &dagling_host_tests::machine::run(&ir)?,
        )?;
    }
    Ok(())
}

/// Their order is the psABI's, which QEMU on an x86 host cannot show.
#[test]
#[ignore = "needs clang-22 and llvm-objdump-22"]
fn atomics_have_the_fences_and_the_bits_of_clang() {
    let mut ir = String::new();
    for ordering in ["monotonic", "acquire", "release", "acq_rel", "seq_cst"] {
        let can_load = !ordering.contains("rel");
        let can_store = !ordering.starts_with("acq");
        let bodies = [
            (
                "load",
                can_load,
                format!("load atomic volatile i32, ptr %p {ordering}, align 4"),
            ),
            (
                "store",
                can_store,
                format!("store atomic i32 %x, ptr %p {ordering}, align 4"),
            ),
            (
                "fence",
                ordering != "monotonic",
                format!("fence {ordering}"),
            ),
            (
                "update",
                true,
                format!("atomicrmw xor ptr %p, i32 %x {ordering}"),
            ),
            (
                "exchange",
                true,
                format!("cmpxchg ptr %p, i32 %x, i32 5 {ordering} monotonic"),
            ),
        ];
        for (name, _, body) in bodies.into_iter().filter(|(_, exists, _)| *exists) {
            ir += &format!(
                "define void @{name}.{ordering}(ptr %p, i32 %x) #0 {{\n{body}\nret void\n}}\n"
            );
        }
    }
    ir += r#"attributes #0 = { nounwind "target-features"="+a" }"#;
    on_each_of(&[RISCV32, RISCV64], &[], |tools| {
        let orderings = |object: std::path::PathBuf| {
            let is_ordering = |line: &&str| {
                ["fence", "amo", "lr.", "sc.", "lw", "sw"]
                    .iter()
                    .any(|start| line.starts_with(start))
            };
            let without_registers = |line: &str| {
                line.split('\t')
                    .take(1 + usize::from(line.starts_with("fence")))
                    .collect::<String>()
            };
            let functions = functions_in(tools, &object)?.into_iter();
            let steps = |code: String| {
                code.lines()
                    .map(str::trim)
                    .filter(is_ordering)
                    .map(without_registers)
                    .collect::<Vec<_>>()
            };
            anyhow::Ok(
                functions
                    .map(|(name, code)| (name, steps(code)))
                    .collect::<Vec<_>>(),
            )
        };
        let expected = orderings(tools.clang_object(&ir, "ll", "-O2")?)?;
        ensure!(
            expected.len() == 20 && expected.iter().all(|(_, steps)| !steps.is_empty()),
            "{expected:?}"
        );
        for way in [Way::WITHOUT_DAG, Way::OPTIMIZED] {
            let ours = orderings(tools.direct_object(&ir, way)?)?;
            ensure!(ours == expected, "{way}: {ours:?}, and not {expected:?}");
        }
        Ok(())
    });
}

fn llvm_mc(flags: &[&str], input: &str) -> Result<String> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, input)?;
    output_of(
        Command::new("llvm-mc-22")
            .args(flags)
            .arg("-show-encoding")
            .arg(file.path()),
    )
}

/// Each instruction in a `listing` of llvm-mc, with its bits.
fn encodings(listing: &str) -> impl Iterator<Item = (&str, u32)> {
    listing.lines().filter_map(|line| {
        let (text, bytes) = line.split_once("# encoding: [")?;
        let bytes = bytes
            .trim_end_matches(']')
            .rsplit(',')
            .map(|byte| u32::from_str_radix(&byte[2..], 16).unwrap());
        Some((text.trim(), bytes.fold(0, |bits, byte| bits << 8 | byte)))
    })
}

/// For each compressed instruction, the word that llvm-mc says it stands for. Hints stand for none,
/// and branches are encoded apart, from their distance.
fn expansions(triple: &str) -> Result<HashMap<u16, u32>> {
    let halves = (0..=u16::MAX).filter(|half| half & 3 != 3);
    let bytes: String = halves
        .map(|half| format!("[{} {}]\n", half & 0xFF, half >> 8))
        .collect();
    // It fails if any is no instruction, so the status does not count.
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, bytes)?;
    let flags = ["--disassemble", "-show-encoding", triple, "-mattr=+c,+d"];
    let listing = String::from_utf8(
        Command::new("llvm-mc-22")
            .args(flags)
            .arg(file.path())
            .output()?
            .stdout,
    )?;
    let is_plain = |text: &str| {
        !["c.", "beqz", "bnez", "j\t", "jal\t", "nop"]
            .iter()
            .any(|start| text.starts_with(start))
    };
    let (texts, halves): (Vec<_>, Vec<_>) = encodings(&listing)
        .filter(|(text, _)| is_plain(text))
        .unzip();
    let words = llvm_mc(&[triple, "-mattr=+d"], &texts.join("\n"))?;
    Ok(halves
        .into_iter()
        .zip(encodings(&words))
        .map(|(half, (_, word))| (half as u16, word))
        .collect())
}

#[test]
#[ignore = "needs llvm-mc-22"]
fn just_the_words_with_a_compressed_form_get_it() -> Result<()> {
    const REGISTERS: [u32; 2] = [31 << 15, 31 << 20];
    const ON_TWO_REGISTERS: [u32; 2] = [0x33, 0x3B];
    for (triple, target) in [
        ("-triple=riscv32", RiscV::rv32("", "+c,+d")?),
        ("-triple=riscv64", RiscV::RV64GC),
    ] {
        let expansions = expansions(triple)?;
        ensure!(
            expansions.len() > 30_000,
            "llvm-mc knows only {} instructions",
            expansions.len()
        );
        let is_right = |word: u32| {
            let swapped = word & !(REGISTERS[0] | REGISTERS[1])
                | (word & REGISTERS[0]) << 5
                | (word & REGISTERS[1]) >> 5;
            let commutes = ON_TWO_REGISTERS.contains(&(word & 0x7F)) && word >> 25 == 0;
            let expanded = expansions.get(&target.compress(word)?);
            Some(
                expanded
                    .is_some_and(|&expanded| expanded == word || commutes && expanded == swapped),
            )
        };
        for (half, &word) in &expansions {
            ensure!(
                is_right(word) == Some(true),
                "{triple}: {word:#x} is not {half:#x}"
            );
            // The words that are most easily mistaken for it differ in one bit.
            for near in (7..32).map(|bit| word ^ 1 << bit) {
                // RV32 has neither `ld` and `sd`, nor shifts by more than a word.
                let is_reserved = triple.ends_with("32")
                    && (near & 0x705F == 0x3003 || near & 0x0200_307F == 0x0200_1013);
                ensure!(
                    is_reserved || is_right(near) != Some(false),
                    "{triple}: {near:#x} is compressed wrongly"
                );
            }
        }
    }
    Ok(())
}
