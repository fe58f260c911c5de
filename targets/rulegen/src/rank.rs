//! Orders the rules, since the matcher takes the first that fits.
//!
//! The rule that matches more goes first, then the one whose predicates are declared earlier. The
//! order of the lines never decides: two rules of equal rank that can match the same tree are an
//! error.

use std::cmp::Reverse;

use crate::infer::infer;
use crate::pattern::Pattern;
use crate::source::Error;
use crate::spec::{Rule, Spec};

type Rank = (bool, Option<String>, Reverse<u32>, Vec<usize>);

/// Every form of every rule, grouped by kind and root, best first. Each node is annotated with its
/// inferred types.
pub fn rank<'l>(spec: &Spec<'l>) -> Result<Vec<Rule<'l>>, Error> {
    let mut ranked: Vec<(Rank, Rule<'l>)> = Vec::new();
    for rule in &spec.rules {
        let slots = rule.pattern.slots();
        let types = infer(&slots, spec).map_err(|message| rule.line.error(message))?;
        let typed = Rule {
            pattern: rule.pattern.with_types(types),
            ..rule.clone()
        };
        let mut predicates: Vec<_> = slots
            .iter()
            .flat_map(|slot| slot.pattern.predicates.clone())
            .collect();
        predicates.sort_unstable();
        let score = size(&rule.pattern) + rule.needs.len() as u32;
        let rank = (
            rule.sets_flags,
            rule.pattern.opcode.clone(),
            Reverse(score),
            predicates,
        );
        if let Some((_, rival)) = ranked
            .iter()
            .find(|(other, rival)| *other == rank && rules_overlap(&typed, rival))
        {
            return Err(rule.line.error(format!(
                "this rule ties with the one at {} on some trees",
                rival.line.place
            )));
        }
        ranked.push((rank, typed));
    }
    ranked.sort_by(|(one, _), (other, _)| one.cmp(other));
    let forms = |rule: Rule<'l>| {
        rule.pattern
            .commuted_forms()
            .into_iter()
            .map(move |pattern| Rule {
                pattern,
                ..rule.clone()
            })
    };
    Ok(ranked
        .into_iter()
        .flat_map(|(_, rule)| forms(rule))
        .collect())
}

/// An operation counts for more than any test of a node, and a constant for more than an operation.
fn size(pattern: &Pattern) -> u32 {
    let own = match pattern.opcode {
        None => 0,
        Some(_) if !pattern.operands.is_empty() => 8,
        Some(_) if pattern.number.is_some() => 14,
        Some(_) => 10,
    };
    let tests = pattern.predicates.len() as u32 + u32::from(pattern.detail.is_some());
    own + 2 * tests + pattern.operands.iter().map(size).sum::<u32>()
}

fn rules_overlap(one: &Rule<'_>, other: &Rule<'_>) -> bool {
    let excludes = |one: &Rule<'_>, other: &Rule<'_>| {
        one.needs
            .iter()
            .any(|feature| other.lacks.contains(feature))
    };
    !excludes(one, other) && !excludes(other, one) && overlap(&one.pattern, &other.pattern)
}

fn overlap(one: &Pattern, other: &Pattern) -> bool {
    fn agree<T>(one: &Option<T>, other: &Option<T>, meet: impl Fn(&T, &T) -> bool) -> bool {
        one.as_ref()
            .zip(other.as_ref())
            .is_none_or(|(one, other)| meet(one, other))
    }
    agree(&one.opcode, &other.opcode, PartialEq::eq)
        && agree(&one.number, &other.number, PartialEq::eq)
        && agree(&one.detail, &other.detail, PartialEq::eq)
        && agree(&one.types, &other.types, |one, other| {
            !one.is_disjoint(other)
        })
        && agree(&one.memory, &other.memory, |one, other| {
            !one.is_disjoint(other)
        })
        && one
            .operands
            .iter()
            .zip(&other.operands)
            .all(|(one, other)| overlap(one, other))
}
