//! A trapping access faults within its entry of the trap table, whatever its type and whatever it
//! could be folded into. `fixtures/runtime/accesses.c` drives the functions.

use anyhow::{Context, Result, ensure};
use dagling_host_tests::compare::Way;
use dagling_host_tests::platform::Capability;
use dagling_host_tests::toolchain::Toolchain;
use dagling_targets::{Access, Builder, Opcode, Param, Profile, Signature, TrapCode, Type, Value};

use super::{Driver, MAIN, MAIN_SIGNATURE, Program, function, import};
use crate::on_each_platform;

const MARKED: TrapCode = TrapCode::new(3).unwrap();
const ACCESS: Signature<'_> = Signature::new(&[Param::PTR, Param::PTR], &[]);
const ALIGNED: Access = Access::aligned(16);
const BYTE: Access = Access::aligned(1);

/// What becomes of a value that is loaded, or is done to one that is stored.
type Change = fn(&mut Builder<'_>, Value) -> Value;

#[derive(Clone, Copy, Debug)]
enum Kind {
    Load,
    UnusedLoad,
    Store,
}

fn changes() -> Vec<(Type, Change)> {
    let vector = Type::vector(Type::I32, 4).unwrap();
    vec![
        (Type::I8, |b, x| b.zext(x, Type::I32)),
        (Type::I16, |b, x| b.sext(x, Type::I64)),
        (Type::I32, |b, x| b.apply(Opcode::BSwap, &[x])),
        (Type::I32, |b, x| b.int_like(x, 0)),
        (Type::I32, |b, x| b.cast(Opcode::Bitcast, x, Type::F32)),
        (Type::I64, |b, x| b.trunc(x, Type::I8)),
        (Type::I64, |b, x| b.add_imm(x, 1)),
        (Type::I128, |b, x| b.lshr_imm(x, 64)),
        (Type::F32, |b, x| b.cast(Opcode::FpExt, x, Type::F64)),
        (Type::F64, |b, x| b.fneg(x)),
        (vector, |b, x| b.add(x, x)),
        (vector, |b, x| {
            let lane = b.int(Type::I32, 2);
            b.extract_lane(x, lane)
        }),
    ]
}

/// Stores 1 in the first mapped byte before the access, and 2 after it.
fn build(b: &mut Builder<'_>, (kind, access, (ty, change)): (Kind, Access, (Type, Change))) {
    let [unmapped, mapped] = [0, 1].map(|position| b.param(position));
    let [before, after] = [1, 2].map(|number| b.int(Type::I8, number));
    let room = b.offset(mapped, 64);
    b.store(mapped, before, BYTE);
    match kind {
        Kind::Load => {
            let loaded = b.trapping_load(ty, unmapped, access, MARKED);
            let changed = change(b, loaded);
            b.store(room, changed, ALIGNED);
        }
        Kind::UnusedLoad => _ = b.trapping_load(ty, unmapped, access, MARKED),
        Kind::Store => {
            let loaded = b.load(ty, room, ALIGNED);
            let changed = change(b, loaded);
            b.trapping_store(unmapped, changed, access, MARKED);
        }
    }
    b.store(mapped, after, BYTE);
    b.ret(&[]);
}

fn check(tools: &Toolchain) -> Result<()> {
    let source = include_str!("../../../fixtures/runtime/accesses.c");
    let driver = &mut Driver::new(tools, source, &["attempt"])?;
    let mut cases = vec![];
    for kind in [Kind::Load, Kind::UnusedLoad, Kind::Store] {
        for access in [ALIGNED, BYTE] {
            cases.extend(changes().into_iter().map(|change| (kind, access, change)));
        }
    }
    for way in Way::portable(3) {
        let mut program = Program::new(tools.platform, way, Profile::NONE)?;
        for (number, &case) in (0..).zip(&cases) {
            program.add(function(number), &ACCESS, |b| build(b, case))?;
        }
        program.add(MAIN, &MAIN_SIGNATURE, |b| {
            for number in 0..cases.len() as u32 {
                let [attempt, access] = [import(0), function(number)].map(|each| b.symbol(each, 0));
                b.call(attempt, &Signature::new(&[Param::PTR], &[]), &[access]);
            }
            let zero = b.int(Type::I32, 0);
            b.ret(&[zero]);
        })?;
        let outcome = program.run(driver).with_context(|| way.to_string())?;
        ensure!(outcome.printed.lines().count() == cases.len());
        for (line, (kind, access, (ty, _))) in outcome.printed.lines().zip(&cases) {
            let (address, byte) = line.split_once(' ').context("a line is cut")?;
            let code = outcome.installed.trap_at(address.parse()?);
            ensure!(
                (code, byte) == (Some(MARKED), "1"),
                "{way}: {kind:?} of {ty}, {access:?}, has the code {code:?} and leaves {byte}"
            );
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn a_trapping_access_of_any_type_faults_with_its_code() {
    on_each_platform(&[Capability::ReadableCode], check);
}
