//! Infers the types that each node of a pattern can have.
//!
//! Each node starts with every legal type. The signatures in `nodes.txt` relate a node to its
//! operands, and types that break a relation are removed until none is left to remove. An empty set
//! is an error.

use crate::nodes;
use crate::pattern::Slot;
use crate::spec::Spec;
use crate::types::{Kind, Set, Type};

/// Holds between the types of two slots.
struct Relation(usize, usize, fn(Type, Type) -> bool);

/// What the operations of a pattern say about its types, before any annotation.
pub struct Constraints {
    pub sets: Vec<Set>,
    relations: Vec<Relation>,
}

impl Constraints {
    pub fn new(slots: &[Slot<'_>], spec: &Spec<'_>) -> Result<Self, String> {
        let mut any = spec.set("legal")?;
        any.insert(Type::VOID);
        let mut this = Self {
            sets: vec![any; slots.len()],
            relations: vec![],
        };
        for (index, slot) in slots.iter().enumerate() {
            if let Some(signature) = slot
                .pattern
                .opcode
                .as_deref()
                .filter(|_| slot.pattern.is_operation)
                .and_then(nodes::signature)
            {
                let place = |term: usize| {
                    if term == 0 {
                        Some(index)
                    } else {
                        slots
                            .iter()
                            .position(|other| other.parent == Some((index, term - 1)))
                    }
                };
                let terms: Vec<_> = signature
                    .terms
                    .iter()
                    .enumerate()
                    .filter_map(|(term, &text)| Some((text, place(term)?)))
                    .collect();
                this.add_signature(&terms, &signature.narrower, spec)?;
            }
            let earlier = slots[..index].iter().position(|other| {
                other.pattern.name.is_some() && other.pattern.name == slot.pattern.name
            });
            this.relations
                .extend(earlier.map(|earlier| Relation(earlier, index, |one, other| one == other)));
        }
        this.propagate();
        Ok(this)
    }

    /// The same, with the pattern's annotations.
    pub fn annotated(slots: &[Slot<'_>], spec: &Spec<'_>) -> Result<Self, String> {
        let mut this = Self::new(slots, spec)?;
        for (index, slot) in slots.iter().enumerate() {
            slot.pattern
                .types
                .iter()
                .for_each(|set| this.narrow(index, set));
        }
        Ok(this)
    }

    fn add_signature(
        &mut self,
        terms: &[(&str, usize)],
        narrower: &[(&str, &str)],
        spec: &Spec<'_>,
    ) -> Result<(), String> {
        let slot_of = |variable: &str| {
            terms
                .iter()
                .find(|(text, _)| text.split(':').next() == Some(variable))
                .map_or(0, |&(_, slot)| slot)
        };
        for &(text, slot) in terms {
            let mut parts = text.split(':');
            let head = parts.next().unwrap_or_default();
            match head.split_once('.') {
                Some(("lane", of)) => {
                    self.relations.push(Relation(slot, slot_of(of), |lane, of| {
                        lane == of.carried_lane()
                    }))
                }
                Some((_, of)) => {
                    self.relations
                        .push(Relation(slot, slot_of(of), |condition, of| {
                            condition == of.condition()
                        }))
                }
                None if head.starts_with(char::is_uppercase) => {
                    self.relations
                        .push(Relation(slot, slot_of(head), |one, other| one == other))
                }
                None => self.sets[slot] = &self.sets[slot] & &spec.set(head)?,
            }
            for class in parts {
                self.sets[slot].retain(|ty| match class {
                    "int" => ty.kind == Kind::Int,
                    "float" => matches!(ty.kind, Kind::Float | Kind::Brain),
                    _ => ty.lanes > 0,
                });
            }
        }
        let is_narrower = |one: Type, other: Type| {
            one.lane_bits < other.lane_bits && (one.lanes == 0) == (other.lanes == 0)
        };
        self.relations.extend(
            narrower
                .iter()
                .map(|(one, other)| Relation(slot_of(one), slot_of(other), is_narrower)),
        );
        Ok(())
    }

    /// Restricts a slot, and through the relations the others.
    pub fn narrow(&mut self, slot: usize, set: &Set) {
        self.sets[slot] = &self.sets[slot] & set;
        self.propagate();
    }

    fn propagate(&mut self) {
        let size = |sets: &[Set]| sets.iter().map(Set::len).sum::<usize>();
        loop {
            let before = size(&self.sets);
            for &Relation(left, right, holds) in &self.relations {
                let lefts = self.sets[left].clone();
                let rights = self.sets[right].clone();
                self.sets[left].retain(|&one| rights.iter().any(|&other| holds(one, other)));
                self.sets[right].retain(|&other| lefts.iter().any(|&one| holds(one, other)));
            }
            if size(&self.sets) == before {
                return;
            }
        }
    }
}

/// The types of each slot, given the pattern's annotations.
pub fn infer(slots: &[Slot<'_>], spec: &Spec<'_>) -> Result<Vec<Set>, String> {
    let constraints = Constraints::annotated(slots, spec)?;
    if constraints.sets.iter().any(Set::is_empty) {
        return Err("no types fit this pattern".into());
    }
    Ok(constraints.sets)
}
