//! Stack maps and patchpoints. Each is a *site*, and no DAG spans one.
//!
//! A site must report where its live values are, without forcing them into registers. So they are
//! read by `KEEP` instructions, for which the allocator leaves each value wherever it is. Those of
//! a patchpoint follow its call, so the places are ones that outlast the call.

use super::call::Call;
use super::{CallLowering, Matcher, Output, Tracker, is_constant};
use crate::dag::node::Source;
use crate::error::Result;
use crate::ir::{Extension, Opcode, Signature, Type, Value};
use crate::mir::annotations::Held;
use crate::mir::{Draft, Header, Operand, Role, VReg};

/// The live values that one `KEEP` covers.
const KEPT_AT_ONCE: usize = 24;

impl Tracker<'_, '_> {
    /// Writes the site `number`, and returns the index of its first live value.
    #[inline(never)]
    pub fn select_site(
        &mut self,
        matcher: &mut Matcher<'_, '_, '_>,
        calls: &mut CallLowering<'_>,
        number: usize,
    ) -> Result<usize> {
        let function = self.cx.function;
        let site = self.annotated.sites[number];
        let value = site.value;
        let inst = function.inst(value);
        let signature = site.signature(function);
        let (passed, live) = site.operands(function);
        matcher.out.machine.needs.note_site();
        matcher.nodes.sketches.clear();

        let mut result = VReg::NONE;
        if let Some(signature) = &signature {
            self.sites[number].callee = self.describer().patchable_callee(passed[0], signature)?;
            #[cfg(feature = "extensions")]
            self.sites[number].note_passed(self.cx.target, signature)?;
            if let Some(name) = matcher.out.assigned(value) {
                result = matcher.out.new_registers(inst.ty())?;
                let raw = matcher.nodes.input(
                    self.cx.legality.layout(inst.ty()).part,
                    Source::Register(result),
                )?;
                let clean = matcher
                    .nodes
                    .extend(raw, inst.ty().bits(), Extension::Zero)?;
                matcher.require(clean, name)?;
            }
        }
        let first = self.keep(matcher, number, live)?;
        if let Some(signature) = &signature {
            self.patchable_call(matcher, calls, number, signature, passed, result)?;
        }
        Ok(first)
    }

    /// Writes the `KEEP`s, and returns where the site's live values start.
    fn keep(
        &mut self,
        matcher: &mut Matcher<'_, '_, '_>,
        number: usize,
        live: &[Value],
    ) -> Result<usize> {
        let first = self.live.len();
        let mut draft = Draft::new(Header::KEEP);
        // A site without live values has one too.
        for start in (0..live.len().max(1)).step_by(KEPT_AT_ONCE) {
            let end = live.len().min(start + KEPT_AT_ONCE);
            draft.restart(Header::KEEP);
            for &value in &live[start..end] {
                let (ty, held) = self.describer().live_value(value)?;
                let held = match held {
                    Some(held) => held,
                    None => {
                        let copy = matcher.out.new_registers(ty)?;
                        draft.operand(Operand::new(Role::Use, copy));
                        Held::Register(copy)
                    }
                };
                self.live.push((ty.bytes(), held))?;
            }
            [number, first + start, first + end]
                .into_iter()
                .for_each(|word| draft.immediate(word as u32));
            matcher.out.machine.push(&mut draft)?;
        }
        matcher.out.machine.close_group();
        let site = &mut self.sites[number];
        site.first_live = first as u32;
        site.end_live = (first + live.len()) as u32;
        Ok(first)
    }

    fn patchable_call(
        &mut self,
        matcher: &mut Matcher<'_, '_, '_>,
        calls: &mut CallLowering<'_>,
        number: usize,
        signature: &Signature<'_>,
        passed: &[Value],
        results: VReg,
    ) -> Result {
        calls.list_values(&mut matcher.nodes, signature.params, &passed[1..])?;
        calls.params.extend_from_slice(signature.results)?;
        let callee =
            matcher
                .nodes
                .sketch(Opcode::OrderedIntrinsic, Type::VOID, &[], number as u64)?;
        let param_count = signature.params.len();
        let fixed_params = signature.fixed_params;
        calls.call(
            matcher,
            Call {
                callee,
                param_count,
                fixed_params,
                convention: signature.convention.kind(),
                is_tail: false,
                is_invoked: false,
                results,
            },
        )
    }

    /// Writes the copy that a `KEEP` reads in place of the live value at `index`, unless that needs
    /// no register. A constant exists only where an instruction reads it, and a `KEEP` has no code,
    /// so the copy makes sure that the value is somewhere. Returns the register that is copied.
    pub fn copy_live_value(
        &mut self,
        out: &mut Output<'_, '_, '_>,
        index: usize,
        value: Value,
    ) -> Result<Option<VReg>> {
        let (_, Held::Register(copy)) = self.live[index] else {
            return Ok(None);
        };
        let inst = self.cx.function.inst(value);
        let source = if is_constant(&inst) {
            out.new_registers(inst.ty())?
        } else {
            out.register_of(value)?
        };
        let mut draft = Draft::new(Header::ENTRY);
        draft.operand(Operand::new(Role::Tied, copy));
        draft.operand(Operand::new(Role::Use, source));
        out.machine.push(&mut draft)?;
        self.copies
            .push((out.machine.close_group(), copy, source))?;
        Ok(Some(source))
    }

    /// Takes back the copies of what has turned out to be no constant.
    #[inline]
    pub fn drop_needless_copies(&self, matcher: &mut Matcher<'_, '_, '_>) {
        let bytes_of = |class| self.cx.target.registers().class(class).bytes;
        for (place, copy, source) in self.copies.iter() {
            let wanted = matcher.out.machine.allocated_class(copy).copied();
            let Some((held, wanted)) = matcher.out.machine.allocated_class(source).zip(wanted)
            else {
                continue;
            };
            // A value may name a narrower register that is extended already, whose slot would lack
            // the upper bytes.
            if bytes_of(wanted) > bytes_of(*held) {
                *held = wanted;
            }
            matcher.out.machine.alias(copy, source);
            matcher.out.machine.blank(place);
        }
    }
}
