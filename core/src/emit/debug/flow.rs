//! Symbolic execution of allocated code: which places hold which values, and which values the
//! program's variables have.
//!
//! The allocator keeps no record of where a value was at each point. Running its moves on symbols
//! finds that again. Both lists have a bound, which keeps time and memory linear. What does not fit
//! is forgotten, and a debugger shows it as optimized out.

use crate::arena::{Region, Vec};
use crate::error::Result;
use crate::mir::annotations::{Binding, Held};
use crate::mir::{
    ClassData, EdgeId, Header, MachineFunction, Place, RegSet, RegisterFile, Step, VReg,
};
use crate::support::sort_by_key;

const MOST_FACTS: usize = 128;
const MOST_BOUND: usize = 192;
/// A register holds all that any reader of its value takes from it.
const WHOLE: u16 = u16::MAX;

/// `place` holds the low `bytes` bytes of `value`, from the offset `since` in the text.
#[derive(Clone, Copy)]
pub(super) struct Fact {
    pub place: Place,
    pub value: VReg,
    pub bytes: u16,
    pub since: u32,
}

impl Fact {
    fn key(&self) -> u64 {
        let place = match self.place {
            Place::Spill(offset) => offset,
            Place::Reg(reg) => !u32::from(reg.0),
        };
        u64::from(self.value.0) << 32 | u64::from(place)
    }
}

/// A binding that is in force.
#[derive(Clone, Copy)]
pub(super) struct Bound {
    pub binding: u32,
    /// Where the table says that its register is, if anywhere, from the offset `since` in the text.
    pub shown: Option<Place>,
    pub since: u32,
}

pub(super) struct State<'s> {
    pub facts: Vec<'s, Fact>,
    /// By variable, and then by extent.
    pub bound: Vec<'s, Bound>,
}

impl<'s> State<'s> {
    pub fn new(region: Region<'s>) -> Self {
        Self {
            facts: Vec::new(region),
            bound: Vec::new(region),
        }
    }

    pub fn clear(&mut self) {
        self.facts.clear();
        self.bound.clear();
    }

    pub fn copy_from(&mut self, other: &Self) -> Result {
        self.clear();
        self.facts.extend_from_slice(&other.facts)?;
        self.bound.extend_from_slice(&other.bound)
    }
}

fn retain<T: Copy>(items: &mut Vec<'_, T>, mut keep: impl FnMut(&mut T) -> bool) -> bool {
    let mut kept = 0;
    let before = items.len();
    for index in 0..before {
        let mut item = items[index];
        if keep(&mut item) {
            items[kept] = item;
            kept += 1;
        }
    }
    items.truncate(kept);
    kept < before
}

pub(super) struct Flow<'f, 's> {
    function: &'f MachineFunction<'f>,
    registers: &'static RegisterFile,
    bindings: &'f [Binding],
    /// For each register, whether some variable may want it.
    wanted: &'s [bool],
    /// All false between uses.
    marked: &'s mut [bool],
    pub state: State<'s>,
}

impl<'f, 's> Flow<'f, 's> {
    pub fn new(
        function: &'f MachineFunction<'f>,
        registers: &'static RegisterFile,
        bindings: &'f [Binding],
        region: Region<'s>,
    ) -> Result<Self> {
        let wanted = region.filled(function.classes.len(), false)?;
        for binding in bindings {
            if let Held::Register(value) = binding.held {
                wanted[value.index()] = true;
            }
        }
        // A parameter is where its arguments were. Each pass follows those through one more loop.
        for _ in 0..4 {
            for edge in (0..function.graph.edges.len() as u32).rev().map(EdgeId) {
                function.bindings(edge).for_each(|(param, argument)| {
                    wanted[argument.index()] |= wanted[param.index()]
                });
            }
        }
        let marked = region.filled(wanted.len(), false)?;
        Ok(Self {
            function,
            registers,
            bindings,
            wanted,
            marked,
            state: State::new(region),
        })
    }

