//! Assigns registers to the operands of one instruction, encodes it, and takes its results to their
//! homes.

use super::cells::Cell;
use super::constraints::Constraints;
use super::homes::SLOT_UNIT;
use super::registers::{RegisterMachine, encode};
use super::{calls, sites};
use crate::baseline::{Call, Home, Life, Lives, Machine, Selector};
use crate::ensure;
use crate::error::Result;
use crate::ir::{Slot, Value};
use crate::mir::{
    Anchor, ClassData, FrameNeeds, Header, MachineInst, Operand, Place, Reg, RegClass, RegSet,
    Role, VReg,
};

/// The registers of an instruction's uses.
#[derive(Clone, Copy)]
struct Reads {
    /// All of them, and the fixed ones of results.
    locked: RegSet,
    /// Those whose values die in the instruction.
    freed: RegSet,
}

impl Machine for RegisterMachine<'_, '_, '_> {
    #[inline]
    fn lives(&self) -> &Lives<'_> {
        &self.lives
    }

    #[cfg_attr(feature = "speed", inline(always))]
    fn advance(&mut self, first: u32, last: u32) -> Result {
        self.now = first;
        self.through = last;
        if self.lives.temporaries.is_empty() {
            Ok(())
        } else {
            self.forget_temporaries()
        }
    }

    #[inline]
    fn temporary(&mut self, class: RegClass) -> Result<VReg> {
        self.demand.classes |= 1 << class.0;
        self.lives
            .add_temporary(Life::new(self.through, class, Home::None))
    }

    fn part(&mut self, value: Value, index: u32) -> Result<VReg> {
        let whole = self.lives[VReg(value.0)];
        let size = u32::from(self.class(whole).bytes) / SLOT_UNIT;
        let mut life = Life::new(self.through, whole.class(), Home::Memory);
        life.set_slot(whole.slot().map(|slot| slot + index * size));
        let part = self.lives.add_temporary(life)?;
        self.log_as_part(part, value, index)?;
        Ok(part)
    }

    fn temporary_area(&mut self, size: u32, alignment: u32) -> Result<(Anchor, i32)> {
        let offset = self.cells.take(size, alignment)?;
        self.borrowed.push(Cell { offset, size })?;
        self.demand.needs.alignment = self.demand.needs.alignment.max(alignment);
        let spill_area = Slot(self.cx.function.slots.len() as u32);
        Ok((Anchor::Slot(spill_area), offset as i32))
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
    ) -> Result {
        if let (true, &mut [result]) = (header.has(Header::REMATERIALIZABLE), &mut *operands)
            && self.lives.is_temporary(Operand(result).vreg())
        {
            return self.remember_constant(header, Operand(result), immediates);
        }
        let results = operands
            .iter()
            .take_while(|&&word| !Operand(word).is_use())
            .count();
        let constraints = match header.is_constrained() {
            true => Some(self.meet_constraints(header, operands, dying)?),
            false => None,
        };
        self.place(header, operands, immediates, (results, dying), constraints)
    }

    #[inline(never)]
    fn plain<const RESULTS: usize, const COUNT: usize>(
        &mut self,
        header: Header,
        mut operands: [u32; COUNT],
        immediates: &[u32],
        dying: u32,
    ) -> Result {
        self.place(header, &mut operands, immediates, (RESULTS, dying), None)
    }

    fn terminator(
        &mut self,
        header: Header,
        operands: &mut [u32],
        immediates: &[u32],
        dying: u32,
    ) -> Result {
        if !operands.is_empty() {
            let results = operands
                .iter()
                .take_while(|&&word| !Operand(word).is_use())
                .count();
            ensure!(
                !header.is_constrained(),
                Internal,
                "a branch has a fixed operand"
            );
            self.assign(header, operands, (results, dying), None)?;
            // Such results are only scratch registers.
            self.define_all(&operands[..results], u32::MAX)?;
            ensure!(
                !self.has_displaced(),
                Internal,
                "a branch needs more registers than there are"
            );
        }
        if self.logger.is_some() {
            self.log_instruction(header, operands, immediates)?;
        }
        let words = operands.iter().chain(immediates);
        self.exit[0] = header.0;
        self.exit[1..]
            .iter_mut()
            .zip(words)
            .for_each(|(place, &word)| *place = word);
        Ok(())
    }

    fn reach(&mut self, index: u32) -> Result {
        self.describe_instruction(index)
    }

    fn site(selector: &mut Selector<'_, '_, Self>, value: Value) -> Result<bool> {
        sites::site(selector, value)
    }

    fn receive_params(selector: &mut Selector<'_, '_, Self>) -> Result<bool> {
        calls::receive_params(selector).map(|()| true)
    }

    fn call(selector: &mut Selector<'_, '_, Self>, call: &Call<'_>) -> Result<bool> {
        calls::call(selector, call)
    }

    fn ret(selector: &mut Selector<'_, '_, Self>, values: &[Value]) -> Result<bool> {
        calls::ret(selector, values)
    }
}

