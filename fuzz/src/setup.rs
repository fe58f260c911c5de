//! A target, with its processor and options.

use std::fmt;

use anyhow::Result;
use dagling::architecture::Architecture;
use dagling::compile::Settings;
use dagling_host_tests::ARENA_BYTES;
use dagling_host_tests::compare::Way;
use dagling_host_tests::generate::{Choices, Feature, Recipe};
use dagling_targets::{Options, Profile, RelocationModel, Target};

/// What a kernel may ask of x86-64 that leaves the code able to run in this process.
const X86_OPTIONS: [Profile; 8] = [
    Profile::NO_IMPLICIT_FLOAT,
    Profile::NO_RED_ZONE,
    Profile::FRAME_POINTERS,
    Profile::probing_every(1024).with(Profile::STACK_PROBES),
    Profile::LARGE_MODEL,
    Profile::LANDING_PADS,
    Profile::RETPOLINE,
    Profile::reserving(12),
];
const AARCH64_OPTIONS: [Profile; 7] = [
    Profile::NO_IMPLICIT_FLOAT,
    Profile::FRAME_POINTERS,
    Profile::STACK_PROBES,
    Profile::LARGE_MODEL,
    Profile::LANDING_PADS,
    Profile::SIGN_ALL,
    Profile::reserving(18),
];
const RISCV_OPTIONS: [Profile; 4] = [
    Profile::FRAME_POINTERS,
    Profile::STACK_PROBES,
    Profile::MEDIUM_MODEL,
    Profile::reserving(9),
];
const RISCV_FEATURES: [&str; 11] = [
    "+m",
    "+zmmul",
    "+a",
    "+f",
    "+d",
    "+c",
    "+zba",
    "+zbb",
    "+zbs",
    "+zicond",
    "+unaligned-scalar-mem",
];
const THUMB_OPTIONS: [Profile; 4] = [
    Profile::FRAME_POINTERS,
    Profile::STACK_PROBES,
    Profile::LARGE_MODEL,
    Profile::reserving(9),
];
const WASM_FEATURES: [&str; 6] = [
    "+sign-ext",
    "+nontrapping-fptoint",
    "+bulk-memory",
    "+multivalue-abi",
    "+tail-call",
    "+simd128",
];

pub struct Setup {
    pub architecture: Architecture,
    pub cpu: &'static str,
    pub features: String,
    pub profile: Profile,
    pub way: Way,
    pub relocation_model: RelocationModel,
}

