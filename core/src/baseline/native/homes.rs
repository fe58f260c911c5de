//! Gives a home to each value that lives across traces or calls: a register if it can, and else a
//! slot.
//!
//! Intervals arrive from the latest start to the earliest, so the short ones inside a loop come
//! before the long ones around it. An interval takes the first register that is free for all of it.
//! If none is, it takes the one whose tenants in its way weigh least together, provided that they
//! weigh less than itself. Those go to slots instead. No code exists yet, so that costs nothing.
//!
//! Some caller-saved registers are never homes. They are for local values and for moves.

use crate::arena::{List, Region};
use crate::baseline::liveness::{Allocator, Interval};
use crate::baseline::{Context, Home, Life, Lives, Slots};
use crate::error::Result;
use crate::ir::{Inst, TailCall};
use crate::limits;
use crate::lower::calls::{ParamPlan, returns_in_memory};
use crate::mir::{ClassData, FrameNeeds, Location, Reg, RegSet, RegisterFile, VReg};

/// The bytes to one unit of a slot's number.
pub(super) const SLOT_UNIT: u32 = 4;
const _: () = assert!((Life::NO_SLOT + 1) * SLOT_UNIT == limits::SPILLED_BYTES);
/// The fewest registers of a bank that are never homes.
const LEAST_SCRATCH: u32 = 4;
const NO_TENANT: u32 = u32::MAX;

/// A value whose home is a register.
#[derive(Clone, Copy)]
struct Tenant {
    value: VReg,
    start: u32,
    /// The next to start in the same register.
    next: u32,
    /// The greatest number for a pair of registers, which is never evicted.
    weight: u16,
}

pub(super) struct Homes<'h, 's> {
    cx: &'h Context<'h>,
    file: &'static RegisterFile,
    allocatable: RegSet,
    /// The registers that may be homes, and those that are or have been.
    candidates: RegSet,
    taken: RegSet,
    tenants: List<'s, Tenant>,
    /// For each register, its tenant with the earliest start, and that start.
    first_tenants: [u32; Reg::COUNT],
    free_until: [u32; Reg::COUNT],
    slots: Slots<'s>,
}

impl<'h, 's> Homes<'h, 's> {
    #[inline]
    pub fn new(cx: &'h Context<'h>, allocatable: RegSet, scratch: Region<'s>) -> Self {
        let file = cx.target.registers();
        let mut candidates = allocatable;
        for bank in 0..Reg::ALLOCATED_BANKS {
            let mut caller_saved = (allocatable - file.callee_saved).numbers(bank);
            let mut callee_saved = (allocatable & file.callee_saved).numbers(bank);
            let has_pairs = file
                .classes
                .iter()
                .any(|class| class.pair && usize::from(class.bank) == bank);
            for _ in 0..(caller_saved.count_ones() / 2).max(LEAST_SCRATCH << u32::from(has_pairs)) {
                let numbers = if caller_saved != 0 {
                    &mut caller_saved
                } else {
                    &mut callee_saved
                };
                *numbers &= numbers.wrapping_sub(1);
            }
            candidates -= RegSet::in_bank(bank, !(caller_saved | callee_saved));
        }
        Self {
            cx,
            file,
            allocatable,
            candidates,
            taken: RegSet::EMPTY,
            tenants: List::new(scratch),
            first_tenants: [NO_TENANT; Reg::COUNT],
            free_until: [u32::MAX; Reg::COUNT],
            // What `setjmp` returns to a second time must still find its values.
            slots: Slots::new(!cx.function.attributes.calls_returns_twice, scratch),
        }
    }

    /// The registers that the code may write: all but the callee-saved ones that no value needs.
    pub fn allowed(&self) -> RegSet {
        (self.allocatable - (self.candidates & self.file.callee_saved)) | self.taken
    }

    pub fn slot_bytes(&self) -> u32 {
        SLOT_UNIT * self.slots.size
    }

    #[inline(never)]
    fn assign(&mut self, lives: &mut Lives<'_>, interval: &Interval) -> Result {
        let value = VReg(interval.value.0);
        let class = self.file.class(lives[value].class());
        let mut candidates = if interval.parts == 1 {
            self.candidates
        } else {
            RegSet::EMPTY
        };
        if interval.crosses_call {
            candidates = candidates & self.file.preserving(class);
        }
        let candidates = class.places(candidates);
        let mut home = self.free_register(class, candidates, lives[value].register(), interval.end);
        if home.is_none() && !class.pair {
            home = self.evict(lives, candidates, interval)?;
        }
        let Some(home) = home else {
            return self.assign_slot(lives, value, interval.parts, interval.start);
        };
        for reg in class.units(home) {
            self.first_tenants[reg.index()] = self.tenants.push(Tenant {
                value,
                start: interval.start,
                next: self.first_tenants[reg.index()],
                weight: if class.pair {
                    u16::MAX
                } else {
                    interval.weight
                },
            })?;
            self.free_until[reg.index()] = interval.start;
        }
        self.taken |= class.units(home);
        let life = &mut lives[value];
        life.set_home(Home::Register);
        life.set_register(home);
        life.set_slot(None);
        Ok(())
    }

