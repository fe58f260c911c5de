//! Lets calls with one signature share its record, since most functions repeat a few.

use crate::error::Result;
use crate::ir::{Function, Signature, TailCall};
use crate::support::{UNWINDS, mix};

const SLOT_BITS: u32 = 5;

/// For each hash of a signature, the latest call site that had it. A slot is only a guess, which is
/// checked before it is used.
#[derive(Default)]
pub(super) struct RecentCalls([u16; 1 << SLOT_BITS]);

impl RecentCalls {
    /// The position of a call site with this signature.
    pub fn find_or_add(
        &mut self,
        function: &mut Function<'_>,
        signature: &Signature<'_>,
        tail: TailCall,
    ) -> Result<u32> {
        let mut hash = tail as u32;
        for params in [signature.results, signature.params] {
            hash = params
                .iter()
                .fold(hash + 1, |hash, param| mix(hash, param.ty().raw()) >> 1);
        }
        let slot = &mut self.0[(mix(hash, 0) >> (32 - SLOT_BITS)) as usize];
        let is_same = function.calls.get(usize::from(*slot)).is_some_and(|site| {
            let is_own = site.throws || UNWINDS && site.is_invoked;
            site.tail == tail && !is_own && function.signature_of(site) == *signature
        });
        if is_same {
            return Ok(u32::from(*slot));
        }
        let site = function.add_signature(signature, tail)?;
        let position = function.calls.push(site)?;
        *slot = position as u16;
        Ok(position)
    }
}
