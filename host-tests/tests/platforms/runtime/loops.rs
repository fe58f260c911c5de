//! Random loops mix catching calls, raw instructions and checks with more variables than there are
//! registers. Both tiers keep a loop's values in registers, which all of those take away.

use anyhow::{Context, Result, ensure};
use dagling_host_tests::compare::Way;
use dagling_host_tests::platform::Capability;
use dagling_host_tests::toolchain::Toolchain;
use dagling_targets::{
    Base, Builder, Convention, GlobalValue, IntCondition, Opcode, Param, Profile, RawInstruction,
    Signature, Symbol, TrapCode, Type, Value, Variable,
};
use fastrand::Rng;

use super::raw::{assemble, dialect};
use super::{Driver, MAIN, MAIN_SIGNATURE, Program, SHOW, SHOW_IN_C, UNARY, function};
use crate::on_each_platform;

const ODD: TrapCode = TrapCode::new(5).unwrap();
const GUEST: Symbol = function(0);
const LEAF: Symbol = function(1);
const GUEST_SIGNATURE: Signature<'_> = Signature::new(&[Param::PTR, Param::I32], &[Param::I32]);
/// Of each loop.
const ROUNDS: u32 = 3;
/// There is a function in each.
const CONVENTIONS: [Convention; 6] = [
    Convention::C,
    Convention::C,
    Convention::PreserveMost,
    Convention::PreserveAll,
    Convention::PreserveNone,
    Convention::Tail,
];

/// Each sets the first of its three variables.
enum Kind {
    Mix,
    Opaque,
    Raw,
    Catch,
    Divide,
    /// Runs the steps between a comparison and its use.
    Select(Vec<Step>),
    If(Vec<Step>),
    Loop(Vec<Step>),
}

struct Step(Kind, [usize; 3]);

fn generate(random: &mut Rng, variables: usize, depth: u32) -> Vec<Step> {
    let steps = (0..random.u32(2..5)).map(|_| {
        let kind = match random.u32(..if depth == 0 { 6 } else { 10 }) {
            0 => Kind::Mix,
            1 => Kind::Opaque,
            2 => Kind::Raw,
            3 | 4 => Kind::Catch,
            5 => Kind::Divide,
            6 => Kind::Select(generate(random, variables, 0)),
            7 => Kind::If(generate(random, variables, depth - 1)),
            _ => Kind::Loop(generate(random, variables, depth - 1)),
        };
        Step(kind, [(); 3].map(|()| random.usize(..variables)))
    });
    steps.collect()
}

fn evaluate(steps: &[Step], values: &mut [u32]) {
    for Step(kind, places) in steps {
        let [own, left, right] = places.map(|place| values[place]);
        values[places[0]] = match kind {
            Kind::Mix => left.wrapping_mul(3) ^ right,
            Kind::Opaque => own.wrapping_add(1),
            Kind::Raw => left.wrapping_add(right),
            Kind::Catch if left & 1 == 1 => own.wrapping_add(ODD.get()),
            Kind::Catch => own.wrapping_add(left),
            Kind::Divide => own ^ (left / (right | 1)),
            Kind::Select(inner) => {
                evaluate(inner, values);
                if left < right { own } else { left }
            }
            Kind::If(inner) => {
                if left < right {
                    evaluate(inner, values);
                }
                own
            }
            Kind::Loop(inner) => {
                (0..ROUNDS).for_each(|_| evaluate(inner, values));
                own
            }
        };
    }
}

struct Translator<'t> {
    /// Every third is a float with the number's bits.
    variables: Vec<Variable>,
    /// Room for the exit, and for what the raw instruction stores.
    slots: [Value; 2],
    addition: &'t RawInstruction<'t>,
}

