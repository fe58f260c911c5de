//! Runs a function without compiling it: the reference that compiled code is compared with.

mod memory;

use core::ops::Range;

use super::eval::bits::word_count;
use super::eval::{JUNK, Operand, Operation, Outcome, Output};
use super::{
    Block, Effect, Error, Function, Inst, Opcode, Param, Phase, Signature, Symbol, TailCall, Type,
    Value, eval,
};
use crate::arena::{Region, Vec};
use crate::error::{Fault, Result};
use crate::support::{low_mask, sign_extend};
use crate::{ensure, fault, limits};

/// A [`Host`]'s refusal, which ends the interpretation with an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stop;

impl From<Stop> for Fault {
    fn from(_: Stop) -> Self {
        fault!(Invalid, "the host stopped the program")
    }
}

/// The world outside an interpreted function.
///
/// Addresses have 64 bits, and memory is little-endian. A list of values is a list of words: each
/// value starts a word and takes as many as its bits need, with lanes packed from bit zero up.
pub trait Host {
    /// The address of `symbol`, or of this thread's copy of it.
    fn address_of(&mut self, symbol: Symbol) -> Result<u64, Stop>;

    /// Fills `bytes` from memory.
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Stop>;

    /// Copies `bytes` to memory.
    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Stop>;

    /// The address of the stack's top. The interpreter moves it down to allocate, and puts it back
    /// on return.
    fn stack_pointer(&mut self) -> &mut u64;

    /// Calls the function at `callee`, and fills in its `results`.
    fn call(
        &mut self,
        callee: u64,
        signature: &Signature<'_>,
        arguments: &[u64],
        results: &mut [u64],
    ) -> Result<(), Stop>;

    /// Is told of each block entered, and so can bound the time taken.
    fn tick(&mut self) -> Result<(), Stop> {
        Ok(())
    }

    /// Whether the host will make a required tail call itself, once the function has returned.
    /// Unstable.
    #[doc(hidden)]
    fn defer_call(
        &mut self,
        _callee: u64,
        _signature: &Signature<'_>,
        _arguments: &[u64],
    ) -> Result<bool, Stop> {
        Ok(false)
    }

    /// Whether the host has done an operation whose meaning only a target gives. Unstable.
    #[doc(hidden)]
    fn perform(
        &mut self,
        _opcode: Opcode,
        _ty: Type,
        _operands: &[u64],
        _results: &mut [u64],
    ) -> Result<bool, Stop> {
        Ok(false)
    }
}

/// The address that the interpreter gives to `block`. Unstable.
#[doc(hidden)]
pub const fn interpreted_address(block: Block) -> u64 {
    0xB10C_0000_0000 + block.0 as u64
}

/// Runs `function` on `arguments`, and fills in its `results`. Its values live in the function's
/// arena meanwhile.
///
/// A trap, or undefined behaviour that the interpreter notices, is an error. So is an operation
/// whose meaning only a target can give, such as reading variable arguments or the cycle counter.
pub fn interpret(
    function: &Function<'_>,
    host: &mut dyn Host,
    arguments: &[u64],
    results: &mut [u64],
) -> Result<(), Error> {
    let stack_pointer = *host.stack_pointer();
    let mut current = Value::NONE;
    let outcome = function.region.scratch(|region| {
        let mut frame = Frame::new(function, host, region)?;
        frame.receive(arguments)?;
        frame.run(&mut current)?;
        ensure!(
            frame.operands.len() == results.len(),
            Invalid,
            "the room for results is not of their size"
        );
        results.copy_from_slice(&frame.operands);
        Ok(())
    });
    *host.stack_pointer() = stack_pointer;
    outcome.map_err(
        |fault: Fault| match (fault.during(Phase::Interpret), function.inst(current)) {
            (error, _) if current == Value::NONE => error,
            (error, inst) => error.at(current).in_operation(inst.opcode(), inst.ty()),
        },
    )
}

