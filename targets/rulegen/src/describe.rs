//! Shows rules to the test that makes each of them fire.

use std::ops::Range;

use crate::emit::{Pools, steps};
use crate::infer::Constraints;
use crate::pattern::Pattern;
use crate::source::{self, Error};
use crate::spec::Spec;

pub struct Description<'s> {
    /// The rule's place and text.
    pub text: String,
    pub sets_flags: bool,
    /// Where the steps of each of its commuted forms lie in the table.
    pub forms: Vec<Range<usize>>,
    pattern: Pattern,
    spec: &'s Spec<'s>,
}

impl Description<'_> {
    /// The pattern with one type at each node. `choose` picks one of so many.
    pub fn sample(&self, choose: &mut dyn FnMut(usize) -> usize) -> Pattern {
        let slots = self.pattern.slots();
        let Ok(mut constraints) = Constraints::annotated(&slots, self.spec) else { return self.pattern.clone() };
        for slot in 0..slots.len() {
            let set = &constraints.sets[slot];
            let chosen = set.iter().copied().skip(choose(set.len().max(1))).take(1).collect();
            constraints.narrow(slot, &chosen);
        }
        self.pattern.with_types(constraints.sets)
    }
}

/// Gives `visit` the rules of `files`, in the order of the table.
pub fn describe<T>(files: &[(String, String)], visit: impl FnOnce(&[Description<'_>]) -> T) -> Result<T, Error> {
    let lines = source::lines(files)?;
    let spec = Spec::parse(&lines)?;
    let (mut described, mut pools, mut end) = (Vec::<Description<'_>>::new(), Pools::default(), 0);
    for rule in crate::rank::rank(&spec)? {
        let (start, text) = (end, format!("{}: {}", rule.line.place, rule.line.text));
        end += steps(&rule, &spec, &mut pools).map_err(|message| rule.line.error(message))?.len();
        if described.last().is_none_or(|last| last.text != text) {
            described.push(Description {
                text,
                sets_flags: rule.sets_flags,
                forms: vec![],
                pattern: rule.pattern,
                spec: &spec,
            });
        }
        described.last_mut().into_iter().for_each(|last| last.forms.push(start..end));
    }
    Ok(visit(&described))
}
