//! Lays out what an installer has gathered, gives it addresses, and writes it.

use core::alloc::Layout;
use core::fmt;
use core::ops::Range;

use super::field::Bits;
use super::{
    Definition, Entry, Field, Import, Installer, Name, Patch, Route, Segment, Stub, align_up,
};
use crate::arena::Map;
use crate::error::{Cause, ErrorKind, Fault, Result};
use crate::ir::{Error, Phase, Symbol};
use crate::support::{low_mask, sign_extend};
use crate::{ensure, fault};

/// Enough for the instructions of any target.
const STUB_ALIGNMENT: u32 = 4;

pub(super) const BEYOND_ADDRESSES: Fault = fault!(
    OutOfRange,
    "the memory to install in is beyond the target's addresses"
);

/// Where everything lies.
pub(super) struct Plan {
    pub segments: [Range<u64>; 3],
    /// Where what follows each segment's definitions starts: the stubs, and the table.
    tails: [u64; 3],
    alignment: u32,
    stub: Option<Stub>,
    address_bits: u32,
    code_bit: u64,
}

impl Plan {
    pub fn end(&self) -> u64 {
        self.segments[Segment::Variables as usize].end
    }

    fn table(&self) -> u64 {
        self.tails[Segment::Constants as usize]
    }

    /// Where the bytes of `definition` start.
    fn start_of(&self, definition: &Definition<'_>) -> u64 {
        self.segments[definition.segment as usize]
            .start
            .wrapping_add(definition.offset)
    }

    /// What a pointer to `definition` holds.
    fn address_of(&self, definition: &Definition<'_>) -> u64 {
        let is_function = definition.frame_size.is_some();
        self.start_of(definition) | if is_function { self.code_bit } else { 0 }
    }

    /// The stub of `entry`, if it has one.
    fn stub_for(&self, entry: &Entry<'_>) -> Option<(u64, &Stub)> {
        let stub = self.stub.as_ref().filter(|_| entry.is_called_import())?;
        let offset = u64::from(entry.stub) * stub.bytes.len() as u64;
        Some((self.tails[Segment::Code as usize] + offset, stub))
    }

    fn slot_of(&self, entry: &Entry<'_>) -> u64 {
        self.table() + u64::from(entry.slot) * u64::from(self.address_bits / 8)
    }

    /// The bits of `field`, which lies at `place` and refers to `entry`.
    fn fill(&self, field: &Field, place: u64, entry: &Entry<'_>, addend: i64) -> Result<Bits> {
        let toward = |address: u64| {
            field.fill(
                address.wrapping_add_signed(addend),
                place,
                self.table(),
                self.address_bits,
            )
        };
        if matches!(field.route, Route::Slot | Route::ThreadSlot) {
            return toward(self.slot_of(entry));
        }
        let direct = toward(entry.address);
        // Only a jump through a register can change to the other instruction set.
        let needs_stub = !entry.address & self.code_bit != 0
            || matches!(direct, Err(Fault(Cause(ErrorKind::OutOfRange, _))));
        match self.stub_for(entry) {
            Some((stub, _)) if field.route == Route::Call && needs_stub => toward(stub),
            _ => direct,
        }
    }
}

impl Entry<'_> {
    /// The size must not depend on addresses, so each of these has a stub and a slot, whether it
    /// needs them or not.
    fn is_called_import(&self) -> bool {
        self.is_called && self.definition.is_none()
    }

    fn has_slot(&self) -> bool {
        self.is_in_table || self.is_called_import()
    }
}

impl<'a> Installer<'a> {
    /// The memory that [`install`](Self::install) needs for what has been added.
    pub fn layout(&self) -> Result<Layout, Error> {
        let layout = self.plan(0).and_then(|plan| {
            let size = usize::try_from(plan.end()).ok();
            let layout =
                size.and_then(|size| Layout::from_size_align(size, plan.alignment as usize).ok());
            layout.ok_or(fault!(
                Limit,
                "the code and the data pass the limit of the host's memory"
            ))
        });
        layout.map_err(|fault| fault.during(Phase::Install))
    }

