//! A target's selection rules, as the tables that `rulegen` makes of its `.rules` files.
//!
//! Code for each rule would cost too much flash, so a rule is a short program of [`Step`]s that one
//! matcher interprets. Its *checks* match a pattern, and bind the nodes of the tree to numbered
//! slots, with the root in slot zero. Its *actions* write instructions. Registers are numbered too:
//! first the root's two results, and then temporaries.

use super::legality::Types;
use crate::code::RelocationModel;
use crate::ir::{Intrinsic, Opcode, Program, Type};
use crate::mir::{Header, Reg, Role};
use crate::support::SPEED;

pub(crate) const SLOTS: usize = 12;
pub(crate) const REGISTERS: usize = 10;

#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// Binds the next slot to an operand of a slot.
    Operand {
        of: u8,
        index: u8,
    },
    /// Binds the next slot to an operand of an intrinsic, which may have any number.
    Part(u8),
    /// The newest slot is this operation, and has no other user, so the rule may fold it.
    Inner(Opcode),
    /// The newest slot is this operation. It may have other users, for which it is then computed as
    /// well.
    Shared(Opcode),
    /// The newest slot is the same value as this one.
    Same(u8),
    /// The newest slot is this constant, in every lane.
    Number(i8),
    /// The newest slot has this detail, such as the number of one of the target's own nodes.
    Detail(u8),
    Type {
        slot: u8,
        set: u8,
    },
    /// The type that the newest slot loads or stores is in this set.
    Memory(u8),
    /// This predicate accepts the newest slot.
    Test(u8),
    /// The last of the checks: the pattern has matched.
    Matched,

    /// Sets the flags from the condition in a slot.
    Flags(u8),
    /// Sets the condition to a literal, or to what a predicate makes of a slot.
    Condition(u8),
    ConditionOf {
        slot: u8,
        predicate: u8,
    },
    /// Makes a temporary with the type of a slot, or with a listed type.
    TemporaryLike {
        register: u8,
        slot: u8,
    },
    Temporary {
        register: u8,
        ty: u8,
    },
    /// Makes a register stand for the third or the fourth result of an intrinsic.
    FurtherResult {
        register: u8,
        position: u8,
    },
    /// Starts an instruction, with the size of the root's type and the current condition.
    Begin([u8; 2]),
    /// Likewise starts the program's [first instruction](Program::instruction).
    BeginFirst,
    /// Sets the instruction's size to that of a slot's type.
    SizeOf(u8),
    /// Sets it to the size of what a slot loads or stores.
    SizeOfMemory(u8),
    /// Sets it to this many bytes.
    Size(u8),
    /// Fixes the register of the next operand.
    Fixed(Reg),
    /// Adds one of the rule's numbered registers as an operand.
    Register(Role, u8),
    /// A `Register` that is only hinted when one of the [untying](RuleTable::untying) features is
    /// on.
    Loosened(Role, u8),
    /// Adds the value in a slot as an operand.
    Use(u8),
    /// Adds the sum in a slot as an address, with as much of it folded in as the target allows.
    Address(u8),
    /// Adds the address of a slot's constant, in the function's constant pool.
    Pooled(u8),
    /// Likewise for the number that a predicate gives for a slot.
    PooledNumber {
        slot: u8,
        predicate: u8,
    },
    /// Adds the address of the table entry that holds the address of a slot's symbol.
    Cell(u8),
    /// Adds the number that a predicate gives for a slot.
    Immediate {
        slot: u8,
        predicate: u8,
    },
    /// Likewise, in two words.
    WideImmediate {
        slot: u8,
        predicate: u8,
    },
    /// Adds this signed number.
    Literal([u8; 2]),
    /// Writes the instruction.
    End,
    /// The remaining steps only compute the second result.
    ForSecond,
    /// The first result is the value in a slot.
    Alias(u8),
    /// The last of the actions.
    Done,
}

#[derive(Clone, Copy, Debug)]
pub struct Rule {
    /// `Nop` for a flags rule that takes any condition.
    pub opcode: Opcode,
    /// A position among the table's conditions.
    pub condition: u8,
    pub program: Program,
    pub types: Types,
    pub operands: OperandOpcodes,
}

