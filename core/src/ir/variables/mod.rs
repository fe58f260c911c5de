//! Variables: names that can be assigned many times, which the builder turns into SSA values.
//!
//! While a function is being built, its edges are not all known, so the builder only records where
//! each variable is set and read. A read in a block that has not set the variable gives a *read
//! handle*: a value that names the record, and takes no room among the instructions. When the
//! function is finished, each read is bound to the definition that reaches it, through new phis
//! where several do, and each use of a handle is replaced.
//!
//! There are two ways to bind reads, which make the same phis. `dense` is quick, and serves while
//! its work stays linear. `sparse` takes whatever that declines.

mod dense;
mod frontiers;
mod scopes;
mod sparse;
mod trivial_phis;

use core::hint::select_unpredictable;
use core::ops::Range;

use super::aliases::{self, end_of_chain};
use super::analysis::{Cfg, Dominators};
use super::{Block, Builder, Edge, Function, Inst, Merge, Size, Type, Value, Variable};
use crate::arena::{List, Region};
use crate::error::{Fault, Result};
use crate::support::max;
use crate::{ensure, fault, index_type};

/// The most variables, and the most occurrences. A read handle is this plus the position of its
/// occurrence, which is past every instruction and below every inline value.
const LIMIT: u32 = 1 << 30;
const TOO_MANY: Fault = fault!(
    Limit,
    "the function passes the limit of 1,073,741,824 variables, or uses of them"
);

index_type! {
    /// A position among the occurrences of all variables. They are numbered in the order in which
    /// they were built.
    OccurrenceId
}

impl OccurrenceId {
    /// The occurrence that `value` names if it is a read handle, and otherwise none that exists.
    #[inline]
    fn of_handle(value: Value) -> Self {
        Self(value.0.wrapping_sub(LIMIT))
    }

    #[inline]
    fn handle(self) -> Value {
        Value(self.0 + LIMIT)
    }
}

/// A read or an assignment of a variable.
#[derive(Clone, Copy)]
struct Occurrence {
    /// Twice the variable's number, plus one for a read.
    head: u32,
    /// What the variable holds from there on. Until a read is bound, that is its own handle.
    value: Value,
}

impl Occurrence {
    #[inline]
    fn variable(self) -> Variable {
        Variable(self.head >> 1)
    }

    #[inline]
    fn is_read(self) -> bool {
        self.head & 1 != 0
    }
}

/// The occurrences of one stay in a block. For each variable it has at most one read, and after
/// that at most one assignment: the last. Only a block that was left empty can have several runs.
#[derive(Clone, Copy)]
struct Run {
    block: Block,
    first: OccurrenceId,
}

#[derive(Clone, Copy)]
struct VariableData {
    ty: Type,
    latest: OccurrenceId,
    /// What it holds before it is set, once something needs that.
    undefined: Value,
}

type Resolve =
    fn(&mut Variables<'_>, &mut Function<'_>, &Cfg<'_>, &Dominators<'_>, Region<'_>) -> Result;

pub(crate) struct Variables<'a> {
    declared: List<'a, VariableData>,
    occurrences: List<'a, Occurrence>,
    runs: List<'a, Run>,
    /// Where the run of the current block starts.
    first_local: OccurrenceId,
    /// Set by the first read, so that a program that makes none does not link it.
    pub(crate) resolve: Option<Resolve>,
    /// Some variable is set to a read handle.
    has_copies: bool,
}

/// Recording.
impl<'a> Variables<'a> {
    pub(crate) fn new(region: Region<'a>) -> Self {
        Self {
            declared: List::new(region),
            occurrences: List::new(region),
            runs: List::new(region),
            first_local: OccurrenceId(0),
            resolve: None,
            has_copies: false,
        }
    }

    #[inline]
    pub(crate) fn start_block(&mut self) {
        self.first_local = OccurrenceId(self.occurrences.len() as u32);
    }

    #[inline(always)]
    pub(crate) fn declare(&mut self, ty: Type) -> Result<Variable> {
        if self.declared.len() >= LIMIT as usize {
            return Err(TOO_MANY);
        }
        let data = VariableData {
            ty,
            latest: OccurrenceId::NONE,
            undefined: Value::NONE,
        };
        self.declared.push(data).map(Variable)
    }

    /// What `variable` holds, if the current block has read or set it.
    #[inline(always)]
    pub(crate) fn in_block(&mut self, variable: Variable) -> Option<Value> {
        let latest = self.declared.get(variable.index())?.latest;
        self.local(latest).map(|latest| latest.value)
    }

