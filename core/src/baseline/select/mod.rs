//! Selection: turns each instruction of the IR into machine instructions, for any [`Machine`].
//!
//! | File | Job |
//! |---|---|
//! | `node` | The operands of an operation: values in registers, and constants |
//! | `template` | Finds the template for one small tree, and writes its instructions |
//! | `plain` | Writes the commonest templates faster, with the `speed` feature |
//! | `arithmetic` | Brings an operation on any scalar type to the types of registers |
//! | `memory` | Addresses, loads, stores, atomics and block copies |
//! | `flow` | Calls, terminators, and what edges pass to phis |
//! | `results` | Results that come back through memory |
//! | `stretch` | Hands to the DAG what has no template, and takes its machine IR back |
//! | `watch` | Tells an observer and the debug tables where the pass is |
//!
//! As in the DAG tier, **a value lies in the legal parts of its type's layout, and a narrow integer
//! is zero-extended**.
//!
//! A method that returns `false` has found no template. It may have computed temporaries by then,
//! but has changed no value, so a fallback can start afresh.

mod arithmetic;
mod flow;
mod memory;
mod node;
mod plain;
mod results;
mod stretch;
mod template;
mod watch;

pub use flow::{Arguments, Call};
pub use node::Node;
pub use stretch::through_dag;

use super::{Context, Kind, Lives};
use crate::arena::Region;
use crate::code::Statistics;
use crate::error::{Fault, Result};
use crate::inspect::Event;
use crate::ir::{Block, BlockData, Error, Inst, Opcode, Phase, Shape, Type, Value};
use crate::mir::stretch::Work;
use crate::mir::{Anchor, ConstantPool, FrameNeeds, Header, Operand, RegClass, Role, VReg};
use crate::support::{INSPECTS, SPEED, mix};

/// What places the operands of machine instructions, and encodes them.
///
/// Operands are the virtual registers of its [`Lives`]. The selector defines a value of the IR only
/// once its instruction has read all its operands, so the value may share a home with one of those.
pub trait Machine: Sized {
    fn lives(&self) -> &Lives<'_>;

    /// Starts on the instructions of the IR at the positions from `first` to `last`, and forgets
    /// all temporaries.
    fn advance(&mut self, first: u32, last: u32) -> Result;

    fn temporary(&mut self, class: RegClass) -> Result<VReg>;

    /// A temporary that stands for one part of a value that has several. It can be read or defined.
    fn part(&mut self, value: Value, index: u32) -> Result<VReg>;

    /// Some bytes of the frame, which last as long as a temporary.
    fn temporary_area(&mut self, size: u32, alignment: u32) -> Result<(Anchor, i32)>;

    /// What the code so far asks of the frame.
    fn needs(&mut self) -> &mut FrameNeeds;

    /// Encodes one instruction, as machine IR would have it. [`Header::ENTRY`] has no code, so with
    /// a tied result it is a copy. A rematerializable one may be put off until its result is read.
    ///
    /// `dying` has a bit for each operand that the current instructions of the IR do not read
    /// again. A value among those may still be read later, as its life tells.
    fn instruction(
        &mut self,
        header: Header,
        operands: &mut [u32],
        immediates: &[u32],
        dying: u32,
    ) -> Result;

    /// The same, for an instruction with so many `RESULTS` that has no fixed register, is no call
    /// and is not rematerializable. With the counts as constants, a machine can be faster.
    #[inline]
    fn plain<const RESULTS: usize, const COUNT: usize>(
        &mut self,
        header: Header,
        mut operands: [u32; COUNT],
        immediates: &[u32],
        dying: u32,
    ) -> Result {
        self.instruction(header, &mut operands, immediates, dying)
    }

    /// The same, for the instruction that ends a block with a branch or a computed jump.
    fn terminator(
        &mut self,
        header: Header,
        operands: &mut [u32],
        immediates: &[u32],
        dying: u32,
    ) -> Result;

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
    /// have a [`Kind`]. They return false for what they leave to the fallback.
    fn receive_params(selector: &mut Selector<'_, '_, Self>) -> Result<bool>;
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
    /// The whole error, if a failure has more to it than its fault.
    pub error: Option<Error>,
}

