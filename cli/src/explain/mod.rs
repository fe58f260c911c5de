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

use anyhow::{Context, Result, anyhow};
use dagling_llvm::{Bump, GlobalId, Module};
use dagling_targets::{Event, Phase};

use crate::functions::Task;
use crate::program::Program;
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
        let mut program = Program::read(source, path, settings, &bump)?;
        let task = Task::new(source, path, settings, &program)?;
        let id = choose_function(&program.module, path, name)?;

        let names = program
            .module
            .globals
            .iter()
            .map(|global| printable(global.name))
            .collect();
        let target = program.architecture.target("", "")?;
        let recorder = Mutex::new(Recorder::new(target.rules(), target.templates(), names));
        let observer = |event: Event<'_>| {
            recorder
                .lock()
                .into_iter()
                .for_each(|mut recorder| recorder.hear(event.clone()))
        };
        let figures = Task {
            observer: Some(&observer),
            ..task
        }
        .run_one(&mut program, &bump, id)?;

        let name = printable(program.module.globals[id.index()].name);
        let title = format!(
            "{name} for {}: {} bytes of code",
            program.architecture.usual_triple(),
            figures.code_bytes
        );
        let recorder = recorder
            .into_inner()
            .map_err(|_| anyhow!("internal error in the recorder"))?;
        Ok(Self {
            title,
            ..recorder.finish()
        })
    }

    fn item(&self, id: ItemId) -> &Item {
        &self.items[id.0]
    }
}

fn choose_function(module: &Module<'_>, path: &str, name: Option<&str>) -> Result<GlobalId> {
    let defined = module.defined_functions();
    let name_of = |id: GlobalId| String::from_utf8_lossy(module.globals[id.index()].name);
    let some_names = || {
        let names: Vec<_> = defined
            .iter()
            .take(8)
            .map(|&id| format!("`{:.100}`", name_of(id)))
            .collect();
        let more = if defined.len() > names.len() {
            " and more"
        } else {
            ""
        };
        if names.is_empty() {
            "none".into()
        } else {
            names.join(", ") + more
        }
    };
    match (name, &defined[..]) {
        (Some(name), _) => {
            (defined.iter().copied().find(|&id| name_of(id) == name)).with_context(|| {
                format!(
                    "{path} defines no function `{name:.100}`; it defines {}",
                    some_names()
                )
            })
        }
        (None, &[only]) => Ok(only),
        (None, _) => Err(anyhow!(
            "name a function with `--function`; {path} defines {}",
            some_names()
        )),
    }
}

/// A name that stays on its line, and does nothing to a terminal.
fn printable(name: &[u8]) -> String {
    String::from_utf8_lossy(name).escape_debug().to_string()
}
