//! Variables cost no more than the phis that they need. The fuzz target `variables` checks their
//! values.

use dagling_host_tests::ARENA_BYTES;
use dagling_targets::{
    Arena, Block, Builder, ErrorKind, Function, Level, Opcode, Options, Param, Phase, Signature,
    Type, Variable, X86, compile,
};

const SIGNATURE: Signature<'static> = Signature::new(&[Param::new(Type::I1)], &[]);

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
        headers
            .into_iter()
            .rev()
            .for_each(|header| self.may_leave_for(header));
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

/// Takes `n` variables that are already set once, builds about `n` blocks, and returns the number
/// of phis that they need.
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
        w.in_loops(variables.len(), |w| {
            variables.iter().for_each(|&variable| w.read(variable))
        });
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
    (
        "each set in a block of its own, with a shared exit",
        |w, variables| {
            let exit = w.b.block();
            for &variable in variables {
                w.may_set(variable);
                w.may_leave_for(exit);
                w.read(variable);
            }
            w.enter(exit);
            variables.len()
        },
    ),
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
    (
        "read first, and then set in a nest of loops",
        |w, variables| {
            w.next_block();
            variables.iter().for_each(|&variable| w.read(variable));
            let loops: Vec<_> = variables
                .iter()
                .map(|_| [w.next_block(), w.b.block()])
                .collect();
            variables.iter().for_each(|&variable| w.set(variable));
            for [header, exit] in loops.into_iter().rev() {
                w.may_leave_for(header);
                w.enter(exit);
            }
            0
        },
    ),
];

fn build<'a>(arena: &'a mut Arena<'_>, shape: Shape, size: usize) -> (Builder<'a>, usize) {
    let mut writer = Writer {
        b: Builder::new(arena, &SIGNATURE),
        constants: 0..,
    };
    let variables: Vec<_> = (0..size).map(|_| writer.b.variable(Type::I32)).collect();
    variables.iter().for_each(|&variable| writer.set(variable));
    let needed_phis = shape(&mut writer, &variables);
    writer.b.ret(&[]);
    (writer.b, needed_phis)
}

fn building_fuel(function: Function<'_>) -> u64 {
    let mut output = vec![0; 1 << 20];
    compile(
        function,
        &X86::BASELINE,
        &Options::new(Level::Fast),
        &mut output,
    )
    .unwrap()
    .statistics()
    .building_fuel
}

#[test]
fn awkward_shapes_take_linear_memory_and_fuel() {
    let mut memory = Box::new_uninit_slice(4 * ARENA_BYTES);
    let mut arena = Arena::new(&mut memory);
    for (name, shape) in SHAPES {
        let [small, large] = [200, 1600].map(|size| {
            let (b, needed_phis) = build(&mut arena, shape, size);
            let function = b.finish().unwrap();
            let phis =
                (0..function.block_count() as u32).flat_map(|block| function.phis(Block(block)));
            assert_eq!(phis.count(), needed_phis, "{name}");
            let fuel = building_fuel(function);
            build(&mut arena, shape, size).0.finish().unwrap();
            [fuel, arena.peak() as u64]
        });
        assert!(
            large[0] < 10 * small[0] && large[1] < 10 * small[1],
            "{name}: {small:?} grows to {large:?}"
        );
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
        assert_eq!(
            failure,
            (fuel < enough).then_some((ErrorKind::OutOfFuel, Phase::Build))
        );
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
    assert_eq!(
        b.finish().err().map(|error| error.to_string()),
        Some("out of fuel while building the IR".into())
    );
    assert!(
        arena.peak() < 1 << 20,
        "it went on to fill {} bytes",
        arena.peak()
    );
}

#[test]
fn a_variable_cannot_be_set_to_a_later_read_of_itself() {
    let mut memory = Box::new_uninit_slice(ARENA_BYTES);
    let mut arena = Arena::new(&mut memory);
    let mut b = Builder::new(&mut arena, &SIGNATURE);
    let variable = b.variable(Type::I32);
    let later = b.block();
    b.switch_to(later);
    let value = b.get(variable);
    b.ret(&[]);
    b.switch_to(b.entry());
    b.set(variable, value);
    b.jump(later);
    let kind = b.finish().err().map(|error| error.kind());
    assert_eq!(kind, Some(ErrorKind::Invalid));
}

#[test]
fn few_variables_in_awkward_shapes_get_just_the_phis_that_they_need() {
    let mut memory = Box::new_uninit_slice(ARENA_BYTES);
    let mut arena = Arena::new(&mut memory);
    for (name, shape) in SHAPES {
        // One batch of masks, several, and enough blocks that the masks settle too slowly.
        for size in [2, 32, 33, 128] {
            let (b, needed_phis) = build(&mut arena, shape, size);
            let function = b.finish().unwrap();
            let phis =
                (0..function.block_count() as u32).flat_map(|block| function.phis(Block(block)));
            assert_eq!(phis.count(), needed_phis, "{name}, {size}");
        }
    }
}
