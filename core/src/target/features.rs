//! Reads the name of a processor and a list of features, as `-mcpu` and `-mattr` spell them.
//! Unstable.

use crate::error::{Fault, Result};
use crate::fault;
use crate::ir::{Error, Phase, Profile};
use crate::mir::RegisterFile;

/// What a target knows of its processors. Lists of names have spaces between, and a last `*` stands
/// for any ending.
pub struct Catalog {
    /// Processors with their feature bits. The first is the default.
    pub processors: &'static [(&'static str, u32)],
    pub unknown_processor: Fault,
    /// Each feature's names, its bit, and the bits that it implies. One that is not used has no bit
    /// of its own.
    pub features: &'static [(&'static str, u32, u32)],
    /// Changes that ask for another ABI, or for hardening that would silently be left out.
    pub refused: (&'static str, Fault),
}

pub const UNSUPPORTED: Fault = fault!(Unsupported, "a feature is not supported");

/// What no target may ignore: one that does not list it among its features refuses it.
pub const BINDING: &str = "soft-float retpoline* reserve-* harden-sls-* lvi-* seses tagged-globals";

fn entry(names: &'static str, wanted: &str) -> Option<&'static str> {
    names.split(' ').find(|name| {
        name.strip_suffix('*')
            .map_or(*name == wanted, |start| wanted.starts_with(start))
    })
}

fn lists(names: &'static str, wanted: &str) -> bool {
    entry(names, wanted).is_some()
}

impl Catalog {
    /// The feature bits of `cpu` after `changes`, such as `+a,-b`. Features that the target does
    /// not use are ignored.
    pub fn parse(&self, cpu: &str, changes: &str) -> Result<u32, Error> {
        let base = self
            .processors
            .iter()
            .find(|(names, _)| cpu.is_empty() || lists(names, cpu));
        self.change(
            base.ok_or(self.unknown_processor.during(Phase::Build))?.1,
            changes,
        )
    }

    /// `features` after `changes`.
    pub fn change(&self, features: u32, changes: &str) -> Result<u32, Error> {
        let mut changes = changes.split(',').filter(|change| !change.is_empty());
        changes.try_fold(features, |features, change| self.apply(features, change))
    }

    fn apply(&self, features: u32, change: &str) -> Result<u32, Error> {
        if let Some(refused) = entry(self.refused.0, change) {
            return Err(self.refused.1.during(Phase::Build).about(refused));
        }
        let (sign, name) = change.split_at_checked(1).unwrap_or_default();
        match (
            sign,
            self.features.iter().find(|(names, ..)| lists(names, name)),
        ) {
            ("+", None) if let Some(binding) = entry(BINDING, name) => {
                Err(UNSUPPORTED.during(Phase::Build).about(binding))
            }
            ("+" | "-", None) => Ok(features),
            ("+", Some((_, bit, implied))) => Ok(features | bit | implied),
            ("-", Some((_, removed, _))) => {
                let dependents = self
                    .features
                    .iter()
                    .filter(|(_, bit, implied)| (bit | implied) & removed != 0);
                Ok(dependents.fold(features, |features, (_, bit, _)| features & !bit))
            }
            _ => Err(fault!(Invalid, "a feature does not start with + or -").during(Phase::Build)),
        }
    }
}

/// The registers that `changes` such as `+reserve-x20` reserve.
pub fn reservations(changes: &str, registers: &RegisterFile) -> Result<Profile, Error> {
    let mut profile = Profile::NONE;
    for change in changes.split(',') {
        // No target allocates its link register.
        let name = change
            .get(1..)
            .and_then(|rest| rest.strip_prefix("reserve-"))
            .filter(|&name| name != "lr-for-ra");
        let Some(name) = name else { continue };
        let number = registers.names[0]
            .split(' ')
            .position(|known| known == name);
        let unknown =
            fault!(Invalid, "a `reserve-` feature names no general register").during(Phase::Build);
        let reserving = Profile::reserving(number.ok_or(unknown)? as u8);
        profile = if change.starts_with('+') {
            profile | reserving
        } else {
            profile.without(reserving)
        };
    }
    Ok(profile)
}
