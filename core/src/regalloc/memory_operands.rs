//! Leaves an operand in its spill slot or in the constant pool, if its instruction can read it there.
//!
//! That saves a load and a register. It does not pay if the value is soon read again.

use core::ops::Range;

use super::walk::Walk;
use crate::mir::{Header, Operand, VReg};

/// With no more free registers than this, a value that is loaded would soon be evicted again.
const SPARE: u32 = 3;

impl Walk<'_, '_, '_, '_> {
    /// Marks the last of `uses` as in memory, if that is possible and pays.
    #[inline(never)]
    pub fn leave_in_memory(&mut self, uses: Range<usize>) -> Option<()> {
        let takes_memory = self.settings.takes_memory?;
        let header = Header(self.function.words[self.position as usize]);
        let last = uses.end - 1;
        let mut chosen = last;
        let is_loaded = |index| self.places[self.operand(index).vreg().index()].is_some();
        if is_loaded(last) {
            // The result can overwrite the other source instead.
            let may_swap = header.has(Header::COMMUTES)
                && uses.len() == 2
                && !is_loaded(uses.start)
                && !self.survives(self.operand(last).vreg());
            may_swap.then_some(())?;
            chosen = uses.start;
        }
        let value = self.operand(chosen).vreg();
        let constant = self
            .function
            .is_constant(value)
            .then(|| Header(self.function.rematerialization(value)[0]));
        let is_also_read = |index| index != chosen && self.operand(index).vreg() == value;
        let pays = !header.has(Header::HAS_ADDRESS)
            && !self.operand(chosen).is_fixed()
            && takes_memory(header, self.class(value).bytes.into(), constant)
            && !uses.clone().any(is_also_read)
            && !self.deserves_register(value);
        pays.then(|| {
            self.function.words.swap(chosen, last);
            self.function.words[last] = Operand(self.function.words[last]).in_memory().0;
        })
    }

    /// Whether a register is free for `value`, and would serve again before the next call.
    fn deserves_register(&self, value: VReg) -> bool {
        let graph = &self.function.graph;
        let turn_end = graph
            .loop_of(self.block)
            .filter(|around| self.liveness[value].interval.start < graph.block(around.header).start)
            .map(|around| graph.block(around.end).start - 1);
        let next = self.liveness.next_use(value, self.position + 1);
        let horizon = self.liveness.next_call(self.position);
        next.into_iter().chain(turn_end).any(|next| next <= horizon)
            && self.class(value).fitting(self.available()).count_ones() > SPARE
    }
}
