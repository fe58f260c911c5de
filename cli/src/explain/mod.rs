//! `dagling explain`: one function through every phase.
//!
//! [`record`] turns the compiler's events into an [`Explanation`], which [`text`], [`dot`] and
//! [`html`] write out.

mod dot;
mod drawing;
mod html;
mod record;
mod text;

use std::collections::BTreeMap;
use std::sync::Mutex;

use anyhow::{Result, anyhow};
use dagling_llvm::{Bump, GlobalId};
use dagling_targets::{Event, Phase};

use crate::architecture::Architecture;
use crate::functions::Task;
use crate::program::Program;
use crate::report::choose_function;
use crate::settings::Settings;
use record::Recorder;

/// A place in [`Explanation::items`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct ItemId(usize);

/// An instruction, a node, or another line of a listing.
#[derive(Default)]
struct Item {
    text: String,
    /// For a node, the text without its operands.
    label: String,
    /// For a node, its operands.
    operands: Vec<ItemId>,
    /// The rules that selected it.
    rules: Vec<&'static str>,
    /// What it came from, in earlier columns.
    sources: Vec<ItemId>,
}

/// What a phase made.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Column {
    Given,
    Optimized,
    Prepared,
    Built,
    Round(u32),
    Legal,
    Selected,
    Allocated,
}

impl Column {
    fn title(self) -> String {
        match self {
            Self::Given => "IR".into(),
            Self::Optimized => "Optimized IR".into(),
            Self::Prepared => "Prepared IR".into(),
            Self::Built => "DAG as built".into(),
            Self::Round(round) => format!("DAG after round {round}"),
            Self::Legal => "Legal DAG".into(),
            Self::Selected => "Machine IR".into(),
            Self::Allocated => "After allocation".into(),
        }
    }

    fn holds_dags(self) -> bool {
        (Self::Built..=Self::Legal).contains(&self)
    }
}

/// One DAG, or a whole listing.
struct Group {
    title: String,
    items: Vec<ItemId>,
}

struct ArenaUse {
    phase: Phase,
    peak: usize,
    kept: usize,
}

impl ArenaUse {
    fn title(&self) -> String {
        format!("{:?}", self.phase)
    }
}

#[derive(Default)]
pub struct Explanation {
    title: String,
    items: Vec<Item>,
    columns: BTreeMap<Column, Vec<Group>>,
    arena: Vec<ArenaUse>,
}

impl Explanation {
    /// Compiles the function `name` of `source`. A text with only one function needs no name.
    pub fn new(source: &[u8], path: &str, settings: &Settings, name: Option<&str>) -> Result<Self> {
        let bump = Bump::new();
        if dagling_ebpf::Object::is_elf(source) {
            let unit = crate::ebpf::Unit::new(source, path, settings, name, &bump)?;
            let name = printable(unit.name.as_bytes());
            return Self::record(&name, unit.architecture, vec![], |observer| {
                unit.compile(Some(observer), |code, _| Ok(code.text().len()))
            });
        }
        let mut program = Program::read(source, path, settings, &bump)?;
        let task = Task::new(source, path, settings, &program)?;
        let module = &program.module;
        let names = Vec::from_iter(module.globals.iter().map(|global| printable(global.name)));
        let defined = module.defined_functions();
        let name_of = |id: &GlobalId| String::from_utf8_lossy(module.globals[id.index()].name);
        let id =
            defined[choose_function(&Vec::from_iter(defined.iter().map(name_of)), path, name)?];

        let name = names[id.index()].clone();
        Self::record(&name, program.architecture, names, |observer| {
            let observer = Some(observer);
            let figures = Task { observer, ..task }.run_one(&mut program, &bump, id)?;
            Ok(figures.code_bytes)
        })
    }

    /// Has `compile` compile the function `name` before an observer, and tell its bytes of code.
    fn record(
        name: &str,
        architecture: Architecture,
        symbol_names: Vec<String>,
        compile: impl FnOnce(&(dyn Fn(Event<'_>) + Sync)) -> Result<usize>,
    ) -> Result<Self> {
        let target = architecture.target("", "")?;
        let recorder = Recorder::new(target.rules(), target.templates(), symbol_names);
        let recorder = Mutex::new(recorder);
        let code_bytes = compile(&|event: Event<'_>| {
            recorder
                .lock()
                .into_iter()
                .for_each(|mut recorder| recorder.hear(event.clone()))
        })?;

        let triple = architecture.usual_triple();
        let recorder = recorder
            .into_inner()
            .map_err(|_| anyhow!("internal error in the recorder"))?;
        Ok(Self {
            title: format!("{name} for {triple}: {code_bytes} bytes of code"),
            ..recorder.finish()
        })
    }

    fn item(&self, id: ItemId) -> &Item {
        &self.items[id.0]
    }
}

/// A name that stays on its line, and does nothing to a terminal.
fn printable(name: &[u8]) -> String {
    String::from_utf8_lossy(name).escape_debug().to_string()
}
