//! Hardware loops, for a block that repeats until a counter equals a limit.
//!
//! The hardware runs the block without its test, at most as often as the test would allow. The test
//! still follows, so a count that is too low only costs another start.

use super::encoding::condition;
use super::registers::{FILE, SCRATCH};
use super::rules;
use super::writer::Writer;
use dagling_core::mir::{Header, MachineInst, Place, Reg, Step};
use dagling_core::target::LoopBody;

#[derive(Clone, Copy)]
enum Limit {
    Reg(Reg),
    Number(i32),
}

/// What a block does to one register.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Change {
    None,
    Adds(i32),
    Other,
}

fn is(inst: &MachineInst<'_>, header: Header) -> bool {
    inst.header.opcode() == header.opcode()
}

fn change_of(body: &dyn LoopBody<'_>, reg: Reg) -> Change {
    let covers = |class, to| FILE.class(class).units(to).contains(reg);
    let mut change = Change::None;
    body.for_each_step(&mut |step| {
        let is_written = match step {
            Step::Inst(inst)
                if is(&inst, rules::ADD_IMM) && [inst.reg(0), inst.reg(1)] == [reg; 2] =>
            {
                change = if change == Change::None {
                    Change::Adds(inst.immediates[0] as i32)
                } else {
                    Change::Other
                };
                false
            }
            // A callee may have a loop of its own.
            Step::Inst(inst) if inst.header.has(Header::CALLS) => true,
            Step::Inst(inst) => inst
                .operands()
                .any(|def| !def.is_use() && covers(body.class_of(def.vreg()), def.reg())),
            Step::Move {
                class,
                to: Place::Reg(to),
                ..
            } => covers(class, to),
            Step::Move { .. } => false,
            Step::Rematerialize { vreg, to, .. } => covers(body.class_of(vreg), to),
        };
        change = if is_written { Change::Other } else { change };
    });
    change
}

impl Writer<'_, '_, '_> {
    /// Starts a hardware loop if `body` is counted, and returns how many of its steps are inside.
    pub fn begin_loop(&mut self, body: &dyn LoopBody<'_>) -> Option<usize> {
        let mut count = 0;
        let mut last_two = [None; 2];
        body.for_each_step(&mut |step| {
            count += 1;
            last_two = [
                last_two[1],
                if let Step::Inst(inst) = step {
                    Some(inst)
                } else {
                    None
                },
            ];
        });
        let [Some(test), Some(branch)] = last_two else {
            return None;
        };
        let candidates = match test {
            _ if body.repeats_if_taken() != (branch.header.condition() == condition::CLEAR) => {
                return None;
            }
            _ if is(&test, rules::CMP_EQ_32) => {
                [0, 1].map(|side| (test.reg(side), Limit::Reg(test.reg(1 - side))))
            }
            _ if is(&test, rules::CMP_EQ_IMM) => {
                [(test.reg(0), Limit::Number(test.immediates[0] as i32)); 2]
            }
            _ => return None,
        };
        let (counter, limit, step) = candidates.into_iter().find_map(|(counter, limit)| {
            let Change::Adds(step) = change_of(body, counter) else {
                return None;
            };
            let is_fixed =
                !matches!(limit, Limit::Reg(limit) if change_of(body, limit) != Change::None);
            (is_fixed && step != 0).then_some((counter, limit, step))
        })?;
        match (limit, step > 0) {
            (Limit::Reg(limit), true) => self.op(rules::SUB, &[SCRATCH, limit, counter], &[]),
            (Limit::Reg(limit), false) => self.op(rules::SUB, &[SCRATCH, counter, limit], &[]),
            (Limit::Number(limit), true) => self.op(rules::SUB_FROM, &[SCRATCH, counter], &[limit]),
            (Limit::Number(limit), false) => {
                self.add_constant(SCRATCH, counter, limit.wrapping_neg())
            }
        }
        if let shift @ 1.. = step.unsigned_abs().next_power_of_two().ilog2() {
            self.op(rules::LSR_IMM, &[SCRATCH, SCRATCH], &[shift as i32]);
        }
        self.op(rules::LOOP0, &[SCRATCH], &[]);
        Some(count - 2)
    }
}