    /// Writes everything to `memory`, which the processor that runs it sees at `address`. It starts
    /// at the first address there that has the alignment of the [`layout`](Self::layout).
    ///
    /// `resolve` is asked once about each [`Import`]. Only a [weak](Symbol::weak) symbol may have
    /// no answer.
    ///
    /// After an error, no byte of `memory` has changed.
    pub fn install(
        mut self,
        memory: &mut [u8],
        address: u64,
        mut resolve: impl FnMut(Import) -> Option<u64>,
    ) -> Result<Installed<'a>, Error> {
        let plan = self
            .link(memory, address, &mut resolve)
            .map_err(|fault| fault.during(Phase::Install))?;
        let size = plan.end() - address;
        Ok(self.into_installed(plan, size))
    }

    #[inline]
    pub(super) fn into_installed(self, plan: Plan, size: u64) -> Installed<'a> {
        Installed {
            entries: self.entries,
            #[cfg(feature = "traps")]
            traps: self.traps,
            size: size as usize,
            segments: plan.segments,
        }
    }

    fn each_entry(&self) -> impl Iterator<Item = &Entry<'a>> {
        self.entries
            .positions()
            .map(|position| &self.entries[position])
    }

    /// Where everything lies if it begins at `start`, which has the alignment of the whole.
    fn plan(&self, start: u64) -> Result<Plan> {
        self.failure.map_or(Ok(()), Err)?;
        let stub = self.target.stub();
        let stub_bytes = stub.map_or(0, |stub| stub.bytes.len() as u32);
        let slot_bytes = self.pointer_bytes()?;
        let mut plan = Plan {
            segments: [const { 0..0 }; 3],
            tails: [0; 3],
            alignment: 1,
            stub,
            address_bits: 8 * slot_bytes,
            code_bit: self.target.code_bit().into(),
        };
        let mut counts = [0u32; 3];
        for entry in self.each_entry() {
            counts[Segment::Code as usize] += u32::from(entry.is_called_import() && stub.is_some());
            counts[Segment::Constants as usize] += u32::from(entry.has_slot());
        }
        // The size and the alignment of what each tail is made of.
        let items = [
            (stub_bytes, STUB_ALIGNMENT),
            (slot_bytes, slot_bytes),
            (0, 1),
        ];
        let mut end = start;
        for (index, &(item_bytes, item_alignment)) in items.iter().enumerate() {
            let tail_alignment = if counts[index] == 0 {
                1
            } else {
                item_alignment
            };
            let alignment = self.alignments[index].max(tail_alignment);
            let start = align_up(end, alignment);
            plan.tails[index] = align_up(start + self.sizes[index], tail_alignment);
            end = plan.tails[index] + u64::from(counts[index]) * u64::from(item_bytes);
            plan.segments[index] = start..end;
            plan.alignment = plan.alignment.max(alignment);
        }
        Ok(plan)
    }

    /// Places everything within the `size` bytes at `address`, and gives each entry its address.
    pub(super) fn bind(
        &mut self,
        address: u64,
        size: usize,
        resolve: &mut dyn FnMut(Import) -> Option<u64>,
    ) -> Result<Plan> {
        let plan = self.plan(0)?;
        let skipped = address.wrapping_neg() & u64::from(plan.alignment - 1);
        ensure!(
            skipped + plan.end() <= size as u64,
            OutputFull,
            "the memory to install in is full"
        );
        address
            .checked_add(skipped + plan.end())
            .filter(|&end| end <= low_mask(plan.address_bits))
            .ok_or(BEYOND_ADDRESSES)?;
        let plan = self.plan(address + skipped)?;
        self.give_addresses(&plan, resolve)?;
        Ok(plan)
    }

    fn link(
        &mut self,
        memory: &mut [u8],
        address: u64,
        resolve: &mut dyn FnMut(Import) -> Option<u64>,
    ) -> Result<Plan> {
        let plan = self.bind(address, memory.len(), resolve)?;
        self.for_each_patch(&plan, &mut |_, _| {})?;

        let offset = |place: u64| (place - address) as usize;
        let code = &plan.segments[Segment::Code as usize];
        memory[offset(code.start)..offset(code.end)].fill(self.target.filler());
        if !self.is_zeroed {
            memory[offset(code.end)..offset(plan.end())].fill(0);
        }
        self.for_each_piece(&plan, &mut |place, bytes| {
            memory[offset(place)..][..bytes.len()].copy_from_slice(bytes)
        });
        self.for_each_patch(&plan, &mut |place, bits| {
            bits.write_from(0, &mut memory[offset(place)..])
        })?;
        Ok(plan)
    }

    fn give_addresses(
        &mut self,
        plan: &Plan,
        resolve: &mut dyn FnMut(Import) -> Option<u64>,
    ) -> Result {
        let mut stubs = 0;
        let mut slots = 0;
        for position in self.entries.positions() {
            let entry = &mut self.entries[position];
            entry.stub = stubs;
            entry.slot = slots;
            stubs += u32::from(entry.is_called_import());
            slots += u32::from(entry.has_slot());
            entry.address = match (&entry.definition, entry.name) {
                (Some(definition), _) => plan.address_of(definition),
                (None, Name::Import(Import::Runtime(Name::TABLE))) => plan.table(),
                (None, Name::Import(import)) => {
                    let found = resolve(import).or(entry.is_optional.then_some(0));
                    checked_answer(import, found, plan.address_bits)?
                }
                (None, Name::Constants(_)) => {
                    return Err(fault!(Invalid, "code refers to constants that it lacks"));
                }
            };
        }
        Ok(())
    }

    /// Gives `visit` the address and the bytes of each definition and each stub.
    pub(super) fn for_each_piece(&self, plan: &Plan, visit: &mut dyn FnMut(u64, &'a [u8])) {
        for entry in self.each_entry() {
            if let Some(definition) = &entry.definition
                && !definition.bytes.is_empty()
            {
                visit(plan.start_of(definition), definition.bytes);
            }
            if let Some((place, stub)) = plan.stub_for(entry) {
                visit(place, stub.bytes);
            }
        }
    }

    /// Gives `visit` the address and the bits of each slot and each relocation, with those of the
    /// stubs.
    pub(super) fn for_each_patch(&self, plan: &Plan, visit: &mut dyn FnMut(u64, Bits)) -> Result {
        for patch in self.patches.iter() {
            if let Some(holder) = &self.entries[patch.holder].definition {
                self.visit_patch(plan, plan.start_of(holder), holder.bytes, &patch, visit)?;
            }
        }
        for referent in self.entries.positions() {
            let entry = &self.entries[referent];
            if entry.has_slot() {
                visit(
                    plan.slot_of(entry),
                    Bits::address(entry.address, plan.address_bits),
                );
            }
            let Some((start, stub)) = plan.stub_for(entry) else {
                continue;
            };
            for &(offset, kind, addend) in stub.relocations {
                let patch = Patch {
                    holder: referent,
                    offset,
                    kind,
                    referent,
                    addend,
                };
                self.visit_patch(plan, start, stub.bytes, &patch, visit)?;
            }
        }
        Ok(())
    }

    /// Gives `visit` the address and the bits of `patch`, whose holder has `bytes` and lies at `start`.
    fn visit_patch(
        &self,
        plan: &Plan,
        start: u64,
        bytes: &[u8],
        patch: &Patch,
        visit: &mut dyn FnMut(u64, Bits),
    ) -> Result {
        let place = start + u64::from(patch.offset);
        let field = self.field_in(bytes, patch.offset, patch.kind)?;
        let referent = &self.entries[patch.referent];
        visit(place, plan.fill(&field, place, referent, patch.addend)?);
        Ok(())
    }
}

