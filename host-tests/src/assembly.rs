//! Compares the object that llvm-mc makes of dagling's assembly with dagling's own.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use wasmparser::{KnownCustom, Operator, Parser, Payload};

use crate::compare::{Way, ensure_same, output_of};
use crate::toolchain::Toolchain;

/// Sections whose bytes depend on who wrote the object.
const BOOKKEEPING: [&str; 6] = [
    ".symtab",
    ".strtab",
    ".shstrtab",
    ".hexagon.attributes",
    ".riscv.attributes",
    ".ARM.attributes",
];

/// What marks a line of the symbol table as one for a mapping symbol, a label, a section or a local
/// variable.
const UNSHARED_SYMBOLS: [&str; 6] = ["$x", "$t", "$d", " .L", "d  .", "l     O"];

/// llvm-mc makes more duplexes than dagling. A difference of addresses has the assembly pad each
/// packet to its length.
const DISTANCE: &str = "\n@origin.of.test = internal global i32 0\n@distance.of.test = internal global i32 \
    sub (i32 ptrtoint (ptr @origin.of.test to i32), i32 ptrtoint (ptr @distance.of.test to i32))\n";

/// Checks that both objects have the same instructions. For ELF, they must also link to the same
/// addresses, symbols and data.
pub fn check(tools: &Toolchain, ir: &str, way: Way) -> Result<()> {
    let triple = tools.platform.triple;
    let (flags, more) = if triple.starts_with("hexagon") {
        ("-mno-compound", DISTANCE)
    } else {
        ("", "")
    };
    let ir = &format!("{ir}{more}");
    let objects = [
        tools.direct_object(ir, way)?,
        tools.assembled_object(ir, way, flags)?,
    ];
    if tools.platform.is_wasm() {
        return ensure_same(&operators(&objects[0])?, &operators(&objects[1])?)
            .with_context(|| format!("{way}, {objects:?}"));
    }
    let names = output_of(
        Command::new("llvm-nm-22")
            .args(["--extern-only", "-j"])
            .arg(&objects[0]),
    )?;
    let ours = linked(&objects[0], &names, triple)?;
    let mut theirs = linked(&objects[1], &names, triple)?;
    // A `nop` makes up for a shorter form, at an address where the object has no instruction.
    let addresses: HashSet<_> = ours
        .lines()
        .filter_map(|line| Some(line.split_once(':')?.0))
        .collect();
    let is_added = |line: &str| {
        line.strip_suffix(": nop")
            .is_some_and(|address| !addresses.contains(address))
    };
    theirs = theirs
        .lines()
        .filter(|line| !is_added(line))
        .map(|line| format!("{line}\n"))
        .collect();
    ensure_same(&ours, &theirs).with_context(|| format!("{way}, {objects:?}"))
}

fn linked(object: &Path, names: &str, triple: &str) -> Result<String> {
    let program = object.with_extension("linked");
    let linking = [
        "--unresolved-symbols=ignore-all",
        "--noinhibit-exec",
        "--threads=1",
        "-e0",
        "-o",
    ];
    // The table of addresses is in the order in which the linker meets symbols.
    let order = names
        .lines()
        .filter(|&name| name != "_GLOBAL_OFFSET_TABLE_")
        .flat_map(|name| ["-u", name]);
    output_of(
        Command::new("ld.lld-22")
            .args(order)
            .args(linking)
            .arg(&program)
            .arg(object),
    )?;
    // These have one encoding for each line of assembly, so their bytes are compared.
    let is_exact = ["aarch64", "riscv", "thumb"]
        .iter()
        .any(|start| triple.starts_with(start));
    let mut objdump = Command::new("llvm-objdump-22");
    objdump
        .args(["--syms", "--full-contents"])
        .args((!is_exact).then_some("-d"));
    objdump.args(
        triple
            .starts_with("hexagon")
            .then_some("--mattr=+hvxv66,+hvx-length128b"),
    );
    let dump = output_of(objdump.arg("--no-show-raw-insn").arg(program))?;

    let (contents, code) = dump
        .split_once("Disassembly of section")
        .unwrap_or((&dump, ""));
    let mut sections = contents.split("Contents of section ");
    let is_named = |line: &&str| {
        line.contains('\t') && !UNSHARED_SYMBOLS.iter().any(|mark| line.contains(mark))
    };
    let mut symbols: Vec<_> = sections
        .next()
        .unwrap_or_default()
        .lines()
        .skip(2)
        .filter(is_named)
        .collect();
    symbols.sort_unstable();
    let is_compared = |section: &&str| {
        let name = section.split(':').next().unwrap_or_default();
        !BOOKKEEPING.contains(&name) && !code.contains(&format!(" {name}:\n"))
    };
    let data: String = sections.filter(is_compared).collect();
    ensure!(
        !symbols.is_empty() && (is_exact || !code.is_empty()),
        "llvm-objdump shows nothing"
    );
    Ok(format!(
        "{}\n{}\n{}\n",
        instructions(code, triple),
        symbols.join("\n"),
        data.trim_end()
    ))
}

