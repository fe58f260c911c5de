//! With `-fno-plt`, no call goes through a stub that is bound lazily.

use anyhow::ensure;
use dagling_host_tests::assembly;
use dagling_host_tests::compare::Way;
use dagling_host_tests::platform::Capability;
use dagling_targets::RelocationModel;

use crate::c_programs::PASSED;
use crate::{dump, on_each_platform};

/// It has a call, a tail call, and calls of the runtime that the text does not name.
const SOURCE: &str = r#"#include "check.h"
_Thread_local int calls;
static char from[300] = "1234", to[300];
volatile size_t length = sizeof to;
__attribute__((noinline)) static int number(void) { calls++; return atoi(to); }
int main(void) {
    memcpy(to, from, length);
    CHECK(number() == 1234 && calls == 1);
    return passed();
}"#;

#[test]
#[ignore = "needs clang-22, llvm-mc-22, and each platform's linker and runner"]
fn calls_take_addresses_from_the_table() {
    on_each_platform(&[Capability::ReadableCode], |tools| {
        if tools.platform.relocation_model == RelocationModel::Static {
            return Ok(());
        }
        let ir = tools.ir_of_c(SOURCE, "-O2 -Xclang -fno-plt")?;
        for way in Way::TIERS {
            let relocations = dump(&tools.dagling_object(&ir, way)?, "-r")?;
            let is_call = |line: &&str| {
                // On RISC-V and Thumb, a call of a static function has a relocation too.
                let is_static = line.ends_with(" number") || line.ends_with(" fail");
                !is_static
                    && [
                        "_64_PLT32",
                        "CALL26",
                        "JUMP26",
                        "HEX_PLT",
                        "RISCV_CALL",
                        "THM_CALL",
                        "THM_JUMP",
                    ]
                    .iter()
                    .any(|kind| line.contains(kind))
            };
            ensure!(
                !relocations.lines().any(|line| is_call(&line)) && relocations.contains("memcpy"),
                "{way}:\n{relocations}"
            );
        }
        assembly::check(tools, &ir, Way::OPTIMIZED)?;
        tools.check(&ir, &[], &Way::TIERS, PASSED)
    });
}
