//! The `intrinsic` lines: a name, a signature, and the rule that selects it.

use crate::emit::{Pools, program};
use crate::formula;
use crate::pattern::Pattern;
use crate::source::{Error, Line};
use crate::spec::{Rule, Spec};
use crate::table::union;
use crate::types::{Kind, Type};

/// What a line says of an intrinsic, apart from its rule. Types are as the line spells them.
#[derive(Clone)]
pub struct Declaration {
    pub name: String,
    /// The file and the line.
    pub place: String,
    /// Several are the fields of a struct.
    pub results: Vec<String>,
    pub params: Vec<Parameter>,
    /// The features and the extensions that it needs.
    pub needs: Vec<String>,
    pub is_ordered: bool,
    /// It is a second rule, for a special case.
    pub is_preferred: bool,
}

#[derive(Clone)]
pub struct Parameter {
    pub name: String,
    pub ty: String,
    /// The least and the greatest, if it must be a constant in a range.
    pub range: Option<(i64, i64)>,
}

pub struct Intrinsic<'l> {
    pub declaration: Declaration,
    /// The operation in the IR.
    opcode: String,
    /// As Rust expressions.
    result: String,
    params: Vec<String>,
    /// As in the core's `Particulars`.
    floating: u8,
    extensions: Vec<String>,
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

/// The IR gives an intrinsic one result. For a struct, that has a whole register for each field.
fn carrier(fields: &[String], spec: &Spec<'_>) -> Result<String, String> {
    let count = fields.len() as u32;
    let word = spec.set("word")?.last().map_or(0, |word| word.lane_bits);
    match fields {
        [only] => rust_type(only),
        [first, ..] if first.starts_with('v') => rust_type(&format!("v{}i8", 16 * count)),
        _ => rust_type(&format!("i{}", word * count)),
    }
}

/// Whether a value of this type would lie in a general register.
fn is_integer(name: &str) -> bool {
    Type::parse(name).is_some_and(|ty| ty.kind == Kind::Int && ty.lanes <= 1)
}

impl<'l> Intrinsic<'l> {
    /// Reads `NAME:TYPES PROPERTIES PARTS:TYPE?predicate… [if FEATURES] => STATEMENTS`.
    pub fn parse(line: &'l Line, written: &str, spec: &mut Spec<'l>) -> Result<Self, String> {
        let text = formula::replace(written, spec);
        let (signature, mut rule) = Rule::parse(line, &text)?;
        let mut words = signature
            .split_whitespace()
            .zip(written.split_whitespace())
            .peekable();
        let (name, results) = words
            .next()
            .and_then(|(head, _)| head.split_once(':'))
            .ok_or("expected `NAME:TYPE`")?;
        let [is_preferred, is_ordered, is_floating] = ["preferred", "ordered", "floating"]
            .map(|property| words.next_if(|&(word, _)| word == property).is_some());
        let mut declaration = Declaration {
            name: name.into(),
            place: line.place.clone(),
            results: results.split('+').map(String::from).collect(),
            params: vec![],
            needs: rule.needs.iter().map(|need| need.to_lowercase()).collect(),
            is_ordered,
            is_preferred,
        };
        let common = text
            .rsplit("=>")
            .next()
            .map(str::trim)
            .filter(|right| right.starts_with(char::is_uppercase));
        let mut params = vec![];
        let mut floating = u8::from(is_floating && is_integer(results));
        for (word, written) in words {
            let (parts, rest) = word
                .split_once(':')
                .ok_or_else(|| format!("the parameter `{word}` has no type"))?;
            let (ty, predicates) = rest.split_at(rest.find('?').unwrap_or(rest.len()));
            params.push(rust_type(ty)?);
            if is_floating && is_integer(ty) && predicates.is_empty() {
                floating |= 1u8
                    .checked_shl(params.len() as u32)
                    .ok_or("a `floating` intrinsic has at most seven parameters")?;
            }
            declaration.params.push(Parameter {
                name: parts.into(),
                ty: ty.into(),
                range: written
                    .split_once('?')
                    .and_then(|(_, range)| formula::range(range)),
            });
            for part in parts.split(',').filter(|_| common.is_none()) {
                rule.pattern
                    .operands
                    .push(Pattern::parse(&format!("{part}{predicates}"), spec)?);
            }
        }
        let is_same = |other: &Self| {
            other.declaration.name == name && other.declaration.is_preferred == is_preferred
        };
        if spec.intrinsics.iter().any(is_same) {
            return Err(format!("the intrinsic `{name}` is declared twice"));
        }
        if !rule.lacks.is_empty() {
            return Err("an intrinsic cannot ask for a feature to be off".into());
        }
        if declaration.results.len() > 2 && !is_ordered {
            return Err("only an `ordered` intrinsic can have over two results".into());
        }
        if common.is_some() {
            rule.statements.clear();
        }
        rule.pattern.opcode = Some("Intrinsic".into());
        let is_extension = |need: &mut String| spec.extensions.contains(&need.to_lowercase());
        let extensions = rule.needs.extract_if(.., is_extension);
        let own = if is_ordered {
            "OrderedIntrinsic"
        } else {
            "Intrinsic"
        };
        Ok(Self {
            opcode: common.unwrap_or(own).into(),
            result: carrier(&declaration.results, spec)?,
            params,
            floating,
            extensions: extensions
                .map(|name| format!("extension::{name}"))
                .collect(),
            rule,
            declaration,
        })
    }

