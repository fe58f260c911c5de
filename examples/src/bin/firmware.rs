//! The least firmware that holds the whole compiler. It has no allocator, so linking it proves that dagling needs none.

#![cfg_attr(target_os = "none", no_std, no_main)]

use core::hint::black_box;
use core::mem::MaybeUninit;

use dagling_targets::{Arena, Error, Options, X86, compile};

/// Returns the size of the code. The optimizer cannot see the options, so it keeps both tiers.
fn compile_example() -> Result<usize, Error> {
    let (mut memory, mut output) = ([MaybeUninit::uninit(); 16 << 10], [0; 256]);
    let mut arena = Arena::new(&mut memory);
    let function = black_box(dagling_examples::sum_of_squares(&mut arena)?);
    let options = Options::new(black_box(Default::default()));
    Ok(compile(function, &black_box(X86::default()), &options, black_box(&mut output))?.text().len())
}

#[cfg(not(target_os = "none"))]
fn main() -> Result<(), Error> {
    compile_example().map(|bytes| println!("{bytes} bytes of code"))
}

#[cfg(target_os = "none")]
mod bare_metal {
    // SAFETY: nothing else in the firmware has this name.
    #[unsafe(no_mangle)]
    extern "C" fn _start() -> ! {
        loop {
            _ = core::hint::black_box(super::compile_example());
        }
    }

    #[panic_handler]
    fn halt(_: &core::panic::PanicInfo<'_>) -> ! {
        loop {}
    }
}
