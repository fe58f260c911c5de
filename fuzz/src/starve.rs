//! Any arena, output buffer and fuel give the same code as a roomy run, or the error for what is
//! short. What [`Size`] promises is never short.

use std::mem::MaybeUninit;

use anyhow::{Context, Result, anyhow, ensure};
use dagling::architecture::Architecture;
use dagling_core::baseline::is_scalar;
use dagling_host_tests::ARENA_BYTES;
use dagling_host_tests::generate::Choices;
use dagling_host_tests::size::size_of_function;
use dagling_llvm::{Bump, FunctionReader, GlobalId, Module, Outline};
use dagling_targets::{Arena, Code, ErrorKind, Relocation, Size, Target, compile};

use crate::Reach;
use crate::setup::Setup;

const ROOMY: Means = Means {
    arena: ARENA_BYTES,
    output: 1 << 20,
    fuel: u64::MAX,
    failing_allocation: 0,
    junk: None,
    is_observed: false,
};
const TRIALS: usize = 2;

/// What a compilation is given.
#[derive(Clone, Copy, Debug)]
struct Means {
    arena: usize,
    output: usize,
    fuel: u64,
    /// Counted from one; zero for none.
    failing_allocation: u64,
    /// What both buffers hold at first, which must not show in the code.
    junk: Option<u8>,
    /// An observer takes memory and fuel of its own, and must not show in the code.
    is_observed: bool,
}

/// All that a compilation gives.
#[derive(PartialEq)]
struct Product {
    bytes: Vec<u8>,
    figures: [u32; 3],
    fuel: u64,
    peak: usize,
    /// The size of a function that went to the baseline tier alone.
    size: Option<Size>,
}

impl Product {
    fn new(code: &Code<'_>, peak: usize, size: Option<Size>) -> Self {
        let mut bytes = [code.text(), code.constants()].concat();
        bytes.extend(code.relocations().flat_map(Relocation::to_bytes));
        bytes.extend(
            code.block_offsets()
                .flat_map(|(block, offset)| Code::block_entry(block, offset)),
        );
        let figures = [
            code.frame_size(),
            code.text_alignment(),
            code.constants_alignment(),
        ];
        Self {
            bytes,
            figures,
            fuel: code.statistics().fuel,
            peak,
            size,
        }
    }
}

/// One function of a text, and how to compile it.
struct Case<'s> {
    setup: &'s Setup,
    target: Box<dyn Target>,
    module: Module<'s>,
    reader: FunctionReader<'s>,
    function: GlobalId,
}

impl<'s> Case<'s> {
    fn new(setup: &'s Setup, source: &'s str, bump: &'s Bump) -> Result<Self> {
        let outline = Outline::scan(source.as_bytes(), bump);
        let module =
            outline.and_then(|outline| Module::new(outline, setup.architecture.data_layout()));
        let module = module.map_err(|error| anyhow!("{error}"))?;
        let function = *module
            .defined_functions()
            .first()
            .context("there is no function")?;
        Ok(Self {
            setup,
            target: setup.target()?,
            module,
            reader: FunctionReader::new(bump),
            function,
        })
    }

    /// The outcome, and whether an allocation was made to fail.
    fn attempt(&mut self, means: Means) -> (Result<Product, (ErrorKind, String)>, bool) {
        let mut memory = Box::new_uninit_slice(means.arena);
        let mut output = vec![means.junk.unwrap_or(0); means.output];
        if let Some(junk) = means.junk {
            memory.fill(MaybeUninit::new(junk));
        }
        let mut arena = Arena::new(&mut memory);
        let mut options = self.setup.options();
        arena.fail_allocation(means.failing_allocation);
        options.fuel = Some(means.fuel);
        options.check_allocation = false;
        options.observer = means.is_observed.then_some(&|_| ());
        let mut size = None;
        let code = self
            .reader
            .read(&mut self.module, self.function, &mut arena)
            .and_then(|function| {
                size = (options.without_dag && is_scalar(&function))
                    .then(|| size_of_function(&function));
                compile(function, &*self.target, &options, &mut output)
                    .map_err(|error| self.reader.locate(error))
            });
        let outcome = code.map(|code| Product::new(&code, arena.peak(), size));
        let has_failed = means.failing_allocation != 0 && !arena.awaits_failure();
        (
            outcome.map_err(|error| (error.kind(), error.to_string())),
            has_failed,
        )
    }

