//! What an engine and the tool conventions demand beyond the right results: the order of traps, the
//! red zone, and the number of locals.

use dagling_host_tests::compare::Way;
use dagling_host_tests::wasm;
use wasmparser::{Operator, Parser, Payload};

use crate::engine;

fn modules(source: &str, features: &str) -> [anyhow::Result<Vec<u8>>; 2] {
    [Way::FAST, Way::OPTIMIZED]
        .map(|way| wasm::complete_module(source, &wasm::settings(way, "mvp", features)))
}

fn stack_pointer_writes(module: &[u8]) -> usize {
    let mut writes = 0;
    for payload in Parser::new(0).parse_all(module) {
        if let Payload::CodeSectionEntry(body) = payload.unwrap() {
            let operators = body.get_operators_reader().unwrap().into_iter();
            writes += operators
                .filter(|each| matches!(each, Ok(Operator::GlobalSet { .. })))
                .count();
        }
    }
    writes
}

#[test]
fn nothing_traps_before_an_earlier_call_has_returned() {
    let divisions = ["udiv", "sdiv", "urem", "srem"]
        .into_iter()
        .flat_map(|name| {
            ["i8", "i32", "i64"].map(|ty| {
                (
                    ty,
                    format!("%z = trunc i128 %zero to {ty}\n %q = {name} {ty} 7, %z"),
                )
            })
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
    for (bytes, alignment, moves) in [
        (128, 16, false),
        (129, 16, true),
        (100_000, 1, true),
        (16, 256, true),
    ] {
        let source = format!(
            "define void @f(i32 %i) {{\n %a = alloca [{bytes} x i8], align {alignment}\n \
             %p = getelementptr i8, ptr %a, i32 %i\n store volatile i8 1, ptr %p\n ret void\n}}"
        );
        for module in modules(&source, "") {
            assert_eq!(
                stack_pointer_writes(&module.unwrap()),
                if moves { 2 } else { 0 },
                "{source}"
            );
        }
    }
}

/// Loads `count` values of `ty`, and then stores each. So all of them are live at once.
fn wave(name: &str, ty: &str, place: &str, count: u32) -> String {
    let loads =
        (0..count).map(|number| format!(" %{name}{number} = load volatile {ty}, {place}\n"));
    loads
        .chain((0..count).map(|number| format!(" store volatile {ty} %{name}{number}, {place}\n")))
        .collect()
}

#[test]
fn locals_are_used_again_before_any_value_is_spilled() {
    let waves: String = (0..60)
        .map(|number| wave(&format!("wave{number}."), "i32", "ptr %p", 1000))
        .collect();
    for module in modules(
        &format!("define void @f(ptr %p) {{\n{waves} ret void\n}}"),
        "",
    ) {
        assert_eq!(stack_pointer_writes(&module.unwrap()), 0);
    }
}

#[test]
fn values_past_the_engines_limit_on_locals_live_in_the_frame() {
    let types = ["i32", "i64", "float", "double", "<2 x i64>"];
    let mut source = "@cell = global <2 x i64> splat (i64 4638707617191610352)\n\
        define i64 @next() noinline {\n %frame = alloca [64 x i64]\n \
        call void @llvm.memset(ptr %frame, i8 -1, i32 512, i1 true)\n %old = load i64, ptr @cell\n \
        %new = add i64 %old, 3\n store i64 %new, ptr @cell\n ret i64 %new\n}\n\
        define i32 @main() {\nentry:\n %slot = alloca i64\n store volatile i64 5, ptr %slot\n"
        .to_owned();
    let crowd = wave("crowd", "i32", "ptr null", 52_000);
    let (loads, stores) = crowd.split_at(crowd.find(" store").unwrap());
    source += loads;
    // Each of these is defined in the midst of that crowd, used twice, and swapped with its twin
    // around a loop.
    for (number, ty) in types.iter().enumerate() {
        source += &format!(
            " call i64 @next()\n %a{number} = load {ty}, ptr @cell\n store volatile {ty} %a{number}, ptr null\n \
             call i64 @next()\n %b{number} = load {ty}, ptr @cell\n"
        );
    }
    source += " br label %loop\nloop:\n %again = phi i1 [true, %entry], [false, %loop]\n";
    for (n, ty) in types.iter().enumerate() {
        source += &format!(
            " %x{n} = phi {ty} [%a{n}, %entry], [%y{n}, %loop]\n %y{n} = phi {ty} [%b{n}, %entry], [%x{n}, %loop]\n"
        );
    }
    source += " call i64 @next()\n br i1 %again, label %loop, label %end\nend:\n";
    let mut expected = String::new();
    for (number, ty) in (0..).zip(types) {
        for (name, calls) in [("x", 2 * number + 2), ("y", 2 * number + 1)] {
            source += &format!(
                " store volatile {ty} %{name}{number}, ptr null\n %low.{name}{number} = load volatile i32, ptr null\n \
                 call void @show32(i32 %low.{name}{number})\n"
            );
            expected += &format!("{}\n", (4_638_707_617_191_610_352u64 + 3 * calls) as i32);
        }
    }
    source += &format!(
        "{stores} %kept = load volatile i64, ptr %slot\n call void @show(i64 %kept)\n ret i32 0\n}}\n"
    );
    source += include_str!("../../fixtures/programs/support.inc");
    // Making a module validates it, and the validator has the engines' limit.
    for module in modules(&source, "+simd128,+bulk-memory") {
        assert_eq!(
            engine::run(&module.unwrap()).unwrap(),
            expected.clone() + "5\n"
        );
    }
}

#[test]
fn too_many_references_are_refused() {
    let references = wave("r", "ptr addrspace(10)", "ptr addrspace(1) @g", 50_100);
    let source = format!(
        "@g = addrspace(1) global ptr addrspace(10) undef\ndefine void @f() {{\n{references} ret void\n}}"
    );
    for module in modules(&source, "+reference-types") {
        assert!(format!("{:#}", module.unwrap_err()).contains("limit of 50,000 locals"));
    }
}

/// Overflows its array by `%beyond` bytes, with a word that the caller chooses in the place of the
/// guard.
const PROTECTED: &str = "define i32 @f(i32 %beyond, i32 %word) sspstrong {
      %array = alloca [16 x i8], align 4
      %last = getelementptr i8, ptr %array, i32 12
      %place = getelementptr i8, ptr %last, i32 %beyond
      store volatile i32 %word, ptr %place
      ret i32 4
    }";

#[test]
fn a_complete_module_brings_its_own_guard_and_handler() {
    for module in modules(PROTECTED, "") {
        let (mut store, instance) = engine::instantiate(&module.unwrap()).unwrap();
        let protected = instance
            .get_typed_func::<(i32, i32), i32>(&store, "f")
            .unwrap();
        assert_eq!(protected.call(&mut store, (0, 0)).unwrap(), 4);
        assert!(protected.call(&mut store, (4, 0)).is_err());

        let guard = instance
            .get_global(&store, "__stack_chk_guard")
            .unwrap()
            .get(&store)
            .i32()
            .unwrap();
        let memory = instance.get_memory(&store, "memory").unwrap();
        memory
            .write(&mut store, guard as usize, &77i32.to_le_bytes())
            .unwrap();
        assert_eq!(protected.call(&mut store, (4, 77)).unwrap(), 4);
    }
}

#[test]
fn a_complete_module_keeps_the_guard_and_handler_of_its_text() {
    let source = format!(
        "{PROTECTED}\n@__stack_chk_guard = global i32 55\n@failures = global i32 0
        define void @__stack_chk_fail() {{\n store volatile i32 1, ptr @failures\n ret void\n}}
        define i32 @count() {{\n %count = load i32, ptr @failures\n ret i32 %count\n}}"
    );
    for module in modules(&source, "") {
        let (mut store, instance) = engine::instantiate(&module.unwrap()).unwrap();
        let protected = instance
            .get_typed_func::<(i32, i32), i32>(&store, "f")
            .unwrap();
        assert_eq!(protected.call(&mut store, (4, 55)).unwrap(), 4);
        assert!(protected.call(&mut store, (4, 0)).is_err());
        assert_eq!(
            instance
                .get_typed_func::<(), i32>(&store, "count")
                .unwrap()
                .call(&mut store, ())
                .unwrap(),
            1
        );
    }
}

#[test]
fn a_reference_passes_through_empty_assembly() {
    let source = r#"declare ptr addrspace(10) @wrap(i32) "wasm-import-module"="host"
        declare i32 @unwrap(ptr addrspace(10)) "wasm-import-module"="host"
        define i32 @f(i32 %number) {
          %wrapped = call ptr addrspace(10) @wrap(i32 %number)
          call void asm sideeffect "", "r"(ptr addrspace(10) %wrapped)
          %hidden = call ptr addrspace(10) asm "", "=r,0"(ptr addrspace(10) %wrapped)
          %unwrapped = call i32 @unwrap(ptr addrspace(10) %hidden)
          ret i32 %unwrapped
        }"#;
    for module in modules(source, "+reference-types") {
        let (mut store, instance) = engine::instantiate(&module.unwrap()).unwrap();
        assert_eq!(
            instance
                .get_typed_func::<i32, i32>(&store, "f")
                .unwrap()
                .call(&mut store, 42)
                .unwrap(),
            42
        );
    }
}
