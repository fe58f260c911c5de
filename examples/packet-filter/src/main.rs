//! Firmware with no allocator that compiles the eBPF programs that it is sent, and runs them safely.
//! It reads lines from its serial port, in which bytes are hexadecimal:
//!
//! | Line | Effect |
//! |---|---|
//! | `load BYTES` | Drops the program, and compiles these raw instructions, or this object's first program |
//! | `run BYTES` | Prints what the program gives for this packet |
//! | `interpret BYTES` | The same, from the reference interpreter |
//! | `quit` | Turns the machine off |
//!
//! An answer ends with the ticks of the board's clock that the work took.

#![no_std]
#![no_main]

mod board;
mod serial;

use core::fmt::{Display, Write};
use core::mem::MaybeUninit;

use board::Uart;
use dagling_ebpf::{
    ArrayMaps, Config, Environment, Error, Executable, Fault, Object, Program, Region,
};
use dagling_targets::{HOST, Options, compile_baseline};
use serial::{Command, Line};

/// Pointers take twice the room on AArch64.
const WORKING_BYTES: usize = (43 << 10) * size_of::<usize>() / 4;
const CODE_BYTES: usize = 9 << 10;
const MOST_INSTRUCTIONS: usize = 320;
const DATA_BYTES: usize = 768;
const PACKET_BYTES: usize = 512;
/// What is left of a microcontroller's stack between `report` and the deepest helper.
const MOST_FRAME_BYTES: u32 = 5 << 10;
const BUDGET: u32 = 100_000;

/// What holds a program.
struct Buffers {
    working: [MaybeUninit<u8>; WORKING_BYTES],
    /// A program also arrives here, and is copied out before it is compiled.
    code: [u8; CODE_BYTES],
    instructions: [u8; 8 * MOST_INSTRUCTIONS],
    data: [u8; DATA_BYTES],
}

static mut BUFFERS: Buffers = Buffers {
    working: [MaybeUninit::uninit(); WORKING_BYTES],
    code: [0; CODE_BYTES],
    instructions: [0; 8 * MOST_INSTRUCTIONS],
    data: [0; DATA_BYTES],
};

/// A checked program, with its data and its maps.
struct Linked<'b> {
    program: Program<'b>,
    regions: [Region<'b>; 2],
    maps: ArrayMaps<'b>,
}

// Its frame is off the stack while the program compiles.
#[inline(never)]
fn link<'b>(
    bytes: &[u8],
    instructions: &'b mut [u8],
    mut data: &'b mut [u8],
) -> Result<Linked<'b>, Error> {
    if !Object::is_elf(bytes) {
        let copy = instructions.get_mut(..bytes.len());
        let copy = copy.ok_or(Error::TooSmall("the buffer for instructions"))?;
        copy.copy_from_slice(bytes);
        return Ok(Linked {
            program: Program::new(copy)?,
            regions: [Region::EMPTY; 2],
            maps: ArrayMaps::default(),
        });
    }
    let object = Object::parse(bytes)?;
    let name = object.programs().next().unwrap_or_default();
    Ok(Linked {
        program: object.link(name, instructions, ArrayMaps::resolve)?,
        regions: object.load_data(&mut data)?.regions(),
        maps: ArrayMaps::new(&object, &mut data)?,
    })
}

impl Buffers {
    /// Compiles the program in the first `len` bytes of `self.code`.
    // Its frame is off the stack while the program runs.
    #[inline(never)]
    fn load(&mut self, len: usize) -> Result<(Linked<'_>, Executable<'_>), Error> {
        let linked = link(&self.code[..len], &mut self.instructions, &mut self.data)?;
        let mut config = Config::default();
        config.is_single_threaded = true;
        config.most_frame_bytes = MOST_FRAME_BYTES;
        let Self { working, code, .. } = self;
        // SAFETY: all RAM is executable here, and the code is the function's, for this host.
        let executable = unsafe {
            linked
                .program
                .install(&config, working, code, &HOST, |function, output| {
                    compile_baseline(function, &HOST, &Options::default(), output)
                })
        }?;
        Ok((linked, executable))
    }
}

fn complain(error: &dyn Display) {
    _ = writeln!(Uart, "error: {error}");
}

/// Obeys lines until one starts with `load`, and returns that.
// Its packet is off the stack while a program compiles.
#[inline(never)]
fn serve(mut loaded: Option<&mut (Linked<'_>, Executable<'_>)>) -> Line {
    loop {
        let line = Line::start();
        let interprets = match line.command {
            Command::Load => return line,
            Command::Quit => {
                _ = writeln!(Uart, "goodbye");
                board::power_off()
            }
            Command::Run => false,
            Command::Interpret => true,
            Command::Unknown => {
                _ = line.bytes(&mut []);
                complain(&"expected `load`, `run`, `interpret` or `quit`");
                continue;
            }
        };
        match (line.bytes(&mut [0; PACKET_BYTES]), &mut loaded) {
            (Err(error), _) => complain(&error),
            (_, None) => complain(&"no program is loaded"),
            (Ok(packet), Some((linked, executable))) => {
                filter(linked, (!interprets).then_some(executable), packet);
            }
        }
    }
}

/// Runs `executable` on `packet`, or without one the interpreter.
fn filter(linked: &mut Linked<'_>, executable: Option<&Executable<'_>>, packet: &mut [u8]) {
    let environment = &mut Environment {
        regions: &linked.regions,
        helpers: &mut linked.maps,
        budget: BUDGET,
    };
    let packet = Region::writable(packet);
    match executable {
        Some(executable) => report(|| executable.run(packet, environment)),
        None => report(|| linked.program.interpret(packet, environment)),
    }
}

// Each way to run has a large frame, and they must not add up.
#[inline(never)]
fn report(run: impl FnOnce() -> Result<u64, Fault>) {
    let start = board::ticks();
    let outcome = run();
    let ticks = board::ticks().wrapping_sub(start);
    match outcome {
        Ok(result) => _ = writeln!(Uart, "{result} in {ticks} ticks"),
        Err(fault) => complain(&fault),
    }
}

// SAFETY: nothing else in the program has this name.
#[unsafe(no_mangle)]
extern "C" fn main() -> ! {
    board::start();
    let buffers = &raw mut BUFFERS;
    // SAFETY: this runs once, and nothing else names the buffers.
    let buffers = unsafe { &mut *buffers };
    let mut line = serve(None);
    loop {
        let received = line.bytes(&mut buffers.code).map(|bytes| bytes.len());
        let start = board::ticks();
        line = match received.map(|len| buffers.load(len)) {
            Ok(Ok(ref mut loaded)) => {
                let ticks = board::ticks().wrapping_sub(start);
                let count = loaded.0.program.instruction_count();
                _ = writeln!(Uart, "loaded {count} instructions in {ticks} ticks");
                serve(Some(loaded))
            }
            Ok(Err(error)) => {
                complain(&error);
                serve(None)
            }
            Err(error) => {
                complain(&error);
                serve(None)
            }
        };
    }
}
