//! Writes the templates of the commonest [`Form`]s without interpreting them.
//!
//! Each method here is compiled into the code for one kind of instruction, where the shape of the
//! tree is known. It writes just what [`apply`](Selector::apply) would, and leaves any other form
//! to that. Without the `speed` feature it leaves all.

use super::template::{Match, Tree};
use super::{Machine, Node, Selector};
use crate::error::Result;
use crate::mir::{Address, Header, Operand, Role, VReg};
use crate::support::SPEED;
use crate::target::templates::{Form, Instruction, Number};

#[inline]
fn use_of(vreg: VReg) -> u32 {
    Operand::new(Role::Use, vreg).0
}

impl<M: Machine> Selector<'_, '_, M> {
    /// The only instruction of `found`, and its finished header.
    #[inline(always)]
    fn only(&mut self, found: Match, tree: &Tree<'_>) -> Result<(&'static Instruction, Header)> {
        let instruction = &self.cx.templates.instructions[usize::from(found.template.first)];
        let mut header = tree.sized(instruction);
        if !matches!(instruction.condition, Number::Unchanged) {
            header =
                header.with_condition(self.number(instruction.condition, found, tree, 0)? as u8);
        }
        Ok((instruction, header))
    }

    /// The result of `instruction`, in `to`.
    #[inline(always)]
    fn result_of(&self, instruction: &Instruction, to: VReg) -> u32 {
        self.cx.templates.operands[usize::from(instruction.operands)]
            .0
            .renamed(to)
            .0
    }

    /// [`compute`](Self::compute), for an operation on one operand.
    #[inline(always)]
    pub(super) fn unary(&mut self, root: Node, operand: Node, to: VReg) -> Result<bool> {
        self.binary_tree(&Tree::new(&[root, operand]), to)
    }

    /// [`compute`](Self::compute), for an operation on two operands.
    #[cfg_attr(feature = "speed", inline(never))]
    pub(super) fn binary(&mut self, nodes: &[Node; 3], to: VReg) -> Result<bool> {
        self.binary_tree(&Tree::new(nodes), to)
    }

    #[inline(always)]
    fn binary_tree(&mut self, tree: &Tree<'_>, to: VReg) -> Result<bool> {
        if !SPEED || to == VReg::NONE {
            return self.select(tree, [to, VReg::NONE]);
        }
        let Some(found) = self.find_for(tree) else {
            return Ok(false);
        };
        let form = found.template.form;
        if !matches!(form, Form::Unary | Form::Binary | Form::WithNumber) {
            return self.apply(found, tree, [to, VReg::NONE]).map(|()| true);
        }
        let [first, second] = [*tree.node(1), *tree.node(2)];
        let left = use_of(self.register(first)?);
        let (instruction, header) = self.only(found, tree)?;
        let result = self.result_of(instruction, to);
        let dying = u32::from(first.dies) << 1;
        if form == Form::Binary {
            let operands = [result, left, use_of(self.register(second)?)];
            self.machine.plain::<1, 3>(
                header,
                operands,
                &[],
                dying | u32::from(second.dies) << 2,
            )?;
        } else {
            let immediates = &[found.tested as u32][..usize::from(form == Form::WithNumber)];
            self.machine
                .plain::<1, 2>(header, [result, left], immediates, dying)?;
        }
        Ok(true)
    }

    /// Writes the load or the store of `tree`, whose address is folded. A load has the result `to`.
    #[inline(always)]
    pub(super) fn access<const RESULTS: usize>(
        &mut self,
        tree: &Tree<'_>,
        address: &Address<VReg>,
        to: VReg,
    ) -> Result {
        let is_load = RESULTS == 1;
        if !SPEED || is_load && to == VReg::NONE {
            return self.require_tree(tree, to);
        }
        let found = self
            .find_for(tree)
            .ok_or_else(|| self.lack_template(*tree.node(0)))?;
        if found.template.form != if is_load { Form::Load } else { Form::Store } {
            return self.apply(found, tree, [to, VReg::NONE]);
        }
        let stored = *tree.node(2);
        let stored = if is_load {
            None
        } else {
            Some((self.register(stored)?, stored.dies))
        };
        let (instruction, header) = self.only(found, tree)?;
        let (data, dies) = match stored {
            Some((vreg, dies)) => (use_of(vreg), dies),
            None => (self.result_of(instruction, to), false),
        };
        let header = header.with_address().with_counts(0, 2);
        let immediates = &address.pack();
        let dying = u32::from(dies) | (0b110 * u32::from(tree.node(1).dies));
        match (address.base, address.index) {
            (Some(base), Some(index)) => self.machine.plain::<RESULTS, 3>(
                header.with_counts(2, 0),
                [data, use_of(base), use_of(index)],
                immediates,
                dying,
            ),
            (Some(only), None) | (None, Some(only)) => self.machine.plain::<RESULTS, 2>(
                header.with_counts(1, 0),
                [data, use_of(only)],
                immediates,
                dying,
            ),
            (None, None) => self
                .machine
                .plain::<RESULTS, 1>(header, [data], immediates, dying),
        }
    }

    /// Writes the branch of `tree`, which is on `comparison`.
    #[inline(always)]
    pub(super) fn branch_on(&mut self, tree: &Tree<'_>, comparison: &[Node; 3]) -> Result<bool> {
        if !SPEED {
            return self.select(tree, [VReg::NONE; 2]);
        }
        let Some(branch) = self.find_for(tree) else {
            return Ok(false);
        };
        if branch.template.form != Form::OnFlags {
            return self.apply(branch, tree, [VReg::NONE; 2]).map(|()| true);
        }
        let inner = Tree::new(comparison);
        let found = self.find_for_flags(&inner)?;
        self.compare(found, &inner)?;
        let condition = self.number(found.template.holds, found, &inner, 0)?;
        let header =
            tree.sized(&self.cx.templates.instructions[usize::from(branch.template.first)]);
        self.machine
            .terminator(header.with_condition(condition as u8), &mut [], &[], 0)
            .map(|()| true)
    }

    #[inline(always)]
    fn compare(&mut self, found: Match, tree: &Tree<'_>) -> Result {
        let form = found.template.form;
        if !matches!(
            form,
            Form::Compare | Form::CompareSelf | Form::CompareNumber
        ) {
            return self.apply(found, tree, [VReg::NONE; 2]);
        }
        let first = *tree.node(1);
        let left = use_of(self.register(first)?);
        let (_, header) = self.only(found, tree)?;
        let (right, dies) = match form {
            Form::Compare => (use_of(self.register(*tree.node(2))?), tree.node(2).dies),
            Form::CompareSelf => (left, first.dies),
            _ => {
                return self.machine.plain::<0, 1>(
                    header,
                    [left],
                    &[found.tested as u32],
                    first.dies.into(),
                );
            }
        };
        self.machine.plain::<0, 2>(
            header,
            [left, right],
            &[],
            u32::from(first.dies) | u32::from(dies) << 1,
        )
    }
}