    /// What `variable` holds at this point of the current `block`: a value, or a read handle.
    #[inline(always)]
    pub(crate) fn get(&mut self, variable: Variable, block: Block) -> Result<Value> {
        let latest = self.data(variable)?.latest;
        if let Some(latest) = self.local(latest) {
            return Ok(latest.value);
        }
        self.resolve = Some(resolve);
        self.record(variable, block, None)
    }

    /// Gives the declared `variable` a new value, at this point of the current `block`.
    #[inline(always)]
    pub(crate) fn set(&mut self, variable: Variable, block: Block, value: Value) -> Result {
        self.has_copies |= OccurrenceId::of_handle(value).0 < LIMIT;
        match self.local(self.data(variable)?.latest) {
            Some(latest) if !latest.is_read() => latest.value = value,
            _ => _ = self.record(variable, block, Some(value))?,
        }
        Ok(())
    }

    /// Whether `value` is the handle of a read that came before the current block.
    #[inline]
    pub(super) fn is_earlier_read(&self, value: Value) -> bool {
        OccurrenceId::of_handle(value) < self.first_local
    }

    /// The type of `value`, if it is a read handle.
    #[cfg_attr(feature = "speed", inline(always))]
    pub(super) fn type_of_read(&self, value: Value) -> Option<Type> {
        let read = self.read(value)?;
        self.declared
            .get(read.variable().index())
            .map(|data| data.ty)
    }

    #[cfg_attr(feature = "speed", inline(always))]
    fn read(&self, handle: Value) -> Option<&Occurrence> {
        let occurrence = self
            .occurrences
            .get(OccurrenceId::of_handle(handle).index());
        occurrence.filter(|occurrence| occurrence.is_read())
    }

    #[inline]
    fn data(&self, variable: Variable) -> Result<VariableData> {
        let data = self.declared.get(variable.index()).copied();
        data.ok_or(fault!(Invalid, "a variable is not of this function"))
    }

    /// The occurrence `id`, if it is in the current block.
    #[inline]
    fn local(&mut self, id: OccurrenceId) -> Option<&mut Occurrence> {
        if id < self.first_local {
            return None;
        }
        self.occurrences.get_mut(id.index())
    }

    /// Records that `variable` is set to `value`, or without one that it is read. Returns what it
    /// then holds.
    #[cfg_attr(feature = "speed", inline(always))]
    fn record(&mut self, variable: Variable, block: Block, value: Option<Value>) -> Result<Value> {
        let id = OccurrenceId(self.occurrences.len() as u32);
        if id.0 >= LIMIT {
            return Err(TOO_MANY);
        }
        if id == self.first_local {
            self.runs.push(Run { block, first: id })?;
        }
        let head = variable.0 << 1 | u32::from(value.is_none());
        let value = value.unwrap_or(id.handle());
        self.declared[variable.index()].latest = id;
        self.occurrences.push(Occurrence { head, value })?;
        Ok(value)
    }
}

/// Replaces every read handle in `function`, and makes the phis that this takes.
fn resolve(
    variables: &mut Variables<'_>,
    function: &mut Function<'_>,
    cfg: &Cfg<'_>,
    dominators: &Dominators<'_>,
    region: Region<'_>,
) -> Result {
    let first_new = function.value_count() as u32;
    region.burn(variables.declared.len() + variables.occurrences.len())?;
    let mut binder = Binder {
        function,
        variables,
        cfg,
        dominators,
    };
    let first_left = region.nested(|scratch| dense::bind(&mut binder, scratch))?;
    if first_left.index() < binder.variables.declared.len() {
        region.nested(|scratch| sparse::bind(&mut binder, first_left, scratch))?;
    }
    // Otherwise each read is already bound to a value that is no handle.
    if variables.has_copies || cfg.order.len() < function.block_count() {
        variables.shorten_chains(function)?;
    }
    let last = variables.occurrences.len().saturating_sub(1);
    function.replace_values(|value| {
        // Without a branch, which would often be mispredicted.
        let position = OccurrenceId::of_handle(value).index();
        let bound = variables.occurrences[position.min(last)].value;
        select_unpredictable(position <= last, bound, value)
    });
    if trivial_phis::remove(function, first_new..function.value_count() as u32)? {
        region.nested(|scratch| aliases::remove_all(function, scratch))?;
    }
    Ok(())
}

