//! Coalescing: gives a block parameter and its argument one local, so that the edge needs no copy.
//!
//! Two values can share a local if they are never live at once. The single interval that
//! `locals.rs` measures for each is too coarse to show that, above all around a loop. So for the
//! values that edges bind, this pass finds exact live ranges, by walking back from each read to the
//! definition. Values that do not interfere join one set, whose ranges are the union of theirs, and
//! so stay sorted and disjoint.
//!
//! All work comes out of a budget that is linear in the function. Once that is spent, edges keep
//! their copies.

use dagling_core::arena::{List, Region, Vec};
use dagling_core::error::Result;
use dagling_core::mir::{BlockId, EdgeId, MachineFunction, VReg};
use dagling_core::support::{TUNES, sort_by_key};

use super::colouring::{LiveInterval, for_each_read, leader};
use super::stackify::Packed;

/// The blocks and ranges that may be visited for each step.
const BUDGET: usize = 48;
/// Ends a list.
const NIL: u32 = u32::MAX;

/// The time from `start` up to `end`, in a linked list. A read is the one step at which it happens.
#[derive(Clone, Copy)]
struct Link {
    start: u32,
    end: u32,
    next: u32,
}

/// What is known of when a value is live. A list is given by its first [`Link`].
#[derive(Clone, Copy)]
enum Liveness {
    /// No edge binds the value, so nobody asks.
    Untracked,
    Reads(u32),
    /// The live ranges of the set that the value leads.
    Ranges(u32),
}

struct Coalescer<'f, 's> {
    function: &'f MachineFunction<'f>,
    starts: &'f [u32],
    intervals: &'f mut [LiveInterval],
    liveness: &'s mut [Liveness],
    links: List<'s, Link>,
    most_links: usize,
    /// For each block, until when the value being traced intervals there; zero if it does not.
    live_until: &'s mut [u32],
    reached: Vec<'s, u32>,
    budget: usize,
}

pub fn run(
    function: &MachineFunction<'_>,
    steps: &[Packed],
    starts: &[u32],
    intervals: &mut [LiveInterval],
    scratch: Region<'_>,
) -> Result {
    let graph = &function.graph;
    if graph
        .block_ids()
        .all(|block| function.param_count(block) == 0)
    {
        return Ok(());
    }
    let mut coalescer = Coalescer {
        function,
        starts,
        liveness: scratch.filled(intervals.len(), Liveness::Untracked)?,
        intervals,
        links: List::new(scratch),
        most_links: steps.len() + 64,
        live_until: scratch.filled(graph.block_count(), 0)?,
        reached: Vec::with_capacity(scratch, graph.block_count())?,
        budget: BUDGET * steps.len(),
    };
    coalescer.list_reads(steps)?;
    if TUNES {
        // One step reads all the arguments of a block's edges, and those may be most of the reads.
        coalescer.most_links += coalescer.links.len();
        coalescer.budget += BUDGET * coalescer.links.len();
    }
    // The copies of a loop's own edges run most often.
    for is_backward in [true, false] {
        let edges = (0..graph.edges.len() as u32).map(EdgeId);
        let edges =
            edges.filter(|&edge| (graph.edge(edge).to <= graph.edge(edge).from) == is_backward);
        edges
            .flat_map(|edge| function.bindings(edge))
            .try_for_each(|(param, argument)| coalescer.join(param, argument))?;
    }
    Ok(())
}

impl Coalescer<'_, '_> {
    fn list_reads(&mut self, steps: &[Packed]) -> Result {
        let function = self.function;
        for (param, argument) in
            (0..function.graph.edges.len() as u32).flat_map(|edge| function.bindings(EdgeId(edge)))
        {
            self.liveness[param.index()] = Liveness::Reads(NIL);
            self.liveness[argument.index()] = Liveness::Reads(NIL);
        }
        let mut outcome = Ok(());
        for (end, step) in (1..).zip(steps) {
            for_each_read(function, step.step(), &mut |vreg| {
                if let Liveness::Reads(first) = &mut self.liveness[vreg.index()] {
                    let added = self.links.push(Link {
                        start: end - 1,
                        end,
                        next: *first,
                    });
                    outcome = outcome.and(added.map(|link| *first = link));
                }
            });
        }
        outcome
    }

    fn spend(&mut self, work: usize) -> bool {
        self.budget = self.budget.saturating_sub(work);
        self.budget > 0
    }

