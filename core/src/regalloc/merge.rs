//! Decides what is in the registers at the start of a block with several predecessors or with
//! parameters.
//!
//! The predecessors disagree, and each disagreement costs a move on an edge. So the block starts
//! from the state of its likeliest predecessor, and the others vote, by their frequencies, on which
//! of those values stay in registers. Any decision is correct, because each edge is repaired to
//! match it afterwards.

use super::walk::{Resident, Snapshot, Walk};
use crate::mir::{EdgeId, Exit, Operand, Reg, RegSet, Role, VReg};
use crate::support::TUNES;

/// Only so many predecessors are asked, which keeps the time linear.
const VOTERS: usize = 6;

/// A predecessor that has been walked, and so has a say.
#[derive(Clone, Copy)]
struct Voter {
    edge: EdgeId,
    exit: Snapshot,
    frequency: u32,
}

type Voters = heapless::Vec<Voter, VOTERS>;

/// What the predecessors say about a value, by their frequencies.
#[derive(Default)]
struct Poll {
    in_register: u64,
    in_memory: u64,
    is_dirty: bool,
}

impl Walk<'_, '_, '_, '_> {
    /// Sets up the state at the start of the current block. `from_latch` says that this is the
    /// second walk of a loop, which starts from how the first one ended. `is_settled` says that the
    /// header of this block's loop has had that second walk.
    #[inline(never)]
    pub fn merge(&mut self, from_latch: bool, is_settled: bool) {
        self.clear();
        if TUNES
            && is_settled
            && let Some(edge) = self.bare_back_edge()
        {
            self.anticipate(edge);
            return self.fix_params();
        }
        let voters = self.voters(from_latch);
        let Some(&Voter {
            edge: likeliest,
            exit,
            ..
        }) = voters.first()
        else {
            return;
        };
        let graph = &self.function.graph;
        let is_computed =
            |&&edge: &&EdgeId| graph.block(graph.edge(edge).from).exit == Exit::Indirect;
        if graph
            .incoming(self.block)
            .iter()
            .filter(is_computed)
            .nth(1)
            .is_some()
        {
            return;
        }
        let is_header = graph
            .loop_of(self.block)
            .is_some_and(|around| around.header == self.block);
        let all_voted = from_latch || is_header || voters.len() == graph.incoming(self.block).len();

        for index in 0.. {
            let Some(resident) = self.resident(exit, index) else {
                break;
            };
            let value = resident.value();
            let is_older = self.liveness[value].interval.start != self.position
                || self.function.is_constant(value);
            if is_older && self.liveness.is_live_at(value, self.position) {
                self.consider(
                    resident,
                    &voters,
                    all_voted,
                    is_header && !from_latch,
                    from_latch,
                );
            }
        }
        // Parameters that can stay where the likeliest predecessor has their arguments go first.
        for may_move in [false, true] {
            for index in 0..self.function.param_count(self.block) {
                let param = self.function.param(self.block, index).vreg();
                if self.places[param.index()].is_some() || self.liveness.uses(param).is_empty() {
                    continue;
                }
                let there = self
                    .find(exit, self.function.argument(likeliest, index))
                    .map(Resident::reg);
                let reg = if may_move {
                    self.place_param(param, index, &voters, is_header && !from_latch)
                } else if TUNES
                    && let Some(reg) = self.awaited_register(param, index, &voters, there)
                {
                    Some(reg)
                } else {
                    there.filter(|&reg| self.suits(param, reg))
                };
                if let Some(reg) = reg {
                    self.forget(self.units(param, reg));
                    self.occupy(param, reg, true);
                    self.remember(param, reg);
                }
            }
        }
        self.fix_params();
    }

    /// Writes into each parameter where it starts.
    #[inline(always)]
    fn fix_params(&mut self) {
        for index in 0..self.function.param_count(self.block) {
            let param = self.function.param(self.block, index);
            let at = (self.position + 1 + index) as usize;
            let in_slot = Operand::new(Role::Def, param.vreg());
            self.function.words[at] = self.places[param.vreg().index()]
                .map_or(in_slot, |reg| in_slot.fixed(reg))
                .0;
        }
    }