/// A line for each instruction or packet, without what differs between encodings of one meaning.
fn instructions(code: &str, triple: &str) -> String {
    let mut lines = BTreeMap::<u64, Vec<String>>::new();
    let mut start = 0;
    for (address, text) in code.lines().filter_map(|line| line.split_once(':')) {
        let Ok(address) = u64::from_str_radix(address.trim(), 16) else {
            continue;
        };
        // Before another prefix, `lock` gets a line of its own.
        let is_locked = lines.get(&start).is_some_and(|words| words == &["lock"]);
        // The assembly may have a packet's jump in a packet of its own.
        let is_lone_jump = text.contains('{')
            && text.contains('}')
            && text.contains("\tjump ")
            && !lines.is_empty();
        if is_lone_jump {
            start = lines
                .iter()
                .rfind(|(_, packet)| *packet != &["nop"])
                .map_or(address, |(&start, _)| start);
        } else if text.contains('{') || !triple.starts_with("hexagon") && !is_locked {
            start = address;
        }
        let words = text.split_whitespace().take_while(|&word| word != "#");
        let mut words: Vec<_> = words
            .filter(|word| !word.starts_with(['<', '{', '}']))
            .map(str::to_owned)
            .collect();
        if let [mnemonic, immediate, ..] = &mut words[..] {
            if ["sh", "sa", "ro"]
                .iter()
                .any(|start| mnemonic.starts_with(start))
                && immediate == "$0x1,"
            {
                words.remove(1);
            } else if let Some(digits) = immediate
                .strip_prefix("$-0x")
                .filter(|_| mnemonic.ends_with('w'))
            {
                let magnitude = u16::from_str_radix(digits.trim_end_matches(','), 16).unwrap_or(0);
                *immediate = format!("${:#x},", magnitude.wrapping_neg());
            }
        }
        // In a duplex, an extended number has no sign.
        for word in &mut words {
            if let Some(Ok(magnitude)) = word
                .strip_prefix("##-0x")
                .map(|digits| u32::from_str_radix(digits, 16))
            {
                *word = format!("##{:#x}", magnitude.wrapping_neg());
            }
        }
        let packet = lines.entry(start).or_default();
        words.splice(..0, packet.pop_if(|_| is_locked));
        // The halves of a duplex share a line, and spell some numbers in decimal.
        let line = words
            .join(" ")
            .replace(":endloop", ";")
            .replace("#255", "#ff")
            .replace("#0x", "#")
            .replace("#-0x", "#-");
        packet.extend(line.split(';').map(|part| part.trim().to_owned()));
        // A `nop` fills the end of a loop that a duplex left short.
        let is_alone = packet.len() == 1;
        packet.retain(|part| is_alone || part != "nop");
        packet.sort();
    }
    lines
        .iter()
        .map(|(address, packet)| format!("{address:x}: {}\n", packet.join("; ")))
        .collect()
}

/// A line for each operator. Each object numbers its functions and the like in its own way, so the
/// numbers and the order are left out.
fn operators(object: &Path) -> Result<String> {
    let bytes = std::fs::read(object)?;
    let mut code_start = 0;
    let mut bodies = vec![];
    let mut relocated = HashSet::new();
    let mut listings = vec![];
    for payload in Parser::new(0).parse_all(&bytes) {
        match payload? {
            Payload::CodeSectionStart {
                unchecked_range, ..
            } => code_start = unchecked_range.start,
            Payload::CodeSectionEntry(body) => bodies.push(body),
            Payload::CustomSection(section) if section.name() == "reloc.CODE" => {
                let KnownCustom::Reloc(relocations) = section.as_known() else {
                    continue;
                };
                for entry in relocations.entries() {
                    relocated.insert(code_start + u64::from(entry?.offset));
                }
            }
            _ => {}
        }
    }
    for body in bodies {
        let mut reader = body.get_operators_reader()?;
        let lines = listings.push_mut(String::new());
        while !reader.eof() {
            let (operator, start) = reader.read_with_offset()?;
            let text = format!("{operator:?}");
            *lines += &match operator {
                _ if (start..reader.original_position())
                    .any(|offset| relocated.contains(&offset)) =>
                {
                    text.split(' ').next().unwrap_or_default().to_owned()
                }
                Operator::F32Const { value } if f32::from(value).is_nan() => {
                    format!(
                        "{:?}\nF32ReinterpretI32",
                        Operator::I32Const {
                            value: value.bits() as i32
                        }
                    )
                }
                Operator::F64Const { value } if f64::from(value).is_nan() => {
                    format!(
                        "{:?}\nF64ReinterpretI64",
                        Operator::I64Const {
                            value: value.bits() as i64
                        }
                    )
                }
                _ => text,
            };
            lines.push('\n');
        }
    }
    ensure!(!listings.is_empty(), "the object has no code");
    listings.sort();
    Ok(listings.concat())
}
