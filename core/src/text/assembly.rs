//! Inline assembly that has no instructions.

use super::body::Body;
use super::types::Ty;
use crate::error::Result;
use crate::ir::{Access, Opcode, Ordering, TailCall, Type};
use crate::{ensure, fault};

/// Whether `template` has only comments and empty statements, in the syntax that the assemblers of all targets share.
fn is_blank(mut template: &[u8]) -> bool {
    loop {
        template = template.trim_ascii_start();
        let (rest, closing): (_, &[u8]) = match template {
            [] => return true,
            [b';', rest @ ..] => (rest, b""),
            [b'/', b'*', rest @ ..] => (rest, b"*/"),
            [b'/', b'/', rest @ ..] | [b'#', rest @ ..] => (rest, b"\n"),
            _ if let Some(rest) = template.strip_prefix(b"${:comment}") => (rest, b"\n"),
            _ => return false,
        };
        template = match (0..=rest.len()).find(|&index| rest[index..].starts_with(closing)) {
            Some(end) => &rest[end + closing.len()..],
            // The last line needs no end.
            None => return closing == b"\n",
        };
    }
}

impl Body<'_, '_, '_> {
    /// Assembly with no instructions is a barrier to the compiler. Its inputs are computed, and those that are tied to
    /// outputs are passed on.
    pub fn empty_assembly(&mut self, result: Ty, at: usize) -> Result<usize> {
        while matches!(self.text.word(), b"sideeffect" | b"alignstack" | b"inteldialect" | b"unwind") {}
        if !is_blank(self.text.string()?) {
            return self.text.blame(at, fault!(Unsupported, "inline assembly is not supported, unless it is empty"));
        }
        self.text.expect(b',')?;
        let constraints = self.text.string()?;
        self.arguments(TailCall::Never)?;
        self.call_attributes(false)?;
        for &input in &self.tables.values {
            self.builder.instruction(Opcode::KeepAlive, Type::VOID, &[input], 0);
        }
        let barrier = Access::UNALIGNED.single_thread().with_ordering(Ordering::SeqCst);
        self.builder.instruction(Opcode::Fence, Type::VOID, &[], barrier.0);

        let first_result = self.tables.values.len();
        let constraints = constraints.split(|&byte| byte == b',');
        let is_result = |constraint: &&[u8]| constraint.starts_with(b"=") && !constraint.contains(&b'*');
        let inputs = constraints.clone().filter(|constraint| !is_result(constraint) && !constraint.starts_with(b"~"));
        let outputs = constraints.clone().enumerate().filter(|(_, constraint)| is_result(constraint));
        ensure!(constraints.count() <= 256, Limit, "inline assembly passes the limit of 256 constraints");
        for (number, constraint) in outputs {
            let is_tied = |input: &[u8]| str::from_utf8(input).is_ok_and(|digits| digits.parse() == Ok(number));
            // An output in a named register reads whatever that holds, which only the assembly's author knows.
            let tied = inputs.clone().position(is_tied).filter(|&position| position < first_result);
            let value = match tied {
                // The combiner does not look through this, as it could not through instructions.
                Some(position) => self.builder.apply(Opcode::Freeze, &[self.tables.values[position]]),
                None if constraint.contains(&b'{') => {
                    return self
                        .text
                        .blame(at, fault!(Unsupported, "inline assembly that reads a register is not supported"));
                }
                None => {
                    let (ty, _) =
                        self.module.types.leaf_at(result, (self.tables.values.len() - first_result) as u32)?;
                    self.word_constant(ty, 0)
                }
            };
            self.tables.values.push(value);
        }
        self.check_results(result, first_result).or_else(|fault| self.text.blame(at, fault))?;
        Ok(first_result)
    }
}
