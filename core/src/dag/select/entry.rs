//! Receives a function's parameters.
//!
//! One `ENTRY` instruction defines those that arrive in registers, and the rest are loaded from the
//! caller's stack. A narrow integer is then zero-extended, unless the signature promises that it
//! is.

use super::Selector;
use super::call::Arrivals;
use crate::dag::node::Source;
use crate::error::Result;
use crate::ir::{Access, Extension, Type, Value};
use crate::lower::calls::{ParamPlan, returns_in_memory};
use crate::mir::{Anchor, Draft, Header, Location, Operand, Role, VReg};
use crate::support::CARRIES;

impl Selector<'_, '_, '_> {
    /// Names the hidden pointer, if the results do not fit in registers.
    pub fn prepare_results(&mut self) -> Result {
        if returns_in_memory(self.cx.target, &self.cx.function.signature())? {
            self.calls.result_address = Some(self.matcher.out.new_registers(Type::PTR)?);
        }
        Ok(())
    }

    /// Defines the parameters that are named, at the very start of the function.
    #[inline(never)]
    pub fn receive_params(&mut self) -> Result {
        if let Some(stack) = self.cx.target.operand_stack() {
            return (stack.receive)(&mut self.calls, &mut self.matcher, stack);
        }
        let signature = self.cx.function.signature();
        let mut entry = Draft::new(Header::ENTRY);
        let mut plan = ParamPlan::for_entry(self.cx.target, self.cx.function);
        if let Some(vreg) = self.calls.result_address
            && let Location::Reg(reg) = plan.place_result_pointer()?
        {
            entry.operand(Operand::new(Role::Def, vreg).fixed(reg));
        }
        let mut arrivals = VReg::NONE;
        let mut carriers = Arrivals::default();
        while let Some((part, location)) = plan.next(signature.params)? {
            let param = signature.params[part.param];
            let mut ty = if CARRIES { part.held } else { part.layout.part };

            let Some(first) = self.matcher.out.assigned(Value(part.param as u32)) else {
                continue;
            };
            if part.within == 0 {
                arrivals = self.arrival_registers(param.ty(), first)?;
            }
            let mut name = VReg(arrivals.0 + part.held_within());
            let is_trusted = param.extension() == Extension::Zero
                && matches!(location, Location::Reg(_))
                && ty == Type::I32;
            let has_padding = param.ty().is_int() && !param.ty().is_vector() && !is_trusted;
            let bits = if has_padding {
                param.ty().bits() - part.within * ty.bits()
            } else {
                ty.bits()
            };
            self.matcher.nodes.sketches.clear();
            let raw = match location {
                Location::Reg(reg) => {
                    let vreg = if bits < ty.bits() {
                        self.matcher.out.new_registers(ty)?
                    } else {
                        name
                    };
                    // Code is written backward, so what cleans the part comes before what unpacks it.
                    if vreg != name {
                        let raw = self.matcher.nodes.input(ty, Source::Register(vreg))?;
                        let clean = self.matcher.nodes.extend(raw, bits, Extension::Zero)?;
                        self.matcher.require(clean, name)?;
                    }
                    let arrival = carriers.next(&mut self.matcher, vreg, param, part)?;
                    entry.operand(Operand::new(Role::Def, arrival).fixed(reg));
                    continue;
                }
                Location::Stack(offset) => {
                    let area = self.matcher.nodes.frame_address(Anchor::Incoming)?;
                    let address = self.matcher.nodes.offset_by(area, offset)?;
                    if part.half().is_some() {
                        name = carriers.next(&mut self.matcher, name, param, part)?;
                        ty = part.layout.part;
                    }
                    if self.cx.legality.copy_on_stack(param).is_some() {
                        address
                    } else {
                        self.matcher.nodes.load(
                            ty,
                            ty,
                            address,
                            Access::aligned(8).at_offset(offset),
                        )?
                    }
                }
                Location::Transfer { .. } => {
                    return Err(crate::fault!(
                        Internal,
                        "a parameter lies outside registers and memory"
                    ));
                }
            };
            let clean = self.matcher.nodes.extend(raw, bits, Extension::Zero)?;
            self.matcher.require(clean, name)?;
        }
        self.matcher.out.machine.needs.note_params(&plan.cursor);
        self.matcher.out.machine.push(&mut entry)?;
        self.matcher.out.machine.close_group();
        Ok(())
    }
}
