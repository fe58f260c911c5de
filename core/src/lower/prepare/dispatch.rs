//! Joins the computed jumps of a threaded interpreter into one.
//!
//! The edges of a computed jump cannot be split, so with several such jumps their targets agree on
//! nothing but memory, and every handler would load and store the interpreter's state. With one
//! *dispatch* block that all handlers jump to, the state is that block's phis and stays in registers.
//! The emitter then copies the block back into each handler.
//!
//! This is done only if all the jumps have the same targets. Whatever dominates a target then
//! dominates every jump, and so the dispatch block too.

use super::Editor;
use crate::arena::{Region, Span, Vec};
use crate::error::Result;
use crate::ir::{Block, Edge, Function, Inst, Opcode, Type, Value};

/// It must run before any block is split, since it takes each block for its own origin.
pub(super) fn join_computed_jumps(editor: &mut Editor<'_, '_>) -> Result {
    editor.function.region.scratch(|scratch| {
        let function = &*editor.function;
        // Each block that ends in a computed jump, with the address.
        let mut jumps = Vec::new(scratch);
        for block in (0..function.block_count() as u32).map(Block) {
            let terminator = function.terminator(block);
            if terminator.opcode() == Opcode::IndirectJump {
                jumps.push((block, terminator.operand(0)))?;
            }
        }
        match *jumps {
            [_, _, ..] if let Some(targets) = common_targets(function, &jumps, scratch)? => {
                join(editor, &jumps, targets, scratch)
            }
            _ => Ok(()),
        }
    })
}

/// The targets of each of `jumps`, if they are the same for all.
fn common_targets<'s>(
    function: &Function<'_>,
    jumps: &[(Block, Value)],
    scratch: Region<'s>,
) -> Result<Option<&'s [Block]>> {
    // For each block, how many of the first jumps lead to it.
    let reached = scratch.filled(function.block_count(), 0)?;
    let mut targets = Vec::new(scratch);
    for (before, &(block, _)) in jumps.iter().enumerate() {
        let cases = function.cases(&function.terminator(block));
        scratch.burn(cases.len())?;
        for case in cases {
            let count = &mut reached[case.block.index()];
            if *count == 0 {
                targets.push(case.block)?;
            }
            *count = match *count {
                missed if missed < before => return Ok(None),
                _ => before + 1,
            };
        }
    }
    let are_common = targets
        .iter()
        .all(|target| reached[target.index()] == jumps.len());
    Ok(are_common.then(|| &*targets.into_slice()))
}

fn join(
    editor: &mut Editor<'_, '_>,
    jumps: &[(Block, Value)],
    targets: &[Block],
    scratch: Region<'_>,
) -> Result {
    let count = editor.function.value_count();
    let cases = Span(editor.function.terminator(jumps[0].0).detail());
    let dispatch = editor.block();
    let address = editor.phi(dispatch, Type::PTR);
    editor.set_incoming(address, jumps);
    editor.terminate(
        dispatch,
        Inst::computed_jump(Opcode::IndirectJump, address, cases),
    );
    editor.status?;

    let function = &mut *editor.function;
    let mut edges = Vec::new(scratch);
    for &target in targets {
        let mut next = function.block(target).first_phi;
        while next != Value::NONE {
            next = pass_through(function, next, dispatch, &mut edges)?;
        }
    }
    for &(block, _) in jumps {
        // In place, so that it keeps its source.
        let terminator = function.block(block).terminator;
        function.insts[terminator.index()] = Inst::jump(dispatch);
    }
    function.inherit_source(count, Value::NONE)
}

/// Gives `dispatch` a phi for the inputs that `phi` has from computed jumps, and `phi` that one in
/// their place. Returns the phi after `phi`.
fn pass_through(
    function: &mut Function<'_>,
    phi: Value,
    dispatch: Block,
    edges: &mut Vec<'_, Edge>,
) -> Result<Value> {
    let inst = function.inst(phi);
    let joined = function.add_phi(dispatch, inst.ty())?;
    function.region.burn(function.incoming(&inst).len())?;
    for is_computed in [true, false] {
        edges.clear();
        for &edge in function.incoming(&inst) {
            if (function.terminator(edge.block).opcode() == Opcode::IndirectJump) == is_computed {
                edges.push(edge)?;
            }
        }
        if !is_computed {
            edges.push(Edge {
                block: dispatch,
                value: joined,
            })?;
        }
        // A handler's phi often has no other inputs, and there may be very many of those.
        let span = if is_computed && edges.len() == function.incoming(&inst).len() {
            inst.as_phi().incoming
        } else {
            function.edges.push(edges)?
        };
        function.set_incoming(if is_computed { joined } else { phi }, span);
    }
    Ok(inst.as_phi().next)
}
