//! What the baseline tier decides without looking ahead: which values stay on the operand stack,
//! which share a local, and how large the frame is.

use dagling_host_tests::compare::Way;
use dagling_host_tests::wasm;
use wasmparser::{Parser, Payload};

use crate::engine;

fn module(source: &str, features: &str) -> Vec<u8> {
    wasm::complete_module(source, &wasm::settings(Way::FAST, "mvp", features)).unwrap()
}

/// The locals that all bodies declare.
fn local_count(module: &[u8]) -> u32 {
    let mut count = 0;
    for payload in Parser::new(0).parse_all(module) {
        if let Payload::CodeSectionEntry(body) = payload.unwrap() {
            let runs = body.get_locals_reader().unwrap().into_iter();
            count += runs.map(|run| run.unwrap().0).sum::<u32>();
        }
    }
    count
}

fn call(module: &[u8], arguments: (i32, i32)) -> i32 {
    let (mut store, instance) = engine::instantiate(module).unwrap();
    let function = instance.get_typed_func(&store, "f").unwrap();
    function.call(&mut store, arguments).unwrap()
}

#[test]
fn an_expression_needs_no_local() {
    let source = "@cell = global i32 7
        define i32 @f(i32 %x, i32 %y) {
          %a = load i32, ptr @cell
          %b = sub i32 %x, %a
          %c = mul i32 %y, 3
          %d = sub i32 %b, %c
          %e = sub i32 1000, %d
          store i32 %e, ptr @cell
          %r = load volatile i32, ptr @cell
          ret i32 %r
        }";
    let module = module(source, "");
    assert_eq!(local_count(&module), 0);
    assert_eq!(call(&module, (50, 4)), 1000 - (50 - 7 - 12));
}

#[test]
fn a_counter_keeps_the_local_of_its_first_value() {
    let source = "define i32 @f(i32 %first, i32 %end) {
        entry:
          br label %loop
        loop:
          %i = phi i32 [%first, %entry], [%next, %loop]
          %next = add i32 %i, 3
          %again = icmp ult i32 %next, %end
          br i1 %again, label %loop, label %done
        done:
          ret i32 %next
        }";
    let module = module(source, "");
    assert_eq!(local_count(&module), 0);
    assert_eq!(call(&module, (1, 20)), 22);
}

/// `%late` belongs under `%early`, but is made after that one's code has started.
#[test]
fn no_local_is_read_before_it_is_written() {
    let source = "define i32 @f(i32 %x, i32 %y) {
          %product = mul i32 %x, %y
          %late = add i32 %x, 5
          %early = sub i32 %product, %late
          %r = sub i32 %late, %early
          ret i32 %r
        }";
    assert_eq!(call(&module(source, ""), (3, 10)), 8 - (30 - 8));
}

/// Only the DAG knows that a lane with a variable index goes through the frame. By then the first
/// return is written.
#[test]
fn a_frame_that_turns_up_late_is_undone_by_every_return() {
    let source = "define i32 @lane(i32 %index, i32 %x) noinline {
        entry:
          %is_early = icmp eq i32 %x, 0
          br i1 %is_early, label %early, label %late
        early:
          ret i32 -1
        late:
          %lanes = insertelement <64 x i32> splat (i32 9), i32 %x, i32 40
          %lane = extractelement <64 x i32> %lanes, i32 %index
          ret i32 %lane
        }
        define i32 @f(i32 %index, i32 %x) {
          %before = call ptr @llvm.stacksave()
          %lane = call i32 @lane(i32 %index, i32 %x)
          %after = call ptr @llvm.stacksave()
          %is_level = icmp eq ptr %before, %after
          %r = select i1 %is_level, i32 %lane, i32 -2
          ret i32 %r
        }";
    let module = module(source, "+simd128");
    for (arguments, expected) in [((40, 0), -1), ((40, 6), 6), ((3, 6), 9)] {
        assert_eq!(call(&module, arguments), expected);
    }
}

/// The wide parameter sends all of them through the DAG, and the products need locals before the
/// list starts.
#[test]
fn the_address_of_further_arguments_keeps_its_local() {
    let source = "declare void @llvm.va_start(ptr)
        define internal i32 @sum(i128 %wide, i32 %x, ...) {
          %list = alloca ptr
          %a = mul i32 %x, 3
          %b = mul i32 %x, 5
          %c = mul i32 %x, 7
          %ab = mul i32 %a, %b
          %bc = mul i32 %b, %c
          %ca = mul i32 %c, %a
          call void @llvm.va_start(ptr %list)
          %further = va_arg ptr %list, i32
          %low = trunc i128 %wide to i32
          %s1 = add i32 %ab, %bc
          %s2 = add i32 %s1, %ca
          %s3 = add i32 %s2, %low
          %s4 = add i32 %s3, %x
          %s5 = add i32 %s4, %further
          ret i32 %s5
        }
        define i32 @f(i32 %x, i32 %y) {
          %sum = call i32 (i128, i32, ...) @sum(i128 1, i32 %x, i32 %y)
          ret i32 %sum
        }";
    assert_eq!(call(&module(source, ""), (2, 1000)), 71 * 4 + 1 + 2 + 1000);
}
