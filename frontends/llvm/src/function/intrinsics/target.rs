//! Calls of the intrinsics that a target declares in its rules. `docs/rules.md` has the conventions
//! that the two share.

use super::WRONG_ARGUMENTS;
use super::names::Lowering;
use crate::function::body::Body;
use crate::types::Ty;
use dagling_core::error::Result;
use dagling_core::ir::{Intrinsic, Opcode, Type, Value};
use dagling_core::{ensure, fault};

/// Comes between the name of an intrinsic and the `elementtype` that a rule is for.
const OF: &str = ".of.i";

/// What `name` means in `table`, which is sorted by name.
pub(super) fn lowering(table: &'static [Intrinsic], name: &[u8]) -> Option<Lowering> {
    if let Some(found) = Intrinsic::named(table, name) {
        return Some(Lowering::Target(found));
    }
    let name = name.strip_prefix(b"llvm.")?;
    let is_choice = |each: &&Intrinsic| {
        let ending = each.name.as_bytes().strip_prefix(name);
        ending.is_some_and(|ending| ending.starts_with(OF.as_bytes()))
    };
    let rest = &table[table.partition_point(|each| each.name.as_bytes() < name)..];
    let count = rest.iter().take_while(is_choice).count();
    (count > 0).then(|| Lowering::ByElementType(&rest[..count]))
}

impl Body<'_, '_, '_> {
    pub(super) fn for_element_type(
        &self,
        choices: &'static [Intrinsic],
    ) -> Result<&'static Intrinsic> {
        let mut arguments = self.tables.arguments.iter();
        let element = arguments.find_map(|argument| argument.attributes.element_type?.leaf());
        let is_for_it = |each: &&Intrinsic| {
            let bits = each
                .name
                .split_once(OF)
                .and_then(|(_, bits)| bits.parse().ok());
            element.is_some() && bits.and_then(Type::int) == element
        };
        choices.iter().find(is_for_it).ok_or(fault!(
            Unsupported,
            "an intrinsic's address lacks an `elementtype` that it can access"
        ))
    }

    pub(super) fn target_intrinsic(&mut self, intrinsic: &Intrinsic, result: Ty) -> Result {
        if self.module.drops_pauses && intrinsic.name == "x86.sse2.pause" {
            return Ok(());
        }
        let value = if matches!(intrinsic.name, "addressofreturnaddress.p0" | "sponentry.p0") {
            ensure!(
                self.tables.values.is_empty(),
                Invalid,
                "an intrinsic has other arguments than it takes"
            );
            let frame = self
                .builder
                .instruction(Opcode::FrameAddress, Type::PTR, &[], 0);
            self.builder.intrinsic(intrinsic, &[frame])
        } else {
            self.builder.intrinsic(intrinsic, &self.tables.values)
        };
        match self.module.types.leaf_count(result)? {
            _ if intrinsic.result == Type::VOID => {}
            0 | 1 => self.tables.values.push(value),
            count => {
                for position in 0..count {
                    let (ty, _) = self.module.types.leaf_at(result, position)?;
                    let room = intrinsic.result.bits() / count;
                    let field = self.field_of_result(value, position * room, room, ty)?;
                    self.tables.values.push(field);
                }
            }
        }
        Ok(())
    }

    /// The `ty` at the start of the `room` bits that lie from bit `start` of `whole`.
    fn field_of_result(&mut self, whole: Value, start: u32, room: u32, ty: Type) -> Result<Value> {
        let is_vector = self.builder.type_of(whole).is_vector();
        if ty.bits() > room || ty.is_vector() != is_vector {
            return Err(WRONG_ARGUMENTS);
        }
        if !is_vector {
            let amount = self.builder.int_like(whole, start.into());
            let shifted = self.builder.apply(Opcode::LShr, &[whole, amount]);
            return Ok(self.resize(shifted, ty, Opcode::ZExt));
        }
        let bytes = self.shuffled(whole, whole, ty.bytes(), |lane| start / 8 + lane);
        Ok(if ty.lane() == Type::I8 {
            bytes
        } else {
            self.builder.cast(Opcode::Bitcast, bytes, ty)
        })
    }
}
