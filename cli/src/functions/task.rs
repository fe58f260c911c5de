//! What all threads work from, and which processor each function is compiled for.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Result};
use dagling_llvm::{Contents, Global, Module};
use dagling_targets::{Event, Profile, Wasm};

use crate::architecture::{Architecture, Request};
use crate::program::Program;
use crate::settings::Settings;

pub struct Task<'t> {
    pub source: &'t [u8],
    pub path: &'t str,
    pub settings: &'t Settings,
    pub architecture: Architecture,
    /// The target of every function, if the module is for WebAssembly. Features change its ABI, and
    /// an engine takes or refuses a module as a whole.
    pub wasm: Option<Wasm>,
    pub observer: Option<&'t (dyn Fn(Event<'_>) + Sync)>,
}

impl<'t> Task<'t> {
    /// `program` is what `source` and `settings` were read as.
    pub fn new(
        source: &'t [u8],
        path: &'t str,
        settings: &'t Settings,
        program: &Program<'_>,
    ) -> Result<Self> {
        let architecture = program.architecture;
        let wasm =
            (architecture == Architecture::Wasm).then(|| common_target(&program.module, settings));
        let wasm = wasm.transpose().with_context(|| path.to_owned())?;
        Ok(Self {
            source,
            path,
            settings,
            architecture,
            wasm,
            observer: None,
        })
    }
}

/// The `"target-cpu"` and the `"target-features"` of a function.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Processor<'s> {
    cpu: Option<&'s [u8]>,
    features: Option<&'s [u8]>,
}

impl<'s> Processor<'s> {
    pub fn of(function: &Global<'s>) -> Self {
        Self {
            cpu: function.target_cpu(),
            features: function.target_features(),
        }
    }

    pub fn cpu(self, settings: &Settings) -> String {
        self.cpu.map_or_else(
            || settings.cpu.clone(),
            |name| String::from_utf8_lossy(name).into(),
        )
    }

    pub fn features(self, settings: &Settings) -> String {
        format!(
            "{},{}",
            String::from_utf8_lossy(self.features.unwrap_or_default()),
            settings.features
        )
    }
}

/// The target with each feature that any function asks for.
fn common_target(module: &Module<'_>, settings: &Settings) -> Result<Wasm> {
    let functions = module
        .globals
        .iter()
        .filter(|global| matches!(global.contents, Contents::Function));
    let mut processors: Vec<_> = functions.map(Processor::of).collect();
    processors.dedup();
    if processors.is_empty() {
        processors.push(Processor::default());
    }
    let mut names = BTreeSet::new();
    let mut seen = HashSet::new();
    for processor in processors
        .into_iter()
        .filter(|&processor| seen.insert(processor))
    {
        let request = Request {
            cpu: &processor.cpu(settings),
            features: &processor.features(settings),
            profile: Profile::NONE,
        };
        let target =
            Wasm::new(request.cpu, request.features).with_context(|| request.to_string())?;
        names.extend(target.feature_names());
    }
    Ok(Wasm::new(
        "mvp",
        &names
            .into_iter()
            .map(|name| format!("+{name},"))
            .collect::<String>(),
    )?)
}
