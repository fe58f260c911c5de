//! The matcher: interprets a target's rules on one node.
//!
//! The rules for the node's opcode are tried in order, best first. The first whose pattern matches
//! writes its instructions. A pattern may reach into an operand only if nothing else needs that
//! operand, and if a load in it would still see the same memory.

use core::ops::Range;

use super::sketch::is_sketch;
use super::{Context, Nodes, Output};
use crate::arena::{Region, Vec};
use crate::dag::{Dag, Node, Val};
use crate::error::Result;
use crate::inspect::Event;
use crate::ir::{Effect, Intrinsic, Opcode, Program, Slot, Symbol, Type};
use crate::mir::{Address, Anchor, Draft, Header, Operand, Role, VReg};
use crate::support::{INTRINSICS, SPEED, TUNES, sign_extend};
use crate::target::legality::Types;
use crate::target::patterns::{REGISTERS, SLOTS, Step, Subject};
use crate::{ensure, fault};

/// See [`Dag::long_products`]. This many serve a hash function or the loop of a multiplication.
const LONG_PRODUCTS: u32 = 5;

type Slots = [Val; SLOTS];

/// Turns nodes into machine instructions.
pub(super) struct Matcher<'f, 'm, 's> {
    pub cx: Context<'f>,
    pub nodes: Nodes<'f, 's>,
    pub out: Output<'f, 'm, 's>,
    /// Sketches that some instruction uses and that are not selected yet, each with its result.
    pub pending: Vec<'s, (Val, VReg)>,
    /// For each result of each node in the DAG, its register once something uses it.
    pub node_registers: Vec<'s, VReg>,
    /// For each node in the DAG, its stack slot if it is a `Temporary` that is in use. It stays
    /// empty in a DAG without one.
    pub node_slots: Vec<'s, Slot>,
    /// The version of memory at the node being selected.
    pub chain: u32,
    /// When the instructions being selected run, on the scale of the slots' lifetimes.
    pub now: Range<u32>,
    /// What was being selected at a failure.
    pub culprit: Option<(Opcode, Type)>,
    /// The name of the intrinsic at fault, if one is.
    #[cfg(feature = "intrinsics")]
    pub refused: Option<&'static str>,
}

impl<'f: 's, 'm, 's> Matcher<'f, 'm, 's> {
    pub fn new(cx: Context<'f>, region: Region<'m>, scratch: Region<'s>) -> Result<Self> {
        let out = Output::new(cx, region, scratch)?;
        let mut dag = Dag::new(scratch, cx.legality, cx.target.hooks());
        dag.target = Some(cx.target);
        let attributes = &cx.function.attributes;
        dag.strict_floats = attributes.strict_floats;
        dag.prefers_size = attributes.prefers_size();
        dag.is_blinded = attributes.is_blinded();
        if TUNES && cx.request.is_none() {
            dag.long_products = if dag.prefers_size { 0 } else { LONG_PRODUCTS };
        }
        let sketches = Vec::with_capacity(scratch, 4)?;
        Ok(Self {
            cx,
            nodes: Nodes {
                function: cx.function,
                legality: cx.legality,
                dag,
                sketches,
            },
            out,
            pending: Vec::with_capacity(scratch, 6)?,
            node_registers: Vec::new(scratch),
            node_slots: Vec::new(scratch),
            chain: 0,
            now: 0..0,
            culprit: None,
            #[cfg(feature = "intrinsics")]
            refused: None,
        })
    }
}

