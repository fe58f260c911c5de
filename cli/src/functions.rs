//! Compiles the functions of a module, on one thread or on several.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use anyhow::{Context, Result, anyhow};
use dagling_targets::text::{Bump, Description, FunctionReader, Global, GlobalId, LabelId, Module};
use dagling_targets::{Arena, Code, Event, Level, Options, Profile, Target, Type, Wasm};

use crate::architecture::Architecture;
use crate::compile::{Settings, defined_functions, read_module};
use crate::diagnostics;
use crate::image::{FunctionFigures, Image};
use crate::memory::{Workspace, most_threads};
use crate::report::describe;

/// A function that has no place in an image yet.
pub struct Compiled<'c> {
    pub code: Code<'c>,
    pub figures: FunctionFigures,
    /// Each block whose address an initializer holds, with its offset unless it is unreachable.
    pub labels: Vec<(LabelId, Option<u32>)>,
    /// What the tags of its variables' ranges stand for.
    pub descriptions: Vec<Description>,
    pub warnings: Vec<String>,
    /// Its processor has vector registers.
    pub has_vectors: bool,
    /// It is WebAssembly in which an atomic operation became a plain one.
    pub is_single_threaded: bool,
}

/// What all threads work from.
#[derive(Clone, Copy)]
pub struct Task<'t> {
    pub source: &'t [u8],
    pub path: &'t str,
    pub settings: &'t Settings,
    pub architecture: Architecture,
    /// The one target of a WebAssembly module.
    pub wasm: Option<&'t Wasm>,
    pub observer: Option<&'t (dyn Fn(Event<'_>) + Sync)>,
}

impl Task<'_> {
    /// Hands each function to `place`, in the order of the text, up to the first that fails.
    pub fn run<'s>(
        self,
        image: &mut Image<'s>,
        bump: &'s Bump,
        mut place: impl FnMut(&mut Image<'s>, Compiled<'_>) -> Result<()>,
    ) -> Result<()> {
        let functions = defined_functions(&image.module);
        // Traces from several threads would be mixed.
        let threads = if self.settings.trace.is_some() {
            1
        } else {
            self.settings.threads.min(functions.len()).min(most_threads())
        };
        let mut worker = Worker::new(self, &mut image.module, bump)?;
        if threads <= 1 {
            return functions
                .into_iter()
                .try_for_each(|id| worker.compile(image, |image| &mut image.module, id, &mut place)?);
        }

        let queue = &Queue { functions, next: AtomicUsize::new(0) };
        let mut stores: Vec<_> = (1..threads).map(|_| Bump::new()).collect();
        let mut outcomes = thread::scope(|scope| {
            // A thread that cannot start, or cannot get its memory, leaves its work to the others.
            let helpers: Vec<_> = (stores.iter_mut())
                .filter_map(|store| thread::Builder::new().spawn_scoped(scope, move || self.help(queue, store)).ok())
                .collect();
            let mut outcomes = queue.drain(worker, &mut image.module, bump);
            for helper in helpers {
                outcomes.extend(helper.join().map_err(|_| anyhow!("internal error in a thread"))?.unwrap_or_default());
            }
            anyhow::Ok(outcomes)
        })?;
        outcomes.sort_by_key(|&(id, _)| id);
        outcomes.into_iter().try_for_each(|(_, compiled)| place(image, compiled?))
    }

    /// Compiles one function, and drops its code.
    pub fn run_one<'s>(self, module: &mut Module<'s>, bump: &'s Bump, id: GlobalId) -> Result<FunctionFigures> {
        Worker::new(self, module, bump)?.compile(module, |module| module, id, |_, compiled| compiled.figures)
    }

    /// Reading a body adds to its module, so each further thread reads a module of its own.
    fn help<'c>(self, queue: &Queue, store: &'c mut Bump) -> Result<Outcomes<'c>> {
        let bump = Bump::new();
        let mut module = read_module(self.source, self.path, self.settings, &bump)?.module;
        Ok(queue.drain(Worker::new(self, &mut module, &bump)?, &mut module, store))
    }
}

type Outcomes<'c> = Vec<(GlobalId, Result<Compiled<'c>>)>;

struct Queue {
    functions: Vec<GlobalId>,
    next: AtomicUsize,
}

impl Queue {
    /// Compiles functions until none is left, and keeps their code in `store`.
    fn drain<'s, 'c>(&self, mut worker: Worker<'_, 's>, module: &mut Module<'s>, store: &'c Bump) -> Outcomes<'c> {
        let mut outcomes = vec![];
        while let Some(&id) = self.functions.get(self.next.fetch_add(1, Ordering::Relaxed)) {
            let kept = worker.compile(
                module,
                |module| module,
                id,
                |_, compiled| {
                    let Compiled { code, figures, labels, descriptions, warnings, has_vectors, is_single_threaded } =
                        compiled;
                    let Ok(code) = code.copied(|bytes| Ok::<_, Infallible>(&*store.alloc_slice_copy(bytes)));
                    Compiled { code, figures, labels, descriptions, warnings, has_vectors, is_single_threaded }
                },
            );
            // Every earlier function is taken already, so the first failure in the text is among the outcomes.
            if kept.is_err() {
                self.next.store(self.functions.len(), Ordering::Relaxed);
            }
            outcomes.push((id, kept));
        }
        outcomes
    }
}