struct Frame<'f, 'a, 's> {
    function: &'f Function<'a>,
    host: &'f mut dyn Host,
    /// Where each value starts in `cells`, and where the last ends.
    starts: &'s [u32],
    cells: &'s mut [u64],
    /// A copy of the current instruction's operands, so that its results can be written while they
    /// are read.
    operands: Vec<'s, u64>,
    operand_starts: Vec<'s, u32>,
    scratch: &'s mut [u64],
}

fn words_of(params: &[Param]) -> usize {
    params
        .iter()
        .map(|param| word_count(param.ty().bits()))
        .sum()
}

impl<'f, 'a, 's> Frame<'f, 'a, 's> {
    fn new(function: &'f Function<'a>, host: &'f mut dyn Host, region: Region<'s>) -> Result<Self> {
        let starts = region.filled(function.value_count() + 1, 0u32)?;
        let mut widest_lane = 64;
        for index in 0..function.value_count() {
            let ty = function.type_of(Value(index as u32));
            starts[index + 1] = starts[index] + word_count(ty.bits()) as u32;
            widest_lane = widest_lane.max(ty.lane_bits());
        }
        let cells = region.filled(starts[function.value_count()] as usize, 0)?;
        let scratch = region.filled(eval::scratch_words(widest_lane), 0)?;
        Ok(Self {
            function,
            host,
            starts,
            cells,
            operands: Vec::new(region),
            operand_starts: Vec::new(region),
            scratch,
        })
    }

    /// The cells of `count` values from `first` on.
    fn range(&self, first: Value, count: usize) -> Range<usize> {
        self.starts[first.index()] as usize..self.starts[first.index() + count] as usize
    }

    fn cells_of(&mut self, value: Value) -> &mut [u64] {
        let range = self.range(value, 1);
        &mut self.cells[range]
    }

    /// Clears the bits of `value` that lie past its type.
    fn trim(&mut self, value: Value) {
        let bits = self.function.type_of(value).bits();
        if let Some(last) = self.cells_of(value).last_mut() {
            *last &= low_mask((bits - 1) % 64 + 1);
        }
    }

    /// Sets the parameters, and gives each stack slot its address.
    fn receive(&mut self, arguments: &[u64]) -> Result {
        let function = self.function;
        let params = self.function.signature().params;
        ensure!(
            arguments.len() == words_of(params),
            Invalid,
            "the arguments are not of the parameters' size"
        );
        self.cells[..arguments.len()].copy_from_slice(arguments);
        for (value, param) in (0..).map(Value).zip(params) {
            self.trim(value);
            if let Some((size, alignment)) = param.copied_bytes() {
                let copy = self.allocate(size.into(), alignment)?;
                let original = self.cells_of(value)[0];
                self.move_bytes(copy, original, size.into())?;
                self.cells_of(value)[0] = copy;
            }
        }
        for value in (0..function.value_count() as u32).map(Value) {
            let inst = function.inst(value);
            if inst.opcode() == Opcode::SlotAddress {
                let slot = function.slots[inst.detail() as usize];
                self.cells_of(value)[0] = self.allocate(slot.size.into(), slot.alignment)?;
            }
        }
        Ok(())
    }

    fn allocate(&mut self, bytes: u64, alignment: u32) -> Result<u64> {
        ensure!(
            bytes <= limits::FRAME_BYTES.into(),
            Limit,
            "the stack frame passes the limit of 1 GiB"
        );
        let top = self.host.stack_pointer();
        *top = top.wrapping_sub(bytes) & u64::from(alignment).wrapping_neg();
        Ok(*top)
    }

