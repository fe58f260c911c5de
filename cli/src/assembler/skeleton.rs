//! The text that the assembler gets. Each `char` of it stands for one byte.
//!
//! Each function with statements has a *stand-in* there: a section that holds only its symbol and its
//! statements. So has each other global that the assembly mentions, so that directives such as `.set`
//! see it defined.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt::Write;

use anyhow::{Context, Result, ensure};
use dagling_llvm::{Contents, GlobalId, Linkage};

use super::object::{Home, Object};
use crate::architecture::Needs;
use crate::compiled::Compiled;
use crate::directives::verbatim;
use crate::image::Image;
use crate::report::assembly_error;
use crate::spelling::{is_temporary, symbol_name};
use crate::statements::Surroundings;

/// Starts the name of each stand-in, and of each label that measures a statement.
pub const PREFIX: &str = "dagling.";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spacing {
    /// A statement takes the room that it needs.
    Measured,
    /// It takes all of its hole, and may not need more.
    Fixed,
}

/// One copy of a statement.
pub struct Hole {
    pub function: GlobalId,
    /// The position of that among those that were given.
    pub position: usize,
    pub statement: usize,
    pub offset: u32,
    pub size: u32,
    pub text: String,
    origin: Origin,
}

/// Where some assembly is in the module's text.
#[derive(Clone, Copy)]
pub struct Origin {
    pub at: usize,
    pub function: Option<GlobalId>,
}

pub struct Skeleton {
    pub text: String,
    pub holes: Vec<Hole>,
    /// Where each piece of the user's starts in `text`, in order.
    origins: Vec<(usize, Origin)>,
}

/// The global that the section `name` stands in for.
pub fn stood_in_for(name: &[u8]) -> Option<GlobalId> {
    let number = str::from_utf8(name).ok()?.strip_prefix(PREFIX)?;
    number.parse().ok().map(GlobalId)
}

impl Origin {
    pub fn error(self, image: &Image<'_>, path: &str, message: &str) -> anyhow::Error {
        assembly_error(&image.module, (self.at, self.function), path, message)
    }
}

