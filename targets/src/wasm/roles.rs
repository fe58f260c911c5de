//! What each block has to do with exceptions, for either tier. The core's `funclets.rs` has
//! shaped the function for this.

use dagling_core::arena::Region;
use dagling_core::error::Result;
use dagling_core::ir::{Block, Function, Opcode};
use dagling_core::mir::{BlockId, Exit, MachineFunction};
use dagling_core::support::UNWINDS;
use dagling_core::{Referent, Runtime};

use super::encoding::Encoding;

#[derive(Clone, Copy)]
pub struct Role {
    /// The pad of the block's call, if it unwinds to one.
    pub pad: BlockId,
    /// Where its first edge leads. That is a pad if the block throws an exception again.
    pub successor: BlockId,
    pub is_pad: bool,
    pub makes_calls: bool,
    /// It ends in `setjmp`, which returns at the start of the next block.
    pub sets_jump: bool,
}

impl Role {
    pub const NONE: Self = Self {
        pad: BlockId::NONE,
        successor: BlockId::NONE,
        is_pad: false,
        makes_calls: false,
        sets_jump: false,
    };

    fn note_call(&mut self, routine: Option<Runtime>) {
        self.makes_calls = true;
        self.sets_jump |= routine == Some(Runtime::SET_JUMP);
    }
}

fn gather<'s>(
    count: usize,
    region: Region<'s>,
    role: impl FnMut(usize) -> Role,
) -> Result<&'s [Role]> {
    let roles = region.generated(count, role)?;
    for index in 0..count {
        let pad = roles[index].pad;
        if let Some(pad) = roles.get_mut(pad.index()) {
            pad.is_pad = true;
        }
    }
    Ok(roles)
}

/// For each of `blocks`, whose positions are `ids`. Empty unless the function has pads or calls
/// `setjmp`.
pub fn of_ir<'s>(
    function: &Function<'_>,
    blocks: &[Block],
    ids: &[BlockId],
    region: Region<'s>,
) -> Result<&'s [Role]> {
    if !UNWINDS || !function.has_funclets() && !function.attributes().calls_returns_twice {
        return Ok(&[]);
    }
    region.burn(function.value_count())?;
    let id_of = |block: Block| ids.get(block.index()).copied().unwrap_or(BlockId::NONE);
    gather(blocks.len(), region, |index| {
        let block = blocks[index];
        let mut role = Role {
            pad: id_of(function.pad_of(block)),
            successor: function
                .successors(block)
                .next()
                .map_or(BlockId::NONE, id_of),
            ..Role::NONE
        };
        for (_, inst) in function.body(block) {
            if inst.opcode() == Opcode::Call {
                role.note_call(function.called_routine(&inst));
            }
        }
        role
    })
}

/// The same for machine IR.
pub fn of_machine<'s>(function: &MachineFunction<'_>, region: Region<'s>) -> Result<&'s [Role]> {
    let graph = &function.graph;
    let invokes = |block| graph.block(block).exit == Exit::Invoke;
    if !UNWINDS || !function.needs.attributes.calls_returns_twice && !graph.block_ids().any(invokes)
    {
        return Ok(&[]);
    }
    let target = |edge| graph.edge(edge).to;
    gather(graph.block_count(), region, |index| {
        let block = BlockId(index as u32);
        let mut role = Role {
            pad: graph.unwinding_edge(block).map_or(BlockId::NONE, target),
            successor: graph.outgoing(block).next().map_or(BlockId::NONE, target),
            ..Role::NONE
        };
        for (_, inst) in function.body(block) {
            if Encoding::of(inst.header).is_call() {
                let is_direct = !inst.operands().any(|operand| operand.is_use());
                role.note_call(match is_direct.then(|| inst.direct_callee()) {
                    Some(Ok(Referent::Runtime(routine))) => Some(routine),
                    _ => None,
                });
            }
        }
        role
    })
}
