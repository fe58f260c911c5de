//! Refuses exception handling, in a build without the `exceptions` feature.

use super::body::Body;
use super::locals::Local;
use crate::mnemonics::ExceptionMnemonic;
use crate::types::Ty;
use dagling_core::error::Result;
use dagling_core::fault;
use dagling_core::ir::Value;

impl Body<'_, '_, '_> {
    /// Such an intrinsic is then unknown.
    pub fn eat_exception_intrinsic(&mut self) -> Result<Option<usize>> {
        Ok(None)
    }

    /// Such a bundle is then refused.
    pub fn eat_funclet_bundle(&mut self) -> Result<bool> {
        Ok(false)
    }

    /// WebAssembly then refuses the call.
    pub fn set_jump(&mut self, _callee: Value, _result: Ty, _at: usize) -> Result<bool> {
        Ok(false)
    }

    pub fn exception_instruction(
        &mut self,
        mnemonic: ExceptionMnemonic,
        at: usize,
    ) -> Result<Option<Local>> {
        let ExceptionMnemonic::Resume = mnemonic else {
            let fault = fault!(
                Unsupported,
                "exception handling needs the feature `exceptions`"
            );
            return self.text.blame(at, fault);
        };
        // rustc leaves these in dead blocks even with `panic=abort`.
        let ty = self.ty()?;
        self.push_operand(ty)?;
        self.builder.trap();
        self.builder.unreachable();
        self.terminate(|_| Ok(()))
    }
}
