//! What is known of integers at the current point of a walk of the dominator tree.
//!
//! There are two kinds of fact. Each value has a [`Range`], which is worked out where it is defined,
//! and narrowed by the branches and traps that have been passed. And a comparison of two values
//! that has been passed is kept as an *order* between them. Together they decide later checks: after
//! `i < n` nothing tests that again, nor `i + 1 <= n`, nor `(i & 7) < 8`.
//!
//! A fact may rest on an instruction's flags, and then says nothing of a result that is poison.

use super::graph::Graph;
use super::range::Range;
use super::scoped::ScopedTable;
use crate::arena::{List, Region};
use crate::error::Result;
use crate::ir::analysis::Subtree;
use crate::ir::{Flags, Inst, IntCondition, Opcode, Value};
use crate::support::{low_mask, mix, sign_extend};

/// The most parts of a condition, such as the sides of an `and`, that are learned from.
const MOST_PARTS: usize = 8;
/// The most casts and offsets through which a range is passed back.
const MOST_STEPS_BACK: usize = 3;
/// The most orders that are tried for one comparison.
const MOST_ORDERS: usize = 6;

/// The start and the span of a [`Range`], whose type is its value's.
type Arc = [u64; 2];
const ANYTHING: Arc = [0, u64::MAX];

/// A range as it was before a branch narrowed it.
#[derive(Clone, Copy)]
struct Earlier {
    value: Value,
    scope_end: u32,
    arc: Arc,
}

pub(super) struct Facts<'s> {
    arcs: List<'s, Arc>,
    earlier: List<'s, Earlier>,
    /// Each has a lesser and a greater value, under a hash of the greater and the condition.
    orders: ScopedTable<'s, [Value; 2]>,
    scope_end: u32,
}

/// A comparison of two integers or pointers.
#[derive(Clone, Copy)]
pub(super) struct Comparison {
    pub condition: IntCondition,
    pub left: Value,
    pub right: Value,
}

impl Comparison {
    /// What holds if `inst` is a comparison with the result `truth`.
    pub fn of(inst: &Inst, truth: bool) -> Option<Self> {
        let condition = IntCondition::from_raw(inst.detail());
        (inst.opcode() == Opcode::ICmp).then(|| Self {
            condition: if truth {
                condition
            } else {
                condition.inverse()
            },
            left: inst.operand(0),
            right: inst.operand(1),
        })
    }

    pub fn swapped(self) -> Self {
        Self {
            condition: self.condition.swapped(),
            left: self.right,
            right: self.left,
        }
    }

    /// The same, with the lesser side on the left.
    fn ascending(self) -> Self {
        match self.condition.unsigned() {
            IntCondition::Ugt | IntCondition::Uge => self.swapped(),
            _ => self,
        }
    }
}

/// `Ult`, `Ule`, `Slt` or `Sle`.
fn less(is_signed: bool, is_strict: bool) -> IntCondition {
    use IntCondition::*;
    [[Ule, Ult], [Sle, Slt]][usize::from(is_signed)][usize::from(is_strict)]
}

/// Distinct for each condition, since mixing loses no bit.
fn order_hash(greater: Value, condition: IntCondition) -> u32 {
    mix(mix(0, greater.0), condition as u32)
}

impl<'s> Facts<'s> {
    pub fn new(blocks: usize, scratch: Region<'s>) -> Result<Self> {
        Ok(Self {
            arcs: List::new(scratch),
            earlier: List::new(scratch),
            orders: ScopedTable::new(blocks, scratch)?,
            scope_end: 0,
        })
    }

    /// Turns to the root of `subtree`, and forgets what does not hold there.
    pub fn enter(&mut self, subtree: Subtree) {
        while let Some(last) = self.earlier.last()
            && last.scope_end <= subtree.first
        {
            self.arcs[last.value.index()] = last.arc;
            self.earlier.pop();
        }
        self.scope_end = subtree.end();
        self.orders.enter(subtree);
    }

    /// None unless `value` is a scalar integer or pointer of at most 64 bits.
    #[cfg_attr(feature = "speed", inline)]
    pub fn range(&self, graph: &Graph<'_, '_>, value: Value) -> Option<Range> {
        let inst = graph.inst(value);
        let mask = graph.mask_of(inst.ty())?;
        let [low, span] = match inst.opcode() {
            Opcode::Const => [inst.bits() & mask, 0],
            Opcode::SlotAddress => [1, mask - 1],
            _ => self.arcs.get(value.index()).copied().unwrap_or(ANYTHING),
        };
        let span = span & mask;
        Some(Range { low, span, mask })
    }

