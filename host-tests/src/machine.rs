//! Runs a whole module in the interpreter, in a simulated memory.
//!
//! The one outside function is `printf`, with `%llx` and `%lld` for `i64` arguments.

use crate::{ARENA_BYTES, read_module};
use anyhow::{Context, Result, anyhow, bail};
use dagling::report::describe;
use dagling_llvm::{Bump, Contents, FunctionReader, GlobalId, Module, Place};
use dagling_targets::ir::interpret::interpreted_address;
use dagling_targets::{Arena, Function, Host, Signature, Stop, Symbol, interpret};

/// The stack lies from here up, and the globals above it.
const BASE: u64 = 1 << 40;
const STACK_BYTES: usize = 1 << 20;
const MOST_BLOCKS: u64 = 10_000_000;
const MOST_NESTED_CALLS: u32 = 200;
/// What the stack holds before it is written.
const STALE_BYTE: u8 = 0xD5;

struct Machine<'m, 's, 'a> {
    module: &'m Module<'s>,
    functions: &'m [Option<Function<'a>>],
    /// For each global.
    addresses: Vec<u64>,
    memory: Vec<u8>,
    stack_pointer: u64,
    blocks_run: u64,
    nested_calls: u32,
    output: String,
    failure: Option<anyhow::Error>,
}

/// What the `main` of `source` prints. It must return zero.
pub fn run(source: &str) -> Result<String> {
    run_with_stack(source, STACK_BYTES)
}

/// [`run`], which takes less time to start with a smaller stack.
pub fn run_with_stack(source: &str, stack_bytes: usize) -> Result<String> {
    let bump = Bump::new();
    let mut module = read_module(source.as_bytes(), &bump)?;
    let mut reader = FunctionReader::new(&bump);
    let defined = module.defined_functions();
    let mut memories: Vec<_> = defined
        .iter()
        .map(|_| Box::new_uninit_slice(ARENA_BYTES))
        .collect();
    let mut arenas: Vec<_> = memories
        .iter_mut()
        .map(|memory| Arena::new(memory))
        .collect();
    let mut functions: Vec<_> = module.globals.iter().map(|_| None).collect();
    let mut labels = vec![0; module.label_count()];
    for (id, arena) in defined.into_iter().zip(&mut arenas) {
        functions[id.index()] = Some(
            reader
                .read(&mut module, id, arena)
                .map_err(|error| describe(&error, "test.ll", None))?,
        );
        reader
            .labels()
            .iter()
            .for_each(|&(label, block)| labels[label.index()] = interpreted_address(block));
    }
    let mut machine = Machine {
        module: &module,
        functions: &functions,
        addresses: vec![],
        memory: vec![STALE_BYTE; stack_bytes],
        stack_pointer: BASE + stack_bytes as u64,
        blocks_run: 0,
        nested_calls: 0,
        output: String::new(),
        failure: None,
    };
    machine.place_globals(&labels);
    let main = module
        .globals
        .iter()
        .position(|global| global.name == b"main")
        .context("there is no `main`")?;
    let mut status = [0];
    let stopped = machine
        .enter(GlobalId(main as u32), &[], &mut status)
        .is_err();
    match machine.failure {
        Some(failure) => Err(failure),
        None if stopped || status != [0] => bail!("`main` returned {}", status[0]),
        None => Ok(machine.output),
    }
}

