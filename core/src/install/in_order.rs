//! Installing through a callback, for memory that stores do not write, such as flash.
//!
//! The pieces and the relocations come in the order in which they were added. Here both are sorted
//! by address, so that one sweep can put each unit together just before it is written.

use super::field::Bits;
use super::link::{BEYOND_ADDRESSES, Plan};
use super::{Import, Installed, Installer, Segment};
use crate::arena::Vec;
use crate::error::Result;
use crate::ir::{Error, Phase};
use crate::support::sort_by;
use crate::{ensure, fault};

/// Something that goes to an address: bytes, or the bits of a relocation.
#[derive(Clone, Copy)]
struct Placed<T> {
    address: u64,
    /// Of two at one address, the one that was added later is written last.
    sequence: u32,
    content: T,
}

/// Items that are not yet written in full.
struct Pending<'a, T> {
    items: Vec<'a, Placed<T>>,
    first: usize,
    length_of: fn(&T) -> usize,
    outcome: Result,
}

impl<'a, T: Copy> Pending<'a, T> {
    fn new(installer: &Installer<'a>, length_of: fn(&T) -> usize) -> Self {
        Self {
            items: Vec::new(installer.region),
            first: 0,
            length_of,
            outcome: Ok(()),
        }
    }

    fn add(&mut self, address: u64, content: T) {
        let sequence = self.items.len() as u32;
        let item = Placed {
            address,
            sequence,
            content,
        };
        self.outcome = self.outcome.and_then(|()| self.items.push(item));
    }

    fn sort(&mut self) -> Result {
        sort_by(&mut self.items, |one, other| {
            (one.address, one.sequence) < (other.address, other.sequence)
        });
        self.outcome
    }

    /// Gives `write` each item that overlaps `unit`, which lies at `start`: the item, how many of
    /// its bytes came before the unit, and the unit from the item on.
    fn apply(&mut self, start: u64, unit: &mut [u8], write: fn(T, usize, &mut [u8])) {
        let end = start + unit.len() as u64;
        let is_done =
            |item: &&Placed<T>| item.address + (self.length_of)(&item.content) as u64 <= start;
        self.first += self.items[self.first..].iter().take_while(is_done).count();
        for item in self.items[self.first..]
            .iter()
            .take_while(|item| item.address < end)
        {
            let written = start.saturating_sub(item.address) as usize;
            let offset = item.address.saturating_sub(start) as usize;
            write(item.content, written, &mut unit[offset..]);
        }
    }
}

impl<'a> Installer<'a> {
    /// Like [`install`](Self::install), for the `size` bytes at `address` of a memory that is not
    /// written by stores, such as flash.
    ///
    /// `write` gets an address and the bytes for it, which are always the whole of `unit`. The
    /// length of that buffer is a power of two. Each address is a multiple of it and follows the
    /// last, so nothing is written twice. Zeros pad the last unit, and count in
    /// [`Installed::size`].
    ///
    /// `write` is not called before every relocation is known to fit. If it returns false, nothing
    /// more is written, and the error's kind is [`WriteFailed`](crate::ErrorKind::WriteFailed).
    pub fn install_in_order(
        mut self,
        address: u64,
        size: usize,
        unit: &mut [u8],
        mut resolve: impl FnMut(Import) -> Option<u64>,
        mut write: impl FnMut(u64, &[u8]) -> bool,
    ) -> Result<Installed<'a>, Error> {
        let (plan, end) = self
            .link_in_order(address, size, unit, &mut resolve, &mut write)
            .map_err(|fault| fault.during(Phase::Install))?;
        Ok(self.into_installed(plan, end - address))
    }

    /// Returns the plan, and the end of the last unit.
    fn link_in_order(
        &mut self,
        address: u64,
        size: usize,
        unit: &mut [u8],
        resolve: &mut dyn FnMut(Import) -> Option<u64>,
        write: &mut dyn FnMut(u64, &[u8]) -> bool,
    ) -> Result<(Plan, u64)> {
        let unit_bytes = u32::try_from(unit.len())
            .ok()
            .filter(|bytes| bytes.is_power_of_two());
        let unit_bytes =
            unit_bytes.ok_or(fault!(Invalid, "a unit's size is not a power of two"))?;
        let code = Segment::Code as usize;
        self.alignments[code] = self.alignments[code].max(unit_bytes);
        // Only whole units can be written, so the memory ends with its last one.
        let overhang = address.wrapping_add(size as u64) & u64::from(unit_bytes - 1);
        let plan = self.bind(address, size.saturating_sub(overhang as usize), resolve)?;
        let padding = plan.end().wrapping_neg() & u64::from(unit_bytes - 1);
        let end = plan.end().checked_add(padding).ok_or(BEYOND_ADDRESSES)?;

        let mut pieces = Pending::<&[u8]>::new(self, |bytes| bytes.len());
        self.for_each_piece(&plan, &mut |place, bytes| pieces.add(place, bytes));
        pieces.sort()?;
        let mut patches = Pending::<Bits>::new(self, |bits| bits.bytes());
        self.for_each_patch(&plan, &mut |place, bits| patches.add(place, bits))?;
        patches.sort()?;

        let instructions = &plan.segments[code];
        let mut start = instructions.start;
        while start < end {
            let in_code = instructions
                .end
                .saturating_sub(start)
                .min(unit_bytes.into());
            unit.fill(0);
            unit[..in_code as usize].fill(self.target.filler());
            pieces.apply(start, unit, |bytes, written, place| {
                place
                    .iter_mut()
                    .zip(bytes.iter().skip(written))
                    .for_each(|(to, from)| *to = *from);
            });
            patches.apply(start, unit, Bits::write_from);
            ensure!(
                write(start, unit),
                WriteFailed,
                "the memory to install in refused a write"
            );
            start += u64::from(unit_bytes);
        }
        Ok((plan, end))
    }
}
