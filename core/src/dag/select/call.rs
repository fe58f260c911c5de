//! Calls and returns, for both tiers. The target only says where each part travels.

use core::ops::Range;

use super::Selector;
use super::sketch::Source;
use crate::dag::Val;
use crate::error::Result;
use crate::ir::{Access, Block, Opcode, Param, Signature, Symbol, TailCall, Type, Value};
use crate::lower::calls::returns_in_memory;
use crate::mir::{Address, Anchor, ArgumentCursor, Draft, Header, Location, Operand, Reg, Role, SlotUse, VReg};
use crate::options::Level;
use crate::support::DEBUGS;
use crate::target::legality::{Layout, Legality};
use crate::{ensure, limits};

/// The most bytes of an argument that are copied by plain loads and stores.
const INLINE_COPY: u32 = 128;

/// A call whose parameters and then results are in the selector's `params`, and whose parts are in its `arguments`.
#[derive(Clone, Copy)]
pub(super) struct Call {
    pub callee: Val,
    pub param_count: usize,
    pub fixed_params: Option<usize>,
    pub is_tail: bool,
    /// The first of consecutive registers for the parts of all results; none if they are not wanted.
    pub results: VReg,
}

/// One part of a parameter or result.
#[derive(Clone, Copy)]
pub(super) struct Part {
    /// The parameter's position, the part's position in it, and the part's position among all.
    pub param: usize,
    pub within: u32,
    pub overall: u32,
    pub layout: Layout,
}

/// Steps through the parts of a list of parameters, without borrowing the list.
pub(super) struct Parts {
    remaining: Range<usize>,
    current: Option<Part>,
}

impl Parts {
    pub fn of(positions: Range<usize>) -> Self {
        Self { remaining: positions, current: None }
    }

    #[cfg_attr(feature = "speed", inline(always))]
    pub fn next(&mut self, params: &[Param], legality: &Legality) -> Option<Part> {
        let overall = self.current.map_or(0, |part| part.overall + 1);
        self.current = match self.current {
            Some(part) if part.within + 1 < part.layout.count => {
                Some(Part { within: part.within + 1, overall, ..part })
            }
            _ => self.remaining.next().map(|param| Part {
                param,
                within: 0,
                overall,
                layout: legality.passed_layout(params[param].ty()),
            }),
        };
        self.current
    }
}

