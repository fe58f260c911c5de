//! Variables hold the right values in any graph, and cost no more than the phis that they need.

use std::collections::HashMap;

use dagling_host_tests::ARENA_BYTES;
use dagling_targets::{
    Arena, Block, Builder, ErrorKind, Function, Level, Opcode, Options, Param, Phase, Signature, Type, Value, Variable,
    X86, compile,
};
use fastrand::Rng;

const SIGNATURE: Signature<'static> = Signature::new(&[Param::new(Type::I1)], &[]);

#[derive(Clone, Copy)]
enum Step {
    /// Sets a variable to a constant that no other step uses.
    Set(usize, Value),
    Copy {
        to: usize,
        from: usize,
    },
    /// Reads a variable as the operand of an instruction.
    Read(usize, Value),
}

/// Builds a random graph, whose edges mostly lead a little way ahead. Returns the steps of each block.
fn build_at_random(b: &mut Builder<'_>, rng: &mut Rng) -> Vec<Vec<Step>> {
    let count = rng.choice([3, 10, 50, 150]).unwrap();
    let variables: Vec<_> = (0..rng.usize(1..12)).map(|_| b.variable(Type::I32)).collect();
    let blocks: Vec<_> = [b.entry()].into_iter().chain((1..count).map(|_| b.block())).collect();
    let mut steps = vec![vec![]; count];
    let mut constants = 0..;
    let mut set = |b: &mut Builder<'_>, variable: usize| {
        let value = b.int(Type::I32, constants.next().unwrap());
        b.set(variables[variable], value);
        Step::Set(variable, value)
    };
    // A block that holds no instruction may be left, and filled later.
    for _ in 0..rng.usize(..count) {
        let block = rng.usize(..count);
        b.switch_to(blocks[block]);
        steps[block].push(set(b, rng.usize(..variables.len())));
    }
    let mut order: Vec<_> = (0..count).collect();
    rng.shuffle(&mut order);
    let far_odds = rng.u32(2..40);
    for block in order {
        b.switch_to(blocks[block]);
        for _ in 0..rng.usize(..4) {
            let [one, other] = [(); 2].map(|()| rng.usize(..variables.len()));
            steps[block].push(match rng.u32(..7) {
                0..3 => set(b, one),
                3 => {
                    let value = b.get(variables[other]);
                    b.set(variables[one], value);
                    Step::Copy { to: one, from: other }
                }
                _ => {
                    let value = b.get(variables[one]);
                    Step::Read(one, b.apply(Opcode::Freeze, &[value]))
                }
            });
        }
        let [one, other] = [(); 2].map(|()| {
            let target = if rng.u32(..far_odds) == 0 { rng.usize(1..count) } else { block + rng.usize(1..4) };
            blocks[target.min(count - 1)]
        });
        let condition = b.param(0);
        b.branch(condition, one, other);
    }
    steps
}

/// Follows a random path, and compares each read with what was last set. Returns how many came from phis.
fn check_path(function: &Function<'_>, steps: &[Vec<Step>], rng: &mut Rng) -> usize {
    // `None` stands for an undefined value.
    let mut held = HashMap::<usize, Option<Value>>::new();
    let mut phis = HashMap::<Value, Option<Value>>::new();
    let evaluate = |phis: &HashMap<Value, Option<Value>>, value: Value| match function.inst(value).opcode() {
        Opcode::Phi => phis[&value],
        Opcode::Undef => None,
        _ => Some(value),
    };
    let mut block = Function::ENTRY;
    let mut merged_reads = 0;
    for _ in 0..200 {
        for &step in &steps[block.index()] {
            match step {
                Step::Set(variable, value) => _ = held.insert(variable, Some(value)),
                Step::Copy { to, from } => _ = held.insert(to, held.get(&from).copied().flatten()),
                Step::Read(variable, reader) => {
                    let read = function.inst(reader).words[0];
                    assert_eq!(
                        evaluate(&phis, read),
                        held.get(&variable).copied().flatten(),
                        "{reader:?} in {function}"
                    );
                    merged_reads += usize::from(phis.contains_key(&read));
                }
            }
        }
        let next = function.successors(block).nth(rng.usize(..2)).unwrap();
        let input = |(phi, inst)| (phi, evaluate(&phis, function.incoming_from(&inst, block).unwrap()));
        let inputs: Vec<_> = function.phis(next).map(input).collect();
        phis.extend(inputs);
        block = next;
    }
    merged_reads
}

