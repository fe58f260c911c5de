//! Writes calls and returns in machine IR, for both tiers, by the [plans](crate::lower::calls) of a
//! target with registers.
//!
//! An argument in a register becomes a use of the call that is fixed to that register, so the
//! allocator writes the moves. An argument on the stack becomes a store before the call. Since
//! selection runs backward, the call is written first.

use core::ops::Range;

use super::{Context, DagTarget, Matcher, Nodes};
use crate::arena::{Region, Vec};
use crate::dag::node::Source;
use crate::dag::{Dag, Node, Val};
use crate::error::Result;
use crate::ir::{Access, ConventionKind, Extension, Opcode, Param, Type, Value};
use crate::lower::calls::{ParamPlan, Part, ResultPlan, SplitCopy};
use crate::lower::conventions::reach;
use crate::mir::{
    Address, Anchor, ArgumentCursor, Draft, Header, Location, Operand, Pseudo, Reg, Role, VReg,
};
use crate::support::{CARRIES, DEBUGS, UNWINDS, low_mask};
use crate::{ensure, limits};

/// A call whose signature and arguments are in a [`CallLowering`].
#[derive(Clone, Copy)]
pub(super) struct Call {
    pub callee: Val,
    /// How many of [`CallLowering::params`] are parameters. The rest are results.
    pub param_count: usize,
    pub fixed_params: Option<usize>,
    pub convention: ConventionKind,
    pub is_tail: bool,
    /// It unwinds to a landing pad.
    pub is_invoked: bool,
    /// The first of consecutive registers for the parts of all results; none if they are not
    /// wanted.
    pub results: VReg,
}

impl Call {
    #[inline(always)]
    fn plan(self, target: &dyn DagTarget) -> ParamPlan<'_> {
        ParamPlan::for_call(target, self.param_count, self.fixed_params)
            .in_convention(self.convention)
    }
}

/// The operands of the call or the return that is being selected.
pub(super) struct CallLowering<'s> {
    /// The parameters and then the results of a call, or the results of a return.
    pub params: Vec<'s, Param>,
    /// The node of each part that is passed or returned.
    pub arguments: Vec<'s, Val>,
    /// Where the function's own results go, if they do not fit in registers.
    pub result_address: Option<VReg>,
}

impl<'s> CallLowering<'s> {
    pub fn new(scratch: Region<'s>) -> Self {
        Self {
            params: Vec::new(scratch),
            arguments: Vec::new(scratch),
            result_address: None,
        }
    }

    /// Takes the operands from values of the IR, each of which must fit one register.
    pub fn list_values(
        &mut self,
        nodes: &mut Nodes<'_, '_>,
        params: &[Param],
        values: &[Value],
    ) -> Result {
        self.params.clear();
        self.arguments.clear();
        self.params.extend_from_slice(params)?;
        for (param, &value) in params.iter().zip(values) {
            ensure!(
                !CARRIES || !nodes.legality.copies_to_frame(*param),
                Unsupported,
                "a patchpoint cannot pass a copy by reference"
            );
            let mut argument = nodes.leaf(value)?;
            if param.extension() == Extension::Sign && param.ty().is_int() {
                argument = nodes.extend(argument, param.ty().bits(), Extension::Sign)?;
            }
            self.arguments.push(argument)?;
        }
        Ok(())
    }

    /// Takes the operands from `Argument` nodes.
    pub fn list_nodes(&mut self, dag: &Dag<'_>, arguments: &[Val]) -> Result {
        self.params.clear();
        self.arguments.clear();
        for &argument in arguments {
            let argument = dag.node(argument);
            self.params.push(Param::from_raw(argument.aux))?;
            self.arguments.extend_from_slice(dag.operands(argument))?;
        }
        Ok(())
    }

    #[inline(never)]
    pub fn call(&mut self, matcher: &mut Matcher<'_, '_, '_>, mut call: Call) -> Result {
        if call.results == VReg::NONE {
            for result in &self.params[call.param_count..] {
                call.results = call.results.min(matcher.out.passed_registers(result.ty())?);
            }
        }
        if let Some(stack) = matcher.cx.target.operand_stack() {
            return (stack.call)(self, matcher, stack, call);
        }
        let end = self.call_instruction(matcher, call)?;
        matcher.require_pending()?;
        if end.stack > 0 {
            self.store_arguments(matcher, call, end)
        } else {
            Ok(())
        }
    }