    /// The one number that `value` can be here, though it is no constant.
    pub fn number(&self, value: Value) -> Option<u64> {
        let &[low, span] = self.arcs.get(value.index())?;
        (span == 0).then_some(low)
    }

    /// Gives `value` the range that it has wherever it is used. Returns the one that it had.
    pub fn define(&mut self, value: Value, range: &Range) -> Result<Arc> {
        while self.arcs.len() <= value.index() {
            self.arcs.push(ANYTHING)?;
        }
        let arc = [range.low, range.span];
        Ok(core::mem::replace(&mut self.arcs[value.index()], arc))
    }

    /// Learns that `value` lies in `range` from here on, unless it is poison. Returns whether that
    /// is news.
    pub fn narrow(&mut self, graph: &Graph<'_, '_>, value: Value, range: Range) -> Result<bool> {
        let inst = graph.inst(value);
        // An undefined value may be another at its next use, and an opaque one must stay unknown.
        if inst.is_floating() && !matches!(inst.opcode(), Opcode::Param | Opcode::Phi)
            || inst.opcode() == Opcode::Opaque
        {
            return Ok(false);
        }
        // If they share nothing, control never gets here.
        let narrower = self
            .range(graph, value)
            .and_then(|known| (known.intersection(&range)).filter(|both| both.span < known.span));
        let Some(narrower) = narrower else {
            return Ok(false);
        };
        let earlier = Earlier {
            value,
            scope_end: self.scope_end,
            arc: self.define(value, &narrower)?,
        };
        self.earlier.push(earlier).map(|_| true)
    }

    /// The same for a value that has been tested, which also tells of what it was computed from.
    fn narrow_tested(
        &mut self,
        graph: &Graph<'_, '_>,
        mut value: Value,
        mut range: Range,
    ) -> Result {
        use Opcode::*;
        for _ in 0..=MOST_STEPS_BACK {
            if !self.narrow(graph, value, range)? {
                break;
            }
            let inst = graph.inst(value);
            range = match inst.opcode() {
                Add if let Some(term) = graph.number(inst.operand(1)) => {
                    range.plus_number(term.wrapping_neg())
                }
                ZExt | SExt if let Some(known) = self.range(graph, value) => {
                    truncated(&known, low_mask(graph.bits_of(inst.operand(0))))
                }
                _ => break,
            };
            value = inst.operand(0);
        }
        Ok(())
    }

    /// Learns that the `i1` `condition` is `truth` from here on.
    pub fn learn(&mut self, graph: &Graph<'_, '_>, condition: Value, truth: bool) -> Result {
        let mut parts = [condition; MOST_PARTS];
        let mut count = 1;
        for position in 0..MOST_PARTS {
            let Some(&part) = parts[..count].get(position) else {
                break;
            };
            self.narrow(graph, part, Range::only(truth.into(), 1))?;
            let inst = graph.inst(part);
            if let Some(comparison) = Comparison::of(&inst, truth) {
                self.learn_comparison(graph, comparison)?;
            } else if inst.opcode() == if truth { Opcode::And } else { Opcode::Or }
                && let Some(room) = parts.get_mut(count..count + 2)
            {
                room.copy_from_slice(&[inst.operand(0), inst.operand(1)]);
                count += 2;
            }
        }
        Ok(())
    }

    fn learn_comparison(&mut self, graph: &Graph<'_, '_>, comparison: Comparison) -> Result {
        for side in [comparison, comparison.swapped()] {
            if let Some(range) = self.range_of_left(graph, side) {
                self.narrow_tested(graph, side.left, range)?;
            }
        }
        self.learn_order(graph, comparison)
    }

    /// Learns a `comparison` that has not been tested, and holds unless its left side is poison.
    pub fn learn_of_left(&mut self, graph: &Graph<'_, '_>, comparison: Comparison) -> Result {
        if let Some(range) = self.range_of_left(graph, comparison) {
            self.narrow(graph, comparison.left, range)?;
        }
        self.learn_order(graph, comparison)
    }

