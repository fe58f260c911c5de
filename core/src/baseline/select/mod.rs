//! Selection: turns each instruction of the IR into machine instructions, for any [`Machine`].
//!
//! | File | Job |
//! |---|---|
//! | `leaves` | The operands of an operation: values in registers, and constants |
//! | `tree` | An operation with its operands |
//! | `template` | Finds the template for one tree, and writes its instructions |
//! | `plain` | Writes the commonest templates faster, with the `speed` feature |
//! | `arithmetic` | Brings an operation on any scalar type to the types of registers |
//! | `memory` | Addresses, loads, stores, atomics and block copies |
//! | `flow` | Calls, terminators, and what edges pass to phis |
//! | `pseudo` | Raw instructions, pinned registers and traps |
//! | `results` | Results that come back through memory |
//! | `stretch` | Hands to the DAG what has no template, and takes its machine IR back |
//! | `watch` | Tells an observer and the debug tables where the pass is |
//!
//! As in the DAG tier, **a value lies in the legal parts of its type's layout, and a narrow integer
//! is zero-extended**.
//!
//! A method that returns `false` has found no template. It may have computed temporaries by then,
//! but has changed no value, so a fallback can start afresh.
//!
//! A failure, such as running out of memory, is another matter. Testing for one after each step
//! would cost much flash, so the machine keeps the first, encodes nothing after it, and the pass
//! stops at the end of that block. The few methods that return an `Err` hand it to the machine too.

mod arithmetic;
mod flow;
mod leaves;
mod memory;
mod plain;
mod pseudo;
mod results;
mod stretch;
mod template;
mod tree;
mod watch;

pub use arithmetic::Operation;
pub use flow::{Arguments, Call};
pub use stretch::through_dag;

use super::{Context, Kind, Leaf, Lives};
use crate::arena::{Region, Vec};
use crate::code::Statistics;
use crate::error::{Fault, Result};
use crate::inspect::Event;
use crate::ir::{Access, Block, BlockData, Error, Inst, Opcode, Phase, Type, Value};
use crate::mir::stretch::Work;
use crate::mir::{ConstantPool, FrameNeeds, Header, RegClass, VReg};
use crate::support::{INSPECTS, RAW, SPEED, mix};
use leaves::Constant;
use tree::Tree;

/// What places the operands of machine instructions, and encodes them.
///
/// Operands are the virtual registers of its [`Lives`]. The selector defines a value of the IR only
/// once its instruction has read all its operands, so the value may share a home with one of those.
pub trait Machine: Sized {
    fn lives(&self) -> &Lives<'_>;

    /// Keeps `fault`, if it is the first. From then on the operands may be anything.
    fn fail(&mut self, fault: Fault);

    /// The first failure so far.
    fn failure(&self) -> Result;

    /// What `outcome` holds. Its failure is kept, and gives a default.
    #[inline]
    fn keep<T: Default>(&mut self, outcome: Result<T>) -> T {
        outcome.unwrap_or_else(|fault| {
            self.fail(fault);
            T::default()
        })
    }

    /// Starts on the instruction of the IR at a later `position`, and forgets all temporaries.
    fn advance(&mut self, position: u32);

    /// Has the instructions of the IR up to the position `last` be selected with the current one.
    fn extend_to(&mut self, last: u32);

    fn temporary(&mut self, class: RegClass) -> VReg;

    /// A temporary that stands for one part of a value that has several. It can be read or defined.
    fn part(&mut self, value: Value, index: u32) -> VReg;

    /// The offset of some bytes among the [areas](Context::temporary_areas), which last as long as
    /// a temporary.
    fn temporary_area(&mut self, size: u32, alignment: u32) -> u32;

    /// What the code so far asks of the frame.
    fn needs(&mut self) -> &mut FrameNeeds;

    /// Encodes one instruction, as machine IR would have it. [`Header::ENTRY`] has no code, so with
    /// a tied result it is a copy. A rematerializable one may be put off until its result is read.
    ///
    /// `dying` has a bit for each operand that the current instructions of the IR do not read
    /// again. A value among those may still be read later, as its life tells.
    fn instruction(&mut self, header: Header, operands: &mut [u32], immediates: &[u32], dying: u32);

    /// The same, for an instruction with so many `RESULTS` whose uses all die. It has no fixed
    /// register or early result, is no call and is not rematerializable. So a machine can be faster.
    #[inline]
    fn plain<const RESULTS: usize, const COUNT: usize>(
        &mut self,
        header: Header,
        operands: &mut [u32; COUNT],
        immediates: &[u32],
    ) {
        self.instruction(header, operands, immediates, u32::MAX << RESULTS);
    }

    /// The same, for the instruction that ends a block with a branch or a computed jump.
    fn terminator(&mut self, header: Header, operands: &mut [u32], immediates: &[u32], dying: u32);

    /// Hears that the code for the block's instruction at `index` comes next, if the pass is
    /// [watched](Context::is_watched). Past the last is the terminator.
    fn reach(&mut self, _index: u32) -> Result {
        Ok(())
    }

