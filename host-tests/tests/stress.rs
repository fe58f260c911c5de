//! Random IR from `llvm-stress`, which is full of poison and odd types, gives valid objects on
//! every target.

use std::process::Command;

use anyhow::{Result, ensure};
use dagling::compile::{Output, Settings, compile};
use dagling_host_tests::compare::{Way, output_of};
use dagling_host_tests::{gather, share, wasm};
use dagling_llvm::Bump;

const SEEDS: u64 = 200;

/// The triple, the processor and the features.
const SETUPS: [(&str, &str, &str); 11] = [
    ("x86_64", "", ""),
    ("x86_64", "x86-64-v3", ""),
    ("aarch64", "", ""),
    ("riscv32", "", "+c"),
    ("riscv64", "", "+m,+a,+d,+c,+zba,+zbb,+zbs,+zicond"),
    ("thumbv7m", "", "+strict-align"),
    ("thumbv7em-none-eabihf", "cortex-m7", ""),
    ("hexagon", "", ""),
    ("hexagon", "", "+hvxv66,+hvx-length128b"),
    ("wasm32", "", ""),
    ("wasm32", "", "+simd128"),
];

/// WebAssembly must validate, and every other instruction must be one that LLVM can read.
fn check(source: &str, settings: &Settings) -> Result<()> {
    let bump = Bump::new();
    let mut image = match compile(source.as_bytes(), "stress.ll", settings, &bump)?.output {
        Output::Elf(image) => image,
        Output::Wasm(unit) => return wasm::object(*unit).map(drop),
    };
    let file = tempfile::NamedTempFile::new()?;
    dagling::elf::object(&mut image)?.write_stream(&file)?;
    let mut disassembler = Command::new("llvm-objdump-22");
    let listing = output_of(
        disassembler
            .arg("-d")
            .arg(format!("--mattr={}", settings.features))
            .args((!settings.cpu.is_empty()).then(|| format!("--mcpu={}", settings.cpu)))
            .arg(file.path()),
    )?;
    ensure!(
        !listing.contains("<unknown>"),
        "an instruction is not valid:\n{listing}"
    );
    Ok(())
}

#[test]
#[ignore = "needs llvm-stress-22 and llvm-objdump-22"]
fn random_ir_gives_valid_objects() {
    let mut outcomes = vec![];
    for seed in share(1..=SEEDS, 0, 10) {
        let source =
            output_of(Command::new("llvm-stress-22").arg(format!("-seed={seed}"))).unwrap();
        for (triple, cpu, features) in SETUPS {
            for way in [Way::FAST, Way::OPTIMIZED] {
                let settings = Settings {
                    triple: Some(triple.into()),
                    cpu: cpu.into(),
                    features: features.into(),
                    ..way.settings()
                };
                outcomes.push((
                    format!("seed {seed}, {triple} {cpu}{features} {way}"),
                    check(&source, &settings),
                ));
            }
        }
    }
    gather(outcomes.into_iter()).unwrap();
}