/// What the caller `found` for `import`, if the target can hold it.
fn checked_answer(import: Import, found: Option<u64>, address_bits: u32) -> Result<u64> {
    let (missing, is_offset) = match import {
        Import::Symbol(_) => (fault!(Unresolved, "a symbol has no address"), false),
        Import::Runtime(_) => (
            fault!(Unresolved, "a runtime routine has no address"),
            false,
        ),
        Import::ThreadLocal(_) => (
            fault!(Unresolved, "a thread-local variable has no offset"),
            true,
        ),
    };
    let answer = found.ok_or(missing)?;
    let held = if is_offset {
        sign_extend(answer, address_bits) as u64
    } else {
        answer & low_mask(address_bits)
    };
    ensure!(
        held == answer,
        OutOfRange,
        "an import is beyond the target's addresses"
    );
    Ok(answer)
}

/// Where an [`Installer`] put everything. Addresses are those at which the code runs.
///
/// The code does not depend on this, or on the arena.
pub struct Installed<'a> {
    entries: Map<'a, Entry<'a>>,
    #[cfg(feature = "traps")]
    pub(super) traps: super::traps::TrapTables<'a>,
    segments: [Range<u64>; 3],
    size: usize,
}

impl Installed<'_> {
    /// The address of a function or of data that was defined. That of a Thumb function has its lowest
    /// bit set, as a pointer to it must.
    pub fn address_of(&self, symbol: Symbol) -> Option<u64> {
        let entry = self.entries.get(Name::of(symbol).key())?;
        entry.definition.map(|_| entry.address)
    }

    /// The [`frame_size`](crate::Code::frame_size) of a function that was defined.
    pub fn frame_size(&self, symbol: Symbol) -> Option<u32> {
        self.entries
            .get(Name::of(symbol).key())?
            .definition?
            .frame_size
    }

    /// The instructions. Flush this range from the instruction cache, and make it readable and
    /// executable.
    pub fn code(&self) -> Range<u64> {
        self.segments[Segment::Code as usize].clone()
    }

    /// What the code only reads, with its table of addresses.
    pub fn constants(&self) -> Range<u64> {
        self.segments[Segment::Constants as usize].clone()
    }

    /// The [data](Installer::data) that the code may write.
    pub fn variables(&self) -> Range<u64> {
        self.segments[Segment::Variables as usize].clone()
    }

    /// The bytes that were taken from the front of the memory.
    pub fn size(&self) -> usize {
        self.size
    }
}

impl fmt::Debug for Installed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [code, constants, variables] = &self.segments;
        f.debug_struct("Installed")
            .field("code", code)
            .field("constants", constants)
            .field("variables", variables)
            .finish()
    }
}