#[test]
fn each_read_gives_what_was_last_set_on_any_path() {
    let mut memory = Box::new_uninit_slice(ARENA_BYTES);
    let mut arena = Arena::new(&mut memory);
    let mut merged_reads = 0;
    for seed in 0..2000 {
        let rng = &mut Rng::with_seed(seed);
        let mut b = Builder::new(&mut arena, &SIGNATURE);
        let steps = build_at_random(&mut b, rng);
        let function = b.finish().unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        merged_reads += (0..8).map(|_| check_path(&function, &steps, rng)).sum::<usize>();
    }
    assert!(merged_reads > 100_000, "only {merged_reads} reads came from phis");
}

/// Builds the awkward shapes below.
struct Writer<'a> {
    b: Builder<'a>,
    constants: std::ops::RangeFrom<i64>,
}

impl Writer<'_> {
    fn set(&mut self, variable: Variable) {
        let value = self.b.int(Type::I32, self.constants.next().unwrap());
        self.b.set(variable, value);
    }

    fn read(&mut self, variable: Variable) {
        let value = self.b.get(variable);
        self.b.apply(Opcode::Freeze, &[value]);
    }

    /// Goes to `block`, and continues there.
    fn enter(&mut self, block: Block) {
        self.b.jump(block);
        self.b.switch_to(block);
    }

    fn next_block(&mut self) -> Block {
        let block = self.b.block();
        self.enter(block);
        block
    }

    /// May go to `block`, and otherwise continues in a new one.
    fn may_leave_for(&mut self, block: Block) {
        let condition = self.b.param(0);
        let next = self.b.block();
        self.b.branch(condition, block, next);
        self.b.switch_to(next);
    }

    fn may_set(&mut self, variable: Variable) {
        let after = self.b.block();
        self.may_leave_for(after);
        self.set(variable);
        self.enter(after);
    }

    /// Puts `body` in `depth` loops, which all test at their ends.
    fn in_loops(&mut self, depth: usize, body: impl FnOnce(&mut Self)) {
        let headers: Vec<_> = (0..depth).map(|_| self.next_block()).collect();
        body(self);
        headers.into_iter().rev().for_each(|header| self.may_leave_for(header));
    }

    fn across_diamonds(&mut self, variables: &[Variable]) {
        variables.iter().for_each(|&variable| self.set(variable));
        variables.iter().for_each(|_| self.may_set(variables[0]));
        variables.iter().for_each(|&variable| self.read(variable));
    }

    /// Each level of a nest of conditions chooses a value for a variable of its own.
    fn nested_choices(&mut self, variables: &[Variable]) {
        let mut joins = vec![];
        for &variable in variables {
            joins.push(self.b.block());
            self.set(variable);
            self.may_leave_for(joins[joins.len() - 1]);
        }
        for (&variable, join) in variables.iter().zip(joins).rev() {
            self.set(variable);
            self.enter(join);
            self.read(variable);
        }
    }
}

