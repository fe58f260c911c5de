//! The operands that the core gets for one statement, and the text that goes around the user's.

use dagling_targets::error::{Fault, Result};
use dagling_targets::ir::statement::{self, Constraint};
use dagling_targets::mir::{Reg, RegSet};
use dagling_targets::{Builder, Type, Value, fault};

use super::{Binding, Report, Seat, Snippet, Statement};
use crate::architecture::inline::{Dialect, GENERAL};

const NO_PAIR: Fault = fault!(
    Unsupported,
    "inline assembly needs more pairs of registers than there are"
);
pub const ANY_GENERAL: Constraint = Constraint {
    bank: GENERAL,
    numbers: u32::MAX,
    is_early: false,
    tied_to: None,
};

pub fn only(reg: Reg) -> Constraint {
    Constraint {
        bank: reg.bank() as u8,
        numbers: 1 << reg.number(),
        ..ANY_GENERAL
    }
}

pub struct Operands {
    pub dialect: &'static Dialect,
    /// The registers that the core hands out.
    pub usable: RegSet,
    /// The frame pointer, if the core keeps it from the statement and the program has not reserved it.
    pub kept_frame_pointer: Option<Reg>,
    pub outputs: Vec<(Constraint, Type)>,
    pub inputs: Vec<(Constraint, Value)>,
    pub clobbered: RegSet,
    /// All the registers that the statement names.
    pub named: RegSet,
    pub touches_memory: bool,
    pub uses_stack: bool,
    /// Some register holds an address that the text may use at any time, so no output may take it.
    pub has_addresses: bool,
    pub before: Vec<Snippet>,
    pub after: Vec<Snippet>,
}

impl Operands {
    pub fn new(dialect: &'static Dialect, usable: RegSet) -> Self {
        Self {
            dialect,
            usable,
            kept_frame_pointer: None,
            outputs: vec![],
            inputs: vec![],
            clobbered: RegSet::EMPTY,
            named: RegSet::EMPTY,
            touches_memory: false,
            uses_stack: false,
            has_addresses: false,
            before: vec![],
            after: vec![],
        }
    }

    /// Notes that the statement has something to do with `reg`.
    pub fn name(&mut self, reg: Reg) {
        self.named |= RegSet::single(reg);
        self.uses_stack |=
            Some(reg) == self.dialect.link_register || reg == self.dialect.stack_pointer;
    }

    /// The register that `constraint` names, if it is one that the core never hands out.
    fn unallocated(&self, constraint: Constraint) -> Option<Reg> {
        let reg = constraint.sole_register().map(Reg);
        reg.filter(|&reg| constraint.bank == GENERAL && !self.usable.contains(reg))
    }

    fn copy(&self, to: Seat, from: Seat) -> Snippet {
        Snippet::new(
            self.dialect.copy,
            [to, from].map(|seat| Binding::Register(seat, Type::PTR)),
        )
    }

    /// Adds an output. Returns its position, and the register that the text writes.
    pub fn output(&mut self, constraint: Constraint, ty: Type) -> (usize, Seat) {
        let position = self.outputs.len();
        let own = Seat::Output(position);
        let Some(reg) = self.unallocated(constraint) else {
            self.outputs.push((constraint, ty));
            return (position, own);
        };
        self.outputs.push((ANY_GENERAL, ty));
        self.after.push(self.copy(own, Seat::Named(reg)));
        (position, Seat::Named(reg))
    }

    /// Adds an input, and returns the register that the text reads.
    pub fn input(&mut self, constraint: Constraint, value: Value) -> Seat {
        let own = Seat::Input(self.inputs.len());
        let Some(reg) = self.unallocated(constraint) else {
            self.inputs.push((constraint, value));
            return own;
        };
        self.inputs.push((ANY_GENERAL, value));
        self.before.push(self.copy(Seat::Named(reg), own));
        Seat::Named(reg)
    }

    /// Adds an input that the text reads from the register at `seat`.
    pub fn input_at(&mut self, seat: Seat, value: Value) {
        let constraint = match seat {
            Seat::Output(output) => Constraint {
                tied_to: Some(output as u8),
                ..ANY_GENERAL
            },
            Seat::Named(reg) => only(reg),
            Seat::Input(input) => self.inputs[input].0,
        };
        self.input(constraint, value);
    }

    /// Adds an input that points to memory which the text uses.
    pub fn address(&mut self, pointer: Value) -> Seat {
        self.touches_memory = true;
        self.has_addresses = true;
        let same = self
            .inputs
            .iter()
            .position(|&input| input == (ANY_GENERAL, pointer));
        same.map_or_else(|| self.input(ANY_GENERAL, pointer), Seat::Input)
    }