    fn join(&mut self, param: VReg, argument: VReg) -> Result {
        if self.function.is_constant(argument) || self.intervals[param.index()].end == 0 {
            return Ok(());
        }
        let [one, other] = [param, argument].map(|vreg| leader(self.intervals, vreg));
        if one != other
            && let Some(left) = self.live_ranges(one)?
            && let Some(right) = self.live_ranges(other)?
            && self.are_apart(left, right)
        {
            self.liveness[one.index()] = Liveness::Ranges(self.merge(left, right));
            self.intervals[one.index()].end = self.intervals[one.index()]
                .end
                .max(self.intervals[other.index()].end);
            self.intervals[other.index()].leader = one;
        }
        Ok(())
    }

    fn block_at(&self, time: u32) -> usize {
        self.starts.partition_point(|&start| start <= time) - 1
    }

    fn reach(&mut self, block: usize, until: u32) -> Result {
        let before = self.live_until[block];
        self.live_until[block] = before.max(until);
        if before == 0 {
            self.reached.push(block as u32)
        } else {
            Ok(())
        }
    }

    /// The live ranges of `vreg`, found the first time by walking back from its reads. None if that
    /// costs too much.
    fn live_ranges(&mut self, vreg: VReg) -> Result<Option<u32>> {
        let is_affordable = self.budget > 0 && self.links.len() <= self.most_links;
        let mut read = match self.liveness[vreg.index()] {
            Liveness::Ranges(first) => return Ok(Some(first)),
            Liveness::Reads(first) if is_affordable => first,
            Liveness::Reads(_) | Liveness::Untracked => return Ok(None),
        };
        let graph = &self.function.graph;
        let defined = self.intervals[vreg.index()].start;
        while let Some(&Link { end, next, .. }) = self.links.get(read as usize) {
            self.reach(self.block_at(end - 1), end)?;
            read = next;
        }
        let home = self.block_at(defined) as u32;
        let mut done = 0;
        while let Some(&block) = self.reached.get(done) {
            let edges = if block == home {
                &[]
            } else {
                graph.incoming(BlockId(block))
            };
            if !self.spend(1 + edges.len()) {
                return Ok(None);
            }
            for from in edges.iter().map(|&edge| graph.edge(edge).from.index()) {
                self.reach(from, self.starts[from + 1])?;
            }
            done += 1;
        }
        sort_by_key(&mut self.reached, |&block| block.into());
        let mut first = NIL;
        while let Some(block) = self.reached.pop() {
            let start = self.starts[block as usize].max(defined);
            let end = core::mem::take(&mut self.live_until[block as usize]);
            match self.links.get_mut(first as usize) {
                Some(later) if later.start == end => later.start = start,
                _ => {
                    first = self.links.push(Link {
                        start,
                        end,
                        next: first,
                    })?
                }
            }
        }
        self.liveness[vreg.index()] = Liveness::Ranges(first);
        Ok(Some(first))
    }

    fn are_apart(&mut self, one: u32, other: u32) -> bool {
        let mut cursors = [one, other];
        while let [Some(left), Some(right)] =
            cursors.map(|link| self.links.get(link as usize).copied())
        {
            if !self.spend(1) || left.start < right.end && right.start < left.end {
                return false;
            }
            cursors = if left.start < right.start {
                [left.next, cursors[1]]
            } else {
                [cursors[0], right.next]
            };
        }
        true
    }

    /// One list from two that do not overlap. Ranges that touch become one.
    fn merge(&mut self, mut one: u32, mut other: u32) -> u32 {
        let start_of = |links: &List<'_, Link>, link: u32| {
            links.get(link as usize).map_or(u32::MAX, |link| link.start)
        };
        let mut first = NIL;
        let mut last = NIL;
        while one != NIL {
            if start_of(&self.links, other) < start_of(&self.links, one) {
                core::mem::swap(&mut one, &mut other);
            }
            let link = self.links[one as usize];
            match self.links.get_mut(last as usize) {
                Some(previous) if previous.end == link.start => previous.end = link.end,
                Some(previous) => {
                    previous.next = one;
                    last = one;
                }
                None => {
                    first = one;
                    last = one;
                }
            }
            one = link.next;
        }
        self.links
            .get_mut(last as usize)
            .into_iter()
            .for_each(|previous| previous.next = other);
        first
    }
}
