//! The example of the builder gives the right sum from both tiers, with no heap.

#[test]
fn the_loop_runs_and_nothing_is_allocated() {
    let output = std::process::Command::new(env!("CARGO_BIN_EXE_jit"))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(
        String::from_utf8(output.stdout)
            .unwrap()
            .matches("sum 30, 0 heap allocations")
            .count(),
        2
    );
}
