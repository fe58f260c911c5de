//! Why a program was refused, and why a run was stopped.

use core::fmt;

/// The most bytes of a name that an error keeps.
const NAME_BYTES: usize = 40;

/// Why a program could not be loaded or compiled.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// An instruction is refused.
    Instruction {
        /// Its position, in units of eight bytes.
        number: u32,
        /// What is wrong with it.
        reason: &'static str,
    },
    /// An ELF object is refused, or lacks what was asked for.
    Object {
        /// What is wrong.
        reason: &'static str,
        /// The start of the name of the section or symbol at fault, if there is one.
        name: heapless::String<NAME_BYTES>,
    },
    /// The buffer of this description is too small.
    TooSmall(&'static str),
    /// Compiling or installing failed, most often for lack of memory.
    Compiler(dagling_targets::Error),
}

impl Error {
    pub(crate) fn at(number: usize, reason: &'static str) -> Self {
        let number = number as u32;
        Self::Instruction { number, reason }
    }

    pub(crate) fn object(reason: &'static str, whole_name: &str) -> Self {
        let mut name = heapless::String::new();
        for byte in whole_name.bytes().take(NAME_BYTES) {
            // The name is untrusted, and may be printed to a terminal.
            let shown = if byte.is_ascii_graphic() { byte } else { b'?' };
            _ = name.push(shown.into());
        }
        Self::Object { reason, name }
    }
}

impl From<dagling_targets::Error> for Error {
    fn from(error: dagling_targets::Error) -> Self {
        Self::Compiler(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Instruction { number, reason } => write!(f, "instruction {number}: {reason}"),
            Self::Object { reason, name } if name.is_empty() => f.write_str(reason),
            Self::Object { reason, name } => write!(f, "`{name}`: {reason}"),
            Self::TooSmall(buffer) => write!(f, "{buffer} is too small"),
            Self::Compiler(error) => error.fmt(f),
        }
    }
}

impl core::error::Error for Error {}

/// Why a run was stopped. What the program stored before that stays stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    /// What the program tried.
    pub kind: FaultKind,
    /// The position of the instruction, in units of eight bytes.
    pub instruction: u32,
}

/// What stopped a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FaultKind {
    /// A load lies outside the stack and every region.
    BadRead = 1,
    /// A store or an atomic operation lies outside the stack and every writable region.
    BadWrite,
    /// An atomic operation is not aligned to its size.
    Misaligned,
    /// The budget is spent.
    OutOfBudget,
    /// Local calls nest deeper than [`MOST_FRAMES`](crate::MOST_FRAMES) allows.
    TooDeep,
    /// The host has no such helper.
    UnknownHelper,
    /// A helper refuses its arguments.
    HelperFailed,
    /// The host has granted more than [`MOST_REGIONS`](crate::MOST_REGIONS).
    TooManyRegions,
}

impl Fault {
    /// Generated code reports a fault as one word, with the kind in this many low bits.
    const KIND_BITS: u32 = 4;

    pub(crate) fn new(kind: FaultKind, instruction: usize) -> Self {
        let instruction = instruction as u32;
        Self { kind, instruction }
    }

    /// The word for a fault at `instruction`, but for its kind, which is added to it.
    pub(crate) fn word_for(instruction: usize) -> u32 {
        (instruction as u32) << Self::KIND_BITS
    }

    /// The fault that `word` stands for. Zero is none.
    #[inline]
    pub(crate) fn from_word(word: u32) -> Option<Self> {
        use FaultKind::*;
        const KINDS: [FaultKind; 8] = [
            BadRead,
            BadWrite,
            Misaligned,
            OutOfBudget,
            TooDeep,
            UnknownHelper,
            HelperFailed,
            TooManyRegions,
        ];
        let position = (word % (1 << Self::KIND_BITS)).checked_sub(1)?;
        Some(Self {
            kind: *KINDS.get(position as usize)?,
            instruction: word >> Self::KIND_BITS,
        })
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reason = match self.kind {
            FaultKind::BadRead => "a read is out of bounds",
            FaultKind::BadWrite => "a write is out of bounds, or to read-only memory",
            FaultKind::Misaligned => "an atomic operation is misaligned",
            FaultKind::OutOfBudget => "the budget is spent",
            FaultKind::TooDeep => "calls nest too deeply",
            FaultKind::UnknownHelper => "there is no such helper",
            FaultKind::HelperFailed => "the helper refuses its arguments",
            FaultKind::TooManyRegions => "too many regions are granted",
        };
        write!(f, "instruction {}: {reason}", self.instruction)
    }
}

impl core::error::Error for Fault {}
