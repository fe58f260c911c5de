//! Assigns registers to the operands of one instruction, encodes it, and takes its results to their
//! homes.

use super::homes::SLOT_UNIT;
use super::registers::{RegisterMachine, Seat};
use super::{calls, sites};
use crate::baseline::{Call, Home, Life, Lives, Machine, Selector};
use crate::error::{Fault, Result};
use crate::ir::Value;
use crate::mir::{FrameNeeds, Header, MachineInst, Operand, Reg, RegClass, RegSet, Role, VReg};

impl Machine for RegisterMachine<'_, '_, '_> {
    #[inline]
    fn lives(&self) -> &Lives<'_> {
        &self.lives
    }

    #[cold]
    #[inline(never)]
    fn fail(&mut self, fault: Fault) {
        self.out.fail(fault);
    }

    #[inline]
    fn failure(&self) -> Result {
        self.out.failure()
    }

    #[cfg_attr(feature = "speed", inline(always))]
    fn advance(&mut self, position: u32) {
        self.now = position;
        self.through = position;
        self.held -= core::mem::take(&mut self.expiring);
        self.lives.forget_temporaries();
        if let Some(logger) = self.logger.get_mut() {
            logger.forget_temporaries();
        }
    }

    fn extend_to(&mut self, last: u32) {
        self.through = last;
    }

    #[inline]
    fn temporary(&mut self, class: RegClass) -> VReg {
        self.demand.classes |= 1 << class.0;
        self.add_temporary(Life::new(self.through, class, Home::None))
    }

    fn part(&mut self, value: Value, index: u32) -> VReg {
        let whole = self.lives[VReg(value.0)];
        let size = u32::from(self.class(whole).bytes) / SLOT_UNIT;
        let mut life = Life::new(self.through, whole.class(), Home::Memory);
        life.set_slot(whole.slot().map(|slot| slot + index * size));
        let part = self.add_temporary(life);
        self.log_as_part(part, value, index);
        part
    }

    fn temporary_area(&mut self, size: u32, alignment: u32) -> u32 {
        self.demand.needs.alignment = self.demand.needs.alignment.max(alignment);
        SLOT_UNIT * self.take_cell(size, alignment, self.through)
    }

    #[inline]
    fn needs(&mut self) -> &mut FrameNeeds {
        &mut self.demand.needs
    }

    #[inline(never)]
    fn instruction(
        &mut self,
        header: Header,
        operands: &mut [u32],
        immediates: &[u32],
        dying: u32,
    ) {
        if header.has(Header::REMATERIALIZABLE) && self.lives.is_deferrable(operands) {
            let outcome = self.lives.defer(header, operands, immediates);
            return self.keep(outcome);
        }
        let mut fixed = RegSet::EMPTY;
        if header.is_constrained() {
            fixed = self.meet_constraints(header, operands, dying);
        }
        let results = self.assign(header, operands, dying, fixed);
        self.encode(header, operands, immediates);
        if header.has(Header::CALLS) {
            self.forget(self.clobbered_by(header));
        }
        match operands[..results] {
            [] => {}
            [result] => self.define(Operand(result)),
            _ => self.define_all(&operands[..results]),
        }
    }

    #[inline(never)]
    fn plain<const RESULTS: usize, const COUNT: usize>(
        &mut self,
        header: Header,
        operands: &mut [u32; COUNT],
        immediates: &[u32],
    ) {
        if self
            .try_plain::<RESULTS, COUNT>(header, *operands, immediates)
            .is_none()
        {
            self.instruction(header, operands, immediates, (1 << COUNT) - (1 << RESULTS));
        }
    }

    /// It has no fixed operand, and any results are only scratch registers.
    fn terminator(&mut self, header: Header, operands: &mut [u32], immediates: &[u32], dying: u32) {
        if !operands.is_empty() {
            let results = self.assign(header, operands, dying, RegSet::EMPTY);
            self.define_all(&operands[..results]);
        }
        if self.logger.is_some() {
            self.log_instruction(&MachineInst::new(header, operands, immediates));
        }
        self.exit[0] = header.0;
        if header.length() > 1 {
            for (place, &word) in self.exit[1..]
                .iter_mut()
                .zip(operands.iter().chain(immediates))
            {
                *place = word;
            }
        }
    }

    fn reach(&mut self, index: u32) -> Result {
        self.describe_instruction(index)
    }

    fn site(selector: &mut Selector<'_, '_, Self>, value: Value) -> Result<bool> {
        sites::site(selector, value)
    }

    fn receive_params(selector: &mut Selector<'_, '_, Self>) -> Result {
        calls::receive_params(selector)
    }

    fn call(selector: &mut Selector<'_, '_, Self>, call: &Call<'_>) -> Result<bool> {
        calls::call(selector, call)
    }

    fn ret(selector: &mut Selector<'_, '_, Self>, values: &[Value]) -> Result<bool> {
        calls::ret(selector, values)
    }
}

