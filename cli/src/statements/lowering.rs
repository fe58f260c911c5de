//! Builds a call of inline assembly as a statement of the core, with the IR that brings its operands
//! to registers and takes its results from them.

use dagling_llvm::{AssemblyCall, Choice, GlobalId, Role};
use dagling_targets::error::{Fault, Result};
use dagling_targets::ir::statement::Constraint;
use dagling_targets::mir::{Reg, RegSet};
use dagling_targets::target::legality::Legality;
use dagling_targets::{Access, Builder, Opcode, Type, Value, fault};

use super::choice::{self, Chosen, Way};
use super::float_stack::{self, FloatStack};
use super::operands::{ANY_GENERAL, Operands, only};
use super::values::{Known, NO_REGISTER, bits_of, carrier, convert, known};
use super::{Binding, Seat, Snippet, segments};
use crate::architecture::inline::{Code, GENERAL};

const BAD_TIE: Fault = fault!(
    Invalid,
    "an input of inline assembly is tied to something other than an output in a register"
);

/// Where an output is when the statement ends.
#[derive(Clone)]
enum Outcome {
    /// In these of the core's outputs, the lowest bits first. Each has the register that the text
    /// writes.
    Parts(Vec<(usize, Seat)>),
    FloatStack(usize),
    /// In memory, where it belongs.
    Stored,
}

/// One statement that is being built.
pub struct Call<'c, 'a> {
    builder: &'c mut Builder<'a>,
    legality: &'c Legality,
    operands: Operands,
    float_stack: FloatStack,
    /// An instruction can reach the memory at a near symbol without a register.
    has_near_memory: bool,
}

/// One integer from its one or two `parts`.
fn join(builder: &mut Builder<'_>, mut parts: impl Iterator<Item = Value>) -> Result<Value> {
    let low = parts.next().ok_or(NO_REGISTER)?;
    let Some(high) = parts.next() else {
        return Ok(low);
    };
    let bits = builder.type_of(low).bits();
    let whole = Type::int(2 * bits).ok_or(NO_REGISTER)?;
    let [low, high] = [low, high].map(|half| builder.zext(half, whole));
    let count = builder.int(whole, bits.into());
    let high = builder.apply(Opcode::Shl, &[high, count]);
    Ok(builder.apply(Opcode::Or, &[low, high]))
}

impl<'c, 'a> Call<'c, 'a> {
    pub fn new(
        builder: &'c mut Builder<'a>,
        legality: &'c Legality,
        operands: Operands,
        has_near_memory: bool,
    ) -> Self {
        Self {
            builder,
            legality,
            operands,
            float_stack: FloatStack::default(),
            has_near_memory,
        }
    }

    /// Returns the results of `given`. `build` adds the statement itself, and returns its outputs.
    pub fn lower(
        mut self,
        given: &AssemblyCall<'_>,
        build: impl FnOnce(&mut Builder<'a>, Operands, Snippet) -> Vec<Value>,
    ) -> Result<Vec<Value>> {
        let chosen = choice::choose(self.operands.dialect, self.builder, given)?;
        self.note_names(given, &chosen);
        let mut bindings = vec![];
        let mut outcomes = vec![];
        for (number, operand) in chosen.iter().enumerate() {
            let binding = if operand.constraint.role == Role::Output {
                let tied = chosen
                    .iter()
                    .find(|input| matches!(input.way, Way::Tie(output) if output == number));
                let (binding, outcome) = self.output(operand, tied.and_then(|input| input.ty))?;
                outcomes.push(outcome);
                binding
            } else {
                self.input(operand, given, (&bindings, &outcomes))?
            };
            bindings.push(binding);
        }
        bindings.extend((0..given.labels.len()).map(Binding::Label));
        let taken = self.land_jumps(given.labels.len());
        let Call {
            builder,
            legality,
            mut operands,
            mut float_stack,
            ..
        } = self;
        float_stack.surround(builder, &mut operands)?;

        let body = Snippet {
            template: given.template.into(),
            is_intel: given.is_intel,
            operands: bindings,
        };
        let values = build(builder, operands, body);
        let mut results = vec![];
        for (output, outcome) in chosen.iter().zip(outcomes) {
            let value = match outcome {
                Outcome::Stored => continue,
                Outcome::FloatStack(depth) => float_stack.result(builder, depth)?,
                Outcome::Parts(parts) => {
                    join(builder, parts.iter().map(|&(output, _)| values[output]))?
                }
            };
            let value = convert(builder, legality, value, output.ty.ok_or(NO_REGISTER)?)?;
            match output.argument {
                Some(pointer) => builder.store(pointer.value, value, Access::UNALIGNED),
                None => results.push(value),
            }
        }
        results.extend(taken.map(|output| values[output]));
        Ok(results)
    }

    /// Notes the clobbers, and the registers that operands name.
    fn note_names(&mut self, call: &AssemblyCall<'_>, chosen: &[Chosen<'_>]) {
        let operands = &mut self.operands;
        operands.uses_stack = call.aligns_stack;
        operands.touches_memory = call.has_side_effects;
        let clobbers = call
            .constraints
            .iter()
            .filter(|each| each.role == Role::Clobber);
        for choice in clobbers.flat_map(|each| each.alternatives().flatten()) {
            let Choice::Named(name) = choice else {
                continue;
            };
            operands.touches_memory |= name == b"memory";
            // The flags, and the registers that the target never uses, hold nothing to lose.
            match choice::named(operands.dialect, name) {
                Some(Code::Register(first, count)) => {
                    (first.0..first.0 + count).map(Reg).for_each(|reg| {
                        operands.clobbered |= RegSet::single(reg);
                        operands.name(reg);
                    })
                }
                Some(Code::FloatStack(Some(depth))) => {
                    self.float_stack.clobbered[usize::from(depth)] = true
                }
                _ => {}
            }
        }
        for operand in chosen {
            let way = match operand.way {
                Way::Tie(output) => chosen
                    .get(output)
                    .map_or(&operand.way, |output| &output.way),
                _ => &operand.way,
            };
            let is_wide = operand
                .ty
                .is_some_and(|ty| bits_of(self.legality, ty) > self.legality.word().bits());
            match *way {
                Way::Code(Code::Register(reg, _))
                    if is_wide && reg.bank() == usize::from(GENERAL) =>
                {
                    [reg, Reg(reg.0 + 1)]
                        .into_iter()
                        .for_each(|reg| operands.name(reg));
                }
                Way::Code(Code::Register(reg, _)) => operands.name(reg),
                Way::Code(Code::FloatStack(Some(depth)))
                    if operand.constraint.role == Role::Input =>
                {
                    self.float_stack.named[usize::from(depth)] = true;
                }
                _ => {}
            }
        }
    }

