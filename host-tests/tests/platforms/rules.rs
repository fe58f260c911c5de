//! Every selection rule fires in a program that runs, and llvm-mc reads each instruction as what
//! its name says.
//!
//! The other tests' programs count first. For each rule that they miss, chance makes witnesses
//! until one fires it; the witnesses then run, against the interpreter. Whatever has an instruction
//! first must also assemble to its own object.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use dagling::architecture::Architecture;
use dagling_host_tests::compare::Way;
use dagling_host_tests::decode::{self, Sample};
use dagling_host_tests::platform::{PLATFORMS, Platform};
use dagling_host_tests::toolchain::Toolchain;
use dagling_host_tests::{assembly, machine, witness};
use dagling_llvm::Bump;
use dagling_rulegen::{Description, describe, read_folder};
use dagling_targets::{Event, Target};
use fastrand::Rng;

use crate::{
    atomics, c_programs, emission, freestanding, gather, generated, intrinsics, protectors, riscv,
    wasm, written,
};

const ATTEMPTS: usize = 3000;
/// For a rule that has not fired in any way. Some shuffles come up once in thousands.
const MOST_ATTEMPTS: usize = 10 * ATTEMPTS;

#[derive(Default)]
struct Seen {
    /// Whether each rule that fired sets the flags, and its position.
    rules: BTreeSet<(bool, usize)>,
    /// The positions of the baseline tier's templates that fired.
    templates: BTreeSet<usize>,
    opcodes: BTreeSet<usize>,
    samples: HashSet<Sample>,
}

thread_local!(static SEEN: RefCell<Seen> = RefCell::default());

fn observe(event: Event<'_>) {
    SEEN.with_borrow_mut(|seen| match event {
        Event::Rule {
            sets_flags,
            position,
        } => _ = seen.rules.insert((sets_flags, position)),
        Event::Template(position) => _ = seen.templates.insert(position),
        Event::Encoded(inst, bytes) => {
            seen.opcodes.insert(inst.header.opcode());
            seen.samples.insert(Sample::new(inst, bytes));
        }
        _ => {}
    });
}

/// What happens while `ir` is compiled in each of `ways`.
fn watch(platform: &Platform, ir: &str, ways: &[Way]) -> Result<Seen> {
    SEEN.take();
    for &way in ways {
        let mut settings = platform.settings(way);
        settings.options.observer = Some(&observe);
        dagling::compile::compile(ir.as_bytes(), "test.ll", &settings, &Bump::new())?;
    }
    Ok(SEEN.take())
}

impl Seen {
    fn add(&mut self, other: Self) {
        self.rules.extend(other.rules);
        self.templates.extend(other.templates);
        self.opcodes.extend(other.opcodes);
        self.samples.extend(other.samples);
    }

    /// Whether `found` has a new instruction, or in a thorough run a new rule.
    fn lacks_assembly_of(&self, found: &Self) -> bool {
        let is_thorough = std::env::var_os("DAGLING_THOROUGH").is_some();
        !found.opcodes.is_subset(&self.opcodes) || is_thorough && self.lacks_rules_of(found)
    }

    fn lacks_rules_of(&self, found: &Self) -> bool {
        !found.rules.is_subset(&self.rules) || !found.templates.is_subset(&self.templates)
    }

    fn has(&self, rule: &Description<'_>) -> bool {
        rule.forms
            .clone()
            .any(|position| self.rules.contains(&(rule.sets_flags, position)))
    }
}

/// A platform, with the witnesses that are to run on it, each with its name.
struct Search {
    platform: &'static Platform,
    target: Box<dyn Target>,
    witnesses: Vec<(String, String)>,
}

impl Search {
    /// Keeps a witness if it fires any rule or template for the first time.
    fn attempt(&mut self, rule: &Description<'_>, seen: &mut Seen, rng: &mut Rng) -> Result<()> {
        let name = format!("w{}", self.witnesses.len());
        let pattern = rule.sample(&mut |count| rng.usize(..count));
        let Some(text) = witness::write(&pattern, rule.sets_flags, &name, &*self.target, rng)
        else {
            return Ok(());
        };
        let ir = format!("{text}@out = external global i8");
        match watch(self.platform, &ir, &Way::TIERS) {
            Ok(found) if seen.lacks_rules_of(&found) => {
                seen.add(found);
                self.witnesses.push((name, text));
            }
            Err(error)
                if dagling::compile::check(
                    ir.as_bytes(),
                    "",
                    &self.platform.settings(Way::FAST),
                )
                .is_ok() =>
            {
                return Err(error.context(ir));
            }
            _ => {}
        }
        Ok(())
    }

    fn run(&self) -> Result<()> {
        let tools = Toolchain::new(self.platform)?;
        let program = witness::program(&self.witnesses);
        let outcome = tools.check(
            &program,
            &[],
            &Way::TIERS,
            &machine::run(&program).context("interpreter")?,
        );
        outcome
            .and_then(|()| {
                Way::TIERS
                    .into_iter()
                    .try_for_each(|way| assembly::check(&tools, &program, way))
            })
            .with_context(|| {
                format!(
                    "witnesses on {}, with files in {}",
                    self.platform.name,
                    tools.keep().display()
                )
            })
    }
}

