//! Functions that grow in one direction, where a recursive or quadratic pass would show. Each takes
//! a count of steps.

pub const ALL: [fn(usize) -> String; 7] = [
    one_expression,
    many_stores,
    values_across_calls,
    branches_in_a_row,
    sparse_switch,
    nested_loops,
    irreducible_ladder,
];

fn function(body: String) -> String {
    format!("declare i32 @other(i32)\ndefine i32 @shape(i32 %x0, ptr %cell) {{\nb0:\n{body}\n}}\n")
}

/// What `step` writes for each number below `count` and the one after it.
fn each(count: usize, step: impl Fn(usize, usize) -> String) -> String {
    (0..count).map(|this| step(this, this + 1) + "\n").collect()
}

/// Each value has one use, so that it is all one tree.
fn one_expression(count: usize) -> String {
    let operation = |this: usize| ["sub", "xor", "mul", "shl"][this % 4];
    let steps = each(count, |this, next| {
        format!("%x{next} = {} i32 %x{this}, %x0", operation(this))
    });
    function(format!("{steps}ret i32 %x{count}"))
}

fn many_stores(count: usize) -> String {
    let steps = each(count, |this, _| {
        format!(
            "%at{this} = getelementptr i16, ptr %cell, i32 {this}\nstore i16 {this}, ptr %at{this}"
        )
    });
    function(steps + "ret i32 0")
}

fn values_across_calls(count: usize) -> String {
    let calls = each(count, |this, _| {
        format!("%got{this} = call i32 @other(i32 {this})")
    });
    let sums = each(count, |this, next| {
        format!("%x{next} = xor i32 %got{this}, %x{this}")
    });
    function(format!("{calls}{sums}ret i32 %x{count}"))
}

fn branches_in_a_row(count: usize) -> String {
    let steps = each(count, |this, next| {
        format!(
            "%skips{this} = icmp ugt i32 %x{this}, {this}\nbr i1 %skips{this}, label %b{next}, label %side{this}\n\
             side{this}:\n%got{this} = call i32 @other(i32 %x{this})\nbr label %b{next}\n\
             b{next}:\n%x{next} = phi i32 [%x{this}, %b{this}], [%got{this}, %side{this}]"
        )
    });
    function(format!("{steps}ret i32 %x{count}"))
}

fn sparse_switch(count: usize) -> String {
    let cases = each(count, |this, next| {
        format!("i32 {}, label %b{next}", this + this / 8 * 1000)
    });
    let blocks = each(count, |this, next| format!("b{next}:\nret i32 {this}"));
    function(format!("switch i32 %x0, label %b1 [\n{cases}]\n{blocks}"))
}

/// Ends a block with a branch on a fresh load.
fn either(number: usize, first: String, second: String) -> String {
    format!(
        "%which{number} = load volatile i1, ptr %cell\nbr i1 %which{number}, label %{first}, label %{second}"
    )
}

fn nested_loops(count: usize) -> String {
    let headers = each(count, |_, next| format!("br label %b{next}\nb{next}:"));
    let latches = each(count, |this, _| {
        either(this, format!("b{}", count - this), format!("out{this}")) + &format!("\nout{this}:")
    });
    function(format!("{headers}{latches}ret i32 0"))
}

/// Each block goes two up or one down, so every loop has two ways in.
fn irreducible_ladder(count: usize) -> String {
    let steps = each(count, |this, next| {
        either(
            this,
            format!("b{}", count.min(this + 2)),
            format!("b{}", this.max(2) - 1),
        ) + &format!("\nb{next}:")
    });
    function(steps + "ret i32 0")
}
