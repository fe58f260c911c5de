//! Calls, returns and parameters, by the [plans](crate::lower::calls) of a target with registers.
//!
//! What travels in a register becomes an operand that is fixed to it, so the machine writes the
//! moves. An argument on the stack is stored before the call.

use super::{RegisterMachine, sites};
use crate::baseline::{Arguments, Call, Kind, Machine, Node, Selector};
use crate::error::Result;
use crate::ir::{Access, Extension, Opcode, Param, Value};
use crate::lower::calls::{ParamPlan, ResultPlan, returns_in_memory};
use crate::mir::{Address, Anchor, Draft, Header, Location, Operand, Reg, Role, VReg};
use crate::target::templates::Scalar;
use crate::{ensure, fault, limits};

pub(super) type Native<'f, 'o, 's, 'c, 'm> = Selector<'c, 'm, RegisterMachine<'f, 'o, 's>>;

/// A call or a return that is being put together.
struct Transfer {
    draft: Draft,
    dying: u32,
    count: u32,
}

impl Transfer {
    #[inline]
    fn new(header: Header) -> Self {
        Self {
            draft: Draft::new(header),
            dying: 0,
            count: 0,
        }
    }

    #[inline]
    fn add(&mut self, operand: Operand, dies: bool) {
        self.draft.operand(operand);
        self.dying |= u32::from(dies).unbounded_shl(self.count);
        self.count += 1;
    }

    #[inline]
    fn pass(&mut self, selector: &mut Native<'_, '_, '_, '_, '_>, leaf: Node, reg: Reg) -> Result {
        self.add(
            Operand::new(Role::Use, selector.register(leaf)?).fixed(reg),
            leaf.dies,
        );
        self.draft.widen(leaf.kind.scalar.bits() / 8);
        Ok(())
    }

    #[inline]
    fn write(&mut self, selector: &mut Native<'_, '_, '_, '_, '_>) -> Result {
        ensure!(
            !self.draft.has_overflowed(),
            Limit,
            "a call passes the limit of 31 registers for arguments and results"
        );
        let (header, operands, immediates) = self.draft.parts()?;
        selector
            .machine
            .instruction(header, operands, immediates, self.dying)
    }
}

/// The access to a stack argument at `offset`.
fn on_stack(offset: u32) -> Access {
    Access::aligned(8).at_offset(offset)
}

