//! The locals that a body declares.
//!
//! Engines limit their number, so past some count a value that asks for a local gets a place in the
//! frame instead.

use dagling_core::arena::{List, Region};
use dagling_core::ensure;
use dagling_core::error::Result;
use dagling_core::mir::RegClass;

use super::spills::CELLS;

/// Engines refuse a function with more, its parameters included.
const MOST_LOCALS: usize = 50_000;
/// From here on values are spilled. That leaves room for the emitter's own locals even in wasmi,
/// which takes 30,000.
const SPILLED_FROM: usize = 29_000;

/// Where a value is kept between its definition and its uses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Home {
    Local(u32),
    /// In the frame, at this offset among the spilled values.
    Spilled(u32),
}

/// An optional [`Home`] in four bytes.
#[derive(Clone, Copy)]
pub struct PackedHome(u32);

impl PackedHome {
    pub const NONE: Self = Self(u32::MAX);
    const SPILLED: u32 = 1 << 31;

    pub fn new(home: Home) -> Self {
        match home {
            Home::Local(index) => Self(index),
            Home::Spilled(offset) => Self(Self::SPILLED | offset),
        }
    }

    #[inline]
    pub fn get(self) -> Option<Home> {
        match self.0 {
            index @ ..Self::SPILLED => Some(Home::Local(index)),
            u32::MAX => None,
            marked => Some(Home::Spilled(marked - Self::SPILLED)),
        }
    }
}

pub struct Locals<'s> {
    /// The parameters first.
    pub classes: List<'s, RegClass>,
    pub param_count: u32,
    pub spilled_bytes: u32,
}

impl<'s> Locals<'s> {
    /// Only the parameters, so far.
    pub fn new(params: impl Iterator<Item = RegClass>, region: Region<'s>) -> Result<Self> {
        let mut classes = List::new(region);
        for class in params {
            classes.push(class)?;
        }
        Ok(Self {
            param_count: classes.len() as u32,
            classes,
            spilled_bytes: 0,
        })
    }

    /// A new local.
    pub fn reserve(&mut self, class: RegClass) -> Result<u32> {
        ensure!(
            self.classes.len() < MOST_LOCALS,
            Limit,
            "the function passes the limit of 50,000 locals"
        );
        self.classes.push(class)
    }

    /// A new local, or a place in the frame if there are too many.
    pub fn add_home(&mut self, class: RegClass) -> Result<Home> {
        let is_full = self.classes.len() >= SPILLED_FROM;
        let Some(cell) = CELLS.get(usize::from(class.0)).filter(|_| is_full) else {
            return self.reserve(class).map(Home::Local);
        };
        let offset = self.spilled_bytes.next_multiple_of(cell.bytes);
        self.spilled_bytes = offset + cell.bytes;
        Ok(Home::Spilled(offset))
    }

    /// The locals after the parameters, as runs of one class.
    pub fn runs(&self) -> impl Iterator<Item = (u32, RegClass)> + Clone {
        let indices = self.param_count as usize..self.classes.len();
        let mut classes = indices.map(|index| self.classes[index]).peekable();
        core::iter::from_fn(move || {
            let class = classes.next()?;
            let others = core::iter::from_fn(|| classes.next_if_eq(&class)).count();
            Some((1 + others as u32, class))
        })
    }
}
