//! Which value each register holds, and how a value gets into a register and out of it.
//!
//! A *resident* is a value in the register that is its home. It stays there, except that one
//! instruction may *displace* it to a cell, from where it returns right after that instruction.
//! Any other value may be evicted at any time. The invariant is that **a live value that is in no
//! register has a slot, or is a constant**.
//!
//! A register is freed when its value is read for the last time. If that goes unnoticed, the value
//! is found to be dead when its register is wanted.

use super::cells::{Cell, Cells};
use super::homes::SLOT_UNIT;
use super::logger::Logger;
use super::moves::Move;
use super::{Demand, Plan};
use crate::arena::{Region, Vec};
use crate::assembler::Assembler;
use crate::baseline::{Context, Home, Life, Lives};
use crate::error::Result;
use crate::fault;
use crate::inspect::Event;
use crate::lower::registers::usable;
use crate::mir::{
    ClassData, Header, MachineInst, Operand, Place, Reg, RegClass, RegSet, RegisterFile, VReg,
};
use crate::support::{LOGS, Optional};
use crate::target::Encoder;

/// The most words of an instruction that is kept for later.
pub(super) const KEPT_WORDS: usize = 8;

pub(crate) struct RegisterMachine<'f, 'o, 's> {
    pub(super) cx: &'f Context<'f>,
    pub(super) target: &'f dyn Encoder,
    pub(super) file: &'static RegisterFile,
    pub(super) out: Assembler<'o, 's>,
    pub(super) lives: Lives<'s>,
    /// The positions of the first and the last instruction of the IR that is being encoded.
    pub(super) now: u32,
    pub(super) through: u32,

    /// The value in each register that is `held`. A pair has it in both halves.
    holders: [VReg; Reg::COUNT],
    pub(super) held: RegSet,
    /// Those of them that hold a resident.
    pub(super) resident: RegSet,
    /// The registers that may be handed out.
    pub(super) allowed: RegSet,
    pub(super) written: RegSet,
    /// The residents that the current instruction has displaced, each with its home.
    displaced: Vec<'s, (VReg, Reg)>,

    pub(super) cells: Cells<'s>,
    /// The cells that last as long as the temporaries.
    pub(super) borrowed: Vec<'s, Cell>,
    /// The instructions that make the temporaries that are constants. The slot of each such one is
    /// where its instruction starts.
    pub(super) remats: Vec<'s, u32>,
    pub(super) moves: Vec<'s, Move>,
    /// The next call is the last to read the operands of its instruction of the IR.
    pub(super) is_last_reader: bool,
    /// The instruction that ends the block, once its registers are assigned.
    pub(super) exit: [u32; KEPT_WORDS],
    pub(super) demand: Demand,
    pub(super) logger: Optional<&'s mut Logger<'s>, LOGS>,
}

impl<'f, 'o, 's> RegisterMachine<'f, 'o, 's> {
    #[inline]
    pub(super) fn new(
        cx: &'f Context<'f>,
        target: &'f dyn Encoder,
        out: Assembler<'o, 's>,
        plan: Plan<'s>,
        demand: Demand,
        region: Region<'s>,
    ) -> Self {
        Self {
            cx,
            target,
            file: target.registers(),
            out,
            lives: plan.lives,
            now: 0,
            through: 0,
            holders: [VReg::NONE; Reg::COUNT],
            held: RegSet::EMPTY,
            resident: RegSet::EMPTY,
            allowed: plan.allowed,
            written: RegSet::EMPTY,
            displaced: Vec::new(region),
            cells: Cells::new(plan.home_bytes, region),
            borrowed: Vec::new(region),
            remats: Vec::new(region),
            moves: Vec::new(region),
            is_last_reader: false,
            exit: [0; KEPT_WORDS],
            logger: Optional::NONE,
            demand,
        }
    }
}

