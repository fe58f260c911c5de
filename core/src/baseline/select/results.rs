//! Results that do not all fit in registers, and so come back through memory.

use super::{Call, Machine, Selector};
use crate::baseline::{Kind, Leaf};
use crate::ir::{Access, Param, Value};
use crate::lower::calls::ResultsInMemory;
use crate::mir::VReg;

impl<M: Machine> Selector<'_, '_, M> {
    /// Where the next `result` lies, as its kind with the padding that makes it a power of two of
    /// bytes, its offset and its access.
    fn member(&self, layout: &mut ResultsInMemory, result: Param) -> (Kind, u32, Access) {
        let (offset, alignment) = layout.next(self.cx.legality, result);
        let mut kind = self.cx.kind_of(result);
        if kind.is_narrow() {
            kind = self.cx.int(kind.bits().next_power_of_two().max(8));
        }
        (kind, offset, Access::aligned(alignment))
    }

    /// Whether each of `results` is aligned enough to move a register at a time.
    fn are_aligned(&self, results: &[Param]) -> bool {
        let mut layout = ResultsInMemory::default();
        results.iter().all(|&result| {
            let (kind, _, access) = self.member(&mut layout, result);
            let part = if kind.is_split() { Kind::I32 } else { kind };
            self.cx.moves_at_once(part, access)
        })
    }

    fn own_result_address(&self) -> Leaf {
        let address = self.cx.result_address;
        address.map_or(Leaf::NONE, |address| {
            Leaf::register(VReg(address.0), self.cx.word).kept()
        })
    }

    /// The address to which the callee of `call` is to store its results. None if they are left to
    /// the fallback.
    pub fn result_area(&mut self, call: &Call<'_>) -> Leaf {
        let results = call.signature.results;
        if call.is_tail {
            return self.own_result_address();
        }
        if !self.are_aligned(results) {
            return Leaf::NONE;
        }
        let (size, alignment) = ResultsInMemory::slot(self.cx.legality, results);
        self.temporary_area(size, alignment)
    }

    /// Defines the results of `call` from its [area](Self::result_area).
    pub fn load_results(&mut self, call: &Call<'_>, area: Leaf) {
        let mut layout = ResultsInMemory::default();
        for (position, &result) in call.signature.results.iter().enumerate() {
            let (padded, offset, access) = self.member(&mut layout, result);
            let to = self.result(call, position);
            if !to.is_none() {
                let loaded = self.temporary(padded);
                self.load(loaded, (area, offset), access);
                self.accept(to, loaded);
            }
        }
    }

    /// Stores `values` as the function's own results. False if they are left to the fallback.
    pub fn store_results(&mut self, values: &[Value]) -> bool {
        let results = self.cx.function.signature().results;
        if !self.are_aligned(results) {
            return false;
        }
        let mut layout = ResultsInMemory::default();
        for (&value, &result) in values.iter().zip(results) {
            let (padded, offset, access) = self.member(&mut layout, result);
            let leaf = self.leaf(value).kept().seen_as(padded);
            self.store((self.own_result_address(), offset), leaf, access);
        }
        true
    }
}
