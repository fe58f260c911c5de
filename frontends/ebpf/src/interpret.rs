//! The reference interpreter. It is written to be plainly right, and is what compiled code is
//! tested against.

use core::mem::MaybeUninit;

use dagling_targets::IntCondition;

use crate::error::{Fault, FaultKind};
use crate::helpers::Environment;
use crate::instruction::{
    AluOp, AtomicOp, Condition, Helper, Instruction, Operand, Place, Register, Size, Width,
};
use crate::memory::{Memory, Region, RegionId, Right, Table};
use crate::program::{FRAME_BYTES, MOST_FRAMES, Program};

const STACK_BYTES: usize = (FRAME_BYTES * MOST_FRAMES) as usize;

#[repr(align(8))]
struct Stack([u8; STACK_BYTES]);

/// What a local call must restore.
struct Caller {
    next: usize,
    saved: [u64; 4],
}

struct Machine<'r, 'e, 'm> {
    registers: [u64; Register::WRITABLE + 1],
    callers: heapless::Vec<Caller, { MOST_FRAMES as usize - 1 }>,
    budget: u32,
    stack: *mut u8,
    table: &'r mut Table,
    environment: &'r mut Environment<'e, 'm>,
}

impl Program<'_> {
    /// Does what [`Executable::run`](crate::Executable::run) does, slowly and with no compiler. Its
    /// atomic operations are not atomic between threads.
    pub fn interpret(
        &self,
        input: Region<'_>,
        environment: &mut Environment<'_, '_>,
    ) -> Result<u64, Fault> {
        let mut stack = Stack([0; STACK_BYTES]);
        let stack_bytes = FRAME_BYTES * self.frames();
        let stack = Region::writable(&mut stack.0[..stack_bytes as usize]);
        let exposed = match self.exposes_stack {
            true => stack,
            false => Region::EMPTY,
        };
        let mut table = MaybeUninit::uninit();
        let table = Table::fill(&mut table, input, exposed, environment.regions)
            .map_err(|kind| Fault::new(kind, 0))?;
        let mut machine = Machine {
            registers: Default::default(),
            callers: heapless::Vec::new(),
            budget: environment.budget,
            stack: stack.start(),
            table,
            environment,
        };
        machine.set(Register::ARGUMENTS[0], RegionId::INPUT.start());
        machine.set(Register::ARGUMENTS[1], input.len().into());
        let top = RegionId::STACK.start() + u64::from(stack_bytes);
        machine.set(Register::FRAME_POINTER, top);

        let mut pc = self.entry;
        while let Some(next) = machine
            .step(pc, self.at(pc))
            .map_err(|kind| Fault::new(kind, pc))?
        {
            pc = next;
        }
        Ok(machine.get(Register::RESULT))
    }
}

fn zero_extended(value: u64, bits: u32) -> u64 {
    value << (64 - bits) >> (64 - bits)
}

fn sign_extended(value: u64, bits: u32) -> i64 {
    (value as i64) << (64 - bits) >> (64 - bits)
}

fn compute(op: AluOp, width: Width, left: u64, right: u64) -> u64 {
    let bits = width.bits();
    let [a, b] = [left, right].map(|value| zero_extended(value, bits));
    let [signed_a, signed_b] = [left, right].map(|value| sign_extended(value, bits));
    let amount = b as u32 % bits;
    let result = match op {
        AluOp::Add => a.wrapping_add(b),
        AluOp::Sub => a.wrapping_sub(b),
        AluOp::Mul => a.wrapping_mul(b),
        AluOp::UDiv | AluOp::SDiv if b == 0 => 0,
        AluOp::URem | AluOp::SRem if b == 0 => a,
        AluOp::UDiv => a / b,
        AluOp::URem => a % b,
        AluOp::SDiv => signed_a.wrapping_div(signed_b) as u64,
        AluOp::SRem => signed_a.wrapping_rem(signed_b) as u64,
        AluOp::Or => a | b,
        AluOp::And => a & b,
        AluOp::Xor => a ^ b,
        AluOp::Shl => a << amount,
        AluOp::LShr => a >> amount,
        AluOp::AShr => (signed_a >> amount) as u64,
        AluOp::Neg => a.wrapping_neg(),
        AluOp::Move => b,
        AluOp::MoveSigned(size) => sign_extended(b, 8 * size.bytes()) as u64,
    };
    zero_extended(result, bits)
}

