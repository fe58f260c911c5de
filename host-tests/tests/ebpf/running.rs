//! Results, faults, and the bounds on compiling.

use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, ensure};
use dagling_ebpf::{
    Config, Environment, Error, FaultKind, MOST_REGIONS, Memory, Program, Region, SIGNATURE, Tier,
    arena_bytes,
};
use dagling_host_tests::ebpf::{EXIT, World, generate, slot, ways, written_cases};
use dagling_host_tests::gather;
use dagling_host_tests::generate::Choices;
use dagling_targets::{
    Arena, BaselineTarget, Builder, ErrorKind, HOST, Options, RiscV, Thumb, compile_baseline,
    optimize,
};

#[test]
#[ignore = "needs clang-22"]
fn written_programs_give_what_the_standard_says() -> Result<()> {
    gather(written_cases()?.into_iter().zip(0..).map(|(case, seed)| {
        let check = || {
            let outcome = World::USUAL.compare(&Program::new(&case.code)?, &ways(seed))?;
            ensure!(outcome.result == case.expected, "{:x?}", outcome.result);
            Ok(())
        };
        (case.source, check())
    }))
}

#[test]
fn generated_programs_end_in_each_way() -> Result<()> {
    let mut endings = std::collections::HashMap::new();
    for seed in 0..1000 {
        let code = generate(&mut Choices::seeded(seed));
        let result = World::USUAL.interpret(&Program::new(&code)?)?.result;
        let kind = result.err().map(|fault| fault.kind as u32);
        *endings.entry(kind).or_insert(0) += 1;
    }
    assert!(endings[&None] > 300 && endings.len() == 7, "{endings:?}");
    Ok(())
}

/// The baseline tier's code for `code`, made in `working` bytes.
fn text_of(
    code: &[u8],
    config: &Config,
    target: &dyn BaselineTarget,
    working: usize,
) -> Result<Vec<u8>> {
    let program = Program::new(code)?;
    let mut working = Box::new_uninit_slice(working);
    let parts = working.split_at_mut_checked(program.scratch_bytes());
    let (scratch, rest) = parts.context("no room for scratch")?;
    let mut arena = Arena::new(rest);
    let mut b = Builder::new(&mut arena, &SIGNATURE);
    program.build(&mut b, config, scratch)?;
    let output = &mut vec![0; 1 << 20];
    let code = compile_baseline(b.finish()?, target, &Options::default(), output)?;
    Ok(code.text().to_vec())
}

#[test]
fn the_stated_arena_is_enough_for_the_costliest_instructions() -> Result<()> {
    let exchange = slot(0xDB, 3, 4, 8, 0xF1);
    let costly = [
        exchange,
        slot(0x85, 0, 1, 0, -1),
        slot(0x3F, 3, 4, 1, 0),
        slot(0x2D, 3, 4, -1, 0),
    ];
    let repeated = costly
        .iter()
        .flat_map(|&each| [0, 1, 100].map(|count| [each.repeat(count), EXIT.into()].concat()));
    let generated = (0..20).map(|seed| generate(&mut Choices::seeded(seed)));
    for code in repeated.chain(generated) {
        for target in [
            &HOST as &dyn BaselineTarget,
            &Thumb::CORTEX_M3,
            &RiscV::RV32I,
        ] {
            text_of(
                &code,
                &Config::default(),
                target,
                arena_bytes(code.len() / 8),
            )?;
        }
    }
    assert_eq!(arena_bytes(usize::MAX), usize::MAX);
    Ok(())
}

#[test]
fn too_little_memory_is_an_error() -> Result<()> {
    let code = generate(&mut Choices::seeded(1));
    let program = Program::new(&code)?;
    let memory = &mut [0; 8];
    for bytes in (0..40_000).step_by(97) {
        let working = &mut Box::new_uninit_slice(bytes);
        // SAFETY: the code does not fit, so none is installed.
        let outcome = unsafe {
            program.install(&Config::default(), working, memory, &HOST, |f, output| {
                compile_baseline(f, &HOST, &Options::default(), output)
            })
        };
        match outcome.unwrap_err() {
            Error::Compiler(error) if error.kind() == ErrorKind::OutputFull => {
                assert!(bytes > 1000)
            }
            Error::Compiler(error) => assert_eq!(error.kind(), ErrorKind::OutOfMemory),
            error => assert_eq!(error, Error::TooSmall("the working memory")),
        }
    }
    Ok(())
}

/// It computes `count` multiples of `r2`, and has a way out after each. Then it computes them all
/// again. The baseline tier keeps a slot for each way out, and the optimizer one for each multiple.
fn spilling(count: i16) -> Vec<u8> {
    let multiple = |n: i16| {
        [
            slot(0xBF, 3, 2, 0, 0),
            slot(0x27, 3, 0, 0, 1001 + 2 * i32::from(n)),
            slot(0xAF, 0, 3, 0, 0),
            slot(0x2F, 0, 0, 0, 0),
        ]
    };
    let mut code = vec![];
    for n in 0..count {
        code.extend(multiple(n));
        code.extend([slot(0x15, 0, 0, 1, 5), slot(0x05, 0, 0, 2, 0)]);
        code.extend([slot(0x0F, 0, 3, 0, 0), EXIT]);
    }
    code.extend((0..count).flat_map(multiple));
    code.push(EXIT);
    code.concat()
}

