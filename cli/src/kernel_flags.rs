//! The flags that make a [`Profile`]: llc's, and clang's where llc has none.

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use dagling::settings::Settings;
use dagling_targets::{Profile, RiscV};

const ARM_ABIS: [&str; 2] = ["aapcs", "aapcs-soft"];
const NONE: Profile = Profile::NONE;
const SOFT: Profile = Profile::GENERAL_REGISTERS;
const PADS: Profile = Profile::LANDING_PADS;
const SHADOW: Profile = Profile::SHADOW_STACK;

#[derive(Args)]
#[command(next_help_heading = "Kernel options")]
pub struct KernelFlags {
    /// How far apart code and data may be [default: the file's own, or else small]
    #[arg(long, alias = "mcmodel", value_name = "MODEL", value_parser = one_of(&[
        ("small", NONE), ("kernel", Profile::KERNEL_MODEL), ("medium", Profile::MEDIUM_MODEL), ("large", Profile::LARGE_MODEL),
        ("medlow", NONE), ("medany", Profile::MEDIUM_MODEL),
    ]))]
    code_model: Option<Profile>,
    /// Which functions keep a frame pointer, besides those that ask for one
    #[arg(long, value_name = "WHICH", value_parser = one_of(&[
        ("none", NONE), ("non-leaf", Profile::NON_LEAF_FRAME_POINTERS), ("all", Profile::FRAME_POINTERS),
    ]))]
    frame_pointer: Option<Profile>,
    /// Uses no float or vector register, and passes floats as integers
    #[arg(long)]
    mgeneral_regs_only: bool,
    /// `soft` is the same as -mgeneral-regs-only, and `hard` gives Thumb the convention of `eabihf`
    #[arg(long, value_name = "ABI", value_parser = ["default", "hard", "soft"])]
    float_abi: Option<String>,
    /// `aapcs-soft` is the same as -mgeneral-regs-only, and the rest are RISC-V's
    #[arg(long, alias = "mabi", value_name = "ABI", value_parser = PossibleValuesParser::new(ARM_ABIS.into_iter().chain(RiscV::ABIS)))]
    target_abi: Option<String>,
    /// Uses float and vector registers only for floats and vectors
    #[arg(long)]
    mno_implicit_float: bool,
    /// Keeps nothing below the stack pointer
    #[arg(long)]
    mno_red_zone: bool,
    /// Touches each page as the stack grows
    #[arg(long)]
    fstack_clash_protection: bool,
    /// The most bytes between those probes [default: 4096]
    #[arg(long, value_name = "BYTES")]
    mstack_probe_size: Option<u32>,
    /// Landing pads for indirect branches, and a mark for the shadow stack
    #[arg(long, value_name = "WHAT", num_args = 0..=1, require_equals = true, default_missing_value = "full",
        value_parser = one_of(&[("none", NONE), ("branch", PADS), ("return", SHADOW), ("full", const { PADS.with(SHADOW) })]))]
    fcf_protection: Option<Profile>,
    /// The same as -fcf-protection=branch
    #[arg(long)]
    x86_indirect_branch_tracking: bool,
    /// `none`, `standard`, or any of `bti`, `gcs` and `pac-ret[+leaf][+b-key]` with `+` between
    #[arg(long, value_name = "WHAT", value_parser = branch_protection)]
    mbranch_protection: Option<Profile>,
    /// `thunk-extern` returns through `__x86_return_thunk`
    #[arg(long, value_name = "HOW", value_parser = one_of(&[("keep", NONE), ("thunk-extern", Profile::RETURN_THUNK)]))]
    mfunction_return: Option<Profile>,
}

fn one_of(choices: &'static [(&'static str, Profile)]) -> impl TypedValueParser<Value = Profile> {
    PossibleValuesParser::new(choices.iter().map(|&(name, _)| name)).map(|given| {
        choices
            .iter()
            .find(|(name, _)| *name == given)
            .map_or(NONE, |&(_, profile)| profile)
    })
}

fn branch_protection(text: &str) -> Result<Profile, String> {
    text.split('+').try_fold(NONE, |profile, word| match word {
        "none" if word == text => Ok(NONE),
        "standard" if word == text => Ok(PADS | SHADOW | Profile::SIGN_NON_LEAF),
        "bti" => Ok(profile | PADS),
        "gcs" => Ok(profile | SHADOW),
        "pac-ret" => Ok(profile | Profile::SIGN_NON_LEAF),
        "leaf" if profile.has(Profile::SIGNING) => Ok(profile | Profile::SIGN_ALL),
        "b-key" if profile.has(Profile::SIGNING) => Ok(profile | Profile::B_KEY),
        _ => Err(format!("`{word}` is not supported here")),
    })
}

impl KernelFlags {
    pub fn apply(&self, settings: &mut Settings) {
        let options = [
            self.code_model,
            self.frame_pointer,
            self.mgeneral_regs_only.then_some(SOFT),
            (self.float_abi.as_deref() == Some("soft")).then_some(SOFT),
            (self.target_abi.as_deref() == Some("aapcs-soft")).then_some(SOFT),
            self.mno_implicit_float
                .then_some(Profile::NO_IMPLICIT_FLOAT),
            self.mno_red_zone.then_some(Profile::NO_RED_ZONE),
            self.fstack_clash_protection
                .then_some(Profile::STACK_PROBES),
            self.mstack_probe_size.map(Profile::probing_every),
            self.fcf_protection,
            self.x86_indirect_branch_tracking.then_some(PADS),
            self.mbranch_protection,
            self.mfunction_return,
        ];
        settings.profile = options.into_iter().flatten().fold(NONE, Profile::with);
        settings.abi = self
            .target_abi
            .clone()
            .filter(|name| !ARM_ABIS.contains(&name.as_str()));
        settings.has_hard_floats = self.float_abi.as_deref() == Some("hard");
        settings.has_code_model = self.code_model.is_some();
    }
}
