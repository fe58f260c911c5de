//! What changes the flow of control: calls, returns and branches, and what an edge passes to the
//! phis of its target.

use super::{Machine, Operation, Selector, Tree};
use crate::baseline::{Kind, Leaf};
use crate::ir::runtime::Runtime;
use crate::ir::{Block, Extension, Inst, Opcode, Param, Signature, Symbol, Type, Value};
use crate::lower::address::constant_step;
use crate::mir::stretch::Work;
use crate::mir::{Anchor, VReg};
use crate::support::CARRIES;

pub enum Arguments<'a> {
    /// Those of a `Call`. They are all that it reads, so each dies in it.
    Values(&'a [Value]),
    Leaves(&'a [Leaf]),
}

/// A call whose parameters and results each have a [`Kind`].
pub struct Call<'c> {
    pub callee: Leaf,
    pub signature: Signature<'c>,
    pub arguments: Arguments<'c>,
    /// The first of consecutive virtual registers for the results. Some may be unused.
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

    /// `leaf` as `param` travels: sign-extended, if that asks for it.
    #[inline]
    pub fn passed(&mut self, leaf: Leaf, param: Param) -> Leaf {
        if param.extension() == Extension::Sign && leaf.kind().is_narrow() {
            return self.sign_extended(leaf.kept());
        }
        leaf
    }

    /// Defines `to`, unless it is none, as a parameter or a result that has arrived in `carrier`.
    /// That may have anything in its padding, and may be an integer with the bits of a float.
    #[inline(never)]
    pub fn accept(&mut self, to: Leaf, carrier: Leaf) {
        if to.kind().is_split() {
            for index in 0..2 {
                let half = self.half(to, index);
                let arrived = self.half(carrier, index);
                self.clear_padding(half, arrived);
            }
        } else if !CARRIES || to.is_none() || to.scalar() == carrier.scalar() {
            self.clear_padding(to, carrier);
        } else if to.kind().is_float() {
            let bits = self.cx.int(to.bits());
            let bits = self.resized(carrier, bits, Opcode::ZExt);
            self.reinterpret(to, bits);
        } else {
            self.cast(Opcode::Trunc, to, carrier);
        }
    }

    /// [`bitcast`](Self::bitcast), which every target must be able to do.
    pub fn reinterpret(&mut self, to: Leaf, from: Leaf) {
        if !self.bitcast(to, from) {
            self.compute_surely(Opcode::Bitcast, to, from, Leaf::NONE);
        }
    }

    /// The argument of `call` at `position`.
    #[inline]
    pub fn argument(&mut self, call: &Call<'_>, position: usize) -> Leaf {
        match call.arguments {
            Arguments::Values(values) => {
                let kind = self.cx.kind_of(call.signature.params[position]);
                self.leaf_of(values[position], kind)
            }
            Arguments::Leaves(leaves) => leaves[position],
        }
    }

    /// The result of `call` at `position`, or none if nothing reads it.
    #[inline]
    pub fn result(&self, call: &Call<'_>, position: usize) -> Leaf {
        let vreg = VReg(call.results.0 + position as u32);
        self.wanted(vreg, self.cx.kind_of(call.signature.results[position]))
    }

    /// The symbol that `call` goes straight to, if there is one.
    #[inline]
    pub fn direct_callee(&self, call: &Call<'_>) -> Option<Anchor> {
        match self.anchor(call.callee)? {
            (symbol @ Anchor::Symbol(_), 0) => Some(symbol),
            _ => None,
        }
    }

    #[inline(never)]
    pub(super) fn call_instruction(&mut self, value: Value, inst: &Inst, is_tail: bool) -> bool {
        let function = self.cx.function;
        let signature = function.signature_of(function.call_site(inst));
        let Some((&callee, arguments)) = function.operands(inst).split_first() else {
            return false;
        };
        if !self.are_scalars(signature.params) || !self.are_scalars(signature.results) {
            return false;
        }
        let call = Call {
            callee: self.leaf(callee),
            signature,
            arguments: Arguments::Values(arguments),
            results: VReg(value.0),
            is_tail,
        };
        !call.callee.is_none() && self.call(&call)
    }

    fn call(&mut self, call: &Call<'_>) -> bool {
        let outcome = M::call(self, call);
        self.machine.keep(outcome)
    }

    /// Calls `routine`, whose result `to` may be none. The `arguments` end at the first that is.
    #[inline(never)]
    pub fn call_runtime(&mut self, routine: Runtime, to: Leaf, arguments: &[Leaf]) {
        // A double in two general registers has the kind of an integer, but may travel unlike one.
        let (_, result_type, operand_type) = routine.operation();
        let param = |leaf: Leaf, ty, declared| match declared {
            Type::F64 if leaf.kind().is_split() => Param::F64,
            _ => Param::new(ty),
        };
        let mut params = [Param::I32; Operation::MOST_OPERANDS];
        let mut count = 0;
        for (place, &argument) in params.iter_mut().zip(arguments) {
            *place = param(argument, argument.scalar().ty(), operand_type);
            count += usize::from(!argument.is_none());
        }
        let result = [param(to, self.cx.type_of(to.kind()), result_type)];
        let results = &result[..usize::from(!to.is_none())];
        let call = Call {
            callee: self.address(Anchor::Symbol(Symbol::of_runtime(routine)), 0),
            signature: self
                .cx
                .legality
                .runtime_signature(routine, &params[..count], results),
            arguments: Arguments::Leaves(arguments),
            results: to.vreg(),
            is_tail: false,
        };
        self.call(&call);
    }

    /// Defines the parameters that are read, at the start of the entry block.
    pub fn receive_params(&mut self) {
        self.announce(0..0, false);
        if self.are_scalars(self.cx.function.signature().params) {
            let outcome = M::receive_params(self);
            self.machine.keep(outcome);
        } else {
            self.miss(Work::Params);
        }
    }

    /// Selects the body of a block that ends in a return, and that return. `tail_call` is the call
    /// that takes its place, if there is one.
    pub fn leave_function(&mut self, tail_call: Option<Value>) {
        let function = self.cx.function;
        let last = tail_call.map_or(self.data.end, |call| call.0);
        self.instructions(last);
        self.advance_to(last);
        if let Some(call) = tail_call {
            self.statistics.instructions += 1;
            if !self.call_instruction(call, &function.insts[call.index()], true) {
                self.miss(Work::TailCall(call));
            }
            return;
        }
        let is_possible = self.are_scalars(function.signature().results)
            && !self.is_forced_miss(self.data.terminator);
        let outcome = match is_possible {
            true => M::ret(self, function.operands(&function.terminator(self.block))),
            false => Ok(false),
        };
        if !self.machine.keep(outcome) {
            self.miss(Work::Return);
        }
    }

    /// Selects the body of a block that ends in anything but a return, and moves on to its
    /// terminator.
    #[inline]
    pub fn body(&mut self) {
        self.instructions(self.data.end);
        self.advance_to(self.data.end);
    }

    /// Selects a `Branch`, a `JumpTable`, an `IndirectJump` or an `Unreachable`.
    #[inline(never)]
    pub fn terminator(&mut self, inst: &Inst) {
        let operand = match inst.opcode() {
            Opcode::Branch => {
                let tree = &mut Tree::new(Opcode::Branch, Leaf::NONE, Leaf::NONE, Leaf::NONE);
                self.add_condition(tree, inst.as_branch().condition);
                if !self.select_branch(tree) {
                    self.lack_template(tree);
                }
                return;
            }
            Opcode::Unreachable => Leaf::NONE,
            _ => self.leaf_of(inst.operand(0), self.cx.word),
        };
        self.require(&mut Tree::new(
            inst.opcode(),
            Leaf::NONE,
            operand,
            Leaf::NONE,
        ));
    }

    /// `value` as an operand that is kept. If it was folded, it is computed first.
    pub fn unfolded(&mut self, value: Value) -> Leaf {
        let leaf = self.leaf(value).kept();
        let inst = self.cx.function.inst(value);
        let Some(kind) = self.cx.kind(inst.ty()).filter(|_| leaf.is_none()) else {
            return leaf;
        };
        // What folds is a comparison, or one of the few additions of an address.
        let first = self.unfolded(inst.operand(0));
        let made = self.temporary(kind);
        if inst.opcode() == Opcode::PtrAdd {
            // A constant index may be wider than any kind.
            let (index, stride) = match constant_step(self.cx.function, self.cx.legality, &inst) {
                Some((_, bytes)) => (self.number(kind, bytes), 1),
                None => (self.unfolded(inst.operand(1)), inst.stride()),
            };
            self.add_scaled(made, first, index, stride);
        } else {
            let second = self.unfolded(inst.operand(1));
            let [left, right] = self.comparable(inst.detail(), first, second);
            let tree = &mut Tree::new(inst.opcode(), made, left, right);
            tree.aux = inst.detail().into();
            self.require(tree);
        }
        made.kept()
    }

    /// Gives `bind` each part of each live phi of `target`, with what this block passes for it. It
    /// computes any constant that takes more than one instruction, so it must come before the
    /// terminator.
    #[inline]
    pub fn phi_arguments(&mut self, target: Block, mut bind: impl FnMut(&mut M, VReg, VReg)) {
        let function = self.cx.function;
        for (phi, inst) in function.phis(target) {
            if self.machine.lives().end_of(phi) == 0 {
                continue;
            }
            let argument = function
                .incoming_from(&inst, self.block)
                .unwrap_or(Value::NONE);
            let (_, count) = self.cx.parts(inst.ty());
            let first = match self.cx.kind(inst.ty()) {
                Some(kind) => {
                    let leaf = self.leaf_of(argument, kind);
                    self.in_register(leaf).vreg()
                }
                None => self.other_argument(argument, count),
            };
            for index in 0..count {
                let (to, from) = match count {
                    1 => (VReg(phi.0), first),
                    _ if first.0 != argument.0 => {
                        (self.machine.part(phi, index), VReg(first.0 + index))
                    }
                    _ => (
                        self.machine.part(phi, index),
                        self.machine.part(argument, index),
                    ),
                };
                bind(&mut self.machine, to, from);
            }
        }
    }

    /// What an edge passes for a phi of `count` parts that has no [`Kind`]: the value itself, or
    /// the first temporary of a constant.
    #[cold]
    fn other_argument(&mut self, argument: Value, count: u32) -> VReg {
        let burnt = self.cx.function.region.burn(count as usize);
        self.machine.keep(burnt);
        match self.cx.function.inst(argument).opcode() {
            Opcode::Const | Opcode::Undef => self.miss(Work::Constant(argument)),
            _ => VReg(argument.0),
        }
    }

    /// The virtual register for one part of `value`, which may be its only one.
    pub(super) fn part(&mut self, value: Value, index: u32) -> VReg {
        let is_whole = Some(value) == self.cx.result_address
            || self.cx.parts(self.cx.function.type_of(value)).1 == 1;
        if is_whole {
            VReg(value.0)
        } else {
            self.machine.part(value, index)
        }
    }

    /// `vreg` as a result of this `kind`, or none if nothing reads it.
    #[inline]
    pub fn wanted(&self, vreg: VReg, kind: Kind) -> Leaf {
        if self.machine.lives()[vreg].is_used() {
            Leaf::register(vreg, kind)
        } else {
            Leaf::NONE
        }
    }
}
