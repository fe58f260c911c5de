//! Sketches: small trees of legal nodes outside any DAG, for constants and for the moves around
//! calls.
//!
//! A sketch is neither simplified nor shared. Each use of one as a register selects it again,
//! before that use.

use super::is_constant;
use crate::arena::Vec;
use crate::dag::node::Source;
use crate::dag::{Dag, Node, Val, memory_aux};
use crate::error::Result;
use crate::ir::{Access, Extension, Function, Inst, Opcode, Slot, Type, Value};
use crate::mir::Anchor;
use crate::support::low_mask;
use crate::target::legality::Legality;

/// Tells a sketch from a node of the DAG.
const SKETCH: u32 = 1 << 30;

#[inline]
pub(super) fn is_sketch(value: Val) -> bool {
    value.0 & SKETCH != 0
}

/// The place that a `SlotAddress` stands for: see [`Nodes::frame_address`].
#[inline]
pub(super) fn frame_anchor(node: &Node) -> Anchor {
    match (node.aux >> 32) as u32 {
        0 => Anchor::Slot(Slot(node.detail())),
        raw => Anchor::from_raw(raw),
    }
}

/// All the nodes that rules can be matched against: those of the DAG, and the sketches.
pub(super) struct Nodes<'f, 's> {
    pub function: &'f Function<'f>,
    pub legality: &'f Legality,
    pub dag: Dag<'s>,
    pub sketches: Vec<'s, Node>,
}

impl Nodes<'_, '_> {
    /// A node of the DAG or a sketch.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn node(&self, value: Val) -> &Node {
        if is_sketch(value) {
            &self.sketches[(value.0 & !SKETCH) as usize >> 1]
        } else {
            self.dag.node(value)
        }
    }

    #[inline]
    pub fn type_of(&self, value: Val) -> Type {
        if value.result() == 0 {
            self.node(value).ty
        } else {
            self.node(value).second_type()
        }
    }

    #[cfg_attr(feature = "speed", inline(always))]
    pub fn sketch(&mut self, opcode: Opcode, ty: Type, operands: &[Val], aux: u64) -> Result<Val> {
        self.sketches.push(Node::new(opcode, ty, operands, aux))?;
        Ok(Val(SKETCH | Val::new(self.sketches.len() - 1, 0).0))
    }

    pub fn number(&mut self, ty: Type, bits: u64) -> Result<Val> {
        self.sketch(Opcode::Const, ty, &[], bits & low_mask(ty.bits()))
    }

    pub fn with_number(&mut self, opcode: Opcode, value: Val, bits: u64) -> Result<Val> {
        let ty = self.type_of(value);
        let number = self.number(ty, bits)?;
        self.sketch(opcode, ty, &[value, number], 0)
    }

    pub fn input(&mut self, ty: Type, source: Source) -> Result<Val> {
        self.sketch(Opcode::Input, ty, &[], source.raw())
    }

    /// The address of a place in the frame. It is a `SlotAddress` with the anchor in the upper half
    /// of its `aux`.
    pub fn frame_address(&mut self, anchor: Anchor) -> Result<Val> {
        self.sketch(
            Opcode::SlotAddress,
            self.legality.word(),
            &[],
            u64::from(anchor.raw()) << 32,
        )
    }

    pub fn offset_by(&mut self, address: Val, offset: u32) -> Result<Val> {
        self.field(address, offset.into())
    }

    /// As [`Dag::field`](crate::dag::Dag::field).
    #[inline]
    pub fn field(&mut self, address: Val, offset: u64) -> Result<Val> {
        if offset == 0 {
            return Ok(address);
        }
        let number = self.number(self.legality.word(), offset)?;
        self.sketch(
            Opcode::Add,
            self.legality.word(),
            &[address, number],
            self.legality.field_flags(),
        )
    }

    /// A load of `memory`, zero-extended if that is narrower than `ty`.
    pub fn load(&mut self, ty: Type, memory: Type, address: Val, access: Access) -> Result<Val> {
        self.sketch(
            if ty == memory {
                Opcode::Load
            } else {
                Opcode::LoadZExt
            },
            ty,
            &[address],
            memory_aux(memory, access),
        )
    }

    pub fn store(&mut self, memory: Type, address: Val, value: Val, access: Access) -> Result<Val> {
        let opcode = if self.type_of(value) == memory {
            Opcode::Store
        } else {
            Opcode::StoreTrunc
        };
        self.sketch(
            opcode,
            Type::VOID,
            &[address, value],
            memory_aux(memory, access),
        )
    }

    /// Fills what lies above the low `bits` bits of an integer.
    pub fn extend(&mut self, value: Val, bits: u32, extension: Extension) -> Result<Val> {
        let Node {
            opcode, ty, aux, ..
        } = *self.node(value);
        match extension {
            _ if bits >= ty.bits() => Ok(value),
            Extension::Sign if opcode == Opcode::Const => {
                self.number(ty, crate::support::sign_extend(aux, bits) as u64)
            }
            Extension::Sign if bits == 1 => {
                let zero = self.number(ty, 0)?;
                self.sketch(Opcode::Sub, ty, &[zero, value], 0)
            }
            Extension::Sign => self.sketch(Opcode::SExtInReg, ty, &[value], bits.into()),
            Extension::Zero => self.with_number(Opcode::And, value, low_mask(bits)),
            Extension::Any => Ok(value),
        }
    }

    /// An IR value that fits one register, as a leaf: a constant, an address, or the value's own
    /// register.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn leaf(&mut self, value: Value) -> Result<Val> {
        let inst = self.function.inst(value);
        let ty = self.legality.layout(inst.ty()).part;
        if is_constant(&inst) {
            self.constant_leaf(&inst, ty)
        } else {
            self.input(ty, Source::Part(value, 0))
        }
    }

    fn constant_leaf(&mut self, inst: &Inst, ty: Type) -> Result<Val> {
        match inst.opcode() {
            Opcode::Const | Opcode::Undef => self.number(ty, inst.bits()),
            Opcode::Global => {
                let offset = i32::try_from(inst.bits() as i64);
                let aux = u64::from(offset.unwrap_or(0) as u32) << 32 | u64::from(inst.detail());
                let global = self.sketch(Opcode::Global, ty, &[], aux)?;
                if offset.is_ok() {
                    Ok(global)
                } else {
                    self.with_number(Opcode::Add, global, inst.bits())
                }
            }
            opcode => self.sketch(opcode, ty, &[], inst.detail().into()),
        }
    }
}
