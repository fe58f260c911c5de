//! Atomic updates: calls to the runtime, and loops of exclusive accesses. Each loop is one machine instruction until it
//! is encoded, so that no spill can land inside it and clear the reservation.

use super::encoding::condition::*;
use super::encoding::{op, *};
use super::lowering::Special;
use super::memory::Transfer;
use super::registers::{SCRATCH, SECOND_SCRATCH, ZR};
use super::writer::Writer;
use dagling_core::Opcode::*;
use dagling_core::dag::legalize::through_block;
use dagling_core::dag::{Dag, Node, Val};
use dagling_core::error::{Fault, Result};
use dagling_core::ir::runtime::OutlinedAtomic;
use dagling_core::ir::{Access, AtomicOp, Extension, IntCondition, Ordering};
use dagling_core::mir::{MachineInst, Reg};
use dagling_core::{Runtime, Type, fault, nest};

const UNKNOWN_UPDATE: Fault = fault!(Internal, "an atomic update has no instruction");

pub fn lower(dag: &mut Dag<'_>, node: &Node) -> Val {
    if node.memory_type() != Type::I128 {
        return outlined(dag, node);
    }
    through_block(dag, node, Special::AtomicPair.aux((node.opcode != AtomicStore).into()))
}

fn outlined(dag: &mut Dag<'_>, node: &Node) -> Val {
    let [address, operand, new] = node.args;
    let memory_type = node.memory_type();
    let routine = |update| Runtime::outlined(update, memory_type.bytes(), node.access().ordering());
    if node.opcode == CmpXchg {
        let old = dag.call_runtime(routine(OutlinedAtomic::CompareExchange), node.ty, &[operand, new, address]);
        let old = dag.extend_in_register(old, memory_type.bits(), Extension::Zero);
        return nest!(dag.pair(old, dag.compare(IntCondition::Eq, old, operand)));
    }
    let (update, operand) = match node.access().operation() {
        AtomicOp::Add => (OutlinedAtomic::Add, operand),
        AtomicOp::Sub => (OutlinedAtomic::Add, dag.neg(operand)),
        AtomicOp::And => (OutlinedAtomic::Clear, dag.not(operand)),
        AtomicOp::Or => (OutlinedAtomic::Set, operand),
        AtomicOp::Xor => (OutlinedAtomic::Xor, operand),
        AtomicOp::Exchange => (OutlinedAtomic::Exchange, operand),
        _ => return dag.fail(UNKNOWN_UPDATE, node.ty),
    };
    dag.call_runtime(routine(update), node.ty, &[operand, address])
}

pub fn acquires(access: Access) -> bool {
    matches!(access.ordering(), Ordering::Acquire | Ordering::AcqRel | Ordering::SeqCst)
}

pub fn releases(access: Access) -> bool {
    matches!(access.ordering(), Ordering::Release | Ordering::AcqRel | Ordering::SeqCst)
}

const ORDERED: u32 = 1 << 15;
const LOAD_EXCLUSIVE: Encoding = op(0x085F_7C00, "dn").access_size();
const STORE_EXCLUSIVE: Encoding = op(0x0800_7C00, "mdn").access_size();

impl Writer<'_, '_, '_> {
    /// Returns the start of the loop.
    fn load_exclusive(&mut self, bytes: u32, old: Reg, address: Reg, access: Access) -> usize {
        let start = self.start_loop();
        self.op(LOAD_EXCLUSIVE, bytes, &[old, address], if acquires(access) { ORDERED } else { 0 });
        start
    }

    fn store_exclusive(&mut self, bytes: u32, new: Reg, address: Reg, access: Access, start: usize) {
        self.op(STORE_EXCLUSIVE, bytes, &[SECOND_SCRATCH, new, address], if releases(access) { ORDERED } else { 0 });
        self.repeat_unless_zero(SECOND_SCRATCH, start);
    }

    /// What follows cannot join an instruction before the loop.
    pub fn start_loop(&mut self) -> usize {
        self.out.seal();
        self.out.position()
    }

    pub fn repeat_unless_zero(&mut self, reg: Reg, start: usize) {
        let words = (start.wrapping_sub(self.out.position()) >> 2) as u32;
        self.op(op(0xB500_0000, "d"), 8, &[reg], (words & 0x7_FFFF) << 5);
    }
}

