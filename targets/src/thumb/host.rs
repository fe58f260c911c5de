//! The processor that the running program was built for.

use super::Thumb;
use super::features::{DSP, FPV4, FPV5, Features, HARD_ABI};
use dagling_core::Profile;

impl Thumb {
    /// Stable Rust tells nothing of Arm's features, so this has what the name of the target promises.
    pub(crate) const HOST: Self = {
        let dsp = if cfg!(dagling_host_version = "v7em") {
            DSP
        } else {
            0
        };
        let floats = match () {
            () if cfg!(dagling_host_floats = "soft") => 0,
            () if cfg!(dagling_host_version = "v8m.main") => FPV5 | HARD_ABI,
            () => FPV4 | HARD_ABI,
        };
        Self::of(Features(dsp | floats), Profile::NONE)
    };
}
