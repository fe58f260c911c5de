//! Alias analysis: whether an instruction may read or write some bytes of memory.
//!
//! An address is taken apart into a *base* and a constant offset. Following the variable offsets
//! too leads to its *root*. Two accesses are apart if
//!
//! - they have one base, and their bytes do not overlap;
//! - the front end has put them in different regions;
//! - the root of one is a slot, and that of the other is another slot, a symbol or a parameter;
//! - the root of only one is a *private* slot, whose address serves nothing but plain accesses.
//!
//! Two symbols may name the same bytes. Calls, atomics and whatever else is not understood touch
//! all memory but the private slots.

use super::graph::Graph;
use crate::arena::Region;
use crate::error::Result;
use crate::ir::analysis::Cfg;
use crate::ir::{Access, Effect, Inst, Opcode, Slot, Value};
use crate::support::{RAW, low_mask};

/// The most additions that are followed from an address to its root.
const MOST_STEPS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Root {
    Slot(Slot),
    /// A symbol or a parameter, which cannot point into this frame.
    Outside,
    /// Some other value, which cannot point to a private slot.
    Computed,
    /// It is too many steps away.
    Unknown,
}

/// Some bytes of memory.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub base: Value,
    pub offset: u64,
    /// `u64::MAX` if it is not a constant.
    pub bytes: u64,
    pub root: Root,
    /// The base is the root itself.
    pub is_direct: bool,
    pub access: Access,
}

impl Graph<'_, '_> {
    /// The place of no bytes at `address`.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn place_at(&self, address: Value) -> Place {
        let mut place = Place {
            base: address,
            offset: 0,
            bytes: 0,
            root: Root::Unknown,
            is_direct: true,
            access: Access::UNALIGNED,
        };
        let mut pointer = address;
        for _ in 0..MOST_STEPS {
            let inst = self.inst(pointer);
            place.root = match inst.opcode() {
                Opcode::Alias | Opcode::PtrAdd => {
                    pointer = inst.operand(0);
                    let step = match inst.opcode() {
                        Opcode::Alias => Some(0),
                        _ => self.constant_step(&inst),
                    };
                    match step.filter(|_| place.is_direct) {
                        Some(step) => {
                            place.base = pointer;
                            place.offset = place.offset.wrapping_add(step);
                        }
                        None => place.is_direct = false,
                    }
                    continue;
                }
                Opcode::SlotAddress => Root::Slot(Slot(inst.detail())),
                Opcode::Global => {
                    if place.is_direct {
                        place.base = Value::inline_symbol(inst.symbol());
                        place.offset = place.offset.wrapping_add(inst.bits());
                    }
                    Root::Outside
                }
                Opcode::Param => Root::Outside,
                _ => Root::Computed,
            };
            break;
        }
        place.offset &= self.address_mask();
        place
    }

    /// The bytes that the `PtrAdd` `inst` adds, if they are a constant.
    #[cfg_attr(feature = "speed", inline)]
    pub fn constant_step(&self, inst: &Inst) -> Option<u64> {
        let index = self.signed_number(inst.as_pointer_sum().index)?;
        Some((index as u64).wrapping_mul(inst.stride().into()))
    }

    fn address_mask(&self) -> u64 {
        low_mask(self.machine.word.bits())
    }

    /// What `inst` accesses through its operand at `position`, if it is a load, a store, a copy or
    /// a fill, and that is an address of it.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn place_of(&self, inst: &Inst, position: usize) -> Option<Place> {
        use Opcode::*;
        let operands = self.operands(inst);
        let bytes = match (inst.opcode(), position) {
            (Load, 0) => self.bytes_of(inst.ty()).into(),
            (Store, 0) => self.bytes_of(self.type_of(operands[1])).into(),
            (MemCopy | MemMove, 0 | 1) | (MemSet, 0) => {
                self.number(operands[2]).unwrap_or(u64::MAX)
            }
            _ => return None,
        };
        let access = Access(inst.detail());
        Some(Place {
            bytes,
            access: if inst.opcode() == Load {
                access
            } else {
                access.without_read_only()
            },
            ..self.place_at(operands[position])
        })
    }

    /// Whether `outer` has every byte of `inner`.
    pub fn covers(&self, outer: &Place, inner: &Place) -> bool {
        let distance = inner.offset.wrapping_sub(outer.offset) & self.address_mask();
        outer.base == inner.base
            && outer.bytes != u64::MAX
            && distance.saturating_add(inner.bytes) <= outer.bytes
    }

    /// The slot that `place` lies in, at a constant offset.
    pub fn slot_around(&self, place: &Place) -> Option<Slot> {
        let Root::Slot(slot) = place.root else {
            return None;
        };
        let size = self.slots[slot.index()].size.into();
        (place.is_direct && place.offset.saturating_add(place.bytes) <= size).then_some(slot)
    }
}

/// What a function does with the address of a slot.
#[derive(Clone, Copy, Default)]
pub(super) struct SlotUse {
    /// It serves something other than plain accesses.
    pub escapes: bool,
    /// An access has a variable offset or length, or does not stay within the slot.
    pub is_indexed: bool,
    pub is_accessed: bool,
    pub is_read: bool,
    /// It is a side of a copy or a fill.
    pub is_copied: bool,
}

pub(super) struct Aliases<'s> {
    pub slots: &'s mut [SlotUse],
}

impl<'s> Aliases<'s> {
    pub fn new(graph: &Graph<'_, '_>, cfg: &Cfg<'_>, scratch: Region<'s>) -> Result<Self> {
        let unseen = SlotUse {
            // After a second return, a slot holds what the rest of the function has put there.
            escapes: graph.attributes.calls_returns_twice,
            ..SlotUse::default()
        };
        let mut aliases = Self {
            slots: scratch.filled(graph.slots.len(), unseen)?,
        };
        if !aliases.slots.is_empty() {
            scratch.nested(|scratch| aliases.note_uses(graph, cfg, scratch))?;
        }
        Ok(aliases)
    }

