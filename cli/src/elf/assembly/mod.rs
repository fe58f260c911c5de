//! Writes an image as text from which llvm-mc makes an object like ours.
//!
//! The text is printed from the finished bytes, so it cannot differ from the object. `code` decodes
//! each function into statements, and this module lays out each section: its statements and data,
//! with the symbols and labels between them.

mod code;
mod names;

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;
use std::iter::Peekable;
use std::ops::Range;

use anyhow::{Context, Result, ensure};

use code::Statement;
use dagling_llvm::{Contents, GlobalId, Linkage, Visibility};
use names::{Names, label};
use object::elf;

use super::metadata::{HardeningNote, PROPERTY_NOTE, STACK_NOTE, SymbolKind};
use crate::architecture::Attribute;
use crate::directives::{plus, quoted, verbatim, write_data};
use crate::image::{
    Image, Referent, SHF_ARM_PURECODE, SHT_LLVM_DEPENDENT_LIBRARIES, SHT_LLVM_LINKER_OPTIONS,
    Section, SectionId,
};

const FLAGS: [(u32, char); 10] = [
    (elf::SHF_ALLOC, 'a'),
    (elf::SHF_WRITE, 'w'),
    (elf::SHF_EXECINSTR, 'x'),
    (elf::SHF_MERGE, 'M'),
    (elf::SHF_STRINGS, 'S'),
    (elf::SHF_TLS, 'T'),
    (elf::SHF_EXCLUDE, 'e'),
    (elf::SHF_LINK_ORDER, 'o'),
    (elf::SHF_GNU_RETAIN, 'R'),
    (SHF_ARM_PURECODE, 'y'),
];

const KINDS: [(u32, &str); 8] = [
    (elf::SHT_PROGBITS, "progbits"),
    (elf::SHT_NOBITS, "nobits"),
    (elf::SHT_NOTE, "note"),
    (elf::SHT_INIT_ARRAY, "init_array"),
    (elf::SHT_FINI_ARRAY, "fini_array"),
    (elf::SHT_PREINIT_ARRAY, "preinit_array"),
    (SHT_LLVM_DEPENDENT_LIBRARIES, "llvm_dependent_libraries"),
    (SHT_LLVM_LINKER_OPTIONS, "llvm_linker_options"),
];

/// What stands between statements. Those at one offset come in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    FunctionEnd(GlobalId),
    Symbol(GlobalId),
    Label,
}

/// Where the globals of one section start and end.
#[derive(Default)]
struct Boundaries {
    /// The alignment that is needed at each start.
    alignments: BTreeMap<u64, u64>,
    ends: HashSet<u64>,
}

impl Boundaries {
    /// How many of the last bytes of `range` only align the next global, so that its directive
    /// stands for them.
    fn padding(&self, section: &Section<'_>, range: Range<u64>, filler: u8) -> u64 {
        let Some(&alignment) = self.alignments.get(&range.end) else {
            return 0;
        };
        let starts = (range.end.saturating_sub(alignment - 1).max(range.start)..range.end).rev();
        let is_filler = |&place: &u64| {
            section
                .bytes
                .get(place as usize)
                .is_none_or(|&byte| byte == filler)
        };
        starts
            .take_while(is_filler)
            .find(|start| self.ends.contains(start))
            .map_or(0, |start| range.end - start)
    }
}

struct Writer<'w> {
    image: &'w Image<'w>,
    names: &'w Names,
    /// The sections of the functions that have inline assembly.
    with_inline_texts: HashSet<SectionId>,
    out: String,
}

/// The assembly for `image`, with one `char` for each byte.
pub fn assembly(image: &Image<'_>) -> Result<String> {
    let names = &Names::new(image)?;
    let mut statements = code::statements(image, names)?;
    let mut marks = vec![vec![]; image.sections.len()];
    for ((id, global), placement) in (0..)
        .map(GlobalId)
        .zip(&image.module.globals)
        .zip(&image.placements)
    {
        let Some(placement) = placement.filter(|_| !image.assembled_symbols.contains_key(&id))
        else {
            continue;
        };
        marks[placement.section.0].push((placement.offset as i64, Mark::Symbol(id)));
        if matches!(global.contents, Contents::Function) && placement.size > 0 {
            marks[placement.section.0].push((
                (placement.offset + placement.size) as i64,
                Mark::FunctionEnd(id),
            ));
        }
    }
    let mut writer = Writer {
        image,
        names,
        with_inline_texts: (image.inline_texts.keys())
            .filter_map(|id| Some(image.placements[id.index()]?.section))
            .collect(),
        out: String::new(),
    };
    writer.preamble()?;
    writer.module_assembly()?;
    // A section names the one that it is linked to by a label at the start of that.
    for linked in image
        .sections
        .iter()
        .filter(|section| !section.is_assembled)
        .filter_map(|section| image.linked_section(section))
    {
        names.write(Referent::Section(linked), "", 0, &mut String::new())?;
    }
    for id in section_order(image)? {
        if image.sections[id.0].is_assembled {
            continue;
        }
        let statements = std::mem::take(&mut statements[id.0]);
        let mut marks = std::mem::take(&mut marks[id.0]);
        marks.extend(
            names
                .take_labels(id)
                .into_iter()
                .map(|offset| (offset, Mark::Label)),
        );
        marks.sort_unstable();
        writer.switch_to(id)?;
        writer.contents(id, statements, marks)?;
    }
    writer.ending()?;
    Ok(writer.out)
}

