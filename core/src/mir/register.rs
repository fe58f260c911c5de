//! Virtual and physical registers, sets of them, and how a target describes its own.
//!
//! Physical registers come in *banks*, such as the general and the vector registers. A *class* says
//! which bank a value lives in, and how much of a register a move or a spill must keep.

use core::ops::{BitAnd, BitOr, BitOrAssign, Sub, SubAssign};

use crate::index_type;
use crate::ir::ConventionKind;
use crate::support::{CONVENTIONS, EXTENSIONS};

index_type! {
    /// A virtual register: defined once, or a constant that is rematerialized wherever it is
    /// needed.
    VReg
}

/// A physical register: one of 32 in one of four banks, of which the first two are allocated. A
/// pair goes by its even half.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reg(pub u8);

impl Reg {
    pub const ALLOCATED_BANKS: usize = 2;
    pub const COUNT: usize = 32 * Self::ALLOCATED_BANKS;

    pub const fn new(bank: u8, number: u8) -> Self {
        Self(bank << 5 | number)
    }

    #[inline]
    pub const fn bank(self) -> usize {
        (self.0 >> 5 & 3) as usize
    }

    #[inline]
    pub const fn number(self) -> u8 {
        self.0 & 31
    }

    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize % Self::COUNT
    }
}

/// A set of registers from the first `2 * WORDS` banks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Registers<const WORDS: usize>([u64; WORDS]);

/// A set of registers from the banks that are allocated.
pub type RegSet = Registers<1>;

impl<const WORDS: usize> Registers<WORDS> {
    pub const EMPTY: Self = Self([0; WORDS]);
    pub const ALL: Self = Self([u64::MAX; WORDS]);

    /// The registers of `bank` whose numbers are the one bits of `numbers`.
    #[inline]
    pub const fn in_bank(bank: usize, numbers: u32) -> Self {
        debug_assert!(bank < 2 * WORDS);
        let mut set = Self::EMPTY;
        set.0[bank / 2 % WORDS] = if bank & 1 == 0 {
            numbers as u64
        } else {
            (numbers as u64) << 32
        };
        set
    }

    pub const fn of(registers: &[Reg]) -> Self {
        let mut set = Self::EMPTY;
        let mut index = 0;
        while index < registers.len() {
            set = set.union(Self::single(registers[index]));
            index += 1;
        }
        set
    }

    #[cfg_attr(feature = "speed", inline)]
    #[cfg_attr(not(feature = "speed"), inline(never))]
    pub const fn single(reg: Reg) -> Self {
        let mut set = Self::EMPTY;
        set.0[reg.0 as usize / 64 % WORDS] = 1 << (reg.0 % 64);
        set
    }

    #[inline]
    pub const fn union(mut self, other: Self) -> Self {
        let mut index = 0;
        while index < WORDS {
            self.0[index] |= other.0[index];
            index += 1;
        }
        self
    }

    /// The numbers of the members in `bank`, as bits.
    #[inline]
    pub const fn numbers(self, bank: usize) -> u32 {
        debug_assert!(bank < 2 * WORDS);
        let word = self.0[bank / 2 % WORDS];
        (word >> (32 * (bank & 1))) as u32
    }

    #[cfg_attr(feature = "speed", inline)]
    #[cfg_attr(not(feature = "speed"), inline(never))]
    pub const fn contains(self, reg: Reg) -> bool {
        self.0[reg.0 as usize / 64 % WORDS] >> (reg.0 % 64) & 1 != 0
    }

    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        self & other != Self::EMPTY
    }
}

impl RegSet {
    /// The same set if `condition` holds, and else the empty one.
    #[inline]
    pub const fn only_if(self, condition: bool) -> Self {
        Self([if condition { self.0[0] } else { 0 }])
    }

    #[cfg_attr(not(feature = "speed"), inline(never))]
    pub const fn count(self) -> u32 {
        self.0[0].count_ones()
    }
}

impl Default for RegSet {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl<const WORDS: usize> Iterator for Registers<WORDS> {
    type Item = Reg;

    #[inline]
    fn next(&mut self) -> Option<Reg> {
        let index = (0..WORDS).find(|&index| self.0[index] != 0)?;
        let bits = self.0[index];
        self.0[index] &= bits - 1;
        Some(Reg(64 * index as u8 + bits.trailing_zeros() as u8))
    }
}

impl DoubleEndedIterator for RegSet {
    #[inline]
    fn next_back(&mut self) -> Option<Reg> {
        let reg = Reg(self.0[0].checked_ilog2()? as u8);
        *self -= Self::single(reg);
        Some(reg)
    }
}

impl<const WORDS: usize> BitOr for Registers<WORDS> {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        self.union(other)
    }
}

impl<const WORDS: usize> BitAnd for Registers<WORDS> {
    type Output = Self;

    #[inline]
    fn bitand(mut self, other: Self) -> Self {
        let mut index = 0;
        while index < WORDS {
            self.0[index] &= other.0[index];
            index += 1;
        }
        self
    }
}

impl<const WORDS: usize> BitOrAssign for Registers<WORDS> {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl Sub for RegSet {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self([self.0[0] & !other.0[0]])
    }
}

impl SubAssign for RegSet {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

/// An index into [`RegisterFile::classes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegClass(pub u8);

/// Where values of some types live, and how much of a register they fill.
#[derive(Clone, Copy, Debug)]
pub struct ClassData {
    pub bank: u8,
    /// Whether a value takes an even register and the next.
    pub pair: bool,
    /// Bytes that a move or spill must keep; a power of two.
    pub bytes: u16,
}

impl ClassData {
    /// The registers that a value of this class fills when it is in `reg`.
    #[cfg_attr(feature = "speed", inline)]
    #[cfg_attr(not(feature = "speed"), inline(never))]
    pub const fn units(&self, reg: Reg) -> RegSet {
        Registers([(1 + 2 * self.pair as u64) << reg.index()])
    }