impl Skeleton {
    /// `sizes` has the size of each statement of each of the `functions`.
    pub fn new(
        image: &Image<'_>,
        functions: &[Compiled<'_>],
        sizes: &[Vec<u32>],
        spacing: Spacing,
        path: &str,
    ) -> Result<Self> {
        let mut holes = vec![];
        for (position, function) in functions.iter().enumerate() {
            add_holes(
                &mut holes,
                image,
                (position, function),
                &sizes[position],
                path,
            )?;
        }
        let mut skeleton = Self {
            text: String::new(),
            holes: vec![],
            origins: vec![],
        };
        let with_holes: HashSet<_> = holes.iter().map(|hole| hole.function).collect();
        for id in mentioned(image, functions, &holes)
            .into_iter()
            .filter(|id| !with_holes.contains(id))
        {
            skeleton.stand_in(image, id, 1)?;
        }

        let inline = image.dialect.inline;
        writeln!(skeleton.text, ".text\n{}", (inline.opening)(image.needs))?;
        for &(at, line) in &image.module.assembly {
            skeleton
                .origins
                .push((skeleton.text.len(), Origin { at, function: None }));
            skeleton
                .text
                .extend(line.iter().chain(b"\n").map(|&byte| char::from(byte)));
        }
        writeln!(skeleton.text, "{}", inline.closing)?;

        let mut number = 0;
        for own in holes.chunk_by(|one, other| one.function == other.function) {
            let code = &functions[own[0].position].code;
            skeleton.stand_in(image, own[0].function, code.text_alignment().max(4))?;
            let mut reached = 0;
            for hole in own {
                skeleton.space(hole.offset - reached)?;
                skeleton.origins.push((skeleton.text.len(), hole.origin));
                writeln!(
                    skeleton.text,
                    "{PREFIX}start.{number}:\n{}\n{PREFIX}end.{number}:",
                    hole.text
                )?;
                if spacing == Spacing::Fixed {
                    writeln!(skeleton.text, ".org {PREFIX}start.{number} + {}", hole.size)?;
                }
                reached = hole.offset + hole.size;
                number += 1;
            }
            skeleton.space(code.text().len() as u32 - reached)?;
        }
        Ok(Self { holes, ..skeleton })
    }

    fn space(&mut self, bytes: u32) -> std::fmt::Result {
        if bytes == 0 {
            Ok(())
        } else {
            writeln!(self.text, ".space {bytes}")
        }
    }

    /// Starts the stand-in of `id`, and defines its symbol.
    fn stand_in(&mut self, image: &Image<'_>, id: GlobalId, alignment: u32) -> Result<()> {
        let global = &image.module.globals[id.index()];
        let name = symbol_name(global, &image.dialect.syntax)?;
        let (flags, kind) = match image.module.is_code(global) {
            true if global.is_indirect => ("ax", "gnu_indirect_function"),
            true => ("ax", "function"),
            false if global.is_thread_local => ("awT", "tls_object"),
            false => ("aw", "object"),
        };
        // With the flag `?`, another section joins the group of the current one.
        let (grouped, group) = match global
            .comdat
            .and_then(|group| Some((verbatim(group.name)?, group.is_deduplicated)))
        {
            Some((name, true)) => ("G", format!(",{name},comdat")),
            Some((name, false)) => ("G", format!(",{name}")),
            None => ("", String::new()),
        };
        let text = &mut self.text;
        writeln!(
            text,
            ".section {PREFIX}{},\"{flags}{grouped}\",%progbits{group}",
            id.0
        )?;
        writeln!(text, ".p2align {}", alignment.max(global.alignment).ilog2())?;
        match global.linkage {
            Linkage::Weak => writeln!(text, ".weak {name}")?,
            Linkage::External => writeln!(text, ".globl {name}")?,
            _ => {}
        }
        if image.dialect.arm.is_some() {
            writeln!(text, ".thumb")?;
        }
        Ok(writeln!(text, ".type {name},%{kind}\n{name}:")?)
    }

    /// Where the `line` of the text came from, counted from one.
    pub fn origin_of(&self, line: usize) -> Option<Origin> {
        let start: usize = self
            .text
            .split_inclusive('\n')
            .take(line.checked_sub(1)?)
            .map(str::len)
            .sum();
        let begun = self.origins.partition_point(|&(offset, _)| offset <= start);
        self.origins[..begun].last().map(|&(_, origin)| origin)
    }

    /// The bytes that each hole's statement takes in `object`.
    pub fn measure(&self, object: &Object, image: &Image<'_>, path: &str) -> Result<Vec<u32>> {
        let labels = object
            .symbols
            .iter()
            .filter(|symbol| symbol.name.starts_with(PREFIX.as_bytes()));
        let labels: HashMap<_, _> = labels.map(|symbol| (&symbol.name[..], symbol)).collect();
        let length = |(number, hole): (usize, &Hole)| {
            let offset = |end: &str| {
                let label = labels.get(format!("{PREFIX}{end}.{number}").as_bytes())?;
                let Home::Section(section) = label.home else {
                    return None;
                };
                (stood_in_for(&object.sections[section].name) == Some(hole.function))
                    .then_some(label.value)
            };
            let length = offset("end")
                .zip(offset("start"))
                .and_then(|(end, start)| end.checked_sub(start));
            let length = length
                .and_then(|length| u32::try_from(length).ok())
                .filter(|&length| length <= MOST_BYTES);
            length.ok_or_else(|| hole.origin.error(image, path, MISPLACED_END))
        };
        self.holes.iter().enumerate().map(length).collect()
    }
}

const MOST_BYTES: u32 = 16 << 20;
const MISPLACED_END: &str = "it does not end in the section that it starts in (`.popsection` and \
    `.previous` go back there, and `.text` does not), or passes the limit of 16 MiB";

/// Adds the holes of `function`, whose statements have these `sizes`.
fn add_holes(
    holes: &mut Vec<Hole>,
    image: &Image<'_>,
    (position, function): (usize, &Compiled<'_>),
    sizes: &[u32],
    path: &str,
) -> Result<()> {
    let first = holes.len();
    let global = &image.module.globals[function.id.index()];
    for hole in function.code.holes() {
        let number = hole.statement as usize;
        let statement = &function.statements[number];
        let origin = Origin {
            at: statement.at,
            function: Some(function.id),
        };
        let around = Surroundings {
            module: &image.module,
            dialect: image.dialect,
            hole: &hole,
            unique: holes.len(),
        };
        let text = statement.text(&around).and_then(|text| {
            // The compiler's own rules would know nothing of them.
            ensure!(
                global.is_naked() || !text.contains(".cfi_") || text.contains(".cfi_startproc"),
                "only a naked function may have `.cfi` directives"
            );
            Ok(enclosed(image, function.needs, &text))
        });
        holes.push(Hole {
            function: function.id,
            position,
            statement: number,
            offset: hole.offset,
            size: sizes[number],
            text: text.map_err(|error| origin.error(image, path, &error.to_string()))?,
            origin,
        });
    }
    // The assembler writes the unwind rules of a naked function, since its text may add to them.
    let own = &mut holes[first..];
    let mentions = |word| own.iter().any(|hole| hole.text.contains(word));
    let must_unwind = image.module.wants_unwind_rules
        && global.needs_unwind_table()
        && image.dialect.arm.is_none();
    if global.is_naked()
        && !own.is_empty()
        && (must_unwind || mentions(".cfi_"))
        && !mentions(".cfi_startproc")
    {
        own[0].text.insert_str(0, ".cfi_startproc\n");
        own.last_mut().context("a function has no statement")?.text += "\n.cfi_endproc";
    }
    Ok(())
}

fn enclosed(image: &Image<'_>, needs: Needs, text: &str) -> String {
    let inline = image.dialect.inline;
    let parts = [(inline.opening)(needs), text.trim_end(), inline.closing];
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n")
}

/// The globals that the module defines, and whose names are in its assembly.
fn mentioned(image: &Image<'_>, functions: &[Compiled<'_>], holes: &[Hole]) -> BTreeSet<GlobalId> {
    let lines = image.module.assembly.iter().map(|&(_, line)| line);
    let texts = lines.chain(holes.iter().map(|hole| hole.text.as_bytes()));
    let words: HashSet<_> = texts.flat_map(dagling_llvm::words_of_assembly).collect();
    let is_word = |id: &GlobalId| {
        let global = &image.module.globals[id.index()];
        match is_temporary(global) {
            true => symbol_name(global, &image.dialect.syntax)
                .is_ok_and(|name| words.contains(name.as_bytes())),
            false => words.contains(global.name),
        }
    };
    let statements = functions.iter().flat_map(|function| &function.statements);
    let is_defined = |id: &GlobalId| {
        let global = &image.module.globals[id.index()];
        !matches!(global.contents, Contents::Declared) && global.linkage != Linkage::Common
    };
    let all = (0..image.module.globals.len() as u32).map(GlobalId);
    (all.filter(is_word)
        .chain(statements.flat_map(|statement| statement.symbols())))
    .filter(is_defined)
    .collect()
}
