//! `i32 @finale(i1 %returns_in_memory)`: checks that the interpreter cannot make, and that end the
//! program.
//!
//! Right code calls `exit`. The function returns only if an aggregate's layout is wrong, and traps
//! only if an operation has moved ahead of that call. The caller says whether its ABI returns large
//! aggregates through a hidden pointer.

use std::fmt::Write;

use dagling_targets::Type;

use super::values::uniform;
use super::{Feature, Generator, Operand, join, spell};

/// A harness that must go on after `exit` replaces this line with a definition.
pub const EXIT_DECLARATION: &str = "declare void @exit(i32)";

/// More integers than any target returns in registers.
const LEAST_INTEGERS: usize = 9;

const EXIT_IF_ZERO: &str = "
@zero = internal global i32 0
define internal i32 @exit_if_zero(i32 %number) {
  %is_zero = icmp eq i32 %number, 0
  br i1 %is_zero, label %stop, label %go
stop:
  call void @exit(i32 0)
  unreachable
go:
  ret i32 %number
}
";

/// A scalar within an aggregate, and the indices that lead to it.
struct Leaf {
    value: Operand,
    path: Vec<u32>,
}

impl Generator<'_> {
    pub(super) fn finale(&mut self) {
        self.declarations.insert(EXIT_DECLARATION.to_owned());
        self.definitions += EXIT_IF_ZERO;
        self.available.clear();
        if self.has(Feature::Memory) {
            self.make_local();
        }
        self.line("br i1 %returns_in_memory, label %layout, label %order\nlayout:");
        let inherited = self.available.len();
        let is_right = self.aggregate_layout();
        self.available.truncate(inherited);
        self.line(format!(
            "br {is_right}, label %order, label %wrong\nwrong:\n  ret i32 1\norder:"
        ));
        let result = self.trap_after_exit();
        self.line(format!("ret {result}"));
        let lines = std::mem::take(&mut self.lines);
        _ = writeln!(
            self.definitions,
            "\ndefine i32 @finale(i1 %returns_in_memory) {{\n{lines}}}"
        );
    }

    /// Calls a function that returns an aggregate as the ABI does, with a pointer, and tells
    /// whether each field is in place.
    fn aggregate_layout(&mut self) -> Operand {
        let mut leaves = vec![];
        let mut members = vec![];
        while leaves
            .iter()
            .filter(|leaf: &&Leaf| leaf.value.ty.is_int())
            .count()
            < LEAST_INTEGERS
        {
            members.push(self.member(vec![members.len() as u32], &mut leaves));
        }
        let is_packed = self.one_in(6);
        let (ty, constant): (Vec<_>, Vec<_>) = members.into_iter().unzip();
        let [ty, constant] = [ty, constant].map(|items| structure(&items, is_packed));
        _ = writeln!(
            self.definitions,
            "define internal {ty} @aggregate() {{\n  ret {ty} {constant}\n}}"
        );
        self.definitions += "@aggregate.pointer = internal global ptr @aggregate\n";

        // A slot here is dynamic, which does not go with every convention.
        let buffer = if self.has(Feature::Conventions) {
            _ = writeln!(
                self.definitions,
                "@buffer = internal global {ty} zeroinitializer, align 16"
            );
            self.emit(Type::PTR, "getelementptr i8, ptr @buffer, i32 0".to_owned())
        } else {
            self.emit(Type::PTR, format!("alloca {ty}, align 16"))
        };
        let callee = self.emit(Type::PTR, "load ptr, ptr @aggregate.pointer".to_owned());
        self.line(format!(
            "call void {}(ptr sret({ty}) {})",
            callee.text, buffer.text
        ));
        let mut is_right = uniform(Type::I1, true);
        for Leaf { value, path } in leaves {
            let indices = join(path.iter().map(|index| format!("i32 {index}")));
            let address = self.emit(
                Type::PTR,
                format!("getelementptr {ty}, {buffer}, i32 0, {indices}"),
            );
            let found = self.emit(
                value.ty,
                format!("load {}, {address}, align 1", spell(value.ty)),
            );
            let is_same = self.binary(
                if value.ty.is_int() {
                    "icmp eq"
                } else {
                    "fcmp oeq"
                },
                &found,
                &value,
            );
            is_right = self.binary("and", &is_right, &is_same);
        }
        is_right
    }

    /// The type of a member at `path`, and a constant of it with its type. Its scalars go in
    /// `leaves`.
    fn member(&mut self, path: Vec<u32>, leaves: &mut Vec<Leaf>) -> (String, String) {
        let ty = self.pick(&[
            Type::I8,
            Type::I8,
            Type::I16,
            Type::I32,
            Type::I64,
            Type::F32,
            Type::F64,
        ]);
        let within = |index: u32| [path.as_slice(), &[index]].concat();
        let mut scalar = |path: Vec<u32>| {
            let number = leaves.len() + 1;
            let value = uniform(
                ty,
                if ty.is_int() {
                    number.to_string()
                } else {
                    format!("{number}.0")
                },
            );
            leaves.push(Leaf {
                value: value.clone(),
                path,
            });
            value.to_string()
        };
        match self.rng.u8(..8) {
            0 => {
                let elements: Vec<_> = (0..self.rng.u32(1..4))
                    .map(|index| scalar(within(index)))
                    .collect();
                let ty = format!("[{} x {}]", elements.len(), spell(ty));
                (ty.clone(), format!("{ty} [{}]", join(elements)))
            }
            1 if path.len() < 3 => {
                let is_packed = self.one_in(4);
                let (types, constants): (Vec<_>, Vec<_>) = (0..2)
                    .map(|index| self.member(within(index), leaves))
                    .unzip();
                let ty = structure(&types, is_packed);
                (
                    ty.clone(),
                    format!("{ty} {}", structure(&constants, is_packed)),
                )
            }
            _ => (spell(ty), scalar(path.clone())),
        }
    }

    /// A call that does not return, then an operation that would trap, and then a use of both that
    /// invites a reordering.
    fn trap_after_exit(&mut self) -> Operand {
        let zero = self.emit(Type::I32, "load i32, ptr @zero".to_owned());
        self.perhaps_operation();
        let called = self.emit(Type::I32, format!("call i32 @exit_if_zero({zero})"));
        self.perhaps_operation();
        let ty = self.pick(&[Type::I32, Type::I32, Type::I64, Type::I8, Type::I128]);
        let widened = |generator: &mut Self, value: &Operand, to: Type| {
            generator.cast(
                if to.bits() < value.ty.bits() {
                    "trunc"
                } else {
                    "zext"
                },
                value,
                to,
            )
        };
        let trapped = match self.rng.u8(..4) {
            0 => {
                let wild = self.binary("sub", &zero, &uniform(Type::I32, 64));
                let address = self.emit(Type::PTR, format!("getelementptr i8, ptr null, {wild}"));
                self.emit(ty, format!("load {ty}, {address}"))
            }
            1 => {
                let divisor = widened(self, &zero, ty);
                let minus_one = self.binary("sub", &divisor, &uniform(ty, 1));
                self.binary(
                    "sdiv",
                    &uniform(ty, i128::MIN >> (128 - ty.bits())),
                    &minus_one,
                )
            }
            _ => {
                let dividend = self.value(ty);
                let divisor = widened(self, &zero, ty);
                let operation = self.pick_word("udiv urem sdiv srem");
                self.binary(operation, &dividend, &divisor)
            }
        };
        let trapped = widened(self, &trapped, Type::I32);
        self.perhaps_operation();
        let operation = self.pick_word("sub add shl");
        match self.rng.bool() {
            true => self.binary(operation, &trapped, &called),
            false => self.binary(operation, &called, &trapped),
        }
    }

    fn perhaps_operation(&mut self) {
        if self.one_in(3) {
            self.operation();
        }
    }
}

fn structure(members: &[String], is_packed: bool) -> String {
    if is_packed {
        format!("<{{ {} }}>", join(members))
    } else {
        format!("{{ {} }}", join(members))
    }
}
