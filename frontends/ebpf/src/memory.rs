//! What a program can touch, and the addresses by which it knows that.
//!
//! A program never sees an address of the host. Its own have 64 bits on every host, and their top
//! byte is an index into a [`Table`] of regions. An access subtracts the region's start, and
//! compares the difference with a limit that already allows for the access's size. So no sum can
//! wrap into a region.

use core::cell::Cell;
use core::marker::PhantomData;
use core::mem::MaybeUninit;

use crate::error::FaultKind;
use crate::instruction::Size;

/// The most regions of one run, apart from the input and the stack, with those that helpers grant.
pub const MOST_REGIONS: usize = 30;

/// Bytes of the host that a program may touch. Only the first 4 GiB less one byte count.
#[derive(Clone, Copy, Debug)]
pub struct Region<'m> {
    start: *mut u8,
    len: u32,
    is_writable: bool,
    bytes: PhantomData<&'m [Cell<u8>]>,
}

impl<'m> Region<'m> {
    /// No bytes.
    pub const EMPTY: Self = Self::read_only(&[]);

    /// Bytes that the program may read.
    pub const fn read_only(bytes: &'m [u8]) -> Self {
        // SAFETY: they are borrowed for `'m`, and are never written.
        unsafe { Self::from_raw_parts(bytes.as_ptr().cast_mut(), bytes.len(), false) }
    }

    /// Bytes that the program may read and write.
    #[inline]
    pub fn writable(bytes: &'m mut [u8]) -> Self {
        Self::shared(Cell::from_mut(bytes).as_slice_of_cells())
    }

    /// Bytes that both the program and its helpers may read and write.
    pub const fn shared(bytes: &'m [Cell<u8>]) -> Self {
        // SAFETY: they are borrowed for `'m`, and cells allow writes but no other thread.
        unsafe { Self::from_raw_parts(bytes.as_ptr().cast_mut().cast(), bytes.len(), true) }
    }

    /// The `len` bytes at `start`, which compiled programs on other threads may share.
    ///
    /// # Safety
    /// For `'m` they must be initialized, and valid to read and, if `is_writable`, to write, at any
    /// alignment. The interpreter and [`Memory`] use plain accesses, so no other thread may race
    /// with those.
    pub const unsafe fn from_raw_parts(start: *mut u8, len: usize, is_writable: bool) -> Self {
        Self {
            start,
            len: if len > u32::MAX as usize {
                u32::MAX
            } else {
                len as u32
            },
            is_writable,
            bytes: PhantomData,
        }
    }

    /// The address by which programs know the region at `position` among
    /// [`Environment::regions`](crate::Environment::regions).
    pub const fn address(position: u8) -> u64 {
        RegionId((RegionId::FIRST_GRANTED as u8).saturating_add(position)).start()
    }

    pub(crate) fn start(&self) -> *mut u8 {
        self.start
    }

    pub(crate) fn len(&self) -> u32 {
        self.len
    }
}

/// An index into a [`Table`].
#[derive(Clone, Copy)]
pub struct RegionId(pub u8);

impl RegionId {
    pub const INPUT: Self = Self(0);
    pub const STACK: Self = Self(1);
    const FIRST_GRANTED: usize = 2;
    /// Where an address has its index.
    pub const SHIFT: u32 = 56;

    /// The address of the region's first byte.
    pub const fn start(self) -> u64 {
        // It keeps null out of the input, whose addresses still fit in an immediate.
        const GUARD: u64 = 1 << 24;
        // No round number lies between two regions, so a wild index does not hit another.
        const SCATTER: u64 = 0x9E37 << 32;
        self.0 as u64 * (1 << Self::SHIFT | SCATTER) + GUARD
    }
}

/// What an access does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Right {
    Read,
    Write,
}

impl Right {
    pub fn fault(self) -> FaultKind {
        match self {
            Self::Read => FaultKind::BadRead,
            Self::Write => FaultKind::BadWrite,
        }
    }
}

/// A region as generated code reads it. Its layout is the same on every host.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub struct Entry {
    pub start: u64,
    /// The host's address of the first byte.
    pub host: u64,
    /// For each [`Right`] and [`Size`], the first offset at which such an access does not fit.
    pub limits: [[u32; 4]; 2],
}

impl Entry {
    /// The limit for an access of `size` in `len` bytes.
    #[inline]
    pub fn limit(len: u32, size: Size) -> u32 {
        len.saturating_sub(size.bytes() - 1)
    }

    #[inline]
    fn new(id: RegionId, region: Region<'_>) -> Self {
        let limits = Size::ALL.map(|size| Self::limit(region.len, size));
        Self {
            start: id.start(),
            host: region.start.expose_provenance() as u64,
            limits: [limits, if region.is_writable { limits } else { [0; 4] }],
        }
    }
}