/// The memory and the tables of one thread.
struct Worker<'t, 's> {
    task: Task<'t>,
    workspace: Workspace,
    reader: FunctionReader<'s>,
    /// What `target` was made for. Neighbouring functions nearly always share it.
    request: (Option<&'s [u8]>, Option<&'s [u8]>, Profile),
    target: Box<dyn Target>,
}

impl<'t, 's> Worker<'t, 's> {
    fn new(task: Task<'t>, module: &mut Module<'s>, bump: &'s Bump) -> Result<Self> {
        let Settings { cpu, features, profile, .. } = task.settings;
        let target = task.architecture.target_with(cpu, features, *profile)?;
        module.use_intrinsics_of(&*target);
        let workspace = Workspace::new(task.settings.arena_bytes)?;
        Ok(Self { task, workspace, reader: FunctionReader::new(bump), request: (None, None, *profile), target })
    }

    fn choose_target(&mut self, function: &Global<'s>, profile: Profile) -> Result<()> {
        let request = (function.target_cpu(), function.target_features(), profile);
        if request != self.request {
            let (cpu, features) = self.task.settings.processor_for((request.0, request.1));
            (self.target, self.request) = (self.task.architecture.target_with(&cpu, &features, profile)?, request);
        }
        Ok(())
    }

    fn is_traced(&self, name: &[u8]) -> bool {
        self.task.settings.trace.as_ref().is_some_and(|wanted| wanted.is_empty() || wanted.as_bytes() == name)
    }

    /// Compiles the function `id` of the module in `owner`, with as much memory as it takes, and hands it to `finish`.
    fn compile<O, R>(
        &mut self,
        owner: &mut O,
        module_of: fn(&mut O) -> &mut Module<'s>,
        id: GlobalId,
        finish: impl FnOnce(&mut O, Compiled<'_>) -> R,
    ) -> Result<R> {
        let module = module_of(owner);
        let function = &module.globals[id.index()];
        self.workspace.prepare_for(function.text_bytes());
        // An observer is to see only one attempt, so silent ones find the size first.
        if self.task.observer.is_some() || self.is_traced(function.name) {
            while let Some(error) = self.attempt(module, id, false).err()
                && self.workspace.grow_after(error).is_ok()
            {}
        }
        loop {
            let error = match self.attempt(module_of(owner), id, true) {
                Ok(compiled) => return Ok(finish(owner, compiled)),
                Err(error) => error,
            };
            self.workspace.grow_after(error)?;
        }
    }

    fn attempt(&mut self, module: &mut Module<'s>, id: GlobalId, may_be_observed: bool) -> Result<Compiled<'_>> {
        let (Task { path, settings, wasm, .. }, global) = (self.task, &module.globals[id.index()]);
        let name = global.name;
        self.choose_target(global, module.profile_of(global) | settings.profile)
            .with_context(|| format!("{path}: in `{}`", String::from_utf8_lossy(name)))?;
        let trace = |event: Event<'_>| {
            if let Event::Made(view) = event {
                _ = writeln!(std::io::stderr(), "--- {} {}\n{view}", name.escape_ascii(), view.name());
            }
        };
        let mut options: Options<'_> = settings.options;
        if let Some(observer) = self.task.observer.filter(|_| may_be_observed) {
            options.observer = Some(observer);
        }
        if may_be_observed && self.is_traced(name) {
            options.observer = Some(&trace);
        }
        if global.is_optimize_none() {
            options.level = Level::Fast;
        }

        let Self { workspace: Workspace { arena, output, .. }, reader, target, .. } = self;
        let mut arena = Arena::new(arena.bytes());
        let target: &dyn Target = wasm.map_or(&**target, |wasm| wasm);
        let failed = |error| describe(&error, path, Some(name));
        let mut function = reader.read(module, id, &mut arena).map_err(failed)?;
        let mut warnings = vec![];
        if !reader.flagged_calls().is_empty() {
            // Only code tells which calls are dead, so a copy of the function is compiled in which each can be recognized.
            let marked = reader.read_with_markers(module, id, &mut arena).map_err(failed)?;
            let mut unobserved = options;
            unobserved.observer = None;
            let code = dagling_targets::compile(marked, target, &unobserved, output)
                .map_err(|error| failed(reader.locate(error)))?;
            warnings = diagnostics::check_calls(&code, &module.globals[id.index()], module, reader, path)?;
            function = reader.read(module, id, &mut arena).map_err(failed)?;
        }
        let is_single_threaded = wasm.is_some_and(|wasm| crate::wasm::loses_atomics(wasm, &function));
        let code = dagling_targets::compile(function, target, &options, output)
            .map_err(|error| failed(reader.locate(error)))?;
        warnings.extend(diagnostics::check_frame(&code, &module.globals[id.index()], path));

        let offsets: HashMap<_, _> = code.block_offsets().collect();
        Ok(Compiled {
            code,
            figures: FunctionFigures {
                id,
                arena_peak: arena.peak(),
                text_instructions: reader.instruction_count(),
                statistics: code.statistics(),
                code_bytes: code.text().len(),
                frame_bytes: code.frame_size(),
            },
            labels: reader.labels().iter().map(|(label, block)| (*label, offsets.get(block).copied())).collect(),
            descriptions: reader.descriptions().into(),
            warnings,
            has_vectors: target.legality().vector_holding(Type::I8, 1).is_some(),
            is_single_threaded,
        })
    }
}
