//! Turns one rule into a program for the core's matcher.
//!
//! A program has two runs of steps. The *checks* walk the pattern and give up at the first
//! mismatch. The *actions* then write the instructions. Checks change nothing, so a rule that fails
//! needs no undoing. Steps are Rust expressions, and equal runs are stored once.

use std::collections::HashMap;

use crate::infer::Constraints;
use crate::pattern::Slot;
use crate::spec::{Rule, Spec};
use crate::statement::{Argument, Condition, Number, Output, Statement};
use crate::types::{Set, Type};

/// As in the matcher.
const SLOTS: usize = 12;
const REGISTERS: usize = 10;

/// The steps, sets and types that rules refer to by position.
#[derive(Default)]
pub struct Pools {
    pub steps: Vec<String>,
    pub sets: Vec<Set>,
    pub types: Vec<Type>,
    /// How many registers and addresses the instruction at each position takes.
    pub uses: HashMap<usize, usize>,
}

pub fn intern<T: PartialEq + Clone>(pool: &mut Vec<T>, item: &T) -> usize {
    pool.iter()
        .position(|other| other == item)
        .unwrap_or_else(|| {
            pool.push(item.clone());
            pool.len() - 1
        })
}

/// Where `run` lies in `pool`, at whose end it is added if need be.
pub fn intern_run(pool: &mut Vec<String>, run: &[String]) -> usize {
    if run.is_empty() {
        return 0;
    }
    pool.windows(run.len())
        .position(|other| other == run)
        .unwrap_or_else(|| {
            pool.extend_from_slice(run);
            pool.len() - run.len()
        })
}

struct Program<'p> {
    spec: &'p Spec<'p>,
    pools: &'p mut Pools,
    slots: Vec<Slot<'p>>,
    registers: Vec<String>,
    steps: Vec<String>,
    first_instruction: Option<usize>,
}

/// The `Program` of `rule`, whose steps go to `pools`.
pub fn program<'p>(
    rule: &'p Rule<'_>,
    spec: &'p Spec<'p>,
    pools: &'p mut Pools,
) -> Result<String, String> {
    let slots = rule.pattern.slots();
    let registers = vec!["r".into(), "r1".into()];
    let mut program = Program {
        spec,
        pools,
        slots,
        registers,
        steps: vec![],
        first_instruction: None,
    };
    program.checks()?;
    program.steps.push("Matched".into());
    let checks = intern_run(
        &mut program.pools.steps,
        &std::mem::take(&mut program.steps),
    );
    let last_defining = |name| {
        rule.statements
            .iter()
            .rposition(|statement| statement.defines(name))
    };
    for (position, statement) in rule.statements.iter().enumerate() {
        program.statement(statement)?;
        if Some(position) == last_defining("r") && Some(position) < last_defining("r1") {
            program.steps.push("ForSecond".into());
        }
    }
    if rule.sets_flags != matches!(rule.statements.last(), Some(Statement::Holds(_))) {
        return Err("a flags rule, and no other, ends with `holds`".into());
    }
    if program.slots.len() > SLOTS || program.registers.len() > REGISTERS {
        return Err(format!(
            "a rule has at most {SLOTS} nodes and {REGISTERS} registers"
        ));
    }
    program.steps.push("Done".into());
    let actions = intern_run(&mut program.pools.steps, &program.steps);
    let instruction = program.first_instruction.unwrap_or(0);
    Ok(format!(
        "Program {{ checks: {checks}, actions: {actions}, instruction: {instruction} }}"
    ))
}

