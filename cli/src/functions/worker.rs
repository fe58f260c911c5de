//! Reads and compiles one function at a time, in the memory of one thread.

use std::collections::HashMap;
use std::io::Write;

use anyhow::{Context, Result};
use dagling_llvm::{Bump, FunctionReader, Global, GlobalId, Module, TargetHooks};
use dagling_targets::{
    Arena, Block, Code, Error, Event, Function, Level, Opcode, Options, Profile, Target, Wasm,
};

use super::diagnostics;
use super::task::Task;
use crate::architecture::Needs;
use crate::compiled::{Compiled, FunctionFigures};
use crate::memory::{Workspace, output_memory};
use crate::program::Processor;
use crate::report::describe;
use crate::settings::{Assembler, Settings};
use crate::statements::Hooks;

pub struct Worker<'t, 's> {
    task: &'t Task<'t>,
    workspace: Workspace,
    reader: FunctionReader<'s>,
    /// What `target` was made for. Neighbouring functions nearly always share it.
    request: Option<(Processor<'s>, Profile)>,
    target: Box<dyn Target>,
    /// The bytes of each statement of inline assembly in the next function, if they are known.
    pub statement_sizes: Vec<u32>,
}

impl<'t, 's> Worker<'t, 's> {
    pub fn new(task: &'t Task<'t>, module: &mut Module<'s>, bump: &'s Bump) -> Result<Self> {
        let Settings {
            cpu,
            features,
            profile,
            ..
        } = task.settings;
        // The ABI may need features that only the functions name, so this target is not for them.
        let features = [&*task.abi.implied, features].concat();
        let target = task.architecture.target_with(cpu, &features, *profile)?;
        module.use_intrinsics_of(&*target);
        let mut workspace = Workspace::new(task.settings.arena_bytes)?;
        // Each growth brings fresh pages, so a worker that will meet every function grows once.
        if task.settings.threads <= 1 {
            let longest = module.globals.iter().map(Global::text_bytes).max();
            workspace.prepare_for(longest.unwrap_or(0));
        }
        let request = task
            .abi
            .is_plain()
            .then_some((Processor::default(), *profile));
        Ok(Self {
            task,
            workspace,
            reader: FunctionReader::new(bump),
            request,
            target,
            statement_sizes: vec![],
        })
    }

    /// Compiles the function `id` of the module in `owner`, with as much memory as it takes. The
    /// code lies in this worker's buffer, so it is lent to `finish`.
    pub fn compile<O: AsMut<Module<'s>>, R>(
        &mut self,
        owner: &mut O,
        id: GlobalId,
        finish: impl FnOnce(&mut O, Compiled<'_>) -> R,
    ) -> Result<R> {
        let module = owner.as_mut();
        let function = &module.globals[id.index()];
        self.workspace.prepare_for(function.text_bytes());
        // An observer is to see only one attempt, so silent ones find the size first.
        if self.task.observer.is_some() || self.is_traced(function.name) {
            while let Some(error) = self.attempt(module, id, false).err()
                && self.workspace.grow_after(error).is_ok()
            {}
        }
        loop {
            let error = match self.attempt(owner.as_mut(), id, true) {
                Ok(compiled) => return Ok(finish(owner, compiled)),
                Err(error) => error,
            };
            self.workspace.grow_after(error)?;
        }
    }

    /// Why the function `id` cannot be compiled: each construct that the reader refuses, or else the one
    /// error that compiling ends with.
    pub fn problems<O: AsMut<Module<'s>>>(
        &mut self,
        owner: &mut O,
        id: GlobalId,
    ) -> Vec<anyhow::Error> {
        let Err(error) = self.compile(owner, id, |_, _| ()) else {
            return vec![];
        };
        let module = owner.as_mut();
        let name = module.globals[id.index()].name;
        let mut hooks = Hooks::new(self.task.architecture, &*self.target, true, &[]);
        let arena = &mut Arena::new(self.workspace.arena.bytes());
        let refused = self.reader.survey(module, id, arena, as_user(&mut hooks));
        match &refused[..] {
            [] => vec![error],
            _ => refused
                .iter()
                .map(|error| describe(error, self.task.path, Some(name)))
                .collect(),
        }
    }