/// Both widths of RISC-V have one set of rules, which neither fires by itself. So have both ABIs
/// of Thumb.
fn owner_of_rules(platform: &Platform) -> Architecture {
    match Architecture::of_triple(platform.triple).unwrap() {
        Architecture::RiscV32 => Architecture::RiscV64,
        Architecture::ThumbHardFloat => Architecture::Thumb,
        architecture => architecture,
    }
}

/// Adds to `seen` what `sources` fire. One that has a new instruction must assemble to its object.
fn watch_sources(tools: Toolchain, sources: &[String], seen: &mut Seen) -> Result<()> {
    for (ir, way) in Way::TIERS
        .into_iter()
        .rev()
        .flat_map(|way| sources.iter().rev().map(move |ir| (ir, way)))
    {
        let found = watch(tools.platform, ir, &[way])?;
        // In assembly this is a branch, which `assembly.rs` runs.
        let selects_references = ir.contains("select i1") && ir.contains("addrspace(10)");
        if seen.lacks_assembly_of(&found)
            && !(selects_references || crate::assembly::has_first_values(ir))
            && let Err(error) = assembly::check(&tools, ir, way)
        {
            return Err(error.context(format!(
                "assembly, with files in {}",
                tools.keep().display()
            )));
        }
        seen.add(found);
    }
    Ok(())
}

fn check(architecture: Architecture) -> Result<()> {
    let platforms = Platform::all().filter(|platform| owner_of_rules(platform) == architecture);
    let mut seen = Seen::default();
    let mut searches = vec![];
    let mut rng = Rng::with_seed(1);
    for platform in platforms {
        searches.push(Search {
            platform,
            target: Architecture::of_triple(platform.triple)
                .context("triple")?
                .target(platform.cpu, platform.features)?,
            witnesses: vec![],
        });
        let tools = Toolchain::new(platform)?;
        if PLATFORMS.iter().all(|hosted| hosted.name != platform.name) {
            let sources = if platform.is_riscv() {
                riscv::sources
            } else {
                freestanding::sources
            };
            let sources = [sources(platform), intrinsics::sources(platform)?].concat();
            watch_sources(tools, &sources, &mut seen)?;
            continue;
        }
        let others = [
            written::sources(platform),
            generated::sources(platform),
            wasm::sources(platform),
            vec![atomics::module()],
            protectors::sources(platform),
            intrinsics::sources(platform)?,
            vec![emission::TRAPS.to_owned()],
        ]
        .concat();
        let sources = [c_programs::sources(&tools)?, others].concat();
        watch_sources(tools, &sources, &mut seen)?;
    }
    let folder = format!(
        "../targets/src/{}/rules",
        format!("{architecture:?}")
            .to_lowercase()
            .replace("musl", "")
            .replace("riscv64", "riscv")
    );
    let files = read_folder(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder))?;
    describe(&files, |rules| {
        // A rule for what a DAG always rewrites can fire only as a template.
        let templates = searches[0].target.templates();
        let has_template = |seen: &Seen, rule: &Description<'_>| {
            seen.templates
                .iter()
                .any(|&position| rule.text.ends_with(templates.source(position)))
        };
        for rule in rules {
            for attempt in 0..MOST_ATTEMPTS {
                if seen.has(rule) || attempt == ATTEMPTS && has_template(&seen, rule) {
                    break;
                }
                let turn = attempt % searches.len();
                searches[turn].attempt(rule, &mut seen, &mut rng)?;
            }
        }
        searches.iter().try_for_each(Search::run)?;
        let silent: Vec<_> = rules
            .iter()
            .filter(|rule| !seen.has(rule) && !has_template(&seen, rule))
            .map(|rule| rule.text.as_str())
            .collect();
        // A scheduler holds instructions back, so `hexagon/` checks that target's encodings.
        // Those of RISC-V and Thumb have each been assembled to the same bytes.
        let is_checked = matches!(
            architecture,
            Architecture::HexagonMusl | Architecture::RiscV64 | Architecture::Thumb
        );
        let decoded = if is_checked {
            Ok(())
        } else {
            decode::check(architecture, &seen.samples)
        };
        ensure!(
            silent.is_empty(),
            "{} of {} rules never fire:\n{}\n{decoded:?}",
            silent.len(),
            rules.len(),
            silent.join("\n")
        );
        decoded
    })?
}

#[test]
#[ignore = "needs clang-22, llvm-mc-22, and each platform's linker and runner"]
fn every_rule_fires_and_every_instruction_decodes() {
    let wanted = std::env::var("DAGLING_PLATFORM")
        .map(|name| owner_of_rules(Platform::named(&name).unwrap()));
    let run = Architecture::ALL.into_iter().filter(|each| {
        ![
            Architecture::Hexagon,
            Architecture::RiscV32,
            Architecture::ThumbHardFloat,
        ]
        .contains(each)
    });
    let architectures = run.filter(|&each| wanted.as_ref().map_or(true, |wanted| *wanted == each));
    gather(architectures.map(|architecture| (format!("{architecture:?}"), check(architecture))))
        .unwrap();
}
