//! What changes the flow of control: calls, returns and branches, and what an edge passes to the
//! phis of its target.

use super::{Machine, Node, Selector};
use crate::baseline::Kind;
use crate::error::{Fault, Result};
use crate::fault;
use crate::ir::{Block, Extension, Inst, Opcode, Param, Signature, Value};
use crate::mir::VReg;
use crate::mir::stretch::Work;

const NO_KIND: Fault = fault!(Internal, "an operand is not a scalar");

pub enum Arguments<'a> {
    /// Those of a `Call`. They are all that it reads, so each dies in it.
    Values(&'a [Value]),
    Nodes(&'a [Node]),
}

/// A call whose parameters and results each have a [`Kind`].
pub struct Call<'c> {
    pub callee: Node,
    pub signature: Signature<'c>,
    pub arguments: Arguments<'c>,
    /// The first of consecutive virtual registers for the results, or none. Some may be unused.
    pub results: VReg,
    pub is_tail: bool,
}

impl<M: Machine> Selector<'_, '_, M> {
    #[inline]
    fn are_scalars(&self, params: &[Param]) -> bool {
        params
            .iter()
            .all(|param| self.cx.kind(param.ty()).is_some())
    }

    /// The [`Kind`] of a parameter or a result that is known to have one.
    #[inline]
    pub fn kind_of(&self, param: Param) -> Result<Kind> {
        self.cx.kind(param.ty()).ok_or(NO_KIND)
    }

    /// `value`, which is known to have a [`Kind`], as an operand.
    #[inline]
    pub fn scalar(&mut self, value: Value) -> Result<Node> {
        match self.node(value) {
            Some(node) => Ok(node),
            None => self.far_symbol(value),
        }
    }

    /// The address of a symbol, with an offset that no instruction holds.
    #[cold]
    fn far_symbol(&mut self, value: Value) -> Result<Node> {
        let inst = self.cx.function.inst(value);
        let word = self.cx.word;
        let symbol = self.node(Value::inline_symbol(inst.symbol()));
        let symbol = symbol
            .filter(|_| inst.opcode() == Opcode::Global)
            .ok_or(NO_KIND)?;
        self.computed(&[
            Node::operation(Opcode::Add, word, 0),
            symbol,
            Node::number(word, inst.bits()),
        ])
    }

    /// `leaf` as `param` travels: sign-extended, if that asks for it.
    #[inline]
    pub fn passed(&mut self, leaf: Node, param: Param) -> Result<Node> {
        if param.extension() == Extension::Sign && leaf.kind.is_narrow() {
            return self.sign_extended(leaf.kept());
        }
        Ok(leaf)
    }

    /// The argument of `call` at `position`, as it travels.
    #[inline]
    pub fn argument(&mut self, call: &Call<'_>, position: usize) -> Result<Node> {
        let leaf = match call.arguments {
            Arguments::Values(values) => self.scalar(values[position])?,
            Arguments::Nodes(nodes) => nodes[position],
        };
        self.passed(leaf, call.signature.params[position])
    }

    /// The virtual register for the result of `call` at `position`, or none if nothing reads it.
    #[inline]
    pub fn result(&self, call: &Call<'_>, position: usize) -> VReg {
        let vreg = VReg(call.results.0.wrapping_add(position as u32));
        if call.results != VReg::NONE && self.machine.lives()[vreg].is_used() {
            vreg
        } else {
            VReg::NONE
        }
    }

    #[inline(never)]
    pub(super) fn call_instruction(
        &mut self,
        value: Value,
        inst: &Inst,
        is_tail: bool,
    ) -> Result<bool> {
        let function = self.cx.function;
        let signature = function.signature_of(function.call_site(inst));
        let Some((&callee, arguments)) = function.operands(inst).split_first() else {
            return Ok(false);
        };
        if !self.are_scalars(signature.params)
            || !self.are_scalars(signature.results)
            || function.type_of(callee).is_reference()
        {
            return Ok(false);
        }
        let call = Call {
            callee: self.scalar(callee)?,
            signature,
            arguments: Arguments::Values(arguments),
            results: VReg(value.0),
            is_tail,
        };
        M::call(self, &call)
    }

    /// Defines the parameters that are read, at the start of the entry block.
    pub fn receive_params(&mut self) -> Result {
        self.announce(0..0, false);
        if self.are_scalars(self.cx.function.signature().params) && M::receive_params(self)? {
            return Ok(());
        }
        self.miss(Work::Params).map(drop)
    }

