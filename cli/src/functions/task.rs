//! What all threads work from.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Result};
use dagling_llvm::{Contents, Module};
use dagling_targets::{Event, Profile, Wasm};

use crate::architecture::{Architecture, Request};
use crate::program::{Abi, Processor, Program};
use crate::settings::Settings;

pub struct Task<'t> {
    pub source: &'t [u8],
    pub path: &'t str,
    pub settings: &'t Settings,
    pub architecture: Architecture,
    pub abi: Abi,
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
            abi: program.abi.clone(),
            wasm,
            observer: None,
        })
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
