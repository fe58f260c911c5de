//! Adds a stack protector to a function that asks for one and needs it.
//!
//! The entry copies the guard into a slot of its own. Each way out compares the two, and goes to
//! one shared call of `__stack_chk_fail` if they differ. All these accesses are volatile, so the
//! guard is read from its home again, and never from a spill slot that the overflow might have
//! reached too.

use super::edit::Editor;
use crate::error::Result;
use crate::ir::runtime::Runtime;
use crate::ir::{
    Access, Block, Function, Inst, IntCondition, Opcode, Signature, SlotRisk, StackProtector,
    Symbol, TailCall, Type, Value,
};
use crate::support::sign_extend;
use crate::target::legality::Legality;

/// How many constant offsets are followed back to a slot. A longer chain counts as taking its
/// address.
const OFFSETS_FOLLOWED: usize = 8;

#[inline(never)]
pub(super) fn add(editor: &mut Editor<'_, '_>) -> Result {
    if !is_needed(editor.function, editor.legality)? {
        return Ok(());
    }
    let word_bytes = editor.legality.word().bytes();
    let copy = editor.function.add_slot(word_bytes, word_bytes)?;
    let slot = editor.function.inst(copy).detail();
    editor.function.slots[slot as usize].risk = SlotRisk::Guard;
    let access = Access::aligned(word_bytes).volatile();

    let original_blocks = editor.function.block_count() as u32;
    let count = editor.function.value_count();
    let failure = add_failure(editor)?;
    editor.status?;
    editor.function.inherit_source(count, Value::NONE)?;
    for block in (0..original_blocks).map(Block) {
        let Some(exit) = start_of_exit(editor.function, block) else {
            continue;
        };
        let count = editor.function.value_count();
        let terminator = editor.function.block(block).terminator;
        let rest = editor.insert_block(block, exit);
        let guard = load_guard(editor, access)?;
        let copied = editor.push(Opcode::Load, Type::PTR, &[copy], access.0);
        let is_intact = editor.compare(IntCondition::Eq, guard, copied);
        editor.branch(editor.current, is_intact, rest, failure);
        editor.status?;
        editor.function.inherit_source(count, terminator)?;
    }

    let count = editor.function.value_count();
    let body = editor.insert_block(
        Function::ENTRY,
        editor.function.block(Function::ENTRY).start,
    );
    let guard = load_guard(editor, access)?;
    editor.push(Opcode::Store, Type::VOID, &[copy, guard], access.0);
    editor.jump(editor.current, body);
    editor.status?;
    editor.function.inherit_source(count, Value::NONE)
}

fn is_needed(function: &mut Function<'_>, legality: &Legality) -> Result<bool> {
    let level = function.attributes.stack_protector;
    let mut allocates = false;
    for value in (0..function.value_count() as u32).map(Value) {
        allocates |= function.inst(value).opcode() == Opcode::DynamicAlloca;
        if level >= StackProtector::Strong {
            note_taken_addresses(function, legality, &function.inst(value))?;
        }
    }
    let has_risky_slot = function
        .slots
        .iter()
        .any(|slot| slot.risk != SlotRisk::None);
    Ok(level == StackProtector::Always || allocates || has_risky_slot)
}

/// Marks the slots whose addresses `inst` uses for anything but an access that stays within them.
fn note_taken_addresses(function: &mut Function<'_>, legality: &Legality, inst: &Inst) -> Result {
    let is_phi = inst.opcode() == Opcode::Phi;
    let count = if is_phi {
        function.incoming(inst).len()
    } else {
        function.operands(inst).len()
    };
    function.region.burn(1 + count)?;
    for position in 0..count {
        let address = if is_phi {
            function.incoming(inst)[position].value
        } else {
            function.operands(inst)[position]
        };
        let Some(Pointer {
            slot,
            offset,
            steps,
        }) = pointer_into_slot(function, address)
        else {
            continue;
        };
        let bytes_of = |ty: Type| i64::from(ty.without_pointers(legality.word()).bytes());
        let accessed = match (inst.opcode(), position) {
            (Opcode::Load | Opcode::AtomicLoad | Opcode::AtomicRmw | Opcode::CmpXchg, 0) => {
                Some(bytes_of(inst.ty()))
            }
            (Opcode::Store | Opcode::AtomicStore, 0) => {
                Some(bytes_of(function.type_of(inst.as_write().value)))
            }
            // The users of the sum decide.
            (Opcode::PtrAdd, 0)
                if steps < OFFSETS_FOLLOWED && constant_step(function, inst).is_some() =>
            {
                continue;
            }
            _ => None,
        };
        let data = &mut function.slots[slot];
        if !accessed.is_some_and(|bytes| (0..=i64::from(data.size) - bytes).contains(&offset)) {
            data.risk = data.risk.max(SlotRisk::AddressTaken);
        }
    }
    Ok(())
}

