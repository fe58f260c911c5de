//! Blinded constants keep their meaning, and are not in the code.

use anyhow::{Context, Result, ensure};
use dagling_host_tests::compare::Way;
use dagling_host_tests::platform::Capability;
use dagling_host_tests::toolchain::Toolchain;
use dagling_targets::{Access, Builder, Code, Opcode, Profile, Symbol, Type};

use super::{Driver, MAIN, MAIN_SIGNATURE, Program, SHOW, SHOW_IN_C, UNARY, function};
use crate::on_each_platform;

const USE: Symbol = function(0);
const SPELL: Symbol = function(1);
const CASES: i64 = 0x1234_0000;

/// Uses `planted` as an operand, a stride, an offset from a symbol, a float, half of a wide number,
/// an argument of a phi, and a case.
fn use_constant(b: &mut Builder<'_>, planted: i64) {
    let (x, constant) = (b.param(0), b.int(Type::I32, planted));
    let mut parts = vec![b.xor(x, constant), b.mul(x, constant)];
    let (start, far) = (b.symbol(USE, 0), b.symbol(USE, planted));
    for pointer in [b.element(start, x, planted as u32), far] {
        let [pointer, start] =
            [pointer, start].map(|each| b.cast(Opcode::PtrToInt, each, Type::I32));
        parts.push(b.sub(pointer, start));
    }
    let float = b.f32(f32::from_bits(planted as u32));
    parts.push(b.cast(Opcode::Bitcast, float, Type::I32));
    let wide = b.zext(x, Type::I64);
    let wide = b.add_imm(wide, planted << 32);
    let high = b.lshr_imm(wide, 32);
    parts.push(b.trunc(high, Type::I32));

    let (entry, matched, merged) = (b.entry(), b.block(), b.block());
    let cases = [planted, CASES, CASES + 1, CASES + 2, CASES + 4]
        .map(|case| (matched, b.int(Type::I32, case)));
    b.switch(x, &cases, merged);
    b.switch_to(matched);
    b.jump(merged);
    b.switch_to(merged);
    let chosen = b.phi(Type::I32);
    b.set_incoming(chosen, &[(entry, constant), (matched, x)]);
    let total = parts
        .into_iter()
        .fold(chosen, |total, part| b.add(total, part));
    b.ret(&[total]);
}

/// Gives `planted`, made a byte at a time from such numbers as are not blinded. It starts from a zero
/// that the DAG finds only after it has split a wide store.
fn spell(b: &mut Builder<'_>, planted: i64) {
    let (slot, access) = (b.stack_slot(16, 16), Access::aligned(8));
    let (slot, zero) = (b.opaque(slot), b.int(Type::I128, 0));
    b.store(slot, zero, access);
    let upper = b.offset(slot, 8);
    let mut number = b.load(Type::I64, upper, access);
    for byte in (planted as u32).to_be_bytes() {
        let shifted = b.shl_imm(number, 8);
        let pointer = b.cast(Opcode::IntToPtr, shifted, Type::PTR);
        let pointer = b.offset(pointer, byte.into());
        number = b.cast(Opcode::PtrToInt, pointer, Type::I64);
    }
    let number = b.trunc(number, Type::I32);
    b.ret(&[number]);
}

fn expected(x: i64, planted: i64) -> i32 {
    let chosen = if x == CASES + 2 { x } else { planted };
    (chosen + (x ^ planted) + 2 * x * planted + 3 * planted) as i32
}

fn bytes_of(code: &Code<'_>) -> Vec<u8> {
    let addends = code
        .relocations()
        .flat_map(|relocation| relocation.addend.to_le_bytes());
    [code.text(), code.constants()]
        .concat()
        .into_iter()
        .chain(addends)
        .collect()
}

fn check(tools: &Toolchain) -> Result<()> {
    const PLANTED: i64 = 0x3C90_C3CD;
    const ARGUMENTS: [i64; 2] = [5, CASES + 2];
    let platform = tools.platform;
    let driver = &mut Driver::new(tools, SHOW_IN_C, &["show"])?;
    for way in [Way::FAST, Way::WITHOUT_DAG, Way::OPTIMIZED] {
        let compiled = |blinding_seed| {
            let mut program = Program::new(
                platform,
                Way {
                    blinding_seed,
                    ..way
                },
                Profile::NONE,
            )?;
            program.add(USE, &UNARY, |b| use_constant(b, PLANTED))?;
            program.add(SPELL, &UNARY, |b| spell(b, PLANTED))?;
            anyhow::Ok(program)
        };
        let [plain, mut blinded, other] = [compiled(0)?, compiled(1)?, compiled(2)?];
        let [plain, first, second] = [&plain, &blinded, &other].map(|program| {
            Vec::from_iter(
                program
                    .functions
                    .iter()
                    .flat_map(|(_, code)| bytes_of(code)),
            )
        });
        // Other targets spread a constant over the fields of instructions, so no search would find it.
        if platform.triple.starts_with("x86") {
            let has = |bytes: &[u8], number: i64| {
                bytes
                    .windows(4)
                    .any(|word| word == &number.to_le_bytes()[..4])
            };
            ensure!(has(&plain, PLANTED), "{way}: the search finds nothing");
            ensure!(
                ![PLANTED, CASES, -CASES]
                    .iter()
                    .any(|&number| has(&first, number)),
                "{way}: a constant is there"
            );
        }
        ensure!(
            first != second && first != plain,
            "{way}: the key changes nothing"
        );

        blinded.add(MAIN, &MAIN_SIGNATURE, |b| {
            for (callee, argument) in [USE, USE, SPELL]
                .into_iter()
                .zip(ARGUMENTS.into_iter().cycle())
            {
                let [callee, show] = [callee, SHOW].map(|symbol| b.symbol(symbol, 0));
                let argument = b.int(Type::I32, argument);
                let result = b.call(callee, &UNARY, &[argument]);
                b.call(show, &UNARY, &[result]);
            }
            let zero = b.int(Type::I32, 0);
            b.ret(&[zero]);
        })?;
        let printed = blinded
            .run(driver)
            .with_context(|| way.to_string())?
            .printed;
        let wanted = ARGUMENTS
            .map(|x| format!("{} ", expected(x, PLANTED)))
            .concat()
            + &format!("{PLANTED} ");
        ensure!(printed == wanted, "{way}: {printed:?} is not {wanted:?}");
    }
    Ok(())
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn blinded_constants_keep_their_meaning_and_are_not_in_the_code() {
    on_each_platform(&[Capability::ReadableCode], check);
}
