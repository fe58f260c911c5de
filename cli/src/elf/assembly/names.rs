//! The names of an image's symbols and labels, and which of them the text has used.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashSet};
use std::fmt::{self, Write};

use anyhow::Result;
use dagling_llvm::{Global, GlobalId};

use crate::directives::plus;
use crate::image::{Image, Referent, SectionId};
use crate::spelling::{TEMPORARY, is_temporary, spelled};

pub struct Names {
    globals: Vec<String>,
    /// Which globals get no symbol.
    temporary: Vec<bool>,
    used: Vec<Cell<bool>>,
    /// For each section, the offsets that statements refer to.
    labels: Vec<RefCell<BTreeSet<i64>>>,
}

pub fn label(section: SectionId, offset: i64) -> impl fmt::Display {
    fmt::from_fn(move |f| write!(f, "{TEMPORARY}{}_{offset:x}", section.0))
}

impl Names {
    pub fn new(image: &Image<'_>) -> Result<Self> {
        let sections = image.sections.iter().map(|section| &section.name[..]);
        let taken: HashSet<_> = sections.chain([&b"."[..], b".text"]).collect();
        let is_temporary =
            |global: &Global<'_>| is_temporary(global) || taken.contains(global.name);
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
