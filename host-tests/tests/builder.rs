//! The builder and the verifier, as a caller of the library meets them.

use dagling_host_tests::ARENA_BYTES;
use dagling_targets::{
    Access, Arena, Block, Builder, Error, ErrorKind, Host, IntCondition, Level, Opcode, Options,
    Param, Signature, Stop, Symbol, Type, Value, X86, compile, interpret,
};
use expect_test::expect;
use fastrand::Rng;

const UNARY: Signature<'static> = Signature::new(&[Param::I64], &[Param::I64]);

/// A host with no memory and no functions.
struct Nothing(u64);

impl Host for Nothing {
    fn address_of(&mut self, _: Symbol) -> Result<u64, Stop> {
        Err(Stop)
    }

    fn read(&mut self, _: u64, _: &mut [u8]) -> Result<(), Stop> {
        Err(Stop)
    }

    fn write(&mut self, _: u64, _: &[u8]) -> Result<(), Stop> {
        Err(Stop)
    }

    fn stack_pointer(&mut self) -> &mut u64 {
        &mut self.0
    }

    fn call(&mut self, _: u64, _: &Signature<'_>, _: &[u64], _: &mut [u64]) -> Result<(), Stop> {
        Err(Stop)
    }
}

fn with_builder<T>(bytes: usize, work: impl FnOnce(Builder<'_>) -> T) -> T {
    work(Builder::new(
        &mut Arena::new(&mut Box::new_uninit_slice(bytes)),
        &UNARY,
    ))
}

/// Sums the numbers below the parameter, times a variable that the loop never changes.
fn build_sum(b: &mut Builder<'_>) {
    let [index, sum, factor] = [(); 3].map(|()| b.variable(Type::I64));
    let [test, body, done] = [(); 3].map(|()| b.block());
    let limit = b.param(0);
    let zero = b.int(Type::I64, 0);
    let one = b.int(Type::I64, 1);
    let tripled = b.int(Type::I64, 3);
    [(index, zero), (sum, zero), (factor, tripled)]
        .into_iter()
        .for_each(|(variable, value)| b.set(variable, value));
    b.jump(test);
    b.switch_to(test);
    let current = b.get(index);
    let more = b.icmp(IntCondition::Ult, current, limit);
    b.branch(more, body, done);
    b.switch_to(body);
    let so_far = b.get(sum);
    let scale = b.get(factor);
    let term = b.mul(current, scale);
    let total = b.add(so_far, term);
    let next = b.add(current, one);
    b.set(sum, total);
    b.set(index, next);
    b.jump(test);
    b.switch_to(done);
    let result = b.get(sum);
    b.ret(&[result]);
}

#[test]
fn variables_become_only_the_phis_needed() {
    with_builder(ARENA_BYTES, |mut b| {
        build_sum(&mut b);
        let function = b.finish().unwrap();
        let mut result = [0];
        expect![[r#"
            function(i64) -> i64
            b0:
              jump b1
            b1:
              v10: i64 = phi [b0: i64 0] [b2: v5]
              v9: i64 = phi [b0: i64 0] [b2: v6]
              v2: i1 = icmp v9, v0 Ult
              branch v2, b2, b3
            b2:
              v4: i64 = mul v9, i64 3
              v5: i64 = add v10, v4
              v6: i64 = add v9, i64 1
              jump b1
            b3:
              return v10
        "#]]
        .assert_eq(&function.to_string());
        interpret(&function, &mut Nothing(0), &[10], &mut result).unwrap();
        assert_eq!(result, [135]);
    });
}

/// Each block's two successors. The last block returns.
fn random_graph(rng: &mut Rng) -> Vec<[usize; 2]> {
    let count = rng.usize(2..14);
    (0..count - 1)
        .map(|index| [rng.usize(index + 1..count), rng.usize(1..count)])
        .collect()
}

#[test]
fn variables_hold_what_was_last_set_in_any_graph() {
    const STEPS: u64 = 40;
    for seed in 0..500 {
        let rng = &mut Rng::with_seed(seed);
        let graph = random_graph(rng);
        let sums: Vec<_> = graph
            .iter()
            .map(|_| [(); 3].map(|()| rng.usize(1..5)))
            .collect();

        // Variable zero counts the blocks run. Each block sets one of the others to the sum of two.
        let mut expected = [0u64, 1, 20, 300, 4000];
        let mut at = 0;
        while let (Some(successors), Some(&[to, left, right])) = (graph.get(at), sums.get(at)) {
            expected[to] = expected[left].wrapping_add(expected[right]);
            expected[0] += 1;
            at = successors[usize::from(expected[0] < STEPS)];
        }

        with_builder(ARENA_BYTES, |mut b| {
            let variables = [0, 1, 20, 300, 4000].map(|first| {
                let variable = b.variable(Type::I64);
                let first = b.int(Type::I64, first);
                b.set(variable, first);
                variable
            });
            let blocks: Vec<_> = [b.entry()]
                .into_iter()
                .chain(graph.iter().map(|_| b.block()))
                .collect();
            for (index, (&[onward, other], &[to, left, right])) in
                graph.iter().zip(&sums).enumerate()
            {
                let [count, left, right] =
                    [0, left, right].map(|variable| b.get(variables[variable]));
                let one = b.int(Type::I64, 1);
                let steps = b.int(Type::I64, STEPS as i64);
                let count = b.add(count, one);
                let sum = b.add(left, right);
                b.set(variables[0], count);
                b.set(variables[to], sum);
                let is_early = b.icmp(IntCondition::Ult, count, steps);
                b.branch(is_early, blocks[other], blocks[onward]);
                b.switch_to(blocks[index + 1]);
            }
            let values = variables.map(|variable| b.get(variable));
            let all = values
                .into_iter()
                .reduce(|all, value| b.xor(all, value))
                .unwrap();
            b.ret(&[all]);
            let mut result = [0];
            interpret(&b.finish().unwrap(), &mut Nothing(0), &[0], &mut result).unwrap();
            assert_eq!(
                result[0],
                expected.into_iter().fold(0, |all, value| all ^ value),
                "seed {seed}"
            );
        });
    }
}

#[test]
fn dominance_agrees_with_a_search_for_a_way_around() {
    for seed in 0..3000 {
        let rng = &mut Rng::with_seed(seed);
        let graph = random_graph(rng);
        let definer = rng.usize(..graph.len());
        let user = rng.usize(definer + 1..=graph.len());
        let mut reached = vec![false; graph.len() + 1];
        let mut pending = vec![0];
        while let Some(block) = pending.pop() {
            if block != definer && !std::mem::replace(&mut reached[block], true) {
                pending.extend(graph.get(block).into_iter().flatten());
            }
        }
        let outcome = with_builder(1 << 16, |mut b| {
            let blocks: Vec<_> = [b.entry()]
                .into_iter()
                .chain(graph.iter().map(|_| b.block()))
                .collect();
            let param = b.param(0);
            let condition = b.int(Type::I1, 1);
            let mut defined = Value::NONE;
            for (index, &block) in blocks.iter().enumerate() {
                b.switch_to(block);
                if index == definer || index == user {
                    defined = b.add(param, if index == user { defined } else { param });
                }
                match graph.get(index) {
                    Some(&[one, other]) => b.branch(condition, blocks[one], blocks[other]),
                    None => b.ret(&[param]),
                }
            }
            b.finish().map(drop)
        });
        assert_eq!(outcome.is_err(), reached[user], "seed {seed}: {outcome:?}");
    }
}

#[test]
fn misuse_is_an_error_that_names_its_cause() {
    type Misuse = fn(&mut Builder<'_>, Value);
    let cases: [(Misuse, &str); 11] = [
        (|_, _| {}, "terminator"),
        (
            |b, x| (0..2).for_each(|_| b.ret(&[x])),
            "follows a terminator",
        ),
        (|b, _| b.jump(b.entry()), "entry block"),
        (|b, _| b.jump(Block(7)), "not of this function"),
        (|b, x| _ = b.add(x, Value(99)), "not of this function"),
        (
            |b, x| _ = b.load(Type::I8, x, Access::UNALIGNED),
            "these types",
        ),
        (|b, x| _ = b.fixed_point(Opcode::SMulFix, x, x, 64), "scale"),
        (
            |b, x| _ = b.fixed_point(Opcode::Shuffle, x, x, u32::MAX),
            "method of its own",
        ),
        (|b, x| _ = b.result(x, 1), "no such result"),
        (
            |b, _| _ = b.constant(Type::EXTERNREF, &[1]),
            "reference but null",
        ),
        (|b, _| _ = b.stack_slot(8, 3), "power of two"),
    ];
    for (misuse, cause) in cases {
        let error = with_builder(1 << 16, |mut b| {
            let x = b.param(0);
            misuse(&mut b, x);
            b.finish().map(drop).unwrap_err()
        });
        assert!(
            error.kind() == ErrorKind::Invalid && error.message().contains(cause),
            "wanted `{cause}`, got {error}"
        );
    }
}

/// Whatever the verifier lets through, at any types, must compile or be refused as something the
/// target lacks.
#[test]
fn every_opcode_is_checked_or_compiled() {
    let scalars = [
        Type::I1,
        Type::I8,
        Type::I32,
        Type::I64,
        Type::I128,
        Type::F32,
        Type::F64,
        Type::PTR,
    ];
    let vectors = [Type::I1, Type::I32, Type::F32, Type::PTR].map(|lane| lane.vector(4).unwrap());
    let types: Vec<_> = scalars
        .into_iter()
        .chain(vectors)
        .chain([Type::VOID])
        .collect();
    let rng = &mut Rng::with_seed(0);
    let mut memory = Box::new_uninit_slice(ARENA_BYTES);
    let mut output = vec![0; 1 << 20];
    let mut arena = Arena::new(&mut memory);
    let mut compiled = 0;
    let mut failures = std::collections::BTreeSet::new();
    for &opcode in Opcode::ALL.iter().cycle().take(Opcode::COUNT * 600) {
        let likely = rng.choice(&types).copied().unwrap();
        let mut pick = || {
            if rng.bool() {
                likely
            } else {
                [Type::PTR, Type::VOID, types[rng.usize(..types.len())]][rng.usize(..3)]
            }
        };
        let ty = pick();
        let operand_types = [pick(), pick(), pick()];
        let mut b = Builder::new(&mut arena, &Signature::new(&[Param::PTR], &[]));
        let address = b.param(0);
        let operands = operand_types.map(|ty| {
            if ty == Type::VOID {
                address
            } else {
                b.load(ty, address, Access::UNALIGNED)
            }
        });
        let count = opcode.inline_operands().unwrap_or(rng.usize(..=3));
        let detail = [0, 0, rng.u32(..16), rng.u32(..1 << 10), rng.u32(..)][rng.usize(..5)];
        let result = b.instruction(opcode, ty, &operands[..count], detail);
        if b.type_of(result) != Type::VOID {
            b.store(address, result, Access::UNALIGNED);
        }
        b.ret(&[]);
        let Ok(function) = b.finish() else { continue };
        let level = if rng.bool() {
            Level::Fast
        } else {
            Level::Optimized
        };
        match compile(function, &X86::default(), &Options::new(level), &mut output) {
            Ok(_) => compiled += 1,
            Err(error) if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::Limit) => {}
            Err(error) => {
                _ = failures.insert(format!(
                    "{opcode:?} {ty} of {:?}: {error}",
                    &operand_types[..count]
                ))
            }
        }
    }
    assert!(
        failures.is_empty() && compiled > 1000,
        "{compiled} compiled, and {failures:#?}"
    );
}

#[test]
fn a_switch_finds_its_repeated_case_among_wide_ones() {
    for (repeated, is_valid) in [(None, true), (Some(0), false), (Some(57), false)] {
        let outcome = with_builder(ARENA_BYTES, |mut b| {
            let done = b.block();
            // Many cases agree in one word and differ in the other.
            let numbers = (0..100).chain(repeated);
            let cases: Vec<_> = numbers
                .map(|n| (done, b.constant(Type::I128, &[n * 7 % 10, n / 10])))
                .collect();
            b.switch(cases[0].1, &cases, done);
            b.switch_to(done);
            b.unreachable();
            b.finish().map(drop).map_err(|error| error.message())
        });
        assert_eq!(
            outcome,
            if is_valid {
                Ok(())
            } else {
                Err("a switch has two cases for one value")
            }
        );
    }
}

#[test]
fn any_smaller_arena_or_output_is_a_clean_error() {
    for level in [Level::Fast, Level::Optimized] {
        let attempt =
            |arena_bytes: usize, output_bytes: usize| -> Result<(Vec<u8>, usize), Error> {
                let mut memory = Box::new_uninit_slice(arena_bytes);
                let mut output = vec![0; output_bytes];
                let mut arena = Arena::new(&mut memory);
                let mut b = Builder::new(&mut arena, &UNARY);
                build_sum(&mut b);
                let code = compile(
                    b.finish()?,
                    &X86::default(),
                    &Options::new(level),
                    &mut output,
                )?;
                Ok((code.text().to_vec(), arena.peak()))
            };
        let (code, peak) = attempt(ARENA_BYTES, 4096).unwrap();
        assert_eq!(attempt(peak, 4096), Ok((code.clone(), peak)));
        for bytes in (0..peak).step_by(8) {
            assert_eq!(
                attempt(bytes, 4096).map_err(|error| error.kind()),
                Err(ErrorKind::OutOfMemory),
                "{bytes} bytes"
            );
        }
        for bytes in 0..code.len() {
            assert_eq!(
                attempt(peak, bytes).map_err(|error| error.kind()),
                Err(ErrorKind::OutputFull),
                "{bytes} bytes"
            );
        }
    }
}

#[test]
fn a_function_may_reach_the_limits_on_blocks_and_values_and_not_pass_them() {
    use dagling_targets::limits::{BLOCKS, VALUES};
    let mut memory = Box::new_uninit_slice(64 << 20);
    let mut arena = Arena::new(&mut memory);
    let block: fn(&mut Builder<'_>) = |b| _ = b.block();
    for (room, add) in [(BLOCKS - 1, block), (VALUES, |b| b.trap())] {
        let mut b = Builder::new(&mut arena, &Signature::new(&[], &[]));
        (0..room).for_each(|_| add(&mut b));
        assert!(b.error().is_none());
        add(&mut b);
        assert_eq!(b.error().map(|error| error.kind()), Some(ErrorKind::Limit));
    }
}

#[test]
fn a_cast_to_the_same_type_gives_its_operand() {
    with_builder(ARENA_BYTES, |mut b| {
        let x = b.param(0);
        for opcode in [Opcode::Trunc, Opcode::ZExt, Opcode::SExt, Opcode::Bitcast] {
            assert_eq!(b.cast(opcode, x, Type::I64), x);
        }
        assert_eq!(b.error(), None);
        b.cast(Opcode::Add, x, Type::I64);
        assert_eq!(
            b.error().map(|error| error.kind()),
            Some(ErrorKind::Invalid)
        );
    });
}

#[test]
fn the_builder_tells_whether_its_block_has_ended() {
    with_builder(ARENA_BYTES, |mut b| {
        let [next, last] = [b.block(), b.block()];
        assert!(!b.is_terminated());
        b.jump(next);
        assert!(b.is_terminated());
        b.switch_to(next);
        b.trap();
        assert!(!b.is_terminated());
        b.unreachable();
        assert!(b.is_terminated());
        b.switch_to(last);
        b.param(7);
        assert!(b.is_terminated());
    });
}

#[test]
fn a_kept_error_names_the_call_that_failed() {
    type Mistake = fn(&mut Builder<'_>, Value);
    let mistakes: [(Mistake, u32); 6] = [
        (|b, _| _ = b.param(1), line!()),
        (|b, x| _ = b.fadd(x, x), line!()),
        (|b, x| _ = b.offset(x, 8), line!()),
        (|b, x| _ = b.zext_in_reg(x, Type::I128), line!()),
        (|b, x| _ = b.call(x, &UNARY, &[x]), line!()),
        (|b, x| b.ret(&[x, x]), line!()),
    ];
    for (mistake, line) in mistakes {
        with_builder(ARENA_BYTES, |mut b| {
            let x = b.param(0);
            let earlier = b.neg(x);
            mistake(&mut b, x);
            b.param(9);
            let error = b.finish().unwrap_err();
            assert_eq!(error.value(), Some(Value(earlier.0 + 1)));
            let place = error.location().map(|place| (place.file(), place.line()));
            assert_eq!(place, cfg!(debug_assertions).then_some((file!(), line)));
            let is_shown = error
                .to_string()
                .contains(&format!(", at {}:{line}:", file!()));
            assert_eq!(is_shown, cfg!(debug_assertions));
        });
    }
}
