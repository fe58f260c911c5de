//! Fills in the operands of a statement's templates. Each `char` of the text stands for one byte.

use anyhow::{Context, Result, bail};
use dagling_llvm::{GlobalId, Module};
use dagling_targets::code::Hole;
use dagling_targets::mir::Reg;

use super::{Binding, Report, Seat, Snippet, Statement};
use crate::architecture::ElfDialect;
use crate::architecture::inline::{Operand, Style};
use crate::directives::plus;
use crate::spelling::symbol_name;

/// What the text of one copy of a statement depends on.
pub struct Surroundings<'s> {
    pub module: &'s Module<'s>,
    pub dialect: &'s ElfDialect,
    pub hole: &'s Hole,
    /// No other hole of the module has the same.
    pub unique: usize,
}

impl Statement {
    /// Its lines, for the hole in `around`.
    pub fn text(&self, around: &Surroundings<'_>) -> Result<String> {
        let mut text = String::new();
        for snippet in &self.snippets {
            if snippet.is_intel {
                text += ".intel_syntax noprefix\n";
            }
            self.expand(snippet, around, &mut text)?;
            text += if snippet.is_intel {
                "\n.att_syntax\n"
            } else {
                "\n"
            };
        }
        Ok(text)
    }

    /// The globals that its operands name.
    pub fn symbols(&self) -> impl Iterator<Item = GlobalId> {
        let operands = self.snippets.iter().flat_map(|snippet| &snippet.operands);
        operands.filter_map(|operand| match *operand {
            Binding::Symbol(id, _) | Binding::NearMemory(id, _) => Some(id),
            _ => None,
        })
    }

    fn expand(
        &self,
        snippet: &Snippet,
        around: &Surroundings<'_>,
        text: &mut String,
    ) -> Result<()> {
        // Between `$(` and `$)`, there is a variant for each syntax.
        let mut variant = None;
        let mut rest = &snippet.template[..];
        while !rest.is_empty() {
            let (piece, length) = match rest {
                // In Intel's syntax, this marks a number and stands for nothing.
                [b'$', b'$', ..] if snippet.is_intel => (String::new(), 2),
                [b'$', b'$', ..] => ("$".into(), 2),
                [b'$', b'|', ..] if variant.is_none() => ("|".into(), 2),
                [b'$', mark @ (b'(' | b'|' | b')'), ..] => {
                    variant = (*mark != b')').then(|| variant.map_or(0, |number| number + 1));
                    (String::new(), 2)
                }
                [b'$', b'{', inside @ ..] => {
                    let length = inside
                        .iter()
                        .position(|&byte| byte == b'}')
                        .context("`${` has no end")?;
                    (
                        self.reference(&inside[..length], snippet, around)?,
                        length + 3,
                    )
                }
                [b'$', after @ ..] => {
                    let length = after
                        .iter()
                        .take_while(|byte| byte.is_ascii_digit())
                        .count();
                    (
                        self.reference(&after[..length], snippet, around)?,
                        length + 1,
                    )
                }
                _ => {
                    let plain = rest.iter().take_while(|&&byte| byte != b'$');
                    (
                        plain.clone().map(|&byte| char::from(byte)).collect(),
                        plain.count(),
                    )
                }
            };
            if variant.is_none_or(|number| number == usize::from(snippet.is_intel)) {
                *text += &piece;
            }
            rest = &rest[length..];
        }
        Ok(())
    }

    /// The text for a `reference` such as `0`, `0:k` or `:uid`.
    fn reference(
        &self,
        reference: &[u8],
        snippet: &Snippet,
        around: &Surroundings<'_>,
    ) -> Result<String> {
        let reference = String::from_utf8_lossy(reference);
        let (number, modifier) = reference.split_once(':').unwrap_or((&reference, ""));
        let binding = match (number, modifier) {
            ("", "uid") => return Ok(around.unique.to_string()),
            ("", "comment") => return Ok(around.dialect.syntax.comment.into()),
            ("", "private") => return Ok(".L".into()),
            _ => number
                .parse()
                .ok()
                .and_then(|number: usize| snippet.operands.get(number)),
        };
        let register = |seat| self.register(seat, around.hole);
        let symbol = |id: GlobalId, offset| {
            let name = symbol_name(&around.module.globals[id.index()], &around.dialect.syntax)?;
            anyhow::Ok(format!("{name}{}", plus(offset)))
        };
        let operand = match binding {
            None => bail!("there is no operand `${reference:.20}`"),
            Some(Binding::Word(word)) => return Ok(word.clone()),
            Some(&Binding::Register(seat, ty)) => Operand::Register(register(seat), ty),
            Some(&Binding::Pair(low, high)) => Operand::Pair(low, high),
            Some(&Binding::Memory(seat)) => Operand::Memory(register(seat)),
            Some(&Binding::InSegment(name, seat)) => Operand::InSegment(name, register(seat)),
            Some(&Binding::NearMemory(id, offset)) => Operand::NearMemory(symbol(id, offset)?),
            Some(&Binding::Number(number)) => Operand::Number(number),
            Some(&Binding::Symbol(id, offset)) => Operand::Symbol(symbol(id, offset)?),
            Some(Binding::Label(label)) => {
                Operand::Symbol(format!(".Lgoto{}_{label}", around.unique))
            }
        };
        let style = Style {
            modifier: modifier.chars().next(),
            is_intel: snippet.is_intel,
        };
        let text = (around.dialect.inline.print)(&operand, style).filter(|_| modifier.len() <= 1);
        text.with_context(|| {
            format!("the operand `${{{reference:.20}}}` cannot be printed in that way")
        })
    }

    fn register(&self, seat: Seat, hole: &Hole) -> Reg {
        let registers = hole.registers();
        let report = match seat {
            Seat::Named(reg) => return reg,
            Seat::Output(output) => self.outputs[output],
            Seat::Input(input) => self.inputs[input],
        };
        match report {
            Report::Named(reg) => reg,
            Report::FromStart(position) => Reg(registers[position]),
            Report::FromEnd(distance) => Reg(registers[registers.len() - distance]),
        }
    }
}
