//! Turns a branch around a few harmless instructions into selects.
//!
//! Each side of the branch is the block where the two meet, or a short block that only leads there.
//! Both sides then run before the branch, and each phi takes a select of its two inputs. A branch
//! that the front end has weighted is likely to be predicted, and stays.

use super::graph::Graph;
use super::notes;
use crate::arena::Region;
use crate::error::Result;
use crate::ir::analysis::Cfg;
use crate::ir::{Block, Opcode, TwoWay};

/// The most instructions and selects that take the place of a branch.
const MOST_INSTRUCTIONS: usize = 4;
/// The most phis that are looked at for one branch.
const MOST_PHIS: usize = 16;

pub(super) fn convert(graph: &mut Graph<'_, '_>, cfg: &Cfg<'_>, _: Region<'_>) -> Result {
    for &head in cfg.order {
        let terminator = graph.terminator(head);
        if terminator.opcode() != Opcode::Branch || graph.block(head).taken != 0 {
            continue;
        }
        let TwoWay {
            condition,
            if_true,
            if_false,
        } = terminator.as_branch();
        let sides = [if_true, if_false].map(|target| Side::new(graph, cfg, head, target));
        let meeting = sides[0].leads_to;
        if if_true == if_false || meeting != sides[1].leads_to {
            continue;
        }
        let Some(selects) = count_selects(graph, meeting, &sides) else {
            continue;
        };
        if selects + sides[0].length + sides[1].length > MOST_INSTRUCTIONS {
            continue;
        }

        let end = graph.block(head).terminator;
        for side in sides.iter().filter(|side| side.last != head) {
            notes::move_out(graph, side.last, end);
            let mut cursor = graph.cursor(side.last);
            while let Some((value, &inst)) = cursor.next(graph) {
                if inst.opcode() != Opcode::Jump {
                    graph.move_before(value, end);
                }
            }
        }
        let mut next = graph.block(meeting).first_phi;
        while let Some((_, phi)) = graph.next_phi(&mut next) {
            let [one, other] = sides.map(|side| graph.input(&phi, side.last));
            if one != other {
                let choice = graph.make(Opcode::Select, phi.ty(), &[condition, one, other], end);
                graph.set_input(&phi, sides[0].last, choice);
            }
        }
        graph.blocks[head.index()].origin = graph.block(sides[0].last).origin;
        graph.jump(head, meeting);
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct Side {
    /// The side's own block, or the one with the branch if it has none.
    last: Block,
    leads_to: Block,
    length: usize,
}

impl Side {
    fn new(graph: &Graph<'_, '_>, cfg: &Cfg<'_>, head: Block, target: Block) -> Self {
        let data = graph.block(target);
        let is_own = cfg.predecessors(target).len() == 1
            && graph.phis(target).next().is_none()
            && !data.cold
            && !data.address_taken;
        let mut cursor = graph.cursor(target);
        let mut length = 0;
        while is_own && let Some((_, &inst)) = cursor.next(graph) {
            if inst.opcode() == Opcode::Jump {
                return Self {
                    last: target,
                    leads_to: inst.jump_target(),
                    length,
                };
            }
            if length == MOST_INSTRUCTIONS || !graph.is_speculatable(&inst) {
                break;
            }
            length += 1;
        }
        Self {
            last: head,
            leads_to: target,
            length: 0,
        }
    }
}

/// How many phis of `meeting` tell the `sides` apart, if each can be a select of one register.
fn count_selects(graph: &Graph<'_, '_>, meeting: Block, sides: &[Side; 2]) -> Option<usize> {
    let mut count = 0;
    for (position, (_, phi)) in graph.phis(meeting).enumerate() {
        let differs = graph.input(&phi, sides[0].last) != graph.input(&phi, sides[1].last);
        let fits = graph.mask_of(phi.ty()).is_some()
            && graph.bytes_of(phi.ty()) <= graph.machine.word.bytes();
        if position == MOST_PHIS || differs && !fits {
            return None;
        }
        count += usize::from(differs);
    }
    Some(count)
}