    pub fn class(&self, value: VReg) -> &'static ClassData {
        self.registers.class(self.function.classes[value.index()])
    }

    /// Puts a binding in force, and gives `ended` each that it replaces.
    pub fn bind(
        &mut self,
        index: u32,
        since: u32,
        mut ended: impl FnMut(Bound) -> Result,
    ) -> Result {
        let bindings = self.bindings;
        let bound = &mut self.state.bound;
        let new = bindings[index as usize];
        let at = bound.partition_point(|other| {
            let other = &bindings[other.binding as usize];
            (other.variable, other.extent.end) <= (new.variable, new.extent.start)
        });
        let is_replaced = |other: &Bound| {
            let other = &bindings[other.binding as usize];
            other.variable == new.variable && other.extent.overlaps(new.extent)
        };
        let mut remove = |bound: &mut Vec<'_, Bound>, position: usize| {
            bound[position..].rotate_left(1);
            bound.pop().map_or(Ok(()), &mut ended)
        };
        while bound.get(at).is_some_and(is_replaced) {
            remove(bound, at)?;
        }
        if new.held != Held::Nothing {
            bound.push(Bound {
                binding: index,
                shown: None,
                since,
            })?;
            bound[at..].rotate_right(1);
        }
        // The first variables are most likely the parameters, and the last the nearest.
        if bound.len() > MOST_BOUND {
            remove(bound, MOST_BOUND / 2)
        } else {
            Ok(())
        }
    }

    /// Forgets what `step` overwrites, and returns whether there was any.
    pub fn overwrite(&mut self, step: &Step<'_>) -> bool {
        let mut written = RegSet::EMPTY;
        let mut cut = RegSet::EMPTY;
        let mut stored = 0..0;
        match *step {
            Step::Inst(inst) => {
                for result in inst.operands().take_while(|operand| !operand.is_use()) {
                    written |= self.class(result.vreg()).units(result.reg());
                }
                if inst.header.has(Header::CALLS) {
                    let preserved = self.registers.preserved(inst.header.convention());
                    written |= RegSet::ALL - preserved.registers;
                    cut = preserved.partly.0;
                }
            }
            Step::Rematerialize { vreg, to, .. } => written = self.class(vreg).units(to),
            Step::Move {
                class,
                to: Place::Reg(to),
                ..
            } => written = self.registers.class(class).units(to),
            Step::Move {
                class,
                to: Place::Spill(start),
                ..
            } => {
                stored = start..start + u32::from(self.registers.class(class).bytes);
            }
        }
        let file = self.registers;
        let classes = self.function.classes;
        retain(&mut self.state.facts, |fact| match fact.place {
            Place::Spill(at) => at >= stored.end || at + u32::from(fact.bytes) <= stored.start,
            Place::Reg(reg) => {
                let class = file.class(classes[fact.value.index()]);
                !class
                    .units(reg)
                    .overlaps(if class.bytes > file.partly_saved.1 {
                        written | cut
                    } else {
                        written
                    })
            }
        })
    }

    /// Notes what `step` puts in place, and returns whether any of it matters.
    pub fn produce(&mut self, step: &Step<'_>, since: u32) -> Result<bool> {
        if self.state.facts.len() >= MOST_FACTS {
            self.forget_idle_spills();
        }
        let before = self.state.facts.len();
        let mut made = |value, reg| {
            self.learn(Fact {
                place: Place::Reg(reg),
                value,
                bytes: WHOLE,
                since,
            })
        };
        match *step {
            Step::Inst(inst) => {
                let mut results = inst.operands().take_while(|operand| !operand.is_use());
                results.try_for_each(|result| made(result.vreg(), result.reg()))?;
            }
            Step::Rematerialize { vreg, to, .. } => made(vreg, to)?,
            Step::Move { class, from, to } => {
                for index in 0..before {
                    let Fact {
                        place,
                        value,
                        bytes,
                        ..
                    } = self.state.facts[index];
                    if place == from {
                        let bytes = bytes.min(self.registers.class(class).bytes);
                        let is_whole =
                            matches!(to, Place::Reg(_)) && bytes >= self.class(value).bytes;
                        self.learn(Fact {
                            place: to,
                            value,
                            bytes: if is_whole { WHOLE } else { bytes },
                            since,
                        })?;
                    }
                }
            }
        }
        Ok(self.state.facts.len() > before)
    }

    fn learn(&mut self, fact: Fact) -> Result {
        let is_kept = self.wanted[fact.value.index()] && self.state.facts.len() < MOST_FACTS;
        if is_kept {
            self.state.facts.push(fact)
        } else {
            Ok(())
        }
    }

    fn forget_idle_spills(&mut self) {
        let State { facts, bound } = &mut self.state;
        let marked = &mut *self.marked;
        let held = || {
            bound
                .iter()
                .filter_map(|bound| register_of(&self.bindings[bound.binding as usize]))
        };
        held().for_each(|value| marked[value.index()] = true);
        retain(facts, |fact| {
            matches!(fact.place, Place::Reg(_)) || marked[fact.value.index()]
        });
        held().for_each(|value| marked[value.index()] = false);
    }

    /// Drops the bindings whose values are nowhere. Only a constant can come back.
    pub fn forget_lost_values(&mut self) {
        let State { facts, bound } = &mut self.state;
        let marked = &mut *self.marked;
        facts
            .iter()
            .for_each(|fact| marked[fact.value.index()] = true);
        retain(bound, |bound| {
            let value = register_of(&self.bindings[bound.binding as usize]);
            value.is_none_or(|value| marked[value.index()] || self.function.is_constant(value))
        });
        facts
            .iter()
            .for_each(|fact| marked[fact.value.index()] = false);
    }

    /// Gives the parameters of the edge's target the places of their arguments, all at once.
    pub fn pass_arguments(&mut self, edge: EdgeId) -> Result {
        let before = self.state.facts.len();
        for (param, argument) in self.function.bindings(edge) {
            self.marked[param.index()] = true;
            for index in 0..if self.wanted[param.index()] {
                before
            } else {
                0
            } {
                let fact = self.state.facts[index];
                if fact.value == argument {
                    self.learn(Fact {
                        value: param,
                        ..fact
                    })?;
                }
            }
        }
        let State { facts, bound } = &mut self.state;
        let marked = &mut *self.marked;
        let mut positions = 0..;
        retain(facts, |fact| {
            positions.next() >= Some(before) || !marked[fact.value.index()]
        });
        retain(bound, |bound| {
            register_of(&self.bindings[bound.binding as usize])
                .is_none_or(|value| !marked[value.index()])
        });
        self.function
            .bindings(edge)
            .for_each(|(param, _)| marked[param.index()] = false);
        Ok(())
    }

    /// Keeps of `known` what holds now too. Returns whether that is less.
    pub fn meet(&mut self, known: &mut State<'_>) -> bool {
        sort_by_key(&mut self.state.facts, Fact::key);
        let State { facts, bound } = &self.state;
        let mut shrank = false;
        let lost_facts = retain(&mut known.facts, |fact| {
            let Ok(found) = facts.binary_search_by_key(&fact.key(), Fact::key) else {
                return false;
            };
            shrank |= facts[found].bytes < fact.bytes;
            fact.bytes = fact.bytes.min(facts[found].bytes);
            true
        });
        let meaning = |bound: &Bound| Binding {
            position: 0,
            ..self.bindings[bound.binding as usize]
        };
        let key = |bound: &Bound| (meaning(bound).variable, meaning(bound).extent.start);
        let lost_bindings = retain(&mut known.bound, |old| {
            bound
                .binary_search_by_key(&key(old), key)
                .is_ok_and(|found| meaning(&bound[found]) == meaning(old))
        });
        shrank | lost_facts | lost_bindings
    }
}

pub(super) fn register_of(binding: &Binding) -> Option<VReg> {
    if let Held::Register(value) = binding.held {
        Some(value)
    } else {
        None
    }
}