impl Machine<'_, '_, '_> {
    fn place_globals(&mut self, labels: &[u64]) {
        for global in &self.module.globals {
            let start = self
                .memory
                .len()
                .next_multiple_of(global.alignment as usize);
            self.memory.resize(start, 0);
            if let Contents::Variable(data) = global.contents {
                self.memory.extend(data.bytes);
                self.memory.resize(start + data.size as usize, 0);
            }
            // Even a function takes a byte, so that every address is distinct.
            self.memory.push(STALE_BYTE);
            self.addresses.push(BASE + start as u64);
        }
        for (index, global) in self.module.globals.iter().enumerate() {
            if let Contents::Alias { target, offset } = global.contents {
                self.addresses[index] = self.addresses[target.index()].wrapping_add_signed(offset);
            }
        }
        let address_of = |place| match place {
            Place::Global(id) => self.addresses[id.index()],
            Place::Label(label) => labels[label.index()],
        };
        for (global, start) in self.module.globals.iter().zip(&self.addresses) {
            let Contents::Variable(data) = global.contents else {
                continue;
            };
            for relocation in data.relocations {
                let distance = address_of(relocation.target)
                    .wrapping_sub(relocation.base.map_or(0, address_of));
                let bytes = &distance
                    .wrapping_add_signed(relocation.addend)
                    .to_le_bytes()[..relocation.size as usize];
                self.memory[(start - BASE + relocation.offset) as usize..][..bytes.len()]
                    .copy_from_slice(bytes);
            }
        }
    }

    /// Keeps the first failure, which is the innermost.
    fn stop(&mut self, failure: anyhow::Error) -> Stop {
        self.failure.get_or_insert(failure);
        Stop
    }

    fn enter(&mut self, id: GlobalId, arguments: &[u64], results: &mut [u64]) -> Result<(), Stop> {
        let name = self.module.globals[id.index()].name.escape_ascii();
        let Some(function) = &self.functions[id.index()] else {
            return Err(self.stop(anyhow!("`{name}` is not defined")));
        };
        if self.nested_calls == MOST_NESTED_CALLS {
            return Err(self.stop(anyhow!("calls nest too deeply")));
        }
        self.nested_calls += 1;
        let outcome = interpret(function, self, arguments, results);
        self.nested_calls -= 1;
        outcome.map_err(|error| self.stop(anyhow!("in `{name}`: {error}")))
    }

    fn bytes(&mut self, address: u64, length: usize) -> Result<&mut [u8], Stop> {
        let start = address.wrapping_sub(BASE) as usize;
        if start
            .checked_add(length)
            .is_none_or(|end| end > self.memory.len())
        {
            return Err(self.stop(anyhow!("{length} bytes at {address:#x} are outside memory")));
        }
        Ok(&mut self.memory[start..][..length])
    }

    fn printf(&mut self, arguments: &[u64]) -> Option<()> {
        let format = self
            .memory
            .get(arguments.first()?.checked_sub(BASE)? as usize..)?;
        let mut pieces = std::ffi::CStr::from_bytes_until_nul(format)
            .ok()?
            .to_str()
            .ok()?
            .split("%ll");
        self.output += pieces.next()?;
        for (piece, &value) in pieces.zip(&arguments[1..]) {
            self.output += &match piece.split_at_checked(1)? {
                ("x", rest) => format!("{value:x}{rest}"),
                ("d", rest) => format!("{}{rest}", value as i64),
                _ => return None,
            };
        }
        Some(())
    }
}

impl Host for Machine<'_, '_, '_> {
    fn address_of(&mut self, symbol: Symbol) -> Result<u64, Stop> {
        Ok(if symbol.is_weak() {
            0
        } else {
            self.addresses[symbol.index() as usize]
        })
    }

    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Stop> {
        self.bytes(address, bytes.len())
            .map(|memory| bytes.copy_from_slice(memory))
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Stop> {
        self.bytes(address, bytes.len())
            .map(|memory| memory.copy_from_slice(bytes))
    }

    fn stack_pointer(&mut self) -> &mut u64 {
        &mut self.stack_pointer
    }

    fn call(
        &mut self,
        callee: u64,
        _: &Signature<'_>,
        arguments: &[u64],
        results: &mut [u64],
    ) -> Result<(), Stop> {
        let mut globals = self.addresses.iter().zip(&self.module.globals);
        match globals.position(|(&address, global)| address == callee && global.is_function()) {
            Some(index) if self.module.globals[index].name == b"printf" => self
                .printf(arguments)
                .ok_or_else(|| self.stop(anyhow!("a format is not supported"))),
            Some(index) => self.enter(GlobalId(index as u32), arguments, results),
            None => Err(self.stop(anyhow!("{callee:#x} is not a function"))),
        }
    }

    fn tick(&mut self) -> Result<(), Stop> {
        self.blocks_run += 1;
        if self.blocks_run > MOST_BLOCKS {
            Err(self.stop(anyhow!("the program runs too long")))
        } else {
            Ok(())
        }
    }
}
