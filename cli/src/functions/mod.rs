//! Compiles the functions of a module, on one thread or on several.
//!
//! The output must not depend on the number of threads. So threads only take functions from a queue
//! and compile them, and the results are handed on afterwards in the order of the text. The error
//! that is reported is always that of the first function that fails.

mod diagnostics;
mod task;
mod worker;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use anyhow::{Result, anyhow};
use dagling_llvm::{Bump, GlobalId, Module};
pub use task::Task;
use worker::Worker;
pub(crate) use worker::generate;

use crate::compiled::{Compiled, FunctionFigures};
use crate::memory::most_threads;
use crate::program::Program;

impl Task<'_> {
    /// Compiles each function of the module that `owner` holds, and hands it to `place`.
    pub fn run<'s, O: AsMut<Module<'s>>>(
        &self,
        owner: &mut O,
        bump: &'s Bump,
        mut place: impl FnMut(&mut O, Compiled<'_>) -> Result<()>,
    ) -> Result<()> {
        let functions = owner.as_mut().defined_functions();
        let threads = self.threads_for(functions.len());
        let mut worker = Worker::new(self, owner.as_mut(), bump)?;
        if threads <= 1 {
            return functions
                .into_iter()
                .try_for_each(|id| worker.compile(owner, id, &mut place)?);
        }

        let queue = &Queue {
            functions,
            next: AtomicUsize::new(0),
        };
        let mut stores: Vec<_> = (1..threads).map(|_| Bump::new()).collect();
        let mut outcomes = thread::scope(|scope| {
            // A thread that cannot start, or cannot get its memory, leaves its work to the others.
            let helpers: Vec<_> = (stores.iter_mut())
                .filter_map(|store| {
                    thread::Builder::new()
                        .spawn_scoped(scope, move || self.help(queue, store))
                        .ok()
                })
                .collect();
            let mut outcomes = queue.drain(worker, owner, bump);
            for helper in helpers {
                outcomes.extend(
                    helper
                        .join()
                        .map_err(|_| anyhow!("internal error in a thread"))?
                        .unwrap_or_default(),
                );
            }
            anyhow::Ok(outcomes)
        })?;
        outcomes.sort_by_key(|&(id, _)| id);
        outcomes
            .into_iter()
            .try_for_each(|(_, compiled)| place(owner, compiled?))
    }

    /// Compiles one function, and drops its code.
    pub fn run_one<'s>(
        &self,
        program: &mut Program<'s>,
        bump: &'s Bump,
        id: GlobalId,
    ) -> Result<FunctionFigures> {
        Worker::new(self, &mut program.module, bump)?
            .compile(program, id, |_, compiled| compiled.figures)
    }

    /// What compiles a function again, given the size of each statement of its inline assembly.
    pub fn recompiler<'s, O: AsMut<Module<'s>>>(
        &self,
        owner: &mut O,
        bump: &'s Bump,
    ) -> Result<impl FnMut(&mut O, GlobalId, &[u32]) -> Result<Compiled<'s>> + use<'_, 's, O>> {
        let mut worker = Worker::new(self, owner.as_mut(), bump)?;
        Ok(move |owner: &mut O, id, sizes: &[u32]| {
            worker.statement_sizes = sizes.into();
            worker.compile(owner, id, |_, compiled| compiled.kept_in(bump))
        })
    }

    /// What keeps each function from being compiled, in the order of the text.
    pub fn problems<'s>(
        &self,
        program: &mut Program<'s>,
        bump: &'s Bump,
    ) -> Result<Vec<anyhow::Error>> {
        let mut worker = Worker::new(self, &mut program.module, bump)?;
        let functions = program.module.defined_functions().into_iter();
        Ok(functions
            .flat_map(|id| worker.problems(program, id))
            .collect())
    }

    fn threads_for(&self, functions: usize) -> usize {
        // Traces from several threads would be mixed.
        if self.settings.trace.is_some() {
            1
        } else {
            self.settings.threads.min(functions).min(most_threads())
        }
    }

    /// The work of each further thread. Reading a body adds to its module, so it reads a module of
    /// its own.
    fn help<'c>(&self, queue: &Queue, store: &'c mut Bump) -> Result<Outcomes<'c>> {
        let bump = Bump::new();
        let mut program = Program::read(self.source, self.path, self.settings, &bump)?;
        let worker = Worker::new(self, &mut program.module, &bump)?;
        Ok(queue.drain(worker, &mut program, store))
    }
}

type Outcomes<'c> = Vec<(GlobalId, Result<Compiled<'c>>)>;

struct Queue {
    functions: Vec<GlobalId>,
    next: AtomicUsize,
}

impl Queue {
    /// Compiles functions until none is left, and keeps their code in `store`.
    fn drain<'s, 'c>(
        &self,
        mut worker: Worker<'_, 's>,
        owner: &mut impl AsMut<Module<'s>>,
        store: &'c Bump,
    ) -> Outcomes<'c> {
        let mut outcomes = vec![];
        while let Some(&id) = self
            .functions
            .get(self.next.fetch_add(1, Ordering::Relaxed))
        {
            let outcome = worker.compile(owner, id, |_, compiled| compiled.kept_in(store));
            // Every earlier function is taken already, so stopping here cannot hide an earlier
            // failure.
            if outcome.is_err() {
                self.next.store(self.functions.len(), Ordering::Relaxed);
            }
            outcomes.push((id, outcome));
        }
        outcomes
    }
}
