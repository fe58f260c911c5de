//! That each improvement of the feature `tuning` takes place. `tuned.c` among the host tests runs such code.

use crate::{folder_with, succeed};

/// The mnemonics of the code for `source`.
fn mnemonics(source: &str, triple: &str) -> Vec<String> {
    let folder = folder_with(&[("in.ll", source)]);
    let line = format!("dagling compile in.ll -O2 -filetype=asm -o - -mtriple={triple}");
    let text = succeed(&folder, &line);
    let code = text
        .lines()
        .filter_map(|line| line.strip_prefix('\t')?.split_whitespace().next());
    code.filter(|word| !word.starts_with('.'))
        .map(String::from)
        .collect()
}

fn count(code: &[String], start: &str) -> usize {
    code.iter().filter(|word| word.starts_with(start)).count()
}

const X86: &str = "x86_64-unknown-linux-gnu";
const AARCH64: &str = "aarch64-unknown-linux-gnu";

#[test]
fn an_early_return_comes_before_the_prologue_unless_size_matters_more() {
    let source = "declare i32 @slow(i32)
        define i32 @f(i32 %n) ATTRIBUTES {
        entry:
          %is_easy = icmp ult i32 %n, 2
          br i1 %is_easy, label %done, label %hard
        hard:
          %result = call i32 @slow(i32 %n)
          %sum = add i32 %result, %n
          br label %done
        done:
          %all = phi i32 [ %n, %entry ], [ %sum, %hard ]
          ret i32 %all
        }";
    let rows = [
        (X86, "ret", "push"),
        (AARCH64, "ret", "stp"),
        ("riscv32-unknown-none-elf", "jalr", "sw"),
        ("thumbv7m-none-eabi", "bx", "push"),
    ];
    for (triple, leaves, saves) in rows {
        for (attributes, is_early) in [
            ("", true),
            ("optsize", false),
            ("\"frame-pointer\"=\"all\"", false),
        ] {
            let code = mnemonics(&source.replace("ATTRIBUTES", attributes), triple);
            let first = code
                .iter()
                .find(|word| word.contains(leaves) || word.contains(saves));
            assert_eq!(
                first.unwrap().contains(leaves),
                is_early,
                "{attributes}: {code:?}"
            );
        }
    }
}

#[test]
fn a_short_comparison_is_no_call_unless_builtins_are_off() {
    let source = "declare i32 @memcmp(ptr, ptr, i64)
        define i32 @f(ptr %a, ptr %b) OWN {
          %order = call i32 @memcmp(ptr %a, ptr %b, i64 16) CALL
          ret i32 %order
        }";
    let rows = [
        ("", "", 0),
        ("\"no-builtins\"", "", 1),
        ("", "nobuiltin", 1),
        ("\"target-features\"=\"+strict-align\"", "", 1),
    ];
    for (own, call, calls) in rows {
        let code = mnemonics(&source.replace("OWN", own).replace("CALL", call), AARCH64);
        assert_eq!(count(&code, "bl"), calls, "{own} {call}: {code:?}");
    }
}

#[test]
fn paths_that_end_alike_share_a_call_unless_it_is_marked() {
    let source = "declare void @log(i32)
        declare void @stop(i32, i32)
        define void @f(i1 %which) {
          br i1 %which, label %one, label %other
        one:
          call void @log(i32 1)
          call void @stop(i32 7, i32 8) MARK
          ret void
        other:
          call void @log(i32 2)
          call void @stop(i32 7, i32 8) MARK
          ret void
        }";
    for (mark, calls) in [("", 2), ("nomerge", 4)] {
        let code = mnemonics(&source.replace("MARK", mark), X86);
        assert_eq!(count(&code, "call"), calls, "{code:?}");
    }
}

#[test]
fn no_jump_follows_a_call_that_never_returns() {
    let source = "declare void @fail() noreturn
        declare void @give_up() noreturn
        define void @f(i1 %which) {
          br i1 %which, label %one, label %other
        one:
          call void @fail()
          unreachable
        other:
          call void @give_up()
          unreachable
        }";
    let code = mnemonics(source, X86);
    assert_eq!(
        (count(&code, "call"), count(&code, "jmp")),
        (2, 0),
        "{code:?}"
    );
}

#[test]
fn bytes_in_order_are_one_load() {
    let source = "define i16 @f(ptr %p) {
          %q = getelementptr i8, ptr %p, i64 1
          %first = load MARK i8, ptr %p
          %second = load i8, ptr %q
          %low = zext i8 %first to i16
          %wide = zext i8 %second to i16
          %high = shl i16 %wide, 8
          %both = or i16 %low, %high
          ret i16 %both
        }";
    for (mark, loads) in [("", 1), ("volatile", 2)] {
        let code = mnemonics(&source.replace("MARK", mark), AARCH64);
        assert_eq!(count(&code, "ld"), loads, "{code:?}");
    }
}

