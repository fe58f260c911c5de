//! Prints the most stack that the baseline tier takes on a Cortex-M, for each target: from the
//! builder's first call to the code. It runs as a Linux program, under `qemu-arm`.

#![cfg_attr(target_os = "none", no_std, no_main)]

use core::mem::MaybeUninit;

use dagling_targets::{
    AArch64, Access, Arena, AtomicOp, BaselineTarget, Builder, Error, Function, Hexagon, Opcode,
    Options, Ordering, Param, Signature, Symbol, Type, Wasm, X86, compile_baseline,
};

type Build = for<'a, 'm> fn(&'a mut Arena<'m>) -> Result<Function<'a>, Error>;

const TARGETS: &[(&str, &dyn BaselineTarget)] = &[
    ("x86", &X86::BASELINE),
    ("aarch64", &AArch64::BASELINE),
    ("wasm", &Wasm::MVP),
    ("hexagon", &Hexagon::BASELINE),
    #[cfg(feature = "riscv")]
    ("riscv", &dagling_targets::RiscV::RV32IMAC),
    #[cfg(feature = "thumb")]
    ("thumb", &dagling_targets::Thumb::CORTEX_M4F),
];
const FUNCTIONS: [(&str, Build); 3] = [
    ("a loop", dagling_examples::crc32),
    ("calls", calls),
    ("nested expansions", nested_expansions),
];

/// Division, floats, a switch, and a call with arguments on the stack.
fn calls<'a>(arena: &'a mut Arena<'_>) -> Result<Function<'a>, Error> {
    const SIGNATURE: Signature<'_> = Signature::new(&[Param::I64; 10], &[Param::I64]);
    let mut b = Builder::new(arena, &SIGNATURE);
    let mut values = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9].map(|position| b.param(position));
    let [other, done] = [b.block(), b.block()];
    let cases = [1, 2, 3, 4].map(|case| (other, b.int(Type::I64, 2 * case)));
    b.switch(values[0], &cases, done);
    b.switch_to(other);
    b.ret(&[values[9]]);
    b.switch_to(done);
    let float = b.cast(Opcode::SiToFp, values[1], Type::F64);
    let float = b.fadd(float, float);
    values[1] = b.cast(Opcode::FpToSi, float, Type::I64);
    values[2] = b.udiv(values[2], values[3]);
    values.reverse();
    let callee = b.symbol(const { Symbol::new(1).unwrap() }, 0);
    let result = b.call(callee, &SIGNATURE, &values);
    b.ret(&[result]);
    b.finish()
}

/// The operations whose expansions go deepest, at an odd width.
fn nested_expansions<'a>(arena: &'a mut Arena<'_>) -> Result<Function<'a>, Error> {
    const ODD: Type = Type::int(47).unwrap();
    let mut b = Builder::new(
        arena,
        &const { Signature::new(&[Param::PTR, Param::F64], &[]) },
    );
    let [address, float] = [b.param(0), b.param(1)];
    let loaded = b.load(ODD, address, Access::aligned(1));
    let converted = b.cast(Opcode::FpToUiSat, float, ODD);
    let product = b.fixed_point(Opcode::SMulFixSat, loaded, converted, 9);
    let count = b.apply(Opcode::Ctlz, &[product]);
    b.store(address, count, Access::aligned(1));
    let aligned = Access::aligned(8);
    b.atomic_update(
        AtomicOp::FMaximum,
        address,
        float,
        aligned,
        Ordering::SeqCst,
    );
    b.ret(&[]);
    b.finish()
}

#[inline(never)]
fn compile(
    build: Build,
    target: &dyn BaselineTarget,
    arena: &mut Arena<'_>,
    output: &mut [u8],
) -> Result<(), Error> {
    compile_baseline(build(arena)?, target, &Options::default(), output).map(drop)
}

/// Gives `report` each target and function, with what `measure` says of compiling that.
fn for_each_case(
    measure: impl Fn(&mut dyn FnMut()) -> usize,
    mut report: impl FnMut(core::fmt::Arguments<'_>),
) -> Result<(), Error> {
    let mut memory = [MaybeUninit::uninit(); 32 << 10];
    let mut output = [0; 16 << 10];
    let mut arena = Arena::new(&mut memory);
    for &(target_name, target) in TARGETS {
        for (name, build) in FUNCTIONS {
            let mut outcome = Ok(());
            let bytes = measure(&mut || outcome = compile(build, target, &mut arena, &mut output));
            outcome?;
            report(format_args!(
                "{bytes} bytes of stack: {target_name}, {name}\n"
            ));
        }
    }
    Ok(())
}

/// The host only checks that every case compiles.
#[cfg(not(target_os = "none"))]
fn main() -> Result<(), Error> {
    let run = |work: &mut dyn FnMut()| {
        work();
        0
    };
    for_each_case(run, |_| {})
}

#[cfg(target_os = "none")]
mod emulated {
    use core::arch::asm;
    use core::fmt::{self, Write};

    const PAINT: u32 = 0x5AC3_5AC3;
    const PAINTED_WORDS: usize = 4 << 10;
    /// Linux's numbers of two system calls, and of the standard output.
    const EXIT: usize = 1;
    const WRITE: usize = 4;
    const OUTPUT: usize = 1;

    fn system_call(number: usize, arguments: [usize; 3]) {
        // SAFETY: these calls write no memory. `r7` is the frame pointer, so it is put back.
        unsafe {
            asm!(
                "mov r12, r7", "mov r7, r3", "svc 0", "mov r7, r12",
                inout("r0") arguments[0] => _, in("r1") arguments[1], in("r2") arguments[2],
                in("r3") number, out("r12") _,
            );
        }
    }

    struct Output;

    impl Write for Output {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            system_call(
                WRITE,
                [OUTPUT, text.as_ptr().expose_provenance(), text.len()],
            );
            Ok(())
        }
    }

    /// Paints the stack below this frame, and returns how deep `work` disturbs that.
    #[inline(never)]
    fn stack_used(work: &mut dyn FnMut()) -> usize {
        let top: *mut u32;
        // SAFETY: nothing lives below the stack pointer, no signal is handled, and the emulator's
        // stack is far deeper than the paint. The loops call nothing.
        unsafe {
            asm!("mov {}, sp", out(reg) top);
            let mut depth = 0;
            while depth < PAINTED_WORDS {
                depth += 1;
                top.sub(depth).write_volatile(PAINT);
            }
            work();
            while top.sub(depth).read_volatile() == PAINT {
                depth -= 1;
            }
            4 * depth
        }
    }

    // SAFETY: nothing else in the program has this name.
    #[unsafe(no_mangle)]
    extern "C" fn _start() {
        let outcome = super::for_each_case(stack_used, |line| _ = Output.write_fmt(line));
        if let Err(error) = outcome {
            _ = writeln!(Output, "error: {error}");
        }
        system_call(EXIT, [outcome.is_err().into(), 0, 0]);
    }

    // The library has the panic handler.
    use dagling_flash as _;
}
