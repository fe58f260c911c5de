//! The heuristics: which register a value gets, and which value is evicted when none is free.
//!
//! The victim is the value whose next use is furthest away, as in Belady's rule, except that any
//! use within the current loop counts as near. A poor choice here only costs moves. For
//! correctness, all that matters is that no function returns a register that its caller has
//! `excluded`.

use super::walk::Walk;
use crate::error::{Fault, Result};
use crate::fault;
use crate::mir::{ClassData, ENTRY_FREQUENCY, Reg, RegSet, VReg};
use crate::support::TUNES;

/// How many tied results ahead a hint is looked for.
const HINT_DEPTH: usize = 3;
/// A value that only lives across calls this rare is saved around them instead of taking a
/// callee-saved register.
const RARE_CALLS: u32 = ENTRY_FREQUENCY / 512;

const TOO_FEW: Fault = fault!(
    Unsupported,
    "an instruction needs more registers than there are"
);

/// Which registers would suit a value best.
#[derive(Clone, Copy)]
pub(super) struct Preference {
    pub hint: Option<Reg>,
    pub survive_calls: bool,
}

impl Walk<'_, '_, '_, '_> {
    /// Whether `value` should be in a callee-saved register by now.
    #[inline]
    pub fn crosses_calls(&self, value: VReg) -> bool {
        self.liveness[value].call_weight > RARE_CALLS && !(TUNES && self.is_frameless)
    }

    #[inline]
    pub fn preserving(&self, value: VReg) -> RegSet {
        self.settings.registers.preserving(self.class(value))
    }

    #[inline]
    pub fn preference(&self, value: VReg) -> Preference {
        let mut preference = Preference {
            hint: None,
            survive_calls: false,
        };
        let mut link = value;
        for _ in 0..HINT_DEPTH {
            let data = &self.liveness[link];
            preference.survive_calls |= self.crosses_calls(link);
            preference.hint = preference
                .hint
                .or(self.liveness[data.leader].hint)
                .or(data.hint);
            link = data.feeds;
            if link == VReg::NONE {
                break;
            }
        }
        preference
    }

    /// Makes `reg` the preferred register of all the values that are coalesced with `value`.
    #[inline]
    pub fn remember(&mut self, value: VReg, reg: Reg) {
        let leader = self.liveness[value].leader;
        self.liveness[leader].hint = Some(reg);
    }

    /// The registers that can be taken without saving anything.
    #[inline]
    pub fn available(&self) -> RegSet {
        self.settings.allocatable - (self.occupied - self.cached)
    }

