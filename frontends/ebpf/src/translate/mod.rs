//! Turns a program into one function of the IR, with every check that makes it safe.
//!
//! Local calls are jumps within that function, so the host's stack never grows past its one frame,
//! and a fault anywhere is a jump to one block that returns. The function imports nothing of the
//! host's but the runtime's routines, and holds none of its addresses.

mod access;
mod arithmetic;
mod calls;
mod registers;

use core::mem::{MaybeUninit, offset_of};

use dagling_targets::{
    Access, Block, Builder, IntCondition, Param, Signature, Size, Type, Value, Variable,
};

use crate::context::Context;
use crate::error::{Error, Fault, FaultKind};
use crate::flow::{Flow, NodeId};
use crate::instruction::{Instruction, Register};
use crate::memory::RegionId;
use crate::program::{MOST_INSTRUCTIONS, Program};
use access::Stack;
use calls::CallStack;
use registers::{Held, Registers};

/// The signature of a translated program: its context, its input, the input's length and its
/// budget, and then `r0`. Call it through an [`Executable`](crate::Executable).
pub const SIGNATURE: Signature<'static> = Signature::new(
    &[Param::PTR, Param::PTR, Param::I32, Param::I32],
    &[Param::I64],
);

/// The optimizer's [alias regions](Access::in_region): a program's store never reaches the state
/// that its checks read.
const PROGRAM_MEMORY: u8 = 1;
const OWN_STATE: u8 = 2;

/// An access to a field of the [`Context`] or of the [`CallStack`], at least as aligned as any is.
const STATE: Access = Access::aligned(4).in_region(OWN_STATE);

/// Choices for compiling. None of them turns off a check.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Config {
    /// No other thread or interrupt touches the regions during a run, so atomic operations become
    /// plain ones. The code then needs no `__atomic_` routine on a target that lacks the instructions.
    pub is_single_threaded: bool,
    /// The most of the host's stack that the function's own frame may take: 8 KiB at first. Besides
    /// the program's stack it holds spilled values, and a program can force any number of those.
    pub most_frame_bytes: u32,
    /// A secret, random key with which to blind the program's constants.
    #[cfg(feature = "blinding")]
    pub blinding_key: Option<[u8; 16]>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            is_single_threaded: false,
            most_frame_bytes: 8 << 10,
            #[cfg(feature = "blinding")]
            blinding_key: None,
        }
    }
}

impl Config {
    /// Refuses code whose `frame_size` is over [the limit](Self::most_frame_bytes). Only a host that
    /// calls [`Program::build`] itself needs this.
    pub fn check_frame(&self, frame_size: u32) -> Result<(), Error> {
        match frame_size <= self.most_frame_bytes {
            true => Ok(()),
            false => Err(Error::TooSmall("the stack that the host allows")),
        }
    }
}

/// The working memory that is always enough for [`Program::install`] with the baseline tier, for a
/// program of so many `instructions` that is not blinded. It saturates.
///
/// This is for the worst program on the worst target. Usual ones take a small part of it.
pub const fn arena_bytes(instructions: usize) -> usize {
    if instructions > MOST_INSTRUCTIONS {
        return usize::MAX;
    }
    let size = most_size(instructions as u32);
    let flow = Flow::most_bytes(instructions, instructions);
    size.arena_bytes().saturating_add(flow)
}

/// The most that translating `n` instructions asks of the builder.
const fn most_size(n: u32) -> Size {
    // A local call takes most: two checks, four registers to save and to restore, and each register
    // to hand over twice. The prologue and the two ways out take less than two such.
    const INSTRUCTIONS: u32 = 80;
    const OPERANDS: u32 = 160;
    // Its own, one after each check, and the one that it returns to.
    const BLOCKS: u32 = 4;
    const VARIABLES: u32 = 2 * Register::WRITABLE as u32 + 4;
    let count = n + 2;
    Size::new(
        INSTRUCTIONS * count,
        OPERANDS * count,
        BLOCKS * count,
        VARIABLES,
    )
    .with_cases(n)
    .with_long_operations(count)
    .with_longest_list(4)
}