/// Takes `n` variables that are already set once, builds about `n` blocks, and returns the number of phis that they need.
type Shape = fn(&mut Writer<'_>, &[Variable]) -> usize;

const SHAPES: [(&str, Shape); 9] = [
    ("live across diamonds", |w, variables| {
        w.across_diamonds(variables);
        variables.len()
    }),
    ("live across diamonds in a nest of loops", |w, variables| {
        w.in_loops(variables.len(), |w| w.across_diamonds(variables));
        variables.len()
    }),
    ("only read in a nest of loops", |w, variables| {
        w.in_loops(variables.len(), |w| variables.iter().for_each(|&variable| w.read(variable)));
        0
    }),
    ("one counter in a nest of loops", |w, variables| {
        w.in_loops(variables.len(), |w| {
            w.next_block();
            w.read(variables[0]);
            w.set(variables[0]);
        });
        variables.len()
    }),
    ("set on both arms in a nest of loops", |w, variables| {
        w.in_loops(variables.len(), |w| {
            for &variable in variables {
                let [other, after] = [(); 2].map(|()| w.b.block());
                w.may_leave_for(other);
                w.set(variable);
                w.b.jump(after);
                w.b.switch_to(other);
                w.set(variable);
                w.enter(after);
                w.read(variable);
            }
        });
        variables.len()
    }),
    ("nested choices in a loop", |w, variables| {
        w.in_loops(1, |w| w.nested_choices(variables));
        variables.len()
    }),
    ("each set in a block of its own, with a shared exit", |w, variables| {
        let exit = w.b.block();
        for &variable in variables {
            w.may_set(variable);
            w.may_leave_for(exit);
            w.read(variable);
        }
        w.enter(exit);
        variables.len()
    }),
    ("a ladder", |w, variables| {
        let rail: Vec<_> = variables.iter().map(|_| w.b.block()).collect();
        for (&variable, &rung) in variables.iter().zip(&rail) {
            w.set(variable);
            w.may_leave_for(rung);
        }
        w.b.ret(&[]);
        w.b.switch_to(rail[0]);
        for (&variable, &rung) in variables.iter().zip(&rail).skip(1) {
            w.enter(rung);
            w.read(variable);
        }
        variables.len() - 1
    }),
    ("read first, and then set in a nest of loops", |w, variables| {
        w.next_block();
        variables.iter().for_each(|&variable| w.read(variable));
        let loops: Vec<_> = variables.iter().map(|_| [w.next_block(), w.b.block()]).collect();
        variables.iter().for_each(|&variable| w.set(variable));
        for [header, exit] in loops.into_iter().rev() {
            w.may_leave_for(header);
            w.enter(exit);
        }
        0
    }),
];

fn build<'a>(arena: &'a mut Arena<'_>, shape: Shape, size: usize) -> (Builder<'a>, usize) {
    let mut writer = Writer { b: Builder::new(arena, &SIGNATURE), constants: 0.. };
    let variables: Vec<_> = (0..size).map(|_| writer.b.variable(Type::I32)).collect();
    variables.iter().for_each(|&variable| writer.set(variable));
    let needed_phis = shape(&mut writer, &variables);
    writer.b.ret(&[]);
    (writer.b, needed_phis)
}

fn building_fuel(function: Function<'_>) -> u64 {
    let mut output = vec![0; 1 << 20];
    compile(function, &X86::BASELINE, &Options::new(Level::Fast), &mut output).unwrap().statistics().building_fuel
}

#[test]
fn awkward_shapes_take_linear_memory_and_fuel() {
    let mut memory = Box::new_uninit_slice(4 * ARENA_BYTES);
    let mut arena = Arena::new(&mut memory);
    for (name, shape) in SHAPES {
        let [small, large] = [200, 1600].map(|size| {
            let (b, needed_phis) = build(&mut arena, shape, size);
            let function = b.finish().unwrap();
            let phis = (0..function.block_count() as u32).flat_map(|block| function.phis(Block(block)));
            assert_eq!(phis.count(), needed_phis, "{name}");
            let fuel = building_fuel(function);
            build(&mut arena, shape, size).0.finish().unwrap();
            [fuel, arena.peak() as u64]
        });
        assert!(large[0] < 10 * small[0] && large[1] < 10 * small[1], "{name}: {small:?} grows to {large:?}");
    }
}

#[test]
fn any_less_fuel_than_reported_stops_the_builder() {
    let mut memory = Box::new_uninit_slice(ARENA_BYTES);
    let mut arena = Arena::new(&mut memory);
    let shape = SHAPES[1].1;
    let enough = building_fuel(build(&mut arena, shape, 5).0.finish().unwrap());
    for fuel in 0..=enough {
        let mut b = build(&mut arena, shape, 5).0;
        b.set_fuel(fuel);
        let failure = b.finish().err().map(|error| (error.kind(), error.phase()));
        assert_eq!(failure, (fuel < enough).then_some((ErrorKind::OutOfFuel, Phase::Build)));
    }
}

#[test]
fn fuel_stops_a_function_that_needs_quadratically_many_phis() {
    let counters: Shape = |w, variables| {
        w.in_loops(variables.len(), |w| {
            w.next_block();
            variables.iter().for_each(|&variable| w.read(variable));
            variables.iter().for_each(|&variable| w.set(variable));
        });
        variables.len() * variables.len()
    };
    let mut memory = Box::new_uninit_slice(ARENA_BYTES);
    let mut arena = Arena::new(&mut memory);
    let mut b = build(&mut arena, counters, 1000).0;
    b.set_fuel(20_000);
    assert_eq!(b.finish().err().map(|error| error.to_string()), Some("out of fuel while building the IR".into()));
    assert!(arena.peak() < 1 << 20, "it went on to fill {} bytes", arena.peak());
}
