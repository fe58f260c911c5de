//! What the rules do with the commonest small trees, worked out while dagling itself is compiled.
//!
//! A tree is one operation on a register and a register or a constant, perhaps under a branch. Its
//! forms are the flat rules that could match it, best first, each reduced to the tests that are
//! left and to the instruction that it writes.

use crate::ir::{Opcode, Type};
use crate::mir::{Header, Role};
use crate::target::legality::Types;
use crate::target::patterns::{Condition, Rule, RuleTable, SLOTS, Step};
use Opcode::*;

/// The roots of the trees. `Branch` is one on a comparison, and `Nop` a comparison that only sets
/// the flags.
const ROOTS: [Opcode; 20] = [
    Add, Sub, Mul, And, Or, Xor, Shl, LShr, AShr, ZExt, SExt, Trunc, Const, Load, LoadZExt, Store,
    StoreTrunc, ICmp, Branch, Nop,
];
const TREES: usize = 4 * ROOTS.len();
const MOST_FORMS: usize = 160;

/// For each root, its first tree.
const FIRST_TREE: [u8; Opcode::COUNT] = {
    let mut first = [0; Opcode::COUNT];
    let mut index = 0;
    while index < ROOTS.len() {
        first[ROOTS[index] as usize] = 4 * index as u8;
        index += 1;
    }
    first
};

/// A node of a tree.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Operation,
    First,
    Second,
    /// The branch above the operation, or an address: a rule that looks at these is left to the
    /// matcher.
    Opaque,
}

#[derive(Clone, Copy)]
pub(super) enum Test {
    Predicate(Place, u8),
    /// The second operand is this constant.
    Number(i8),
    /// The operation has this detail.
    Detail(u8),
}

#[derive(Clone, Copy)]
pub(super) enum Number {
    Literal(i16),
    Predicate(Place, u8),
    /// The flag condition that holds once the comparison has set the flags.
    Flags,
}

#[derive(Clone, Copy)]
pub(super) enum Action {
    /// Something that only the matcher can do.
    Matcher,
    /// The result is the first operand.
    Alias,
    Instruction(Header),
}

#[derive(Clone, Copy)]
pub(super) struct Form {
    pub when: Condition,
    pub tests: [Option<Test>; 2],
    pub action: Action,
    pub bytes: u8,
    /// The instruction's condition. For one that sets the flags, the condition that then holds.
    pub condition: Number,
    pub result: Option<Role>,
    pub uses: [Option<Place>; 2],
    pub immediates: [Option<Number>; 2],
    /// The first immediate takes two words.
    pub is_wide: bool,
}

pub struct Forms {
    starts: [u8; TREES + 1],
    forms: [Form; MOST_FORMS],
}

impl Forms {
    pub const fn of(table: &RuleTable) -> Self {
        let mut this = Self {
            starts: [0; TREES + 1],
            forms: [Form::MATCHER; MOST_FORMS],
        };
        let mut index = 0;
        while index < TREES {
            let tree = Tree::new(ROOTS[index / 4], index & 2 != 0, index & 1 != 0);
            let rules = if matches!(tree.root, Nop) {
                table.flags
            } else {
                table.values.rules
            };
            this.starts[index + 1] = this.add(this.starts[index], &tree, rules, table);
            index += 1;
        }
        this
    }

    const fn add(&mut self, mut end: u8, tree: &Tree, mut rules: &[Rule], table: &RuleTable) -> u8 {
        while let [rule, rest @ ..] = rules {
            rules = rest;
            let Some(form) = tree.form(rule, table) else {
                continue;
            };
            self.forms[end as usize] = form;
            end = end + 1;
            if form.tests[0].is_none() && form.when.needs | form.when.lacks == 0 {
                break;
            }
        }
        end
    }

    /// `is_long` picks 64 bits and not 32, or for a narrow access 16 and not 8.
    #[inline(always)]
    pub(super) fn of_tree(&self, root: Opcode, is_long: bool, has_constant: bool) -> &[Form] {
        let tree = usize::from(FIRST_TREE[root as usize])
            + 2 * usize::from(is_long)
            + usize::from(has_constant);
        &self.forms[self.starts[tree].into()..self.starts[tree + 1].into()]
    }
}

impl Form {
    const MATCHER: Self = Self {
        when: Condition {
            is_deep: false,
            needs: 0,
            lacks: 0,
        },
        tests: [None; 2],
        action: Action::Matcher,
        bytes: 0,
        condition: Number::Literal(0),
        result: None,
        uses: [None; 2],
        immediates: [None; 2],
        is_wide: false,
    };
}

/// Puts `item` in the first free place, and returns whether there was one.
const fn append<T: Copy>(items: &mut [Option<T>; 2], item: T) -> bool {
    let has_room = items[1].is_none();
    if has_room {
        items[items[0].is_some() as usize] = Some(item);
    }
    has_room
}

struct Tree {
    root: Opcode,
    /// By place.
    opcodes: [Opcode; 3],
    types: [Type; 3],
    memory: Type,
}

impl Tree {
    const fn new(root: Opcode, is_long: bool, has_constant: bool) -> Self {
        let (int, narrow) = if is_long {
            (Type::I64, Type::I16)
        } else {
            (Type::I32, Type::I8)
        };
        let (opcode, types, memory) = match root {
            ICmp | Branch | Nop => (ICmp, [Type::I32, int, int], Type::VOID),
            ZExt | SExt => (root, [Type::I64, Type::I32, Type::VOID], Type::VOID),
            Trunc => (root, [Type::I32, Type::I64, Type::VOID], Type::VOID),
            LoadZExt => (root, [Type::I32; 3], narrow),
            Store => (root, [Type::VOID, int, int], int),
            StoreTrunc => (root, [Type::VOID, Type::I32, Type::I32], narrow),
            _ => (root, [int; 3], int),
        };
        Self {
            root,
            opcodes: [opcode, Input, if has_constant { Const } else { Input }],
            types,
            memory,
        }
    }

