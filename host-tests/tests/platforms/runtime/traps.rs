//! Traps, catching calls and stack limits. `fixtures/runtime/traps.c` drives the functions.

use anyhow::{Context, Result, ensure};
use dagling_host_tests::compare::Way;
use dagling_host_tests::platform::Capability;
use dagling_host_tests::toolchain::Toolchain;
use dagling_targets::{
    Access, Base, Builder, Convention, GlobalValue, IntCondition, Opcode, Param, Profile, Register,
    Signature, StackLimit, Symbol, TrapCode, Type, Value,
};

use super::{Driver, MAIN, MAIN_SIGNATURE, Outcome, Program, function, import, pinned};
use crate::on_each_platform;

const fn code(number: u32) -> TrapCode {
    TrapCode::new(number).unwrap()
}

const ASKED: TrapCode = code(7);
/// It has its top bit set, which some targets extend.
const OVERFLOW: TrapCode = code(0x8000_0008);
const AFTER_NESTED: TrapCode = code(9);
const DIVISION: TrapCode = code(10);
const LOAD: TrapCode = code(11);
const STORE: TrapCode = code(12);

/// The offsets in the driver's context. The exit comes first.
const LIMIT: i16 = 32;
const LOWEST: i64 = 40;
const RESULT: i64 = 48;

const DRIVE: Symbol = import(0);
const CONTEXT: Symbol = import(1);
const PLAIN: Symbol = function(0);
const MOVING: Symbol = function(1);
const DESCEND: Symbol = function(2);
const ALLOCATE: Symbol = function(3);
const NEST: Symbol = function(4);
const DIVIDE: Symbol = function(5);
const ACCESS: Symbol = function(6);
const RECURSE: Symbol = function(7);

const CALLEE: Signature<'_> = Signature::new(&[Param::PTR, Param::I32, Param::I32], &[Param::I32]);
const ENTRY: Signature<'_> = Signature::new(
    &[Param::PTR, Param::PTR, Param::I32, Param::I32],
    &[Param::I32],
);
const WORD: Access = Access::aligned(4);
/// More than any target has registers for.
const HELD: i64 = 14;

const EXPECTED_ROUND: &str = "no trap: gives 11550
at once: trap 7
deep: trap 7
from the host: trap 98
nested: gives 1
after a nested one: trap 9
recursion: trap 2147483656
allocations: trap 2147483656
huge allocation: trap 2147483656
greatest limit: trap 2147483656
";
const EXPECTED_END: &str = "division: gives -7
division: trap 10
division: trap 10
division: gives 2147483647
access: gives 5
load: trap 11
store: trap 12
";

/// `number + 1` and so on as integers and as floats, which are then held across a call.
fn hold(b: &mut Builder<'_>, number: Value) -> Vec<Value> {
    let integers: Vec<_> = (1..=HELD).map(|addend| b.add_imm(number, addend)).collect();
    let floats: Vec<_> = integers
        .iter()
        .map(|&each| b.cast(Opcode::SiToFp, each, Type::F32))
        .collect();
    [integers, floats]
        .concat()
        .into_iter()
        .map(|each| b.opaque(each))
        .collect()
}

/// The sum of what [`hold`] gave, less what that owes to its number.
fn release(b: &mut Builder<'_>, held: &[Value], number: Value) -> Value {
    let mut sum = b.mul_imm(number, -2 * HELD);
    for &each in held {
        let each = match b.type_of(each) {
            Type::F32 => b.cast(Opcode::FpToSi, each, Type::I32),
            _ => each,
        };
        sum = b.add(sum, each);
    }
    sum
}

/// Calls its second parameter, and returns the trap's code. It is spoilt if the function's own values
/// or its frame are. With `moves`, the frame needs both a frame pointer and a base pointer.
fn enter(b: &mut Builder<'_>, register: Register, moves: bool) {
    let [context, callee, first, second] = [0, 1, 2, 3].map(|position| b.param(position));
    let hosts = b.read_pinned(register);
    b.write_pinned(register, context);
    let slot = b.stack_slot(4, if moves { 64 } else { 4 });
    b.store(slot, second, WORD.volatile());
    if moves {
        let bytes = b.and_imm(first, 63);
        let area = b.dynamic_alloca(bytes, 8);
        b.opaque(area);
    }
    let small = b.and_imm(first, 255);
    let held = hold(b, small);
    let caught = b.call_catching(context, callee, &CALLEE, &[context, first, second]);
    b.write_pinned(register, hosts);
    let result = b.offset(context, RESULT);
    b.store(result, caught.result, WORD);

    let sum = release(b, &held, small);
    let kept = b.load(Type::I32, slot, WORD.volatile());
    let errors = [b.xor_imm(sum, HELD * (HELD + 1)), b.xor(kept, second)];
    let code = errors
        .into_iter()
        .fold(caught.code, |code, error| b.add(code, error));
    b.ret(&[code]);
}