    /// Writes the call with its register operands. Returns the cursor past its parameters.
    #[inline(never)]
    fn call_instruction(
        &self,
        matcher: &mut Matcher<'_, '_, '_>,
        call: Call,
    ) -> Result<ArgumentCursor> {
        let target = matcher.cx.target;
        let abi = target.abi();
        let callee = matcher.nodes.node(call.callee);
        let direct = direct_callee(callee);
        let header = abi.call_header(direct.is_some(), call.is_tail);
        let mut draft = Draft::new(header.with_convention(call.convention));
        let is_patchpoint = DEBUGS && callee.opcode == Opcode::OrderedIntrinsic;
        if is_patchpoint {
            draft.restart(Header::PATCHPOINT);
            draft.immediate(callee.detail());
        }

        let results = if call.is_tail {
            0..0
        } else {
            call.param_count..self.params.len()
        };
        let mut plan = ResultPlan::new(target, results.clone(), call.fixed_params.is_some())
            .in_convention(call.convention);
        let mut has_transfers = false;
        let mut arrivals = Arrivals::default();
        while let Some((part, location)) = plan.next(&self.params) {
            if let Some(Location::Reg(reg)) = location {
                let result = VReg(call.results.0 + part.overall);
                let arrival = arrivals.next(matcher, result, self.params[part.param], part)?;
                draft.operand(Operand::new(Role::Def, arrival).fixed(reg));
            } else {
                has_transfers = true;
            }
        }
        if direct.is_none() && !is_patchpoint {
            let callee = Operand::new(Role::Use, matcher.register(call.callee)?);
            draft.operand(if call.is_tail {
                callee.fixed(abi.tail_callee_in(call.convention))
            } else {
                callee
            });
        }

        let mut plan = call.plan(target);
        while let Some((part, location)) = plan.next(&self.params)? {
            match (location, self.params[part.param].copied_bytes()) {
                (Location::Reg(reg), _) => self.pass_part(matcher, &mut draft, part, reg)?,
                (Location::Stack(offset), Some((bytes, _))) if CARRIES => {
                    let source = self.arguments[part.overall as usize];
                    pass_words(
                        matcher,
                        &mut draft,
                        source,
                        SplitCopy::new(target, offset, bytes),
                    )?;
                }
                _ => {}
            }
        }
        if let Some((reg, bank)) = abi.variadic_count.filter(|_| call.fixed_params.is_some()) {
            let count = matcher
                .nodes
                .number(Type::I32, plan.cursor.registers[bank].into())?;
            pass(matcher, &mut draft, count, reg)?;
        }
        ensure!(
            !draft.has_overflowed(),
            Limit,
            "a call passes the limit of 31 registers for arguments and results"
        );
        if call.convention.callee_pops() {
            let popped = abi.popped_bytes(&plan.cursor);
            draft.immediate(popped);
            if !call.is_tail {
                matcher.out.machine.needs.note_popping_call(popped);
            }
        }
        if let Some(anchor) = direct {
            draft.address(&Address::at(reach(anchor, call.convention), 0));
        }
        if UNWINDS && call.is_invoked {
            push_call_site(matcher, &mut draft)?;
        } else {
            matcher.out.machine.push(&mut draft)?;
        }
        if has_transfers {
            self.transfer(matcher, results, &mut draft, Some(call.results))?;
        }
        matcher.out.machine.close_group();
        Ok(plan.cursor)
    }

    #[inline]
    fn pass_part(
        &self,
        matcher: &mut Matcher<'_, '_, '_>,
        draft: &mut Draft,
        part: Part,
        reg: Reg,
    ) -> Result {
        let mut value = self.packed(matcher, part)?;
        let mut ty = self.params[part.param].ty();
        while let Some(carrier) = carrier_of(matcher.cx.target, ty) {
            let opcode = if carrier.is_vector() {
                Opcode::ZExt
            } else {
                Opcode::Bitcast
            };
            value = matcher.nodes.sketch(
                opcode,
                matcher.cx.legality.layout(carrier).part,
                &[value],
                0,
            )?;
            ty = carrier;
        }
        pass(matcher, draft, value, reg)
    }

    /// The node of `part`, in its carrier if it has one.
    #[inline]
    fn packed(&self, matcher: &mut Matcher<'_, '_, '_>, part: Part) -> Result<Val> {
        let mut value = self.arguments[part.overall as usize];
        if !part.is_carried() {
            return Ok(value);
        }
        if part.layout.part == Type::F32 && self.params[part.param].ty().lane_bits() == 16 {
            // A 16-bit float is NaN-boxed: the rest of its register holds ones.
            value = matcher
                .nodes
                .with_number(Opcode::Or, value, !low_mask(16))?;
        }
        let opcode = part.packing(self.params[part.param]);
        let half = part.half().unwrap_or(0);
        matcher
            .nodes
            .sketch(opcode, part.layout.part, &[value], half.into())
    }

