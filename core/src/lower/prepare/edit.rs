//! Adds blocks to a finished function, without checks.
//!
//! A body is a range of the instruction array, so new instructions go in new blocks, one open at a
//! time. Successors' phis know a block by its `origin`, which a block that takes over a terminator
//! inherits.

use crate::error::Result;
use crate::ir::{Block, Function, Inst, IntCondition, Opcode, Type, Value};
use crate::target::legality::Legality;

pub(super) struct Editor<'e, 'a> {
    pub function: &'e mut Function<'a>,
    pub legality: &'e Legality,
    /// The block that instructions are appended to.
    pub current: Block,
}

impl<'e, 'a> Editor<'e, 'a> {
    pub fn new(function: &'e mut Function<'a>, legality: &'e Legality) -> Self {
        Self {
            function,
            legality,
            current: Block::NONE,
        }
    }

    /// A new block that phis know by its own number.
    pub fn block(&mut self) -> Result<Block> {
        self.function.add_block()
    }

    /// A new block that phis take for `original`.
    pub fn block_like(&mut self, original: Block) -> Result<Block> {
        let block = self.block()?;
        let like = *self.function.block(original);
        let data = &mut self.function.blocks[block.index()];
        data.origin = like.origin;
        data.cold = like.cold;
        Ok(block)
    }

    /// Starts the body of a new block.
    pub fn open(&mut self, block: Block) {
        let start = self.function.insts.len() as u32;
        let data = &mut self.function.blocks[block.index()];
        data.start = start;
        data.end = start;
        self.current = block;
    }

    /// Appends an instruction to the open block. Its later results are the values after it.
    pub fn push(
        &mut self,
        opcode: Opcode,
        ty: Type,
        operands: &[Value],
        detail: u32,
    ) -> Result<Value> {
        let inst = self.function.make_inst(opcode, ty, operands, detail)?;
        let value = self.function.push_with_results(inst)?;
        self.function.blocks[self.current.index()].end = self.function.insts.len() as u32;
        Ok(value)
    }

    pub fn binary(&mut self, opcode: Opcode, left: Value, right: Value) -> Result<Value> {
        self.push(opcode, self.function.type_of(left), &[left, right], 0)
    }

    pub fn compare(&mut self, condition: IntCondition, left: Value, right: Value) -> Result<Value> {
        self.push(Opcode::ICmp, Type::I1, &[left, right], condition as u32)
    }

    /// The constant `number`, zero-extended or truncated to `ty`.
    pub fn int(&mut self, ty: Type, number: u64) -> Result<Value> {
        self.function.add_constant(ty, &[number], 0)
    }

    /// Truncates or zero-extends an integer.
    pub fn resize(&mut self, value: Value, ty: Type) -> Result<Value> {
        match self.function.type_of(value).bits() {
            bits if bits == ty.bits() => Ok(value),
            bits => self.push(
                if bits < ty.bits() {
                    Opcode::ZExt
                } else {
                    Opcode::Trunc
                },
                ty,
                &[value],
                0,
            ),
        }
    }

    /// Ends `block` with `terminator`, in place of any that it has.
    pub fn terminate(&mut self, block: Block, terminator: Inst) -> Result {
        let value = self.function.push(terminator)?;
        let data = &mut self.function.blocks[block.index()];
        data.terminator = value;
        data.taken = 0;
        Ok(())
    }

    pub fn jump(&mut self, block: Block, target: Block) -> Result {
        self.terminate(block, Inst::jump(target))
    }

    pub fn branch(
        &mut self,
        block: Block,
        condition: Value,
        if_true: Block,
        if_false: Block,
    ) -> Result {
        self.terminate(block, Inst::branch(condition, if_true, if_false))
    }

    /// Cuts `block` before the instruction at index `at`. Returns a new block with the rest and the
    /// terminator, and leaves `block` for the caller to end.
    pub fn split(&mut self, block: Block, at: u32) -> Result<Block> {
        let rest = self.block_like(block)?;
        let whole = *self.function.block(block);
        let data = &mut self.function.blocks[rest.index()];
        data.start = at;
        data.end = whole.end;
        data.terminator = whole.terminator;
        data.taken = whole.taken;
        self.function.blocks[block.index()].end = at;
        Ok(rest)
    }

    /// Cuts `block` before the instruction at index `at`, and opens a new block that runs there.
    /// Returns a block with the rest, to which the caller must lead on.
    pub fn insert_block(&mut self, block: Block, at: u32) -> Result<Block> {
        let rest = self.split(block, at)?;
        let inserted = self.block()?;
        self.jump(block, inserted)?;
        self.open(inserted);
        Ok(rest)
    }

    /// A phi of `block`, for [`set_incoming`](Self::set_incoming).
    pub fn phi(&mut self, block: Block, ty: Type) -> Result<Value> {
        self.function.add_phi(block, ty)
    }

    /// Gives `phi` a value for each predecessor, no two of which may share an origin.
    pub fn set_incoming(&mut self, phi: Value, incoming: &[(Block, Value)]) -> Result {
        let edges = self.function.add_edges(incoming)?;
        let blocks = &self.function.blocks;
        self.function.edges[edges]
            .iter_mut()
            .for_each(|edge| edge.block = blocks[edge.block.index()].origin);
        self.function.set_incoming(phi, edges);
        Ok(())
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
