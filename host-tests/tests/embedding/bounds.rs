//! The arena and the fuel bound every phase, on every target.

use std::collections::BTreeSet;

use dagling_examples::crc32;
use dagling_targets::{
    AArch64, Access, Arena, Builder, Error, ErrorKind, Function, Hexagon, Level, Opcode, Options,
    Param, Phase, RiscV, Signature, Statistics, Target, Thumb, Type, Wasm, X86, compile,
};

use crate::{UNARY, symbols};

const SMALL_ARENA: usize = 8 << 10;

pub fn for_each_way(mut check: impl FnMut(&str, &dyn Target, Options<'_>)) {
    let targets: [(_, &dyn Target); 7] = [
        ("x86-64", &X86::BASELINE),
        ("AArch64", &AArch64::BASELINE),
        ("WebAssembly", &Wasm::default()),
        ("Hexagon", &Hexagon::BASELINE),
        ("RV32", &RiscV::RV32IMAC),
        ("RV64", &RiscV::RV64GC),
        ("Thumb", &Thumb::CORTEX_M4F),
    ];
    for (name, target) in targets {
        for level in [Level::Fast, Level::Optimized] {
            check(&format!("{name}, {level:?}"), target, Options::new(level));
        }
    }
}

fn compile_crc(
    arena: &mut Arena<'_>,
    target: &dyn Target,
    options: &Options<'_>,
) -> Result<(Vec<u8>, Statistics), Error> {
    let mut output = [0; 1 << 10];
    compile(crc32(arena)?, target, options, &mut output)
        .map(|code| (code.text().into(), code.statistics()))
}

#[test]
fn a_crc_loop_compiles_in_eight_kibibytes() {
    let mut too_large = vec![];
    for_each_way(|way, target, options| {
        let mut memory = Box::new_uninit_slice(8 * SMALL_ARENA);
        let mut roomy = Arena::new(&mut memory);
        let expected = compile_crc(&mut roomy, target, &options).unwrap();
        let peak = roomy.peak();
        println!("{way}: {peak} bytes of arena, {:?}", expected.1);
        assert!(expected.1.instructions >= 30);
        if compile_crc(
            &mut Arena::new(&mut memory[..SMALL_ARENA]),
            target,
            &options,
        ) != Ok(expected)
        {
            too_large.push(format!("{way} takes {peak} bytes"));
        }
    });
    assert!(too_large.is_empty(), "{too_large:#?}");
}

#[test]
fn the_crc_loop_is_right() {
    for level in [Level::Fast, Level::Optimized] {
        let mut memory = Box::new_uninit_slice(8 * SMALL_ARENA);
        let (text, _) = compile_crc(
            &mut Arena::new(&mut memory),
            &X86::BASELINE,
            &Options::new(level),
        )
        .unwrap();
        let mut page = memmap2::MmapMut::map_anon(text.len()).unwrap();
        page.copy_from_slice(&text);
        let page = page.make_exec().unwrap();
        let digits = b"123456789";
        // SAFETY: the page holds a function of this signature, which names no address.
        let crc32: extern "C" fn(*const u8, i32) -> u32 =
            unsafe { std::mem::transmute(page.as_ptr()) };
        assert_eq!(crc32(digits.as_ptr(), 9), 0xCBF4_3926);
    }
}

/// A switch, and then many values that stay in registers through many blocks, so that each phase
/// needs more memory.
fn crowded<'a>(arena: &'a mut Arena<'_>) -> Result<Function<'a>, Error> {
    let mut b = Builder::new(arena, &UNARY);
    let address = b.symbol(symbols::<1>()[0], 0);
    let x = b.param(0);
    let [done, onward] = [(); 2].map(|()| b.block());
    let cases: Vec<_> = (0..30)
        .map(|power| (done, b.int(Type::I64, 3_i64.pow(power))))
        .collect();
    b.switch(x, &cases, onward);
    b.switch_to(done);
    b.ret(&[x]);
    b.switch_to(onward);
    let results = [(); 24].map(|()| b.load(Type::I64, address, Access::aligned(8).volatile()));
    let condition = b.cast(Opcode::Trunc, x, Type::I1);
    for _ in 0..20 {
        let aside = b.block();
        let next = b.block();
        b.branch(condition, aside, next);
        b.switch_to(aside);
        b.jump(next);
        b.switch_to(next);
    }
    let sum = results
        .into_iter()
        .fold(x, |sum, result| b.add(sum, result));
    b.ret(&[sum]);
    b.finish()
}

#[test]
fn a_full_arena_names_its_phase_and_serves_again() {
    let mut messages = BTreeSet::new();
    for_each_way(|way, target, options| {
        let compile_crowded = |arena: &mut Arena<'_>| {
            compile(crowded(arena)?, target, &options, &mut [0; 4096]).map(drop)
        };
        let mut memory = Box::new_uninit_slice(8 * SMALL_ARENA);
        let mut roomy = Arena::new(&mut memory);
        let small = compile_crc(&mut roomy, target, &options).unwrap();
        let small_peak = roomy.peak();
        compile_crowded(&mut roomy).unwrap();
        assert!(small_peak < roomy.peak());
        for bytes in (0..roomy.peak()).step_by(200) {
            let mut arena = Arena::new(&mut memory[..bytes]);
            let error = compile_crowded(&mut arena).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::OutOfMemory, "{way}, {bytes} bytes");
            assert!(
                bytes < small_peak
                    || compile_crc(&mut arena, target, &options).as_ref() == Ok(&small),
                "{way}"
            );
            messages.insert(error.to_string());
        }
    });
    for activity in [
        "building the IR",
        "preparing the IR",
        "selecting instructions",
        "allocating registers",
    ] {
        assert!(
            messages.contains(&format!("out of memory while {activity}")),
            "{messages:#?}"
        );
    }
}