impl Translator<'_> {
    fn type_at(place: usize) -> Type {
        if place % 3 == 2 { Type::F32 } else { Type::I32 }
    }

    fn get(&self, b: &mut Builder<'_>, place: usize) -> Value {
        let value = b.get(self.variables[place]);
        b.cast(Opcode::Bitcast, value, Type::I32)
    }

    fn set(&self, b: &mut Builder<'_>, place: usize, number: Value) {
        let value = b.cast(Opcode::Bitcast, number, Self::type_at(place));
        b.set(self.variables[place], value);
    }

    fn translate(&self, b: &mut Builder<'_>, steps: &[Step]) {
        for Step(kind, places) in steps {
            let operands = places.map(|place| self.get(b, place));
            let result = self.step(b, kind, operands);
            self.set(b, places[0], result);
        }
    }

    fn step(&self, b: &mut Builder<'_>, kind: &Kind, [own, left, right]: [Value; 3]) -> Value {
        let [exit, room] = self.slots;
        match kind {
            Kind::Mix => {
                let tripled = b.mul_imm(left, 3);
                b.xor(tripled, right)
            }
            Kind::Opaque => {
                let next = b.add_imm(own, 1);
                b.opaque(next)
            }
            Kind::Raw => b.raw(self.addition, &[left, right, room]),
            Kind::Catch => {
                let guest = b.symbol(GUEST, 0);
                let caught = b.call_catching(exit, guest, &GUEST_SIGNATURE, &[exit, left]);
                let has_returned = b.icmp_imm(IntCondition::Eq, caught.code, 0);
                let outcome = b.select(has_returned, caught.result, caught.code);
                b.add(own, outcome)
            }
            Kind::Divide => {
                let divisor = b.or_imm(right, 1);
                let quotient = b.trapping_division(Opcode::UDiv, left, divisor, ODD);
                b.xor(own, quotient)
            }
            Kind::Select(inner) => {
                let is_less = b.icmp(IntCondition::Ult, left, right);
                self.translate(b, inner);
                b.select(is_less, own, left)
            }
            Kind::If(inner) => {
                let (body, after) = (b.block(), b.block());
                let is_less = b.icmp(IntCondition::Ult, left, right);
                b.branch(is_less, body, after);
                b.switch_to(body);
                self.translate(b, inner);
                b.jump(after);
                b.switch_to(after);
                own
            }
            Kind::Loop(inner) => {
                let (body, after) = (b.block(), b.block());
                let (counter, zero) = (b.variable(Type::I32), b.int(Type::I32, 0));
                b.set(counter, zero);
                b.jump(body);
                b.switch_to(body);
                // The step and its test come first, so that they too live across the rest.
                let done = b.get(counter);
                let done = b.add_imm(done, 1);
                b.set(counter, done);
                let goes_on = b.icmp_imm(IntCondition::Ult, done, ROUNDS.into());
                self.translate(b, inner);
                b.branch(goes_on, body, after);
                b.switch_to(after);
                own
            }
        }
    }
}

/// Gives its number back, or traps if that is odd. By then it has overwritten every register.
fn guest(b: &mut Builder<'_>) {
    b.attributes().trap_exit = Some(GlobalValue::new(Base::Param(0), 0));
    let (number, leaf) = (b.param(1), b.symbol(LEAF, 0));
    let result = with_registers_filled(b, number, |b| {
        let same = b.call(leaf, &UNARY, &[number]);
        let is_odd = b.trunc(same, Type::I1);
        b.trap_if(is_odd, ODD);
        same
    });
    b.ret(&[result]);
}

