//! Which instructions must run even if nothing reads their results.

use crate::ir::{Function, Inst, Opcode};

impl Function<'_> {
    /// Whether `inst` has an effect, or may raise a float exception that the function can see.
    #[inline]
    pub(crate) fn must_run(&self, inst: &Inst) -> bool {
        inst.has_effect() || self.attributes.strict_floats && self.is_on_floats(inst)
    }

    #[cold]
    fn is_on_floats(&self, inst: &Inst) -> bool {
        let is_float = |&operand| inst.ty().is_float() || self.type_of(operand).is_float();
        inst.opcode() != Opcode::Result && self.operands(inst).iter().any(is_float)
    }
}
