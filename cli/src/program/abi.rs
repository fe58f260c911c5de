//! Settles the ABI of a target whose triples leave it open.
//!
//! Functions may differ in their extensions, but they call each other, so all must have one ABI. It
//! is the one that the text or the command line names, or else the usual one for the first function.

use anyhow::{Result, bail, ensure};
use dagling_llvm::{Contents, Module};

use super::Processor;
use crate::architecture::{Architecture, Needs};
use crate::settings::Settings;

#[derive(Default)]
pub struct Abi {
    /// The changes that make any function's features follow it, after a comma.
    pub features: String,
    /// What it asks of a processor, even in an object without functions.
    pub needs: Needs,
}

pub fn choose(
    module: &Module<'_>,
    architecture: Architecture,
    triple: &str,
    settings: &Settings,
) -> Result<Abi> {
    let own = module.flags.abi.map(String::from_utf8_lossy);
    let name = match (own.as_deref(), settings.abi.as_deref()) {
        (Some(own), Some(asked)) if own != asked => {
            bail!("the IR has the target-abi `{own:.100}` built in; make it again for `{asked}`")
        }
        (own, asked) => own.or(asked),
    };
    let abis = architecture.description().named_abis;
    if let Some(name) = name {
        let is_known = abis.is_some_and(|abis| abis.names.contains(&name));
        ensure!(
            is_known,
            "the target-abi `{name:.100}` is not supported for {}",
            architecture.usual_triple()
        );
    }
    let Some(abis) = abis else {
        return Ok(Abi::default());
    };

    let mut functions = module
        .globals
        .iter()
        .filter(|global| matches!(global.contents, Contents::Function));
    let first = functions.next();
    let processor = first.map(Processor::of).unwrap_or_default();
    let mut features = processor.features(settings);
    if let Some(name) = name {
        // Data alone names no processor, so it gets the least one that has the ABI.
        let extension = name
            .chars()
            .last()
            .filter(|letter| first.is_none() && letter.is_ascii_alphabetic());
        features.extend(extension.map(|letter| format!(",+{letter}")));
        features += &format!(",+{name}");
    }
    let profile = first.map_or(module.flags.profile, |function| module.profile_of(function))
        | settings.profile;
    let needs =
        Needs::of(&*architecture.target_with(&processor.cpu(settings), &features, profile)?);
    let system = if has_operating_system(triple) {
        abis.under_operating_system
    } else {
        ""
    };
    Ok(Abi {
        features: format!(",{system},+{}", (abis.of_features)(needs.features)),
        needs,
    })
}

fn has_operating_system(triple: &str) -> bool {
    ["linux", "bsd", "fuchsia", "haiku", "hurd", "redox"]
        .iter()
        .any(|name| triple.contains(name))
}