    fn roomy(&mut self, is_observed: bool) -> Result<Product> {
        self.attempt(Means {
            is_observed,
            ..ROOMY
        })
        .0
        .map_err(|(_, message)| anyhow!(message))
    }

    fn check(&mut self, roomy: &Product, means: Means) -> Result<Reach> {
        let (outcome, has_failed) = self.attempt(means);
        let lacks_memory = has_failed || means.arena < roomy.peak;
        let lacks_fuel = means.fuel < roomy.fuel;
        let Err((kind, message)) = outcome else {
            ensure!(
                !lacks_memory && !lacks_fuel,
                "{means:?} is too little, and gave no error"
            );
            ensure!(
                outcome.is_ok_and(|product| product == *roomy),
                "{means:?} gave other code"
            );
            return Ok(Reach::Whole);
        };
        let is_due = match kind {
            ErrorKind::OutOfMemory => lacks_memory,
            ErrorKind::OutOfFuel => lacks_fuel,
            ErrorKind::OutputFull => means.output < ample_output(roomy),
            _ => false,
        };
        ensure!(is_due, "{means:?} gave {kind:?}: {message}");
        Ok(Reach::Early)
    }
}

/// Encoding needs a little room past what it leaves.
fn ample_output(roomy: &Product) -> usize {
    roomy.bytes.len() + 256
}

pub fn starve(bytes: &[u8]) -> Result<Reach> {
    let mut choices = Choices::new(bytes);
    let setup = Setup::chosen(&mut choices, &Architecture::ALL, false);
    let seed = choices.u64(..);
    let source = setup.program(choices, &[]);
    Reach::of_program(starve_function(&setup, &source, &mut Choices::seeded(seed)))
        .with_context(|| format!("; {setup}\n{source}"))
}

fn starve_function(setup: &Setup, source: &str, choices: &mut Choices) -> Result<()> {
    let bump = Bump::new();
    let mut case = Case::new(setup, source, &bump)?;
    let roomy = case.roomy(false)?;
    if let Some(size) = roomy.size {
        let promised = Means {
            arena: size.arena_bytes(),
            output: size.output_bytes(),
            ..ROOMY
        };
        ensure!(
            case.check(&roomy, promised)? == Reach::Whole,
            "{promised:?} is too little for {size:?}"
        );
    }
    let is_observed = choices.one_in(2);
    let observed = case.roomy(is_observed)?;
    ensure!(
        (&observed.bytes, observed.figures) == (&roomy.bytes, roomy.figures),
        "an observer changed the code"
    );
    let roomy = observed;
    for _ in 0..TRIALS {
        // Just enough most often, so that one thing at a time is short.
        let mut up_to = |enough: u64| match choices.u8(..8) {
            0 => choices.u64(..=enough),
            1 => enough.saturating_sub(choices.u64(..300)),
            2 => enough + choices.u64(..100),
            _ => enough,
        };
        let [arena, output] =
            [roomy.peak, ample_output(&roomy)].map(|enough| up_to(enough as u64) as usize);
        let fuel = up_to(roomy.fuel);
        let most = 2 << choices.u32(..9);
        let failing_allocation = if choices.one_in(3) {
            choices.u64(..most)
        } else {
            0
        };
        let junk = Some(choices.u8(..));
        case.check(
            &roomy,
            Means {
                arena,
                output,
                fuel,
                failing_allocation,
                junk,
                is_observed,
            },
        )?;
    }
    Ok(())
}

/// Fails each allocation of the first function of `source` in turn, and counts them.
#[cfg(test)]
pub fn fail_each_allocation(setup: &Setup, source: &str) -> Result<u64> {
    let bump = Bump::new();
    let mut case = Case::new(setup, source, &bump)?;
    let roomy = case.roomy(false)?;
    let mut means = Means {
        arena: roomy.peak,
        output: ample_output(&roomy),
        failing_allocation: 1,
        ..ROOMY
    };
    while case.check(&roomy, means)? == Reach::Early {
        means.failing_allocation += 1;
    }
    Ok(means.failing_allocation - 1)
}
