//! `invoke`, `landingpad` and `resume`, and the numbers of the types that a function catches.

use alloc::vec::Vec;

use super::body::Body;
use super::locals::Local;
use crate::globals::GlobalId;
use crate::handlers::{Clause, Personality, TypeInfo};
use crate::mnemonics::ExceptionMnemonic;
use dagling_core::error::Result;
use dagling_core::ir::{Opcode, TailCall, Type, Value};
use dagling_core::{ensure, fault};

impl Body<'_, '_, '_> {
    /// Reads the rest of the instruction whose mnemonic was at `at`.
    #[inline(never)]
    pub fn exception_instruction(
        &mut self,
        mnemonic: ExceptionMnemonic,
        at: usize,
    ) -> Result<Option<Local>> {
        match mnemonic {
            ExceptionMnemonic::Invoke => self.invoke(),
            ExceptionMnemonic::LandingPad => self.landing_pad(at).map(Some),
            ExceptionMnemonic::Resume => self.terminate(Self::resume),
            ExceptionMnemonic::CatchSwitch => self.catch_switch(at).map(Some),
            ExceptionMnemonic::CatchPad => self.catch_pad(at).map(Some),
            ExceptionMnemonic::CatchReturn => self.terminate(Self::catch_return),
            ExceptionMnemonic::CleanupPad => self.cleanup_pad(at).map(Some),
            ExceptionMnemonic::CleanupReturn => self.terminate(Self::cleanup_return),
        }
    }

    /// Reads a call from its callee on, if that is an intrinsic for exceptions. Returns where its
    /// results start in `tables.values`.
    #[inline]
    pub fn eat_exception_intrinsic(&mut self) -> Result<Option<usize>> {
        if self.text.rest().starts_with(b"@llvm.wasm.") {
            return self.eat_funclet_intrinsic();
        }
        if !self.text.rest().starts_with(b"@llvm.eh.typeid.for") {
            return Ok(None);
        }
        self.text.name()?;
        self.arguments(TailCall::Never)?;
        self.call_attributes(true)?;
        let &[type_info] = &self.tables.values[..] else {
            return Err(fault!(
                Invalid,
                "an intrinsic has other arguments than it takes"
            ));
        };
        let number = self.type_number(type_info)?;
        let selector = self.word_constant(Type::I32, number.into());
        self.tables.values.push(selector);
        Ok(Some(1))
    }

    fn invoke(&mut self) -> Result<Option<Local>> {
        self.tables.is_invoking = true;
        let result = self.call(TailCall::Never)?;
        self.tables.is_invoking = false;
        ensure!(self.text.eat_word(b"to"), Invalid, "expected `to`");
        let normal = self.label()?;
        ensure!(self.text.eat_word(b"unwind"), Invalid, "expected `unwind`");
        let pad = self.label()?;
        self.builder.end_with_invoke(normal, pad);
        self.block = None;
        Ok(result)
    }

    fn landing_pad(&mut self, at: usize) -> Result<Local> {
        let routine = match self.personality()? {
            Some((_, Personality::Foreign)) => {
                let fault = fault!(
                    Unsupported,
                    "a personality for `setjmp` or for Windows is not supported"
                );
                return self.text.blame(at, fault);
            }
            Some((_, Personality::WebAssembly)) => {
                let fault = fault!(
                    Unsupported,
                    "WebAssembly's personality needs funclets, not `landingpad`"
                );
                return self.text.blame(at, fault);
            }
            Some((routine, _)) => routine,
            None => {
                let fault = fault!(Invalid, "a function with a landing pad has no personality");
                return self.text.blame(at, fault);
            }
        };
        self.tables.handlers.personality = Some(routine);
        let ty = self.ty()?;
        let exception = self.builder.landing_pad();
        let is_cleanup = self.text.eat_word(b"cleanup");
        let mut clauses = Vec::new();
        while let Some(clause) = self.clause()? {
            clauses.push(clause);
        }
        clauses.extend(is_cleanup.then_some(Clause::Cleanup));
        let pad = self.block.map(|block| (block, clauses));
        self.tables.handlers.pads.extend(pad);

        self.tables.values.clear();
        self.tables
            .values
            .extend([exception.pointer, exception.selector]);
        self.check_results(ty, 0).or_else(|_| {
            let fault = fault!(Unsupported, "a landing pad is not of `{ ptr, i32 }`");
            self.text.blame(at, fault)
        })?;
        Ok(self.gather(ty, 0))
    }

    fn clause(&mut self) -> Result<Option<Clause>> {
        if self.text.eat_word(b"catch") {
            let (_, type_info) = self.typed_operand()?;
            return Ok(Some(Clause::Catch(self.type_number(type_info)?)));
        }
        if !self.text.eat_word(b"filter") {
            return Ok(None);
        }
        let ty = self.ty()?;
        self.tables.values.clear();
        self.push_operand(ty)?;
        let numbers = (0..self.tables.values.len())
            .map(|position| self.type_number(self.tables.values[position]));
        Ok(Some(Clause::Filter(numbers.collect::<Result<_>>()?)))
    }

    /// The number of the type that `value` stands for, which gets one if it has none yet.
    pub(super) fn type_number(&mut self, value: Value) -> Result<u32> {
        let inst = self.builder.function().inst(value);
        let type_info: TypeInfo = match (inst.opcode(), inst.bits()) {
            (Opcode::Global, 0) => Some(GlobalId(inst.symbol().index())),
            (Opcode::Const, 0) => None,
            _ => {
                return Err(fault!(
                    Unsupported,
                    "the type of an exception is neither a global nor null"
                ));
            }
        };
        let types = &mut self.tables.handlers.types;
        let numbers = &mut self.tables.type_numbers;
        Ok(*numbers.get_or_insert_with(type_info, || {
            types.push(type_info);
            types.len() as u32
        }))
    }

    fn resume(&mut self) -> Result {
        let ty = self.ty()?;
        self.push_operand(ty)?;
        let is_cxx = matches!(self.personality()?, Some((_, Personality::Cxx)));
        match self.tables.values[..] {
            _ if is_cxx && self.module.arm_variant.is_some() => self.builder.end_cleanup(),
            [exception, _] => self.builder.resume(exception),
            _ => return Err(fault!(Unsupported, "a `resume` is not of `{ ptr, i32 }`")),
        }
        Ok(())
    }
}
