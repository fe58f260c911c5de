//! The intrinsics that reach past their own function: trampolines, the compiler's own `setjmp` and
//! `longjmp`, and what an unwinder is written with.

use super::body::Body;
use super::hooks::Nonlocal;
use crate::types::Ty;
use dagling_core::error::Result;
use dagling_core::ir::{Convention, Param, Purpose, Signature, TailCall, Type, Value};
use dagling_core::{ensure, fault};

#[derive(Clone, Copy)]
pub enum Request {
    Hooked(Nonlocal),
    AdjustTrampoline,
    FrameTop,
    SaveRegisters,
    ReturnToHandler,
}

const NAMES: [(&[u8], Request); 7] = [
    (
        b"init.trampoline(",
        Request::Hooked(Nonlocal::InitTrampoline),
    ),
    (b"adjust.trampoline(", Request::AdjustTrampoline),
    (b"eh.sjlj.setjmp(", Request::Hooked(Nonlocal::SetJump)),
    (b"eh.sjlj.longjmp(", Request::Hooked(Nonlocal::LongJump)),
    (b"eh.unwind.init(", Request::SaveRegisters),
    (b"eh.dwarf.cfa(", Request::FrameTop),
    (b"eh.return.", Request::ReturnToHandler),
];

impl Body<'_, '_, '_> {
    /// What the callee that comes next asks for, if it is one of these.
    #[inline]
    pub fn nonlocal_intrinsic(&self) -> Option<Request> {
        let name = self.text.rest().strip_prefix(b"@llvm.")?;
        NAMES
            .iter()
            .find(|(known, _)| name.starts_with(known))
            .map(|&(_, request)| request)
    }

    /// Reads the call. Returns where its result starts in `tables.values`.
    #[inline(never)]
    pub fn nonlocal(&mut self, request: Request, result: Ty) -> Result<usize> {
        let at = self.text.at;
        self.text.name()?;
        self.arguments(TailCall::Never)?;
        self.call_attributes(true)?;
        let first_result = self.tables.values.len();
        self.build_nonlocal(request)
            .map(|value| self.tables.values.extend(value))
            .and_then(|()| self.check_results(result, first_result))
            .or_else(|fault| self.text.blame(at, fault))?;
        Ok(first_result)
    }

    fn build_nonlocal(&mut self, request: Request) -> Result<Option<Value>> {
        let hooks = self.hooks.as_mut();
        let hooks = hooks.ok_or(fault!(
            Unsupported,
            "this intrinsic is supported only when compiling for an ELF target"
        ))?;
        Ok(match (request, &self.tables.values[..]) {
            (Request::Hooked(request), arguments) => {
                hooks.nonlocal(&mut self.builder, request, arguments)?
            }
            (Request::SaveRegisters, []) => {
                self.builder.attributes().extensions.saves_all = true;
                None
            }
            (Request::AdjustTrampoline, &[trampoline]) => Some(trampoline),
            (Request::FrameTop, &[offset]) => {
                let top = self.builder.frame_top();
                Some(self.add_scaled(top, offset, 1))
            }
            (Request::ReturnToHandler, &[offset, handler]) => {
                self.return_to_handler(offset, handler).map(|()| None)?
            }
            _ => {
                return Err(fault!(
                    Invalid,
                    "an intrinsic has other arguments than it takes"
                ));
            }
        })
    }

    /// What follows it in the text is never reached.
    fn return_to_handler(&mut self, offset: Value, handler: Value) -> Result {
        let ty = self.builder.type_of(offset);
        ensure!(
            ty == self.word_type(Type::PTR),
            Invalid,
            "an offset is not as wide as a pointer"
        );
        self.builder.attributes().extensions.returns_to_handler = true;
        let results = self.builder.function().signature().results.to_vec();
        let params = [Param::new(ty).with_purpose(Purpose::StaticChain)];
        let signature = Signature::new(&params, &results).with_convention(Convention::Handler);
        let first = self
            .builder
            .tail_call(handler, &signature, &[offset], TailCall::Required);
        let values: alloc::vec::Vec<_> = (0..results.len())
            .map(|position| self.builder.result(first, position))
            .collect();
        self.builder.ret(&values);
        let rest = self.builder.block();
        self.continue_in(rest);
        Ok(())
    }
}
