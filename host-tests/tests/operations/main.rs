//! Every operation at every type, on every target: that it compiles, and what `docs/operations.md`
//! says of it.

mod baseline;
mod cases;
mod document;

use std::collections::BTreeSet;

use cases::{Case, all_cases, build, is_documented_error, sample_types};
use dagling_host_tests::ARENA_BYTES;
use dagling_targets::{
    AArch64, Arena, Error, ErrorKind, Hexagon, Level, Options, RiscV, Target, Thumb, Type, Wasm,
    X86, compile,
};

/// A target with one set of features. The document shows only how it differs from `base`, an
/// earlier row.
struct Configuration {
    name: &'static str,
    base: Option<&'static str>,
    target: Box<dyn Target>,
}

fn configurations() -> Vec<Configuration> {
    fn row(
        name: &'static str,
        base: Option<&'static str>,
        target: Result<impl Target + 'static, Error>,
    ) -> Configuration {
        Configuration {
            name,
            base,
            target: Box::new(target.unwrap()),
        }
    }
    vec![
        row("x86-64", None, X86::new("x86-64", "")),
        row(
            "x86-64 with SSE4.1",
            Some("x86-64"),
            X86::new("x86-64", "+sse4.1"),
        ),
        row(
            "x86-64 with AVX",
            Some("x86-64 with SSE4.1"),
            X86::new("x86-64", "+avx"),
        ),
        row(
            "x86-64-v3",
            Some("x86-64 with AVX"),
            X86::new("x86-64-v3", ""),
        ),
        row("AArch64", None, AArch64::new("", "")),
        row(
            "AArch64 with strict alignment and LSE",
            Some("AArch64"),
            AArch64::new("", "+strict-align,+lse"),
        ),
        row("RV32I", None, RiscV::rv32("", "")),
        row(
            "RV32GC with Zba, Zbb, Zbs and Zicond",
            Some("RV32I"),
            RiscV::rv32("", "+m,+a,+d,+c,+b,+zicond"),
        ),
        row("RV64I", None, RiscV::rv64("", "")),
        row(
            "RV64GC with Zba, Zbb, Zbs and Zicond",
            Some("RV64I"),
            RiscV::rv64("", "+m,+a,+d,+c,+b,+zicond"),
        ),
        row("Cortex-M3", None, Thumb::new("cortex-m3", "")),
        row(
            "Cortex-M4 with hard floats",
            Some("Cortex-M3"),
            Thumb::new("cortex-m4", "+hard-float-abi"),
        ),
        row(
            "Cortex-M7 with strict alignment",
            Some("Cortex-M4 with hard floats"),
            Thumb::new("cortex-m7", "+hard-float-abi,+strict-align"),
        ),
        row("WebAssembly MVP", None, Wasm::new("mvp", "")),
        row(
            "WebAssembly with every feature",
            Some("WebAssembly MVP"),
            Wasm::new("bleeding-edge", "+multivalue-abi"),
        ),
        row("Hexagon", None, Hexagon::new("", "").map(Hexagon::for_musl)),
        row(
            "Hexagon with HVX",
            Some("Hexagon"),
            Hexagon::new("", "+hvx").map(Hexagon::for_musl),
        ),
        row(
            "Hexagon with 64-byte HVX, outside musl",
            Some("Hexagon with HVX"),
            Hexagon::new("", "+hvx-length64b"),
        ),
    ]
}

const FLOATS: [Type; 6] = [
    Type::F16,
    Type::BF16,
    Type::F32,
    Type::F64,
    Type::F80,
    Type::F128,
];

fn int(bits: u32) -> Type {
    Type::int(bits).unwrap()
}

fn failures_on(
    position: usize,
    Configuration { name, base, target }: &Configuration,
    cases: &[Case],
) -> Vec<String> {
    let mut memory = Box::new_uninit_slice(ARENA_BYTES);
    let mut output = vec![0; 1 << 22];
    let mut arena = Arena::new(&mut memory);
    let mut failures = vec![];
    for (turn, level) in (position..).zip([Level::Fast, Level::Optimized]) {
        let mut options = Options::new(level);
        options.check_allocation = true;
        // Odd, so that it is out of step with the variants of a case, which come in twos.
        for case in dagling_host_tests::share(cases, turn, if base.is_some() { 5 } else { 3 }) {
            match compile(
                build(&mut arena, case).unwrap(),
                &**target,
                &options,
                &mut output,
            ) {
                Ok(_) => {}
                Err(error)
                    if error.kind() == ErrorKind::Unsupported
                        && is_documented_error(case, target.legality()) => {}
                // `docs/thumb.md` has this limit.
                Err(error)
                    if error.kind() == ErrorKind::Limit
                        && name.starts_with("Cortex")
                        && case.opcode == dagling_targets::Opcode::Call
                        && case.ty.is_vector()
                        && case.ty.bits() >= 512 => {}
                Err(error) => {
                    let Case { opcode, ty, .. } = case;
                    let operands = names(case.operands.iter().take(3));
                    failures.push(format!(
                        "{opcode:?} {operands} -> {ty}, {name}, {level:?}: {error}"
                    ));
                }
            }
        }
    }
    failures
}

#[test]
fn every_operation_compiles_at_every_type() {
    let configurations = configurations();
    let cases = all_cases(&sample_types());
    let failures: BTreeSet<_> = std::thread::scope(|scope| {
        let rows = configurations.iter().enumerate();
        let cases = &cases;
        let threads: Vec<_> = rows
            .map(|(position, row)| scope.spawn(move || failures_on(position, row, cases)))
            .collect();
        threads
            .into_iter()
            .flat_map(|thread| thread.join().unwrap())
            .collect()
    });
    assert!(
        failures.is_empty(),
        "{} failures, from {:#?}",
        failures.len(),
        Vec::from_iter(failures.iter().take(60))
    );
}

fn names<'t>(types: impl IntoIterator<Item = &'t Type>) -> String {
    types
        .into_iter()
        .map(Type::to_string)
        .collect::<Vec<_>>()
        .join(" ")
}