    fn range_of_left(&self, graph: &Graph<'_, '_>, comparison: Comparison) -> Option<Range> {
        (self.range(graph, comparison.right)?).satisfying(comparison.condition)
    }

    fn learn_order(&mut self, graph: &Graph<'_, '_>, comparison: Comparison) -> Result {
        let Comparison {
            condition,
            left,
            right,
        } = comparison.ascending();
        let is_variable =
            |side| !matches!(graph.inst(side).opcode(), Opcode::Const | Opcode::Undef);
        if is_variable(left) && is_variable(right) && !condition.is_equality() {
            self.orders
                .insert(order_hash(right, condition), [left, right])?;
        }
        Ok(())
    }

    /// Whether `comparison` holds here, if that is known.
    pub fn decide(&self, graph: &Graph<'_, '_>, comparison: Comparison) -> Option<bool> {
        let Comparison {
            condition,
            left,
            right,
        } = comparison;
        let ranges = [self.range(graph, left)?, self.range(graph, right)?];
        if left == right {
            return Range::only(0, 1).compare(condition, &Range::only(0, 1));
        }
        let by_range = ranges[0].compare(condition, &ranges[1]);
        if by_range.is_some() || ranges[1].span == 0 {
            return by_range;
        }
        let are_alike = ranges[0].is_not_negative() && ranges[1].is_not_negative();
        for is_signed in [false, true] {
            if !are_alike && !condition.is_equality() && is_signed != condition.is_signed() {
                continue;
            }
            for side in [comparison, comparison.swapped()] {
                let Some(is_strict) = self.order(graph, side.left, side.right, is_signed) else {
                    continue;
                };
                // The comparison has the outcome of one between any numbers in that order.
                let lesser = Range::between(0, u64::from(!is_strict), 1);
                let truth = lesser.compare(side.condition.unsigned(), &Range::only(1, 1));
                if truth.is_some() {
                    return truth;
                }
            }
        }
        None
    }

    /// If `lesser` is known to be at most `greater`, whether it is known to be less.
    fn order(
        &self,
        graph: &Graph<'_, '_>,
        lesser: Value,
        greater: Value,
        is_signed: bool,
    ) -> Option<bool> {
        let mut best = self.evident_order(graph, lesser, greater, is_signed);
        for is_strict in [true, false] {
            let mut tried = 0;
            let hash = order_hash(greater, less(is_signed, is_strict));
            self.orders.find(hash, &mut |&[middle, top]| {
                if top == greater {
                    let first_step = (self.evident_order(graph, lesser, middle, is_signed))
                        .or_else(|| self.passed_order(lesser, middle, is_signed));
                    best = best.max(first_step.map(|step| step || is_strict));
                    // What is less than something has a successor.
                    if is_strict && graph.with_number(lesser, Opcode::Add) == Some((middle, 1)) {
                        best = best.max(Some(false));
                    }
                    tried += 1;
                }
                best == Some(true) || tried == MOST_ORDERS
            });
        }
        best
    }

    /// [`order`](Self::order), by one comparison that has been passed.
    fn passed_order(&self, lesser: Value, greater: Value, is_signed: bool) -> Option<bool> {
        [true, false].into_iter().find(|&is_strict| {
            let hash = order_hash(greater, less(is_signed, is_strict));
            let found = self
                .orders
                .find(hash, &mut |&pair| pair == [lesser, greater]);
            found.is_some()
        })
    }

    /// [`order`](Self::order), by how the two are computed.
    fn evident_order(
        &self,
        graph: &Graph<'_, '_>,
        lesser: Value,
        greater: Value,
        is_signed: bool,
    ) -> Option<bool> {
        use Opcode::*;
        if lesser == greater {
            return Some(false);
        }
        let inst = graph.inst(lesser);
        match inst.opcode() {
            _ if is_signed => {}
            URem if inst.operand(1) == greater => return Some(true),
            And | UMin if inst.operand(1) == greater => return Some(false),
            And | UMin | USubSat | UDiv if inst.operand(0) == greater => return Some(false),
            _ => {}
        }
        let [one, other] = [lesser, greater].map(|value| self.as_sum(graph, value, is_signed));
        (one.0 == other.0 && one.1 <= other.1).then_some(one.1 < other.1)
    }

