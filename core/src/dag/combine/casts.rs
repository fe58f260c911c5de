//! Combines for extensions, truncations and bit casts.
//!
//! A cast of a cast becomes one, and a cast of a load becomes a load of the other type. Known bits
//! show which extensions change nothing.

use crate::dag::{Dag, Node, Val};
use crate::ir::{Extension, Opcode, Type};
use crate::nest;
use Opcode::*;

fn extension_of(opcode: Opcode) -> Extension {
    match opcode {
        ZExt => Extension::Zero,
        SExt => Extension::Sign,
        _ => Extension::Any,
    }
}

impl Dag<'_> {
    pub(super) fn combine_resize(&mut self, node: &mut Node) -> Option<Val> {
        let a = node.args[0];
        let ty = node.ty;
        let opcode = node.opcode;
        // The legalizer resizes a vector in several steps. Merging those would undo its work.
        if ty.is_vector() && self.rewriting {
            return None;
        }
        let inner_opcode = self.opcode(a);
        let inner = self.node(a).args[0];
        let from = self.ty(a);
        let extension = extension_of(opcode);
        match (opcode, inner_opcode) {
            (Trunc | AnyExt, Trunc | ZExt | SExt | AnyExt) | (ZExt | SExt, ZExt) | (SExt, SExt) => {
                return Some(self.resize(inner, ty, extension_of(inner_opcode)));
            }
            (ZExt, Trunc) if self.width(inner) <= from.lane_bits() => {
                return Some(self.resize(inner, ty, extension));
            }
            (SExt, Trunc) if self.signed_width(inner) <= from.lane_bits() => {
                return Some(self.resize(inner, ty, extension));
            }
            (SExt, SExtInReg)
                if self.legality.selects(
                    SExtInReg,
                    ty,
                    Type::from_raw(self.node(a).detail()),
                    0,
                ) =>
            {
                let bits = self.node(a).detail();
                return Some(nest!(self.extend_in_register(
                    self.cast(AnyExt, ty, inner),
                    bits,
                    extension
                )));
            }
            _ => {}
        }
        match opcode {
            _ if ty.is_vector() => None,
            Trunc => {
                node.args[0] = self.low_bits_of(a, ty.bits());
                self.reload(a, ty, ty.bits(), Extension::Zero)
            }
            SExt if self.is_not_negative(a) => Some(self.cast(ZExt, ty, a)),
            _ => self.reload(a, ty, from.bits(), extension),
        }
    }

    pub(super) fn combine_sign_extension(&mut self, node: &Node) -> Option<Val> {
        let a = node.args[0];
        let bits = node.detail();
        let simpler = self.low_bits_of(a, bits);
        if simpler != a {
            return Some(self.extend_in_register(simpler, bits, Extension::Sign));
        }
        if bits == 1 && self.width(a) == 1 {
            return Some(self.neg(a));
        }
        self.reload(a, node.ty, bits, Extension::Sign)
    }

    pub(super) fn combine_bitcast(&mut self, node: &Node) -> Option<Val> {
        let a = node.args[0];
        let ty = node.ty;
        if self.ty(a).bits() != ty.bits() {
            return None;
        }
        if let Some([inner, ..]) = self.matches(a, Bitcast) {
            let from = self.ty(inner);
            let is_direct = from.bits() == ty.bits() && self.legality.selects(Bitcast, ty, from, 0);
            return is_direct.then(|| self.bitcast(ty, inner));
        }
        if self.opcode(a) == Load {
            self.reload(a, ty, ty.bits(), Extension::Any)
        } else {
            None
        }
    }
}