    /// The edge to the header of the loop, if this block has nothing but that.
    fn bare_back_edge(&self) -> Option<EdgeId> {
        let graph = &self.function.graph;
        let block = graph.block(self.block);
        let edge = graph.outgoing(self.block).next()?;
        let header = graph.loop_of(self.block)?.header;
        let is_computed =
            |&edge: &EdgeId| graph.block(graph.edge(edge).from).exit == Exit::Indirect;
        let is_bare = block.exit == Exit::Jump && block.body == block.end && header != self.block;
        (is_bare
            && graph.edge(edge).to == header
            && !graph.incoming(self.block).iter().any(is_computed))
        .then_some(edge)
    }

    /// Puts each value where the target of `edge` has it. The block then needs no moves, and its
    /// predecessors jump past it.
    fn anticipate(&mut self, edge: EdgeId) {
        let header = self.function.graph.edge(edge).to;
        let entry = self.boundaries[header.index()].entry;
        let start = self.function.graph.block(header).start;
        for index in 0.. {
            let Some(resident) = self.resident(entry, index) else {
                break;
            };
            let mut value = resident.value();
            if self.liveness[value].interval.start == start && !self.function.is_constant(value) {
                value = self.function.argument_for(edge, value);
            }
            if self.places[value.index()].is_none()
                && self.liveness[value].class == self.liveness[resident.value()].class
            {
                self.occupy(
                    value,
                    resident.reg(),
                    resident.is_dirty() || self.is_param(value),
                );
            }
        }
    }

    /// The fixed register in which `param` is first read, unless more edges would need a move for
    /// that than to put it `there`.
    fn awaited_register(
        &self,
        param: VReg,
        index: u32,
        voters: &Voters,
        there: Option<Reg>,
    ) -> Option<Reg> {
        let position = *self.liveness.uses(param).first()?;
        (position < self.function.graph.block(self.block).end && !self.crosses_calls(param))
            .then_some(())?;
        let mut operands = self.function.inst(position).operands();
        let awaited = operands
            .find(|operand| operand.vreg() == param && operand.is_fixed())?
            .reg();
        let votes = |reg| {
            let place =
                |voter: &Voter| self.find(voter.exit, self.function.argument(voter.edge, index));
            voters
                .iter()
                .filter(|voter| place(voter).is_some_and(|resident| resident.reg() == reg))
                .count()
        };
        let is_free = self.units(param, awaited) - self.available() == RegSet::EMPTY;
        (is_free && there.map_or(0, votes) <= votes(awaited) + 1).then_some(awaited)
    }

    /// The likeliest of the predecessors that were walked, or of the latches; the likeliest first.
    fn voters(&self, from_latch: bool) -> Voters {
        let graph = &self.function.graph;
        let end = graph
            .loop_of(self.block)
            .map_or(self.block, |around| around.end);
        let mut voters = Voters::new();
        for &id in graph.incoming(self.block) {
            let edge = graph.edge(id);
            let may_vote = if from_latch {
                (self.block..end).contains(&edge.from)
            } else if let Some(frameless) =
                self.function.frameless.get().filter(|_| self.is_frameless)
            {
                frameless.blocks.contains(&edge.from)
            } else {
                edge.from < self.block
            };
            if may_vote {
                let rank = voters
                    .iter()
                    .take_while(|voter| voter.frequency >= edge.frequency)
                    .count();
                if rank < VOTERS {
                    voters.truncate(VOTERS - 1);
                    voters
                        .insert(
                            rank,
                            Voter {
                                edge: id,
                                exit: self.boundaries[edge.from.index()].exit,
                                frequency: edge.frequency,
                            },
                        )
                        .ok();
                }
            }
        }
        voters
    }

    fn poll(&self, voters: &Voters, value_on: impl Fn(EdgeId) -> VReg) -> Poll {
        let mut poll = Poll::default();
        for &Voter {
            edge,
            exit,
            frequency,
        } in voters
        {
            let found = self.find(exit, value_on(edge));
            let is_handy = found.is_some() || self.function.is_constant(value_on(edge));
            *(if is_handy {
                &mut poll.in_register
            } else {
                &mut poll.in_memory
            }) += u64::from(frequency);
            poll.is_dirty |= found.is_some_and(Resident::is_dirty);
        }
        poll
    }