#[test]
fn any_less_fuel_than_reported_runs_out() {
    for_each_way(|way, target, mut options| {
        let mut memory = Box::new_uninit_slice(8 * SMALL_ARENA);
        let mut roomy = Arena::new(&mut memory);
        let expected = compile_crc(&mut roomy, target, &options).unwrap();
        let peak = roomy.peak();
        let mut arena = Arena::new(&mut memory[..peak]);
        let mut phases = vec![];
        for fuel in 0..expected.1.fuel {
            options.fuel = Some(fuel);
            let error = compile_crc(&mut arena, target, &options).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::OutOfFuel, "{way}, {fuel} units");
            phases.push(error.phase());
        }
        phases.dedup();
        if options.level == Level::Fast {
            // The baseline tier gives values their homes before its pass, which does all the rest.
            assert!(
                phases[0] == Phase::Prepare
                    && phases.contains(&Phase::Allocate)
                    && phases.contains(&Phase::Select),
                "{way}: {phases:?}"
            );
        } else {
            assert_eq!(
                phases,
                [Phase::Prepare, Phase::Select, Phase::Allocate, Phase::Emit],
                "{way}"
            );
        }
        options.fuel = Some(expected.1.fuel);
        assert_eq!(
            compile_crc(&mut arena, target, &options),
            Ok(expected),
            "{way}"
        );
    });
}

#[test]
fn fuel_stops_one_instruction_that_expands_into_thousands() {
    for_each_way(|way, target, mut options| {
        let mut memory = Box::new_uninit_slice(1 << 20);
        let mut arena = Arena::new(&mut memory);
        let mut b = Builder::new(&mut arena, &Signature::new(&[Param::PTR], &[]));
        let address = b.param(0);
        let lanes = b.load(
            Type::int(3).unwrap().vector(1024).unwrap(),
            address,
            Access::UNALIGNED,
        );
        let squares = b.mul(lanes, lanes);
        b.store(address, squares, Access::UNALIGNED);
        b.ret(&[]);
        options.fuel = Some(100);
        let error = compile(b.finish().unwrap(), target, &options, &mut []).unwrap_err();
        assert_eq!(
            error.to_string(),
            "out of fuel while selecting instructions",
            "{way}"
        );
        assert!(
            arena.peak() < 64 << 10,
            "{way} went on to fill {} bytes",
            arena.peak()
        );
    });
}
