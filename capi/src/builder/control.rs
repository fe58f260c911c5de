//! Blocks, phis and the instructions that end a block.

use core::mem::offset_of;

use dagling_targets::{Block, Value};

use super::{DAGLING_NONE, DaglingBlock, DaglingValue, checked, status, value};
use crate::compiler::DaglingCompiler;
use crate::handle::slice;
use crate::status::DaglingStatus;
use crate::types::{DaglingType, decode_type};

/// Where `dagling_switch` goes for one constant.
#[repr(C)]
pub struct DaglingCase {
    pub block: DaglingBlock,
    pub constant: DaglingValue,
}

/// What a phi is when control comes from one block.
#[repr(C)]
pub struct DaglingIncoming {
    pub block: DaglingBlock,
    pub value: DaglingValue,
}

// An array of either is read as the builder's pairs.
const _: () = assert!(offset_of!((Block, Value), 1) == 4 && size_of::<(Block, Value)>() == 8);

/// The block where the function starts. Nothing may jump to it.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_entry(compiler: DaglingCompiler) -> DaglingBlock {
    compiler.build(|b| Ok(b.entry().0)).unwrap_or(DAGLING_NONE)
}

/// A new block, to be filled after `dagling_switch_to`.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_block(compiler: DaglingCompiler) -> DaglingBlock {
    compiler.build(|b| Ok(b.block().0)).unwrap_or(DAGLING_NONE)
}

/// Starts to fill `block`. The block before must be ended.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_switch_to(
    compiler: DaglingCompiler,
    block: DaglingBlock,
) -> DaglingStatus {
    status(compiler, |b| b.switch_to(Block(block)))
}

/// Whether the current block has ended, so that nothing more can be added before
/// `dagling_switch_to`. It is also true once a call has failed.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_is_terminated(compiler: DaglingCompiler) -> bool {
    compiler.build(|b| Ok(b.is_terminated())).unwrap_or(true)
}

/// Says that `block` seldom runs.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_mark_cold(
    compiler: DaglingCompiler,
    block: DaglingBlock,
) -> DaglingStatus {
    status(compiler, |b| b.mark_cold(Block(block)))
}

/// A value of the current block that depends on where control came from. Variables make phis for
/// you.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_phi(compiler: DaglingCompiler, r#type: DaglingType) -> DaglingValue {
    value(compiler, |b| Ok(b.phi(decode_type(r#type)?)))
}

/// Gives `phi` its value for each of the `count` predecessors of its block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_set_incoming(
    compiler: DaglingCompiler,
    phi: DaglingValue,
    incoming: *const DaglingIncoming,
    count: usize,
) -> DaglingStatus {
    // SAFETY: the caller vouches for the array, whose items are laid out as the pairs are.
    let incoming = unsafe { slice(incoming.cast(), count) };
    checked(compiler, |b| {
        b.set_incoming(Value(phi), incoming?);
        Ok(())
    })
}

/// Ends the block by going to `target`.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_jump(compiler: DaglingCompiler, target: DaglingBlock) -> DaglingStatus {
    status(compiler, |b| b.jump(Block(target)))
}

/// Ends the block by going to one of two.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_branch(
    compiler: DaglingCompiler,
    condition: DaglingValue,
    if_true: DaglingBlock,
    if_false: DaglingBlock,
) -> DaglingStatus {
    status(compiler, |b| {
        b.branch(Value(condition), Block(if_true), Block(if_false))
    })
}

/// A branch whose sides are taken about as often as their weights say.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_weighted_branch(
    compiler: DaglingCompiler,
    condition: DaglingValue,
    if_true: DaglingBlock,
    true_weight: u32,
    if_false: DaglingBlock,
    false_weight: u32,
) -> DaglingStatus {
    status(compiler, |b| {
        b.weighted_branch(
            Value(condition),
            (Block(if_true), true_weight),
            (Block(if_false), false_weight),
        )
    })
}

/// Ends the block by going to the case whose constant equals `value`, or else to `otherwise`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_switch(
    compiler: DaglingCompiler,
    value: DaglingValue,
    cases: *const DaglingCase,
    count: usize,
    otherwise: DaglingBlock,
) -> DaglingStatus {
    // SAFETY: the caller vouches for the array, whose items are laid out as the pairs are.
    let cases = unsafe { slice(cases.cast(), count) };
    checked(compiler, |b| {
        b.switch(Value(value), cases?, Block(otherwise));
        Ok(())
    })
}

/// The address of `block`, for `dagling_indirect_jump`. `dagling_block_offsets` reports it too.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_block_address(
    compiler: DaglingCompiler,
    block: DaglingBlock,
) -> DaglingValue {
    value(compiler, |b| Ok(b.block_address(Block(block))))
}

/// Ends the block by going to `address`, which is that of one of `count` targets.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_indirect_jump(
    compiler: DaglingCompiler,
    address: DaglingValue,
    targets: *const DaglingBlock,
    count: usize,
) -> DaglingStatus {
    // SAFETY: the caller vouches for the array, and a `Block` is any 32 bits.
    let targets = unsafe { slice(targets.cast(), count) };
    checked(compiler, |b| {
        b.indirect_jump(Value(address), targets?);
        Ok(())
    })
}

/// Ends the block by stopping the program.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_trap(compiler: DaglingCompiler) -> DaglingStatus {
    status(compiler, |b| {
        b.trap();
        b.unreachable();
    })
}

/// Ends a block whose end control never reaches.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_unreachable(compiler: DaglingCompiler) -> DaglingStatus {
    status(compiler, |b| b.unreachable())
}
