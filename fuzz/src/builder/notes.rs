//! Calls the builder by its rules: debug information and stack maps. They take no choices, so the
//! rest stays the same.

use dagling_targets::support::mix;
use dagling_targets::{Param, Signature, Type};

use super::caller::{Caller, symbol};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Notes {
    None,
    Debug,
    DebugAndSites,
}

impl Caller<'_, '_> {
    pub fn annotate(&mut self) {
        if self.notes == Notes::None {
            return;
        }
        let noise = mix(mix(1, self.history.len() as u32), self.values.len() as u32) >> 8;
        self.b.attributes().unwind_rules = true;
        self.b
            .set_source(Some(noise % 7).filter(|&source| source > 0));
        let pick = self.values.len().saturating_sub(1 + noise as usize % 3);
        self.b
            .describe_value(noise % 5, self.values.get(pick).copied());
        if self.notes == Notes::Debug || !noise.is_multiple_of(4) {
            return;
        }
        let is_simple = |ty| {
            matches!(
                ty,
                Type::I1 | Type::I8 | Type::I16 | Type::I32 | Type::I64 | Type::F64 | Type::PTR
            )
        };
        let live: Vec<_> = self
            .values
            .iter()
            .copied()
            .filter(|&value| is_simple(self.b.type_of(value)))
            .collect();
        let Some(&first) = live.first().filter(|_| noise.is_multiple_of(8)) else {
            return self.b.stack_map(1, noise % 9, &live);
        };
        let callee = self.b.symbol(symbol(0), 0);
        let types = [Param::new(self.b.type_of(first))];
        let result = self.b.patchpoint(
            2,
            64,
            callee,
            &Signature::new(&types, &types),
            &[first],
            &live,
        );
        self.keep(result);
    }
}
