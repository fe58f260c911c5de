//! The optimizer. `fixtures/optimizer/` has what each pass makes of a few functions, which
//! `UPDATE_EXPECT=1` writes anew. The other tests are of what only the builder can say.

use std::fmt::Write;

use dagling::compile::Settings;
use dagling::explain::Explanation;
use dagling_host_tests::{ARENA_BYTES, for_each_function, sources_in};
use dagling_targets::IntCondition::{Ne, Uge, Ult};
use dagling_targets::{
    AArch64, Access, Arena, AtomicOp, Block, Builder, Error, ErrorKind, Function, Hexagon, Jit,
    Level, Opcode, Options, Ordering, Param, Phase, RiscV, Signature, Symbol, Target, Thumb,
    TrapCode, Type, Value, Wasm, X86, compile, compile_baseline, optimize,
};
use expect_test::expect_file;

const SIGNATURE: Signature = Signature::new(&[Param::PTR, Param::PTR, Param::I64], &[Param::I64]);
const PLAIN: Access = Access::aligned(8);
const OUT_OF_BOUNDS: TrapCode = TrapCode::new(1).unwrap();

/// Is given the parameters, and gives the result.
type Body<'b> = &'b dyn Fn(&mut Builder<'_>, [Value; 3]) -> Value;

fn optimized<'a>(
    arena: &'a mut Arena<'_>,
    options: &Options<'_>,
    body: Body<'_>,
) -> Result<Function<'a>, Error> {
    let mut b = Builder::new(arena, &SIGNATURE);
    let params = [0, 1, 2].map(|position| b.param(position));
    let result = body(&mut b, params);
    b.ret(&[result]);
    optimize(b.finish()?, &X86::default(), options)
}