impl Selector<'_, '_, '_> {
    /// The call before the return that ends `block`, if it can and should take the return's place.
    pub fn find_tail_call(&self, block: Block) -> Result<Value> {
        let (function, terminator) = (self.function, self.function.terminator(block));
        let Some((call, inst)) = (terminator.opcode() == Opcode::Return).then(|| function.final_call(block)).flatten()
        else {
            return Ok(Value::NONE);
        };
        let (tail, callee, own) =
            (function.call_site(&inst).tail, function.signature_of(function.call_site(&inst)), function.signature());
        if tail == TailCall::Never || tail == TailCall::Allowed && self.options.level == Level::Fast {
            return Ok(Value::NONE);
        }
        let forwards = callee.results == own.results
            && (call.0..).map(Value).zip(function.operands(&terminator)).all(|(result, &returned)| result == returned);
        let discards = own.results.is_empty()
            && callee.results.iter().all(|result| self.is_simple(result.ty()))
            && callee.results.len() <= 1;
        let in_memory = returns_in_memory(self.target, callee.results)?;
        if let Some(stack) = self.target.operand_stack() {
            return (stack.allows_tail_call)(stack, &callee, forwards, tail)
                .map(|is_allowed| if is_allowed { call } else { Value::NONE });
        }
        let stack = self.stack_bytes(&callee, in_memory)?;
        if tail == TailCall::Required {
            ensure!(own.fixed_params.is_none(), Unsupported, "a required tail call cannot forward variadic arguments");
            ensure!(
                (forwards || discards) && stack <= self.stack_bytes(&own, in_memory)?,
                Unsupported,
                "a required tail call's signature does not match its caller's"
            );
            return Ok(call);
        }
        let has_struct_result = own.params.iter().any(|param| param.is_struct_result());
        let is_possible = (forwards || discards)
            && stack == 0
            && !in_memory
            && !has_struct_result
            && !function.attributes().calls_returns_twice;
        Ok(if is_possible { call } else { Value::NONE })
    }

    /// The cursor after the hidden pointer for results in memory, if there is one, and that pointer's location.
    pub fn first_cursor(
        &self,
        is_variadic: bool,
        results_in_memory: bool,
    ) -> Result<(ArgumentCursor, Option<Location>)> {
        let mut cursor = ArgumentCursor { is_variadic, ..ArgumentCursor::default() };
        let layout = self.legality.layout(Type::PTR);
        let hidden = results_in_memory
            .then(|| self.target.locate_param(&mut cursor, Param::STRUCT_RESULT, layout, 0))
            .transpose()?;
        Ok((cursor, hidden))
    }

    fn stack_bytes(&self, signature: &Signature<'_>, results_in_memory: bool) -> Result<u32> {
        let (params, mut parts) = (signature.params, Parts::of(0..signature.params.len()));
        let (mut cursor, _) = self.first_cursor(signature.fixed_params.is_some(), results_in_memory)?;
        while let Some(part) = parts.next(params, self.legality) {
            self.locate(&mut cursor, params[part.param], part, signature.fixed_params)?;
        }
        Ok(cursor.stack)
    }

    #[inline]
    fn locate(&self, cursor: &mut ArgumentCursor, param: Param, part: Part, fixed: Option<usize>) -> Result<Location> {
        cursor.is_unnamed = fixed.is_some_and(|fixed| part.param >= fixed);
        self.target.locate_param(cursor, param, part.layout, part.within)
    }

    #[inline(never)]
    pub fn call(&mut self, mut call: Call) -> Result {
        if call.results == VReg::NONE {
            for position in call.param_count..self.params.len() {
                call.results = call.results.min(self.passed_registers(self.params[position].ty())?);
            }
        }
        if let Some(stack) = self.target.operand_stack() {
            return (stack.call)(self, stack, call);
        }
        let cursor = self.call_instruction(call)?;
        let selected = self.select_pending()?;
        self.check_selected(selected)?;
        if cursor.stack > 0 { self.store_arguments(call, cursor) } else { Ok(()) }
    }

    /// The symbol that `callee` is, if a call can name it.
    #[inline]
    pub fn direct_callee(&self, callee: Val) -> Option<Anchor> {
        let node = self.node(callee);
        let has_offset = node.aux >> 32 != 0;
        (node.opcode == Opcode::Global && !has_offset).then(|| Anchor::Symbol(Symbol::from_raw(node.detail())))
    }

    /// Writes the call with its register operands. Returns the cursor past its parameters.
    #[inline(never)]
    fn call_instruction(&mut self, call: Call) -> Result<ArgumentCursor> {
        let (abi, callee) = (self.target.abi(), *self.node(call.callee));
        let direct = self.direct_callee(call.callee);
        let headers = [[abi.indirect_call, abi.call], [abi.indirect_tail_call, abi.tail_call]];
        let mut draft = Draft::new(headers[usize::from(call.is_tail)][usize::from(direct.is_some())]);
        let is_patchpoint = DEBUGS && callee.opcode == Opcode::OrderedIntrinsic;
        if is_patchpoint {
            draft.restart(Header::PATCHPOINT);
            draft.immediate(callee.detail());
        }
        let results = if call.is_tail { 0..0 } else { call.param_count..self.params.len() };
        let (mut parts, mut cursor, mut has_transfers) = (Parts::of(results.clone()), ArgumentCursor::default(), false);
        while let Some(part) = parts.next(&self.params, self.legality) {
            match self.target.locate_result(&mut cursor, self.params[part.param], part.layout, part.within) {
                Some(Location::Reg(reg)) => {
                    let arrival = self.arrival(VReg(call.results.0 + part.overall), self.params[part.param])?;
                    draft.operand(Operand::new(Role::Def, arrival).fixed(reg))
                }
                _ => has_transfers = true,
            }
        }
        if direct.is_none() && !is_patchpoint {
            let callee = Operand::new(Role::Use, self.register(call.callee)?);
            draft.operand(if call.is_tail { callee.fixed(abi.tail_callee) } else { callee });
        }
        let mut parts = Parts::of(0..call.param_count);
        let mut cursor = ArgumentCursor { is_variadic: call.fixed_params.is_some(), ..ArgumentCursor::default() };
        while let Some(part) = parts.next(&self.params, self.legality) {
            if let Location::Reg(reg) = self.locate(&mut cursor, self.params[part.param], part, call.fixed_params)? {
                self.pass_part(&mut draft, part, reg)?;
            }
        }
        if let Some((reg, bank)) = abi.variadic_count.filter(|_| call.fixed_params.is_some()) {
            let count = self.number(Type::I32, cursor.registers[bank].into())?;
            self.pass(&mut draft, count, reg)?;
        }
        ensure!(!draft.has_overflowed(), Limit, "a call passes the limit of 31 registers for arguments and results");
        direct.into_iter().for_each(|anchor| draft.address(&Address::at(anchor, 0)));
        self.machine.push(&draft)?;
        if has_transfers {
            self.transfer(results, &mut draft, Some(call.results))?;
        }
        self.machine.close_group();
        Ok(cursor)
    }

    /// The register in which `param` arrives, to end up in `vreg`. The group that defines it must not be begun yet.
    #[inline]
    pub fn arrival(&mut self, mut vreg: VReg, param: Param) -> Result<VReg> {
        let mut ty = param.ty();
        while let Some(carrier) = self.carrier(ty) {
            let arrival = self.new_registers(carrier)?;
            let carried = self.input(self.legality.layout(carrier).part, Source::Register(arrival))?;
            let opcode = if carrier.is_vector() { Opcode::Trunc } else { Opcode::Bitcast };
            let converted = self.sketch(opcode, self.legality.layout(ty).part, &[carried], 0)?;
            self.require(converted, vreg)?;
            (vreg, ty) = (arrival, carrier);
        }
        Ok(vreg)
    }

    #[inline]
    fn carrier(&self, ty: Type) -> Option<Type> {
        ty.is_vector().then(|| (self.target.abi().vector_carrier)(ty))?
    }

    #[inline]
    fn pass_part(&mut self, draft: &mut Draft, part: Part, reg: Reg) -> Result {
        let (mut value, mut ty) = (self.arguments[part.overall as usize], self.params[part.param].ty());
        while let Some(carrier) = self.carrier(ty) {
            let opcode = if carrier.is_vector() { Opcode::ZExt } else { Opcode::Bitcast };
            (value, ty) = (self.sketch(opcode, self.legality.layout(carrier).part, &[value], 0)?, carrier);
        }
        self.pass(draft, value, reg)
    }

    #[inline]
    fn pass(&mut self, draft: &mut Draft, value: Val, reg: Reg) -> Result {
        draft.operand(Operand::new(Role::Use, self.register(value)?).fixed(reg));
        draft.widen(self.type_of(value).bytes());
        Ok(())
    }

    /// Takes results that lie outside registers into those from `taken` on, or else gives the arguments, in reverse.
    #[cold]
    fn transfer(&mut self, results: Range<usize>, draft: &mut Draft, taken: Option<VReg>) -> Result {
        let (mut parts, mut cursor) = (Parts::of(results), ArgumentCursor::default());
        while let Some(part) = parts.next(&self.params, self.legality) {
            let location = self.target.locate_result(&mut cursor, self.params[part.param], part.layout, part.within);
            let Some(Location::Transfer { take, give }) = location else { continue };
            if part.within == 0 {
                draft.restart(if taken.is_some() { take } else { give });
            }
            draft.operand(match taken {
                Some(first) => Operand::new(Role::Def, VReg(first.0 + part.overall)),
                None => Operand::new(Role::Use, self.register(self.arguments[part.overall as usize])?),
            });
            if part.within + 1 == part.layout.count {
                self.machine.push(draft)?;
                taken.is_none().then(|| self.machine.close_group());
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn store_arguments(&mut self, call: Call, end: ArgumentCursor) -> Result {
        ensure!(end.stack <= limits::FRAME_BYTES, Limit, "the stack frame passes the limit of 1 GiB");
        let needs = &mut self.machine.needs;
        needs.outgoing = needs.outgoing.max(if call.is_tail { 0 } else { end.stack });
        needs.alignment = needs.alignment.max(end.stack_alignment);
        let area = self.frame_address(if call.is_tail { Anchor::Incoming } else { Anchor::Outgoing })?;
        // A tail call's copies may come from the very area that they go to, so they are made in a slot first.
        let has_copies = self.params[..call.param_count].iter().any(|param| param.copied_bytes().is_some());
        let staged = if call.is_tail && has_copies {
            let slot = SlotUse::temporary(end.stack, end.stack_alignment.max(1), &self.now);
            let slot = self.machine.add_slot(slot)?;
            let staged = self.frame_address(Anchor::Slot(slot))?;
            self.copy_bytes(area, staged, end.stack, 1)?;
            staged
        } else {
            area
        };
        let (mut parts, (mut cursor, _)) =
            (Parts::of(0..call.param_count), self.first_cursor(call.fixed_params.is_some(), false)?);
        while let Some(part) = parts.next(&self.params, self.legality) {
            let (param, mark) = (self.params[part.param], self.sketches.len());
            let Location::Stack(offset) = self.locate(&mut cursor, param, part, call.fixed_params)? else {
                continue;
            };
            let (place, value) = (self.offset_by(staged, offset)?, self.arguments[part.overall as usize]);
            match param.copied_bytes() {
                Some((bytes, alignment)) => self.copy_bytes(place, value, bytes, alignment)?,
                None => {
                    let store = self.store(part.layout.part, place, value, Access::aligned(8).at_offset(offset))?;
                    self.require(store, VReg::NONE)?;
                }
            }
            self.sketches.truncate(mark);
        }
        Ok(())
    }

    /// A long copy is a `MemCopy` node, which every target selects without a call.
    pub fn copy_bytes(&mut self, to: Val, from: Val, bytes: u32, alignment: u32) -> Result {
        if bytes <= INLINE_COPY {
            return self.copy_in_line(to, from, bytes, Access::aligned(alignment.min(8)));
        }
        let bytes = self.number(self.legality.word(), bytes.into())?;
        let copy = self.sketch(Opcode::MemCopy, Type::VOID, &[to, from, bytes], Access::UNALIGNED.inline().0.into())?;
        self.require(copy, VReg::NONE)
    }

    /// Returns the selector's `arguments` as its `params`.
    #[inline(never)]
    pub fn ret(&mut self) -> Result {
        if let Some(stack) = self.target.operand_stack() {
            return (stack.ret)(self);
        }
        let (abi, word) = (self.target.abi(), self.legality.word());
        let (mut draft, results) = (Draft::new(abi.ret), 0..self.params.len());
        let explicit = self.function.signature().params.iter().position(|param| param.is_struct_result());
        let pointer = self
            .result_address
            .map(Source::Register)
            .or(explicit.filter(|_| results.is_empty()).map(|position| Source::Part(Value(position as u32), 0)));
        let pointer = pointer.map(|source| self.input(word, source)).transpose()?;
        if let Some((pointer, reg)) = pointer.zip(abi.struct_result) {
            self.pass(&mut draft, pointer, reg)?;
        }

        let (mut parts, mut cursor, mut has_transfers) = (Parts::of(results.clone()), ArgumentCursor::default(), false);
        while let Some(part) = parts.next(&self.params, self.legality) {
            match self.target.locate_result(&mut cursor, self.params[part.param], part.layout, part.within) {
                Some(Location::Reg(reg)) => self.pass_part(&mut draft, part, reg)?,
                _ => has_transfers = true,
            }
        }
        self.machine.push(&draft)?;
        self.machine.close_group();
        if has_transfers {
            self.transfer(results, &mut draft, None)?;
        }
        let selected = self.select_pending()?;
        self.check_selected(selected)
    }
}