#[test]
fn a_program_cannot_force_a_frame_over_the_limit() -> Result<()> {
    let code = spilling(1200);
    let program = Program::new(&code)?;
    let too_large = Error::TooSmall("the stack that the host allows");
    let usual = &Config::default();
    let mut roomy = *usual;
    roomy.most_frame_bytes = 64 << 10;
    let environment = &mut Environment {
        regions: &[],
        helpers: &mut (),
        budget: 0,
    };
    let input = Region::read_only(b"abc");
    let expected = program.interpret(input, environment)?;
    for tier in [Tier::Baseline, Tier::Optimized] {
        assert_eq!(program.jit(usual, tier).unwrap_err(), too_large);
        let executable = program.jit(&roomy, tier)?;
        assert_eq!(executable.run(input, environment), Ok(expected));
    }

    let working = &mut Box::new_uninit_slice(64 << 20);
    let memory = &mut vec![0; 1 << 20];
    // SAFETY: the code is refused, so none is installed.
    let outcome = unsafe {
        program.install(usual, working, memory, &HOST, |f, output| {
            compile_baseline(f, &HOST, &Options::default(), output)
        })
    };
    assert_eq!(outcome.unwrap_err(), too_large);
    Ok(())
}

#[test]
fn a_key_blinds_the_programs_constants() -> Result<()> {
    const PLANTED: i32 = 0x3C90_C3A5;
    let code = [
        slot(0xA7, 2, 0, 0, PLANTED),
        slot(0x62, 1, 0, 0, PLANTED),
        slot(0xBF, 0, 2, 0, 0),
        EXIT,
    ];
    let mut config = Config::default();
    for key in [None, Some([7; 16])] {
        config.blinding_key = key;
        let text = text_of(code.as_flattened(), &config, &HOST, 1 << 20)?;
        let shows = text.windows(4).any(|bytes| bytes == PLANTED.to_le_bytes());
        assert_eq!(shows, key.is_none());
    }
    Ok(())
}

#[test]
fn regions_are_counted_and_helpers_are_checked() -> Result<()> {
    let code = [slot(0x85, 0, 0, 0, 1), EXIT];
    let executable = Program::new(code.as_flattened())?.jit(&Config::default(), Tier::Baseline)?;
    let mut helpers = |_, [input, len, ..]: [u64; 5], mut memory: Memory<'_, '_>| {
        let bytes = &mut [0; 3];
        assert_eq!(memory.read(input + len - 2, bytes), Err(FaultKind::BadRead));
        assert_eq!(memory.write(input, bytes), Err(FaultKind::BadWrite));
        memory.read(input + 1, bytes)?;
        assert_eq!(bytes, b"bcd");
        memory.grant(Region::read_only(b"one"))?;
        memory.grant(Region::read_only(b"one"))
    };
    for count in [MOST_REGIONS - 1, MOST_REGIONS, MOST_REGIONS + 1] {
        let environment = &mut Environment {
            regions: &vec![Region::EMPTY; count],
            helpers: &mut helpers,
            budget: 0,
        };
        let outcome = executable.run(Region::read_only(b"abcd"), environment);
        let expected = (count < MOST_REGIONS).then(|| Region::address(count as u8));
        let expected = expected.ok_or(FaultKind::TooManyRegions);
        assert_eq!(outcome.map_err(|fault| fault.kind), expected);
    }
    Ok(())
}

#[test]
fn atomics_are_atomic_between_threads() -> Result<()> {
    const ROUNDS: i32 = 300_000;
    let code = [
        slot(0xB7, 2, 0, 0, 1),
        slot(0xDB, 1, 2, 0, 0),
        slot(0x07, 0, 0, 0, 1),
        slot(0xA5, 0, 0, -3, ROUNDS),
        EXIT,
    ];
    for tier in [Tier::Baseline, Tier::Optimized] {
        let executable = Program::new(code.as_flattened())?.jit(&Config::default(), tier)?;
        let counter = AtomicU64::new(0);
        let run = || {
            // SAFETY: the counter outlives the run, and only atomic operations touch it.
            let shared = unsafe { Region::from_raw_parts(counter.as_ptr().cast(), 8, true) };
            let environment = &mut Environment {
                regions: &[],
                helpers: &mut (),
                budget: u32::MAX,
            };
            executable.run(shared, environment).unwrap()
        };
        std::thread::scope(|scope| [scope.spawn(run), scope.spawn(run)].map(drop));
        assert_eq!(counter.load(Ordering::Relaxed), 2 * ROUNDS as u64);
    }
    Ok(())
}

#[test]
fn the_optimizer_removes_a_check_that_the_program_has_made() -> Result<()> {
    for (least_length, is_enough) in [(14, true), (13, false)] {
        let code = [
            slot(0xA5, 2, 0, 3, least_length),
            slot(0x69, 3, 1, 12, 0),
            slot(0x7B, 10, 3, -8, 0),
            slot(0x79, 0, 10, -8, 0),
            EXIT,
        ];
        let program = Program::new(code.as_flattened())?;
        let working = &mut Box::new_uninit_slice(1 << 20);
        let mut arena = Arena::new(working);
        let mut b = Builder::new(&mut arena, &SIGNATURE);
        let scratch = &mut Box::new_uninit_slice(program.scratch_bytes());
        program.build(&mut b, &Config::default(), scratch)?;
        let text = optimize(b.finish()?, &HOST, &Options::default())?.to_string();
        // With the stack in registers, only a fault stores.
        assert_eq!(text.contains("store"), !is_enough, "{text}");
    }
    Ok(())
}
