//! Machine registers and machine code that the caller names itself.

use super::{Function, Inst, Type};
use crate::arena::Span;
use crate::error::Result;
use crate::{ensure, limits};

/// A register of the target, by its bank and the number that instructions encode it as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register {
    is_vector: bool,
    number: u8,
}

impl Register {
    /// The general register `number`, such as 28 for `x28`.
    pub const fn general(number: u8) -> Self {
        Self {
            is_vector: false,
            number,
        }
    }

    /// The float or vector register `number`. Thumb's are counted as singles, so `d1` is 2.
    pub const fn vector(number: u8) -> Self {
        Self {
            is_vector: true,
            number,
        }
    }

    /// Its number within its bank.
    pub const fn number(self) -> u8 {
        self.number
    }

    /// Its position among 32 general registers and then 32 others.
    pub(crate) fn index(self) -> Result<u8> {
        ensure!(self.number < 32, Invalid, "a register's number is above 31");
        Ok(u8::from(self.is_vector) << 5 | self.number)
    }
}

/// Machine code that goes into a function as it is, with its operands in named registers.
///
/// It must fall through at its end, and need no relocation. It may change the condition flags and
/// its outputs, and no other register that it does not list as clobbered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawInstruction<'r> {
    bytes: &'r [u8],
    inputs: &'r [Register],
    outputs: &'r [(Register, Type)],
    clobbers: &'r [Register],
    touches_memory: bool,
    calls: bool,
}

impl<'r> RawInstruction<'r> {
    /// Whole instructions, of at most [`limits::RAW_BYTES`]. They have no operands so far, and may
    /// read and write any memory.
    pub const fn new(bytes: &'r [u8]) -> Self {
        Self {
            bytes,
            inputs: &[],
            outputs: &[],
            clobbers: &[],
            touches_memory: true,
            calls: false,
        }
    }

    /// The same, with a register for each argument. An integer that is narrower than its register
    /// fills only the low bits.
    pub const fn with_inputs(self, inputs: &'r [Register]) -> Self {
        Self { inputs, ..self }
    }

    /// The same, with the register and the type of each result. An input may have that register too.
    pub const fn with_outputs(self, outputs: &'r [(Register, Type)]) -> Self {
        Self { outputs, ..self }
    }

    /// The same, with the further registers that it overwrites.
    pub const fn with_clobbers(self, clobbers: &'r [Register]) -> Self {
        Self { clobbers, ..self }
    }

    /// The same, with the promise that it neither reads nor writes memory. Plain accesses may then
    /// move across it.
    pub const fn without_memory(self) -> Self {
        Self {
            touches_memory: false,
            ..self
        }
    }

    /// The same, for code that acts as a call of a C function: it also overwrites all that such a
    /// call does, and the stack is aligned for one.
    pub const fn calling(self) -> Self {
        Self {
            calls: true,
            ..self
        }
    }
}

/// A [`RawInstruction`] as a function keeps it: a word of counts and flags, the clobbered registers
/// as bits, a word for each input and output, and then the bytes.
#[derive(Clone, Copy)]
pub struct RawRecord<'f>(&'f [u64]);

impl<'f> RawRecord<'f> {
    const FIRST_OPERAND: usize = 2;
    pub(super) const TOUCHES_MEMORY: usize = 1;
    const CALLS: usize = 2;
    /// The record goes on as a [`StatementRecord`](super::statement::StatementRecord).
    pub(super) const IS_STATEMENT: usize = 4;
    pub(super) const USES_STACK: usize = 8;

    pub(super) fn first_word(fields: [usize; 4]) -> u64 {
        (fields.iter().rev()).fold(0, |word, &field| word << 16 | field as u64)
    }

    pub(super) fn operand_word(index: u8, ty: Type) -> u64 {
        u64::from(ty.raw()) << 8 | u64::from(index)
    }

    pub(super) fn has(self, flag: usize) -> bool {
        self.fields()[3] & flag != 0
    }

    pub(super) fn after_operands(self) -> &'f [u64] {
        let [inputs, outputs, ..] = self.fields();
        &self.0[Self::FIRST_OPERAND + inputs + outputs..]
    }

    /// The counts of inputs, of outputs and of bytes, and then the flags.
    fn fields(self) -> [usize; 4] {
        [0, 16, 32, 48].map(|shift| usize::from((self.0[0] >> shift) as u16))
    }

    pub fn touches_memory(self) -> bool {
        self.has(Self::TOUCHES_MEMORY)
    }

    pub fn calls(self) -> bool {
        self.has(Self::CALLS)
    }

    /// A bit for the [index](Register::index) of each clobbered register.
    pub fn clobbers(self) -> u64 {
        self.0[1]
    }

    /// The index of each one's register.
    pub fn inputs(self) -> impl Iterator<Item = u8> + use<'f> {
        let words = &self.0[Self::FIRST_OPERAND..][..self.fields()[0]];
        words.iter().map(|&word| word as u8)
    }

    /// The index of each one's register, and its type.
    pub fn outputs(self) -> impl Iterator<Item = (u8, Type)> + use<'f> {
        let [inputs, outputs, ..] = self.fields();
        let words = &self.0[Self::FIRST_OPERAND + inputs..][..outputs];
        words
            .iter()
            .map(|&word| (word as u8, Type::from_raw((word >> 8) as u32)))
    }

    pub fn byte_count(self) -> usize {
        self.fields()[2]
    }

    /// The bytes from `4 * index` on, and zeros past their end.
    pub fn code_word(self, index: usize) -> u32 {
        let word = self.after_operands().get(index / 2);
        word.map_or(0, |word| (word >> (32 * (index % 2))) as u32)
    }
}

#[doc(hidden)]
impl Function<'_> {
    pub fn raw_record(&self, raw: &Inst) -> RawRecord<'_> {
        RawRecord(&self.constants[Span(raw.detail())])
    }

    /// Keeps the record of `raw`.
    pub fn add_raw_record(&mut self, raw: &RawInstruction<'_>) -> Result<Span> {
        let operands = raw.inputs.len() + raw.outputs.len();
        ensure!(
            operands <= limits::RAW_REGISTERS as usize,
            Limit,
            "a raw instruction passes the limit of 31 registers"
        );
        ensure!(
            raw.bytes.len() <= limits::RAW_BYTES as usize,
            Limit,
            "a raw instruction passes the limit of 1,024 bytes"
        );
        let length = RawRecord::FIRST_OPERAND + operands + raw.bytes.len().div_ceil(8);
        let span = self.constants.filled(length, 0)?;
        let (head, rest) = self.constants[span].split_at_mut(RawRecord::FIRST_OPERAND);
        let (operands, code) = rest.split_at_mut(operands);

        let flags = (usize::from(raw.touches_memory) * RawRecord::TOUCHES_MEMORY)
            | (usize::from(raw.calls) * RawRecord::CALLS);
        head[0] =
            RawRecord::first_word([raw.inputs.len(), raw.outputs.len(), raw.bytes.len(), flags]);
        for register in raw.clobbers {
            head[1] |= 1 << register.index()?;
        }
        let inputs = raw.inputs.iter().map(|&register| (register, Type::VOID));
        for (word, (register, ty)) in operands
            .iter_mut()
            .zip(inputs.chain(raw.outputs.iter().copied()))
        {
            *word = RawRecord::operand_word(register.index()?, ty);
        }
        for (position, &byte) in raw.bytes.iter().enumerate() {
            code[position / 8] |= u64::from(byte) << (8 * (position % 8));
        }
        Ok(span)
    }
}
