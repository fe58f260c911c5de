//! Selects a legalized DAG, from its last node to its first.

use core::ops::Range;

use super::Selector;
use super::call::Call;
use super::sketch::Source;
use crate::dag::{CallInfo, Node, Val};
use crate::error::Result;
use crate::inspect::{Event, View};
use crate::ir::{Inst, Opcode, Param, TailCall, Type, Value};
use crate::mir::VReg;

impl Selector<'_, '_, '_> {
    /// Selects the instructions in `range`, and the block's terminator if it is given.
    pub fn through_dag(&mut self, range: Range<u32>, terminator: Option<Inst>) -> Result {
        self.dag.clear();
        self.translate(range, terminator)?;
        self.select_dag()
    }

    /// Defines the registers from `first` on as the constant `value`.
    pub fn make_constant(&mut self, value: Value, first: VReg) -> Result {
        if self.is_simple(self.function.type_of(value)) {
            self.sketches.clear();
            let leaf = self.leaf(value)?;
            return self.require(leaf, first);
        }
        self.dag.clear();
        let constant = self.import(value);
        self.dag.export(constant, |part| u64::from(first.0 + part));
        self.select_dag()
    }

    /// The first register in which a parameter of `ty` arrives, to end up in those from `first` on.
    pub fn arrival_registers(&mut self, ty: Type, first: VReg) -> Result<VReg> {
        if self.legality.repacked(ty).is_none() {
            return Ok(first);
        }
        let arrivals = self.passed_registers(ty)?;
        self.dag.clear();
        let value = self.dag.received(ty.without_pointers(self.legality.word()), &mut |dag, part, index| {
            dag.input(part, |_| Source::Register(VReg(arrivals.0 + index)).raw())
        });
        self.dag.export(value, |part| u64::from(first.0 + part));
        self.select_dag().map(|()| arrivals)
    }

    #[inline(never)]
    fn select_dag(&mut self) -> Result {
        let options = self.options;
        let legalized = self.dag.legalize(&mut |stage, dag| options.tell(Event::Made(View::Dag(stage, dag))));
        legalized.inspect_err(|_| self.culprit = self.dag.failed_operation())?;
        self.node_names.clear();
        self.node_names.resize(2 * self.dag.len(), VReg::NONE)?;
        for index in (0..self.dag.len()).rev() {
            self.track_to_node(index + 1)?;
            let value = Val::new(index, 0);
            let (node, results) = (self.dag.node(value), [0, 1].map(|result| self.node_names[2 * index + result]));
            let is_named = results[0] != VReg::NONE || results[1] != VReg::NONE && node.opcode != Opcode::Temporary;
            if !node.is_ordered() && !is_named {
                continue;
            }
            options.tell(Event::SelectingNode { node: value.index(), written: self.machine.word_count() });
            self.chain = node.chain;
            self.sketches.clear();
            match node.opcode {
                Opcode::Export => self.export(node.args[0], VReg(node.detail()))?,
                Opcode::Call => self.call_node(value, results[0])?,
                Opcode::Intrinsic | Opcode::OrderedIntrinsic => self.select_intrinsic(value, results)?,
                Opcode::Return => {
                    self.gather_arguments(value, 0)?;
                    self.ret()?;
                }
                _ => {
                    let root = self.without_unwanted_result(value, results)?;
                    let selected = self.select_node(root, results)?;
                    self.check_selected(selected)?;
                }
            }
        }
        self.finish_trail()
    }

    /// The plain operation, if nothing wants the overflow of a checked one in a register.
    fn without_unwanted_result(&mut self, value: Val, results: [VReg; 2]) -> Result<Val> {
        let Node { opcode, ty, args: [left, right, _], .. } = *self.node(value);
        let plain = match opcode {
            _ if results[1] != VReg::NONE => return Ok(value),
            Opcode::SAddOverflow | Opcode::UAddOverflow => Opcode::Add,
            Opcode::SSubOverflow | Opcode::USubOverflow => Opcode::Sub,
            Opcode::SMulOverflow | Opcode::UMulOverflow => Opcode::Mul,
            _ => return Ok(value),
        };
        self.sketch(plain, ty, &[left, right], 0)
    }

    fn export(&mut self, value: Val, name: VReg) -> Result {
        let is_defined_here = !matches!(self.node(value).opcode, Opcode::Input | Opcode::CallResult | Opcode::Freeze);
        let is_named = self.node_names[value.0 as usize] != VReg::NONE;
        let is_late = self.is_step(value) && self.dag.uses(value) == 1 + u32::from(is_named);
        if is_defined_here && !is_named {
            self.node_names[value.0 as usize] = name;
        } else {
            let same = self.register(value)?;
            self.machine.alias(name, same);
        }
        if is_late {
            // After the last use of what it steps, it can take that one's register. An earlier user makes its own copy.
            let own = core::mem::replace(&mut self.node_names[value.0 as usize], VReg::NONE);
            self.options.tell(Event::SelectingNode { node: value.index(), written: self.machine.word_count() });
            let selected = self.select_node(value, [own, VReg::NONE])?;
            self.check_selected(selected)?;
        }
        Ok(())
    }

    /// Whether `value` adds a constant to something from outside the DAG, as `p++` does.
    fn is_step(&self, value: Val) -> bool {
        let Node { opcode, args: [left, right, _], .. } = *self.node(value);
        opcode == Opcode::Add && self.node(left).opcode == Opcode::Input && self.node(right).opcode == Opcode::Const
    }

    /// The register of a value of the DAG. A call's results are named together, under the call.
    pub fn name_node(&mut self, value: Val) -> Result<VReg> {
        let node = *self.dag.node(value);
        let (owner, offset) =
            if node.opcode == Opcode::CallResult { (node.args[0], node.detail()) } else { (value, 0) };
        if self.node_names[owner.0 as usize] == VReg::NONE {
            self.node_names[owner.0 as usize] =
                if owner == value { self.new_registers(self.dag.ty(value))? } else { self.name_results(owner)? };
        }
        Ok(VReg(self.node_names[owner.0 as usize].0 + offset))
    }

    fn name_results(&mut self, call: Val) -> Result<VReg> {
        let (call, mut first) = (*self.dag.node(call), VReg::NONE);
        let info = CallInfo::from_raw(call.aux);
        for index in 0..usize::from(info.results) {
            let result = self.dag.operand(&call, 1 + usize::from(info.params) + index);
            first = first.min(self.passed_registers(Param::from_raw(self.dag.node(result).aux).ty())?);
        }
        Ok(first)
    }

    /// Lists the `Argument`s among the operands of `value`, from `skipped` on, and their parts.
    fn gather_arguments(&mut self, value: Val, skipped: usize) -> Result {
        self.params.clear();
        self.arguments.clear();
        for &argument in &self.dag.operands(self.dag.node(value))[skipped..] {
            let argument = self.dag.node(argument);
            self.params.push(Param::from_raw(argument.aux))?;
            self.arguments.extend_from_slice(self.dag.operands(argument))?;
        }
        Ok(())
    }

    fn call_node(&mut self, value: Val, results: VReg) -> Result {
        let node = self.dag.node(value);
        let (callee, info) = (self.dag.operand(node, 0), CallInfo::from_raw(node.aux));
        self.gather_arguments(value, 1)?;
        let (fixed_params, is_tail) = (info.fixed_params.map(usize::from), info.tail == TailCall::Required);
        self.call(Call { callee, param_count: info.params.into(), fixed_params, is_tail, results })
    }
}
