//! What the tier knows of each value: until when it lives, and where.
//!
//! There is one [`Life`] for each value of the IR, which is most of the tier's memory. So its five
//! fields are packed in eight bytes.

use core::ops::{Index, IndexMut};

use crate::arena::{Region, Vec};
use crate::error::Result;
use crate::ir::Value;
use crate::mir::{Header, Operand, Reg, RegClass, VReg};
use crate::{ensure, limits};

/// Where a value is whenever control passes from one trace to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// Nowhere, since it is *local*: it lives within one trace. It is in any register, or in a slot
    /// once it has been evicted.
    None,
    /// In its register, for all its life.
    Register,
    /// In its slot. Within a trace, a register may have a copy.
    Memory,
    /// Nowhere, since it is a constant that is made again wherever it is wanted. Its slot tells the
    /// machine how.
    Constant,
}

#[derive(Clone, Copy)]
pub struct Life {
    /// The end, above eight bits for the register.
    end_and_register: u32,
    /// From the lowest bits up: the class, the home and the slot.
    place: u32,
}

impl Life {
    /// Positions lie between zero and this one.
    pub const LAST_POSITION: u32 = u32::MAX >> Self::END_SHIFT;
    /// Every slot is below this one.
    pub const NO_SLOT: u32 = u32::MAX >> Self::SLOT_SHIFT;
    /// The life of a value that nothing reads, and that no instruction has been found to make.
    pub const UNUSED: Self = Self::new(0, RegClass(0), Home::Constant);

    const END_SHIFT: u32 = 8;
    const NO_REGISTER: u8 = u8::MAX;
    const CLASS: u32 = 15;
    const HOME_SHIFT: u32 = 4;
    const SLOT_SHIFT: u32 = 6;

    #[inline]
    pub const fn new(end: u32, class: RegClass, home: Home) -> Self {
        Self {
            end_and_register: end << Self::END_SHIFT | Self::NO_REGISTER as u32,
            place: Self::NO_SLOT << Self::SLOT_SHIFT
                | (home as u32) << Self::HOME_SHIFT
                | class.0 as u32,
        }
    }

    /// The last position at which the value may be read; zero if there is none.
    #[inline]
    pub const fn end(self) -> u32 {
        self.end_and_register >> Self::END_SHIFT
    }

    #[inline]
    pub const fn is_used(self) -> bool {
        self.end() != 0
    }

    #[inline]
    pub const fn class(self) -> RegClass {
        RegClass((self.place & Self::CLASS) as u8)
    }

    #[inline]
    pub const fn home(self) -> Home {
        match self.place >> Self::HOME_SHIFT & 3 {
            0 => Home::None,
            1 => Home::Register,
            2 => Home::Memory,
            _ => Home::Constant,
        }
    }

    /// Whether its home is this one. Unlike a `match` on that, it never becomes a jump.
    #[inline]
    pub const fn is_at(self, home: Home) -> bool {
        self.place >> Self::HOME_SHIFT & 3 == home as u32
    }

    /// The register that suits the value best: its home, the one where it was last, or the one
    /// where it will be wanted.
    #[inline]
    pub const fn register(self) -> Option<Reg> {
        match self.end_and_register as u8 {
            Self::NO_REGISTER => None,
            number => Some(Reg(number)),
        }
    }

    /// The slot that suits the value best, in the machine's own units.
    #[inline]
    pub const fn slot(self) -> Option<u32> {
        match self.place >> Self::SLOT_SHIFT {
            Self::NO_SLOT => None,
            slot => Some(slot),
        }
    }

    /// [`register`](Self::register), or any one if there is none.
    #[inline]
    pub const fn register_or_any(self) -> Reg {
        Reg(self.end_and_register as u8)
    }

    #[inline]
    pub const fn extend_to(&mut self, position: u32) {
        let later = position << Self::END_SHIFT | self.end_and_register as u8 as u32;
        self.end_and_register = if later > self.end_and_register {
            later
        } else {
            self.end_and_register
        };
    }

    #[inline]
    pub const fn set_register(&mut self, reg: Reg) {
        self.end_and_register = self.end() << Self::END_SHIFT | reg.0 as u32;
    }

    #[inline]
    pub const fn set_class(&mut self, class: RegClass) {
        self.place = self.place & !Self::CLASS | class.0 as u32;
    }

    #[inline]
    pub const fn set_home(&mut self, home: Home) {
        self.place = self.place & !(3 << Self::HOME_SHIFT) | (home as u32) << Self::HOME_SHIFT;
    }

    #[inline]
    pub const fn set_slot(&mut self, slot: Option<u32>) {
        let slot = if let Some(slot) = slot {
            slot
        } else {
            Self::NO_SLOT
        };
        self.place = self.place & !(u32::MAX << Self::SLOT_SHIFT) | slot << Self::SLOT_SHIFT;
    }
}

