//! One machine instruction: a header word, then register operands with the results first, then
//! immediates.
//!
//! The register allocator must work for every target without a table of their instructions. So each
//! operand carries its own constraint, as a [`Role`] and perhaps a fixed register, and the header
//! says what the instruction clobbers.

use super::{Address, Anchor, Reg, VReg};
use crate::code::Referent;
use crate::error::Result;
use crate::ir::ConventionKind;
use crate::support::{CONVENTIONS, FOLDS_LOADS};
use crate::{ensure, fault};

/// An instruction's first word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header(pub u32);

impl Header {
    const OPCODE: u32 = (1 << 11) - 1;
    const SIZE_SHIFT: u32 = 11;
    const CONDITION_SHIFT: u32 = 14;
    const OPERANDS_SHIFT: u32 = 18;
    const IMMEDIATES_SHIFT: u32 = 23;
    /// Ends with an address.
    pub const HAS_ADDRESS: u32 = 1 << 26;
    /// The first two uses may be swapped.
    pub const COMMUTES: u32 = 1 << 27;
    /// Depends on the condition flags, which whatever goes before it must leave alone.
    pub const READS_FLAGS: u32 = 1 << 28;
    /// Clobbers the registers that its [convention](Self::convention) does not preserve.
    pub const CALLS: u32 = 1 << 29;
    /// Without register inputs it always gives the same result, so it can be run again in place of
    /// a spill and a reload. A copy that must leave the condition flags alone is marked
    /// `READS_FLAGS`.
    pub const REMATERIALIZABLE: u32 = 1 << 30;
    /// Some operand is in a fixed register.
    pub const HAS_FIXED: u32 = 1 << 31;

    /// The first instruction of a function: it defines the parameters that arrive in registers, and
    /// has no code.
    pub const ENTRY: Self = Self(0);

    #[inline]
    pub const fn opcode(self) -> usize {
        (self.0 & Self::OPCODE) as usize
    }

    /// Sets the size of the data, a power of two up to 128, for an opcode that serves several.
    #[inline]
    pub const fn with_bytes(self, bytes: u32) -> Self {
        Self(self.0 & !(7 << Self::SIZE_SHIFT) | (bytes.trailing_zeros() & 7) << Self::SIZE_SHIFT)
    }

    #[inline]
    pub const fn bytes(self) -> u32 {
        1 << (self.0 >> Self::SIZE_SHIFT & 7)
    }

    /// Sets one of the target's sixteen conditions. Flipping a condition's lowest bit inverts it.
    #[inline]
    pub const fn with_condition(self, condition: u8) -> Self {
        Self(
            self.0 & !(15 << Self::CONDITION_SHIFT)
                | (condition as u32 & 15) << Self::CONDITION_SHIFT,
        )
    }

    #[inline]
    pub const fn condition(self) -> u8 {
        (self.0 >> Self::CONDITION_SHIFT & 15) as u8
    }

    /// Sets the convention of a call or a tail call, which has no condition.
    #[inline(always)]
    pub const fn with_convention(self, kind: ConventionKind) -> Self {
        if CONVENTIONS {
            self.with_condition(kind as u8)
        } else {
            self
        }
    }

    /// The convention of a call or a tail call. That of a patchpoint or a pseudo-instruction is ordinary.
    #[inline(always)]
    pub const fn convention(self) -> ConventionKind {
        ConventionKind::from_raw(if self.opcode() == Self::ENTRY.opcode() {
            0
        } else {
            self.condition()
        })
    }

    #[inline]
    pub const fn has(self, property: u32) -> bool {
        self.0 & property != 0
    }

    #[inline]
    pub const fn with(self, property: u32) -> Self {
        Self(self.0 | property)
    }

    /// Adds to the counts of operands and of immediates.
    #[inline]
    pub const fn with_counts(self, operands: usize, immediates: usize) -> Self {
        let counts = operands << Self::OPERANDS_SHIFT | immediates << Self::IMMEDIATES_SHIFT;
        Self(self.0 + counts as u32)
    }

    pub const fn without_counts(self) -> Self {
        Self(
            self.0
                - Self::ENTRY
                    .with_counts(self.operand_count(), self.immediate_count())
                    .0,
        )
    }

    /// The header of the same instruction with an address at its end. Its second use would be a
    /// part of the address, so it no longer commutes.
    #[inline]
    pub const fn with_address(self) -> Self {
        Self(self.0 & !Self::COMMUTES | Self::HAS_ADDRESS)
    }

    #[inline]
    pub const fn immediate_count(self) -> usize {
        (self.0 >> Self::IMMEDIATES_SHIFT & 7) as usize
    }

