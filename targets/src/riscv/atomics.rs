//! Atomic accesses and fences, by the psABI's mapping.
//!
//! A sequentially consistent store has the trailing fence of that mapping, so this code works
//! together with that of either of the psABI's other two. The core does an update of a byte or a
//! half as a loop on the word around it.

use super::branches::Test;
use super::encoding::{condition, field, placed};
use super::registers::{SCRATCH, ZERO};
use super::rules::asm;
use super::writer::{Transfer, Writer};
use dagling_core::ir::{Access, AtomicOp, Ordering};
use dagling_core::mir::MachineInst;

const READS: u32 = 2;
const WRITES: u32 = 1;
const BOTH: u32 = READS | WRITES;

const ACQUIRES: u32 = 1 << 26;
const RELEASES: u32 = 1 << 25;
const OPERATION_SHIFT: u32 = 27;

/// The fence that keeps the `earlier` kinds of access before the `later` ones.
const fn fence(earlier: u32, later: u32) -> u32 {
    asm::FENCE.bits | earlier << 24 | later << 20
}

fn fence_for(ordering: Ordering) -> u32 {
    match ordering {
        Ordering::Acquire => fence(READS, BOTH),
        Ordering::Release => fence(BOTH, WRITES),
        Ordering::AcqRel => asm::FENCE_TSO.bits,
        _ => fence(BOTH, BOTH),
    }
}

fn ordering_bits(ordering: Ordering) -> u32 {
    match ordering {
        Ordering::Relaxed => 0,
        Ordering::Acquire => ACQUIRES,
        Ordering::Release => RELEASES,
        _ => ACQUIRES | RELEASES,
    }
}

/// The instruction's only immediate.
fn access_of(inst: &MachineInst<'_>) -> Access {
    Access(inst.immediates[0])
}

fn size_field(inst: &MachineInst<'_>) -> u32 {
    inst.header.bytes().trailing_zeros() << field::FUNCT3
}

impl Writer<'_, '_, '_> {
    /// Nothing but the compiler could reorder what one thread sees of itself.
    fn fence_if(&mut self, is_needed: bool, access: Access, ordering: Ordering) {
        if is_needed && !access.is_single_thread() {
            self.word(fence_for(ordering));
        }
    }

    pub fn fence(&mut self, inst: &MachineInst<'_>) {
        let access = access_of(inst);
        self.fence_if(true, access, access.ordering());
    }

    pub fn atomic_access(&mut self, transfer: Transfer, inst: &MachineInst<'_>) {
        let access = access_of(inst);
        let is_ordered = access.ordering() != Ordering::Relaxed;
        let is_sequential = access.ordering() == Ordering::SeqCst;
        let is_store = transfer == Transfer::Store;
        self.fence_if(is_store && is_ordered, access, Ordering::Release);
        self.fence_if(!is_store && is_sequential, access, Ordering::SeqCst);
        self.access(transfer, inst.header.bytes(), inst.reg(0), (inst.reg(1), 0));
        self.fence_if(is_store && is_sequential, access, Ordering::SeqCst);
        self.fence_if(!is_store && is_ordered, access, Ordering::Acquire);
    }

    pub fn atomic_update(&mut self, inst: &MachineInst<'_>) {
        let access = access_of(inst);
        let mut operand = inst.reg(2);
        let operation = match access.operation() {
            AtomicOp::Sub => {
                self.op(asm::SUB, SCRATCH, ZERO, operand);
                operand = SCRATCH;
                0x00
            }
            AtomicOp::Exchange => 0x01,
            AtomicOp::Xor => 0x04,
            AtomicOp::Or => 0x08,
            AtomicOp::And => 0x0C,
            AtomicOp::SMin => 0x10,
            AtomicOp::SMax => 0x14,
            AtomicOp::UMin => 0x18,
            AtomicOp::UMax => 0x1C,
            _ => self
                .out
                .require((access.operation() == AtomicOp::Add).then_some(0x00)),
        };
        let fields =
            operation << OPERATION_SHIFT | ordering_bits(access.ordering()) | size_field(inst);
        self.with_fields(
            asm::AMO.bits | fields | placed(operand, field::RS2),
            inst.reg(0),
            inst.reg(1),
        );
    }

    /// The loop is one instruction of machine IR, so no spill lies in it and it is sure to advance.
    pub fn compare_exchange(&mut self, inst: &MachineInst<'_>) {
        let ordering = access_of(inst).ordering();
        let [old, address, expected, new] = [inst.reg(0), inst.reg(1), inst.reg(2), inst.reg(3)];
        let bits = ordering_bits(ordering);
        let of_load = if ordering == Ordering::SeqCst {
            bits
        } else {
            bits & ACQUIRES
        };
        let start = self.out.position();
        self.with_fields(asm::LR.bits | size_field(inst) | of_load, old, address);
        let differs = self.skip_if(Test::new(condition::NE, old, expected));
        let store = asm::SC.bits | size_field(inst) | bits & RELEASES | placed(new, field::RS2);
        self.with_fields(store, SCRATCH, address);
        self.branch_to(Some(Test::new(condition::NE, SCRATCH, ZERO)), start);
        self.land(differs);
    }
}