/// Recurses as deep as its first number says, and traps when that has come down to its second.
fn recurse(b: &mut Builder<'_>, signature: &Signature<'_>) {
    let [context, depth, fatal] = [0, 1, 2].map(|position| b.param(position));
    let slot = b.stack_slot(40, 4);
    b.store(slot, depth, WORD.volatile());
    note_lowest(b, slot);
    let is_fatal = b.icmp(IntCondition::Eq, depth, fatal);
    b.trap_if(is_fatal, ASKED);
    let (bottom, deeper) = (b.block(), b.block());
    let is_bottom = b.icmp_imm(IntCondition::Eq, depth, 0);
    b.branch(is_bottom, bottom, deeper);
    b.switch_to(bottom);
    b.ret(&[depth]);

    b.switch_to(deeper);
    let held = hold(b, depth);
    let (itself, less) = (b.symbol(RECURSE, 0), b.add_imm(depth, -1));
    let below = b.call(itself, signature, &[context, less, fatal]);
    let sum = release(b, &held, depth);
    let weighted = b.mul(sum, depth);
    let total = b.add(below, weighted);
    b.ret(&[total]);
}

fn note_lowest(b: &mut Builder<'_>, address: Value) {
    let context = b.param(0);
    let lowest = b.offset(context, LOWEST);
    b.store(lowest, address, WORD.volatile());
}

/// Allocates so many bytes again and again.
fn allocate(b: &mut Builder<'_>) {
    let (again, bytes) = (b.block(), b.param(1));
    b.jump(again);
    b.switch_to(again);
    let area = b.dynamic_alloca(bytes, 32);
    b.store(area, bytes, WORD.volatile());
    note_lowest(b, area);
    b.jump(again);
}

/// Catches a trap, and tells whether it did. Its second number asks for a trap of its own after that.
fn nest(b: &mut Builder<'_>, signature: &Signature<'_>) {
    let [context, depth, asks] = [0, 1, 2].map(|position| b.param(position));
    let (callee, two) = (b.symbol(RECURSE, 0), b.int(Type::I32, 2));
    let caught = b.call_catching(context, callee, signature, &[context, depth, two]);
    let asks = b.icmp_imm(IntCondition::Ne, asks, 0);
    let (traps, returns) = (b.block(), b.block());
    b.branch(asks, traps, returns);
    b.switch_to(traps);
    b.trap_with(AFTER_NESTED);
    b.switch_to(returns);
    let has_trapped = b.icmp_imm(IntCondition::Ne, caught.code, 0);
    let answer = b.zext(has_trapped, Type::I32);
    b.ret(&[answer]);
}

/// The remainder plus the quotient.
fn divide(b: &mut Builder<'_>) {
    let [dividend, divisor] = [1, 2].map(|position| b.param(position));
    let [remainder, quotient] = [Opcode::SRem, Opcode::SDiv]
        .map(|opcode| b.trapping_division(opcode, dividend, divisor, DIVISION));
    let sum = b.add(remainder, quotient);
    b.ret(&[sum]);
}

/// Reads the word that the context points to, or writes it.
fn access(b: &mut Builder<'_>) {
    let [context, writes] = [0, 1].map(|position| b.param(position));
    let field = b.offset(context, LOWEST);
    let address = b.load(Type::PTR, field, WORD);
    let (write, read) = (b.block(), b.block());
    let is_write = b.icmp_imm(IntCondition::Ne, writes, 0);
    b.branch(is_write, write, read);
    b.switch_to(write);
    b.trapping_store(address, writes, WORD, STORE);
    b.jump(read);
    b.switch_to(read);
    let word = b.trapping_load(Type::I32, address, WORD, LOAD);
    let sum = b.add(writes, word);
    b.ret(&[sum]);
}

/// How the functions find the context, and what their traps do.
#[derive(Clone, Copy, Debug)]
struct Setup {
    base: Base,
    leaves: bool,
    /// That of the recursion.
    convention: Convention,
    profile: Profile,
}