    /// Selects the body of a block that ends in a return, and that return. `tail_call` is the call
    /// that takes its place, if there is one.
    pub fn leave_function(&mut self, tail_call: Option<Value>) -> Result {
        let function = self.cx.function;
        self.instructions(tail_call.map_or(self.data.end, |call| call.0))?;
        if let Some(call) = tail_call {
            self.statistics.instructions += 1;
            self.advance_to(call.0)?;
            if !self.call_instruction(call, &function.inst(call), true)? {
                self.miss(Work::TailCall(call))?;
            }
            return Ok(());
        }
        self.advance_to(self.data.end)?;
        let terminator = function.terminator(self.block);
        let is_possible = self.are_scalars(function.signature().results)
            && !self.is_forced_miss(self.data.terminator);
        if !is_possible || !M::ret(self, function.operands(&terminator))? {
            self.miss(Work::Return)?;
        }
        Ok(())
    }

    /// Selects the body of a block that ends in anything but a return, and moves on to its
    /// terminator.
    #[inline]
    pub fn body(&mut self) -> Result {
        self.instructions(self.data.end)?;
        self.advance_to(self.data.end)
    }

    /// Selects a `Branch`, a `JumpTable`, an `IndirectJump` or an `Unreachable`.
    #[inline]
    pub fn terminator(&mut self, inst: &Inst) -> Result {
        let root = Node::operation(inst.opcode(), Kind::VOID, 0);
        if inst.opcode() == Opcode::Unreachable {
            return self.require(&[root], VReg::NONE);
        }
        if inst.opcode() == Opcode::Branch && self.branch(inst.operand(0))? {
            return Ok(());
        }
        self.jump_on(root, inst.operand(0))
    }

    #[inline(never)]
    fn jump_on(&mut self, root: Node, operand: Value) -> Result {
        let operand = self.unfolded(operand)?;
        self.require(&[root, operand], VReg::NONE)
    }

    /// `value` as an operand. If it was folded, it is computed first.
    pub fn unfolded(&mut self, value: Value) -> Result<Node> {
        let inst = self.cx.function.inst(value);
        if inst.opcode() == Opcode::PtrAdd && self.node(value).is_none() {
            // An address folds only a few additions.
            let sum = inst.as_pointer_sum();
            let operands = [
                self.unfolded(sum.base)?.kept(),
                self.scalar(sum.index)?.kept(),
            ];
            let (vreg, address) = self.temporary(self.cx.word)?;
            return self
                .add_scaled(operands, sum.stride, vreg)
                .map(|()| address);
        }
        if !matches!(inst.opcode(), Opcode::ICmp | Opcode::FCmp) || self.is_available(value) {
            return self.scalar(value);
        }
        let left = self.scalar(inst.operand(0))?.kept();
        let right = self.scalar(inst.operand(1))?.kept();
        let nodes = self.comparison(
            Node::operation(inst.opcode(), Kind::I32, inst.detail()),
            left,
            right,
        )?;
        self.computed(&nodes)
    }

    /// Gives `bind` each part of each live phi of `target`, with what this block passes for it. It
    /// computes any constant that takes more than one instruction, so it must come before the
    /// terminator.
    pub fn phi_arguments(
        &mut self,
        target: Block,
        mut bind: impl FnMut(&mut M, VReg, VReg) -> Result,
    ) -> Result {
        let function = self.cx.function;
        for (phi, inst) in function.phis(target) {
            if self.wanted(phi) == VReg::NONE {
                continue;
            }
            let argument = function
                .incoming_from(&inst, self.block)
                .unwrap_or(Value::NONE);
            if let Some(kind) = self.cx.kind(inst.ty()) {
                let leaf = match self.node_of(argument, kind) {
                    Some(leaf) => leaf,
                    None => self.scalar(argument)?,
                };
                let vreg = self.register(leaf)?;
                bind(&mut self.machine, VReg(phi.0), vreg)?;
                continue;
            }
            let is_constant = matches!(
                function.inst(argument).opcode(),
                Opcode::Const | Opcode::Undef
            );
            let constant = is_constant
                .then(|| self.miss(Work::Constant(argument)))
                .transpose()?;
            let (_, count) = self.cx.parts(inst.ty());
            function.region.burn(count as usize)?;
            for index in 0..count {
                let from = match constant {
                    Some(first) => VReg(first.0 + index),
                    None => self.part(argument, index)?,
                };
                let to = self.part(phi, index)?;
                bind(&mut self.machine, to, from)?;
            }
        }
        Ok(())
    }

    /// The virtual register for one part of `value`, which may be its only one.
    pub fn part(&mut self, value: Value, index: u32) -> Result<VReg> {
        let is_whole = Some(value) == self.cx.result_address
            || self.cx.parts(self.cx.function.type_of(value)).1 == 1;
        if is_whole {
            Ok(VReg(value.0))
        } else {
            self.machine.part(value, index)
        }
    }
}
