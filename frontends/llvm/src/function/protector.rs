//! Tells stack protectors which slots are arrays, by LLVM's rules.

use super::body::Body;
use crate::types::Layout;
use dagling_core::ir::{SlotRisk, StackProtector, Value};

const USUAL_LARGE_ARRAY_BYTES: u32 = 8;

impl Body<'_, '_, '_> {
    /// Records the risk of `slot`, which holds `count` values with `layout`.
    pub fn note_arrays(&mut self, slot: Value, layout: &Layout, count: u64) {
        let attributes = &self.header.attributes;
        let large = u64::from(
            attributes
                .large_array_bytes
                .unwrap_or(USUAL_LARGE_ARRAY_BYTES),
        );
        let counts_all = attributes.stack_protector >= StackProtector::Strong;
        let length = match attributes.stack_protector {
            StackProtector::Never => None,
            // LLVM compares the count itself, and not the bytes.
            _ if count != 1 => Some(count),
            _ if counts_all => layout.arrays.largest.map(u64::from),
            _ => layout.arrays.largest_of_bytes.map(u64::from),
        };
        match length {
            Some(length) if length >= large => self.builder.set_risk(slot, SlotRisk::LargeArray),
            Some(_) if counts_all => self.builder.set_risk(slot, SlotRisk::SmallArray),
            _ => {}
        }
    }
}
