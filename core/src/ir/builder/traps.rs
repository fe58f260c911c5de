//! The builder's operations that trap with a code, and the call that catches such a trap.

use super::Builder;
use crate::ensure;
use crate::ir::traps::{Caught, TrapCode, TrapExit};
use crate::ir::{Access, IntCondition, Opcode, Signature, Type, Value};

impl Builder<'_> {
    /// Ends the block by trapping with `code`.
    ///
    /// A trap leaves through the function's [`trap_exit`](crate::Attributes::trap_exit). Without
    /// one it executes the target's trap instruction, whose address
    /// [`Code::trap_at`](crate::Code::trap_at) maps to the code.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn trap_with(&mut self, code: TrapCode) {
        let always = self.int(Type::I1, 1);
        self.trap_if(always, code);
        self.unreachable();
    }

    /// [Traps](Self::trap_with) with `code` if `condition` holds, and else goes on in the same
    /// block. All traps with one code share their instructions, which lie out of line.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn trap_if(&mut self, condition: Value, code: TrapCode) {
        self.attempt(Value::NONE, |builder| {
            ensure!(
                builder.type_of(condition) == Type::I1,
                Invalid,
                "a trap's condition is not an `i1`"
            );
            builder.pseudo(Opcode::TrapIf, Type::VOID, &[condition], code.get())
        });
    }

    /// A volatile load. If it faults, [`Code::trap_at`](crate::Code::trap_at) maps the address of
    /// the faulting instruction to `code`.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn trapping_load(
        &mut self,
        ty: Type,
        address: Value,
        access: Access,
        code: TrapCode,
    ) -> Value {
        self.faults_as(code.get());
        let value = self.instruction(Opcode::Load, ty, &[address], access.volatile().0);
        self.faults_as(0);
        value
    }

    /// A volatile store, whose fault maps to `code` as that of a
    /// [`trapping_load`](Self::trapping_load) does.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn trapping_store(&mut self, address: Value, value: Value, access: Access, code: TrapCode) {
        self.faults_as(code.get());
        self.instruction(
            Opcode::Store,
            Type::VOID,
            &[address, value],
            access.volatile().0,
        );
        self.faults_as(0);
    }

    #[cfg_attr(debug_assertions, track_caller)]
    fn faults_as(&mut self, number: u32) {
        self.attempt(Value::NONE, |builder| {
            builder.pseudo(Opcode::FaultsAs, Type::VOID, &[], number)
        });
    }

    /// `UDiv`, `SDiv`, `URem` or `SRem` of scalars, which [traps](Self::trap_with) with `code` if
    /// the divisor is zero or the quotient that it gives overflows. The remainder by -1 is zero.
    ///
    /// Most processors do not fault on these, so the checks are instructions on every target.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn trapping_division(
        &mut self,
        opcode: Opcode,
        dividend: Value,
        mut divisor: Value,
        code: TrapCode,
    ) -> Value {
        use Opcode::*;
        let ty = self.type_of(divisor);
        self.attempt((), |_| {
            ensure!(
                matches!(opcode, UDiv | SDiv | URem | SRem) && ty.is_scalar_int(),
                Invalid,
                "the operation is no division of scalar integers"
            );
            Ok(())
        });
        let zero = self.int(ty, 0);
        let is_zero = self.icmp(IntCondition::Eq, divisor, zero);
        self.trap_if(is_zero, code);
        if opcode.is_signed() {
            let minus_one = self.int(ty, -1);
            let negates = self.icmp(IntCondition::Eq, divisor, minus_one);
            let one = self.int(ty, 1);
            if opcode == SRem {
                divisor = self.select(negates, one, divisor);
            } else {
                let top = self.int(ty, i64::from(ty.bits()) - 1);
                let least = self.apply(Shl, &[one, top]);
                let is_least = self.icmp(IntCondition::Eq, dividend, least);
                let overflows = self.apply(And, &[negates, is_least]);
                self.trap_if(overflows, code);
            }
        }
        self.apply(opcode, &[dividend, divisor])
    }

    /// A [`call`](Self::call) that also ends if a trap leaves through the [`TrapExit`] at `exit`,
    /// from any depth of calls. Such calls may nest.
    ///
    /// The function saves every callee-saved register, so its own caller finds them unchanged either
    /// way. Pinned registers stay as the trap left them.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn call_catching(
        &mut self,
        exit: Value,
        callee: Value,
        signature: &Signature<'_>,
        arguments: &[Value],
    ) -> Caught {
        // What the exit held leads to an outer call, which must find it again.
        let offsets = [
            TrapExit::RESUME,
            TrapExit::STACK_POINTER,
            TrapExit::FRAME_POINTER,
            TrapExit::BASE_POINTER,
        ];
        let access = Access::aligned(8).volatile().0;
        let outer = offsets.map(|offset| {
            let field = self.offset(exit, offset.into());
            self.instruction(Opcode::Load, Type::PTR, &[field], access)
        });
        let no_trap = self.int(Type::I32, 0);
        self.attempt(Value::NONE, |builder| {
            builder.pseudo(Opcode::BeginCatch, Type::VOID, &[exit], 0)
        });
        let result = self.call(callee, signature, arguments);
        let code = self.attempt(Value::NONE, |builder| {
            builder.pseudo(Opcode::EndCatch, Type::I32, &[exit, no_trap], 0)
        });
        for (offset, value) in offsets.into_iter().zip(outer) {
            let field = self.offset(exit, offset.into());
            self.instruction(Opcode::Store, Type::VOID, &[field, value], access);
        }
        Caught { code, result }
    }
}
