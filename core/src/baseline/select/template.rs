//! Finds the first [template](crate::target::templates) that fits a tree, and writes its
//! instructions.

use super::leaves::Constant;
use super::{Machine, Selector, Tree};
use crate::baseline::{Kind, Leaf};
use crate::error::Fault;
use crate::fault;
use crate::inspect::Event;
use crate::ir::{Opcode, Symbol};
use crate::mir::{Address, Anchor, Operand, Role};
use crate::support::sign_extend;
use crate::target::patterns::Subject;
use crate::target::templates::{Addressing, Instruction, Named, Number, Place, Template, Test};

const NO_TEMPLATE: Fault = fault!(Internal, "no template selects a legal operation");
/// The most operands and immediates of a template's instruction, with those of its address.
const WORDS: usize = 8;

/// A template that fits, with what its last predicate gave.
#[derive(Clone, Copy)]
pub(super) struct Match {
    pub template: &'static Template,
    pub tested: i64,
}

impl<M: Machine> Selector<'_, '_, M> {
    /// Computes `opcode` of two leaves into `to`. The `second` may be none.
    #[inline(never)]
    pub fn compute(&mut self, opcode: Opcode, to: Leaf, first: Leaf, second: Leaf) -> bool {
        self.select_operation(&mut Tree::new(opcode, to, first, second))
    }

    /// [`compute`](Self::compute), for what every target must have a template for.
    #[inline(never)]
    pub fn compute_surely(&mut self, opcode: Opcode, to: Leaf, first: Leaf, second: Leaf) {
        if !self.compute(opcode, to, first, second) {
            self.fail_in(NO_TEMPLATE, opcode, to.scalar().ty());
        }
    }

    /// The same, into a new temporary of the kind of `first`.
    #[inline(never)]
    pub fn computed(&mut self, opcode: Opcode, first: Leaf, second: Leaf) -> Leaf {
        let to = self.temporary(first.kind());
        self.compute_surely(opcode, to, first, second);
        to
    }

    /// [`select`](Self::select), for a tree that every target must have a template for.
    #[cfg_attr(feature = "speed", inline(always))]
    pub(super) fn require(&mut self, tree: &mut Tree) {
        if !self.select(tree) {
            self.lack_template(tree);
        }
    }

    #[cold]
    pub(super) fn lack_template(&mut self, tree: &Tree) {
        self.fail_in(
            NO_TEMPLATE,
            tree.opcode,
            tree.leaf(Place::Root).scalar().ty(),
        );
    }

    /// Computes the results of `tree`, which is used up.
    #[inline(never)]
    pub(super) fn select(&mut self, tree: &mut Tree) -> bool {
        let found = self.find_for(tree);
        found.map(|found| self.apply(found, tree)).is_some()
    }

    #[cfg_attr(feature = "speed", inline(always))]
    pub(super) fn find_for(&self, tree: &Tree) -> Option<Match> {
        self.find(self.cx.templates.starts[tree.opcode as usize], tree)
    }

    /// The template that sets the flags from `tree`.
    #[cfg_attr(feature = "speed", inline(always))]
    pub(super) fn find_for_flags(&self, tree: &Tree) -> Option<Match> {
        let group =
            usize::from(tree.opcode == Opcode::ICmp) + 2 * usize::from(tree.opcode == Opcode::FCmp);
        self.find(self.cx.templates.flags_starts[group], tree)
    }

    /// Writes what sets the flags from the condition at `place`, and returns the flag condition
    /// that then holds.
    #[inline(never)]
    fn set_flags(&mut self, outer: &Tree, place: Place) -> i64 {
        let condition = outer.leaf(place);
        let tree = &mut match place {
            Place::Root => Tree { ..*outer },
            _ if condition.is_none() => outer.comparison(),
            _ => Tree::new(Opcode::Input, condition, Leaf::NONE, Leaf::NONE),
        };
        let Some(found) = self.find_for_flags(tree) else {
            self.lack_template(outer);
            return 0;
        };
        self.apply(found, tree);
        self.number_for(found.template.holds, found, tree, 0)
    }

    /// The first template that fits, of the group at `start`.
    #[cfg_attr(feature = "speed", inline(always))]
    fn find(&self, start: u8, tree: &Tree) -> Option<Match> {
        let all = self.cx.templates.templates;
        let facts = tree.facts();
        for template in all.get(start.into()..)? {
            if !template.ruled_out_by.meets(facts)
                && let Some(tested) = if template.tests == 0 {
                    Some(0)
                } else {
                    self.test(template, tree)
                }
            {
                let position = all.element_offset(template).unwrap_or(0);
                self.cx.options.tell(Event::Template(position));
                return Some(Match { template, tested });
            }
            if template.is_last {
                break;
            }
        }
        None
    }

