//! Flattens the rules about single scalar operations into templates for the baseline tier.
//!
//! The format is described in the core's `target/templates.rs`. A rule that does not fit it is left
//! out, and the DAG still has it. Equal runs of tests, instructions, operands and immediates are
//! stored once.

mod instructions;
mod tree;

use crate::emit::{intern, intern_run};
use crate::source::Error;
use crate::spec::{Rule, Spec};
use crate::table::{list, union};
use instructions::Body;
use tree::Tree;

/// What templates refer to by position, as Rust expressions.
#[derive(Default)]
struct Pools {
    tests: Vec<String>,
    requirements: Vec<String>,
    instructions: Vec<String>,
    operands: Vec<String>,
    immediates: Vec<String>,
    /// Positions among the predicates of the rules. The tier links only those that it asks.
    predicates: Vec<usize>,
}

/// A position that must fit a byte. The greatest means none.
fn byte(position: usize) -> Result<u8, String> {
    u8::try_from(position)
        .ok()
        .filter(|&position| position < u8::MAX)
        .ok_or_else(|| "a table of the baseline tier passes the limit of 255 entries".into())
}

/// The module `templates`, for `rules` in the order of their ranks.
pub fn write(spec: &Spec<'_>, rules: &[Rule<'_>]) -> Result<String, Error> {
    let flat: Vec<_> = rules
        .iter()
        .filter_map(|rule| Some((rule, Tree::of(rule)?)))
        .filter(|(rule, tree)| Body::is_possible(rule, tree, spec))
        .collect();
    let mut pools = Pools {
        tests: vec!["Test::End".into()],
        ..Pools::default()
    };
    let mut templates = vec![];
    let mut starts = vec![];
    let mut flags_starts = [u8::MAX; 3];
    let key = |rule: &Rule<'_>| (rule.sets_flags, rule.pattern.opcode.clone());
    for group in flat.chunk_by(|(one, _), (other, _)| key(one) == key(other)) {
        let (first, _) = group[0];
        let start = byte(templates.len()).map_err(|message| first.line.error(message))?;
        match (first.sets_flags, first.pattern.opcode.as_deref()) {
            (false, opcode) => {
                starts.push(format!("(Opcode::{}, {start})", opcode.unwrap_or("Nop")))
            }
            (true, Some("ICmp")) => flags_starts[1] = start,
            (true, Some(_)) => flags_starts[2] = start,
            (true, None) => flags_starts[0] = start,
        }
        for (position, (rule, tree)) in group.iter().enumerate() {
            let is_last = position + 1 == group.len();
            let template = template(rule, tree, is_last, spec, &mut pools);
            templates.push(template.map_err(|message| rule.line.error(message))?);
        }
    }
    let predicate = |&position: &usize| format!("predicates::{}", spec.predicates[position].name);
    let untying: Vec<_> = spec
        .untying
        .iter()
        .map(|name| name.to_uppercase())
        .collect();
    let names: Vec<_> = spec.insts.iter().map(|inst| inst.name.as_str()).collect();
    Ok(format!(
        "pub mod templates {{
use super::*;
use dagling_core::mir::Operand;
use dagling_core::target::templates::{{Form, *}};
pub static TABLE: Templates = Templates {{
    templates: &[{templates}],
    starts: Templates::index(&[{starts}]),
    flags_starts: {flags_starts:?},
    tests: &[{tests}],
    requirements: &[{requirements}],
    instructions: &[{instructions}],
    operands: &[{operands}],
    immediates: &[{immediates}],
    predicates: &[{predicates}],
    untying: {untying},
    names: if dagling_core::INSPECTS {{ \"entry {names}\" }} else {{ \"\" }},
    sources: if dagling_core::INSPECTS {{ {sources:?} }} else {{ \"\" }},
}};
}}
",
        templates = list(templates),
        starts = list(starts),
        tests = list(pools.tests),
        requirements = list(pools.requirements),
        instructions = list(pools.instructions),
        operands = list(pools.operands),
        immediates = list(pools.immediates),
        predicates = list(pools.predicates.iter().map(predicate)),
        untying = union(&untying),
        names = names.join(" "),
        sources = flat
            .iter()
            .map(|(rule, _)| rule.source())
            .collect::<String>(),
    ))
}

fn template(
    rule: &Rule<'_>,
    tree: &Tree<'_>,
    is_last: bool,
    spec: &Spec<'_>,
    pools: &mut Pools,
) -> Result<String, String> {
    let mut tests = vec![];
    if !rule.needs.is_empty() || !rule.lacks.is_empty() {
        let requirement = format!(
            "Requirement {{ needs: {}, lacks: {} }}",
            union(&rule.needs),
            union(&rule.lacks)
        );
        let position = intern(&mut pools.requirements, &requirement);
        tests.push(format!("Test::Features({position})"));
    }
    tests.extend(tree.tests(&mut pools.predicates));
    tests.push("Test::End".into());
    let body = Body::new(rule, tree, spec, pools)?;
    Ok(format!(
        "Template {{ ruled_out_by: {}, first: {}, count: {}, count_for_first: {}, tests: {}, \
         in_registers: {}, ends_with_result: {}, form: Form::{}, is_last: {is_last}, holds: {} }} /* {} */",
        tree.ruled_out_by(),
        intern_run(&mut pools.instructions, &body.instructions),
        body.instructions.len(),
        body.count_for_first,
        byte(intern_run(&mut pools.tests, &tests))?,
        body.in_registers,
        body.ends_with_result,
        body.form,
        body.holds,
        rule.line.place,
    ))
}
