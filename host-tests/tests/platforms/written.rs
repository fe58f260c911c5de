//! The IR programs in `fixtures/programs/` print what their `.out` files say.

use anyhow::Result;
use clap::ValueEnum;
use dagling_host_tests::compare::ensure_same;
use dagling_host_tests::platform::{Capability, Platform};
use dagling_host_tests::toolchain::Toolchain;
use dagling_host_tests::written_programs;

use crate::{gather, on_each_platform};

/// What a line such as `; Needs: x87 threads` names.
fn needs(source: &str) -> impl Iterator<Item = Capability> {
    let words = source
        .lines()
        .filter_map(|line| line.strip_prefix("; Needs:"))
        .flat_map(str::split_whitespace);
    words.map(|word| Capability::from_str(word, false).unwrap())
}

pub fn programs_for(platform: &Platform) -> Vec<(std::path::PathBuf, String, String)> {
    let mut programs = written_programs();
    programs.retain(|(_, source, _)| needs(source).all(|need| platform.has(need)));
    programs
}

pub fn sources(platform: &Platform) -> Vec<String> {
    programs_for(platform)
        .into_iter()
        .map(|(_, source, _)| source)
        .collect()
}

fn for_each_program(check: impl Fn(&Toolchain, &str, &str) -> Result<()>) {
    on_each_platform(&[], |tools| {
        let programs = programs_for(tools.platform);
        gather(
            programs
                .iter()
                .map(|(path, source, expected)| (path.display(), check(tools, source, expected))),
        )
    });
}

#[test]
#[ignore = "needs each platform's linker and runner"]
fn programs_link_and_run() {
    for_each_program(|tools, source, expected| {
        tools.check(source, &[], &tools.platform.ways(1), expected)
    });
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn clang_agrees_on_what_programs_print() {
    for_each_program(|tools, source, expected| {
        // clang 22 cannot compile strict floats for these two, nor all uses of a label's address on
        // Hexagon, RV32 and Thumb.
        let is_hexagon = tools.platform.triple.starts_with("hexagon");
        if source.contains(".constrained.") && (is_hexagon || tools.platform.is_wasm())
            || source.contains("blockaddress") && is_hexagon
            || source.contains("ptrtoint (ptr blockaddress")
                && (tools.platform.triple.starts_with("riscv32") || tools.platform.is_thumb())
        {
            return Ok(());
        }
        ensure_same(
            expected,
            &tools.run(&tools.link(&[tools.clang_object(source, "ll", "")?])?, &[])?,
        )
    });
}
