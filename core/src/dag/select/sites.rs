//! Stack maps and patchpoints, for both tiers. No DAG spans one.
//!
//! The live values are read by `KEEP`s, which leave them wherever they are. A patchpoint's follow its call, so the places
//! are those that outlast the call.

use core::ops::Range;

use super::call::Call;
use super::sketch::Source;
use super::{Selector, is_constant};
use crate::error::{Fault, Result};
use crate::ir::{Extension, Opcode, Signature, Type, Value};
use crate::mir::annotations::{Callee, Held};
use crate::mir::{Draft, Header, Operand, Role, VReg};
use crate::{ensure, fault};

/// The live values that one `KEEP` covers.
const KEPT_AT_ONCE: usize = 24;
const NO_TRACKER: Fault = fault!(Internal, "a site is selected without its annotation");

impl Selector<'_, '_, '_> {
    /// The last site among the instructions in `range`, with its number.
    #[inline]
    pub fn last_site(&self, range: Range<u32>) -> Option<(Value, usize)> {
        let sites = self.tracker.get()?.site_values;
        let number = sites.partition_point(|(value, _)| value.0 < range.end).checked_sub(1)?;
        Some((sites[number].0, number)).filter(|(value, _)| value.0 >= range.start)
    }

    #[inline(never)]
    pub fn site(&mut self, number: usize) -> Result {
        let (function, (value, call)) = (self.function, self.tracker.get().ok_or(NO_TRACKER)?.site_values[number]);
        let (inst, signature) =
            (function.inst(value), call.map(|call| function.signature_of(&function.calls[call as usize])));
        let (passed, live) = function.operands(&inst).split_at(signature.map_or(0, |call| 1 + call.params.len()));
        self.statistics.instructions += 1;
        // What is patched in may call, and may walk the frames.
        (self.machine.needs.makes_calls, self.machine.needs.attributes.frame_pointer) = (true, true);
        self.sketches.clear();

        let mut result = VReg::NONE;
        if let Some(signature) = &signature {
            let are_simple = signature.params.iter().chain(signature.results).all(|param| self.is_simple(param.ty()));
            ensure!(
                are_simple,
                Unsupported,
                "a patchpoint passes or returns other than scalars of 8, 16, 32 or 64 bits"
            );
            if let Some(name) = self.named(value) {
                result = self.new_registers(inst.ty())?;
                let raw = self.input(self.legality.layout(inst.ty()).part, Source::Register(result))?;
                let clean = self.extend(raw, inst.ty().bits(), Extension::Zero)?;
                self.require(clean, name)?;
            }
        }
        let first = self.keep(number, live)?;
        if let Some(signature) = &signature {
            self.patchable_call(number, signature, passed, result)?;
        }
        (first..).zip(live).try_for_each(|(index, &value)| self.copy_live_value(index, value))
    }

    /// Looks through the casts that make a constant an address.
    fn uncast(&self, mut value: Value) -> Value {
        for _ in 0..4 {
            let inst = self.function.inst(value);
            if inst.ty() != Type::PTR || !matches!(inst.opcode(), Opcode::IntToPtr | Opcode::Bitcast) {
                break;
            }
            value = inst.words[0];
        }
        value
    }

    /// Writes the `KEEP`s, and returns where the site's live values start.
    fn keep(&mut self, number: usize, live: &[Value]) -> Result<usize> {
        let first = self.tracker.get().ok_or(NO_TRACKER)?.live.len();
        let mut draft = Draft::new(Header::KEEP);
        // A site without live values has one too.
        for start in (0..live.len().max(1)).step_by(KEPT_AT_ONCE) {
            let end = live.len().min(start + KEPT_AT_ONCE);
            draft.restart(Header::KEEP);
            for &value in &live[start..end] {
                let ty = self.function.type_of(value).without_pointers(self.legality.word());
                let fits = self.plain_layout(ty).is_some_and(|layout| layout.count == 1);
                ensure!(fits, Unsupported, "a live value of a stack map does not lie in one register");
                let held = match self.held_without_register(self.uncast(value), 0) {
                    Some(held) => held,
                    None => {
                        let copy = self.new_registers(ty)?;
                        draft.operand(Operand::new(Role::Use, copy));
                        Held::Register(copy)
                    }
                };
                self.tracker.get_mut().ok_or(NO_TRACKER)?.live.push((ty.bytes(), held))?;
            }
            [number, first + start, first + end].into_iter().for_each(|word| draft.immediate(word as u32));
            self.machine.push(&draft)?;
        }
        self.machine.close_group();
        let site = &mut self.tracker.get_mut().ok_or(NO_TRACKER)?.sites[number];
        (site.first_live, site.end_live) = (first as u32, (first + live.len()) as u32);
        Ok(first)
    }

    fn patchable_call(&mut self, number: usize, signature: &Signature<'_>, passed: &[Value], results: VReg) -> Result {
        let target = self.function.inst(self.uncast(passed[0]));
        self.tracker.get_mut().ok_or(NO_TRACKER)?.sites[number].callee = match (target.opcode(), target.bits()) {
            (Opcode::Const, 0) => None,
            (Opcode::Const, address) => Some(Callee::Address(address)),
            (Opcode::Global, 0) => Some(Callee::Symbol(target.symbol())),
            _ => return Err(fault!(Unsupported, "a patchpoint's callee is neither a symbol nor a constant address")),
        };
        self.list_arguments(signature.params, &passed[1..])?;
        self.params.extend_from_slice(signature.results)?;
        let callee = self.sketch(Opcode::OrderedIntrinsic, Type::VOID, &[], number as u64)?;
        let (param_count, fixed_params) = (signature.params.len(), signature.fixed_params);
        self.call(Call { callee, param_count, fixed_params, is_tail: false, results })
    }

    /// A constant register is made only where an instruction reads it, so a `KEEP` reads a copy of each value.
    fn copy_live_value(&mut self, index: usize, value: Value) -> Result {
        let (_, Held::Register(copy)) = self.tracker.get().ok_or(NO_TRACKER)?.live[index] else { return Ok(()) };
        let inst = self.function.inst(value);
        let source = if is_constant(&inst) { self.new_registers(inst.ty())? } else { self.name(value)? };
        let mut draft = Draft::new(Header::ENTRY);
        draft.operand(Operand::new(Role::Tied, copy));
        draft.operand(Operand::new(Role::Use, source));
        self.machine.push(&draft)?;
        let place = self.machine.close_group();
        self.tracker.get_mut().ok_or(NO_TRACKER)?.copies.push((place, copy, source))?;
        if is_constant(&inst) { self.make_constant(value, source) } else { Ok(()) }
    }

    /// Takes back the copies of what has turned out to be no constant.
    #[inline]
    pub fn drop_needless_copies(&mut self) {
        let bytes_of = |class| self.target.registers().class(class).bytes;
        for (place, copy, source) in self.tracker.get().into_iter().flat_map(|tracker| tracker.copies.iter()) {
            let wanted = self.machine.allocated_class(copy).copied();
            let Some((held, wanted)) = self.machine.allocated_class(source).zip(wanted) else { continue };
            // A value may name a narrower register that is extended already, whose slot would lack the upper bytes.
            if bytes_of(wanted) > bytes_of(*held) {
                *held = wanted;
            }
            self.machine.alias(copy, source);
            self.machine.blank(place);
        }
    }
}
