//! The builder's calls, and the tables that they become.

use dagling_targets::{
    AArch64, Access, Arena, Builder, Code, Error, ErrorKind, Hexagon, Level, Opcode, Options,
    Param, RiscV, Signature, Symbol, Target, Thumb, Type, UnwindRule, ValueLocation, Wasm, X86,
    compile, compile_baseline,
};

const LEVELS: [Level; 2] = [Level::Fast, Level::Optimized];
const UNARY: Signature<'_> = Signature::new(&[Param::I64], &[Param::I64]);

fn compiled<'o>(
    target: &dyn Target,
    level: Level,
    output: &'o mut [u8],
    build: impl Fn(&mut Builder<'_>),
) -> Result<Code<'o>, Error> {
    let mut memory = Box::new_uninit_slice(1 << 20);
    let mut arena = Arena::new(&mut memory);
    let mut builder = Builder::new(&mut arena, &UNARY);
    build(&mut builder);
    compile(builder.finish()?, target, &Options::new(level), output)
}

/// Variable 1 is the parameter, 2 its square of 128 bits, and 3 lies in a slot.
fn square(b: &mut Builder<'_>) {
    b.attributes().unwind_rules = true;
    let x = b.param(0);
    let slot = b.stack_slot(16, 8);
    let callee = b.symbol(Symbol::new(0).unwrap(), 0);
    b.describe_value(1, Some(x));
    b.describe_slot(3, slot);
    b.set_source(Some(10));
    let wide = b.cast(Opcode::ZExt, x, Type::I128);
    let product = b.mul(wide, wide);
    b.describe_value(2, Some(product));
    b.set_source(Some(20));
    let result = b.call(callee, &UNARY, &[x]);
    b.describe_value(1, None);
    b.set_source(Some(30));
    b.store(slot, product, Access::aligned(8));
    b.ret(&[result]);
}

#[test]
fn a_split_value_is_in_fragments_across_a_call() {
    // With the bits of a register, and of a pair if those make one piece.
    let targets: [(&dyn Target, u32, u32); 6] = [
        (&X86::BASELINE, 64, 64),
        (&AArch64::BASELINE, 64, 64),
        (&Hexagon::BASELINE, 32, 64),
        (&RiscV::RV32IMAC, 32, 32),
        (&RiscV::RV64GC, 64, 64),
        (&Thumb::CORTEX_M4F, 32, 32),
    ];
    for ((target, word, pair), level) in targets
        .into_iter()
        .flat_map(|target| LEVELS.map(|level| (target, level)))
    {
        let mut output = [0; 4096];
        let code = compiled(target, level, &mut output, square).unwrap();
        let call = code.relocations().next().unwrap().offset;
        let source = code
            .source_ranges()
            .find(|range| (range.start..range.end).contains(&call))
            .unwrap();
        assert_eq!(source.source, 20);
        assert!(code.source_ranges().map(|range| range.source).is_sorted());

        let at = |variable, offset| {
            let ranges = code
                .variable_ranges()
                .filter(|range| range.variable == variable);
            let mut ranges: Vec<_> = ranges
                .filter(|range| (range.start..range.end).contains(&offset))
                .collect();
            ranges.sort_by_key(|range| range.first_bit);
            ranges
        };
        let fragments: Vec<_> = at(2, source.end)
            .iter()
            .map(|range| (range.first_bit, range.bits))
            .collect();
        // The baseline tier keeps a split value in the frame, where a pair of registers is one
        // piece.
        let bits = if level == Level::Fast { pair } else { word };
        assert_eq!(
            fragments,
            (0..128 / bits)
                .map(|part| (part * bits, bits))
                .collect::<Vec<_>>(),
            "{level:?}"
        );
        assert!(
            at(1, source.end).is_empty() && code.variable_ranges().any(|range| range.variable == 1)
        );
        assert!(
            matches!(at(3, call)[..], [slot] if slot.bits == 128 && matches!(slot.location, ValueLocation::Memory { .. }))
        );

        let rules = || {
            code.unwind_rows()
                .filter(|row| row.offset < call)
                .map(|row| row.rule)
        };
        assert!(rules().any(|rule| matches!(rule, UnwindRule::Frame { .. })));
        assert!(
            level == Level::Fast || rules().any(|rule| matches!(rule, UnwindRule::Saved { .. }))
        );
    }
}

#[test]
fn an_output_without_room_for_the_tables_is_full() {
    let mut output = [0; 4096];
    let outcome = |output: &mut [u8]| {
        let code =
            compiled(&X86::BASELINE, Level::Fast, output, square).map_err(|error| error.kind())?;
        Ok(code.variable_ranges().collect::<Vec<_>>())
    };
    let whole = outcome(&mut output);
    for length in (0..1024).step_by(7) {
        assert!(
            [&whole, &Err(ErrorKind::OutputFull)].contains(&&outcome(&mut output[..length])),
            "{length}"
        );
    }
}