impl Program<'_> {
    /// The bytes of scratch memory that are enough for [`build`](Self::build).
    pub fn scratch_bytes(&self) -> usize {
        Flow::most_bytes(self.instruction_count(), self.transfers)
    }

    /// Fills a new builder of [`SIGNATURE`] with the program. This is for a host that takes the
    /// other steps itself, such as one that stores code or compiles for another machine. It
    /// must also [check the frame](Config::check_frame) of the code.
    pub fn build(
        &self,
        b: &mut Builder<'_>,
        config: &Config,
        mut scratch: &mut [MaybeUninit<u8>],
    ) -> Result<(), Error> {
        translate(self, Flow::new(self, &mut scratch)?, b, config);
        b.error().map_or(Ok(()), |error| Err(error.into()))
    }
}

struct Translator<'t, 'a> {
    b: &'t mut Builder<'a>,
    program: &'t Program<'t>,
    config: &'t Config,
    flow: Flow<'t>,
    registers: Registers,
    /// The instruction that is being translated.
    pc: usize,
    context: Value,
    input: Value,
    input_len: Value,
    /// The same as an `i64`, which saves an instruction of the IR in most checks.
    wide_input_len: Value,
    budget: Variable,
    /// The word of the fault that the latest check would be, and where it then goes.
    fault_word: Variable,
    fault_block: Block,
    stack: Stack,
    calls: Option<CallStack>,
    /// How many local calls have been translated.
    call_count: usize,
}

// Its frame is off the stack while the function compiles.
#[inline(never)]
pub fn translate<'t>(
    program: &'t Program<'t>,
    flow: Flow<'t>,
    b: &'t mut Builder<'_>,
    config: &'t Config,
) {
    #[cfg(feature = "blinding")]
    if let Some(key) = config.blinding_key {
        b.attributes().blinding_key = Some(key);
    }
    let [context, input, input_len, first_budget] = [0, 1, 2, 3].map(|position| b.param(position));
    let budget = b.variable(Type::I32);
    b.set(budget, first_budget);
    let mut translator = Translator {
        program,
        config,
        flow,
        registers: Registers::new(b),
        pc: program.entry,
        context,
        input,
        input_len,
        wide_input_len: b.zext(input_len, Type::I64),
        budget,
        fault_word: b.variable(Type::I32),
        fault_block: b.block(),
        stack: Stack::new(b, program, context),
        calls: (program.local_calls > 0).then(|| CallStack::new(b)),
        call_count: 0,
        b,
    };
    translator.function();
}

/// The address of the field at `offset` in the structure at `base`.
fn field(b: &mut Builder<'_>, base: Value, offset: usize) -> Value {
    match offset {
        0 => base,
        _ => b.offset(base, offset as i64),
    }
}

impl Translator<'_, '_> {
    fn function(&mut self) {
        // Blocks are made in the program's order, which is a good one to lay them out in.
        for id in self.flow.ids() {
            if self.flow[id].classes.is_some() {
                self.flow[id].block = Some(self.b.block());
            }
        }
        for register in Register::all_writable() {
            self.registers.set(register, Held::Constant(0));
        }
        let [address, len, ..] = Register::ARGUMENTS;
        let start = RegionId::INPUT.start();
        self.registers.set(address, Held::Constant(start));
        self.registers.set(len, Held::Value(self.input_len));
        self.jump(self.flow.starting_at(self.program.entry));

        for id in self.flow.ids() {
            if self.b.error().is_none() {
                self.block(id);
            }
        }
        self.returns();

        self.b.switch_to(self.fault_block);
        self.b.mark_cold(self.fault_block);
        let word = self.b.get(self.fault_word);
        self.store_in_context(offset_of!(Context, fault), word);
        let nothing = self.b.int(Type::I64, 0);
        self.b.ret(&[nothing]);
    }

