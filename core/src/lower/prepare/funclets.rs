//! Shapes a function for WebAssembly, where the engine unwinds, and control flow must nest.
//!
//! - A call that unwinds gets a block of its own. So all that its pad reads is in a local by then.
//! - No code can run on the way to a pad, so the inputs of its phis go through the frame.
//! - Only code inside a `catch` can throw its exception again. So each block that does gets a *false
//!   edge* back to its pad, which nothing takes. That makes a loop of all the blocks between them, and
//!   a loop is laid out in one piece. **Any edge to a pad that is not an unwinding one is false.**
//! - `setjmp` returns at the start of a block.

use super::Editor;
use super::landings::invokes_by_pad;
use crate::arena::Vec;
use crate::error::Result;
use crate::ir::runtime::Runtime;
use crate::ir::{Access, Block, Function, Inst, Opcode, Type, Unwinding, Value};
use crate::{ensure, fault};

/// That of WebAssembly's stack.
const MOST_ALIGNMENT: u32 = 16;

#[inline(never)]
pub(super) fn shape(editor: &mut Editor<'_, '_>) -> Result {
    let count = editor.function.value_count();
    editor.function.region.burn(count)?;
    editor.function.region.scratch(|scratch| -> Result {
        let invokes = invokes_by_pad(editor.function, scratch)?;
        let mut slots = Vec::new(scratch);
        let mut sharings = invokes.chunk_by(|one, other| one.0 == other.0);
        sharings.try_for_each(|sharing| isolate_calls(editor, sharing, &mut slots))
    })?;
    // The rest of a block that is cut gets a turn of its own.
    let mut block = Function::ENTRY;
    while block.index() < editor.function.block_count() {
        cut_at_routine(editor, block)?;
        editor.status?;
        block.0 += 1;
    }
    for pad in (0..count as u32).map(Value) {
        if editor.function.inst(pad).opcode() == Opcode::LandingPad {
            for (position, ty) in (0..).zip([Type::PTR, Type::I32]) {
                let zero = editor.int(ty, 0);
                editor.replace(Value(pad.0 + position), zero);
            }
        }
    }
    editor.status?;
    editor.function.inherit_source(count, Value::NONE)
}

/// Takes the calls that unwind to one pad. Leaves the block that they then lead to in the detail of
/// the `LandingPad`.
fn isolate_calls(
    editor: &mut Editor<'_, '_>,
    sharing: &[(Block, Block)],
    slots: &mut Vec<'_, (Value, Value)>,
) -> Result {
    let pad = sharing[0].0;
    // Only calls that nothing reaches can lack one.
    let Some(exception) = editor.function.landing_pad(pad) else {
        return Ok(());
    };
    slots.clear();
    for (phi, _) in editor.function.phis(pad) {
        slots.push((phi, Value::NONE))?;
    }
    for (phi, slot) in slots.iter_mut() {
        let ty = editor.function.type_of(*phi);
        ensure!(
            !ty.is_reference(),
            Unsupported,
            "a phi of a funclet's pad cannot be a reference"
        );
        *slot = editor.slot(bytes_of(ty), alignment_of(ty));
    }
    let entry = if slots.is_empty() {
        pad
    } else {
        editor.block()
    };
    editor.function.insts[exception.index()].set_detail(entry.0);
    for &(_, block) in sharing {
        editor.function.region.burn(slots.len())?;
        let block = isolate_call(editor, block, slots)?;
        let normal = editor.function.terminator(block).direct_successor(0);
        editor.terminate(block, invoke(normal, entry));
    }
    if entry != pad {
        editor.open(entry);
        for &(phi, slot) in slots.iter() {
            let ty = editor.function.type_of(phi);
            let input = editor.push(Opcode::Load, ty, &[slot], access_to(ty));
            editor.set_incoming(phi, &[(entry, input)]);
        }
        editor.jump(entry, pad);
    }
    editor.status
}