/// The opcodes that a rule asks of its root's first two operands, with `Nop` for any. Most rules fail
/// on these, which is far cheaper to see here than in the steps. It is empty without the feature `speed`.
#[derive(Clone, Copy, Debug)]
pub struct OperandOpcodes([Opcode; 2 * SPEED as usize]);

impl OperandOpcodes {
    pub const fn new(first: Opcode, second: Opcode) -> Self {
        let mut opcodes = [first; 2 * SPEED as usize];
        if let [_, last] = opcodes.as_mut_slice() {
            *last = second;
        }
        Self(opcodes)
    }

    #[inline(always)]
    pub(crate) fn allow(self, found: [Opcode; 2]) -> bool {
        self.0
            .iter()
            .zip(found)
            .all(|(&wanted, found)| wanted == Opcode::Nop || wanted == found)
    }
}

/// When a rule is tried.
#[derive(Clone, Copy, Debug)]
pub struct Condition {
    /// Whether it folds operations into its root, which is not tried for a sketch.
    pub is_deep: bool,
    /// The features that must be on, and those that must be off.
    pub needs: u16,
    pub lacks: u16,
}

impl Condition {
    #[inline]
    pub(crate) fn allows(self, features: u32) -> bool {
        self.needs & !features as u16 | self.lacks & features as u16 == 0
    }
}

/// Rules grouped by their root's opcode, best first.
pub struct RuleSet {
    pub(crate) rules: &'static [Rule],
    starts: [u16; Opcode::COUNT],
}

impl RuleSet {
    pub const fn new(rules: &'static [Rule]) -> Self {
        let mut starts = [rules.len() as u16; Opcode::COUNT];
        let mut index = rules.len();
        while index > 0 {
            index -= 1;
            starts[rules[index].opcode as usize] = index as u16;
        }
        Self { rules, starts }
    }

    /// The rules from the first for `opcode` on.
    #[inline]
    pub(crate) fn from(&self, opcode: Opcode) -> &'static [Rule] {
        &self.rules[self.starts[opcode as usize].into()..]
    }
}

/// A node, as a predicate sees it.
pub struct Subject<'n> {
    pub opcode: Opcode,
    pub ty: Type,
    pub aux: u64,
    /// The bits of a constant.
    pub words: &'n [u64],
    /// The mask of a shuffle.
    pub mask: &'n [u16],
    /// It is the sign extension of this many bits, or `u8::MAX` if nothing is known.
    pub signed_width: u8,
    /// The same for zero extension.
    pub width: u8,
    pub model: RelocationModel,
    pub features: u32,
}

/// A target's test of a node, which also gives the immediate that stands for it.
pub type Predicate = fn(&Subject<'_>) -> Option<i64>;

pub struct RuleTable {
    /// Rules that compute a node's results.
    pub values: RuleSet,
    /// Rules that set the flags from a condition, and say which flag condition then holds. They are
    /// grouped too.
    pub flags: &'static [Rule],
    /// Sorted by name.
    pub intrinsics: &'static [Intrinsic],
    pub steps: &'static [Step],
    pub conditions: &'static [Condition],
    pub sets: &'static [Types],
    pub types: &'static [Type],
    pub predicates: &'static [Predicate],
    pub headers: &'static [Header],
    /// The features with which a two-address instruction gets a separate destination, as with AVX.
    pub untying: u32,
    /// Each rule's place and text, on a line, with the flags rules last. Empty without the
    /// `inspect` feature.
    pub sources: &'static str,
}

impl RuleTable {
    pub fn rule_source(&self, sets_flags: bool, position: usize) -> &'static str {
        self.sources
            .lines()
            .nth(
                position
                    + if sets_flags {
                        self.values.rules.len()
                    } else {
                        0
                    },
            )
            .unwrap_or("?")
    }
}

/// The detail of an `AddCarry` or a `SubBorrow` whose carry comes from the instruction right before
/// it. A rule that asks for this may take the carry from the flags, and ignore its last operand. The
/// rules of those two, `UAddOverflow` and `USubOverflow` must then all leave their carry there.
pub const CARRY_IN_FLAGS: u8 = 1;