    /// The registers for so many `bits` that `code` asks for, and the type that each holds.
    fn registers(&mut self, code: Code, bits: u32) -> Result<(Vec<Constraint>, Type)> {
        let word = self.legality.word();
        let constraint = match code {
            Code::Among(bank, numbers) => Constraint {
                bank,
                numbers,
                ..ANY_GENERAL
            },
            Code::Register(reg, _) | Code::Pair(reg, _) => only(reg),
            _ => return Err(NO_REGISTER),
        };
        let ty = carrier(constraint.bank, bits)?;
        if constraint.bank != GENERAL && bits < ty.bits() && self.operands.dialect.boxes_floats {
            return Err(NO_REGISTER);
        }
        if constraint.bank != GENERAL || bits <= word.bits() || self.legality.is_legal_type(ty) {
            return Ok((vec![constraint], ty));
        }
        let pair = match code {
            _ if bits != 2 * word.bits() => return Err(NO_REGISTER),
            Code::Pair(low, high) => [low, high],
            Code::Register(low, _) if low.number() < 31 => [low, Reg(low.0 + 1)],
            _ => self.operands.free_pair(constraint.numbers)?,
        };
        Ok((pair.map(only).into(), word))
    }

    /// `tied` is the type of the input that shares its place.
    fn output(&mut self, output: &Chosen<'_>, tied: Option<Type>) -> Result<(Binding, Outcome)> {
        let code = match (&output.way, output.argument) {
            (Way::Code(Code::Memory), Some(pointer)) => {
                return Ok((self.memory(pointer.value), Outcome::Stored));
            }
            (Way::Flag(condition), _) => {
                let (position, seat) = self.operands.output(ANY_GENERAL, Type::I32);
                let [flag, condition] = [
                    Binding::Register(seat, Type::I32),
                    Binding::Word(condition.clone()),
                ];
                self.operands.after.push(Snippet::new(
                    self.operands.dialect.flag,
                    [flag, condition.clone()],
                ));
                return Ok((condition, Outcome::Parts(vec![(position, seat)])));
            }
            (&Way::Code(code), _) => code,
            _ => return Err(NO_REGISTER),
        };
        let ty = output.ty.ok_or(NO_REGISTER)?;
        if let Code::FloatStack(depth) = code {
            let depth = self.float_stack.output(depth, ty)?;
            return Ok((float_stack::binding(depth), Outcome::FloatStack(depth)));
        }
        let bits = bits_of(self.legality, ty).max(tied.map_or(0, |ty| bits_of(self.legality, ty)));
        let (constraints, held) = self.registers(code, bits)?;
        let is_early = output.constraint.is_early;
        let parts = constraints.iter().map(|&constraint| {
            self.operands.output(
                Constraint {
                    is_early,
                    ..constraint
                },
                held,
            )
        });
        let parts = Vec::from_iter(parts);
        Ok((shown(&constraints, parts[0].1, ty), Outcome::Parts(parts)))
    }