    /// Whether some operand is in a fixed register, or some registers are clobbered.
    #[inline]
    pub const fn is_constrained(self) -> bool {
        self.has(Self::HAS_FIXED | Self::CALLS)
    }

    #[inline]
    pub const fn operand_count(self) -> usize {
        (self.0 >> Self::OPERANDS_SHIFT & 31) as usize
    }

    /// The header of an instruction of the same length that has no operands and no code. The length
    /// must be at most eight words.
    pub(super) const fn blanked(self) -> Self {
        Self(Self::ENTRY.0 | (self.length() as u32 - 1) << Self::IMMEDIATES_SHIFT)
    }

    /// The words of the whole instruction.
    #[inline]
    pub const fn length(self) -> usize {
        1 + self.operand_count() + self.immediate_count()
    }
}

/// What an instruction does with an operand, which constrains the operand's register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Use,
    /// Written after every use is read.
    Def,
    /// A `Def` that is cheaper in the register of the first use, or of the second if it is the second result.
    Hinted,
    /// A `Def` that must be in the register of the first use, as in a two-address instruction.
    Tied,
    /// An early clobber: written while uses are still to be read, so it shares a register with
    /// none.
    Early,
    /// A `Def` in an even register, whose odd neighbour is that of the next result.
    Paired,
}

/// A virtual register with its role, and with its physical register once that is fixed or
/// allocated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand(pub u32);

impl Operand {
    const VREG: u32 = (1 << 21) - 1;
    const REG_SHIFT: u32 = 21;
    const IN_MEMORY: u32 = 1 << 27;
    const FIXED: u32 = 1 << 28;
    const ROLE_SHIFT: u32 = 29;

    #[inline]
    pub const fn new(role: Role, vreg: VReg) -> Self {
        Self((role as u32) << Self::ROLE_SHIFT | vreg.0 & Self::VREG)
    }

    /// Demands `reg`. No unfixed operand of the instruction will share a fixed result's register.
    #[inline]
    pub const fn fixed(self, reg: Reg) -> Self {
        Self(self.in_register(reg).0 | Self::FIXED)
    }

    #[inline]
    pub const fn in_register(self, reg: Reg) -> Self {
        Self(self.0 & !(127 << Self::REG_SHIFT) | (reg.index() as u32) << Self::REG_SHIFT)
    }

    /// A last use that gets no register, and is read from its spill slot or from the constant pool.
    #[inline]
    pub const fn in_memory(self) -> Self {
        Self(self.in_register(Reg(0)).0 | Self::IN_MEMORY)
    }

    #[inline(always)]
    pub const fn is_in_memory(self) -> bool {
        FOLDS_LOADS && self.0 & Self::IN_MEMORY != 0
    }

    #[inline]
    pub const fn renamed(self, vreg: VReg) -> Self {
        Self(self.0 & !Self::VREG | vreg.0)
    }

    #[inline]
    pub const fn vreg(self) -> VReg {
        VReg(self.0 & Self::VREG)
    }

    #[inline]
    pub const fn reg(self) -> Reg {
        Reg((self.0 >> Self::REG_SHIFT & 127) as u8)
    }

    #[inline]
    pub const fn is_fixed(self) -> bool {
        self.0 & Self::FIXED != 0
    }

    #[inline]
    pub const fn is_use(self) -> bool {
        self.0 >> Self::ROLE_SHIFT == Role::Use as u32
    }

    #[inline]
    pub const fn has_role(self, role: Role) -> bool {
        self.0 >> Self::ROLE_SHIFT == role as u32
    }

    #[inline]
    pub const fn is_unfixed_use(self) -> bool {
        self.0 < Self::FIXED
    }

    #[inline]
    pub const fn role(self) -> Role {
        match self.0 >> Self::ROLE_SHIFT {
            0 => Role::Use,
            1 => Role::Def,
            2 => Role::Hinted,
            3 => Role::Tied,
            4 => Role::Early,
            _ => Role::Paired,
        }
    }
}

impl Operand {
    #[inline]
    pub const fn with_role(self, role: Role) -> Self {
        Self(self.0 & !(u32::MAX << Self::ROLE_SHIFT) | (role as u32) << Self::ROLE_SHIFT)
    }
}

/// A stored instruction.
#[derive(Clone, Copy)]
pub struct MachineInst<'w> {
    pub header: Header,
    operands: &'w [u32],
    pub immediates: &'w [u32],
}

impl<'w> MachineInst<'w> {
    /// `header` must count the operands and the immediates.
    #[inline]
    pub fn new(header: Header, operands: &'w [u32], immediates: &'w [u32]) -> Self {
        Self {
            header,
            operands,
            immediates,
        }
    }

