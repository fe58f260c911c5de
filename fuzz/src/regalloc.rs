//! With few registers, a generated program compiles, and the symbolic checker accepts each
//! allocation.

use anyhow::{Context, Result};
use dagling::architecture::Architecture::{
    AArch64, Hexagon, RiscV32, RiscV64, Thumb, ThumbHardFloat, X86,
};
use dagling::report::Report;
use dagling_host_tests::generate::Choices;
use dagling_llvm::Bump;
use dagling_targets::ErrorKind;

use crate::Reach;
use crate::setup::Setup;

pub fn regalloc(bytes: &[u8]) -> Result<Reach> {
    let mut choices = Choices::new(bytes);
    let mut setup = Setup::chosen(
        &mut choices,
        &[
            X86,
            AArch64,
            RiscV32,
            RiscV64,
            Hexagon,
            Thumb,
            ThumbHardFloat,
        ],
        false,
    );
    setup.way.register_limit = choices.u8(4..9);
    let source = setup.program(choices, &[]);
    let compiled = dagling::compile::compile(
        source.as_bytes(),
        "case.ll",
        &setup.settings(),
        &Bump::new(),
    )
    .map(drop);
    // The checker's memory can be quadratic.
    let kind = compiled
        .as_ref()
        .err()
        .and_then(|error| error.downcast_ref::<Report>())
        .map(|report| report.kind);
    if kind == Some(ErrorKind::OutOfMemory) {
        return Ok(Reach::Early);
    }
    compiled.with_context(|| format!("; {setup}\n{source}"))?;
    Ok(Reach::Whole)
}
