//! Shows rules to the tests that make each of them fire.

use std::ops::Range;

use crate::infer::Constraints;
use crate::intrinsic::Declaration;
use crate::pattern::Pattern;
use crate::source::{self, Error};
use crate::spec::Spec;

pub struct Description<'s> {
    /// The rule's place and text.
    pub text: String,
    pub sets_flags: bool,
    /// The positions of its commuted forms, among the flags rules or among the others.
    pub forms: Range<usize>,
    pattern: Pattern,
    spec: &'s Spec<'s>,
}

impl Description<'_> {
    /// The pattern with one type at each node. `choose` picks one of so many.
    pub fn sample(&self, choose: &mut dyn FnMut(usize) -> usize) -> Pattern {
        let slots = self.pattern.slots();
        let Ok(mut constraints) = Constraints::annotated(&slots, self.spec) else {
            return self.pattern.clone();
        };
        for slot in 0..slots.len() {
            let set = &constraints.sets[slot];
            let chosen = set
                .iter()
                .copied()
                .skip(choose(set.len().max(1)))
                .take(1)
                .collect();
            constraints.narrow(slot, &chosen);
        }
        self.pattern.with_types(constraints.sets)
    }
}

/// Gives `visit` the rules of `files`, in the order of the table.
pub fn describe<T>(
    files: &[(String, String)],
    visit: impl FnOnce(&[Description<'_>]) -> T,
) -> Result<T, Error> {
    let lines = source::lines(files)?;
    let spec = Spec::parse(&lines)?;
    let mut described = Vec::<Description<'_>>::new();
    let mut counts = [0; 2];
    for rule in crate::rank::rank(&spec)? {
        let text = format!("{}: {}", rule.line.place, rule.line.text);
        let sets_flags = rule.sets_flags;
        let count = &mut counts[usize::from(sets_flags)];
        *count += 1;
        match described.last_mut().filter(|last| last.text == text) {
            Some(last) => last.forms.end = *count,
            None => {
                let forms = *count - 1..*count;
                described.push(Description {
                    text,
                    sets_flags,
                    forms,
                    pattern: rule.pattern,
                    spec: &spec,
                });
            }
        }
    }
    Ok(visit(&described))
}

/// The `intrinsic` lines of `files`.
pub fn describe_intrinsics(files: &[(String, String)]) -> Result<Vec<Declaration>, Error> {
    let lines = source::lines(files)?;
    let intrinsics = Spec::parse(&lines)?.intrinsics.into_iter();
    Ok(intrinsics.map(|each| each.declaration).collect())
}