    /// An even general register among `numbers` and the next, which the statement does not yet name.
    pub fn free_pair(&mut self, numbers: u32) -> Result<[Reg; 2]> {
        let free = (self.usable - self.named).numbers(GENERAL.into()) & numbers;
        let even = (0..32)
            .step_by(2)
            .find(|number| free >> number & 3 == 3)
            .ok_or(NO_PAIR)?;
        let pair = [even, even + 1].map(|number| Reg::new(GENERAL, number));
        pair.into_iter().for_each(|reg| self.name(reg));
        Ok(pair)
    }

    /// Holds a kept frame pointer in another register, for as long as the text may change it.
    fn preserve_frame_pointer(&mut self) {
        let named = self.kept_frame_pointer;
        let Some(reg) = named.filter(|&reg| self.named.contains(reg)) else {
            return;
        };
        let early = Constraint {
            is_early: true,
            ..ANY_GENERAL
        };
        let (_, holder) = self.output(early, Type::PTR);
        self.before.insert(0, self.copy(holder, Seat::Named(reg)));
        self.after.push(self.copy(Seat::Named(reg), holder));
        self.clobbered -= RegSet::single(reg);
    }

    /// Builds the statement with this `number` and size, whose own text is `body`. Returns what to
    /// keep of it, and the value of each output.
    pub fn build(
        mut self,
        builder: &mut Builder<'_>,
        (number, bytes): (usize, u32),
        body: Snippet,
        at: usize,
    ) -> (Statement, Vec<Value>) {
        self.preserve_frame_pointer();
        for (constraint, _) in &mut self.outputs {
            constraint.is_early |= self.has_addresses;
        }
        // The core wants the outputs with a choice first, and a tie before all else.
        let has_choice = |constraint: Constraint| constraint.sole_register().is_none();
        let tied_output = |input: usize| self.inputs[input].0.tied_to.map(usize::from);
        let first_tie = (0..self.inputs.len()).find(|&input| {
            tied_output(input).is_some_and(|output| has_choice(self.outputs[output].0))
        });
        let (input_order, input_positions) = ordered(self.inputs.len(), |input| {
            u8::from(Some(input) != first_tie)
        });
        let (output_order, output_positions) = ordered(self.outputs.len(), |output| {
            u8::from(Some(output) != first_tie.and_then(tied_output))
                + u8::from(!has_choice(self.outputs[output].0))
        });
        let (inputs, arguments): (Vec<_>, Vec<_>) =
            (input_order.iter().map(|&input| self.inputs[input]))
                .map(|(constraint, value)| {
                    let tied_to = constraint
                        .tied_to
                        .map(|output| output_positions[usize::from(output)] as u8);
                    (
                        Constraint {
                            tied_to,
                            ..constraint
                        },
                        value,
                    )
                })
                .unzip();
        let core = statement::Statement {
            number: number as u32,
            bytes,
            outputs: &Vec::from_iter(output_order.iter().map(|&output| self.outputs[output])),
            inputs: &inputs,
            clobbers: [0, 1].map(|bank| self.clobbered.numbers(bank)),
            touches_memory: self.touches_memory,
            uses_stack: self.uses_stack,
        };
        let first = builder.statement(&core, &arguments);
        let values = output_positions
            .iter()
            .map(|&position| builder.result(first, position))
            .collect();

        let output_report = |(&(constraint, _), &position): (&(Constraint, Type), &usize)| {
            constraint
                .sole_register()
                .map_or(Report::FromStart(position), |index| {
                    Report::Named(Reg(index))
                })
        };
        let statement = Statement {
            at,
            outputs: self
                .outputs
                .iter()
                .zip(&output_positions)
                .map(output_report)
                .collect(),
            inputs: input_positions
                .iter()
                .map(|position| Report::FromEnd(inputs.len() - position))
                .collect(),
            snippets: [self.before, vec![body], self.after].concat(),
        };
        (statement, values)
    }
}

/// The numbers below `count` in the order of their `rank`, and the position of each among those.
fn ordered(count: usize, rank: impl Fn(usize) -> u8) -> (Vec<usize>, Vec<usize>) {
    let mut order = Vec::from_iter(0..count);
    order.sort_by_key(|&number| rank(number));
    let mut positions = vec![0; count];
    for (position, &number) in order.iter().enumerate() {
        positions[number] = position;
    }
    (order, positions)
}