/// The sections in their own order, except that an assembler must have seen the one that another is
/// linked to.
fn section_order(image: &Image<'_>) -> Result<Vec<SectionId>> {
    let mut is_listed = vec![false; image.sections.len()];
    let mut order = vec![];
    for first in (0..image.sections.len()).map(SectionId) {
        let start = order.len();
        let mut next = Some(first);
        while let Some(id) = next.filter(|id| !is_listed[id.0]) {
            is_listed[id.0] = true;
            order.push(id);
            next = image.linked_section(&image.sections[id.0]);
        }
        ensure!(
            next.is_none_or(|id| !order[start..].contains(&id)),
            "assembly cannot spell a cycle of `!associated`"
        );
        order[start..].reverse();
    }
    Ok(order)
}

impl Writer<'_> {
    /// What goes before the name of a type. On Arm, the usual sign starts a comment.
    fn sigil(&self) -> char {
        if self.image.dialect.syntax.comment == "@" {
            '%'
        } else {
            '@'
        }
    }

    fn preamble(&mut self) -> Result<()> {
        let Self { image, out, .. } = self;
        let syntax = &image.dialect.syntax;
        writeln!(
            out,
            "{} llvm-mc {}",
            syntax.comment,
            image.assembler_flags()
        )?;
        let directive = if image.dialect.arm.is_some() {
            "eabi_attribute"
        } else {
            "attribute"
        };
        for (tag, value) in image
            .dialect
            .attributes
            .iter()
            .flat_map(|attributes| (attributes.tags)(image.needs))
        {
            match value {
                Attribute::Number(number) => writeln!(out, "\t.{directive}\t{tag}, {number}")?,
                Attribute::Text(text) => writeln!(out, "\t.{directive}\t{tag}, \"{text}\"")?,
            }
        }
        out.push_str(syntax.preamble);
        if code::has_fixed_offsets(image) {
            out.push_str(syntax.fixed_offset_macros);
        }
        if let Some(name) = image.source_filename {
            writeln!(out, "\t.file\t{}", quoted(name))?;
        }
        Ok(())
    }

    fn module_assembly(&mut self) -> Result<()> {
        let lines = &self.image.module.assembly;
        if !lines.is_empty() {
            let bytes = lines.iter().flat_map(|&(_, line)| line.iter().chain(b"\n"));
            let text: String = bytes.map(|&byte| char::from(byte)).collect();
            let inline = self.image.dialect.inline;
            let whole = format!(
                "{}\n{text}{}",
                (inline.opening)(self.image.needs),
                inline.closing
            );
            writeln!(self.out, "\t.text\n{}", code::among_own(self.image, &whole))?;
        }
        Ok(())
    }

    fn switch_to(&mut self, id: SectionId) -> Result<()> {
        let sigil = self.sigil();
        let section = &self.image.sections[id.0];
        let Section {
            ref name,
            kind,
            flags,
            comdat,
            alignment,
            entry_bytes,
            ..
        } = *section;
        let quoted = |name: &[u8]| {
            verbatim(name).with_context(|| {
                format!(
                    "assembly cannot name the section or group `{:.100}`",
                    name.escape_ascii()
                )
            })
        };
        let letters: String = FLAGS
            .iter()
            .filter(|(flag, _)| flags & flag != 0)
            .map(|(_, letter)| letter)
            .collect();
        let kind = KINDS
            .iter()
            .find(|(each, _)| *each == kind)
            .map_or(format!("{kind:#x}"), |(_, name)| (*name).into());
        let is_shared = !self.with_inline_texts.contains(&id);
        match (&name[..], &*letters, &*kind, comdat) {
            (b".text", "ax", "progbits", None)
            | (b".data", "aw", "progbits", None)
            | (b".bss", "aw", "nobits", None)
            | (b".rodata", "a", "progbits", None)
                if is_shared =>
            {
                writeln!(self.out, "\n\t.section\t{}", name.escape_ascii())?
            }
            _ => {
                let grouped = if comdat.is_some() { "G" } else { "" };
                write!(
                    self.out,
                    "\n\t.section\t{},\"{letters}{grouped}\",{sigil}{kind}",
                    quoted(name)?
                )?;
                if flags & elf::SHF_MERGE != 0 {
                    write!(self.out, ",{entry_bytes}")?;
                }
                match self.image.linked_section(section) {
                    Some(linked) => write!(self.out, ",{}", label(linked, 0))?,
                    None if flags & elf::SHF_LINK_ORDER != 0 => self.out.push_str(",0"),
                    None => {}
                }
                // An assembler has flags of its own for many names, and takes others only for a
                // unique section.
                match comdat {
                    None => writeln!(self.out, ",unique,{}", id.0)?,
                    Some(group) if group.is_deduplicated => {
                        writeln!(self.out, ",{},comdat,unique,{}", quoted(group.name)?, id.0)?
                    }
                    // The syntax has no number for a section in a plain group.
                    Some(group) => writeln!(self.out, ",{}", quoted(group.name)?)?,
                }
            }
        }
        self.align(alignment, 0)?;
        if let Some(symbol) = section.start_symbol() {
            writeln!(self.out, "{symbol}:")?;
        }
        Ok(())
    }

    fn align(&mut self, alignment: u64, filler: u8) -> std::fmt::Result {
        match (alignment.ilog2(), filler) {
            (0, _) => Ok(()),
            // Without a filler, the assembler would pad code with no-ops.
            (power, _) => writeln!(self.out, "\t.p2align\t{power}, {filler:#x}"),
        }
    }

    fn alignment_of(&self, id: GlobalId) -> u64 {
        let global = &self.image.module.globals[id.index()];
        u64::from(match global.contents {
            Contents::Function | Contents::Variable(_) => global.alignment,
            _ => 1,
        })
    }

    fn contents(
        &mut self,
        id: SectionId,
        statements: Vec<Statement>,
        marks: Vec<(i64, Mark)>,
    ) -> Result<()> {
        let section = &self.image.sections[id.0];
        let filler = if section.flags & elf::SHF_EXECINSTR != 0 {
            self.image.dialect.filler
        } else {
            0
        };
        let boundaries = self.boundaries(&marks);
        let mut statements = statements.into_iter().peekable();
        let mut marks = marks.into_iter().peekable();
        let mut offset = 0;
        // The assembler makes the tail again.
        let size = section.size - section.assembled_tail;
        while offset < size || statements.peek().is_some() {
            while let Some((_, mark)) = marks.next_if(|&(place, mark)| {
                place == offset as i64 && matches!(mark, Mark::FunctionEnd(_))
            }) {
                self.mark(id, offset as i64, mark, offset)?;
            }
            if let Some(&alignment) = boundaries.alignments.get(&offset).filter(|_| offset > 0) {
                self.align(alignment, filler)?;
            }
            if let Some(Statement { bytes, text }) =
                statements.next_if(|next| next.bytes.start == offset)
            {
                self.marks_in(id, &mut marks, bytes.start..bytes.end.max(bytes.start + 1))?;
                writeln!(self.out, "\t{text}")?;
                offset = bytes.end;
                continue;
            }
            self.marks_in(id, &mut marks, offset..offset + 1)?;
            let stops = [
                marks.peek().map(|&(place, _)| place as u64),
                statements.peek().map(|next| next.bytes.start),
            ];
            let end = stops.into_iter().flatten().fold(size, u64::min);
            let bytes = section
                .bytes
                .get(offset as usize..end as usize)
                .unwrap_or_default();
            let length = end - offset - boundaries.padding(section, offset..end, filler);
            write_data(
                &bytes[..bytes.len().min(length as usize)],
                length,
                &mut self.out,
            )?;
            offset = end;
        }
        self.marks_in(id, &mut marks, offset..i64::MAX as u64)
    }

    fn boundaries(&self, marks: &[(i64, Mark)]) -> Boundaries {
        let mut boundaries = Boundaries::default();
        for &(offset, mark) in marks {
            if let Mark::Symbol(global) = mark {
                let alignment = boundaries.alignments.entry(offset as u64).or_insert(1);
                *alignment = self.alignment_of(global).max(*alignment);
                let placement = self.image.placements[global.index()];
                boundaries
                    .ends
                    .extend(placement.map(|place| place.offset.wrapping_add(place.size)));
            }
        }
        boundaries
    }

    /// Writes the marks before the end of `bytes`, which are about to be written.
    fn marks_in(
        &mut self,
        id: SectionId,
        marks: &mut Peekable<impl Iterator<Item = (i64, Mark)>>,
        bytes: Range<u64>,
    ) -> Result<()> {
        while let Some((place, mark)) = marks.next_if(|&(place, _)| place < bytes.end as i64) {
            self.mark(id, place, mark, bytes.start)?;
        }
        Ok(())
    }

    fn mark(&mut self, section: SectionId, place: i64, mark: Mark, here: u64) -> Result<()> {
        let name = match mark {
            Mark::FunctionEnd(id) if self.names.is_temporary(id) => return Ok(()),
            Mark::FunctionEnd(id) => {
                return Ok(writeln!(
                    self.out,
                    "\t.size\t{0}, .-{0}\n",
                    self.names.of(id)
                )?);
            }
            Mark::Symbol(id) => self.declare(id).map(|()| self.names.of(id).to_owned())?,
            Mark::Label => label(section, place).to_string(),
        };
        match place.wrapping_sub(here as i64) {
            0 => Ok(writeln!(self.out, "{name}:")?),
            ahead => Ok(writeln!(self.out, "\t.set\t{name}, .{}", plus(ahead))?),
        }
    }

    /// Writes the binding, the visibility, the type and the size of a global.
    fn declare(&mut self, id: GlobalId) -> std::fmt::Result {
        let sigil = self.sigil();
        let globals = &self.image.module.globals;
        let name = self.names.of(id);
        let out = &mut self.out;
        let global = &globals[id.index()];
        let placement = self.image.placements[id.index()];
        // Even a function with no symbol needs its type, to get the Thumb bit.
        if self.names.is_temporary(id) && self.image.code_bit_of(id) == 0 {
            return Ok(());
        }
        let directives = [
            (global.linkage == Linkage::Weak, "weak"),
            (
                matches!(global.linkage, Linkage::External | Linkage::Common)
                    && placement.is_some(),
                "globl",
            ),
            (global.visibility == Visibility::Hidden, "hidden"),
            (global.visibility == Visibility::Protected, "protected"),
        ];
        for (_, directive) in directives.into_iter().filter(|(holds, _)| *holds) {
            writeln!(out, "\t.{directive}\t{name}")?;
        }
        let kind = match SymbolKind::of(global, &self.image.module) {
            None => return Ok(()),
            Some(SymbolKind::Function) => "function",
            Some(SymbolKind::Indirect) => "gnu_indirect_function",
            Some(SymbolKind::Object) => "object",
            Some(SymbolKind::ThreadLocal) => "tls_object",
        };
        writeln!(out, "\t.type\t{name},{sigil}{kind}")?;
        match (placement, global.contents) {
            (None, Contents::Variable(data)) => {
                writeln!(out, "\t.comm\t{name}, {}, {}", data.size, global.alignment)
            }
            (None, _) | (_, Contents::Function) => Ok(()),
            (Some(placement), _) => writeln!(out, "\t.size\t{name}, {}", placement.size),
        }
    }

    fn ending(&mut self) -> Result<()> {
        let sigil = self.sigil();
        self.out.push('\n');
        for (id, global) in (0..).map(GlobalId).zip(&self.image.module.globals) {
            let is_needed =
                self.names.is_used(id) || !matches!(global.contents, Contents::Declared);
            let is_assembled = self.image.assembled_symbols.contains_key(&id);
            if is_needed && self.image.placements[id.index()].is_none() && !is_assembled
                || is_assembled
                    && (global.linkage == Linkage::Weak || global.visibility != Visibility::Default)
            {
                self.declare(id)?;
            }
        }
        if let Some(HardeningNote {
            header,
            property: [kind, rest @ ..],
        }) = HardeningNote::of(self.image)
        {
            let list = |words: [u32; 3]| words.map(|word| word.to_string()).join(", ");
            writeln!(self.out, "\t.section\t{PROPERTY_NOTE},\"a\",{sigil}note")?;
            self.align(HardeningNote::ALIGNMENT, 0)?;
            writeln!(
                self.out,
                "\t.long\t{}\n\t.asciz\t\"{}\"",
                list(header),
                HardeningNote::OWNER
            )?;
            writeln!(self.out, "\t.long\t{kind:#x}, {}", list(rest))?;
        }
        let flags = if self.image.needs.has_trampolines {
            "x"
        } else {
            ""
        };
        Ok(writeln!(
            self.out,
            "\t.section\t{STACK_NOTE},\"{flags}\",{sigil}progbits"
        )?)
    }
}
