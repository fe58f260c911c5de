//! What WebAssembly cannot do, or cannot without a feature, is an error that names it.

use dagling_host_tests::compare::Way;
use dagling_host_tests::wasm;
use dagling_llvm::Bump;

/// What the error says, the features, and the text.
const IN_BOTH_OUTPUTS: &[(&str, &str, &str)] = &[
    (
        "no return address",
        "",
        "define ptr @f() { %a = call ptr @llvm.returnaddress(i32 0) ret ptr %a }\ndeclare ptr @llvm.returnaddress(i32)",
    ),
    (
        "cannot return twice",
        "",
        "define void @f(ptr %p) { call i32 @getcontext(ptr %p) ret void }\ndeclare i32 @getcontext(ptr) returns_twice",
    ),
    (
        "Swift's conventions",
        "",
        "define swiftcc void @f() { ret void }",
    ),
    (
        "calling convention",
        "",
        "define void @f(ptr %p) { call ghccc void %p() ret void }",
    ),
    (
        "`tail-call`",
        "",
        "define void @f() { musttail call void @f() ret void }",
    ),
    (
        "`byval`",
        "+tail-call",
        "define void @f(ptr byval(i64) %p) { musttail call void @f(ptr byval(i64) %p) ret void }",
    ),
    (
        "`reference-types`",
        "",
        "define void @f(ptr addrspace(10) %r) { ret void }",
    ),
    (
        "`reference-types`",
        "",
        "define void @f(ptr %p) { %r = call ptr addrspace(10) %p() ret void }",
    ),
    (
        "`reference-types`",
        "",
        "@t = addrspace(1) global [1 x ptr addrspace(10)] undef",
    ),
    (
        "no bits",
        "+reference-types",
        "define void @f(ptr addrspace(10) %r, ptr %p) { store ptr addrspace(10) %r, ptr %p ret void }",
    ),
    (
        "variadic",
        "+reference-types",
        "define void @f(ptr addrspace(10) %r, ptr %p) { call void (...) %p(ptr addrspace(10) %r) ret void }",
    ),
    (
        "feature",
        "",
        "define i32 @f(<4 x i32> %v) { %b = call i32 @llvm.wasm.bitmask.v4i32(<4 x i32> %v) ret i32 %b }\ndeclare i32 @llvm.wasm.bitmask.v4i32(<4 x i32>)",
    ),
    (
        "feature",
        "",
        "define void @f(ptr %p) { call i32 @llvm.wasm.memory.atomic.notify(ptr %p, i32 1) ret void }\ndeclare i32 @llvm.wasm.memory.atomic.notify(ptr, i32)",
    ),
    (
        "a global cannot have",
        "",
        "@g = addrspace(1) global <4 x i32> zeroinitializer",
    ),
    (
        "start as an address",
        "",
        "@d = global i8 0\n@g = addrspace(1) global ptr @d",
    ),
    (
        "whole variable",
        "",
        "@g = addrspace(1) global i64 0\ndefine i32 @f() { %x = load i32, ptr addrspace(1) @g ret i32 %x }",
    ),
    (
        "cannot run data",
        "",
        "@d = global i8 0\ndefine void @f() { call void @d() ret void }",
    ),
    ("not UTF-8", "", "@\"\\FF\" = global i8 0"),
    ("`fp16`", "+fp16", ""),
];

fn check(cause: &str, outcome: anyhow::Result<Vec<u8>>) {
    let error = format!("{:#}", outcome.map(drop).expect_err(cause));
    // The rest of a report quotes the text.
    assert!(
        error
            .lines()
            .next()
            .is_some_and(|line| line.contains(cause)),
        "`{error}` does not say `{cause}`"
    );
}

fn object(source: &str, way: Way, features: &str) -> anyhow::Result<Vec<u8>> {
    wasm::object(wasm::unit(
        source,
        &wasm::settings(way, "mvp", features),
        &Bump::new(),
    )?)
}

#[test]
fn errors_name_their_cause() {
    for way in [Way::FAST, Way::OPTIMIZED] {
        for (cause, features, source) in IN_BOTH_OUTPUTS {
            check(cause, object(source, way, features));
            check(
                cause,
                wasm::complete_module(source, &wasm::settings(way, "mvp", features)),
            );
        }
    }
}

#[test]
fn each_output_names_what_it_cannot_hold() {
    let source = "@elsewhere = external global i8\n@p = global ptr @elsewhere";
    check(
        "`elsewhere` is not defined",
        wasm::complete_module(source, &wasm::settings(Way::FAST, "", "")),
    );
    let source = "@a = global i8 0\n@b = global i8 0\n\
                  @d = global i32 sub (i32 ptrtoint (ptr @a to i32), i32 ptrtoint (ptr @b to i32))";
    check(
        "wasm-ld cannot link `g`",
        object(
            "@g = addrspace(1) global ptr addrspace(20) undef",
            Way::FAST,
            "+reference-types",
        ),
    );
    check("difference of addresses", object(source, Way::FAST, ""));
    check(
        "read or write the function",
        object(
            "define i8 @f() { %x = load i8, ptr @f ret i8 %x }",
            Way::OPTIMIZED,
            "",
        ),
    );
}