    /// What the last predicate gives, if `tree` passes all tests.
    #[inline(never)]
    fn test(&self, template: &Template, tree: &Tree) -> Option<i64> {
        let mut tested = 0;
        for &test in self.cx.templates.tests.get(template.tests.into()..)? {
            let passes = match test {
                Test::Predicate(place, predicate) => {
                    tested = self.ask(predicate, tree, place)?;
                    true
                }
                Test::End => break,
                Test::Features(position) => {
                    let requirement = self.cx.templates.requirements[usize::from(position)];
                    let features = self.cx.legality.features;
                    requirement.needs & !features | requirement.lacks & features == 0
                }
                Test::Opcode(_, opcode) => tree.inner == opcode,
                Test::Number(place, number) => {
                    let bits = tree.leaf(place).scalar().bits();
                    sign_extend(self.node(tree, place).aux, bits) == number.into()
                }
                Test::Detail(place, detail) => self.node(tree, place).aux == detail.into(),
            };
            passes.then_some(())?;
        }
        Some(tested)
    }

    /// The opcode of the node at `place`, with its detail or its bits.
    #[cfg_attr(feature = "speed", inline(always))]
    fn node(&self, tree: &Tree, place: Place) -> Constant {
        let leaf = tree.leaf(place);
        let (opcode, aux) = match place {
            Place::Root => (tree.opcode, tree.aux),
            _ if leaf.is_none() => (tree.inner, tree.inner_detail.into()),
            _ => return self.constant(leaf),
        };
        Constant { aux, opcode }
    }

    #[cfg_attr(feature = "speed", inline(always))]
    fn ask(&self, predicate: u8, tree: &Tree, place: Place) -> Option<i64> {
        let Constant { aux, opcode } = self.node(tree, place);
        self.cx.templates.predicates[usize::from(predicate)](&Subject {
            opcode,
            ty: tree.leaf(place).scalar().ty(),
            aux,
            words: core::slice::from_ref(&aux),
            mask: &[],
            signed_width: u8::MAX,
            width: u8::MAX,
            model: self.cx.options.relocation_model,
            features: self.cx.legality.features,
        })
    }

    /// [`ask`](Self::ask), where the template counts on an answer.
    #[inline(never)]
    fn answer(&mut self, predicate: u8, tree: &Tree, place: Place) -> i64 {
        self.ask(predicate, tree, place).unwrap_or_else(|| {
            self.machine.fail(NO_TEMPLATE);
            0
        })
    }

    #[cfg_attr(feature = "speed", inline(always))]
    pub(super) fn number_for(
        &mut self,
        number: Number,
        found: Match,
        tree: &Tree,
        previous: i64,
    ) -> i64 {
        match number {
            Number::Unchanged => previous,
            Number::Tested => found.tested,
            Number::Literal(bytes) => i16::from_le_bytes(bytes).into(),
            Number::UpperHalf => previous >> 32,
            Number::Answer(place, predicate) => self.answer(predicate, tree, place),
            Number::Flags(place) => self.set_flags(tree, place),
        }
    }

    /// A register for `leaf`, which is a constant or stands for the inner operation.
    #[inline(never)]
    fn operand_in_register(&mut self, tree: &Tree, leaf: Leaf) -> Leaf {
        if !leaf.is_none() {
            return self.in_register(leaf);
        }
        let made = self.temporary(leaf.kind());
        self.require(&mut tree.inner_tree(made));
        made
    }

