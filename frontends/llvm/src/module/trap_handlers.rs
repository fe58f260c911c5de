//! Declares the functions that `"trap-func-name"` names, which a text need not declare itself.

use crate::conventions::NamedConvention;
use bumpalo::collections::Vec;

use super::Module;
use crate::attributes::{FunctionAttributes, ParamAttributes};
use crate::globals::Header;
use crate::types::Ty;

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
                convention: NamedConvention::C,
                attributes: FunctionAttributes::default(),
                personality: None,
                start: 0,
                body: 0..0,
            });
            self.named_or_declared(name, Some(header));
        }
    }
}
