//! Where the DAG meets the rest of the function: operations of the IR, and values in registers.
//!
//! A value from outside arrives as one `Input` for each legal part, and one that is used outside
//! leaves as an `Export` for each. On both sides the padding of a narrow integer is zero.

use super::{Dag, Node, Val, condition_type, memory_aux};
use crate::ir::{Access, Extension, Opcode, Shape, Symbol, Type};

impl Dag<'_> {
    /// The results of an IR operation whose pointers are already integers. It takes and gives the
    /// IR's types.
    ///
    /// Constants, `Global`, `Shuffle`, `Call` and `Return` have constructors of their own.
    pub fn operation(
        &mut self,
        opcode: Opcode,
        ty: Type,
        operands: &[Val],
        detail: u32,
    ) -> [Val; 2] {
        use Opcode::*;
        let mut node = Node::new(opcode, ty, operands, detail.into());
        let [a, b, c] = node.args;
        let word = self.legality.word();
        match opcode {
            BuildVector => {
                return [
                    self.build_vector(ty, &mut |dag, lane| dag.nth(operands, lane)),
                    Val::NONE,
                ];
            }
            Splat => return [self.splat(ty, a), Val::NONE],
            ExtractLane => return [self.extract_lane(a, b), Val::NONE],
            InsertLane => return [self.insert_lane(a, b, c), Val::NONE],
            Select if ty.is_vector() => {
                let condition = self.condition_from_bool(a);
                return [self.select(condition, b, c), Val::NONE];
            }
            Select | Branch => node.args[0] = self.condition_from_bool(a),
            ICmp | FCmp | IsFpClass => node.ty = condition_type(self.ty(a)),
            PtrToInt | IntToPtr => {
                node.opcode = if ty.lane_bits() < self.ty(a).lane_bits() {
                    Trunc
                } else {
                    ZExt
                }
            }
            Load | AtomicLoad | AtomicRmw | CmpXchg | MaskedLoad | Gather => {
                node.aux = memory_aux(ty, Access(detail))
            }
            Store | AtomicStore | MaskedStore | Scatter => {
                node.aux = memory_aux(self.ty(b), Access(detail))
            }
            DynamicAlloca | JumpTable => node.args[0] = self.lower_resize(a, word, Extension::Zero),
            MemCopy | MemMove | MemSet => {
                node.args[2] = self.lower_resize(c, word, Extension::Zero);
                if opcode == MemSet {
                    node.args[1] = self.lower_resize(b, Type::I32, Extension::Zero);
                }
            }
            _ => {}
        }
        let made = self.lower_if_simple(&mut node);
        if node.ty != ty && matches!(opcode, ICmp | FCmp | IsFpClass) {
            return [self.lower_resize(made, ty, Extension::Any), Val::NONE];
        }
        match opcode.shape() {
            Shape::Overflow => {}
            _ if opcode == CmpXchg => {}
            _ => return self.results(made),
        }
        let [value, flag] = self.results(made);
        [
            value,
            self.lower_resize(flag, ty.with_lane(Type::I1), Extension::Any),
        ]
    }

    fn nth(&self, values: &[Val], index: u32) -> Val {
        values.get(index as usize).copied().unwrap_or(Val::NONE)
    }

    /// Legalizes operations on narrow integers as they come, so that most DAGs need no round at
    /// all. Anything else waits, since it combines better while it is whole.
    fn lower_if_simple(&mut self, node: &mut Node) -> Val {
        let is_simple = |ty: Type| ty.raw() <= Type::I64.raw();
        let on_integers = is_simple(node.ty)
            && node
                .inline_operands()
                .iter()
                .all(|&value| is_simple(self.ty(value)));
        if on_integers {
            self.lower(node)
        } else {
            self.add_node(node)
        }
    }

    fn lower_resize(&mut self, value: Val, ty: Type, extension: Extension) -> Val {
        let opcode = super::build::resize_opcode(self.ty(value), ty, extension);
        self.lower_if_simple(&mut Node::new(opcode, ty, &[value], 0))
    }

    fn condition_from_bool(&mut self, value: Val) -> Val {
        if self.ty(value).is_vector() {
            value
        } else {
            self.extended_part(value, 0, Extension::Zero)
        }
    }

    /// The address of `symbol`, plus `offset`. The node's `aux` has the offset above the symbol.
    pub fn global(&mut self, symbol: Symbol, offset: i32) -> Val {
        let aux = u64::from(offset as u32) << 32 | u64::from(symbol.raw());
        self.make(Opcode::Global, self.legality.word(), &[], aux)
    }

    /// The address of a new stack slot.
    pub fn temporary(&mut self, size: u32, alignment: u32) -> Val {
        self.make(
            Opcode::Temporary,
            self.legality.word(),
            &[],
            u64::from(alignment) << 32 | u64::from(size),
        )
    }

    /// Part `index` of the layout of `value`, with unknown bits in any padding.
    pub fn part(&mut self, value: Val, index: u32) -> Val {
        let node = self.node(value);
        if node.opcode == Opcode::Join {
            return self.operand(node, index as usize);
        }
        let ty = self.ty(value);
        let part = self.legality.layout(ty).part;
        if part == ty {
            value
        } else {
            self.make(Opcode::Part, part, &[value], index.into())
        }
    }

    /// [`part`](Self::part), with the padding of a scalar filled as `extension` says.
    pub fn extended_part(&mut self, value: Val, index: u32, extension: Extension) -> Val {
        let ty = self.ty(value);
        let part = self.part(value, index);
        let part_type = self.ty(part);
        if ty.is_vector() || !part_type.is_int() {
            return part;
        }
        self.extend_in_register(
            part,
            ty.bits().saturating_sub(index * part_type.bits()),
            extension,
        )
    }

    /// The value of `ty` whose parts `part` makes in turn.
    pub fn join(&mut self, ty: Type, part: &mut dyn FnMut(&mut Self, u32) -> Val) -> Val {
        let layout = self.legality.layout(ty);
        if layout.part == ty {
            part(self, 0)
        } else {
            self.gather(Opcode::Join, ty, layout.count, 0, part)
        }
    }

    /// A value from another block, as an `Input` with `aux(index)` for each part. A scalar
    /// integer's padding is zero.
    pub fn input(&mut self, ty: Type, aux: impl Fn(u32) -> u64) -> Val {
        self.join(ty, &mut |dag, index| dag.input_part(ty, index, aux(index)))
    }

    fn input_part(&mut self, ty: Type, index: u32, aux: u64) -> Val {
        let mut node = Node::new(Opcode::Input, self.legality.layout(ty).part, &[], aux);
        if ty.is_int() && !ty.is_vector() {
            node.widths[0] = (ty.bits() - index * node.ty.bits()).min(node.ty.bits()) as u8;
        }
        self.intern(&node, false)
    }

    /// Hands `value` to other blocks, as an `Export` with `aux(index)` for each part.
    pub fn export(&mut self, value: Val, aux: impl Fn(u32) -> u64) {
        let ty = self.ty(value);
        let extension = if ty.is_int() {
            Extension::Zero
        } else {
            Extension::Any
        };
        for index in 0..self.legality.layout(ty).count {
            let part = self.extended_part(value, index, extension);
            self.intern(
                &Node::new(Opcode::Export, Type::VOID, &[part], aux(index)),
                false,
            );
        }
    }
}