impl RegisterMachine<'_, '_, '_> {
    #[inline(never)]
    fn forget_temporaries(&mut self) -> Result {
        let first = self.lives.first_temporary().0;
        for vreg in (first..first + self.lives.temporaries.len() as u32).map(VReg) {
            let life = self.lives[vreg];
            if let Some(reg) = self.register_of(vreg, life) {
                self.release(self.class(life).units(reg));
            }
            if life.has_cell() {
                self.release_cell(vreg, life)?;
            }
        }
        self.lives.temporaries.clear();
        self.remats.clear();
        if let Some(logger) = self.logger.get_mut() {
            logger.forget_temporaries();
        }
        self.give_back_borrowed(0)
    }

    /// Frees the cells that were borrowed after the first `kept`.
    #[inline]
    pub(super) fn give_back_borrowed(&mut self, kept: usize) -> Result {
        while self.borrowed.len() > kept
            && let Some(cell) = self.borrowed.pop()
        {
            self.cells.give_back(cell)?;
        }
        Ok(())
    }

    #[inline]
    fn remember_constant(&mut self, header: Header, result: Operand, immediates: &[u32]) -> Result {
        let life = &mut self.lives[result.vreg()];
        life.set_home(Home::Constant);
        life.set_slot(Some(self.remats.len() as u32));
        self.remats.push(header.0)?;
        self.remats.push(result.0)?;
        immediates
            .iter()
            .try_for_each(|&word| self.remats.push(word))
    }

    /// Assigns the operands, of which the first are `results`, encodes the instruction and defines
    /// those.
    #[cfg_attr(feature = "speed", inline(always))]
    fn place(
        &mut self,
        header: Header,
        operands: &mut [u32],
        immediates: &[u32],
        (results, dying): (usize, u32),
        constraints: Option<Constraints>,
    ) -> Result {
        self.assign(
            header,
            operands,
            (results, dying),
            constraints.map(|constraints| constraints.fixed),
        )?;
        if self.logger.is_some() {
            self.log_instruction(header, operands, immediates)?;
        }
        if header.opcode() != Header::ENTRY.opcode() {
            encode(
                self.cx,
                self.target,
                &mut self.out,
                &MachineInst::new(header, operands, immediates),
            )?;
        }
        if let Some(constraints) = constraints {
            self.release(constraints.clobbered);
        }
        match operands[..results] {
            [] => {}
            [result] if dying & 1 == 0 => {
                self.define(Operand(result).vreg(), Operand(result).reg())?
            }
            _ => self.define_all(&operands[..results], dying)?,
        }
        if self.has_displaced() {
            self.restore_displaced()
        } else {
            Ok(())
        }
    }

    /// Gives every operand its register. `fixed` is given if any has a fixed one, or if the
    /// instruction is a call.
    #[cfg_attr(feature = "speed", inline(always))]
    fn assign(
        &mut self,
        header: Header,
        operands: &mut [u32],
        (results, dying): (usize, u32),
        fixed: Option<RegSet>,
    ) -> Result {
        let reads = self.assign_uses(header, operands, results, dying, fixed)?;
        self.release(reads.freed);
        match (results, fixed) {
            (0, _) => Ok(()),
            (1, None) => self.assign_result(header, operands, (0, results), reads, RegSet::EMPTY),
            _ => self.assign_results(header, operands, results, reads, fixed.unwrap_or_default()),
        }
    }

    #[cfg_attr(feature = "speed", inline(always))]
    fn assign_uses(
        &mut self,
        header: Header,
        operands: &mut [u32],
        results: usize,
        dying: u32,
        fixed: Option<RegSet>,
    ) -> Result<Reads> {
        let mut reads = Reads {
            locked: fixed.unwrap_or_default(),
            freed: RegSet::EMPTY,
        };
        let mut frees_cells = false;
        for position in results..operands.len() {
            let operand = Operand(operands[position]);
            let is_fixed = fixed.is_some() && operand.is_fixed();
            let vreg = operand.vreg();
            let life = self.lives[vreg];
            let units = match self.register_of(vreg, life) {
                Some(reg) if is_fixed => self.class(life).units(reg),
                None if is_fixed => RegSet::EMPTY,
                held => {
                    let reg = match held {
                        Some(reg) => reg,
                        None => self.load_use(
                            vreg,
                            (position == results).then(|| Operand(operands[0])),
                            reads.locked,
                            header,
                        )?,
                    };
                    operands[position] = operand.in_register(reg).0;
                    self.class(life).units(reg)
                }
            };
            reads.locked |= units;
            let dies = (dying >> position & 1 != 0) & (life.end() <= self.through);
            reads.freed |= if dies { units } else { RegSet::EMPTY };
            frees_cells |= life.has_cell() & dies;
        }
        if frees_cells {
            self.release_cells(&operands[results..], dying >> results)?;
        }
        Ok(reads)
    }

    /// Gives back the cells of the `uses` that die. One value may be several of them, so this waits
    /// until all are loaded.
    #[cold]
    fn release_cells(&mut self, uses: &[u32], dying: u32) -> Result {
        for (position, &word) in uses.iter().enumerate() {
            let vreg = Operand(word).vreg();
            let life = self.lives[vreg];
            if dying >> position & 1 != 0 && life.end() <= self.through {
                self.release_cell(vreg, life)?;
            }
        }
        Ok(())
    }

    /// Loads a use of an instruction with `header`. If the `first` operand is a result that is to
    /// overwrite this use, it goes where that result is wanted.
    #[inline(never)]
    fn load_use(
        &mut self,
        vreg: VReg,
        first: Option<Operand>,
        locked: RegSet,
        header: Header,
    ) -> Result<Reg> {
        let tied = first.filter(|first| first.role() == Role::Tied);
        let wanted = tied.and_then(|result| self.lives[result.vreg()].register());
        let class = self.class(self.lives[vreg]);
        let reg = self.pick(class, wanted, locked)?;
        self.fill(vreg, reg, header.has(Header::READS_FLAGS))?;
        self.hold(vreg, reg, class);
        Ok(reg)
    }

    #[inline(never)]
    fn assign_results(
        &mut self,
        header: Header,
        operands: &mut [u32],
        results: usize,
        reads: Reads,
        fixed: RegSet,
    ) -> Result {
        let mut chosen = fixed;
        let mut partner = None;
        for position in 0..results {
            let operand = Operand(operands[position]);
            let class = self.class(self.lives[operand.vreg()]);
            if let Some(reg) = partner.take() {
                operands[position] = operand.in_register(reg).0;
            } else if operand.role() == Role::Paired {
                let pair = ClassData {
                    pair: true,
                    ..*class
                };
                let reg = self.pick(&pair, None, chosen | (reads.locked - reads.freed))?;
                operands[position] = operand.in_register(reg).0;
                partner = Some(Reg(reg.0 + 1));
                chosen |= pair.units(reg);
            } else if !operand.is_fixed() {
                self.assign_result(header, operands, (position, results), reads, chosen)?;
                chosen |= class.units(Operand(operands[position]).reg());
            }
        }
        Ok(())
    }

    /// Picks a register outside `chosen` for the result at `position`.
    #[cfg_attr(feature = "speed", inline(always))]
    fn assign_result(
        &mut self,
        header: Header,
        operands: &mut [u32],
        (position, first_use): (usize, usize),
        reads: Reads,
        chosen: RegSet,
    ) -> Result {
        let result = Operand(operands[position]);
        let life = self.lives[result.vreg()];
        let class = self.class(life);
        let surviving = chosen | (reads.locked - reads.freed);
        let first = operands.get(first_use).map(|&word| Operand(word).reg());
        let reg = match result.role() {
            Role::Tied => {
                self.assign_tied(header, &mut operands[first_use..], life, reads, chosen)?
            }
            Role::Early => self.pick(class, life.register(), chosen | reads.locked)?,
            Role::Hinted => {
                let wanted = life
                    .register()
                    .filter(|&reg| self.can_take(class, reg, surviving));
                self.pick(class, wanted.or(first), surviving)?
            }
            _ => self.pick(class, life.register(), surviving)?,
        };
        operands[position] = result.in_register(reg).0;
        Ok(())
    }

    /// The register of the first of `uses`, for a result with the life `result` to overwrite. If
    /// that use is still needed, it is copied first.
    #[cfg_attr(feature = "speed", inline(always))]
    fn assign_tied(
        &mut self,
        header: Header,
        uses: &mut [u32],
        result: Life,
        reads: Reads,
        chosen: RegSet,
    ) -> Result<Reg> {
        let spent = reads.freed - chosen;
        if let [first, second, ..] = uses
            && header.has(Header::COMMUTES)
        {
            let [one, other] = [*first, *second].map(|word| Operand(word).reg());
            if spent.contains(other) && (!spent.contains(one) || result.register() == Some(other)) {
                core::mem::swap(first, second);
            }
        }
        let first = Operand(uses[0]);
        if spent.contains(first.reg()) {
            return Ok(first.reg());
        }
        let life = self.lives[first.vreg()];
        let units = self.class(life).units(first.reg());
        if life.slot().is_some() && !chosen.overlaps(units) {
            self.release(units);
            return Ok(first.reg());
        }
        let reg = self.pick(self.class(result), result.register(), reads.locked | chosen)?;
        uses[0] = first.in_register(reg).0;
        self.write_move(life.class(), Place::Reg(first.reg()), Place::Reg(reg))?;
        Ok(reg)
    }

    /// Notes that `vreg` has been made in `reg`, and takes it to its home.
    #[cfg_attr(feature = "speed", inline(always))]
    fn define(&mut self, vreg: VReg, reg: Reg) -> Result {
        let life = self.lives[vreg];
        let class = self.class(life);
        match (life.home(), life.register(), life.slot()) {
            (Home::Register, Some(home), _) => {
                if home != reg {
                    self.move_home(life, reg, home)?;
                }
                self.hold(vreg, home, class);
                self.resident |= class.units(home);
            }
            (Home::Memory, _, Some(slot)) => {
                self.hold(vreg, reg, class);
                self.write_move(
                    life.class(),
                    Place::Reg(reg),
                    Place::Spill(SLOT_UNIT * slot),
                )?;
            }
            _ => self.hold(vreg, reg, class),
        }
        Ok(())
    }

    /// A value of the IR is defined only once its instruction has read all its operands, so any
    /// that ends here is dead.
    #[inline(never)]
    fn move_home(&mut self, life: Life, from: Reg, home: Reg) -> Result {
        let class = self.class(life);
        self.written |= class.units(from);
        self.vacate(class.units(home), class.units(from), self.through + 1)?;
        self.write_move(life.class(), Place::Reg(from), Place::Reg(home))
    }

    /// [`define`](Self::define) for several results, of which at most one has a home. That goes
    /// last, so that the others can make room for it. Those that are `dying` are never read.
    #[inline(never)]
    fn define_all(&mut self, results: &[u32], dying: u32) -> Result {
        for with_home in [false, true] {
            for (position, result) in results.iter().map(|&word| Operand(word)).enumerate() {
                let life = self.lives[result.vreg()];
                self.written |= self.class(life).units(result.reg());
                if dying >> position & 1 == 0 && (life.home() != Home::None) == with_home {
                    self.define(result.vreg(), result.reg())?;
                }
            }
        }
        Ok(())
    }

    /// Starts a block: unless it `continues` a trace, only residents stay in their registers.
    #[inline]
    pub(super) fn enter_block(&mut self, continues: bool) {
        if !continues {
            self.held = self.resident;
            self.cells.clear();
        }
    }

    /// Notes that the edges into the block have filled the home of `phi`.
    #[inline]
    pub(super) fn define_phi(&mut self, phi: VReg) -> Result {
        let life = self.lives[phi];
        if let (Home::Register, Some(home)) = (life.home(), life.register()) {
            let class = self.class(life);
            self.vacate(class.units(home), RegSet::ALL, u32::MAX)?;
            self.hold(phi, home, class);
            self.resident |= class.units(home);
        }
        Ok(())
    }
}
