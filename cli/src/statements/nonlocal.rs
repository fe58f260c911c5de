//! Trampolines, and the compiler's own `setjmp` and `longjmp`, from bytes that need no assembler.

use dagling_targets::error::{Fault, Result};
use dagling_targets::lower::registers::forbidden;
use dagling_targets::mir::{Reg, RegSet};
use dagling_targets::{
    Access, Builder, Profile, RawInstruction, Register, Target, Type, Value, fault,
};

use crate::architecture::Architecture;

const UNSUPPORTED: Fault = fault!(
    Unsupported,
    "this intrinsic is not supported on this target, or with its hardening of branches"
);
const ENDBR64: &[u8] = &[0xF3, 0x0F, 0x1E, 0xFA];

/// The machine code of a trampoline, with room for its two addresses.
struct Trampoline {
    code: Vec<u8>,
    function: usize,
    chain: usize,
}

/// These are as long as LLVM's, since a front end has given them their memory.
fn trampoline(architecture: Architecture, profile: Profile) -> Result<Trampoline> {
    let words = |words: &[u32]| Trampoline {
        code: words.iter().flat_map(|word| word.to_le_bytes()).collect(),
        chain: 16,
        function: 24,
    };
    Ok(match architecture {
        _ if profile.has(Profile::LANDING_PADS) || profile.has(Profile::RETPOLINES) => {
            return Err(UNSUPPORTED);
        }
        // `movabs r11`, `movabs r10` and `jmp *r11`.
        Architecture::X86 => Trampoline {
            code: [
                &[0x49, 0xBB][..],
                &[0; 8],
                &[0x49, 0xBA],
                &[0; 8],
                &[0x49, 0xFF, 0xE3],
            ]
            .concat(),
            function: 2,
            chain: 12,
        },
        // `ldr x15`, `ldr x17` and `br x17`.
        Architecture::AArch64 => words(&[0x5800_008F, 0x5800_00B1, 0xD61F_0220]),
        // `auipc t2`, loads of `t1` and `t2`, and `jr t1`.
        Architecture::RiscV64 => words(&[0x0000_0397, 0x0183_B303, 0x0103_B383, 0x0003_0067]),
        Architecture::RiscV32 => words(&[0x0000_0397, 0x0183_A303, 0x0103_A383, 0x0003_0067]),
        _ => return Err(UNSUPPORTED),
    })
}

pub fn init_trampoline(
    builder: &mut Builder<'_>,
    target: &dyn Target,
    architecture: Architecture,
    [memory, function, chain]: [Value; 3],
) -> Result {
    let trampoline = trampoline(architecture, target.legality().profile)?;
    let bytes = trampoline
        .code
        .iter()
        .map(|&byte| builder.int(Type::I8, byte.into()));
    let addresses = [(trampoline.function, function), (trampoline.chain, chain)];
    for (offset, value) in Vec::from_iter(bytes.enumerate())
        .into_iter()
        .chain(addresses)
    {
        let place = builder.field(memory, offset as u32);
        builder.store(place, value, Access::UNALIGNED);
    }
    let end = builder.field(memory, trampoline.code.len() as u32);
    builder.intrinsic(
        target.intrinsic("llvm.clear_cache").ok_or(UNSUPPORTED)?,
        &[memory, end],
    );
    Ok(())
}

/// The code of `setjmp` and of `longjmp`, and the register in which both have their buffer. The first
/// leaves its result in the lowest register.
fn jumps(architecture: Architecture, profile: Profile) -> Result<([Vec<u8>; 2], Register)> {
    let halves = |halves: &[u16]| Vec::from_iter(halves.iter().flat_map(|half| half.to_le_bytes()));
    match architecture {
        _ if profile.has(Profile::SHADOW_STACK) || profile.has(Profile::RETPOLINES) => {
            Err(UNSUPPORTED)
        }
        Architecture::X86 => {
            let pad = if profile.has(Profile::LANDING_PADS) {
                ENDBR64
            } else {
                &[]
            };
            let set: [&[u8]; 6] = [
                &[0x48, 0x8D, 0x05, 8, 0, 0, 0], // lea again(%rip), %rax
                &[0x48, 0x89, 0x47, 8],          // mov %rax, 8(%rdi)
                &[0x33, 0xC0],                   // xor %eax, %eax
                &[0xEB, 5 + pad.len() as u8],    // jmp end
                pad,                             // again:
                &[0xB8, 1, 0, 0, 0],             // mov $1, %eax
            ];
            let long: [&[u8]; 4] = [
                &[0x48, 0x8B, 0x2F],     // mov (%rdi), %rbp
                &[0x48, 0x8B, 0x47, 8],  // mov 8(%rdi), %rax
                &[0x48, 0x8B, 0x67, 16], // mov 16(%rdi), %rsp
                &[0xFF, 0xE0],           // jmp *%rax
            ];
            Ok(([set.concat(), long.concat()], Register::general(7)))
        }
        Architecture::Thumb | Architecture::ThumbHardFloat => {
            let set = [
                0x4679, // mov r1, pc
                0x3107, // adds r1, #7
                0x6041, // str r1, [r0, #4]
                0x2000, // movs r0, #0
                0xE000, // b end
                0x2001, // again: movs r0, #1
            ];
            let long = [
                0x6807, // ldr r7, [r0]
                0x6841, // ldr r1, [r0, #4]
                0x6880, // ldr r0, [r0, #8]
                0x4685, // mov sp, r0
                0x4708, // bx r1
            ];
            Ok(([halves(&set), halves(&long)], Register::general(0)))
        }
        _ => Err(UNSUPPORTED),
    }
}

/// A `longjmp` arrives with anything in the registers, so none keeps a value across this.
pub fn set_jump(
    builder: &mut Builder<'_>,
    target: &dyn Target,
    architecture: Architecture,
    buffer: Value,
) -> Result<Value> {
    let ([code, _], register) = jumps(architecture, target.legality().profile)?;
    builder.attributes().calls_returns_twice = true;
    let (inputs, saved) = ([register], saved_registers(builder, target));
    let outputs = [(Register::general(0), Type::I32)];
    let set = RawInstruction::new(&code)
        .with_inputs(&inputs)
        .with_outputs(&outputs)
        .with_clobbers(&saved)
        .calling();
    Ok(builder.raw(&set, &[buffer]))
}

pub fn long_jump(
    builder: &mut Builder<'_>,
    target: &dyn Target,
    architecture: Architecture,
    buffer: Value,
) -> Result {
    let ([_, code], register) = jumps(architecture, target.legality().profile)?;
    builder.raw(
        &RawInstruction::new(&code).with_inputs(&[register]),
        &[buffer],
    );
    Ok(())
}

/// The registers that calls preserve, but for the frame pointer, which the function is made to keep.
fn saved_registers(builder: &mut Builder<'_>, target: &dyn Target) -> Vec<Register> {
    builder.attributes().frame_pointer = true;
    let frame_pointer = target.primitives().map_or(RegSet::EMPTY, |steps| {
        RegSet::single(steps.conventions().frame_pointer)
    });
    let file = target.registers();
    let saved = (file.callee_saved & file.allocatable)
        - frame_pointer
        - forbidden(target.legality().profile);
    let register = |reg: Reg| {
        if reg.bank() == 0 {
            Register::general(reg.number())
        } else {
            Register::vector(reg.number())
        }
    };
    saved.map(register).collect()
}
