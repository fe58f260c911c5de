//! A DAG of several operations gives what the IR means after each round, and in the end has only
//! legal nodes.

use crate::Reach;
use crate::forms::{Form, any_type};
use crate::machine::check_legal;
use crate::program::{Id, Program, access_at};
use crate::setup::Setup;
use crate::targets::TARGETS;
use crate::values::{Bits, Random};
use anyhow::{Context, Result, bail};
use dagling::architecture::Architecture;
use dagling_core::Opcode::*;
use dagling_core::dag::Dag;
use dagling_core::inspect::Stage;
use dagling_core::ir::Shape;
use dagling_core::{Arena, ErrorKind, FloatCondition, Opcode, Type};
use dagling_host_tests::ARENA_BYTES;
use dagling_host_tests::generate::Choices;

const ROWS: usize = 2;
/// Results with more are slow to evaluate, and reach nothing new.
const MOST_BITS: u32 = 1024;
/// So are results with more lanes than this, unless those fit in bytes.
const MOST_LANES: u32 = 17;
/// Accesses start below this offset, so that they overlap.
const OFFSETS: u32 = 16;

pub fn legalize(bytes: &[u8]) -> Result<Reach> {
    let mut choices = Choices::new(bytes);
    let made_up = &TARGETS[choices.u32(..TARGETS.len() as u32) as usize];
    let is_real = choices.bool();
    let setup = Setup::chosen(&mut choices, &Architecture::ALL, false);
    let real = setup.target()?;
    let (name, legality) = if is_real {
        (setup.to_string(), real.legality())
    } else {
        (made_up.name.into(), &made_up.legality)
    };

    let mut random = Random(choices.u64(..));
    let program = Writer {
        choices,
        program: Program::default(),
        values: vec![],
    }
    .write();
    let rows = program.sample(&mut random, ROWS);
    let rows: Vec<_> = rows
        .iter()
        .filter_map(|row| Some((row, program.interpret(row)?)))
        .collect();

    let mut memory = Box::new_uninit_slice(ARENA_BYTES);
    let mut arena = Arena::new(&mut memory);
    let hooks = if is_real {
        real.hooks()
    } else {
        &made_up.hooks
    };
    let mut dag = Dag::new(arena.reset(), legality, hooks);
    dag.optimize = setup.way.level != 0;
    let mut reach = Reach::Early;
    let mut watch = |stage, dag: &Dag| {
        let check = || {
            if stage == Stage::Legal {
                check_legal(dag);
            }
            // What a real target's own nodes mean, only running its code can show.
            let is_own =
                |opcode| opcode == TargetOrdered || opcode == Target && hooks.evaluate.is_none();
            let can_run = !dag.live_nodes().any(|(_, node)| is_own(node.opcode));
            for (row, (outputs, memory)) in rows
                .iter()
                .filter(|_| can_run)
                .take(if stage == Stage::Legal { ROWS } else { 1 })
            {
                program.compare(dag, row, outputs, memory);
            }
            stage == Stage::Legal && can_run && !rows.is_empty()
        };
        let _witness = OnPanic(|| {
            eprintln!(
                "{name}, {stage:?}: {program:?}\non {rows:?}\n{:.6000}",
                dag.to_string()
            )
        });
        if check() {
            reach = Reach::Whole;
        }
    };
    let built = program.build_watched(&mut dag, &mut watch);
    let Err(fault) = built else { return Ok(reach) };
    let (opcode, ty) = dag
        .failed_operation()
        .with_context(|| format!("{name}: {fault:?}: {program:?}"))?;
    // `prepare` has expanded these on the IR before any DAG is built.
    let needs_loop = matches!(opcode, UDiv | SDiv | URem | SRem)
        && ty.lane_bits() > legality.description.runtime_int_bits;
    if fault.0.0 != ErrorKind::Unsupported || !(needs_loop || fault.0.1.contains("x87")) {
        bail!("{name}: {fault:?} at {opcode:?} {ty}: {program:?}");
    }
    Ok(Reach::Early)
}

/// Runs if a check panics. libFuzzer aborts in its panic hook, so this serves the seeded runs.
struct OnPanic<F: Fn()>(F);

impl<F: Fn()> Drop for OnPanic<F> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0();
        }
    }
}

/// Writes a program whose results are all determined, or else are poison.
struct Writer<'b> {
    choices: Choices<'b>,
    program: Program,
    values: Vec<Id>,
}

