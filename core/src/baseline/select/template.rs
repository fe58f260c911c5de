//! Finds the first [template](crate::target::templates) that fits a tree, and writes its
//! instructions.

use super::{Machine, Node, Selector};
use crate::error::{Fault, Result};
use crate::inspect::Event;
use crate::ir::{Opcode, Symbol};
use crate::mir::{Address, Anchor, Header, Operand, Role, VReg};
use crate::support::sign_extend;
use crate::target::patterns::Subject;
use crate::target::templates::{
    Addressing, Facts, Instruction, Named, Number, Place, Scalar, Template, Test,
};
use crate::{ensure, fault};

const NO_TEMPLATE: Fault = fault!(Internal, "no template selects a legal operation");
/// The most operands and immediates of a template's instruction, with those of its address.
const OPERANDS: usize = 8;
const IMMEDIATES: usize = 6;

/// An operation with its operands.
pub(super) struct Tree<'t> {
    /// By [`Place`]. It ends after the last that the tree has.
    pub nodes: &'t [Node],
    facts: Facts,
    /// What the operation loads or stores.
    memory: Scalar,
    /// What stands in the place of the first operand, for an access whose address is folded.
    pub address: Option<&'t Address<VReg>>,
}

impl<'t> Tree<'t> {
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn new(nodes: &'t [Node]) -> Self {
        use Place::*;
        let mut facts = if nodes.len() > InnerFirst as usize {
            Facts::NONE
        } else {
            Facts::NOTHING_IS_NESTED
        };
        for (node, place) in nodes
            .iter()
            .zip([Root, First, Second, Third, InnerFirst, InnerSecond])
        {
            facts = facts.and(Facts::of_type(place, node.kind.scalar));
            if place != Root && node.opcode != Opcode::Const {
                facts = facts.and(Facts::not_constant(place));
            }
        }
        Self {
            nodes,
            facts,
            memory: Scalar::Void,
            address: None,
        }
    }

    /// The same tree, as an access to `memory`.
    #[inline]
    pub fn accessing(self, memory: Scalar, address: Option<&'t Address<VReg>>) -> Self {
        let facts = self.facts.and(Facts::of_type(Place::Memory, memory));
        Self {
            facts,
            memory,
            address,
            ..self
        }
    }

    #[inline]
    pub fn node(&self, place: usize) -> &Node {
        self.nodes.get(place).unwrap_or(&Node::NONE)
    }

    /// `instruction`'s header, with its size.
    #[inline]
    pub fn sized(&self, instruction: &Instruction) -> Header {
        let scalar = match instruction.size {
            None => return instruction.header,
            Some(Place::Memory) => self.memory,
            Some(place) => self.node(place as usize).kind.scalar,
        };
        instruction.header.with(scalar.size_in_header())
    }

    /// The tree of the operand at `place`, if that is an operation.
    #[inline]
    pub fn nested(&self, place: usize) -> Option<[Node; 3]> {
        let root = *self.node(place);
        let inner = [Place::InnerFirst, Place::InnerSecond].map(|place| *self.node(place as usize));
        let is_operation =
            place != 0 && matches!(root.opcode, Opcode::ICmp | Opcode::FCmp | Opcode::Shl);
        is_operation.then_some([root, inner[0], inner[1]])
    }
}

/// A template that fits, with what its last predicate gave.
#[derive(Clone, Copy)]
pub(super) struct Match {
    pub template: &'static Template,
    pub tested: i64,
}

/// The virtual registers of a template's names, and a bit for each that its last instruction may
/// be the last to read.
struct Names {
    registers: [VReg; Named::COUNT],
    dying: u32,
}

