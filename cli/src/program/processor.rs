//! The processor that a function is compiled for.

use dagling_llvm::Global;

use crate::settings::Settings;

/// The `"target-cpu"` and the `"target-features"` of a function.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Processor<'s> {
    cpu: Option<&'s [u8]>,
    features: Option<&'s [u8]>,
}

impl<'s> Processor<'s> {
    pub fn of(function: &Global<'s>) -> Self {
        Self {
            cpu: function.target_cpu(),
            features: function.target_features(),
        }
    }

    pub fn cpu(self, settings: &Settings) -> String {
        self.cpu.map_or_else(
            || settings.cpu.clone(),
            |name| String::from_utf8_lossy(name).into(),
        )
    }

    pub fn features(self, settings: &Settings) -> String {
        format!(
            "{},{}",
            String::from_utf8_lossy(self.features.unwrap_or_default()),
            settings.features
        )
    }
}