    fn program(&self, spec: &Spec<'_>, pools: &mut Pools) -> Result<String, Error> {
        program(&self.rule, spec, pools).map_err(|message| self.rule.line.error(message))
    }

    fn particulars(
        &self,
        preferred: Option<&Self>,
        spec: &Spec<'_>,
        pools: &mut Pools,
    ) -> Result<String, Error> {
        let preferred = match preferred {
            Some(other) => format!(
                "Some((({}) as u16, {}))",
                union(&other.rule.needs),
                other.program(spec, pools)?
            ),
            None if self.extensions.is_empty() && self.floating == 0 => {
                return Ok("Particulars::NONE".into());
            }
            None => "None".into(),
        };
        Ok(format!(
            "Particulars::new(({}) as u16, {}, {preferred})",
            union(&self.extensions),
            self.floating
        ))
    }

    /// Whether it can be the preferred rule of `other`.
    fn refines(&self, other: &Self) -> bool {
        self.declaration.name == other.declaration.name
            && (&self.result, &self.params) == (&other.result, &other.params)
            && self.floating == other.floating
            && self.extensions.is_empty()
    }
}

/// The entries of the table, in the order of their names.
pub fn entries(spec: &Spec<'_>, pools: &mut Pools) -> Result<Vec<String>, Error> {
    let (preferred, mut sorted): (Vec<_>, Vec<_>) = spec
        .intrinsics
        .iter()
        .partition(|intrinsic| intrinsic.declaration.is_preferred);
    sorted.sort_by_key(|intrinsic| &intrinsic.declaration.name);
    let is_stray = |one: &&&Intrinsic<'_>| !sorted.iter().any(|other| one.refines(other));
    if let Some(stray) = preferred.iter().find(is_stray) {
        let message = "a `preferred` line needs another with the same name and types";
        return Err(stray.rule.line.error(message));
    }
    let entry = |(position, intrinsic): (u32, &Intrinsic<'_>)| {
        let Intrinsic {
            declaration: Declaration { name, .. },
            opcode,
            result,
            params,
            rule,
            ..
        } = intrinsic;
        let hash = name.bytes().fold(0u32, |hash, byte| {
            (hash ^ u32::from(byte)).wrapping_mul(0x9E37_79B9)
        });
        let preferred = preferred.iter().find(|other| other.refines(intrinsic));
        Ok(format!(
            "Intrinsic {{ name: {name:?}, id: {}, opcode: Opcode::{opcode}, result: {result}, params: &[{}], \
             parts: {}, needs: {}, program: {}, particulars: {} }}",
            hash >> 16 << 16 | position,
            params.join(", "),
            rule.pattern.operands.len(),
            union(&rule.needs),
            intrinsic.program(spec, pools)?,
            intrinsic.particulars(preferred.copied(), spec, pools)?,
        ))
    };
    (0..).zip(sorted.iter().copied()).map(entry).collect()
}
