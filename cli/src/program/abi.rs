//! Settles the ABI of a target whose triples leave it open.
//!
//! Functions may differ in their extensions, but they call each other, so all must have one ABI. It
//! is the one that the text or the command line names, or else the usual one for the first function.
//! On 32-bit Arm, the triple has the first word and `-float-abi` the last.

use anyhow::{Result, bail, ensure};
use dagling_llvm::{ArmVariant, Contents, Module};
use dagling_targets::Profile;

use super::Processor;
use crate::architecture::{Architecture, ArmPlatform, Needs};
use crate::settings::Settings;

#[derive(Clone, Default)]
pub struct Abi {
    /// The features that the triple implies, which a function may still turn off.
    pub implied: String,
    /// The changes that make any function's features follow it, after a comma.
    features: String,
    /// What it asks of a processor, even in an object without functions.
    pub needs: Needs,
    pub arm_variant: Option<ArmVariant>,
}

impl Abi {
    /// All the changes of features for a function with this `processor`.
    pub fn features_of(&self, processor: Processor<'_>, settings: &Settings) -> String {
        [
            &*self.implied,
            &processor.features(settings),
            &self.features,
        ]
        .concat()
    }

    /// Whether it changes no function's features.
    pub fn is_plain(&self) -> bool {
        self.implied.is_empty() && self.features.is_empty()
    }
}

pub fn choose(
    module: &Module<'_>,
    architecture: Architecture,
    triple: &str,
    settings: &Settings,
) -> Result<Abi> {
    // These name what every triple of 32-bit Arm has.
    let is_arm = architecture.description().arm_platform.is_some();
    let is_implied = |name: &&[u8]| is_arm && matches!(*name, b"aapcs" | b"aapcs-linux");
    let own = module
        .flags
        .abi
        .filter(|name| !is_implied(name))
        .map(String::from_utf8_lossy);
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
    let mut functions = module
        .globals
        .iter()
        .filter(|global| matches!(global.contents, Contents::Function));
    let first = functions.next();
    let processor = first.map(Processor::of).unwrap_or_default();
    let profile = first.map_or(module.flags.profile, |function| module.profile_of(function))
        | settings.profile;
    let needs_of = |features: &str| {
        let target = architecture.target_with(&processor.cpu(settings), features, profile)?;
        anyhow::Ok(Needs::of(&*target))
    };
    if let Some(platform) = architecture.description().arm_platform {
        let abi = of_arm(platform, triple, settings);
        let needs = needs_of(&abi.features_of(processor, settings))?;
        return Ok(Abi { needs, ..abi });
    }
    let Some(abis) = abis else {
        return Ok(Abi::default());
    };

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
    let needs = needs_of(&features)?;
    let system = if has_operating_system(triple) {
        abis.under_operating_system
    } else {
        ""
    };
    Ok(Abi {
        features: format!(",{system},+{}", (abis.of_features)(needs.features)),
        needs,
        ..Abi::default()
    })
}

fn of_arm(platform: ArmPlatform, triple: &str, settings: &Settings) -> Abi {
    let asked = settings
        .features
        .rsplit(',')
        .find_map(|change| match change {
            "+hard-float-abi" => Some(ArmVariant::Vfp),
            "-hard-float-abi" => Some(ArmVariant::Base),
            _ => None,
        });
    let variant = match asked {
        Some(variant) => variant,
        None if settings.profile.has(Profile::GENERAL_REGISTERS) => ArmVariant::Base,
        None if settings.has_hard_floats => ArmVariant::Vfp,
        None => platform.variant,
    };
    // The reader must know the convention, so no function's own features may change it.
    let sign = if variant == ArmVariant::Vfp { '+' } else { '-' };
    Abi {
        implied: (platform.features)(triple, variant) + ",",
        features: format!(",{sign}hard-float-abi"),
        needs: Needs::default(),
        arm_variant: Some(variant),
    }
}

fn has_operating_system(triple: &str) -> bool {
    ["linux", "bsd", "fuchsia", "haiku", "hurd", "redox"]
        .iter()
        .any(|name| triple.contains(name))
}
