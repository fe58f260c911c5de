//! Firmware for an RV32IMAC microcontroller with no allocator, which compiles formulas and runs
//! them. It reads lines from its serial port:
//!
//! | Line | Effect |
//! |---|---|
//! | `define WORDS` | Replaces the [formula](formula). If that fails, the one before stays |
//! | `call NUMBER` | Prints what the formula gives |
//! | `quit` | Prints the most stack that was used, and turns the machine off |

#![no_std]
#![no_main]

mod board;
mod formula;

use core::fmt::Write;
use core::mem::MaybeUninit;

use board::{Outcome, Uart};
#[cfg(feature = "dag")]
use dagling_targets::compile;
#[cfg(not(feature = "dag"))]
use dagling_targets::compile_baseline as compile;
use dagling_targets::{
    Arena, Code, Error, HOST, Import, Installer, Options, Symbol, flush_instructions,
};
use formula::{Failure, number, read_line};

const ARENA_BYTES: usize = if cfg!(feature = "dag") {
    16 << 10
} else {
    8 << 10
};
const CODE_BYTES: usize = 1 << 10;
const LINE_BYTES: usize = 128;
const FORMULA: Symbol = Symbol::new(0).unwrap();

type Formula = extern "C" fn(x: i64) -> i64;

struct Calculator {
    arena: [MaybeUninit<u8>; ARENA_BYTES],
    output: [u8; CODE_BYTES],
    code: [u8; CODE_BYTES],
    formula: Option<Formula>,
}

static mut CALCULATOR: Calculator = Calculator {
    arena: [MaybeUninit::uninit(); ARENA_BYTES],
    output: [0; CODE_BYTES],
    code: [0; CODE_BYTES],
    formula: None,
};

/// Puts `code` in `memory`, and gives the function there.
// Like the builder's, its frame is off the stack while the function compiles.
#[inline(never)]
fn install(
    code: &Code<'_>,
    arena: &mut Arena<'_>,
    memory: &mut [u8],
) -> Result<Option<Formula>, Error> {
    // This processor has no instruction for floats or for 64-bit division, so the code calls
    // the routines that the firmware itself would.
    let resolve = |import| match import {
        Import::Runtime(routine) => routine.basic_address(),
        _ => None,
    };
    let mut installer = Installer::new(arena, &HOST);
    installer.function(FORMULA, code);
    let address = memory.as_ptr().expose_provenance() as u64;
    let installed = installer.install(memory, address, resolve)?;
    // SAFETY: the range is within `memory`.
    unsafe { flush_instructions(installed.code()) };
    // SAFETY: the address is that of a function of this signature, which touches no memory.
    let to_function = |entry| unsafe { core::mem::transmute::<usize, Formula>(entry as usize) };
    _ = writeln!(Uart, "installed: {} bytes", installed.size());
    Ok(installed.address_of(FORMULA).map(to_function))
}

impl Calculator {
    fn define(&mut self, words: &str) -> Result<(), Failure> {
        let mut arena = Arena::new(&mut self.arena);
        let function = formula::build(words, &mut arena)?;
        let code = compile(function, &HOST, &Options::default(), &mut self.output)?;
        self.formula = install(&code, &mut arena, &mut self.code)?;
        Ok(())
    }

    fn obey(&mut self, line: &str) -> Result<(), Failure> {
        if let Some(words) = line.strip_prefix("define ") {
            self.define(words)
        } else if let Some(word) = line.strip_prefix("call ") {
            let formula = self.formula.ok_or(Failure::Syntax("a formula first"))?;
            _ = writeln!(Uart, "{}", formula(number(word)?));
            Ok(())
        } else if line == "quit" {
            _ = writeln!(Uart, "stack: {} bytes", board::stack_peak());
            board::power_off(Outcome::Success)
        } else {
            Err(Failure::Syntax("`define`, `call` or `quit`"))
        }
    }
}

// SAFETY: nothing else in the program has this name.
#[unsafe(no_mangle)]
extern "C" fn main() -> ! {
    let calculator = &raw mut CALCULATOR;
    // SAFETY: this runs once, and nothing else names the calculator.
    let calculator = unsafe { &mut *calculator };
    let mut line = heapless::String::<LINE_BYTES>::new();
    loop {
        _ = match read_line(&mut line, || Uart.read()).and_then(|()| calculator.obey(&line)) {
            Ok(()) => Ok(()),
            Err(Failure::Syntax(expected)) => writeln!(Uart, "error: expected {expected}"),
            Err(Failure::Compiler(error)) => writeln!(Uart, "error: {error}"),
        };
    }
}
