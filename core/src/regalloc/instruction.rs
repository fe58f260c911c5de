//! Gives one instruction's operands their registers.
//!
//! An instruction may need values in fixed registers, clobber others, and overwrite one of its
//! sources. These are met in order:
//!
//! 1. Values that must outlast the instruction leave the registers that it clobbers.
//! 2. Each use that may be in any register is loaded into one.
//! 3. The fixed uses are filled, by a parallel move.
//! 4. The source of a tied result is copied, if it is needed later.
//! 5. Values that die here are released, and the results get their registers.

use core::ops::Range;

use super::Action;
use super::parallel_move::ParallelMove;
use super::walk::Walk;
use crate::error::Result;
use crate::mir::{Exit, Header, Operand, Reg, RegSet, Role, VReg};
use crate::support::{FOLDS_LOADS, TUNES};

/// The registers that an instruction claims.
#[derive(Clone, Copy, Default)]
struct Claims {
    /// The registers of its fixed operands, which no other operand may have.
    fixed: RegSet,
    /// The registers whose values are lost by the time it ends.
    clobbered: RegSet,
}

impl Walk<'_, '_, '_, '_> {
    #[inline]
    pub fn instruction(&mut self, header: Header) -> Result {
        let first = self.position as usize + 1;
        let end = first + header.operand_count();
        if header.is_keep() {
            self.keep(first..end);
            return Ok(());
        }
        let first_use = (first..end)
            .find(|&index| self.operand(index).is_use())
            .unwrap_or(end);
        let defs = first..first_use;
        let uses = first_use..end;

        let mut claims = Claims::default();
        let block = self.function.graph.block(self.block);
        if block.exit == Exit::Indirect
            && self.position + header.length() as u32 == block.end
            && self.shares_targets()
        {
            claims.clobbered = RegSet::ALL;
        }
        if header.is_constrained() || claims.clobbered != RegSet::EMPTY {
            self.evacuate_clobbered(header, first..end, &mut claims)?;
        }
        let mut read = self.load_uses(uses.clone(), claims.fixed)?;
        if header.is_constrained() {
            self.fill_fixed(uses.clone())?;
        }
        if defs
            .clone()
            .any(|index| self.operand(index).role() == Role::Tied)
        {
            self.choose_tied_source(header, defs.clone(), uses.start, claims, &mut read)?;
        }
        self.define(defs.clone(), uses, claims, read)?;
        if header.is_constrained() {
            self.move_results_to_callee_saved(header, defs)?;
        }
        Ok(())
    }

    /// Leaves each value where it is, and fixes the operands of those in registers.
    #[cold]
    fn keep(&mut self, operands: Range<usize>) {
        for index in operands.clone() {
            let in_slot = Operand::new(Role::Use, self.operand(index).vreg());
            self.function.words[index] = self.places[in_slot.vreg().index()]
                .map_or(in_slot, |reg| in_slot.fixed(reg))
                .0;
        }
        for index in operands {
            let value = self.operand(index).vreg();
            if !self.survives(value) {
                self.release(value);
            }
        }
    }

    #[inline]
    pub fn operand(&self, index: usize) -> Operand {
        Operand(self.function.words[index])
    }

    #[inline]
    fn assign(&mut self, index: usize, reg: Reg) {
        self.function.words[index] = self.operand(index).in_register(reg).0;
    }

    #[inline]
    pub fn survives(&self, value: VReg) -> bool {
        self.liveness.is_live_at(value, self.position)
    }

    /// Whether the targets of this block's computed jump have other such predecessors. No edge of a
    /// computed jump can then hold moves, so they all agree to keep everything in memory.
    #[cold]
    fn shares_targets(&self) -> bool {
        let graph = &self.function.graph;
        let is_other_jump = |&edge: &_| {
            graph.edge(edge).from != self.block
                && graph.block(graph.edge(edge).from).exit == Exit::Indirect
        };
        graph.outgoing(self.block).any(|edge| {
            graph
                .incoming(graph.edge(edge).to)
                .iter()
                .any(is_other_jump)
        })
    }