impl Setup {
    /// With `runs`, x86-64 and WebAssembly use only what this process and its engine can run.
    pub fn chosen(choices: &mut Choices, architectures: &[Architecture], runs: bool) -> Self {
        let architecture = choices.pick(architectures);
        let (cpu, features, options): (_, String, &[Profile]) = match architecture {
            Architecture::X86 => {
                let all = [
                    "x86-64",
                    "core2",
                    "penryn",
                    "x86-64-v2",
                    "sandybridge",
                    "x86-64-v3",
                    "x86-64-v3",
                ];
                let is_usable = !runs || dagling_host_tests::compare::host_is_v3();
                (
                    choices.pick(if is_usable { &all } else { &all[..1] }),
                    String::new(),
                    &X86_OPTIONS,
                )
            }
            Architecture::AArch64 => (
                "",
                choices
                    .pick(&["", "+lse", "+outline-atomics", "+strict-align"])
                    .into(),
                &AARCH64_OPTIONS,
            ),
            Architecture::RiscV32 if choices.one_in(6) => (
                "",
                choices.pick(&["+e", "+e,+m,+a,+c"]).into(),
                &RISCV_OPTIONS[..3],
            ),
            Architecture::RiscV32 | Architecture::RiscV64 => {
                let soft_abi = if architecture == Architecture::RiscV32 {
                    "+ilp32"
                } else {
                    "+lp64"
                };
                let all = RISCV_FEATURES.into_iter().chain([soft_abi]);
                let features: Vec<_> = all.filter(|_| choices.bool()).collect();
                ("", features.join(","), &RISCV_OPTIONS)
            }
            Architecture::Thumb | Architecture::ThumbHardFloat => {
                let is_hard = architecture == Architecture::ThumbHardFloat;
                let processors = ["cortex-m3", "cortex-m4", "cortex-m7", "cortex-m33"];
                let features = ["+strict-align", "+long-calls"]
                    .into_iter()
                    .filter(|_| choices.one_in(4));
                let features: Vec<_> = features
                    .chain(is_hard.then_some("+hard-float-abi"))
                    .collect();
                (
                    choices.pick(&processors[usize::from(is_hard)..]),
                    features.join(","),
                    &THUMB_OPTIONS,
                )
            }
            Architecture::Wasm => {
                let rest = ["+atomics", "+reference-types", "+relaxed-simd"]
                    .into_iter()
                    .filter(|_| !runs);
                let features: Vec<_> = WASM_FEATURES
                    .into_iter()
                    .chain(rest)
                    .filter(|_| choices.bool())
                    .collect();
                ("mvp", features.join(","), &[])
            }
            _ => (
                "",
                choices
                    .pick(&["", "+hvx-length128b", "+hvx-length64b"])
                    .into(),
                &[],
            ),
        };
        let soft = [Profile::GENERAL_REGISTERS]
            .into_iter()
            .filter(|_| !runs && !options.is_empty());
        let wanted = options
            .iter()
            .copied()
            .chain(soft)
            .filter(|_| choices.u8(..8) == 7);
        let profile = wanted.fold(Profile::NONE, Profile::with);
        let tier = choices.pick(&[Way::OPTIMIZED, Way::FAST, Way::OPTIMIZED, Way::WITHOUT_DAG]);
        let way = Way {
            fallback_seed: if choices.bool() {
                choices.u32(..256)
            } else {
                0
            },
            register_limit: choices.pick(&[0, 0, 0, 4, 5, 8]),
            ..tier
        };
        // This process has no room at low addresses, and AArch64's large model is never
        // position-independent.
        let is_static = choices.bool() && !(runs && architecture == Architecture::X86)
            || architecture == Architecture::AArch64 && profile.has(Profile::LARGE_MODEL);
        let relocation_model = if is_static {
            RelocationModel::Static
        } else {
            RelocationModel::Pic
        };
        Self {
            architecture,
            cpu,
            features,
            profile,
            way,
            relocation_model,
        }
    }

    pub fn target(&self) -> Result<Box<dyn Target>> {
        self.architecture
            .target_with(self.cpu, &self.features, self.profile)
    }

    pub fn options(&self) -> Options<'static> {
        let mut options = self.way.settings().options;
        options.relocation_model = self.relocation_model;
        options
    }

    pub fn settings(&self) -> Settings {
        Settings {
            options: self.options(),
            optimizes: self.way.level == 3,
            triple: Some(self.architecture.usual_triple().into()),
            cpu: self.cpu.into(),
            features: self.features.clone(),
            profile: self.profile,
            arena_bytes: Some(ARENA_BYTES),
            is_detached: true,
            ..Settings::default()
        }
    }

    /// A well-defined program that this target must compile.
    pub fn program(&self, mut choices: Choices, without: &[Feature]) -> String {
        let has_x87 =
            self.architecture == Architecture::X86 && !self.profile.has(Profile::GENERAL_REGISTERS);
        let lacking: &[_] = if has_x87 { &[] } else { &[Feature::X87] };
        let beyond: &[_] = if self.way.without_dag {
            &Feature::BEYOND_SCALARS
        } else {
            &[]
        };
        // `preserve_none` passes an argument in `r12`.
        let clashing: &[_] = if self.profile.has(Profile::reserving(12)) {
            &[Feature::Conventions]
        } else {
            &[]
        };
        let left_out = [without, lacking, beyond, clashing].concat();
        Recipe::chosen(&mut choices, &left_out).program_from(choices)
    }
}

/// As flags of `dagling compile`, but for the profile.
impl fmt::Display for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            architecture,
            cpu,
            features,
            profile,
            way,
            relocation_model,
        } = self;
        let triple = architecture.usual_triple();
        let model = format!("{relocation_model:?}").to_lowercase();
        write!(
            f,
            "{way} -mtriple={triple} -mcpu={cpu} -mattr={features} -relocation-model={model} with {profile:x?}"
        )
    }
}