    fn block(&mut self, id: NodeId) {
        let node = self.flow[id];
        let (Some(block), Some(classes)) = (node.block, node.classes) else {
            return;
        };
        self.b.switch_to(block);
        self.registers.enter(classes);
        for (pc, instruction) in self.program.instructions(self.flow.range(id)) {
            self.pc = pc;
            self.instruction(instruction, id.next());
            self.registers.classes.step(instruction);
            if instruction.ends_block() {
                return;
            }
        }
        self.jump(id.next());
    }

    /// `next` is the block that follows this instruction's.
    fn instruction(&mut self, instruction: Instruction, next: NodeId) {
        if let Instruction::Jump { target } | Instruction::Branch { target, .. } = instruction
            && target <= self.pc
        {
            self.spend();
        }
        match instruction {
            Instruction::Alu {
                op,
                width,
                dst,
                src,
            } => self.alu(op, width, dst, src),
            Instruction::Swap {
                dst,
                size,
                reverses,
            } => self.swap(dst, size, reverses),
            Instruction::Wide { dst, value } => self.registers.set(dst, Held::Constant(value)),
            Instruction::Load {
                dst,
                place,
                is_signed,
            } => self.load(dst, place, is_signed),
            Instruction::Store { place, src } => self.store(place, src),
            Instruction::Atomic {
                op,
                place,
                src,
                fetched,
            } => self.atomic(op, place, src, fetched),
            Instruction::Jump { target } => self.jump(self.flow.starting_at(target)),
            Instruction::Branch {
                condition,
                width,
                left,
                right,
                target,
            } => {
                let taken = self.edge_to(self.flow.starting_at(target));
                let not_taken = self.edge_to(next);
                let holds = self.condition(condition, width, left, right);
                self.b.branch(holds, taken, not_taken);
            }
            Instruction::CallHelper(helper) => self.call_helper(helper),
            Instruction::CallRegister(number) => self.call_register(number),
            Instruction::CallLocal { target } => {
                self.call_local(self.flow.starting_at(target), next);
            }
            Instruction::Exit => self.exit(),
        }
    }

    /// Hands the registers over to the block `id`, and returns that for a terminator.
    fn edge_to(&mut self, id: NodeId) -> Block {
        let node = self.flow[id];
        let (Some(block), Some(classes)) = (node.block, node.classes) else {
            // The analysis reached each successor. An edge to the entry is an error of the builder.
            return self.b.entry();
        };
        self.registers.hand_over(self.b, classes, node.live);
        block
    }

    fn jump(&mut self, id: NodeId) {
        let block = self.edge_to(id);
        self.b.jump(block);
    }

    /// Goes on only if `holds`, and otherwise ends the run with a fault of `kind`.
    fn require(&mut self, holds: Value, kind: FaultKind) {
        let word = Fault::word_for(self.pc) + kind as u32;
        let word = self.b.int(Type::I32, word.into());
        self.require_or_report(holds, word);
    }

    fn require_or_report(&mut self, holds: Value, fault_word: Value) {
        let passed = self.b.block();
        self.b.set(self.fault_word, fault_word);
        self.b.branch(holds, passed, self.fault_block);
        self.b.switch_to(passed);
    }

    /// Takes one from the budget.
    fn spend(&mut self) {
        let budget = self.b.get(self.budget);
        let has_some = self.b.icmp_imm(IntCondition::Ne, budget, 0);
        self.require(has_some, FaultKind::OutOfBudget);
        let rest = self.b.add_imm(budget, -1);
        self.b.set(self.budget, rest);
    }

    fn load_from_context(&mut self, ty: Type, offset: usize, access: Access) -> Value {
        let address = field(self.b, self.context, offset);
        self.b.load(ty, address, access)
    }

    fn store_in_context(&mut self, offset: usize, value: Value) {
        let address = field(self.b, self.context, offset);
        self.b.store(address, value, STATE);
    }
}
