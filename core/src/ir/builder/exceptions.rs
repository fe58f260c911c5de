//! The builder's calls that unwind, and their landing pads.

use super::Builder;
use crate::ensure;
use crate::ir::exceptions::Pads;
use crate::ir::runtime::Runtime;
use crate::ir::{
    Block, Exception, Inst, Opcode, Param, Signature, Symbol, TailCall, Type, Unwinding, Value,
};

impl Builder<'_> {
    /// Ends the block with a [`call`](Self::call), and returns its first result. If the call returns,
    /// control goes to `normal`, and only that edge has the results. If it unwinds, control goes to
    /// `pad`, which must start with a [`landing_pad`](Self::landing_pad).
    ///
    /// The code gets [unwind rows](crate::Code::unwind_rows), and tells in
    /// [`call_sites`](crate::Code::call_sites) where an unwinder is to resume it. The call's
    /// convention may not preserve more registers than C's, or pop its arguments.
    /// [`Size`](crate::Size) does not bound the memory for a function with such calls.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn invoke(
        &mut self,
        callee: Value,
        signature: &Signature<'_>,
        arguments: &[Value],
        normal: Block,
        pad: Block,
    ) -> Value {
        let call = self.call(callee, signature, arguments);
        self.end_with_invoke(normal, pad);
        call
    }

    /// Makes an [`invoke`](Self::invoke) of the call that was appended last. Unstable.
    #[doc(hidden)]
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn end_with_invoke(&mut self, normal: Block, pad: Block) {
        self.attempt((), |builder| {
            let last = builder.last_in_block()?;
            let function = &mut builder.function;
            let inst = function.inst(last);
            ensure!(
                inst.opcode() == Opcode::Call && function.call_site(&inst).tail == TailCall::Never,
                Unsupported,
                "only the call of a function can unwind to a landing pad"
            );
            // Other calls may share the site.
            let mut site = *function.call_site(&inst);
            site.is_invoked = true;
            let own = function.calls.push(site)?;
            function.insts[last.index()].set_detail(own);
            let invoke = builder.append(Inst::invoke(Unwinding {
                normal,
                landing: pad,
                pad,
            }))?;
            builder.note_landing_pads(invoke)
        });
    }

    /// Makes a landing pad of the current block, which may have phis but no instruction yet. Only
    /// calls that unwind may lead there, and any number of them.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn landing_pad(&mut self) -> Exception {
        let pointer = self.attempt(Value::NONE, |builder| {
            ensure!(
                builder.last_in_block()? == Value::NONE,
                Invalid,
                "a landing pad is not the first instruction of its block"
            );
            let pad = builder.pseudo(Opcode::LandingPad, Type::PTR, &[], 0)?;
            builder.note_landing_pads(pad).map(|()| pad)
        });
        Exception {
            pointer,
            selector: self.result(pointer, 1),
        }
    }

    /// What WebAssembly has in place of a [`landing_pad`](Self::landing_pad), in all of a function.
    /// The result serves only for calls of [`Runtime::CATCH`] and [`Runtime::RETHROW`]. Unstable.
    #[doc(hidden)]
    pub fn funclet_pad(&mut self) -> Value {
        self.function.pads = Pads::Funclets;
        self.landing_pad().pointer
    }

    /// Ends the block by going on with the unwinding that has brought the pointer `exception` to a
    /// landing pad. This calls the [`Runtime`] routine `_Unwind_Resume`.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn resume(&mut self, exception: Value) {
        self.resume_by(Runtime::RESUME, &[Param::PTR], &[exception]);
    }

    /// What C++ has in place of [`resume`](Self::resume) in Arm's exception handling ABI. Unstable.
    #[doc(hidden)]
    pub fn end_cleanup(&mut self) {
        self.resume_by(Runtime::END_CLEANUP, &[], &[]);
    }

    #[cfg_attr(debug_assertions, track_caller)]
    fn resume_by(&mut self, routine: Runtime, params: &[Param], arguments: &[Value]) {
        let callee = Value::inline_symbol(Symbol::of_runtime(routine));
        let call = self.call(callee, &Signature::new(params, &[]), arguments);
        self.mark_as_throwing(call);
        self.unreachable();
    }

    /// The last instruction of the current block, without its later results; none if it is empty.
    fn last_in_block(&self) -> crate::error::Result<Value> {
        let function = &self.function;
        let start = function.block(self.open_block()?).start;
        let mut values = (start..function.value_count() as u32).map(Value);
        let last = values.rfind(|&value| {
            let inst = function.inst(value);
            !inst.is_floating() && inst.opcode() != Opcode::Result
        });
        Ok(last.unwrap_or(Value::NONE))
    }

    /// Has the verifier run, for the sake of `instruction`.
    fn note_landing_pads(&mut self, instruction: Value) -> crate::error::Result {
        self.function.pads = self.function.pads.max(Pads::Landing);
        self.doubts.add(instruction)
    }
}
