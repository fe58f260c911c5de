//! One packet: up to four words that run at once.
//!
//! All instructions of a packet read their registers before any of them writes. So an instruction
//! cannot share a packet with one whose result it needs, except in the *dot-new* forms: a
//! predicated instruction can read a new predicate, and a store a new value. A [`Packet`] always
//! fits the processor's slots, since [`Packet::add`] refuses what would not. Its words are put in
//! slot order only when it is written.

use super::duplex::Half;
use super::encoding::{ACCESS_TYPE, ACCESS_TYPE_SHIFT, Immediate, NEW_VALUE};
use super::frame::after_packet;
use super::registers::{PREDICATE, Touched};
use super::relocate::relocation::Kinds;
use super::rules;
use super::units::{Resources, Unit};
use super::writer::encoding;
use dagling_core::Referent;
use dagling_core::assembler::Assembler;
use dagling_core::mir::Reg;
use dagling_core::support::scatter;

pub const WORD_BYTES: usize = 4;

/// The two bits of each word that say what follows it.
pub const CONTINUES: u32 = 1 << 14;
pub const ENDS_LOOP: u32 = 2 << 14;
pub const ENDS_PACKET: u32 = 3 << 14;
/// Makes a predicated instruction read the predicate that its own packet writes.
pub const READS_NEW_PREDICATE: u32 = 1 << 13;

/// The word that gives the next one's immediate all but its low six bits.
pub fn extender(number: u32) -> u32 {
    scatter(number >> 6, 0x0FFF_3FFF)
}

/// An immediate that the linker fills in.
#[derive(Clone, Copy)]
pub struct Symbolic {
    pub kinds: Kinds,
    pub referent: Referent,
    pub addend: i32,
}

impl Symbolic {
    /// Adds a relocation of `kind` for the next word.
    fn relocate(&self, out: &mut Assembler<'_, '_>, kind: u16, packet_start: usize) {
        // Distances count from the packet, and the linker counts from the word.
        let behind = if self.kinds.is_relative() {
            (out.position() - packet_start) as i32
        } else {
            0
        };
        out.relocate(kind, self.referent, self.addend.wrapping_add(behind));
    }
}

/// The form of an access that also steps its base.
#[derive(Clone, Copy)]
pub struct Stepping {
    pub word: u32,
    pub step: Immediate,
    pub base: Reg,
}

/// An instruction in a packet, with what the scheduler may still change about it.
#[derive(Clone, Copy)]
pub struct Slot {
    pub word: u32,
    pub unit: Unit,
    pub extension: Option<u32>,
    pub symbolic: Option<Symbolic>,
    /// The register that it writes, if a store in its packet may take that.
    pub result: Option<Reg>,
    /// The register that it stores and where the field for that starts, if it could take a new
    /// value.
    pub stored: Option<(Reg, u8)>,
    pub stepping: Option<Stepping>,
}

impl Slot {
    pub const EMPTY: Self = Self {
        word: 0,
        unit: Unit::Alu,
        extension: None,
        symbolic: None,
        result: None,
        stored: None,
        stepping: None,
    };

    fn write(
        &self,
        out: &mut Assembler<'_, '_>,
        packet_start: usize,
        mut ending: impl FnMut() -> u32,
    ) {
        if let Some(number) = self.extension {
            if let Some(symbolic) = &self.symbolic {
                symbolic.relocate(out, symbolic.kinds.first(), packet_start);
            }
            out.bytes(&(extender(number) | ending()).to_le_bytes());
        }
        if let Some(symbolic) = &self.symbolic {
            symbolic.relocate(out, symbolic.kinds.instruction.into(), packet_start);
        }
        out.bytes(&(self.word | ending()).to_le_bytes());
    }
}

#[derive(Clone, Copy)]
pub struct Instruction {
    pub slot: Slot,
    pub reads: Touched,
    pub writes: Touched,
}

impl Instruction {
    /// As a packet of its own.
    pub fn write_alone(&self, out: &mut Assembler<'_, '_>) {
        let mut is_last = self.slot.extension.is_none();
        let ending = || {
            if core::mem::replace(&mut is_last, true) {
                ENDS_PACKET
            } else {
                CONTINUES
            }
        };
        self.slot.write(out, out.position(), ending);
        after_packet(out, self.reads, self.writes, 0);
    }
}

#[derive(Clone, Copy)]
pub struct Packet {
    slots: [Slot; 4],
    count: u8,
    /// The longest latency among the instructions that write `late`.
    pub latency: u8,
    resources: Resources,
    pub reads: Touched,
    pub writes: Touched,
    pub late: Touched,
}

impl Default for Packet {
    fn default() -> Self {
        let slots = [Slot::EMPTY; 4];
        let none = Touched::EMPTY;
        Self {
            slots,
            count: 0,
            latency: 1,
            resources: Resources::default(),
            reads: none,
            writes: none,
            late: none,
        }
    }
}

impl Packet {
    fn slots(&self) -> &[Slot] {
        &self.slots[..self.count.into()]
    }

    pub fn has(&self, test: impl Fn(Unit) -> bool) -> bool {
        self.slots().iter().any(|slot| test(slot.unit))
    }

    /// Whether a branch, which may grow an extender, can go before the other words.
    pub fn takes_branch(&self, may_be_extended: bool) -> bool {
        let is_placed = |slot: &Slot| {
            slot.symbolic
                .is_some_and(|symbolic| symbolic.kinds.is_relative())
        };
        self.resources
            .with(Unit::LeadingJump, may_be_extended)
            .is_some()
            && !self.slots().iter().any(is_placed)
    }