/// Fills the `slots` of the pad's phis before the call that ends `block`. Returns the block that then
/// holds the call alone.
fn isolate_call(
    editor: &mut Editor<'_, '_>,
    block: Block,
    slots: &[(Value, Value)],
) -> Result<Block> {
    let call = editor.function.final_call(block);
    let (call, inst) = call.ok_or(fault!(Internal, "an invoke has lost its call"))?;
    // There is no call site to record.
    editor.function.calls[inst.detail() as usize].is_invoked = false;
    if slots.is_empty() {
        if editor
            .function
            .body(block)
            .next()
            .is_some_and(|(first, _)| first == call)
        {
            return Ok(block);
        }
        let rest = editor.cut(block, call.0);
        editor.jump(block, rest);
        return editor.status.map(|()| rest);
    }
    let rest = editor.insert_block(block, call.0);
    for &(phi, slot) in slots {
        let phi = editor.function.inst(phi);
        if let Some(input) = editor.function.incoming_from(&phi, block) {
            editor.push(
                Opcode::Store,
                Type::VOID,
                &[slot, input],
                access_to(phi.ty()),
            );
        }
    }
    editor.jump(editor.current, rest);
    editor.status.map(|()| rest)
}

fn bytes_of(ty: Type) -> u32 {
    ty.without_pointers(Type::I32).bytes()
}

fn alignment_of(ty: Type) -> u32 {
    bytes_of(ty).next_power_of_two().min(MOST_ALIGNMENT)
}

fn access_to(ty: Type) -> u32 {
    Access::aligned(alignment_of(ty)).0
}

fn invoke(normal: Block, pad: Block) -> Inst {
    Inst::invoke(Unwinding {
        normal,
        landing: pad,
        pad,
    })
}

/// Ends `block` after the first call that must end one, if it has any.
fn cut_at_routine(editor: &mut Editor<'_, '_>, block: Block) -> Result {
    let function = &*editor.function;
    let found = function.body(block).find_map(|(value, inst)| {
        let routine = function.called_routine(&inst)?;
        let ends_block = [Runtime::SET_JUMP, Runtime::CATCH, Runtime::RETHROW].contains(&routine);
        ends_block.then_some((routine, value, inst))
    });
    let Some((routine, call, inst)) = found else {
        return Ok(());
    };
    if routine == Runtime::SET_JUMP {
        let rest = editor.cut(block, call.0 + 1);
        editor.jump(block, rest);
        return Ok(());
    }
    let pad = pad_named_by(function, inst)?;
    // A call that unwinds is alone in its block.
    match (routine, function.terminator(block).as_invoke()) {
        (_, Some(edges)) if edges.pad == pad => {
            return Err(fault!(Invalid, "a funclet unwinds to its own pad"));
        }
        (Runtime::RETHROW, Some(edges)) => editor.terminate(block, invoke(pad, edges.pad)),
        (Runtime::RETHROW, None) => {
            editor.cut(block, call.0 + 1);
            editor.jump(block, pad);
        }
        (_, Some(edges)) => {
            let fork = editor.block_like(block);
            editor.open(fork);
            editor.branch(fork, Value::FALSE, pad, edges.normal);
            editor.terminate(block, invoke(fork, edges.pad));
        }
        (_, None) => {
            let rest = editor.cut(block, call.0 + 1);
            editor.branch(block, Value::FALSE, pad, rest);
        }
    }
    Ok(())
}

/// The pad whose exception `call` takes.
fn pad_named_by(function: &Function<'_>, mut call: Inst) -> Result<Block> {
    // A rethrow may name it by its catch.
    for _ in 0..2 {
        let &[_, argument] = function.operands(&call) else {
            break;
        };
        call = function.inst(argument);
        if call.opcode() == Opcode::LandingPad {
            return Ok(Block(call.detail()));
        }
        if function.called_routine(&call) != Some(Runtime::CATCH) {
            break;
        }
    }
    Err(fault!(Invalid, "a token is not that of a funclet's pad"))
}
