//! Runs a program natively in each way that dagling can compile it, and compares what it prints.

use std::fmt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use dagling::compile::Settings;
use dagling_targets::{Level, Options};

/// A way to compile. It displays as the flags of the `dagling` command that choose it.
#[derive(Clone, Copy, Debug, PartialEq, clap::Args)]
pub struct Way {
    #[arg(short = 'O')]
    pub level: u8,
    #[arg(long, default_value_t = 0)]
    pub fallback_seed: u32,
    #[arg(long, default_value_t = 0)]
    pub register_limit: u8,
    #[arg(long, default_value_t = 0)]
    pub blinding_seed: u32,
    /// Compiles scalar functions with the baseline tier alone.
    #[arg(long)]
    pub without_dag: bool,
    /// Uses every feature of x86-64-v3.
    #[arg(long = "mcpu", value_parser = |cpu: &str| anyhow::Ok(cpu == "x86-64-v3"), action = clap::ArgAction::Set, default_value = "")]
    pub is_v3: bool,
}

impl Way {
    pub const TIERS: [Self; 2] = [Self::FAST, Self::OPTIMIZED];
    pub const FAST: Self = Self {
        level: 0,
        fallback_seed: 0,
        register_limit: 0,
        without_dag: false,
        blinding_seed: 0,
        is_v3: false,
    };
    pub const WITHOUT_DAG: Self = Self {
        without_dag: true,
        ..Self::FAST
    };
    pub const OPTIMIZED: Self = Self {
        level: 2,
        ..Self::FAST
    };

    /// Both tiers, plainly and under stress. `seed` varies the stress.
    pub fn all(seed: u64) -> [Self; 6] {
        let fallback_seed = seed as u32 | 1;
        let blinding_seed = if seed % 4 < 2 { 0 } else { fallback_seed };
        let register_limit = 4 + (seed % 3) as u8;
        let is_v3 = seed.is_multiple_of(2) && host_is_v3();
        [
            Self::FAST,
            Self::OPTIMIZED,
            Self {
                is_v3,
                ..Self::WITHOUT_DAG
            },
            Self {
                fallback_seed,
                is_v3,
                ..Self::FAST
            },
            Self {
                register_limit,
                blinding_seed,
                ..Self::FAST
            },
            Self {
                register_limit,
                blinding_seed,
                is_v3,
                ..Self::OPTIMIZED
            },
        ]
    }

    /// The same, for a platform that chooses its own processor.
    pub fn portable(seed: u64) -> [Self; 6] {
        Self::all(seed).map(|way| Self {
            is_v3: false,
            ..way
        })
    }

    /// `ways`, and then the last of them again after the optimizer.
    pub fn with_optimizer(ways: [Self; 6]) -> Vec<Self> {
        let [.., last] = ways;
        [&ways[..], &[Self { level: 3, ..last }]].concat()
    }

    /// Those of `ways` that still differ on a target with no registers.
    pub fn without_registers(ways: &[Self]) -> Vec<Self> {
        let mut kept = vec![];
        for way in ways.iter().map(|&way| Self {
            register_limit: 0,
            ..way
        }) {
            if !kept.contains(&way) {
                kept.push(way);
            }
        }
        kept
    }

    pub fn settings(self) -> Settings {
        let mut options = Options::new(if self.level == 0 {
            Level::Fast
        } else {
            Level::Optimized
        });
        options.check_allocation = true;
        options.fallback_seed = self.fallback_seed;
        options.register_limit = self.register_limit;
        options.without_dag = self.without_dag;
        Settings {
            options,
            optimizes: self.level == 3,
            blinding_seed: self.blinding_seed,
            cpu: if self.is_v3 { "x86-64-v3" } else { "" }.to_owned(),
            ..Settings::default()
        }
    }
}

pub fn host_is_v3() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("bmi2")
}

impl fmt::Display for Way {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "-O{}", self.level)?;
        if self.fallback_seed != 0 {
            write!(f, " --fallback-seed={}", self.fallback_seed)?;
        }
        if self.register_limit != 0 {
            write!(f, " --register-limit={}", self.register_limit)?;
        }
        if self.blinding_seed != 0 {
            write!(f, " --blinding-seed={}", self.blinding_seed)?;
        }
        if self.without_dag {
            f.write_str(" --without-dag")?;
        }
        f.write_str(if self.is_v3 { " --mcpu=x86-64-v3" } else { "" })
    }
}

/// What `command` prints, if it succeeds.
pub fn output_of(command: &mut Command) -> Result<String> {
    let output = command
        .output()
        .with_context(|| format!("cannot start {:?}", command.get_program()))?;
    ensure!(
        output.status.success(),
        "{}: {}",
        output.status,
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Fails, with the first line that differs, unless `actual` is `expected`.
pub fn ensure_same(expected: &str, actual: &str) -> Result<()> {
    match expected
        .lines()
        .zip(actual.lines())
        .find(|(expected, actual)| expected != actual)
    {
        Some((expected, actual)) => bail!("printed `{actual}` in place of `{expected}`"),
        None => ensure!(
            expected == actual,
            "printed {} lines in place of {}",
            actual.lines().count(),
            expected.lines().count()
        ),
    }
    Ok(())
}

/// Checks that the program at `path` prints `expected` in each of `ways`. Each runs in a process of
/// its own, that of the `differential` program at `runner`, so that a crash is a failure like any
/// other.
pub fn check_native(runner: &Path, path: &Path, expected: &str, ways: &[Way]) -> Result<()> {
    ways.iter().try_for_each(|way| {
        let actual = output_of(
            Command::new(runner)
                .arg("native")
                .args(way.to_string().split(' '))
                .arg(path),
        );
        actual
            .and_then(|actual| ensure_same(expected, &actual))
            .with_context(|| way.to_string())
    })
}

/// Checks that `source` prints the same in the interpreter and in each of `ways`.
pub fn check_program(runner: &Path, source: &str, ways: &[Way]) -> Result<()> {
    let expected = crate::machine::run(source).context("interpreter")?;
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, source)?;
    check_native(runner, file.path(), &expected, ways)
}
