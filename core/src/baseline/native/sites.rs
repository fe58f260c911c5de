//! Stack maps and patchpoints. Each is a *site*, and reports where its live values are.
//!
//! A stack map leaves each value wherever it is. A patchpoint is a call, and its places must hold
//! before, during and after that. The analysis has its live values outlast it, so **each has a home
//! that calls preserve**, and the home is what is reported. A constant that no table can spell out
//! gets a home in a cell for as long as the site.

use super::calls::{self, Native};
use super::homes::SLOT_UNIT;
use super::registers::{NOWHERE, RegisterMachine};
use crate::baseline::{Arguments, Call, Home, Leaf, Machine};
use crate::emit::{add_live_value, reserve_site};
use crate::error::{Fault, Result};
use crate::fault;
use crate::ir::{Opcode, Value};
use crate::mir::annotations::{Held, Site};
use crate::mir::stretch::Work;
use crate::mir::{Header, MachineInst, Operand, Place, Role, VReg};
use crate::support::DEBUGS;

const UNLOGGED: Fault = fault!(Internal, "a site is written without a log");
/// The callee of a patchpoint is in no register.
#[inline]
pub(super) fn is_patchable(call: &Call<'_>) -> bool {
    DEBUGS && call.callee.is_none()
}

/// Writes the site at `value`. False if that is none.
#[inline(never)]
pub(super) fn site(selector: &mut Native<'_, '_, '_, '_, '_>, value: Value) -> Result<bool> {
    let cx = selector.cx;
    let Some(inst) = cx.site_at(value) else {
        return Ok(false);
    };
    let (passed, live) = inst.operands(cx.function);
    let mut site = Site {
        end_live: live.len() as u32,
        ..inst.site()
    };
    for &value in live {
        let (ty, held) = cx.describer().live_value(value)?;
        let held = match held {
            Some(held) => held,
            None => Held::Register(lasting(selector, value)),
        };
        let logger = selector.machine.logger.get_mut().ok_or(UNLOGGED)?;
        logger.live.push((ty.bytes(), held))?;
    }
    if let Some(signature) = inst.signature(cx.function) {
        site.callee = cx.describer().patchable_callee(passed[0], &signature)?;
        #[cfg(feature = "extensions")]
        site.note_passed(cx.target, &signature)?;
        let logger = selector.machine.logger.get_mut().ok_or(UNLOGGED)?;
        logger.patchpoint = Some(site);
        let call = Call {
            callee: Leaf::NONE,
            signature,
            arguments: Arguments::Values(&passed[1..]),
            results: VReg(value.0),
            is_tail: false,
        };
        calls::call(selector, &call)?;
    } else {
        selector.machine.write_stack_map(&site)?;
    }
    selector.machine.failure()?;
    selector.machine.report_live_values().map(|()| true)
}

/// A virtual register that has `value` throughout the site.
fn lasting(selector: &mut Native<'_, '_, '_, '_, '_>, value: Value) -> VReg {
    let inst = selector.cx.function.inst(value);
    let vreg = if selector.cx.kind(inst.ty()).is_some() {
        let leaf = selector.leaf(value);
        selector.in_register(leaf).vreg()
    } else if matches!(inst.opcode(), Opcode::Const | Opcode::Undef) {
        selector.miss(Work::Constant(value))
    } else {
        VReg(value.0)
    };
    if !selector.machine.lives.is_temporary(vreg) {
        return vreg;
    }
    let copy = selector.machine.temporary_in_cell(vreg);
    selector.copy(copy, vreg, true);
    copy
}

impl RegisterMachine<'_, '_, '_> {
    /// A temporary of the same class as `like`, whose home is a cell.
    fn temporary_in_cell(&mut self, like: VReg) -> VReg {
        let life = self.lives[like];
        let bytes = self.class(life).bytes.into();
        let offset = self.temporary_area(bytes, bytes);
        let vreg = self.temporary(life.class());
        self.lives[vreg].set_home(Home::Memory);
        self.lives[vreg].set_slot(Some(offset / SLOT_UNIT));
        vreg
    }

    /// Writes the call of the current patchpoint, once its arguments are in place.
    pub(super) fn write_patchpoint(&mut self) -> Result {
        let logger = self.logger.get_mut().ok_or(UNLOGGED)?;
        let site = logger.patchpoint.take().ok_or(UNLOGGED)?;
        reserve_site(&mut self.out, self.target, &site)
    }

    /// Its bytes are a step of their own, so that they have its source.
    fn write_stack_map(&mut self, site: &Site) -> Result {
        let logger = self.logger.get_mut().ok_or(UNLOGGED)?;
        let step = MachineInst::new(Header::KEEP, &[], &[]);
        logger.instruction(self.cx, &self.lives, &mut self.out, &step)?;
        reserve_site(&mut self.out, self.target, site)
    }

    fn report_live_values(&mut self) -> Result {
        let logger = self.logger.get_mut().ok_or(UNLOGGED)?;
        logger.live.reverse();
        while let Some((bytes, held)) = self.logger.get_mut().and_then(|logger| logger.live.pop()) {
            let place = match held {
                Held::Register(vreg) => Some(self.keep(vreg)?),
                _ => None,
            };
            add_live_value(&mut self.out, self.cx.target, (bytes, held), place)?;
        }
        Ok(())
    }

    /// The place of `vreg` that lasts longest. The log gets a `KEEP` that reads it there, so the
    /// checker proves it.
    fn keep(&mut self, vreg: VReg) -> Result<Place> {
        let life = self.lives[vreg];
        let held = self.register_of(vreg);
        let logger = self.logger.get_mut().ok_or(UNLOGGED)?;
        let read = Operand::new(Role::Use, vreg);
        let (operand, place) = match (life.slot(), held) {
            (Some(slot), _) => {
                let name = logger.name(&self.lives, vreg)?;
                logger.log.keep_in_spill(name, SLOT_UNIT * slot);
                (read, Place::Spill(SLOT_UNIT * slot))
            }
            (None, Some(reg)) => (read.fixed(reg), Place::Reg(reg)),
            (None, None) => return Err(NOWHERE),
        };
        let operands = [operand.0];
        let step = MachineInst::new(Header::KEEP.with_counts(1, 0), &operands, &[]);
        logger.instruction(self.cx, &self.lives, &mut self.out, &step)?;
        Ok(place)
    }
}
