//! Calls, returns and parameters that are all scalars.
//!
//! A call's operands are a pointer for results in memory, the fixed arguments, and a pointer to any
//! further ones. Those results, the further arguments and the copies of what is passed by value lie
//! in temporary areas of the frame.

use dagling_core::baseline::{Call, Context, Leaf, Machine};
use dagling_core::error::Result;
use dagling_core::ir::{Access, Extension, Param, Signature, Value};
use dagling_core::lower::calls::{ResultsInMemory, returns_in_memory};
use dagling_core::mir::{Address, ArgumentCursor, Draft, Location, Operand, Role, VReg};

use super::Demand;
use super::machine::WasmSelector;
use super::stack::Input;
use crate::wasm::abi::{ABI, locate_param};

/// Defines the parameters that are read.
#[inline(never)]
pub fn receive_params(selector: &mut WasmSelector<'_, '_, '_, '_, '_>) -> Result {
    let cx = selector.cx;
    let register = |leaf: Leaf| {
        if leaf.is_none() {
            VReg::NONE
        } else {
            leaf.vreg()
        }
    };
    if let Some(address) = cx.result_address {
        let to = selector.wanted(VReg(address.0), cx.word);
        selector.machine.receive(register(to))?;
    }
    for (vreg, &param) in (0..).map(VReg).zip(cx.function.signature().params) {
        let to = selector.wanted(vreg, cx.kind_of(param));
        if !to.kind().is_narrow() || param.extension() == Extension::Zero {
            selector.machine.receive(register(to))?;
            continue;
        }
        let arrival = selector.temporary(to.kind());
        selector.machine.failure()?;
        selector.machine.receive(arrival.vreg())?;
        selector.clear_padding(to, arrival);
    }
    Ok(())
}

/// Adds to `demand` the areas that a call of `signature` will take.
#[inline]
pub(super) fn foresee_area(
    cx: &Context<'_>,
    signature: &Signature<'_>,
    demand: &mut Demand,
) -> Result {
    let mut taken = 0;
    if has_results_in_memory(cx, signature.results)? {
        let (size, alignment) = ResultsInMemory::slot(cx.legality, signature.results);
        demand.take_area(&mut taken, size, alignment)?;
    }
    if let Some((size, alignment)) = buffer_of(cx, signature)? {
        demand.take_area(&mut taken, size, alignment)?;
    }
    for (size, alignment) in signature
        .params
        .iter()
        .filter_map(|param| param.copied_bytes())
    {
        demand.take_area(&mut taken, size, alignment)?;
    }
    Ok(())
}

#[inline]
fn has_results_in_memory(cx: &Context<'_>, results: &[Param]) -> Result<bool> {
    match results {
        [] => Ok(false),
        [result] if cx.kind(result.ty()).is_some() => Ok(false),
        _ => returns_in_memory(cx.target, &Signature::new(&[], results)),
    }
}

/// The size and the alignment of the buffer for the further arguments, if there are any.
#[inline]
fn buffer_of(cx: &Context<'_>, signature: &Signature<'_>) -> Result<Option<(u32, u32)>> {
    let Some(fixed) = signature.fixed_params else {
        return Ok(None);
    };
    let mut cursor = buffer_start();
    for &param in signature.params.iter().skip(fixed) {
        let layout = cx.legality.passed_layout(param.ty());
        for part in 0..layout.count {
            locate_param(&mut cursor, param, layout, part)?;
        }
    }
    Ok((cursor.stack > 0).then_some((cursor.stack, cursor.stack_alignment)))
}

fn buffer_start() -> ArgumentCursor {
    ArgumentCursor {
        in_memory: true,
        ..ArgumentCursor::default()
    }
}

#[inline(never)]
pub fn call(selector: &mut WasmSelector<'_, '_, '_, '_, '_>, call: &Call<'_>) -> Result<bool> {
    let mut result_area = Leaf::NONE;
    if has_results_in_memory(selector.cx, call.signature.results)? {
        result_area = selector.result_area(call);
        if result_area.is_none() {
            return Ok(false);
        }
        pass(selector, result_area.kept())?;
    }
    pass_arguments(selector, call)?;
    let is_on_stack = result_area.is_none() && !call.is_tail;
    write_call(
        selector,
        call,
        if is_on_stack {
            call.signature.results
        } else {
            &[]
        },
    )?;
    if !result_area.is_none() && !call.is_tail {
        selector.load_results(call, result_area);
    }
    Ok(true)
}

