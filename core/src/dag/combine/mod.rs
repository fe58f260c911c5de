//! The combiner: optional peephole improvements to a node as it is made.
//!
//! Each combine looks at a new node and its operands, and returns a better value or `None`. To add
//! one, put it in the function that [`Dag::combine`] calls for its opcode.
//!
//! No rule may undo an expansion, or rounds would never end. So a rule makes an operation that
//! could be expanded only if the target selects it, or only while the DAG is first built.

mod arithmetic;
mod bytes;
mod casts;
mod conditions;
mod divide;
mod lanes;
mod memory;
mod narrow;

use super::{Dag, Node, Val, state};
use crate::ir::{Opcode, Type};
use crate::support::TUNES;

impl Dag<'_> {
    #[inline]
    pub(super) fn combine(&mut self, node: &mut Node) -> Option<Val> {
        use Opcode::*;
        if cfg!(feature = "simd")
            && node.ty.is_vector()
            && !self.rewriting
            && let Some(narrower) = self.narrow_lanes(node)
        {
            return Some(narrower);
        }
        match node.opcode {
            Add | Sub | Mul => self.combine_arithmetic(node),
            Or if TUNES
                && !self.rewriting
                && !node.ty.is_vector()
                && let Some(load) = self.merge_loads(node) =>
            {
                Some(load)
            }
            And | Or | Xor => self.combine_bitwise(node),
            Shl | LShr | AShr | FShl | FShr => self.combine_shift(node),
            UDiv | SDiv | URem | SRem => self.combine_division(node),
            Trunc | ZExt | SExt | AnyExt => self.combine_resize(node),
            SExtInReg => self.combine_sign_extension(node),
            Bitcast => self.combine_bitcast(node),
            ICmp => self.combine_comparison(node),
            Select => self.combine_select(node),
            Load | LoadZExt | LoadSExt => {
                if TUNES {
                    self.share_symbol(node);
                }
                self.forward_store(node)
            }
            Store | StoreTrunc => {
                if TUNES {
                    self.share_symbol(node);
                }
                self.combine_store(node);
                if TUNES && !self.rewriting {
                    self.merge_stores(node);
                }
                None
            }
            Shuffle if !self.rewriting => self.find_splat(node),
            BuildVector if !self.rewriting => self
                .find_splat(node)
                .or_else(|| (self.hooks.combine_vector)(self, node)),
            Intrinsic if cfg!(feature = "simd") => (self.hooks.combine_vector)(self, node),
            ExtractLane => self.combine_extraction(node),
            Sin | Cos => self.pair_with_counterpart(node),
            _ => None,
        }
    }

    fn selects(&self, opcode: Opcode, ty: Type) -> bool {
        self.legality.selects(opcode, ty, ty, 0)
    }

    /// The operand of `value` and the constant beside it, if it is such an `opcode`.
    fn matches_with_number(&self, value: Val, opcode: Opcode) -> Option<(Val, u64)> {
        let [operand, constant, _] = self.matches(value, opcode)?;
        Some((operand, self.number(constant)?))
    }

    /// Whether nothing else uses `value`. That is not known while the DAG is first built, so the
    /// answer is then no, and the node being made is marked to be looked at again in a round.
    fn is_sole_use(&mut self, value: Val) -> bool {
        self.deferred |= !self.rewriting;
        self.node(value).state & state::SHARED == 0
    }

    /// Makes a sine and a cosine of one value into one call of `sincos`. The later of the two is
    /// replaced now, and marks the earlier, which is replaced in the next round.
    fn pair_with_counterpart(&mut self, node: &Node) -> Option<Val> {
        let is_sine = node.opcode == Opcode::Sin;
        if !self.legality.description.has_sincos
            || self.strict_floats
            || self.legality.has(node.opcode, node.ty)
        {
            return None;
        }
        if node.state & state::PAIRED == 0 {
            let counterpart = Node {
                opcode: if is_sine { Opcode::Cos } else { Opcode::Sin },
                ..*node
            };
            let found = self.find(&counterpart)?;
            self.current.nodes[found.index()].state |= state::PAIRED;
        }
        let both = self.unary(Opcode::SinCos, node.args[0]);
        Some(self.results(both)[usize::from(!is_sine)])
    }
}
