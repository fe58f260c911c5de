//! The least firmware that holds the compiler: both tiers, or with the `baseline` feature the
//! baseline tier and the installer. It has no allocator, so linking it proves that dagling needs
//! none.
//!
//! Rust's compiler cannot see the function, the target's features or the options, so it keeps all
//! that any of them could need.

#![no_std]

use core::hint::black_box;
use core::mem::MaybeUninit;

use dagling_targets::{
    Arena, BaselineTarget, Code, Error, Installer, NativeTarget, Options, Symbol, Target, compile,
    compile_baseline, optimize,
};

/// Compiles an example into `output`.
pub fn compile_example<'o>(
    arena: &mut Arena<'_>,
    target: &(impl Target + BaselineTarget),
    output: &'o mut [u8],
) -> Result<Code<'o>, Error> {
    let mut function = black_box(dagling_examples::sum_of_squares(arena)?);
    let options = black_box(Options::default());
    let target = black_box(target);
    if cfg!(feature = "optimizer") {
        function = optimize(function, target, &options)?;
    }
    if cfg!(feature = "baseline") {
        compile_baseline(function, target, &options, black_box(output))
    } else {
        compile(function, target, &options, black_box(output))
    }
}

/// Returns the size of the example's code.
pub fn compile_only(target: &(impl Target + BaselineTarget)) -> Result<usize, Error> {
    let mut memory = [MaybeUninit::uninit(); 16 << 10];
    let mut output = [0; 256];
    let code = compile_example(&mut Arena::new(&mut memory), target, &mut output)?;
    Ok(code.text().len())
}

/// Returns the size of the example's code. With the `baseline` feature, it is installed too.
pub fn compile_and_install(target: &(impl NativeTarget + BaselineTarget)) -> Result<usize, Error> {
    if !cfg!(feature = "baseline") {
        return compile_only(target);
    }
    let mut memory = [MaybeUninit::uninit(); 16 << 10];
    let mut output = [0; 256];
    let mut arena = Arena::new(&mut memory);
    let code = compile_example(&mut arena, target, &mut output)?;
    install(&code, &mut arena, black_box(target))
}

/// Installs code that was stored, and returns its size.
pub fn load_and_install(target: &impl NativeTarget) -> Result<usize, Error> {
    let target = black_box(target);
    let (code, _) = Code::from_bytes(black_box(&[]), target)?;
    install(
        &code,
        &mut Arena::new(&mut [MaybeUninit::uninit(); 2 << 10]),
        target,
    )
}

fn install(
    code: &Code<'_>,
    arena: &mut Arena<'_>,
    target: &impl NativeTarget,
) -> Result<usize, Error> {
    let mut place = [0; 256];
    let mut installer = Installer::new(arena, target);
    installer.function(const { Symbol::new(0).unwrap() }, code);
    let installed = installer.install(black_box(&mut place), black_box(0), |_| black_box(None))?;
    Ok((installed.code().end - installed.code().start) as usize)
}

/// Defines the entry point of firmware that does `$work` for one target.
#[macro_export]
macro_rules! firmware {
    ($work:ident, $target:ty) => {
        #[cfg(not(target_os = "none"))]
        fn main() -> Result<(), dagling_targets::Error> {
            $crate::$work(&<$target>::default()).map(|bytes| println!("{bytes} bytes of code"))
        }

        #[cfg(target_os = "none")]
        // SAFETY: nothing else in the firmware has this name.
        #[unsafe(no_mangle)]
        extern "C" fn _start() -> ! {
            loop {
                _ = core::hint::black_box($crate::$work(&<$target>::default()));
            }
        }
    };
}

#[cfg(target_os = "none")]
#[panic_handler]
fn halt(_: &core::panic::PanicInfo<'_>) -> ! {
    loop {}
}
