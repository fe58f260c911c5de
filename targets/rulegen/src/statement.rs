//! The right side of a rule.

/// A number, or what a predicate makes of a node.
#[derive(Clone)]
pub enum Number {
    Literal(i16),
    Predicate { predicate: String, of: String },
}

/// What stands in `if(…)` or after `holds`.
#[derive(Clone)]
pub enum Condition {
    /// A declared condition, or in `if(…)` a node that sets the flags first.
    Name(String),
    /// The condition that a predicate gives for a node.
    Predicate { predicate: String, of: String },
}

#[derive(Clone)]
pub enum Argument {
    /// A node or a register, perhaps in a fixed register. A node with a predicate is an immediate.
    Name(String, Option<String>),
    Number(Number),
    Address(String),
    Cell(String),
    Pooled(String),
    PooledNumber(Number),
}

#[derive(Clone)]
pub struct Output {
    pub name: String,
    pub ty: Option<String>,
    pub fixed: Option<String>,
}

#[derive(Clone)]
pub enum Statement {
    /// `outputs = name.size if(condition) arguments`. A lone name may also be a node that the
    /// result renames.
    Instruction {
        outputs: Vec<Output>,
        name: String,
        size: Option<String>,
        condition: Option<Condition>,
        arguments: Vec<Argument>,
    },
    /// Ends a flags rule with the condition that holds.
    Holds(Condition),
}

impl Statement {
    /// Whether it computes the register `name`. With no outputs, it computes the first result.
    pub fn defines(&self, name: &str) -> bool {
        let Self::Instruction { outputs, .. } = self else {
            return false;
        };
        outputs.iter().any(|output| output.name == name) || outputs.is_empty() && name == "r"
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let (outputs, text) = text.split_once('=').unwrap_or(("", text));
        let mut words = text.split_whitespace().peekable();
        let head = words.next().ok_or("expected an instruction")?;
        if head == "holds" {
            let condition = words.next().ok_or("expected a condition after `holds`")?;
            return Ok(Self::Holds(Condition::parse(condition)));
        }
        let (name, size) = split(head, '.');
        let condition = words
            .next_if(|word| word.starts_with("if("))
            .and_then(|word| word[3..].strip_suffix(')'));
        let condition = condition.map(Condition::parse);
        let outputs = outputs
            .split([',', ' '])
            .filter(|word| !word.is_empty())
            .map(|word| {
                let (word, fixed) = split(word, '@');
                let (name, ty) = split(&word, ':');
                Output { name, ty, fixed }
            });
        Ok(Self::Instruction {
            outputs: outputs.collect(),
            name,
            size,
            condition,
            arguments: words.map(Argument::parse).collect(),
        })
    }
}

impl Condition {
    fn parse(word: &str) -> Self {
        match Number::parse(word) {
            Some(Number::Predicate { predicate, of }) => Self::Predicate { predicate, of },
            _ => Self::Name(word.into()),
        }
    }
}

impl Number {
    fn parse(word: &str) -> Option<Self> {
        if let Some((predicate, of)) = word.strip_suffix(')').and_then(|word| word.split_once('('))
        {
            return Some(Self::Predicate {
                predicate: predicate.into(),
                of: of.into(),
            });
        }
        word.strip_prefix("0x")
            .map_or_else(|| word.parse(), |digits| i16::from_str_radix(digits, 16))
            .ok()
            .map(Self::Literal)
    }
}

impl Argument {
    fn parse(word: &str) -> Self {
        match word.strip_suffix(']').and_then(|word| word.split_once('[')) {
            Some(("cell", inner)) => Self::Cell(inner.into()),
            Some(("pool", inner)) => {
                Number::parse(inner).map_or(Self::Pooled(inner.into()), Self::PooledNumber)
            }
            Some(("", inner)) => Self::Address(inner.into()),
            _ => Number::parse(word).map(Self::Number).unwrap_or_else(|| {
                let (name, fixed) = split(word, '@');
                Self::Name(name, fixed)
            }),
        }
    }
}

fn split(word: &str, mark: char) -> (String, Option<String>) {
    word.split_once(mark)
        .map_or((word.into(), None), |(head, tail)| {
            (head.into(), Some(tail.into()))
        })
}
