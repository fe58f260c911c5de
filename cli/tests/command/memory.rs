//! The command takes memory as it needs it, and says so when there is none.

use std::fs;

use super::{PRIMES, bytes, fail, folder_with, run, succeed};

fn capped(mebibytes: u64, arguments: &str) -> String {
    format!(
        "prlimit --as={} {} {arguments}",
        mebibytes << 20,
        env!("CARGO_BIN_EXE_dagling")
    )
}

#[test]
fn a_small_file_needs_little_address_space() {
    let folder = folder_with(&[("primes.ll", PRIMES)]);
    for command in [
        "compile",
        "compile -j8",
        "compile -march=wasm32 -filetype=wasm",
        "check",
        "explain --function main",
        "run",
        "run --interpret",
    ] {
        succeed(&folder, &capped(128, &format!("{command} primes.ll")));
    }
}

#[test]
fn under_a_cap_the_interpreter_shares_the_room_and_still_stops_endless_recursion() {
    let functions: String = (0..500)
        .map(|number| format!("define void @f{number}() {{\n  ret void\n}}\n"))
        .collect();
    let many = format!("{functions}define i32 @main() {{\n  call void @f499()\n  ret i32 0\n}}");
    let endless = "define i32 @main() {\n  %status = call i32 @main()\n  ret i32 %status\n}";
    let folder = folder_with(&[("many.ll", &many), ("endless.ll", endless)]);
    succeed(&folder, &capped(256, "run --interpret many.ll"));
    fail(
        &folder,
        &capped(256, "run --interpret endless.ll"),
        "limit of 6,250 at once",
    );
}

#[test]
fn running_out_is_a_message_and_leaves_no_file() {
    let many: String = (0..100_000)
        .map(|number| format!("@variable{number} = global i32 {number}\n"))
        .collect();
    let long = "@a = global { [500000000 x i8], i8 } { [500000000 x i8] zeroinitializer, i8 1 }";
    let folder = folder_with(&[("many.ll", &many), ("long.ll", long)]);
    fail(&folder, &capped(128, "compile long.ll"), "out of memory");
    fail(
        &folder,
        &capped(128, "compile --arena 1000000000 many.ll"),
        "out of memory",
    );
    // Each cap stops the work at another point, up to the first one that is enough.
    for mebibytes in (32..).step_by(4) {
        let output = run(
            &folder,
            &capped(mebibytes, "compile many.ll --stats many.json"),
        );
        if output.status.success() {
            assert!(mebibytes > 32);
            break;
        }
        assert!(
            output.status.code() == Some(1)
                && String::from_utf8_lossy(&output.stderr).contains("memory"),
            "{output:?}"
        );
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
    }
}

#[test]
fn the_arena_grows_for_a_short_text_that_needs_much() {
    let stores = "  store volatile <1024 x i64> %v, ptr %p\n".repeat(1500);
    let source = format!(
        "define void @f(ptr %p) {{\n  %v = load <1024 x i64>, ptr %p\n{stores}  ret void\n}}"
    );
    let folder = folder_with(&[("in.ll", &source)]);
    let compile = "dagling compile -O2 -march=aarch64 in.ll";
    succeed(
        &folder,
        &format!("{compile} -o grown.o --stats figures.json"),
    );
    succeed(&folder, &format!("{compile} -o roomy.o --arena 1000000000"));
    let figures: serde_json::Value =
        serde_json::from_slice(&bytes(&folder, "figures.json")).unwrap();
    assert!(
        figures["arena_peak"].as_u64() > Some(8 << 20)
            && figures["code_bytes"].as_u64() > Some(4 << 20),
        "{figures}"
    );
    assert!(bytes(&folder, "grown.o") == bytes(&folder, "roomy.o"));
}

#[test]
fn a_long_chain_of_changes_to_a_long_aggregate_is_cheap_and_right() {
    const CHANGES: u32 = 50_000;
    let ty = "[1024 x i32]";
    let position = |change: u32| change * 7 % 300;
    let mut source =
        format!("define i32 @main() {{\n  %v0 = insertvalue {ty} zeroinitializer, i32 77, 1000\n");
    for change in 1..=CHANGES {
        source += &format!(
            "  %v{change} = insertvalue {ty} %v{}, i32 {change}, {}\n",
            change - 1,
            position(change)
        );
    }
    source += "  %wrong0 = add i32 0, 0\n";
    // Older values stay as they were.
    let probes = [
        (CHANGES, 1000),
        (CHANGES, 999),
        (CHANGES, 5),
        (1025, 275),
        (1026, 7),
        (3, 14),
        (3, 28),
        (30_000, 0),
    ];
    for (number, (version, at)) in probes.into_iter().enumerate() {
        let latest = (1..=version).rev().find(|&change| position(change) == at);
        let expected = latest.unwrap_or(if at == 1000 { 77 } else { 0 });
        source += &format!(
            "  %got{number} = extractvalue {ty} %v{version}, {at}\n  %off{number} = xor i32 %got{number}, {expected}\n  \
             %wrong{} = or i32 %wrong{number}, %off{number}\n",
            number + 1
        );
    }
    source += &format!(
        "  %status = call i32 @llvm.umin.i32(i32 %wrong{}, i32 1)\n  ret i32 %status\n}}",
        probes.len()
    );
    let uses = format!("  call void @f({ty} %v)\n").repeat(5000);
    let wasteful = format!("define void @f({ty} %v) {{\n{uses}  ret void\n}}");
    let folder = folder_with(&[("chain.ll", &source), ("wasteful.ll", &wasteful)]);
    succeed(&folder, &capped(128, "run chain.ll"));
    fail(&folder, "dagling compile wasteful.ll", "limit of 4,194,304");
}
