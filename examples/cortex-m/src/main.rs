//! Firmware for a Cortex-M4 with no allocator, which compiles formulas into its RAM and calls them.
//! It reads lines from its serial port, and answers each in its `defmt` log:
//!
//! | Line | Effect |
//! |---|---|
//! | `define WORDS` | Replaces the [formula](formula). If that fails, the one before stays |
//! | `call NUMBER` | Logs what the formula gives |
//! | `quit` | Logs the most stack that was used, and turns the machine off |

#![no_std]
#![no_main]

mod board;
mod formula;

use core::mem::MaybeUninit;

use board::{Stopwatch, Uart};
#[cfg(feature = "dag")]
use dagling_targets::compile;
#[cfg(not(feature = "dag"))]
use dagling_targets::compile_baseline as compile;
use dagling_targets::{
    Arena, Code, Error, HOST, Import, Installer, Options, Symbol, flush_instructions,
};
use formula::{Failure, number};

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

/// Puts `code` in `memory`, and gives the function there.
// So that its frame is off the stack while the function compiles.
#[inline(never)]
fn install(
    code: &Code<'_>,
    arena: &mut Arena<'_>,
    memory: &mut [u8],
) -> Result<Option<Formula>, Error> {
    let mut installer = Installer::new(arena, &HOST);
    installer.function(FORMULA, code);
    let address = memory.as_ptr().expose_provenance() as u64;
    // For `f64` and for 64-bit division, the code calls the routines that the firmware itself would.
    // They are in flash, too far for `bl`, so the installer adds stubs.
    let installed = installer.install(memory, address, |import| match import {
        Import::Runtime(routine) => routine.basic_address(),
        _ => None,
    })?;
    // SAFETY: the range is within `memory`, and the firmware never leaves privileged mode.
    unsafe { flush_instructions(installed.code()) };
    // SAFETY: the address is that of a function of this signature, which touches no memory.
    let to_function = |entry| unsafe { core::mem::transmute::<usize, Formula>(entry as usize) };
    Ok(installed.address_of(FORMULA).map(to_function))
}

impl Calculator {
    fn define(&mut self, words: &str, stopwatch: &Stopwatch) -> Result<(), Failure> {
        let mut arena = Arena::new(&mut self.arena);
        let (function, building) = stopwatch.time(|| formula::build(words, &mut arena));
        let function = function?;
        let (code, compiling) =
            stopwatch.time(|| compile(function, &HOST, &Options::default(), &mut self.output));
        let code = code?;
        let (formula, installing) = stopwatch.time(|| install(&code, &mut arena, &mut self.code));
        self.formula = formula?;
        defmt::println!(
            "installed: {=usize} bytes for {=u32} operations; {=u32} instructions to build, {=u32} to compile, {=u32} to install",
            code.text().len(),
            code.statistics().instructions,
            building,
            compiling,
            installing,
        );
        Ok(())
    }

    fn obey(&mut self, line: &str, stopwatch: &Stopwatch) -> Result<(), Failure> {
        if let Some(words) = line.strip_prefix("define ") {
            self.define(words, stopwatch)
        } else if let Some(word) = line.strip_prefix("call ") {
            let formula = self.formula.ok_or(Failure::Syntax("a formula first"))?;
            defmt::println!("{=i64}", formula(number(word)?));
            Ok(())
        } else if line == "quit" {
            defmt::println!("stack: {=usize} bytes", board::stack_peak());
            semihosting::process::exit(0)
        } else {
            Err(Failure::Syntax("`define`, `call` or `quit`"))
        }
    }
}

#[cortex_m_rt::entry]
fn main() -> ! {
    // The attribute makes these `&'static mut`.
    static mut LINE: heapless::String<LINE_BYTES> = heapless::String::new();
    static mut CALCULATOR: Calculator = Calculator {
        arena: [MaybeUninit::uninit(); ARENA_BYTES],
        output: [0; CODE_BYTES],
        code: [0; CODE_BYTES],
        formula: None,
    };

    let stopwatch = Stopwatch::new(defmt::unwrap!(cortex_m::Peripherals::take()).SYST);
    let mut uart = Uart::open();
    loop {
        match formula::read_line(LINE, || uart.read())
            .and_then(|()| CALCULATOR.obey(LINE, &stopwatch))
        {
            Ok(()) => {}
            Err(Failure::Syntax(expected)) => defmt::println!("error: expected {=str}", expected),
            Err(Failure::Compiler(error)) => defmt::println!("error: {}", error),
        }
    }
}