    /// The best register for `value` outside `excluded` that is empty or holds only a constant.
    /// `near` is the register of a source that the value would like to take over.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn choose_free(
        &self,
        value: VReg,
        preference: Preference,
        near: Option<Reg>,
        excluded: RegSet,
    ) -> Option<Reg> {
        let class = self.class(value);
        let callee_saved = self.settings.registers.callee_saved;
        let available = self.available() - excluded;
        let any = class.fitting(available);
        let empty = class.fitting(available - self.occupied);
        let safe = class.fitting(self.preserving(value));
        let not_yet_saved = class.fitting(callee_saved - self.used);
        let bit = |reg: Option<Reg>| {
            reg.filter(|reg| reg.bank() == class.bank.into())
                .map_or(0, |reg| 1 << reg.number())
        };
        let hint = bit(preference.hint);
        let near = bit(near);
        // A value that is still live at the next call would be in the way of that call's arguments.
        let awaited = if self.liveness[value].interval.end >= self.next_fixed.position {
            self.next_fixed.registers.numbers(class.bank.into())
        } else {
            0
        };
        // In a hot block, it is better to save one more callee-saved register than to evict a
        // constant.
        let is_hot = self.function.graph.block(self.block).frequency > 2 * ENTRY_FREQUENCY;
        let fits = if preference.survive_calls && any & safe != 0 {
            any & safe
        } else {
            any
        };
        // Sets of registers, from the most to the least wanted.
        let tiers = [
            if is_hot {
                (empty | awaited) & hint
            } else {
                hint
            },
            near,
            empty & !class.fitting(callee_saved) & !awaited,
            empty & !class.fitting(callee_saved),
            empty & !not_yet_saved,
            if is_hot { empty } else { !not_yet_saved },
            u32::MAX,
        ];
        let best = tiers
            .into_iter()
            .map(|tier| tier & fits)
            .find(|&numbers| numbers != 0)?;
        let rotates = self.settings.registers.rotates && best & !not_yet_saved != 0;
        let start = if rotates {
            u32::from(self.last_numbers[usize::from(class.bank) % 4]) + 1
        } else {
            0
        };
        Some(Reg::new(
            class.bank,
            ((best.rotate_right(start).trailing_zeros() + start) % 32) as u8,
        ))
    }

    /// Empties an even register and the one after it, outside `excluded`, for a result with the
    /// role `Paired`.
    #[inline(never)]
    pub fn take_neighbours(&mut self, value: VReg, excluded: RegSet) -> Result<Reg> {
        let both = ClassData {
            pair: true,
            ..*self.class(value)
        };
        let start = self.last_numbers[usize::from(both.bank) % 4];
        let candidates = RegSet::in_bank(
            both.bank.into(),
            both.fitting(self.settings.allocatable - excluded),
        );
        let merit = |&reg: &Reg| {
            let next_use_distance = (both.units(reg) & self.occupied)
                .map(|unit| self.next_use_distance(unit))
                .min();
            (
                next_use_distance.unwrap_or(u64::MAX),
                start.wrapping_sub(reg.number()) % 32,
            )
        };
        let reg = candidates.max_by_key(merit).ok_or(TOO_FEW)?;
        self.evict(both.units(reg)).map(|()| reg)
    }

    /// Empties a register for `value`, outside `excluded`, and evicts nothing from `pinned`.
    #[inline]
    pub fn take_register(
        &mut self,
        value: VReg,
        near: Option<Reg>,
        excluded: RegSet,
        pinned: RegSet,
    ) -> Result<Reg> {
        let preference = self.preference(value);
        let mut choice =
            self.choose_free(value, preference, near, excluded | pinned & self.occupied);
        let callee_saved = self.settings.registers.callee_saved;
        if self.crosses_calls(value) && choice.is_none_or(|reg| !callee_saved.contains(reg)) {
            choice = self
                .callee_saved_to_steal(value, excluded | pinned)
                .or(choice);
        }
        let reg = match choice {
            Some(reg) => reg,
            None => self.victim(value, excluded | pinned & self.occupied)?,
        };
        self.evict(self.units(value, reg))?;
        Ok(reg)
    }

    /// A callee-saved register to take from another value, if `value` would gain much more from it.
    /// The gain is how often a value is used, for each call that it lives across.
    pub fn callee_saved_to_steal(&self, value: VReg, excluded: RegSet) -> Option<Reg> {
        let class = self.class(value);
        if class.pair {
            return None;
        }
        let gain = |value: VReg| {
            let data = &self.liveness[value];
            (u64::from(data.use_weight) << 16) / (u64::from(data.call_weight) + 1)
        };
        let held = (self.preserving(value) & self.settings.allocatable & self.occupied) - excluded;
        let candidates = RegSet::in_bank(class.bank.into(), class.fitting(held));
        let weakest = candidates.min_by_key(|reg| gain(self.holders[reg.index()]))?;
        let rival = self.holders[weakest.index()];
        let is_needed_soon = self
            .liveness
            .next_use(rival, self.position)
            .is_some_and(|next| next < self.function.graph.limit(self.block));
        (!is_needed_soon && gain(value) > 4 * gain(rival)).then_some(weakest)
    }

    /// The register whose values are needed again last.
    #[inline(never)]
    pub fn victim(&self, value: VReg, excluded: RegSet) -> Result<Reg> {
        let class = self.class(value);
        let candidates = RegSet::in_bank(
            class.bank.into(),
            class.fitting(self.settings.allocatable - excluded),
        );
        let next_use_distance = |&reg: &Reg| {
            (class.units(reg) & self.occupied)
                .map(|unit| self.next_use_distance(unit))
                .min()
                .unwrap_or(u64::MAX)
        };
        candidates.max_by_key(next_use_distance).ok_or(TOO_FEW)
    }

    /// How far off the next use of the value in `reg` is. Any use in this block ranks as nearer
    /// than any elsewhere in this loop, and that as nearer than any after it. A value that is
    /// already in its slot counts as twice as far, since evicting it costs no store.
    pub fn next_use_distance(&self, reg: Reg) -> u64 {
        let value = self.holders[reg.index()];
        let graph = &self.function.graph;
        let next = self
            .liveness
            .next_use(value, self.position)
            .unwrap_or(u32::MAX);
        let (start, end) = graph.loop_of(self.block).map_or((0, 0), |around| {
            (
                graph.block(around.header).start,
                graph.block(around.end).start,
            )
        });
        let (tier, distance) = match self.liveness.next_use(value, start) {
            _ if next < graph.limit(self.block) => (0, next - self.position),
            _ if next < end => (1, next - self.position),
            Some(again) if again < end && self.liveness[value].interval.start < start => {
                (1, end - self.position + again - start)
            }
            _ => (2, next - self.position),
        };
        let distance = u64::from(distance) << u32::from(!self.dirty.contains(reg));
        tier << 40 | distance
    }
}
