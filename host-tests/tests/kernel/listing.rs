//! What llvm-objdump makes of compiled functions, without the tables that lie among their
//! instructions.

use std::collections::BTreeMap;
use std::process::Command;

use anyhow::Result;
use dagling::image::{Image, Placement, Referent};
use dagling_host_tests::compare::{Way, output_of};
use dagling_host_tests::platform::Platform;
use dagling_llvm::Bump;

use crate::is_x86;

#[derive(Clone, Debug)]
pub struct Instruction {
    pub address: u64,
    /// With single spaces, and with no comment.
    pub text: String,
    /// Its type and its symbol, or nothing.
    pub relocation: String,
}

pub struct Function {
    pub name: String,
    pub code: Vec<Instruction>,
    /// Where its tables lead, and the blocks whose addresses it or a variable holds.
    pub indirect_targets: Vec<u64>,
}

impl Instruction {
    pub fn mnemonic(&self) -> &str {
        self.text.split(' ').next().unwrap_or_default()
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.text
            .split(|letter: char| !letter.is_ascii_alphanumeric())
    }
}

fn hexadecimal(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim().trim_start_matches("0x"), 16).ok()
}

/// The instructions of the section `.text`, each with the address in its comment.
fn disassemble(object: &[u8]) -> Result<BTreeMap<u64, (Instruction, Option<u64>)>> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, object)?;
    let flags = ["-drz", "--no-show-raw-insn", "--section=.text"];
    let mut found = BTreeMap::<u64, (Instruction, _)>::new();
    for line in output_of(Command::new("llvm-objdump-22").args(flags).arg(file.path()))?.lines() {
        let Some((address, rest)) = line
            .split_once(':')
            .and_then(|(start, rest)| Some((hexadecimal(start)?, rest)))
        else {
            continue;
        };
        let rest = rest
            .split('<')
            .next()
            .unwrap_or_default()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        if rest.starts_with("R_") {
            found
                .values_mut()
                .next_back()
                .expect("a relocation follows its instruction")
                .0
                .relocation = rest;
        } else {
            let (text, comment) = rest
                .split_once(" # ")
                .or(rest.split_once(" // "))
                .unwrap_or((&rest, ""));
            found.insert(
                address,
                (
                    Instruction {
                        address,
                        text: text.into(),
                        relocation: String::new(),
                    },
                    hexadecimal(comment),
                ),
            );
        }
    }
    Ok(found)
}

/// The blocks whose addresses are in variables.
fn labels_in_data(image: &Image<'_>, function: Placement) -> Vec<u64> {
    let data = image
        .sections
        .iter()
        .enumerate()
        .filter(|&(index, _)| index != function.section.0);
    let relocations = data
        .filter(|(_, section)| section.name != b".eh_frame")
        .flat_map(|(_, section)| &section.relocations);
    let labels = relocations.filter(|each| each.referent == Referent::Section(function.section));
    labels
        .map(|each| each.addend as u64)
        .filter(|place| (function.offset..function.offset + function.size).contains(place))
        .collect()
}

pub fn functions(platform: &Platform, ir: &str, way: Way) -> Result<Vec<Function>> {
    let bump = Bump::new();
    let mut settings = platform.settings(way);
    settings.options.check_allocation = false;
    let mut image =
        dagling::compile::compile(ir.as_bytes(), "test.ll", &settings, &bump)?.into_image()?;
    let listing = disassemble(&dagling::elf::object(&mut image)?.write()?)?;
    let read = |id: dagling_llvm::GlobalId| {
        let place = image.placements[id.index()].expect("the function is compiled");
        let section = &image.sections[place.section.0];
        assert_eq!(section.name, b".text");
        let lines: Vec<_> = listing
            .range(place.offset..place.offset + place.size)
            .map(|(_, line)| line)
            .collect();
        let word = |at: u64| {
            i64::from(i32::from_le_bytes(
                section.bytes[at as usize..][..4].try_into().unwrap(),
            ))
        };
        let mut function = Function {
            name: image.name_of(id).into(),
            code: vec![],
            indirect_targets: labels_in_data(&image, place),
        };
        if is_x86(platform) {
            function.read_x86(&lines, place.offset + place.size, &word);
        } else {
            function.read_aarch64(&lines, &word);
        }
        assert_eq!(function.code[0].address, place.offset);
        function
    };
    Ok(image
        .module
        .defined_functions()
        .into_iter()
        .map(read)
        .collect())
}

impl Function {
    /// Tables follow the code, and a `lea` before a `movslq` finds each.
    fn read_x86(
        &mut self,
        lines: &[&(Instruction, Option<u64>)],
        end: u64,
        word: &dyn Fn(u64) -> i64,
    ) {
        let mut tables = vec![end];
        for (index, (instruction, place)) in lines.iter().copied().enumerate() {
            if tables.iter().any(|&table| instruction.address >= table) {
                break;
            }
            self.code.push(instruction.clone());
            let is_own = |place: &u64| {
                (lines[0].0.address + 1..end).contains(place) && *place != instruction.address
            };
            if let Some(place) = place
                .filter(is_own)
                .filter(|_| instruction.mnemonic() == "leaq" && instruction.relocation.is_empty())
            {
                let is_table = lines[index + 1].0.mnemonic() == "movslq"
                    && lines[index + 1].0.text.contains(",4)");
                if is_table {
                    &mut tables
                } else {
                    &mut self.indirect_targets
                }
                .push(place);
            }
        }
        tables.sort();
        for pair in tables.windows(2) {
            self.indirect_targets.extend(
                (pair[0]..pair[1])
                    .step_by(4)
                    .map(|at| pair[0].wrapping_add_signed(word(at))),
            );
        }
    }

    /// No instruction is a small number, so such a word is a distance from the start of its table.
    fn read_aarch64(&mut self, lines: &[&(Instruction, Option<u64>)], word: &dyn Fn(u64) -> i64) {
        for (instruction, _) in lines {
            match word(instruction.address) {
                distance if distance.abs() < 1 << 24 => {
                    let table = self.code.last().expect("a branch comes first").address + 4;
                    self.indirect_targets
                        .push(table.wrapping_add_signed(distance));
                }
                _ => self.code.push(instruction.clone()),
            }
        }
    }
}
