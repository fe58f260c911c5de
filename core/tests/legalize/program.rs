//! Straight-line programs, run as the IR means them and as each target's legal DAG.

use std::collections::HashMap;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::machine::{Machine, check_legal};
use crate::targets::{TARGETS, Target};
use crate::values::{Bits, Random, evaluate};
use dagling_core::Opcode::*;
use dagling_core::dag::{Dag, Val};
use dagling_core::inspect::Stage;
use dagling_core::ir::Shape;
use dagling_core::ir::eval::float::{Class, Float};
use dagling_core::ir::eval::{Operation, Outcome};
use dagling_core::{Access, Arena, Opcode, Type, error};

/// Where a program's memory starts.
pub const MEMORY: u64 = 4096;
const PARTS: u64 = 1 << 16;

#[derive(Clone, Debug)]
enum Step {
    Input(usize),
    Constant(Bits),
    Operation {
        opcode: Opcode,
        operands: Vec<Id>,
        detail: u32,
        mask: Vec<u16>,
    },
    SecondResult,
}

/// A value of a program.
#[derive(Clone, Copy, Debug)]
pub struct Id(usize);

#[derive(Clone, Debug, Default)]
pub struct Program {
    steps: Vec<(Type, Step)>,
    pub inputs: Vec<Type>,
    pub outputs: Vec<Id>,
    /// The bytes at [`MEMORY`], counted from there, that may be touched.
    pub memory: std::ops::Range<u64>,
    pub strict_floats: bool,
}

impl Program {
    fn push(&mut self, ty: Type, step: Step) -> Id {
        self.steps.push((ty, step));
        Id(self.steps.len() - 1)
    }

    pub fn ty(&self, value: Id) -> Type {
        self.steps[value.0].0
    }

    pub fn input(&mut self, ty: Type) -> Id {
        self.inputs.push(ty);
        self.push(ty, Step::Input(self.inputs.len() - 1))
    }

    pub fn constant(&mut self, bits: Bits) -> Id {
        self.push(bits.ty, Step::Constant(bits))
    }

    /// The address `offset` bytes into memory. It becomes a word on each target.
    pub fn address(&mut self, offset: u64) -> Id {
        self.constant(Bits::new(Type::PTR, MEMORY + offset))
    }

    pub fn apply(&mut self, opcode: Opcode, ty: Type, operands: &[Id], detail: u32) -> Id {
        let first = self.push(
            ty,
            Step::Operation {
                opcode,
                operands: operands.to_vec(),
                detail,
                mask: vec![],
            },
        );
        let second = match opcode.shape() {
            Shape::FloatPair => ty,
            _ if opcode == Frexp => ty.with_lane(Type::I32),
            _ if opcode == CmpXchg || opcode.shape() == Shape::Overflow => ty.with_lane(Type::I1),
            _ => return first,
        };
        let second = self.push(second, Step::SecondResult);
        self.outputs.push(second);
        first
    }

    pub fn shuffle(&mut self, operands: [Id; 2], mask: Vec<u16>) -> Id {
        let ty = self.ty(operands[0]).with_lanes(mask.len() as u32);
        self.push(
            ty,
            Step::Operation {
                opcode: Shuffle,
                operands: operands.to_vec(),
                detail: 0,
                mask,
            },
        )
    }

    /// One operation on inputs.
    pub fn single(opcode: Opcode, ty: Type, inputs: &[Type], detail: u32) -> Self {
        let mut program = Self::default();
        let operands: Vec<Id> = inputs.iter().map(|&ty| program.input(ty)).collect();
        let result = program.apply(opcode, ty, &operands, detail);
        program.returning(result)
    }

    pub fn returning(mut self, result: Id) -> Self {
        self.outputs.push(result);
        self
    }

    fn machine(&self) -> Machine {
        let mut machine = Machine::default();
        let mut random = Random(self.memory.end);
        machine.memory.extend(
            self.memory
                .clone()
                .map(|offset| (MEMORY + offset, random.word() as u8)),
        );
        machine
    }

