//! A build without vector registers refuses to put vectors where the ABI does not.

#![cfg(all(feature = "x86", feature = "aarch64", not(feature = "simd")))]

use std::mem::MaybeUninit;

use dagling_targets::{AArch64, Access, Arena, Builder, Level, Options, Param, Signature, Target, Type, X86, compile};

#[test]
fn returning_a_vector_is_an_error() {
    let vector = Type::I32.with_lanes(4);
    for target in [&X86::default() as &dyn Target, &AArch64::default()] {
        for level in [Level::Fast, Level::Optimized] {
            let (mut memory, mut output) = ([MaybeUninit::uninit(); 16 << 10], [0; 256]);
            let mut arena = Arena::new(&mut memory);
            let mut b = Builder::new(&mut arena, &Signature::new(&[Param::PTR], &[Param::new(vector)]));
            let address = b.param(0);
            let value = b.load(vector, address, Access::aligned(16));
            b.ret(&[value]);
            let error = compile(b.finish().unwrap(), target, &Options::new(level), &mut output).err();
            assert_eq!(error.map(|error| error.message()), Some("vector results need the `simd` feature"));
        }
    }
}
