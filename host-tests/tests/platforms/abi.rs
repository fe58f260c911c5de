//! Our code calls clang's, and clang's calls ours, with generated signatures.

use anyhow::Context;
use dagling_host_tests::compare::Way;

use crate::c_programs::PASSED;
use crate::on_each_platform;
use crate::signatures::program;

const SIGNATURES: u32 = 120;

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn calls_agree_with_clang_in_both_directions() {
    let first_seed = std::env::var("DAGLING_ABI_SEED").map_or(0, |seed| seed.parse().unwrap());
    on_each_platform(&[], |tools| {
        (first_seed..).zip(["-O0", "-O1"]).try_for_each(|(seed, level)| {
            let source = program(seed, SIGNATURES);
            let theirs = tools.clang_object(&source, "c", "-DOWN=clang_ -DOTHER=dagling_")?;
            let ir = tools.ir_of_c(&source, &format!("{level} -DOWN=dagling_ -DOTHER=clang_ -DHAS_MAIN"))?;
            tools.check(&ir, &[theirs], &Way::portable(seed), PASSED).with_context(|| format!("seed {seed}"))
        })
    });
}