#[test]
fn a_strided_loop_steps_a_pointer() {
    let source = "define i64 @f(ptr %rows) {
        entry:
          br label %loop
        loop:
          %i = phi i64 [ 0, %entry ], [ %next, %loop ]
          %sum = phi i64 [ 0, %entry ], [ %more, %loop ]
          %place = getelementptr inbounds [123 x i64], ptr %rows, i64 %i
          %item = load i64, ptr %place
          %more = xor i64 %sum, %item
          %next = add i64 %i, 1
          %is_done = icmp eq i64 %next, 50
          br i1 %is_done, label %done, label %loop
        done:
          ret i64 %more
        }";
    let code = mnemonics(source, X86);
    assert_eq!(
        (count(&code, "imul"), count(&code, "add")),
        (0, 1),
        "{code:?}"
    );
}

#[test]
fn each_handler_keeps_its_jump_and_the_state_stays_in_registers() {
    let handler = |name: &str, operation: &str| {
        format!(
            "{name}:
              %{name}.state = phi i64 [ 1, %entry ], [ %one.new, %one ], [ %other.new, %other ]
              %{name}.place = phi ptr [ %code, %entry ], [ %one.next, %one ], [ %other.next, %other ]
              %{name}.new = {operation} i64 %{name}.state, 3
              %{name}.next = getelementptr ptr, ptr %{name}.place, i64 1
              %{name}.target = load ptr, ptr %{name}.next
              indirectbr ptr %{name}.target, [ label %one, label %other, label %stop ]
            "
        )
    };
    let source = format!(
        "@handlers = constant [3 x ptr] [ ptr blockaddress(@f, %one), ptr blockaddress(@f, %other), ptr blockaddress(@f, %stop) ]
        define i64 @f(ptr %code) {{
        entry:
          %target = load ptr, ptr %code
          indirectbr ptr %target, [ label %one, label %other, label %stop ]
        {}{}stop:
          %result = phi i64 [ 1, %entry ], [ %one.new, %one ], [ %other.new, %other ]
          ret i64 %result
        }}",
        handler("one", "add"),
        handler("other", "shl")
    );
    let code = mnemonics(&source, AARCH64);
    assert_eq!((count(&code, "br"), count(&code, "st")), (3, 0), "{code:?}");
}

const THUMB: &str = "thumbv7m-none-eabi";
const RISCV: &str = "riscv32-unknown-none-elf";
const WASM: &str = "wasm32-unknown-unknown";

#[test]
fn spills_and_constants_are_read_from_memory() {
    let source = "declare void @clobber()
        define double @f(double %x, double %y) {
          call void @clobber()
          %product = fmul double %x, %y
          %sum = fadd double %product, 2.5
          ret double %sum
        }";
    // Two spills and one reload.
    let code = mnemonics(source, X86);
    assert_eq!(count(&code, "movsd"), 3, "{code:?}");
}

/// A function that first makes `count` products from `narrow` factors, and then adds them up.
fn sum_of_products(count: usize, narrow: &str, wide: &str, attributes: &str) -> String {
    let mut body = String::new();
    for index in 0..count {
        body += &format!(
            "%place{index} = getelementptr {narrow}, ptr %p, i32 {index}
            %narrow{index} = load {narrow}, ptr %place{index}
            %wide{index} = zext {narrow} %narrow{index} to {wide}\n"
        );
    }
    let pairs: Vec<_> = (0..count)
        .flat_map(|one| (0..=one).map(move |other| (one, other)))
        .collect();
    for (index, (one, other)) in pairs.iter().enumerate() {
        body += &format!("%product{index} = mul {wide} %wide{one}, %wide{other}\n");
    }
    for index in 0..pairs.len() {
        body += &format!(
            "%sum{} = add {wide} %sum{index}, %product{index}\n",
            index + 1
        );
    }
    format!(
        "define {wide} @f({wide} %sum0, ptr %p) {attributes} {{\n{body}ret {wide} %sum{}\n}}",
        pairs.len()
    )
}

#[test]
fn a_widening_product_is_made_where_it_is_added() {
    let code = mnemonics(&sum_of_products(6, "i32", "i64", ""), THUMB);
    assert_eq!(
        (count(&code, "umlal"), count(&code, "str")),
        (21, 0),
        "{code:?}"
    );
}

#[test]
fn webassembly_calls_for_wide_products_if_they_are_many() {
    for (factors, attributes, calls) in [(2, "", 0), (2, "optsize", 3), (4, "", 5)] {
        let code = mnemonics(&sum_of_products(factors, "i64", "i128", attributes), WASM);
        assert_eq!(count(&code, "call"), calls, "{code:?}");
    }
}