/// Defines the parameters: first those in registers, before anything overwrites these.
#[inline(never)]
pub(super) fn receive_params(selector: &mut Native<'_, '_, '_, '_, '_>) -> Result {
    let cx = selector.cx;
    let signature = cx.function.signature();
    let mut next_arrival = VReg(
        selector.machine.lives.first_temporary().0
            + selector.machine.lives.temporaries.len() as u32,
    );
    let mut entry = Transfer::new(Header::ENTRY);
    for step in [Receiving::Name, Receiving::TakeHome, Receiving::Load] {
        let mut plan = ParamPlan::for_entry(cx.target, &signature);
        let mut hidden = cx
            .result_address
            .map(|value| {
                plan.place_result_pointer()
                    .map(|location| (value, Param::PTR, location))
            })
            .transpose()?;
        while let Some((value, param, location)) = match hidden.take() {
            None => plan.next(signature.params)?.map(|(part, location)| {
                (
                    Value(part.param as u32),
                    signature.params[part.param],
                    location,
                )
            }),
            hidden => hidden,
        } {
            let to = selector.wanted(value);
            let kind = selector.kind_of(param)?;
            match (step, location) {
                _ if to == VReg::NONE => {}
                (Receiving::Name, Location::Reg(reg)) => {
                    let (arrival, _) = selector.temporary(kind)?;
                    if !kind.is_narrow() {
                        selector.machine.log_as(arrival, to)?;
                    }
                    entry.add(Operand::new(Role::Def, arrival).fixed(reg), false);
                }
                (Receiving::TakeHome, Location::Reg(_)) => {
                    let is_clean =
                        param.extension() == Extension::Zero && kind.scalar == Scalar::I32;
                    let arrival = Node::input(next_arrival, kind);
                    next_arrival.0 += 1;
                    selector.clear_padding(if is_clean { arrival.whole() } else { arrival }, to)?;
                }
                (Receiving::Load, Location::Stack(offset)) => {
                    load_param(selector, param, offset, to)?
                }
                _ => {}
            }
        }
        match step {
            Receiving::Name => entry.write(selector)?,
            _ if plan.cursor.stack == 0 && plan.cursor.stack_alignment == 0 => break,
            _ => {}
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
enum Receiving {
    /// One instruction defines a temporary for each register that a parameter arrives in.
    Name,
    TakeHome,
    /// The parameters on the stack.
    Load,
}

fn load_param(
    selector: &mut Native<'_, '_, '_, '_, '_>,
    param: Param,
    offset: u32,
    to: VReg,
) -> Result {
    let kind = selector.kind_of(param)?;
    let place = Node::address(selector.cx.word, Anchor::Incoming, offset as i32);
    if param.copied_bytes().is_some() {
        return selector.assign(to, place);
    }
    let whole = Kind::whole(kind.scalar);
    if !kind.is_narrow() {
        return selector.load((place, 0), whole, kind.scalar, on_stack(offset), to);
    }
    let (vreg, raw) = selector.temporary(kind)?;
    selector.load((place, 0), whole, kind.scalar, on_stack(offset), vreg)?;
    selector.clear_padding(raw, to)
}

#[inline(never)]
pub(super) fn call(selector: &mut Native<'_, '_, '_, '_, '_>, call: &Call<'_>) -> Result<bool> {
    let cx = selector.cx;
    let abi = cx.target.abi();
    let results = call.signature.results;
    let mut result_address = None;
    if results.len() > 1 && returns_in_memory(cx.target, results)? {
        let Some(address) = selector.result_area(call)? else {
            return Ok(false);
        };
        result_address = Some(address);
    }
    let direct = call
        .callee
        .anchor()
        .filter(|&(_, offset)| call.callee.opcode == Opcode::Global && offset == 0);
    let is_patchable = sites::is_patchable(call);
    let mut transfer = Transfer::new(if is_patchable {
        Header::PATCHPOINT
    } else {
        abi.call_header(direct.is_some(), call.is_tail)
    });
    let in_registers = if call.is_tail || result_address.is_some() {
        &[]
    } else {
        results
    };
    let arrivals = name_results(selector, call, in_registers, &mut transfer)?;
    if direct.is_none() && !is_patchable {
        let callee = Operand::new(Role::Use, selector.register(call.callee)?);
        transfer.add(
            if call.is_tail {
                callee.fixed(abi.tail_callee)
            } else {
                callee
            },
            call.callee.dies,
        );
    }
    pass_arguments(selector, call, result_address, &mut transfer)?;
    if let Some((anchor, _)) = direct {
        transfer.draft.address(&Address::at(anchor, 0));
    }
    selector.machine.is_last_reader = matches!(call.arguments, Arguments::Values(_));
    transfer.write(selector)?;
    // A tail call without operands meets no constraints, and so leaves this set.
    selector.machine.is_last_reader = false;
    match (result_address, arrivals) {
        (Some(address), _) if !call.is_tail => selector.load_results(call, address)?,
        (_, Some(first)) => take_results(selector, call, first)?,
        _ => {}
    }
    Ok(true)
}

/// Adds the results as operands. A lone one that fills its register is defined at once. Otherwise
/// each arrives in a temporary, of which this returns the first.
#[inline]
fn name_results(
    selector: &mut Native<'_, '_, '_, '_, '_>,
    call: &Call<'_>,
    results: &[Param],
    transfer: &mut Transfer,
) -> Result<Option<VReg>> {
    let mut plan = ResultPlan::new(selector.cx.target, 0..results.len());
    let mut first = None;
    while let Some((part, location)) = plan.next(results) {
        let kind = selector.kind_of(results[part.param])?;
        let mut to = selector.result(call, part.param);
        if results.len() == 1 && to == VReg::NONE {
            break;
        }
        if results.len() > 1 || kind.is_narrow() {
            to = selector.temporary(kind)?.0;
            first = first.or(Some(to));
        }
        if let Some(Location::Reg(reg)) = location {
            transfer.add(Operand::new(Role::Def, to).fixed(reg), false);
        }
    }
    Ok(first)
}

/// Takes the results from the temporaries from `first` on to their homes. Those that travel outside
/// the allocated registers, as on the x87 stack, are fetched first.
#[inline(never)]
fn take_results(selector: &mut Native<'_, '_, '_, '_, '_>, call: &Call<'_>, first: VReg) -> Result {
    let results = call.signature.results;
    let mut plan = ResultPlan::new(selector.cx.target, 0..results.len());
    while let Some((part, location)) = plan.next(results) {
        let arrival = VReg(first.0 + part.param as u32);
        if let Some(Location::Transfer { take, .. }) = location {
            let mut transfer = Transfer::new(take);
            transfer.add(Operand::new(Role::Def, arrival), false);
            transfer.write(selector)?;
        }
        let kind = selector.kind_of(results[part.param])?;
        selector.clear_padding(
            Node::input(arrival, kind),
            selector.result(call, part.param),
        )?;
    }
    Ok(())
}

#[inline]
fn pass_arguments(
    selector: &mut Native<'_, '_, '_, '_, '_>,
    call: &Call<'_>,
    result_address: Option<Node>,
    transfer: &mut Transfer,
) -> Result {
    let cx = selector.cx;
    let params = call.signature.params;
    let mut plan = ParamPlan::for_call(cx.target, params.len(), call.signature.fixed_params);
    if let Some(address) = result_address
        && let Location::Reg(reg) = plan.place_result_pointer()?
    {
        transfer.pass(selector, address.kept(), reg)?;
    }
    let mut area = None;
    while let Some((part, location)) = plan.next(params)? {
        let argument = selector.argument(call, part.param)?;
        match location {
            Location::Reg(reg) => transfer.pass(selector, argument, reg)?,
            Location::Stack(offset) => {
                let area = match area {
                    Some(area) => area,
                    None => *area.insert(argument_area(selector, call)?),
                };
                store_argument(selector, argument, params[part.param], area, offset)?;
            }
            Location::Transfer { .. } => {
                return Err(fault!(
                    Internal,
                    "a parameter lies outside registers and memory"
                ));
            }
        }
    }
    if let Some(area) = area {
        finish_arguments(selector, call, area, &plan)?;
    }
    if let Some((reg, bank)) = cx
        .target
        .abi()
        .variadic_count
        .filter(|_| call.signature.fixed_params.is_some())
    {
        transfer.pass(
            selector,
            Node::number(Kind::I32, plan.cursor.registers[bank].into()),
            reg,
        )?;
    }
    Ok(())
}

/// Where the stack arguments of `call` are stored. A tail call overwrites the function's own, from
/// which a struct that it passes by value may come. So such a call gathers them elsewhere first.
#[inline(never)]
fn argument_area(
    selector: &mut Native<'_, '_, '_, '_, '_>,
    call: &Call<'_>,
) -> Result<(Anchor, i32)> {
    let params = call.signature.params;
    if !call.is_tail {
        return Ok((Anchor::Outgoing, 0));
    }
    if params.iter().all(|param| param.copied_bytes().is_none()) {
        return Ok((Anchor::Incoming, 0));
    }
    let mut plan = ParamPlan::for_call(
        selector.cx.target,
        params.len(),
        call.signature.fixed_params,
    );
    if selector.cx.result_address.is_some() {
        plan.place_result_pointer()?;
    }
    while plan.next(params)?.is_some() {}
    selector
        .machine
        .temporary_area(plan.cursor.stack, plan.cursor.stack_alignment.max(1))
}

#[inline(never)]
fn store_argument(
    selector: &mut Native<'_, '_, '_, '_, '_>,
    argument: Node,
    param: Param,
    (anchor, start): (Anchor, i32),
    offset: u32,
) -> Result {
    let start = start.wrapping_add_unsigned(offset);
    if let Some((bytes, alignment)) = param.copied_bytes() {
        return selector.copy_argument((anchor, start), argument, bytes, alignment);
    }
    // A value may be passed again, but a temporary is made for one argument.
    let is_own = argument
        .vreg()
        .is_none_or(|vreg| selector.machine.lives.is_temporary(vreg))
        && argument.dies;
    let value = Node {
        dies: is_own,
        ..argument.whole()
    };
    let place = Node::address(selector.cx.word, anchor, start);
    selector.store((place, 0), value, value.kind.scalar, on_stack(offset))
}

#[inline(never)]
fn finish_arguments(
    selector: &mut Native<'_, '_, '_, '_, '_>,
    call: &Call<'_>,
    (anchor, start): (Anchor, i32),
    plan: &ParamPlan<'_>,
) -> Result {
    let end = &plan.cursor;
    ensure!(
        end.stack <= limits::FRAME_BYTES,
        Limit,
        "the stack frame passes the limit of 1 GiB"
    );
    if !call.is_tail {
        let needs = selector.machine.needs();
        needs.outgoing = needs.outgoing.max(end.stack);
        needs.alignment = needs.alignment.max(end.stack_alignment);
    } else if anchor != Anchor::Incoming {
        let staged = Node::address(selector.cx.word, anchor, start);
        selector.copy_argument((Anchor::Incoming, 0), staged, end.stack, 1)?;
    }
    Ok(())
}

#[inline(never)]
pub(super) fn ret(selector: &mut Native<'_, '_, '_, '_, '_>, values: &[Value]) -> Result<bool> {
    let cx = selector.cx;
    let abi = cx.target.abi();
    let mut results = cx.function.signature().results;
    if cx.result_address.is_some() {
        if !selector.store_results(values)? {
            return Ok(false);
        }
        results = &[];
    }
    let mut transfer = Transfer::new(abi.ret);
    if let Some((address, reg)) = cx.returned_address().zip(abi.struct_result) {
        transfer.pass(selector, Node::input(VReg(address.0), cx.word), reg)?;
    }
    let mut plan = ResultPlan::new(cx.target, 0..results.len());
    let mut outside = heapless::Vec::<(Header, VReg), 2>::new();
    while let Some((part, location)) = plan.next(results) {
        let leaf = selector.scalar(values[part.param])?;
        let leaf = selector.passed(leaf, results[part.param])?;
        match location {
            Some(Location::Reg(reg)) => transfer.pass(selector, leaf, reg)?,
            Some(Location::Transfer { give, .. })
                if outside.push((give, selector.register(leaf)?)).is_ok() => {}
            _ => return Err(fault!(Internal, "a result has no place")),
        }
    }
    while let Some((give, vreg)) = outside.pop() {
        let operand = Operand::new(Role::Use, vreg);
        selector
            .machine
            .instruction(give.with_counts(1, 0), &mut [operand.0], &[], 0)?;
    }
    transfer.write(selector).map(|()| true)
}
