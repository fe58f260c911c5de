//! Programs run from where an `Installer` puts them, far from the C library that they use.

use anyhow::{Context, Result};
use dagling::compile::Settings;
use dagling::image::{Image, Referent};
use dagling::install;
use dagling_host_tests::compare::{Way, ensure_same};
use dagling_host_tests::loader::{LOW_ADDRESS as LOW, Loader, PAGE_BYTES};
use dagling_host_tests::platform::{Capability, Platform};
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

/// What `image` prints once it is installed in the `loader`, at `address`.
fn run(loader: &Loader<'_>, image: &Image<'_>, address: u64) -> Result<String> {
    let waiting = loader.start(address)?;
    let mut bookkeeping = Box::new_uninit_slice(install::arena_bytes(image));
    let mut arena = Arena::new(&mut bookkeeping);
    let mut installer = install::gather(image, &mut arena)?;
    installer.set_page_size(PAGE_BYTES);
    let mut memory = vec![0xAA; installer.layout()?.size()];
    let installed = installer.install(&mut memory, address, |import| match import {
        Import::ThreadLocal(_) => Some(waiting.thread_offset),
        _ => waiting
            .imports
            .get(str::from_utf8(&install::name_of(image, import)).ok()?)
            .copied(),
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
    waiting.run(&memory, entry, installed.code().end)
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
        let loader = Loader::new(tools, names, &[])?;
        gather(cases.iter().map(|(name, image, address, expected)| {
            (
                name,
                run(&loader, image, *address).and_then(|actual| ensure_same(expected, &actual)),
            )
        }))
    });
}
