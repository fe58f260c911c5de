//! Receives a function's parameters.

use super::Selector;
use super::call::Parts;
use super::sketch::Source;
use crate::error::Result;
use crate::ir::{Access, Extension, Type, Value};
use crate::lower::calls::returns_in_memory;
use crate::mir::{Anchor, Draft, Header, Location, Operand, Role, VReg};

impl Selector<'_, '_, '_> {
    /// Names the hidden pointer, if the results do not fit in registers.
    pub fn prepare_results(&mut self) -> Result {
        if returns_in_memory(self.target, self.function.signature().results)? {
            self.result_address = Some(self.new_registers(Type::PTR)?);
        }
        Ok(())
    }

    /// Defines the parameters that are named, at the very start of the function.
    #[inline(never)]
    pub fn receive_params(&mut self) -> Result {
        if let Some(stack) = self.target.operand_stack() {
            return (stack.receive)(self, stack);
        }
        let signature = self.function.signature();
        let (mut entry, mut parts) = (Draft::new(Header::ENTRY), Parts::of(0..signature.params.len()));
        let (mut cursor, hidden) =
            self.first_cursor(signature.fixed_params.is_some(), self.result_address.is_some())?;
        if let Some((Location::Reg(reg), vreg)) = hidden.zip(self.result_address) {
            entry.operand(Operand::new(Role::Def, vreg).fixed(reg));
        }
        let mut arrivals = VReg::NONE;
        while let Some(part) = parts.next(signature.params, self.legality) {
            let (param, ty) = (signature.params[part.param], part.layout.part);
            let location = self.target.locate_param(&mut cursor, param, part.layout, part.within)?;
            let Some(first) = self.named(Value(part.param as u32)) else { continue };
            if part.within == 0 {
                arrivals = self.arrival_registers(param.ty(), first)?;
            }
            let name = VReg(arrivals.0 + part.within);
            let is_trusted =
                param.extension() == Extension::Zero && matches!(location, Location::Reg(_)) && ty == Type::I32;
            let has_padding = param.ty().is_int() && !param.ty().is_vector() && !is_trusted;
            let bits = if has_padding { param.ty().bits() - part.within * ty.bits() } else { ty.bits() };
            self.sketches.clear();
            let raw = match location {
                Location::Reg(reg) => {
                    let vreg = if bits < ty.bits() { self.new_registers(ty)? } else { name };
                    entry.operand(Operand::new(Role::Def, self.arrival(vreg, param)?).fixed(reg));
                    if vreg == name {
                        continue;
                    }
                    self.input(ty, Source::Register(vreg))?
                }
                Location::Stack(offset) => {
                    let area = self.frame_address(Anchor::Incoming)?;
                    let address = self.offset_by(area, offset)?;
                    if param.copied_bytes().is_some() {
                        address
                    } else {
                        self.load(ty, ty, address, Access::aligned(8).at_offset(offset))?
                    }
                }
                Location::Transfer { .. } => {
                    return Err(crate::fault!(Internal, "a parameter lies outside registers and memory"));
                }
            };
            let clean = self.extend(raw, bits, Extension::Zero)?;
            self.require(clean, name)?;
        }
        self.machine.needs.variadic = signature.fixed_params.map(|_| cursor);
        self.machine.push(&entry)?;
        self.machine.close_group();
        Ok(())
    }
}