#[test]
fn any_allocation_may_fail() {
    for level in LEVELS {
        let mut memory = Box::new_uninit_slice(1 << 20);
        let mut output = [0; 4096];
        let mut arena = Arena::new(&mut memory);
        for nth in 1.. {
            arena.fail_allocation(nth);
            let mut b = Builder::new(&mut arena, &UNARY);
            let x = b.param(0);
            b.stack_map(1, 0, &[x]);
            square(&mut b);
            let code = b.finish().and_then(|function| {
                compile(function, &X86::BASELINE, &Options::new(level), &mut output)
            });
            if arena.awaits_failure() {
                assert!(code.is_ok() && nth > 50);
                break;
            }
            assert_eq!(
                code.unwrap_err().kind(),
                ErrorKind::OutOfMemory,
                "allocation {nth}"
            );
        }
    }
}

#[test]
fn a_stack_map_costs_no_code_and_a_patchpoint_its_bytes() {
    for level in LEVELS {
        let mut output = [0; 1024];
        let code = compiled(&X86::BASELINE, level, &mut output, |b| {
            let x = b.param(0);
            let seven = b.int(Type::I32, 7);
            let null = b.int(Type::PTR, 0);
            b.stack_map(1, 0, &[x, seven]);
            let result = b.patchpoint(2, 11, null, &UNARY, &[x], &[]);
            b.ret(&[result]);
        });
        let [map, patch] = code.unwrap().stack_maps().collect::<Vec<_>>()[..] else {
            panic!("there are two sites")
        };
        assert_eq!(
            [
                (map.id, map.offset, map.bytes),
                (patch.id, patch.offset, patch.bytes)
            ],
            [(1, 4, 0), (2, 4, 11)]
        );
        let live: Vec<_> = map
            .live_values()
            .map(|value| (value.bytes, value.location))
            .collect();
        assert_eq!(
            live,
            [
                (8, ValueLocation::Register(5)),
                (4, ValueLocation::Constant(7))
            ]
        );
    }
}

#[test]
fn the_baseline_tier_alone_keeps_live_values_where_a_call_leaves_them() {
    let mut memory = Box::new_uninit_slice(1 << 20);
    let mut arena = Arena::new(&mut memory);
    let mut b = Builder::new(&mut arena, &UNARY);
    let x = b.param(0);
    let callee = b.symbol(Symbol::new(0).unwrap(), 0);
    b.set_source(Some(7));
    let result = b.patchpoint(1, 16, callee, &UNARY, &[x], &[x, callee]);
    b.ret(&[result]);
    let mut options = Options::new(Level::Fast);
    options.check_allocation = true;
    let mut output = [0; 1024];
    let code =
        compile_baseline(b.finish().unwrap(), &X86::BASELINE, &options, &mut output).unwrap();

    let site = code.stack_maps().next().unwrap();
    let places: Vec<_> = site.live_values().map(|value| value.location).collect();
    const RBX: ValueLocation = ValueLocation::Register(3);
    assert!(
        matches!(places[..], [RBX, ValueLocation::Memory { .. }]),
        "{places:?}"
    );
    let covers_site = |start, end| start <= site.offset && site.offset + site.bytes <= end;
    assert!(
        code.source_ranges()
            .any(|range| range.source == 7 && covers_site(range.start, range.end))
    );
}

#[test]
fn what_a_site_cannot_do_is_an_error_that_says_why() {
    let refusal = |target: &dyn Target, site: fn(&mut Builder<'_>)| {
        let [fast, optimized] = LEVELS.map(|level| {
            let mut output = [0; 1024];
            let outcome = compiled(target, level, &mut output, |b| {
                site(b);
                b.unreachable();
            });
            outcome.unwrap_err().message()
        });
        assert_eq!(fast, optimized);
        optimized
    };
    for target in [&Hexagon::BASELINE as &dyn Target, &Wasm::default()] {
        assert!(refusal(target, |b| b.stack_map(0, 0, &[])).contains("has no stack maps"));
    }
    let wide = refusal(&X86::BASELINE, |b| {
        let wide = b.int(Type::I128, 1);
        b.stack_map(0, 0, &[wide]);
    });
    assert!(wide.contains("one register"));
    let short = refusal(&AArch64::BASELINE, |b| {
        let callee = b.int(Type::PTR, 0x1234_5678);
        b.patchpoint(0, 8, callee, &Signature::new(&[], &[]), &[], &[]);
    });
    assert!(short.contains("too few bytes"));
    let computed = refusal(&X86::BASELINE, |b| {
        let x = b.param(0);
        let callee = b.cast(Opcode::IntToPtr, x, Type::PTR);
        b.patchpoint(0, 16, callee, &Signature::new(&[], &[]), &[], &[]);
    });
    assert!(computed.contains("neither a symbol nor a constant"));
}
