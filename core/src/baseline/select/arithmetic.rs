//! Operations on scalars of any width, as operations on whole registers.
//!
//! A narrow integer is zero-extended in its register. An operation that reads it as signed extends
//! its sign first, and one that may leave bits above it clears those afterwards.

use super::{Machine, Selector, Tree};
use crate::baseline::{Kind, Leaf};
use crate::ir::{Access, Inst, IntCondition, Opcode, Shape, Value};
use crate::mir::{Address, Anchor};
use crate::support::{SPEED, sign_extend};
use crate::target::templates::{Named, Place, Scalar};

use Opcode::*;

/// An operation of the IR on leaves. The results and operands that it lacks are none.
#[derive(Clone, Copy)]
pub struct Operation {
    pub opcode: Opcode,
    pub detail: u32,
    pub to: Leaf,
    /// The second result, if anything reads it.
    pub second: Leaf,
    pub operands: [Leaf; Self::MOST_OPERANDS],
}

impl Operation {
    /// The runtime's compare-exchange takes so many.
    pub const MOST_OPERANDS: usize = 6;

    #[inline]
    pub const fn new(opcode: Opcode, detail: u32, to: Leaf) -> Self {
        Self {
            opcode,
            detail,
            to,
            second: Leaf::NONE,
            operands: [Leaf::NONE; Self::MOST_OPERANDS],
        }
    }
}

impl Tree {
    #[inline]
    pub(super) fn of(operation: &Operation) -> Self {
        let [first, second, third, ..] = operation.operands;
        let mut tree = Self::new(operation.opcode, operation.to, first, second);
        tree.set(Place::Third, third);
        tree.leaves[Named::SECOND_RESULT] = operation.second;
        tree.aux = operation.detail.into();
        tree
    }
}

impl<M: Machine> Selector<'_, '_, M> {
    /// Selects any operation but a call, an access to memory or a terminator.
    #[inline(never)]
    pub fn operation(&mut self, operation: &Operation) -> bool {
        let Operation { opcode, to, .. } = *operation;
        let [first, second, third, ..] = operation.operands;
        let is_split = |leaf: Leaf| leaf.kind().is_split();
        let tree = &mut Tree::of(operation);
        let is_possible = match opcode {
            Freeze | Opaque | Bitcast => return self.bitcast(to, first),
            _ if is_split(to) | is_split(first) | is_split(second) => false,
            ICmp | FCmp => {
                let ty = first.scalar().ty();
                if opcode == FCmp && !self.cx.legality.selects(FCmp, ty, ty, operation.detail) {
                    return false;
                }
                let [first, second] = self.comparable(operation.detail, first, second);
                tree.set(Place::First, first);
                tree.set(Place::Second, second);
                true
            }
            Select => {
                tree.set(Place::First, first.kept_among(&[second, third]));
                true
            }
            AtomicLoad | AtomicStore | AtomicRmw | CmpXchg | DynamicAlloca => false,
            FMulAdd if to.kind().is_float() => {
                tree.opcode = Fma;
                return self.select(tree) || self.multiply_and_add(to, [first, second, third]);
            }
            _ => match opcode.shape() {
                Shape::IntBinary => return self.integer(opcode, to, first, second),
                Shape::Cast => return self.cast(opcode, to, first),
                Shape::IntUnary | Shape::IntTernary | Shape::Overflow => to.kind().is_plain(),
                Shape::FloatUnary | Shape::FloatBinary | Shape::FloatTernary => {
                    to.kind().is_float()
                }
                _ => {
                    let is_word = |leaf: &Leaf| leaf.is_none() || leaf.kind() == self.cx.word;
                    operation.operands.iter().all(is_word) && self.is_legal(opcode, to.kind())
                }
            },
        };
        is_possible && self.select(tree)
    }

