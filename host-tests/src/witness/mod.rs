//! Witnesses: small functions made from a selection rule's own pattern, with chance filling in what
//! it predicates open.
//!
//! A witness reads one row of its own tables, and predicates its results in `@out`. It may fail to
//! verify, or fire another rule than the one that it was made from; then the caller tries again.

mod operations;
mod shuffles;
mod values;

use std::collections::HashMap;
use std::fmt::Write;

use dagling_rulegen::{Pattern, Type};
use dagling_targets::Target;
use fastrand::Rng;
use values::{Role, spell};

const ROWS: usize = 6;
const OUT_WORDS: usize = 40;

/// An operand in IR text.
#[derive(Clone)]
struct Value {
    ty: Type,
    text: String,
    /// The same as booleans, if it is a condition.
    truth: Option<String>,
}

impl std::fmt::Display for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", spell(self.ty), self.text)
    }
}

struct Writer<'w> {
    rng: &'w mut Rng,
    target: &'w dyn Target,
    name: &'w str,
    globals: String,
    /// Inputs are read in a block before the pattern, and results are stored in one after it, so
    /// that neither folds.
    before: String,
    body: String,
    after: String,
    named: HashMap<String, Value>,
    /// Each named address, with the type that lies there.
    cells: HashMap<String, (String, Type)>,
    count: usize,
    recorded_bytes: u32,
}

/// The function `@name` with its tables, unless the pattern has a node that IR cannot spell.
pub fn write(
    pattern: &Pattern,
    is_condition: bool,
    name: &str,
    target: &dyn Target,
    rng: &mut Rng,
) -> Option<String> {
    let mut writer = Writer {
        rng,
        target,
        name,
        globals: Default::default(),
        before: Default::default(),
        body: Default::default(),
        after: Default::default(),
        named: Default::default(),
        cells: Default::default(),
        count: 0,
        recorded_bytes: 0,
    };
    let mut result = if is_condition {
        writer.condition(pattern)?
    } else {
        writer.value(pattern, Role::Any)?
    };
    if is_condition {
        let ty = if result.ty.lanes == 0 {
            Type::I32
        } else {
            result.ty
        };
        let [a, b] = [(); 2].map(|()| writer.input(ty, Role::Any));
        let booleans = spell(values::booleans(ty));
        result = writer.emit(ty, format!("select {booleans} {}, {a}, {b}", result.truth?));
    }
    writer.record(&result);
    let Writer {
        globals,
        before,
        body,
        after,
        ..
    } = writer;
    Some(format!(
        "{globals}define void @{name}(i32 %row) {{\n{before}br label %body\nbody:\n{body}br label %after\nafter:\n{after}ret void\n}}\n"
    ))
}

/// A program that prints a line for each witness: its position, and a hash of what it makes of each
/// row.
pub fn program(witnesses: &[(String, String)]) -> String {
    let mut declared = std::collections::HashSet::new();
    let mut lines = witnesses.iter().flat_map(|(_, text)| text.lines());
    let mut text = String::new();
    lines
        .by_ref()
        .filter(|line| !line.starts_with("declare") || declared.insert(*line))
        .for_each(|line| text += &format!("{line}\n"));
    let calls = witnesses
        .iter()
        .enumerate()
        .map(|(position, (name, _))| format!("call void @try(i64 {position}, ptr @{name})\n"));
    let calls: String = calls.collect();
    format!(
        r#"{text}
@out = global [{OUT_WORDS} x i64] zeroinitializer, align 128
@format = constant [11 x i8] c"%lld %llx\0A\00"
declare i32 @printf(ptr, ...)
define void @try(i64 %position, ptr %witness) {{
entry:
  br label %rows
rows:
  %row = phi i32 [0, %entry], [%next_row, %done]
  %earlier = phi i64 [0, %entry], [%mixed, %done]
  call void %witness(i32 %row)
  br label %words
words:
  %word = phi i32 [0, %rows], [%next_word, %words]
  %hash = phi i64 [%earlier, %rows], [%mixed, %words]
  %place = getelementptr i64, ptr @out, i32 %word
  %bits = load i64, ptr %place
  store i64 0, ptr %place
  %scaled = mul i64 %hash, 1000003
  %folded = lshr i64 %hash, 40
  %both = xor i64 %scaled, %folded
  %mixed = add i64 %both, %bits
  %next_word = add i32 %word, 1
  %more_words = icmp ult i32 %next_word, {OUT_WORDS}
  br i1 %more_words, label %words, label %done
done:
  %next_row = add i32 %row, 1
  %more_rows = icmp ult i32 %next_row, {ROWS}
  br i1 %more_rows, label %rows, label %end
end:
  call i32 (ptr, ...) @printf(ptr @format, i64 %position, i64 %mixed)
  ret void
}}
define i32 @main() {{
{calls}ret i32 0
}}
"#
    )
}

