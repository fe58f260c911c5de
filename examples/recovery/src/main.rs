//! Firmware for a Cortex-M4 that keeps code across a reset, and recovers from its traps.
//!
//! The first boot finds nothing stored. It compiles the [guest](guest), stores it, and resets the
//! board. The second installs what is stored, and calls it with arguments that make it divide by
//! zero, overflow its stack and read where there is no memory.

#![no_std]
#![no_main]

mod fault;
mod guest;

use core::mem::MaybeUninit;

use cortex_m::peripheral::{SCB, scb::Exception};
use dagling_targets::{
    Arena, Builder, Code, Error, HOST, Installed, Installer, Options, TrapCode, TrapExit,
    compile_baseline, flush_instructions,
};
use guest::{Context, Enter};
use semihosting::println;

const ARENA_BYTES: usize = 8 << 10;
const CODE_BYTES: usize = 1 << 10;
const GUEST_STACK_BYTES: usize = 2 << 10;
/// The board has nothing there.
const NOWHERE: *const i32 = 0x6000_0000 as _;

unsafe extern "C" {
    /// QEMU lets stores write it. A real part would copy the bytes there with its flash driver.
    static mut STORAGE_PAGE: [u8; 4 << 10];
}

/// Compiles each function, and writes them to `storage` one after another.
fn store(arena: &mut Arena<'_>, mut storage: &mut [u8]) -> Result<(), Error> {
    let mut output = [0; CODE_BYTES];
    for (_, build) in guest::FUNCTIONS {
        let mut b = Builder::new(arena, &guest::SIGNATURE);
        build(&mut b);
        let code = compile_baseline(b.finish()?, &HOST, &Options::default(), &mut output)?;
        let length = code.to_bytes(storage)?.len();
        storage = &mut storage[length..];
    }
    Ok(())
}

/// Puts the functions in `storage` into `memory`, ready to call. This needs no compiler.
fn install<'a>(
    arena: &'a mut Arena<'_>,
    mut storage: &[u8],
    memory: &mut [u8],
) -> Result<Installed<'a>, Error> {
    let mut installer = Installer::new(arena, &const { HOST });
    for (symbol, _) in guest::FUNCTIONS {
        let (code, rest) = Code::from_bytes(storage, &HOST)?;
        installer.function(symbol, &code);
        storage = rest;
    }
    let address = memory.as_ptr().expose_provenance() as u64;
    let installed = installer.install(memory, address, |_| None)?;
    // SAFETY: the range is within `memory`, and the firmware never leaves privileged mode.
    unsafe { flush_instructions(installed.code()) };
    Ok(installed)
}

/// What the guest gives, or why it trapped.
fn call(installed: &Installed<'_>, depth: u32, divisor: *const i32) -> Result<i32, &'static str> {
    let entry = installed.address_of(guest::ENTER).ok_or("no entry")?;
    let mut context = Context {
        exit: TrapExit::new(),
        limit: cortex_m::register::msp::read() as usize - GUEST_STACK_BYTES,
        result: 0,
    };
    let pointer = &raw mut context;
    // SAFETY: the entry has this signature, and the context outlives the call. The guest only reads
    // `divisor`, and traps if it cannot.
    let code = unsafe {
        let enter = core::mem::transmute::<usize, Enter>(entry as usize);
        fault::watching(installed, &raw const (*pointer).exit, || {
            enter(pointer, depth, divisor)
        })
    };
    match TrapCode::new(code) {
        None => Ok(context.result),
        Some(guest::DIVISION) => Err("division by zero"),
        Some(guest::OVERFLOW) => Err("stack overflow"),
        Some(guest::BAD_ADDRESS) => Err("bad address"),
        Some(_) => Err("unknown"),
    }
}

#[cortex_m_rt::entry]
fn main() -> ! {
    // The attribute makes these `&'static mut`.
    static mut WORKING: [MaybeUninit<u8>; ARENA_BYTES] = [MaybeUninit::uninit(); ARENA_BYTES];
    static mut MEMORY: [u8; CODE_BYTES] = [0; CODE_BYTES];

    let page = &raw mut STORAGE_PAGE;
    // SAFETY: the linker script sets the page aside, and nothing else names it.
    let storage = unsafe { &mut *page };
    let mut arena = Arena::new(WORKING);
    let installed = match install(&mut arena, storage, MEMORY) {
        Ok(installed) => installed,
        Err(error) => {
            println!("nothing to run: {error}");
            store(&mut arena, storage).expect("the guest compiles");
            println!("compiled and stored; resetting");
            SCB::sys_reset()
        }
    };
    println!("installed what was stored");

    let mut peripherals = cortex_m::Peripherals::take().expect("nothing else takes them");
    peripherals.SCB.enable(Exception::BusFault);
    let calls: [(u32, *const i32); 5] =
        [(3, &5), (3, &0), (1_000_000, &5), (3, NOWHERE), (30, &-4)];
    for (depth, divisor) in calls {
        match call(&installed, depth, divisor) {
            Ok(result) => println!("depth {depth}: gives {result}"),
            Err(cause) => println!("depth {depth}: trap: {cause}"),
        }
    }
    semihosting::process::exit(0)
}
