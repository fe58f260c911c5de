//! Shrink-wrapping: finds the returns that a function can take before its prologue.
//!
//! A function often tests for an easy case first, and needs its frame only for the rest. The
//! [frameless](Frameless) blocks are grown from the entry, one at a time, and are kept whenever all
//! that they lead to is returns and one other block.
//!
//! This is a plan. The register allocator tries to keep those blocks off the stack and the
//! callee-saved registers, and the emitter delays the prologue only if it has.

use crate::arena::Region;
use crate::error::Result;
use crate::ir::{ConventionNeeds, Function, Inst, Opcode, Profile, Shape};
use crate::mir::{BlockId, ENTRY_FREQUENCY, Exit, Frameless, Header, MachineFunction};
use crate::support::Optional;

/// The most words of a frameless block, and of a return that gets a copy for each edge to it.
const MOST_WORDS: u32 = 96;
const MOST_COPIED_WORDS: u32 = 16;
/// Early returns that are rarer than this are not worth their bytes.
const RARE: u32 = ENTRY_FREQUENCY / 16;

/// Blocks that need no frame, of one of the two kinds.
type Blocks = heapless::Vec<BlockId, 8>;

/// Gives `machine`, which selection made of `function`, its frameless blocks if it has any.
#[inline(never)]
pub(crate) fn plan<'m>(
    function: &Function<'_>,
    machine: &mut MachineFunction<'m>,
    region: Region<'m>,
) -> Result {
    if machine.graph.block_count() > 2
        && may_delay_prologue(function, machine)
        && let Some((blocks, returns, rest)) = find(function, machine)
    {
        let frameless = Frameless {
            blocks: region.copied(&blocks)?,
            returns: region.copied(&returns)?,
            rest,
        };
        machine.frameless = Optional::new(Some(region.boxed(frameless)?));
    }
    Ok(())
}

/// The fields of a [`Frameless`].
fn find(
    function: &Function<'_>,
    machine: &MachineFunction<'_>,
) -> Option<(Blocks, Blocks, BlockId)> {
    let graph = &machine.graph;
    let is_plain = |block| is_plain(function, machine, block);
    let (mut blocks, mut returns) = (Blocks::new(), Blocks::new());
    let mut best = None;
    let (mut returning, mut to_beat) = (0, RARE);
    let mut next = Some(BlockId(0)).filter(|&entry| is_plain(entry));
    while let Some(block) = next
        && matches!(graph.block(block).exit, Exit::Jump | Exit::Branch)
        && blocks.push(block).is_ok()
    {
        for edge in graph.outgoing(block).map(|edge| graph.edge(edge)) {
            if returns.contains(&edge.to)
                || is_short_return(machine, edge.to)
                    && is_plain(edge.to)
                    && returns.push(edge.to).is_ok()
            {
                returning += edge.frequency;
            }
        }
        let leaving = blocks
            .iter()
            .flat_map(|&from| graph.outgoing(from))
            .map(|edge| graph.edge(edge))
            .filter(|edge| !blocks.contains(&edge.to) && !returns.contains(&edge.to));
        if let Some(rest) = leaving.clone().next().map(|edge| edge.to)
            && returning > to_beat
            && leaving
                .clone()
                .all(|edge| edge.to == rest && graph.block(edge.from).exit == Exit::Branch)
        {
            to_beat = returning;
            best = Some((blocks.clone(), returns.clone(), rest));
        }
        let can_join = |&block: &BlockId| {
            let mut incoming = graph.incoming(block).iter();
            incoming.all(|&edge| blocks.contains(&graph.edge(edge).from))
                && graph.block(block).exit != Exit::None
                && is_plain(block)
        };
        next = leaving.map(|edge| edge.to).find(can_join);
    }
    best
}

/// Whether nothing but the function's own code depends on its prologue.
fn may_delay_prologue(function: &Function<'_>, machine: &MachineFunction<'_>) -> bool {
    let needs = &machine.needs;
    let attributes = &needs.attributes;
    let hardens_entry = [
        Profile::LANDING_PADS,
        Profile::SIGN_NON_LEAF,
        Profile::SIGN_ALL,
    ];
    needs.makes_calls
        && needs.variadic.is_none()
        && needs.pushed_arguments == 0
        && !needs.catches
        && attributes.extensions().patchable_nops == 0
        && !function.attributes.frame_pointer
        && !attributes.prefers_size()
        && !attributes.calls_returns_twice
        && attributes.stack_limit().is_none()
        && (attributes.conventions() == ConventionNeeds::default()
            || attributes.conventions().own.is_fast_thread_local())
        && !attributes.extensions().returns_to_handler
        && !attributes.extensions().saves_all
        && !hardens_entry
            .into_iter()
            .any(|option| attributes.profile.has(option))
}

fn words_of(machine: &MachineFunction<'_>, block: BlockId) -> u32 {
    let block = machine.graph.block(block);
    block.end - block.body
}

fn is_short_return(machine: &MachineFunction<'_>, block: BlockId) -> bool {
    machine.graph.block(block).exit == Exit::None
        && (machine.graph.incoming(block).len() == 1
            || words_of(machine, block) <= MOST_COPIED_WORDS)
}

/// Whether `block` is short, and only computes and accesses memory outside the frame.
fn is_plain(function: &Function<'_>, machine: &MachineFunction<'_>, block: BlockId) -> bool {
    let source = machine.graph.block(block).source;
    let data = function.block(source);
    words_of(machine, block).max(data.end - data.start) <= MOST_WORDS
        // A return may be left with nothing but its copies, which have no label.
        && !data.address_taken
        && !machine.graph.block(block).is_dead_end
        && function
            .body(source)
            .all(|(_, inst)| is_plain_operation(&inst))
        && machine.body(block).all(|(_, inst)| {
            !inst.header.has(Header::CALLS)
                && !inst.addresses_frame()
                && !inst
                    .operands()
                    .any(|operand| machine.is_frame_address(operand.vreg()))
        })
}

fn is_plain_operation(inst: &Inst) -> bool {
    use Opcode::*;
    match inst.opcode().shape() {
        Shape::Inline(_) | Shape::Listed | Shape::Node => matches!(
            inst.opcode(),
            Result
                | Freeze
                | ICmp
                | FCmp
                | PtrAdd
                | Select
                | Load
                | Store
                | LifetimeStart
                | LifetimeEnd
        ),
        _ => true,
    }
}