    fn choose_target(&mut self, function: &Global<'s>, profile: Profile) -> Result<()> {
        let processor = Processor::of(function);
        if Some((processor, profile)) != self.request {
            let Task {
                architecture,
                settings,
                ..
            } = self.task;
            self.target = architecture.target_with(
                &processor.cpu(settings),
                &self.task.abi.features_of(processor, settings),
                profile,
            )?;
            self.request = Some((processor, profile));
        }
        Ok(())
    }

    fn is_traced(&self, name: &[u8]) -> bool {
        self.task
            .settings
            .trace
            .as_ref()
            .is_some_and(|wanted| wanted.is_empty() || wanted.as_bytes() == name)
    }

    fn options_for(&self, module: &Module<'_>, function: &Global<'_>) -> Options<'static> {
        let mut options = self.task.settings.options;
        options.relocation_model = module.relocation_model;
        if function.is_optimize_none() {
            options.level = Level::Fast;
        }
        // The baseline tier may keep values in the frame.
        if function.is_naked() {
            options.level = Level::Optimized;
        }
        options
    }

    /// Compiles the function `id` once, in the memory that there is.
    fn attempt(
        &mut self,
        module: &mut Module<'s>,
        id: GlobalId,
        may_be_observed: bool,
    ) -> Result<Compiled<'_>> {
        let Task {
            path,
            settings,
            wasm,
            observer,
            ..
        } = self.task;
        let global = &module.globals[id.index()];
        let name = global.name;
        self.choose_target(global, module.profile_of(global) | settings.profile)
            .with_context(|| format!("{path}: in `{}`", String::from_utf8_lossy(name)))?;
        let trace = |event: Event<'_>| print_phase(name, event);
        let mut options: Options<'_> = self.options_for(module, global);
        let optimizes = settings.optimizes && !global.is_optimize_none();
        if may_be_observed && self.is_traced(name) {
            options.observer = Some(&trace);
        } else if may_be_observed && let Some(observer) = *observer {
            options.observer = Some(observer);
        }

        let Self {
            workspace: Workspace { arena, output, .. },
            reader,
            target,
            statement_sizes,
            ..
        } = self;
        let target: &dyn Target = wasm.as_ref().map_or(&**target, |wasm| wasm);
        let failed = |error| describe(&error, path, Some(name));
        let mut arena = Arena::new(arena.bytes());
        let word = target.legality().word();
        let compares_in_line =
            options.level != Level::Fast && target.legality().allows_alignment(word, 1);
        reader.unaligned_bytes = if compares_in_line { word.bytes() } else { 0 };
        let has_assembler = settings.assembler != Assembler::None;
        let new_hooks = || {
            Hooks::new(
                self.task.architecture,
                target,
                has_assembler,
                statement_sizes,
            )
        };
        let mut hooks = new_hooks();
        let mut function = reader
            .read_with(module, id, &mut arena, as_user(&mut hooks))
            .map_err(failed)?;
        if let seed @ 1.. = settings.blinding_seed {
            function.set_blinding_key(u128::from(seed).to_le_bytes());
        }
        let is_single_threaded = wasm
            .as_ref()
            .is_some_and(|wasm| reader.has_atomics() && loses_atomics(wasm, &function));
        let output_bytes = output.len();
        let code = match generate(function, target, &options, optimizes, output) {
            Ok(code) => code,
            // The optimizer renumbers values, so the function as it was read must show the place.
            Err(error) if optimizes && error.value().is_some() => {
                let given = reader
                    .read_with(module, id, &mut arena, as_user(&mut new_hooks()))
                    .map_err(failed)?;
                options.observer = None;
                let mut scratch = output_memory(output_bytes)?;
                let located = dagling_targets::compile(given, target, &options, &mut scratch).err();
                let located = located.filter(|located| located.message() == error.message());
                return Err(failed(
                    reader.locate(located.unwrap_or(error.without_value())),
                ));
            }
            Err(error) => return Err(failed(reader.locate(error))),
        };

        let mut warnings = vec![];
        if diagnostics::refers_to_flagged(&code, reader) {
            // The code may only take the callee's address, or keep one call of several. To tell, a
            // copy is compiled in which each call can be recognized.
            let marked = reader
                .read_with_markers(module, id, &mut arena, as_user(&mut new_hooks()))
                .map_err(failed)?;
            options.observer = None;
            let mut scratch = output_memory(output_bytes)?;
            let marked = generate(marked, target, &options, optimizes, &mut scratch)
                .map_err(|error| failed(reader.locate(error)))?;
            warnings = diagnostics::check_calls(
                &marked,
                &module.globals[id.index()],
                module,
                reader,
                path,
            )?;
        }
        warnings.extend(diagnostics::check_frame(
            &code,
            &module.globals[id.index()],
            path,
        ));

        let has_trampolines = hooks.as_ref().is_some_and(|hooks| hooks.has_trampolines);
        let offsets: HashMap<_, _> = code.block_offsets().collect();
        Ok(Compiled {
            id,
            code,
            figures: FunctionFigures {
                name: String::from_utf8_lossy(name).into(),
                arena_peak: arena.peak(),
                text_instructions: reader.instruction_count(),
                statistics: code.statistics(),
                code_bytes: code.text().len(),
                frame_bytes: code.frame_size(),
            },
            labels: reader
                .labels()
                .iter()
                .map(|(label, block)| (*label, offsets.get(block).copied()))
                .collect(),
            descriptions: reader.descriptions().into(),
            handlers: reader.handlers().clone(),
            warnings,
            statements: hooks.map_or(vec![], |hooks| hooks.statements),
            needs: Needs {
                has_trampolines,
                ..Needs::of(target)
            },
            granule: target
                .primitives()
                .map_or(1, |steps| steps.conventions().granule),
            is_single_threaded,
        })
    }
}

