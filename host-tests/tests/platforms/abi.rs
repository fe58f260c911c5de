//! Our code calls clang's, and clang's calls ours, with generated signatures.

use anyhow::{Context, Result};
use dagling_host_tests::toolchain::Toolchain;
use dagling_targets::RelocationModel;

use crate::c_programs::PASSED;
use crate::on_each_platform;
use crate::signatures::{blamed, program};

const SIGNATURES: u32 = 120;
const MOST_OMITTED: usize = 6;

/// clang's `va_arg` sometimes disagrees with its own calls. Such a signature has no right answer,
/// and is left out.
pub fn check_seed(tools: &Toolchain, seed: u64, level: &str) -> Result<()> {
    check_signatures(tools, seed, level, SIGNATURES)
}

pub fn check_signatures(tools: &Toolchain, seed: u64, level: &str, count: u32) -> Result<()> {
    let source = program(seed, count);
    let mut omitted = vec![];
    let theirs = tools.clang_object(&source, "c", "-DOWN=clang_ -DOTHER=dagling_")?;
    let ir = tools.ir_of_c(
        &source,
        &format!("{level} -DOWN=dagling_ -DOTHER=clang_ -DHAS_MAIN"),
    )?;
    let reference = tools.clang_object(&ir, "ll", "")?;
    loop {
        let marks: String = omitted
            .iter()
            .map(|number| format!("[{number}] = 1, "))
            .collect();
        let marks = tools.clang_object(
            &format!("const char is_omitted[{count}] = {{{marks}}};"),
            "c",
            "",
        )?;
        let Err(complaint) = tools.run(
            &tools.link(&[reference.clone(), theirs.clone(), marks.clone()])?,
            &[],
        ) else {
            return tools.check(&ir, &[theirs, marks], &tools.platform.ways(seed), PASSED);
        };
        println!(
            "{}: clang disagrees with itself: {complaint}",
            tools.platform.name
        );
        let number = blamed(&complaint.to_string()).filter(|_| omitted.len() < MOST_OMITTED);
        omitted.push(number.ok_or(complaint).context("clang's own code fails")?);
    }
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn calls_agree_with_clang_in_both_directions() {
    let first_seed = std::env::var("DAGLING_ABI_SEED").map_or(0, |seed| seed.parse().unwrap());
    on_each_platform(&[], |tools| {
        // Each target has a platform of either kind.
        let is_static = tools.platform.relocation_model == RelocationModel::Static;
        let (seed, level) = if is_static {
            (first_seed, "-O0")
        } else {
            (first_seed + 1, "-O1")
        };
        check_seed(tools, seed, level).with_context(|| format!("seed {seed}"))
    });
}
