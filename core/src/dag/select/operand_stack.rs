//! Calls, returns and parameters on a target that passes any number of values on an operand stack.
//!
//! The operands are a pointer for results in memory, the parts of the fixed parameters, and a pointer to any further
//! arguments. The caller makes the copies of those passed by value.

use super::Selector;
use super::call::{Call, Part, Parts};
use super::sketch::Source;
use crate::dag::Val;
use crate::ensure;
use crate::error::Result;
use crate::ir::{Access, Extension, Opcode, Signature, TailCall, Type, Value};
use crate::mir::{Address, Anchor, ArgumentCursor, Draft, Header, Location, Operand, Role, SlotUse, VReg};
use crate::target::legality::Legality;

/// How calls work on such a target. There a place in a register only says that a part is an operand, and the stack
/// arguments are the buffer of a variadic call.
pub struct OperandStack {
    push: Header,
    result_classes: Header,
    has_tail_calls: bool,
    // Pointers, so that firmware for another target links none of this file.
    pub(super) allows_tail_call: fn(&Self, &Signature<'_>, bool, TailCall) -> Result<bool>,
    pub(super) call: fn(&mut Selector<'_, '_, '_>, &Self, Call) -> Result,
    pub(super) ret: fn(&mut Selector<'_, '_, '_>) -> Result,
    pub(super) receive: fn(&mut Selector<'_, '_, '_>, &Self) -> Result,
}

impl OperandStack {
    /// `push` uses arguments for the call that comes next; a call itself uses only an indirect callee.
    /// `result_classes` follows the entry, and defines a register for each result, only to show its class.
    pub const fn new(push: Header, result_classes: Header, has_tail_calls: bool) -> Self {
        Self {
            push,
            result_classes,
            has_tail_calls,
            allows_tail_call,
            call: |selector, stack, call| selector.call_with_operands(stack, call),
            ret: |selector| selector.return_operands(),
            receive: |selector, stack| selector.receive_operands(stack),
        }
    }

    /// The legal vector in whose first lane a vector of one lane travels.
    pub fn carrier(legality: &Legality, ty: Type) -> Option<Type> {
        let ty = ty.without_pointers(legality.word());
        (ty.is_vector() && ty.lanes() == 1).then(|| legality.vector_holding(ty.lane(), 1))?
    }
}

/// Whether a call that ends its function takes the place of the return. `forwards` says that their results agree.
fn allows_tail_call(stack: &OperandStack, callee: &Signature<'_>, forwards: bool, tail: TailCall) -> Result<bool> {
    let uses_frame = callee.fixed_params.is_some() || callee.params.iter().any(|param| param.copied_bytes().is_some());
    if tail == TailCall::Required {
        ensure!(stack.has_tail_calls, Unsupported, "a required tail call needs the `tail-call` feature");
        ensure!(forwards, Unsupported, "a required tail call's signature does not match its caller's");
        ensure!(!uses_frame, Unsupported, "a required tail call cannot pass `byval` or variadic arguments");
    }
    Ok(stack.has_tail_calls && forwards && !uses_frame)
}

impl Selector<'_, '_, '_> {
    #[inline(never)]
    fn call_with_operands(&mut self, stack: &OperandStack, call: Call) -> Result {
        // The originals of the copies follow the arguments.
        let originals = self.arguments.len();
        self.pass_copies(call.param_count)?;
        let buffer = self.place_further_arguments(call, Val::NONE)?;
        let buffer = match buffer.stack {
            0 => self.number(self.legality.word(), 0)?,
            bytes => self.new_temporary(bytes, buffer.stack_alignment)?,
        };
        let draft = self.call_on_pushed(call)?;
        self.push_arguments(stack, call, buffer)?;
        self.machine.push(&draft)?;
        self.machine.close_group();
        let selected = self.select_pending()?;
        self.check_selected(selected)?;
        self.place_further_arguments(call, buffer)?;
        self.fill_copies(call.param_count, originals)
    }

    fn new_temporary(&mut self, size: u32, alignment: u32) -> Result<Val> {
        let slot = self.machine.add_slot(SlotUse::temporary(size, alignment, &self.now))?;
        self.frame_address(Anchor::Slot(slot))
    }

    /// Puts a new slot in the place of each argument that is passed by value, and appends the original.
    fn pass_copies(&mut self, param_count: usize) -> Result {
        let mut parts = Parts::of(0..param_count);
        while let Some(part) = parts.next(&self.params, self.legality) {
            if let Some((bytes, alignment)) = self.params[part.param].copied_bytes() {
                let copy = self.new_temporary(bytes, alignment)?;
                let original = core::mem::replace(&mut self.arguments[part.overall as usize], copy);
                self.arguments.push(original)?;
            }
        }
        Ok(())
    }

    fn fill_copies(&mut self, param_count: usize, mut original: usize) -> Result {
        let mut parts = Parts::of(0..param_count);
        while let Some(part) = parts.next(&self.params, self.legality) {
            if let Some((bytes, alignment)) = self.params[part.param].copied_bytes() {
                self.copy_bytes(self.arguments[part.overall as usize], self.arguments[original], bytes, alignment)?;
                original += 1;
            }
        }
        Ok(())
    }

    /// Lays out the arguments after the fixed ones, and stores them in `buffer` if that is given.
    fn place_further_arguments(&mut self, call: Call, buffer: Val) -> Result<ArgumentCursor> {
        let (mut parts, mut cursor) = (Parts::of(0..call.param_count), ArgumentCursor::default());
        let Some(fixed_params) = call.fixed_params else { return Ok(cursor) };
        while let Some(part) = parts.next(&self.params, self.legality) {
            cursor.in_memory = part.param >= fixed_params;
            let location = self.target.locate_param(&mut cursor, self.params[part.param], part.layout, part.within)?;
            if let (Location::Stack(offset), true) = (location, buffer != Val::NONE) {
                self.store_part(part.layout.part, buffer, offset, self.arguments[part.overall as usize])?;
            }
        }
        Ok(cursor)
    }

    fn store_part(&mut self, memory: Type, address: Val, offset: u32, value: Val) -> Result {
        let (mark, place) = (self.sketches.len(), self.offset_by(address, offset)?);
        let store = self.store(memory, place, value, Access::aligned(memory.bytes()))?;
        self.require(store, VReg::NONE)?;
        self.sketches.truncate(mark);
        Ok(())
    }

    /// Adds `operand` to `draft`, or to another instruction with `header` once that is full.
    fn list(&mut self, draft: &mut Draft, header: Header, operand: Operand) -> Result {
        if draft.is_full() {
            self.machine.push(draft)?;
            draft.restart(header);
        }
        draft.operand(operand);
        Ok(())
    }

    fn push_arguments(&mut self, stack: &OperandStack, call: Call, buffer: Val) -> Result {
        let (mut draft, mut parts) =
            (Draft::new(stack.push), Parts::of(0..call.fixed_params.unwrap_or(call.param_count)));
        let mut push = |this: &mut Self, value| {
            let operand = Operand::new(Role::Use, this.register(value)?);
            this.list(&mut draft, stack.push, operand)
        };

        while let Some(part) = parts.next(&self.params, self.legality) {
            let value = self.as_operand(part)?;
            push(self, value)?;
        }
        if call.fixed_params.is_some() {
            push(self, buffer)?;
        }
        self.machine.push(&draft)
    }

    /// A part of the selector's `arguments`, in the type in which it travels.
    fn as_operand(&mut self, part: Part) -> Result<Val> {
        let (value, ty) = (self.arguments[part.overall as usize], self.params[part.param].ty());
        OperandStack::carrier(self.legality, ty)
            .map_or(Ok(value), |carrier| self.sketch(Opcode::Splat, carrier, &[value], 0))
    }

    /// The register in which a part of a `ty` arrives, to end up in `name`. Its group must not be begun yet.
    fn operand_for(&mut self, name: VReg, ty: Type) -> Result<VReg> {
        let Some(carrier) = OperandStack::carrier(self.legality, ty) else { return Ok(name) };
        let arrival = self.new_registers(carrier)?;
        let operands = [self.input(carrier, Source::Register(arrival))?, self.number(self.legality.word(), 0)?];
        let lane = self.sketch(Opcode::ExtractLane, self.legality.layout(ty).part, &operands, 0)?;
        self.require(lane, name).map(|()| arrival)
    }

    fn unnamed_operand(&mut self, part: Part, ty: Type) -> Result<VReg> {
        self.new_registers(OperandStack::carrier(self.legality, ty).unwrap_or(part.layout.part))
    }

    fn call_on_pushed(&mut self, call: Call) -> Result<Draft> {
        let abi = self.target.abi();
        let direct = self.direct_callee(call.callee);
        let mut draft = Draft::new(match (call.is_tail, direct.is_some()) {
            (false, false) => abi.indirect_call,
            (false, true) => abi.call,
            (true, false) => abi.indirect_tail_call,
            (true, true) => abi.tail_call,
        });
        let mut parts = Parts::of(if call.is_tail { 0..0 } else { call.param_count..self.params.len() });
        while let Some(part) = parts.next(&self.params, self.legality) {
            let arrival = self.operand_for(VReg(call.results.0 + part.overall), self.params[part.param].ty())?;
            draft.operand(Operand::new(Role::Def, arrival));
        }
        match direct {
            Some(anchor) => draft.address(&Address::at(anchor, 0)),
            None => draft.operand(Operand::new(Role::Use, self.register(call.callee)?)),
        }
        Ok(draft)
    }

    /// Returns the selector's `arguments` as its `params`.
    #[inline(never)]
    fn return_operands(&mut self) -> Result {
        let mut draft = Draft::new(self.target.abi().ret);
        let mut parts = Parts::of(0..self.params.len());
        while let Some(part) = parts.next(&self.params, self.legality) {
            let value = self.as_operand(part)?;
            draft.operand(Operand::new(Role::Use, self.register(value)?));
        }
        self.machine.push(&draft)?;
        self.machine.close_group();
        let selected = self.select_pending()?;
        self.check_selected(selected)
    }

    /// Defines every operand of the function in order, in as many `ENTRY` instructions as that takes.
    #[inline(never)]
    fn receive_operands(&mut self, stack: &OperandStack) -> Result {
        let signature = self.function.signature();
        self.arguments.clear();
        self.sketches.clear();
        if let Some(address) = self.result_address {
            self.add_arrival(address)?;
        }
        let mut parts = Parts::of(0..signature.params.len());
        while let Some(part) = parts.next(signature.params, self.legality) {
            let arrival = self.receive_part(part)?;
            self.add_arrival(arrival)?;
        }
        if signature.fixed_params.is_some() {
            let buffer = self.new_registers(Type::PTR)?;
            self.add_arrival(buffer)?;
            self.machine.needs.variadic = Some(ArgumentCursor::default());
        }
        let mut draft = Draft::new(Header::ENTRY);
        for position in 0..self.arguments.len() {
            let arrival = Operand::new(Role::Def, self.register(self.arguments[position])?);
            self.list(&mut draft, Header::ENTRY, arrival)?;
        }
        self.machine.push(&draft)?;
        draft.restart(stack.result_classes);
        let mut parts = Parts::of(0..if self.result_address.is_some() { 0 } else { signature.results.len() });
        while let Some(part) = parts.next(signature.results, self.legality) {
            draft.operand(Operand::new(Role::Def, self.unnamed_operand(part, signature.results[part.param].ty())?));
        }
        self.machine.push(&draft)?;
        self.machine.close_group();
        Ok(())
    }

    fn add_arrival(&mut self, vreg: VReg) -> Result {
        let arrival = self.input(Type::VOID, Source::Register(vreg))?;
        self.arguments.push(arrival)
    }

    /// The register in which a part of a parameter arrives. Its padding is cleared from there.
    fn receive_part(&mut self, part: Part) -> Result<VReg> {
        let (param, ty) = (self.function.signature().params[part.param], part.layout.part);
        let Some(name) = self.named(Value(part.param as u32)).map(|first| VReg(first.0 + part.within)) else {
            return self.unnamed_operand(part, param.ty());
        };
        let bits = param.ty().bits().saturating_sub(part.within * ty.bits());
        if !param.ty().is_int() || param.ty().is_vector() || param.extension() == Extension::Zero || bits >= ty.bits() {
            return self.operand_for(name, param.ty());
        }
        let arrival = self.new_registers(ty)?;
        let raw = self.input(ty, Source::Register(arrival))?;
        let clean = self.extend(raw, bits, Extension::Zero)?;
        self.require(clean, name).map(|()| arrival)
    }
}