    /// The outputs and the memory, unless something is poison or undefined.
    pub fn interpret(&self, inputs: &[Bits]) -> Option<(Vec<Bits>, HashMap<u64, u8>)> {
        let mut values = Vec::<Bits>::new();
        let mut second = None;
        let mut machine = self.machine();
        for (index, (ty, step)) in self.steps.iter().enumerate() {
            values.push(match step {
                Step::Input(position) => inputs[*position].clone(),
                Step::Constant(bits) => bits.clone(),
                Step::SecondResult => second.take().unwrap(),
                Step::Operation {
                    opcode,
                    operands,
                    detail,
                    mask,
                } => {
                    let operands: Vec<&Bits> =
                        operands.iter().map(|operand| &values[operand.0]).collect();
                    let next = self
                        .steps
                        .get(index + 1)
                        .filter(|next| matches!(next.1, Step::SecondResult));
                    let types = [*ty, next.map_or(Type::VOID, |next| next.0)];
                    let ([first, other], outcome) = match opcode.effect() {
                        dagling_core::ir::Effect::Pure => evaluate(
                            &Operation {
                                opcode: *opcode,
                                detail: *detail,
                                mask,
                            },
                            types,
                            &operands,
                        ),
                        _ => (
                            machine.access_memory(*opcode, *ty, &operands),
                            Outcome::Done,
                        ),
                    };
                    assert_ne!(outcome, Outcome::Unsupported, "{self:?}");
                    second = Some(other);
                    (outcome == Outcome::Done).then_some(first)?
                }
            });
        }
        Some((
            self.outputs
                .iter()
                .map(|output| values[output.0].clone())
                .collect(),
            machine.memory,
        ))
    }

    /// Builds the program as a selector would. Inputs have junk in their padding, as the results of
    /// calls do.
    pub fn build(&self, dag: &mut Dag) -> error::Result {
        self.build_watched(dag, &mut |_, _| {})
    }

    /// Shows the DAG to `observe` at each stage.
    pub fn build_watched(
        &self,
        dag: &mut Dag,
        observe: &mut dyn FnMut(Stage, &Dag),
    ) -> error::Result {
        let mut values = Vec::<Val>::new();
        let mut second = Val::NONE;
        let word = dag.legality.word();
        dag.strict_floats = self.strict_floats;
        for (ty, step) in &self.steps {
            let ty = ty.without_pointers(word);
            values.push(match step {
                Step::Input(position) => {
                    let part = dag.legality.layout(ty).part;
                    dag.join(ty, &mut |dag, index| {
                        dag.input(part, |_| *position as u64 * PARTS + u64::from(index))
                    })
                }
                Step::Constant(bits) => {
                    dag.constant_from(ty, &|_, lane, at| bits.lane(lane).words[at as usize / 64])
                }
                Step::SecondResult => second,
                Step::Operation {
                    opcode: Shuffle,
                    operands,
                    mask,
                    ..
                } => dag.shuffle(values[operands[0].0], values[operands[1].0], mask),
                Step::Operation {
                    opcode,
                    operands,
                    detail,
                    ..
                } => {
                    let operands: Vec<Val> =
                        operands.iter().map(|operand| values[operand.0]).collect();
                    let results = dag.operation(*opcode, ty, &operands, *detail);
                    second = results[1];
                    results[0]
                }
            });
        }
        for (position, output) in self.outputs.iter().enumerate() {
            assert!(dag.status().is_err() || dag.ty(values[output.0]) == self.ty(*output));
            dag.export(values[output.0], |index| {
                position as u64 * PARTS + u64::from(index)
            });
        }
        dag.legalize(observe)
    }

    /// Compares on every target, with and without the combiner.
    pub fn check(&self, rows: &[Vec<Bits>]) {
        self.check_on(&TARGETS.each_ref(), rows);
    }

    pub fn check_on(&self, targets: &[&Target], rows: &[Vec<Bits>]) {
        self.check_at(targets, &[false, true], rows);
    }

    pub fn check_optimized(&self, target: &Target, rows: &[Vec<Bits>]) {
        self.check_at(&[target], &[true], rows);
    }

