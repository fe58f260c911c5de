//! A kernel with no allocator, which compiles packet filters and runs them. It reads lines from its
//! serial port:
//!
//! | Line | Effect |
//! |---|---|
//! | `filter EXPRESSION` | Replaces the filter. If that fails, the one before stays |
//! | `packet HEX` | Says whether the packet passes |
//! | `arena BYTES` | Gives the compiler only this much memory from now on |
//! | `quit` | Turns the machine off |

#![no_std]
#![no_main]

mod board;
mod filter;

use core::fmt::{self, Write};
use core::mem::MaybeUninit;
use core::sync::atomic::{AtomicU32, Ordering};

use board::Uart;
use dagling_targets::{
    Arena, Error, HOST, Import, Installer, Level, Options, Profile, Symbol, compile,
};

const ARENA_BYTES: usize = 24 << 10;
const CODE_BYTES: usize = 4 << 10;
const LINE_BYTES: usize = 1 << 10;
/// Bounds the time for which the kernel does nothing else.
const FUEL: u64 = 20_000;
const FILTER: Symbol = Symbol::new(0).unwrap();

type Filter = unsafe extern "C" fn(packet: *const u8, length: u32) -> bool;

struct Buffers {
    arena: [MaybeUninit<u8>; ARENA_BYTES],
    output: [u8; CODE_BYTES],
    code: [u8; CODE_BYTES],
}

static mut BUFFERS: Buffers = Buffers {
    arena: [MaybeUninit::uninit(); ARENA_BYTES],
    output: [0; CODE_BYTES],
    code: [0; CODE_BYTES],
};
static SHORT_PACKETS: AtomicU32 = AtomicU32::new(0);

extern "C" fn note_short_packet() {
    SHORT_PACKETS.store(SHORT_PACKETS.load(Ordering::Relaxed) + 1, Ordering::Relaxed);
}

enum Failure {
    /// With what was expected.
    Syntax(&'static str),
    Compiler(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Compiler(error)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Syntax(expected) => write!(f, "expected {expected}"),
            Self::Compiler(error) => error.fmt(f),
        }
    }
}

struct Kernel {
    buffers: &'static mut Buffers,
    arena_bytes: usize,
    filter: Option<Filter>,
}

impl Kernel {
    fn replace_filter(&mut self, expression: &str) -> Result<(), Failure> {
        let target = HOST.with_profile(Profile::KERNEL)?;
        let mut options = Options::new(Level::Optimized);
        options.fuel = Some(FUEL);
        let Buffers {
            arena,
            output,
            code: memory,
        } = self.buffers;
        let mut arena = Arena::new(&mut arena[..self.arena_bytes]);
        let code = compile(
            filter::build(expression, &mut arena)?,
            &target,
            &options,
            output,
        )?;
        let peak = arena.peak();

        // This goes right over the old filter, which a failure leaves as it is.
        let mut installer = Installer::new(&mut arena, &target);
        installer.function(FILTER, &code);
        let address = memory.as_ptr().expose_provenance() as u64;
        let installed = installer.install(memory, address, |import| {
            (import == Import::Symbol(filter::NOTE_SHORT_PACKET))
                .then_some(note_short_packet as *const () as u64)
        })?;
        // SAFETY: the range is within `memory`, and the address is that of a function of this
        // signature.
        unsafe {
            dagling_targets::flush_instructions(installed.code());
            self.filter = installed
                .address_of(FILTER)
                .map(|entry| core::mem::transmute::<u64, Filter>(entry));
        }
        let bytes = installed.size();
        let frame = code.frame_size();
        _ = writeln!(
            Uart,
            "installed: {bytes} bytes of code, {frame} of stack, {peak} of arena"
        );
        Ok(())
    }

    fn receive(&self, hex: &str) -> Result<(), Failure> {
        let byte = |start| {
            hex.get(start..start + 2)
                .and_then(|digits| u8::from_str_radix(digits, 16).ok())
        };
        let packet: Option<heapless::Vec<u8, { LINE_BYTES / 2 }>> =
            (0..hex.len()).step_by(2).map(byte).collect();
        let packet = packet.ok_or(Failure::Syntax("pairs of hexadecimal digits"))?;
        let filter = self.filter.ok_or(Failure::Syntax("a filter first"))?;
        // SAFETY: a filter reads only within the length that it is given.
        let verdict = if unsafe { filter(packet.as_ptr(), packet.len() as u32) } {
            "pass"
        } else {
            "drop"
        };
        _ = writeln!(Uart, "{verdict}");
        Ok(())
    }

    fn obey(&mut self, line: &str) -> Result<(), Failure> {
        match line.split_once(' ').unwrap_or((line, "")) {
            ("filter", expression) => self.replace_filter(expression),
            ("packet", hex) => self.receive(hex),
            ("arena", bytes) => {
                self.arena_bytes =
                    ARENA_BYTES.min(bytes.parse().map_err(|_| Failure::Syntax("a number"))?);
                Ok(())
            }
            ("quit", _) => {
                _ = writeln!(
                    Uart,
                    "short packets: {}",
                    SHORT_PACKETS.load(Ordering::Relaxed)
                );
                board::power_off()
            }
            _ => Err(Failure::Syntax("`filter`, `packet`, `arena` or `quit`")),
        }
    }
}

fn read_line() -> Result<heapless::String<LINE_BYTES>, Failure> {
    let mut line = heapless::String::new();
    let mut fits = true;
    for byte in core::iter::repeat_with(|| Uart.read()).take_while(|byte| !b"\r\n".contains(byte)) {
        fits &= line.push(byte.into()).is_ok();
    }
    fits.then_some(line)
        .ok_or(Failure::Syntax("a shorter line"))
}

// SAFETY: nothing else in the program has this name.
#[unsafe(no_mangle)]
extern "C" fn main() -> ! {
    let buffers = &raw mut BUFFERS;
    // SAFETY: this runs once, and nothing else names the buffers.
    let buffers = unsafe { &mut *buffers };
    let mut kernel = Kernel {
        buffers,
        arena_bytes: ARENA_BYTES,
        filter: None,
    };
    loop {
        if let Err(failure) = read_line().and_then(|line| kernel.obey(&line)) {
            _ = writeln!(Uart, "error: {failure}");
        }
    }
}
