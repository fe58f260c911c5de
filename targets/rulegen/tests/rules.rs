use dagling_rulegen::generate;

const PRELUDE: &str = "types legal = i32 i64 f64 v4i32
types word = i64
predicates Const = small large
inst op def = plain()
";

fn compile(rules: &str) -> Result<String, String> {
    generate(&[("prelude", PRELUDE), ("test", rules)]).map_err(|error| error.to_string())
}

/// The source lines of the rules in the table, in order.
fn order(rules: &str) -> Vec<String> {
    let generated = compile(rules).unwrap();
    lines_in(generated.split_once("pub mod templates").unwrap().0)
}

fn lines_in(table: &str) -> Vec<String> {
    table
        .split("/* test:")
        .skip(1)
        .map(|rest| rest.split(' ').next().unwrap().into())
        .collect()
}

#[test]
fn larger_patterns_go_first_with_their_commuted_forms() {
    let rules = "rule (Add a b) => op a b\nrule (Add a (Mul b c)) => op a b c\nrule (Add a k?large) => op a k\nrule (Add a k?small) => op a k";
    assert_eq!(order(rules), ["4", "3", "2", "2", "1"]);
    // The templates keep that order, without the rule that folds a product.
    let generated = compile(rules).unwrap();
    assert_eq!(
        lines_in(generated.split_once("pub mod templates").unwrap().1),
        ["4", "3", "1"]
    );
}

#[test]
fn types_are_checked_only_where_they_do_not_follow() {
    assert!(
        !compile("rule (ZExt a:i32) => op a")
            .unwrap()
            .contains("Step::Type")
    );
    assert!(
        compile("rule (SiToFp a:i32) => op a")
            .unwrap()
            .contains("Step::Type { slot: 1")
    );
}

#[test]
fn contradictions_are_errors() {
    for pattern in [
        "(Add:i32 a b:i64)",
        "(FAdd a (Add b c))",
        "(Trunc:i64 a)",
        "(Splat:v4i32 a:i64)",
    ] {
        assert_eq!(
            compile(&format!("\nrule {pattern} => op a")).unwrap_err(),
            "test:2: no types fit this pattern"
        );
    }
}

#[test]
fn a_tie_is_an_error_unless_types_or_features_settle_it() {
    let tie = compile("rule (Sub a b) => op a b\nrule (Sub:i64 a b) => op b a").unwrap_err();
    assert_eq!(
        tie,
        "test:2: this rule ties with the one at test:1 on some trees"
    );
    assert_eq!(
        order("rule (Sub:i32 a b) => op a b\nrule (Sub:i64 a b) => op b a"),
        ["1", "2"]
    );
    assert_eq!(
        order("rule (Sub a b) => op a b\nrule (Sub a b) if fast => op b a"),
        ["2", "1"]
    );
}

#[test]
fn unknown_names_are_errors() {
    assert_eq!(
        compile("rule (Add a b) => op a c").unwrap_err(),
        "test:1: unknown name `c`"
    );
    assert_eq!(
        compile("rule (Add a b) => nop a").unwrap_err(),
        "test:1: unknown instruction `nop`"
    );
    assert_eq!(
        compile("rule (Add a) => op a").unwrap_err(),
        "test:1: `Add` takes 2 operands, not 1"
    );
}

#[test]
fn an_intrinsic_takes_a_step_for_each_part() {
    let table =
        compile("intrinsic t.pair:v8i32 ordered low,high:v8i32 k:i32?small => op low high k")
            .unwrap();
    assert!(
        table.contains("OrderedIntrinsic")
            && table.contains("parts: 3")
            && table.contains("Step::Part(2)")
    );
    let twice = compile("intrinsic t.a:i32 => op\nintrinsic t.a:i64 => op").unwrap_err();
    assert_eq!(twice, "test:2: the intrinsic `t.a` is declared twice");
}

#[test]
fn conditions_have_declared_names() {
    let table = compile("conditions = ne\nflags c:i32 => op c; holds ne").unwrap();
    assert!(table.contains("condition::NE"));
    assert_eq!(
        compile("flags c:i32 => op c; holds 5").unwrap_err(),
        "test:1: unknown condition `5`"
    );
    let clash = compile("conditions = a\nrule (Add a b) => op if(a) b").unwrap_err();
    assert_eq!(clash, "test:2: `a` is both a condition and a node");
}

#[test]
fn rust_can_name_a_form() {
    let table = compile("form ret = bare(0xC3) as \"ret\"").unwrap();
    assert!(table.contains("pub const RET: super::Encoding"));
}
