//! Writes the tables as Rust source, to be included where the target's encodings, registers and
//! features are in scope.

use crate::emit::{Pools, intern, program};
use crate::source::Error;
use crate::spec::{Form, Rule, Spec};
use crate::types::Set;

pub fn write(spec: &Spec<'_>, rules: &[Rule<'_>]) -> Result<String, Error> {
    let mut pools = Pools::default();
    let mut entries = [Vec::new(), Vec::new()];
    let mut conditions = vec![];
    for rule in rules {
        let pattern = &rule.pattern;
        let program =
            program(rule, spec, &mut pools).map_err(|message| rule.line.error(message))?;
        let is_deep = pattern
            .operands
            .iter()
            .any(|operand| operand.is_operation && !operand.is_shared);
        let needs = union(&rule.needs);
        let lacks = union(&rule.lacks);
        let condition = format!(
            "dagling_core::target::patterns::Condition {{ is_deep: {is_deep}, needs: ({needs}) as u16, lacks: ({lacks}) as u16 }}"
        );
        let condition = intern(&mut conditions, &condition);
        let [first, second] = [0, 1].map(|position| {
            let operand = pattern.operands.get(position);
            operand
                .and_then(|operand| operand.opcode.as_deref())
                .unwrap_or("Nop")
        });
        let operands = format!(
            "dagling_core::target::patterns::OperandOpcodes::new(Opcode::{first}, Opcode::{second})"
        );
        entries[usize::from(rule.sets_flags)].push(format!(
            "Rule {{ opcode: Opcode::{}, condition: {condition}, program: {program}, types: {}, operands: {operands} }} /* {} */",
            pattern.opcode.as_deref().unwrap_or("Nop"),
            pattern.types.as_ref().map_or("Types::ANY".into(), set),
            rule.line.place,
        ));
    }
    let intrinsics = list(crate::intrinsic::entries(spec, &mut pools)?);
    let header = |position| header(spec, position);
    let public = spec
        .insts
        .iter()
        .enumerate()
        .filter(|(_, inst)| inst.is_public);
    let constants = public.map(|(position, inst)| {
        format!(
            "pub const {}: Header = {};\n",
            inst.name.to_uppercase(),
            header(position)
        )
    });
    let [values, flags] = entries.map(list);
    let in_order = [false, true]
        .into_iter()
        .flat_map(|flags| rules.iter().filter(move |rule| rule.sets_flags == flags));
    let sources: String = in_order.map(Rule::source).collect();
    Ok(format!(
        "{constants}{named_encodings}
pub static ENCODINGS: &[Encoding] = &[Encoding::NOTHING, {encodings}];
pub static TABLE: RuleTable = RuleTable {{
values: RuleSet::new(&[{values}]),
flags: &[{flags}],
intrinsics: &[{intrinsics}],
steps: &[{steps}],
conditions: &[{conditions}],
sets: &[{sets}],
types: &[{types}],
predicates: &[{predicates}],
headers: &[Header::ENTRY, {headers}],
untying: {untying},

sources: if dagling_core::INSPECTS {{ {sources:?} }} else {{ \"\" }},
}};
#[cfg(feature = \"assembly\")]
pub const SPELLINGS: &[dagling_core::target::assembly::Spelling<Encoding>] = &[{spellings}];
",
        constants = constants.collect::<String>(),
        named_encodings = named_encodings(spec),
        encodings = list(spec.insts.iter().map(|inst| inst.form.encoding.clone())),
        spellings = list(spellings(spec, &pools)),
        steps = list(pools.steps.iter().map(|step| format!("Step::{step}"))),
        conditions = list(conditions),
        sets = list(pools.sets.iter().map(set)),
        types = list(pools.types.iter().map(|ty| ty.to_rust())),
        predicates = list(
            spec.predicates
                .iter()
                .map(|predicate| format!("predicates::{}", predicate.name))
        ),
        headers = list((0..spec.insts.len()).map(header)),
        untying = union(
            &spec
                .untying
                .iter()
                .map(|feature| feature.to_uppercase())
                .collect::<Vec<_>>()
        ),
    ))
}

/// The `Header` of the instruction at `position`.
pub fn header(spec: &Spec<'_>, position: usize) -> String {
    let properties = spec.insts[position].properties.iter();
    let properties: String = properties
        .map(|property| format!(" | Header::{property}"))
        .collect();
    format!("Header({}{properties})", position + 1)
}

/// The module `asm`, which has a constant for each `public` instruction and each named form.
fn named_encodings(spec: &Spec<'_>) -> String {
    let public = spec
        .insts
        .iter()
        .filter(|inst| inst.is_public)
        .map(|inst| (&inst.name, &inst.form));
    let forms = spec
        .forms
        .iter()
        .filter_map(|(name, form)| Some((name.as_ref()?, form)));
    let mut encodings = Vec::new();
    let mut constants = String::new();
    for (position, (name, form)) in public.chain(forms).enumerate() {
        encodings.push(form.encoding.clone());
        constants += &format!(
            "    pub const {}: super::Encoding = super::NAMED[{position}];\n",
            name.to_uppercase()
        );
    }
    // The expressions stay outside the module, where its names cannot hide those that they use.
    format!(
        "const NAMED: &[Encoding] = &[{}];\npub mod asm {{\n{constants}}}\n",
        list(encodings)
    )
}

fn spellings(spec: &Spec<'_>, pools: &Pools) -> Vec<String> {
    let spelling = |name: &str, Form { encoding, syntax }: &Form, uses: usize, results: usize| {
        let strings: Vec<_> = encoding.split('"').skip(1).step_by(2).collect();
        format!(
            "dagling_core::target::assembly::Spelling {{ name: {name:?}, syntax: {syntax:?}, encoding: {encoding}, \
             strings: &{strings:?}, uses: {uses}, results: {results} }}"
        )
    };
    let insts = spec.insts.iter().enumerate().map(|(position, inst)| {
        spelling(
            &inst.name,
            &inst.form,
            pools.uses.get(&position).copied().unwrap_or(0),
            inst.results.len(),
        )
    });
    insts
        .chain(spec.forms.iter().map(|(_, form)| spelling("", form, 0, 0)))
        .collect()
}

pub fn list(items: impl IntoIterator<Item = String>) -> String {
    items
        .into_iter()
        .map(|item| format!("\n    {item},"))
        .collect()
}

pub fn union(features: &[String]) -> String {
    if features.is_empty() {
        "0u32".into()
    } else {
        features.join(" | ")
    }
}

fn set(types: &Set) -> String {
    types.iter().fold("Types::NONE".into(), |set, ty| {
        format!("{set}.or(Types::one({}))", ty.to_rust())
    })
}
