//! `dagling run --interpret`.

use std::path::Path;

use crate::{CALLER, LIBRARY, PRIMES, fail, folder_with, run, succeed};

#[test]
fn written_programs_print_what_compiled_ones_do() {
    let programs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../host-tests/fixtures/programs");
    let read = |name: &str| std::fs::read_to_string(programs.join(name)).unwrap();
    for name in [
        "aggregates",
        "arguments",
        "constants",
        "control",
        "intrinsics",
    ] {
        let folder = folder_with(&[(
            "p.ll",
            &(read(&format!("{name}.ll")) + &read("support.inc")),
        )]);
        assert_eq!(
            succeed(&folder, "dagling run --interpret p.ll"),
            read(&format!("{name}.out")),
            "{name}"
        );
    }
    let folder = folder_with(&[
        ("primes.ll", PRIMES),
        (
            "count.ll",
            "define i32 @main(i32 %argc) {\n  call void @llvm.x86.sse2.pause()\n  ret i32 %argc\n}",
        ),
    ]);
    assert_eq!(
        succeed(&folder, "dagling run --interpret primes.ll 12"),
        "2 3 5 7 11 \n"
    );
    assert_eq!(
        run(&folder, "dagling run --interpret count.ll a b")
            .status
            .code(),
        Some(3)
    );
}

/// Counts down in two structs that change places, far past the limit on calls.
const TAIL_CALLS: &str = "
    define i64 @even(ptr byval(i64) %n, ptr byval(i64) %sum) {
      %left = load i64, ptr %n\n %total = load i64, ptr %sum
      %done = icmp eq i64 %left, 0\n br i1 %done, label %end, label %more
    end: ret i64 %total
    more: %less = sub i64 %left, 1\n %next = add i64 %total, 3\n store i64 %less, ptr %sum\n store i64 %next, ptr %n
      %r = musttail call i64 @even(ptr byval(i64) %sum, ptr byval(i64) %n)\n ret i64 %r
    }
    declare i64 @labs(i64)
    define i64 @size(i64 %x) {\n %r = musttail call i64 @labs(i64 %x)\n ret i64 %r\n}
    @n = global i64 150000\n@sum = global i64 -450042
    define i32 @main() {
      %r = call i64 @even(ptr byval(i64) @n, ptr byval(i64) @sum)\n %s = call i64 @size(i64 %r)
      %t = trunc i64 %s to i32\n ret i32 %t
    }";

#[test]
fn required_tail_calls_take_no_stack() {
    let folder = folder_with(&[
        ("tail.ll", TAIL_CALLS),
        ("deep.ll", &TAIL_CALLS.replace("musttail ", "")),
    ]);
    assert_eq!(
        run(&folder, "dagling run --interpret tail.ll")
            .status
            .code(),
        Some(42)
    );
    fail(
        &folder,
        "dagling run --interpret deep.ll",
        "limit of 100,000",
    );
}

#[test]
fn refusals_name_their_cause() {
    let rows = [
        (
            "call i32 @_setjmp(ptr null)",
            "declare i32 @_setjmp(ptr)",
            "cannot call `_setjmp`",
        ),
        (
            "call i32 @pthread_create(ptr null)",
            "declare i32 @pthread_create(ptr)",
            "cannot call `pthread_create`",
        ),
        (
            "call void @absent()",
            "declare void @absent()",
            "`absent` is defined neither",
        ),
        (
            "load volatile i32, ptr @x",
            "@x = thread_local global i32 0",
            "thread-local",
        ),
        ("call i64 @llvm.readcyclecounter()", "", "only a target"),
        ("store volatile i32 0, ptr null", "", "null pointer"),
        (
            "%n = load i32, ptr @x\n sdiv i32 1, %n",
            "@x = global i32 0",
            "division by zero",
        ),
        (
            "%p = alloca [70000000 x i8]\n store volatile i8 0, ptr %p",
            "",
            "limit of 64 MiB",
        ),
    ];
    for (statements, globals, cause) in rows {
        let folder = folder_with(&[(
            "f.ll",
            &format!("define i32 @main() {{\n {statements}\n ret i32 0\n}}\n{globals}"),
        )]);
        fail(&folder, "dagling run --interpret f.ll", cause);
    }
}

const CALLBACKS: &str = r#"
    #include <complex.h>
    #include <math.h>
    #include <signal.h>
    #include <stdlib.h>
    static void say(const char *format, ...) { va_list list, copy; va_start(list, format); va_copy(copy, list); vprintf(format, copy); }
    static int order(const void *a, const void *b) { return *(int *)a - *(int *)b; }
    static void last(void) { puts("end"); }
    static void caught(int number) { printf("%d ", number == SIGUSR1); }
    __attribute__((destructor)) static void more(void) {
        int numbers[] = { 3, 1, 2 };
        volatile long double x = 2;
        qsort(numbers, 3, sizeof(int), order);
        signal(SIGUSR1, caught);
        raise(SIGUSR1);
        say("%d%d%d %.3Lf %.1f %ld %s ", numbers[0], numbers[1], numbers[2], sqrtl(x), cimag(csqrt(-2 * (double)x)), ldiv(17, numbers[2]).rem, "x");
        atexit(last);
    }
"#;

#[test]
#[ignore = "needs clang-22"]
fn c_and_its_library_call_each_other() {
    let definitions = LIBRARY
        .replace("_Thread_local ", "")
        .replace("return 1;", "return 2;");
    let main = &CALLER[CALLER.find("int main").unwrap()..].replace("__start_own[0]", "kept");
    let folder = folder_with(&[("all.c", &format!("{definitions}{main}{CALLBACKS}"))]);
    for level in ["-O0", "-O2"] {
        succeed(&folder, &format!("clang-22 {level} -S -emit-llvm all.c"));
        let expected = "2.5 -1.5 b 1099511627778 42 6 5 two 49.5\n1 123 1.414 2.0 2 x end\n";
        assert_eq!(
            succeed(&folder, "dagling run --interpret all.ll"),
            expected,
            "{level}"
        );
    }
}
