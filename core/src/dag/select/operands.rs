//! Gives a node a virtual register when an instruction uses it, and sees that it is selected later.
//!
//! A node of the DAG only gets its register here: the backward walk over the DAG finds that it has
//! one, and selects it. A sketch is in no such walk, so it waits in a list until the instruction
//! that uses it is written.

use super::Matcher;
use super::sketch::is_sketch;
use crate::dag::node::Source;
use crate::dag::{CallInfo, Val};
use crate::error::Result;
use crate::fault;
use crate::ir::{Opcode, Param};
use crate::mir::{Anchor, SlotUse, VReg};

impl Matcher<'_, '_, '_> {
    /// The register that holds `value`, whose definition will now be selected.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn register(&mut self, mut value: Val) -> Result<VReg> {
        while self.nodes.node(value).opcode == Opcode::Freeze {
            value = self.nodes.node(value).args[0];
        }
        let node = self.nodes.node(value);
        match (node.opcode, Source::from_raw(node.aux)) {
            (Opcode::Input, Source::Register(vreg)) => Ok(vreg),
            (Opcode::Input, Source::Part(value, part)) => {
                Ok(VReg(self.out.register_of(value)?.0 + part))
            }
            _ if is_sketch(value) => {
                let vreg = self
                    .out
                    .machine
                    .new_vreg(self.cx.target.class_of(node.ty))?;
                self.pending.push((value, vreg))?;
                Ok(vreg)
            }
            _ => self.node_register(value),
        }
    }

    /// Selects `root` with these results, and before it the sketches that it uses. False if one has
    /// no rule.
    #[inline]
    pub fn select_sketch(&mut self, root: Val, results: [VReg; 2]) -> Result<bool> {
        if self.nodes.node(root).opcode == Opcode::Input {
            let same = self.register(root)?;
            self.out.machine.alias(results[0], same);
            return Ok(true);
        }
        Ok(self.select_node(root, results)? && self.select_pending()?)
    }

    #[inline]
    pub fn select_pending(&mut self) -> Result<bool> {
        while let Some((value, result)) = self.pending.pop() {
            if !self.select_node(value, [result, VReg::NONE])? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// [`select_sketch`](Self::select_sketch), for one that every target must have rules for.
    pub fn require(&mut self, root: Val, result: VReg) -> Result {
        let selected = self.select_sketch(root, [result, VReg::NONE])?;
        self.check_selected(selected)
    }

    /// [`select_pending`](Self::select_pending), where every target must have the rules.
    #[inline]
    pub fn require_pending(&mut self) -> Result {
        let selected = self.select_pending()?;
        self.check_selected(selected)
    }

    /// The address of a new stack slot that lasts for the instructions being selected.
    pub fn new_temporary(&mut self, size: u32, alignment: u32) -> Result<Val> {
        let slot = self
            .out
            .machine
            .add_slot(SlotUse::temporary(size, alignment, &self.now))?;
        self.nodes.frame_address(Anchor::Slot(slot))
    }

    pub fn check_selected(&self, selected: bool) -> Result {
        selected
            .then_some(())
            .ok_or(fault!(Internal, "no rule selects a legal operation"))
    }

    /// The register of a value of the DAG. A call's results get theirs together, kept under the
    /// call.
    pub fn node_register(&mut self, value: Val) -> Result<VReg> {
        let node = *self.nodes.dag.node(value);
        let (owner, offset) = if node.opcode == Opcode::CallResult {
            (node.args[0], node.detail())
        } else {
            (value, 0)
        };
        if self.node_registers[owner.0 as usize] == VReg::NONE {
            self.node_registers[owner.0 as usize] = if owner == value {
                self.out.new_registers(self.nodes.dag.ty(value))?
            } else {
                self.result_registers(owner)?
            };
        }
        Ok(VReg(self.node_registers[owner.0 as usize].0 + offset))
    }

    fn result_registers(&mut self, call: Val) -> Result<VReg> {
        let call = *self.nodes.dag.node(call);
        let mut first = VReg::NONE;
        let info = CallInfo::from_raw(call.aux);
        for index in 0..usize::from(info.results) {
            let result = self
                .nodes
                .dag
                .operand(&call, 1 + usize::from(info.params) + index);
            first = first.min(
                self.out
                    .passed_registers(Param::from_raw(self.nodes.dag.node(result).aux).ty())?,
            );
        }
        Ok(first)
    }
}
