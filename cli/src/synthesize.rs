//! Builds and compiles the small functions that the command adds to a program, such as adapters.

use anyhow::Result;
use dagling_targets::{Arena, Builder, Code, Options, Signature, Target};

/// The arena and the output each get this much, and `BYTES_FOR_VALUE` for each value that is
/// passed.
const LEAST_BYTES: usize = 1 << 16;
const BYTES_FOR_VALUE: usize = 1 << 10;

pub struct Synthesizer<'t> {
    pub target: &'t dyn Target,
    pub options: Options<'static>,
}

impl Synthesizer<'_> {
    /// Compiles the function that `fill` builds, which passes about `values` values, and returns
    /// what `keep` takes from its code.
    pub fn compile<R>(
        &self,
        signature: &Signature<'_>,
        values: usize,
        fill: impl FnOnce(&mut Builder<'_>),
        keep: impl FnOnce(&Code<'_>) -> R,
    ) -> Result<R> {
        let bytes = LEAST_BYTES + BYTES_FOR_VALUE * values;
        let mut memory = Box::new_uninit_slice(bytes);
        let mut output = vec![0; bytes];
        let mut arena = Arena::new(&mut memory);
        let mut builder = Builder::new(&mut arena, signature);
        fill(&mut builder);
        Ok(keep(&dagling_targets::compile(
            builder.finish()?,
            self.target,
            &self.options,
            &mut output,
        )?))
    }
}
