//! Variables: names that can be assigned many times, which the builder turns into SSA values.
//!
//! While a function is being built, its edges are not all known, so the builder only records where
//! each variable is set and read. A read in a block that has not set the variable gives a
//! placeholder. When the function is finished, `ssa` binds each placeholder, and makes the phis
//! that this takes.

mod frontiers;
mod scopes;
mod ssa;
mod trivial_phis;

pub(super) use ssa::resolve;

use super::aliases::alias;
use super::{Block, Builder, Type, Value, Variable};
use crate::arena::{List, Region};
use crate::error::Result;
use crate::{ensure, fault, index_type};

index_type! {
    /// A position among the occurrences of all variables. They are numbered in the order in which
    /// they were built.
    OccurrenceId
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// The value is a placeholder for what the variable holds there.
    Read,
    /// The value is what the variable holds from there on.
    Set,
    /// Several definitions meet at the start of the block. The value is a phi, once something reads
    /// it.
    Merge,
}

/// A read or an assignment of a variable. A run of assignments in one block is recorded only once,
/// as the last of them.
#[derive(Clone, Copy)]
struct Occurrence {
    kind: Kind,
    block: Block,
    value: Value,
    /// The occurrence of the same variable before this one.
    previous: OccurrenceId,
}

#[derive(Clone, Copy)]
struct VariableData {
    ty: Type,
    latest: OccurrenceId,
}

pub(super) struct Variables<'a> {
    declared: List<'a, VariableData>,
    occurrences: List<'a, Occurrence>,
    /// How many of the occurrences are reads.
    placeholders: usize,
}

impl<'a> Variables<'a> {
    pub(super) fn new(region: Region<'a>) -> Self {
        Self {
            declared: List::new(region),
            occurrences: List::new(region),
            placeholders: 0,
        }
    }

    fn type_of(&self, variable: Variable) -> Result<Type> {
        let data = self.declared.get(variable.index());
        data.map(|data| data.ty)
            .ok_or(fault!(Invalid, "a variable is not of this function"))
    }

    /// The latest occurrence of `variable`, if that is in `block`.
    fn latest_in(&mut self, variable: Variable, block: Block) -> Option<&mut Occurrence> {
        let latest = self.declared[variable.index()].latest;
        self.occurrences
            .get_mut(latest.index())
            .filter(|occurrence| occurrence.block == block)
    }

    fn record(&mut self, variable: Variable, kind: Kind, block: Block, value: Value) -> Result {
        let latest = &mut self.declared[variable.index()].latest;
        *latest = OccurrenceId(self.occurrences.push(Occurrence {
            kind,
            block,
            value,
            previous: *latest,
        })?);
        Ok(())
    }
}

/// Variables.
impl Builder<'_> {
    /// A new variable of `ty`. Until it is [`set`](Self::set), its value is undefined.
    pub fn variable(&mut self, ty: Type) -> Variable {
        self.attempt(Variable::NONE, |builder| {
            ensure!(ty != Type::VOID, Invalid, "a variable is void");
            builder
                .variables
                .declared
                .push(VariableData {
                    ty,
                    latest: OccurrenceId::NONE,
                })
                .map(Variable)
        })
    }

    /// The value that `variable` was last set to, on whichever path leads here.
    pub fn get(&mut self, variable: Variable) -> Value {
        self.attempt(Value::NONE, |builder| {
            let block = builder.open_block()?;
            let ty = builder.variables.type_of(variable)?;
            if let Some(latest) = builder.variables.latest_in(variable, block) {
                return Ok(latest.value);
            }
            let placeholder = builder.function.push(alias(ty, Value::NONE))?;
            builder.has_aliases = true;
            builder.variables.placeholders += 1;
            builder
                .variables
                .record(variable, Kind::Read, block, placeholder)?;
            Ok(placeholder)
        })
    }

    /// Gives `variable` a new value from here on.
    pub fn set(&mut self, variable: Variable, value: Value) {
        self.attempt((), |builder| {
            let ty = builder.variables.type_of(variable)?;
            ensure!(
                builder.type_of(value) == ty,
                Invalid,
                "a variable is set to a value of another type"
            );
            let block = builder.open_block()?;
            match builder.variables.latest_in(variable, block) {
                Some(latest) if latest.kind == Kind::Set => latest.value = value,
                _ => builder
                    .variables
                    .record(variable, Kind::Set, block, value)?,
            }
            Ok(())
        });
    }
}