fn with_arena<R>(work: impl FnOnce(&mut Arena<'_>) -> R) -> R {
    work(&mut Arena::new(&mut Box::new_uninit_slice(ARENA_BYTES)))
}

/// How many of `opcode` are left outside the blocks that jump to themselves, and how many in those.
fn count(opcode: Opcode, body: Body<'_>) -> [usize; 2] {
    with_arena(|arena| {
        let function = optimized(arena, &Options::default(), body).unwrap();
        let mut counts = [0; 2];
        for block in (0..function.block_count() as u32).map(Block) {
            let is_loop = function.successors(block).any(|next| next == block);
            let found = function
                .body(block)
                .filter(|(_, inst)| inst.opcode() == opcode);
            counts[usize::from(is_loop)] += found.count();
        }
        counts
    })
}

/// Adds up `term` of each number below `limit`, with both the counter and the sum in slots.
fn sum_below(
    b: &mut Builder<'_>,
    limit: Value,
    term: impl Fn(&mut Builder<'_>, Value) -> Value,
) -> Value {
    let [counter, sum] = [(); 2].map(|()| b.stack_slot(8, 8));
    b.describe_slot(0, counter);
    let zero = b.int(Type::I64, 0);
    b.store(counter, zero, PLAIN);
    b.store(sum, zero, PLAIN);
    let [test, turn, end] = [(); 3].map(|()| b.block());
    b.jump(test);
    b.switch_to(test);
    let index = b.load(Type::I64, counter, PLAIN);
    let goes_on = b.icmp(Ult, index, limit);
    b.branch(goes_on, turn, end);
    b.switch_to(turn);
    b.set_source(Some(12));
    let index = b.load(Type::I64, counter, PLAIN);
    let (term, earlier) = (term(b, index), b.load(Type::I64, sum, PLAIN));
    let (later, next) = (b.add(earlier, term), b.add_imm(index, 1));
    b.store(sum, later, PLAIN);
    b.store(counter, next, PLAIN);
    b.set_source(None);
    b.jump(test);
    b.switch_to(end);
    b.load(Type::I64, sum, PLAIN)
}

fn checked_sum(b: &mut Builder<'_>, [array, _, length]: [Value; 3]) -> Value {
    sum_below(b, length, |b, index| {
        let is_past = b.icmp(Uge, index, length);
        b.trap_if(is_past, OUT_OF_BOUNDS);
        let element = b.element(array, index, 8);
        b.load(Type::I64, element, PLAIN)
    })
}

#[test]
fn each_pass_gives_its_recorded_output() {
    for (path, source) in sources_in("optimizer") {
        let mut text = String::new();
        for_each_function(source.as_bytes(), |name, function| {
            let function = optimize(function, &X86::default(), &Options::default())?;
            Ok(writeln!(text, "--- {name}\n{function}")?)
        })
        .unwrap();
        expect_file![path.with_extension("out")].assert_eq(&text);
    }
}

#[test]
fn only_different_regions_are_apart() {
    for (regions, loads) in [([1, 2], 1), ([1, 1], 2), ([1, 0], 2), ([0, 0], 2)] {
        let [read, written] = regions.map(|region| PLAIN.in_region(region));
        let found = count(Opcode::Load, &|b, [one, other, number]| {
            let before = b.load(Type::I64, one, read);
            b.store(other, number, written);
            let after = b.load(Type::I64, one, read);
            b.add(before, after)
        });
        assert_eq!(found, [loads, 0], "{regions:?}");
    }
}

#[test]
fn a_promise_changes_no_code_without_the_optimizer() {
    let code = |target: &dyn Target, level, access: Access| {
        with_arena(|arena| {
            let mut b = Builder::new(arena, &SIGNATURE);
            let [one, other, number] = [0, 1, 2].map(|position| b.param(position));
            for ty in [Type::I8, Type::I32, Type::I64, Type::F64] {
                let value = b.load(ty, one, access);
                b.store(other, value, access);
            }
            let length = b.int(Type::I32, 24);
            b.memcpy(one, other, length, access);
            b.atomic_update(AtomicOp::Add, one, length, access, Ordering::SeqCst);
            b.ret(&[number]);
            let mut output = [0; 4096];
            let code = compile(b.finish()?, target, &Options::new(level), &mut output);
            code.map(|code| code.text().to_vec())
        })
        .unwrap()
    };
    let targets: [&dyn Target; 6] = [
        &X86::BASELINE,
        &AArch64::BASELINE,
        &RiscV::RV32IMAC,
        &Thumb::CORTEX_M4F,
        &Hexagon::BASELINE,
        &Wasm::MVP,
    ];
    for target in targets {
        for level in [Level::Fast, Level::Optimized] {
            let promised = PLAIN.in_region(u8::MAX).read_only();
            assert_eq!(code(target, level, promised), code(target, level, PLAIN));
        }
    }
}

#[test]
fn a_read_only_load_leaves_a_loop_with_a_call() {
    for (access, loads) in [(PLAIN.read_only(), [1, 0]), (PLAIN, [0, 1])] {
        let found = count(Opcode::Load, &|b, [constant, _, length]| {
            sum_below(b, length, |b, _| {
                let term = b.load(Type::I64, constant, access);
                let callee = b.symbol(Symbol::new(0).unwrap(), 0);
                b.call(callee, &Signature::new(&[], &[]), &[]);
                term
            })
        });
        assert_eq!(found, loads);
    }
}

#[test]
fn a_trap_goes_only_if_it_cannot_happen() {
    assert_eq!(count(Opcode::TrapIf, &checked_sum), [0, 0]);
    for (mask, traps) in [(15, 0), (16, 1)] {
        let found = count(Opcode::TrapIf, &|b, [_, _, number]| {
            let index = b.and_imm(number, mask);
            for _ in 0..2 {
                let is_past = b.icmp_imm(Uge, index, 16);
                b.trap_if(is_past, OUT_OF_BOUNDS);
            }
            index
        });
        assert_eq!(found, [traps, 0]);
    }
}

#[test]
fn nothing_that_may_fault_passes_a_trap() {
    let body: Body = &|b, [pointer, _, length]| {
        sum_below(b, length, |b, index| {
            let is_bad = b.icmp_imm(Ne, index, 5);
            b.trap_if(is_bad, OUT_OF_BOUNDS);
            let dividend = b.load(Type::I64, pointer, PLAIN.read_only());
            b.udiv(dividend, length)
        })
    };
    assert_eq!(count(Opcode::Load, body), [0, 1]);
    assert_eq!(count(Opcode::UDiv, body), [0, 1]);
}

#[test]
fn an_invariant_trap_leaves_a_loop_unless_a_store_precedes_it() {
    for (stores_first, expected) in [(false, [1, 0]), (true, [0, 1])] {
        let body: Body = &|b, [pointer, other, length]| {
            sum_below(b, length, |b, index| {
                if stores_first {
                    b.store(other, index, PLAIN);
                }
                let is_short = b.icmp_imm(Ult, length, 8);
                b.trap_if(is_short, OUT_OF_BOUNDS);
                b.load(Type::I64, pointer, PLAIN.read_only())
            })
        };
        assert_eq!(count(Opcode::TrapIf, body), expected);
        assert_eq!(count(Opcode::Load, body), expected);
    }
}

#[test]
fn a_slot_is_loaded_early_only_if_it_is_aligned() {
    for (alignment, loads) in [(8, [1, 0]), (4, [0, 1])] {
        let found = count(Opcode::Load, &|b, [pointer, _, length]| {
            let slot = b.stack_slot(8, alignment);
            b.store(pointer, slot, PLAIN);
            sum_below(b, length, |b, index| {
                let is_bad = b.icmp_imm(Ne, index, 5);
                b.trap_if(is_bad, OUT_OF_BOUNDS);
                b.load(Type::I64, slot, PLAIN)
            })
        });
        assert_eq!(found, loads);
    }
}

#[test]
fn a_jit_runs_an_optimized_loop() {
    let mut jit = Jit::default();
    jit.optimizes = true;
    let sum = jit.function(&SIGNATURE, |b| {
        let params = [0, 1, 2].map(|position| b.param(position));
        let sum = checked_sum(b, params);
        b.ret(&[sum]);
    });
    let sum = sum.unwrap();
    // SAFETY: this is the signature that was built, and the function outlives the calls.
    let call: extern "C" fn(&[u64; 3], usize, u64) -> u64 = unsafe { sum.entry() };
    let sums = [0, 1, 2, 3].map(|length| call(&[5, 60, 700], 0, length));
    assert_eq!(sums, [0, 5, 65, 765]);
}

#[test]
fn a_trap_sees_the_stores_before_it() {
    let found = count(Opcode::Store, &|b, [pointer, other, number]| {
        b.store(pointer, number, PLAIN.in_region(1));
        b.trapping_load(
            Type::I8,
            other,
            Access::UNALIGNED.in_region(2),
            OUT_OF_BOUNDS,
        );
        let more = b.add_imm(number, 1);
        b.store(pointer, more, PLAIN.in_region(1));
        let is_bad = b.icmp_imm(Ne, number, 5);
        b.trap_if(is_bad, OUT_OF_BOUNDS);
        b.store(pointer, number, PLAIN.in_region(1));
        number
    });
    assert_eq!(found, [3, 0]);
}

#[test]
fn nothing_is_assumed_of_an_opaque_value() {
    let found = count(Opcode::And, &|b, [_, _, number]| {
        let zero = b.int(Type::I64, 0);
        let mask = b.opaque(zero);
        let is_set = b.icmp(Ne, mask, zero);
        b.trap_if(is_set, OUT_OF_BOUNDS);
        b.and(number, mask)
    });
    assert_eq!(found, [1, 0]);
}

#[test]
fn hoisting_stops_when_the_registers_are_taken() {
    let hoisted = |invariants: i64| {
        count(Opcode::Xor, &|b, [_, _, number]| {
            sum_below(b, number, |b, index| {
                (1..=invariants).fold(index, |product, constant| {
                    let invariant = b.xor_imm(number, constant);
                    b.mul(product, invariant)
                })
            })
        })[0]
    };
    assert_eq!(hoisted(4), 4);
    assert!((5..16).contains(&hoisted(40)));
}

#[test]
fn a_variable_and_a_source_outlast_their_slot() {
    with_arena(|arena| {
        let options = Options::default();
        let function = optimized(arena, &options, &checked_sum).unwrap();
        assert_eq!(function.slots().len(), 0);
        let mut output = [0; 4096];
        let code = compile(function, &X86::default(), &options, &mut output).unwrap();
        let mut sources = code.source_ranges();
        let turn = sources.find(|range| range.source == 12).unwrap();
        let mut places = code.variable_ranges().filter(|range| range.variable == 0);
        assert!(places.any(|range| {
            matches!(range.location, dagling_targets::ValueLocation::Register(_))
                && (range.start..range.end).contains(&turn.start)
        }));
    });
}

/// The fuel that optimizing `body` and compiling it with the baseline tier take, and the arena.
fn cost(fuel: Option<u64>, body: Body<'_>) -> Result<(u64, usize), Error> {
    with_arena(|arena| {
        let mut options = Options::default();
        options.fuel = fuel;
        let function = optimized(arena, &options, body)?;
        let mut output = vec![0; 1 << 20];
        let code = compile_baseline(function, &X86::default(), &options, &mut output)?;
        Ok((code.statistics().fuel, arena.peak()))
    })
}

#[test]
fn optimizing_and_compiling_share_their_fuel() {
    let (fuel, _) = cost(None, &checked_sum).unwrap();
    assert_eq!(cost(Some(fuel), &checked_sum).unwrap().0, fuel);
    let short = |fuel| cost(Some(fuel), &checked_sum).unwrap_err();
    assert_eq!(short(fuel - 1).kind(), ErrorKind::OutOfFuel);
    assert_eq!(
        (short(20).kind(), short(20).phase()),
        (ErrorKind::OutOfFuel, Phase::Optimize)
    );
}

#[test]
fn fuel_and_memory_are_linear() {
    let [short, long] = [100, 1000].map(|loops| {
        cost(None, &|b, [one, other, length]| {
            (0..loops).fold(length, |length, _| checked_sum(b, [one, other, length]))
        })
        .unwrap()
    });
    assert!(
        long.0 < 12 * short.0 && long.1 < 12 * short.1,
        "{short:?} {long:?}"
    );
}

#[test]
fn the_cases_of_a_switch_share_the_work_on_its_phis() {
    let count = 1000;
    with_arena(|arena| {
        let mut options = Options::default();
        options.fuel = Some(400 * count as u64);
        let body: Body = &|b, [pointer, _, number]| {
            let variables: Vec<_> = (0..count).map(|_| b.variable(Type::I64)).collect();
            variables.iter().for_each(|&each| b.set(each, number));
            let [choice, turn, end] = [(); 3].map(|()| b.block());
            b.jump(choice);
            b.switch_to(choice);
            let cases: Vec<_> = (0..count)
                .map(|case| ([turn, choice][case as usize % 2], b.int(Type::I64, case)))
                .collect();
            for &each in &variables {
                let old = b.get(each);
                b.store(pointer, old, PLAIN.volatile());
                let new = b.add(old, number);
                b.set(each, new);
            }
            b.switch(number, &cases, end);
            b.switch_to(turn);
            b.jump(choice);
            b.switch_to(end);
            number
        };
        assert_eq!(optimized(arena, &options, body).err(), None);
    });
}

#[test]
fn each_allocation_may_fail() {
    with_arena(|arena| {
        let mut failures = 0;
        for nth in 1.. {
            arena.fail_allocation(nth);
            let error = optimized(arena, &Options::default(), &checked_sum).err();
            if arena.awaits_failure() {
                assert_eq!(error, None);
                break;
            }
            assert_eq!(
                error.map(|error| error.kind()),
                Some(ErrorKind::OutOfMemory)
            );
            failures += u32::from(error.unwrap().phase() == Phase::Optimize);
        }
        assert!(failures > 100, "{failures}");
    });
}

#[test]
fn explain_shows_the_function_before_and_after() {
    let source = "define i32 @f(i32 %x) {
      %s = alloca i32
      store i32 %x, ptr %s
      %y = load i32, ptr %s
      ret i32 %y
    }";
    let settings = Settings {
        optimizes: true,
        triple: Some("x86_64-unknown-linux-gnu".into()),
        ..Settings::default()
    };
    let explanation = Explanation::new(source.as_bytes(), "test.ll", &settings, None).unwrap();
    let text = explanation.to_string();
    let (before, after) = text.split_once("Optimized IR").unwrap();
    assert!(
        before.contains("store") && !after.contains("store"),
        "{text}"
    );
}
