//! Expands the accesses that no one instruction makes: those of an odd width or at an odd address,
//! and the atomic ones that the target lacks.

use super::recipe::{Recipe, Val};
use crate::baseline::{Kind, Node};
use crate::ir::runtime::Runtime;
use crate::ir::{Access, IntCondition, Opcode};

use Opcode::*;

impl Recipe<'_, '_> {
    /// A load or a store, as several of the widest that the address allows.
    #[inline(never)]
    pub(super) fn in_pieces(
        &mut self,
        root: Node,
        [address, value, _]: [Val; 3],
    ) -> Option<[Val; 2]> {
        let is_load = root.opcode == Load;
        let kind = if is_load { root.kind } else { self.kind(value) };
        let whole = Kind::int(kind.scalar.bits());
        let mut bits = if is_load {
            self.number(whole, 0)
        } else {
            let bits = self.bits_of(value);
            self.widen(bits, false)
        };
        let bytes = u32::from(kind.bits).div_ceil(8);
        let mut offset = 0;
        while offset < bytes {
            let access = Access(root.aux as u32).at_offset(offset);
            let fits = |&size: &u32| {
                size <= bytes - offset && self.cx.in_memory(Kind::int(8 * size), access).is_some()
            };
            let size = [8, 4, 2].into_iter().find(fits).unwrap_or(1);
            let place = self.with(Add, address, offset);
            if is_load {
                let piece = self.load(Kind::int(8 * size), place, access);
                let piece = self.cast(ZExt, whole, piece);
                let piece = self.with(Shl, piece, 8 * offset);
                bits = self.binary(Or, piece, bits);
            } else {
                let piece = self.with(LShr, bits, 8 * offset);
                let piece = self.resize(piece, 8 * size, false);
                self.store(place, piece, access);
            }
            offset += size;
        }
        if !is_load {
            return Val::NONE.alone();
        }
        let bits = self.resize(bits, kind.bits.into(), false);
        self.cast(Bitcast, kind, bits).alone()
    }

    pub(super) fn copy_argument_list(&mut self, [to, from, _]: [Val; 3]) -> Option<[Val; 2]> {
        let word = self.cx.word;
        let step = u32::from(word.bits) / 8;
        for offset in
            (0..self.cx.legality.description.va_list_bytes / step).map(|words| words * step)
        {
            let [source, destination] = [from, to].map(|list| self.with(Add, list, offset));
            let field = self.load(word, source, Access::aligned(step));
            self.store(destination, field, Access::aligned(step));
        }
        Val::NONE.alone()
    }

    /// An update that needs a loop has been expanded on the IR already.
    #[inline(never)]
    pub(super) fn atomic(&mut self, root: Node, [address, a, b]: [Val; 3]) -> Option<[Val; 2]> {
        let opcode = root.opcode;
        let access = Access(root.aux as u32);
        let kind = if opcode == AtomicStore {
            self.kind(a)
        } else {
            root.kind
        };
        if kind.is_float {
            let operands = [
                address,
                if opcode == AtomicLoad {
                    a
                } else {
                    self.bits_of(a)
                },
            ];
            if opcode == AtomicStore {
                self.make(opcode, Kind::VOID, &operands, access.0);
                return Val::NONE.alone();
            }
            let bits = self.make(opcode, Kind::int(kind.bits.into()), &operands, access.0);
            return self.cast(Bitcast, kind, bits).alone();
        }
        let legality = self.cx.legality;
        match opcode {
            AtomicRmw => None,
            _ if legality.description.has_one_thread
                && legality.is_lock_free(kind.ty(), access) =>
            {
                Some(self.without_other_threads(root, [address, a, b]))
            }
            _ => Some(self.by_atomic_library(root, kind, [address, a, b])),
        }
    }

    fn without_other_threads(&mut self, root: Node, [address, a, new]: [Val; 3]) -> [Val; 2] {
        let access = Access::aligned(Access(root.aux as u32).alignment());
        if root.opcode == AtomicStore {
            self.store(address, a, access);
            return [Val::NONE; 2];
        }
        let old = self.load(root.kind, address, access);
        if root.opcode == AtomicLoad {
            return [old, Val::NONE];
        }
        let is_expected = self.compare(IntCondition::Eq, old, a);
        let stored = self.select(is_expected, new, old);
        self.store(address, stored, access);
        [old, is_expected]
    }

    /// Calls the routines that take a size and pass values through memory.
    fn by_atomic_library(
        &mut self,
        root: Node,
        kind: Kind,
        [address, a, new]: [Val; 3],
    ) -> [Val; 2] {
        let routine = Runtime::untyped(root.opcode);
        let aligned = Access::aligned(8);
        let size = self.number(self.cx.word, kind.bits.div_ceil(8).into());
        let orders = Access(root.aux as u32).ordering().numbers_in_c();
        let [order, failure_order] = orders.map(|order| self.number(Kind::I32, order));
        let place = self.temporary();
        if root.opcode != AtomicLoad {
            self.store(place, a, aligned);
        }
        let mut is_exchanged = Val::NONE;
        if root.opcode == CmpXchg {
            let new_place = self.temporary();
            self.store(new_place, new, aligned);
            is_exchanged = self.call(
                routine,
                Kind::BOOL,
                &[size, address, place, new_place, order, failure_order],
            );
        } else {
            self.call(routine, Kind::VOID, &[size, address, place, order]);
        }
        if root.opcode == AtomicStore {
            [Val::NONE; 2]
        } else {
            [self.load(kind, place, aligned), is_exchanged]
        }
    }
}
