//! Takes one instruction from the selector: gathers its operands, encodes it, and notes its
//! results.

use dagling_core::arena::{Region, Vec};
use dagling_core::baseline::{Call, Context, Home, Life, Lives, Machine, Selector};
use dagling_core::error::{Fault, Result};
use dagling_core::ir::Value;
use dagling_core::mir::{FrameNeeds, Header, MachineInst, Operand, RegClass, Role, VReg};

use super::homes::Homes;
use super::stack::{Input, Stack, Start};
use super::{Demand, calls};
use crate::wasm::body::Body;
use crate::wasm::encoding::{Encoding, Form};
use crate::wasm::{locals, registers, rules};

pub struct StackMachine<'f, 'o, 's> {
    pub body: Body<'f, 'o, 's>,
    pub homes: Homes<'s>,
    pub stack: Stack,
    pub(super) demand: Demand,
    /// The positions of the first and the last of the current instructions of the IR.
    pub now: u32,
    pub through: u32,
    /// The arguments of the call that is being put together, and then the operands of the current
    /// instruction, in the order of the stack.
    pub inputs: Vec<'s, Input>,
    failure: Result,
    /// How much of the temporary areas the current instructions take.
    area_taken: u32,
    /// How many parameters have been received.
    received: u32,
    /// The last parameter is the address of further arguments, which `va_start` may read at any
    /// time.
    is_variadic: bool,
    /// The operand of the instruction that ends the block.
    pub exit_operand: Option<Input>,
}

impl<'f, 'o, 's> StackMachine<'f, 'o, 's> {
    pub(super) fn new(
        cx: &Context<'_>,
        body: Body<'f, 'o, 's>,
        homes: Homes<'s>,
        demand: Demand,
        region: Region<'s>,
    ) -> Self {
        Self {
            body,
            homes,
            stack: Stack::EMPTY,
            demand,
            now: 0,
            through: 0,
            inputs: Vec::new(region),
            failure: Ok(()),
            area_taken: 0,
            received: 0,
            is_variadic: cx.function.signature().fixed_params.is_some(),
            exit_operand: None,
        }
    }

    /// Defines `vreg`, unless it is none, as the next parameter. Its slot takes over that local.
    pub fn receive(&mut self, vreg: VReg) -> Result {
        let local = locals::Home::Local(self.received);
        self.received += 1;
        if vreg == VReg::NONE || self.is_variadic && self.received == self.body.locals.param_count {
            return Ok(());
        }
        let slot = self.homes.provide_slot(vreg, self.now)?;
        self.homes.bind(slot, local)
    }

    #[inline]
    fn add_temporary(&mut self, life: Life) -> VReg {
        let added = self.homes.lives.add_temporary(life);
        VReg(self.keep(added))
    }

    /// Lists the operands that `inst` reads. It has `results` others before them.
    #[inline]
    fn add_inputs(&mut self, inst: &MachineInst<'_>, results: usize, dying: u32) -> Result {
        let mut uses = inst
            .operands()
            .enumerate()
            .skip(results)
            .map(|(index, operand)| Input::Register {
                vreg: operand.vreg(),
                dies: dying >> index & 1 != 0,
            });
        // The base of an address is the last use of an instruction, and the first on the stack.
        if let Form::Access(_) = Encoding::of(inst.header).form {
            let address = inst.address();
            let base = match address.base.and_then(|_| uses.next_back()) {
                Some(base) => base,
                None if address.anchor.is_in_frame() => Input::FrameBase,
                None => Input::Zero,
            };
            self.inputs.push(base)?;
        }
        uses.try_for_each(|input| self.inputs.push(input))
    }

    /// The first `count` inputs are the arguments.
    #[inline(never)]
    fn write_call(&mut self, inst: &MachineInst<'_>, count: usize) -> Result {
        let class_of = |vreg: VReg| self.homes.lives[vreg].class();
        let arguments = self.inputs[..count].iter().filter_map(|input| input.vreg());
        self.body.call(inst, arguments.map(class_of), class_of)
    }