    /// Runs until a return, whose values it leaves in `operands`.
    fn run(&mut self, current: &mut Value) -> Result {
        let function = self.function;
        let mut block = Function::ENTRY;
        loop {
            self.host.tick()?;
            for (value, inst) in function
                .body(block)
                .filter(|(_, inst)| inst.opcode() != Opcode::Result)
            {
                *current = value;
                self.fetch_all(function.operands(&inst).iter().copied())?;
                self.execute(value, &inst)?;
            }
            *current = function.block(block).terminator;
            let terminator = function.terminator(block);
            self.fetch_all(function.operands(&terminator).iter().copied())?;
            if terminator.opcode() == Opcode::Return {
                return Ok(());
            }
            let next = self.successor(&terminator)?;
            // The phis of a block change all at once.
            self.fetch_all(
                function
                    .phis(next)
                    .map(|(_, phi)| function.incoming_from(&phi, block).unwrap_or(Value::NONE)),
            )?;
            for (position, (phi, _)) in function.phis(next).enumerate() {
                let cells = self.range(phi, 1);
                let input = self.operand_range(position);
                self.cells[cells].copy_from_slice(&self.operands[input]);
            }
            block = next;
        }
    }

    fn fetch_all(&mut self, values: impl Iterator<Item = Value>) -> Result {
        self.operands.clear();
        self.operand_starts.clear();
        for value in values {
            self.operand_starts.push(self.operands.len() as u32)?;
            self.fetch(value)?;
        }
        self.operand_starts.push(self.operands.len() as u32)
    }

    fn fetch(&mut self, value: Value) -> Result {
        let inst = self.function.inst(value);
        let bits = inst.ty().bits();
        let mut words = 0..word_count(bits);
        match inst.opcode() {
            Opcode::Const => words.try_for_each(|index| {
                self.operands
                    .push(self.function.constant_word(&inst, index))
            }),
            Opcode::Undef => words.try_for_each(|index| {
                self.operands
                    .push(JUNK & low_mask(bits - 64 * index as u32))
            }),
            Opcode::Global => self.operands.push(
                self.host
                    .address_of(inst.symbol())?
                    .wrapping_add(inst.bits()),
            ),
            Opcode::BlockAddress => self
                .operands
                .push(interpreted_address(Block(inst.detail()))),
            Opcode::Nop => Err(fault!(Internal, "an operand is missing")),
            _ => self
                .operands
                .extend_from_slice(&self.cells[self.range(value, 1)]),
        }
    }

    fn operand_range(&self, position: usize) -> Range<usize> {
        self.operand_starts[position] as usize..self.operand_starts[position + 1] as usize
    }

    /// The low word of the operand at `position`.
    fn word(&self, position: usize) -> u64 {
        self.operands[self.operand_starts[position] as usize]
    }

    fn successor(&self, terminator: &Inst) -> Result<Block> {
        let function = self.function;
        let mut cases = function.cases(terminator).iter();
        let found = match terminator.opcode() {
            Opcode::Jump => function.successor(terminator, 0),
            Opcode::Branch => function.successor(terminator, usize::from(self.word(0) == 0)),
            Opcode::Switch => {
                let matches = |case: Inst| {
                    (0..)
                        .zip(&*self.operands)
                        .all(|(at, &word)| function.constant_word(&case, at) == word)
                };
                cases
                    .find(|case| matches(function.inst(case.value)))
                    .map(|case| case.block)
                    .or(function.successor(terminator, 0))
            }
            Opcode::IndirectJump => cases
                .map(|case| case.block)
                .find(|&block| interpreted_address(block) == self.word(0)),
            _ => None,
        };
        found.ok_or(fault!(
            Invalid,
            "undefined behaviour: control has nowhere to go"
        ))
    }

