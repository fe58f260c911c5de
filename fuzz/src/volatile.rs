//! The assembly for a function of volatile accesses has one instruction for each.

use anyhow::{Result, ensure};
use dagling::architecture::Architecture;
use dagling_host_tests::generate::{Choices, volatile_accesses};
use dagling_llvm::Bump;

use crate::Reach;
use crate::setup::Setup;

pub fn volatile(bytes: &[u8]) -> Result<Reach> {
    let mut choices = Choices::new(bytes);
    // RV32 and Thumb have no access of eight bytes.
    let architectures = [
        Architecture::X86,
        Architecture::AArch64,
        Architecture::Wasm,
        Architecture::RiscV64,
        Architecture::Hexagon,
    ];
    let setup = Setup::chosen(&mut choices, &architectures, false);
    let (source, expected) = volatile_accesses(&mut choices);
    let bump = Bump::new();
    let output =
        dagling::compile::compile(source.as_bytes(), "case.ll", &setup.settings(), &bump)?.output;
    let assembly = String::from_utf8(output.assembly()?)?;
    // WebAssembly reaches its frame as it does any memory, so the two cannot be told apart.
    if assembly.contains("global.get\t__stack_pointer") {
        return Ok(Reach::Early);
    }
    // Only RISC-V needs to be told.
    let has_frame_pointer = assembly.contains("\ts0, sp");
    let found: usize = assembly
        .lines()
        .map(|line| accesses(setup.architecture, line.trim(), has_frame_pointer))
        .sum();
    ensure!(
        found == expected,
        "{found} accesses in place of {expected}\n; {setup}\n{source}\n{assembly}"
    );
    Ok(Reach::Whole)
}

/// How many accesses a line of assembly makes outside the frame and the constants.
fn accesses(architecture: Architecture, line: &str, has_frame_pointer: bool) -> usize {
    let has_any = |pieces: &[&str]| pieces.iter().any(|piece| line.contains(piece));
    match architecture {
        Architecture::X86
            if !line.contains("(%r") || has_any(&["lea", "nop", "(%rsp", "(%rip"]) =>
        {
            0
        }
        // A frame pointer points above the frame, and every offset from the device is positive.
        Architecture::X86 if line.contains("(%rbp") && line.contains('-') => 0,
        // This reads memory, and writes it back.
        Architecture::X86 if line.starts_with("xor") && line.ends_with(')') => 2,
        Architecture::X86 => 1,
        Architecture::AArch64 => usize::from(line.contains("[x") && !has_any(&["[x29", ":lo12:"])),
        Architecture::RiscV64 => {
            let is_own = has_any(&["(sp)", "jalr"])
                || has_frame_pointer && line.contains("(s0)") && line.contains('-');
            usize::from(line.ends_with(')') && !line.contains('%') && !is_own)
        }
        Architecture::Wasm => usize::from(has_any(&[".load", ".store"])),
        _ => line
            .split("mem")
            .skip(1)
            .filter(|rest| !["(r29", "(r30", "(#"].iter().any(|own| rest.contains(own)))
            .count(),
    }
}
