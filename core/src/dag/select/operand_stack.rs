//! Calls, returns and parameters on a target that passes any number of values on an operand stack.
//!
//! The operands are a pointer for results in memory, the parts of the fixed parameters, and a
//! pointer to any further arguments. The caller makes the copies of those passed by value.

use super::call::{Call, direct_callee};
use super::{CallLowering, Matcher};
use crate::dag::Val;
use crate::dag::node::Source;
use crate::error::Result;
use crate::ir::{Access, Extension, Opcode, Type, Value};
use crate::lower::calls::{Part, Parts, TailCallSite, lane_carrier};
use crate::mir::{Address, ArgumentCursor, Draft, Header, Location, Operand, Role, VReg};

/// How calls work on such a target. There a place in a register only says that a part is an
/// operand, and the stack arguments are the buffer of a variadic call.
pub struct OperandStack {
    push: Header,
    result_classes: Header,
    has_tail_calls: bool,
    // Pointers, so that firmware for another target links none of this file.
    pub(super) allows_tail_call: fn(&Self, &TailCallSite<'_>) -> Result<bool>,
    pub(super) call: fn(&mut CallLowering<'_>, &mut Matcher<'_, '_, '_>, &Self, Call) -> Result,
    pub(super) ret: fn(&mut CallLowering<'_>, &mut Matcher<'_, '_, '_>) -> Result,
    pub(super) receive: fn(&mut CallLowering<'_>, &mut Matcher<'_, '_, '_>, &Self) -> Result,
}

impl OperandStack {
    /// `push` uses arguments for the call that comes next; a call itself uses only an indirect
    /// callee. `result_classes` follows the entry, and defines a register for each result, only to
    /// show its class.
    pub const fn new(push: Header, result_classes: Header, has_tail_calls: bool) -> Self {
        Self {
            push,
            result_classes,
            has_tail_calls,
            allows_tail_call: |stack, site| site.can_pass_operands(stack.has_tail_calls),
            call: |calls, matcher, stack, call| {
                Writer { calls, matcher }.call_with_operands(stack, call)
            },
            ret: |calls, matcher| Writer { calls, matcher }.return_operands(),
            receive: |calls, matcher, stack| Writer { calls, matcher }.receive_operands(stack),
        }
    }
}

/// Writes one call, return or entry.
struct Writer<'w, 'c, 'f, 'm, 's> {
    calls: &'w mut CallLowering<'c>,
    matcher: &'w mut Matcher<'f, 'm, 's>,
}

