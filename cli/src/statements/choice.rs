//! Chooses, among the ways that an operand's constraint allows, the one in which it is given.

use dagling_llvm::{AssemblyArgument, AssemblyCall, Choice, Constraint, Role};
use dagling_targets::error::{Fault, Result};
use dagling_targets::{Builder, Type, fault};

use super::values::{Known, known};
use crate::architecture::inline::{Code, Dialect, GENERAL, VECTOR};

const UNMET: Fault = fault!(
    Unsupported,
    "an operand of inline assembly cannot meet its constraint, or that is not supported"
);

/// An output or an input, with the way in which it is given.
pub struct Chosen<'c> {
    pub constraint: Constraint<'c>,
    pub argument: Option<AssemblyArgument>,
    /// The type of its value, which an indirect operand may not have.
    pub ty: Option<Type>,
    pub way: Way,
}

#[derive(Clone)]
pub enum Way {
    /// Never a constant.
    Code(Code),
    /// In this flag, such as `z`.
    Flag(String),
    Constant(Known),
    /// In the place of this output.
    Tie(usize),
}

/// The outputs and then the inputs of `call`, in the first alternative that suits them all.
pub fn choose<'c>(
    dialect: &Dialect,
    builder: &Builder<'_>,
    call: &AssemblyCall<'c>,
) -> Result<Vec<Chosen<'c>>> {
    let operands = || {
        call.constraints
            .iter()
            .filter(|each| matches!(each.role, Role::Output | Role::Input))
    };
    let count = operands().map(|each| each.alternatives().count()).max();
    let attempt = |alternative: usize| {
        let choices = |constraint: &Constraint<'c>| {
            let own = constraint.alternatives().take(alternative + 1).last();
            Vec::from_iter(own.into_iter().flatten())
        };
        let all: Vec<_> = operands().map(choices).collect();
        let mut arguments = call.arguments.iter().copied();
        let mut results = call.results.iter().copied();
        let choose_one =
            |(number, (&constraint, own)): (usize, (&Constraint<'c>, &Vec<Choice<'c>>))| {
                let argument = constraint
                    .takes_argument()
                    .then(|| arguments.next())
                    .flatten();
                let ty = match argument {
                    None => Some(results.next()?),
                    Some(argument) if constraint.is_indirect => argument.element,
                    Some(argument) => Some(builder.type_of(argument.value)),
                };
                let known = argument
                    .filter(|_| !constraint.is_indirect)
                    .and_then(|each| known(builder, each.value));
                let is_tied = all
                    .iter()
                    .flatten()
                    .any(|&choice| choice == Choice::Tie(number));
                let candidate = Candidate {
                    constraint,
                    ty,
                    known,
                    is_tied,
                };
                let ways = own
                    .iter()
                    .filter_map(|&choice| candidate.rank(dialect, choice));
                let (_, way) = ways.min_by_key(|&(rank, _)| rank)?;
                Some(Chosen {
                    constraint,
                    argument,
                    ty,
                    way,
                })
            };
        operands()
            .zip(&all)
            .enumerate()
            .map(choose_one)
            .collect::<Option<Vec<_>>>()
    };
    (0..count.unwrap_or(1)).find_map(attempt).ok_or(UNMET)
}

/// The register or the flag that `name` stands for.
pub fn named(dialect: &Dialect, name: &[u8]) -> Option<Code> {
    (dialect.named)(&str::from_utf8(name).ok()?.to_ascii_lowercase())
}

/// From the best way to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// It is a constant that fits, or is in memory already.
    Free,
    Register,
    /// It must be stored first.
    Stored,
    /// It is a number that only the assembler can judge.
    Doubtful,
}

struct Candidate<'c> {
    constraint: Constraint<'c>,
    ty: Option<Type>,
    known: Option<Known>,
    /// It is an output whose place an input shares.
    is_tied: bool,
}

impl Candidate<'_> {
    /// Nothing if the operand cannot be given in this way.
    fn rank(&self, dialect: &Dialect, choice: Choice<'_>) -> Option<(Rank, Way)> {
        let is_input = self.constraint.role == Role::Input;
        let code = match choice {
            Choice::Tie(output) => return self.ty.map(|_| (Rank::Register, Way::Tie(output))),
            Choice::Named(name) => named(dialect, name)?,
            Choice::Letters(b"m" | b"o" | b"V") => Code::Memory,
            Choice::Letters(b"p") => Code::Address,
            Choice::Letters(b"i" | b"s") => Code::Constant,
            Choice::Letters(b"n") => Code::Number(|_| true),
            Choice::Letters(b"X" | b"g") => Code::Anything,
            Choice::Letters(letters) => (dialect.letters)(str::from_utf8(letters).ok()?)?,
        };
        Some(match (code, self.known) {
            (Code::Number(fits), Some(Known::Number(numbers))) => {
                match numbers.into_iter().find(|&each| fits(each)) {
                    Some(number) => (Rank::Free, Way::Constant(Known::Number([number; 2]))),
                    None => (Rank::Doubtful, Way::Constant(Known::Number(numbers))),
                }
            }
            (Code::Constant | Code::Anything, Some(known)) => (Rank::Free, Way::Constant(known)),
            (Code::Number(_) | Code::Constant, _) => return None,
            (Code::Memory | Code::Anything, _) if self.constraint.is_indirect && !self.is_tied => {
                (Rank::Free, Way::Code(Code::Memory))
            }
            (Code::Memory, _) if is_input => (Rank::Stored, Way::Code(code)),
            (Code::Address, _) if is_input && !self.constraint.is_indirect => {
                (Rank::Register, Way::Code(code))
            }
            (Code::Memory | Code::Address, _) => return None,
            (Code::Anything, _) => {
                let ty = self.ty?;
                let bank = if ty.is_vector() || ty.is_float() {
                    VECTOR
                } else {
                    GENERAL
                };
                (Rank::Register, Way::Code(Code::Among(bank, u32::MAX)))
            }
            (Code::Flag, _) => match choice {
                Choice::Named([b'@', b'c', b'c', condition @ ..]) if !is_input && !self.is_tied => {
                    (
                        Rank::Register,
                        Way::Flag(String::from_utf8_lossy(condition).into()),
                    )
                }
                _ => return None,
            },
            _ => self.ty.map(|_| (Rank::Register, Way::Code(code)))?,
        })
    }
}
