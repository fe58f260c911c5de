//! The constraint string of inline assembly.
//!
//! It has one constraint for each output, then one for each input and each label, then the clobbers.
//! What its letters and registers mean is up to the target, so this only splits them apart.

use dagling_core::error::Result;
use dagling_core::{ensure, fault};

/// What a constraint is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Something that the assembly writes.
    Output,
    /// Something that it reads.
    Input,
    /// A block that `asm goto` may jump to.
    Label,
    /// A register that it overwrites, or `memory`.
    Clobber,
}

/// One way in which an operand may be given to the assembly.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Choice<'s> {
    /// A code of the target, such as `r` or `Yz`.
    Letters(&'s [u8]),
    /// A register or a flag, such as `ax` for `{ax}`.
    Named(&'s [u8]),
    /// The place of the output with this number.
    Tie(usize),
}

/// What one operand or clobber asks for.
#[derive(Clone, Copy)]
pub struct Constraint<'s> {
    /// What it is for.
    pub role: Role,
    /// Its argument is the address of the operand. An indirect output is an argument of the call,
    /// and not a result.
    pub is_indirect: bool,
    /// It is an output that is written before all the inputs are read.
    pub is_early: bool,
    /// All but the prefixes.
    text: &'s [u8],
}

impl<'s> Constraint<'s> {
    pub(super) fn parse(text: &'s [u8]) -> Self {
        let role = match text {
            [b'=', ..] => Role::Output,
            [b'~', ..] => Role::Clobber,
            [b'!', ..] => Role::Label,
            _ => Role::Input,
        };
        let length = text
            .iter()
            .take_while(|byte| b"=~!*&%".contains(byte))
            .count();
        let (prefixes, text) = text.split_at(length);
        Self {
            role,
            is_indirect: prefixes.contains(&b'*'),
            is_early: prefixes.contains(&b'&'),
            text,
        }
    }

    /// Whether the call has an argument for it.
    pub fn takes_argument(&self) -> bool {
        self.role == Role::Input || self.role == Role::Output && self.is_indirect
    }

    /// The choices of each alternative, which `|` separates. A compiler takes the alternative at the
    /// same position for all the operands.
    pub fn alternatives(
        &self,
    ) -> impl Iterator<Item = impl Iterator<Item = Choice<'s>> + use<'s>> + use<'s> {
        let alternatives = self.text.split(|&byte| byte == b'|');
        alternatives.map(|mut rest| core::iter::from_fn(move || next_choice(&mut rest)))
    }

    pub(super) fn names_register(&self) -> bool {
        (self.alternatives().flatten()).any(|choice| matches!(choice, Choice::Named(_)))
    }

    /// The output whose place it shares in any of its alternatives.
    pub(super) fn tied_output(&self) -> Result<Option<usize>> {
        let mut tied = None;
        for choice in self.alternatives().flatten() {
            let Choice::Tie(output) = choice else {
                continue;
            };
            if self.role != Role::Input {
                return Err(BAD_TIE);
            }
            ensure!(
                tied.replace(output).is_none_or(|earlier| earlier == output),
                Unsupported,
                "an input of inline assembly that is tied to several outputs is not supported"
            );
        }
        Ok(tied)
    }
}

fn next_choice<'s>(rest: &mut &'s [u8]) -> Option<Choice<'s>> {
    let text = *rest;
    let part = |start: usize, end: usize| text.get(start..end).unwrap_or_default();
    let (choice, length) = match text {
        [] => return None,
        [b'{', name @ ..] => {
            let length = name.iter().take_while(|&&byte| byte != b'}').count();
            (Choice::Named(&name[..length]), length + 2)
        }
        [b'0'..=b'9', ..] => {
            let length = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
            let number = str::from_utf8(&text[..length])
                .ok()
                .and_then(|digits| digits.parse().ok());
            (Choice::Tie(number.unwrap_or(usize::MAX)), length)
        }
        // Codes of several letters, which may hold digits: `^Y0` has two, and `@3Upa` gives its own
        // length.
        [b'^', ..] => (Choice::Letters(part(1, 3)), 3),
        [b'@', digit @ b'0'..=b'9', ..] => {
            let end = 2 + usize::from(digit - b'0');
            (Choice::Letters(part(2, end)), end)
        }
        _ => (Choice::Letters(part(0, 1)), 1),
    };
    *rest = text.get(length..).unwrap_or_default();
    Some(choice)
}

pub const BAD_TIE: dagling_core::error::Fault = fault!(
    Invalid,
    "a constraint ties something other than an input to an output"
);
