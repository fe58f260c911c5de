//! Writes the templates of the commonest [`Form`]s without interpreting them.
//!
//! Each method here is compiled into the code for one kind of instruction, where the shape of the
//! tree is known. It writes just what [`apply`](Selector::apply) would, and leaves to that any
//! other form, and any operand that is not a register that dies. Without the `speed` feature it
//! leaves all.

use super::template::Match;
use super::{Machine, Selector, Tree};
use crate::baseline::Leaf;
use crate::mir::{Address, Header, Operand, Role};
use crate::support::SPEED;
use crate::target::templates::{Form, Instruction, Number, Place};

impl<M: Machine> Selector<'_, '_, M> {
    /// [`select`](Self::select), for an operation on one or two operands.
    #[inline(always)]
    pub(super) fn select_operation(&mut self, tree: &mut Tree) -> bool {
        self.select_by(
            tree,
            #[inline(always)]
            |this, found, tree| {
                let [to, first, second, ..] = tree.leaves;
                let number = [found.tested as u32];
                match found.template.form {
                    Form::Unary => this.plain::<1, 2>(found, tree, [to, first], &[], 0),
                    Form::Binary => this.plain::<1, 3>(found, tree, [to, first, second], &[], 0),
                    Form::WithNumber => this.plain::<1, 2>(found, tree, [to, first], &number, 0),
                    _ => false,
                }
            },
        )
    }

    /// The same, for a load or a store.
    #[inline(always)]
    pub(super) fn select_access(&mut self, tree: &mut Tree) -> bool {
        self.select_by(
            tree,
            #[inline(always)]
            |this, found, tree| {
                let [to, base, stored, ..] = tree.leaves;
                let [mode, offset] = tree.address;
                let address = Header::ENTRY.with_counts(1, 2).with_address().0;
                let has_base_alone = Address::registers_in(tree.address) == [true, false];
                match found.template.form {
                    _ if !has_base_alone => false,
                    Form::Load => {
                        this.plain::<1, 2>(found, tree, [to, base], &tree.address, address)
                    }
                    Form::Store => {
                        this.plain::<0, 2>(found, tree, [stored, base], &tree.address, address)
                    }
                    Form::StoreNumber => {
                        let immediates = [found.tested as u32, mode, offset];
                        this.plain::<0, 1>(found, tree, [base], &immediates, address)
                    }
                    _ => false,
                }
            },
        )
    }

    /// The same, for a `Branch`.
    #[inline(always)]
    pub(super) fn select_branch(&mut self, tree: &mut Tree) -> bool {
        self.select_by(
            tree,
            #[inline(always)]
            |this, found, tree| {
                if found.template.form != Form::OnFlags || !tree.leaf(Place::First).is_none() {
                    return false;
                }
                let header = tree.sized(this.only_instruction(found));
                let comparison = &mut tree.comparison();
                let Some(found) = this.find_for_flags(comparison) else {
                    return false;
                };
                let [_, left, right, ..] = comparison.leaves;
                let number = [found.tested as u32];
                let is_written = match found.template.form {
                    Form::Compare => this.plain::<0, 2>(found, comparison, [left, right], &[], 0),
                    Form::CompareSelf => {
                        this.plain::<0, 2>(found, comparison, [left, left], &[], 0)
                    }
                    Form::CompareNumber => {
                        this.plain::<0, 1>(found, comparison, [left], &number, 0)
                    }
                    _ => false,
                };
                if !is_written {
                    this.apply(found, comparison);
                }
                let condition = this.number_for(found.template.holds, found, comparison, 0);
                let header = header.with_condition(condition as u8);
                this.machine.terminator(header, &mut [], &[], 0);
                true
            },
        )
    }

    /// Finds the template for `tree`, and applies it unless `write` does that.
    #[inline(always)]
    fn select_by(
        &mut self,
        tree: &mut Tree,
        write: impl FnOnce(&mut Self, Match, &Tree) -> bool,
    ) -> bool {
        if !SPEED {
            return self.select(tree);
        }
        let Some(found) = self.find_for(tree) else {
            return false;
        };
        if !write(self, found, tree) {
            self.apply(found, tree);
        }
        true
    }

    #[inline(always)]
    fn only_instruction(&self, found: Match) -> &'static Instruction {
        &self.cx.templates.instructions[usize::from(found.template.first)]
    }

    /// Writes the only instruction of `found` on `leaves`, of which so many are `RESULTS`. `added`
    /// is what an address adds to its header.
    #[inline(always)]
    fn plain<const RESULTS: usize, const COUNT: usize>(
        &mut self,
        found: Match,
        tree: &Tree,
        leaves: [Leaf; COUNT],
        immediates: &[u32],
        added: u32,
    ) -> bool {
        if !leaves[RESULTS..]
            .iter()
            .fold(true, |all, leaf| all & leaf.is_dying_register())
        {
            return false;
        }
        let instruction = self.only_instruction(found);
        let mut header = Header(tree.sized(instruction).0 + added);
        if !matches!(instruction.condition, Number::Unchanged) {
            header =
                header.with_condition(self.number_for(instruction.condition, found, tree, 0) as u8);
        }
        let mut operands = leaves.map(|leaf| Operand::new(Role::Use, leaf.vreg()).0);
        if RESULTS == 1 {
            let result = self.cx.templates.operands[usize::from(instruction.operands)].0;
            operands[0] = result.renamed(leaves[0].vreg()).0;
        }
        self.machine
            .plain::<RESULTS, COUNT>(header, &mut operands, immediates);
        true
    }
}
