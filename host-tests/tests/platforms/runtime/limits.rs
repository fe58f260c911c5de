//! A stack limit in a parameter or a pinned register itself stops frames of every size, and only those
//! that do not fit.

use anyhow::{Context, Result, ensure};
use dagling_host_tests::compare::Way;
use dagling_host_tests::platform::Capability;
use dagling_host_tests::toolchain::Toolchain;
use dagling_targets::{
    Access, Base, Builder, GlobalValue, Opcode, Param, Profile, Register, Signature, StackLimit,
    TrapCode, Type,
};

use super::{Driver, MAIN, MAIN_SIGNATURE, Program, SHOW, SHOW_IN_C, UNARY, function, pinned};
use crate::on_each_platform;

const OVERFLOW: TrapCode = TrapCode::new(4).unwrap();
/// A pointer past the one to the exit, and the limit less its offset. It gives its slot's address.
const GUEST: Signature<'_> = Signature::new(&[Param::PTR, Param::PTR], &[Param::PTR]);
/// The size and alignment of a guest's slot, and the offset of its two global values.
const FRAMES: [(u32, u32, i16); 6] = [
    (8, 4, 0),
    (2040, 8, -8),
    (2056, 256, 2048),
    (5000, 4, -4104),
    (70_000, 1024, i16::MIN),
    (300_000, 16, 32_760),
];
const WORD: Access = Access::aligned(4);

fn guest(b: &mut Builder<'_>, base: Base, (size, alignment, offset): (u32, u32, i16)) {
    b.attributes().stack_limit = Some(StackLimit::new(GlobalValue::new(base, offset), OVERFLOW));
    b.attributes().trap_exit = Some(GlobalValue::loaded(Base::Param(0), offset));
    let slot = b.stack_slot(size, alignment);
    b.store(slot, slot, WORD.volatile());
    b.ret(&[slot]);
}

/// Calls `guest` with no limit, with one just above where its slot then was, and with one a little
/// below. Shows the code of each call.
fn host(b: &mut Builder<'_>, guest: u32, register: Register) {
    let (size, alignment, offset) = FRAMES[guest as usize];
    let [callee, show] = [function(guest), SHOW].map(|each| b.symbol(each, 0));
    let (exit, cell) = (b.stack_slot(32, 8), b.stack_slot(8, 8));
    b.store(cell, exit, WORD);
    let past_cell = b.offset(cell, -i64::from(offset));
    let hosts = b.read_pinned(register);
    let call = |b: &mut Builder<'_>, limit| {
        let base = b.offset(limit, -i64::from(offset));
        b.write_pinned(register, base);
        let caught = b.call_catching(exit, callee, &GUEST, &[past_cell, base]);
        b.write_pinned(register, hosts);
        b.call(show, &UNARY, &[caught.code]);
        caught.result
    };
    let zero = b.int(Type::I32, 0);
    let null = b.cast(Opcode::IntToPtr, zero, Type::PTR);
    let slot = call(b, null);
    let slack = 128 + 3 * alignment + size / 100;
    for distance in [1, -i64::from(slack)] {
        let limit = b.offset(slot, distance);
        call(b, limit);
    }
}

fn check(tools: &Toolchain) -> Result<()> {
    let driver = &mut Driver::new(tools, SHOW_IN_C, &["show"])?;
    let register = pinned(tools.platform);
    for way in [Way::FAST, Way::WITHOUT_DAG, Way::OPTIMIZED] {
        for base in [Base::Param(1), Base::Pinned(register)] {
            let mut program = Program::new(tools.platform, way, Profile::NONE)?;
            for (number, frame) in (0..).zip(FRAMES) {
                program.add(function(number), &GUEST, |b| guest(b, base, frame))?;
            }
            program.add(MAIN, &MAIN_SIGNATURE, |b| {
                (0..FRAMES.len() as u32).for_each(|guest| host(b, guest, register));
                let zero = b.int(Type::I32, 0);
                b.ret(&[zero]);
            })?;
            let context = || format!("{way}, {base:?}");
            let printed = program.run(driver).with_context(context)?.printed;
            ensure!(
                printed == "0 4 0 ".repeat(FRAMES.len()),
                "{}: it printed {printed:?}",
                context()
            );
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn a_limit_in_a_register_stops_just_the_frames_that_do_not_fit() {
    on_each_platform(&[Capability::ReadableCode], check);
}
