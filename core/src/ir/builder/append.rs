//! How the builder checks an instruction and adds it to the current block.
//!
//! Every instruction passes through here, so this decides how long building takes. With the `speed`
//! feature, the commonest opcodes each get an inlined copy, in which only their own checks are
//! left.

use super::Builder;
use crate::error::{Fault, Result};
use crate::ir::{Block, Effect, Function, Inst, Opcode, Phase, Type, Value, verify};
use crate::support::SPEED;

/// What the builder can tell of a value at once.
#[derive(Clone, Copy)]
pub(in crate::ir) struct Operand {
    /// Void if the value is not of this function.
    pub ty: Type,
    /// It is available in the current block, whatever edges are added later.
    pub is_available: bool,
}

impl Builder<'_> {
    #[cfg_attr(feature = "speed", inline(always))]
    pub(in crate::ir) fn examine(&self, value: Value) -> Operand {
        if let Some(inst) = self.function.insts.get(value.index()) {
            let is_in_no_block =
                || inst.is_floating() && !matches!(inst.opcode(), Opcode::Phi | Opcode::Alias);
            return Operand {
                ty: inst.ty(),
                is_available: (value >= self.first_local) | (value < self.entry_end)
                    || is_in_no_block(),
            };
        }
        match self.variables.type_of_read(value) {
            Some(ty) => Operand {
                ty,
                is_available: !self.variables.is_earlier_read(value),
            },
            None => Operand {
                ty: value.inline_type(),
                is_available: true,
            },
        }
    }

    /// [`instruction`](Self::instruction) for a common opcode that is a constant. `result` gives
    /// its type from that of the first operand.
    #[inline(always)]
    #[cfg_attr(debug_assertions, track_caller)]
    pub(super) fn common<const N: usize>(
        &mut self,
        opcode: Opcode,
        result: impl FnOnce(Type) -> Type,
        operands: [Value; N],
        detail: u32,
    ) -> Value {
        if !SPEED {
            return self.instruction(opcode, result(self.type_of(operands[0])), &operands, detail);
        }
        if self.has_failed() {
            return Value::NONE;
        }
        let first = self.examine(operands[0]);
        let inst = Inst::with_operands(opcode, result(first.ty), &operands, detail);
        let outcome = self.append_short(inst, Some(first), &operands[1..]);
        self.settle(Value::NONE, outcome)
    }

    /// Appends an instruction through the inlined copy for its opcode, if there is one.
    #[inline(always)]
    pub(super) fn append_if_common(
        &mut self,
        opcode: Opcode,
        ty: Type,
        operands: &[Value],
        detail: u32,
    ) -> Option<Result<Value>> {
        macro_rules! copies {
            ($($opcode:ident [$($operand:ident),*],)*) => {
                match (opcode, operands) {
                    $((Opcode::$opcode, &[$($operand),*]) => {
                        let inst = Inst::with_operands(Opcode::$opcode, ty, &[$($operand),*], detail);
                        Some(self.append_short(inst, None, &[$($operand),*]))
                    })*
                    _ => None,
                }
            };
        }
        copies! {
            Load [address],
            Store [address, value],
            PtrAdd [base, index],
            ICmp [left, right],
            Add [left, right],
            And [left, right],
        }
    }

    /// Checks `inst` and adds it to the current block.
    #[inline(never)]
    pub(crate) fn append(&mut self, inst: Inst) -> Result<Value> {
        self.open_block()?;
        if !verify::has_long_list(inst.opcode()) {
            let operands = heapless::Vec::<_, 3>::from_slice(self.function.operands(&inst));
            let operands = operands.map_err(|_| self.refuse(verify::WRONG_TYPES, inst))?;
            return self.append_short(inst, None, &operands);
        }
        let mut is_settled = true;
        let outcome = verify::long_list(&self.function, &inst, &mut |value| {
            let operand = self.examine(value);
            is_settled &= operand.is_available;
            operand.ty
        });
        self.place(inst, outcome, is_settled)
    }

    /// [`append`](Self::append) for a common opcode that is a constant, and holds its operands.
    #[inline(always)]
    pub(super) fn append_with_own_operands(&mut self, inst: Inst) -> Result<Value> {
        match inst.own_operands() {
            Ok(operands) if SPEED => self.append_short(inst, None, operands),
            _ => self.append(inst),
        }
    }

    /// Appends `inst`, which has at most three operands: the `first` if that has been examined, and
    /// the `rest`.
    #[inline(always)]
    fn append_short(
        &mut self,
        inst: Inst,
        first: Option<Operand>,
        rest: &[Value],
    ) -> Result<Value> {
        self.open_block()?;
        let mut types = [first.map_or(Type::VOID, |first| first.ty); 3];
        let mut is_settled = first.is_none_or(|first| first.is_available);
        let examined = usize::from(first.is_some());
        for (ty, &value) in types[examined..].iter_mut().zip(rest) {
            let operand = self.examine(value);
            *ty = operand.ty;
            is_settled &= operand.is_available;
        }
        let outcome = verify::short_list(&self.function, &inst, &types[..examined + rest.len()]);
        self.place(inst, outcome, is_settled)
    }

    /// Adds `inst` to the current block, if it has passed its `check`. Unless it `is_settled`, the
    /// verifier must look at it again.
    #[cfg_attr(feature = "speed", inline(always))]
    fn place(&mut self, inst: Inst, check: Result, is_settled: bool) -> Result<Value> {
        check.map_err(|fault| self.refuse(fault, inst))?;
        if !is_settled {
            self.doubts.add(Value(self.function.value_count() as u32))?;
        }
        let value = self.function.push_with_results(inst)?;
        self.is_empty = inst.opcode().effect() == Effect::Terminator;
        if self.is_empty {
            self.end_block(value);
        }
        Ok(value)
    }

    #[inline(always)]
    fn refuse(&mut self, fault: Fault, inst: Inst) -> Fault {
        self.fail_in(fault, inst.opcode(), inst.ty());
        fault
    }

    #[cold]
    #[inline(never)]
    fn fail_in(&mut self, fault: Fault, opcode: Opcode, ty: Type) {
        self.error = Some(fault.during(Phase::Build).in_operation(opcode, ty));
    }

    fn end_block(&mut self, terminator: Value) {
        let block = core::mem::replace(&mut self.current, Block::NONE);
        let data = &mut self.function.blocks[block.index()];
        data.end = terminator.0;
        data.terminator = terminator;
        if block == Function::ENTRY && self.first_local == Value(0) {
            self.entry_end = terminator;
        }
        self.ended_blocks += 1;
    }
}
