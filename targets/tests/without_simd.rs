//! A build without vector registers computes vectors lane by lane, and refuses to put them where
//! the ABI does not.

#![cfg(all(
    feature = "x86",
    feature = "aarch64",
    feature = "wasm",
    feature = "hexagon",
    not(feature = "simd")
))]

use std::mem::MaybeUninit;

use dagling_targets::{
    AArch64, Access, Arena, Builder, Hexagon, Level, Opcode, Options, Param, Signature, Target,
    Type, Wasm, X86, compile,
};

/// The code of a function that replaces eight numbers by the lesser of each one's square and its
/// mirror image.
fn vector_code(target: &dyn Target, level: Level) -> Vec<u8> {
    let mut memory = [MaybeUninit::uninit(); 32 << 10];
    let mut output = [0; 2048];
    let mut arena = Arena::new(&mut memory);
    let mut b = Builder::new(&mut arena, &Signature::new(&[Param::PTR], &[]));
    let address = b.param(0);
    let numbers = b.load(Type::I32.with_lanes(8), address, Access::aligned(4));
    let squares = b.mul(numbers, numbers);
    let mirrored = b.shuffle(numbers, numbers, &[7, 6, 5, 4, 3, 2, 1, 0]);
    let lesser = b.apply(Opcode::SMin, &[squares, mirrored]);
    b.store(address, lesser, Access::aligned(4));
    b.ret(&[]);
    let code = compile(
        b.finish().unwrap(),
        target,
        &Options::new(level),
        &mut output,
    )
    .unwrap();
    assert_eq!(code.relocations().len(), 0);
    code.text().to_vec()
}

#[test]
fn vector_features_change_no_code() {
    let pairs: [[&dyn Target; 2]; 3] = [
        [&X86::default(), &X86::new("", "+sse4.1").unwrap()],
        [&Wasm::default(), &Wasm::new("", "+simd128").unwrap()],
        [&Hexagon::default(), &Hexagon::new("", "+hvx").unwrap()],
    ];
    for level in [Level::Fast, Level::Optimized] {
        pairs.iter().for_each(|&[plain, rich]| {
            assert_eq!(vector_code(plain, level), vector_code(rich, level))
        });
        // NEON's instructions on vectors have 0b0111 in bits 25 to 28.
        let code = vector_code(&AArch64::default(), level);
        assert!(
            code.as_chunks()
                .0
                .iter()
                .all(|&word| u32::from_le_bytes(word) >> 25 & 15 != 7)
        );
    }
}

#[test]
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn vectors_are_computed_lane_by_lane() {
    for level in [Level::Fast, Level::Optimized] {
        let code = vector_code(&X86::default(), level);
        let mut numbers = [1, -2, 3, 4, 50, 6, -7, 8];
        let mut pages = memmap2::MmapMut::map_anon(code.len()).unwrap();
        pages.copy_from_slice(&code);
        let pages = pages.make_exec().unwrap();
        // SAFETY: the pages hold a function of this type, which touches only those numbers.
        unsafe {
            std::mem::transmute::<*const u8, extern "C" fn(&mut [i32; 8])>(pages.as_ptr())(
                &mut numbers,
            )
        };
        assert_eq!(numbers, [1, -7, 6, 16, 4, 3, -2, 1]);
    }
}

#[test]
fn returning_a_vector_is_an_error() {
    let vector = Type::I32.with_lanes(4);
    for target in [&X86::default() as &dyn Target, &AArch64::default()] {
        for level in [Level::Fast, Level::Optimized] {
            let mut memory = [MaybeUninit::uninit(); 16 << 10];
            let mut output = [0; 256];
            let mut arena = Arena::new(&mut memory);
            let mut b = Builder::new(
                &mut arena,
                &Signature::new(&[Param::PTR], &[Param::new(vector)]),
            );
            let address = b.param(0);
            let value = b.load(vector, address, Access::aligned(16));
            b.ret(&[value]);
            let error = compile(
                b.finish().unwrap(),
                target,
                &Options::new(level),
                &mut output,
            )
            .err();
            assert_eq!(
                error.map(|error| error.message()),
                Some("vector results need the `simd` feature")
            );
        }
    }
}