    /// The registers where a value fits within `set`.
    #[cfg_attr(feature = "speed", inline)]
    #[cfg_attr(not(feature = "speed"), inline(never))]
    pub const fn places(&self, set: RegSet) -> RegSet {
        let members = set.0[0] & (u32::MAX as u64) << (32 * (self.bank & 1));
        Registers([if self.pair {
            members & members >> 1 & 0x5555_5555_5555_5555
        } else {
            members
        }])
    }

    /// The numbers of the registers where a value fits within `set`, as bits.
    #[inline]
    pub const fn fitting(&self, set: RegSet) -> u32 {
        let numbers = set.numbers(self.bank as usize);
        if self.pair {
            numbers & numbers >> 1 & 0x5555_5555
        } else {
            numbers
        }
    }
}

/// The registers that a call preserves. All others are its *clobbers*.
#[derive(Clone, Copy)]
pub struct Preserved {
    pub registers: RegSet,
    /// Those of them that it keeps only the low bytes of, and how many.
    pub partly: (RegSet, u16),
}

impl Preserved {
    /// All of each of `registers`.
    pub const fn wholly(registers: RegSet) -> Self {
        Self {
            registers,
            partly: (RegSet::EMPTY, 0),
        }
    }

    /// The registers in which a whole value of `class` survives.
    #[inline]
    pub fn holding(&self, class: &ClassData) -> RegSet {
        if class.bytes > self.partly.1 {
            self.registers - self.partly.0
        } else {
            self.registers
        }
    }
}

/// What a call preserves in each convention where that differs from C's. A register that carries
/// one of the call's results is never preserved, even if it is listed.
pub struct OtherConventions {
    pub most: Preserved,
    pub all: Preserved,
    pub none: Preserved,
    pub extended: Option<&'static ExtendedConventions>,
}

/// The same for the conventions of the `extensions` feature, where the target has them.
pub struct ExtendedConventions {
    pub windows: Option<Preserved>,
    pub fast_thread_local: Option<Preserved>,
    /// The registers that `swifttailcc` does not preserve, of those that C does.
    pub swift_contexts: RegSet,
}

impl ExtendedConventions {
    /// Itself, if this build has these conventions.
    pub const fn if_built(&'static self) -> Option<&'static Self> {
        if EXTENSIONS { Some(self) } else { None }
    }

    #[cold]
    fn preserved(&self, kind: ConventionKind, ordinary: Preserved) -> Preserved {
        match kind {
            ConventionKind::Windows => self.windows.unwrap_or(ordinary),
            ConventionKind::FastThreadLocal => self.fast_thread_local.unwrap_or(ordinary),
            ConventionKind::SwiftTail => Preserved {
                registers: ordinary.registers - self.swift_contexts,
                ..ordinary
            },
            _ => ordinary,
        }
    }
}

impl OtherConventions {
    /// Itself, if this build has these conventions.
    pub const fn if_built(&'static self) -> Option<&'static Self> {
        if CONVENTIONS { Some(self) } else { None }
    }
}

/// A target's registers. Lower numbers are handed out first.
pub struct RegisterFile {
    pub classes: &'static [ClassData],
    pub allocatable: RegSet,
    /// The registers that an ordinary call preserves.
    pub callee_saved: RegSet,
    /// Those of them that a call keeps only the low bytes of, and how many.
    pub partly_saved: (RegSet, u16),
    /// What calls in the other conventions preserve. With none, that is the same as in C.
    pub conventions: Option<&'static OtherConventions>,
    /// Whether to hand out registers in turn, so that a scheduler finds fewer false dependences.
    pub rotates: bool,
    /// For each bank, its registers' names with spaces between.
    pub names: &'static [&'static str],
}

impl RegisterFile {
    #[inline]
    pub fn class(&self, class: RegClass) -> &'static ClassData {
        &self.classes[class.0 as usize]
    }

    /// What a call in a convention of this `kind` preserves.
    #[inline(always)]
    pub fn preserved(&self, kind: ConventionKind) -> Preserved {
        let ordinary = Preserved {
            registers: self.callee_saved,
            partly: self.partly_saved,
        };
        match (kind, self.conventions.filter(|_| CONVENTIONS)) {
            (ConventionKind::Ordinary, _) => ordinary,
            (ConventionKind::PreserveMost, Some(others)) => others.most,
            (ConventionKind::PreserveAll, Some(others)) => others.all,
            (ConventionKind::PreserveNone, Some(others)) => others.none,
            _ if kind.preserves_everything() => Preserved::wholly(self.allocatable),
            (
                _,
                Some(OtherConventions {
                    extended: Some(extended),
                    ..
                }),
            ) if EXTENSIONS => extended.preserved(kind, ordinary),
            _ => ordinary,
        }
    }

    /// The registers in which an ordinary call preserves a whole value of `class`.
    #[inline]
    pub fn preserving(&self, class: &ClassData) -> RegSet {
        self.preserved(ConventionKind::Ordinary).holding(class)
    }

    pub fn name(&self, reg: Reg) -> &'static str {
        self.names
            .get(reg.bank())
            .and_then(|names| names.split_ascii_whitespace().nth(reg.number().into()))
            .unwrap_or("?")
    }
}
