//! The `intrinsic` lines: a name, a signature, and the one rule that selects it.

use crate::emit::{Pools, program};
use crate::pattern::Pattern;
use crate::source::{Error, Line};
use crate::spec::{Rule, Spec};
use crate::types::Type;

pub struct Intrinsic<'l> {
    pub name: String,
    /// The operation in the IR.
    opcode: String,
    /// As Rust expressions.
    result: String,
    params: Vec<String>,
    rule: Rule<'l>,
}

/// A type of the IR, which need not be legal, as Rust.
fn rust_type(name: &str) -> Result<String, String> {
    let ty = if name == "ptr" {
        Some("Type::PTR".into())
    } else {
        Type::parse(name).map(Type::to_rust)
    };
    ty.ok_or_else(|| format!("unknown type `{name}`"))
}

impl<'l> Intrinsic<'l> {
    /// Reads `NAME:TYPE [ordered] PARTS:TYPE?predicate… [if FEATURES] => STATEMENTS`.
    pub fn parse(line: &'l Line, text: &str, spec: &Spec<'l>) -> Result<Self, String> {
        let (signature, mut rule) = Rule::parse(line, text)?;
        let mut words = signature.split_whitespace().peekable();
        let (name, result) = words
            .next()
            .and_then(|head| head.split_once(':'))
            .ok_or("expected `NAME:TYPE`")?;
        let own = if words.next_if_eq(&"ordered").is_some() {
            "OrderedIntrinsic"
        } else {
            "Intrinsic"
        };
        let common = text
            .rsplit("=>")
            .next()
            .map(str::trim)
            .filter(|right| right.starts_with(char::is_uppercase));
        let mut params = vec![];
        for word in words {
            let (parts, rest) = word
                .split_once(':')
                .ok_or_else(|| format!("the parameter `{word}` has no type"))?;
            let (ty, predicates) = rest.split_at(rest.find('?').unwrap_or(rest.len()));
            params.push(rust_type(ty)?);
            for part in parts.split(',').filter(|_| common.is_none()) {
                rule.pattern
                    .operands
                    .push(Pattern::parse(&format!("{part}{predicates}"), spec)?);
            }
        }
        if spec.intrinsics.iter().any(|other| other.name == name) {
            return Err(format!("the intrinsic `{name}` is declared twice"));
        }
        if !rule.lacks.is_empty() {
            return Err("an intrinsic cannot ask for a feature to be off".into());
        }
        if common.is_some() {
            rule.statements.clear();
        }
        rule.pattern.opcode = Some("Intrinsic".into());
        Ok(Self {
            name: name.into(),
            opcode: common.unwrap_or(own).into(),
            result: rust_type(result)?,
            params,
            rule,
        })
    }
}

/// The entries of the table, in the order of their names.
pub fn entries(spec: &Spec<'_>, pools: &mut Pools) -> Result<Vec<String>, Error> {
    let mut sorted: Vec<_> = spec.intrinsics.iter().collect();
    sorted.sort_by_key(|intrinsic| &intrinsic.name);
    let entry = |(
        position,
        Intrinsic {
            name,
            opcode,
            result,
            params,
            rule,
        },
    ): (u32, &Intrinsic<'_>)| {
        let hash = name.bytes().fold(0u32, |hash, byte| {
            (hash ^ u32::from(byte)).wrapping_mul(0x9E37_79B9)
        });
        let program = program(rule, spec, pools).map_err(|message| rule.line.error(message))?;
        Ok(format!(
            "Intrinsic {{ name: {name:?}, id: {}, opcode: Opcode::{opcode}, result: {result}, params: &[{}], \
             parts: {}, needs: {}, program: {program} }}",
            hash >> 16 << 16 | position,
            params.join(", "),
            rule.pattern.operands.len(),
            crate::table::union(&rule.needs),
        ))
    };
    (0..).zip(sorted).map(entry).collect()
}
