//! Calls of inline assembly, `asm goto`, and the intrinsics that name a register.
//!
//! What their constraints mean depends on the target, and their text needs an assembler. So the
//! reader only takes them apart, and hands them to the [hooks](super::TargetHooks) that its user gives it.
//! Assembly without instructions needs none.

use alloc::vec::Vec;

use super::body::Body;
use super::constraints::{Constraint, Role};
use super::empty_assembly::is_blank;
use super::hooks::{AssemblyArgument, AssemblyCall};
use super::locals::Local;
use crate::attributes::ParamAttributes;
use crate::metadata::Field;
use crate::types::{Composite, Ty};
use dagling_core::error::{Fault, Result};
use dagling_core::ir::{Block, TailCall, Type};
use dagling_core::{ensure, fault};

pub const MOST_CONSTRAINTS: usize = 256;

/// The error of a user that has no assembler.
pub const NO_ASSEMBLER: Fault = fault!(
    Unsupported,
    "inline assembly with instructions is supported only when compiling for an ELF target"
);

/// What the text says of inline assembly before its arguments.
#[derive(Default)]
struct Head<'s> {
    template: &'s [u8],
    constraints: Vec<Constraint<'s>>,
    has_side_effects: bool,
    aligns_stack: bool,
    is_intel: bool,
    at: usize,
}

impl Head<'_> {
    /// Whether it asks for nothing but a barrier.
    fn is_empty(&self) -> bool {
        let is_tied = |output| {
            let mut inputs = self.constraints.iter();
            inputs.any(|input| matches!(input.tied_output(), Ok(Some(tied)) if tied == output))
        };
        let reads_register = |(number, each): (usize, &Constraint<'_>)| {
            each.role == Role::Output && each.names_register() && !is_tied(number)
        };
        is_blank(self.template) && !self.constraints.iter().enumerate().any(reads_register)
    }
}

impl<'s> Body<'_, 's, '_> {
    /// Reads a call from after the word `asm`, which is `at` that place. Returns where its results
    /// start in `tables.values`.
    #[inline(never)]
    pub fn assembly(&mut self, result: Ty, at: usize) -> Result<usize> {
        let head = self.assembly_head(at)?;
        let first_result = self.tables.values.len();
        let outcome = if head.is_empty() {
            self.empty_assembly(&head.constraints, result)
        } else {
            self.hand_over(&head, result, &[])
        };
        outcome
            .and_then(|()| self.check_results(result, first_result))
            .or_else(|fault| self.text.blame(at, fault))?;
        Ok(first_result)
    }

    /// Reads a `callbr`. It becomes a statement that tells which label it took, and a switch on that.
    #[inline(never)]
    pub fn assembly_goto(&mut self) -> Result<Option<Local>> {
        ParamAttributes::parse(&mut self.text, &mut self.module.types)?;
        let ty = self.ty()?;
        let result = match self.module.types.composite(ty) {
            Some(Composite::Function { result, .. }) => result,
            _ => ty,
        };
        let at = self.text.at;
        ensure!(
            self.text.eat_word(b"asm"),
            Unsupported,
            "`callbr` is supported only for `asm goto`"
        );
        let head = self.assembly_head(at)?;
        ensure!(self.text.eat_word(b"to"), Invalid, "expected `to`");
        let next = self.label()?;
        self.label_list()?;
        let labels = self.tables.targets.to_vec();

        let first_result = self.tables.values.len();
        self.hand_over(&head, result, &labels)
            .or_else(|fault| self.text.blame(at, fault))?;
        match (!labels.is_empty())
            .then(|| self.tables.values.pop())
            .flatten()
        {
            Some(taken) => {
                let cases = labels.iter().zip(1..);
                let cases: Vec<_> = cases
                    .map(|(&label, number)| (label, self.builder.int(Type::I32, number)))
                    .collect();
                self.builder.switch(taken, &cases, next);
            }
            None => self.builder.jump(next),
        }
        self.block = None;
        self.check_results(result, first_result)
            .or_else(|fault| self.text.blame(at, fault))?;
        Ok((result != Ty::VOID).then(|| self.gather(result, first_result)))
    }

