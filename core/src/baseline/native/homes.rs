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
use crate::ir::{Inst, Signature, TailCall, Value};
use crate::limits;
use crate::lower::calls::{ParamPlan, returns_in_memory};
use crate::lower::conventions::surviving_all_calls;
use crate::mir::{ClassData, FrameNeeds, Location, Reg, RegSet, RegisterFile, VReg};

/// The bytes to one unit of a slot's number.
pub(super) const SLOT_UNIT: u32 = 4;
const _: () = assert!((Life::NO_SLOT + 1) * SLOT_UNIT == limits::SPILLED_BYTES);
/// The fewest registers of a bank that are never homes.
const LEAST_SCRATCH: u32 = 4;
const NO_TENANT: u32 = u32::MAX;

/// A value whose home is a register.
#[derive(Clone, Copy)]
pub(in crate::baseline) struct Tenant {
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
    /// The registers that may be homes.
    candidates: RegSet,
    /// The callee-saved registers that are kept for homes, and that none has taken.
    unused: RegSet,
    tenants: List<'s, Tenant>,
    /// For each register, its tenant with the earliest start, and that start.
    first_tenants: [u32; Reg::COUNT],
    free_until: [u32; Reg::COUNT],
    pub slots: Slots<'s>,
}

impl<'h, 's> Homes<'h, 's> {
    /// Only those of the `allocatable` registers that are `suitable` become homes.
    #[inline]
    pub fn new(
        cx: &'h Context<'h>,
        allocatable: RegSet,
        suitable: RegSet,
        scratch: Region<'s>,
    ) -> Self {
        let file = cx.registers;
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
            unused: candidates & file.callee_saved,
            allocatable,
            candidates: candidates & suitable,

            tenants: List::new(scratch),
            first_tenants: [NO_TENANT; Reg::COUNT],
            free_until: [u32::MAX; Reg::COUNT],
            // What `setjmp` returns to a second time must still find its values.
            slots: Slots::new(!cx.function.attributes.calls_returns_twice, 0, scratch),
        }
    }

    /// The registers that the code may write: all but the callee-saved ones that no value needs.
    pub fn allowed(&self) -> RegSet {
        self.allocatable - self.unused
    }

    /// Has each parameter prefer the register that it arrives in, and notes where the fixed ones end.
    pub fn note_params(&self, lives: &mut Lives<'_>, needs: &mut FrameNeeds) -> Result {
        let signature = self.cx.function.signature();
        let plan = &mut ParamPlan::for_entry(self.cx.target, self.cx.function);
        self.prefer_places(lives, plan, &signature, None)?;
        needs.note_params(&plan.cursor);
        Ok(())
    }

    /// Follows `plan` to its end. Each of the `arguments`, or else of the function's parameters,
    /// comes to prefer the register that it travels in, unless it prefers one already.
    #[inline(never)]
    fn prefer_places(
        &self,
        lives: &mut Lives<'_>,
        plan: &mut ParamPlan<'_>,
        signature: &Signature<'_>,
        arguments: Option<&[Value]>,
    ) -> Result {
        let is_in_memory = match arguments {
            Some(_) => signature.results.len() > 1 && returns_in_memory(self.cx.target, signature)?,
            None => self.cx.result_address.is_some(),
        };
        if is_in_memory {
            plan.place_result_pointer()?;
        }
        while let Some((part, location)) = plan.next(signature.params)? {
            let value = arguments.map_or(Value(part.param as u32), |values| values[part.param]);
            if let (Location::Reg(reg), Some(life)) = (location, lives.of(value))
                && life.register().is_none()
            {
                life.set_register(reg);
            }
        }
        Ok(())
    }

    #[inline]
    fn assign(&mut self, lives: &mut Lives<'_>, interval: &Interval) -> Result {
        let value = VReg(interval.value.0);
        let class = self.file.class(lives[value].class());
        let mut candidates = if interval.parts == 1 {
            self.candidates
        } else {
            RegSet::EMPTY
        };
        if interval.crosses_call {
            let conventions = self.cx.function.attributes.conventions();
            candidates = candidates
                & self.file.preserving(class)
                & surviving_all_calls(self.file, &conventions);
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
        self.unused -= class.units(home);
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
            .assign((size, parts), (start, life.end()), life.slot())?;
        life.set_home(Home::Memory);
        life.set_slot(Some(slot));
        Ok(())
    }
}

impl Allocator for Homes<'_, '_> {
    #[inline]
    fn needs_home(_: Life, crosses_call: bool) -> bool {
        crosses_call
    }

    #[inline]
    fn define(&mut self, lives: &mut Lives<'_>, interval: &Interval) -> Result {
        self.assign(lives, interval)
    }

    /// An argument that is read here for the last time prefers the register that it travels in.
    #[inline(never)]
    fn call(&mut self, lives: &mut Lives<'_>, call: &Inst, needs: &mut FrameNeeds) -> Result {
        let function = self.cx.function;
        let site = function.call_site(call);
        let signature = function.signature_of(site);
        let plan = &mut ParamPlan::of(self.cx.target, &signature);
        self.prefer_places(lives, plan, &signature, function.operands(call).get(1..))?;
        if site.tail != TailCall::Required {
            needs.note_call(&plan.cursor);
        }
        Ok(())
    }

    #[inline]
    fn relate(&mut self, lives: &mut Lives<'_>, earlier: VReg, later: VReg, is_open: bool) {
        let settled = lives[earlier];
        let life = &mut lives[later];
        let is_unseen = life.is_at(Home::Constant);
        if settled.is_at(Home::Register) && (is_unseen || life.is_at(Home::None)) {
            life.set_register(settled.register_or_any());
        } else if settled.is_at(Home::Memory) && is_unseen && is_open {
            life.set_slot(settled.slot());
        }
    }
}
