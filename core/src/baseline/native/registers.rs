//! Which value each register holds, and how a value gets into a register and out of it.
//!
//! A *resident* is a value in the register that is its home, and stays there. Any other value may
//! be evicted at any time. The invariant is that **a live value that is in no register has a slot,
//! or is a constant**.
//!
//! The analysis keeps homes away from the calls that it foresees. If an instruction needs a
//! resident's register all the same, the pass goes on as if that were any other value, and then
//! runs again with fewer homes.

use super::homes::SLOT_UNIT;
use super::logger::Logger;
use super::moves::{Move, Sources};
use super::{Demand, Plan};
use crate::arena::{Region, Vec};
use crate::assembler::Assembler;
use crate::baseline::{Context, Home, Life, Lives, Machine, Slots};
use crate::error::Fault;
use crate::fault;
use crate::inspect::Event;
use crate::lower::conventions::promised;
use crate::lower::pseudo::TOO_FEW_FOR_ASSEMBLY;
use crate::lower::registers::usable;
use crate::mir::{ClassData, Header, MachineInst, Operand, Place, Pseudo, Reg, RegSet, Role, VReg};
use crate::support::{INSPECTS, LOGS, Optional};
use crate::target::Encoder;

/// The most words of an instruction that is kept for later.
const KEPT_WORDS: usize = 8;
/// No target has more classes of registers.
const CLASSES: usize = 8;
/// Cells are at least so many bytes, so that the commonest values can share them.
const CELL_BYTES: u32 = 8;
const IN_PAIR: u32 = 1 << 31;
pub(super) const NOWHERE: Fault = fault!(Internal, "a value is read where it is not");

/// A [`Place`] in one word: a register's index, or past those a slot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Seat(u32);

impl Seat {
    /// Where a constant is.
    pub const NONE: Self = Self(u32::MAX);
    const FIRST_SLOT: u32 = Reg::COUNT as u32;

    #[inline]
    pub const fn register(reg: Reg) -> Self {
        Self(reg.0 as u32)
    }

    #[inline]
    pub const fn slot(slot: u32) -> Self {
        Self(Self::FIRST_SLOT + slot)
    }

    /// The register, or else the slot.
    #[inline]
    pub const fn get(self) -> Result<Reg, u32> {
        match self.0.checked_sub(Self::FIRST_SLOT) {
            None => Ok(Reg(self.0 as u8)),
            Some(slot) => Err(slot),
        }
    }

    #[inline]
    pub const fn place(self) -> Place {
        match self.get() {
            Ok(reg) => Place::Reg(reg),
            Err(slot) => Place::Spill(SLOT_UNIT.wrapping_mul(slot)),
        }
    }
}

// In this order, so that the fields that are used most have the shortest offsets.
#[repr(C)]
pub(crate) struct RegisterMachine<'f, 'o, 's> {
    pub(super) held: RegSet,
    /// Those of them that hold a resident, and those whose values end with the current
    /// instructions of the IR. Either may also have registers that are not held.
    pub(super) resident: RegSet,
    pub(super) expiring: RegSet,
    /// The registers that may be handed out.
    pub(super) allowed: RegSet,
    pub(super) callee_saved: RegSet,
    pub(super) written: RegSet,
    /// The positions of the first and the last instruction of the IR that is being encoded.
    pub(super) now: u32,
    pub(super) through: u32,
    pub(super) lives: Lives<'s>,
    pub(super) cx: &'f Context<'f>,
    pub(super) target: &'f dyn Encoder,
    pub(super) moves: Vec<'s, Move>,
    pub(super) sources: Sources,
    classes: [ClassData; CLASSES],
    pub(super) out: Assembler<'o, 's>,
    /// The number of the value in each register that is `held`. Both halves of a pair have it, plus
    /// [`IN_PAIR`].
    holders: [u32; Reg::COUNT],
    /// The part of the spill area above the homes. It lends *cells* to evicted values, and to
    /// whatever else needs a place in the frame for a short while.
    cells: Slots<'s>,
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
        let file = target.registers();
        Self {
            held: RegSet::EMPTY,
            resident: RegSet::EMPTY,
            expiring: RegSet::EMPTY,
            allowed: plan.allowed,
            callee_saved: file.callee_saved,
            written: RegSet::EMPTY,
            now: 0,
            through: 0,
            lives: plan.lives,
            cx,
            target,
            moves: Vec::new(region),
            sources: Sources::NONE,
            classes: core::array::from_fn(|class| file.classes[class.min(file.classes.len() - 1)]),
            out,
            holders: [0; Reg::COUNT],
            cells: Slots::new(true, plan.home_slots, region),
            exit: [0; KEPT_WORDS],
            demand,
            logger: Optional::NONE,
        }
    }
}