    /// Moves or saves the values that must outlast what the instruction does to their registers.
    #[inline(never)]
    fn evacuate_clobbered(
        &mut self,
        header: Header,
        operands: Range<usize>,
        claims: &mut Claims,
    ) -> Result {
        let callee_saved = self.settings.registers.callee_saved;
        let preserved = self.settings.registers.preserved(header.convention());
        if header.has(Header::CALLS) {
            claims.clobbered |= RegSet::ALL - preserved.registers;
            for reg in preserved.partly.0 & self.occupied {
                claims.clobbered |=
                    RegSet::single(reg) - preserved.holding(self.class(self.holders[reg.index()]));
            }
        }
        let mut already_right = RegSet::EMPTY;
        let mut read = RegSet::EMPTY;
        for operand in operands.clone().map(|index| self.operand(index)) {
            let value = operand.vreg();
            let place = self.places[operand.vreg().index()];
            read |= place
                .filter(|_| operand.is_use())
                .map_or(RegSet::EMPTY, |reg| self.units(value, reg));
            if operand.is_fixed() {
                let units = self.units(value, operand.reg());
                claims.fixed |= units;
                if !operand.is_use() {
                    claims.clobbered |= units;
                } else if place == Some(operand.reg()) {
                    already_right |= units;
                }
            }
        }
        self.used |= claims.fixed;
        let overwritten = claims.clobbered | (claims.fixed - already_right);
        for reg in (overwritten & self.occupied) - self.cached {
            let value = self.holders[reg.index()];
            if self.places[value.index()] != Some(reg)
                && self.places[value.index()] != Some(Reg(reg.0 & !1))
                || !self.survives(value)
            {
                continue;
            }
            let from = self.places[value.index()].unwrap_or(reg);
            let mut excluded = claims.clobbered | claims.fixed | read;
            if header.has(Header::CALLS) {
                excluded |= preserved.registers - preserved.holding(self.class(value));
                excluded |= if self.crosses_calls(value) {
                    RegSet::EMPTY
                } else {
                    callee_saved - self.used
                };
            }
            // A value that is already saved costs one load later, and a move now would cost as
            // much.
            let is_worth_a_move = self.dirty.contains(from) || !header.has(Header::CALLS);
            match self
                .choose_free(value, self.preference(value), None, excluded)
                .filter(|_| is_worth_a_move)
            {
                Some(to) => {
                    self.relocate(value, from, to)?;
                    read |= if read.contains(from) {
                        self.units(value, to)
                    } else {
                        RegSet::EMPTY
                    };
                }
                None => self.spill_if_dirty(value)?,
            }
        }
        Ok(())
    }

    /// Brings each unfixed use into a register outside `fixed`. Returns the registers that they are
    /// in.
    #[inline]
    fn load_uses(&mut self, uses: Range<usize>, fixed: RegSet) -> Result<RegSet> {
        let mut read = RegSet::EMPTY;
        let mut is_complete = true;
        for index in uses.clone() {
            let operand = self.operand(index);
            match self.places[operand.vreg().index()] {
                _ if operand.is_fixed() => {}
                Some(reg) if !self.units(operand.vreg(), reg).overlaps(fixed) => {
                    read |= self.units(operand.vreg(), reg);
                    self.assign(index, reg);
                }
                _ => is_complete = false,
            }
        }
        if is_complete {
            Ok(read)
        } else {
            self.load_missing_uses(uses, fixed, read)
        }
    }

    #[inline(never)]
    fn load_missing_uses(
        &mut self,
        mut uses: Range<usize>,
        fixed: RegSet,
        mut read: RegSet,
    ) -> Result<RegSet> {
        if FOLDS_LOADS && self.leave_in_memory(uses.clone()).is_some() {
            uses.end -= 1;
        }
        for index in uses {
            let operand = self.operand(index);
            let value = self.operand(index).vreg();
            let reg = match self.places[value.index()] {
                _ if operand.is_fixed() => continue,
                Some(reg) if !self.units(value, reg).overlaps(fixed) => reg,
                place => {
                    let to = self.take_register(value, None, fixed, read)?;
                    match place.and(self.places[value.index()]) {
                        Some(from) => self.relocate(value, from, to)?,
                        None => {
                            self.occupy(value, to, false);
                            self.edit(value, Action::Load(to))?;
                        }
                    }
                    to
                }
            };
            read |= self.units(value, reg);
            self.assign(index, reg);
        }
        Ok(read)
    }

