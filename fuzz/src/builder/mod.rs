//! Any calls of the builder give code or an error, and calls that keep its rules give no `Invalid`.
//! Debug information changes no code.

mod caller;
mod effects;
mod misuse;
mod notes;
mod runtime;

use anyhow::{Context, Result, ensure};
use dagling::architecture::Architecture;
use dagling_host_tests::generate::Choices;
use dagling_host_tests::{ARENA_BYTES, wasm};
use dagling_targets::{
    Arena, Builder, Code, Error, ErrorKind, Wasm, WasmModule, compile, optimize,
};

use crate::Reach;
use crate::setup::Setup;

use caller::{Caller, OwnedSignature, symbol};
use notes::Notes;

/// Symbols below this are data. This one is the function, and those above are its callees in turn.
const OWN_SYMBOL: u32 = 4;
const OUTPUT_BYTES: usize = 1 << 17;
/// The allocation checker is quadratic, and the few functions that need more would take most of the
/// time.
const FUEL: u64 = 15_000;

pub fn builder(bytes: &[u8]) -> Result<Reach> {
    let mut plain = None;
    let mut annotated = None;
    let reach = build(bytes, Notes::None, &mut plain)?;
    let notes = if bytes.last().is_some_and(|last| last % 2 == 0) {
        Notes::Debug
    } else {
        Notes::DebugAndSites
    };
    // Building again doubles the cost, so only some cases do.
    if plain.is_some() && bytes.last().is_some_and(|last| last & 2 == 0) {
        build(bytes, notes, &mut annotated)?;
    }
    ensure!(
        notes != Notes::Debug || annotated.is_none() || annotated == plain,
        "debug information changed the code"
    );
    Ok(reach)
}

/// Leaves the instructions in `text`, if there are any.
fn build(bytes: &[u8], notes: Notes, text: &mut Option<Vec<u8>>) -> Result<Reach> {
    let mut choices = Choices::new(bytes);
    let setup = Setup::chosen(&mut choices, &Architecture::ALL, false);
    let optimizes = choices.one_in(3);
    let target = setup.target()?;
    let signature = OwnedSignature::chosen(&mut choices);
    let mut memory = Box::new_uninit_slice(ARENA_BYTES);
    let mut output = vec![0; OUTPUT_BYTES];
    let mut arena = Arena::new(&mut memory);
    let mut caller = Caller::new(
        Builder::new(&mut arena, &signature.borrowed()),
        choices,
        signature,
        &*target,
    );
    caller.notes = notes;
    caller.harden();
    caller.fill();
    let Caller {
        b,
        signatures,
        has_misused,
        must_fail,
        ..
    } = caller;
    ensure!(
        !must_fail || b.error().is_some(),
        "operands of two types were accepted"
    );

    // Printing is part of the API, and the text is what explains a failure.
    let mut listing = String::new();
    let code = b.finish().and_then(|mut function| {
        listing = function.to_string();
        let mut options = setup.options();
        options.fuel = Some(FUEL);
        if optimizes {
            function = optimize(function, &*target, &options)?;
        }
        compile(function, &*target, &options, &mut output)
    });
    *text = code.as_ref().ok().map(|code| code.text().into());
    let judge = |error: Error| {
        let is_due = match error.kind() {
            ErrorKind::Invalid => has_misused,
            kind => kind != ErrorKind::Internal,
        };
        ensure!(is_due, "{:?}: {error}", error.kind());
        Ok(Reach::Early)
    };
    let reach = match code {
        Ok(code) if setup.architecture == Architecture::Wasm => {
            validate(&setup, &code, &signatures)
        }
        Ok(_) => Ok(Reach::Whole),
        Err(error) => judge(error),
    };
    reach.with_context(|| format!("; {setup}, optimized: {optimizes}\n{listing}"))
}

/// WebAssembly's validator is a second opinion on any code, even code that must not run.
fn validate(setup: &Setup, code: &Code<'_>, signatures: &[OwnedSignature]) -> Result<Reach> {
    let target = Wasm::new(setup.cpu, &setup.features)?;
    let mut memory = Box::new_uninit_slice(ARENA_BYTES);
    let mut output = vec![0; 2 * OUTPUT_BYTES];
    let mut arena = Arena::new(&mut memory);
    let mut module = WasmModule::new(&mut arena, &target);
    (0..OWN_SYMBOL).for_each(|index| module.data(symbol(index), &[], 64, 16));
    module.function(symbol(OWN_SYMBOL), code);
    for (index, signature) in (OWN_SYMBOL..).zip(signatures).skip(1) {
        module.import(
            symbol(index),
            "env",
            &format!("f{index}"),
            &signature.borrowed(),
        );
    }
    match module.write(&mut output) {
        Ok(bytes) => wasm::validate(bytes, wasm::features_of(&target)?).map(|()| Reach::Whole),
        Err(error) if error.kind() == ErrorKind::Internal => Err(error.into()),
        Err(_) => Ok(Reach::Early),
    }
}
