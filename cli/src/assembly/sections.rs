//! Lays out the text of an ELF image: each section, with the symbols and labels among its statements and data.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;
use std::iter::Peekable;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use dagling_targets::Hexagon;
use dagling_targets::text::{Contents, GlobalId, Linkage, Visibility};
use object::elf;

use super::code::{self, Statement};
use super::names::{Names, label};
use super::{Dialect, data, plus, verbatim};
use crate::image::{Image, Referent, Section, SectionId};
use crate::linker_notes::{SHT_LLVM_DEPENDENT_LIBRARIES, SHT_LLVM_LINKER_OPTIONS};

const FLAGS: [(u32, char); 9] = [
    (elf::SHF_ALLOC, 'a'),
    (elf::SHF_WRITE, 'w'),
    (elf::SHF_EXECINSTR, 'x'),
    (elf::SHF_MERGE, 'M'),
    (elf::SHF_STRINGS, 'S'),
    (elf::SHF_TLS, 'T'),
    (elf::SHF_EXCLUDE, 'e'),
    (elf::SHF_LINK_ORDER, 'o'),
    (elf::SHF_GNU_RETAIN, 'R'),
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

struct Writer<'w> {
    image: &'w Image<'w>,
    dialect: &'w Dialect,
    names: &'w Names,
    out: String,
}

pub fn text(image: &Image<'_>, dialect: &Dialect) -> Result<String> {
    let names = &Names::new(image, dialect)?;
    let mut statements = code::statements(image, dialect, names)?;
    let mut marks = vec![vec![]; image.sections.len()];
    for ((id, global), placement) in (0..).map(GlobalId).zip(&image.module.globals).zip(&image.placements) {
        let Some(placement) = placement else { continue };
        marks[placement.section.0].push((placement.offset as i64, Mark::Symbol(id)));
        if matches!(global.contents, Contents::Function) && placement.size > 0 {
            marks[placement.section.0].push(((placement.offset + placement.size) as i64, Mark::FunctionEnd(id)));
        }
    }
    let mut writer = Writer { image, dialect, names, out: String::new() };
    writer.preamble()?;
    // A section names the one that it is linked to by a label at the start of that.
    for linked in image.sections.iter().filter_map(|section| image.linked_section(section)) {
        names.write(Referent::Section(linked), "", 0, &mut String::new())?;
    }
    for id in section_order(image)? {
        let statements = std::mem::take(&mut statements[id.0]);
        let mut marks = std::mem::take(&mut marks[id.0]);
        marks.extend(names.take_labels(id).into_iter().map(|offset| (offset, Mark::Label)));
        marks.sort_unstable();
        writer.switch_to(id)?;
        writer.contents(id, statements, marks)?;
    }
    writer.ending()?;
    Ok(writer.out)
}

/// The sections in their own order, except that an assembler must have seen the one that another is linked to.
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
        ensure!(next.is_none_or(|id| !order[start..].contains(&id)), "assembly cannot spell a cycle of `!associated`");
        order[start..].reverse();
    }
    Ok(order)
}