impl<M: Machine> Selector<'_, '_, M> {
    /// Computes the tree of `nodes` into `to`.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn compute(&mut self, nodes: &[Node], to: VReg) -> Result<bool> {
        self.select(&Tree::new(nodes), [to, VReg::NONE])
    }

    /// [`compute`](Self::compute), for a tree that every target must have a template for.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn require(&mut self, nodes: &[Node], to: VReg) -> Result {
        self.require_tree(&Tree::new(nodes), to)
    }

    #[cfg_attr(feature = "speed", inline(always))]
    pub(super) fn require_tree(&mut self, tree: &Tree<'_>, to: VReg) -> Result {
        if self.select(tree, [to, VReg::NONE])? {
            Ok(())
        } else {
            Err(self.lack_template(*tree.node(0)))
        }
    }

    #[cold]
    pub(super) fn lack_template(&mut self, root: Node) -> Fault {
        self.fail_in(NO_TEMPLATE, root.opcode, root.kind.scalar.ty())
    }

    /// [`require`](Self::require), into a new temporary.
    #[inline(never)]
    pub fn computed(&mut self, nodes: &[Node]) -> Result<Node> {
        let (vreg, node) = self.temporary(nodes[0].kind)?;
        self.require(nodes, vreg).map(|()| node)
    }

    /// Computes the results of `tree` into those of `to` that are wanted.
    #[inline(never)]
    pub(super) fn select(&mut self, tree: &Tree<'_>, to: [VReg; 2]) -> Result<bool> {
        match self.find_for(tree) {
            Some(found) => self.apply(found, tree, to).map(|()| true),
            None => Ok(false),
        }
    }

    #[cfg_attr(feature = "speed", inline(always))]
    pub(super) fn find_for(&self, tree: &Tree<'_>) -> Option<Match> {
        self.find(self.cx.templates.starts[tree.node(0).opcode as usize], tree)
    }

    /// The template that sets the flags from `tree`.
    #[cfg_attr(feature = "speed", inline(always))]
    pub(super) fn find_for_flags(&self, tree: &Tree<'_>) -> Result<Match> {
        let group = match tree.node(0).opcode {
            Opcode::ICmp => 1,
            Opcode::FCmp => 2,
            _ => 0,
        };
        self.find(self.cx.templates.flags_starts[group], tree)
            .ok_or(NO_TEMPLATE)
    }

    /// Writes what sets the flags from the condition at `place`, and returns the flag condition
    /// that then holds.
    #[inline(never)]
    fn set_flags(&mut self, outer: &Tree<'_>, place: usize) -> Result<i64> {
        let nested = outer.nested(place);
        let nodes = match &nested {
            Some(nested) => nested,
            None if place == 0 => outer.nodes,
            None => &outer.nodes[place..=place],
        };
        let tree = Tree::new(nodes);
        let found = self.find_for_flags(&tree)?;
        self.apply(found, &tree, [VReg::NONE; 2])?;
        self.number(found.template.holds, found, &tree, 0)
    }

    #[cfg_attr(feature = "speed", inline(always))]
    fn find(&self, start: u8, tree: &Tree<'_>) -> Option<Match> {
        let all = self.cx.templates.templates;
        for template in all.get(start.into()..)? {
            if !template.ruled_out_by.meets(tree.facts)
                && let Some(tested) = self.test(template, tree)
            {
                self.cx
                    .options
                    .tell(Event::Template(all.element_offset(template).unwrap_or(0)));
                return Some(Match { template, tested });
            }
            if template.is_last {
                break;
            }
        }
        None
    }

    /// What the last predicate gives, if `tree` passes all tests.
    #[cfg_attr(feature = "speed", inline(always))]
    fn test(&self, template: &Template, tree: &Tree<'_>) -> Option<i64> {
        let mut tested = 0;
        if template.tests == 0 {
            return Some(tested);
        }
        for &test in &self.cx.templates.tests[template.tests.into()..] {
            let passes = match test {
                Test::Predicate(place, predicate) => {
                    tested = self.ask(predicate, tree.node(place as usize))?;
                    true
                }
                Test::End => break,
                Test::Features(position) => {
                    let requirement = self.cx.templates.requirements[usize::from(position)];
                    let features = self.cx.legality.features;
                    requirement.needs & !features | requirement.lacks & features == 0
                }
                Test::Opcode(place, opcode) => tree.node(place as usize).opcode == opcode,
                Test::Number(place, number) => {
                    let node = tree.node(place as usize);
                    sign_extend(node.aux, node.kind.scalar.bits()) == number.into()
                }
                Test::Detail(place, detail) => tree.node(place as usize).aux == detail.into(),
            };
            passes.then_some(())?;
        }
        Some(tested)
    }

    #[cfg_attr(feature = "speed", inline(always))]
    fn ask(&self, predicate: u8, node: &Node) -> Option<i64> {
        self.cx.templates.predicates[usize::from(predicate)](&Subject {
            opcode: node.opcode,
            ty: node.kind.scalar.ty(),
            aux: node.aux,
            words: core::slice::from_ref(&node.aux),
            mask: &[],
            model: self.cx.options.relocation_model,
            features: self.cx.legality.features,
        })
    }

    #[cfg_attr(feature = "speed", inline(always))]
    pub(super) fn number(
        &mut self,
        number: Number,
        found: Match,
        tree: &Tree<'_>,
        previous: i64,
    ) -> Result<i64> {
        Ok(match number {
            Number::Unchanged => previous,
            Number::Tested => found.tested,
            Number::Literal(bytes) => i16::from_le_bytes(bytes).into(),
            Number::UpperHalf => previous >> 32,
            Number::Answer(place, predicate) => {
                self.answer(predicate, tree.node(place as usize))?
            }
            Number::Flags(place) => self.set_flags(tree, place as usize)?,
        })
    }

    #[inline]
    fn answer(&self, predicate: u8, node: &Node) -> Result<i64> {
        self.ask(predicate, node)
            .ok_or(fault!(Internal, "a rule's operand has no value"))
    }

    /// The virtual register of the node at `place`, which is computed first if need be.
    #[cfg_attr(feature = "speed", inline(always))]
    fn register_at(&mut self, tree: &Tree<'_>, place: usize) -> Result<VReg> {
        match tree.node(place).vreg() {
            Some(vreg) => Ok(vreg),
            None => self.computed_at(tree, place),
        }
    }

    #[inline(never)]
    fn computed_at(&mut self, tree: &Tree<'_>, place: usize) -> Result<VReg> {
        let leaf = match tree.nested(place) {
            Some(nested) => self.computed(&nested)?,
            None => *tree.node(place),
        };
        self.register(leaf)
    }

    #[inline(never)]
    pub(super) fn apply(&mut self, found: Match, tree: &Tree<'_>, to: [VReg; 2]) -> Result {
        let template = found.template;
        let mut names = Names {
            registers: [VReg::NONE; Named::COUNT],
            dying: u32::MAX << (Named::SECOND_RESULT + 1)
                | u32::from(to[0] == VReg::NONE) << Named::FIRST_RESULT,
        };
        let mut places = template.in_registers;
        while places != 0 {
            let place = places.trailing_zeros() as usize;
            places &= places - 1;
            names.registers[place] = self.register_at(tree, place)?;
            names.dying |= u32::from(tree.node(place).dies) << place;
        }
        if template.count == 0 {
            let place = template.in_registers.trailing_zeros() as usize;
            let same = Node::input(names.registers[place % Named::COUNT], tree.node(0).kind);
            return self.assign(
                to[0],
                Node {
                    dies: tree.node(place).dies,
                    ..same
                },
            );
        }
        let count = if to[1] == VReg::NONE {
            template.count_for_first
        } else {
            template.count
        };
        if template.ends_with_result {
            names.registers[Named::FIRST_RESULT] = to[0];
        }
        let mut condition = 0;
        let instructions = &self.cx.templates.instructions[template.first.into()..][..count.into()];
        for (done, instruction) in (1..).zip(instructions) {
            condition = self.number(instruction.condition, found, tree, condition)?;
            self.write(
                instruction,
                found,
                tree,
                &mut names,
                (condition as u8, done == count),
            )?;
        }
        if !template.ends_with_result {
            for (to, made) in to.into_iter().zip(&names.registers[Named::FIRST_RESULT..]) {
                if to != VReg::NONE {
                    self.copy(to, *made, true)?;
                }
            }
        }
        Ok(())
    }

    #[cfg_attr(feature = "speed", inline(always))]
    fn write(
        &mut self,
        instruction: &Instruction,
        found: Match,
        tree: &Tree<'_>,
        names: &mut Names,
        (condition, is_last): (u8, bool),
    ) -> Result {
        let table = self.cx.templates;
        let mut header = tree.sized(instruction).with_condition(condition);

        let mut operands = [0; OPERANDS];
        let mut dying = 0;
        let named = &table.operands[instruction.operands.into()..][..header.operand_count()];
        for (position, (operand, &named)) in operands.iter_mut().zip(named).enumerate() {
            let register = &mut names.registers[named.name()];
            if *register == VReg::NONE {
                let scalar = named
                    .scalar()
                    .unwrap_or_else(|place| tree.node(place).kind.scalar);
                *register = self.machine.temporary(self.cx.class(scalar))?;
            }
            *operand = named.0.renamed(*register).0;
            dying |= (names.dying >> named.name() & 1) << position;
        }
        if instruction.is_loose && self.cx.legality.features & table.untying != 0 {
            operands[0] = Operand(operands[0]).with_role(Role::Hinted).0;
        }

        let mut immediates = [0; IMMEDIATES];
        let mut number = 0;
        let sources =
            &table.immediates[instruction.immediates.into()..][..header.immediate_count()];
        for (immediate, &source) in immediates.iter_mut().zip(sources) {
            number = self.number(source, found, tree, number)?;
            *immediate = number as u32;
        }

        if !matches!(instruction.address, Addressing::None) {
            let (address, dies) = match tree.address {
                Some(&address) => (address, tree.node(Place::First as usize).dies),
                None => self.address_in(instruction.address, tree)?,
            };
            for vreg in [address.base, address.index].into_iter().flatten() {
                operands[header.operand_count()] = Operand::new(Role::Use, vreg).0;
                dying |= u32::from(dies) << header.operand_count();
                header = header.with_counts(1, 0);
            }
            immediates[header.immediate_count()..][..2].copy_from_slice(&address.pack());
            header = header.with_address().with_counts(0, 2);
        }
        self.hand_over(
            header,
            &mut operands,
            &immediates,
            tree,
            is_last.then_some(dying),
        )
    }

    /// `dying` is given for a template's last instruction.
    #[cfg_attr(feature = "speed", inline(always))]
    fn hand_over(
        &mut self,
        header: Header,
        operands: &mut [u32],
        immediates: &[u32],
        tree: &Tree<'_>,
        dying: Option<u32>,
    ) -> Result {
        let operands = &mut operands[..header.operand_count()];
        let immediates = &immediates[..header.immediate_count()];
        match (tree.node(0).opcode, dying) {
            (Opcode::Branch | Opcode::JumpTable | Opcode::IndirectJump, Some(dying)) => {
                self.machine.terminator(header, operands, immediates, dying)
            }
            _ => self
                .machine
                .instruction(header, operands, immediates, dying.unwrap_or(0)),
        }
    }

    /// An address that was not folded beforehand, and whether its registers die.
    #[inline(never)]
    fn address_in(
        &mut self,
        addressing: Addressing,
        tree: &Tree<'_>,
    ) -> Result<(Address<VReg>, bool)> {
        let root = tree.node(0);
        let plain = Address::at(Anchor::None, 0);
        let (anchor, offset) = match addressing {
            Addressing::Of(Place::Root) if let Some(anchored) = root.anchor() => anchored,
            Addressing::Of(Place::Root) => {
                ensure!(
                    tree.nested(Place::Second as usize).is_some(),
                    Internal,
                    "a rule takes a node for an address that it is not"
                );
                let [base, index, shift] = [Place::First, Place::InnerFirst, Place::InnerSecond]
                    .map(|place| *tree.node(place as usize));
                let address = Address {
                    base: Some(self.register(base)?),
                    index: Some(self.register(index)?),
                    shift: shift.aux as u8,
                    ..plain
                };
                return Ok((address, base.dies && index.dies));
            }
            Addressing::Of(place) => {
                let base = *tree.node(place as usize);
                return Ok((
                    Address {
                        base: Some(self.register(base)?),
                        ..plain
                    },
                    base.dies,
                ));
            }
            Addressing::Cell => (Anchor::SymbolCell(Symbol::from_raw(root.aux as u32)), 0),
            Addressing::PooledAnswer(predicate) => {
                let number = self.answer(predicate, root)? as u64;
                (Anchor::Constants, self.constants.add(&[number])?)
            }
            Addressing::Pooled | Addressing::None => {
                (Anchor::Constants, self.constants.add(&[root.aux])?)
            }
        };
        Ok((Address::at(anchor, offset), true))
    }
}