impl Program<'_> {
    fn checks(&mut self) -> Result<(), String> {
        for (index, &Slot { pattern, parent }) in self.slots.iter().enumerate() {
            if let Some((of, operand)) = parent {
                self.steps
                    .push(match self.slots[of].pattern.opcode.as_deref() {
                        Some("Intrinsic") => format!("Part({operand})"),
                        _ => format!("Operand {{ of: {of}, index: {operand} }}"),
                    });
                let step =
                    if pattern.is_operation && !pattern.is_shared && !pattern.operands.is_empty() {
                        "Inner"
                    } else {
                        "Shared"
                    };
                self.steps.extend(
                    pattern
                        .opcode
                        .iter()
                        .map(|opcode| format!("{step}(Opcode::{opcode})")),
                );
            }
            let same = pattern
                .name
                .as_ref()
                .map(|name| self.slot(name))
                .transpose()?
                .filter(|&first| first != index);
            self.steps
                .extend(same.map(|first| format!("Same({first})")));
            self.steps
                .extend(pattern.number.map(|number| format!("Number({number})")));
            self.steps.extend(
                pattern
                    .detail
                    .iter()
                    .map(|detail| format!("Detail({} as u8)", detail.replace('.', "::"))),
            );
            self.steps.extend(
                pattern
                    .memory
                    .iter()
                    .map(|set| format!("Memory({})", intern(&mut self.pools.sets, set))),
            );
            self.steps.extend(
                pattern
                    .predicates
                    .iter()
                    .map(|predicate| format!("Test({predicate})")),
            );
        }
        // The root's type is checked before the steps. Others are checked only where they do not
        // follow.
        let mut known = Constraints::new(&self.slots, self.spec)?;
        for (slot, wanted) in self
            .slots
            .iter()
            .enumerate()
            .filter_map(|(index, slot)| Some((index, slot.pattern.types.as_ref()?)))
        {
            if slot > 0 && known.sets[slot] != *wanted {
                self.steps.push(format!(
                    "Type {{ slot: {slot}, set: {} }}",
                    intern(&mut self.pools.sets, wanted)
                ));
            }
            known.narrow(slot, wanted);
        }
        Ok(())
    }

    fn slot(&self, name: &str) -> Result<usize, String> {
        let named = self
            .slots
            .iter()
            .position(|slot| slot.pattern.name.as_deref() == Some(name));
        named
            .or((name == "self").then_some(0))
            .ok_or_else(|| format!("unknown name `{name}`"))
    }

    /// The fields of a step that asks a predicate.
    fn question(&self, predicate: &str, of: &str) -> Result<String, String> {
        Ok(format!(
            "{{ slot: {}, predicate: {} }}",
            self.slot(of)?,
            self.spec.predicate(predicate)?
        ))
    }

    /// Sets the condition of what follows. With `may_test`, a node may stand for the flags that it
    /// sets.
    fn condition(&mut self, condition: &Condition, may_test: bool) -> Result<(), String> {
        let step = match condition {
            Condition::Predicate { predicate, of } => {
                format!("ConditionOf {}", self.question(predicate, of)?)
            }
            Condition::Name(name) => match (self.spec.conditions.contains(name), self.slot(name)) {
                (true, Ok(_)) => return Err(format!("`{name}` is both a condition and a node")),
                (true, Err(_)) => format!("Condition(condition::{} as _)", name.to_uppercase()),
                (false, Ok(slot)) if may_test => format!("Flags({slot})"),
                (false, _) => return Err(format!("unknown condition `{name}`")),
            },
        };
        self.steps.push(step);
        Ok(())
    }

    fn statement(&mut self, statement: &Statement) -> Result<(), String> {
        let (outputs, name, size, condition, arguments) = match statement {
            Statement::Holds(condition) => return self.condition(condition, false),
            Statement::Instruction {
                outputs,
                name,
                size,
                condition,
                arguments,
            } => (outputs, name, size, condition, arguments),
        };
        let Some(position) = self.spec.insts.iter().position(|inst| inst.name == *name) else {
            let slot = self
                .slot(name)
                .map_err(|_| format!("unknown instruction `{name}`"))?;
            self.steps.push(format!("Alias({slot})"));
            return Ok(());
        };
        let roles = &self.spec.insts[position].results;
        let outputs = self.spec.insts[position].outputs(outputs);
        if outputs.len() != roles.len() {
            return Err(format!("`{name}` has {} results", roles.len()));
        }
        if let Some(condition) = condition {
            self.condition(condition, true)?;
        }
        let registers = outputs
            .iter()
            .map(|output| self.register(output))
            .collect::<Result<Vec<_>, _>>()?;
        self.steps.push(
            match *self.first_instruction.get_or_insert(position + 1) == position + 1 {
                true => "BeginFirst".into(),
                false => format!("Begin({:?})", (position as u16 + 1).to_le_bytes()),
            },
        );
        if let Some(size) = size {
            self.size(size)?;
        }
        for ((output, role), register) in outputs.iter().zip(roles).zip(registers) {
            self.fix(&output.fixed);
            self.steps.push(match role.as_str() {
                "loose" => format!("Loosened(Role::Tied, {register})"),
                _ => format!(
                    "Register(Role::{}{}, {register})",
                    role[..1].to_uppercase(),
                    &role[1..]
                ),
            });
        }
        // An address takes the last operands and immediates.
        let is_address =
            |argument: &&Argument| !matches!(argument, Argument::Name(..) | Argument::Number(_));
        let (addresses, others): (Vec<_>, Vec<_>) = arguments.iter().partition(is_address);
        let first = self.steps.len();
        others
            .into_iter()
            .chain(addresses)
            .try_for_each(|argument| self.argument(argument))?;
        let is_use = |step: &&String| {
            ["Register(", "Use(", "Address("]
                .iter()
                .any(|start| step.starts_with(start))
        };
        self.pools
            .uses
            .insert(position, self.steps[first..].iter().filter(is_use).count());
        self.steps.push("End".into());
        Ok(())
    }

    fn size(&mut self, size: &str) -> Result<(), String> {
        self.steps
            .push(match (Type::parse(size), size.strip_suffix(".memory")) {
                (Some(ty), _) => format!("Size({})", ty.bytes()),
                (_, Some(name)) => format!("SizeOfMemory({})", self.slot(name)?),
                _ => format!("SizeOf({})", self.slot(size)?),
            });
        Ok(())
    }

    /// The number of an output's register. A new name is a temporary, of the root's type unless it
    /// says otherwise.
    fn register(&mut self, output: &Output) -> Result<usize, String> {
        let register = intern(&mut self.registers, &output.name);
        let ty = output.ty.as_deref().unwrap_or("self");
        if let Some(position) = ["r2", "r3"].iter().position(|&name| name == output.name) {
            self.steps.push(format!(
                "FurtherResult {{ register: {register}, position: {} }}",
                2 + position
            ));
        } else if register >= 2 {
            self.steps.push(match Type::parse(ty) {
                Some(ty) => format!(
                    "Temporary {{ register: {register}, ty: {} }}",
                    intern(&mut self.pools.types, &ty)
                ),
                None => format!(
                    "TemporaryLike {{ register: {register}, slot: {} }}",
                    self.slot(ty)?
                ),
            });
        }
        Ok(register)
    }

    fn fix(&mut self, fixed: &Option<String>) {
        self.steps.extend(
            fixed
                .iter()
                .map(|reg| format!("Fixed({})", reg.to_uppercase())),
        );
    }

    fn argument(&mut self, argument: &Argument) -> Result<(), String> {
        let immediate = |predicate: usize, slot: usize| {
            let step = if self.spec.predicates[predicate].is_wide {
                "WideImmediate"
            } else {
                "Immediate"
            };
            format!("{step} {{ slot: {slot}, predicate: {predicate} }}")
        };
        let step = match argument {
            Argument::Name(name, fixed) => {
                self.steps.extend(
                    fixed
                        .iter()
                        .map(|reg| format!("Fixed({})", reg.to_uppercase())),
                );
                match self.registers.iter().position(|register| register == name) {
                    Some(register) => format!("Register(Role::Use, {register})"),
                    None => {
                        let (slot, pattern) = self
                            .slot(name)
                            .map(|slot| (slot, self.slots[slot].pattern))?;
                        let predicate =
                            pattern.predicates.first().filter(|_| !pattern.is_operation);
                        predicate.map_or(format!("Use({slot})"), |&predicate| {
                            immediate(predicate, slot)
                        })
                    }
                }
            }
            Argument::Number(Number::Literal(literal)) => {
                format!("Literal({:?})", literal.to_le_bytes())
            }
            Argument::Number(Number::Predicate { predicate, of }) => {
                immediate(self.spec.predicate(predicate)?, self.slot(of)?)
            }
            Argument::Address(name) => format!("Address({})", self.slot(name)?),
            Argument::Cell(name) => format!("Cell({})", self.slot(name)?),
            Argument::Pooled(name) => format!("Pooled({})", self.slot(name)?),
            Argument::PooledNumber(Number::Predicate { predicate, of }) => {
                format!("PooledNumber {}", self.question(predicate, of)?)
            }
            Argument::PooledNumber(Number::Literal(_)) => {
                return Err("a pooled number comes from a predicate".into());
            }
        };
        self.steps.push(step);
        Ok(())
    }
}