/// An instruction with no operand but its result: the header, and the immediates.
type Deferred = (Header, [u32; DEFERRED_IMMEDIATES]);
const DEFERRED_IMMEDIATES: usize = 4;

/// The lives of all virtual registers. The first are the values of the IR, under their own numbers.
/// The rest are *temporaries*, which last for one instruction of the IR.
pub struct Lives<'s> {
    values: &'s mut [Life],
    temporaries: Vec<'s, Life>,
    /// The instructions that make the temporaries that are constants. The slot of each such one is its position here.
    deferred: Vec<'s, Deferred>,
    /// Stands for any temporary that there was no room for.
    lost: Life,
}

impl<'s> Lives<'s> {
    pub fn new(values: usize, region: Region<'s>) -> Result<Self> {
        Ok(Self {
            values: region.filled(values, Life::UNUSED)?,
            temporaries: Vec::new(region),
            deferred: Vec::new(region),
            lost: Life::UNUSED,
        })
    }

    #[inline]
    pub fn first_temporary(&self) -> VReg {
        VReg(self.values.len() as u32)
    }

    #[inline]
    pub fn is_temporary(&self, vreg: VReg) -> bool {
        vreg.index() >= self.values.len()
    }

    #[inline]
    pub fn next_temporary(&self) -> VReg {
        VReg((self.values.len() + self.temporaries.len()) as u32)
    }

    /// Returns the number of the new temporary.
    #[inline]
    pub fn add_temporary(&mut self, life: Life) -> Result<u32> {
        let number = self.next_temporary().0;
        ensure!(
            number < limits::VALUES,
            Limit,
            "the function passes the limit of 2,097,150 registers"
        );
        self.temporaries.push(life).map(|()| number)
    }

    #[inline]
    pub fn has_temporaries(&self) -> bool {
        !self.temporaries.is_empty()
    }

    #[inline]
    pub fn forget_temporaries(&mut self) {
        self.temporaries.clear();
        self.deferred.clear();
    }

    /// Whether a rematerializable instruction with these `operands` can wait until its result is read.
    #[inline]
    pub fn is_deferrable(&self, operands: &[u32]) -> bool {
        matches!(*operands, [result] if self.is_temporary(Operand(result).vreg()) && self[Operand(result).vreg()].is_at(Home::None))
    }

    /// Makes a constant of the result of an instruction that [is deferrable](Self::is_deferrable).
    #[inline]
    pub fn defer(&mut self, header: Header, operands: &[u32], immediates: &[u32]) -> Result {
        ensure!(
            immediates.len() <= DEFERRED_IMMEDIATES,
            Internal,
            "a constant is too long"
        );
        let position = self.deferred.len() as u32;
        let words = core::array::from_fn(|index| immediates.get(index).copied().unwrap_or(0));
        self.deferred.push((header, words))?;
        let life = &mut self[Operand(operands[0]).vreg()];
        life.set_home(Home::Constant);
        life.set_slot(Some(position));
        Ok(())
    }

    /// The instruction that makes the constant whose life is `life`.
    #[inline]
    pub fn rematerialization(&self, life: Life) -> Deferred {
        let deferred = life
            .slot()
            .and_then(|slot| self.deferred.get(slot as usize));
        deferred
            .copied()
            .unwrap_or((Header::ENTRY, [0; DEFERRED_IMMEDIATES]))
    }

    /// The life of `value`, unless it is spelled out in its handle.
    #[inline]
    pub fn of(&mut self, value: Value) -> Option<&mut Life> {
        self.values.get_mut(value.index())
    }

    /// Whether `value` is no constant, and is kept somewhere up to `position`.
    #[inline]
    pub fn is_in_place(&self, value: Value, position: u32) -> bool {
        let life = self.values.get(value.index());
        life.is_some_and(|life| (life.end() >= position) & !life.is_at(Home::Constant))
    }

    /// The last position at which `value` may be read, or zero.
    #[cfg_attr(feature = "speed", inline)]
    #[cfg_attr(not(feature = "speed"), inline(never))]
    pub fn end_of(&self, value: Value) -> u32 {
        self.values.get(value.index()).map_or(0, |life| life.end())
    }
}

impl Index<VReg> for Lives<'_> {
    type Output = Life;

    #[cfg_attr(feature = "speed", inline(always))]
    fn index(&self, vreg: VReg) -> &Life {
        match self.values.get(vreg.index()) {
            Some(life) => life,
            None => self
                .temporaries
                .get(vreg.index() - self.values.len())
                .unwrap_or(&self.lost),
        }
    }
}

impl IndexMut<VReg> for Lives<'_> {
    #[cfg_attr(feature = "speed", inline(always))]
    fn index_mut(&mut self, vreg: VReg) -> &mut Life {
        let count = self.values.len();
        match self.values.get_mut(vreg.index()) {
            Some(life) => life,
            None => self
                .temporaries
                .get_mut(vreg.index() - count)
                .unwrap_or(&mut self.lost),
        }
    }
}