    fn note_uses(&mut self, graph: &Graph<'_, '_>, cfg: &Cfg<'_>, scratch: Region<'_>) -> Result {
        // Whether each value is the address of a slot, or a sum that starts from one.
        let is_in_frame = scratch.filled(graph.value_count(), false)?;
        for address in graph.slot_addresses.iter() {
            is_in_frame[address.index()] = true;
        }
        for &block in cfg.order {
            let mut cursor = graph.cursor(block);
            while let Some((value, inst)) = cursor.next(graph) {
                for (position, operand) in graph.operands(inst).iter().enumerate() {
                    if is_in_frame.get(operand.index()) == Some(&true) {
                        is_in_frame[value.index()] = inst.opcode() == Opcode::PtrAdd;
                        self.note_use(graph, (value, inst), position);
                    }
                }
            }
        }
        for &block in cfg.order {
            for (_, phi) in graph.phis(block) {
                for edge in graph.incoming(&phi) {
                    if is_in_frame.get(edge.value.index()) == Some(&true) {
                        self.note_escape(graph.place_at(edge.value).root);
                    }
                }
            }
        }
        Ok(())
    }

    fn note_escape(&mut self, root: Root) {
        if let Root::Slot(slot) = root {
            self.slots[slot.index()].escapes = true;
        }
    }

    fn note_use(&mut self, graph: &Graph<'_, '_>, (user, inst): (Value, &Inst), position: usize) {
        let place = graph.place_of(inst, position);
        let Some(place) = place.filter(|place| !place.access.is_volatile()) else {
            // The users of a sum decide, unless they could not find their way back from it.
            if inst.opcode() != Opcode::PtrAdd || graph.place_at(user).root == Root::Unknown {
                self.note_escape(graph.place_at(graph.operands(inst)[position]).root);
            }
            return;
        };
        if let Root::Slot(slot) = place.root {
            let usage = &mut self.slots[slot.index()];
            usage.is_indexed |= graph.slot_around(&place).is_none();
            usage.is_accessed = true;
            usage.is_copied |= !matches!(inst.opcode(), Opcode::Load | Opcode::Store);
            usage.is_read |= inst.opcode() == Opcode::Load || position == 1;
        }
    }

    pub fn is_private(&self, place: &Place) -> bool {
        matches!(place.root, Root::Slot(slot) if !self.slots[slot.index()].escapes)
    }

    fn may_overlap(&self, graph: &Graph<'_, '_>, one: &Place, other: &Place) -> bool {
        let regions = [one.access.region(), other.access.region()];
        if regions[0] != regions[1] && !regions.contains(&0) {
            return false;
        }
        // A volatile access may tell of, or bring about, a change to any memory that others see.
        if other.access.is_volatile() {
            return !self.is_private(one);
        }
        if one.base == other.base {
            let distance = |from: &Place, to: &Place| {
                to.offset.wrapping_sub(from.offset) & graph.address_mask()
            };
            return distance(one, other) < one.bytes || distance(other, one) < other.bytes;
        }
        match (one.root, other.root) {
            (Root::Unknown, _) | (_, Root::Unknown) => true,
            (Root::Slot(one), Root::Slot(other)) => one == other,
            (Root::Slot(_), Root::Outside) | (Root::Outside, Root::Slot(_)) => false,
            _ => !self.is_private(one) && !self.is_private(other),
        }
    }

    /// Whether `inst`, which [writes memory](writes_memory), may change a byte of `place`.
    pub fn may_write(&self, graph: &Graph<'_, '_>, inst: &Inst, place: &Place) -> bool {
        match inst.opcode() {
            Opcode::LifetimeStart | Opcode::LifetimeEnd => match place.root {
                Root::Slot(slot) => slot.0 == inst.detail(),
                Root::Computed => self.slots[inst.detail() as usize].escapes,
                root => root == Root::Unknown,
            },
            _ if place.access.is_read_only() => false,
            _ => match graph.place_of(inst, 0) {
                Some(written) => self.may_overlap(graph, place, &written),
                None => !self.is_private(place),
            },
        }
    }

    /// Whether `inst` may read a byte of `place`, or leave to something that does.
    pub fn may_read(&self, graph: &Graph<'_, '_>, inst: &Inst, place: &Place) -> bool {
        use Opcode::*;
        let position = match inst.opcode() {
            LifetimeStart | LifetimeEnd | Prefetch | KeepAlive => return false,
            // It may fault, and the handler may look at any region.
            Load | Store | MemCopy | MemMove | MemSet if Access(inst.detail()).is_volatile() => {
                return !self.is_private(place);
            }
            Store | MemSet => return false,
            Load => 0,
            MemCopy | MemMove => 1,
            opcode => return opcode.effect() != Effect::Pure && !self.is_private(place),
        };
        (graph.place_of(inst, position)).is_none_or(|read| self.may_overlap(graph, place, &read))
    }
}

/// Whether memory may be different after `inst`, which is no terminator.
pub(super) fn writes_memory(graph: &Graph<'_, '_>, inst: &Inst) -> bool {
    use Opcode::*;
    match inst.opcode() {
        TrapIf | FaultsAs | ReadPinned | WritePinned | Prefetch | KeepAlive => false,
        Raw if RAW => {
            let record = graph.raw_record(inst);
            record.touches_memory() || record.calls()
        }
        opcode => inst.has_effect() && opcode.effect() != Effect::Terminator,
    }
}
