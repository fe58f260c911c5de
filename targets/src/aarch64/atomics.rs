//! Atomic updates: calls to the runtime, and loops of exclusive accesses. Each loop is one machine
//! instruction until it is encoded, so that no spill can land inside it and clear the reservation.

use super::encoding::condition::*;
use super::encoding::field;
use super::lowering::Special;
use super::memory::Transfer;
use super::registers::{SCRATCH, SECOND_SCRATCH, ZR};
use super::rules::asm;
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
    through_block(
        dag,
        node,
        Special::AtomicPair.aux((node.opcode != AtomicStore).into()),
    )
}

fn outlined(dag: &mut Dag<'_>, node: &Node) -> Val {
    let [address, operand, new] = node.args;
    let memory_type = node.memory_type();
    let routine = |update| Runtime::outlined(update, memory_type.bytes(), node.access().ordering());
    if node.opcode == CmpXchg {
        let old = dag.call_runtime(
            routine(OutlinedAtomic::CompareExchange),
            node.ty,
            &[operand, new, address],
        );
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
    matches!(
        access.ordering(),
        Ordering::Acquire | Ordering::AcqRel | Ordering::SeqCst
    )
}

pub fn releases(access: Access) -> bool {
    matches!(
        access.ordering(),
        Ordering::Release | Ordering::AcqRel | Ordering::SeqCst
    )
}

impl Writer<'_, '_, '_> {
    /// Returns the start of the loop.
    fn load_exclusive(&mut self, bytes: u32, old: Reg, address: Reg, access: Access) -> usize {
        let start = self.start_loop();
        self.op(
            if acquires(access) {
                asm::LDAXR
            } else {
                asm::LDXR
            },
            bytes,
            &[old, address],
            0,
        );
        start
    }

    fn store_exclusive(
        &mut self,
        bytes: u32,
        new: Reg,
        address: Reg,
        access: Access,
        start: usize,
    ) {
        self.op(
            if releases(access) {
                asm::STLXR
            } else {
                asm::STXR
            },
            bytes,
            &[SECOND_SCRATCH, new, address],
            0,
        );
        self.repeat_unless_zero(SECOND_SCRATCH, start);
    }

    /// Returns the position to branch back to. It seals the output, so that no access in the loop
    /// is joined with one before it.
    pub fn start_loop(&mut self) -> usize {
        self.out.seal();
        self.out.position()
    }

    pub fn repeat_unless_zero(&mut self, reg: Reg, start: usize) {
        let words = (start.wrapping_sub(self.out.position()) >> 2) as i32;
        self.op(
            asm::CBZ,
            8,
            &[reg],
            field::IF_NONZERO | field::words19(words),
        );
    }
}

pub fn update(writer: &mut Writer<'_, '_, '_>, inst: &MachineInst<'_>) -> Result {
    let bytes = inst.header.bytes();
    let access = Access(inst.immediates[0]);
    let [old, address, operand] = [0, 1, 2].map(|index| inst.reg(index));
    let start = writer.load_exclusive(bytes, old, address, access);
    let operation = access.operation();
    let arithmetic = match operation {
        AtomicOp::Add => Some(asm::ADD),
        AtomicOp::Sub => Some(asm::SUB),
        AtomicOp::And | AtomicOp::Nand => Some(asm::AND),
        AtomicOp::Or => Some(asm::ORR),
        AtomicOp::Xor => Some(asm::EOR),
        _ => None,
    };
    let replaces_if = [
        (AtomicOp::SMax, GT),
        (AtomicOp::SMin, LT),
        (AtomicOp::UMax, HI),
        (AtomicOp::UMin, LO),
    ];
    if let Some(encoding) = arithmetic {
        writer.op(encoding, bytes, &[SCRATCH, old, operand], 0);
    } else if let Some((_, condition)) =
        replaces_if.into_iter().find(|&(each, _)| each == operation)
    {
        let extension = field::extension(matches!(condition, GT | LT), bytes);
        writer.op(asm::CMP_EXTENDED, bytes, &[operand, old], extension);
        writer.op(
            asm::CSEL,
            bytes,
            &[SCRATCH, operand, old],
            field::cond(condition),
        );
    } else if operation != AtomicOp::Exchange {
        return Err(UNKNOWN_UPDATE);
    }
    if operation == AtomicOp::Nand {
        writer.op(asm::ORN, bytes, &[SCRATCH, ZR, SCRATCH], 0);
    }
    writer.store_exclusive(
        bytes,
        if operation == AtomicOp::Exchange {
            operand
        } else {
            SCRATCH
        },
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
    writer.op(asm::CMP, bytes, &[old, expected], 0);
    writer.skip_if(NE, 2);
    writer.store_exclusive(bytes, new, address, access, start);
}

/// Encodes the node that [`through_block`] makes. The block holds the expected value and then the
/// new one, and gets the old value. An immediate of zero asks for a plain store.
///
/// Only a successful `stlxp` shows that both halves were read at once, so a failed comparison
/// stores the old value back.
pub fn exchange_pair(writer: &mut Writer<'_, '_, '_>, inst: &MachineInst<'_>) {
    let [low, high, new_low, new_high, status, address, block] =
        core::array::from_fn(|index| inst.reg(index));
    let start = writer.start_loop();
    writer.pair(Transfer::Load, 8, [new_low, new_high], block, 16);
    writer.pair(Transfer::Load, 8, [low, high], block, 0);
    writer.op(asm::LDAXP, 8, &[SCRATCH, SECOND_SCRATCH, address], 0);
    if inst.immediates[0] != 0 {
        writer.op(asm::CMP, 8, &[SCRATCH, low], 0);
        writer.op(
            asm::CCMP_FAILING,
            8,
            &[SECOND_SCRATCH, high],
            field::cond(EQ),
        );
        writer.op(asm::CSEL, 8, &[new_low, new_low, SCRATCH], field::cond(EQ));
        writer.op(
            asm::CSEL,
            8,
            &[new_high, new_high, SECOND_SCRATCH],
            field::cond(EQ),
        );
    }
    writer.op(asm::STLXP, 8, &[status, new_low, new_high, address], 0);
    writer.repeat_unless_zero(status, start);
    writer.pair(Transfer::Store, 8, [SCRATCH, SECOND_SCRATCH], block, 0);
}
