//! The names of an image's symbols and labels, and which of them the text has used.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashSet};
use std::fmt::{self, Write};

use anyhow::{Result, ensure};
use dagling_llvm::{Global, GlobalId, Linkage};

use crate::architecture::Syntax;
use crate::directives::plus;
use crate::image::{Image, Referent, SectionId};

/// An assembler keeps names that start so out of the symbol table.
const TEMPORARY: &str = ".L";
/// Registers and modifiers, apart from those that are a letter or two and a number.
const RESERVED: &str = "sp wsp xzr wzr lr fp gp pc ugp usr za ffr vg mul lsl lsr asr ror msl \
    uxtb uxth uxtw uxtx sxtb sxth sxtw sxtx";

pub struct Names {
    globals: Vec<String>,
    /// Which globals get no symbol.
    temporary: Vec<bool>,
    used: Vec<Cell<bool>>,
    /// For each section, the offsets that statements refer to.
    labels: Vec<RefCell<BTreeSet<i64>>>,
}

fn may_be_register(name: &str) -> bool {
    let word = name.split('.').next().unwrap_or(name);
    let letters = word
        .trim_end_matches(|digit: char| digit.is_ascii_digit())
        .len();
    letters <= 2 && letters < word.len()
        || RESERVED
            .split(' ')
            .any(|reserved| reserved.eq_ignore_ascii_case(word))
}

fn spelled(global: &Global<'_>, is_temporary: bool, syntax: &Syntax) -> Result<String> {
    let shown = global.name.escape_ascii();
    ensure!(
        global.is_local() || !is_temporary,
        "to an assembler, the name `{shown:.100}` is a label or a section"
    );
    let mut name: String = global.name.iter().map(|&byte| char::from(byte)).collect();
    if is_temporary {
        // Labels have a digit after the prefix, so this cannot collide with one.
        name = format!(
            "{TEMPORARY}{}{name}",
            if name.starts_with('.') { "" } else { "_" }
        );
    }
    let is_plain = (name.starts_with(TEMPORARY)
        || name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_'))
        && name
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || "_.$".contains(letter))
        && !(syntax.has_bare_registers && may_be_register(&name));
    Ok(if is_plain {
        name
    } else {
        format!("\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\""))
    })
}

pub fn label(section: SectionId, offset: i64) -> impl fmt::Display {
    fmt::from_fn(move |f| write!(f, "{TEMPORARY}{}_{offset:x}", section.0))
}

impl Names {
    pub fn new(image: &Image<'_>) -> Result<Self> {
        let sections = image.sections.iter().map(|section| &section.name[..]);
        let taken: HashSet<_> = sections.chain([&b"."[..], b".text"]).collect();
        let is_temporary = |Global { linkage, name, .. }: &Global<'_>| {
            *linkage == Linkage::Private
                || name.starts_with(TEMPORARY.as_bytes())
                || taken.contains(name)
        };
        let temporary: Vec<_> = image.module.globals.iter().map(is_temporary).collect();
        let globals = image.module.globals.iter().zip(&temporary);
        let globals: Vec<_> = globals
            .map(|(global, &is)| spelled(global, is, &image.dialect.syntax))
            .collect::<Result<_>>()?;
        let used = vec![Cell::new(false); globals.len()];
        let labels = vec![RefCell::default(); image.sections.len()];
        Ok(Self {
            globals,
            temporary,
            used,
            labels,
        })
    }

    pub fn of(&self, id: GlobalId) -> &str {
        &self.globals[id.index()]
    }

    pub fn is_temporary(&self, id: GlobalId) -> bool {
        self.temporary[id.index()]
    }

    pub fn is_used(&self, id: GlobalId) -> bool {
        self.used[id.index()].get()
    }

    pub fn has_label(&self, section: SectionId, offset: i64) -> bool {
        self.labels[section.0].borrow().contains(&offset)
    }

    pub fn take_labels(&self, section: SectionId) -> BTreeSet<i64> {
        self.labels[section.0].take()
    }

    pub fn write(
        &self,
        referent: Referent,
        modifier: &str,
        addend: i64,
        out: &mut dyn Write,
    ) -> fmt::Result {
        match referent {
            Referent::Global(id) => {
                self.used[id.index()].set(true);
                write!(out, "{}{modifier}{}", self.of(id), plus(addend))
            }
            Referent::Runtime(routine) => write!(out, "{routine}{modifier}{}", plus(addend)),
            Referent::External(name) => write!(out, "{name}{modifier}{}", plus(addend)),
            Referent::Section(section) => {
                self.labels[section.0].borrow_mut().insert(addend);
                write!(out, "{}{modifier}", label(section, addend))
            }
        }
    }
}