    fn execute(&mut self, value: Value, inst: &Inst) -> Result {
        use Opcode::*;
        match inst.opcode() {
            Call if self.function.is_invoked(inst) => {
                return Err(fault!(
                    Unsupported,
                    "the interpreter cannot run a call that unwinds to a landing pad"
                ));
            }
            Call => return self.call(value, inst),
            PtrAdd => self.add_to_pointers(value, inst),
            ThreadLocal => self.cells_of(value)[0] = self.host.address_of(inst.symbol())?,
            DynamicAlloca => {
                self.cells_of(value)[0] = self.allocate(self.word(0), inst.detail())?
            }
            StackSave => self.cells_of(value)[0] = *self.host.stack_pointer(),
            StackRestore => *self.host.stack_pointer() = self.word(0),
            Fence | Prefetch | KeepAlive | LifetimeStart | LifetimeEnd | FaultsAs => {}
            TrapIf if self.word(0) == 0 => {}
            Trap | DebugTrap | TrapIf => return Err(fault!(Invalid, "the program trapped")),
            Opaque => {
                let copy = Inst::with_operands(Freeze, inst.ty(), &[inst.operand(0)], 0);
                return self.evaluate(value, &copy);
            }
            opcode if opcode.is_pseudo() => {
                return Err(fault!(
                    Unsupported,
                    "only a target gives this operation a meaning"
                ));
            }
            VaStart | VaArg | VaCopy | CycleCounter | FrameAddress | ReturnAddress | LoadGuard
            | Intrinsic | OrderedIntrinsic => {
                let results = self.range(value, 1);
                let is_done = self.host.perform(
                    inst.opcode(),
                    inst.ty(),
                    &self.operands,
                    &mut self.cells[results],
                )?;
                ensure!(
                    is_done,
                    Unsupported,
                    "only a target gives this operation a meaning"
                );
                self.trim(value);
            }
            opcode if opcode.effect() == Effect::Pure => return self.evaluate(value, inst),
            _ => return self.access_memory(value, inst),
        }
        Ok(())
    }

    fn call(&mut self, value: Value, inst: &Inst) -> Result {
        let site = self.function.call_site(inst);
        let signature = self.function.signature_of(site);
        if site.tail == TailCall::Required
            && self
                .host
                .defer_call(self.operands[0], &signature, &self.operands[1..])?
        {
            return Ok(());
        }
        let results = self.range(value, signature.results.len());
        self.host.call(
            self.operands[0],
            &signature,
            &self.operands[1..],
            &mut self.cells[results],
        )?;
        (0..signature.results.len() as u32)
            .for_each(|position| self.trim(Value(value.0 + position)));
        Ok(())
    }

    fn add_to_pointers(&mut self, value: Value, inst: &Inst) {
        let cells = self.range(value, 1);
        let indices = self.operand_range(1);
        let bits = self
            .function
            .type_of(inst.as_pointer_sum().index)
            .lane_bits();
        for (lane, cell) in (0..).zip(&mut self.cells[cells]) {
            let index = sign_extend(
                eval::bits::field(&self.operands[indices.clone()], lane * bits, bits.min(64)),
                bits,
            );
            *cell = self.operands[lane as usize]
                .wrapping_add((index as u64).wrapping_mul(inst.stride().into()));
        }
    }

    fn evaluate(&mut self, value: Value, inst: &Inst) -> Result {
        let function = self.function;
        let mask = if inst.opcode() == Opcode::Shuffle {
            function.mask(inst)
        } else {
            &[]
        };
        // With three operands, the last word of an instruction is no detail.
        let detail = if inst.opcode().inline_operands() == Some(3) {
            0
        } else {
            inst.detail()
        };
        let second = function.result_type(inst, 1);
        let results = self.range(value, 1 + usize::from(second.is_some()));
        let (first_words, second_words) =
            self.cells[results].split_at_mut(word_count(inst.ty().bits()));
        let mut outputs = [
            Output {
                ty: inst.ty(),
                words: first_words,
            },
            Output {
                ty: second.unwrap_or(Type::VOID),
                words: second_words,
            },
        ];
        let words = &*self.operands;
        let starts = &*self.operand_starts;
        let operand = |position: usize| Operand {
            ty: function.type_of(function.operands(inst)[position]),
            words: &words[starts[position] as usize..starts[position + 1] as usize],
        };
        check(eval::evaluate(
            &Operation {
                opcode: inst.opcode(),
                detail,
                mask,
            },
            &operand,
            &mut outputs,
            self.scratch,
        ))
    }
}

fn check(outcome: Outcome) -> Result {
    match outcome {
        Outcome::Done | Outcome::Poison => Ok(()),
        Outcome::Undefined => Err(fault!(
            Invalid,
            "undefined behaviour: a division by zero, or one that overflows"
        )),
        Outcome::Unsupported => Err(fault!(
            Unsupported,
            "the interpreter lacks this operation at this type"
        )),
    }
}
