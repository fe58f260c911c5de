//! A function does the same in the interpreter before the optimizer and after each of its passes,
//! and its debug information changes no byte of its code.

mod program;

use anyhow::{Context, Result, ensure};
use dagling_host_tests::generate::Choices;
use dagling_targets::{
    Arena, Function, Host, Options, PASS_COUNT, Signature, Stop, Symbol, X86, compile, interpret,
};

use crate::Reach;
use program::{AREA_BYTES, build};

/// The areas that the function is given lie from here on, and then the stack.
const BASE: u64 = 0x1_0000;
const AREAS: usize = 3;
const MEMORY_BYTES: usize = 2048;
const MOST_BLOCKS: u32 = 3000;
/// The optimizer may add a block before each loop.
const MOST_BLOCKS_AFTER: u32 = 3 * MOST_BLOCKS;

/// All that the world can see of a run.
#[derive(Debug, PartialEq)]
struct Outcome {
    /// The result, or the message of what stopped it.
    result: Result<u64, &'static str>,
    areas: Vec<u8>,
    /// The number that each call was given, and the bytes that it saw.
    calls: Vec<[u64; 2]>,
}

struct World {
    memory: [u8; MEMORY_BYTES],
    stack_pointer: u64,
    blocks_left: u32,
    calls: Vec<[u64; 2]>,
}

impl World {
    fn bytes(&mut self, address: u64, length: usize) -> Result<&mut [u8], Stop> {
        let start = address.wrapping_sub(BASE) as usize;
        let rest = self.memory.get_mut(start..).ok_or(Stop)?;
        rest.get_mut(..length).ok_or(Stop)
    }
}

impl Host for World {
    /// The symbols overlap each other, in the first area.
    fn address_of(&mut self, symbol: Symbol) -> Result<u64, Stop> {
        Ok(BASE + 4 * u64::from(symbol.index()))
    }

    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Stop> {
        bytes.copy_from_slice(self.bytes(address, bytes.len())?);
        Ok(())
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Stop> {
        self.bytes(address, bytes.len())?.copy_from_slice(bytes);
        Ok(())
    }

    fn stack_pointer(&mut self) -> &mut u64 {
        &mut self.stack_pointer
    }

    /// Reads and changes the word that it is pointed to.
    fn call(
        &mut self,
        _: u64,
        _: &Signature<'_>,
        arguments: &[u64],
        results: &mut [u64],
    ) -> Result<(), Stop> {
        let word = self.bytes(arguments[0], 8)?;
        let seen = u64::from_le_bytes((*word).try_into().unwrap());
        word.copy_from_slice(&(seen.rotate_left(9) ^ arguments[1]).to_le_bytes());
        self.calls.push([arguments[1], seen]);
        results[0] = seen % 11;
        Ok(())
    }

    fn tick(&mut self) -> Result<(), Stop> {
        self.blocks_left = self.blocks_left.checked_sub(1).ok_or(Stop)?;
        Ok(())
    }
}

/// None if it takes more than `blocks`.
fn run(function: &Function<'_>, seed: u64, blocks: u32) -> Option<Outcome> {
    let mut noise = Choices::seeded(seed);
    let mut world = World {
        memory: [0xD5; MEMORY_BYTES],
        stack_pointer: BASE + MEMORY_BYTES as u64,
        blocks_left: blocks,
        calls: vec![],
    };
    let area_bytes = AREAS * AREA_BYTES as usize;
    world.memory[..area_bytes].fill_with(|| noise.pick(&[0, 0, 0, 1, 3, 0x7F, 0x80, 0xFF]));
    let [first, second, constant] = [0, 1, 2].map(|area| BASE + area * u64::from(AREA_BYTES));
    let overlapping = first + noise.u64(..9);
    let [x, y] = [(); 2].map(|()| program::number(&mut noise) as u64);
    let mut result = [0];
    let arguments = [first, second, constant, overlapping, x, y];
    let ended = interpret(function, &mut world, &arguments, &mut result);
    (world.blocks_left > 0).then(|| Outcome {
        result: ended.map(|()| result[0]).map_err(|error| error.message()),
        areas: world.memory[..area_bytes].to_vec(),
        calls: world.calls,
    })
}

pub fn optimize(bytes: &[u8]) -> Result<Reach> {
    let target = X86::new("", "")?;
    let mut memory = Box::new_uninit_slice(crate::SMALL_ARENA_BYTES);
    let mut arena = Arena::new(&mut memory);
    let given = build(&mut arena, bytes, false)?;
    let listing = given.to_string();
    let expected: Vec<_> = (0..3)
        .filter_map(|seed| Some((seed, run(&given, seed, MOST_BLOCKS)?)))
        .collect();

    let mut options = Options::default();
    options.check_allocation = true;
    let mut earlier = listing.clone();
    for passes in 1..=PASS_COUNT {
        options.pass_limit = Some(passes);
        let function = build(&mut arena, bytes, false)?;
        let function = dagling_targets::optimize(function, &target, &options)
            .with_context(|| format!("pass {passes} of\n{earlier}"))?;
        let later = function.to_string();
        for (seed, expected) in expected.iter().filter(|_| later != earlier) {
            let actual = run(&function, *seed, MOST_BLOCKS_AFTER);
            ensure!(
                actual.as_ref() == Some(expected),
                "with input {seed}, {actual:x?} is not {expected:x?}, after pass {passes} made\n\
                 {later}\nof\n{earlier}"
            );
        }
        earlier = later;
    }

    let mut output = vec![0; 1 << 17];
    let mut code = |describes| -> Result<Vec<u8>> {
        let function = build(&mut arena, bytes, describes)?;
        let function = dagling_targets::optimize(function, &target, &options)?;
        let code = compile(function, &target, &options, &mut output)?;
        Ok(code.text().to_vec())
    };
    ensure!(
        code(false).with_context(|| earlier.clone())? == code(true)?,
        "debug information changes the code of\n{listing}"
    );
    Ok(if expected.is_empty() {
        Reach::Early
    } else {
        Reach::Whole
    })
}
