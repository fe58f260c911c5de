//! Operations on scalars of any width, as operations on whole registers.
//!
//! A narrow integer is zero-extended in its register. An operation that reads it as signed extends
//! its sign first, and one that may leave bits above it clears those afterwards.

use super::template::Tree;
use super::{Machine, Node, Selector};
use crate::baseline::Kind;
use crate::error::Result;
use crate::ir::{Inst, IntCondition, Opcode, Shape, Value};
use crate::mir::VReg;
use crate::support::{low_mask, sign_extend};
use crate::target::templates::Scalar;

use Opcode::*;

impl Node {
    /// The same, as all of its register.
    #[inline]
    pub fn whole(self) -> Self {
        self.seen_as(Kind::whole(self.kind.scalar))
    }
}

impl<M: Machine> Selector<'_, '_, M> {
    /// Computes `root` of `operands` into those of `to` that are wanted. It takes the operations of
    /// the IR, at the types of the IR.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn operation(&mut self, root: Node, operands: &[Node], to: [VReg; 2]) -> Result<bool> {
        match (root.opcode.shape(), operands) {
            (Shape::IntBinary, &[left, right]) => self.integer(root, left, right, to[0]),
            (Shape::Cast, &[operand]) => self.cast(root, operand, to[0]),
            _ => self.other_operation(root, operands, to),
        }
    }

    #[inline(never)]
    fn other_operation(&mut self, root: Node, operands: &[Node], to: [VReg; 2]) -> Result<bool> {
        let mut nodes = [root; 4];
        nodes[1..][..operands.len()].copy_from_slice(operands);
        let nodes = &mut nodes[..=operands.len()];
        let is_possible = match (root.opcode, operands) {
            (ICmp | FCmp, &[left, right]) => {
                let ty = left.kind.scalar.ty();
                let is_legal = !left.kind.is_soft()
                    && (root.opcode == ICmp
                        || self.cx.legality.selects(FCmp, ty, ty, root.aux as u32));
                if is_legal {
                    nodes.copy_from_slice(&self.comparison(root, left, right)?);
                }
                is_legal
            }
            (Select, &[condition, if_true, if_false]) => {
                nodes[1] = unless_among(condition, &[if_true, if_false]);
                true
            }
            (Freeze, &[operand]) => return self.assign(to[0], operand).map(|()| true),
            (AtomicLoad | AtomicStore | AtomicRmw | CmpXchg | DynamicAlloca, _) => false,
            (FMulAdd, &[left, right, addend]) if !root.kind.is_soft() => {
                return self.multiply_and_add(root, [left, right, addend], to[0]);
            }

            _ => match root.opcode.shape() {
                Shape::IntUnary | Shape::Overflow | Shape::FloatUnary | Shape::FloatBinary => {
                    !root.kind.is_narrow() && !root.kind.is_soft()
                }
                Shape::IntTernary | Shape::FloatTernary => {
                    !root.kind.is_narrow() && !root.kind.is_soft()
                }
                _ => {
                    operands.iter().all(|operand| operand.kind == self.cx.word)
                        && self.is_legal(root)
                }
            },
        };
        Ok(is_possible && self.select(&Tree::new(nodes), to)?)
    }

    /// Like [`operation`](Self::operation), for some rare ones that it leaves. A program that links
    /// the DAG sends them there, and so does not link this.
    pub fn rare_operation(&mut self, root: Node, operands: &[Node], to: [VReg; 2]) -> Result<bool> {
        match (root.opcode, operands) {
            (AtomicLoad | AtomicStore | AtomicRmw | CmpXchg, _) => {
                let mut nodes = [root; 4];
                nodes[1..][..operands.len()].copy_from_slice(operands);
                self.atomic(&mut nodes[..=operands.len()], to)
            }
            (DynamicAlloca, &[bytes]) => {
                let bytes = self.resized(bytes.kept(), self.cx.word, ZExt)?;
                Ok(self.is_legal(root) && self.compute(&[root, bytes], to[0])?)
            }
            (UiToFp | FpToUi, &[operand]) if !root.kind.is_soft() && !operand.kind.is_soft() => {
                self.convert_as_long(root, operand, to[0])
            }
            _ => Ok(false),
        }
    }

    fn is_legal(&self, root: Node) -> bool {
        let ty = root.kind.scalar.ty();
        self.cx.legality.selects(root.opcode, ty, ty, 0)
    }

    fn multiply_and_add(
        &mut self,
        root: Node,
        [left, right, addend]: [Node; 3],
        to: VReg,
    ) -> Result<bool> {
        let with = |opcode| Node::operation(opcode, root.kind, 0);
        if self.compute(&[with(Fma), left, right, addend], to)? {
            return Ok(true);
        }
        let (vreg, product) = self.temporary(root.kind)?;
        Ok(
            self.compute(&[with(FMul), left.kept(), right.kept()], vreg)?
                && self.compute(&[with(FAdd), product, addend], to)?,
        )
    }

    #[cfg_attr(feature = "speed", inline(always))]
    pub(super) fn integer(
        &mut self,
        root: Node,
        left: Node,
        right: Node,
        to: VReg,
    ) -> Result<bool> {
        if !root.kind.is_narrow() && self.binary(&[root, left, right], to)? {
            return Ok(true);
        }
        self.other_integer(root, left, right, to)
    }

    /// A narrow operation, or one that has no template of its own.
    #[inline(never)]
    fn other_integer(
        &mut self,
        root: Node,
        mut left: Node,
        mut right: Node,
        to: VReg,
    ) -> Result<bool> {
        let shifts_back =
            self.cx.legality.description.has_signed_shift_amounts && right.opcode != Const;
        let (is_signed, is_dirty) = match root.opcode {
            LShr => (false, shifts_back),
            And | Or | Xor | UDiv | URem | UMin | UMax => (false, false),
            Add | Sub | Mul | Shl => (false, true),
            AShr | SDiv | SRem | SMin | SMax => (true, true),
            _ => return Ok(false),
        };
        if is_signed {
            left = self.sign_extended(left.kept())?;
            if root.opcode != AShr {
                right = self.sign_extended(right.kept())?;
            }
        }
        let condition = match root.opcode {
            UMin => IntCondition::Ult,
            UMax => IntCondition::Ugt,
            SMin => IntCondition::Slt,
            SMax => IntCondition::Sgt,
            _ => return self.narrowing(&[Node { aux: 0, ..root }, left, right], is_dirty, to),
        };
        let test = Node::operation(ICmp, Kind::I32, condition as u32);
        let choice = Node::operation(Select, root.kind, 0);
        self.narrowing(
            &[choice, test, left, right, left.kept(), right.kept()],
            is_dirty,
            to,
        )
    }

    /// [`compute`](Self::compute). If the tree `is_dirty`, what lies above the bits of its type is
    /// cleared afterwards.
    pub(super) fn narrowing(&mut self, nodes: &[Node], is_dirty: bool, to: VReg) -> Result<bool> {
        if !is_dirty || !nodes[0].kind.is_narrow() {
            return self.compute(nodes, to);
        }
        let (vreg, dirty) = self.temporary(nodes[0].kind)?;
        Ok(self.compute(nodes, vreg)? && self.clear_padding(dirty, to).map(|()| true)?)
    }

    /// Defines `to` as `dirty`, with zeros above the bits of its type.
    pub fn clear_padding(&mut self, dirty: Node, to: VReg) -> Result {
        let mask = low_mask(dirty.kind.bits.into());
        if dirty.opcode == Const {
            return self.assign(to, Node::number(dirty.kind, dirty.aux));
        }
        if !dirty.kind.is_narrow() || to == VReg::NONE {
            return self.assign(to, dirty);
        }
        let root = Node::operation(And, dirty.kind, 0);
        self.require(&[root, dirty, Node::number(dirty.kind, mask)], to)
    }

    /// `leaf`, with copies of its sign bit in the rest of its register.
    #[inline]
    pub fn sign_extended(&mut self, leaf: Node) -> Result<Node> {
        if leaf.kind.is_narrow() {
            self.extend_narrow(leaf)
        } else {
            Ok(leaf)
        }
    }

    #[inline(never)]
    fn extend_narrow(&mut self, leaf: Node) -> Result<Node> {
        let kind = leaf.whole().kind;
        let bits = u32::from(leaf.kind.bits);
        let with = |opcode| Node::operation(opcode, kind, 0);
        if leaf.opcode == Const {
            return Ok(Node::number(kind, sign_extend(leaf.aux, bits) as u64));
        }
        if bits == 1 {
            return self.computed(&[with(Sub), Node::number(kind, 0), leaf]);
        }
        let (vreg, extended) = self.temporary(kind)?;
        if matches!(bits, 8 | 16)
            && self.compute(&[Node::operation(SExtInReg, kind, bits), leaf], vreg)?
        {
            return Ok(extended);
        }
        let amount = Node::number(kind, (kind.scalar.bits() - bits).into());
        let raised = self.computed(&[with(Shl), leaf, amount])?;
        self.require(&[with(AShr), raised, amount], vreg)
            .map(|()| extended)
    }

    /// The integer `leaf` in a whole register of the type `to`. `extension` is `ZExt` or `SExt`.
    #[inline]
    pub fn resized(&mut self, leaf: Node, to: Kind, extension: Opcode) -> Result<Node> {
        if leaf.kind == to {
            Ok(leaf)
        } else {
            self.resize(leaf, to, extension)
        }
    }

    #[inline(never)]
    fn resize(&mut self, leaf: Node, to: Kind, extension: Opcode) -> Result<Node> {
        let leaf = if extension == SExt {
            self.sign_extended(leaf)?
        } else {
            leaf.whole()
        };
        let opcode = match to.scalar {
            scalar if scalar == leaf.kind.scalar => return Ok(leaf),
            Scalar::I64 => extension,
            _ => Trunc,
        };
        match (leaf.opcode, opcode) {
            (Const, SExt) => Ok(Node::number(to, sign_extend(leaf.aux, 32) as u64)),
            (Const, _) => Ok(Node::number(to, leaf.aux)),
            _ => self.computed(&[Node::operation(opcode, to, 0), leaf]),
        }
    }

    #[inline(never)]
    fn cast(&mut self, root: Node, operand: Node, to: VReg) -> Result<bool> {
        let from = operand.kind;
        let into = root.kind;
        let with = |opcode| Node::operation(opcode, into, 0);
        let same_register = from.scalar == into.scalar;
        match root.opcode {
            Trunc | ZExt | SExt | PtrToInt | IntToPtr => {
                let is_signed = root.opcode == SExt;
                let operand = if is_signed {
                    self.sign_extended(operand)?
                } else {
                    operand
                };
                let is_dirty = is_signed || into.bits < from.bits;
                let opcode = match into.scalar {
                    _ if same_register && is_dirty => {
                        return self.clear_padding(operand.seen_as(into), to).map(|()| true);
                    }
                    _ if same_register => return self.assign(to, operand).map(|()| true),
                    Scalar::I64 if is_signed => SExt,
                    Scalar::I64 => ZExt,
                    _ => Trunc,
                };
                if is_dirty && into.is_narrow() {
                    return self.narrowing(&[with(opcode), operand], true, to);
                }
                self.unary(with(opcode), operand, to)
            }
            Bitcast if same_register => self.assign(to, operand).map(|()| true),
            Bitcast => self.compute(&[with(Bitcast), operand], to),
            _ if from.is_soft() || into.is_soft() => Ok(false),
            SiToFp => {
                let operand = self.sign_extended(operand.kept())?;
                self.compute(&[with(SiToFp), operand], to)
            }
            UiToFp if from.is_narrow() => self.compute(&[with(SiToFp), operand], to),
            FpToSi | FpToUi if into.is_narrow() => {
                self.narrowing(&[with(FpToSi), operand], true, to)
            }
            _ if from.is_narrow() || into.is_narrow() => Ok(false),
            opcode => self.compute(&[with(opcode), operand], to),
        }
    }

    /// An unsigned conversion of 32 bits, as a signed one of 64.
    fn convert_as_long(&mut self, root: Node, operand: Node, to: VReg) -> Result<bool> {
        let long = Kind::whole(Scalar::I64);
        if root.opcode == UiToFp && operand.kind == Kind::I32 && self.cx.word == long {
            let operand = self.resize(operand.kept(), long, ZExt)?;
            return self.compute(&[Node::operation(SiToFp, root.kind, 0), operand], to);
        }
        if root.opcode == FpToUi && root.kind == Kind::I32 && self.cx.word == long {
            let (vreg, converted) = self.temporary(long)?;
            return Ok(
                self.compute(&[Node::operation(FpToSi, long, 0), operand], vreg)?
                    && self.compute(&[Node::operation(Trunc, root.kind, 0), converted], to)?,
            );
        }
        Ok(false)
    }

    /// The tree of a comparison, with operands that fill their registers if it is signed.
    #[inline]
    pub fn comparison(&mut self, root: Node, mut left: Node, mut right: Node) -> Result<[Node; 3]> {
        if left.kind.is_narrow() && IntCondition::from_raw(root.aux as u32).is_signed() {
            left = self.extend_narrow(left.kept())?;
            right = self.extend_narrow(right.kept())?;
        }
        Ok([root.seen_as(Kind::I32), left, right])
    }

    /// Writes the `Branch` on `condition`.
    #[cfg_attr(feature = "speed", inline(always))]
    pub(super) fn branch(&mut self, condition: Value) -> Result<bool> {
        let root = Node::operation(Branch, Kind::VOID, 0);
        let inst = self.cx.function.insts.get(condition.index());
        let Some(inst) = inst.filter(|inst| inst.opcode() == ICmp && !self.is_available(condition))
        else {
            return self.conditional(root, condition, [Node::NONE; 2], VReg::NONE);
        };
        let Some(left) = self.node(inst.operand(0)) else {
            return Ok(false);
        };
        let Some(right) = self.node_of(inst.operand(1), left.kind) else {
            return Ok(false);
        };
        let nodes =
            self.comparison(Node::operation(ICmp, Kind::I32, inst.detail()), left, right)?;
        let [test, left, right] = nodes;
        self.branch_on(
            &Tree::new(&[root, test, Node::NONE, Node::NONE, left, right]),
            &nodes,
        )
    }

    /// Computes `root` of `condition` and `others`, with the comparison in it if that is folded.
    #[inline(never)]
    fn conditional(
        &mut self,
        root: Node,
        condition: Value,
        others: [Node; 2],
        to: VReg,
    ) -> Result<bool> {
        let mut nodes = [
            root,
            Node::NONE,
            others[0],
            others[1],
            Node::NONE,
            Node::NONE,
        ];
        let inst = self.cx.function.inst(condition);
        if !matches!(inst.opcode(), ICmp | FCmp) || self.is_available(condition) {
            let Some(leaf) = self.node(condition) else {
                return Ok(false);
            };
            nodes[1] = unless_among(leaf, &others);
            return self.compute(&nodes[..4], to);
        }
        let (Some(left), Some(right)) = (self.node(inst.operand(0)), self.node(inst.operand(1)))
        else {
            return Ok(false);
        };
        let test = Node::operation(inst.opcode(), Kind::I32, inst.detail());
        let [test, left, right] = self.comparison(test, left, right)?;
        nodes[1] = test;
        nodes[4] = unless_among(left, &others);
        nodes[5] = unless_among(right, &others);
        self.compute(&nodes, to)
    }

    pub(super) fn select_instruction(&mut self, inst: &Inst, kind: Kind, to: VReg) -> Result<bool> {
        let choice = inst.as_select();
        let (Some(if_true), Some(if_false)) =
            (self.node(choice.if_true), self.node(choice.if_false))
        else {
            return Ok(false);
        };
        self.conditional(
            Node::operation(Select, kind, 0),
            choice.condition,
            [if_true, if_false],
            to,
        )
    }

    pub(super) fn pointer_sum(&mut self, inst: &Inst, to: VReg) -> Result<bool> {
        let sum = inst.as_pointer_sum();
        let (Some(base), Some(index)) =
            (self.node_of(sum.base, self.cx.word), self.node(sum.index))
        else {
            return Ok(false);
        };
        self.add_scaled([base, index], sum.stride, to)
            .map(|()| true)
    }

    /// Defines `to` as `base + index * stride`.
    pub(super) fn add_scaled(&mut self, [base, index]: [Node; 2], stride: u32, to: VReg) -> Result {
        let word = self.cx.word;
        let with = |opcode| Node::operation(opcode, word, 0);
        let index = self.resized(index, word, SExt)?;
        let addend = match stride {
            stride if index.opcode == Const => {
                Node::number(word, index.aux.wrapping_mul(stride.into()))
            }
            1 => index,
            stride if stride.is_power_of_two() => {
                let amount = Node::number(word, stride.ilog2().into());
                let nodes = [with(Add), base, with(Shl), Node::NONE, index, amount];
                return self.require(&nodes, to);
            }
            stride => self.computed(&[with(Mul), index, Node::number(word, stride.into())])?,
        };
        let sum = [with(Add), base, addend];
        if self.binary(&sum, to)? {
            Ok(())
        } else {
            Err(self.lack_template(sum[0]))
        }
    }
}

/// `leaf`, which is kept if it is also one of `others`.
#[inline]
fn unless_among(leaf: Node, others: &[Node; 2]) -> Node {
    if others
        .iter()
        .any(|other| other.opcode == Input && other.aux == leaf.aux)
    {
        leaf.kept()
    } else {
        leaf
    }
}
