//! Every atomic update at every width, raced by `fixtures/programs/atomic-updates.c`. C cannot
//! spell them all, so they are IR.

use std::fmt::Write;

use crate::c_programs::{PASSED, c_source};
use crate::on_each_platform;

/// Each operation, with plain instructions that make `%new` of `%old` and `%x`. `T` stands for the
/// type.
const INTEGER_UPDATES: [(&str, &str); 17] = [
    ("xchg", "%new = freeze T %x"),
    ("add", "%new = add T %old, %x"),
    ("sub", "%new = sub T %old, %x"),
    ("and", "%new = and T %old, %x"),
    ("or", "%new = or T %old, %x"),
    ("xor", "%new = xor T %old, %x"),
    ("nand", "%both = and T %old, %x\n%new = xor T %both, -1"),
    (
        "max",
        "%keep = icmp sgt T %old, %x\n%new = select i1 %keep, T %old, T %x",
    ),
    (
        "min",
        "%keep = icmp slt T %old, %x\n%new = select i1 %keep, T %old, T %x",
    ),
    (
        "umax",
        "%keep = icmp ugt T %old, %x\n%new = select i1 %keep, T %old, T %x",
    ),
    (
        "umin",
        "%keep = icmp ult T %old, %x\n%new = select i1 %keep, T %old, T %x",
    ),
    (
        "uinc_wrap",
        "%wrap = icmp uge T %old, %x\n%up = add T %old, 1\n%new = select i1 %wrap, T 0, T %up",
    ),
    (
        "udec_wrap",
        "%down = sub T %old, 1\n%wrap = icmp uge T %down, %x\n%new = select i1 %wrap, T %x, T %down",
    ),
    (
        "usub_cond",
        "%fits = icmp uge T %old, %x\n%less = sub T %old, %x\n%new = select i1 %fits, T %less, T %old",
    ),
    (
        "usub_sat",
        "%fits = icmp uge T %old, %x\n%less = sub T %old, %x\n%new = select i1 %fits, T %less, T 0",
    ),
    ("cmpxchg", "%new = select i1 %is_swapped, T %x, T %old"),
    ("cmpxchg weak", "%new = select i1 %is_swapped, T %x, T %old"),
];
const FLOAT_UPDATES: [(&str, &str); 7] = [
    ("xchg", "%new = freeze T %x"),
    ("fadd", "%new = fadd T %old, %x"),
    ("fsub", "%new = fsub T %old, %x"),
    (
        "fmax",
        "%keep = fcmp ogt T %old, %x\n%new = select i1 %keep, T %old, T %x",
    ),
    (
        "fmin",
        "%keep = fcmp olt T %old, %x\n%new = select i1 %keep, T %old, T %x",
    ),
    (
        "fmaximum",
        "%keep = fcmp ogt T %old, %x\n%new = select i1 %keep, T %old, T %x",
    ),
    (
        "fminimum",
        "%keep = fcmp olt T %old, %x\n%new = select i1 %keep, T %old, T %x",
    ),
];
const INTEGERS: [(&str, u32); 5] = [("i8", 1), ("i16", 2), ("i32", 4), ("i64", 8), ("i128", 16)];
const FLOATS: [(&str, u32); 4] = [("half", 2), ("float", 4), ("double", 8), ("fp128", 16)];
const ORDERINGS: [&str; 5] = ["monotonic", "acquire", "release", "acq_rel", "seq_cst"];

const INTEGER_OPERAND: &str = "%x = load T, ptr %random";
/// Whole numbers, so that no NaN or negative zero leaves a result open.
const FLOAT_OPERAND: &str = "%byte = load i8, ptr %random\n%x = sitofp i8 %byte to T";

/// Instructions that update `%cell` with `%x`, and make `%old`.
fn update(operation: &str, bytes: u32, ordering: &str) -> String {
    if !operation.starts_with("cmpxchg") {
        return format!("%old = atomicrmw {operation} ptr %cell, T %x {ordering}, align {bytes}");
    }
    // An odd operand spoils one bit of the guess, so that some exchanges fail even with no other
    // thread.
    format!(
        "%seen = load atomic T, ptr %cell monotonic, align {bytes}\n%spoiler = shl T %x, {}\n\
         %guess = xor T %seen, %spoiler\n\
         %pair = {operation} ptr %cell, T %guess, T %x {ordering} monotonic, align {bytes}\n\
         %old = extractvalue {{ T, i1 }} %pair, 0\n%is_swapped = {}",
        8 * bytes - 1,
        if operation == "cmpxchg" {
            "icmp eq T %old, %guess"
        } else {
            "extractvalue { T, i1 } %pair, 1"
        },
    )
}