    /// Like [`operation`](Self::operation), for some rare ones that it leaves. A program that links
    /// the DAG sends them there, and so does not link this.
    pub fn rare_operation(&mut self, operation: &Operation) -> bool {
        let Operation { opcode, to, .. } = *operation;
        let operand = operation.operands[0].kept();
        let tree = &mut Tree::of(operation);
        let has_long = self.cx.word == Kind::I64;
        match opcode {
            AtomicLoad | AtomicStore | AtomicRmw | CmpXchg => self.atomic(tree),
            DynamicAlloca => {
                tree.set(Place::First, self.resized(operand, self.cx.word, ZExt));
                self.is_legal(opcode, to.kind()) && self.select(tree)
            }
            // An unsigned conversion of 32 bits is a signed one of 64.
            UiToFp if has_long && operand.kind() == Kind::I32 && to.kind().is_float() => {
                let long = self.resized(operand, Kind::I64, ZExt);
                self.compute(SiToFp, to, long, Leaf::NONE)
            }
            FpToUi if has_long && to.kind() == Kind::I32 && operand.kind().is_float() => {
                let long = self.temporary(Kind::I64);
                self.compute(FpToSi, long, operand, Leaf::NONE) && self.cast(Trunc, to, long)
            }
            FrameAddress if operation.detail == 0 => self.select(tree),
            _ => false,
        }
    }

    pub(in crate::baseline) fn is_legal(&self, opcode: Opcode, kind: Kind) -> bool {
        let ty = kind.scalar().ty();
        self.cx.legality.selects(opcode, ty, ty, 0)
    }

    fn multiply_and_add(&mut self, to: Leaf, [left, right, addend]: [Leaf; 3]) -> bool {
        let product = self.temporary(to.kind());
        self.compute(FMul, product, left.kept(), right.kept())
            && self.compute(FAdd, to, product, addend)
    }

    /// An operation on two integers that each lie in one register.
    #[cfg_attr(feature = "speed", inline(always))]
    pub(super) fn integer(&mut self, opcode: Opcode, to: Leaf, left: Leaf, right: Leaf) -> bool {
        to.kind().is_plain() && self.compute(opcode, to, left, right)
            || self.other_integer(opcode, to, left, right)
    }

    /// A narrow operation, or one that has no template of its own.
    #[inline(never)]
    fn other_integer(&mut self, opcode: Opcode, to: Leaf, mut left: Leaf, mut right: Leaf) -> bool {
        let shifts_back =
            self.cx.legality.description.has_signed_shift_amounts && !right.is_number();
        let (is_signed, is_dirty) = match opcode {
            LShr => (false, shifts_back),
            And | Or | Xor | UDiv | URem | UMin | UMax => (false, false),
            Add | Sub | Mul | Shl => (false, true),
            AShr | SDiv | SRem | SMin | SMax => (true, true),
            _ => return false,
        };
        if is_signed {
            left = self.sign_extended(left.kept());
            if opcode != AShr {
                right = self.sign_extended(right.kept());
            }
        }
        let tree = &mut Tree::new(opcode, to, left, right);
        let condition = match opcode {
            UMin => IntCondition::Ult,
            UMax => IntCondition::Ugt,
            SMin => IntCondition::Slt,
            SMax => IntCondition::Sgt,
            _ => return self.narrowing(tree, is_dirty),
        };
        tree.opcode = Select;
        tree.compare(ICmp, condition as u32, [left.kept(), right.kept()]);
        tree.set(Place::Second, left);
        tree.set(Place::Third, right);
        self.narrowing(tree, is_dirty)
    }

    /// [`select`](Self::select). If the tree `is_dirty`, what lies above the bits of its result is
    /// cleared afterwards.
    pub(super) fn narrowing(&mut self, tree: &mut Tree, is_dirty: bool) -> bool {
        let to = tree.leaf(Place::Root);
        if !is_dirty || !to.kind().is_narrow() {
            return self.select(tree);
        }
        let dirty = self.temporary(to.kind());
        tree.set(Place::Root, dirty);
        let is_selected = self.select(tree);
        if is_selected {
            self.clear_padding(to, dirty);
        }
        is_selected
    }

