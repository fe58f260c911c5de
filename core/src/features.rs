//! Reads the name of a processor and a list of features, as `-mcpu` and `-mattr` spell them. Unstable.

use crate::error::{Fault, Result};
use crate::{Error, Phase, fault};

/// What a target knows of its processors. Lists of names have spaces between, and a last `*` stands for any ending.
pub struct Catalog {
    /// Processors with their feature bits. The first is the default.
    pub processors: &'static [(&'static str, u32)],
    pub unknown_processor: Fault,
    /// Each feature's names, its bit, and the bits that it implies. One that is not used has no bit of its own.
    pub features: &'static [(&'static str, u32, u32)],
    /// Changes that ask for another ABI, or for hardening that would silently be left out.
    pub refused: (&'static str, Fault),
}

fn lists(names: &str, wanted: &str) -> bool {
    names.split(' ').any(|name| name.strip_suffix('*').map_or(name == wanted, |start| wanted.starts_with(start)))
}

impl Catalog {
    /// The feature bits of `cpu` after `changes`, such as `+a,-b`. Features that the target does not use are ignored.
    pub fn parse(&self, cpu: &str, changes: &str) -> Result<u32, Error> {
        let base = self.processors.iter().find(|(names, _)| cpu.is_empty() || lists(names, cpu));
        let mut changes = changes.split(',').filter(|change| !change.is_empty());
        base.ok_or(self.unknown_processor)
            .and_then(|&(_, base)| changes.try_fold(base, |features, change| self.apply(features, change)))
            .map_err(|fault| fault.during(Phase::Build))
    }

    fn apply(&self, features: u32, change: &str) -> Result<u32> {
        let find = |name| self.features.iter().find(|(names, ..)| lists(names, name)).map_or((0, 0), |f| (f.1, f.2));
        match change.split_at_checked(1) {
            _ if lists(self.refused.0, change) => Err(self.refused.1),
            Some(("+", name)) => Ok(features | find(name).0 | find(name).1),
            Some(("-", name)) => {
                let dependents = self.features.iter().filter(|(_, bit, implied)| (bit | implied) & find(name).0 != 0);
                Ok(dependents.fold(features, |features, (_, bit, _)| features & !bit))
            }
            _ => Err(fault!(Invalid, "a feature does not start with + or -")),
        }
    }
}
