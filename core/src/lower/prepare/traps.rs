//! Turns each conditional trap into a branch, and checks each dynamic allocation against the stack
//! limit.
//!
//! There is one cold block for each code. It holds the target's trap instruction with an entry in
//! the trap table, or else leaves through the function's trap exit.

use super::edit::Editor;
use crate::arena::Map;
use crate::ensure;
use crate::error::Result;
use crate::ir::traps::{Base, GlobalValue, StackLimit};
use crate::ir::{Access, Block, Inst, IntCondition, Opcode, Type, Value};

/// The block for each code.
struct Traps<'s>(Map<'s, Block>);

#[inline(never)]
pub(super) fn expand(editor: &mut Editor<'_, '_>) -> Result {
    check_params(editor)?;
    let limit = editor.function.attributes.stack_limit();
    let region = editor.function.region;
    region.scratch(|scratch| {
        let traps = &mut Traps(Map::new(scratch));
        for mut block in (0..editor.function.block_count() as u32).map(Block) {
            let data = *editor.function.block(block);
            for value in (data.start..data.end).map(Value) {
                match (editor.function.inst(value).opcode(), limit) {
                    (Opcode::TrapIf, _) => block = traps.branch(editor, block, value)?,
                    (Opcode::DynamicAlloca, Some(limit)) => {
                        block = traps.check_allocation(editor, block, value, limit)?
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    })
}

fn check_params(editor: &mut Editor<'_, '_>) -> Result {
    let mut attributes = editor.function.attributes;
    let params = editor.function.signature().params;
    for value in attributes.global_values().into_iter().flatten() {
        if let Base::Param(position) = value.base {
            let param = params.get(usize::from(position));
            ensure!(
                param
                    .is_some_and(|param| param.ty() == Type::PTR && param.copied_bytes().is_none()),
                Invalid,
                "the parameter of a stack limit or a trap exit is not a plain pointer"
            );
        }
    }
    Ok(())
}

impl Traps<'_> {
    /// Ends `block` at the `TrapIf` `trap`. Returns the block with the rest.
    fn branch(&mut self, editor: &mut Editor<'_, '_>, block: Block, trap: Value) -> Result<Block> {
        let inst = editor.function.inst(trap);
        let target = self.block_for(editor, inst.detail())?;
        let count = editor.function.value_count();
        editor.replace(trap, Value::NONE);
        let rest = editor.cut(block, trap.0);
        match editor.function.small_constant(inst.operand(0)) {
            // Only a block that leads nowhere can become unreachable without a change to any phi.
            Some(1) if editor.function.terminator(rest).opcode() == Opcode::Unreachable => {
                editor.jump(block, target)
            }
            _ => editor.branch(block, inst.operand(0), target, rest),
        }
        editor.status?;
        editor.function.inherit_source(count, trap).map(|()| rest)
    }

    /// Ends `block` before `allocation`, with a check. Returns the block with the rest.
    fn check_allocation(
        &mut self,
        editor: &mut Editor<'_, '_>,
        block: Block,
        allocation: Value,
        limit: StackLimit,
    ) -> Result<Block> {
        let overflow = self.block_for(editor, limit.overflow.get())?;
        let inst = editor.function.inst(allocation);
        let word = editor.legality.word();
        let count = editor.function.value_count();
        let rest = editor.insert_block(block, allocation.0);

        // Rounding down to an alignment takes less than that alignment.
        let frame_alignment = editor.push(Opcode::FrameAlignment, word, &[], 0);
        let padding = editor.binary_with(Opcode::Add, frame_alignment, inst.detail().into());
        let top = editor.push(Opcode::StackSave, Type::PTR, &[], 0);
        let lowest = global_value(editor, limit.lowest)?;
        let [top, lowest] =
            [top, lowest].map(|address| editor.cast(Opcode::PtrToInt, address, word));
        let above = editor.binary(Opcode::Sub, top, lowest);
        let room = editor.binary(Opcode::Sub, above, padding);
        let bytes = inst.operand(0);
        let wider = core::cmp::max_by_key(word, editor.function.type_of(bytes), |ty| ty.bits());
        let [room, bytes] = [room, bytes].map(|number| editor.resize(number, wider));
        let [first, second, third] = [(top, lowest), (above, padding), (room, bytes)]
            .map(|(left, right)| editor.compare(IntCondition::Ult, left, right));
        let wraps = editor.binary(Opcode::Or, first, second);
        let overflows = editor.binary(Opcode::Or, wraps, third);
        editor.branch(editor.current, overflows, overflow, rest);
        editor.status?;
        editor
            .function
            .inherit_source(count, allocation)
            .map(|()| rest)
    }

    fn block_for(&mut self, editor: &mut Editor<'_, '_>, code: u32) -> Result<Block> {
        let position = self.0.intern([code, 0], Block::NONE)?;
        if self.0[position] != Block::NONE {
            return Ok(self.0[position]);
        }
        let count = editor.function.value_count();
        let block = editor.block();
        editor.status?;
        editor.function.blocks[block.index()].cold = true;
        editor.open(block);
        if let Some(exit) = editor.function.attributes.trap_exit() {
            let exit = global_value(editor, exit)?;
            let code = editor.int(Type::I32, code.into());
            editor.push(Opcode::Leave, Type::VOID, &[exit, code], 0);
        } else {
            editor.push(Opcode::FaultsAs, Type::VOID, &[], code);
            editor.push(Opcode::Trap, Type::VOID, &[], 0);
            editor.push(Opcode::FaultsAs, Type::VOID, &[], 0);
        }
        editor.terminate(block, Inst::nullary(Opcode::Unreachable, Type::VOID, 0));
        editor.status?;
        self.0[position] = block;
        editor
            .function
            .inherit_source(count, Value::NONE)
            .map(|()| block)
    }
}

/// Computes `value` in the open block.
fn global_value(editor: &mut Editor<'_, '_>, value: GlobalValue) -> Result<Value> {
    let mut pointer = match value.base {
        Base::Param(position) => Value(position.into()),
        Base::Pinned(register) => {
            editor.push(Opcode::ReadPinned, Type::PTR, &[], register.index()?.into())
        }
        Base::Symbol(symbol) => Value::inline_symbol(symbol),
    };
    if value.offset != 0 {
        let offset = editor.int(editor.legality.word(), i64::from(value.offset) as u64);
        pointer = editor.push(Opcode::PtrAdd, Type::PTR, &[pointer, offset], 1);
    }
    if value.is_loaded {
        let access = Access::aligned(editor.legality.word().bytes()).volatile();
        pointer = editor.push(Opcode::Load, Type::PTR, &[pointer], access.0);
    }
    Ok(pointer)
}
