//! Traps that `"trap-func-name"` turns into calls.

use super::attributes::{FunctionAttributes, ParamAttributes};
use super::body::Body;
use super::globals::Header;
use super::types::Ty;
use super::{Module, Vec};
use crate::error::Result;
use crate::fault;
use crate::ir::{Convention, Param, Signature, Type};

impl Module<'_> {
    /// Declares the handlers that attribute groups name, and that the text does not.
    pub(super) fn declare_trap_handlers(&mut self) {
        let named = self.groups.values().filter_map(|group| group.trap_handler);
        for name in Vec::from_iter_in(named, self.bump) {
            // As for C's `void handler()`, its calls decide what it takes.
            let header = self.bump.alloc(Header {
                result: Ty::VOID,
                result_attributes: ParamAttributes::default(),
                params: &[],
                is_variadic: true,
                convention: Ok(Convention::C),
                attributes: FunctionAttributes::default(),
                start: 0,
                body: 0..0,
            });
            self.named_or_declared(name, Some(header));
        }
    }
}

impl<'s> Body<'_, 's, '_> {
    /// Calls `handler` with the arguments that have been read: none, or the number of a check.
    pub fn call_trap_handler(&mut self, handler: &'s [u8]) -> Result {
        let id = self.module.with_symbol(handler);
        let id =
            id.ok_or(fault!(Unsupported, "a trap's handler is neither declared nor named in an attribute group"))?;
        let callee = self.global_address(id, 0);
        let check = [Param::new(Type::I8).zero_extended()];
        let params = if self.tables.values.is_empty() { &[] } else { &check[..] };
        self.builder.call(callee, &Signature::new(params, &[]), &self.tables.values);
        Ok(())
    }
}