    #[inline(never)]
    pub(super) fn apply(&mut self, found: Match, tree: &mut Tree) {
        let template = found.template;
        let mut places = template.in_registers;
        let mut operand = Leaf::NONE;
        while places != 0 {
            let place = places.trailing_zeros() as usize;
            places &= places - 1;
            operand = tree.leaves[place];
            if !operand.is_register() {
                operand = self.operand_in_register(tree, operand);
                tree.leaves[place] = operand;
            }
        }
        let to = tree.leaf(Place::Root);
        if template.count == 0 {
            return self.assign(to, operand);
        }
        let second = core::mem::replace(&mut tree.leaves[Named::SECOND_RESULT], Leaf::NONE);
        let count = if second.is_none() {
            template.count_for_first
        } else {
            template.count
        };
        if template.ends_with_result {
            tree.leaves[Named::FIRST_RESULT] = to;
        }
        let mut condition = 0;
        let instructions = &self.cx.templates.instructions[template.first.into()..][..count.into()];
        for (done, instruction) in (1..).zip(instructions) {
            if !matches!(instruction.condition, Number::Unchanged) {
                condition = self.number_for(instruction.condition, found, tree, 0) as u8;
            }
            self.write(instruction, found, tree, condition, done == count);
        }
        if !template.ends_with_result {
            self.assign(to, tree.leaves[Named::FIRST_RESULT].dying());
            self.assign(second, tree.leaves[Named::SECOND_RESULT].dying());
        }
    }

    /// Only the instruction that `is_last` in its template lets operands die.
    #[cfg_attr(feature = "speed", inline(always))]
    fn write(
        &mut self,
        instruction: &Instruction,
        found: Match,
        tree: &mut Tree,
        condition: u8,
        is_last: bool,
    ) {
        let table = self.cx.templates;
        let mut header = tree.sized(instruction).with_condition(condition);

        let mut operands = [0; WORDS];
        let mut dying = 0;
        let mut count = 0;
        for &named in &table.operands[instruction.operands.into()..][..header.operand_count()] {
            let mut leaf = tree.leaves[named.name()];
            if !leaf.is_register() {
                let scalar = named
                    .scalar()
                    .unwrap_or_else(|place| tree.leaves[place % Named::COUNT].scalar());
                leaf = self.temporary(Kind::whole(scalar));
                if named.name() <= Named::SECOND_RESULT {
                    leaf = leaf.kept();
                }
                tree.leaves[named.name()] = leaf;
            }
            operands[count % WORDS] = named.0.renamed(leaf.vreg()).0;
            dying |= u32::from(leaf.dies() & named.0.is_use()) << count;
            count += 1;
        }
        if instruction.is_loose && self.cx.legality.features & table.untying != 0 {
            operands[0] = Operand(operands[0]).with_role(Role::Hinted).0;
        }

        let mut immediates = [0; WORDS];
        let mut number = 0;
        let sources =
            &table.immediates[instruction.immediates.into()..][..header.immediate_count()];
        for (immediate, &source) in immediates.iter_mut().zip(sources) {
            number = self.number_for(source, found, tree, number);
            *immediate = number as u32;
        }

        if !matches!(instruction.address, Addressing::None) {
            let mut address = tree.address;
            if !matches!(instruction.address, Addressing::Of(_)) {
                address = self.address_of_root(instruction.address, tree);
            }
            let places = [Place::First, Place::InnerFirst];
            for (is_used, place) in Address::registers_in(address).into_iter().zip(places) {
                if is_used {
                    let leaf = self.in_register(tree.leaf(place));
                    operands[count % WORDS] = Operand::new(Role::Use, leaf.vreg()).0;
                    dying |= u32::from(leaf.dies()) << count;
                    count += 1;
                    header = header.with_counts(1, 0);
                }
            }
            immediates[header.immediate_count()] = address[0];
            immediates[(header.immediate_count() + 1) % WORDS] = address[1];
            header = header.with_address().with_counts(0, 2);
        }

        let operands = &mut operands[..count];
        let immediates = &immediates[..header.immediate_count()];
        let dying = if is_last { dying } else { 0 };
        match tree.opcode {
            Opcode::Branch | Opcode::JumpTable | Opcode::IndirectJump if is_last => {
                self.machine.terminator(header, operands, immediates, dying)
            }
            _ => self
                .machine
                .instruction(header, operands, immediates, dying),
        }
    }

    /// The packed address of the cell or the pooled constant that a template takes for its root.
    #[inline(never)]
    fn address_of_root(&mut self, addressing: Addressing, tree: &Tree) -> [u32; 2] {
        let number = match addressing {
            Addressing::Cell => {
                let cell = Anchor::SymbolCell(Symbol::from_raw(tree.aux as u32));
                return Address::<()>::at(cell, 0).pack();
            }
            Addressing::PooledAnswer(predicate) => self.answer(predicate, tree, Place::Root) as u64,
            _ => tree.aux,
        };
        let added = self.constants.add(&[number]);
        Address::<()>::at(Anchor::Constants, self.machine.keep(added)).pack()
    }
}