fn holds(condition: Condition, width: Width, left: u64, right: u64) -> bool {
    let [a, b] = [left, right].map(|value| zero_extended(value, width.bits()));
    let [signed_a, signed_b] = [left, right].map(|value| sign_extended(value, width.bits()));
    match condition {
        Condition::Overlap => a & b != 0,
        Condition::Compare(IntCondition::Eq) => a == b,
        Condition::Compare(IntCondition::Ne) => a != b,
        Condition::Compare(IntCondition::Ugt) => a > b,
        Condition::Compare(IntCondition::Uge) => a >= b,
        Condition::Compare(IntCondition::Ult) => a < b,
        Condition::Compare(IntCondition::Ule) => a <= b,
        Condition::Compare(IntCondition::Sgt) => signed_a > signed_b,
        Condition::Compare(IntCondition::Sge) => signed_a >= signed_b,
        Condition::Compare(IntCondition::Slt) => signed_a < signed_b,
        Condition::Compare(IntCondition::Sle) => signed_a <= signed_b,
    }
}

/// Bytes of the host that an access was found to have the right to.
#[derive(Clone, Copy)]
struct Located(*mut u8, Size);

impl Located {
    fn read(self) -> u64 {
        let mut bytes = [0; 8];
        // SAFETY: `Machine::locate` found these bytes in the stack or in a region.
        unsafe { self.0.copy_to(bytes.as_mut_ptr(), self.1.bytes() as usize) };
        u64::from_le_bytes(bytes)
    }

    /// Only for what was located with [`Right::Write`].
    fn write(self, value: u64) {
        let bytes = value.to_le_bytes();
        // SAFETY: `Machine::locate` found these bytes in the stack or in a writable region.
        unsafe { self.0.copy_from(bytes.as_ptr(), self.1.bytes() as usize) };
    }
}

