//! Asks the target's legality rules about a node.
//!
//! Rules speak of an opcode and one or two types. This file knows which of a node's types those
//! are, and what else can make a node illegal, such as too little alignment.

use crate::dag::{Dag, Node};
use crate::ir::{Opcode, Shape, Type};
use crate::target::legality::{Action, Query};

impl Dag<'_> {
    pub fn query(&self, node: &Node) -> Query {
        use Opcode::*;
        let opcode = node.opcode;
        let [a, b, _] = node.args;
        let ty = match opcode {
            ICmp | FCmp | IsFpClass | Reduce | SignMask | ExtractLane => self.ty(a),
            Store | StoreTrunc | AtomicStore | MaskedStore | Scatter | ReduceOrdered => self.ty(b),
            _ => node.ty,
        };
        let second = match opcode {
            LoadZExt | LoadSExt | StoreTrunc | AtomicLoad | AtomicStore | AtomicRmw | CmpXchg => {
                node.memory_type()
            }
            SExtInReg => Type::from_raw(node.detail()),
            Ldexp | MaskedLoad => self.ty(b),
            MaskedStore => self.ty(node.args[2]),
            AnyExt | Subvector | Concat | Shuffle | SCmp | UCmp | Gather | Scatter => self.ty(a),
            _ if opcode.shape() == Shape::Cast => self.ty(a),
            _ => ty,
        };
        let variant = match opcode {
            ICmp | FCmp => node.detail(),
            AtomicRmw => node.access().operation() as u32,
            Reduce => node.detail().wrapping_sub(Add as u32),
            _ => 0,
        };
        Query {
            opcode,
            ty,
            second,
            variant,
        }
    }

    /// What becomes of `node`: the rules' answer, where it has a form that rules speak of.
    pub fn action(&self, node: &Node) -> Action {
        use Opcode::*;
        let legality = self.legality;
        let fits = match node.opcode {
            Input | Export | Argument | Call | CallResult | Return | Branch | JumpTable
            | IndirectJump | Jump | Unreachable | Global | SlotAddress | BlockAddress
            | Temporary | Target | TargetOrdered | Intrinsic | OrderedIntrinsic | Raw => {
                return Action::Legal;
            }
            Const | Undef | Freeze if legality.is_legal_type(node.ty) => return Action::Legal,
            Join | Part | Const | Undef | Freeze => false,
            Load | LoadZExt | LoadSExt | Store | StoreTrunc => {
                legality.allows_alignment(node.memory_type(), node.access().alignment())
            }
            AtomicLoad | AtomicStore | AtomicRmw | CmpXchg => {
                legality.is_lock_free(node.memory_type(), node.access())
            }
            ExtractLane => legality.description.indexes_lanes || self.is_constant(node.args[1]),
            InsertLane => legality.description.indexes_lanes || self.is_constant(node.args[2]),
            Shuffle => self.ty(node.args[0]) == node.ty,
            Reduce => {
                legality.is_legal_type(node.ty)
                    || legality.action(self.query(node)) == Action::Custom
            }
            SCmp | UCmp => legality.is_legal_type(node.ty),
            _ => true,
        };
        if fits {
            legality.action(self.query(node))
        } else {
            Action::Expand
        }
    }

    #[inline]
    pub fn is_legal(&self, node: &Node) -> bool {
        let legality = self.legality;
        node.opcode.shape() == Shape::IntBinary && legality.is_always_legal(node.opcode, node.ty)
            || self.action(node) == Action::Legal
    }
}
