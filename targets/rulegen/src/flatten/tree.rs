//! The left side of a template: a pattern whose nodes lie in the baseline tier's fixed places.

use crate::emit::intern;
use crate::pattern::Pattern;
use crate::spec::Rule;
use crate::types::{Set, Type};

/// As in the core.
pub const PLACES: [&str; 6] = [
    "Root",
    "First",
    "Second",
    "Third",
    "InnerFirst",
    "InnerSecond",
];
const FIRST_INNER: usize = 4;

/// The types that a register holds, that memory holds, and that an operation has.
const IN_REGISTERS: &[&str] = &["i32", "i64", "f32", "f64"];
const IN_MEMORY: &[&str] = &["i32", "i64", "f32", "f64", "i8", "i16"];
const OF_OPERATIONS: &[&str] = &["i32", "i64", "f32", "f64", "void"];

/// The operations that only a DAG makes.
const NEVER_ASKED: &[&str] = &[
    "AddCarry",
    "AnyExt",
    "Intrinsic",
    "Join",
    "Part",
    "SDivRem",
    "SMulWide",
    "SubBorrow",
    "Target",
    "TargetOrdered",
    "Temporary",
    "UDivRem",
    "UMulWide",
    "Undef",
];

/// The core's `Scalar` for `ty`, if a register can hold it.
pub fn scalar(ty: Type) -> Option<String> {
    let name = IN_REGISTERS
        .iter()
        .find(|name| Type::parse(name) == Some(ty))?;
    Some(format!("Scalar::{}", name.to_uppercase()))
}

/// Those of `names` that `set` lacks.
fn missing<'n>(set: Option<&Set>, names: &[&'n str]) -> Vec<&'n str> {
    let lacks = |name: &&str| {
        set.zip(Type::parse(name))
            .is_some_and(|(set, ty)| !set.contains(&ty))
    };
    names.iter().copied().filter(lacks).collect()
}

pub struct Tree<'p> {
    /// By place.
    nodes: [Option<&'p Pattern>; PLACES.len()],
}

impl<'p> Tree<'p> {
    /// The tree of `rule`, if the baseline tier ever asks about one like it.
    pub fn of(rule: &'p Rule<'_>) -> Option<Self> {
        let root = &rule.pattern;
        let opcode = root.opcode.as_deref();
        let is_asked = match opcode {
            _ if rule.sets_flags => matches!(opcode, None | Some("ICmp" | "FCmp")),
            Some(opcode) => !NEVER_ASKED.contains(&opcode),
            None => false,
        };
        (is_asked && root.operands.len() < FIRST_INNER).then_some(())?;
        let mut tree = Self {
            nodes: [None; PLACES.len()],
        };
        tree.nodes[0] = Some(root);
        for (position, operand) in root.operands.iter().enumerate() {
            tree.nodes[1 + position] = Some(operand);
            if is_leaf(operand) {
                continue;
            }
            let may_nest = matches!(
                (opcode?, position, operand.opcode.as_deref()?),
                ("Branch" | "Select", 0, "ICmp" | "FCmp") | ("Add", 1, "Shl")
            );
            (may_nest && operand.operands.iter().all(is_leaf)).then_some(())?;
            for (position, inner) in operand.operands.iter().enumerate() {
                tree.nodes[FIRST_INNER + position] = Some(inner);
            }
        }
        let is_new = |(place, node): (usize, &Pattern)| {
            let first = node.name.as_ref().and_then(|name| tree.place(name));
            first.is_none_or(|first| first == place)
        };
        let can_be_scalar = tree
            .type_sets()
            .all(|(_, set, names)| missing(set, names).len() < names.len());
        (tree.places().all(is_new) && can_be_scalar).then_some(tree)
    }

    fn places(&self) -> impl Iterator<Item = (usize, &'p Pattern)> {
        let nodes = self.nodes.into_iter().enumerate();
        nodes.filter_map(|(place, node)| Some((place, node?)))
    }

    /// The place of the node called `name`.
    pub fn place(&self, name: &str) -> Option<usize> {
        let named = self
            .places()
            .find(|(_, node)| node.name.as_deref() == Some(name));
        named
            .map(|(place, _)| place)
            .or((name == "self").then_some(0))
    }

    pub fn is_constant(&self, place: usize) -> bool {
        self.nodes[place].is_some_and(|node| node.opcode.as_deref() == Some("Const"))
    }

    /// The predicate by which the leaf at `place` stands for an immediate.
    pub fn immediate_at(&self, place: usize) -> Option<usize> {
        let node = self.nodes[place].filter(|node| !node.is_operation)?;
        node.predicates.first().copied()
    }

    /// The place and the predicate of the last test.
    pub fn last_question(&self) -> Option<(usize, usize)> {
        let asked = self
            .places()
            .filter_map(|(place, node)| Some((place, *node.predicates.last()?)));
        asked.last()
    }

    /// For each place, the types that the rule allows there and those that can occur.
    fn type_sets(&self) -> impl Iterator<Item = (&str, Option<&'p Set>, &[&'static str])> {
        let nodes = self.places().map(|(place, node)| {
            let names = if place == 0 {
                OF_OPERATIONS
            } else {
                IN_REGISTERS
            };
            (PLACES[place], node.types.as_ref(), names)
        });
        let memory = self.nodes[0].and_then(|root| root.memory.as_ref());
        nodes.chain([("Memory", memory, IN_MEMORY)])
    }

    /// An expression for the `Facts` that rule the template out.
    pub fn ruled_out_by(&self) -> String {
        let mut facts = String::from("Facts::NONE");
        for (place, set, names) in self.type_sets() {
            let scalars: String = missing(set, names)
                .iter()
                .map(|name| format!("Scalar::{}{}, ", name[..1].to_uppercase(), &name[1..]))
                .collect();
            facts += &format!(".and(Facts::of_types(Place::{place}, &[{scalars}]))");
        }
        for (place, node) in self.places().skip(1) {
            if node.opcode.as_deref() == Some("Const") {
                facts += &format!(".and(Facts::not_constant(Place::{}))", PLACES[place]);
            } else if !is_leaf(node) {
                facts += ".and(Facts::NOTHING_IS_NESTED)";
            }
        }
        facts
    }

    /// The tests that facts do not cover. The predicates that they ask are added to `predicates`.
    pub fn tests(&self, predicates: &mut Vec<usize>) -> Vec<String> {
        let mut tests = vec![];
        for (position, node) in self.places() {
            let place = format!("Place::{}", PLACES[position]);
            if let Some(opcode) = node
                .opcode
                .as_ref()
                .filter(|_| position > 0 && !is_leaf(node))
            {
                tests.push(format!("Test::Opcode({place}, Opcode::{opcode})"));
            }
            if let Some(number) = node.number {
                tests.push(format!("Test::Number({place}, {number})"));
            }
            if let Some(detail) = &node.detail {
                tests.push(format!(
                    "Test::Detail({place}, {} as u8)",
                    detail.replace('.', "::")
                ));
            }
            for predicate in &node.predicates {
                tests.push(format!(
                    "Test::Predicate({place}, {})",
                    intern(predicates, predicate)
                ));
            }
        }
        tests
    }
}

fn is_leaf(pattern: &Pattern) -> bool {
    matches!(pattern.opcode.as_deref(), None | Some("Const"))
}