/// Makes `leaf` the next argument.
#[inline]
fn pass(selector: &mut WasmSelector<'_, '_, '_, '_, '_>, leaf: Leaf) -> Result {
    let leaf = selector.in_register(leaf);
    selector.machine.inputs.push(Input::Register {
        vreg: leaf.vreg(),
        dies: leaf.dies(),
    })
}

#[inline]
fn pass_arguments(selector: &mut WasmSelector<'_, '_, '_, '_, '_>, call: &Call<'_>) -> Result {
    let cx = selector.cx;
    let signature = &call.signature;
    let buffer = match buffer_of(cx, signature)? {
        Some((size, alignment)) => selector.temporary_area(size, alignment),
        None => Leaf::small(cx.word, 0),
    };
    let mut cursor = buffer_start();
    for (position, &param) in signature.params.iter().enumerate() {
        let argument = selector.argument(call, position);
        let mut argument = selector.passed(argument, param);
        if let Some((size, alignment)) = param.copied_bytes() {
            let copy = selector.temporary_area(size, alignment);
            selector.copy_argument(copy, argument, size, alignment);
            argument = copy;
        }
        if signature.fixed_params.is_none_or(|fixed| position < fixed) {
            pass(selector, argument)?;
            continue;
        }
        let layout = cx.legality.passed_layout(param.ty());
        if let Location::Stack(offset) = locate_param(&mut cursor, param, layout, 0)? {
            let access = Access::aligned(layout.part.bytes());
            selector.store((buffer, offset), argument.filled().kept(), access);
        }
    }
    if signature.fixed_params.is_some() {
        pass(selector, buffer)?;
    }
    Ok(())
}

/// Writes the call on the arguments that are passed. It leaves `results` on the stack.
#[inline]
fn write_call(
    selector: &mut WasmSelector<'_, '_, '_, '_, '_>,
    call: &Call<'_>,
    results: &[Param],
) -> Result {
    let direct = selector.direct_callee(call);
    let mut draft = Draft::new(ABI.call_header(direct.is_some(), call.is_tail));
    // A result that is narrow or unused arrives in a temporary. Those are consecutive.
    let mut arrivals = selector.machine.homes.lives.next_temporary();
    for (position, &result) in results.iter().enumerate() {
        let mut to = selector.result(call, position);
        if !to.kind().is_plain() {
            to = selector.temporary(selector.cx.kind_of(result));
        }
        draft.operand(Operand::new(Role::Def, to.vreg()));
    }
    match direct {
        Some(anchor) => draft.address(&Address::at(anchor, 0)),
        None => draft.operand(Operand::new(
            Role::Use,
            selector.in_register(call.callee).vreg(),
        )),
    }
    let (header, operands, immediates) = draft.parts()?;
    selector
        .machine
        .instruction(header, operands, immediates, u32::MAX);

    for position in 0..results.len() {
        let to = selector.result(call, position);
        if !to.kind().is_plain() {
            selector.clear_padding(to, Leaf::register(arrivals, to.kind()));
            arrivals.0 += 1;
        }
    }
    Ok(())
}

#[inline(never)]
pub fn ret(selector: &mut WasmSelector<'_, '_, '_, '_, '_>, values: &[Value]) -> Result<bool> {
    let mut results = selector.cx.function.signature().results;
    if selector.cx.result_address.is_some() {
        if !selector.store_results(values) {
            return Ok(false);
        }
        results = &[];
    }
    let mut draft = Draft::new(ABI.ret);
    for (&value, &result) in values.iter().zip(results) {
        let leaf = selector.leaf(value);
        let leaf = selector.passed(leaf, result);
        draft.operand(Operand::new(Role::Use, selector.in_register(leaf).vreg()));
    }
    let (header, operands, immediates) = draft.parts()?;
    selector
        .machine
        .instruction(header, operands, immediates, u32::MAX);
    Ok(true)
}