    /// None if `rule` cannot match.
    const fn form(&self, rule: &Rule, table: &RuleTable) -> Option<Form> {
        let is_branch = matches!(self.root, Branch);
        let when = table.conditions[rule.condition as usize];
        let (opcode, ty) = if is_branch {
            (Branch, Type::VOID)
        } else {
            (self.opcodes[0], self.types[0])
        };
        if rule.opcode as u8 != opcode as u8 || !rule.types.meets(Types::one(ty)) || when.is_deep {
            return None;
        }
        let mut form = Form {
            when,
            bytes: ty.bytes() as u8,
            ..Form::MATCHER
        };
        let mut slots = [if is_branch {
            Place::Opaque
        } else {
            Place::Operation
        }; SLOTS];
        let mut next = rule.program.checks as usize;
        let mut bound = 0;
        loop {
            let newest = slots[bound];
            let is_understood = match (table.steps[next], newest) {
                (Step::Matched, _) => break,
                (Step::Operand { of, index }, _) => {
                    bound += 1;
                    slots[bound] = match index {
                        _ if is_branch && of == 0 => Place::Operation,
                        0 if matches!(opcode, Load | LoadZExt | Store | StoreTrunc) => {
                            Place::Opaque
                        }
                        0 => Place::First,
                        _ => Place::Second,
                    };
                    true
                }
                (Step::Type { slot, set }, _) => match slots[slot as usize] {
                    Place::Opaque => false,
                    place
                        if table.sets[set as usize]
                            .meets(Types::one(self.types[place as usize])) =>
                    {
                        true
                    }
                    _ => return None,
                },
                (_, Place::Opaque) => false,
                (Step::Inner(wanted) | Step::Shared(wanted), _)
                    if wanted as u8 == self.opcodes[newest as usize] as u8 =>
                {
                    true
                }
                (Step::Memory(set), _)
                    if table.sets[set as usize].meets(Types::one(self.memory)) =>
                {
                    true
                }
                // No two leaves of a sketch are the same.
                (Step::Inner(_) | Step::Shared(_) | Step::Memory(_) | Step::Same(_), _) => {
                    return None;
                }
                (Step::Number(number), Place::Second) => {
                    append(&mut form.tests, Test::Number(number))
                }
                (Step::Detail(detail), Place::Operation) => {
                    append(&mut form.tests, Test::Detail(detail))
                }
                (Step::Test(predicate), _) => {
                    append(&mut form.tests, Test::Predicate(newest, predicate))
                }
                _ => false,
            };
            if !is_understood {
                return Some(form);
            }
            next += 1;
        }
        Some(match self.with_actions(form, rule, &slots, table) {
            Some(complete) => complete,
            None => form,
        })
    }

    /// None unless the rule writes one plain instruction, or renames its operand.
    const fn with_actions(
        &self,
        mut form: Form,
        rule: &Rule,
        slots: &[Place],
        table: &RuleTable,
    ) -> Option<Form> {
        let mut next = rule.program.actions as usize;
        loop {
            let step = table.steps[next];
            let place = match step {
                Step::Flags(slot) | Step::SizeOf(slot) | Step::Use(slot) | Step::Alias(slot) => {
                    slots[slot as usize]
                }
                Step::ConditionOf { slot, .. }
                | Step::Immediate { slot, .. }
                | Step::WideImmediate { slot, .. } => slots[slot as usize],
                _ => Place::Operation,
            };
            let is_begun = !matches!(form.action, Action::Matcher);
            let only_sets_flags = matches!(self.root, Nop);
            match (step, place) {
                (_, Place::Opaque) => return None,
                (Step::Done, _) => return Some(form),
                (Step::Flags(_), Place::Operation) if matches!(self.root, ICmp | Branch) => {
                    form.condition = Number::Flags
                }
                (Step::Condition(literal), _) if is_begun == only_sets_flags => {
                    form.condition = Number::Literal(literal as i16)
                }
                (Step::ConditionOf { predicate, .. }, _) if is_begun == only_sets_flags => {
                    form.condition = Number::Predicate(place, predicate)
                }
                (Step::BeginFirst, _) if !is_begun => {
                    form.action =
                        Action::Instruction(table.headers[rule.program.instruction as usize])
                }
                (Step::Alias(_), Place::First) if !is_begun => form.action = Action::Alias,
                (Step::SizeOf(_), _) => form.bytes = self.types[place as usize].bytes() as u8,
                (Step::SizeOfMemory(0), _) => form.bytes = self.memory.bytes() as u8,
                (Step::Size(bytes), _) => form.bytes = bytes,
                (Step::Register(role @ (Role::Def | Role::Hinted | Role::Tied), 0), _) => {
                    form.result = Some(role)
                }
                (Step::Use(_), Place::First | Place::Second) if append(&mut form.uses, place) => {}
                (Step::Address(1), _) if matches!(slots[1], Place::Opaque) => {}
                (Step::Immediate { predicate, .. }, _)
                    if append(&mut form.immediates, Number::Predicate(place, predicate)) => {}
                (Step::Literal(bytes), _)
                    if append(
                        &mut form.immediates,
                        Number::Literal(i16::from_le_bytes(bytes)),
                    ) => {}
                (Step::WideImmediate { predicate, .. }, _) if form.immediates[0].is_none() => {
                    (form.immediates[0], form.is_wide) =
                        (Some(Number::Predicate(place, predicate)), true)
                }
                (Step::End, _) => {}
                _ => return None,
            }
            next += 1;
        }
    }
}