/// The regions of one run, which keeps their bytes borrowed.
#[repr(C)]
pub struct Table {
    /// How many entries are filled in. The input's and the stack's always are.
    pub count: u64,
    pub entries: [MaybeUninit<Entry>; RegionId::FIRST_GRANTED + MOST_REGIONS],
}

impl Table {
    /// Makes a table in `place`. It is too large to move on every run.
    #[inline]
    pub fn fill<'t>(
        place: &'t mut MaybeUninit<Self>,
        input: Region<'_>,
        stack: Region<'_>,
        regions: &[Region<'_>],
    ) -> Result<&'t mut Self, FaultKind> {
        // SAFETY: the count is the only field that must be initialized.
        let table = unsafe {
            (&raw mut (*place.as_mut_ptr()).count).write(0);
            place.assume_init_mut()
        };
        table.push(input)?;
        table.push(stack)?;
        for &region in regions {
            table.push(region)?;
        }
        Ok(table)
    }

    #[inline]
    fn push(&mut self, region: Region<'_>) -> Result<u64, FaultKind> {
        let place = self.entries.get_mut(self.count as usize);
        let entry = Entry::new(RegionId(self.count as u8), region);
        place.ok_or(FaultKind::TooManyRegions)?.write(entry);
        self.count += 1;
        Ok(entry.start)
    }

    fn filled(&self) -> &[Entry] {
        let entries = self.entries.get(..self.count as usize).unwrap_or_default();
        // SAFETY: `push` has written these.
        unsafe { entries.assume_init_ref() }
    }

    /// The host's address of the `len` bytes at `address`, if one region has them with `right`.
    pub fn locate(&self, address: u64, len: usize, right: Right) -> Result<*mut u8, FaultKind> {
        let entry = self.filled().get((address >> RegionId::SHIFT) as usize);
        let host = entry.and_then(|entry| {
            let offset = address.checked_sub(entry.start)?;
            let room = u64::from(entry.limits[right as usize][Size::Byte as usize]);
            (len as u64 <= room.checked_sub(offset)?).then(|| entry.host + offset)
        });
        let host = host.ok_or(right.fault())?;
        Ok(core::ptr::with_exposed_provenance_mut(host as usize))
    }
}

/// A helper's view of the program's memory. A helper's arguments are whatever the program chose, so
/// it follows them only through this.
pub struct Memory<'c, 'm> {
    table: &'c mut Table,
    /// Invariant, so that nothing that ends before the run can be granted.
    granted: PhantomData<Cell<&'m ()>>,
}

impl<'c, 'm> Memory<'c, 'm> {
    /// # Safety
    /// The regions of `table` are valid for `'c`, and it is not used after `'m`.
    pub(crate) unsafe fn new(table: &'c mut Table) -> Self {
        let granted = PhantomData;
        Self { table, granted }
    }

    /// Fills `bytes` from `address`.
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), FaultKind> {
        let from = self.table.locate(address, bytes.len(), Right::Read)?;
        // SAFETY: a region has that many bytes there.
        unsafe { from.copy_to(bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    /// Stores `bytes` at `address`.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), FaultKind> {
        let to = self.table.locate(address, bytes.len(), Right::Write)?;
        // SAFETY: a writable region has that many bytes there.
        unsafe { to.copy_from(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    /// Fills `cells` from `address`. The two may overlap.
    pub fn read_cells(&self, address: u64, cells: &[Cell<u8>]) -> Result<(), FaultKind> {
        let from = self.table.locate(address, cells.len(), Right::Read)?;
        // SAFETY: a region has that many bytes there, and cells can be written while shared.
        unsafe { from.copy_to(cells.as_ptr().cast_mut().cast(), cells.len()) };
        Ok(())
    }

    /// Lets the program touch `region` until the run ends, and returns its address. To grant a
    /// region again takes no more room.
    pub fn grant(&mut self, region: Region<'m>) -> Result<u64, FaultKind> {
        let is_same = |&(id, entry): &(u8, &Entry)| *entry == Entry::new(RegionId(id), region);
        match (0..=u8::MAX).zip(self.table.filled()).find(is_same) {
            Some((_, entry)) => Ok(entry.start),
            None => self.table.push(region),
        }
    }
}

/// Takes `len` zeroed bytes from the front of `storage`, at an address that suits atomics.
pub fn take_aligned<'m>(storage: &mut &'m mut [u8], len: usize) -> Option<&'m mut [u8]> {
    storage.split_off_mut(..storage.as_ptr().addr().wrapping_neg() % ALIGNMENT)?;
    let bytes = storage.split_off_mut(..len)?;
    bytes.fill(0);
    Some(bytes)
}

/// That of the widest access.
pub const ALIGNMENT: usize = 8;
