//! Atomic accesses and fences.
//!
//! An update is a loop from `ldrex` to `strex`, and a barrier on either side gives it its order. The
//! loop is one instruction of machine IR, so no spill lies in it and it is sure to advance.

use super::encoding::{condition, field};
use super::memory::Transfer;
use super::registers::SCRATCH;
use super::rules::asm;
use super::writer::{Writer, general};
use dagling_core::ir::{Access, AtomicOp, Ordering};
use dagling_core::mir::{MachineInst, Reg};

/// The instruction's only immediate.
fn access_of(inst: &MachineInst<'_>) -> Access {
    Access(inst.immediates[0])
}

fn releases(access: Access) -> bool {
    !matches!(access.ordering(), Ordering::Relaxed | Ordering::Acquire)
}

fn acquires(access: Access) -> bool {
    !matches!(access.ordering(), Ordering::Relaxed | Ordering::Release)
}

impl Writer<'_, '_, '_> {
    /// Nothing but the compiler could reorder what one thread sees of itself.
    fn barrier_if(&mut self, is_needed: bool, access: Access) {
        if is_needed && !access.is_single_thread() {
            self.whole_word(asm::DMB.bits);
        }
    }

    pub fn fence(&mut self, inst: &MachineInst<'_>) {
        self.barrier_if(true, access_of(inst));
    }

    pub fn atomic_access(&mut self, transfer: Transfer, inst: &MachineInst<'_>) {
        let access = access_of(inst);
        self.barrier_if(transfer == Transfer::Store && releases(access), access);
        self.access(transfer, inst.header.bytes(), inst.reg(0), (inst.reg(1), 0));
        self.barrier_if(acquires(access), access);
    }

    /// Starts the loop, and returns where.
    fn load_exclusive(&mut self, inst: &MachineInst<'_>, old: Reg, address: Reg) -> usize {
        self.barrier_if(releases(access_of(inst)), access_of(inst));
        let start = self.out.position();
        let bits = match inst.header.bytes() {
            1 => asm::LDREXB.bits,
            2 => asm::LDREXH.bits,
            _ => asm::LDREX.bits,
        };
        self.whole_word(bits | general(old, field::RT) | general(address, field::RN));
        start
    }

    /// Ends the loop that began at `start`, with flags that say "equal".
    fn store_exclusive(&mut self, inst: &MachineInst<'_>, new: Reg, address: Reg, start: usize) {
        let bits = match inst.header.bytes() {
            1 => asm::STREXB.bits | general(SCRATCH, field::RM),
            2 => asm::STREXH.bits | general(SCRATCH, field::RM),
            _ => asm::STREX.bits | general(SCRATCH, field::RD),
        };
        self.whole_word(bits | general(new, field::RT) | general(address, field::RN));
        self.compare(asm::CMP_IMM, SCRATCH, 0);
        self.branch_to(condition::NE, start);
    }

    /// The second result is a temporary.
    pub fn atomic_update(&mut self, inst: &MachineInst<'_>) {
        use AtomicOp::*;
        let access = access_of(inst);
        let [old, mut new, address, operand] = [0, 1, 2, 3].map(|index| inst.reg(index));
        let start = self.load_exclusive(inst, old, address);
        match access.operation() {
            Exchange => new = operand,
            Sub => self.op(asm::SUB, new, old, operand),
            And | Nand => self.op(asm::AND, new, old, operand),
            Or => self.op(asm::ORR, new, old, operand),
            Xor => self.op(asm::EOR, new, old, operand),
            SMax => self.keep_old_if(condition::GT, inst),
            SMin => self.keep_old_if(condition::LT, inst),
            UMax => self.keep_old_if(condition::HI, inst),
            UMin => self.keep_old_if(condition::LO, inst),
            operation => {
                let bits = self
                    .out
                    .require((operation == Add).then_some(asm::ADD.bits));
                self.compute(bits, new, old, general(operand, field::RM));
            }
        }
        if access.operation() == Nand {
            self.unary(asm::MVN, new, general(new, field::RM));
        }
        self.store_exclusive(inst, new, address, start);
        self.barrier_if(acquires(access), access);
    }

    /// The step of a minimum or a maximum. Its operand is extended already.
    fn keep_old_if(&mut self, condition: u8, inst: &MachineInst<'_>) {
        let [old, new, operand] = [0, 1, 3].map(|index| inst.reg(index));
        let bits = 8 * inst.header.bytes();
        if matches!(condition, condition::GT | condition::LT) && bits < 32 {
            self.compute(asm::SBFX.bits, old, old, bits - 1);
        }
        self.compare(asm::CMP, old, general(operand, field::RM));
        self.if_then(condition, true);
        self.copy(new, old, 4);
        self.copy(new, operand, 4);
    }

    /// Leaves flags that say "equal" if it stored.
    pub fn compare_exchange(&mut self, inst: &MachineInst<'_>) {
        let access = access_of(inst);
        let [old, address, expected, new] = [0, 1, 2, 3].map(|index| inst.reg(index));
        let start = self.load_exclusive(inst, old, address);
        self.compare(asm::CMP, old, general(expected, field::RM));
        let differs = self.skip_if(condition::NE);
        self.store_exclusive(inst, new, address, start);
        self.land(differs);
        self.barrier_if(acquires(access), access);
    }
}
