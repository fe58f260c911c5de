//! Reads the instructions of a body back, with the names that assembly gives them. Unstable.
//!
//! An instruction's name in the rules is its mnemonic, with `_` for each `.`, and its encoding says
//! what follows the opcode. Where that is not so, its syntax gives the mnemonic, and then a word
//! for each thing that follows: `Byte`, `Index`, `List`, or `Zero`, which is a byte that assembly
//! leaves out. A scope's `Type` is left out if it is empty. The one `Clause` of a `try_table` gives
//! its tag, if it has one, and its depth.

use core::fmt::{self, Write};

use super::encoding::{CLAUSE_FOR_ALL, CLAUSE_WITH_TAG, EMPTY, Encoding, Form, MISCELLANEOUS};
use super::rules::SPELLINGS;
use dagling_core::support::sign_extend;
use dagling_core::target::assembly::Spelling;

/// The value type of a caught exception, which no [`Type`](dagling_core::Type) stands for.
pub const EXNREF: u8 = super::registers::value_type(super::registers::EXNREF);

/// What follows an opcode.
#[derive(Clone, Copy)]
pub enum Immediate<'b> {
    /// With its offset, where a relocation may be.
    Number(i64, usize),
    /// The logarithm of an alignment that is less than the natural one. It goes with the offset
    /// before it.
    Alignment(u8),
    /// A float, a vector or the lanes of a shuffle.
    Bytes(&'b [u8]),
    /// The value type of a scope's result.
    Type(u8),
    /// The depths of a `br_table`.
    List(Reader<'b>, u32),
}

pub struct Instruction<'b> {
    spelling: &'static Spelling<Encoding>,
    pub immediates: [Option<Immediate<'b>>; 3],
}

#[derive(Clone, Copy)]
pub struct Reader<'b> {
    pub bytes: &'b [u8],
    pub offset: usize,
}

impl<'b> Reader<'b> {
    fn take(&mut self, count: usize) -> Option<&'b [u8]> {
        self.bytes
            .get(self.offset..)?
            .get(..count)
            .inspect(|_| self.offset += count)
    }

    pub fn byte(&mut self) -> Option<u8> {
        Some(self.take(1)?[0])
    }

    /// A LEB128 number, and how many bits it has.
    fn digits(&mut self) -> Option<(u64, u32)> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let digit = self.byte()?;
            number |= u64::from(digit & 0x7F) << shift;
            if digit < 0x80 {
                return Some((number, (shift + 7).min(64)));
            }
        }
        None
    }

    pub fn unsigned(&mut self) -> Option<u32> {
        self.digits()?.0.try_into().ok()
    }

    fn immediate(&mut self, kind: &str) -> Option<Immediate<'b>> {
        let offset = self.offset;
        let number = match kind {
            "Byte" => self.byte()?.into(),
            "Index" => self.unsigned()?.into(),
            "Signed" => self
                .digits()
                .map(|(number, bits)| sign_extend(number, bits))?,
            _ => {
                let count = self.unsigned()?.checked_add(1)?;
                let list = Immediate::List(*self, count);
                return (0..count)
                    .try_for_each(|_| self.unsigned().map(drop))
                    .map(|()| list);
            }
        };
        Some(Immediate::Number(number, offset))
    }

    /// Nothing if no rule has what comes next.
    pub fn instruction(&mut self) -> Option<Instruction<'b>> {
        let code = match self.byte()? {
            prefix @ MISCELLANEOUS.. => (prefix, self.unsigned()?.try_into().ok()?),
            opcode => (0, opcode.into()),
        };
        let spelling = SPELLINGS.iter().find(
            |Spelling {
                 encoding, syntax, ..
             }| {
                (encoding.prefix, encoding.opcode) == code
                    && (!syntax.is_empty()
                        || !matches!(encoding.form, Form::Sequence(_) | Form::TopBytes(_)))
            },
        )?;
        let name = spelling.name;
        let mut immediates = [None; 3];
        let kinds = match spelling.encoding.form {
            Form::Access(natural) => {
                let alignment = self.byte()?;
                immediates[0] = Some(self.immediate("Index")?);
                immediates[1] = (alignment != natural).then_some(Immediate::Alignment(alignment));
                immediates[2] = if name.ends_with("_lane") {
                    Some(self.immediate("Byte")?)
                } else {
                    None
                };
                ""
            }
            Form::Words => {
                let bytes = [("f32_", 4), ("f64_", 8)]
                    .into_iter()
                    .find(|(start, _)| name.starts_with(start));
                immediates[0] = Some(Immediate::Bytes(
                    self.take(bytes.map_or(16, |(_, bytes)| bytes))?,
                ));
                ""
            }
            _ if spelling.syntax.ends_with("Clause") => match *self.take(3)? {
                [EMPTY, 1, CLAUSE_WITH_TAG] => "Index Index",
                [EMPTY, 1, CLAUSE_FOR_ALL] => "Index",
                _ => return None,
            },
            Form::Signed => "Signed",
            Form::Tables if name == "table_copy" => "Index Index",
            Form::Global | Form::Tables => "Index",
            _ if name.contains("_lane") && !name.ends_with("laneselect") => "Byte",
            _ => spelling
                .syntax
                .split_once(' ')
                .map_or("", |(_, kinds)| kinds),
        };
        for (kind, place) in kinds.split_whitespace().zip(&mut immediates) {
            *place = match kind {
                "Zero" => (self.byte()? == 0).then_some(None)?,
                "Type" => match self.byte()? {
                    EMPTY => None,
                    ty => Some(Immediate::Type(ty)),
                },
                _ => Some(self.immediate(kind)?),
            };
        }
        Some(Instruction {
            spelling,
            immediates,
        })
    }
}

impl Instruction<'_> {
    /// How many values it takes and gives, if it is one that rules select.
    pub fn arity(&self) -> (usize, usize) {
        (self.spelling.uses.into(), self.spelling.results.into())
    }
}

/// The mnemonic.
impl fmt::Display for Instruction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(mnemonic) = self.spelling.syntax.split_whitespace().next() {
            return f.write_str(mnemonic);
        }
        let mut separator = None;
        for word in self
            .spelling
            .name
            .split('_')
            .filter(|word| !word.is_empty())
        {
            separator
                .into_iter()
                .try_for_each(|letter| f.write_char(letter))?;
            f.write_str(word)?;
            let is_prefix = separator.is_none() || word == "atomic" || word.starts_with("rmw");
            separator = Some(if is_prefix { '.' } else { '_' });
        }
        Ok(())
    }
}
