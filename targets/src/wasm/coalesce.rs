//! Joins block parameters and their arguments into webs that share a local, where their exact lives do not overlap.
//!
//! All work comes out of a budget that is linear in the function. Once that is spent, edges keep their copies.

use dagling_core::arena::{List, Region, Vec};
use dagling_core::error::Result;
use dagling_core::mir::{BlockId, EdgeId, MachineFunction, VReg};
use dagling_core::support::sort_by_key;

use super::locals::{Life, for_each_read, leader};
use super::stackify::Packed;

/// The blocks and ranges that may be visited for each step.
const BUDGET: usize = 48;
/// Ends a list.
const NIL: u32 = u32::MAX;
/// In place of a list, for a value that no edge binds.
const UNBOUND: u32 = u32::MAX - 1;

/// In a list of ranges, the time from `start` up to `end`. In a list of reads, only `end` matters.
#[derive(Clone, Copy)]
struct Link {
    start: u32,
    end: u32,
    next: u32,
}

#[derive(Clone, Copy)]
struct Web {
    /// The reads of a value, until they are turned into its ranges.
    first: u32,
    has_ranges: bool,
}

struct Coalescer<'f, 's> {
    function: &'f MachineFunction<'f>,
    starts: &'f [u32],
    lives: &'f mut [Life],
    webs: &'s mut [Web],
    links: List<'s, Link>,
    most_links: usize,
    /// For each block, until when the value being traced lives there; zero if it does not.
    live_until: &'s mut [u32],
    reached: Vec<'s, u32>,
    budget: usize,
}

pub fn run(
    function: &MachineFunction<'_>,
    steps: &[Packed],
    starts: &[u32],
    lives: &mut [Life],
    scratch: Region<'_>,
) -> Result {
    let graph = &function.graph;
    if graph.block_ids().all(|block| function.param_count(block) == 0) {
        return Ok(());
    }
    let mut coalescer = Coalescer {
        function,
        starts,
        webs: scratch.filled(lives.len(), Web { first: UNBOUND, has_ranges: false })?,
        lives,
        links: List::new(scratch),
        most_links: steps.len() + 64,
        live_until: scratch.filled(graph.block_count(), 0)?,
        reached: Vec::with_capacity(scratch, graph.block_count())?,
        budget: BUDGET * steps.len(),
    };
    coalescer.list_reads(steps)?;
    // The copies of a loop's own edges run most often.
    for is_backward in [true, false] {
        let edges = (0..graph.edges.len() as u32).map(EdgeId);
        let edges = edges.filter(|&edge| (graph.edge(edge).to <= graph.edge(edge).from) == is_backward);
        edges
            .flat_map(|edge| function.bindings(edge))
            .try_for_each(|(param, argument)| coalescer.join(param, argument))?;
    }
    Ok(())
}

impl Coalescer<'_, '_> {
    fn list_reads(&mut self, steps: &[Packed]) -> Result {
        let function = self.function;
        for (param, argument) in (0..function.graph.edges.len() as u32).flat_map(|edge| function.bindings(EdgeId(edge)))
        {
            self.webs[param.index()].first = NIL;
            self.webs[argument.index()].first = NIL;
        }
        let mut outcome = Ok(());
        for (end, step) in (1..).zip(steps) {
            for_each_read(function, step.step(), &mut |vreg| {
                let first = &mut self.webs[vreg.index()].first;
                if *first != UNBOUND {
                    let added = self.links.push(Link { start: 0, end, next: *first });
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
        if self.function.is_constant(argument) || self.lives[param.index()].end == 0 {
            return Ok(());
        }
        let [one, other] = [param, argument].map(|vreg| leader(self.lives, vreg));
        if one != other && self.trace(one)? && self.trace(other)? && self.are_apart(one, other) {
            self.webs[one.index()].first = self.merge(self.webs[one.index()].first, self.webs[other.index()].first);
            self.lives[one.index()].end = self.lives[one.index()].end.max(self.lives[other.index()].end);
            self.lives[other.index()].leader = one;
        }
        Ok(())
    }

    fn block_at(&self, time: u32) -> usize {
        self.starts.partition_point(|&start| start <= time) - 1
    }

    fn reach(&mut self, block: usize, until: u32) -> Result {
        let before = self.live_until[block];
        self.live_until[block] = before.max(until);
        if before == 0 { self.reached.push(block as u32) } else { Ok(()) }
    }

    /// Finds the ranges of `vreg` by walking back from its reads, unless that is done. False if it costs too much.
    fn trace(&mut self, vreg: VReg) -> Result<bool> {
        let Web { first: mut read, has_ranges } = self.webs[vreg.index()];
        if has_ranges || self.budget == 0 || self.links.len() > self.most_links {
            return Ok(has_ranges);
        }
        let graph = &self.function.graph;
        let defined = self.lives[vreg.index()].start;
        while let Some(&Link { end, next, .. }) = self.links.get(read as usize) {
            self.reach(self.block_at(end - 1), end)?;
            read = next;
        }
        let home = self.block_at(defined) as u32;
        let mut done = 0;
        while let Some(&block) = self.reached.get(done) {
            let edges = if block == home { &[] } else { graph.incoming(BlockId(block)) };
            if !self.spend(1 + edges.len()) {
                return Ok(false);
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
                _ => first = self.links.push(Link { start, end, next: first })?,
            }
        }
        self.webs[vreg.index()] = Web { first, has_ranges: true };
        Ok(true)
    }

    fn are_apart(&mut self, one: VReg, other: VReg) -> bool {
        let mut cursors = [one, other].map(|vreg| self.webs[vreg.index()].first);
        while let [Some(left), Some(right)] = cursors.map(|link| self.links.get(link as usize).copied()) {
            if !self.spend(1) || left.start < right.end && right.start < left.end {
                return false;
            }
            cursors = if left.start < right.start { [left.next, cursors[1]] } else { [cursors[0], right.next] };
        }
        true
    }

    /// One list from two that do not overlap. Ranges that touch become one.
    fn merge(&mut self, mut one: u32, mut other: u32) -> u32 {
        let start_of = |links: &List<'_, Link>, link: u32| links.get(link as usize).map_or(u32::MAX, |link| link.start);
        let mut first = NIL;
        let mut last = NIL;
        while one != NIL {
            if start_of(&self.links, other) < start_of(&self.links, one) {
                core::mem::swap(&mut one, &mut other);
            }
            let link = self.links[one as usize];
            match self.links.get_mut(last as usize) {
                Some(previous) if previous.end == link.start => previous.end = link.end,
                Some(previous) => (previous.next, last) = (one, one),
                None => (first, last) = (one, one),
            }
            one = link.next;
        }
        self.links.get_mut(last as usize).into_iter().for_each(|previous| previous.next = other);
        first
    }
}
