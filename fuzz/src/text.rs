//! Any bytes give an object or a short error that does not blame dagling.

use anyhow::{Context, Result, ensure};
use dagling::architecture::Architecture;
use dagling::compile::Output;
use dagling::report::Report;
use dagling_host_tests::generate::Choices;
use dagling_llvm::{Bump, Contents, Global, Module, Outline};
use dagling_targets::ErrorKind;

use crate::Reach;
use crate::setup::Setup;

const MOST_DATA_BYTES: u64 = 1 << 20;

/// The bytes are the text and no more, so that any `.ll` file is a seed. Its length chooses the
/// target.
pub fn text(bytes: &[u8]) -> Result<Reach> {
    let setup = Setup::chosen(
        &mut Choices::seeded(bytes.len() as u64),
        &Architecture::ALL,
        false,
    );
    if has_much_data(bytes, &setup) {
        return Ok(Reach::Early);
    }
    let Err(error) = compile(bytes, &setup) else {
        return Ok(Reach::Whole);
    };
    let message = format!("{error:#}");
    let kind = error.downcast_ref::<Report>().map(|report| report.kind);
    let is_internal = kind.map_or(message.starts_with("internal error"), |kind| {
        kind == ErrorKind::Internal
    });
    ensure!(
        !is_internal && !error.is::<wasmparser::BinaryReaderError>(),
        "{setup}: {message}"
    );
    ensure!(
        message.len() < 8000,
        "the message has {} bytes: {message:.300}",
        message.len()
    );
    Ok(Reach::Early)
}

/// A few bytes can ask for an object of gigabytes, within the limits and in linear time.
fn has_much_data(source: &[u8], setup: &Setup) -> bool {
    let bump = Bump::new();
    let module = Outline::scan(source, &bump)
        .and_then(|outline| Module::new(outline, setup.architecture.data_layout()));
    let is_large = |global: &Global| matches!(global.contents, Contents::Variable(data) if data.size > MOST_DATA_BYTES);
    module.is_ok_and(|module| {
        module
            .globals
            .iter()
            .any(|global| is_large(global) || u64::from(global.alignment) > MOST_DATA_BYTES)
    })
}

pub fn compile(source: &[u8], setup: &Setup) -> Result<()> {
    let bump = Bump::new();
    match dagling::compile::compile(source, "case.ll", &setup.settings(), &bump)?.output {
        Output::Wasm(unit) => dagling_host_tests::wasm::object(*unit).map(drop),
        Output::Elf(mut image) => dagling::elf::object(&mut image)?
            .write_stream(std::io::sink())
            .ok()
            .context("internal error in ELF"),
    }
}
