//! Statements of inline assembly: raw instructions whose registers the allocator chooses.
//!
//! The core has no assembler, so it never sees a statement's text. It leaves a hole of the size that
//! it is given, and [reports](crate::Code::holes) where that lies and which registers the operands
//! got. The size has no effect on the registers. So a caller compiles once to learn those, assembles
//! the text, and compiles again with its size.

use super::raw::RawRecord;
use super::{Function, Inst, Opcode, Type, Value};
use crate::arena::Span;
use crate::error::Result;
use crate::support::EXTENSIONS;
use crate::{ensure, limits};

/// The registers that an operand may be in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Constraint {
    pub bank: u8,
    /// A bit for the number of each.
    pub numbers: u32,
    /// An output that is written while inputs are still to be read.
    pub is_early: bool,
    /// The output whose register an input shares. That output's constraint then holds for both.
    pub tied_to: Option<u8>,
}

/// The outputs that have a choice of registers must come before those that name one. Of several
/// ties, the one between the first output and the first input is the cheapest.
#[derive(Clone, Copy, Debug)]
pub struct Statement<'s> {
    /// The caller's own, by which a hole names its statement.
    pub number: u32,
    pub bytes: u32,
    pub outputs: &'s [(Constraint, Type)],
    pub inputs: &'s [Constraint],
    /// For each bank, the numbers of the registers that it overwrites.
    pub clobbers: [u32; 2],
    pub touches_memory: bool,
    /// It may push or call, so the stack is aligned and the return address is saved.
    pub uses_stack: bool,
}

/// What follows the operands of a statement's [`RawRecord`]: a word with its number and its size,
/// and then one for each output and each input.
#[derive(Clone, Copy)]
pub struct StatementRecord<'f> {
    pub raw: RawRecord<'f>,
    words: &'f [u64],
}

const BANK_SHIFT: u32 = 32;
const IS_EARLY: u64 = 1 << 33;
const IS_READ: u64 = 1 << 34;
/// One more than the position of the output.
const TIE_SHIFT: u32 = 40;

impl Constraint {
    /// The index of its register, if it allows only one.
    pub fn sole_register(self) -> Option<u8> {
        (self.numbers.is_power_of_two())
            .then(|| (self.bank & 1) << 5 | self.numbers.trailing_zeros() as u8)
    }

    fn pack(self) -> u64 {
        let tie = self.tied_to.map_or(0, |output| u64::from(output) + 1);
        u64::from(self.numbers)
            | u64::from(self.bank & 1) << BANK_SHIFT
            | if self.is_early { IS_EARLY } else { 0 }
            | tie << TIE_SHIFT
    }

    fn unpack(word: u64) -> Self {
        Self {
            bank: (word >> BANK_SHIFT & 1) as u8,
            numbers: word as u32,
            is_early: word & IS_EARLY != 0,
            tied_to: (word >> TIE_SHIFT)
                .checked_sub(1)
                .map(|output| output as u8),
        }
    }
}

impl<'f> RawRecord<'f> {
    #[inline(always)]
    pub fn as_statement(self) -> Option<StatementRecord<'f>> {
        (EXTENSIONS && self.has(Self::IS_STATEMENT)).then(|| StatementRecord {
            raw: self,
            words: self.after_operands(),
        })
    }
}

impl StatementRecord<'_> {
    pub fn number(self) -> u32 {
        self.words[0] as u32
    }

    pub fn bytes(self) -> u32 {
        (self.words[0] >> 32) as u32
    }

    pub fn uses_stack(self) -> bool {
        self.raw.has(RawRecord::USES_STACK)
    }

    /// That of the operand at `position`, where the outputs come first.
    pub fn constraint(self, position: usize) -> Constraint {
        Constraint::unpack(self.words[1 + position])
    }

    /// Whether [`Function::find_read_outputs`] has found a use of the output at `position`.
    pub fn is_read(self, position: usize) -> bool {
        self.words[1 + position] & IS_READ != 0
    }
}

impl Statement<'_> {
    /// Whether it names more registers than one machine instruction holds.
    pub fn is_wide(&self) -> bool {
        let clobbers: u32 = self.clobbers.iter().map(|bank| bank.count_ones()).sum();
        self.outputs.len() + self.inputs.len() + clobbers as usize > limits::RAW_REGISTERS as usize
    }
}

#[doc(hidden)]
impl Function<'_> {
    pub fn add_statement_record(&mut self, statement: &Statement<'_>) -> Result<Span> {
        let Statement {
            outputs, inputs, ..
        } = *statement;
        let operands = outputs.len() + inputs.len();
        ensure!(
            operands <= limits::STATEMENT_OPERANDS,
            Limit,
            "inline assembly passes the limit of 128 operands"
        );
        let ties = || inputs.iter().filter_map(|input| input.tied_to);
        let is_sound = |output: u8| {
            usize::from(output) < outputs.len()
                && ties().filter(|&each| each == output).count() == 1
        };
        ensure!(
            ties().all(is_sound),
            Invalid,
            "an input is not tied to an output of its own"
        );

        let flags = RawRecord::IS_STATEMENT
            | (usize::from(statement.touches_memory) * RawRecord::TOUCHES_MEMORY)
            | (usize::from(statement.uses_stack) * RawRecord::USES_STACK);
        let [general, others] = statement.clobbers.map(u64::from);
        let head = [
            RawRecord::first_word([inputs.len(), outputs.len(), 0, flags]),
            others << 32 | general,
        ];
        let input_types = inputs.iter().map(|_| Type::VOID);
        let types = input_types.chain(outputs.iter().map(|&(_, ty)| ty));
        let constraints = outputs
            .iter()
            .map(|(constraint, _)| constraint)
            .chain(inputs);
        let words = (head.into_iter())
            .chain(types.map(|ty| RawRecord::operand_word(0, ty)))
            .chain([u64::from(statement.bytes) << 32 | u64::from(statement.number)])
            .chain(constraints.map(|constraint| constraint.pack()));
        let span = self.constants.filled(head.len() + 1 + 2 * operands, 0)?;
        for (place, word) in self.constants[span].iter_mut().zip(words) {
            *place = word;
        }
        Ok(span)
    }

    /// Marks each output of a statement that some instruction uses. Rust spells a clobber as an
    /// output that nothing reads, and may have more of those than an instruction holds.
    pub(crate) fn find_read_outputs(&mut self) -> Result {
        self.region.burn(self.insts.len())?;
        for index in 0..self.insts.len() {
            let inst = self.insts[index];
            match inst.opcode() {
                Opcode::Result => {}
                Opcode::Phi => (0..self.incoming(&inst).len())
                    .for_each(|edge| self.mark_as_read(self.incoming(&inst)[edge].value)),
                _ => (0..self.operands(&inst).len())
                    .for_each(|position| self.mark_as_read(self.operands(&inst)[position])),
            }
        }
        Ok(())
    }

    fn mark_as_read(&mut self, value: Value) {
        let inst = self.inst(value);
        let (maker, position): (Inst, _) = match inst.opcode() {
            Opcode::Result => (self.inst(inst.operand(0)), inst.detail() as usize),
            _ => (inst, 0),
        };
        if maker.opcode() == Opcode::Raw
            && let Some(record) = self.raw_record(&maker).as_statement()
        {
            let from_end = record.words.len() - 1 - position;
            let words = &mut self.constants[Span(maker.detail())];
            words[words.len() - from_end] |= IS_READ;
        }
    }
}
