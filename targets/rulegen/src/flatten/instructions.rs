//! The right side of a template: its instructions, with their operands, immediates and address.

use super::tree::{PLACES, Tree, scalar};
use super::{Pools, byte};
use crate::emit::{intern, intern_run};
use crate::spec::{Rule, Spec};
use crate::statement::{Argument, Condition, Number, Output, Statement};
use crate::table::header;
use crate::types::Type;

pub struct Body {
    pub instructions: Vec<String>,
    pub count_for_first: usize,
    pub in_registers: u8,
    pub ends_with_result: bool,
    pub holds: String,
    pub form: &'static str,
}

struct Writer<'w> {
    tree: &'w Tree<'w>,
    spec: &'w Spec<'w>,
    pools: &'w mut Pools,
    /// The results, and then the temporaries. Their names follow those of the places.
    registers: Vec<String>,
    in_registers: u8,
    /// A bit for each constant that an immediate or a condition asks about.
    asked: u8,
    /// The `Form` that the latest instruction would give a template by itself.
    form: &'static str,
}

/// What the arguments of one instruction come to.
#[derive(Default)]
struct Arguments {
    operands: Vec<String>,
    immediates: Vec<String>,
    address: Option<String>,
    /// The name of each operand.
    names: Vec<usize>,
}

impl Arguments {
    fn form(&self, condition: &str) -> &'static str {
        const FIRST: usize = 1;
        const SECOND: usize = 2;
        const RESULT: usize = PLACES.len();
        let immediates: Vec<_> = self.immediates.iter().map(String::as_str).collect();
        let reads_flags = condition.starts_with("Number::Flags");
        match (&self.names[..], &immediates[..], self.address.as_deref()) {
            ([], [], None) if condition == "Number::Flags(Place::First)" => "OnFlags",
            _ if reads_flags => "General",
            ([RESULT, FIRST], [], None) => "Unary",
            ([RESULT, FIRST, SECOND], [], None) => "Binary",
            ([RESULT, FIRST], ["Number::Tested"], None) => "WithNumber",
            ([RESULT], [], Some("Of(Place::First)")) => "Load",
            ([SECOND], [], Some("Of(Place::First)")) => "Store",
            ([], ["Number::Tested"], Some("Of(Place::First)")) => "StoreNumber",
            ([FIRST, SECOND], [], None) => "Compare",
            ([FIRST, FIRST], [], None) => "CompareSelf",
            ([FIRST], ["Number::Tested"], None) => "CompareNumber",
            _ => "General",
        }
    }
}

impl Body {
    /// False if the rule needs a temporary that is no scalar, or sets the flags from two nodes.
    pub fn is_possible(rule: &Rule<'_>, tree: &Tree<'_>, spec: &Spec<'_>) -> bool {
        let is_scalar = |output: &Output| {
            let ty = output.ty.as_deref().and_then(Type::parse);
            ty.is_none_or(|ty| scalar(ty).is_some())
        };
        let tests_a_node = |condition: &Condition| matches!(condition, Condition::Name(name) if !spec.conditions.contains(name) && tree.place(name).is_some());
        rule.statements
            .iter()
            .enumerate()
            .all(|(position, statement)| match statement {
                Statement::Holds(_) => true,
                Statement::Instruction {
                    outputs, condition, ..
                } => {
                    outputs.iter().all(is_scalar)
                        && (position == 0 || !condition.as_ref().is_some_and(tests_a_node))
                }
            })
    }

    pub fn new(
        rule: &Rule<'_>,
        tree: &Tree<'_>,
        spec: &Spec<'_>,
        pools: &mut Pools,
    ) -> Result<Self, String> {
        let mut writer = Writer {
            tree,
            spec,
            pools,
            registers: vec!["r".into(), "r1".into()],
            in_registers: 0,
            asked: 0,
            form: "General",
        };
        let mut instructions = vec![];
        let mut holds = "Number::Unchanged".into();
        for statement in &rule.statements {
            match statement {
                Statement::Holds(condition) => holds = writer.condition(condition)?,
                _ => instructions.extend(writer.instruction(statement)?),
            }
        }
        // The tier puts a constant's register in its place.
        if writer.asked & writer.in_registers != 0 {
            return Err("a scalar rule asks about a constant that it has in a register".into());
        }
        let count = instructions.len();
        let makes = |name| {
            let mut statements = rule.statements.iter().take(count);
            statements.rposition(|statement| makes(statement, name, spec))
        };
        Ok(Self {
            count_for_first: match (makes("r"), makes("r1")) {
                (Some(first), Some(second)) if first < second => first + 1,
                _ => count,
            },
            ends_with_result: makes("r1").is_none()
                && makes("r").is_none_or(|last| last + 1 == count),

            instructions,
            in_registers: writer.in_registers,
            form: if count == 1 { writer.form } else { "General" },
            holds,
        })
    }
}