    /// Reads up to the end of the call's attributes. The arguments go to the tables.
    fn assembly_head(&mut self, at: usize) -> Result<Head<'s>> {
        let mut head = Head {
            at,
            ..Head::default()
        };
        loop {
            let word_at = self.text.at;
            match self.text.word() {
                b"sideeffect" => head.has_side_effects = true,
                b"alignstack" => head.aligns_stack = true,
                b"inteldialect" => head.is_intel = true,
                b"unwind" if !self.text.rest().starts_with(b"\"\"") => {
                    let fault = fault!(
                        Unsupported,
                        "inline assembly that may unwind is not supported"
                    );
                    return self.text.blame(word_at, fault);
                }
                b"unwind" => {}
                _ => break,
            }
        }
        head.template = self.text.string()?;
        self.text.expect(b',')?;
        let list = self.text.string()?;
        let constraints = list
            .split(|&byte| byte == b',')
            .filter(|_| !list.is_empty());
        head.constraints.extend(
            constraints
                .take(MOST_CONSTRAINTS + 1)
                .map(Constraint::parse),
        );
        self.arguments(TailCall::Never)?;
        self.call_attributes(false)?;
        self.check_constraints(&head.constraints)
            .or_else(|fault| self.text.blame(at, fault))?;
        Ok(head)
    }

    fn check_constraints(&self, constraints: &[Constraint<'_>]) -> Result {
        ensure!(
            constraints.len() <= MOST_CONSTRAINTS,
            Limit,
            "inline assembly passes the limit of 256 constraints"
        );
        ensure!(
            constraints.is_sorted_by_key(|constraint| constraint.role != Role::Output),
            Invalid,
            "an output's constraint follows that of an input"
        );
        ensure!(
            constraints
                .iter()
                .filter(|each| each.takes_argument())
                .count()
                == self.tables.arguments.len(),
            Invalid,
            "constraints and arguments differ in number"
        );
        constraints
            .iter()
            .try_for_each(|constraint| constraint.tied_output().map(drop))
    }

    /// Has the reader's user build the call, and adds its results to `tables.values`.
    fn hand_over(&mut self, head: &Head<'_>, result: Ty, labels: &[Block]) -> Result {
        let mut arguments = Vec::new();
        for position in 0..self.tables.arguments.len() {
            let argument = self.tables.arguments[position];
            ensure!(
                argument.ty.leaf().is_some(),
                Unsupported,
                "an operand of inline assembly that is an aggregate is not supported"
            );
            let element = argument.attributes.element_type;
            arguments.push(AssemblyArgument {
                value: self.tables.values[position],
                element: element.and_then(|element| self.scalar_for(element).ok().flatten()),
            });
        }
        let types = &mut self.module.types;
        let results =
            (0..types.leaf_count(result)?).map(|position| Ok(types.leaf_at(result, position)?.0));
        let call = AssemblyCall {
            template: head.template,
            constraints: &head.constraints,
            arguments: &arguments,
            results: &results.collect::<Result<Vec<_>>>()?,
            labels,
            has_side_effects: head.has_side_effects,
            aligns_stack: head.aligns_stack,
            is_intel: head.is_intel,
            at: head.at,
        };
        let user = self.hooks.as_mut().ok_or(NO_ASSEMBLER)?;
        self.tables
            .values
            .extend(user.call(&mut self.builder, &call)?);
        Ok(())
    }

    /// The type in which a register holds a `ty`. A small struct travels as an integer.
    pub fn scalar_for(&mut self, ty: Ty) -> Result<Option<Type>> {
        if let Some(leaf) = ty.leaf() {
            return Ok(Some(leaf));
        }
        let bits = self.module.types.layout(ty)?.size.saturating_mul(8);
        Ok(bits.try_into().ok().and_then(Type::int))
    }

    /// Whether the callee that comes next is an intrinsic that names a register.
    #[inline]
    pub fn is_at_register_access(&self) -> bool {
        let Some(name) = self.text.rest().strip_prefix(b"@llvm.") else {
            return false;
        };
        let families: [&[u8]; 3] = [
            b"read_register.",
            b"read_volatile_register.",
            b"write_register.",
        ];
        families.iter().any(|family| name.starts_with(family))
    }

    /// Reads the call of such an intrinsic. Returns where its result starts in `tables.values`.
    #[inline(never)]
    pub fn register_access(&mut self, result: Ty) -> Result<usize> {
        let at = self.text.at;
        let is_write = self.text.rest().starts_with(b"@llvm.write");
        self.text.name()?;
        self.text.expect(b'(')?;
        ensure!(self.ty()? == Ty::METADATA, Invalid, "expected `metadata`");
        let node = self.module.nodes.reference(&mut self.text)?;
        let field = node.and_then(|node| self.module.nodes.read(node).1.next());
        let Some((_, Field::Text(name))) = field else {
            return self
                .text
                .blame(at, fault!(Invalid, "metadata names no register"));
        };
        let value = is_write.then(|| self.next_operand()).transpose()?;
        self.text.expect(b')')?;
        self.call_attributes(true)?;

        let builder = &mut self.builder;
        let outcome = match (self.hooks.as_mut(), value, result.leaf()) {
            (None, ..) => Err(NO_ASSEMBLER),
            (Some(user), Some(value), _) => user.write_register(builder, name, value, at),
            (Some(user), None, ty) => user
                .read_register(builder, name, ty.unwrap_or(Type::VOID), at)
                .map(|value| self.tables.values.push(value)),
        };
        outcome
            .and_then(|()| self.check_results(result, 0))
            .or_else(|fault| self.text.blame(at, fault))?;
        Ok(0)
    }
}