impl Writer<'_, '_, '_, '_, '_> {
    #[inline(never)]
    fn call_with_operands(&mut self, stack: &OperandStack, call: Call) -> Result {
        // The originals of the copies follow the arguments.
        let originals = self.calls.arguments.len();
        self.pass_copies(call.param_count)?;
        let buffer = self.place_further_arguments(call, Val::NONE)?;
        let buffer = match buffer.stack {
            0 => self
                .matcher
                .nodes
                .number(self.matcher.cx.legality.word(), 0)?,
            bytes => self.matcher.new_temporary(bytes, buffer.stack_alignment)?,
        };
        let mut draft = self.call_on_pushed(call)?;
        self.push_arguments(stack, call, buffer)?;
        self.matcher.out.machine.push(&mut draft)?;
        self.matcher.out.machine.close_group();
        self.matcher.require_pending()?;
        self.place_further_arguments(call, buffer)?;
        self.fill_copies(call.param_count, originals)
    }

    /// Puts a new slot in the place of each argument that is passed by value, and appends the
    /// original.
    fn pass_copies(&mut self, param_count: usize) -> Result {
        let mut parts = Parts::of(0..param_count);
        while let Some(part) = parts.next(&self.calls.params, self.matcher.cx.legality) {
            if let Some((bytes, alignment)) = self.calls.params[part.param].copied_bytes() {
                let copy = self.matcher.new_temporary(bytes, alignment)?;
                let original =
                    core::mem::replace(&mut self.calls.arguments[part.overall as usize], copy);
                self.calls.arguments.push(original)?;
            }
        }
        Ok(())
    }

    fn fill_copies(&mut self, param_count: usize, mut original: usize) -> Result {
        let mut parts = Parts::of(0..param_count);
        while let Some(part) = parts.next(&self.calls.params, self.matcher.cx.legality) {
            if let Some((bytes, alignment)) = self.calls.params[part.param].copied_bytes() {
                self.matcher.copy_bytes(
                    self.calls.arguments[part.overall as usize],
                    self.calls.arguments[original],
                    bytes,
                    alignment,
                )?;
                original += 1;
            }
        }
        Ok(())
    }

    /// Lays out the arguments after the fixed ones, and stores them in `buffer` if that is given.
    fn place_further_arguments(&mut self, call: Call, buffer: Val) -> Result<ArgumentCursor> {
        let mut parts = Parts::of(0..call.param_count);
        let mut cursor = ArgumentCursor::default();
        let Some(fixed_params) = call.fixed_params else {
            return Ok(cursor);
        };
        while let Some(part) = parts.next(&self.calls.params, self.matcher.cx.legality) {
            cursor.in_memory = part.param >= fixed_params;
            let location = self.matcher.cx.target.locate_param(
                &mut cursor,
                self.calls.params[part.param],
                part.layout,
                part.within,
            )?;
            if let (Location::Stack(offset), true) = (location, buffer != Val::NONE) {
                self.store_part(
                    part.layout.part,
                    buffer,
                    offset,
                    self.calls.arguments[part.overall as usize],
                )?;
            }
        }
        Ok(cursor)
    }

    fn store_part(&mut self, memory: Type, address: Val, offset: u32, value: Val) -> Result {
        let mark = self.matcher.nodes.sketches.len();
        let place = self.matcher.nodes.offset_by(address, offset)?;
        let store =
            self.matcher
                .nodes
                .store(memory, place, value, Access::aligned(memory.bytes()))?;
        self.matcher.require(store, VReg::NONE)?;
        self.matcher.nodes.sketches.truncate(mark);
        Ok(())
    }

    /// Adds `operand` to `draft`, or to another instruction with `header` once that is full.
    fn list(&mut self, draft: &mut Draft, header: Header, operand: Operand) -> Result {
        if draft.is_full() {
            self.matcher.out.machine.push(draft)?;
            draft.restart(header);
        }
        draft.operand(operand);
        Ok(())
    }

    fn push_arguments(&mut self, stack: &OperandStack, call: Call, buffer: Val) -> Result {
        let mut draft = Draft::new(stack.push);
        let mut parts = Parts::of(0..call.fixed_params.unwrap_or(call.param_count));
        let mut push = |this: &mut Self, value| {
            let operand = Operand::new(Role::Use, this.matcher.register(value)?);
            this.list(&mut draft, stack.push, operand)
        };

        while let Some(part) = parts.next(&self.calls.params, self.matcher.cx.legality) {
            let value = self.as_operand(part)?;
            push(self, value)?;
        }
        if call.fixed_params.is_some() {
            push(self, buffer)?;
        }
        self.matcher.out.machine.push(&mut draft)
    }

    /// A part of the listed operands, in the type in which it travels.
    fn as_operand(&mut self, part: Part) -> Result<Val> {
        let value = self.calls.arguments[part.overall as usize];
        let ty = self.calls.params[part.param].ty();
        lane_carrier(self.matcher.cx.legality, ty).map_or(Ok(value), |carrier| {
            self.matcher
                .nodes
                .sketch(Opcode::Splat, carrier, &[value], 0)
        })
    }

    /// The register in which a part of a `ty` arrives, to end up in `name`. Its group must not be
    /// begun yet.
    fn operand_for(&mut self, name: VReg, ty: Type) -> Result<VReg> {
        let Some(carrier) = lane_carrier(self.matcher.cx.legality, ty) else {
            return Ok(name);
        };
        let arrival = self.matcher.out.new_registers(carrier)?;
        let operands = [
            self.matcher
                .nodes
                .input(carrier, Source::Register(arrival))?,
            self.matcher
                .nodes
                .number(self.matcher.cx.legality.word(), 0)?,
        ];
        let lane = self.matcher.nodes.sketch(
            Opcode::ExtractLane,
            self.matcher.cx.legality.layout(ty).part,
            &operands,
            0,
        )?;
        self.matcher.require(lane, name).map(|()| arrival)
    }

    fn unnamed_operand(&mut self, part: Part, ty: Type) -> Result<VReg> {
        self.matcher
            .out
            .new_registers(lane_carrier(self.matcher.cx.legality, ty).unwrap_or(part.layout.part))
    }

    fn call_on_pushed(&mut self, call: Call) -> Result<Draft> {
        let abi = self.matcher.cx.target.abi();
        let direct = direct_callee(self.matcher.nodes.node(call.callee));
        let mut draft = Draft::new(abi.call_header(direct.is_some(), call.is_tail));
        let mut parts = Parts::of(if call.is_tail {
            0..0
        } else {
            call.param_count..self.calls.params.len()
        });
        while let Some(part) = parts.next(&self.calls.params, self.matcher.cx.legality) {
            let arrival = self.operand_for(
                VReg(call.results.0 + part.overall),
                self.calls.params[part.param].ty(),
            )?;
            draft.operand(Operand::new(Role::Def, arrival));
        }
        match direct {
            Some(anchor) => draft.address(&Address::at(anchor, 0)),
            None => draft.operand(Operand::new(Role::Use, self.matcher.register(call.callee)?)),
        }
        Ok(draft)
    }

    /// Returns the listed operands.
    #[inline(never)]
    fn return_operands(&mut self) -> Result {
        let mut draft = Draft::new(self.matcher.cx.target.abi().ret);
        let mut parts = Parts::of(0..self.calls.params.len());
        while let Some(part) = parts.next(&self.calls.params, self.matcher.cx.legality) {
            let value = self.as_operand(part)?;
            draft.operand(Operand::new(Role::Use, self.matcher.register(value)?));
        }
        self.matcher.out.machine.push(&mut draft)?;
        self.matcher.out.machine.close_group();
        self.matcher.require_pending()
    }

    /// Defines every operand of the function in order, in as many `ENTRY` instructions as that
    /// takes.
    #[inline(never)]
    fn receive_operands(&mut self, stack: &OperandStack) -> Result {
        let signature = self.matcher.cx.function.signature();
        self.calls.arguments.clear();
        self.matcher.nodes.sketches.clear();
        if let Some(address) = self.calls.result_address {
            self.add_arrival(address)?;
        }
        let mut parts = Parts::of(0..signature.params.len());
        while let Some(part) = parts.next(signature.params, self.matcher.cx.legality) {
            let arrival = self.receive_part(part)?;
            self.add_arrival(arrival)?;
        }
        if signature.fixed_params.is_some() {
            let buffer = self.matcher.out.new_registers(Type::PTR)?;
            self.add_arrival(buffer)?;
            self.matcher.out.machine.needs.variadic = Some(ArgumentCursor::default());
        }
        let mut draft = Draft::new(Header::ENTRY);
        for position in 0..self.calls.arguments.len() {
            let arrival = Operand::new(
                Role::Def,
                self.matcher.register(self.calls.arguments[position])?,
            );
            self.list(&mut draft, Header::ENTRY, arrival)?;
        }
        self.matcher.out.machine.push(&mut draft)?;
        draft.restart(stack.result_classes);
        let mut parts = Parts::of(
            0..if self.calls.result_address.is_some() {
                0
            } else {
                signature.results.len()
            },
        );
        while let Some(part) = parts.next(signature.results, self.matcher.cx.legality) {
            draft.operand(Operand::new(
                Role::Def,
                self.unnamed_operand(part, signature.results[part.param].ty())?,
            ));
        }
        self.matcher.out.machine.push(&mut draft)?;
        self.matcher.out.machine.close_group();
        Ok(())
    }

    fn add_arrival(&mut self, vreg: VReg) -> Result {
        let arrival = self
            .matcher
            .nodes
            .input(Type::VOID, Source::Register(vreg))?;
        self.calls.arguments.push(arrival)
    }

    /// The register in which a part of a parameter arrives. Its padding is cleared from there.
    fn receive_part(&mut self, part: Part) -> Result<VReg> {
        let param = self.matcher.cx.function.signature().params[part.param];
        let ty = part.layout.part;
        let Some(name) = self
            .matcher
            .out
            .assigned(Value(part.param as u32))
            .map(|first| VReg(first.0 + part.within))
        else {
            return self.unnamed_operand(part, param.ty());
        };
        let bits = param.ty().bits().saturating_sub(part.within * ty.bits());
        if !param.ty().is_int()
            || param.ty().is_vector()
            || param.extension() == Extension::Zero
            || bits >= ty.bits()
        {
            return self.operand_for(name, param.ty());
        }
        let arrival = self.matcher.out.new_registers(ty)?;
        let raw = self.matcher.nodes.input(ty, Source::Register(arrival))?;
        let clean = self.matcher.nodes.extend(raw, bits, Extension::Zero)?;
        self.matcher.require(clean, name).map(|()| arrival)
    }
}
