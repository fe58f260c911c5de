//! Adds blocks to a finished function, without checks.
//!
//! A body is a range of the instruction array, so new instructions go in new blocks, one open at a
//! time. Successors' phis know a block by its `origin`, which a block that takes over a terminator
//! inherits.
//!
//! Like the builder, the editor keeps its first failure. From then on it changes nothing, and gives
//! out stand-ins that are safe to look at.

use crate::error::Result;
use crate::ir::{Block, Function, Inst, IntCondition, Opcode, Type, Value};
use crate::target::legality::Legality;

pub(super) struct Editor<'e, 'a> {
    pub function: &'e mut Function<'a>,
    pub legality: &'e Legality,
    /// The block that instructions are appended to.
    pub current: Block,
    /// The first failure, if there has been one.
    pub status: Result,
}

impl<'e, 'a> Editor<'e, 'a> {
    pub fn new(function: &'e mut Function<'a>, legality: &'e Legality) -> Self {
        Self {
            function,
            legality,
            current: Function::ENTRY,
            status: Ok(()),
        }
    }

    /// Runs `step` unless something failed before, and keeps its failure.
    #[inline(always)]
    fn attempt<T>(&mut self, otherwise: T, step: impl FnOnce(&mut Function<'a>) -> Result<T>) -> T {
        self.status
            .and_then(|()| step(self.function))
            .unwrap_or_else(|fault| {
                self.status = Err(fault);
                otherwise
            })
    }

    /// A new block that phis know by its own number.
    pub fn block(&mut self) -> Block {
        self.attempt(Function::ENTRY, Function::add_block)
    }

    /// A new block that phis take for `original`.
    pub fn block_like(&mut self, original: Block) -> Block {
        self.attempt(Function::ENTRY, |function| {
            let block = function.add_block()?;
            let like = *function.block(original);
            let data = &mut function.blocks[block.index()];
            data.origin = like.origin;
            data.cold = like.cold;
            Ok(block)
        })
    }

    /// Starts the body of a new block.
    pub fn open(&mut self, block: Block) {
        self.current = block;
        self.attempt((), |function| {
            let start = function.insts.len() as u32;
            let data = &mut function.blocks[block.index()];
            data.start = start;
            data.end = start;
            Ok(())
        });
    }

    /// Appends an instruction to the open block. Its later results are the values after it.
    #[inline(never)]
    pub fn push(&mut self, opcode: Opcode, ty: Type, operands: &[Value], detail: u32) -> Value {
        let block = self.current;
        self.attempt(Value::FALSE, |function| {
            let inst = function.make_inst(opcode, ty, operands, detail)?;
            let value = function.push_with_results(inst)?;
            function.blocks[block.index()].end = function.insts.len() as u32;
            Ok(value)
        })
    }

    #[inline(never)]
    pub fn binary(&mut self, opcode: Opcode, left: Value, right: Value) -> Value {
        self.push(opcode, self.function.type_of(left), &[left, right], 0)
    }

    #[inline(never)]
    pub fn compare(&mut self, condition: IntCondition, left: Value, right: Value) -> Value {
        self.push(Opcode::ICmp, Type::I1, &[left, right], condition as u32)
    }

    /// The constant `number`, zero-extended or truncated to `ty`.
    #[inline(never)]
    pub fn int(&mut self, ty: Type, number: u64) -> Value {
        self.attempt(Value::FALSE, |function| {
            function.add_constant(ty, &[number], 0)
        })
    }

    /// The constant with all the bits of `ty`.
    pub fn ones(&mut self, ty: Type) -> Value {
        self.attempt(Value::FALSE, |function| {
            function.add_constant(ty, &[], u64::MAX)
        })
    }

    /// A new value of `ty` that nothing defines.
    pub fn undefined(&mut self, ty: Type) -> Value {
        self.attempt(Value::FALSE, |function| function.push(Inst::undefined(ty)))
    }

    /// The address of a new stack slot.
    pub fn slot(&mut self, size: u32, alignment: u32) -> Value {
        self.attempt(Value::FALSE, |function| function.add_slot(size, alignment))
    }

    /// Truncates or zero-extends an integer.
    pub fn resize(&mut self, value: Value, ty: Type) -> Value {
        let widens = self.function.type_of(value).bits() < ty.bits();
        self.cast(if widens { Opcode::ZExt } else { Opcode::Trunc }, value, ty)
    }

    /// Ends `block` with `terminator`, in place of any that it has.
    #[inline(never)]
    pub fn terminate(&mut self, block: Block, terminator: Inst) {
        self.attempt((), |function| {
            let value = function.push(terminator)?;
            let data = &mut function.blocks[block.index()];
            data.terminator = value;
            data.taken = 0;
            Ok(())
        });
    }

    #[inline(never)]
    pub fn jump(&mut self, block: Block, target: Block) {
        self.terminate(block, Inst::jump(target));
    }

    #[inline(never)]
    pub fn branch(&mut self, block: Block, condition: Value, if_true: Block, if_false: Block) {
        self.terminate(block, Inst::branch(condition, if_true, if_false));
    }

    /// Cuts `block` before the instruction at index `at`. Returns a block with the rest and the
    /// terminator. The caller must give `block` a new terminator, which leads on to that.
    #[inline]
    pub fn cut(&mut self, block: Block, at: u32) -> Block {
        let rest = self.block_like(block);
        self.attempt((), |function| {
            let whole = *function.block(block);
            let data = &mut function.blocks[rest.index()];
            data.start = at;
            data.end = whole.end;
            data.terminator = whole.terminator;
            data.taken = whole.taken;
            function.blocks[block.index()].end = at;
            Ok(())
        });
        rest
    }

    /// [Cuts](Self::cut) `block`, and opens a new block that runs there. Returns the rest, to which
    /// the caller must lead on.
    pub fn insert_block(&mut self, block: Block, at: u32) -> Block {
        let rest = self.cut(block, at);
        let inserted = self.block();
        self.jump(block, inserted);
        self.open(inserted);
        rest
    }

    /// A phi of `block`, for [`set_incoming`](Self::set_incoming).
    pub fn phi(&mut self, block: Block, ty: Type) -> Value {
        self.attempt(Value::FALSE, |function| function.add_phi(block, ty))
    }

    /// Gives `phi` a value for each predecessor, no two of which may share an origin.
    #[inline(never)]
    pub fn set_incoming(&mut self, phi: Value, incoming: &[(Block, Value)]) {
        self.attempt((), |function| {
            let edges = function.add_edges(incoming)?;
            for edge in &mut function.edges[edges] {
                edge.block = function.blocks[edge.block.index()].origin;
            }
            function.set_incoming(phi, edges);
            Ok(())
        });
    }

    /// Turns the instruction that defines `value` into a copy of `same`, which must dominate it.
    /// One without a result is removed.
    pub fn replace(&mut self, value: Value, same: Value) {
        let inst = &mut self.function.insts[value.index()];
        *inst = if inst.ty() == Type::VOID {
            Inst::NOP
        } else {
            Inst::with_operands(Opcode::Freeze, inst.ty(), &[same], 0)
        };
    }
}
