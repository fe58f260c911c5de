//! The declarations of a target's rule files.

use std::collections::HashMap;

use crate::intrinsic::Intrinsic;
use crate::pattern::Pattern;
use crate::source::{Error, Line};
use crate::statement::{Output, Statement};
use crate::types::{Set, Type};

pub struct Predicate {
    pub name: String,
    /// The only operation that it accepts, if there is one.
    pub opcode: Option<String>,
    /// Its immediate takes two words.
    pub is_wide: bool,
}

pub struct Inst {
    pub name: String,
    /// How each result relates to the uses: `def`, `hinted`, `tied`, `loose`, `early` or `paired`.
    pub results: Vec<String>,
    /// Names of `Header` properties.
    pub properties: Vec<&'static str>,
    /// Rust code can name its header and its encoding.
    pub is_public: bool,
    pub form: Form,
}

impl Inst {
    /// The outputs that a statement has `written`, or else the rule's own results.
    pub fn outputs(&self, written: &[Output]) -> Vec<Output> {
        if !written.is_empty() {
            return written.to_vec();
        }
        let implied = |name: &str| Output {
            name: name.into(),
            ty: None,
            fixed: None,
        };
        ["r", "r1"]
            .into_iter()
            .take(self.results.len())
            .map(implied)
            .collect()
    }
}

/// An encoding, and how assembly spells it.
pub struct Form {
    /// A Rust expression.
    pub encoding: String,
    pub syntax: String,
}

impl Form {
    fn parse(text: &str) -> Result<Self, String> {
        let (encoding, syntax) = text.split_once(" as \"").unwrap_or((text, "\""));
        let syntax = syntax
            .strip_suffix('"')
            .ok_or("expected `ENCODING as \"SYNTAX\"`")?;
        Ok(Self {
            encoding: encoding.trim().into(),
            syntax: syntax.into(),
        })
    }
}

#[derive(Clone)]
pub struct Rule<'l> {
    pub line: &'l Line,
    pub sets_flags: bool,
    pub pattern: Pattern,
    pub needs: Vec<String>,
    pub lacks: Vec<String>,
    pub statements: Vec<Statement>,
}

impl Rule<'_> {
    /// Its file, its line's number and its text, on one line.
    pub fn source(&self) -> String {
        let place = self.line.place.rsplit('/').next().unwrap_or_default();
        format!("{place}: {}\n", self.line.text)
    }
}

#[derive(Default)]
pub struct Spec<'l> {
    sets: HashMap<String, Set>,
    pub untying: Vec<String>,
    /// The names after `if` that stand for the bits of an extension, and not of a feature.
    pub extensions: Vec<String>,
    /// The names that may follow `holds` or stand in `if(…)`.
    pub conditions: Vec<String>,
    pub predicates: Vec<Predicate>,
    pub insts: Vec<Inst>,
    /// The encodings that no rule selects, each with its name if Rust code needs one.
    pub forms: Vec<(Option<String>, Form)>,
    pub rules: Vec<Rule<'l>>,
    pub intrinsics: Vec<Intrinsic<'l>>,
}

const PROPERTIES: [(&str, &str); 4] = [
    ("commutes", "COMMUTES"),
    ("reads_flags", "READS_FLAGS"),
    ("calls", "CALLS"),
    ("rematerializable", "REMATERIALIZABLE"),
];

impl<'l> Spec<'l> {
    pub fn parse(lines: &'l [Line]) -> Result<Self, Error> {
        let mut spec = Self::default();
        for line in lines {
            let (keyword, rest) = line.text.split_once(' ').unwrap_or((&line.text, ""));
            match keyword {
                "types" => spec.types(rest),
                "untying" => {
                    spec.untying
                        .extend(rest.split_whitespace().map(String::from));
                    Ok(())
                }
                "extensions" => {
                    spec.extensions
                        .extend(rest.split_whitespace().map(String::from));
                    Ok(())
                }
                "conditions" => spec.conditions(rest),
                "predicates" => spec.predicates(rest),
                "inst" => spec.inst(rest),
                "form" => spec.form(rest),
                "intrinsic" => Intrinsic::parse(line, rest, &mut spec)
                    .map(|intrinsic| spec.intrinsics.push(intrinsic)),
                "rule" | "flags" => spec.rule(line, keyword == "flags", rest),
                _ => Err(format!("unknown keyword `{keyword}`")),
            }
            .map_err(|message| line.error(message))?;
        }
        Ok(spec)
    }