#[test]
fn an_unaligned_copy_does_not_join_its_bytes() {
    let source = "define void @f(ptr %to, ptr %from) {
          %word = load i64, ptr %from, align 1
          store i64 %word, ptr %to, align 1
          ret void
        }";
    let code = mnemonics(source, RISCV);
    assert!(!code.iter().any(|word| word.ends_with("or")), "{code:?}");
}

#[test]
fn the_fields_of_a_global_share_its_address_across_calls() {
    let source = "@state = internal global [4 x i64] zeroinitializer
        declare void @step()
        define void @f(i64 %n) {
          store i64 %n, ptr getelementptr (i8, ptr @state, i64 8)
          call void @step()
          store i64 %n, ptr getelementptr (i8, ptr @state, i64 24)
          ret void
        }";
    let code = mnemonics(source, AARCH64);
    assert_eq!(count(&code, "adrp"), 1, "{code:?}");
}

#[test]
fn early_returns_of_one_value_share_their_code() {
    let source = "declare i32 @slow(ptr)
        define i32 @f(ptr %p) {
        entry:
          %is_null = icmp eq ptr %p, null
          br i1 %is_null, label %done, label %second
        second:
          %q = load ptr, ptr %p
          %is_empty = icmp eq ptr %q, null
          br i1 %is_empty, label %done, label %hard
        hard:
          %result = call i32 @slow(ptr %q)
          br label %done
        done:
          %all = phi i32 [ -2, %entry ], [ -2, %second ], [ %result, %hard ]
          ret i32 %all
        }";
    let code = mnemonics(source, AARCH64);
    assert_eq!(count(&code, "ret"), 2, "{code:?}");
}

#[test]
fn nothing_comes_between_a_comparison_and_its_branch() {
    let source = "define i32 @f(ptr %p, i32 %n) optsize {
        entry:
          %is_small = icmp ult i32 %n, 9
          %frozen = freeze i1 %is_small
          br i1 %frozen, label %done, label %other
        other:
          %loaded = load i32, ptr %p
          br label %done
        done:
          %all = phi i32 [ 0, %entry ], [ %loaded, %other ]
          ret i32 %all
        }";
    let code = mnemonics(source, X86);
    assert_eq!(code[..3], ["xorl", "cmpl", "jb"]);
}

#[test]
fn a_leaf_returns_where_it_would_jump_to_its_return() {
    let source = "define void @f(ptr %p, i32 %n) {
        entry:
          %is_small = icmp ult i32 %n, 9
          br i1 %is_small, label %one, label %other
        one:
          store i8 1, ptr %p
          br label %done
        other:
          store i32 %n, ptr %p
          br label %done
        done:
          ret void
        }";
    let code = mnemonics(source, X86);
    assert_eq!(
        (count(&code, "ret"), count(&code, "jmp")),
        (2, 0),
        "{code:?}"
    );
}

#[test]
fn a_vector_is_extended_again_in_a_later_dag() {
    let padding = "store volatile i8 0, ptr %p\n".repeat(70);
    let source = format!(
        "define <16 x i8> @f(<16 x i8> %a, <16 x i8> %b, ptr %p) {{
          %wide = zext <16 x i8> %a to <16 x i32>
          {padding}
          %other = zext <16 x i8> %b to <16 x i32>
          %sum = add <16 x i32> %wide, %other
          %capped = call <16 x i32> @llvm.umin.v16i32(<16 x i32> %sum, <16 x i32> splat (i32 255))
          %result = trunc <16 x i32> %capped to <16 x i8>
          ret <16 x i8> %result
        }}"
    );
    let code = mnemonics(&source, AARCH64);
    assert_eq!(count(&code, "uqadd"), 1, "{code:?}");
}

#[test]
fn many_phis_with_many_edges_keep_their_locals_on_webassembly() {
    let (values, exits) = (0..24, 0..30);
    let mut body = String::from("entry:\n");
    for value in values.clone() {
        body += &format!("%v{value} = load volatile i32, ptr %p\n");
    }
    body += "br label %b0\n";
    for exit in exits.clone() {
        body += &format!(
            "b{exit}:\n%c{exit} = load volatile i1, ptr %p\nbr i1 %c{exit}, label %done, label %b{}\n",
            exit + 1
        );
    }
    body += &format!("b{}:\nbr label %done\ndone:\n", exits.end);
    for value in values.clone() {
        let inputs: String = exits
            .clone()
            .map(|exit| format!("[ %v{value}, %b{exit} ], "))
            .collect();
        body += &format!("%w{value} = phi i32 {inputs}[ {value}, %b{} ]\n", exits.end);
    }
    for value in values.clone() {
        body += &format!("store volatile i32 %w{value}, ptr %p\n");
    }
    let code = mnemonics(
        &format!("define void @f(ptr %p) {{\n{body}ret void\n}}"),
        WASM,
    );
    assert_eq!(count(&code, "local.set"), 2 * values.len(), "{code:?}");
}
