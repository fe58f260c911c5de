//! Places the commonest instructions in few steps, with the `speed` feature.
//!
//! Most instructions read values of the IR that are in registers already, and find a register free
//! for their result. That needs no load, eviction or pair. **It gives the same code as
//! [`instruction`](Machine::instruction) would**, and leaves any other case to that.

use super::registers::{RegisterMachine, Seat};
use crate::baseline::{Home, Machine};
use crate::ir::Value;
use crate::mir::{Header, MachineInst, Operand, Reg, RegSet, Role};

impl RegisterMachine<'_, '_, '_> {
    /// Every use dies. None if nothing has been done.
    #[inline(always)]
    pub(super) fn try_plain<const RESULTS: usize, const COUNT: usize>(
        &mut self,
        header: Header,
        mut operands: [u32; COUNT],
        immediates: &[u32],
    ) -> Option<()> {
        (!self.logger.is_some() & self.failure().is_ok()).then_some(())?;
        let mut read = RegSet::EMPTY;
        let mut freed = RegSet::EMPTY;
        for word in &mut operands[RESULTS..] {
            let operand = Operand(*word);
            let life = *self.lives.of(Value(operand.vreg().0))?;
            let reg = life.register_or_any();
            self.holds_alone(reg, operand.vreg()).then_some(())?;
            *word = operand.in_register(reg).0;
            read |= RegSet::single(reg);
            freed |= RegSet::single(reg).only_if(life.end() <= self.through);
        }
        let held = self.held - freed;
        if RESULTS == 0 {
            self.held = held;
            self.write_plain(header, &operands, immediates);
            return Some(());
        }

        let result = Operand(operands[0]);
        let life = *self.lives.of(Value(result.vreg().0))?;
        let class = self.class(life);
        (!class.pair).then_some(())?;
        let mut first = Operand(operands[1]).reg();
        let mut wanted = life.register();
        let mut free = (self.allowed - held) & RegSet::in_bank(class.bank.into(), u32::MAX);
        if result.has_role(Role::Tied) {
            if COUNT == 3 && header.has(Header::COMMUTES) {
                let second = Operand(operands[COUNT - 1]).reg();
                if !held.contains(second) && (held.contains(first) || wanted == Some(second)) {
                    operands.swap(1, COUNT - 1);
                    first = second;
                }
            }
            (free, wanted) = match held.contains(first) {
                true => (free - read, wanted),
                false => (RegSet::single(first), None),
            };
        } else if result.has_role(Role::Hinted) {
            wanted = wanted.or(free.contains(first).then_some(first));
        }
        let reg = match wanted {
            Some(reg) => free.contains(reg).then_some(reg)?,
            None => self.lowest(free)?,
        };

        self.held = held;
        if result.has_role(Role::Tied) && reg != first {
            self.copy_for_tie(&mut operands[1], reg);
        }
        operands[0] = result.in_register(reg).0;
        self.write_plain(header, &operands, immediates);
        if life.is_at(Home::Memory) | life.is_at(Home::Register) & (life.register() != Some(reg)) {
            self.define_away(Operand(operands[0]));
            return Some(());
        }
        self.lives.of(Value(result.vreg().0))?.set_register(reg);
        self.hold_alone(result.vreg(), life, reg);
        Some(())
    }

    #[inline(always)]
    fn write_plain(&mut self, header: Header, operands: &[u32], immediates: &[u32]) {
        if header.opcode() != Header::ENTRY.opcode() {
            let inst = &MachineInst::new(header, operands, immediates);
            let outcome = self.target.instruction(&mut self.out, inst);
            self.keep(outcome);
        }
    }

    /// Copies the use `word` to `reg`, where it then is.
    #[inline]
    pub(super) fn copy_for_tie(&mut self, word: &mut u32, reg: Reg) {
        let operand = Operand(*word);
        *word = operand.in_register(reg).0;
        self.write_move(
            operand.vreg(),
            Seat::register(operand.reg()),
            Seat::register(reg),
            false,
        );
    }

    #[inline(never)]
    fn define_away(&mut self, result: Operand) {
        self.define(result);
    }
}