    /// Keeps a value that the likeliest predecessor has in a register, unless loading it on the
    /// other edges would cost more.
    fn consider(
        &mut self,
        resident: Resident,
        voters: &Voters,
        all_voted: bool,
        enters_loop: bool,
        from_latch: bool,
    ) {
        let value = resident.value();
        let reg = resident.reg();
        if self.function.is_constant(value) {
            let is_there = |&Voter { exit, .. }: &_| {
                self.find(exit, value)
                    .is_some_and(|other| other.reg() == reg)
            };
            let is_wanted = if from_latch {
                self.is_used_in_loop(value)
            } else {
                !enters_loop && all_voted
            };
            if is_wanted && voters.iter().all(is_there) {
                self.occupy(value, reg, false);
            }
            return;
        }
        let poll = self.poll(voters, |_| value);
        let keep = match poll {
            Poll { in_memory: 0, .. } => true,
            Poll {
                in_register,
                in_memory,
                ..
            } if self.is_used_soon(value) || self.is_used_in_loop(value) => {
                in_register >= in_memory
            }
            Poll {
                in_register,
                in_memory,
                ..
            } => in_register > 16 * in_memory,
        };
        if keep {
            self.occupy(value, reg, poll.is_dirty || !all_voted);
        }
    }

    /// Whether `reg` is available, and there is no better one for a parameter that lives across
    /// calls.
    fn suits(&self, param: VReg, reg: Reg) -> bool {
        let callee_saved = self.settings.registers.callee_saved;
        let could_be_safer = self.crosses_calls(param)
            && self.class(param).fitting(callee_saved & self.available()) != 0;
        self.units(param, reg) - self.available() == RegSet::EMPTY
            && (callee_saved.contains(reg) || !could_be_safer)
    }

    fn place_param(
        &self,
        param: VReg,
        index: u32,
        voters: &Voters,
        enters_loop: bool,
    ) -> Option<Reg> {
        let poll = self.poll(voters, |edge| self.function.argument(edge, index));
        let is_urgent = enters_loop && self.is_used_in_loop(param);
        let shares_slot = |&Voter { edge, .. }: &_| {
            self.liveness[self.function.argument(edge, index)].leader == self.liveness[param].leader
        };
        if !is_urgent
            && poll.in_memory > poll.in_register
            && voters.iter().any(shares_slot)
            && !self.is_used_soon(param)
        {
            return None;
        }
        let mut arguments = voters.iter().filter_map(|&Voter { edge, exit, .. }| {
            self.find(exit, self.function.argument(edge, index))
        });
        let near = arguments
            .find(|resident| self.suits(param, resident.reg()))
            .map(Resident::reg);
        let free =
            near.or_else(|| self.choose_free(param, self.preference(param), None, RegSet::EMPTY));
        free.or_else(|| {
            let victim = self.victim(param, RegSet::EMPTY).ok()?;
            let is_idle = |unit: Reg| {
                !self.is_used_soon(self.holders[unit.index()])
                    && self.liveness[self.holders[unit.index()]].interval.start != self.position
            };
            ((is_urgent || self.is_used_soon(param))
                && (self.units(param, victim) & self.occupied).all(is_idle))
            .then_some(victim)
        })
    }

    /// The next use of `value` that needs a register, if it is among the next few. An edge can pass the
    /// value on in its slot.
    #[inline]
    fn next_read(&self, value: VReg, from: u32) -> Option<u32> {
        const TRIED: usize = 4;
        if !TUNES {
            return self.liveness.next_use(value, from);
        }
        let is_read = |&position: &u32| {
            position
                != self
                    .function
                    .graph
                    .block(self.liveness.block_at(self.function, position))
                    .end
        };
        self.liveness
            .uses_from(value, from)
            .iter()
            .copied()
            .take(TRIED)
            .find(is_read)
    }

    /// Whether `value` is read close to the start of this block, before any call.
    fn is_used_soon(&self, value: VReg) -> bool {
        const CLOSE: u32 = 100;
        let horizon = self
            .liveness
            .next_call(self.position)
            .min(self.position + CLOSE);
        self.next_read(value, self.position)
            .is_some_and(|next| next <= horizon)
    }

    fn is_used_in_loop(&self, value: VReg) -> bool {
        let graph = &self.function.graph;
        graph.loop_of(self.block).is_some_and(|around| {
            let next = self.next_read(value, graph.block(around.header).start);
            next.is_some_and(|next| next < graph.block(around.end).start)
        })
    }
}