/// What `inner` gives, unless it spoils one of the values from `number` that are held meanwhile.
fn with_registers_filled(
    b: &mut Builder<'_>,
    number: Value,
    inner: impl FnOnce(&mut Builder<'_>) -> Value,
) -> Value {
    let held = Vec::from_iter((0..36).map(|place| {
        let sum = b.add_imm(number, place as i64);
        let value = b.cast(Opcode::Bitcast, sum, Translator::type_at(place));
        b.opaque(value)
    }));
    // They cancel out, which no phase can know.
    let mut result = inner(b);
    for (place, value) in (0..).zip(held) {
        let bits = b.cast(Opcode::Bitcast, value, Type::I32);
        let again = b.sub_imm(bits, place);
        result = b.xor(result, again);
    }
    result
}

fn first_value(place: usize) -> u32 {
    (place as u32 + 1).wrapping_mul(0x9E37_79B9)
}

/// Adds a random function, and returns what it gives for zero.
fn add_function(
    program: &mut Program,
    (symbol, signature): (Symbol, Signature<'_>),
    addition: &RawInstruction<'_>,
    random: &mut Rng,
) -> Result<u32> {
    let count = random.usize(2..20);
    let steps = [Step(Kind::Loop(generate(random, count, 2)), [0; 3])];
    program.add(symbol, &signature, |b| {
        let translator = Translator {
            variables: Vec::from_iter(
                (0..count).map(|place| b.variable(Translator::type_at(place))),
            ),
            slots: [b.stack_slot(32, 8), b.stack_slot(4, 4)],
            addition,
        };
        let mut sum = b.param(0);
        for place in 0..count {
            let first = b.add_imm(sum, first_value(place).cast_signed().into());
            translator.set(b, place, first);
        }
        translator.translate(b, &steps);
        for place in 0..count {
            let (weighted, last) = (b.mul_imm(sum, 31), translator.get(b, place));
            sum = b.add(weighted, last);
        }
        b.ret(&[sum]);
    })?;
    let mut values = Vec::from_iter((0..count).map(first_value));
    evaluate(&steps, &mut values);
    Ok(values
        .into_iter()
        .fold(0, |sum: u32, last| sum.wrapping_mul(31).wrapping_add(last)))
}

fn check(tools: &Toolchain) -> Result<()> {
    let platform = tools.platform;
    let driver = &mut Driver::new(tools, SHOW_IN_C, &["show"])?;
    let (dialect, target) = (dialect(platform), platform.native_target()?);
    let bytes = assemble(tools, dialect.integers)?;
    let [left, right, pointer, sum, spoilt @ ..] =
        dialect.registers.map(|name| target.register(name).unwrap());
    let (inputs, outputs) = ([left, right, pointer], [(sum, Type::I32), (left, Type::I8)]);
    let addition = RawInstruction::new(&bytes)
        .with_inputs(&inputs)
        .with_outputs(&outputs)
        .with_clobbers(&spoilt);

    let rounds = std::env::var("DAGLING_ROUNDS").map_or(Ok(1), |rounds| rounds.parse())?;
    for (seed, way) in (0..).zip((0..rounds).flat_map(|_| Way::with_optimizer(Way::portable(3)))) {
        let random = &mut Rng::with_seed(seed);
        let mut run = || {
            let mut program = Program::new(platform, way, Profile::NONE)?;
            program.add(GUEST, &GUEST_SIGNATURE, guest)?;
            program.add(LEAF, &UNARY, |b| {
                let number = b.param(0);
                b.ret(&[number]);
            })?;
            let signatures = CONVENTIONS.map(|each| UNARY.with_convention(each));
            let functions = (2..).map(function).zip(signatures);
            let mut expected = String::new();
            for each in functions.clone() {
                expected += &format!(
                    "{} ",
                    add_function(&mut program, each, &addition, random)?.cast_signed()
                );
            }
            program.add(MAIN, &MAIN_SIGNATURE, |b| {
                let zero = b.int(Type::I32, 0);
                for (symbol, signature) in functions {
                    let [callee, show] = [symbol, SHOW].map(|symbol| b.symbol(symbol, 0));
                    let number = b.opaque(zero);
                    let result =
                        with_registers_filled(b, number, |b| b.call(callee, &signature, &[zero]));
                    b.call(show, &UNARY, &[result]);
                }
                b.ret(&[zero]);
            })?;
            let printed = program.run(driver)?.printed;
            ensure!(printed == expected, "{printed:?} is not {expected:?}");
            Ok(())
        };
        run().with_context(|| format!("{way}, seed {seed}"))?;
    }
    Ok(())
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn loops_keep_their_values_across_catching_calls_and_raw_instructions() {
    on_each_platform(&[Capability::ReadableCode], check);
}
