//! The fuzz targets. Each makes a case from any bytes, and fails or panics if dagling gets it
//! wrong.
//!
//! `host-tests` builds this file as a test, which gives each target seeded bytes.

mod builder;
mod differential;
mod ebpf;
#[cfg(test)]
mod findings;
mod forms;
mod install;
mod legalize;
mod optimize;
mod regalloc;
#[cfg(test)]
mod seeded;
mod setup;
mod starve;
mod stored;
mod text;
mod variables;
mod volatile;

// The legalizer's tests lend their evaluator of DAGs, and WebAssembly's their engine.
#[path = "../../host-tests/tests/wasm/engine.rs"]
mod engine;
#[path = "../../core/tests/legalize/machine.rs"]
mod machine;
#[path = "../../core/tests/legalize/program.rs"]
#[allow(dead_code)]
mod program;
#[path = "../../host-tests/tests/wasm/runtime.rs"]
mod runtime;
#[path = "../../core/tests/legalize/targets.rs"]
mod targets;
#[path = "../../core/tests/legalize/values.rs"]
#[allow(dead_code)]
mod values;

pub use builder::builder;
pub use differential::differential;
pub use ebpf::ebpf;
pub use install::install;
pub use legalize::legalize;
pub use optimize::optimize;
pub use regalloc::regalloc;
pub use starve::starve;
pub use stored::stored;
pub use text::text;
pub use variables::variables;
pub use volatile::volatile;

// The shells in `fuzz_targets/` find both crates here, so that rustfmt and clippy cover them
// without libFuzzer.
#[cfg(test)]
extern crate self as dagling_fuzz;
#[cfg(test)]
extern crate self as libfuzzer_sys;

/// Room for a small function. The allocator gives this much without asking the kernel.
const SMALL_ARENA_BYTES: usize = 1 << 20;

/// How far a case got. The seeded runs count these, to show that a target is not idle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// It ended in an error that was its due, or had nothing to compare.
    Early,
    Whole,
}

impl Reach {
    /// A generated program may pass more lanes to a function than WebAssembly's engines take, or
    /// than `preserve_nonecc` does in hardened code.
    fn of_program(outcome: anyhow::Result<()>) -> anyhow::Result<Self> {
        let is_past_limit = |message: String| {
            message.contains("limit of 1,000 parameters") || message.contains("at most ten words")
        };
        match outcome {
            Err(error) if is_past_limit(format!("{error:#}")) => Ok(Self::Early),
            _ => outcome.map(|()| Self::Whole),
        }
    }
}
