//! Legalizes the DAG of one stretch, and selects it from its last node to its first.
//!
//! A node is selected only if it has an effect, or if something has asked for its register. A node
//! that all its users folded into their patterns has neither, and so is passed over.

use core::ops::Range;

use super::call::Call;
use super::{Selector, translate};
use crate::dag::node::Source;
use crate::dag::{CallInfo, Node, Val};
use crate::error::Result;
use crate::inspect::{Event, View};
use crate::ir::{Inst, Opcode, TailCall, Type, Value};
use crate::mir::VReg;
use crate::support::{RAW, UNWINDS};
use crate::target::patterns::CARRY_IN_FLAGS;

/// How many nodes without code may lie between two links of a carry chain.
const LONGEST_CARRY_GAP: usize = 16;

impl Selector<'_, '_, '_> {
    /// Selects the instructions in `range`, and the block's terminator if it is given.
    pub fn through_dag(&mut self, range: Range<u32>, terminator: Option<Inst>) -> Result {
        self.matcher.nodes.dag.clear();
        self.translator
            .instructions(&mut self.matcher, range, self.calls.result_address)?;
        if let Some(tracker) = self.tracker.get_mut() {
            tracker.follow_values(&mut self.matcher.nodes.dag, &self.translator)?;
        }
        self.translator
            .finish(&mut self.matcher, terminator, self.calls.result_address)?;
        self.select_dag()
    }

    /// Defines the registers from `first` on as the constant `value`.
    pub fn make_constant(&mut self, value: Value, first: VReg) -> Result {
        if self.cx.legality.is_simple(self.cx.function.type_of(value)) {
            self.matcher.nodes.sketches.clear();
            let leaf = self.matcher.nodes.leaf(value)?;
            return self.matcher.require(leaf, first);
        }
        self.matcher.nodes.dag.clear();
        let constant = translate::import(&mut self.matcher.nodes.dag, self.cx.function, value);
        self.matcher
            .nodes
            .dag
            .export(constant, |part| u64::from(first.0 + part));
        self.select_dag()
    }

    /// The first register in which a parameter of `ty` arrives, to end up in those from `first` on.
    pub fn arrival_registers(&mut self, ty: Type, first: VReg) -> Result<VReg> {
        if self.cx.legality.repacked(ty).is_none() {
            return Ok(first);
        }
        let arrivals = self.matcher.out.passed_registers(ty)?;
        self.matcher.nodes.dag.clear();
        let value = self.matcher.nodes.dag.received(
            ty.without_pointers(self.cx.legality.word()),
            &mut |dag, part, index| {
                dag.input(part, |_| Source::Register(VReg(arrivals.0 + index)).raw())
            },
        );
        self.matcher
            .nodes
            .dag
            .export(value, |part| u64::from(first.0 + part));
        self.select_dag().map(|()| arrivals)
    }

    #[inline(never)]
    fn select_dag(&mut self) -> Result {
        let options = self.cx.options;
        let legalized = self
            .matcher
            .nodes
            .dag
            .legalize(&mut |stage, dag| options.tell(Event::Made(View::Dag(stage, dag))));
        legalized
            .inspect_err(|_| self.matcher.culprit = self.matcher.nodes.dag.failed_operation())?;
        self.matcher.node_slots.clear();
        self.matcher.node_registers.clear();
        self.matcher
            .node_registers
            .resize(2 * self.matcher.nodes.dag.len(), VReg::NONE)?;
        // The node whose carry the last selected one takes from the flags.
        let mut carrying = None;
        for index in (0..self.matcher.nodes.dag.len()).rev() {
            if let Some(tracker) = self.tracker.get_mut() {
                tracker.reach_node(&mut self.matcher, index + 1)?;
            }
            let value = Val::new(index, 0);
            let node = self.matcher.nodes.dag.node(value);
            let results = [0, 1].map(|result| self.matcher.node_registers[2 * index + result]);
            let must_carry = carrying == Some(index);
            if !node.is_ordered() && results == [VReg::NONE; 2] && !must_carry {
                continue;
            }
            options.tell(Event::SelectingNode {
                node: value.index(),
                written: self.matcher.out.machine.word_count(),
            });
            self.matcher.chain = node.chain;
            self.matcher.nodes.sketches.clear();
            match node.opcode {
                Opcode::Export => self.export(node.args[0], VReg(node.detail()))?,
                Opcode::Call => self.call_node(value, results[0])?,
                Opcode::Raw if RAW => self.matcher.select_pseudo(node.aux)?,
                Opcode::Intrinsic | Opcode::OrderedIntrinsic => {
                    self.matcher.select_intrinsic(value, results)?
                }
                Opcode::Return => {
                    self.calls.list_nodes(
                        &self.matcher.nodes.dag,
                        self.matcher.nodes.dag.operands(node),
                    )?;
                    self.calls.ret(&mut self.matcher)?;
                }
                _ => {
                    let Node {
                        opcode, ty, args, ..
                    } = *node;
                    let root = if let Some(source) = self.carry_source(value) {
                        carrying = Some(source);
                        self.matcher
                            .nodes
                            .sketch(opcode, ty, &args, CARRY_IN_FLAGS.into())?
                    } else if must_carry {
                        value
                    } else {
                        self.without_unwanted_result(value, results)?
                    };
                    let selected = self.matcher.select_node(root, results)?;
                    self.matcher.check_selected(selected)?;
                }
            }
        }
        self.tracker
            .get_mut()
            .map_or(Ok(()), |tracker| tracker.finish_dag(&mut self.matcher))
    }

    /// The position of the node that gives `value` its carry and gives it to nothing else, if no code
    /// lies between the two.
    #[inline]
    fn carry_source(&self, value: Val) -> Option<usize> {
        use Opcode::*;
        let dag = &self.matcher.nodes.dag;
        let node = dag.node(value);
        let carry = node.args[2];
        let (AddCarry | SubBorrow) = node.opcode else {
            return None;
        };
        let is_chain = matches!(
            (dag.opcode(carry), node.opcode),
            (UAddOverflow | AddCarry, AddCarry) | (USubOverflow | SubBorrow, SubBorrow)
        );
        let has_no_code = |index| {
            !dag.is_live(index) || matches!(dag.opcode(Val::new(index, 0)), Input | Const | Undef)
        };
        let between = carry.index() + 1..value.index();
        let is_next = between.len() <= LONGEST_CARRY_GAP && between.into_iter().all(has_no_code);
        (is_chain && carry.result() == 1 && dag.uses(carry) == 1 && is_next).then(|| carry.index())
    }

    /// The plain operation, if nothing wants the overflow of a checked one in a register.
    fn without_unwanted_result(&mut self, value: Val, results: [VReg; 2]) -> Result<Val> {
        let Node {
            opcode,
            ty,
            args: [left, right, _],
            ..
        } = *self.matcher.nodes.node(value);
        let plain = match opcode {
            _ if results[1] != VReg::NONE => return Ok(value),
            Opcode::SAddOverflow | Opcode::UAddOverflow => Opcode::Add,
            Opcode::SSubOverflow | Opcode::USubOverflow => Opcode::Sub,
            Opcode::SMulOverflow | Opcode::UMulOverflow => Opcode::Mul,
            _ => return Ok(value),
        };
        self.matcher.nodes.sketch(plain, ty, &[left, right], 0)
    }

    /// Makes `name` the register in which `value` leaves the DAG.
    fn export(&mut self, value: Val, name: VReg) -> Result {
        let is_defined_here = !matches!(
            self.matcher.nodes.node(value).opcode,
            Opcode::Input | Opcode::CallResult | Opcode::Freeze
        );
        let has_register = self.matcher.node_registers[value.0 as usize] != VReg::NONE;
        let is_late = self.is_step(value)
            && self.matcher.nodes.dag.uses(value) == 1 + u32::from(has_register);
        if is_defined_here && !has_register {
            self.matcher.node_registers[value.0 as usize] = name;
        } else {
            let same = self.matcher.register(value)?;
            self.matcher.out.machine.alias(name, same);
        }
        if is_late {
            // Select a step such as `p + 4` here, at the end of the stretch. `p` is then dead, so
            // the result can take its register. An earlier user of the sum computes it for itself.
            let own = core::mem::replace(
                &mut self.matcher.node_registers[value.0 as usize],
                VReg::NONE,
            );
            self.cx.options.tell(Event::SelectingNode {
                node: value.index(),
                written: self.matcher.out.machine.word_count(),
            });
            let selected = self.matcher.select_node(value, [own, VReg::NONE])?;
            self.matcher.check_selected(selected)?;
        }
        Ok(())
    }

    /// Whether `value` adds a constant to something from outside the DAG, as `p++` does.
    fn is_step(&self, value: Val) -> bool {
        let Node {
            opcode,
            args: [left, right, _],
            ..
        } = *self.matcher.nodes.node(value);
        opcode == Opcode::Add
            && self.matcher.nodes.node(left).opcode == Opcode::Input
            && self.matcher.nodes.node(right).opcode == Opcode::Const
    }

    fn call_node(&mut self, value: Val, results: VReg) -> Result {
        let node = self.matcher.nodes.dag.node(value);
        let callee = self.matcher.nodes.dag.operand(node, 0);
        let info = CallInfo::from_raw(node.aux);
        self.calls.list_nodes(
            &self.matcher.nodes.dag,
            &self.matcher.nodes.dag.operands(node)[1..],
        )?;
        let fixed_params = info.fixed_params.map(usize::from);
        let is_tail = info.tail == TailCall::Required;
        let is_invoked = UNWINDS && node.aux & CallInfo::INVOKED != 0;
        self.calls.call(
            &mut self.matcher,
            Call {
                callee,
                param_count: info.params.into(),
                fixed_params,
                convention: info.convention,
                is_tail,
                is_invoked,
                results,
            },
        )
    }
}
