//! The optimizer: a few passes over the IR, for front ends that have no optimizer of their own.
//!
//! In a finished function nothing can move, since a value is its index and a block is a range. So
//! [`graph`] first threads the instructions of each block on a list. The passes edit those lists,
//! and [`layout`] then numbers what is left afresh. Blocks keep their numbers throughout.
//!
//! Each pass is linear: it visits an instruction a few times, and every search has a fixed budget.
//! None runs to a fixed point. [`PIPELINE`] instead repeats the cheap ones after those that give
//! them new work. The function is valid after every pass, so a test can stop after any.

mod alias;
mod copies;
mod dead_code;
mod dead_stores;
mod duplicate;
mod facts;
mod flow;
mod fold;
mod forward;
mod graph;
mod hoist;
mod induction;
mod layout;
mod loops;
mod notes;
mod propagate;
mod range;
mod scoped;
mod selects;
mod simplify;
mod slots;
mod thread;

use crate::arena::Region;
use crate::error::Result;
use crate::inspect::{Event, View};
use crate::ir::analysis::Cfg;
use crate::ir::{Error, Function, Phase};
use crate::options::Options;
use crate::support::INSPECTS;
use crate::target::Isa;
use Step::*;
use graph::Graph;

/// Any of dagling's targets, also as a [`Target`](crate::Target) or a
/// [`BaselineTarget`](crate::BaselineTarget) object. [`optimize`] takes one without linking either
/// tier.
pub trait OptimizerTarget {
    #[doc(hidden)]
    fn machine(&self) -> Machine;
}

/// All that the optimizer knows of a target.
#[derive(Clone, Copy)]
#[doc(hidden)]
pub struct Machine {
    /// The integer that is as wide as a pointer.
    word: crate::ir::Type,
    /// How many general and float registers there are to allocate.
    registers: [u32; 2],
    /// How many of those a call preserves.
    preserved: [u32; 2],
}

impl<T: Isa + ?Sized> OptimizerTarget for T {
    fn machine(&self) -> Machine {
        /// What a WebAssembly engine is taken to have, and to preserve.
        const UNSEEN_REGISTERS: [u32; 2] = [12, 4];
        let file = self.registers();
        let count = |set: crate::mir::RegSet, unseen: u32| {
            [0, 1].map(|bank| match file.classes {
                [] => unseen,
                _ => (set & file.allocatable).numbers(bank).count_ones(),
            })
        };
        Machine {
            word: self.legality().word(),
            registers: count(file.allocatable, UNSEEN_REGISTERS[0]),
            preserved: count(file.callee_saved, UNSEEN_REGISTERS[1]),
        }
    }
}

/// A pass is given the control flow as it finds it, and memory for its tables.
type Pass = fn(&mut Graph<'_, '_>, &Cfg<'_>, Region<'_>) -> Result;

#[derive(Clone, Copy)]
enum Step {
    Always(Pass),
    /// A pass that often finds nothing to do. It runs always too.
    Try(Pass),
    /// Runs only if something has changed since the latest `Try` began.
    Tidy(Pass),
}

const PIPELINE: &[Step] = &[
    Always(slots::promote),
    Always(propagate::run),
    Always(simplify::run),
    Always(dead_code::remove),
    Always(flow::straighten),
    // Those may have freed the slots whose addresses lay in other slots.
    Try(slots::promote),
    Tidy(simplify::run),
    Always(thread::run),
    Tidy(dead_code::remove),
    Tidy(flow::straighten),
    Tidy(thread::run),
    Try(selects::convert),
    Tidy(flow::straighten),
    Tidy(selects::convert),
    Try(loops::rotate),
    Tidy(flow::straighten),
    Always(hoist::run),
    Always(simplify::run),
    Always(dead_stores::remove),
    Always(dead_code::remove),
    Always(flow::straighten),
];

/// The most passes that [`optimize`] runs, for [`Options::pass_limit`]. Unstable.
#[doc(hidden)]
pub const PASS_COUNT: u8 = PIPELINE.len() as u8;

/// Improves `function` for `target`, in the arena that it was built in. Call it between
/// [`finish`](crate::Builder::finish) and either tier. A program that never does links none of it.
///
/// It turns stack slots into values, folds constants, removes repeated and dead work and the checks
/// that earlier ones decide, rotates loops and hoists what they do not change. A front end can help
/// by marking accesses as [`in_region`](crate::Access::in_region) or
/// [`read_only`](crate::Access::read_only).
///
/// Of the `options` it reads only the [fuel](Options::fuel), which this call and compiling share.
/// Blocks keep their numbers, but values do not. The result is only right for targets whose
/// pointers are as wide as this one's.
#[inline]
pub fn optimize<'a>(
    mut function: Function<'a>,
    target: &(impl OptimizerTarget + ?Sized),
    options: &Options<'_>,
) -> Result<Function<'a>, Error> {
    run(&mut function, target.machine(), options).map_err(|fault| fault.during(Phase::Optimize))?;
    Ok(function)
}

#[inline(never)]
fn run(function: &mut Function<'_>, machine: Machine, options: &Options<'_>) -> Result {
    let region = function.region;
    options.tell(Event::Made(View::Unoptimized(function)));
    options.end(Phase::Build, region);
    function.limit_fuel(options.fuel);

    let graph = &mut Graph::new(function, machine)?;
    let limit = options.pass_limit.filter(|_| INSPECTS);
    let mut steps = limit
        .and_then(|limit| PIPELINE.get(..limit.into()))
        .unwrap_or(PIPELINE);
    while !steps.is_empty() {
        steps = region.scratch(|scratch| run_while_edges_stay(graph, steps, scratch))?;
    }
    region.scratch(|scratch| layout::run(graph, options, scratch))?;

    let spent = options.fuel.unwrap_or(u64::MAX) - region.fuel().get();
    region.fuel().set(u64::MAX - spent);
    options.end(Phase::Optimize, region);
    Ok(())
}

/// Takes `steps` until one changes an edge, so that they can share the control-flow graph. Returns
/// those that are left.
fn run_while_edges_stay(
    graph: &mut Graph<'_, '_>,
    mut steps: &'static [Step],
    scratch: Region<'_>,
) -> Result<&'static [Step]> {
    let cfg = graph.control_flow(scratch)?;
    graph.has_changed_edges = false;
    while let [step, rest @ ..] = steps
        && !graph.has_changed_edges
    {
        steps = rest;
        let (Always(pass) | Try(pass) | Tidy(pass)) = step;
        match step {
            Try(_) => graph.has_changed = false,
            Tidy(_) if !graph.has_changed => continue,
            _ => {}
        }
        scratch.burn(graph.value_count() + cfg.edge_count())?;
        scratch.nested(|scratch| pass(graph, &cfg, scratch))?;
        graph.settle()?;
    }
    Ok(steps)
}