impl<'f, 's, M: Machine> Selector<'f, 's, M> {
    /// `first_position` is that of the entry block.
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
            block: Block(0),
            data: cx.function.block(Block(0)),
            block_position: first_position,
            position: first_position,
            next: 0,
            end: 0,
            error: None,
        }
    }

    /// The error that a failure with `fault` amounts to.
    pub fn error_for(&self, fault: Fault) -> Error {
        self.error.unwrap_or(fault.during(Phase::Select))
    }

    /// Moves to the start of `block`. Blocks must come in their order, and each must be
    /// [left](Self::leave_block).
    #[inline]
    pub fn enter_block(&mut self, block: Block) -> Result {
        self.block = block;
        self.data = self.cx.function.block(block);
        self.position = self.block_position;
        self.statistics.instructions += 1;
        self.cx
            .function
            .region
            .burn(1 + (self.data.end - self.data.start) as usize)?;
        self.machine.advance(self.position, self.position)
    }

    #[inline]
    pub fn leave_block(&mut self) {
        self.block_position = self.position_of(self.data.end) + 2;
    }

    /// The position of the instruction at `index` of the block. Past the last is the terminator.
    #[inline]
    fn position_of(&self, index: u32) -> u32 {
        self.block_position + 1 + (index - self.data.start)
    }

    #[inline]
    fn advance_to(&mut self, index: u32) -> Result {
        if self.cx.is_watched() {
            self.watch(index)?;
        }
        self.position = self.position_of(index);
        self.machine.advance(self.position, self.position)
    }

    /// Selects the block's instructions before the one at index `end`.
    pub fn instructions(&mut self, end: u32) -> Result {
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
            let to = self.wanted(value);
            if to == VReg::NONE && !self.is_needed_otherwise(value, inst) {
                continue;
            }
            self.advance_to(value.0)?;
            if self.is_forced_miss(value) || !self.instruction(value, inst, to)? {
                self.without_template(value)?;
            }
        }
        Ok(())
    }

    /// The virtual register of `value`, or none if nothing reads it.
    #[inline]
    pub fn wanted(&self, value: Value) -> VReg {
        if self.machine.lives().end_of(value) != 0 {
            VReg(value.0)
        } else {
            VReg::NONE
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
        let next = Value(value.0 + 1);
        let has_used_result = || {
            self.cx
                .function
                .insts
                .get(next.index())
                .is_some_and(|next| next.opcode() == Opcode::Result)
                && self.wanted(next) != VReg::NONE
        };
        self.cx.function.must_run(inst) || has_used_result()
    }

    /// The index after the instruction at `value` and its later results.
    fn past_results(&self, value: Value) -> u32 {
        let is_result =
            |&index: &u32| self.cx.function.inst(Value(index)).opcode() == Opcode::Result;
        (value.0 + 1..self.data.end)
            .find(|index| !is_result(index))
            .unwrap_or(self.data.end)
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
    fn without_template(&mut self, value: Value) -> Result {
        if self.cx.annotated.is_some() && M::site(self, value)? {
            return Ok(());
        }
        self.miss(Work::Instructions(value.0..self.past_results(value)))
            .map(drop)
    }

    #[cold]
    pub(super) fn miss(&mut self, work: Work) -> Result<VReg> {
        self.statistics.fallbacks += 1;
        (self.fallback)(self, work)
    }

    /// Fails with `fault`, as an error that names an operation.
    pub fn fail_in(&mut self, fault: Fault, opcode: Opcode, ty: Type) -> Fault {
        self.error = Some(fault.during(Phase::Select).in_operation(opcode, ty));
        fault
    }

    #[cfg_attr(feature = "speed", inline(always))]
    fn instruction(&mut self, value: Value, inst: &Inst, to: VReg) -> Result<bool> {
        use Opcode::*;
        let Some(kind) = self.cx.kind(inst.ty()) else {
            return Ok(false);
        };
        match inst.opcode() {
            Load => self.load_instruction(inst, kind, to),
            Store => self.store_instruction(inst),
            Call => self.call_instruction(value, inst, false),
            PtrAdd => self.pointer_sum(inst, to),
            Select => self.select_instruction(inst, kind, to),
            Add | Sub | Mul | And | Or | Xor | Shl | LShr | AShr => {
                let operands = [0, 1].map(|position| self.node_of(inst.operand(position), kind));
                let [Some(left), Some(right)] = operands else {
                    return Ok(false);
                };
                self.integer(
                    Node::operation(inst.opcode(), kind, inst.detail()),
                    left,
                    right,
                    to,
                )
            }
            MemCopy | MemMove | MemSet => self.block_operation(inst),
            LifetimeStart | LifetimeEnd | KeepAlive => Ok(true),
            Intrinsic | OrderedIntrinsic => Ok(false),
            _ => self.other_instruction(value, inst, kind, to),
        }
    }

    #[inline(never)]
    fn other_instruction(
        &mut self,
        value: Value,
        inst: &Inst,
        kind: Kind,
        to: VReg,
    ) -> Result<bool> {
        let opcode = inst.opcode();
        let values = self.cx.function.operands(inst);
        let mut operands = [Node::NONE; 3];
        for (operand, &value) in operands.iter_mut().zip(values) {
            let Some(node) = self.node(value) else {
                return Ok(false);
            };
            *operand = node;
        }
        let has_second =
            opcode.shape() != Shape::Cast && self.cx.function.result_type(inst, 1).is_some();
        let second = if has_second {
            self.wanted(Value(value.0 + 1))
        } else {
            VReg::NONE
        };
        let root = Node::operation(opcode, kind, inst.detail());
        self.operation(root, &operands[..values.len().min(3)], [to, second])
    }

    /// Defines `to` as what `from` holds. With `dies`, the current instructions do not read `from`
    /// again.
    pub fn copy(&mut self, to: VReg, from: VReg, dies: bool) -> Result {
        let mut operands = [
            Operand::new(Role::Tied, to).0,
            Operand::new(Role::Use, from).0,
        ];
        let header = Header::ENTRY.with_counts(operands.len(), 0);
        let dying = u32::from(dies) << 1;
        if SPEED {
            self.machine.plain::<1, 2>(header, operands, &[], dying)
        } else {
            self.machine.instruction(header, &mut operands, &[], dying)
        }
    }
}