    /// `outputs` has what each output prints as, and where it is.
    fn input(
        &mut self,
        input: &Chosen<'_>,
        call: &AssemblyCall<'_>,
        outputs: (&[Binding], &[Outcome]),
    ) -> Result<Binding> {
        let mut value = input.argument.ok_or(NO_REGISTER)?.value;
        match input.way {
            Way::Constant(Known::Number([number, _])) => return Ok(Binding::Number(number)),
            Way::Constant(Known::Symbol(symbol, offset)) => {
                return Ok(Binding::Symbol(GlobalId(symbol.index()), offset));
            }
            // LLVM 14 gives the labels of `asm goto` in this way.
            Way::Constant(Known::Block(block)) => {
                let label = call.labels.iter().position(|&label| label == block);
                return label.map(Binding::Label).ok_or(fault!(
                    Unsupported,
                    "inline assembly has the address of a block for a constant"
                ));
            }
            Way::Code(Code::Address) => return Ok(self.memory(value)),
            Way::Code(Code::Memory) if input.constraint.is_indirect => {
                return Ok(self.memory(value));
            }
            _ => {}
        }
        let ty = input.ty.ok_or(NO_REGISTER)?;
        let bits = bits_of(self.legality, ty);
        if input.constraint.is_indirect {
            value = self.builder.load(ty, value, Access::UNALIGNED);
        }
        match input.way {
            Way::Code(Code::Memory) => {
                let bytes = bits.div_ceil(8).next_power_of_two();
                let slot = self.builder.stack_slot(bytes, bytes);
                self.builder.store(slot, value, Access::UNALIGNED);
                Ok(self.memory(slot))
            }
            Way::Code(Code::FloatStack(depth)) => self
                .float_stack
                .input(depth.map(usize::from), value)
                .map(float_stack::binding),
            Way::Code(code) => {
                let (constraints, held) = self.registers(code, bits)?;
                let parts = self.split(value, held, constraints.len())?;
                let seats = constraints
                    .iter()
                    .zip(parts)
                    .map(|(&constraint, part)| self.operands.input(constraint, part));
                Ok(shown(&constraints, Vec::from_iter(seats)[0], ty))
            }
            Way::Tie(output) => {
                match outputs.1.get(output).ok_or(BAD_TIE)? {
                    Outcome::Stored => return Err(BAD_TIE),
                    &Outcome::FloatStack(depth) => {
                        _ = self.float_stack.input(Some(depth), value)?
                    }
                    Outcome::Parts(places) => {
                        let held = self.operands.outputs[places[0].0].1;
                        for (&(_, seat), part) in
                            places.iter().zip(self.split(value, held, places.len())?)
                        {
                            self.operands.input_at(seat, part);
                        }
                    }
                }
                Ok(match outputs.0[output] {
                    Binding::Register(seat, _) => Binding::Register(seat, ty),
                    ref other => other.clone(),
                })
            }
            _ => Err(NO_REGISTER),
        }
    }

    /// `value` as one or two of `part`, the lowest bits first.
    fn split(&mut self, value: Value, part: Type, count: usize) -> Result<Vec<Value>> {
        let Self {
            builder, legality, ..
        } = self;
        if count == 1 {
            return Ok(vec![convert(builder, legality, value, part)?]);
        }
        let whole = Type::int(2 * part.bits()).ok_or(NO_REGISTER)?;
        let value = convert(builder, legality, value, whole)?;
        let count = builder.int(whole, part.bits().into());
        let high = builder.apply(Opcode::LShr, &[value, count]);
        Ok([value, high].map(|half| builder.trunc(half, part)).into())
    }

    fn memory(&mut self, pointer: Value) -> Binding {
        self.operands.touches_memory = true;
        let segment = segments::segment_of(self.builder.type_of(pointer));
        match (segment, known(self.builder, pointer)) {
            (Some((name, _)), _) => Binding::InSegment(name, self.operands.address(pointer)),
            (_, Some(Known::Symbol(symbol, offset)))
                if self.has_near_memory && symbol.is_near() =>
            {
                Binding::NearMemory(GlobalId(symbol.index()), offset)
            }
            _ => Binding::Memory(self.operands.address(pointer)),
        }
    }

    /// Gives each of the `labels` of `asm goto` a place in the statement, which notes that it was
    /// reached. Returns the output that tells.
    fn land_jumps(&mut self, labels: usize) -> Option<usize> {
        let operands = &mut self.operands;
        let dialect = operands.dialect;
        let (output, seat) = (labels > 0).then(|| operands.output(ANY_GENERAL, Type::I32))?;
        let place = |label| Snippet::new("${0:l}:", [Binding::Label(label)]);
        let note = |number: usize| {
            Snippet::new(
                dialect.constant,
                [
                    Binding::Register(seat, Type::I32),
                    Binding::Number(number as i64),
                ],
            )
        };
        let mut landings = vec![note(0)];
        for label in 0..labels {
            landings.extend([
                Snippet::new(dialect.jump, [Binding::Label(labels)]),
                place(label),
                note(label + 1),
            ]);
        }
        landings.push(place(labels));
        operands.after.splice(..0, landings);
        Some(output)
    }
}

/// How an operand of `ty` prints whose registers have these `constraints`. The first is at `seat`.
fn shown(constraints: &[Constraint], seat: Seat, ty: Type) -> Binding {
    match Vec::from_iter(constraints.iter().map(|each| each.sole_register()))[..] {
        [Some(low), Some(high)] => Binding::Pair(Reg(low), Reg(high)),
        _ => Binding::Register(seat, ty),
    }
}
