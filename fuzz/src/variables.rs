//! In any graph of blocks, each read of a `Variable` gives what it was last set to, on every path.

use std::collections::HashMap;

use anyhow::Result;
use dagling_host_tests::generate::Choices;
use dagling_targets::{Arena, Builder, Function, Opcode, Param, Signature, Type, Value};

use crate::Reach;

const PATHS: usize = 4;

pub fn variables(bytes: &[u8]) -> Result<Reach> {
    let mut choices = Choices::new(bytes);
    let mut memory = Box::new_uninit_slice(crate::SMALL_ARENA_BYTES);
    let mut arena = Arena::new(&mut memory);
    let mut b = Builder::new(&mut arena, &Signature::new(&[Param::new(Type::I1)], &[]));
    let steps = build_at_random(&mut b, &mut choices);
    let function = b.finish()?;
    choices.leave_to_chance();
    let paths_with_phis = (0..PATHS)
        .filter(|_| check_path(&function, &steps, &mut choices))
        .count();
    Ok(if paths_with_phis > 0 {
        Reach::Whole
    } else {
        Reach::Early
    })
}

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

/// Builds a random graph, whose edges mostly lead a little way ahead. Returns the steps of each
/// block.
fn build_at_random(b: &mut Builder<'_>, choices: &mut Choices<'_>) -> Vec<Vec<Step>> {
    let count = choices.pick(&[3, 10, 50, 100]);
    // Variables are resolved in batches, and in another way when there are many.
    for _ in 0..choices.pick(&[0, 0, 28, 200]) {
        b.variable(Type::I32);
    }
    let variables: Vec<_> = (0..choices.usize(1..12))
        .map(|_| b.variable(Type::I32))
        .collect();
    let blocks: Vec<_> = [b.entry()]
        .into_iter()
        .chain((1..count).map(|_| b.block()))
        .collect();
    let mut steps = vec![vec![]; count];
    let mut constants = 0..;
    let mut set = |b: &mut Builder<'_>, variable: usize| {
        let value = b.int(Type::I32, constants.next().unwrap());
        b.set(variables[variable], value);
        Step::Set(variable, value)
    };
    // A block that holds no instruction may be left, and filled later.
    for _ in 0..choices.usize(..count) * choices.usize(..2) {
        let block = choices.usize(..count);
        b.switch_to(blocks[block]);
        steps[block].push(set(b, choices.usize(..variables.len())));
    }
    let mut order: Vec<_> = (0..count).collect();
    (1..count).for_each(|last| order.swap(last, choices.usize(..=last)));
    let far_odds = choices.u32(2..40);
    for block in order {
        b.switch_to(blocks[block]);
        for _ in 0..choices.usize(..4) {
            let [one, other] = [(); 2].map(|()| choices.usize(..variables.len()));
            steps[block].push(match choices.u32(..7) {
                0..3 => set(b, one),
                3 => {
                    let value = b.get(variables[other]);
                    b.set(variables[one], value);
                    Step::Copy {
                        to: one,
                        from: other,
                    }
                }
                _ => {
                    let value = b.get(variables[one]);
                    Step::Read(one, b.apply(Opcode::Freeze, &[value]))
                }
            });
        }
        let [one, other] = [(); 2].map(|()| {
            let target = if choices.u32(..far_odds) == 0 {
                choices.usize(1..count)
            } else {
                block + choices.usize(1..4)
            };
            blocks[target.min(count - 1)]
        });
        let condition = b.param(0);
        b.branch(condition, one, other);
    }
    steps
}

/// Follows a random path, and compares each read with what was last set. Tells whether any came
/// from a phi.
fn check_path(function: &Function<'_>, steps: &[Vec<Step>], choices: &mut Choices<'_>) -> bool {
    // `None` stands for an undefined value.
    let mut held = HashMap::<usize, Option<Value>>::new();
    let mut phis = HashMap::<Value, Option<Value>>::new();
    let evaluate =
        |phis: &HashMap<Value, Option<Value>>, value: Value| match function.inst(value).opcode() {
            Opcode::Phi => phis[&value],
            Opcode::Undef => None,
            _ => Some(value),
        };
    let mut block = Function::ENTRY;
    let mut has_read_phi = false;
    for _ in 0..100 {
        for &step in &steps[block.index()] {
            match step {
                Step::Set(variable, value) => _ = held.insert(variable, Some(value)),
                Step::Copy { to, from } => _ = held.insert(to, held.get(&from).copied().flatten()),
                Step::Read(variable, reader) => {
                    let read = function.inst(reader).operand(0);
                    assert_eq!(
                        evaluate(&phis, read),
                        held.get(&variable).copied().flatten(),
                        "{reader:?} in {function}"
                    );
                    has_read_phi |= phis.contains_key(&read);
                }
            }
        }
        let next = function.successors(block).nth(choices.usize(..2)).unwrap();
        let input = |(phi, inst)| {
            (
                phi,
                evaluate(&phis, function.incoming_from(&inst, block).unwrap()),
            )
        };
        let inputs: Vec<_> = function.phis(next).map(input).collect();
        phis.extend(inputs);
        block = next;
    }
    has_read_phi
}