    /// Writes the stack map or the patchpoint at `value`. False if that is none.
    fn site(_selector: &mut Selector<'_, '_, Self>, _value: Value) -> Result<bool> {
        Ok(false)
    }

    /// These three follow the target's calling convention, for parameters and results that each
    /// have a [`Kind`]. The last two return false for what they leave to the fallback.
    fn receive_params(selector: &mut Selector<'_, '_, Self>) -> Result;
    fn call(selector: &mut Selector<'_, '_, Self>, call: &Call<'_>) -> Result<bool>;
    fn ret(selector: &mut Selector<'_, '_, Self>, values: &[Value]) -> Result<bool>;
}

/// Does what has no template. For a constant, it returns the temporary with the first part; the
/// others follow that one.
pub type Fallback<M> = fn(&mut Selector<'_, '_, M>, Work) -> Result<VReg>;

pub struct Selector<'f, 's, M> {
    pub cx: &'f Context<'f>,
    pub machine: M,
    pub constants: ConstantPool<'s>,
    pub statistics: Statistics,
    fallback: Fallback<M>,
    /// The constants of the current instruction that do not fit in their leaves.
    listed: Vec<'s, Constant>,
    /// The block being selected.
    pub block: Block,
    data: &'f BlockData,
    /// The positions of the block's start, and of the instruction being selected.
    block_position: u32,
    position: u32,
    /// The index of the first instruction of the block that is still to be selected.
    next: u32,
    /// Where the instructions before a tail call end, or else the block's body.
    end: u32,
    /// The whole error, if the first failure has more to it than its fault.
    pub error: Option<Error>,
}

impl<'f, 's, M: Machine> Selector<'f, 's, M> {
    /// `first_position` is that of the entry block.
    #[inline]
    pub fn new(
        cx: &'f Context<'f>,
        machine: M,
        fallback: Fallback<M>,
        first_position: u32,
        region: Region<'s>,
    ) -> Self {
        cx.options.tell(Event::Pass);
        Self {
            cx,
            machine,
            constants: ConstantPool::new(region),
            statistics: Statistics::default(),
            fallback,
            listed: Vec::new(region),
            block: Block(0),
            data: cx.function.block(Block(0)),
            block_position: first_position,
            position: first_position,
            next: 0,
            end: 0,
            error: None,
        }
    }

    /// Fails with `fault`, as an error that names an operation.
    #[cold]
    pub fn fail_in(&mut self, fault: Fault, opcode: Opcode, ty: Type) {
        self.fail_with(fault, fault.during(Phase::Select).in_operation(opcode, ty));
    }

    fn fail_with(&mut self, fault: Fault, error: Error) {
        if self.machine.failure().is_ok() {
            self.error = Some(error);
        }
        self.machine.fail(fault);
    }

    /// Moves to the start of `block`. Blocks must come in their order, and each must be
    /// [left](Self::leave_block).
    #[inline]
    pub fn enter_block(&mut self, block: Block) -> Result {
        self.block = block;
        self.data = self.cx.function.block(block);
        self.position = self.block_position;
        self.statistics.instructions += 1;
        self.machine.advance(self.position);
        let length = self.data.end - self.data.start;
        self.cx.function.region.burn(1 + length as usize)
    }

    /// Reports the first failure, if there has been one.
    #[inline]
    pub fn leave_block(&mut self) -> Result {
        self.block_position = self.position_of(self.data.end) + 2;
        self.machine.failure()
    }

    /// The position of the instruction at `index` of the block. Past the last is the terminator.
    #[inline]
    fn position_of(&self, index: u32) -> u32 {
        self.block_position + 1 + (index - self.data.start)
    }

    #[cfg_attr(feature = "speed", inline(always))]
    fn advance_to(&mut self, index: u32) {
        if self.cx.is_watched() {
            self.watch(index);
        }
        self.position = self.position_of(index);
        self.listed.clear();
        self.machine.advance(self.position);
    }

    /// Selects the block's instructions before the one at index `end`.
    pub fn instructions(&mut self, end: u32) {
        let function = self.cx.function;
        self.next = self.data.start;
        self.end = end;
        while self.next < end {
            let value = Value(self.next);
            let inst = &function.insts[value.index()];
            self.next += 1;
            if inst.is_floating() | (inst.opcode() == Opcode::Result) {
                continue;
            }
            self.statistics.instructions += 1;
            let is_used = self.machine.lives().end_of(value) != 0;
            if !is_used && !self.is_needed_otherwise(value, inst) {
                continue;
            }
            self.advance_to(value.0);
            if self.is_forced_miss(value) || !self.instruction(value, inst, is_used) {
                self.without_template(value);
            }
        }
    }

    /// Whether `value` is in its place for the instruction being selected, and not folded into it.
    #[inline]
    fn is_available(&self, value: Value) -> bool {
        self.machine.lives().end_of(value) >= self.position
    }