impl RegisterMachine<'_, '_, '_> {
    /// What the code so far asks of the frame, which includes all that was planned.
    pub(super) fn demand(&self) -> Demand {
        Demand {
            saved: self.demand.saved | self.written & self.file.callee_saved,
            spill_bytes: self.demand.spill_bytes.max(self.cells.peak),
            ..self.demand
        }
    }

    #[inline]
    pub(super) fn class(&self, life: Life) -> &'static ClassData {
        self.file.class(life.class())
    }

    /// The register that holds `vreg`, whose life is `life`.
    #[inline]
    pub(super) fn register_of(&self, vreg: VReg, life: Life) -> Option<Reg> {
        life.register()
            .filter(|&reg| self.holders[reg.index()] == vreg && self.held.contains(reg))
    }

    /// The value in `reg`, with its life and all the registers that it fills.
    #[inline]
    pub(super) fn holder(&self, reg: Reg) -> (VReg, Life, RegSet) {
        let vreg = self.holders[reg.index()];
        let life = self.lives[vreg];
        (
            vreg,
            life,
            self.class(life).units(life.register().unwrap_or(reg)),
        )
    }

    /// Notes that `reg`, which is free, now has `vreg`.
    #[cfg_attr(feature = "speed", inline(always))]
    pub(super) fn hold(&mut self, vreg: VReg, reg: Reg, class: &ClassData) {
        self.lives[vreg].set_register(reg);
        self.holders[reg.index()] = vreg;
        self.holders[Reg(reg.0 + u8::from(class.pair)).index()] = vreg;
        self.held |= class.units(reg);
        self.written |= class.units(reg);
    }

    #[inline]
    pub(super) fn release(&mut self, registers: RegSet) {
        self.held -= registers;
        self.resident -= registers;
    }

    /// Gives back the cell of a local value that is dead.
    #[cold]
    pub(super) fn release_cell(&mut self, vreg: VReg, life: Life) -> Result {
        match (life.home(), life.slot()) {
            (Home::None, Some(slot)) => {
                self.lives[vreg].set_slot(None);
                self.cells.give_back(Cell {
                    offset: SLOT_UNIT * slot,
                    size: self.class(life).bytes.into(),
                })
            }
            _ => Ok(()),
        }
    }

    /// The lowest free register for `class` outside `locked`. Caller-saved ones come first, since
    /// the others are about to be homes.
    #[inline]
    pub(super) fn free_register(&self, class: &ClassData, locked: RegSet) -> Option<Reg> {
        let free = self.allowed - self.held - locked;
        class
            .places(free - self.file.callee_saved)
            .next()
            .or_else(|| class.places(free).next())
    }

    /// A register for `class` outside `locked`, which is `wanted` if that is free.
    #[cfg_attr(feature = "speed", inline(always))]
    pub(super) fn pick(
        &mut self,
        class: &ClassData,
        wanted: Option<Reg>,
        locked: RegSet,
    ) -> Result<Reg> {
        if let Some(reg) = wanted.filter(|&reg| self.can_take(class, reg, locked)) {
            return Ok(reg);
        }
        match self.free_register(class, locked) {
            Some(reg) => Ok(reg),
            None => self.evict(class, locked),
        }
    }

    /// Whether `reg` is free, or holds only what need not be saved. It is then made free.
    #[cfg_attr(feature = "speed", inline(always))]
    pub(super) fn can_take(&mut self, class: &ClassData, reg: Reg, locked: RegSet) -> bool {
        class.places(self.allowed - locked).contains(reg)
            && (!self.held.overlaps(class.units(reg))
                || self.drop_if_spare(class.units(reg), locked))
    }

    #[inline(never)]
    fn drop_if_spare(&mut self, registers: RegSet, locked: RegSet) -> bool {
        for reg in registers & self.held {
            let (_, life, units) = self.holder(reg);
            if life.end() >= self.now && life.slot().is_none() || units.overlaps(locked) {
                return false;
            }
            self.release(units);
        }
        true
    }

    /// Frees the register whose value is missed least: a dead one, then one that is also elsewhere,
    /// then a local one, and only then a resident. Among equals it takes the one that lives
    /// longest.
    #[inline(never)]
    fn evict(&mut self, class: &ClassData, locked: RegSet) -> Result<Reg> {
        let loss = |reg: Reg| {
            let life = self.lives[self.holders[reg.index()]];
            let rank = match life.home() {
                _ if life.end() < self.now => 0,
                Home::Register => 3,
                _ if life.slot().is_some() => 1,
                _ => 2,
            };
            rank * (Life::LAST_POSITION + 1) + (Life::LAST_POSITION - life.end())
        };
        let candidates = class.places(self.allowed - locked);
        let victim = candidates.min_by_key(|&reg| (class.units(reg) & self.held).map(loss).max());
        let victim = match victim {
            Some(victim) => victim,
            None => self.unplanned_register(class, locked)?,
        };
        self.vacate(class.units(victim), RegSet::ALL, self.now)?;
        Ok(victim)
    }

    /// A register that the plan does not allow, for an instruction whose operands fill all others,
    /// as the arguments of an indirect call can.
    #[cold]
    fn unplanned_register(&self, class: &ClassData, locked: RegSet) -> Result<Reg> {
        let spare = usable(self.target, &self.demand.needs) - locked;
        RegSet::in_bank(class.bank.into(), class.fitting(spare))
            .next()
            .ok_or(fault!(
                Internal,
                "an instruction needs more registers than there are"
            ))
    }

    /// Frees `registers`. What they hold goes to registers outside `locked` or to cells, unless it
    /// is a value of the IR whose life ends before `alive_from`.
    #[inline]
    pub(super) fn vacate(&mut self, registers: RegSet, locked: RegSet, alive_from: u32) -> Result {
        while let Some(reg) = (registers & self.held).next() {
            let (vreg, life, units) = self.holder(reg);
            if life.end() >= alive_from || self.lives.is_temporary(vreg) {
                self.preserve(vreg, locked | registers)?;
            }
            self.release(units);
        }
        Ok(())
    }

    /// Sees that `vreg` is also somewhere else than in its register: in one outside `locked`, which
    /// then holds it instead, or in a slot.
    #[inline(never)]
    pub(super) fn preserve(&mut self, vreg: VReg, locked: RegSet) -> Result {
        let life = self.lives[vreg];
        let class = self.class(life);
        let (None, Some(from)) = (life.slot(), life.register()) else {
            return Ok(());
        };
        if life.home() == Home::Register {
            self.displaced.push((vreg, from))?;
            self.resident -= class.units(from);
            self.lives[vreg].set_home(Home::None);
        } else if let Some(to) = self.free_register(class, locked) {
            self.release(class.units(from));
            self.hold(vreg, to, class);
            return self.write_move(life.class(), Place::Reg(from), Place::Reg(to));
        }
        let offset = self.cells.take(class.bytes.into(), class.bytes.into())?;
        self.lives[vreg].set_slot(Some(offset / SLOT_UNIT));
        self.write_move(life.class(), Place::Reg(from), Place::Spill(offset))
    }

    #[inline]
    pub(super) fn has_displaced(&self) -> bool {
        !self.displaced.is_empty()
    }

    /// Brings the displaced residents home. One that has died only learns its home again, since an
    /// edge may still fill that for a phi.
    #[cold]
    pub(super) fn restore_displaced(&mut self) -> Result {
        let homes = self
            .displaced
            .iter()
            .fold(RegSet::EMPTY, |homes, &(vreg, home)| {
                homes | self.class(self.lives[vreg]).units(home)
            });
        while let Some((vreg, home)) = self.displaced.pop() {
            self.cx.function.region.burn(1)?;
            let life = self.lives[vreg];
            let class = self.class(life);
            if let Some(copy) = self.register_of(vreg, life) {
                self.release(class.units(copy));
            }
            // A result takes a home only from a value that has been read for the last time.
            let has_died = life.slot().is_none() || self.resident.overlaps(class.units(home));
            if !has_died {
                self.vacate(class.units(home), homes, self.now)?;
                self.fill(vreg, home, false)?;
            }
            self.release_cell(vreg, life)?;
            self.lives[vreg].set_home(Home::Register);
            if has_died {
                self.lives[vreg].set_register(home);
                continue;
            }
            self.hold(vreg, home, class);
            self.resident |= class.units(home);
        }
        Ok(())
    }

    /// Writes what gives `reg` the value of `vreg`, from its slot or as a constant. With
    /// `keep_flags`, the flags stay as they are.
    #[inline]
    pub(super) fn fill(&mut self, vreg: VReg, reg: Reg, keep_flags: bool) -> Result {
        let life = self.lives[vreg];
        let slot = life
            .slot()
            .ok_or(fault!(Internal, "a value is read where it is not"))?;
        if life.home() != Home::Constant {
            return self.write_move(
                life.class(),
                Place::Spill(SLOT_UNIT * slot),
                Place::Reg(reg),
            );
        }
        let remat = MachineInst::read(&self.remats[slot as usize..]);
        let header = remat
            .header
            .with(if keep_flags { Header::READS_FLAGS } else { 0 });
        let result = [Operand::new(crate::mir::Role::Def, vreg).in_register(reg).0];
        let inst = MachineInst::new(header, &result, remat.immediates);
        if let Some(logger) = self.logger.get_mut() {
            logger.instruction(self.cx, &self.lives, &mut self.out, &inst)?;
        }
        encode(self.cx, self.target, &mut self.out, &inst)
    }

    #[inline]
    pub(super) fn write_move(&mut self, class: RegClass, from: Place, to: Place) -> Result {
        if self.logger.is_some() {
            self.log_move(class, from, to)?;
        }
        self.target.copy(&mut self.out, class, from, to)
    }
}

/// Encodes an instruction whose registers are assigned.
#[inline]
pub(super) fn encode(
    cx: &Context<'_>,
    target: &dyn Encoder,
    out: &mut Assembler<'_, '_>,
    inst: &MachineInst<'_>,
) -> Result {
    let start = out.position();
    target.instruction(out, inst)?;
    if crate::support::INSPECTS && cx.options.observer.is_some() {
        cx.options.tell(Event::Encoded(
            inst,
            out.output.get(start..out.position()).unwrap_or_default(),
        ));
    }
    Ok(())
}
