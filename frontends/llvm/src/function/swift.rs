//! `swifterror`. The text treats it as the address of a slot, which it only loads, stores and passes.
//!
//! Here the slot is a variable, so it stays in a register. A call passes the variable's value, and
//! has one more result, which is its new value.

use super::body::Body;
use super::locals::Local;
use dagling_core::error::Result;
use dagling_core::fault;
use dagling_core::ir::{Param, Purpose, Type, Value, Variable};

pub const ERROR: Param = Param::PTR.with_purpose(Purpose::Error);

impl Body<'_, '_, '_> {
    /// The slot of the function's own `swifterror` parameter, which arrives as `value`.
    #[cold]
    pub fn error_param(&mut self, value: Value) -> Result<Local> {
        let slot = self.new_local(Type::PTR, Type::PTR.into())?;
        self.error_slot = Self::local_variable(slot.value());
        self.error_slot
            .into_iter()
            .for_each(|variable| self.builder.set(variable, value));
        Ok(slot)
    }

    /// Has the call in the tables pass the value of the slot that is its argument at `position`, and
    /// adds a result after its `result_count` others. Returns the variable for that.
    #[cold]
    pub fn pass_error(&mut self, position: usize, result_count: usize) -> Result<Variable> {
        let argument = &mut self.tables.values[position];
        let slot = Self::local_variable(*argument).ok_or(fault!(
            Invalid,
            "a `swifterror` argument is no such slot or parameter"
        ))?;
        *argument = self.builder.get(slot);
        self.tables.params.insert(result_count, ERROR);
        Ok(slot)
    }
}
