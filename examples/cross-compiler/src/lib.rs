//! What the firmware compiles. A test runs the same on the host, and compares the bytes.

#![no_std]

use core::mem::MaybeUninit;

use dagling_examples::{crc32, sum_of_squares};
use dagling_targets::{
    AArch64, Access, Arena, Builder, Code, Error, Function, Hexagon, Installer, Level,
    NativeTarget, Opcode, Options, Param, RelocationModel, Signature, Statistics, Symbol, Target,
    Type, Value, Wasm, WasmModule, X86, compile,
};

pub const ARENA_BYTES: usize = 48 << 10;
const CODE_BYTES: usize = 4 << 10;
const FUNCTION: Symbol = Symbol::new(0).unwrap();
/// Made-up addresses for the code, and for the routines that it calls, which are too far for some
/// targets' calls.
const CODE_ADDRESS: u64 = 0x1000_0000;
const ROUTINE_ADDRESS: u64 = 0x7000_0000;

type Build = for<'a, 'm> fn(&'a mut Arena<'m>) -> Result<Function<'a>, Error>;

pub struct Label {
    pub target: &'static str,
    pub function: &'static str,
    pub level: Level,
}

/// Gives `visit` each function, compiled in `memory` at each level for each target, as installed or
/// as a whole module.
pub fn for_each_image(
    memory: &mut [MaybeUninit<u8>],
    mut visit: impl FnMut(Label, Statistics, &[u8]),
) -> Result<(), Error> {
    let mut arena = Arena::new(memory);
    let mut output = [0; CODE_BYTES];
    let mut image = [0; CODE_BYTES];
    let wasm = Wasm::new("", "+simd128")?;
    let targets: [(_, Option<&dyn NativeTarget>); 4] = [
        ("x86-64", Some(&X86::BASELINE)),
        ("aarch64", Some(&AArch64::BASELINE)),
        ("hexagon", Some(&Hexagon::BASELINE)),
        ("wasm32", None),
    ];
    for (function, build) in [
        ("sum", sum_of_squares as Build),
        ("crc32", crc32),
        ("medley", medley),
    ] {
        for (target, native) in targets {
            for level in [Level::Fast, Level::Optimized] {
                let mut options = Options::new(level);
                options.relocation_model =
                    native.map_or(RelocationModel::Static, |_| RelocationModel::Pic);
                let any = native.map_or(&wasm as &dyn Target, |native| native);
                let code = compile(build(&mut arena)?, any, &options, &mut output)?;
                let bytes = match native {
                    Some(native) => install(&code, native, &mut arena, &mut image),
                    None => make_module(&code, &wasm, &mut arena, &mut image),
                };
                visit(
                    Label {
                        target,
                        function,
                        level,
                    },
                    code.statistics(),
                    bytes?,
                );
            }
        }
    }
    Ok(())
}

fn install<'i>(
    code: &Code<'_>,
    target: &dyn NativeTarget,
    arena: &mut Arena<'_>,
    image: &'i mut [u8],
) -> Result<&'i [u8], Error> {
    let mut installer = Installer::new(arena, target);
    installer.function(FUNCTION, code);
    let size = installer
        .install(image, CODE_ADDRESS, |_| Some(ROUTINE_ADDRESS))?
        .size();
    Ok(&image[..size])
}

fn make_module<'i>(
    code: &Code<'_>,
    target: &Wasm,
    arena: &mut Arena<'_>,
    image: &'i mut [u8],
) -> Result<&'i [u8], Error> {
    let mut module = WasmModule::new(arena, target);
    module.function(FUNCTION, code);
    module.export(FUNCTION, "function");
    module.write(image)
}

/// A switch among things that a 32-bit host might get wrong: wide constants, folded floats, vectors
/// and runtime calls.
fn medley<'a>(arena: &'a mut Arena<'_>) -> Result<Function<'a>, Error> {
    const LANES: Type = Type::I32.vector(4).unwrap();
    type Case = (Type, fn(&mut Builder<'_>, Value) -> Value);
    let cases: [Case; 5] = [
        (Type::I64, |b, x| {
            let divisor = b.int(Type::I64, 10_000_000_019);
            b.udiv(x, divisor)
        }),
        (Type::I128, |b, x| {
            let factor = b.constant(Type::I128, &[0x9E37_79B9_7F4A_7C15, 0xF39C_C060_5CED_C834]);
            b.mul(x, factor)
        }),
        (Type::F64, |b, x| {
            let one = b.f64(1.0);
            let three = b.f64(3.0);
            let third = b.fdiv(one, three);
            b.apply(Opcode::FRem, &[x, third])
        }),
        (Type::F32, |b, x| {
            let zero = b.f32(0.0);
            let not_a_number = b.fdiv(zero, zero);
            b.fadd(x, not_a_number)
        }),
        (LANES, |b, x| {
            let reversed = b.shuffle(x, x, &[3, 2, 1, 0]);
            let steps = b.constant(LANES, &[1 << 32, 3 << 32 | 2]);
            b.add(reversed, steps)
        }),
    ];
    let mut b = Builder::new(arena, &Signature::new(&[Param::I32, Param::PTR], &[]));
    let choice = b.param(0);
    let address = b.param(1);
    let done = b.block();
    let arms: [_; 5] = core::array::from_fn(|index| (b.block(), b.int(Type::I32, index as i64)));
    b.switch(choice, &arms, done);
    for ((block, _), (ty, change)) in arms.into_iter().zip(cases) {
        b.switch_to(block);
        let before = b.load(ty, address, Access::aligned(16));
        let after = change(&mut b, before);
        b.store(address, after, Access::aligned(16));
        b.jump(done);
    }
    b.switch_to(done);
    b.ret(&[]);
    b.finish()
}
