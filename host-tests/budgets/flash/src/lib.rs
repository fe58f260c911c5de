//! The least firmware that holds the whole compiler. It has no allocator, so linking it proves that
//! dagling needs none.

#![no_std]

use core::hint::black_box;
use core::mem::MaybeUninit;

use dagling_targets::{Arena, Error, Options, Target, compile};

/// The optimizer cannot see the function, the target's features or the options, so it keeps all of
/// both tiers.
pub fn compile_example(target: &dyn Target) -> Result<usize, Error> {
    let mut memory = [MaybeUninit::uninit(); 16 << 10];
    let mut output = [0; 256];
    let mut arena = Arena::new(&mut memory);
    let function = black_box(dagling_examples::sum_of_squares(&mut arena)?);
    let options = black_box(Options::default());
    Ok(compile(
        function,
        black_box(target),
        &options,
        black_box(&mut output),
    )?
    .text()
    .len())
}

/// Defines the entry point of firmware for one target.
#[macro_export]
macro_rules! firmware {
    ($target:ty) => {
        #[cfg(not(target_os = "none"))]
        fn main() -> Result<(), dagling_targets::Error> {
            $crate::compile_example(&<$target>::default())
                .map(|bytes| println!("{bytes} bytes of code"))
        }

        #[cfg(target_os = "none")]
        // SAFETY: nothing else in the firmware has this name.
        #[unsafe(no_mangle)]
        extern "C" fn _start() -> ! {
            loop {
                _ = core::hint::black_box($crate::compile_example(&<$target>::default()));
            }
        }
    };
}

#[cfg(target_os = "none")]
#[panic_handler]
fn halt(_: &core::panic::PanicInfo<'_>) -> ! {
    loop {}
}
