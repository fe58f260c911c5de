//! `memset.pattern`, as a loop.

use super::WRONG_ARGUMENTS;
use crate::function::body::Body;
use dagling_core::error::Result;
use dagling_core::ir::{Access, IntCondition, Opcode, Type, Value};

impl Body<'_, '_, '_> {
    /// Stores `pattern` `count` times, from `to` on.
    pub(super) fn fill_with_pattern(
        &mut self,
        to: Value,
        pattern: Value,
        count: Value,
        is_volatile: Value,
    ) -> Result {
        let ty = self.tables.arguments.get(1).ok_or(WRONG_ARGUMENTS)?.ty;
        let stride = self.module.types.layout(ty)?.size;
        let alignment = self.argument_alignment(0);
        let mut access = Access::aligned(alignment.min(1 << stride.trailing_zeros().min(30)));
        if self.immediate(is_volatile)? != 0 {
            access = access.volatile();
        }
        let word = self.word_type(Type::PTR);
        let count = self.resize(count, word, Opcode::ZExt);

        // The entry block may yet be displaced, so no phi here names the current block.
        let [before, again, after] = [(); 3].map(|()| self.builder.block());
        self.builder.jump(before);
        self.builder.switch_to(before);
        let is_empty = self.builder.icmp_imm(IntCondition::Eq, count, 0);
        self.builder.branch(is_empty, after, again);

        self.builder.switch_to(again);
        let place = self.builder.phi(self.builder.type_of(to));
        let left = self.builder.phi(word);
        self.builder.store(place, pattern, access);
        let next = self.add_bytes(place, stride as i64);
        let fewer = self.builder.add_imm(left, -1);
        let is_done = self.builder.icmp_imm(IntCondition::Eq, fewer, 0);
        self.builder.branch(is_done, after, again);
        self.builder
            .set_incoming(place, &[(before, to), (again, next)]);
        self.builder
            .set_incoming(left, &[(before, count), (again, fewer)]);
        self.continue_in(after);
        Ok(())
    }
}