impl Writer<'_> {
    fn write(mut self) -> Program {
        self.program.strict_floats = self.choices.u8(..8) == 7;
        let ty = self.any_type();
        let mut latest = self.operand(ty);
        for _ in 0..self.choices.u8(1..=6) {
            let subject = if self.choices.u8(..4) == 3 && !self.values.is_empty() {
                self.choices.pick(&self.values)
            } else {
                latest
            };
            let result = if self.choices.u8(..8) == 7 {
                self.through_memory(subject)
            } else {
                self.operation(subject)
            };
            if self.choices.u8(..4) == 3 {
                self.program.outputs.push(latest);
            }
            latest = self.settled(result);
            self.values.push(latest);
        }
        self.program.returning(latest)
    }

    fn any_type(&mut self) -> Type {
        let ty = any_type(&mut self.choices);
        if is_quick(ty) { ty } else { ty.with_lanes(3) }
    }

    fn operand(&mut self, ty: Type) -> Id {
        let known: Vec<_> = self
            .values
            .iter()
            .copied()
            .filter(|&value| self.program.ty(value) == ty)
            .collect();
        let value = match self.choices.u8(..6) {
            0 | 1 if !known.is_empty() => return self.choices.pick(&known),
            2 if ty.is_int() => {
                let small = self.choices.u64(..5);
                let power = 1 << self.choices.u32(..64);
                let number =
                    self.choices
                        .pick(&[small, small, small.wrapping_neg(), power, power - 1]);
                return self.uniform(ty, number);
            }
            3 => {
                let lane = Random(self.choices.u8(..).into()).sample(ty.lane());
                self.program
                    .constant(Bits::from_lanes(ty, |_| lane.clone()))
            }
            4 => self
                .program
                .constant(Random(self.choices.u8(..).into()).sample(ty)),
            _ => self.program.input(ty),
        };
        self.values.push(value);
        value
    }

    fn uniform(&mut self, ty: Type, number: u64) -> Id {
        self.program
            .constant(Bits::from_lanes(ty, |_| Bits::new(ty.lane(), number)))
    }

    /// An integer below `bound`.
    fn below(&mut self, value: Id, bound: u32) -> Id {
        let ty = self.program.ty(value);
        if self.choices.bool() {
            let number = self.choices.u32(..bound);
            return self.uniform(ty, number.into());
        }
        let mask = self.uniform(ty, (1 << bound.ilog2()) - 1);
        self.program.apply(And, ty, &[value, mask], 0)
    }

    /// `value`, with one NaN for any. Random bits are seldom a valid x87 number, so none are taken
    /// for one.
    fn settled(&mut self, value: Id) -> Id {
        let ty = self.program.ty(value);
        if !ty.is_float() {
            return value;
        }
        let is_nan = self.program.apply(
            FCmp,
            ty.with_lane(Type::I1),
            &[value, value],
            FloatCondition::Uno as u32,
        );
        let zero = self.uniform(ty, 0);
        self.program.apply(Select, ty, &[is_nan, zero, value], 0)
    }

    fn operation(&mut self, subject: Id) -> Id {
        let ty = self.program.ty(subject);
        let form = Form::taking(&mut self.choices, ty);
        if !is_determined(&form) || !is_quick(form.ty) {
            return subject;
        }
        let mut operands: Vec<_> = form.operands.iter().map(|&ty| self.operand(ty)).collect();
        let places: Vec<_> = (0..operands.len())
            .filter(|&at| form.operands[at] == ty)
            .collect();
        operands[self.choices.pick(&places)] = subject;
        match form.opcode {
            Shuffle => return self.program.shuffle([operands[0], operands[1]], form.mask),
            Shl | LShr | AShr | SShlSat | UShlSat => {
                operands[1] = self.below(operands[1], ty.lane_bits())
            }
            UDiv | SDiv | URem | SRem if self.choices.bool() => {
                let divisor = self.choices.pick(&[2, 2, 1, 3, 4, 7, 10, 64, 1000]);
                operands[0] = subject;
                operands[1] = self.uniform(ty, divisor);
            }
            ExtractLane => operands[1] = self.below(operands[1], ty.lanes()),
            InsertLane => operands[2] = self.below(operands[2], ty.lanes()),
            // These show the bits of a NaN.
            Bitcast | CopySign | MinNum | MaxNum | Pow | PowI | Frexp => {
                operands = operands
                    .into_iter()
                    .map(|operand| self.settled(operand))
                    .collect();
            }
            _ => {}
        }
        let result = self
            .program
            .apply(form.opcode, form.ty, &operands, form.detail);
        if !matches!(form.opcode, MinNum | MaxNum) {
            return result;
        }
        let zero = self.uniform(ty, 0);
        self.program.apply(FAdd, ty, &[result, zero], 0)
    }

    /// Stores `subject`, and loads some of the bytes around it.
    fn through_memory(&mut self, subject: Id) -> Id {
        let stored = self.program.ty(subject);
        let loaded = if self.choices.bool() {
            stored
        } else {
            self.any_type()
        };
        // The padding of other types holds anything.
        if [stored, loaded]
            .iter()
            .any(|ty| !ty.bits().is_multiple_of(8) || ty.lane() == Type::F80)
        {
            return subject;
        }
        let [to, from] =
            [(); 2].map(|()| u64::from(self.choices.u32(..2 * OFFSETS).saturating_sub(OFFSETS)));
        let end = u64::from(OFFSETS + stored.bytes().max(loaded.bytes()));
        self.program.memory.end = self.program.memory.end.max(end);
        let value = self.settled(subject);
        let [to_address, from_address] = [to, from].map(|at| self.program.address(at));
        let early = self.choices.bool().then(|| {
            self.program
                .apply(Load, loaded, &[from_address], access_at(from))
        });
        self.program
            .apply(Store, Type::VOID, &[to_address, value], access_at(to));
        early.unwrap_or_else(|| {
            self.program
                .apply(Load, loaded, &[from_address], access_at(from))
        })
    }
}

fn is_quick(ty: Type) -> bool {
    ty.bits() <= MOST_BITS
        && (ty.lanes() <= MOST_LANES || ty.lane_bits() <= 8 && ty.lane_bits().is_power_of_two())
}

/// Whether every right legalization gives what the evaluator does, with no help from `prepare`.
fn is_determined(form: &Form) -> bool {
    let is_transcendental = (Cbrt as u8..=Log10 as u8).contains(&(form.opcode as u8));
    match form.opcode {
        _ if is_transcendental || matches!(form.opcode, Pow | Atan2 | SinCos) => {
            form.ty.lane() == Type::F64
        }
        PowI => form.ty.lane_bits() > 16,
        FMulAdd => false,
        Bitcast => form.ty.lane() != Type::F80,
        Reduce => form.ty.is_int() || matches!(Opcode::from_raw(form.detail), Minimum | Maximum),
        opcode => opcode.shape() != Shape::FixedPoint || opcode.name().contains("mul"),
    }
}
