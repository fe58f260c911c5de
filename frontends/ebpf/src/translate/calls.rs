//! Calls of helpers, local calls, and exits.
//!
//! A local call pushes a record with the registers that it must restore and its own number, and
//! jumps. Every exit goes to one block, which pops a record and switches on that number.

use core::mem::offset_of;

use dagling_targets::{Block, Builder, IntCondition, Param, Signature, Type, Value, Variable};

use super::registers::{Held, type_for};
use super::{STATE, Translator, field};
use crate::context::Context;
use crate::error::{Fault, FaultKind};
use crate::flow::NodeId;
use crate::instruction::{Helper, Register};
use crate::program::MOST_FRAMES;

const DISPATCH: Signature<'_> = Signature::new(&[Param::PTR, Param::I32], &[Param::I32]);

/// The layout of what a local call pushes.
#[repr(C)]
struct Record {
    /// Which call it is, counted in the order of the program.
    site: u32,
    saved: [u64; 4],
}

/// The records, in a slot of their own that the program cannot reach.
#[derive(Clone, Copy)]
pub struct CallStack {
    slot: Value,
    /// How many records there are.
    depth: Variable,
    /// `r0` at an exit, and where that goes.
    result: Variable,
    exit: Block,
}

impl CallStack {
    pub fn new(b: &mut Builder<'_>) -> Self {
        let depth = b.variable(Type::I32);
        let zero = b.int(Type::I32, 0);
        b.set(depth, zero);
        let bytes = (MOST_FRAMES - 1) * size_of::<Record>() as u32;
        Self {
            slot: b.stack_slot(bytes, size_of::<u64>() as u32),
            depth,
            result: b.variable(Type::I64),
            exit: b.block(),
        }
    }

    fn record(self, b: &mut Builder<'_>, depth: Value) -> Value {
        b.element(self.slot, depth, size_of::<Record>() as u32)
    }
}

impl Translator<'_, '_> {
    /// How many local calls are active, unless the program has none.
    pub(super) fn depth(&mut self) -> Option<Value> {
        self.calls.map(|calls| self.b.get(calls.depth))
    }

    pub(super) fn call_helper(&mut self, helper: Helper) {
        let (Helper::Number(number) | Helper::Btf(number)) = helper;
        let number = self.b.int(Type::I64, number.into());
        self.dispatch(number, matches!(helper, Helper::Btf(_)));
    }

    pub(super) fn call_register(&mut self, register: Register) {
        let number = self.read(register, Type::I64);
        self.dispatch(number, false);
    }

    fn dispatch(&mut self, number: Value, is_by_btf: bool) {
        self.store_in_context(offset_of!(Context, helper), number);
        for (position, register) in Register::ARGUMENTS.into_iter().enumerate() {
            let argument = self.read(register, Type::I64);
            let offset = offset_of!(Context, arguments) + position * size_of::<u64>();
            self.store_in_context(offset, argument);
        }
        let callee = self.load_from_context(Type::PTR, offset_of!(Context, dispatch), STATE);
        let is_by_btf = self.b.int(Type::I32, is_by_btf.into());
        let kind = self.b.call(callee, &DISPATCH, &[self.context, is_by_btf]);
        let word = self.b.add_imm(kind, Fault::word_for(self.pc).into());
        let succeeded = self.b.icmp_imm(IntCondition::Eq, kind, 0);
        self.require_or_report(succeeded, word);
        let result = self.load_from_context(Type::I64, offset_of!(Context, helper), STATE);
        self.write(Register::RESULT, result);
    }

    /// Calls `callee`, and makes the block in which that returns to `next`.
    pub(super) fn call_local(&mut self, callee: NodeId, next: NodeId) {
        let Some(calls) = self.calls else { return };
        self.spend();
        let depth = self.b.get(calls.depth);
        let most = MOST_FRAMES - 1;
        let has_room = self.b.icmp_imm(IntCondition::Ult, depth, most.into());
        self.require(has_room, FaultKind::TooDeep);

        let classes = self.registers.classes;
        let live = self.flow[next].live;
        let offsets = (offset_of!(Record, saved)..).step_by(size_of::<u64>());
        let saved = Register::CALLEE_SAVED.into_iter().zip(offsets);
        let saved = saved.filter(|&(register, _)| live.has(register));
        let record = calls.record(self.b, depth);
        for (register, offset) in saved.clone() {
            let value = self.read(register, type_for(classes.of(register)));
            let address = field(self.b, record, offset);
            self.b.store(address, value, STATE);
        }
        let site = self.b.int(Type::I32, self.call_count as i64);
        self.b.store(record, site, STATE);
        let deeper = self.b.add_imm(depth, 1);
        self.b.set(calls.depth, deeper);
        self.jump(callee);

        let landing = self.b.block();
        self.flow.return_sites[self.call_count].write((landing, site));
        self.call_count += 1;
        self.b.switch_to(landing);
        let depth = self.b.get(calls.depth);
        let record = calls.record(self.b, depth);
        for register in Register::all_writable() {
            self.registers.set(register, Held::Constant(0));
        }
        for (register, offset) in saved {
            let address = field(self.b, record, offset);
            let value = self.b.load(type_for(classes.of(register)), address, STATE);
            self.write(register, value);
        }
        let result = self.b.get(calls.result);
        self.write(Register::RESULT, result);
        self.jump(next);
    }

    pub(super) fn exit(&mut self) {
        let result = self.read(Register::RESULT, Type::I64);
        match self.calls {
            None => self.b.ret(&[result]),
            Some(calls) => {
                self.b.set(calls.result, result);
                self.b.jump(calls.exit);
            }
        }
    }

    /// Fills the block that every exit goes to.
    pub(super) fn returns(&mut self) {
        let Some(calls) = self.calls else { return };
        let b = &mut *self.b;
        let [to_host, to_caller] = [b.block(), b.block()];
        b.switch_to(calls.exit);
        let depth = b.get(calls.depth);
        let is_first = b.icmp_imm(IntCondition::Eq, depth, 0);
        b.branch(is_first, to_host, to_caller);

        b.switch_to(to_caller);
        let depth = b.add_imm(depth, -1);
        b.set(calls.depth, depth);
        let record = calls.record(b, depth);
        let site = b.load(Type::I32, record, STATE);
        // SAFETY: each call has written its own before it was counted.
        let sites = unsafe { self.flow.return_sites[..self.call_count].assume_init_ref() };
        b.switch(site, sites, to_host);

        b.switch_to(to_host);
        let result = b.get(calls.result);
        b.ret(&[result]);
    }
}