    /// The union of types and named sets, written with `|` between them.
    pub fn set(&self, text: &str) -> Result<Set, String> {
        let members = text.split('|').map(|name| {
            let named = self.sets.get(name).cloned();
            named
                .or_else(|| Some([Type::parse(name)?].into()))
                .ok_or_else(|| format!("unknown type `{name}`"))
        });
        Ok(members
            .collect::<Result<Vec<Set>, _>>()?
            .into_iter()
            .flatten()
            .collect())
    }

    pub fn predicate(&self, name: &str) -> Result<usize, String> {
        self.predicates
            .iter()
            .position(|predicate| predicate.name == name)
            .ok_or_else(|| format!("unknown predicate `{name}`"))
    }

    /// Declaring a set again adds to it.
    fn types(&mut self, text: &str) -> Result<(), String> {
        let (name, members) = text
            .split_once('=')
            .ok_or("expected `types NAME = TYPES`")?;
        let set = self.set(&members.split_whitespace().collect::<Vec<_>>().join("|"))?;
        self.sets.entry(name.trim().into()).or_default().extend(set);
        Ok(())
    }

    fn conditions(&mut self, text: &str) -> Result<(), String> {
        let names = text
            .strip_prefix('=')
            .ok_or("expected `conditions = NAMES`")?;
        self.conditions
            .extend(names.split_whitespace().map(String::from));
        Ok(())
    }

    fn form(&mut self, text: &str) -> Result<(), String> {
        let named = text
            .split_once(" = ")
            .filter(|(name, _)| !name.contains(' '));
        let form = Form::parse(named.map_or(text, |(_, form)| form))?;
        self.forms.push((named.map(|(name, _)| name.into()), form));
        Ok(())
    }

    fn predicates(&mut self, text: &str) -> Result<(), String> {
        let (kind, names) = text
            .split_once('=')
            .ok_or("expected `predicates [wide] [OPCODE] = NAMES`")?;
        let is_wide = kind.split_whitespace().any(|word| word == "wide");
        let opcode = kind.split_whitespace().find(|&word| word != "wide");
        let predicate = |name: &str| Predicate {
            name: name.into(),
            opcode: opcode.map(String::from),
            is_wide,
        };
        self.predicates
            .extend(names.split_whitespace().map(predicate));
        Ok(())
    }

    fn inst(&mut self, text: &str) -> Result<(), String> {
        let (head, encoding) = text
            .split_once('=')
            .ok_or("expected `inst NAME ROLES = ENCODING`")?;
        let mut words = head.split_whitespace();
        let name = words.next().ok_or("an instruction needs a name")?;
        if self.insts.iter().any(|inst| inst.name == name) {
            return Err(format!("the instruction `{name}` is declared twice"));
        }
        let mut inst = Inst {
            name: name.into(),
            results: vec![],
            properties: vec![],
            is_public: false,
            form: Form::parse(encoding)?,
        };
        for word in words {
            match (word, PROPERTIES.iter().find(|(name, _)| *name == word)) {
                (_, Some((_, property))) => inst.properties.push(property),
                ("public", _) => inst.is_public = true,
                ("def" | "hinted" | "tied" | "loose" | "early" | "paired", _) => {
                    inst.results.push(word.into())
                }
                _ => return Err(format!("unknown role or property `{word}`")),
            }
        }
        self.insts.push(inst);
        Ok(())
    }

    fn rule(&mut self, line: &'l Line, sets_flags: bool, text: &str) -> Result<(), String> {
        let (pattern, rule) = Rule::parse(line, text)?;
        self.rules.push(Rule {
            sets_flags,
            pattern: Pattern::parse(pattern, self)?,
            ..rule
        });
        Ok(())
    }
}

impl<'l> Rule<'l> {
    /// The text of the pattern, and a rule with all but that.
    pub fn parse<'t>(line: &'l Line, text: &'t str) -> Result<(&'t str, Self), String> {
        let (left, right) = text
            .split_once("=>")
            .ok_or("expected `PATTERN => INSTRUCTIONS`")?;
        let (pattern, features) = left.split_once(" if ").unwrap_or((left, ""));
        let (lacks, needs): (Vec<_>, Vec<_>) = features
            .split_whitespace()
            .partition(|feature| feature.starts_with('!'));
        let constants = |features: Vec<&str>| {
            features
                .iter()
                .map(|name| name.trim_start_matches('!').to_uppercase())
                .collect()
        };
        let statements = right
            .split(';')
            .filter(|text| !text.trim().is_empty())
            .map(Statement::parse)
            .collect::<Result<_, _>>()?;
        let needs = constants(needs);
        let lacks = constants(lacks);
        Ok((
            pattern,
            Self {
                line,
                sets_flags: false,
                pattern: Pattern::default(),
                needs,
                lacks,
                statements,
            },
        ))
    }
}
