//! Loads, stores and atomic operations, and the checks that keep them within their regions.

use core::mem::offset_of;

use dagling_targets::{Access, Builder, IntCondition, Opcode, Ordering, Type, Value};

use super::arithmetic::type_of_size;
use super::registers::Held;
use super::{PROGRAM_MEMORY, STATE, Translator, field};
use crate::classes::Class;
use crate::context::Context;
use crate::error::FaultKind;
use crate::instruction::{AtomicOp, Operand, Place, Register, Size};
use crate::memory::{ALIGNMENT, Entry, RegionId, Right, Table};
use crate::program::{FRAME_BYTES, Program};

/// Where the context has the entry of `region`.
fn entry_offset(region: RegionId) -> usize {
    let entries = offset_of!(Context, table) + offset_of!(Table, entries);
    entries + usize::from(region.0) * size_of::<Entry>()
}

/// Where an entry has one of its limits.
fn limit_offset(right: Right, size: Size) -> usize {
    let position = right as usize * Size::ALL.len() + size as usize;
    offset_of!(Entry, limits) + position * size_of::<u32>()
}

/// The program's stack, which is a slot of the function's frame. Its first frame is at the top.
#[derive(Clone, Copy)]
pub struct Stack {
    slot: Value,
    bytes: u32,
    /// Unless the stack is exposed, a frame has only the bytes that instructions name.
    frame_bytes: u32,
}

impl Stack {
    /// Makes and clears it, and if it is exposed, fills in its entry of the table.
    pub fn new(b: &mut Builder<'_>, program: &Program<'_>, context: Value) -> Self {
        let frame_bytes = match program.exposes_stack {
            true => FRAME_BYTES,
            false => program.named_stack_bytes.next_multiple_of(ALIGNMENT as u32),
        };
        let bytes = frame_bytes * program.frames();
        // With no bytes, no instruction uses the slot.
        let slot = b.stack_slot(bytes.max(1), ALIGNMENT as u32);
        if bytes > 0 {
            let zero = b.int(Type::I8, 0);
            let len = b.int(Type::I32, bytes.into());
            b.memset(slot, zero, len, Access::aligned(ALIGNMENT as u32));
        }
        if program.exposes_stack {
            let entry = entry_offset(RegionId::STACK);
            let host = field(b, context, entry + offset_of!(Entry, host));
            b.store(host, slot, STATE);
            for size in Size::ALL {
                let limit = b.int(Type::I32, Entry::limit(bytes, size).into());
                for right in [Right::Read, Right::Write] {
                    let address = field(b, context, entry + limit_offset(right, size));
                    b.store(address, limit, STATE);
                }
            }
        }
        Self {
            slot,
            bytes,
            frame_bytes,
        }
    }
}

impl Translator<'_, '_> {
    /// The value of `r10`, which is read only if the stack is exposed.
    pub(super) fn frame_pointer(&mut self) -> Held {
        let top = RegionId::STACK.start() + u64::from(self.stack.bytes);
        let Some(depth) = self.depth() else {
            return Held::Constant(top);
        };
        let taken = self.b.mul_imm(depth, self.stack.frame_bytes.into());
        let taken = self.b.zext(taken, Type::I64);
        let top = self.b.int(Type::I64, top as i64);
        Held::Value(self.b.sub(top, taken))
    }

