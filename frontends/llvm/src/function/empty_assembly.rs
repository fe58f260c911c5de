//! Inline assembly that has no instructions.
//!
//! Programs use it as a barrier, and to hide a value from the optimizer. Its inputs are computed,
//! and no access to memory moves across it. An output that is tied to an input gets that input's
//! bits, and any other output is unspecified.

use super::assembly::MOST_CONSTRAINTS;
use super::body::Body;
use super::constraints::{BAD_TIE, Constraint, Role};
use crate::types::Ty;
use dagling_core::error::{Fault, Result};
use dagling_core::ir::{Access, Opcode, Ordering, Type, Value};
use dagling_core::{ensure, fault};

const UNLIKE_TYPES: Fault = fault!(
    Unsupported,
    "a tied input cannot be converted to the type of its output"
);

/// Whether `template` has only comments and empty statements, in the syntax that the assemblers of
/// all targets share.
pub fn is_blank(mut template: &[u8]) -> bool {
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

/// An input that shares the place of an output.
#[derive(Clone, Copy)]
struct Tie {
    output: usize,
    value: Value,
}

impl Body<'_, '_, '_> {
    /// Builds a call of assembly whose arguments have been read, and adds its results to
    /// `tables.values`.
    pub fn empty_assembly(&mut self, constraints: &[Constraint<'_>], result: Ty) -> Result {
        for &input in &self.tables.values {
            self.builder
                .instruction(Opcode::KeepAlive, Type::VOID, &[input], 0);
        }
        let barrier = Access::UNALIGNED
            .single_thread()
            .with_ordering(Ordering::SeqCst);
        self.tables.has_atomics = true;
        self.builder
            .instruction(Opcode::Fence, Type::VOID, &[], barrier.0);

        self.write_outputs(constraints, result)
    }

    /// Stores each indirect output that is tied, and adds each direct one to `tables.values`.
    fn write_outputs(&mut self, constraints: &[Constraint<'_>], result: Ty) -> Result {
        let ties = self.find_ties(constraints)?;
        let mut direct_outputs = 0;
        let mut indirect_outputs = 0;
        for (number, output) in constraints
            .iter()
            .enumerate()
            .filter(|(_, each)| each.role == Role::Output)
        {
            let tied = ties
                .iter()
                .find(|tie| tie.output == number)
                .map(|tie| tie.value);
            // An output in a named register reads whatever that holds, which only the assembly's
            // author knows.
            ensure!(
                tied.is_some() || !output.names_register(),
                Unsupported,
                "inline assembly that reads a register is not supported"
            );
            if output.is_indirect {
                if let Some(value) = tied {
                    self.store_output(indirect_outputs, value)?;
                }
                indirect_outputs += 1;
            } else {
                ensure!(
                    direct_outputs < self.module.types.leaf_count(result)?,
                    Invalid,
                    "an output has no result"
                );
                let (ty, _) = self.module.types.leaf_at(result, direct_outputs)?;
                let value = match tied {
                    Some(value) => self.passed_through(value, ty)?,
                    None => self.word_constant(ty, 0),
                };
                self.tables.values.push(value);
                direct_outputs += 1;
            }
        }
        Ok(())
    }

    fn find_ties(
        &mut self,
        constraints: &[Constraint<'_>],
    ) -> Result<heapless::Vec<Tie, MOST_CONSTRAINTS>> {
        let with_arguments = constraints
            .iter()
            .filter(|constraint| constraint.takes_argument());

        let mut ties = heapless::Vec::<Tie, MOST_CONSTRAINTS>::new();
        let mut first_leaf = 0;
        for (constraint, argument) in with_arguments.zip(&self.tables.arguments) {
            if let Some(output) = constraint.tied_output()? {
                constraints
                    .get(output)
                    .filter(|output| output.role == Role::Output)
                    .ok_or(BAD_TIE)?;
                let is_first = ties.iter().all(|tie| tie.output != output);
                ensure!(
                    is_first,
                    Unsupported,
                    "an output that is tied to several inputs is not supported"
                );
                let is_plain = !constraint.is_indirect && argument.ty.leaf().is_some();
                ensure!(
                    is_plain,
                    Unsupported,
                    "a tied input that is indirect or an aggregate is not supported"
                );
                ties.push(Tie {
                    output,
                    value: self.tables.values[first_leaf],
                })
                .map_err(|_| BAD_TIE)?;
            }
            first_leaf += self.module.types.leaf_count(argument.ty)? as usize;
        }
        Ok(ties)
    }

    /// Stores `value` through the argument at `position`. Only the addresses of other outputs come
    /// before that.
    fn store_output(&mut self, position: usize, value: Value) -> Result {
        let addresses = &self.tables.arguments[..=position];
        let are_pointers = addresses
            .iter()
            .all(|argument| argument.ty.leaf().is_some_and(Type::is_pointer));
        ensure!(are_pointers, Invalid, "an indirect output is not a pointer");
        let element = addresses[position].attributes.element_type;
        let element = element.ok_or(fault!(Invalid, "an indirect output has no `elementtype`"))?;
        let ty = self.scalar_for(element)?.ok_or(UNLIKE_TYPES)?;
        let value = self.passed_through(value, ty)?;
        self.builder
            .store(self.tables.values[position], value, Access::UNALIGNED);
        Ok(())
    }

    /// What an output of type `to` reads from the register that holds `input`.
    fn passed_through(&mut self, input: Value, to: Type) -> Result<Value> {
        // The combiner does not look through this, as it could not through instructions.
        let mut value = self.builder.apply(Opcode::Freeze, &[input]);
        let from = self.builder.type_of(input);
        if from == to {
            return Ok(value);
        }
        let [from_bits, to_bits] =
            [from, to].map(|ty| self.module.types.data_layout.as_integers(ty));
        let are_integers = [from_bits, to_bits]
            .iter()
            .all(|ty| ty.is_int() && !ty.is_vector());
        if from.is_reference()
            || to.is_reference()
            || !are_integers && from_bits.bits() != to_bits.bits()
        {
            return Err(UNLIKE_TYPES);
        }
        if from.is_pointer() {
            value = self.builder.cast(Opcode::PtrToInt, value, from_bits);
        }
        if are_integers {
            value = self.resize(value, to_bits, Opcode::ZExt);
        } else if from_bits != to_bits {
            value = self.builder.cast(Opcode::Bitcast, value, to_bits);
        }
        Ok(if to.is_pointer() {
            self.builder.cast(Opcode::IntToPtr, value, to)
        } else {
            value
        })
    }
}
