//! Programs run from where an `Installer` puts them, far from the C library that they use.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use dagling::compile::Settings;
use dagling::image::{Image, Referent};
use dagling::install;
use dagling_host_tests::compare::{Way, ensure_same};
use dagling_host_tests::platform::{Capability, Platform};
use dagling_host_tests::toolchain::Toolchain;
use dagling_llvm::{Bump, Linkage};
use dagling_targets::{Arena, Import, Profile, RelocationModel, Symbol};

use crate::written::programs_for;
use crate::{gather, on_each_platform};

const REFERENCES: &str = concat!(
    include_str!("../../fixtures/loader/references.ll"),
    include_str!("../../fixtures/programs/support.inc")
);
const REFERENCES_PRINT: &str = "11\n25\n26\n625\n625\n1067030938\n4591870180066957722\n77\n0\n5\n";

/// The code models of the platform, each with an address as far from the loader as the model
/// allows.
fn models(platform: &Platform) -> Vec<(Profile, u64)> {
    const LOW: u64 = 0x5432_0000;
    const HIGH: u64 = 0x3456_789A_0000;
    match (platform.triple.split('-').next(), platform.relocation_model) {
        (Some("hexagon" | "thumbv7m"), _) => vec![(Profile::NONE, LOW)],
        (Some("thumbv7em"), _) => vec![(Profile::NONE, LOW), (Profile::LARGE_MODEL, LOW)],
        (Some("riscv32"), _) => vec![(Profile::NONE, LOW), (Profile::MEDIUM_MODEL, LOW)],
        // QEMU gives RV64 programs 38 bits of addresses.
        (Some("riscv64"), _) => vec![(Profile::NONE, 0x23_4567_0000)],
        (Some("x86_64"), RelocationModel::Static) => {
            vec![
                (Profile::NONE, LOW),
                (Profile::KERNEL_MODEL, LOW),
                (Profile::LARGE_MODEL, HIGH),
            ]
        }
        (Some("aarch64"), RelocationModel::Pic) => vec![(Profile::NONE, HIGH)],
        _ => vec![(Profile::NONE, HIGH), (Profile::LARGE_MODEL, HIGH)],
    }
}

/// The names that `image` uses and the loader must link.
fn needs(image: &Image<'_>) -> impl Iterator<Item = String> {
    image
        .sections
        .iter()
        .flat_map(|section| &section.relocations)
        .filter_map(|relocation| match relocation.referent {
            Referent::Global(id) if image.placements[id.index()].is_none() => {
                let global = &image.module.globals[id.index()];
                (global.linkage != Linkage::Weak && !global.is_thread_local)
                    .then(|| image.name_of(id).into())
            }
            Referent::Runtime(routine) if !routine.is_named("_GLOBAL_OFFSET_TABLE_") => {
                Some(routine.to_string())
            }
            _ => None,
        })
}

/// What the loader's `imports` are, as IR.
fn table_of(names: &BTreeSet<String>) -> String {
    let declarations: String = names
        .iter()
        .map(|name| format!("declare void @{name}()\n"))
        .collect();
    let count = names.len();
    let entries = names
        .iter()
        .map(|name| format!("ptr @{name}"))
        .collect::<Vec<_>>()
        .join(", ");
    format!(
        "{declarations}@imports = global [{count} x ptr] [{entries}]\n@import_count = global i32 {count}\n"
    )
}

/// What `image` prints once it is installed in the `loader`, at `address`.
fn run(
    tools: &Toolchain,
    loader: &Path,
    names: &BTreeSet<String>,
    image: &Image<'_>,
    address: u64,
) -> Result<String> {
    let mut runner = tools.runner();
    let mut child = runner
        .arg(loader)
        .arg(address.to_string())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut output = BufReader::new(child.stdout.take().unwrap());
    let mut number = || {
        anyhow::Ok(
            (&mut output)
                .lines()
                .next()
                .context("the loader ended")??
                .parse::<i64>()? as u64,
        )
    };
    let start = number()?;
    let thread_offset = number()?;
    ensure!(start == address, "the loader's memory is at {start:#x}");
    let addresses = names
        .iter()
        .map(|name| Ok((name.as_bytes(), number()?)))
        .collect::<Result<BTreeMap<_, _>>>()?;

    let mut bookkeeping = Box::new_uninit_slice(install::arena_bytes(image));
    let mut arena = Arena::new(&mut bookkeeping);
    let mut installer = install::gather(image, &mut arena)?;
    // Hexagon has the largest pages.
    installer.set_page_size(64 << 10);
    let mut memory = vec![0xAA; installer.layout()?.size()];
    let installed = installer.install(&mut memory, address, |import| match import {
        Import::ThreadLocal(_) => Some(thread_offset),
        _ => addresses.get(&install::name_of(image, import)[..]).copied(),
    })?;
    let main = image
        .module
        .globals
        .iter()
        .position(|global| global.name == b"main")
        .context("there is no `main`")?;
    let entry = Symbol::new(main as u32)
        .and_then(|main| installed.address_of(main))
        .context("`main` has no address")?;
    let header = [entry, installed.code().end - address].map(u64::to_le_bytes);
    child
        .stdin
        .take()
        .unwrap()
        .write_all(&[header.as_flattened(), &memory].concat())?;

    let printed = std::io::read_to_string(output)?;
    let status = child.wait()?;
    ensure!(status.success(), "{status}, after printing {printed:?}");
    Ok(printed)
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn programs_run_where_they_are_installed() {
    on_each_platform(&[Capability::ReadableCode], |tools| {
        let mut programs = programs_for(tools.platform);
        // The loader runs no constructors.
        programs.retain(|(_, source, _)| !source.contains("@llvm.global_ctors"));
        programs.push((
            "references.ll".into(),
            REFERENCES.into(),
            REFERENCES_PRINT.into(),
        ));
        let bump = Bump::new();
        let mut cases = vec![];
        for (profile, address) in models(tools.platform) {
            for way in [Way::FAST, Way::OPTIMIZED] {
                let settings = Settings {
                    profile,
                    is_detached: true,
                    ..tools.platform.settings(way)
                };
                for (path, source, expected) in &programs {
                    let name = format!("{} {way} {profile:?}", path.display());
                    let image =
                        dagling::compile::compile(source.as_bytes(), &name, &settings, &bump)?
                            .into_image()?;
                    cases.push((name, image, address, expected));
                }
            }
        }
        let names = cases
            .iter()
            .flat_map(|(_, image, ..)| needs(image))
            .collect();
        let table = tools.dagling_object(&table_of(&names), Way::FAST)?;
        let loader = tools.link(&[
            tools.clang_object(include_str!("../../fixtures/loader/loader.c"), "c", "")?,
            table,
        ])?;
        gather(cases.iter().map(|(name, image, address, expected)| {
            (
                name,
                run(tools, &loader, &names, image, *address)
                    .and_then(|actual| ensure_same(expected, &actual)),
            )
        }))
    });
}