    /// Checks an access, and returns the host's address for it.
    fn locate(&mut self, place: Place, right: Right) -> (Value, Access) {
        if place.base == Register::FRAME_POINTER {
            return self.locate_in_frame(place);
        }
        let address = match self.registers.classes.of(place.base) {
            Class::InputStart if place.offset >= 0 => self.locate_at_input_start(place, right),
            Class::InputStart | Class::Input => {
                let offset = self.offset_from(RegionId::INPUT.start(), place);
                let limit = match self.input_limit(right, place.size) {
                    len if len == self.input_len => self.wide_input_len,
                    limit => limit,
                };
                self.require_below(offset, Held::Value(limit), right);
                self.b.element(self.input, offset, 1)
            }
            Class::Stack => {
                let offset = self.offset_from(RegionId::STACK.start(), place);
                let limit = Entry::limit(self.stack.bytes, place.size);
                self.require_below(offset, Held::Constant(limit.into()), right);
                self.b.element(self.stack.slot, offset, 1)
            }
            Class::Narrow | Class::Number | Class::Unknown => self.locate_by_table(place, right),
        };
        (address, Access::UNALIGNED.in_region(PROGRAM_MEMORY))
    }

    /// Loading has checked that this lies in the frame.
    fn locate_in_frame(&mut self, place: Place) -> (Value, Access) {
        let mut base = self.stack.slot;
        if let Some(depth) = self.depth() {
            let index = self.b.neg(depth);
            base = self.b.element(base, index, self.stack.frame_bytes);
        }
        let offset = self.stack.bytes.wrapping_add_signed(place.offset.into());
        let alignment = 1 << (offset | place.size.bytes()).trailing_zeros();
        let access = Access::aligned(alignment).in_region(PROGRAM_MEMORY);
        (field(self.b, base, offset as usize), access)
    }

    /// This compares with the very length that the program gets in `r2`. So where the program has
    /// checked that itself, the optimizer removes this check.
    fn locate_at_input_start(&mut self, place: Place, right: Right) -> Value {
        let len = self.input_limit(right, Size::Byte);
        let end = i64::from(place.offset) + i64::from(place.size.bytes());
        let fits = self.b.icmp_imm(IntCondition::Uge, len, end);
        self.require(fits, right.fault());
        field(self.b, self.input, place.offset as usize)
    }

    fn input_limit(&mut self, right: Right, size: Size) -> Value {
        if (right, size) == (Right::Read, Size::Byte) {
            return self.input_len;
        }
        let offset = entry_offset(RegionId::INPUT) + limit_offset(right, size);
        self.load_from_context(Type::I32, offset, STATE.read_only())
    }

    fn locate_by_table(&mut self, place: Place, right: Right) -> Value {
        let address = self.offset_from(0, place);
        let count = offset_of!(Context, table) + offset_of!(Table, count);
        let count = self.load_from_context(Type::I32, count, STATE);
        let b = &mut *self.b;
        let index = b.lshr_imm(address, RegionId::SHIFT.into());
        let index = b.trunc(index, Type::I32);
        // An index past the table becomes the input's, which such an address lies far beyond.
        let exists = b.icmp(IntCondition::Ult, index, count);
        let input = b.int(Type::I32, RegionId::INPUT.0.into());
        let index = b.select(exists, index, input);
        let moved_context = b.element(self.context, index, size_of::<Entry>() as u32);
        let load = |b: &mut Builder<'_>, ty, offset| {
            let address = field(b, moved_context, entry_offset(RegionId(0)) + offset);
            b.load(ty, address, STATE)
        };