    /// Handles the results that travel outside the allocated registers, as on the x87 stack. After
    /// a call it takes them into the registers from `taken` on. Before a return it gives them.
    #[cold]
    fn transfer(
        &self,
        matcher: &mut Matcher<'_, '_, '_>,
        results: Range<usize>,
        draft: &mut Draft,
        taken: Option<VReg>,
    ) -> Result {
        let mut plan = ResultPlan::new(matcher.cx.target, results, false);
        while let Some((part, location)) = plan.next(&self.params) {
            let Some(Location::Transfer { take, give }) = location else {
                continue;
            };
            if part.within == 0 {
                draft.restart(if taken.is_some() { take } else { give });
            }
            draft.operand(match taken {
                Some(first) => Operand::new(Role::Def, VReg(first.0 + part.overall)),
                None => Operand::new(
                    Role::Use,
                    matcher.register(self.arguments[part.overall as usize])?,
                ),
            });
            if part.within + 1 == part.layout.count {
                matcher.out.machine.push(draft)?;
                // Each group goes before the earlier ones, so results are given in reverse.
                if taken.is_none() {
                    matcher.out.machine.close_group();
                }
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn store_arguments(
        &self,
        matcher: &mut Matcher<'_, '_, '_>,
        call: Call,
        end: ArgumentCursor,
    ) -> Result {
        ensure!(
            end.stack <= limits::FRAME_BYTES,
            Limit,
            "the stack frame passes the limit of 1 GiB"
        );
        let needs = &mut matcher.out.machine.needs;
        needs.outgoing = needs.outgoing.max(if call.is_tail { 0 } else { end.stack });
        needs.alignment = needs.alignment.max(end.stack_alignment);
        let mut area = matcher.nodes.frame_address(if call.is_tail {
            Anchor::Incoming
        } else {
            Anchor::Outgoing
        })?;
        if call.is_tail && call.convention.callee_pops() {
            let popped = matcher.cx.target.abi().popped_bytes(&end);
            let conventions = matcher.cx.function.attributes.conventions();
            area = matcher
                .nodes
                .offset_by(area, conventions.shift_for(popped))?;
        }
        // A tail call overwrites the function's own arguments, from which a struct that it passes
        // by value may come. So its arguments are gathered in a slot, which is copied over them
        // last.
        let has_copies = self.params[..call.param_count]
            .iter()
            .any(|param| param.copied_bytes().is_some());
        if call.is_tail && has_copies {
            let staging = matcher.new_temporary(end.stack, end.stack_alignment.max(1))?;
            matcher.copy_bytes(area, staging, end.stack, 1)?;
            area = staging;
        }
        let mut plan = call.plan(matcher.cx.target);
        while let Some((part, location)) = plan.next(&self.params)? {
            let Location::Stack(offset) = location else {
                continue;
            };
            let mark = matcher.nodes.sketches.len();
            let value = self.packed(matcher, part)?;
            if let Some((bytes, alignment)) = self.params[part.param].copied_bytes() {
                let copy = SplitCopy::new(matcher.cx.target, offset, bytes);
                let place = matcher.nodes.offset_by(area, copy.offset)?;
                let source = matcher.nodes.offset_by(value, copy.skipped())?;
                matcher.copy_bytes(place, source, copy.rest, alignment)?;
            } else {
                let place = matcher.nodes.offset_by(area, offset)?;
                let store = matcher.nodes.store(
                    part.layout.part,
                    place,
                    value,
                    Access::aligned(8).at_offset(offset),
                )?;
                matcher.require(store, VReg::NONE)?;
            }
            matcher.nodes.sketches.truncate(mark);
        }
        Ok(())
    }

    /// Writes a return of the listed operands.
    #[inline(never)]
    pub fn ret(&mut self, matcher: &mut Matcher<'_, '_, '_>) -> Result {
        let Context {
            function,
            target,
            legality,
            ..
        } = matcher.cx;
        if let Some(stack) = target.operand_stack() {
            return (stack.ret)(self, matcher);
        }
        let mut draft = Draft::new(target.abi().ret);
        let results = 0..self.params.len();
        // Some conventions give the address of a struct result back, be it hidden or a parameter.
        let explicit = function
            .signature()
            .params
            .iter()
            .position(|param| param.is_struct_result());
        let explicit = explicit
            .filter(|_| results.is_empty())
            .map(|position| Source::Part(Value(position as u32), 0));
        if let Some((source, reg)) = self
            .result_address
            .map(Source::Register)
            .or(explicit)
            .zip(target.abi().struct_result)
        {
            let pointer = matcher.nodes.input(legality.word(), source)?;
            pass(matcher, &mut draft, pointer, reg)?;
        }

        let mut plan = ResultPlan::of(target, &function.signature(), results.len());
        let mut has_transfers = false;
        while let Some((part, location)) = plan.next(&self.params) {
            match location {
                Some(Location::Reg(reg)) => self.pass_part(matcher, &mut draft, part, reg)?,
                _ => has_transfers = true,
            }
        }
        matcher.out.machine.push(&mut draft)?;
        matcher.out.machine.close_group();
        if has_transfers {
            self.transfer(matcher, results, &mut draft, None)?;
        }
        matcher.require_pending()
    }
}

/// Writes the `call` that ends the current block, between the marks of its site.
#[inline(never)]
fn push_call_site(matcher: &mut Matcher<'_, '_, '_>, call: &mut Draft) -> Result {
    let machine = &mut matcher.out.machine;
    let block = machine.graph.block(matcher.out.block).source;
    let mark = &mut Draft::new(Pseudo::CallSite.header());
    mark.immediate(matcher.cx.function.pad_of(block).0);
    machine.push(mark)?;
    machine.push(call)?;
    mark.restart(Pseudo::CallSite.header());
    machine.push(mark)
}

/// Passes the first words of the `byval` argument at `source`.
#[inline]
fn pass_words(
    matcher: &mut Matcher<'_, '_, '_>,
    draft: &mut Draft,
    source: Val,
    copy: SplitCopy,
) -> Result {
    for (position, &reg) in (0..).zip(copy.registers) {
        let address = matcher
            .nodes
            .offset_by(source, position * SplitCopy::WORD)?;
        let access = Access::aligned(SplitCopy::WORD);
        let word = matcher.nodes.load(Type::I32, Type::I32, address, access)?;
        pass(matcher, draft, word, reg)?;
    }
    Ok(())
}

/// The symbol that `callee` is, if a call can name it.
#[inline]
pub(super) fn direct_callee(callee: &Node) -> Option<Anchor> {
    (callee.opcode == Opcode::Global && callee.symbol_offset() == 0)
        .then(|| Anchor::Symbol(callee.symbol()))
}

/// Names the registers in which the parts of parameters or results arrive.
#[derive(Default)]
pub(super) struct Arrivals {
    /// That of the high half of the latest `f64` that travels in two.
    high_half: Option<VReg>,
}

impl Arrivals {
    /// The register in which `part` of `param` arrives, so that it ends up in `vreg`. This may
    /// write conversions, which go after the group that defines the register, so that group must
    /// not be begun yet.
    #[inline]
    pub fn next(
        &mut self,
        matcher: &mut Matcher<'_, '_, '_>,
        vreg: VReg,
        param: Param,
        part: Part,
    ) -> Result<VReg> {
        if !part.is_carried() {
            return arrival(matcher, vreg, param);
        }
        if let Some(high_half) = self.high_half.take() {
            return Ok(high_half);
        }
        let carrier = part.layout.part;
        let first = matcher.out.new_registers(carrier)?;
        let mut operands = [matcher.nodes.input(carrier, Source::Register(first))?; 2];
        if part.half().is_some() {
            let high_half = *self.high_half.insert(matcher.out.new_registers(carrier)?);
            operands[1] = matcher.nodes.input(carrier, Source::Register(high_half))?;
        }
        let operands = &operands[..1 + usize::from(part.half().is_some())];
        let unpacked = matcher
            .nodes
            .sketch(part.unpacking(), part.held, operands, 0)?;
        matcher.require(unpacked, vreg).map(|()| first)
    }
}

/// The register in which `param` arrives, so that it ends up in `vreg`. It differs for a short
/// vector.
#[inline]
fn arrival(matcher: &mut Matcher<'_, '_, '_>, mut vreg: VReg, param: Param) -> Result<VReg> {
    let Context {
        target, legality, ..
    } = matcher.cx;
    let mut ty = param.ty();
    while let Some(carrier) = carrier_of(target, ty) {
        let arrival = matcher.out.new_registers(carrier)?;
        let carried = matcher
            .nodes
            .input(legality.layout(carrier).part, Source::Register(arrival))?;
        let opcode = if carrier.is_vector() {
            Opcode::Trunc
        } else {
            Opcode::Bitcast
        };
        let converted = matcher
            .nodes
            .sketch(opcode, legality.layout(ty).part, &[carried], 0)?;
        matcher.require(converted, vreg)?;
        vreg = arrival;
        ty = carrier;
    }
    Ok(vreg)
}

/// The type that a short vector is converted to for its trip in a register.
#[inline]
fn carrier_of(target: &dyn DagTarget, ty: Type) -> Option<Type> {
    ty.is_vector().then(|| (target.abi().vector_carrier)(ty))?
}

#[inline]
fn pass(matcher: &mut Matcher<'_, '_, '_>, draft: &mut Draft, value: Val, reg: Reg) -> Result {
    draft.operand(Operand::new(Role::Use, matcher.register(value)?).fixed(reg));
    draft.widen(matcher.nodes.type_of(value).bytes());
    Ok(())
}