    /// Local values take the caller-saved registers from the lowest up, so homes take them from the
    /// highest down. A callee-saved one comes last, since it must be saved.
    #[inline]
    fn free_register(
        &self,
        class: &ClassData,
        candidates: RegSet,
        wanted: Option<Reg>,
        end: u32,
    ) -> Option<Reg> {
        let is_free = |reg: &Reg| {
            let last = Reg(reg.0 + u8::from(class.pair));
            self.free_until[reg.index()].min(self.free_until[last.index()]) >= end
        };
        wanted
            .filter(|reg| candidates.contains(*reg) && is_free(reg))
            .or_else(|| (candidates - self.file.callee_saved).rfind(is_free))
            .or_else(|| (candidates & self.file.callee_saved).find(is_free))
    }

    /// Frees for `interval` the register whose tenants weigh least, if that pays.
    fn evict(
        &mut self,
        lives: &mut Lives<'_>,
        candidates: RegSet,
        interval: &Interval,
    ) -> Result<Option<Reg>> {
        let mut cheapest = None;
        let mut least = u32::from(interval.weight);
        let mut visits = 0;
        for reg in candidates {
            let mut weight = 0;
            let mut next = self.first_tenants[reg.index()];
            while weight < least
                && let Some(tenant) = self
                    .tenants
                    .get(next as usize)
                    .filter(|tenant| tenant.start < interval.end)
            {
                weight += u32::from(tenant.weight);
                next = tenant.next;
                visits += 1;
            }
            if weight < least {
                least = weight;
                cheapest = Some(reg);
            }
        }
        self.cx.function.region.burn(visits)?;
        let Some(reg) = cheapest else {
            return Ok(None);
        };
        while let Some(&tenant) = self.tenants.get(self.first_tenants[reg.index()] as usize)
            && tenant.start < interval.end
        {
            self.first_tenants[reg.index()] = tenant.next;
            self.assign_slot(lives, tenant.value, 1, tenant.start)?;
        }
        Ok(Some(reg))
    }

    fn assign_slot(
        &mut self,
        lives: &mut Lives<'_>,
        value: VReg,
        parts: u32,
        start: u32,
    ) -> Result {
        let life = &mut lives[value];
        let size = u32::from(self.file.class(life.class()).bytes) / SLOT_UNIT;
        let slot = self
            .slots
            .assign(size, parts, (start, life.end()), life.slot())?;
        life.set_home(Home::Memory);
        life.set_slot(Some(slot));
        Ok(())
    }
}

impl Allocator for Homes<'_, '_> {
    #[cfg_attr(feature = "speed", inline(always))]
    fn define(&mut self, lives: &mut Lives<'_>, interval: &Interval) -> Result {
        if interval.is_local && !interval.crosses_call && interval.parts == 1 {
            lives[VReg(interval.value.0)].set_slot(None);
            return Ok(());
        }
        self.assign(lives, interval)
    }

    /// An argument that is read here for the last time prefers the register that it travels in.
    #[inline(never)]
    fn call(&mut self, lives: &mut Lives<'_>, call: &Inst, needs: &mut FrameNeeds) -> Result {
        let function = self.cx.function;
        let site = function.call_site(call);
        let signature = function.signature_of(site);
        let mut plan = ParamPlan::for_call(
            self.cx.target,
            signature.params.len(),
            signature.fixed_params,
        );
        if signature.results.len() > 1 && returns_in_memory(self.cx.target, signature.results)? {
            plan.place_result_pointer()?;
        }
        let arguments = &function.operands(call)[1..];
        while let Some((part, location)) = plan.next(signature.params)? {
            if let (Location::Reg(reg), Some(life)) = (location, lives.of(arguments[part.param]))
                && life.register().is_none()
            {
                life.set_register(reg);
            }
        }
        if site.tail != TailCall::Required {
            needs.makes_calls = true;
            needs.outgoing = needs.outgoing.max(plan.cursor.stack);
            needs.alignment = needs.alignment.max(plan.cursor.stack_alignment);
        }
        Ok(())
    }

    #[inline]
    fn relate(&mut self, lives: &mut Lives<'_>, earlier: VReg, later: VReg, is_open: bool) {
        let settled = lives[earlier];
        let life = &mut lives[later];
        match (settled.home(), life.home(), settled.register()) {
            (Home::Register, Home::None | Home::Constant, Some(reg)) => life.set_register(reg),

            (Home::Memory, Home::Constant, _) if is_open => life.set_slot(settled.slot()),
            _ => {}
        }
    }
}
