//! Constant folding and identities such as `x + 0`, which every node goes through as it is made.
//!
//! Unlike the combiner, this runs at every level, since expansions rely on it: they build the
//! general case, and leave it to folding to drop what a constant operand makes needless.

use super::{Dag, Node, Val};
use crate::ir::eval::float::Float;
use crate::ir::eval::word;
use crate::ir::{FloatCondition, Opcode, Shape, Type};
use crate::support::sign_extend;

/// How many combinations may be under way, one within another. It bounds the stack.
const DEPTH_LIMIT: u8 = 3;

impl Dag<'_> {
    /// Puts `node` in canonical form, and returns a value that does as well, if there is a simpler
    /// one.
    #[cfg_attr(feature = "speed", inline(always))]
    pub(super) fn simplified(&mut self, node: &mut Node) -> Option<Val> {
        self.deferred = false;
        if node.args[0] == Val::NONE {
            return None;
        }
        let folded = self.fold(node);
        if folded.is_some() || !self.optimize || self.depth == DEPTH_LIMIT {
            return folded;
        }
        self.depth += 1;
        let combined = self.combine(node);
        self.depth -= 1;
        combined
    }

    #[inline(never)]
    fn fold(&mut self, node: &mut Node) -> Option<Val> {
        use Opcode::*;
        if self.is_constant(node.args[0]) {
            if let Some(constant) = self.fold_constants(node) {
                return Some(constant);
            }
            self.move_constant_right(node);
        }
        let [a, b, c] = node.args;
        let ty = node.ty;
        match node.opcode {
            Trunc | ZExt | SExt | AnyExt | Bitcast | FpExt | FpTrunc if self.ty(a) == ty => Some(a),
            Trunc | AnyExt | Bitcast | Part | Splat | Subvector if self.is_undef(a) => {
                Some(self.undef(ty))
            }
            ZExt | SExt | SExtInReg | And | Freeze if self.is_undef(a) => {
                Some(self.constant(ty, 0))
            }
            Bitcast => self
                .matches(a, Bitcast)
                .map(|[inner, ..]| inner)
                .filter(|&inner| self.ty(inner) == ty),
            Part if self.opcode(a) == Join => {
                Some(self.operand(self.node(a), node.detail() as usize))
            }
            SExtInReg if self.signed_width(a) <= node.detail() => Some(a),
            Select if b == c => Some(b),
            Select => self
                .number(a)
                .map(|condition| if condition != 0 { b } else { c }),
            FCmp if matches!(
                node.float_condition(),
                FloatCondition::False | FloatCondition::True
            ) =>
            {
                Some(self.truth(ty, node.float_condition() == FloatCondition::True))
            }
            BuildVector | Join => self.fold_list(node),
            Shuffle => self.fold_shuffle(node),
            // A lane past the end gives poison. No target has an encoding for it, so it must not
            // get that far.
            ExtractLane if self.is_past_last_lane(a, b) => Some(self.constant(ty, 0)),
            InsertLane if self.is_undef(b) || self.is_past_last_lane(a, c) => Some(a),
            Shl | LShr | AShr if ty.is_vector() => self
                .fold_identity(node)
                .or_else(|| self.shift_by_scalar(node)),
            opcode if opcode.shape() == Shape::IntBinary => self.fold_identity(node),
            _ => None,
        }
    }

    fn is_past_last_lane(&self, vector: Val, index: Val) -> bool {
        self.number(index)
            .is_some_and(|lane| lane >= self.ty(vector).lanes().into())
    }

    fn move_constant_right(&self, node: &mut Node) {
        let [a, b, _] = node.args;
        if node.opcode == Opcode::ICmp {
            let swapped = node.int_condition().swapped() as u32;
            let ty = self.ty(a);
            if self.legality.is_legal_type(ty)
                && !self.legality.selects(Opcode::ICmp, ty, ty, swapped)
            {
                return;
            }
            node.aux = swapped.into();
        } else if !node.opcode.is_commutative() {
            return;
        }
        node.args[0] = b;
        node.args[1] = a;
    }

    fn fold_identity(&mut self, node: &Node) -> Option<Val> {
        use Opcode::*;
        let [a, b, _] = node.args;
        let bits = node.ty.lane_bits();
        match (node.opcode, self.number(b)?) {
            (opcode, number) if word::is_neutral(opcode, number) => Some(a),
            (opcode, number) if word::is_absorbing(opcode, number, bits) => Some(b),
            (And, mask) if bits <= 64 && self.possible_ones(a) & !mask == 0 => Some(a),
            (And, mask) if bits <= 64 && self.possible_ones(a) & mask == 0 => {
                Some(self.constant(node.ty, 0))
            }
            _ => None,
        }
    }

    /// A vector shift whose lanes all move alike gets an opcode of its own.
    fn shift_by_scalar(&mut self, node: &Node) -> Option<Val> {
        let [a, b, _] = node.args;
        let ty = node.ty;
        let by = match node.opcode {
            Opcode::Shl => Opcode::ShlBy,
            Opcode::LShr => Opcode::LShrBy,
            _ => Opcode::AShrBy,
        };
        let selects = |opcode| self.legality.selects(opcode, ty, ty, 0);
        if !cfg!(feature = "simd")
            || !self.legality.is_legal_type(ty)
            || selects(node.opcode) && !selects(by)
        {
            return None;
        }
        let amount = match self.number(b) {
            Some(amount) => self.constant(Type::I32, amount),
            None => {
                let [scalar, ..] = self.matches(b, Opcode::Splat)?;
                let scalar = self.resize(scalar, Type::I32, crate::ir::Extension::Zero);
                self.extend_in_register(scalar, ty.lane_bits(), crate::ir::Extension::Zero)
            }
        };
        Some(self.binary(by, a, amount))
    }

    /// Folds a node whose first operand is a constant.
    fn fold_constants(&mut self, node: &Node) -> Option<Val> {
        use Opcode::*;
        let [a, b, _] = node.args;
        let ty = node.ty;
        let source = self.ty(a);
        Some(match node.opcode {
            Freeze => a,
            Trunc | ZExt | AnyExt => {
                self.constant_from(ty, &|dag, lane, at| dag.constant_chunk(a, lane, at))
            }
            Splat => self.constant_from(ty, &|dag, _, at| dag.constant_chunk(a, 0, at)),
            Subvector => self.constant_from(ty, &|dag, lane, at| {
                dag.constant_chunk(a, node.detail() + lane, at)
            }),
            Bitcast => self.constant_from(ty, &|dag, lane, at| {
                crate::ir::eval::bits::field(dag.words(dag.node(a)), lane * ty.lane_bits() + at, 64)
            }),
            Part => {
                let index = node.detail();
                let per_lane = (self.legality.layout(source).count / source.lanes()).max(1);
                let (first, offset) = match ty.is_vector() {
                    true => (index * ty.lanes(), 0),
                    false => (index / per_lane, index % per_lane * ty.bits()),
                };
                // Padding repeats the last lane, so that a part of a uniform constant is uniform
                // too.
                let last = source.lanes() - 1;
                self.constant_from(ty, &|dag, lane, at| {
                    dag.constant_chunk(a, last.min(first + lane), offset + at)
                })
            }
            FpExt | FpTrunc | SiToFp | UiToFp
                if !self.strict_floats && source.lane_bits() <= 64 =>
            {
                let format = ty.float_format()?;
                self.constant_from(ty, &|dag, lane, at| {
                    let bits = dag.constant_chunk(a, lane, 0);
                    let signed = sign_extend(bits, source.lane_bits());
                    let number = match source.float_format() {
                        Some(source) => Float::decode(source, bits.into()),
                        None if node.opcode == SiToFp => {
                            Float::new(signed < 0, signed.unsigned_abs().into(), 0)
                        }
                        None => Float::new(false, bits.into(), 0),
                    };
                    (number.encode(format) >> at) as u64
                })
            }
            _ if source.lane_bits().max(ty.lane_bits()) > 64
                || b != Val::NONE && !self.is_constant(b) =>
            {
                return None;
            }
            opcode => {
                let b_step = u32::from(self.ty(b).is_vector());
                let result = |dag: &Self, lane| {
                    let a = dag.constant_chunk(a, lane, 0);
                    let b = dag.constant_chunk(b, lane * b_step, 0);
                    let result = word::evaluate(opcode, node.detail(), source.lane_bits(), a, b)?;
                    Some(if opcode == ICmp && ty.is_vector() {
                        result.wrapping_neg()
                    } else {
                        result
                    })
                };
                (0..ty.lanes()).try_for_each(|lane| result(self, lane).map(drop))?;
                self.constant_from(ty, &|dag, lane, _| result(dag, lane).unwrap_or(0))
            }
        })
    }

    /// A `BuildVector` or `Join` of constants is one.
    fn fold_list(&mut self, node: &Node) -> Option<Val> {
        let operands = self.operands(node);
        let ty = node.ty;
        if !operands
            .iter()
            .all(|&operand| self.is_constant(operand) || self.is_undef(operand))
        {
            return None;
        }
        if operands.iter().all(|&operand| self.is_undef(operand)) {
            return Some(self.undef(ty));
        }
        let part = self.ty(node.args[0]);
        let per_lane = (operands.len() as u32 / ty.lanes()).max(1);
        Some(self.constant_from(ty, &|dag, lane, at| {
            let chunk = |index: u32, lane, at| {
                dag.constant_chunk(dag.operand(node, index as usize), lane, at)
            };
            match part.bits() {
                _ if part.is_vector() => chunk(lane / part.lanes(), lane % part.lanes(), at),
                _ if per_lane == 1 => chunk(lane, 0, at),
                32 => {
                    chunk(lane * per_lane + at / 32, 0, 0)
                        | chunk(lane * per_lane + at / 32 + 1, 0, 0) << 32
                }
                _ => chunk(lane * per_lane + at / 64, 0, 0),
            }
        }))
    }

    fn fold_shuffle(&mut self, node: &Node) -> Option<Val> {
        let [a, b, _] = node.args;
        let ty = node.ty;
        let lanes = self.ty(a).lanes();
        let source = |dag: &Self, lane| {
            let source = dag.source_lane(node, lane)?;
            Some(if source < lanes {
                (a, source)
            } else {
                (b, source - lanes)
            })
            .filter(|&(from, _)| !dag.is_undef(from))
        };
        let sources = || (0..ty.lanes()).filter_map(|lane| Some((lane, source(self, lane)?)));
        let Some((_, (first, _))) = sources().next() else {
            return Some(self.undef(ty));
        };
        if self.ty(a) == ty && sources().all(|(lane, source)| source == (first, lane)) {
            return Some(first);
        }
        if !sources().all(|(_, (from, _))| self.is_constant(from)) {
            return None;
        }
        let chunk = |dag: &Self, lane, at| {
            source(dag, lane).map_or(0, |(from, lane)| dag.constant_chunk(from, lane, at))
        };
        Some(self.constant_from(ty, &chunk))
    }
}
