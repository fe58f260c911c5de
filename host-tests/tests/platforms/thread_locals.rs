//! Each thread-local variable gets the model that LLVM would choose, and a library's variables
//! serve when it opens late.

use std::collections::BTreeSet;

use anyhow::ensure;
use dagling_host_tests::compare::{Way, output_of};
use dagling_host_tests::platform::{Capability, X86_64};
use dagling_host_tests::toolchain::Toolchain;
use dagling_targets::RelocationModel;

use crate::{functions_in, on_each_platform};

fn module(flags: &str) -> String {
    let mut ir = format!(
        "!llvm.module.flags = !{{{flags}}}\n!0 = !{{i32 8, !\"PIC Level\", i32 2}}\n!1 = !{{i32 7, !\"PIE Level\", i32 2}}\n"
    );
    for (first, home) in ["external", "external dso_local"].iter().enumerate() {
        for (second, model) in ["", "(localdynamic)", "(initialexec)", "(localexec)"]
            .iter()
            .enumerate()
        {
            let name = format!("{first}.{second}");
            ir += &format!(
                "@v{name} = {home} thread_local{model} global i32\ndefine ptr @f{name}() {{ ret ptr @v{name} }}\n"
            );
        }
    }
    ir
}

/// The model that the relocations of a function show.
fn model(code: &str) -> BTreeSet<&'static str> {
    let models = [
        ("TLSGD GD_GOT TLSDESC TLS_GD_HI20 TLS_GD32", "general"),
        ("TLSLD", "local"),
        ("GOTTP _IE_ TLS_GOT_HI20 TLS_IE32", "initial"),
        ("_TPOFF TLSLE HEX_TPREL RISCV_TPREL TLS_LE32", "fixed"),
    ];
    models
        .into_iter()
        .filter(|(signs, _)| signs.split(' ').any(|sign| code.contains(sign)))
        .map(|(_, model)| model)
        .collect()
}

#[test]
#[ignore = "needs clang-22 and llvm-objdump-22"]
fn models_are_those_that_llvm_chooses() {
    on_each_platform(&[Capability::ReadableCode], |tools| {
        let is_static = tools.platform.relocation_model == RelocationModel::Static;
        for flags in if is_static {
            &[""][..]
        } else {
            &["!0", "!0, !1"]
        } {
            let models = |object: std::path::PathBuf| {
                let functions = functions_in(tools, &object)?.into_iter();
                anyhow::Ok(
                    functions
                        .map(|(name, code)| (name, model(&code)))
                        .collect::<Vec<_>>(),
                )
            };
            let expected = models(tools.clang_object(&module(flags), "ll", "")?)?;
            ensure!(
                expected.len() == 8 && expected.iter().all(|(_, model)| model.len() == 1),
                "{expected:?}"
            );
            for way in Way::TIERS {
                let ours = models(tools.dagling_object(&module(flags), way)?)?;
                ensure!(
                    ours == expected,
                    "{way}, with the flags {flags}: {ours:?}, and not {expected:?}"
                );
            }
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs clang-22 and lld"]
fn a_library_with_large_variables_opens_late() {
    let library = "static _Thread_local volatile char own[1 << 20];
        _Thread_local volatile int exported = 5;
        int check(void) { own[999999] = 2; return own[0] + own[999999] + exported; }";
    let loader = r#"#include <dlfcn.h>
        #include "check.h"
        int main(int count, char **arguments) {
            void *library = dlopen(arguments[1], RTLD_NOW);
            CHECK(library && ((int (*)(void))dlsym(library, "check"))() == 7);
            return passed();
        }"#;
    let tools = Toolchain::new(&X86_64).unwrap();
    let loader = tools
        .link(&[tools.clang_object(loader, "c", "").unwrap()])
        .unwrap();
    for (way, flags) in Way::TIERS.into_iter().zip(["-O2", "-O2 -fno-plt"]) {
        let object = tools
            .dagling_object(&tools.ir_of_c(library, flags).unwrap(), way)
            .unwrap();
        let shared = object.with_extension("so");
        output_of(
            std::process::Command::new("clang-22")
                .args(["-fuse-ld=lld", "-shared", "-o"])
                .args([&shared, &object]),
        )
        .unwrap();
        assert_eq!(
            tools.run(&loader, &[shared.to_str().unwrap()]).unwrap(),
            crate::c_programs::PASSED
        );
    }
}