impl RegisterMachine<'_, '_, '_> {
    #[cfg_attr(feature = "speed", inline(always))]
    fn add_temporary(&mut self, life: Life) -> VReg {
        let added = self.lives.add_temporary(life);
        VReg(self.keep(added))
    }

    /// Gives a register outside `fixed` to every operand that has none, and returns how many are
    /// results.
    #[cfg_attr(feature = "speed", inline(always))]
    fn assign(&mut self, header: Header, operands: &mut [u32], dying: u32, fixed: RegSet) -> usize {
        let mut results = 0;
        // The registers of all uses, and of those that die.
        let mut read = fixed;
        let mut freed = RegSet::EMPTY;
        for position in 0..operands.len() {
            let operand = Operand(operands[position]);
            results += usize::from(!operand.is_use());
            if !operand.is_unfixed_use() {
                continue;
            }
            let vreg = operand.vreg();
            let reg = self.register_of(vreg).unwrap_or_else(|| {
                let first = Operand(operands[0]);
                let overwriter = (position == 1 && first.has_role(Role::Tied)).then_some(first);
                self.load(header, vreg, overwriter.unwrap_or(operand).vreg(), read)
            });
            operands[position] = operand.in_register(reg).0;
            let units = self.units(vreg, reg);
            let ending = units.only_if(self.lives[vreg].end() <= self.through);
            read |= units;
            self.expiring |= ending;
            freed |= ending.only_if(dying >> position & 1 != 0);
        }
        self.held -= freed;
        let mut chosen = fixed;
        // The odd neighbour of a paired result's register, which the next result takes.
        let mut neighbour = None;
        let (made, uses) = operands.split_at_mut(results);
        for word in made {
            let result = Operand(*word);
            if !result.is_fixed() {
                let reg = neighbour
                    .unwrap_or_else(|| self.assign_result(header, result, uses, read, chosen));
                *word = result.in_register(reg).0;
                neighbour = result.has_role(Role::Paired).then_some(Reg(reg.0 + 1));
                if results > 1 {
                    chosen |= self.units(result.vreg(), reg);
                }
            }
        }
        results
    }

    /// Loads `vreg` for an instruction with `header`. It goes to the register that suits `liker`,
    /// if it can.
    #[inline(never)]
    fn load(&mut self, header: Header, vreg: VReg, liker: VReg, locked: RegSet) -> Reg {
        let wanted = self.lives[liker].register().filter(|_| liker != vreg);
        let reg = self.pick(self.class(self.lives[vreg]), wanted, locked);
        let from = self.slot_of(vreg);
        let keep_flags = header.has(Header::READS_FLAGS);
        self.write_move(vreg, from, Seat::register(reg), keep_flags);
        self.hold(vreg, reg);
        reg
    }

    /// A register outside `chosen` for `result`. The `uses` are in the registers `read`, of which
    /// those that die are no longer held.
    #[cfg_attr(feature = "speed", inline(always))]
    fn assign_result(
        &mut self,
        header: Header,
        result: Operand,
        uses: &mut [u32],
        read: RegSet,
        chosen: RegSet,
    ) -> Reg {
        let life = self.lives[result.vreg()];
        let mut class = self.class(life);
        let mut wanted = life.register();
        let mut locked = chosen | (read & self.held);
        match (result.role(), uses) {
            (Role::Tied, uses @ [_, ..]) => {
                return self.assign_tied(header, life, uses, read | chosen, locked);
            }
            (Role::Hinted, &mut [first, ..]) => {
                let first = Operand(first).reg();
                wanted = wanted.or(self.is_free(class, first, locked).then_some(first));
            }
            (Role::Early, _) => locked |= read,
            (Role::Paired, _) => class.pair = true,
            _ => {}
        }
        self.pick(class, wanted, locked)
    }

    /// The register of the first of `uses`, for a result with the life `result` to overwrite. If
    /// that is `needed`, the use is first copied to one outside `read`.
    #[cfg_attr(feature = "speed", inline(always))]
    fn assign_tied(
        &mut self,
        header: Header,
        result: Life,
        uses: &mut [u32],
        read: RegSet,
        needed: RegSet,
    ) -> Reg {
        if let [first, second, ..] = uses
            && header.has(Header::COMMUTES)
        {
            let [one, other] = [*first, *second].map(|word| Operand(word).reg());
            if !needed.contains(other) && (needed.contains(one) || result.register() == Some(other))
            {
                core::mem::swap(first, second);
            }
        }
        let first = Operand(uses[0]);
        if !needed.contains(first.reg()) {
            return first.reg();
        }
        let reg = self.pick(self.class(result), result.register(), read);
        self.copy_for_tie(&mut uses[0], reg);
        reg
    }

    /// Notes that `result` has been made in its register, and takes it to its home.
    #[cfg_attr(feature = "speed", inline(always))]
    pub(super) fn define(&mut self, result: Operand) {
        let vreg = result.vreg();
        let life = self.lives[vreg];
        let mut reg = result.reg();
        let is_away = life.is_at(Home::Register) & (life.register_or_any() != reg);
        if is_away | life.is_at(Home::Memory) {
            reg = self.take_home(vreg, reg);
        }
        self.hold(vreg, reg);
    }

    /// Moves `vreg` from `reg` to its home, and returns the register that is then to hold it.
    ///
    /// A value of the IR is defined only once its instruction has read all its operands, so any
    /// that ends here is dead.
    #[inline(never)]
    fn take_home(&mut self, vreg: VReg, reg: Reg) -> Reg {
        let home = self.home_of(vreg);
        let from = self.units(vreg, reg);
        self.written |= from;
        if let Ok(home) = home.get() {
            self.vacate(self.units(vreg, home), from, self.through + 1);
        }
        self.write_move(vreg, Seat::register(reg), home, false);
        home.get().unwrap_or(reg)
    }

    #[inline]
    pub(super) fn home_of(&mut self, vreg: VReg) -> Seat {
        match self.lives[vreg] {
            life if life.is_at(Home::Register) => Seat::register(life.register_or_any()),
            _ => self.slot_of(vreg),
        }
    }

    /// [`define`](Self::define) for several results, of which at most one has a home. That goes
    /// last, so that the others can make room for it.
    #[inline(never)]
    fn define_all(&mut self, results: &[u32]) {
        for with_home in [false, true] {
            for result in results.iter().map(|&word| Operand(word)) {
                if self.lives[result.vreg()].is_at(Home::None) != with_home {
                    self.define(result);
                }
            }
        }
    }

    /// Notes that the edges into the block have filled the home of `phi`.
    #[inline]
    pub(super) fn define_phi(&mut self, phi: VReg) {
        let life = self.lives[phi];
        if life.is_at(Home::Register) {
            self.forget(self.units(phi, life.register_or_any()));
            self.hold(phi, life.register_or_any());
        }
    }
}
