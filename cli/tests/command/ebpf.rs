//! `run` and `explain` take an eBPF object.

use super::{PRIMES, fail, folder_with, succeed};

const SOURCE: &str = "
static const int weights[] = {100, 10, 1};
long weigh(const char *digits, long count) {
  long sum = 0;
  for (long at = 0; at < count; at++) sum += weights[at] * (digits[at] - '0');
  return sum;
}
long spin(volatile char *byte) { while (*byte) {} return 0; }";

#[test]
#[ignore = "needs clang-22"]
fn an_object_runs_and_is_explained() {
    let files = [
        ("a.c", SOURCE),
        ("good", "472"),
        ("long", "4721"),
        ("primes.ll", PRIMES),
    ];
    let folder = &folder_with(&files);
    succeed(folder, "clang-22 --target=bpf -O2 -c a.c");
    for way in ["-O0", "-O2", "-O3", "--interpret"] {
        let run = |rest| format!("dagling run {way} --function {rest} a.o");
        assert_eq!(succeed(folder, &run("weigh --input good")), "472\n");
        fail(
            folder,
            &run("weigh --input long"),
            "a read is out of bounds",
        );
        fail(
            folder,
            &run("spin --input good --budget 9"),
            "the budget is spent",
        );
    }
    fail(folder, "dagling run a.o", "a.o defines `weigh`, `spin`");
    fail(folder, "dagling run a.o --input good", "takes no arguments");
    fail(
        folder,
        "dagling run --budget 9 primes.ll",
        "only for an eBPF object",
    );

    let line = "dagling explain -O3 -mtriple=thumbv7em-none-eabi --function weigh a.o";
    let text = succeed(folder, line);
    assert!(text.contains("weigh for thumb") && text.contains("Optimized IR"));
}
