//! The constraint string of inline assembly.
//!
//! It has one constraint for each output, then one for each input, then the clobbers. Assembly
//! without instructions needs only three facts from each: what it is, whether its argument is an
//! address, and which output an input is tied to.

use dagling_core::error::Result;
use dagling_core::{ensure, fault};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Output,
    Input,
    Clobber,
}

#[derive(Clone, Copy)]
pub struct Constraint {
    pub role: Role,
    /// Its argument is the address of the operand. An indirect output is an argument of the call,
    /// and not a result.
    pub is_indirect: bool,
    /// It names a register or a flag, such as `{ax}`.
    pub names_register: bool,
    /// The number of the output that shares this input's place.
    pub tied_output: Option<usize>,
}

impl Constraint {
    pub fn parse(text: &[u8]) -> Result<Self> {
        let role = match text {
            [b'=', ..] => Role::Output,
            [b'~', ..] => Role::Clobber,
            _ => Role::Input,
        };
        let mut constraint = Self {
            role,
            is_indirect: false,
            names_register: false,
            tied_output: None,
        };
        let mut rest = text;
        while let [first, after @ ..] = rest {
            let length = match first {
                b'*' => {
                    constraint.is_indirect = true;
                    1
                }
                b'{' => {
                    constraint.names_register = true;
                    rest.iter()
                        .position(|&byte| byte == b'}')
                        .map_or(rest.len(), |end| end + 1)
                }
                b'0'..=b'9' => constraint.read_tie(rest)?,
                // Codes of several letters, which may hold digits: `^Y0` has two, and `@3Upa` gives
                // its own length.
                b'^' => 3,
                b'@' if let [digit @ b'0'..=b'9', ..] = after => 2 + usize::from(digit - b'0'),
                _ => 1,
            };
            rest = rest.get(length..).unwrap_or_default();
        }
        Ok(constraint)
    }

    pub fn takes_argument(&self) -> bool {
        self.role == Role::Input || self.role == Role::Output && self.is_indirect
    }

    /// Reads the number at the start of `text`, and returns its length.
    ///
    /// A compiler may pick any of the alternatives that `|` separates, so a tie in one of them
    /// counts for all.
    fn read_tie(&mut self, text: &[u8]) -> Result<usize> {
        let length = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let output = str::from_utf8(&text[..length])
            .ok()
            .and_then(|digits| digits.parse().ok());
        let output = output.filter(|_| self.role == Role::Input).ok_or(BAD_TIE)?;
        let earlier = self.tied_output.replace(output);
        ensure!(
            earlier.is_none_or(|earlier| earlier == output),
            Unsupported,
            "an input of inline assembly that is tied to several outputs is not supported"
        );
        Ok(length)
    }
}

pub const BAD_TIE: dagling_core::error::Fault = fault!(
    Invalid,
    "a constraint ties something other than an input to an output"
);