    /// False if there is no room.
    #[inline]
    pub fn add(
        &mut self,
        &Instruction {
            slot,
            reads,
            writes,
        }: &Instruction,
    ) -> bool {
        let Some(resources) = self.resources.with(slot.unit, slot.extension.is_some()) else {
            return false;
        };
        self.slots[usize::from(self.count)] = slot;
        self.count += 1;
        self.resources = resources;
        self.reads |= reads;
        self.writes |= writes;
        if slot.unit.latency() > 1 {
            self.late |= writes;
            self.latency = self.latency.max(slot.unit.latency());
        }
        true
    }

    /// Adds an instruction that needs a result of this very packet, if it has a form for that.
    pub fn add_dependent(&mut self, mut instruction: Instruction) -> bool {
        let mut needed = self.writes & instruction.reads;
        let slot = &mut instruction.slot;
        let (Some(reg), None) = (needed.next(), needed.next()) else {
            return false;
        };
        match slot.stored {
            _ if self.writes.overlaps(instruction.writes) => return false,
            _ if slot.unit == Unit::Predicated && reg.bank() == PREDICATE => {
                slot.word |= READS_NEW_PREDICATE
            }
            Some((stored, _))
                if stored == reg && self.slots().iter().any(|other| other.result == Some(reg)) =>
            {
                slot.unit = Unit::LoneStore;
            }
            _ => return false,
        }
        self.add(&instruction)
    }

    /// Makes an access through `base` add `step` to it afterwards, if one can.
    pub fn step_base(&mut self, base: Reg, step: i32) -> bool {
        let fits = |stepping: &Stepping| stepping.base == base && stepping.step.holds(step);
        let mut slots = self.slots[..self.count.into()].iter_mut();
        let Some((stepping, slot)) =
            slots.find_map(|slot| Some((slot.stepping.filter(fits)?, slot)))
        else {
            return false;
        };
        slot.word = stepping.word | stepping.step.field(step);
        self.writes |= Touched::single(base);
        true
    }

    pub fn write(&mut self, out: &mut Assembler<'_, '_>, ends_loop: bool) {
        let words = |this: &Self| {
            this.slots()
                .iter()
                .map(|slot| 1 + i32::from(slot.extension.is_some()))
                .sum::<i32>()
        };
        // The end of a loop is marked in a word that is not the last.
        while ends_loop && words(self) < 2 {
            self.add(&encoding(rules::NOP).encode(&[], &[], None));
        }
        let slots = &mut self.slots[..self.count.into()];
        for sorted in 1..slots.len() {
            let place = slots[..sorted]
                .partition_point(|slot| slot.unit.rank() <= slots[sorted].unit.rank());
            slots[place..=sorted].rotate_right(1);
        }
        let duplex = if ends_loop || self.count < 2 {
            None
        } else {
            self.take_duplex()
        };
        let total = words(self) + i32::from(duplex.is_some());
        let slots = self.slots();
        let start = out.position();
        let mut written = 0;
        for (index, mut slot) in slots.iter().copied().enumerate() {
            match (slot.unit, slot.stored) {
                (Unit::LoopSetup, _) => {
                    slot.word |= encoding(rules::LOOP0).immediate(0).field(4 * total)
                }
                (Unit::LoneStore, Some((reg, shift))) => {
                    let between = slots[..index]
                        .iter()
                        .rev()
                        .take_while(|other| other.result != Some(reg))
                        .count();
                    slot.word = with_new_value(slot.word, shift, between as u32 + 1);
                }
                // No other word depends on its place in the packet.
                _ => {}
            }
            slot.write(out, start, || {
                written += 1;
                match written {
                    1 if ends_loop => ENDS_LOOP,
                    _ if written == total => ENDS_PACKET,
                    _ => CONTINUES,
                }
            });
        }
        duplex
            .into_iter()
            .for_each(|word| out.bytes(&word.to_le_bytes()));
        // An assembler may shorten the packet, but not to its first word.
        let early = if self.has(|unit| matches!(unit, Unit::Jump | Unit::JumpRegister)) {
            out.position() - start - WORD_BYTES
        } else {
            0
        };
        after_packet(out, self.reads, self.writes, early as u32);
    }

    /// Takes out two instructions that fit one word, and returns that word.
    ///
    /// A duplex runs in slots 1 and 0, the only ones that reach memory, so no other access may stay
    /// behind. The slots are sorted, with the accesses last, so the search goes backward and gives
    /// up at an access that has no short form.
    fn take_duplex(&mut self) -> Option<u32> {
        let mut lower: Option<(usize, Half)> = None;
        for (position, slot) in self.slots().iter().enumerate().rev() {
            let half = Half::of(slot.word)
                .filter(|_| slot.extension.is_none() && slot.unit != Unit::LoneStore);
            let (Some(upper), Some((later, lower))) = (half, lower) else {
                if half.is_none() && (slot.unit.loads() || slot.unit.stores()) {
                    return None;
                }
                lower = lower.or(half.map(|half| (position, half)));
                continue;
            };
            // A jump through a register needs slot 2, which would leave no slot for a fourth
            // instruction.
            let word = upper
                .with(lower)
                .filter(|_| self.count < 4 || !self.has(|unit| unit == Unit::JumpRegister))?;
            for taken in [later, position] {
                self.slots.copy_within(taken + 1.., taken);
                self.count -= 1;
            }
            return Some(word);
        }
        None
    }
}

/// Turns `store` into a new-value store, of the result that is made `distance` instructions before
/// it. The register's field, at `shift`, then holds that distance and the store's size.
fn with_new_value(store: u32, shift: u8, distance: u32) -> u32 {
    let size = (store & ACCESS_TYPE) >> ACCESS_TYPE_SHIFT >> 1;
    let kept = store & !(ACCESS_TYPE | 31 << shift);
    kept | NEW_VALUE << ACCESS_TYPE_SHIFT | (size << 3 | distance << 1) << shift
}