impl Writer<'_> {
    fn fresh(&mut self) -> String {
        self.count += 1;
        format!("%v{}", self.count)
    }

    fn raw(&mut self, instruction: String) -> String {
        let name = self.fresh();
        self.body += &format!("{name} = {instruction}\n");
        name
    }

    fn emit(&mut self, ty: Type, instruction: String) -> Value {
        Value {
            ty,
            text: self.raw(instruction),
            truth: None,
        }
    }

    /// The address of this row's entry in a new table.
    fn table(&mut self, ty: Type, role: Role) -> String {
        let address = self.fresh();
        let spelled = spell(ty);
        let entries: Vec<_> = (0..ROWS)
            .map(|_| format!("{spelled} {}", values::random(self.rng, ty, role)))
            .collect();
        let table = format!("@{}.{}", self.name, self.count);
        _ = writeln!(
            self.globals,
            "{table} = global [{ROWS} x {spelled}] [{}], align 128",
            entries.join(", ")
        );
        _ = writeln!(
            self.before,
            "{address} = getelementptr {spelled}, ptr {table}, i32 %row"
        );
        address
    }

    fn input(&mut self, ty: Type, role: Role) -> Value {
        let address = self.table(ty, role);
        let text = self.fresh();
        _ = writeln!(
            self.before,
            "{text} = load volatile {}, ptr {address}",
            spell(ty)
        );
        Value {
            ty,
            text,
            truth: None,
        }
    }

    /// The address that `pattern` names, of a `ty` that is recorded at the end.
    fn cell(&mut self, pattern: &Pattern, ty: Type, role: Role) -> String {
        let name = pattern.name.clone().unwrap_or_default();
        if let Some((address, _)) = self.cells.get(&name) {
            return address.clone();
        }
        let address = self.table(ty, role);
        let text = self.fresh();
        _ = writeln!(
            self.after,
            "{text} = load volatile {}, ptr {address}",
            spell(ty)
        );
        self.record(&Value {
            ty,
            text,
            truth: None,
        });
        self.cells.insert(name, (address.clone(), ty));
        address
    }

    fn record(&mut self, value: &Value) {
        if value.ty != Type::VOID {
            _ = writeln!(
                self.after,
                "store volatile {value}, ptr getelementptr (i8, ptr @out, i32 {}), align 1",
                self.recorded_bytes
            );
            self.recorded_bytes += value.ty.bytes();
        }
    }

    fn value(&mut self, pattern: &Pattern, role: Role) -> Option<Value> {
        if let Some(value) = pattern.name.as_ref().and_then(|name| self.named.get(name)) {
            return Some(value.clone());
        }
        let ty = *pattern.types.as_ref()?.first()?;
        let value = match pattern.opcode.as_deref() {
            None => self.input(ty, role),
            Some("Const") => Value {
                ty,
                text: values::constant(self.rng, self.target, pattern, ty, role)?,
                truth: None,
            },
            Some(opcode) => self.operation(opcode, pattern, ty, role)?,
        };
        self.named
            .extend(pattern.name.clone().map(|name| (name, value.clone())));
        Some(value)
    }

    /// A value with its `truth`.
    fn condition(&mut self, pattern: &Pattern) -> Option<Value> {
        let ty = *pattern.types.as_ref()?.first()?;
        let value = match pattern.opcode {
            None if ty.lanes > 0 || self.rng.bool() => {
                self.operation("ICmp", &Pattern::default(), ty, Role::Any)?
            }
            _ => self.value(pattern, Role::Any)?,
        };
        let truth = value.truth.clone().unwrap_or_else(|| {
            self.raw(format!(
                "trunc {value} to {}",
                spell(values::booleans(value.ty))
            ))
        });
        Some(Value {
            truth: Some(truth),
            ..value
        })
    }
}
