//! Removes the phis from the targets of computed jumps, in a function that has several such jumps.
//!
//! The moves for a phi go on the incoming edge. But a block has only one address, so its critical
//! edges from several computed jumps cannot be split. Each target therefore becomes a *landing*
//! without phis, which loads their values from stack slots that every jump fills first.

use super::Editor;
use crate::error::Result;
use crate::ir::{Access, Block, Edge, Inst, Opcode, Type, Value};

pub(super) fn add_landings(editor: &mut Editor<'_, '_>) -> Result {
    let blocks = (0..editor.function.block_count() as u32).map(Block);
    editor.function.region.scratch(|scratch| {
        // For each target, the block that its contents move to, and the slot of its first phi.
        let moved = scratch.filled(blocks.len(), (Block::NONE, Value::NONE))?;
        // For each target, the latest jump that has filled its slots.
        let filled_by = scratch.filled(blocks.len(), Block::NONE)?;
        for block in blocks.clone() {
            let jump = editor.function.terminator(block);
            for index in 0..if jump.opcode() == Opcode::IndirectJump {
                editor.function.cases(&jump).len()
            } else {
                0
            } {
                let target = editor.function.cases(&jump)[index].block;
                if moved[target.index()].0 == Block::NONE
                    && editor.function.phis(target).next().is_some()
                {
                    moved[target.index()] = (editor.block(), add_slots(editor, target));
                }
            }
        }
        editor.status?;
        let moved_to = |block: Block| {
            moved
                .get(block.index())
                .map(|&(to, _)| to)
                .filter(|&to| to != Block::NONE)
        };
        for block in blocks.clone() {
            let jump = editor.function.terminator(block);
            if jump.opcode() == Opcode::IndirectJump {
                fill_slots(editor, block, &jump, moved, filled_by);
            } else {
                redirect(editor, block, moved_to);
            }
        }
        blocks
            .filter_map(|target| moved_to(target).map(|_| target))
            .try_for_each(|target| land(editor, target, moved[target.index()]))
    })
}

/// The phi after `phi` in its block, or the block's first.
fn next_phi(editor: &Editor<'_, '_>, block: Block, phi: Option<Value>) -> Option<Value> {
    let next = phi.map_or(editor.function.block(block).first_phi, |phi| {
        editor.function.inst(phi).as_phi().next
    });
    Some(next).filter(|&next| next != Value::NONE)
}

/// A slot for each phi of `target`, as consecutive values.
fn add_slots(editor: &mut Editor<'_, '_>, target: Block) -> Value {
    let first = Value(editor.function.value_count() as u32);
    let mut phi = None;
    while let Some(next) = next_phi(editor, target, phi) {
        editor.slot(editor.function.type_of(next).bytes(), 8);
        phi = Some(next);
    }
    first
}

fn fill_slots(
    editor: &mut Editor<'_, '_>,
    block: Block,
    jump: &Inst,
    moved: &[(Block, Value)],
    filled_by: &mut [Block],
) {
    let stores = editor.block_like(block);
    editor.open(stores);
    for index in 0..editor.function.cases(jump).len() {
        let target = editor.function.cases(jump)[index].block;
        if core::mem::replace(&mut filled_by[target.index()], block) == block {
            continue;
        }
        let mut slot = moved[target.index()].1;
        let mut phi = None;
        while let Some(next) = next_phi(editor, target, phi) {
            // Only an unreachable jump can lack an input.
            if let Some(value) = editor
                .function
                .incoming_from(&editor.function.inst(next), block)
            {
                editor.push(
                    Opcode::Store,
                    Type::VOID,
                    &[slot, value],
                    Access::aligned(8).0,
                );
            }
            slot = Value(slot.0 + 1);
            phi = Some(next);
        }
    }
    editor.terminate(stores, *jump);
    editor.jump(block, stores);
}

/// Sends the direct edges of `block` past the landings.
fn redirect(editor: &mut Editor<'_, '_>, block: Block, moved_to: impl Fn(Block) -> Option<Block>) {
    let function = &mut *editor.function;
    let Some(terminator) = function
        .insts
        .get_mut(function.blocks[block.index()].terminator.index())
    else {
        return;
    };
    let direct = terminator.direct_successors();
    let table = (terminator.opcode() == Opcode::JumpTable).then(|| terminator.detail());
    for position in 0..direct {
        if let Some(moved) = moved_to(terminator.direct_successor(position)) {
            terminator.set_direct_successor(position, moved);
        }
    }
    for entry in &mut function.edges[crate::arena::Span(table.unwrap_or(0))] {
        entry.block = moved_to(entry.block).unwrap_or(entry.block);
    }
}

/// Moves the contents of `target` to `contents`, and makes it the landing.
fn land(
    editor: &mut Editor<'_, '_>,
    target: Block,
    (contents, mut slot): (Block, Value),
) -> Result {
    editor.status?;
    let blocks = &mut editor.function.blocks;
    let original = blocks[target.index()];
    let fresh = blocks[contents.index()];
    blocks[target.index()] = fresh;
    blocks[contents.index()] = original;
    blocks[target.index()].address_taken = original.address_taken;
    blocks[contents.index()].address_taken = false;
    editor.open(target);
    let mut phi = None;
    while let Some(next) = next_phi(editor, contents, phi) {
        let inst = editor.function.inst(next);
        let loaded = editor.push(Opcode::Load, inst.ty(), &[slot], Access::aligned(8).0);
        editor.status?;
        let function = &mut *editor.function;
        let count = function.incoming(&inst).len();
        let edges = function.edges.filled(
            count + 1,
            Edge {
                block: fresh.origin,
                value: loaded,
            },
        )?;
        (0..count).for_each(|index| function.edges[edges][index] = function.incoming(&inst)[index]);
        function.set_incoming(next, edges);
        function.update_phi(next, |phi| phi.block = contents);
        slot = Value(slot.0 + 1);
        phi = Some(next);
    }
    editor.jump(target, contents);
    Ok(())
}
