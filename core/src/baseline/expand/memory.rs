//! Expands the accesses that no one instruction makes: those of an odd width or at an odd address,
//! and the atomic ones that the target lacks.

use super::recipe::Recipe;
use crate::baseline::{Kind, Leaf, Machine, Operation};
use crate::ir::runtime::Runtime;
use crate::ir::{Access, IntCondition, Opcode};

use Opcode::*;

impl<M: Machine> Recipe<'_, '_, '_, '_, M> {
    /// A load or a store, as several of the widest that the address allows.
    #[inline(never)]
    pub(super) fn in_pieces(&mut self, operation: &Operation) -> Leaf {
        let [address, value, ..] = operation.operands;
        let is_load = value.is_none();
        let data = if is_load { operation.to } else { value };
        let mut bits = if is_load {
            Leaf::small(self.int(data.filled().bits()), 0)
        } else {
            self.bits_of(value).filled()
        };
        let bytes = data.bits().div_ceil(8);
        let mut offset = 0;
        while offset < bytes {
            let access = Access(operation.detail).at_offset(offset);
            let kind = self.selector.cx.widest_piece(bytes - offset, access);
            let place = self.with(Add, address, offset);
            if is_load {
                let piece = self.load(kind, place, access);
                let piece = self.resize(piece, bits.bits(), false);
                let piece = self.with(Shl, piece, 8 * offset);
                bits = self.binary(Or, piece, bits);
            } else {
                let piece = self.with(LShr, bits, 8 * offset);
                let piece = self.resize(piece, kind.bits(), false);
                self.store(place, piece, access);
            }
            offset += kind.bits() / 8;
        }
        if !is_load {
            return Leaf::NONE;
        }
        let bits = self.resize(bits, data.bits(), false);
        self.reinterpret(data.kind(), bits)
    }

    pub(super) fn copy_argument_list(&mut self, to: Leaf, from: Leaf) -> Leaf {
        let cx = self.selector.cx;
        let step = cx.word.bits() / 8;
        for offset in (0..cx.legality.description.va_list_bytes / step).map(|words| words * step) {
            let [source, destination] = [from, to].map(|list| self.with(Add, list, offset));
            let field = self.load(cx.word, source, Access::aligned(step));
            self.store(destination, field, Access::aligned(step));
        }
        Leaf::NONE
    }

    /// An update that needs a loop has been expanded on the IR already.
    #[inline(never)]
    pub(super) fn atomic(&mut self, operation: &Operation) -> Leaf {
        let Operation { opcode, to, .. } = *operation;
        let [address, a, new, ..] = operation.operands;
        let access = Access(operation.detail);
        let data = if opcode == AtomicStore { a } else { to };
        let legality = self.selector.cx.legality;
        if data.kind().is_float() {
            if opcode == AtomicLoad {
                let bits = self.make(opcode, self.int(to.bits()), &[address], access.0);
                return self.reinterpret(to.kind(), bits);
            }
            let bits = self.bits_of(a);
            let old = self.make(
                opcode,
                if to.is_none() {
                    Kind::VOID
                } else {
                    bits.kind()
                },
                &[address, bits],
                access.0,
            );
            return self.reinterpret(to.kind(), old);
        }
        let ty = self.selector.cx.type_of(data.kind());
        if legality.calls_sync_routine(ty, access) && matches!(opcode, AtomicStore | CmpXchg) {
            return self.by_sync_routine(operation, data.kind());
        }
        if !(legality.description.has_one_thread && legality.is_lock_free(ty, access)) {
            return self.by_atomic_library(operation, data.kind());
        }
        let access = Access::aligned(access.alignment());
        if opcode == AtomicStore {
            return self.store(address, a, access);
        }
        let old = self.load(to.kind(), address, access);
        if opcode == CmpXchg {
            self.second = self.compare(IntCondition::Eq, old, a);
            let stored = self.select(self.second, new, old);
            self.store(address, stored, access);
        }
        old
    }

    /// Loads and updates have become loops on the IR already.
    fn by_sync_routine(&mut self, operation: &Operation, kind: Kind) -> Leaf {
        let [address, expected, new, ..] = operation.operands;
        if operation.opcode == AtomicStore {
            return self.call(Runtime::SYNC_EXCHANGE, Kind::VOID, &[address, expected]);
        }

        let old = self.call(
            Runtime::SYNC_COMPARE_EXCHANGE,
            kind,
            &[address, expected, new],
        );
        self.second = self.compare(IntCondition::Eq, old, expected);
        old
    }

    /// Calls the routines that take a size and pass values through memory.
    fn by_atomic_library(&mut self, operation: &Operation, kind: Kind) -> Leaf {
        let [address, a, new, ..] = operation.operands;
        let routine = Runtime::untyped(operation.opcode);
        let aligned = Access::aligned(8);
        let size = Leaf::small(self.selector.cx.word, kind.bits() as i32 / 8);
        let [order, failure_order] = Access(operation.detail).ordering().numbers_in_c();
        let order = Leaf::small(Kind::I32, order as i32);
        let place = self.area();
        if !a.is_none() {
            self.store(place, a, aligned);
        }
        if new.is_none() {
            self.call(routine, Kind::VOID, &[size, address, place, order]);
        } else {
            let new_place = self.area();
            self.store(new_place, new, aligned);
            let failure_order = Leaf::small(Kind::I32, failure_order as i32);
            let arguments = [size, address, place, new_place, order, failure_order];
            self.second = self.call(routine, Kind::BOOL, &arguments);
        }
        if operation.to.is_none() {
            return Leaf::NONE;
        }
        self.load(kind, place, aligned)
    }
}
