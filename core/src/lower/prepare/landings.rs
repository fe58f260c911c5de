//! Gives each call that unwinds a *landing* of its own, where the unwinder resumes the function.
//!
//! No code can run on the edge from a call to its pad, since the unwinder takes that edge. A landing
//! has one predecessor and no phis, so it needs none: it starts with all as it is after the call.
//! It takes the exception from its registers and jumps to the pad, where the exception is then a
//! phi. Emission shares the landings that turn out alike.

use super::Editor;
use crate::arena::{Region, Vec};
use crate::ensure;
use crate::error::Result;
use crate::ir::{Block, Function, Inst, Opcode, Type, Unwinding, Value};
use crate::support::sort_by_key;

#[inline(never)]
pub(super) fn add(editor: &mut Editor<'_, '_>) -> Result {
    #[cfg(feature = "exceptions")]
    {
        editor.function.attributes.unwind_rules = true;
    }
    editor.function.region.scratch(|scratch| {
        let invokes = invokes_by_pad(editor.function, scratch)?;
        let mut inputs = Vec::new(scratch);
        for sharing in invokes.chunk_by(|one, other| one.0 == other.0) {
            let pad = sharing[0].0;
            // Only calls that nothing reaches can lack one.
            let Some(exception) = editor.function.landing_pad(pad) else {
                continue;
            };
            let count = editor.function.value_count();
            inputs.clear();
            for &(_, block) in sharing {
                inputs.push(add_landing(editor, block, pad)?)?;
            }
            for (position, ty) in (0..).zip([Type::PTR, Type::I32]) {
                let phi = editor.phi(pad, ty);
                editor.set_incoming(phi, &inputs);
                editor.status?;
                editor.replace(Value(exception.0 + position), phi);
                inputs.iter_mut().for_each(|(_, result)| result.0 += 1);
            }
            editor.function.inherit_source(count, exception)?;
        }
        Ok(())
    })
}

/// Each block that ends in an `Invoke`, after its pad, and in the order of the pads.
pub(super) fn invokes_by_pad<'s>(
    function: &Function<'_>,
    scratch: Region<'s>,
) -> Result<Vec<'s, (Block, Block)>> {
    let mut invokes = Vec::new(scratch);
    for block in (0..function.block_count() as u32).map(Block) {
        if let Some(edges) = function.terminator(block).as_invoke() {
            invokes.push((edges.landing, block))?;
        }
    }
    sort_by_key(&mut invokes, |&(pad, block)| {
        u64::from(pad.0) << 32 | u64::from(block.0)
    });
    Ok(invokes)
}

/// Returns the landing for the call that ends `block`, and the first result of its `LandingPad`.
fn add_landing(editor: &mut Editor<'_, '_>, block: Block, pad: Block) -> Result<(Block, Value)> {
    let function = &*editor.function;
    let terminator = function.block(block).terminator;
    let call = function.final_call(block).map(|(_, call)| call);
    let call = call.filter(|call| function.is_invoked(call));
    let call = call.ok_or(crate::fault!(Internal, "an invoke has lost its call"))?;
    // An unwinder restores only the registers that C preserves, and runs no code after the call.
    let convention = function.signature_of(function.call_site(&call)).convention;
    ensure!(
        !convention.kind().preserves_more()
            && !convention.kind().is_windows()
            && !convention.kind().is_fast_thread_local()
            && !convention.kind().callee_pops(),
        Unsupported,
        "a call that preserves more registers than C's, or whose callee pops, cannot unwind to a landing pad"
    );
    let normal = function.inst(terminator).direct_successor(0);
    let landing = editor.block_like(block);
    editor.open(landing);
    let exception = editor.push(Opcode::LandingPad, Type::PTR, &[], 0);
    editor.jump(landing, pad);
    editor.status?;
    editor.function.blocks[landing.index()].cold = true;
    editor.function.insts[terminator.index()] = Inst::invoke(Unwinding {
        normal,
        landing,
        pad,
    });
    Ok((landing, exception))
}
