//! The statements of a section: its instructions, and the data that has relocations.

use std::cell::Cell;
use std::fmt::{self, Write};
use std::ops::Range;

use super::names::Names;
use crate::directives::write_data;
use crate::image::{EH_FRAME, Image, InlineText, Placement, Referent, Relocation, SectionId};
use anyhow::{Context, Result, bail, ensure};
use dagling_llvm::{Contents, GlobalId};
use dagling_targets::target::assembly::{Cursor, Reference, Text};
use object::elf;

/// An instruction or a directive, with the bytes of the section that it assembles to.
pub struct Statement {
    pub bytes: Range<u64>,
    pub text: String,
}

/// A section's relocations in order, each with whether a statement shows it.
type Pending = Vec<(Relocation, Cell<bool>)>;

struct Function<'f> {
    image: &'f Image<'f>,
    names: &'f Names,
    placement: Placement,
    relocations: &'f Pending,
    has_fixed_offsets: bool,
}

impl Function<'_> {
    fn relocations_in(&self, places: Range<usize>) -> &[(Relocation, Cell<bool>)] {
        let position = |place: usize| {
            self.relocations.partition_point(|(relocation, _)| {
                relocation.offset < self.placement.offset + place as u64
            })
        };
        &self.relocations[position(places.start)..position(places.end)]
    }
}

impl Text for Function<'_> {
    fn bytes(&self) -> &[u8] {
        let Placement {
            section,
            offset,
            size,
        } = self.placement;
        &self.image.sections[section.0].bytes[offset as usize..][..size as usize]
    }

    fn reference(&self, offset: usize) -> Option<Reference> {
        let &(
            Relocation {
                kind,
                referent,
                addend,
                ..
            },
            _,
        ) = self.relocations_in(offset..offset + 1).first()?;
        let home = if let Referent::Global(id) = referent {
            self.image.fixed_placement(id)
        } else {
            None
        };
        let is_settled = home.is_some_and(|home| home.section == self.placement.section);
        Some(Reference {
            kind: kind.try_into().ok()?,
            addend,
            is_settled,
        })
    }

    fn write_referent(
        &self,
        places: Range<usize>,
        modifier: &str,
        addend: i64,
        out: &mut dyn Write,
    ) -> fmt::Result {
        let relocations = self.relocations_in(places);
        relocations
            .iter()
            .for_each(|(_, is_shown)| is_shown.set(true));
        self.names.write(
            relocations.first().ok_or(fmt::Error)?.0.referent,
            modifier,
            addend,
            out,
        )
    }

    fn write_label(&self, offset: i64, out: &mut dyn Write) -> fmt::Result {
        self.names.write(
            Referent::Section(self.placement.section),
            "",
            self.placement.offset as i64 + offset,
            out,
        )
    }

    fn has_label(&self, offset: usize) -> bool {
        self.names.has_label(
            self.placement.section,
            self.placement.offset as i64 + offset as i64,
        )
    }

    fn is_data(&self, offset: usize) -> bool {
        let place = self.placement.offset + offset as u64;
        let ranges = &self.image.sections[self.placement.section.0].data_ranges;
        let next = ranges.get(ranges.partition_point(|range| range.end <= place));
        next.is_some_and(|range| range.start <= place)
    }

    fn has_fixed_offsets(&self) -> bool {
        self.has_fixed_offsets
    }
}

/// Whether every instruction must keep its offset, because other bytes hold distances within code:
/// the tables of debuggers and unwinders, or differences of addresses.
pub fn has_fixed_offsets(image: &Image<'_>) -> bool {
    let has_distance = |contents| match contents {
        Contents::Variable(data) => data
            .relocations
            .iter()
            .any(|relocation| relocation.base.is_some()),
        _ => false,
    };
    image.sections.iter().any(|section| {
        section.flags & elf::SHF_ALLOC == 0
            || section.name == EH_FRAME
            || section.name.starts_with(b".ARM.extab")
    }) || image
        .module
        .globals
        .iter()
        .any(|global| has_distance(global.contents))
        || !image.inline_texts.is_empty()
}

/// The statements of each section, in the order of their offsets.
pub fn statements(image: &Image<'_>, names: &Names) -> Result<Vec<Vec<Statement>>> {
    let mut pending: Vec<Pending> = vec![];
    for section in &image.sections {
        let relocations = pending.push_mut(
            section
                .relocations
                .iter()
                .map(|&each| (each, Cell::new(false)))
                .collect(),
        );
        relocations.sort_by_key(|(relocation, _)| relocation.offset);
    }
    let mut statements = Vec::from_iter(pending.iter().map(|_| vec![]));
    let has_fixed_offsets = has_fixed_offsets(image);
    for id in image.module.defined_functions() {
        let placement =
            image.placements[id.index()].context("internal error: a function has no place")?;
        let function = Function {
            image,
            names,
            placement,
            relocations: &pending[placement.section.0],
            has_fixed_offsets,
        };
        instructions(&function, id, &mut statements[placement.section.0])
            .with_context(|| within(image, id))?;
    }
    for ((index, relocations), statements) in pending.iter().enumerate().zip(&mut statements) {
        for (relocation, _) in relocations.iter().filter(|(_, is_shown)| !is_shown.get()) {
            statements.push(address(image, SectionId(index), relocation, names)?);
        }
        for each in &image.sections[index].distances {
            statements.push(distance(each, names)?);
        }
        statements.sort_by_key(|statement| statement.bytes.start);
    }
    Ok(statements)
}

