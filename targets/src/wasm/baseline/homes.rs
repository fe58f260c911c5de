//! Lets values whose intervals do not overlap share a local.
//!
//! Values share a *slot*, and a slot gets its local when it is first touched. So a value that only
//! passes over the operand stack costs none.
//!
//! A value that lives across blocks gets its slot in the analysis, where it can take that of a phi
//! and so save a copy. The others get one only if the pass has to store them.
//!
//! **A [`Life`] has a slot if its home is `Memory`.** Before that, its slot is only a wish.

use dagling_core::arena::{List, Region};
use dagling_core::baseline::liveness::{Allocator, Interval};
use dagling_core::baseline::{Context, Home, Life, Lives, Slots};
use dagling_core::error::Result;
use dagling_core::fault;
use dagling_core::ir::Inst;
use dagling_core::mir::{FrameNeeds, RegClass, VReg};

use super::layout::Layout;
use super::{Demand, calls};
use crate::wasm::locals::{self, Locals, PackedHome};

/// Only values of one size share a slot, so each class is given a size of its own.
fn size_of_class(class: RegClass) -> u32 {
    1 + u32::from(class.0)
}

fn settle(life: &mut Life, slot: u32) {
    life.set_home(Home::Memory);
    life.set_slot(Some(slot));
}

/// Hands out slots during the analysis, and foresees what calls need of the frame.
pub struct Analysis<'a, 's> {
    cx: &'a Context<'a>,
    demand: &'a mut Demand,
    slots: Slots<'s>,
}

impl<'a, 's> Analysis<'a, 's> {
    pub(super) fn new(cx: &'a Context<'a>, demand: &'a mut Demand, scratch: Region<'s>) -> Self {
        Self {
            cx,
            demand,
            slots: Slots::new(!cx.function.attributes().calls_returns_twice, 0, scratch),
        }
    }

    pub fn slot_count(&self) -> u32 {
        self.slots.size
    }

    /// Gives a wish to what the headers of loops receive. The analysis meets such a value before
    /// its phi, and the phi can share its slot only if it has one.
    pub fn note_back_edges(
        &self,
        layout: &Layout<'_>,
        lives: &mut Lives<'_>,
        region: Region<'_>,
    ) -> Result {
        let function = self.cx.function;
        for each in layout.loops {
            for (_, phi) in function.phis(layout.order.blocks[each.header.index()]) {
                let incoming = function.incoming(&phi);
                region.burn(incoming.len())?;
                for edge in incoming {
                    if let Some(life) = lives.of(edge.value) {
                        life.set_slot(Some(0));
                    }
                }
            }
        }
        Ok(())
    }
}

impl Allocator for Analysis<'_, '_> {
    #[inline]
    fn needs_home(life: Life, _: bool) -> bool {
        life.slot().is_some()
    }

    #[inline]
    fn define(&mut self, lives: &mut Lives<'_>, interval: &Interval) -> Result {
        let life = &mut lives[VReg(interval.value.0)];

        let size = size_of_class(life.class());
        let during = (interval.start, interval.end);
        let slot = self
            .slots
            .assign((size, interval.parts), during, life.slot())?;
        settle(life, slot);
        Ok(())
    }

    fn call(&mut self, _: &mut Lives<'_>, call: &Inst, needs: &mut FrameNeeds) -> Result {
        needs.makes_calls = true;
        let function = self.cx.function;
        let signature = function.signature_of(function.call_site(call));
        calls::foresee_area(self.cx, &signature, self.demand)
    }

    fn relate(&mut self, lives: &mut Lives<'_>, earlier: VReg, later: VReg, _: bool) {
        let earlier = lives[earlier];
        if earlier.is_at(Home::Memory) && !lives[later].is_at(Home::Memory) {
            lives[later].set_slot(earlier.slot());
        }
    }
}

/// Where the values are during the pass.
pub struct Homes<'s> {
    pub lives: Lives<'s>,
    /// The slots of the values that live within a block, which follow those of the analysis.
    short_lived: Slots<'s>,
    /// For each slot, up to the last that was touched.
    locals: List<'s, PackedHome>,
}

impl<'s> Homes<'s> {
    /// `slot_count` is that of the analysis.
    pub fn new(lives: Lives<'s>, slot_count: u32, region: Region<'s>) -> Self {
        Self {
            lives,
            short_lived: Slots::new(true, slot_count, region),
            locals: List::new(region),
        }
    }

    /// The slot of `vreg`, if it has one yet.
    #[inline]
    pub fn slot(&self, vreg: VReg) -> Option<u32> {
        let life = self.lives[vreg];
        life.slot().filter(|_| life.is_at(Home::Memory))
    }

    /// The slot of `vreg`, which was defined at `position`. A new one is free for all that
    /// position, since the temporaries there may still be read.
    #[inline]
    pub fn provide_slot(&mut self, vreg: VReg, position: u32) -> Result<u32> {
        if let Some(slot) = self.slot(vreg) {
            return Ok(slot);
        }
        let life = &mut self.lives[vreg];
        let shape = (size_of_class(life.class()), 1);
        let slot = self
            .short_lived
            .assign_forward(shape, position, life.end())?;
        settle(life, slot);
        Ok(slot)
    }

    /// The local of `vreg`, which must have a slot.
    #[inline]
    pub fn local(&mut self, vreg: VReg, locals: &mut Locals<'_>) -> Result<locals::Home> {
        let slot = self
            .slot(vreg)
            .ok_or(fault!(Internal, "a value has no local"))?;
        if let Some(local) = self.locals.get(slot as usize).and_then(|local| local.get()) {
            return Ok(local);
        }
        let local = locals.add_home(self.lives[vreg].class())?;
        self.bind(slot, local).map(|()| local)
    }

    /// Gives a slot that is still untouched its local.
    #[inline(never)]
    pub fn bind(&mut self, slot: u32, local: locals::Home) -> Result {
        while self.locals.len() <= slot as usize {
            self.locals.push(PackedHome::NONE)?;
        }
        self.locals[slot as usize] = PackedHome::new(local);
        Ok(())
    }
}