pub fn module() -> String {
    let mut text = String::new();
    let mut cases = vec![];
    let families = [
        (&INTEGERS[..], &INTEGER_UPDATES[..], INTEGER_OPERAND),
        (&FLOATS, &FLOAT_UPDATES, FLOAT_OPERAND),
    ];
    for (types, updates, operand) in families {
        for &(ty, bytes) in types {
            for (operation, result) in updates {
                let name = format!("{}.{ty}", operation.replace(' ', "."));
                let update = update(operation, bytes, ORDERINGS[cases.len() % ORDERINGS.len()]);
                let body = format!(
                    "{operand}\n{update}\n{result}\nstore T %old, ptr %found\nstore T %new, ptr %left"
                );
                let body = body.replace('T', ty);
                let length = name.len() + 1;
                _ = writeln!(
                    text,
                    "@name.{name} = private constant [{length} x i8] c\"{name}\\00\""
                );
                _ = writeln!(
                    text,
                    "define internal void @{name}(ptr %cell, ptr %random, ptr %found, ptr %left) {{"
                );
                _ = writeln!(text, "{body}\nret void\n}}");
                cases.push(format!(
                    "%Case {{ ptr @name.{name}, ptr @{name}, ptr @xchg.{ty}, i32 {bytes} }}"
                ));
            }
        }
    }
    cases.push("%Case zeroinitializer".to_owned());
    let table = format!(
        "@cases = constant [{} x %Case] [{}]",
        cases.len(),
        cases.join(", ")
    );
    format!("%Case = type {{ ptr, ptr, ptr, i32 }}\n{text}{table}\n")
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn no_update_is_lost() {
    on_each_platform(&[], |tools| {
        let driver = tools.clang_object(&c_source("atomic-updates.c"), "c", "-O2")?;
        tools.check(&module(), &[driver], &tools.platform.ways(1), PASSED)
    });
}

/// Other code uses the instruction on the same memory, so a call that might take a lock would not
/// be atomic with it.
#[test]
#[ignore = "needs llvm-objdump-22, clang-22 and lld"]
fn wide_atomics_need_no_library_with_cx16() {
    use dagling_host_tests::platform::{Platform, X86_64};
    static WITHOUT_AVX: Platform = Platform {
        features: "+cx16",
        ..X86_64
    };
    for platform in [&WITHOUT_AVX, Platform::named("x86-64-v3").unwrap()] {
        let tools = dagling_host_tests::toolchain::Toolchain::new(platform).unwrap();
        let source = r#"#include "check.h"
            static const unsigned __int128 fixed = 5;
            OPAQUE void update(unsigned __int128 *cell, int bytes) {
                // A frame that is both realigned and dynamic keeps a base pointer.
                _Alignas(64) volatile char aligned = 1;
                volatile char dynamic[bytes];
                dynamic[0] = 1;
                __atomic_store_n(cell, -1ul, __ATOMIC_SEQ_CST);
                __atomic_fetch_add(cell, aligned, __ATOMIC_SEQ_CST);
                CHECK(__atomic_load_n(cell, __ATOMIC_SEQ_CST) == (unsigned __int128)dynamic[0] << 64);
            }
            OPAQUE int load(const unsigned __int128 *cell) { return __atomic_load_n(cell, __ATOMIC_ACQUIRE); }
            int main(void) {
                unsigned __int128 cell = 77;
                update(&cell, 9);
            #ifdef __AVX__
                CHECK(load(&fixed) == 5);
            #endif
                return passed();
            }"#;
        let ir = tools.ir_of_c(source, "-O2 -mcx16").unwrap();
        let ways = dagling_host_tests::compare::Way::portable(1);
        tools
            .check(&ir, &[], &ways, crate::c_programs::PASSED)
            .unwrap();
        let listing = crate::dump(&tools.dagling_object(&ir, ways[0]).unwrap(), "-dr").unwrap();
        assert!(
            listing.contains("cmpxchg16b") && !listing.contains("__atomic"),
            "{listing}"
        );
    }
}
