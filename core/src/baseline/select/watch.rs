//! Tells an observer and the debug tables which instruction the pass has reached.

use core::ops::Range;

use super::{Machine, Selector};

use crate::inspect::Event;

impl<M: Machine> Selector<'_, '_, M> {
    /// The code for the block's instruction at `index` comes next. Past the last is the terminator.
    #[cold]
    pub(super) fn watch(&mut self, index: u32) {
        self.announce(index..self.data.end.min(index + 1), index == self.data.end);
        let reached = self.machine.reach(index);
        self.machine.keep(reached);
    }

    /// Tells an observer that the pass turns to `values`, and to the terminator if it `ends`.
    #[inline]
    pub(super) fn announce(&self, values: Range<u32>, ends: bool) {
        self.cx.options.tell(Event::Selecting {
            block: self.block,
            values,
            ends,
            written: 0,
        });
    }
}
