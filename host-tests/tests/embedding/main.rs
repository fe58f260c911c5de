//! What firmware relies on: installing code, and bounds on memory and time.

mod bounds;
mod defaults;
mod expansion;
mod hosted;
mod panic;
mod ranges;
mod replacing;
mod running;
mod runtime;
mod stored;

use dagling_targets::{
    Arena, Builder, Installer, NativeTarget, Options, Param, Signature, Symbol, compile,
};

const UNARY: Signature<'static> = Signature::new(&[Param::I64], &[Param::I64]);

fn symbols<const N: usize>() -> [Symbol; N] {
    // Large and scattered numbers must cost no more than small ones.
    std::array::from_fn(|index| Symbol::new(index as u32 * 1_000_003).unwrap())
}

/// Compiles functions for an installer.
struct Compiler<'t> {
    target: &'t dyn NativeTarget,
    options: Options<'t>,
}

impl Compiler<'_> {
    /// Defines a function of [`UNARY`], and returns the size of its frame. Its buffers are gone
    /// when this returns.
    fn define(
        &self,
        installer: &mut Installer<'_>,
        symbol: Symbol,
        body: impl FnOnce(&mut Builder<'_>),
    ) -> u32 {
        let mut memory = Box::new_uninit_slice(32 << 10);
        let mut output = [0; 2 << 10];
        let mut arena = Arena::new(&mut memory);
        let mut b = Builder::new(&mut arena, &UNARY);
        body(&mut b);
        let code = compile(b.finish().unwrap(), self.target, &self.options, &mut output).unwrap();
        installer.function(symbol, &code);
        code.frame_size()
    }
}

fn with_installer<T>(target: &dyn NativeTarget, work: impl FnOnce(Installer<'_>) -> T) -> T {
    work(Installer::new(
        &mut Arena::new(&mut Box::new_uninit_slice(8 << 10)),
        target,
    ))
}

/// The body of a function that passes its parameter to `callee`.
fn calling(callee: Symbol) -> impl Fn(&mut Builder<'_>) {
    move |b| {
        let callee = b.symbol(callee, 0);
        let x = b.param(0);
        let result = b.call(callee, &UNARY, &[x]);
        b.ret(&[result]);
    }
}