    /// A temporary that has its slot already is one part of a value. Other temporaries stand for
    /// the same part, so it cannot stay pending.
    #[inline]
    fn define(&mut self, results: &[u32], start: Start) -> Result {
        if let &[result] = results
            && let vreg = Operand(result).vreg()
            && !(self.homes.lives.is_temporary(vreg) && self.homes.slot(vreg).is_some())
        {
            return self.leave_pending(vreg, start);
        }
        results
            .iter()
            .rev()
            .try_for_each(|&result| self.set(Operand(result).vreg()))
    }
}

impl Machine for StackMachine<'_, '_, '_> {
    #[inline]
    fn lives(&self) -> &Lives<'_> {
        &self.homes.lives
    }

    #[cold]
    fn fail(&mut self, fault: Fault) {
        self.failure = self.failure.and(Err(fault));
    }

    #[inline]
    fn failure(&self) -> Result {
        self.failure
    }

    #[inline]
    fn advance(&mut self, position: u32) {
        self.now = position;
        self.through = position;
        self.area_taken = 0;
        if self.homes.lives.has_temporaries() && self.failure.is_ok() {
            self.drop_temporaries();
            self.homes.lives.forget_temporaries();
        }
    }

    fn extend_to(&mut self, last: u32) {
        self.through = last;
    }

    #[inline]
    fn temporary(&mut self, class: RegClass) -> VReg {
        self.add_temporary(Life::new(self.through, class, Home::None))
    }

    fn part(&mut self, value: Value, index: u32) -> VReg {
        let whole = self.homes.lives[VReg(value.0)];
        let mut life = Life::new(self.through, whole.class(), Home::Memory);
        life.set_slot(whole.slot().map(|slot| slot + index));
        self.add_temporary(life)
    }

    fn temporary_area(&mut self, size: u32, alignment: u32) -> u32 {
        let taken = self.demand.take_area(&mut self.area_taken, size, alignment);
        self.keep(taken)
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
        if self.failure.is_ok() {
            self.failure = self.write(header, operands, immediates, dying);
        }
    }

    /// Such an instruction has no code. It only names the operand of the branch.
    fn terminator(&mut self, header: Header, operands: &mut [u32], immediates: &[u32], dying: u32) {
        let inst = MachineInst::new(header, operands, immediates);
        self.failure = self.failure.and_then(|()| {
            self.add_inputs(&inst, 0, dying)?;
            self.exit_operand = self.inputs.pop();
            self.body.instruction(&inst, registers::I32)
        });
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

impl StackMachine<'_, '_, '_> {
    #[inline]
    fn write(
        &mut self,
        header: Header,
        operands: &[u32],
        immediates: &[u32],
        dying: u32,
    ) -> Result {
        if header.has(Header::REMATERIALIZABLE) && self.homes.lives.is_deferrable(operands) {
            return self.homes.lives.defer(header, operands, immediates);
        }
        let inst = MachineInst::new(header, operands, immediates);
        let results = inst
            .operands()
            .take_while(|operand| !operand.is_use())
            .count();
        let result = inst.operands().next().filter(|_| results > 0);
        let is_entry = header.opcode() == Header::ENTRY.opcode();
        if is_entry && result.is_none_or(|result| result.role() != Role::Tied) {
            return inst
                .operands()
                .try_for_each(|param| self.receive(param.vreg()));
        }
        if header.opcode() == rules::RESULT_CLASSES.opcode() {
            return Ok(());
        }
        let arguments = self.inputs.len();
        self.add_inputs(&inst, results, dying)?;
        if header.opcode() == rules::ARGUMENTS.opcode() {
            return Ok(());
        }

        let is_call = Encoding::of(header).is_call();
        let first = if is_call { 0 } else { arguments };
        let start = self.gather(first)?;
        self.demand.needs.makes_calls |= header.has(Header::CALLS);
        if is_call {
            self.write_call(&inst, arguments)?;
        } else if !is_entry {
            let class = result.map_or(registers::I32, |result| {
                self.homes.lives[result.vreg()].class()
            });
            self.body.instruction(&inst, class)?;
        }
        self.inputs.truncate(first);
        self.define(&operands[..results], start)
    }
}

/// A selector that drives this machine.
pub type WasmSelector<'c, 'm, 'f, 'o, 's> = Selector<'c, 'm, StackMachine<'f, 'o, 's>>;