        let start = load(b, Type::I64, offset_of!(Entry, start));
        let offset = b.sub(address, start);
        let limit = load(b, Type::I32, limit_offset(right, place.size));
        let host = load(b, Type::PTR, offset_of!(Entry, host));
        self.require_below(offset, Held::Value(limit), right);
        self.b.element(host, offset, 1)
    }

    /// How far `place` lies past the address `start`, modulo 2⁶⁴.
    fn offset_from(&mut self, start: u64, place: Place) -> Value {
        let addend = i64::from(place.offset).wrapping_sub_unsigned(start);
        match self.held(Operand::Register(place.base)) {
            Held::Constant(base) => self.b.int(Type::I64, addend.wrapping_add_unsigned(base)),
            held if addend == 0 => held.to(self.b, Type::I64),
            held => {
                let base = held.to(self.b, Type::I64);
                self.b.add_imm(base, addend)
            }
        }
    }

    /// All 64 bits of `offset` are compared, also on a 32-bit target.
    fn require_below(&mut self, offset: Value, limit: Held, right: Right) {
        let limit = limit.to(self.b, Type::I64);
        let fits = self.b.icmp(IntCondition::Ult, offset, limit);
        self.require(fits, right.fault());
    }

    pub(super) fn load(&mut self, dst: Register, place: Place, is_signed: bool) {
        let (address, access) = self.locate(place, Right::Read);
        let mut value = self.b.load(type_of_size(place.size), address, access);
        if is_signed {
            value = self.b.sext(value, Type::I64);
        }
        self.write(dst, value);
    }

    pub(super) fn store(&mut self, place: Place, src: Operand) {
        let (address, access) = self.locate(place, Right::Write);
        let value = self.operand(src, type_of_size(place.size));
        self.b.store(address, value, access);
    }

    pub(super) fn atomic(
        &mut self,
        op: AtomicOp,
        place: Place,
        src: Register,
        fetched: Option<Register>,
    ) {
        let (address, _) = self.locate(place, Right::Write);
        let bytes = place.size.bytes();
        let low_bits = self.b.cast(Opcode::PtrToInt, address, Type::I32);
        let excess = self.b.and_imm(low_bits, (bytes - 1).into());
        let is_aligned = self.b.icmp_imm(IntCondition::Eq, excess, 0);
        self.require(is_aligned, FaultKind::Misaligned);

        let ty = type_of_size(place.size);
        let operand = self.read(src, ty);
        let update = match op {
            AtomicOp::Add => Update::Combine(Opcode::Add, dagling_targets::AtomicOp::Add),
            AtomicOp::Or => Update::Combine(Opcode::Or, dagling_targets::AtomicOp::Or),
            AtomicOp::And => Update::Combine(Opcode::And, dagling_targets::AtomicOp::And),
            AtomicOp::Xor => Update::Combine(Opcode::Xor, dagling_targets::AtomicOp::Xor),
            AtomicOp::Exchange => Update::Replace,
            AtomicOp::CompareExchange => Update::ReplaceIfEqual(self.read(Register::RESULT, ty)),
        };
        let old = match self.config.is_single_threaded {
            true => update.plainly(self.b, address, operand, Access::aligned(bytes)),
            false => update.atomically(self.b, address, operand, Access::aligned(bytes)),
        };
        if let Some(register) = fetched {
            self.write(register, old);
        }
    }
}

/// What an atomic operation makes of the old value and its operand. Both ways to do it give the old
/// value.
#[derive(Clone, Copy)]
enum Update {
    Combine(Opcode, dagling_targets::AtomicOp),
    Replace,
    ReplaceIfEqual(Value),
}

impl Update {
    fn plainly(self, b: &mut Builder<'_>, address: Value, operand: Value, access: Access) -> Value {
        let access = access.in_region(PROGRAM_MEMORY);
        let old = b.load(b.type_of(operand), address, access);
        let new = match self {
            Self::Combine(opcode, _) => b.apply(opcode, &[old, operand]),
            Self::Replace => operand,
            Self::ReplaceIfEqual(expected) => {
                let matches = b.icmp(IntCondition::Eq, old, expected);
                b.select(matches, operand, old)
            }
        };
        b.store(address, new, access);
        old
    }

    fn atomically(
        self,
        b: &mut Builder<'_>,
        address: Value,
        operand: Value,
        access: Access,
    ) -> Value {
        let op = match self {
            Self::Combine(_, op) => op,
            Self::Replace => dagling_targets::AtomicOp::Exchange,
            Self::ReplaceIfEqual(expected) => {
                return b.compare_exchange(address, expected, operand, access, Ordering::SeqCst);
            }
        };
        b.atomic_update(op, address, operand, access, Ordering::SeqCst)
    }
}
