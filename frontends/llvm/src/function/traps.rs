//! Traps that `"trap-func-name"` turns into calls.

use super::body::Body;
use dagling_core::error::Result;
use dagling_core::fault;
use dagling_core::ir::{Param, Signature, Type};

impl<'s> Body<'_, 's, '_> {
    /// Calls `handler` with the arguments that have been read: none, or the number of a check.
    pub fn call_trap_handler(&mut self, handler: &'s [u8]) -> Result {
        let id = self.module.with_symbol(handler);
        let id = id.ok_or(fault!(
            Unsupported,
            "a trap's handler is neither declared nor named in an attribute group"
        ))?;
        let callee = self.global_address(id, 0);
        let check = [Param::new(Type::I8).zero_extended()];
        let params = if self.tables.values.is_empty() {
            &[]
        } else {
            &check[..]
        };
        self.builder
            .call(callee, &Signature::new(params, &[]), &self.tables.values);
        Ok(())
    }
}
