//! Atomic accesses to 128 bits, on a processor with `cmpxchg16b`.
//!
//! Other code uses that instruction on the same memory, so a call to a library that might take a
//! lock would not be atomic with it. The operands pass through a block in the frame, since the
//! instruction fixes four registers.

use super::encoding::condition;
use super::features::AVX;
use super::frame;
use super::lowering::Special;
use super::registers::{RAX, RBX, RCX, RDX};
use super::rules::asm;
use super::writer::{Rm, Writer};
use dagling_core::dag::legalize::through_block;
use dagling_core::dag::{Dag, Node, Val};
use dagling_core::error::Result;
use dagling_core::ir::{Access, Ordering};
use dagling_core::mir::MachineInst;
use dagling_core::{Opcode, Type, ensure};

pub fn lower(dag: &mut Dag<'_>, node: &Node) -> Val {
    // Processors with AVX move an aligned vector atomically. That also serves memory that cannot be
    // written.
    let has_atomic_vectors = dag.legality.features & AVX != 0 && dag.legality.copies_by_vectors();
    if node.opcode == Opcode::CmpXchg || !has_atomic_vectors {
        return through_block(
            dag,
            node,
            Special::AtomicPair.aux((node.opcode != Opcode::AtomicStore).into()),
        );
    }
    let [address, value, _] = node.args;
    let block = dag.temporary(16, 16);
    let copy = |dag: &mut Dag<'_>, to, from| {
        dag.make(
            Opcode::TargetOrdered,
            Type::VOID,
            &[to, from],
            Special::AtomicCopy.aux(0),
        )
    };
    if node.opcode == Opcode::AtomicLoad {
        copy(dag, block, address);
        return dag.load(Type::I128, block, 0, Access::aligned(16));
    }
    dag.store(value, block, 0, Access::aligned(16));
    let store = copy(dag, address, block);
    if node.access().ordering() == Ordering::SeqCst {
        dag.make(Opcode::Fence, Type::VOID, &[], node.access().0.into());
    }
    store
}

/// Encodes the node that [`through_block`] makes. The block holds the expected value and then the
/// new one, and gets the old value. An immediate of zero asks for a plain store, which retries
/// until the exchange succeeds.
pub fn exchange_pair(writer: &mut Writer<'_, '_, '_>, inst: &MachineInst<'_>) -> Result {
    let is_free = !frame::reserved(&writer.out.frame.needs).contains(RBX);
    ensure!(
        is_free,
        Unsupported,
        "`cmpxchg16b` needs `rbx`, which is the only register left for a base pointer"
    );
    let address = inst.reg(4);
    let block = inst.reg(5);
    for (reg, offset) in [(RAX, 0), (RDX, 8), (RBX, 16), (RCX, 24)] {
        writer.mov(8, reg, Rm::at(block, offset));
    }
    let attempt = writer.out.position();
    writer.op_with(asm::CMPXCHG16B.locked(), 8, Rm::at(address, 0), 0);
    if inst.immediates[0] == 0 {
        writer.repeat_if(condition::NE, attempt);
    }
    for (reg, offset) in [(RAX, 0), (RDX, 8)] {
        writer.store(8, Rm::at(block, offset), reg);
    }
    Ok(())
}

/// Only the aligned forms of a move are sure to be atomic.
pub fn copy(writer: &mut Writer<'_, '_, '_>, inst: &MachineInst<'_>) {
    let vector = inst.reg(0);
    let to = inst.reg(1);
    let from = inst.reg(2);
    writer.op(asm::MOVAPS, 16, vector, Rm::at(from, 0));
    writer.op(asm::MOVAPS_STORE, 16, vector, Rm::at(to, 0));
}
