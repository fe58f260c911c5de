//! Straightens control flow: skips empty blocks, and joins a block to the only one that leads to it.
//!
//! An empty block before a phi stays, since it tells that phi's inputs apart. So does any block
//! whose address is taken.

use super::graph::Graph;
use super::notes;
use crate::arena::Region;
use crate::error::Result;
use crate::ir::analysis::Cfg;
use crate::ir::{Block, Function, Opcode, TwoWay, Value};

pub(super) fn straighten(graph: &mut Graph<'_, '_>, cfg: &Cfg<'_>, scratch: Region<'_>) -> Result {
    // Where control that enters each block first does something. Later blocks are known first.
    let destinations = scratch.generated(graph.block_count(), |index| Block(index as u32))?;
    for &block in cfg.order.iter().rev() {
        let Some(target) = skipped_to(graph, block) else {
            continue;
        };
        // An empty loop must keep a block.
        if cfg.position(target) > cfg.position(block) || skipped_to(graph, target).is_none() {
            let destination = destinations[target.index()];
            destinations[block.index()] = destination;
            notes::move_out(graph, block, graph.first(destination));
        }
    }

    let edges_into = scratch.filled(graph.block_count(), 0u32)?;
    let remaining = || (cfg.order.iter()).filter(|block| destinations[block.index()] == **block);
    for &block in remaining() {
        graph.redirect(block, &|target| destinations[target.index()]);
        if let Some(target) = only_way_on(graph, block) {
            graph.jump(block, target);
        }
        for successor in graph.successors(block) {
            edges_into[successor.index()] += 1;
        }
    }

    for &block in remaining() {
        while let terminator = graph.terminator(block)
            && terminator.opcode() == Opcode::Jump
            && let next = terminator.jump_target()
            && edges_into[next.index()] == 1
            && next != block
            && !graph.block(next).address_taken
        {
            graph.replace_phis(next, &mut |graph, phi| {
                Some(graph.input(&graph.inst(phi), block))
            });
            graph.merge(block, next);
        }
    }
    Ok(())
}

/// Whether `block` has no instruction but a terminator with this `opcode`.
fn has_only(graph: &Graph<'_, '_>, block: Block, opcode: Opcode) -> bool {
    graph.terminator(block).opcode() == opcode
        && (graph.cursor(block).next(graph)).is_some_and(|(_, first)| first.opcode() == opcode)
}

/// Where `block` jumps to, if its predecessors could as well go there themselves.
fn skipped_to(graph: &Graph<'_, '_>, block: Block) -> Option<Block> {
    let data = graph.block(block);
    let target = graph.terminator(block).jump_target();
    let is_skipped = has_only(graph, block, Opcode::Jump)
        && block != Function::ENTRY
        && data.first_phi == Value::NONE
        && !data.address_taken
        && (!data.cold || graph.block(target).cold)
        && graph.block(target).first_phi == Value::NONE;
    is_skipped.then_some(target)
}

/// The one block that the branch or switch of `block` can go to, if there is only one.
fn only_way_on(graph: &Graph<'_, '_>, block: Block) -> Option<Block> {
    let terminator = graph.terminator(block);
    match terminator.opcode() {
        Opcode::Branch => {
            let TwoWay {
                if_true, if_false, ..
            } = terminator.as_branch();
            if if_true == if_false || has_only(graph, if_false, Opcode::Unreachable) {
                return Some(if_true);
            }
            has_only(graph, if_true, Opcode::Unreachable).then_some(if_false)
        }
        Opcode::Switch => {
            let default = terminator.as_switch().default;
            let mut cases = graph.cases(&terminator).iter();
            cases.all(|case| case.block == default).then_some(default)
        }
        _ => None,
    }
}
