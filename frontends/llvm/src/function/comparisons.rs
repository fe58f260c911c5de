//! Calls of `memcmp` and `bcmp` with a short constant length, as loads.
//!
//! The bytes are read in one piece, or in two of the same size that may overlap.

use dagling_core::{Access, IntCondition, Opcode, Type, Value};

use super::body::Body;
use crate::globals::Contents;
use crate::types::Ty;

impl Body<'_, '_, '_> {
    /// The result of the call whose arguments were just read, if it is such a one. `callee` is a global.
    pub fn compare_in_line(&mut self, callee: Value, result: Ty) -> Option<Value> {
        let word = self.tables.unaligned_bytes;
        let &[left, right, length] = &self.tables.values[..] else {
            return None;
        };
        let function = self.builder.function();
        let global = self
            .module
            .globals
            .get(function.inst(callee).symbol().index() as usize)?;
        // `bcmp` only tells whether the bytes differ, which is cheap even for two words at once.
        let (orders, widest) = match global.name {
            b"memcmp" => (true, word),
            b"bcmp" => (false, 2 * word),
            _ => return None,
        };
        let attributes = &self.header.attributes;
        let most = if attributes.optimize_for_size {
            word
        } else {
            2 * widest
        };
        let length = function
            .small_constant(length)
            .filter(|length| (1..=most.into()).contains(length))? as u32;
        let is_usual = matches!(global.contents, Contents::Declared)
            && !attributes.no_builtins
            && result == Type::I32.into()
            && [left, right]
                .iter()
                .all(|&pointer| self.builder.type_of(pointer) == Type::PTR);
        is_usual.then_some(())?;

        let bytes = widest.min(1 << length.ilog2());
        let ty = Type::int(8 * bytes)?;
        let builder = &mut self.builder;
        let mut piece_at = |offset: u32| {
            [left, right].map(|pointer| {
                let address = builder.offset(pointer, offset.into());
                let piece = builder.load(ty, address, Access::aligned(1));
                // The first byte counts most.
                if orders && bytes > 1 {
                    builder.apply(Opcode::BSwap, &[piece])
                } else {
                    piece
                }
            })
        };
        let first = piece_at(0);
        let last = (length > bytes).then(|| piece_at(length - bytes));
        if orders {
            let [one, other] = last.map_or(first, |last| {
                let differs = builder.icmp(IntCondition::Ne, first[0], first[1]);
                [0, 1].map(|side| builder.select(differs, first[side], last[side]))
            });
            return Some(builder.three_way(Opcode::UCmp, one, other, Type::I32));
        }
        let mut difference = builder.apply(Opcode::Xor, &first);
        if let Some(last) = last {
            let more = builder.apply(Opcode::Xor, &last);
            difference = builder.apply(Opcode::Or, &[difference, more]);
        }
        let differs = builder.icmp_imm(IntCondition::Ne, difference, 0);
        Some(builder.zext(differs, Type::I32))
    }
}