fn build(program: &mut Program, setup: Setup) -> Result<()> {
    let register = pinned(&program.platform);
    let recursive = CALLEE.with_convention(setup.convention);
    program.add(PLAIN, &ENTRY, |b| enter(b, register, false))?;
    program.add(MOVING, &ENTRY, |b| enter(b, register, true))?;
    let mut limited = |symbol, signature: &Signature<'_>, build: &dyn Fn(&mut Builder<'_>)| {
        program.add(symbol, signature, |b| {
            let lowest = GlobalValue::loaded(setup.base, LIMIT);
            b.attributes().stack_limit = Some(StackLimit::new(lowest, OVERFLOW));
            b.attributes().trap_exit = setup.leaves.then_some(GlobalValue::new(setup.base, 0));
            build(b);
        })
    };
    limited(RECURSE, &recursive, &|b| recurse(b, &recursive))?;
    limited(DESCEND, &CALLEE, &|b| {
        let (callee, arguments) = (
            b.symbol(RECURSE, 0),
            [0, 1, 2].map(|position| b.param(position)),
        );
        let result = b.call(callee, &recursive, &arguments);
        b.ret(&[result]);
    })?;
    limited(ALLOCATE, &CALLEE, &allocate)?;
    limited(NEST, &CALLEE, &|b| nest(b, &recursive))?;
    limited(DIVIDE, &CALLEE, &divide)?;
    limited(ACCESS, &CALLEE, &access)?;
    program.add(MAIN, &MAIN_SIGNATURE, |b| {
        let functions = [PLAIN, MOVING, DESCEND, ALLOCATE, NEST, DIVIDE, ACCESS];
        let mut arguments = functions.map(|symbol| b.symbol(symbol, 0)).to_vec();
        arguments.push(b.int(Type::I32, setup.leaves.into()));
        let params = [&[Param::PTR; 7][..], &[Param::I32]].concat();
        // With a retpoline, the installer makes no stub for a direct call.
        let drive = b.symbol(DRIVE, 0);
        let drive = b.opaque(drive);
        let status = b.call(drive, &Signature::new(&params, &[Param::I32]), &arguments);
        b.ret(&[status]);
    })
}

/// What was printed, with the code of each fault in place of its address.
fn with_codes(outcome: &Outcome) -> Result<String> {
    let lines = outcome.printed.lines().map(|line| {
        let Some((name, address)) = line.split_once(": at ") else {
            return Ok(format!("{line}\n"));
        };
        let code = outcome
            .installed
            .trap_at(address.parse()?)
            .with_context(|| format!("no code for `{line}`"))?;
        Ok(format!("{name}: trap {}\n", code.get()))
    });
    lines.collect()
}

fn check(tools: &Toolchain) -> Result<()> {
    let platform = tools.platform;
    let source = include_str!("../../../fixtures/runtime/traps.c");
    let driver = &mut Driver::new(tools, source, &["drive", "context"])?;
    let expected = [EXPECTED_ROUND, EXPECTED_ROUND, EXPECTED_END].concat();
    let bases = [
        Base::Param(0),
        Base::Pinned(pinned(platform)),
        Base::Symbol(CONTEXT),
    ];
    let conventions = [
        Convention::C,
        Convention::Tail,
        Convention::C,
        Convention::PreserveMost,
        Convention::PreserveNone,
    ];
    let hardened = match platform.name {
        "x86-64" => Profile::LANDING_PADS | Profile::RETPOLINE | Profile::STACK_PROBES,
        "aarch64" => Profile::LANDING_PADS | Profile::SIGN_NON_LEAF | Profile::STACK_PROBES,
        _ => Profile::NONE,
    };
    let mut turn = 0;
    for way in Way::with_optimizer(Way::portable(3)) {
        for (base, leaves) in bases
            .into_iter()
            .flat_map(|base| [(base, true), (base, false)])
        {
            turn += 1;
            let setup = Setup {
                base,
                leaves,
                convention: conventions[turn % conventions.len()],
                profile: if turn % 7 < 3 {
                    hardened
                } else {
                    Profile::NONE
                },
            };
            let mut run = || {
                let mut program = Program::new(platform, way, setup.profile)?;
                build(&mut program, setup)?;
                let printed = with_codes(&program.run(driver)?)?;
                ensure!(printed == expected, "it printed\n{printed}");
                Ok(())
            };
            run().with_context(|| format!("{way}, {setup:?}"))?;
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn traps_reach_the_innermost_catching_call_with_their_codes() {
    on_each_platform(&[Capability::ReadableCode], check);
}