/// Resolving.
impl Variables<'_> {
    /// The block of the run at `position`, and the positions of its occurrences.
    #[inline]
    fn run(&self, position: usize) -> Option<(Block, Range<usize>)> {
        let run = self.runs.get(position)?;
        let next = self.runs.get(position + 1);
        let end = next.map_or(self.occurrences.len(), |next| next.first.index());
        Some((run.block, run.first.index()..end))
    }

    /// Gives the occurrence `id` its value.
    #[inline]
    fn bind(&mut self, id: OccurrenceId, value: Value) -> Result {
        ensure!(
            value != id.handle(),
            Invalid,
            "a variable is set to a read of it that comes later"
        );
        self.occurrences[id.index()].value = value;
        Ok(())
    }

    /// What `variable` holds before it is set.
    #[cold]
    fn undefined(&mut self, variable: Variable, function: &mut Function<'_>) -> Result<Value> {
        let data = &mut self.declared[variable.index()];
        if data.undefined == Value::NONE {
            data.undefined = function.push(Inst::undefined(data.ty))?;
        }
        Ok(data.undefined)
    }

    fn shorten_chains(&mut self, function: &mut Function<'_>) -> Result {
        for position in 0..self.occurrences.len() {
            let occurrence = self.occurrences[position];
            if self.read(occurrence.value).is_some() && occurrence.is_read() {
                self.shorten_chain(OccurrenceId(position as u32).handle(), function)?;
            }
        }
        Ok(())
    }

    /// Binds each read on the way from `start` to what they all stand for. On a cycle that is
    /// undefined, as it is for a read that nothing has bound.
    fn shorten_chain(&mut self, start: Value, function: &mut Function<'_>) -> Result {
        let mut end = end_of_chain(start, |value| self.read(value).map(|read| read.value));
        if let Some(read) = self.read(end) {
            end = self.undefined(read.variable(), function)?;
        }
        let mut handle = start;
        while let Some(&Occurrence { value: next, .. }) = self.read(handle) {
            self.bind(OccurrenceId::of_handle(handle), end)?;
            handle = next;
        }
        Ok(())
    }

    /// The most bytes that the records of a function of `size` take, and the most that resolving
    /// them adds.
    pub(super) const fn most_bytes(size: Size) -> (u64, u64) {
        if size.variables == 0 {
            return (0, 0);
        }
        let occurrences = size.most_occurrences();
        let records = List::<VariableData>::most_bytes(size.variables as u64)
            + List::<Occurrence>::most_bytes(occurrences)
            + List::<Run>::most_bytes(size.blocks as u64);
        (
            records,
            max(dense::most_bytes(size), sparse::most_bytes(size)),
        )
    }
}

/// What both ways of binding reads work on.
struct Binder<'b, 'f, 'v> {
    function: &'b mut Function<'f>,
    variables: &'b mut Variables<'v>,
    cfg: &'b Cfg<'b>,
    dominators: &'b Dominators<'b>,
}

impl Binder<'_, '_, '_> {
    /// A phi of `block` for `variable`, whose input from each predecessor is yet to be given. It is
    /// not yet on the block's list.
    #[cfg_attr(feature = "speed", inline(always))]
    fn add_phi(&mut self, block: Block, variable: Variable) -> Result<Value> {
        let ty = self.variables.declared[variable.index()].ty;
        let predecessors = self.cfg.predecessors(block);
        self.function.region.burn(predecessors.len())?;
        let incoming = self.function.edges.filled(predecessors.len(), Edge::NONE)?;
        let edges = &mut self.function.edges[incoming];
        for (edge, &predecessor) in edges.iter_mut().zip(predecessors) {
            edge.block = predecessor;
        }
        Edge::sort(edges);
        let next = Value::NONE;
        self.function.push(Inst::phi(
            ty,
            Merge {
                incoming,
                next,
                block,
            },
        ))
    }
}

/// Variables.
impl Builder<'_> {
    /// A new variable of `ty`. Until it is [`set`](Self::set), its value is undefined.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn variable(&mut self, ty: Type) -> Variable {
        self.attempt(Variable::NONE, |builder| {
            ensure!(ty != Type::VOID, Invalid, "a variable is void");
            builder.variables.declare(ty)
        })
    }

    /// The value that `variable` was last set to, on whichever path leads here.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn get(&mut self, variable: Variable) -> Value {
        self.attempt(Value::NONE, |builder| {
            let block = builder.open_block()?;
            builder.variables.get(variable, block)
        })
    }

    /// Gives `variable` a new value from here on.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn set(&mut self, variable: Variable, value: Value) {
        self.attempt((), |builder| {
            let ty = builder.variables.data(variable)?.ty;
            let operand = builder.examine(value);
            ensure!(
                operand.ty == ty,
                Invalid,
                "a variable is set to a value of another type"
            );
            let block = builder.open_block()?;
            if !operand.is_available {
                builder.doubts.include_everything();
            }
            builder.variables.set(variable, block, value)
        });
    }
}