/// An address at a constant offset from a slot, and how many additions lead there.
struct Pointer {
    slot: usize,
    offset: i64,
    steps: usize,
}

fn pointer_into_slot(function: &Function<'_>, mut address: Value) -> Option<Pointer> {
    let mut offset = 0i64;
    for steps in 0..=OFFSETS_FOLLOWED {
        let inst = function.inst(address);
        if inst.opcode() == Opcode::SlotAddress {
            return Some(Pointer {
                slot: inst.detail() as usize,
                offset,
                steps,
            });
        }
        offset = offset.saturating_add(constant_step(function, &inst)?);
        address = inst.as_pointer_sum().base;
    }
    None
}

/// The bytes that `inst` adds to a pointer, if they are a constant.
fn constant_step(function: &Function<'_>, inst: &Inst) -> Option<i64> {
    let index = (inst.opcode() == Opcode::PtrAdd && !inst.ty().is_vector())
        .then_some(inst.as_pointer_sum().index)?;
    let steps = sign_extend(
        function.small_constant(index)?,
        function.type_of(index).bits(),
    );
    Some(steps.saturating_mul(inst.stride().into()))
}

/// Where the check goes if `block` leaves the function: before a call that throws, since the
/// unwinder reads the return address; before a tail call, which gives up the frame; or else before
/// the return.
fn start_of_exit(function: &Function<'_>, block: Block) -> Option<u32> {
    let throws = |inst: &Inst| inst.opcode() == Opcode::Call && function.call_site(inst).throws;
    if let Some((call, _)) = function.body(block).find(|(_, inst)| throws(inst)) {
        return Some(call.0);
    }
    (function.terminator(block).opcode() == Opcode::Return).then_some(())?;
    let tail_call = function
        .final_call(block)
        .filter(|(_, call)| function.call_site(call).tail != TailCall::Never);
    Some(tail_call.map_or(function.block(block).end, |(value, _)| value.0))
}

fn load_guard(editor: &mut Editor<'_, '_>, access: Access) -> Result<Value> {
    let guard = editor.function.attributes.stack_guard;
    let offset = i64::from(guard.offset) as u64;
    let address = match guard.symbol {
        Some(symbol) => editor.function.add_symbol(symbol, guard.offset.into())?,
        None => editor.int(Type::PTR, offset),
    };
    Ok(match guard.base {
        Some(base) => editor.push(Opcode::LoadGuard, Type::PTR, &[address], base as u32),
        None => editor.push(Opcode::Load, Type::PTR, &[address], access.0),
    })
}

fn add_failure(editor: &mut Editor<'_, '_>) -> Result<Block> {
    let block = editor.block();
    editor.function.blocks[block.index()].cold = true;
    editor.open(block);
    let site = editor
        .function
        .add_signature(&Signature::new(&[], &[]), TailCall::Never)?;
    let site = editor.function.calls.push(site)?;
    let callee = Value::inline_symbol(Symbol::of_runtime(Runtime::STACK_CHECK_FAILED));
    editor.push(Opcode::Call, Type::VOID, &[callee], site);
    // A handler that returns all the same must not run on into other code.
    editor.push(Opcode::Trap, Type::VOID, &[], 0);
    editor.terminate(block, Inst::nullary(Opcode::Unreachable, Type::VOID, 0));
    Ok(block)
}