    /// Defines `to` as those bits of `dirty` that its kind has. Each lies in one register.
    pub fn clear_padding(&mut self, to: Leaf, mut dirty: Leaf) {
        let kind = to.kind();
        if dirty.is_number() {
            dirty = self.number(kind, self.bits_of(dirty));
        } else if kind.is_narrow() {
            let mask = self.number(kind, u64::MAX);
            return self.compute_surely(And, to, dirty, mask);
        }
        self.assign(to, dirty);
    }

    /// `leaf`, with copies of its sign bit in the rest of its register.
    #[cfg_attr(feature = "speed", inline)]
    pub fn sign_extended(&mut self, leaf: Leaf) -> Leaf {
        if leaf.kind().is_narrow() {
            self.extend_narrow(leaf)
        } else {
            leaf
        }
    }

    #[inline(never)]
    fn extend_narrow(&mut self, narrow: Leaf) -> Leaf {
        let bits = narrow.kind().bits();
        let leaf = narrow.filled();
        let kind = leaf.kind();
        if leaf.is_number() {
            return self.number(kind, sign_extend(self.bits_of(leaf), bits) as u64);
        }
        if bits == 1 {
            return self.computed(Sub, Leaf::small(kind, 0), leaf);
        }
        let extended = self.temporary(kind);
        let tree = &mut Tree::new(SExtInReg, extended, leaf, Leaf::NONE);
        tree.aux = bits.into();
        if matches!(bits, 8 | 16) && self.select(tree) {
            return extended;
        }
        let amount = Leaf::small(kind, narrow.kind().padding() as i32);
        let raised = self.computed(Shl, leaf, amount);
        self.computed(AShr, raised, amount)
    }

    /// The integer `leaf` in a whole register of the kind `to`. `extension` is `ZExt` or `SExt`.
    #[cfg_attr(feature = "speed", inline)]
    pub fn resized(&mut self, leaf: Leaf, to: Kind, extension: Opcode) -> Leaf {
        if leaf.kind() == to {
            leaf
        } else {
            self.resize(leaf, to, extension)
        }
    }

    #[inline(never)]
    fn resize(&mut self, mut leaf: Leaf, to: Kind, extension: Opcode) -> Leaf {
        if leaf.kind().is_split() {
            return self.half(leaf, 0);
        }
        if extension == SExt {
            leaf = self.sign_extended(leaf);
        }
        if leaf.scalar() == to.scalar() {
            return leaf.filled();
        }
        let opcode = if to == Kind::I64 { extension } else { Trunc };
        if leaf.is_number() {
            let bits = self.bits_of(leaf);
            return self.number(
                to,
                if opcode == SExt {
                    bits as i32 as u64
                } else {
                    bits
                },
            );
        }
        let resized = self.temporary(to);
        self.compute_surely(opcode, resized, leaf, Leaf::NONE);
        resized
    }

    /// A conversion, from and to what lies in one register.
    #[inline(never)]
    pub(super) fn cast(&mut self, mut opcode: Opcode, to: Leaf, mut operand: Leaf) -> bool {
        let from = operand.kind();
        let into = to.kind();
        let mut is_dirty = true;
        match opcode {
            Trunc | ZExt | SExt | PtrToInt | IntToPtr => {
                if opcode == SExt {
                    operand = self.sign_extended(operand);
                } else {
                    is_dirty = into.bits() < from.bits();
                    opcode = ZExt;
                }
                if from.scalar() == into.scalar() {
                    self.clear_padding(if is_dirty { to } else { to.filled() }, operand);
                    return true;
                }
                if into.scalar() == Scalar::I32 {
                    opcode = Trunc;
                }
            }
            SiToFp if into.is_float() => operand = self.sign_extended(operand.kept()),
            UiToFp if into.is_float() && from.is_narrow() => opcode = SiToFp,
            FpToSi | FpToUi if from.is_float() && into.is_narrow() => opcode = FpToSi,
            UiToFp if into.is_float() => {}
            FpTrunc | FpExt if from.is_float() && into.is_float() => {}
            SiToFp | UiToFp | FpTrunc | FpExt => return false,
            _ if !from.is_float() || into.is_narrow() => return false,
            _ => {}
        }
        if SPEED && !into.is_narrow() {
            return self.compute(opcode, to, operand, Leaf::NONE);
        }
        self.narrowing(&mut Tree::new(opcode, to, operand, Leaf::NONE), is_dirty)
    }