    /// Copies values into the fixed registers of `uses`, and forgets what those held.
    #[inline(never)]
    fn fill_fixed(&mut self, uses: Range<usize>) -> Result {
        let mut moves = ParallelMove::default();
        let mut written = RegSet::EMPTY;
        let is_misplaced = |walk: &Self, operand: Operand| {
            operand.is_fixed() && walk.places[operand.vreg().index()] != Some(operand.reg())
        };
        for operand in uses
            .clone()
            .map(|index| self.operand(index))
            .filter(|&operand| is_misplaced(self, operand))
        {
            written |= self.units(operand.vreg(), operand.reg());
            if let Some(from) = self.places[operand.vreg().index()]
                && !self.has_copy(operand.vreg(), operand.reg())
            {
                moves.add(from, operand.reg())?;
            }
        }
        self.sequence_moves(&mut moves, self.occupied | written, 0)?;
        for index in uses {
            let operand = self.operand(index);
            if operand.is_fixed() && self.places[operand.vreg().index()].is_none() {
                self.edit(operand.vreg(), Action::Load(operand.reg()))?;
            }
        }
        self.forget(written);
        Ok(())
    }

    /// Makes the first use a register that the tied result can overwrite.
    #[inline]
    fn choose_tied_source(
        &mut self,
        header: Header,
        defs: Range<usize>,
        first: usize,
        claims: Claims,
        read: &mut RegSet,
    ) -> Result {
        let result = defs
            .map(|index| self.operand(index))
            .find(|def| def.role() == Role::Tied)
            .map_or(VReg(0), Operand::vreg);
        let dies_here = |operand: Operand| !self.survives(operand.vreg());
        if header.has(Header::COMMUTES)
            && dies_here(self.operand(first + 1))
            && !self.operand(first + 1).is_in_memory()
        {
            let hint = self.preference(result).hint;
            if !dies_here(self.operand(first)) || hint == Some(self.operand(first + 1).reg()) {
                self.function.words.swap(first, first + 1);
            }
        }
        let source = self.operand(first).vreg();
        let from = self.operand(first).reg();
        if !self.survives(source) {
            return Ok(());
        }
        let is_just_loaded = self
            .edits
            .len()
            .checked_sub(1)
            .map(|last| self.edits[last])
            .is_some_and(|last| {
                (last.position, last.value, last.action)
                    == (self.position, source, Action::Load(from))
            });
        if is_just_loaded {
            // Another load costs no more than the copy would.
            self.release(source);
            return Ok(());
        }
        let to = self.take_register(result, None, claims.fixed | *read, RegSet::EMPTY)?;
        self.edit(source, Action::Move { from, to })?;
        self.assign(first, to);
        *read |= self.units(result, to);
        Ok(())
    }

    /// Frees what dies here, and gives the results their registers.
    #[inline]
    fn define(
        &mut self,
        defs: Range<usize>,
        uses: Range<usize>,
        claims: Claims,
        read: RegSet,
    ) -> Result {
        for index in uses.clone() {
            let value = self.operand(index).vreg();
            if !self.survives(value) {
                self.release(value);
            }
        }
        self.forget(claims.clobbered);
        self.overwrite(claims.clobbered);
        let first_use = (!uses.is_empty()).then(|| self.operand(uses.start).reg());
        let mut taken = claims.fixed;
        if defs.len() > 1 {
            let tied = defs
                .clone()
                .map(|index| self.operand(index))
                .find(|def| def.role() == Role::Tied);
            taken |= tied
                .zip(first_use)
                .map_or(RegSet::EMPTY, |(def, reg)| self.units(def.vreg(), reg));
        }
        for index in defs.clone() {
            let operand = self.operand(index);
            let value = self.operand(index).vreg();
            let reg = match (operand.role(), first_use) {
                _ if operand.is_fixed() => operand.reg(),
                (Role::Tied, Some(reg)) => reg,
                (Role::Paired, _) => self.take_neighbours(value, taken)?,
                _ if index > defs.start && self.operand(index - 1).role() == Role::Paired => {
                    Reg(self.operand(index - 1).reg().0 + 1)
                }
                (Role::Early, _) => self.take_register(value, None, taken | read, RegSet::EMPTY)?,
                _ if TUNES
                    && let Some(reg) = self.vacate_hint(value, taken | read, defs.len())? =>
                {
                    reg
                }
                (Role::Hinted, _) if TUNES && (1..uses.len()).contains(&(index - defs.start)) => {
                    let near = self.operand(uses.start + index - defs.start).reg();
                    self.take_register(value, Some(near), taken, RegSet::EMPTY)?
                }
                (role, _) => self.take_register(
                    value,
                    first_use.filter(|_| role == Role::Hinted),
                    taken,
                    RegSet::EMPTY,
                )?,
            };
            taken |= self.units(value, reg);
            self.assign(index, reg);
            self.occupy(value, reg, true);
            self.last_numbers[reg.bank()] = reg.number();
            if !operand.is_fixed() && self.liveness[self.liveness[value].leader].hint.is_none() {
                self.remember(value, reg);
            }
        }
        for index in defs {
            let value = self.operand(index).vreg();
            if self.liveness[value].interval.end == self.position {
                self.release(value);
            }
        }
        Ok(())
    }

