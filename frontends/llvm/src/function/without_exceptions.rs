//! Refuses exception handling, in a build without the `exceptions` feature.

use super::body::Body;
use super::locals::Local;
use crate::mnemonics::ExceptionMnemonic;
use dagling_core::error::Result;
use dagling_core::fault;

impl Body<'_, '_, '_> {
    /// Such an intrinsic is then unknown.
    pub fn eat_exception_intrinsic(&mut self) -> Result<Option<usize>> {
        Ok(None)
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