    /// Whether `inst` must run though its first result is not read.
    #[inline]
    fn is_needed_otherwise(&self, value: Value, inst: &Inst) -> bool {
        let is_read = |index| self.machine.lives().end_of(Value(index)) != 0;
        self.cx.function.must_run(inst)
            || inst.opcode() != Opcode::PtrAdd
                && inst.opcode() != Opcode::ICmp
                && (value.0 + 1..self.past_results(value)).any(is_read)
    }

    #[inline]
    fn is_later_result(&self, index: u32) -> bool {
        let inst = self.cx.function.insts.get(index as usize);
        inst.is_some_and(|inst| inst.opcode() == Opcode::Result)
    }

    /// The index after the instruction at `value` and its later results.
    fn past_results(&self, value: Value) -> u32 {
        let mut index = value.0 + 1;
        while index < self.data.end && self.is_later_result(index) {
            index += 1;
        }
        index
    }

    #[inline]
    fn is_forced_miss(&self, value: Value) -> bool {
        let seed = self.cx.options.fallback_seed;
        INSPECTS
            && seed != 0
            && self.cx.select_stretch.is_some()
            && mix(mix(0, seed), value.0) >> 30 == 0
    }

    #[cold]
    fn without_template(&mut self, value: Value) {
        if self.cx.annotated.is_some() {
            let outcome = M::site(self, value);
            if self.machine.keep(outcome) {
                return;
            }
        }
        self.miss(Work::Instructions(value.0..self.past_results(value)));
    }

    #[cold]
    pub(super) fn miss(&mut self, work: Work) -> VReg {
        self.statistics.fallbacks += 1;
        let outcome = self
            .machine
            .failure()
            .and_then(|()| (self.fallback)(self, work));
        outcome.unwrap_or_else(|fault| {
            self.machine.fail(fault);
            VReg(0)
        })
    }

    #[cfg_attr(feature = "speed", inline(always))]
    fn instruction(&mut self, value: Value, inst: &Inst, is_used: bool) -> bool {
        use Opcode::*;
        let Some(kind) = self.cx.kind(inst.ty()) else {
            return false;
        };
        let opcode = inst.opcode();
        let to = Leaf::register(VReg(value.0), kind);
        let [first, second] = [inst.operand(0), inst.operand(1)];
        match opcode {
            Load if SPEED && is_used => self.load_instruction(to, first, Access(inst.detail())),
            Load | Store => {
                let data = match opcode {
                    Store => self.leaf(second),
                    _ if is_used => to,
                    _ => self.temporary(kind),
                };
                self.any_access_instruction(opcode == Store, data, first, Access(inst.detail()))
            }
            Call => self.call_instruction(value, inst, false),
            MemCopy | MemMove | MemSet => self.block_operation(inst),
            LifetimeStart | LifetimeEnd | KeepAlive => true,
            Intrinsic | OrderedIntrinsic => false,
            _ if RAW && opcode.is_pseudo() => {
                let outcome = self.pseudo(value, inst);
                self.machine.keep(outcome)
            }
            _ if !is_used || kind.is_split() => self.other_instruction(value, inst, kind),
            PtrAdd => {
                let base = self.leaf_of(first, kind);
                let index = self.leaf(second);
                if !index.is_none() {
                    self.add_scaled(to, base, index, inst.stride());
                }
                !index.is_none()
            }
            Select => self.select_instruction(inst, to),
            Add | Sub | Mul | And | Or | Xor | Shl | LShr | AShr => {
                let left = self.leaf_of(first, kind);
                let right = self.leaf_of(second, kind);
                self.integer(opcode, to, left, right)
            }
            Trunc | ZExt | SExt | PtrToInt | IntToPtr if SPEED => {
                let operand = self.leaf(first);
                !operand.is_none() && !operand.kind().is_split() && self.cast(opcode, to, operand)
            }
            _ => self.other_instruction(value, inst, kind),
        }
    }

    #[inline(never)]
    fn other_instruction(&mut self, value: Value, inst: &Inst, kind: Kind) -> bool {
        let mut operation = self.operation_at(value, inst, kind);
        self.read_operands(inst, &mut operation.operands) && self.operation(&operation)
    }

    /// The instruction at `value`, whose first result has this `kind`, without its operands.
    #[inline]
    pub(super) fn operation_at(&mut self, value: Value, inst: &Inst, kind: Kind) -> Operation {
        let mut to = self.wanted(VReg(value.0), kind);
        if to.is_none() {
            to = self.temporary(kind);
        }
        let mut operation = Operation::new(inst.opcode(), inst.detail(), to);
        if let Some(ty) = self.cx.function.result_type(inst, 1) {
            let kind = self.cx.kind(ty).unwrap_or(Kind::VOID);
            operation.second = self.wanted(VReg(value.0 + 1), kind);
        }
        operation
    }

    /// Fills `leaves` with the operands of `inst`. False if one has no leaf.
    #[inline]
    fn read_operands(&mut self, inst: &Inst, leaves: &mut [Leaf]) -> bool {
        let values = self.cx.function.operands(inst);
        leaves.iter_mut().zip(values).all(|(leaf, &value)| {
            *leaf = self.leaf(value);
            !leaf.is_none()
        })
    }
}
