//! Results that do not all fit in registers, and so come back through memory.

use super::{Call, Machine, Node, Selector};
use crate::baseline::Kind;
use crate::error::Result;
use crate::ir::{Access, Param, Value};
use crate::lower::calls::ResultsInMemory;
use crate::mir::VReg;
use crate::target::templates::Scalar;

/// Where one result lies, and how it is accessed.
struct Member {
    kind: Kind,
    /// The same with its padding, which makes it a power of two of bytes.
    padded: Kind,
    memory: Scalar,
    offset: u32,
    access: Access,
}

impl<'f, M: Machine> Selector<'f, '_, M> {
    /// Each of `results`, if one instruction moves it.
    fn members<'r>(
        &self,
        results: &'r [Param],
    ) -> impl Iterator<Item = Option<Member>> + use<'r, 'f, M> {
        let cx = self.cx;
        let mut layout = ResultsInMemory::default();
        results.iter().map(move |&result| {
            let (offset, alignment) = layout.next(cx.legality, result);
            let access = Access::aligned(alignment);
            let kind = cx.kind(result.ty())?;
            let padded = Kind {
                bits: kind.bits.next_power_of_two().max(8),
                ..kind
            };
            Some(Member {
                kind,
                padded,
                memory: cx.in_memory(padded, access)?,
                offset,
                access,
            })
        })
    }

    fn own_result_address(&self) -> Option<Node> {
        Some(Node::input(VReg(self.cx.result_address?.0), self.cx.word).kept())
    }

    /// The address to which the callee of `call` is to store its results. None if they are left to
    /// the fallback.
    pub fn result_area(&mut self, call: &Call<'_>) -> Result<Option<Node>> {
        let results = call.signature.results;
        if call.is_tail {
            return Ok(self.own_result_address());
        }
        if self.members(results).any(|member| member.is_none()) {
            return Ok(None);
        }
        let (size, alignment) = ResultsInMemory::slot(self.cx.legality, results);
        let (anchor, offset) = self.machine.temporary_area(size, alignment)?;
        Ok(Some(Node::address(self.cx.word, anchor, offset)))
    }

    /// Defines the results of `call` from its [area](Self::result_area).
    pub fn load_results(&mut self, call: &Call<'_>, area: Node) -> Result {
        for (position, member) in self.members(call.signature.results).flatten().enumerate() {
            let to = self.result(call, position);
            if to == VReg::NONE {
                continue;
            }
            let place = (area, member.offset);
            if member.padded == member.kind {
                self.load(place, member.kind, member.memory, member.access, to)?;
                continue;
            }
            let (vreg, dirty) = self.temporary(member.kind)?;
            self.load(place, member.padded, member.memory, member.access, vreg)?;
            self.clear_padding(dirty, to)?;
        }
        Ok(())
    }

    /// Stores `values` as the function's own results.
    pub fn store_results(&mut self, values: &[Value]) -> Result<bool> {
        let results = self.cx.function.signature().results;
        let address = self.own_result_address();
        let Some(address) =
            address.filter(|_| self.members(results).all(|member| member.is_some()))
        else {
            return Ok(false);
        };
        for (&value, member) in values.iter().zip(self.members(results).flatten()) {
            let leaf = self.scalar(value)?.kept();
            self.store((address, member.offset), leaf, member.memory, member.access)?;
        }
        Ok(true)
    }
}