impl Matcher<'_, '_, '_> {
    /// Writes one group of instructions that computes `root` into `results`. False if no rule
    /// matches.
    pub fn select_node(&mut self, root: Val, results: [VReg; 2]) -> Result<bool> {
        let &Node { opcode, ty, .. } = self.nodes.node(root);
        let mut slots = [root; SLOTS];
        let Some(program) = self.find_rule(false, opcode, &mut slots) else {
            self.culprit = Some((opcode, ty));
            return Ok(false);
        };
        self.apply(program, &slots, results)?;
        self.out.machine.close_group();
        Ok(true)
    }

    /// [`select_node`](Self::select_node), for a node whose declaration has its only rule.
    #[inline(never)]
    pub fn select_intrinsic(&mut self, root: Val, results: [VReg; 2]) -> Result {
        let mut slots = [root; SLOTS];
        let intrinsic =
            Intrinsic::with_id(self.cx.rules.intrinsics, self.nodes.node(root).detail())?;
        #[cfg(feature = "intrinsics")]
        let results = super::intrinsic::reserved_results(self.nodes.node(root)).unwrap_or(results);
        #[cfg(feature = "intrinsics")]
        if let Some((needs, program)) = &intrinsic.particulars.preferred
            && u32::from(*needs) & !self.cx.legality.features == 0
            && self.check(program, &mut slots)
        {
            self.apply(program, &slots, results)?;
            self.out.machine.close_group();
            return Ok(());
        }
        let matches = self.check(&intrinsic.program, &mut slots);
        #[cfg(feature = "intrinsics")]
        if !matches {
            self.refused = Some(intrinsic.name);
        }
        ensure!(
            matches,
            Invalid,
            "an argument of an intrinsic is not a constant that it takes"
        );
        self.apply(&intrinsic.program, &slots, results)?;
        self.out.machine.close_group();
        Ok(())
    }

    /// Writes what sets the flags from `condition`, and returns the flag condition that then holds.
    /// An ordered comparison runs only once, as the root of its own rule.
    #[inline(never)]
    fn set_flags(&mut self, condition: Val, is_root: bool) -> Result<u8> {
        let mut slots = [condition; SLOTS];
        let node = self.nodes.node(condition);
        // Of an operation with two results, only the second is a condition.
        let is_condition = node.second_type() == crate::ir::Type::VOID || condition.result() == 1;
        let own = (is_root || is_condition && !node.is_ordered())
            .then(|| self.find_rule(true, node.opcode, &mut slots));
        let program = own
            .flatten()
            .or_else(|| self.find_rule(true, Opcode::Nop, &mut slots));
        self.apply(
            program.ok_or(fault!(Internal, "no rule tests a condition"))?,
            &slots,
            [VReg::NONE; 2],
        )
    }

    /// The program of the first rule that matches the tree in slot zero.
    #[inline]
    fn find_rule(
        &self,
        sets_flags: bool,
        opcode: Opcode,
        slots: &mut Slots,
    ) -> Option<&'static Program> {
        let features = self.cx.legality.features;
        let is_flat = is_sketch(slots[0]);
        let root = self.nodes.node(slots[0]);
        let ty = Types::one(if opcode == Opcode::Nop {
            self.nodes.type_of(slots[0])
        } else {
            root.ty
        });
        let mut operands = [Opcode::Nop; 2];
        if SPEED {
            for (opcode, &operand) in operands.iter_mut().zip(root.inline_operands()) {
                *opcode = self.nodes.node(operand).opcode;
            }
        }
        let all = if sets_flags {
            self.cx.rules.flags
        } else {
            self.cx.rules.values.rules
        };
        let rules = if sets_flags {
            all
        } else {
            self.cx.rules.values.from(opcode)
        };
        for rule in &rules[rules.iter().position(|rule| rule.opcode == opcode)?..] {
            if rule.opcode != opcode {
                break;
            }
            if !rule.operands.allow(operands) {
                continue;
            }
            let condition = self.cx.rules.conditions[usize::from(rule.condition)];
            let applies = rule.types.meets(ty)
                && !(condition.is_deep && is_flat)
                && condition.allows(features);
            if applies && self.check(&rule.program, slots) {
                self.cx.options.tell(Event::Rule {
                    sets_flags,
                    position: all.element_offset(rule).unwrap_or(0),
                });
                return Some(&rule.program);
            }
        }
        None
    }

    #[cfg_attr(feature = "speed", inline(always))]
    fn check(&self, program: &Program, slots: &mut Slots) -> bool {
        let mut bound = 0;
        let mut newest = slots[0];
        let mut node = self.nodes.node(slots[0]);
        for &step in &self.cx.rules.steps[program.checks.into()..] {
            let holds = match step {
                Step::Operand { of, index } => {
                    newest = self.nodes.node(slots[usize::from(of)]).args[usize::from(index)];
                    bound += 1;
                    node = self.nodes.node(newest);
                    slots[bound] = newest;
                    true
                }
                Step::Part(index) => {
                    newest = self
                        .nodes
                        .dag
                        .operand(self.nodes.node(slots[0]), index.into());
                    bound += 1;
                    node = self.nodes.node(newest);
                    slots[bound] = newest;
                    true
                }
                Step::Inner(opcode) => {
                    node.opcode == opcode && newest.result() == 0 && self.can_fold(newest)
                }
                Step::Shared(opcode) => node.opcode == opcode && newest.result() == 0,
                Step::Same(other) => newest == slots[usize::from(other)],
                Step::Number(number) => {
                    let bits = if node.ty.is_vector() {
                        self.nodes.dag.number(newest)
                    } else {
                        Some(node.aux)
                    };
                    bits.is_some_and(|bits| sign_extend(bits, node.ty.lane_bits()) == number.into())
                        && node.ty.lane_bits() <= 64
                }
                Step::Detail(detail) => node.detail() == detail.into(),
                Step::Type { slot, set } => self.cx.rules.sets[usize::from(set)]
                    .meets(Types::one(self.nodes.type_of(slots[usize::from(slot)]))),
                Step::Memory(set) => {
                    self.cx.rules.sets[usize::from(set)].meets(Types::one(node.memory_type()))
                }
                Step::Test(predicate) => self.ask(predicate, slots, bound as u8).is_some(),
                _ => break,
            };
            if !holds {
                return false;
            }
        }
        true
    }

    /// Whether the node being selected can compute `value` itself, at no cost to anyone else.
    fn can_fold(&self, value: Val) -> bool {
        let node = self.nodes.node(value);
        let sees_same_memory = node.opcode.effect() == Effect::Pure || node.chain == self.chain;
        is_sketch(value)
            || self.nodes.dag.uses(value) == 1 && !node.is_ordered() && sees_same_memory
    }

    #[cfg_attr(feature = "speed", inline(always))]
    fn ask(&self, predicate: u8, slots: &Slots, slot: u8) -> Option<i64> {
        let node = self.nodes.node(slots[usize::from(slot)]);
        let words = if node.opcode == Opcode::Const {
            self.nodes.dag.words(node)
        } else {
            &[]
        };
        let mask = if node.opcode == Opcode::Shuffle {
            self.nodes.dag.mask(node)
        } else {
            &[]
        };
        let [width, signed_width] = match slots[usize::from(slot)].result() {
            0 => node.widths,
            _ => [u8::MAX; 2],
        };
        let subject = Subject {
            opcode: node.opcode,
            ty: self.type_in(slots, slot),
            aux: node.aux,
            words,
            mask,
            signed_width,
            width,
            model: self.cx.options.relocation_model,
            features: self.cx.legality.features,
        };
        self.cx.rules.predicates[usize::from(predicate)](&subject)
    }

    /// An operand may be a second result, of another type than its node. The root stands for its
    /// node.
    #[cfg_attr(feature = "speed", inline(always))]
    fn type_in(&self, slots: &Slots, slot: u8) -> crate::ir::Type {
        if slot == 0 {
            self.nodes.node(slots[0]).ty
        } else {
            self.nodes.type_of(slots[usize::from(slot)])
        }
    }

    /// Runs the actions of a rule, and returns the condition that they end with.
    fn apply(
        &mut self,
        program: &Program,
        slots: &Slots,
        [first, second]: [VReg; 2],
    ) -> Result<u8> {
        let mut registers = [VReg::NONE; REGISTERS];
        registers[0] = first;
        registers[1] = second;
        let mut draft = Draft::new(Header::ENTRY);
        let mut condition = 0;
        let mut fixed = None;
        let mut bytes = 0;
        let at = |slot: u8| slots[usize::from(slot)];
        for &step in &self.cx.rules.steps[program.actions.into()..] {
            let answer = |slot, predicate| {
                self.ask(predicate, slots, slot)
                    .ok_or(fault!(Internal, "a rule's operand has no value"))
            };
            match step {
                Step::Flags(slot) => condition = self.set_flags(at(slot), slot == 0)?,
                Step::Condition(literal) => condition = literal,
                Step::ConditionOf { slot, predicate } => condition = answer(slot, predicate)? as u8,
                Step::TemporaryLike { register, slot } => {
                    registers[usize::from(register)] =
                        self.out.new_registers(self.type_in(slots, slot))?
                }
                Step::Temporary { register, ty } => {
                    registers[usize::from(register)] = self
                        .out
                        .new_registers(self.cx.rules.types[usize::from(ty)])?
                }
                Step::FurtherResult { register, position } if INTRINSICS => {
                    registers[usize::from(register)] = VReg(first.0 + u32::from(position))
                }
                Step::Begin(_) | Step::BeginFirst => {
                    let inst = if let Step::Begin(inst) = step {
                        u16::from_le_bytes(inst)
                    } else {
                        program.instruction
                    };
                    draft.restart(
                        self.cx.rules.headers[usize::from(inst)].with_condition(condition),
                    );
                    bytes = self.nodes.node(slots[0]).ty.bytes();
                }
                Step::SizeOf(slot) => bytes = self.type_in(slots, slot).bytes(),
                Step::SizeOfMemory(slot) => bytes = self.nodes.node(at(slot)).memory_type().bytes(),
                Step::Size(literal) => bytes = literal.into(),
                Step::Fixed(reg) => fixed = Some(reg),
                Step::Register(role, register) | Step::Loosened(role, register) => {
                    let is_loose = matches!(step, Step::Loosened(..))
                        && self.cx.legality.features & self.cx.rules.untying != 0;
                    let role = if is_loose { Role::Hinted } else { role };
                    let vreg = &mut registers[usize::from(register)];
                    if *vreg == VReg::NONE {
                        *vreg = self.out.new_registers(
                            self.nodes
                                .type_of(Val(slots[0].0 & !1 | u32::from(register))),
                        )?;
                    }
                    let operand = Operand::new(role, *vreg);
                    draft.operand(fixed.take().map_or(operand, |reg| operand.fixed(reg)));
                }
                Step::Use(slot) => {
                    let operand = Operand::new(Role::Use, self.register(at(slot))?);
                    draft.operand(fixed.take().map_or(operand, |reg| operand.fixed(reg)));
                }
                Step::Address(slot) => draft.address(&self.address(at(slot), bytes, slot == 0)?),
                Step::Pooled(slot) => draft.address(&self.pooled(at(slot))?),
                Step::PooledNumber { slot, predicate } => {
                    let number = answer(slot, predicate)? as u64;
                    draft.address(&Address::at(
                        Anchor::Constants,
                        self.out.machine.constants.add(&[number])?,
                    ));
                }
                Step::Cell(slot) => draft.address(&Address::at(
                    Anchor::SymbolCell(Symbol::from_raw(self.nodes.node(at(slot)).detail())),
                    0,
                )),
                Step::Immediate { slot, predicate } => {
                    draft.immediate(answer(slot, predicate)? as u32)
                }
                Step::WideImmediate { slot, predicate } => {
                    let number = answer(slot, predicate)?;
                    draft.immediate(number as u32);
                    draft.immediate((number >> 32) as u32);
                }
                Step::Literal(literal) => draft.immediate(i16::from_le_bytes(literal) as u32),
                Step::End => {
                    draft.widen(bytes);
                    self.out.machine.push(&mut draft)?;
                }
                Step::Alias(slot) => {
                    let same = self.register(at(slot))?;
                    ensure!(
                        first != VReg::NONE,
                        Internal,
                        "a rule renames a result that is not wanted"
                    );
                    self.out.machine.alias(first, same);
                }
                Step::ForSecond if second != VReg::NONE => {}
                _ => break,
            }
        }
        Ok(condition)
    }

    fn pooled(&mut self, constant: Val) -> Result<Address<VReg>> {
        let node = *self.nodes.node(constant);
        Ok(Address::at(
            Anchor::Constants,
            self.out
                .machine
                .constants
                .add(self.nodes.dag.words(&node))?,
        ))
    }
}
