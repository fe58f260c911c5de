//! The packet scheduler: fills packets with instructions that can run at once.
//!
//! Hexagon runs up to four instructions a cycle, but only those that the compiler puts in one
//! packet. This is a list scheduler that runs after register allocation and needs no dependence
//! graph. It holds the last few packets back. For each new instruction it walks backward through
//! them to the latest one that the instruction depends on, and then forward to the first that has
//! room. If there is none, it starts a packet.
//!
//! | Instruction | Depends on | Goes to |
//! |---|---|---|
//! | `r1 = memw(r0+#0)` | nothing | a new packet, A |
//! | `r2 = add(r3,r4)` | nothing | A |
//! | `r5 = add(r1,r2)` | results of A | a new packet, B |
//! | `memw(r0+#4) = r5` | a result of B, but a store can take a new value | B |
//! | `r6 = #7` | nothing | A, ahead of the last two |
//!
//! ```text
//! { r1 = memw(r0+#0); r2 = add(r3,r4); r6 = #7 }
//! { r5 = add(r1,r2); memw(r0+#4) = r5.new }
//! ```
//!
//! An instruction never moves ahead of one that writes a register that it touches, or that reads
//! one that it writes. It may share a packet with such a reader, since a packet reads before it
//! writes. Accesses to memory keep their order, and nothing moves past a jump or a label.

use super::encoding::Predicates;
use super::packet::{Instruction, Packet};
use super::registers::Touched;
use super::units::Unit;
use dagling_core::assembler::Assembler;
use dagling_core::mir::Reg;

const PACKETS: usize = 8;

/// The packets that are not written yet, in a ring.
pub struct Window {
    packets: [Packet; PACKETS],
    first: usize,
    length: usize,
    pub predicates: Predicates,
}

impl Default for Window {
    /// Repeats one packet, where the derived one would build the whole array on the stack twice.
    fn default() -> Self {
        Self {
            packets: [Packet::default(); PACKETS],
            first: 0,
            length: 0,
            predicates: Predicates::default(),
        }
    }
}

impl Window {
    fn at(&mut self, index: usize) -> &mut Packet {
        &mut self.packets[(self.first + index) % PACKETS]
    }

    pub fn last(&mut self) -> Option<&mut Packet> {
        self.length.checked_sub(1).map(|last| self.at(last))
    }

    /// Writes all but the last `kept` packets.
    pub fn write_until(&mut self, out: &mut Assembler<'_, '_>, kept: usize) {
        while self.length > kept {
            self.at(0).write(out, false);
            self.first = (self.first + 1) % PACKETS;
            self.length -= 1;
        }
    }

    /// Writes all packets, the last as the end of a hardware loop.
    pub fn end_loop(&mut self, out: &mut Assembler<'_, '_>) {
        self.write_until(out, 1);
        self.last().copied().unwrap_or_default().write(out, true);
        self.length = 0;
    }

    pub fn place(&mut self, out: &mut Assembler<'_, '_>, instruction: &Instruction) {
        let unit = instruction.slot.unit;
        if unit == Unit::Solo {
            self.write_until(out, 0);
            return instruction.write_alone(out);
        }
        if !self.join(instruction) {
            self.write_until(out, PACKETS - 1);
            self.length += 1;
            let fresh = self.at(self.length - 1);
            *fresh = Packet::default();
            fresh.add(instruction);
        }
        if unit.ends_run() {
            self.write_until(out, 0);
        }
    }

    /// Adds `instruction` to a packet that is already there, if one will do.
    fn join(&mut self, instruction: &Instruction) -> bool {
        let Instruction {
            slot,
            reads,
            writes,
        } = *instruction;
        let last = self.length.saturating_sub(1);
        let is_access = slot.unit.loads() || slot.unit.stores();
        let mut earliest = 0;
        for index in (0..self.length).rev() {
            let packet = self.at(index);
            if slot.unit.loads() && packet.has(Unit::stores) {
                earliest = index + 1;
            } else if packet.writes.overlaps(reads | writes) {
                if packet.add_dependent(*instruction) {
                    return true;
                }
                // Waiting for a slow result is worth no extra packet.
                let ready = index
                    + if packet.late.overlaps(reads) {
                        packet.latency.into()
                    } else {
                        1
                    };
                earliest = ready.min(last).max(index + 1);
            } else if slot.unit.ends_run()
                || packet.reads.overlaps(writes)
                || is_access && packet.has(|unit| unit.loads() || unit.stores())
            {
                earliest = index;
            } else {
                continue;
            }
            break;
        }
        (earliest..self.length).any(|index| self.at(index).add(instruction))
    }

    /// Folds `base += step` into the last access through `base`, if that is the last to touch it.
    pub fn step_base(&mut self, base: Reg, step: i32) -> bool {
        let wanted = Touched::single(base);
        let latest = (0..self.length).rev().find(|&index| {
            let packet = self.at(index);
            wanted.overlaps(packet.reads | packet.writes)
        });
        latest.is_some_and(|index| {
            !self.at(index).writes.overlaps(wanted) && self.at(index).step_base(base, step)
        })
    }
}
