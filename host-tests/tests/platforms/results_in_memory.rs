//! Results beyond those of C lie in registers or in memory just as clang's code expects, in both
//! directions.

use anyhow::Context;
use dagling_host_tests::compare::Way;

use crate::on_each_platform;

/// Each is a type, a semicolon, and a value.
const RESULTS: &[&str] = &[
    "{ i8, i8, i8, i8 }; { i8 1, i8 2, i8 3, i8 4 }",
    "[11 x i16]; [i16 1, i16 2, i16 3, i16 4, i16 5, i16 6, i16 7, i16 8, i16 9, i16 10, i16 11]",
    "<{ i8, i32, i8, i64, i8, [6 x i8] }>; <{ i8 1, i32 -2, i8 3, i64 -4, i8 5, [6 x i8] c\"packed\" }>",
    "{ i8, { i8, i32 }, { i16, i8 }, i8, [5 x i8] }; { i8 1, { i8, i32 } { i8 2, i32 3 }, { i16, i8 } { i16 4, i8 5 }, \
        i8 6, [5 x i8] c\"inner\" }",
    "{ i1, i24, half, i128, i48, float, double, ptr, [7 x i8] }; { i1 true, i24 -2, half 3.0, i128 -4, i48 -5, \
        float 6.0, double 7.0, ptr inttoptr (i32 8 to ptr), [7 x i8] c\"scalars\" }",
    "{ i8, <3 x i8>, <2 x i16>, <4 x float>, <8 x i32>, [9 x i8] }; { i8 1, <3 x i8> <i8 2, i8 3, i8 4>, \
        <2 x i16> <i16 5, i16 6>, <4 x float> splat (float 7.0), <8 x i32> splat (i32 8), [9 x i8] c\"vectors..\" }",
    "{ [7 x i64], [7 x double] }; { [7 x i64] [i64 1, i64 2, i64 3, i64 4, i64 5, i64 6, i64 7], [7 x double] \
        [double 1.0, double 2.0, double 3.0, double 4.0, double 5.0, double 6.0, double 7.0] }",
    "i600; -81985529216486895123456789012345678901234567890",
    // On x86-64 each kind of float runs out of vector registers at another point, and some go on to
    // the x87 stack.
    "[3 x double]; [double 1.0, double 2.0, double 3.0]",
    "{ float, double, float, double }; { float 1.0, double 2.0, float 3.0, double 4.0 }",
    "[5 x float]; [float 1.0, float 2.0, float 3.0, float 4.0, float 5.0]",
    "{ [3 x <4 x i32>], double, <4 x i32> }; { [3 x <4 x i32>] [<4 x i32> splat (i32 1), <4 x i32> splat (i32 2), \
        <4 x i32> splat (i32 3)], double 4.0, <4 x i32> splat (i32 5) }",
    "[3 x half]; [half 1.0, half 2.0, half 3.0]",
    "[4 x half]; [half 1.0, half 2.0, half 3.0, half 4.0]",
    "[3 x fp128]; [fp128 0xL00000000000000014000000000000000, fp128 0xL00000000000000024000000000000000, \
        fp128 0xL00000000000000034000000000000000]",
];

/// A module whose functions return the results, and one whose `run` exits with the number of a
/// wrong one.
fn modules() -> [String; 2] {
    let mut callees = String::new();
    let mut declarations = String::new();
    let mut main = String::new();
    let cases = RESULTS
        .iter()
        .flat_map(|result| ["ccc", "fastcc"].map(|convention| (result, convention)));
    for (number, (result, convention)) in (1..).zip(cases) {
        let (ty, value) = result.split_once(';').unwrap();
        callees += &format!("define {convention} {ty} @make{number}() {{\n ret {ty} {value}\n}}\n");
        declarations += &format!(
            "declare {convention} {ty} @make{number}()
            @got{number} = global [256 x i8] zeroinitializer, align 32
            @wanted{number} = global [256 x i8] zeroinitializer, align 32\n"
        );
        main += &format!(
            "%result{number} = call {convention} {ty} @make{number}()
            store {ty} %result{number}, ptr @got{number}, align 1
            store {ty} {value}, ptr @wanted{number}, align 1
            call void @compare(ptr @got{number}, ptr @wanted{number}, i32 {number})\n"
        );
    }
    let caller = format!(
        "{declarations}declare void @compare(ptr, ptr, i32)\ndefine void @run() {{\n{main}ret void\n}}"
    );
    [callees, caller]
}

const COMPARE: &str = r#"#include "check.h"
void compare(void *got, void *wanted, int number) { if (memcmp(got, wanted, 256)) exit(number); }
void run(void);
int main(void) { run(); }
"#;

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn aggregates_come_back_in_their_own_layout() {
    let [callees, caller] = modules();
    on_each_platform(&[], |tools| {
        let compare = tools.clang_object(COMPARE, "c", "")?;
        [
            (&callees, &caller, "the callees"),
            (&caller, &callees, "the caller"),
        ]
        .into_iter()
        .try_for_each(|(ours, theirs, role)| {
            let others = [tools.clang_object(theirs, "ll", "")?, compare.clone()];
            tools.check(ours, &others, &Way::TIERS, "").context(role)
        })
    });
}
