//! Stack maps and patchpoints, for both tiers. Each is a *site*, and no DAG spans one.
//!
//! A site must report where its live values are, without forcing them into registers. So they are
//! read by `KEEP` instructions, for which the allocator leaves each value wherever it is. Those of
//! a patchpoint follow its call, so the places are ones that outlast the call.

use core::ops::Range;

use super::call::Call;
use super::{CallLowering, Matcher, Output, Tracker, is_constant};
use crate::dag::node::Source;
use crate::error::Result;
use crate::ir::{Extension, Opcode, Signature, Type, Value};
use crate::mir::annotations::{Callee, Held};
use crate::mir::{Draft, Header, Operand, Role, VReg};
use crate::{ensure, fault};

/// The live values that one `KEEP` covers.
const KEPT_AT_ONCE: usize = 24;

impl Tracker<'_, '_> {
    /// The last site among the instructions in `range`, with its number.
    #[inline]
    pub fn last_site(&self, range: Range<u32>) -> Option<(Value, usize)> {
        let sites = self.site_values;
        let number = sites
            .partition_point(|(value, _)| value.0 < range.end)
            .checked_sub(1)?;
        Some((sites[number].0, number)).filter(|(value, _)| value.0 >= range.start)
    }

    /// Writes the site `number`, and returns the index of its first live value.
    #[inline(never)]
    pub fn select_site(
        &mut self,
        matcher: &mut Matcher<'_, '_, '_>,
        calls: &mut CallLowering<'_>,
        number: usize,
    ) -> Result<usize> {
        let function = self.cx.function;
        let (value, call) = self.site_values[number];
        let inst = function.inst(value);
        let signature = call.map(|call| function.signature_of(&function.calls[call as usize]));
        let (passed, live) = function
            .operands(&inst)
            .split_at(signature.map_or(0, |call| 1 + call.params.len()));
        // What is patched in may call, and may walk the frames.
        matcher.out.machine.needs.makes_calls = true;
        matcher.out.machine.needs.attributes.frame_pointer = true;
        matcher.nodes.sketches.clear();

        let mut result = VReg::NONE;
        if let Some(signature) = &signature {
            let are_simple = signature
                .params
                .iter()
                .chain(signature.results)
                .all(|param| self.cx.legality.is_simple(param.ty()));
            ensure!(
                are_simple,
                Unsupported,
                "a patchpoint passes or returns other than scalars of 8, 16, 32 or 64 bits"
            );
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

    /// Looks through the casts that make a constant an address.
    fn uncast(&self, mut value: Value) -> Value {
        for _ in 0..4 {
            let inst = self.cx.function.inst(value);
            if inst.ty() != Type::PTR
                || !matches!(inst.opcode(), Opcode::IntToPtr | Opcode::Bitcast)
            {
                break;
            }
            value = inst.operand(0);
        }
        value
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
                let ty = self
                    .cx
                    .function
                    .type_of(value)
                    .without_pointers(self.cx.legality.word());
                let fits = self
                    .cx
                    .plain_layout(ty)
                    .is_some_and(|layout| layout.count == 1);
                ensure!(
                    fits,
                    Unsupported,
                    "a live value of a stack map does not lie in one register"
                );
                let held = match self.cx.held_without_register(self.uncast(value), 0) {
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
        let target = self.cx.function.inst(self.uncast(passed[0]));
        self.sites[number].callee = match (target.opcode(), target.bits()) {
            (Opcode::Const, 0) => None,
            (Opcode::Const, address) => Some(Callee::Address(address)),
            (Opcode::Global, 0) => Some(Callee::Symbol(target.symbol())),
            _ => {
                return Err(fault!(
                    Unsupported,
                    "a patchpoint's callee is neither a symbol nor a constant address"
                ));
            }
        };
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
                is_tail: false,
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
