//! What an engine and the tool conventions demand beyond the right results: the order of traps, the red zone, and the
//! number of locals.

use dagling_host_tests::compare::Way;
use dagling_host_tests::wasm;
use wasmparser::{Operator, Parser, Payload};

use crate::engine;

fn modules(source: &str, features: &str) -> [anyhow::Result<Vec<u8>>; 2] {
    [Way::FAST, Way::OPTIMIZED].map(|way| wasm::complete_module(source, &wasm::settings(way, "mvp", features)))
}

#[test]
fn nothing_traps_before_an_earlier_call_has_returned() {
    let divisions = ["udiv", "sdiv", "urem", "srem"].into_iter().flat_map(|name| {
        ["i8", "i32", "i64"].map(|ty| (ty, format!("%z = trunc i128 %zero to {ty}\n %q = {name} {ty} 7, %z")))
    });
    let load = ("i32", "%z = trunc i128 %zero to i32\n %p = getelementptr i8, ptr inttoptr (i32 -8 to ptr), i32 %z\n %q = load i32, ptr %p".to_owned());
    for (ty, trapping) in divisions.chain([load]) {
        // In one of the two orders, the operand stack would like the call to come second.
        for operands in ["%q, %c", "%c, %q"] {
            let source = format!(
                "define {ty} @stop() noinline {{\n call void @llvm.trap()\n unreachable\n}}\n\
                 define {ty} @f(i128 %zero) noinline {{\n %c = call {ty} @stop()\n {trapping}\n \
                 %r = sub {ty} {operands}\n ret {ty} %r\n}}\n\
                 define i32 @main(i32, ptr) {{\n call {ty} @f(i128 0)\n ret i32 0\n}}"
            );
            for module in modules(&source, "") {
                let trap = engine::run(&module.unwrap()).unwrap_err().to_string();
                assert!(trap.contains("unreachable"), "{source}\n{trap}");
            }
        }
    }
}

#[test]
fn a_leaf_uses_only_the_red_zone_without_moving_the_stack_pointer() {
    for (bytes, alignment, moves) in [(128, 16, false), (129, 16, true), (100_000, 1, true), (16, 256, true)] {
        let source = format!(
            "define void @f(i32 %i) {{\n %a = alloca [{bytes} x i8], align {alignment}\n \
             %p = getelementptr i8, ptr %a, i32 %i\n store volatile i8 1, ptr %p\n ret void\n}}"
        );
        for module in modules(&source, "") {
            let mut writes = 0;
            for payload in Parser::new(0).parse_all(&module.unwrap()) {
                if let Payload::CodeSectionEntry(body) = payload.unwrap() {
                    let operators = body.get_operators_reader().unwrap().into_iter();
                    writes += operators.filter(|each| matches!(each, Ok(Operator::GlobalSet { .. }))).count();
                }
            }
            assert_eq!(writes, if moves { 2 } else { 0 }, "{source}");
        }
    }
}

/// A function in which `live` values are live at once, `waves` times over.
fn in_waves(waves: u32, live: u32) -> String {
    let mut source = "define void @f(ptr %p) {\n".to_owned();
    for values in (0..waves).map(|wave| wave * live..(wave + 1) * live) {
        source.extend(values.clone().map(|number| format!(" %v{number} = load volatile i32, ptr %p\n")));
        source.extend(values.map(|number| format!(" store volatile i32 %v{number}, ptr %p\n")));
    }
    source + " ret void\n}"
}

#[test]
fn a_function_has_no_more_locals_than_engines_take() {
    // Making a module validates it, and the validator has the engines' limit.
    for module in modules(&in_waves(60, 1000), "") {
        module.unwrap();
    }
    for module in modules(&in_waves(1, 50_100), "") {
        assert!(format!("{:#}", module.unwrap_err()).contains("limit of 50,000 locals"));
    }
}
