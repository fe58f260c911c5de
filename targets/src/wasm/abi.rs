//! The C ABI of the WebAssembly tool conventions. The front end has already turned structs into
//! pointers or scalars.

use super::references::write_function_type;
use super::registers::class_of;
use super::{Wasm, features, long_jumps, registers, rules};
use crate::shared::stack::Stack;
use dagling_core::dag::select::OperandStack;
use dagling_core::error::Result;
use dagling_core::lower::calls::lane_carrier;
use dagling_core::mir::{ArgumentCursor, Location, Reg, RegClass};
use dagling_core::target::Abi;
use dagling_core::target::legality::Layout;
use dagling_core::{Function, Param, Signature, Type, ensure};

pub const OPERAND: Location = Location::Reg(Reg(0));
pub const STACK: Stack = Stack { alignment: 16 };
/// A call's results and its callee must fit one machine instruction.
const MOST_RESULTS: u8 = 30;
/// The format allows more, but engines refuse them.
const MOST_PARAMS: usize = 1000;

pub static ABI: Abi = Abi {
    call: rules::CALL,
    indirect_call: rules::CALL_INDIRECT,
    tail_call: rules::RETURN_CALL,
    indirect_tail_call: rules::RETURN_CALL_INDIRECT,
    ret: rules::RETURN,
    word_params: &[],
    tail_callee: Reg(0),
    unpreserved_tail_callee: Reg(0),
    stack_alignment: STACK.alignment as u8,
    pushed_by_call: 0,
    variadic_count: None,
    struct_result: None,
    vector_carrier: |_| None,
};

/// Without tail calls, and with them.
pub static OPERAND_STACKS: [OperandStack; 2] = [
    OperandStack::new(rules::ARGUMENTS, rules::RESULT_CLASSES, false),
    OperandStack::new(rules::ARGUMENTS, rules::RESULT_CLASSES, true),
];

/// More parts than this come back through memory.
pub fn most_results(target: &Wasm) -> u8 {
    if target.has(features::MULTIVALUE_ABI) {
        MOST_RESULTS
    } else {
        1
    }
}

pub fn check(target: &Wasm, function: &Function<'_>) -> Result {
    if function.attributes().calls_returns_twice {
        long_jumps::check(function)?;
    }
    ensure!(
        !function.attributes().probe_stack,
        Unsupported,
        "WebAssembly has no stack probes"
    );
    for signature in function.signatures() {
        for ty in signature
            .params
            .iter()
            .chain(signature.results)
            .map(|param| param.ty())
        {
            let has_references = target.has(features::REFERENCE_TYPES);
            ensure!(
                has_references || !ty.is_reference(),
                Unsupported,
                "references need the `reference-types` feature"
            );
            let is_split =
                ty.is_vector() && target.has(features::SIMD128) && !cfg!(feature = "simd");
            ensure!(
                !is_split,
                Unsupported,
                "vector parameters need the `simd` feature"
            );
        }
        classes_of(target, &signature).map(drop)?;
    }
    Ok(())
}

/// A variadic argument lies in its buffer at a multiple of its size.
pub fn locate_param(
    cursor: &mut ArgumentCursor,
    param: Param,
    layout: Layout,
    part: u32,
) -> Result<Location> {
    if !cursor.in_memory {
        return Ok(OPERAND);
    }
    ensure!(
        !param.ty().is_reference(),
        Unsupported,
        "a reference cannot be a variadic argument"
    );
    let whole = param
        .ty()
        .without_pointers(Type::I32)
        .bytes()
        .next_power_of_two()
        .min(STACK.alignment);
    let bytes = layout.part.bytes();
    cursor.on_stack(bytes, if part == 0 { bytes.max(whole) } else { bytes }, 4)
}

/// The parameters and the results that selection makes of `signature`, if engines take that many.
pub fn classes_of(
    target: &Wasm,
    signature: &Signature<'_>,
) -> Result<(
    impl Iterator<Item = RegClass> + Clone,
    impl Iterator<Item = RegClass> + Clone,
)> {
    let parts = |param: &Param| {
        let Layout { part, count } = target.legality.layout(param.ty());
        let part = lane_carrier(&target.legality, param.ty()).unwrap_or(part);
        core::iter::repeat_n(class_of(part), count as usize)
    };
    let in_memory = signature.results.iter().flat_map(parts).count() > most_results(target).into();
    let pointer = |is_there: bool| is_there.then_some(registers::I32);
    let fixed = signature
        .params
        .iter()
        .take(signature.fixed_params.unwrap_or(usize::MAX))
        .flat_map(parts);
    let params = pointer(in_memory)
        .into_iter()
        .chain(fixed)
        .chain(pointer(signature.fixed_params.is_some()));
    let results = signature
        .results
        .iter()
        .filter(move |_| !in_memory)
        .flat_map(parts);
    ensure!(
        params.clone().count() <= MOST_PARAMS,
        Limit,
        "a signature's parts pass the limit of 1,000 parameters"
    );
    Ok((params, results))
}

pub fn write_type(target: &Wasm, signature: &Signature<'_>, write: &mut dyn FnMut(u8)) -> Result {
    let (params, results) = classes_of(target, signature)?;
    write_function_type(params, results, write);
    Ok(())
}
