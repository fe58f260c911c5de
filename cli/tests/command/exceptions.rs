//! Programs that throw.

use crate::{bytes, fail, folder_with, succeed};

const LANGUAGE: &str = include_str!("../../../host-tests/fixtures/exceptions/language.cpp");

#[test]
#[ignore = "needs clang-22 and libstdc++"]
fn run_unwinds_and_the_interpreter_refuses_to() {
    let folder = folder_with(&[("a.cpp", LANGUAGE)]);
    succeed(&folder, "clang-22 -w -std=c++14 -O1 -S -emit-llvm a.cpp");
    for level in ["-O0", "-O2"] {
        assert_eq!(
            succeed(&folder, &format!("dagling run {level} a.ll")),
            "passed\n"
        );
    }
    fail(
        &folder,
        "dagling run --interpret a.ll",
        "cannot run a call that unwinds",
    );
}

#[test]
#[ignore = "needs clang-22 and libstdc++"]
fn a_function_may_both_return_twice_and_catch() {
    let source = "#include <setjmp.h>
        extern \"C\" int printf(const char *, ...);
        [[gnu::noinline]] void raise(int number) { if (number) throw number; }
        int main() {
          jmp_buf place;
          volatile int turns = 0;
          try {
            if (setjmp(place) < 3) longjmp(place, turns = turns + 1);
            raise(turns);
          } catch (int number) { printf(\"%d\", number); }
        }";
    let folder = folder_with(&[("a.cpp", source)]);
    succeed(&folder, "clang-22 -O1 -S -emit-llvm a.cpp");
    for level in ["-O0", "-O2", "-O3"] {
        assert_eq!(succeed(&folder, &format!("dagling run {level} a.ll")), "3");
    }
}

#[test]
#[ignore = "needs clang-22 and libstdc++"]
fn run_reaches_the_thread_locals_of_a_library_on_each_thread() {
    // `std::call_once` passes its function in variables of the library.
    let source = "#include <cstdio>
        #include <mutex>
        #include <thread>
        thread_local int own = 5;
        void once(int step) {
          std::once_flag flag;
          for (int turn = 0; turn < 2; turn++) std::call_once(flag, [&] { printf(\"%d \", own += step); });
        }
        int main() { once(1); std::thread(once, 2).join(); once(3); }";
    let folder = folder_with(&[("a.cpp", source)]);
    succeed(&folder, "clang-22 -O1 -S -emit-llvm a.cpp");
    assert_eq!(succeed(&folder, "dagling run a.ll"), "6 7 9 ");
}

#[test]
fn a_flag_chooses_how_webassembly_catches() {
    let source = "target triple = \"wasm32\"
        declare i32 @__gxx_wasm_personality_v0(...)
        define void @f(ptr %g) personality ptr @__gxx_wasm_personality_v0 {
          invoke void %g() to label %done unwind label %pad
        pad:
          %token = cleanuppad within none []
          cleanupret from %token unwind to caller
        done:
          ret void
        }";
    let folder = folder_with(&[("a.ll", source)]);
    let forms = [
        ("-O2", "catch_all\n"),
        ("-wasm-use-legacy-eh", "catch_all\n"),
        ("-wasm-use-legacy-eh=false", "try_table"),
    ];
    for (flag, instruction) in forms {
        succeed(
            &folder,
            &format!("dagling compile {flag} -filetype=asm a.ll"),
        );
        let text = String::from_utf8(bytes(&folder, "a.s")).unwrap();
        assert!(
            text.contains(instruction) && text.contains("+exception-handling"),
            "{text}"
        );
    }
    fail(
        &folder_with(&[("a.ll", &source.replace("wasm32", "aarch64"))]),
        "dagling compile a.ll",
        "only on WebAssembly",
    );
}
