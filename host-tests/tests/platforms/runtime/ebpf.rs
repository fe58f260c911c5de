//! eBPF programs do on each platform, in both tiers, what the reference interpreter does.

use anyhow::{Context, Result, ensure};
use dagling_ebpf::SIGNATURE;
use dagling_host_tests::compare::Way;
use dagling_host_tests::ebpf::{World, config_for, generate, ways, written_cases};
use dagling_host_tests::generate::Choices;
use dagling_host_tests::platform::Capability;
use dagling_host_tests::toolchain::Toolchain;
use dagling_host_tests::{fixture, share};
use dagling_targets::{Param, Profile, Signature, Type};

use super::{Driver, MAIN, MAIN_SIGNATURE, Program, function, import};
use crate::on_each_platform;

const RUN: Signature<'_> = Signature::new(&[Param::PTR, Param::I32], &[]);
/// Their symbols must lie below those of the imports.
const BATCH: usize = 64;

/// The line that the driver should print for `code`.
fn expected_line(code: &[u8]) -> Result<String> {
    let outcome = World::USUAL.interpret(&dagling_ebpf::Program::new(code)?)?;
    let mix = |hash: u32, byte: u8| hash.wrapping_mul(31).wrapping_add(byte.into());
    let hash = outcome.bytes.0.into_iter().fold(0, mix);
    let (result, instruction, kind) = match outcome.result {
        Ok(result) => (result, 0, 0),
        Err(fault) => (0, fault.instruction, fault.kind as u32),
    };
    Ok(format!("{result:016x} {instruction} {kind} {hash:x}"))
}

fn check(tools: &Toolchain, driver: &mut Driver<'_>, way: Way, codes: &[&Vec<u8>]) -> Result<()> {
    let mut program = Program::new(tools.platform, way, Profile::NONE)?;
    let symbols = Vec::from_iter((0..codes.len() as u32).map(function));
    for (&symbol, code) in symbols.iter().zip(codes) {
        let checked = dagling_ebpf::Program::new(code)?;
        let scratch = &mut Box::new_uninit_slice(checked.scratch_bytes());
        program.add(symbol, &SIGNATURE, |b| {
            checked.build(b, &config_for(way), scratch).unwrap();
        })?;
    }
    program.add(MAIN, &MAIN_SIGNATURE, |b| {
        let run = b.symbol(import(0), 0);
        let budget = b.int(Type::I32, World::USUAL.budget.into());
        for &symbol in &symbols {
            let address = b.symbol(symbol, 0);
            b.call(run, &RUN, &[address, budget]);
        }
        let zero = b.int(Type::I32, 0);
        b.ret(&[zero]);
    })?;
    let printed = program.run(driver)?.printed;
    ensure!(printed.lines().count() == codes.len(), "it gave {printed}");
    for (line, code) in printed.lines().zip(codes) {
        let expected = expected_line(code)?;
        ensure!(
            line == expected,
            "{line} is not {expected}, for {code:02x?}"
        );
    }
    Ok(())
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn ebpf_programs_do_what_the_interpreter_does() -> Result<()> {
    let rounds = std::env::var("DAGLING_ROUNDS").map_or(Ok(1), |rounds| rounds.parse())?;
    let written = written_cases()?.into_iter().map(|case| case.code);
    let generated = (0..64 * rounds).map(|seed| generate(&mut Choices::seeded(seed)));
    let codes = Vec::from_iter(written.chain(generated));
    on_each_platform(&[Capability::ReadableCode], |tools| {
        let driver = &mut Driver::new(tools, &fixture("ebpf/driver.c"), &["run"])?;
        for (position, way) in ways(2).into_iter().enumerate() {
            for batch in share(&codes, position, 3).chunks(BATCH) {
                check(tools, driver, way, batch).with_context(|| format!("with {way}"))?;
            }
        }
        Ok(())
    });
    Ok(())
}