pub fn update(writer: &mut Writer<'_, '_, '_>, inst: &MachineInst<'_>) -> Result {
    let bytes = inst.header.bytes();
    let access = Access(inst.immediates[0]);
    let [old, address, operand] = [0, 1, 2].map(|index| inst.reg(index));
    let start = writer.load_exclusive(bytes, old, address, access);
    let operation = access.operation();
    let arithmetic = match operation {
        AtomicOp::Add => Some(ADD),
        AtomicOp::Sub => Some(SUB),
        AtomicOp::And | AtomicOp::Nand => Some(AND),
        AtomicOp::Or => Some(ORR),
        AtomicOp::Xor => Some(EOR),
        _ => None,
    };
    let replaces_if = [(AtomicOp::SMax, GT), (AtomicOp::SMin, LT), (AtomicOp::UMax, HI), (AtomicOp::UMin, LO)];
    if let Some(encoding) = arithmetic {
        writer.op(encoding, bytes, &[SCRATCH, old, operand], 0);
    } else if let Some((_, condition)) = replaces_if.into_iter().find(|&(each, _)| each == operation) {
        let extension = u32::from(matches!(condition, GT | LT)) << 2 | bytes.ilog2();
        writer.op(COMPARE_EXTENDED, bytes, &[operand, old], extension << 13);
        writer.op(SELECT, bytes, &[SCRATCH, operand, old], u32::from(condition) << 12);
    } else if operation != AtomicOp::Exchange {
        return Err(UNKNOWN_UPDATE);
    }
    if operation == AtomicOp::Nand {
        writer.op(ORN, bytes, &[SCRATCH, ZR, SCRATCH], 0);
    }
    writer.store_exclusive(
        bytes,
        if operation == AtomicOp::Exchange { operand } else { SCRATCH },
        address,
        access,
        start,
    );
    Ok(())
}

/// Leaves the flags equal if it stored.
pub fn compare_exchange(writer: &mut Writer<'_, '_, '_>, inst: &MachineInst<'_>) {
    let bytes = inst.header.bytes();
    let access = Access(inst.immediates[0]);
    let [old, address, expected, new] = [0, 1, 2, 3].map(|index| inst.reg(index));
    let start = writer.load_exclusive(bytes, old, address, access);
    writer.op(COMPARE, bytes, &[old, expected], 0);
    writer.skip_if(NE, 2);
    writer.store_exclusive(bytes, new, address, access, start);
}

/// Stores the second 16 bytes of a block at an address, if the first are there or the immediate is zero, and leaves
/// what was there in the first. Only a successful store shows that both halves were read at once.
pub fn exchange_pair(writer: &mut Writer<'_, '_, '_>, inst: &MachineInst<'_>) {
    let [low, high, new_low, new_high, status, address, block] = core::array::from_fn(|index| inst.reg(index));
    let start = writer.start_loop();
    writer.pair(Transfer::Load, 8, [new_low, new_high], block, 16);
    writer.pair(Transfer::Load, 8, [low, high], block, 0);
    writer.op(op(0xC87F_8000, "dan"), 8, &[SCRATCH, SECOND_SCRATCH, address], 0);
    if inst.immediates[0] != 0 {
        writer.op(COMPARE, 8, &[SCRATCH, low], 0);
        writer.op(op(0xFA40_0000, "nm"), 8, &[SECOND_SCRATCH, high], u32::from(EQ) << 12);
        writer.op(SELECT, 8, &[new_low, new_low, SCRATCH], u32::from(EQ) << 12);
        writer.op(SELECT, 8, &[new_high, new_high, SECOND_SCRATCH], u32::from(EQ) << 12);
    }
    writer.op(op(0xC820_8000, "mdan"), 8, &[status, new_low, new_high, address], 0);
    writer.repeat_unless_zero(status, start);
    writer.pair(Transfer::Store, 8, [SCRATCH, SECOND_SCRATCH], block, 0);
}
