//! Times what a language's runtime uses: compiling each of its operations, keeping code, and running
//! it. `programs/runtime.c` is the same in C.
//!
//! All of it is for x86-64, since some of the code runs.

use std::hint::black_box;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use dagling_targets::{
    Access, Arena, Base, Builder, Code, Convention, GlobalValue, Installer, IntCondition, Jit,
    Level, Mapping, Opcode, Options, Param, Profile, RawInstruction, Register, Signature,
    StackLimit, Symbol, TrapCode, TrapExit, Type, Value, X86, compile, redirect,
};

use crate::ROUNDS;

/// What was timed, and its nanoseconds.
pub type Row = (String, f64);

/// In each function that is compiled or kept.
const STEPS: u32 = 100;
const BUFFER_BYTES: usize = 1 << 20;
const CODE_ADDRESS: u64 = 0x1000_0000;
const TRAP: TrapCode = TrapCode::new(1).unwrap();
const R15: Register = Register::general(15);
const RAX: Register = Register::general(0);
/// It takes a [`Guest`] and a number.
const SIGNATURE: Signature<'_> = Signature::new(&[Param::PTR, Param::I64], &[Param::I64]);

#[derive(Default)]
#[repr(C)]
struct Guest {
    exit: TrapExit,
    limit: usize,
}

/// Makes a number of another.
type Step = fn(&mut Builder<'_>, Value) -> Value;

/// Each step is followed by the addition of a constant.
const COMPILED: [(&str, Step); 13] = [
    ("The addition alone", |_, x| x),
    ("With a stack limit", limit),
    ("Blinded", |b, x| {
        b.attributes().blinding_key = Some([1; 16]);
        x
    }),
    ("`opaque`", |b, x| b.opaque(x)),
    ("A comparison and `trap_if`", trap_if_zero),
    ("`trapping_load`", |b, x| {
        let guest = b.param(0);
        let loaded = b.trapping_load(Type::I64, guest, Access::aligned(8), TRAP);
        b.xor(x, loaded)
    }),
    ("`trapping_division`", |b, x| {
        let dividend = b.param(1);
        b.trapping_division(Opcode::SDiv, dividend, x, TRAP)
    }),
    ("Reading and writing a pinned register", |b, x| {
        let pointer = b.read_pinned(R15);
        b.write_pinned(R15, pointer);
        x
    }),
    ("A raw instruction", |b, x| {
        const BSWAP_RAX: RawInstruction<'_> = RawInstruction::new(&[0x48, 0x0F, 0xC8])
            .with_inputs(&[RAX])
            .with_outputs(&[(RAX, Type::I64)]);
        b.raw(&BSWAP_RAX, &[x])
    }),
    ("A call", |b, x| call(b, x, Convention::C)),
    ("A call in `preserve_most`", |b, x| {
        call(b, x, Convention::PreserveMost)
    }),
    ("A call in `tailcc`", |b, x| call(b, x, Convention::Tail)),
    ("`call_catching`", catching),
];

fn symbol(number: u32) -> Symbol {
    Symbol::new(number).expect("the number is small").near()
}

/// Gives the function a limit and an exit, and a frame to check.
fn limit(b: &mut Builder<'_>, x: Value) -> Value {
    let lowest = GlobalValue::loaded(Base::Param(0), size_of::<TrapExit>() as i16);
    let attributes = b.attributes();
    attributes.stack_limit = Some(StackLimit::new(lowest, TRAP));
    attributes.trap_exit = Some(GlobalValue::new(Base::Param(0), 0));
    attributes.frame_pointer = true;
    x
}

fn trap_if_zero(b: &mut Builder<'_>, x: Value) -> Value {
    let is_zero = b.icmp_imm(IntCondition::Eq, x, 0);
    b.trap_if(is_zero, TRAP);
    x
}

fn call(b: &mut Builder<'_>, x: Value, convention: Convention) -> Value {
    let (guest, callee) = (b.param(0), b.symbol(symbol(0), 0));
    b.call(callee, &SIGNATURE.with_convention(convention), &[guest, x])
}

fn catching(b: &mut Builder<'_>, x: Value) -> Value {
    let (guest, callee) = (b.param(0), b.symbol(symbol(0), 0));
    let caught = b.call_catching(guest, callee, &SIGNATURE, &[guest, x]);
    b.zext(caught.code, Type::I64)
}

fn compile_steps<'o>(
    arena: &mut Arena<'_>,
    target: &X86,
    level: Level,
    (step, count): (Step, u32),
    output: &'o mut [u8],
) -> Result<Code<'o>> {
    let mut b = Builder::new(arena, &SIGNATURE);
    let mut x = b.param(1);
    for index in 0..count {
        x = step(&mut b, x);
        x = b.add_imm(x, (1000 + index).into());
    }
    b.ret(&[x]);
    Ok(compile(b.finish()?, target, &Options::new(level), output)?)
}

/// The nanoseconds of one `work`, in the best of some rounds of `repeats`.
fn time<T>(repeats: u32, mut work: impl FnMut() -> Result<T>) -> Result<f64> {
    let mut least = f64::INFINITY;
    for _ in 0..ROUNDS {
        let start = Instant::now();
        for _ in 0..repeats {
            black_box(work()?);
        }
        least = least.min(start.elapsed().as_secs_f64());
    }
    Ok(1e9 * least / f64::from(repeats))
}