fn within(image: &Image<'_>, id: GlobalId) -> String {
    format!("in `{:.100}`", image.name_of(id))
}

fn instructions(
    function: &Function<'_>,
    id: GlobalId,
    statements: &mut Vec<Statement>,
) -> Result<()> {
    let mut cursor = Cursor::default();
    let bytes = function.bytes();
    let base = function.placement.offset;
    let mut inline_texts = function
        .image
        .inline_texts
        .get(&id)
        .into_iter()
        .flatten()
        .peekable();
    while cursor.offset < bytes.len() || inline_texts.peek().is_some() {
        let start = cursor.offset;
        if let Some(inline) = inline_texts.next_if(|next| next.bytes.start == start as u64) {
            cursor.offset = inline.bytes.end as usize;
            let label = format!(".Linline{}_{}", id.0, statements.len());
            let text = inline_statement(function.image, inline, &label)?;
            statements.push(Statement {
                bytes: base + inline.bytes.start..base + inline.bytes.end,
                text,
            });
            continue;
        }
        let mut text = String::new();
        ensure!(
            (function.image.dialect.syntax.print)(function, &mut cursor, &mut text).is_ok()
                && function
                    .relocations_in(start..cursor.offset)
                    .iter()
                    .all(|(_, is_shown)| is_shown.get()),
            "the instruction at offset {start:#x}, among the bytes {:02x?}, cannot be printed",
            &bytes[start..bytes.len().min(start + 16)]
        );
        statements.push(Statement {
            bytes: base + start as u64..base + cursor.offset as u64,
            text,
        });
    }
    Ok(())
}

/// The user's `text`, apart from the mode in which the compiler's own instructions are assembled.
pub fn among_own(image: &Image<'_>, text: &str) -> String {
    let syntax = &image.dialect.syntax;
    let [before, after] = syntax.around_inline;
    format!(
        "{0} inline assembly\n{before}{text}\n{after}\t{0} end of inline assembly",
        syntax.comment
    )
}

/// The tables of the function count on the size of `inline`. So the assembler is made to fail if it
/// finds another: one of the two `.org` would then go backward.
fn inline_statement(image: &Image<'_>, inline: &InlineText, label: &str) -> Result<String> {
    let InlineText {
        bytes,
        length,
        text,
    } = inline;
    let mut text = format!("{label}:\n\t{}\n{label}_end:\n", among_own(image, text));
    for sign in ['+', '-'] {
        writeln!(text, "\t.org\t. {sign} ({label}_end - {label} - {length})")?;
    }
    let padding = image
        .dialect
        .inline
        .padding((bytes.end - bytes.start - length) as usize);
    write_data(&padding, padding.len() as u64, &mut text)?;
    Ok(text.trim_end().into())
}

fn distance(distance: &crate::image::Distance, names: &Names) -> Result<Statement> {
    let bytes = distance.bytes.clone();
    let mut text = String::from(if bytes.end - bytes.start == 2 {
        ".short\t"
    } else {
        ".long\t"
    });
    let section = Referent::Section(distance.text);
    names.write(section, "", distance.to as i64, &mut text)?;
    text.push('-');
    names.write(section, "", distance.from as i64, &mut text)?;
    Ok(Statement { bytes, text })
}

fn address(
    image: &Image<'_>,
    section: SectionId,
    &Relocation {
        offset,
        kind,
        referent,
        addend,
    }: &Relocation,
    names: &Names,
) -> Result<Statement> {
    let dialect = image.dialect;
    if dialect.arm.is_some() && kind == elf::R_ARM_NONE {
        let mut text = String::from(".reloc\t., R_ARM_NONE, ");
        names.write(referent, "", addend, &mut text)?;
        return Ok(Statement {
            bytes: offset..offset,
            text,
        });
    }
    let (bytes, [opening, modifier, closing]) = match (
        dialect.absolute.bytes_of(kind),
        dialect.relative.bytes_of(kind),
    ) {
        (Some(bytes), _) => (bytes, [""; 3]),
        (_, Some(bytes)) => (bytes, ["", "-.", ""]),
        _ if dialect.arm.is_some() && kind == elf::R_ARM_PREL31 => (4, ["", "(PREL31)", ""]),
        _ if dialect.arm.is_some() && kind == elf::R_ARM_TARGET2 => (4, ["", "(TARGET2)", ""]),
        _ if kind == dialect.to_function => (4, dialect.syntax.to_function),
        _ => bail!(
            "a relocation of type {kind} in `{}` cannot be printed",
            image.sections[section.0].name.escape_ascii()
        ),
    };
    let mut text = String::from(if bytes == 4 { ".long\t" } else { ".quad\t" });
    text += opening;
    names.write(referent, modifier, addend, &mut text)?;
    text += closing;
    Ok(Statement {
        bytes: offset..offset + u64::from(bytes),
        text,
    })
}