    /// `value` as another plus a constant, in a sum that does not wrap.
    fn as_sum(&self, graph: &Graph<'_, '_>, value: Value, is_signed: bool) -> (Value, i64) {
        let exact = graph
            .with_number(value, Opcode::Add)
            .and_then(|(base, term)| {
                let range = self.range(graph, base)?;
                let term = sign_extend(term, graph.bits_of(base));
                let (least, greatest) = range.bounds(is_signed);
                let room = if term < 0 {
                    least
                } else {
                    range.mask - greatest
                };
                (term.unsigned_abs() <= room).then_some((base, term))
            });
        exact.unwrap_or((value, 0))
    }

    /// The range of the result of `inst`, from those of its operands.
    pub fn infer(&self, graph: &Graph<'_, '_>, inst: &Inst) -> Option<Range> {
        use Opcode::*;
        let mask = graph.mask_of(inst.ty())?;
        let opcode = inst.opcode();
        let count = opcode.inline_operands().filter(|&count| count > 0)?;
        if opcode == ICmp {
            let truth = self.decide(graph, Comparison::of(inst, true)?)?;
            return Some(Range::only(truth.into(), 1));
        }
        let first = self.range(graph, inst.operand(usize::from(opcode == Select)))?;
        let second = self.range(graph, inst.operand(count - 1))?;
        let (least, greatest) = first.bounds(false);
        let (second_least, second_greatest) = second.bounds(false);
        let bits = u64::from(mask.count_ones());
        let promises_sign = Flags(inst.detail()).contains(Flags::NO_SIGNED_WRAP)
            && first.is_not_negative()
            && second.is_not_negative();
        let (low, high) = match opcode {
            Add if promises_sign => (
                (least + second_least).min(mask / 2),
                (greatest + second_greatest).min(mask / 2),
            ),
            Add => return Some(first.plus(&second)),
            Sub => return Some(first.plus(&second.negated())),
            Select => return Some(first.union(&second)),
            Mul => match greatest.checked_mul(second_greatest) {
                Some(product) if product <= mask => (least * second_least, product),
                _ => promises_sign.then_some((0, mask / 2))?,
            },
            Shl if second_greatest < bits && greatest <= mask >> second_greatest => {
                (least << second_least, greatest << second_greatest)
            }
            LShr if second_greatest < bits => (least >> second_greatest, greatest >> second_least),
            UDiv => (0, greatest >> second_least.max(1).ilog2()),
            URem => (0, greatest.min(second_greatest.saturating_sub(1))),
            And => (0, greatest.min(second_greatest)),
            Or => (
                least.max(second_least),
                ones_up_to(greatest | second_greatest),
            ),
            Xor => (0, ones_up_to(greatest | second_greatest)),
            UMin => (least.min(second_least), greatest.min(second_greatest)),
            UMax => (least.max(second_least), greatest.max(second_greatest)),
            USubSat => (
                least.saturating_sub(second_greatest),
                greatest.saturating_sub(second_least),
            ),
            CtPop => (0, bits),
            ZExt => (least, greatest),
            SExt => {
                let (least, greatest) = first.bounds(true);
                let bias = first.bias(true);
                (least.wrapping_sub(bias), greatest.wrapping_sub(bias))
            }
            Trunc => return Some(truncated(&first, mask)),
            _ => return None,
        };
        Some(Range::between(low, high, mask))
    }

    /// The bits that may be one in `value`.
    pub fn possible_ones(&self, graph: &Graph<'_, '_>, value: Value) -> u64 {
        let Some(range) = self.range(graph, value) else {
            return u64::MAX;
        };
        let mut ones = ones_up_to(range.bounds(false).1);
        if let Some((_, kept)) = graph.with_number(value, Opcode::And) {
            ones &= kept;
        } else if let Some((_, amount)) = graph.with_number(value, Opcode::Shl)
            && amount < range.mask.count_ones().into()
        {
            ones &= u64::MAX << amount;
        }
        ones
    }
}

/// Ones in the highest one bit of `number`, and all below.
fn ones_up_to(number: u64) -> u64 {
    low_mask(64 - number.leading_zeros())
}

fn truncated(range: &Range, mask: u64) -> Range {
    Range {
        low: range.low & mask,
        span: range.span.min(mask),
        mask,
    }
}