    /// Frees the register that `value` would best be in, if what is there only waits to be passed to a
    /// parameter in a free register outside `busy`. That move is needed in any case, and making it now
    /// saves the one for `value`. This is the shape of `old = p++` in a loop.
    #[inline]
    fn vacate_hint(
        &mut self,
        value: VReg,
        busy: RegSet,
        result_count: usize,
    ) -> Result<Option<Reg>> {
        let register_of_param = |argument: VReg| {
            let param = Some(self.liveness[argument].feeds).filter(|&param| param != VReg::NONE)?;
            self.liveness[self.liveness[param].leader].hint
        };
        let plan = || {
            let from = register_of_param(value)
                .filter(|&reg| (self.occupied - self.cached).contains(reg))?;
            let holder = self.holders[from.index()];
            let to =
                register_of_param(holder).filter(|&reg| (self.available() - busy).contains(reg))?;
            let end = self.function.graph.block(self.block).end;
            let only_waits = |value| self.liveness.next_use(value, self.position + 1) == Some(end);
            let are_alike = self.liveness[holder].class == self.liveness[value].class
                && !self.class(value).pair
                && to.bank() == from.bank();
            let is_plain = result_count == 1
                && !Header(self.function.words[self.position as usize]).is_constrained();
            (is_plain
                && are_alike
                && only_waits(holder)
                && self.settings.allocatable.contains(from))
            .then_some((holder, from, to))
        };
        let Some((holder, from, to)) = plan() else {
            return Ok(None);
        };
        self.relocate(holder, from, to).map(|()| Some(from))
    }

    /// Moves results that are fixed to caller-saved registers, and that live across later calls,
    /// into callee-saved ones. One move now is cheaper than one on every path to a call.
    #[inline(never)]
    fn move_results_to_callee_saved(&mut self, header: Header, defs: Range<usize>) -> Result {
        let position = self.position;
        let block = self.function.graph.block(self.block);
        if position + header.length() as u32 == block.end && block.exit != Exit::Jump {
            return Ok(());
        }
        self.position += header.length() as u32;
        let results = defs.filter_map(|index| self.places[self.operand(index).vreg().index()]);
        self.move_to_callee_saved(
            results.fold(RegSet::EMPTY, |all, reg| all | RegSet::single(reg)),
        )?;
        self.position = position;
        Ok(())
    }

    /// Does that for the values in `registers`. Those that gain most go first.
    #[inline]
    pub fn move_to_callee_saved(&mut self, registers: RegSet) -> Result {
        while let Some((value, from, to)) = (registers & self.occupied)
            .map(|reg| self.holders[reg.index()])
            .filter(|&value| self.crosses_calls(value))
            .filter_map(|value| {
                let safe = self.preserving(value);
                let from = self.places[value.index()].filter(|&reg| !safe.contains(reg))?;
                Some((
                    value,
                    from,
                    self.choose_free(value, self.preference(value), None, RegSet::ALL - safe)?,
                ))
            })
            .max_by_key(|&(value, ..)| self.liveness[value].use_weight)
        {
            self.relocate(value, from, to)?;
            self.remember(value, to);
        }
        Ok(())
    }
}