pub fn measure() -> Result<Vec<Row>> {
    let target = &X86::default().with_profile(Profile::reserving(R15.number()))?;
    let [mut first, mut second] = [(); 2].map(|()| Box::new_uninit_slice(BUFFER_BYTES));
    let arena = &mut Arena::new(&mut first);
    let output = &mut vec![0; BUFFER_BYTES];
    let mut rows = vec![];
    for (name, step) in COMPILED {
        for (flag, level) in [("-O0", Level::Fast), ("-O2", Level::Optimized)] {
            let whole = time(5, || {
                compile_steps(arena, target, level, (step, STEPS), output).map(drop)
            })?;
            rows.push((format!("{name}, `{flag}`"), whole / f64::from(STEPS)));
        }
    }
    let code = compile_steps(arena, target, Level::Fast, (trap_if_zero, STEPS), output)?;
    rows.extend(keeping(arena, target, &code)?);
    rows.extend(running(
        arena,
        Installer::new(&mut Arena::new(&mut second), target),
        target,
    )?);
    Ok(rows)
}

/// The one path that C lacks.
pub fn measure_jit() -> Result<f64> {
    let jit = Jit::new(Level::Fast);
    let identity = |b: &mut Builder<'_>| {
        let x = b.param(1);
        b.ret(&[x]);
    };
    time(20, || Ok(jit.function(&SIGNATURE, identity)?))
}

fn gathered<'a>(arena: &'a mut Arena<'_>, target: &'a X86, code: &Code<'_>) -> Installer<'a> {
    let mut installer = Installer::new(arena, target);
    installer.function(symbol(0), code);
    installer
}

fn keeping(arena: &mut Arena<'_>, target: &X86, code: &Code<'_>) -> Result<Vec<Row>> {
    let [stored, memory] = &mut [(); 2].map(|()| vec![0; BUFFER_BYTES]);
    let mut rows = vec![];
    let mut add = |name: &str, nanoseconds| rows.push((name.to_owned(), nanoseconds));
    add("Storing", time(100, || Ok(code.to_bytes(stored)?.len()))?);
    add(
        "Loading",
        time(100, || Ok(Code::from_bytes(black_box(stored), target)?))?,
    );
    let in_memory = || {
        Ok(gathered(arena, target, code)
            .install(memory, CODE_ADDRESS, |_| None)?
            .size())
    };
    add("Installing", time(100, in_memory)?);
    let in_order = || {
        let write = |address, unit: &[u8]| {
            memory[(address - CODE_ADDRESS) as usize..][..unit.len()].copy_from_slice(unit);
            true
        };
        let installer = gathered(arena, target, code);
        Ok(installer
            .install_in_order(CODE_ADDRESS, BUFFER_BYTES, &mut [0; 8], |_| None, write)?
            .size())
    };
    add(
        "Installing in order, 8 bytes at a time",
        time(100, in_order)?,
    );
    let mapped = || {
        Ok(Mapping::install(gathered(arena, target, code), |_| None)?
            .1
            .size())
    };
    add(
        "Installing in fresh pages, and unmapping them",
        time(20, mapped)?,
    );

    let installed = gathered(arena, target, code).install(memory, CODE_ADDRESS, |_| None)?;
    let trap = installed
        .code()
        .find(|&address| installed.trap_at(address).is_some())
        .context("there is no trap")?;
    add(
        "`trap_at`",
        time(1000, || Ok(installed.trap_at(black_box(trap))))?,
    );
    Ok(rows)
}

fn running(arena: &mut Arena<'_>, mut installer: Installer<'_>, target: &X86) -> Result<Vec<Row>> {
    let [limited, plain, catcher, entry, cell] = [0, 1, 2, 3, 4].map(symbol);
    let functions: [(Symbol, Step); 3] = [
        (limited, |b, x| {
            limit(b, x);
            trap_if_zero(b, x)
        }),
        (plain, |_, x| x),
        (catcher, catching),
    ];
    for (name, step) in functions {
        installer.function(
            name,
            &compile_steps(arena, target, Level::Optimized, (step, 1), &mut [0; 1024])?,
        );
    }
    installer.redirectable(target, entry, cell, plain);
    let (_mapping, installed) = Mapping::install(installer, |_| None)?;
    let address_of = |name| {
        installed
            .address_of(name)
            .context("a symbol has no address")
    };

    let mut rows = vec![];
    let guest = &mut Guest::default();
    for (name, function, argument, expected) in [
        ("Running a plain function", plain, 5, 1005),
        ("Running it through an entry", entry, 5, 1005),
        (
            "Running one with a stack limit and a `trap_if`",
            limited,
            5,
            1005,
        ),
        ("Running that in `call_catching`", catcher, 5, 1000),
        ("Leaving from it with a trap", catcher, 0, 1001),
    ] {
        // SAFETY: each function has this signature, and stays mapped. Only one that is caught traps.
        let function: extern "C" fn(&mut Guest, u64) -> u64 =
            unsafe { std::mem::transmute(address_of(function)?) };
        ensure!(
            function(guest, argument) == expected,
            "{name} gives another number"
        );
        rows.push((name.into(), time(10_000, || Ok(function(guest, argument)))?));
    }
    let [cell, plain] = [address_of(cell)?, address_of(plain)?];
    let redirecting = || {
        // SAFETY: that is the entry's cell, and the function has the entry's signature.
        unsafe { redirect(black_box(cell), plain) };
        Ok(())
    };
    rows.push(("`redirect`".into(), time(10_000, redirecting)?));
    Ok(rows)
}
