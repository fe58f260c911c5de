//! The left side of a rule.

use std::iter::Peekable;

use crate::nodes;
use crate::spec::Spec;
use crate::types::Set;

/// A tree of operations, with variables and constants at its leaves.
#[derive(Clone, Default, PartialEq)]
pub struct Pattern {
    pub name: Option<String>,
    pub opcode: Option<String>,
    /// Written in brackets, with its operands.
    pub is_operation: bool,
    /// Folded even if something else uses it too.
    pub is_shared: bool,
    pub types: Option<Set>,
    pub memory: Option<Set>,
    pub number: Option<i8>,
    /// A Rust expression for the node's detail.
    pub detail: Option<String>,
    pub predicates: Vec<usize>,
    pub operands: Vec<Pattern>,
}

/// A node of a pattern in the order of matching, with the slot and operand position that it is
/// reached from.
pub struct Slot<'p> {
    pub pattern: &'p Pattern,
    pub parent: Option<(usize, usize)>,
}

impl Pattern {
    pub fn parse(text: &str, spec: &Spec<'_>) -> Result<Self, String> {
        let spaced = text.replace('(', " ( ").replace(')', " ) ");
        let mut tokens = spaced.split_whitespace().peekable();
        let pattern = Self::tree(&mut tokens, spec)?;
        tokens.next().map_or(Ok(pattern), |extra| {
            Err(format!("unexpected `{extra}` after the pattern"))
        })
    }

    fn tree<'t>(
        tokens: &mut Peekable<impl Iterator<Item = &'t str>>,
        spec: &Spec<'_>,
    ) -> Result<Self, String> {
        let is_operation = tokens.next_if_eq(&"(").is_some();
        let mut pattern = Self::head(
            tokens.next().ok_or("the pattern ends early")?,
            is_operation,
            spec,
        )?;
        while is_operation && tokens.next_if_eq(&")").is_none() {
            pattern.operands.push(Self::tree(tokens, spec)?);
        }
        if let Some(opcode) = pattern.opcode.as_deref().filter(|_| is_operation) {
            let signature =
                nodes::signature(opcode).ok_or_else(|| format!("unknown operation `{opcode}`"))?;
            let wanted = signature.terms.len() - 1;
            let given = pattern.operands.len();
            if given > wanted || given < wanted && !signature.variadic {
                return Err(format!("`{opcode}` takes {wanted} operands, not {given}"));
            }
        }
        Ok(pattern)
    }

    /// Reads `name@Opcode*:types/memory=detail?predicate`, or a variable or number with the same
    /// suffixes.
    fn head(text: &str, is_operation: bool, spec: &Spec<'_>) -> Result<Self, String> {
        let mut pattern = Self {
            is_operation,
            ..Self::default()
        };
        let mut parts = text.split('?');
        let mut text = parts.next().unwrap_or_default();
        let mut suffix = |mark: char| {
            let (rest, suffix) = text.split_once(mark)?;
            text = rest;
            Some(suffix)
        };
        pattern.detail = suffix('=').map(String::from);
        pattern.memory = suffix('/').map(|set| spec.set(set)).transpose()?;
        pattern.types = suffix(':').map(|set| spec.set(set)).transpose()?;
        pattern.is_shared = suffix('*').is_some();
        if is_operation {
            let (name, opcode) = text
                .split_once('@')
                .map_or((None, text), |(name, opcode)| (Some(name.into()), opcode));
            pattern.name = name;
            pattern.opcode = Some(opcode.into());
        } else if let Ok(number) = text.parse() {
            pattern.number = Some(number);
            pattern.opcode = Some("Const".into());
        } else if text.parse::<i128>().is_ok() {
            return Err(format!(
                "`{text}` is too large for a pattern, so it needs a predicate"
            ));
        } else if text != "_" {
            pattern.name = Some(text.into());
        }
        for name in parts {
            let predicate = spec.predicate(name)?;
            pattern.predicates.push(predicate);
            if let Some(wanted) = &spec.predicates[predicate].opcode
                && pattern.opcode.get_or_insert_with(|| wanted.clone()) != wanted
            {
                return Err(format!("the predicate `{name}` is only for `{wanted}`"));
            }
        }
        Ok(pattern)
    }

    /// The nodes, each after its parent. Simple operands come first, so that a mismatch shows
    /// early.
    pub fn slots(&self) -> Vec<Slot<'_>> {
        let mut slots = vec![Slot {
            pattern: self,
            parent: None,
        }];
        let mut next = 0;
        while let Some(&Slot { pattern, .. }) = slots.get(next) {
            let mut operands: Vec<_> = pattern.operands.iter().enumerate().collect();
            operands.sort_by_key(|(_, operand)| operand.opcode.is_none());
            slots.extend(operands.into_iter().map(|(index, pattern)| Slot {
                pattern,
                parent: Some((next, index)),
            }));
            next += 1;
        }
        slots
    }

    /// This pattern with a set of types for each of its slots.
    pub fn with_types(&self, types: Vec<Set>) -> Self {
        let slots = self.slots();
        let mut typed = self.clone();
        for (index, set) in types.into_iter().enumerate() {
            let path: Vec<_> =
                std::iter::successors(slots[index].parent, |&(parent, _)| slots[parent].parent)
                    .collect();
            path.iter()
                .rev()
                .fold(&mut typed, |node, &(_, operand)| {
                    &mut node.operands[operand]
                })
                .types = Some(set);
        }
        typed
    }

    /// This pattern, then each form of it with commutative operands exchanged. Constants stay on
    /// the right.
    pub fn commuted_forms(&self) -> Vec<Self> {
        let mut forms = vec![Self {
            operands: vec![],
            ..self.clone()
        }];
        for operand in &self.operands {
            let choices = operand.commuted_forms();
            let extend = |form: &Self, choice: &Self| Self {
                operands: [&form.operands[..], std::slice::from_ref(choice)].concat(),
                ..form.clone()
            };
            forms = forms
                .iter()
                .flat_map(|form| choices.iter().map(|choice| extend(form, choice)))
                .collect();
        }
        let commutes = self
            .opcode
            .as_deref()
            .and_then(nodes::signature)
            .is_some_and(|signature| signature.commutes);
        if commutes
            && self.operands.iter().any(|operand| operand.is_operation)
            && self.operands[1].opcode.as_deref() != Some("Const")
        {
            let swapped = |form: &Self| Self {
                operands: form.operands.iter().rev().cloned().collect(),
                ..form.clone()
            };
            forms.extend(forms.iter().map(swapped).collect::<Vec<_>>());
        }
        forms
    }
}