impl Machine<'_, '_, '_> {
    fn get(&self, register: Register) -> u64 {
        self.registers[register.index()]
    }

    fn set(&mut self, register: Register, value: u64) {
        self.registers[register.index()] = value;
    }

    fn operand(&self, operand: Operand) -> u64 {
        match operand {
            Operand::Register(register) => self.get(register),
            Operand::Immediate(imm) => i64::from(imm) as u64,
        }
    }

    fn locate(&self, place: Place, right: Right) -> Result<Located, FaultKind> {
        let base = self.get(place.base);
        let address = base.wrapping_add_signed(place.offset.into());
        let host = if place.base == Register::FRAME_POINTER {
            // Loading has checked that this lies in the frame.
            let offset = address - RegionId::STACK.start();
            self.stack.wrapping_add(offset as usize)
        } else {
            let len = place.size.bytes() as usize;
            self.table.locate(address, len, right)?
        };
        Ok(Located(host, place.size))
    }

    fn spend(&mut self) -> Result<(), FaultKind> {
        self.budget = self.budget.checked_sub(1).ok_or(FaultKind::OutOfBudget)?;
        Ok(())
    }

    /// Runs one instruction, and returns where to go on, unless the program has ended.
    fn step(&mut self, pc: usize, instruction: Instruction) -> Result<Option<usize>, FaultKind> {
        let mut next = pc + instruction.slots();
        if let Instruction::Jump { target } | Instruction::Branch { target, .. } = instruction
            && target <= pc
        {
            self.spend()?;
        }
        match instruction {
            Instruction::Alu {
                op,
                width,
                dst,
                src,
            } => self.set(dst, compute(op, width, self.get(dst), self.operand(src))),
            Instruction::Swap {
                dst,
                size,
                reverses,
            } => {
                let bits = 8 * size.bytes();
                let swapped = match reverses {
                    true => self.get(dst).swap_bytes() >> (64 - bits),
                    false => zero_extended(self.get(dst), bits),
                };
                self.set(dst, swapped);
            }
            Instruction::Wide { dst, value } => self.set(dst, value),
            Instruction::Load {
                dst,
                place,
                is_signed,
            } => {
                let value = self.locate(place, Right::Read)?.read();
                let signed = sign_extended(value, 8 * place.size.bytes()) as u64;
                self.set(dst, if is_signed { signed } else { value });
            }
            Instruction::Store { place, src } => {
                self.locate(place, Right::Write)?.write(self.operand(src));
            }
            Instruction::Atomic {
                op,
                place,
                src,
                fetched,
            } => {
                let old = self.update(op, place, self.get(src))?;
                fetched.into_iter().for_each(|dst| self.set(dst, old));
            }
            Instruction::Jump { target } => next = target,
            Instruction::Branch {
                condition,
                width,
                left,
                right,
                target,
            } => {
                if holds(condition, width, self.get(left), self.operand(right)) {
                    next = target;
                }
            }
            Instruction::CallHelper(helper) => self.call_helper(helper)?,
            Instruction::CallRegister(number) => {
                self.call_helper(Helper::from_register(self.get(number))?)?;
            }
            Instruction::CallLocal { target } => {
                self.enter(next)?;
                next = target;
            }
            Instruction::Exit => return Ok(self.leave()),
        }
        Ok(Some(next))
    }

    fn update(&mut self, op: AtomicOp, place: Place, operand: u64) -> Result<u64, FaultKind> {
        let located = self.locate(place, Right::Write)?;
        let bytes = place.size.bytes();
        if !located.0.addr().is_multiple_of(bytes as usize) {
            return Err(FaultKind::Misaligned);
        }
        let old = located.read();
        let expected = zero_extended(self.get(Register::RESULT), 8 * bytes);
        located.write(match op {
            AtomicOp::Add => old.wrapping_add(operand),
            AtomicOp::Or => old | operand,
            AtomicOp::And => old & operand,
            AtomicOp::Xor => old ^ operand,
            AtomicOp::CompareExchange if old != expected => old,
            AtomicOp::Exchange | AtomicOp::CompareExchange => operand,
        });
        Ok(old)
    }

    fn call_helper(&mut self, helper: Helper) -> Result<(), FaultKind> {
        let arguments = Register::ARGUMENTS.map(|register| self.get(register));
        // SAFETY: the regions are borrowed for the whole run, and the table ends with it.
        let memory = unsafe { Memory::new(self.table) };
        let result = self.environment.helpers.call(helper, arguments, memory)?;
        self.set(Register::RESULT, result);
        Ok(())
    }

    fn enter(&mut self, next: usize) -> Result<(), FaultKind> {
        self.spend()?;
        let saved = Register::CALLEE_SAVED.map(|register| self.get(register));
        let caller = Caller { next, saved };
        self.callers.push(caller).map_err(|_| FaultKind::TooDeep)?;
        self.registers[Register::FRAME_POINTER.index()] -= u64::from(FRAME_BYTES);
        Ok(())
    }

    /// Returns to the caller, if there is one, and tells where that goes on.
    fn leave(&mut self) -> Option<usize> {
        let caller = self.callers.pop()?;
        for register in Register::ARGUMENTS {
            self.set(register, 0);
        }
        for (register, value) in Register::CALLEE_SAVED.into_iter().zip(caller.saved) {
            self.set(register, value);
        }
        self.registers[Register::FRAME_POINTER.index()] += u64::from(FRAME_BYTES);
        Some(caller.next)
    }
}