    /// The instruction that `words` start with.
    #[inline]
    pub fn read(words: &'w [u32]) -> Self {
        let header = Header(words[0]);
        let (operands, immediates) = words[1..header.length()].split_at(header.operand_count());
        Self {
            header,
            operands,
            immediates,
        }
    }

    #[inline]
    pub fn operands(
        &self,
    ) -> impl DoubleEndedIterator<Item = Operand> + ExactSizeIterator + Clone + use<'w> {
        self.operands.iter().map(|&word| Operand(word))
    }

    /// The physical register of the operand at `index`.
    #[cfg_attr(feature = "speed", inline)]
    #[cfg_attr(not(feature = "speed"), inline(never))]
    pub fn reg(&self, index: usize) -> Reg {
        Operand(self.operands[index]).reg()
    }

    /// The address of an instruction that has one: it takes the last operands and the last two
    /// immediates.
    #[inline]
    pub fn address(&self) -> Address<Reg> {
        Address::unpack(self.operands, self.immediates)
    }

    /// Whether it has an address that is reached from the stack or frame pointer.
    pub fn addresses_frame(&self) -> bool {
        self.header.has(Header::HAS_ADDRESS) && self.address().anchor.is_in_frame()
    }

    /// The offset of its address, if that has nothing else but a base, which is the last operand.
    #[inline]
    pub fn offset_from_base(&self) -> Option<i32> {
        let &[mode, offset] = self.immediates.last_chunk()?;
        (mode == Address::BASE_ALONE[0]).then_some(offset as i32)
    }

    /// The bytes of stack arguments that the callee of a call or a tail call pops. In such a
    /// convention they are the first immediate.
    #[inline(always)]
    pub fn popped_by_callee(&self) -> u32 {
        match self.immediates.first() {
            Some(&bytes) if self.header.convention().callee_pops() => bytes,
            _ => 0,
        }
    }

    /// What a call with an address goes to.
    pub fn direct_callee(&self) -> Result<Referent> {
        match self.address().anchor {
            Anchor::Symbol(symbol) => Ok(Referent::of(symbol)),
            _ => Err(fault!(Internal, "a call has no callee")),
        }
    }

    /// The register that a call without an address goes through.
    pub fn indirect_callee(&self) -> Result<Reg> {
        let callee = self.operands().find(|operand| operand.is_use());
        callee
            .map(Operand::reg)
            .ok_or(fault!(Internal, "a call has no callee"))
    }
}

/// An instruction that is being put together, before it goes into the function.
pub struct Draft {
    header: Header,
    operands: heapless::Vec<u32, 31>,
    immediates: heapless::Vec<u32, 6>,
    overflowed: bool,
}

impl Draft {
    #[inline]
    pub fn new(header: Header) -> Self {
        Self {
            header,
            operands: heapless::Vec::new(),
            immediates: heapless::Vec::new(),
            overflowed: false,
        }
    }

    #[inline]
    pub fn restart(&mut self, header: Header) {
        self.header = header;
        self.operands.clear();
        self.immediates.clear();
    }

    pub fn is_full(&self) -> bool {
        self.operands.is_full()
    }

    /// Whether it was given more operands or immediates than an instruction holds.
    pub fn has_overflowed(&self) -> bool {
        self.overflowed
    }

    /// Raises the size of the data to `bytes`.
    #[inline]
    pub fn widen(&mut self, bytes: u32) {
        self.header = self.header.with_bytes(bytes.max(self.header.bytes()));
    }

    #[inline]
    pub fn operand(&mut self, operand: Operand) {
        if operand.is_fixed() {
            self.header.0 |= Header::HAS_FIXED;
        }
        self.overflowed |= self.operands.push(operand.0).is_err();
    }

    #[inline]
    pub fn immediate(&mut self, word: u32) {
        self.overflowed |= self.immediates.push(word).is_err();
    }

    #[inline]
    pub fn address(&mut self, address: &Address<VReg>) {
        self.header = self.header.with_address();
        for vreg in [address.base, address.index].into_iter().flatten() {
            self.operand(Operand::new(Role::Use, vreg));
        }
        address
            .pack()
            .into_iter()
            .for_each(|word| self.immediate(word));
    }

    /// The header, operands and immediates, unless there were too many.
    #[inline]
    pub fn parts(&mut self) -> Result<(Header, &mut [u32], &[u32])> {
        ensure!(
            !self.overflowed,
            Internal,
            "an instruction has too many operands"
        );
        let header = self
            .header
            .with_counts(self.operands.len(), self.immediates.len());
        Ok((header, &mut self.operands, &self.immediates))
    }
}
