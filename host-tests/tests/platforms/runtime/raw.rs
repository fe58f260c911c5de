//! Raw instructions and pinned registers.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use dagling_host_tests::compare::{Way, output_of};
use dagling_host_tests::platform::{Capability, Platform};
use dagling_host_tests::toolchain::Toolchain;
use dagling_targets::{Access, Builder, Opcode, Profile, RawInstruction, Symbol, Type, Value};

use super::{Driver, MAIN, MAIN_SIGNATURE, Program, SHOW, SHOW_IN_C, UNARY, function, pinned};
use crate::on_each_platform;

const MIX: Symbol = function(0);
const BUMP: Symbol = function(1);
const WORD: Access = Access::aligned(4);

/// Code in the assembly of one target, and the registers that it names.
pub struct Dialect {
    /// From `a`, `b` and `pointer`, it makes `sum = a + b` and `a = 200 - 256`, stores the sum, and
    /// overwrites `spoilt`. It is longer than one piece of the machine IR.
    pub integers: &'static str,
    /// `a`, `b`, `pointer`, `sum`, and the two that are `spoilt`.
    pub registers: [&'static str; 6],
    /// Doubles the `f32` in the first register, into the second.
    floats: Option<(&'static str, [&'static str; 2])>,
    /// Calls the function in the register.
    call: (&'static str, [&'static str; 2]),
}

pub fn dialect(platform: &Platform) -> Dialect {
    match platform.triple.split('-').next() {
        Some("x86_64") => Dialect {
            integers: "lea (%rcx,%r12), %ebx; mov %ebx, (%rsi); mov $-56, %rcx; mov $-1, %r13; mov $-1, %rax",
            registers: ["rcx", "r12", "rsi", "rbx", "r13", "rax"],
            floats: Some(("movaps %xmm3, %xmm9; addss %xmm9, %xmm9", ["xmm3", "xmm9"])),
            call: ("call *%rax", ["rax", "rdi"]),
        },
        Some("aarch64") => Dialect {
            integers: "add w19, w2, w20; str w19, [x9]; mov x2, -56; mov x22, -1; mov x0, -1",
            registers: ["x2", "x20", "x9", "x19", "x22", "x0"],
            floats: Some(("fadd s9, s3, s3", ["v3", "v9"])),
            call: ("blr x9", ["x9", "x0"]),
        },
        Some("hexagon") => Dialect {
            integers: "r16 = add(r2, r17); memw(r5 + #0) = r16; r2 = #-56; r20 = #-1; r0 = #-1",
            registers: ["r2", "r17", "r5", "r16", "r20", "r0"],
            floats: Some(("r9 = sfadd(r3, r3)", ["r3", "r9"])),
            call: ("callr r9", ["r9", "r0"]),
        },
        _ if platform.is_thumb() => Dialect {
            integers: "add r4, r2, r8; str r4, [r1]; mvn r2, #55; mvn r10, #0; mvn r0, #0",
            registers: ["r2", "r8", "r1", "r4", "r10", "r0"],
            floats: platform
                .triple
                .ends_with("hf")
                .then_some(("vadd.f32 s19, s3, s3", ["s3", "s19"])),
            call: ("blx r3", ["r3", "r0"]),
        },
        _ => Dialect {
            integers: "add x9, x12, x18; sw x9, (x15); li x12, -56; li x19, -1; li x10, -1",
            registers: ["x12", "x18", "x15", "x9", "x19", "x10"],
            floats: platform
                .features
                .contains("+d")
                .then_some(("fadd.s f9, f13, f13", ["f13", "f9"])),
            call: ("jalr x15", ["x15", "x10"]),
        },
    }
}

pub fn assemble(tools: &Toolchain, text: &str) -> Result<Vec<u8>> {
    let syntax = if tools.platform.is_thumb() {
        ".syntax unified\n"
    } else {
        ""
    };
    let object = tools.clang_object(
        &format!("{syntax}{}\n", text.replace("; ", "\n")),
        "s",
        "-w",
    )?;
    let bytes = object.with_extension("bin");
    output_of(
        Command::new("llvm-objcopy-22")
            .args(["-O", "binary", "-j", ".text"])
            .arg(&object)
            .arg(&bytes),
    )?;
    Ok(std::fs::read(bytes)?)
}

fn show(b: &mut Builder<'_>, number: Value) {
    let show = b.symbol(SHOW, 0);
    b.call(show, &UNARY, &[number]);
}

