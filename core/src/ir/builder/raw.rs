//! The builder's operations on registers that the caller names.

use super::Builder;
use crate::arena::Span;
use crate::ensure;
use crate::error::Result;
use crate::ir::raw::{RawInstruction, Register};
use crate::ir::{Inst, Opcode, Type, Value};

impl Builder<'_> {
    /// The pointer that `register` holds now. The target's profile must
    /// [reserve](crate::Profile::reserving) it.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn read_pinned(&mut self, register: Register) -> Value {
        self.attempt(Value::NONE, |builder| {
            builder.pseudo(Opcode::ReadPinned, Type::PTR, &[], register.index()?.into())
        })
    }

    /// Puts `pointer` in `register`, where it stays after the function returns. A function that the
    /// host calls must therefore put back what the host had there.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn write_pinned(&mut self, register: Register, pointer: Value) {
        self.attempt(Value::NONE, |builder| {
            ensure!(
                builder.type_of(pointer) == Type::PTR,
                Invalid,
                "a pinned register is given something other than a pointer"
            );
            let index = register.index()?.into();
            builder.pseudo(Opcode::WritePinned, Type::VOID, &[pointer], index)
        });
    }

    /// Runs `instruction` on `arguments`, and returns its first result. [`result`](Self::result)
    /// gives the others. It is never removed, and keeps its place among calls, traps, volatile
    /// accesses and other raw instructions.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn raw(&mut self, instruction: &RawInstruction<'_>, arguments: &[Value]) -> Value {
        self.attempt(Value::NONE, |builder| {
            let span = builder.function.add_raw_record(instruction)?;
            builder.append_raw(span, arguments)
        })
    }

    /// Runs `statement` on `arguments`, as [`raw`](Self::raw) does an instruction. Unstable.
    #[cfg(feature = "extensions")]
    #[doc(hidden)]
    pub fn statement(
        &mut self,
        statement: &crate::ir::statement::Statement<'_>,
        arguments: &[Value],
    ) -> Value {
        let extensions = &mut self.function.attributes.extensions;
        extensions.has_statement = true;
        extensions.has_wide_statement |= statement.is_wide();
        self.attempt(Value::NONE, |builder| {
            let span = builder.function.add_statement_record(statement)?;
            builder.append_raw(span, arguments)
        })
    }

    /// What the stack pointer was at the call of the function. Unstable.
    #[cfg(feature = "extensions")]
    #[doc(hidden)]
    pub fn frame_top(&mut self) -> Value {
        self.attempt(Value::NONE, |builder| {
            builder.pseudo(Opcode::FrameTop, Type::PTR, &[], 0)
        })
    }

    /// Appends the raw instruction whose record is at `span`.
    fn append_raw(&mut self, span: Span, arguments: &[Value]) -> Result<Value> {
        let record = self
            .function
            .raw_record(&Inst::nullary(Opcode::Raw, Type::VOID, span.0));
        ensure!(
            record.inputs().count() == arguments.len(),
            Invalid,
            "a raw instruction has not one argument for each input"
        );
        let given = || arguments.iter().map(|&argument| self.type_of(argument));
        let types = || record.outputs().map(|(_, ty)| ty).chain(given());
        ensure!(
            types().all(|ty| ty != Type::VOID && !ty.is_reference()),
            Invalid,
            "a raw instruction has an operand without bits"
        );
        let ty = record.outputs().next().map_or(Type::VOID, |(_, ty)| ty);
        self.pseudo(Opcode::Raw, ty, arguments, span.0)
    }

    /// Appends one of the operations whose types the caller has checked.
    pub(super) fn pseudo(
        &mut self,
        opcode: Opcode,
        ty: Type,
        operands: &[Value],
        detail: u32,
    ) -> Result<Value> {
        let inst = self.function.make_inst(opcode, ty, operands, detail)?;
        self.append(inst)
    }
}