impl Writer<'_> {
    fn preamble(&mut self) -> Result<()> {
        let (image, out) = (self.image, &mut self.out);
        write!(out, "{} llvm-mc -filetype=obj -triple={}", self.dialect.comment, image.architecture.usual_triple())?;
        if image.architecture.elf().machine == elf::EM_HEXAGON {
            let (features, attribute) = [("", ""), (" -mattr=+hvxv66,+hvx-length128b", "\t.attribute\t5, 66\n")]
                [usize::from(image.has_vectors)];
            write!(out, " -mcpu=hexagonv66{features}\n\t.attribute\t4, 66\n{attribute}")?;
            out.push_str(if code::has_fixed_offsets(image) { Hexagon::PADDING_MACRO } else { "" });
        } else {
            write!(out, "\n{}", self.dialect.preamble)?;
        }
        if let Some(name) = image.source_filename.filter(|name| !name.contains(&0)) {
            writeln!(out, "\t.file\t{}", data::quoted(name))?;
        }
        Ok(())
    }

    fn switch_to(&mut self, id: SectionId) -> Result<()> {
        let section = &self.image.sections[id.0];
        let Section { ref name, kind, flags, comdat, alignment, entry_bytes, .. } = *section;
        let quoted = |name: &[u8]| {
            verbatim(name)
                .with_context(|| format!("assembly cannot name the section or group `{:.100}`", name.escape_ascii()))
        };
        let letters: String = FLAGS.iter().filter(|(flag, _)| flags & flag != 0).map(|(_, letter)| letter).collect();
        let kind =
            KINDS.iter().find(|(each, _)| *each == kind).map_or(format!("{kind:#x}"), |(_, name)| (*name).into());
        match (&name[..], &*letters, &*kind, comdat) {
            (b".text", "ax", "progbits", None)
            | (b".data", "aw", "progbits", None)
            | (b".bss", "aw", "nobits", None)
            | (b".rodata", "a", "progbits", None) => writeln!(self.out, "\n\t.section\t{}", name.escape_ascii())?,
            _ => {
                let grouped = if comdat.is_some() { "G" } else { "" };
                write!(self.out, "\n\t.section\t{},\"{letters}{grouped}\",@{kind}", quoted(name)?)?;
                if flags & elf::SHF_MERGE != 0 {
                    write!(self.out, ",{entry_bytes}")?;
                }
                match self.image.linked_section(section) {
                    Some(linked) => write!(self.out, ",{}", label(linked, 0))?,
                    None if flags & elf::SHF_LINK_ORDER != 0 => self.out.push_str(",0"),
                    None => {}
                }
                // An assembler has flags of its own for many names, and takes others only for a unique section.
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
        self.out.push_str(if name == crate::debug::STACK_MAPS { "__LLVM_StackMaps:\n" } else { "" });
        Ok(())
    }

    fn align(&mut self, alignment: u64, filler: u8) -> std::fmt::Result {
        match (alignment.ilog2(), filler) {
            (0, _) => Ok(()),
            (power, 0) => writeln!(self.out, "\t.p2align\t{power}"),
            (power, _) => writeln!(self.out, "\t.p2align\t{power}, {filler:#x}"),
        }
    }

    fn alignment_of(&self, id: GlobalId) -> u64 {
        let global = &self.image.module.globals[id.index()];
        u64::from(match global.contents {
            Contents::Function => global.alignment.max(self.dialect.code_alignment),
            Contents::Variable(_) => global.alignment,
            _ => 1,
        })
    }

    fn contents(&mut self, id: SectionId, statements: Vec<Statement>, marks: Vec<(i64, Mark)>) -> Result<()> {
        let section = &self.image.sections[id.0];
        let filler = if section.flags & elf::SHF_EXECINSTR != 0 { self.image.architecture.elf().filler } else { 0 };
        let (mut alignments, mut ends) = (BTreeMap::new(), HashSet::new());
        for &(offset, mark) in &marks {
            if let Mark::Symbol(global) = mark {
                let alignment = alignments.entry(offset as u64).or_insert(1);
                *alignment = self.alignment_of(global).max(*alignment);
                ends.extend(self.image.placements[global.index()].map(|place| place.offset.wrapping_add(place.size)));
            }
        }
        let (mut statements, mut marks) = (statements.into_iter().peekable(), marks.into_iter().peekable());
        let mut offset = 0;
        while offset < section.size {
            while let Some((_, mark)) =
                marks.next_if(|&(place, mark)| place == offset as i64 && mark < Mark::Symbol(GlobalId(0)))
            {
                self.mark(id, offset as i64, mark, offset)?;
            }
            if let Some(&alignment) = alignments.get(&offset).filter(|_| offset > 0) {
                self.align(alignment, filler)?;
            }
            if let Some(Statement { bytes, text }) = statements.next_if(|next| next.bytes.start == offset) {
                self.marks_in(id, &mut marks, bytes.clone())?;
                writeln!(self.out, "\t{text}")?;
                offset = bytes.end;
                continue;
            }
            self.marks_in(id, &mut marks, offset..offset + 1)?;
            let stops = [marks.peek().map(|&(place, _)| place as u64), statements.peek().map(|next| next.bytes.start)];
            let end = stops.into_iter().flatten().fold(section.size, u64::min);
            let bytes = section.bytes.get(offset as usize..end as usize).unwrap_or_default();
            // The directive that aligns the next symbol stands for the padding before it.
            let padding = alignments.get(&end).map_or(0, |&alignment| {
                let starts = (end.saturating_sub(alignment - 1).max(offset)..end).rev();
                let is_filler = |&place: &u64| section.bytes.get(place as usize).is_none_or(|&byte| byte == filler);
                starts.take_while(is_filler).find(|start| ends.contains(start)).map_or(0, |start| end - start)
            });
            let size = end - offset - padding;
            data::write(&bytes[..bytes.len().min(size as usize)], size, &mut self.out)?;
            offset = end;
        }
        self.marks_in(id, &mut marks, offset..i64::MAX as u64)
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
            Mark::FunctionEnd(id) => return Ok(writeln!(self.out, "\t.size\t{0}, .-{0}\n", self.names.of(id))?),
            Mark::Symbol(id) => self.declare(id).map(|()| self.names.of(id).to_owned())?,
            Mark::Label => label(section, place).to_string(),
        };
        match place.wrapping_sub(here as i64) {
            0 => Ok(writeln!(self.out, "{name}:")?),
            ahead => Ok(writeln!(self.out, "\t.set\t{name}, .{}", plus(ahead))?),
        }
    }

    /// All that the symbol table says of a global, but where it is.
    fn declare(&mut self, id: GlobalId) -> std::fmt::Result {
        let (globals, name, out) = (&self.image.module.globals, self.names.of(id), &mut self.out);
        let (global, placement) = (&globals[id.index()], self.image.placements[id.index()]);
        if self.names.is_temporary(id) {
            return Ok(());
        }
        let directives = [
            (global.linkage == Linkage::Weak, "weak"),
            (matches!(global.linkage, Linkage::External | Linkage::Common) && placement.is_some(), "globl"),
            (global.visibility == Visibility::Hidden, "hidden"),
            (global.visibility == Visibility::Protected, "protected"),
        ];
        for (_, directive) in directives.into_iter().filter(|(holds, _)| *holds) {
            writeln!(out, "\t.{directive}\t{name}")?;
        }
        let kind = match global.contents {
            _ if global.is_thread_local => "tls_object",
            Contents::Declared => return Ok(()),
            Contents::Function => "function",
            Contents::Alias { target, .. } if globals[target.index()].is_function() => "function",
            Contents::Alias { .. } | Contents::Variable(_) => "object",
        };
        writeln!(out, "\t.type\t{name},@{kind}")?;
        match (placement, global.contents) {
            (None, Contents::Variable(data)) => writeln!(out, "\t.comm\t{name}, {}, {}", data.size, global.alignment),
            (None, _) | (_, Contents::Function) => Ok(()),
            (Some(placement), _) => writeln!(out, "\t.size\t{name}, {}", placement.size),
        }
    }

    fn ending(&mut self) -> Result<()> {
        self.out.push('\n');
        for (id, global) in (0..).map(GlobalId).zip(&self.image.module.globals) {
            let is_needed = self.names.is_used(id) || !matches!(global.contents, Contents::Declared);
            if is_needed && self.image.placements[id.index()].is_none() {
                self.declare(id)?;
            }
        }
        let dialect = self.image.architecture.elf();
        if let bits @ 1.. = dialect.hardening_bits(&self.image.module) {
            self.out.push_str("\t.section\t.note.gnu.property,\"a\",@note\n\t.p2align\t3\n");
            writeln!(self.out, "\t.long\t4, 16, {}\n\t.asciz\t\"GNU\"", elf::NT_GNU_PROPERTY_TYPE_0)?;
            writeln!(self.out, "\t.long\t{:#x}, 4, {bits}, 0", dialect.hardening.0)?;
        }
        Ok(writeln!(self.out, "\t.section\t.note.GNU-stack,\"\",@progbits")?)
    }
}