    fn check_at(&self, targets: &[&Target], levels: &[bool], rows: &[Vec<Bits>]) {
        let rows: Vec<_> = rows
            .iter()
            .filter_map(|row| Some((row, self.interpret(row)?)))
            .collect();
        for (target, optimize) in targets
            .iter()
            .flat_map(|target| levels.iter().map(move |&level| (target, level)))
        {
            with_dag(target, |dag| {
                dag.optimize = optimize;
                let mut inputs = None;
                let outcome = catch_unwind(AssertUnwindSafe(|| {
                    let built = self.build(dag);
                    assert_eq!(built, Ok(()), "at {:?}", dag.failed_operation());
                    check_legal(dag);
                    for (row, (outputs, memory)) in &rows {
                        inputs = Some(row);
                        self.compare(dag, row, outputs, memory);
                    }
                }));
                let listing = || {
                    if dag.len() < 200 {
                        dag.to_string()
                    } else {
                        String::new()
                    }
                };
                assert!(
                    outcome.is_ok(),
                    "{}, optimize {optimize}: {self:?}\non {inputs:?}\n{}",
                    target.name,
                    listing()
                );
            });
        }
    }

    pub fn compare(&self, dag: &Dag, row: &[Bits], outputs: &[Bits], memory: &HashMap<u64, u8>) {
        let parts: Vec<Vec<Bits>> = row
            .iter()
            .map(|input| input.to_parts(dag.legality))
            .collect();
        let mut machine = self.machine();
        machine.run(dag, &|aux| {
            parts[(aux / PARTS) as usize][(aux % PARTS) as usize].clone()
        });
        for (position, expected) in outputs.iter().enumerate() {
            let exported =
                |index| machine.exports[&(position as u64 * PARTS + u64::from(index))].clone();
            let parts: Vec<Bits> = (0..dag.legality.layout(expected.ty).count)
                .map(exported)
                .collect();
            // Reading a scalar integer with its padding checks that the padding is zero.
            let is_padded = expected.ty.is_int() && !expected.ty.is_vector();
            let ty = if is_padded {
                dag.legality.container(expected.ty)
            } else {
                expected.ty
            };
            let actual = Bits::from_parts(dag.legality, ty, &parts);
            let expected = Bits::from_words(ty, &expected.words, 0);
            assert_eq!(
                self.without_freedom(&actual),
                self.without_freedom(&expected),
                "output {position}"
            );
        }
        assert!(
            memory
                .iter()
                .all(|(address, byte)| machine.memory[address] == *byte),
            "memory differs"
        );
    }

    /// Arithmetic may make any NaN, and `MinNum` and `MaxNum` either zero.
    fn without_freedom(&self, value: &Bits) -> Bits {
        let uses = |test: fn(Opcode) -> bool| {
            self.steps
                .iter()
                .any(|step| matches!(step.1, Step::Operation { opcode, .. } if test(opcode)))
        };
        let is_exact = !uses(|opcode| {
            !matches!(
                opcode,
                FNeg | FAbs | CopySign | Select | Shuffle | Load | Bitcast
            )
        });
        let Some(format) = value.ty.float_format().filter(|_| !is_exact) else {
            return value.clone();
        };
        Bits::from_lanes(value.ty, |lane| {
            let mut number = Float::decode(format, value.lane(lane).wide());
            number.negative &=
                number.class != Class::Zero || !uses(|opcode| matches!(opcode, MinNum | MaxNum));
            Bits::from_wide(value.ty.lane(), number.encode(format))
        })
    }

    /// Rows of seeded samples, some with equal operands.
    pub fn sample(&self, random: &mut Random, count: usize) -> Vec<Vec<Bits>> {
        let row = |_| {
            let mut row: Vec<Bits> = self.inputs.iter().map(|&ty| random.sample(ty)).collect();
            if row.len() > 1 && row[0].ty == row[1].ty && random.below(8) == 0 {
                row[1] = row[0].clone();
            }
            row
        };
        (0..count).map(row).collect()
    }
}

pub fn with_dag<R>(target: &Target, work: impl FnOnce(&mut Dag) -> R) -> R {
    thread_local!(static BUFFER: std::cell::RefCell<Box<[MaybeUninit<u8>]>> = Box::new_uninit_slice(1 << 28).into());
    BUFFER.with_borrow_mut(|buffer| {
        work(&mut Dag::new(
            Arena::new(buffer).reset(),
            &target.legality,
            &target.hooks,
        ))
    })
}

/// The detail of an access `offset` bytes into memory, with all the alignment that it has.
pub fn access_at(offset: u64) -> u32 {
    Access::aligned(64).at_offset(offset as u32).0
}
