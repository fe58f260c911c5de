//! Coalescing: joins block parameters with their arguments, where they are never live together.
//!
//! Without it, every edge would copy each argument to its parameter. The values of a coalesced set
//! share one spill slot and one preferred register, so most of those copies go from a place to
//! itself and are never written. No two members of a set interfere. Each set goes by one member,
//! its *leader*.

use super::liveness::{LiveRange, Liveness};
use crate::arena::Region;
use crate::error::Result;
use crate::mir::{EdgeId, MachineFunction, VReg};

/// Comparisons of members and ranges allowed for each word of the function.
const BUDGET: usize = 32;

#[derive(Clone, Copy)]
struct CoalescedSet {
    /// The members form a ring.
    next: VReg,
    size: u32,
    interval: LiveRange,
}

pub(super) fn run(
    function: &MachineFunction<'_>,
    liveness: &mut Liveness<'_>,
    region: Region<'_>,
) -> Result {
    // After a second return from `setjmp`, a shared slot could hold a later member than the one
    // that is read.
    let has_params = function
        .graph
        .block_ids()
        .any(|block| function.param_count(block) > 0);
    if function.needs.attributes.calls_returns_twice || !has_params {
        return Ok(());
    }
    region.nested(|scratch| {
        let alone = |index| CoalescedSet {
            next: VReg(index as u32),
            size: 1,
            interval: liveness[VReg(index as u32)].interval,
        };
        let sets = scratch.generated(liveness.value_count(), alone)?;
        let mut budget = BUDGET * function.words.len();
        // Back edges first: they run most often.
        for retreating in [true, false] {
            for (edge, data) in (0..).map(EdgeId).zip(function.graph.edges.iter()) {
                if (data.to <= data.from) == retreating {
                    for (param, argument) in function
                        .bindings(edge)
                        .filter(|&(_, argument)| !function.is_constant(argument))
                    {
                        try_to_coalesce(liveness, sets, param, argument, &mut budget);
                    }
                }
            }
        }
        Ok(())
    })
}

fn try_to_coalesce(
    liveness: &mut Liveness<'_>,
    sets: &mut [CoalescedSet],
    param: VReg,
    argument: VReg,
    budget: &mut usize,
) {
    // Even if they cannot share a slot, they can try for the same register.
    liveness[argument].feeds = param;
    let mut small = liveness[param].leader;
    let mut large = liveness[argument].leader;
    if sets[small.index()].size > sets[large.index()].size {
        core::mem::swap(&mut small, &mut large);
    }
    if small == large
        || liveness[param].class != liveness[argument].class
        || liveness.uses(param).is_empty()
    {
        return;
    }
    let small_set = sets[small.index()];
    let large_set = sets[large.index()];
    let clashes = |one: VReg| {
        overlap(liveness[one].interval, large_set.interval)
            && members(sets, large).any(|other| interfere(liveness, one, other, budget))
    };
    if members(sets, small).any(clashes) {
        return;
    }
    members(sets, small).for_each(|member| liveness[member].leader = large);
    liveness[large].hint = liveness[large].hint.or(liveness[small].hint);
    let one = small_set.interval;
    let other = large_set.interval;
    let interval = LiveRange {
        start: one.start.min(other.start),
        end: one.end.max(other.end),
    };
    sets[large.index()] = CoalescedSet {
        next: small_set.next,
        size: small_set.size + large_set.size,
        interval,
    };
    sets[small.index()].next = large_set.next;
}

fn members(sets: &[CoalescedSet], first: VReg) -> impl Iterator<Item = VReg> {
    core::iter::successors(Some(first), move |member| {
        Some(sets[member.index()].next).filter(|&next| next != first)
    })
}

fn overlap(one: LiveRange, other: LiveRange) -> bool {
    one.start < other.end && other.start < one.end
}

/// In SSA, two values are live together only if one is live where the other is defined.
fn interfere(liveness: &Liveness<'_>, one: VReg, other: VReg, budget: &mut usize) -> bool {
    *budget = budget.saturating_sub(1);
    *budget == 0
        || liveness.is_live_at(one, liveness[other].interval.start)
        || liveness.is_live_at(other, liveness[one].interval.start)
}
