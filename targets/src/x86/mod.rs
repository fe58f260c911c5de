//! x86-64 with the System V ABI.

mod features;

use dagling_core::{Error, Target};

/// The x86-64 target. The default is the baseline processor, with SSE2.
#[derive(Clone, Debug, Default)]
pub struct X86 {
    features: u32,
}

impl X86 {
    /// The processor named `cpu`, as `-mcpu` spells it, changed by `features`, such as `+avx2,-bmi`.
    pub fn new(cpu: &str, features: &str) -> Result<Self, Error> {
        features::parse(cpu, features).map(|features| Self { features })
    }
}

impl Target for X86 {}
