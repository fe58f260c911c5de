//! An aligned volatile access that fits a general register is one instruction, whatever its type.

use anyhow::ensure;
use dagling_host_tests::compare::Way;
use dagling_host_tests::platform::Capability;

use crate::{functions_in, on_each_platform};

/// Lanes, their type, and the bytes of all.
const VECTORS: [(u32, &str, u32); 11] = [
    (2, "i8", 2),
    (4, "i8", 4),
    (8, "i8", 8),
    (2, "i16", 4),
    (4, "i16", 8),
    (2, "i32", 8),
    (1, "i64", 8),
    (2, "half", 4),
    (4, "bfloat", 8),
    (2, "float", 8),
    (8, "i4", 4),
];

fn program() -> String {
    let define = |(number, (lanes, lane, bytes))| {
        let ty = format!("<{lanes} x {lane}>");
        format!(
            "define void @load{number}(ptr %p) nounwind {{
              %v = load volatile {ty}, ptr %p, align {bytes}
              ret void
            }}
            define void @store{number}(ptr %p, {lane} %x) nounwind {{
              %v = insertelement {ty} zeroinitializer, {lane} %x, i32 0
              store volatile {ty} %v, ptr %p, align {bytes}
              ret void
            }}\n"
        )
    };
    VECTORS.into_iter().enumerate().map(define).collect()
}

#[test]
#[ignore = "needs llvm-objdump-22"]
fn short_vectors_move_at_once() {
    on_each_platform(&[Capability::ReadableCode], |tools| {
        // An access with the first parameter as its base.
        let base = match tools.platform.triple.split('-').next() {
            Some("x86_64") => "(%rdi)",
            Some("aarch64") => "[x0",
            Some("riscv32" | "riscv64") => "(a0)",
            Some("thumbv7m" | "thumbv7em") => "[r0",
            _ => "(r0+",
        };
        for way in Way::TIERS {
            let functions = functions_in(tools, &tools.dagling_object(&program(), way)?)?;
            ensure!(
                functions.len() == 2 * VECTORS.len(),
                "the listing lacks functions"
            );
            for (name, code) in functions {
                let number: usize = name.trim_start_matches(char::is_alphabetic).parse()?;
                // RV32 and Thumb have no register of eight bytes.
                let is_split = (tools.platform.triple.starts_with("riscv32")
                    || tools.platform.is_thumb())
                    && VECTORS[number].2 == 8;
                ensure!(
                    code.matches(base).count() == 1 + usize::from(is_split)
                        && !code.contains("vmem"),
                    "{way}, {name}:\n{code}"
                );
            }
        }
        Ok(())
    });
}