impl RegisterMachine<'_, '_, '_> {
    /// What the code so far asks of the frame, which includes all that was planned.
    pub(super) fn demand(&self) -> Demand {
        let conventions = self.demand.needs.attributes.conventions();
        Demand {
            saved: self.demand.saved | self.written & promised(self.cx.registers, &conventions),
            spill_bytes: self.demand.spill_bytes.max(SLOT_UNIT * self.cells.size),
            ..self.demand
        }
    }

    #[inline]
    pub(super) fn class(&self, life: Life) -> ClassData {
        self.classes[usize::from(life.class().0) % CLASSES]
    }

    /// The registers that `vreg` fills when it is in `reg`.
    #[cfg_attr(feature = "speed", inline(always))]
    #[cfg_attr(not(feature = "speed"), inline(never))]
    pub(super) fn units(&self, vreg: VReg, reg: Reg) -> RegSet {
        self.class(self.lives[vreg]).units(reg)
    }

    /// The register that holds `vreg`.
    #[cfg_attr(feature = "speed", inline(always))]
    pub(super) fn register_of(&self, vreg: VReg) -> Option<Reg> {
        let reg = self.lives[vreg].register_or_any();
        ((self.holder(reg) == vreg) & self.held.contains(reg)).then_some(reg)
    }

    /// The value in `reg`, which is held.
    #[inline]
    pub(super) fn holder(&self, reg: Reg) -> VReg {
        VReg(self.holders[reg.index()] & !IN_PAIR)
    }

    /// Whether `reg` holds `vreg`, which is in no pair.
    #[inline(always)]
    pub(super) fn holds_alone(&self, reg: Reg, vreg: VReg) -> bool {
        (self.holders[reg.index()] == vreg.0) & self.held.contains(reg)
    }

    /// All the registers of the value in `reg`.
    #[cfg_attr(feature = "speed", inline(always))]
    #[cfg_attr(not(feature = "speed"), inline(never))]
    pub(super) fn filled_with(&self, reg: Reg) -> RegSet {
        let other = Reg(reg.0 ^ u8::from(self.holders[reg.index()] & IN_PAIR != 0));
        RegSet::single(reg) | RegSet::single(other)
    }

    /// Notes that `reg`, which is free, now has `vreg`.
    #[cfg_attr(feature = "speed", inline(always))]
    pub(super) fn hold(&mut self, vreg: VReg, reg: Reg) {
        let life = &mut self.lives[vreg];
        life.set_register(reg);
        let life = *life;
        let class = self.class(life);
        let holder = vreg.0 | if class.pair { IN_PAIR } else { 0 };
        self.holders[reg.index()] = holder;
        self.holders[Reg(reg.0 + u8::from(class.pair)).index()] = holder;
        self.note_held(life, class.units(reg));
    }

    /// The same for a value in no pair, whose `life` has that register already.
    #[inline(always)]
    pub(super) fn hold_alone(&mut self, vreg: VReg, life: Life, reg: Reg) {
        self.holders[reg.index()] = vreg.0;
        self.note_held(life, RegSet::single(reg));
    }

    #[inline(always)]
    fn note_held(&mut self, life: Life, units: RegSet) {
        self.held |= units;
        self.written |= units;
        self.resident = (self.resident - units) | units.only_if(life.is_at(Home::Register));
        self.expiring = (self.expiring - units) | units.only_if(life.end() <= self.through);
    }

    /// A slot for so many `bytes` at a multiple of `alignment`, which is free from now to the
    /// position `last`.
    #[inline(never)]
    pub(super) fn take_cell(&mut self, bytes: u32, alignment: u32, last: u32) -> u32 {
        let size = alignment.max(CELL_BYTES);
        let shape = (size / SLOT_UNIT, bytes.div_ceil(size));
        let taken = self.cells.assign_forward(shape, self.now, last);
        self.keep(taken)
    }

    /// The first of the `free` registers. Caller-saved ones come first, since the others are about to be homes.
    #[cfg_attr(feature = "speed", inline(always))]
    pub(super) fn lowest(&self, mut free: RegSet) -> Option<Reg> {
        (free - self.callee_saved).next().or_else(|| free.next())
    }

    #[cfg_attr(feature = "speed", inline(always))]
    fn free_register(&self, class: ClassData, locked: RegSet) -> Option<Reg> {
        self.lowest(class.places(self.allowed - self.held - locked))
    }

    /// Whether a value of `class` can go to `reg` at once.
    #[cfg_attr(feature = "speed", inline(always))]
    pub(super) fn is_free(&self, class: ClassData, reg: Reg, locked: RegSet) -> bool {
        class
            .places(self.allowed - self.held - locked)
            .contains(reg)
    }

    /// A free register for `class` outside `locked`. It is `wanted`, if nothing is lost by that.
    #[cfg_attr(feature = "speed", inline(always))]
    pub(super) fn pick(&mut self, class: ClassData, wanted: Option<Reg>, locked: RegSet) -> Reg {
        let found = match wanted {
            Some(reg) => self.is_free(class, reg, locked).then_some(reg),
            None => self.free_register(class, locked),
        };
        found.unwrap_or_else(|| self.make_room(class, wanted, locked))
    }

    /// How much is lost if a value of `class` takes `reg`: nothing with a dead value, then more
    /// with one that is also elsewhere, a local one, and a resident. Among equals, the one that
    /// lives longest is missed least.
    fn loss(&self, class: ClassData, reg: Reg) -> (u8, u32) {
        let loss = |reg: Reg| {
            let life = self.lives[self.holder(reg)];
            let rank = match life.home() {
                _ if life.end() < self.now => 0,
                Home::Register => 3,
                _ if life.slot().is_some() => 1,
                _ => 2,
            };
            (rank, !life.end())
        };
        (class.units(reg) & self.held).fold((0, 0), |most, reg| most.max(loss(reg)))
    }

    #[inline(never)]
    fn make_room(&mut self, class: ClassData, wanted: Option<Reg>, locked: RegSet) -> Reg {
        const ALSO_ELSEWHERE: u8 = 1;
        let mut candidates = class.places(self.allowed - locked);
        let is_cheap =
            |&reg: &Reg| candidates.contains(reg) && self.loss(class, reg).0 <= ALSO_ELSEWHERE;
        let mut victim = wanted
            .filter(is_cheap)
            .or_else(|| self.free_register(class, locked));
        // The operands of an instruction can fill all that the plan allows, as the arguments of an
        // indirect call can.
        if candidates == RegSet::EMPTY {
            candidates = class.places(usable(self.target, &self.demand.needs) - locked);
        }
        if victim.is_none() {
            victim = candidates.min_by_key(|&reg| self.loss(class, reg));
        }
        let Some(victim) = victim else {
            self.fail(if self.demand.needs.attributes.extensions().has_statement {
                TOO_FEW_FOR_ASSEMBLY
            } else {
                fault!(Internal, "an instruction runs out of registers")
            });
            return Reg(0);
        };
        self.vacate(class.units(victim), RegSet::ALL, self.now);
        victim
    }

    /// Frees `registers`, after [saving](Self::save) what they hold.
    #[inline(never)]
    pub(super) fn vacate(&mut self, registers: RegSet, locked: RegSet, alive_from: u32) {
        while let Some(reg) = (registers & self.held).next() {
            let units = self.filled_with(reg);
            self.save(self.holder(reg), locked | registers, alive_from);
            self.held -= units;
        }
    }

    /// Sees that `vreg` is also somewhere else than in its register: in one outside `locked`, which
    /// then holds it instead, or in a slot. A value of the IR whose life ends before `alive_from`
    /// needs neither.
    #[inline(never)]
    pub(super) fn save(&mut self, vreg: VReg, locked: RegSet, alive_from: u32) {
        let life = self.lives[vreg];
        if life.slot().is_some() || life.end() < alive_from && !self.lives.is_temporary(vreg) {
            return;
        }
        let class = self.class(life);
        let from = life.register_or_any();
        let mut free = self.free_register(class, locked);
        if life.is_at(Home::Register) {
            // This plan has failed. The next has homes only in registers that calls preserve, or
            // in none if this was such a one.
            let kept = self.callee_saved.only_if(!self.callee_saved.contains(from));
            self.demand.homes = self.demand.homes & kept;
            self.lives[vreg].set_home(Home::Memory);
            free = None;
        }
        let to = match free {
            Some(reg) => {
                self.held -= class.units(from);
                self.hold(vreg, reg);
                Seat::register(reg)
            }
            None => {
                let bytes = class.bytes.into();
                let cell = self.take_cell(bytes, bytes, life.end());
                self.lives[vreg].set_slot(Some(cell));
                Seat::slot(cell)
            }
        };
        self.write_move(vreg, Seat::register(from), to, false);
    }

    /// The slot of `vreg`, or none for a constant.
    #[inline]
    pub(super) fn slot_of(&mut self, vreg: VReg) -> Seat {
        let life = self.lives[vreg];
        if life.slot().is_none() {
            self.fail(NOWHERE);
        }
        match life.slot() {
            Some(slot) if !life.is_at(Home::Constant) => Seat::slot(slot),
            _ => Seat::NONE,
        }
    }

    /// Writes a move of `vreg`, of which one end is a register. From nowhere, it makes a constant
    /// again, and then leaves the flags as they are if it is to `keep_flags`.
    #[inline(never)]
    pub(super) fn write_move(&mut self, vreg: VReg, from: Seat, to: Seat, keep_flags: bool) {
        let life = self.lives[vreg];
        if self.failure().is_err() {
            return;
        }
        if let (Seat::NONE, Ok(reg)) = (from, to.get()) {
            let (header, immediates) = self.lives.rematerialization(life);
            let header = header.with(if keep_flags { Header::READS_FLAGS } else { 0 });
            let result = Operand::new(Role::Def, vreg).in_register(reg);
            return self.encode(header, &[result.0], &immediates[..header.immediate_count()]);
        }
        if self.logger.is_some() {
            self.log_move(life.class(), from.place(), to.place());
        }
        let outcome = self
            .target
            .copy(&mut self.out, life.class(), from.place(), to.place());
        self.keep(outcome);
    }

    /// Logs and encodes an instruction whose registers are assigned.
    #[cfg_attr(feature = "speed", inline(always))]
    pub(super) fn encode(&mut self, header: Header, operands: &[u32], immediates: &[u32]) {
        let inst = &MachineInst::new(header, operands, immediates);
        if self.logger.is_some() {
            self.log_instruction(inst);
        }
        if header.opcode() != Header::ENTRY.opcode() {
            self.write(inst);
        } else if let Some(kind) = Pseudo::of(header).filter(|_| self.failure().is_ok()) {
            let outcome = crate::emit::pseudo::encode(&mut self.out, self.target, kind, inst);
            self.keep(outcome);
        }
    }

    #[cfg_attr(feature = "speed", inline(always))]
    pub(super) fn write(&mut self, inst: &MachineInst<'_>) {
        if self.failure().is_err() {
            return;
        }
        let start = self.out.position();
        let outcome = self.target.instruction(&mut self.out, inst);
        self.keep(outcome);
        if INSPECTS && self.logger.is_some() {
            let bytes = self.out.output.get(start..self.out.position());
            self.cx
                .options
                .tell(Event::Encoded(inst, bytes.unwrap_or_default()));
        }
    }
}