/// Whether `statement` is an instruction with the result `register`.
fn makes(statement: &Statement, register: &str, spec: &Spec<'_>) -> bool {
    let Statement::Instruction { outputs, name, .. } = statement else {
        return false;
    };
    let inst = spec.insts.iter().find(|inst| inst.name == *name);
    inst.is_some_and(|inst| {
        inst.outputs(outputs)
            .iter()
            .any(|output| output.name == register)
    })
}

impl Writer<'_> {
    fn position(&self, name: &str) -> Result<usize, String> {
        self.tree
            .place(name)
            .ok_or_else(|| format!("unknown name `{name}`"))
    }

    fn place(&self, name: &str) -> Result<String, String> {
        Ok(format!("Place::{}", PLACES[self.position(name)?]))
    }

    /// The `Number` that `predicate` gives for the node at `place`.
    fn answer(&mut self, predicate: usize, place: usize) -> String {
        if self.tree.last_question() == Some((place, predicate)) {
            return "Number::Tested".into();
        }
        self.asked |= u8::from(self.tree.is_constant(place)) << place;
        let predicate = intern(&mut self.pools.predicates, &predicate);
        format!("Number::Answer(Place::{}, {predicate})", PLACES[place])
    }

    fn condition(&mut self, condition: &Condition) -> Result<String, String> {
        Ok(match condition {
            Condition::Predicate { predicate, of } => {
                self.answer(self.spec.predicate(predicate)?, self.position(of)?)
            }
            Condition::Name(name) if self.spec.conditions.contains(name) => {
                format!(
                    "Number::Literal([condition::{} as _, 0])",
                    name.to_uppercase()
                )
            }
            Condition::Name(name) => format!("Number::Flags({})", self.place(name)?),
        })
    }

    /// None for a statement that only renames a node.
    fn instruction(&mut self, statement: &Statement) -> Result<Option<String>, String> {
        let Statement::Instruction {
            outputs,
            name,
            size,
            condition,
            arguments,
        } = statement
        else {
            return Ok(None);
        };
        let Some(position) = self.spec.insts.iter().position(|inst| inst.name == *name) else {
            self.in_registers |= 1 << self.position(name)?;
            return Ok(None);
        };
        let inst = &self.spec.insts[position];
        let mut all = Arguments::default();
        for (output, role) in inst.outputs(outputs).iter().zip(&inst.results) {
            all.operands.push(self.result(output, role)?);
            all.names
                .push(PLACES.len() + intern(&mut self.registers, &output.name));
        }
        for argument in arguments {
            self.argument(argument, &mut all)?;
        }
        let mut header = format!(
            "{}.with_counts({}, {})",
            header(self.spec, position),
            all.operands.len(),
            all.immediates.len()
        );
        if all
            .operands
            .iter()
            .any(|operand| operand.contains(".fixed("))
        {
            header += ".with(Header::HAS_FIXED)";
        }
        let size = match size.as_deref().map(|size| (size, Type::parse(size))) {
            None => "Some(Place::Root)".into(),
            Some((_, Some(ty))) => {
                header += &format!(".with_bytes({})", ty.bytes());
                "None".into()
            }
            Some((size, None)) if size.ends_with(".memory") => "Some(Place::Memory)".into(),
            Some((size, None)) => format!("Some({})", self.place(size)?),
        };
        let condition = match condition {
            Some(condition) => self.condition(condition)?,
            None => "Number::Unchanged".into(),
        };
        let is_loose = inst.results.iter().any(|role| role == "loose");
        let is_ordinary = |role: &String| matches!(role.as_str(), "def" | "hinted" | "tied");
        let is_special = !inst.results.iter().all(is_ordinary)
            || header.contains("HAS_FIXED")
            || header.contains("CALLS");
        self.form = if is_special {
            "General"
        } else {
            all.form(&condition)
        };

        Ok(Some(format!(
            "Instruction {{ header: {header}, operands: {}, immediates: {}, size: {size}, \
             is_loose: {is_loose}, condition: {condition}, address: Addressing::{} }}",
            byte(intern_run(&mut self.pools.operands, &all.operands))?,
            byte(intern_run(&mut self.pools.immediates, &all.immediates))?,
            all.address.as_deref().unwrap_or("None"),
        )))
    }

    fn result(&mut self, output: &Output, role: &str) -> Result<String, String> {
        let name = PLACES.len() + intern(&mut self.registers, &output.name);
        let role = match role {
            "loose" => "Role::Tied".into(),
            _ => format!("Role::{}{}", role[..1].to_uppercase(), &role[1..]),
        };
        // The second result of a scalar operation is a condition.
        let implied = if output.name == "r1" { "i32" } else { "self" };
        let ty = output.ty.as_deref().unwrap_or(implied);
        let operand = match Type::parse(ty).and_then(scalar) {
            Some(scalar) => format!("Named::typed({role}, {name}, {scalar})"),
            None => format!("Named::like({role}, {name}, {})", self.place(ty)?),
        };
        Ok(named(operand, &output.fixed))
    }

    fn argument(&mut self, argument: &Argument, all: &mut Arguments) -> Result<(), String> {
        match argument {
            Argument::Name(name, fixed) => {
                let name = match self.registers.iter().position(|register| register == name) {
                    Some(register) => PLACES.len() + register,
                    None => {
                        let place = self.position(name)?;
                        if let Some(predicate) = self.tree.immediate_at(place) {
                            self.immediate(predicate, place, all);
                            return Ok(());
                        }
                        self.in_registers |= 1 << place;
                        place
                    }
                };
                let operand = format!("Named::like(Role::Use, {name}, Place::Root)");
                all.operands.push(named(operand, fixed));
                all.names.push(name);
            }
            Argument::Number(Number::Literal(literal)) => {
                all.immediates
                    .push(format!("Number::Literal({:?})", literal.to_le_bytes()));
            }
            Argument::Number(Number::Predicate { predicate, of }) => {
                self.immediate(self.spec.predicate(predicate)?, self.position(of)?, all);
            }
            Argument::Address(name) if self.position(name)? > 1 => {
                return Err("a scalar rule's address is its first operand or `self`".into());
            }
            Argument::Address(name) => all.address = Some(format!("Of({})", self.place(name)?)),
            Argument::Cell(name) => all.address = Some(self.of_root(name, "Cell".into())?),
            Argument::Pooled(name) => all.address = Some(self.of_root(name, "Pooled".into())?),
            Argument::PooledNumber(Number::Predicate { predicate, of }) => {
                let predicate =
                    intern(&mut self.pools.predicates, &self.spec.predicate(predicate)?);
                all.address = Some(self.of_root(of, format!("PooledAnswer({predicate})"))?);
            }
            Argument::PooledNumber(Number::Literal(_)) => {
                return Err("a pooled number comes from a predicate".into());
            }
        }
        Ok(())
    }

    fn of_root(&self, name: &str, address: String) -> Result<String, String> {
        if self.position(name)? == 0 {
            Ok(address)
        } else {
            Err("a scalar rule takes a cell or a pooled constant only of `self`".into())
        }
    }

    fn immediate(&mut self, predicate: usize, place: usize, all: &mut Arguments) {
        all.immediates.push(self.answer(predicate, place));
        if self.spec.predicates[predicate].is_wide {
            all.immediates.push("Number::UpperHalf".into());
        }
    }
}

fn named(operand: String, fixed: &Option<String>) -> String {
    match fixed {
        Some(reg) => format!("Named({operand}.fixed({}))", reg.to_uppercase()),
        None => format!("Named({operand})"),
    }
}