fn as_user<'u>(hooks: &'u mut Option<Hooks<'_>>) -> Option<&'u mut dyn TargetHooks> {
    hooks.as_mut().map(|hooks| hooks as _)
}

/// Compiles `function`, after the optimizer if `optimizes`.
pub(crate) fn generate<'o>(
    mut function: Function<'_>,
    target: &dyn Target,
    options: &Options<'_>,
    optimizes: bool,
    output: &'o mut [u8],
) -> Result<Code<'o>, Error> {
    if optimizes {
        function = dagling_targets::optimize(function, target, options)?;
    }
    dagling_targets::compile(function, target, options, output)
}

fn print_phase(function: &[u8], event: Event<'_>) {
    if let Event::Pass = event {
        // A pass may run again, and then only the DAGs after its last heading count.
        _ = writeln!(std::io::stderr(), "--- {} pass", function.escape_ascii());
    }
    if let Event::Made(view) = event {
        _ = writeln!(
            std::io::stderr(),
            "--- {} {}\n{view}",
            function.escape_ascii(),
            view.name()
        );
    }
}

/// Whether `function` has atomic operations that `target` makes plain ones.
fn loses_atomics(target: &Wasm, function: &Function<'_>) -> bool {
    use Opcode::*;
    let mut body = (0..function.block_count() as u32).flat_map(|block| function.body(Block(block)));
    !target.has_feature("atomics")
        && body.any(|(_, inst)| {
            matches!(
                inst.opcode(),
                AtomicLoad | AtomicStore | AtomicRmw | CmpXchg | Fence
            )
        })
}
