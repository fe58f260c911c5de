//! Builds `int64_t formula(int64_t x)` from words in postfix order, such as `x 3 / 1 +`. The two
//! calculators share this file.
//!
//! | Word | Effect |
//! |---|---|
//! | A number, or `x` | Pushes that integer |
//! | `+`, `-`, `*`, `/` | Takes two integers, or two floats. An integer divided by zero stays as it is |
//! | `float`, `int` | Converts the top |

use dagling_targets::{
    Arena, Builder, Error, Function, IntCondition, Opcode, Param, Signature, Type, Value,
};

const DEPTH: usize = 8;

/// Each operator, with its operation on integers and on floats.
const OPERATORS: [(&str, Opcode, Opcode); 4] = [
    ("+", Opcode::Add, Opcode::FAdd),
    ("-", Opcode::Sub, Opcode::FSub),
    ("*", Opcode::Mul, Opcode::FMul),
    ("/", Opcode::SDiv, Opcode::FDiv),
];

pub enum Failure {
    /// With what was expected.
    Syntax(&'static str),
    Compiler(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Compiler(error)
    }
}

pub fn number(word: &str) -> Result<i64, Failure> {
    word.parse().map_err(|_| Failure::Syntax("a number"))
}

/// Replaces `line` with the next one.
pub fn read_line<const BYTES: usize>(
    line: &mut heapless::String<BYTES>,
    next_byte: impl FnMut() -> u8,
) -> Result<(), Failure> {
    line.clear();
    let mut fits = true;
    for byte in core::iter::repeat_with(next_byte).take_while(|byte| !b"\r\n".contains(byte)) {
        fits &= line.push(byte.into()).is_ok();
    }
    fits.then_some(()).ok_or(Failure::Syntax("a shorter line"))
}

/// `divisor`, or one if that is zero.
fn nonzero(b: &mut Builder<'_>, divisor: Value) -> Value {
    let one = b.int(Type::I64, 1);
    let is_zero = b.icmp_imm(IntCondition::Eq, divisor, 0);
    b.select(is_zero, one, divisor)
}

/// The builder finds any mistake in the types.
// So that the builder is off the stack while the function compiles.
#[inline(never)]
pub fn build<'a>(words: &str, arena: &'a mut Arena<'_>) -> Result<Function<'a>, Failure> {
    let mut b = Builder::new(arena, &Signature::new(&[Param::I64], &[Param::I64]));
    let mut stack = heapless::Vec::<Value, DEPTH>::new();
    for word in words.split_ascii_whitespace() {
        let mut pop = || stack.pop().ok_or(Failure::Syntax("an operand"));
        let value = match (word, OPERATORS.iter().find(|operator| operator.0 == word)) {
            (_, Some(&(_, on_integers, on_floats))) => {
                let mut right = pop()?;
                let is_float = b.type_of(right) == Type::F64;
                if word == "/" && !is_float {
                    right = nonzero(&mut b, right);
                }
                b.apply(
                    if is_float { on_floats } else { on_integers },
                    &[pop()?, right],
                )
            }
            ("x", _) => b.param(0),
            ("float", _) => b.cast(Opcode::SiToFp, pop()?, Type::F64),
            ("int", _) => b.cast(Opcode::FpToSi, pop()?, Type::I64),
            _ => b.int(Type::I64, number(word)?),
        };
        stack
            .push(value)
            .map_err(|_| Failure::Syntax("an operator"))?;
    }
    b.ret(&stack);
    Ok(b.finish()?)
}