    /// Defines `to` as the bits of `from`. Between a float and two registers, they go through
    /// memory.
    pub fn bitcast(&mut self, to: Leaf, from: Leaf) -> bool {
        if to.scalar() == from.scalar() {
            self.assign(to, from);
        } else if to.kind().is_split() || from.kind().is_split() {
            let area = self.temporary_area(8, 8);
            self.store((area, 0), from, Access::aligned(8));
            self.load(to, (area, 0), Access::aligned(8));
        } else {
            return self.compute(Bitcast, to, from, Leaf::NONE);
        }
        true
    }

    /// The operands of a comparison, which fill their registers if its `condition` is signed.
    #[cfg_attr(feature = "speed", inline(always))]
    pub(super) fn comparable(&mut self, condition: u32, left: Leaf, right: Leaf) -> [Leaf; 2] {
        if left.kind().is_narrow() && IntCondition::from_raw(condition).is_signed() {
            let left = self.extend_narrow(left.kept());
            return [left, self.extend_narrow(right.kept())];
        }
        [left, right]
    }

    /// Has `condition` be the first operand of `tree`, as its comparison if that is folded.
    #[cfg_attr(feature = "speed", inline(always))]
    pub(super) fn add_condition(&mut self, tree: &mut Tree, condition: Value) {
        let inst = self.cx.function.insts.get(condition.index());
        let is_folded = |inst: &&Inst| !inst.is_floating() && !self.is_available(condition);
        let Some(inst) = inst.filter(is_folded) else {
            return tree.set(Place::First, self.leaf_of(condition, Kind::BOOL));
        };
        let left = self.leaf(inst.operand(0));
        let right = self.leaf_of(inst.operand(1), left.kind());
        let operands = self.comparable(inst.detail(), left, right);
        tree.compare(inst.opcode(), inst.detail(), operands);
    }

    #[inline(never)]
    pub(super) fn select_instruction(&mut self, inst: &Inst, to: Leaf) -> bool {
        let choice = inst.as_select();
        let tree = &mut Tree::new(Select, to, Leaf::NONE, Leaf::NONE);
        let if_true = self.leaf_of(choice.if_true, to.kind());
        let sides = [if_true, self.leaf_of(choice.if_false, to.kind())];
        self.add_condition(tree, choice.condition);
        for place in [Place::First, Place::InnerFirst, Place::InnerSecond] {
            tree.set(place, tree.leaf(place).kept_among(&sides));
        }
        tree.set(Place::Second, sides[0]);
        tree.set(Place::Third, sides[1]);
        self.select(tree)
    }

    /// Defines `to` as `base + index * stride`. The two are not the same value, since one is a pointer.
    #[inline(never)]
    pub(super) fn add_scaled(&mut self, to: Leaf, base: Leaf, index: Leaf, stride: u32) {
        let word = self.cx.word;
        let index = self.resized(index, word, SExt);
        let addend = if index.is_number() {
            self.number(word, self.bits_of(index).wrapping_mul(stride.into()))
        } else if stride == 1 {
            index
        } else if !stride.is_power_of_two() {
            let stride = self.number(word, stride.into());
            self.computed(Mul, index, stride)
        } else {
            let shift = stride.trailing_zeros();
            let tree = &mut Tree::new(Add, to, base, Leaf::NONE.seen_as(word));
            tree.nest(Shl, [index, Leaf::small(word, shift as i32)]);
            let sum = Address {
                base: Some(()),
                index: Some(()),
                shift: shift as u8,
                ..Address::at(Anchor::None, 0)
            };
            tree.address = sum.pack();
            return self.require(tree);
        };
        self.compute_surely(Add, to, base, addend);
    }
}
