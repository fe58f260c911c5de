//! `llvm.experimental.stackmap` and `llvm.experimental.patchpoint`.

use super::body::Body;
use super::calls::Argument;
use crate::attributes::ParamAttributes;
use crate::conventions::UsableConvention;
use crate::types::Ty;
use dagling_core::error::{Fault, Result};
use dagling_core::fault;
use dagling_core::ir::Type;

const WRONG_ARGUMENTS: Fault = fault!(
    Invalid,
    "a stack map or a patchpoint lacks a constant id, size or count of arguments that fits it"
);

impl Body<'_, '_, '_> {
    /// Appends the site whose arguments have been read, and adds its result to `tables.values`.
    #[cold]
    pub fn site(
        &mut self,
        is_patchpoint: bool,
        result: Ty,
        convention: UsableConvention,
    ) -> Result {
        let tables = &mut *self.tables;
        let types = &mut self.module.types;
        let number = |position: usize, ty: Type| {
            let is_typed = tables
                .arguments
                .get(position)
                .is_some_and(|argument| argument.ty == ty.into());
            let value = tables.values.get(position).filter(|_| is_typed);
            value
                .and_then(|&value| self.builder.function().small_constant(value))
                .ok_or(WRONG_ARGUMENTS)
        };
        let id = number(0, Type::I64)?;
        let bytes = number(1, Type::I32)? as u32;
        if !is_patchpoint {
            self.builder
                .site(id, bytes, None, [&[], &tables.values[2..]]);
            return Ok(());
        }
        let count = number(3, Type::I32)? as usize;
        tables.params.clear();
        tables.flatten_param(types, result, ParamAttributes::default())?;
        let result_count = tables.params.len();
        for position in (4..).take(count) {
            let Argument { ty, attributes, .. } =
                *tables.arguments.get(position).ok_or(WRONG_ARGUMENTS)?;
            tables.flatten_param(types, ty, attributes)?;
        }
        let (results, params) = tables.params.split_at(result_count);
        let (arguments, live) = tables.values[4..]
            .split_at_checked(params.len())
            .ok_or(WRONG_ARGUMENTS)?;
        let call = Some((
            tables.values[2],
            &convention.signature(params, results, None),
        ));
        let value = self.builder.site(id, bytes, call, [arguments, live]);
        tables.values.extend((result_count > 0).then_some(value));
        Ok(())
    }
}