fn check(tools: &Toolchain) -> Result<()> {
    let platform = tools.platform;
    let dialect = dialect(platform);
    let driver = &mut Driver::new(tools, SHOW_IN_C, &["show"])?;
    let integers = assemble(
        tools,
        &format!("{}{}", "nop; ".repeat(30), dialect.integers),
    )?;
    let floats = assemble(tools, dialect.floats.map_or("nop", |(text, _)| text))?;
    let call = assemble(tools, dialect.call.0)?;
    let target = platform.native_target()?;
    let named = |name| target.register(name).unwrap();
    let [a, other, pointer, sum, spoilt @ ..] = dialect.registers.map(named);
    let register = pinned(platform);

    // Values that live across the raw instructions fill every register.
    let mix = |b: &mut Builder<'_>| {
        let (x, slot) = (b.param(0), b.stack_slot(4, 4));
        let held: Vec<_> = (1..=24).map(|addend| b.add_imm(x, addend)).collect();
        let held: Vec<_> = held.into_iter().map(|each| b.opaque(each)).collect();
        b.store(slot, x, WORD);
        let (inputs, outputs) = ([a, other, pointer], [(sum, Type::I32), (a, Type::I8)]);
        let instruction = RawInstruction::new(&integers)
            .with_inputs(&inputs)
            .with_outputs(&outputs)
            .with_clobbers(&spoilt);
        let first = b.raw(&instruction, &[x, held[0], slot]);
        let narrow = b.result(first, 1);
        let mut results = vec![
            first,
            b.zext(narrow, Type::I32),
            b.load(Type::I32, slot, WORD),
        ];
        let float = b.cast(Opcode::SiToFp, x, Type::F32);
        let doubled = match dialect.floats.map(|(_, names)| names.map(named)) {
            Some([from, to]) => {
                let (inputs, outputs) = ([from], [(to, Type::F32)]);
                b.raw(
                    &RawInstruction::new(&floats)
                        .with_inputs(&inputs)
                        .with_outputs(&outputs)
                        .without_memory(),
                    &[float],
                )
            }
            None => b.apply(Opcode::FAdd, &[float, float]),
        };
        results.push(b.cast(Opcode::FpToSi, doubled, Type::I32));
        let (inputs, callee) = (dialect.call.1.map(named), b.symbol(SHOW, 0));
        b.raw(
            &RawInstruction::new(&call).with_inputs(&inputs).calling(),
            &[callee, x],
        );
        results.into_iter().for_each(|result| show(b, result));
        let total = held.into_iter().fold(x, |total, each| b.add(total, each));
        let bump = b.symbol(BUMP, 0);
        let total = b.call(bump, &UNARY, &[total]);
        b.ret(&[total]);
    };
    // What it pins outlasts the epilogues of both functions, which restore its neighbours.
    let bump = |b: &mut Builder<'_>| {
        let (x, before) = (b.param(0), b.read_pinned(register));
        let after = b.offset(before, 16);
        b.write_pinned(register, after);
        b.ret(&[x]);
    };
    let main = |b: &mut Builder<'_>| {
        let (hosts, start) = (b.read_pinned(register), b.int(Type::PTR, 1000));
        b.write_pinned(register, start);
        let held: Vec<_> = (0..12).map(|number| b.int(Type::I32, number)).collect();
        let held: Vec<_> = held.into_iter().map(|each| b.opaque(each)).collect();
        let (mix, ten) = (b.symbol(MIX, 0), b.int(Type::I32, 10));
        let result = b.call(mix, &UNARY, &[ten]);
        let total = held
            .into_iter()
            .fold(result, |total, each| b.add(total, each));
        let now = b.read_pinned(register);
        b.write_pinned(register, hosts);
        let now = b.cast(Opcode::PtrToInt, now, Type::I32);
        [total, now].into_iter().for_each(|number| show(b, number));
        let zero = b.int(Type::I32, 0);
        b.ret(&[zero]);
    };
    for way in Way::with_optimizer(Way::portable(3)) {
        let mut run = || {
            let mut program = Program::new(platform, way, Profile::NONE)?;
            program.add(MIX, &UNARY, mix)?;
            program.add(BUMP, &UNARY, bump)?;
            program.add(MAIN, &MAIN_SIGNATURE, main)?;
            let printed = program.run(driver)?.printed;
            ensure!(
                printed == "10 21 200 21 20 616 1016 ",
                "it printed {printed:?}"
            );
            Ok(())
        };
        run().with_context(|| way.to_string())?;
    }
    Ok(())
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn raw_instructions_and_pinned_registers_have_their_operands() {
    on_each_platform(&[Capability::ReadableCode], check);
}
