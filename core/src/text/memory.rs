//! Instructions that make addresses or touch memory.

use super::aggregates::{Piece, Walk};
use super::attributes;
use super::body::{Body, Local, State};
use super::instructions::single;
use super::types::{Layout, Step, Ty};
use super::{GlobalId, numbers};
use crate::error::Result;
use crate::ir::{Access, AtomicOp, Flags, Function, Inst, Opcode, Ordering, Type, Value};
use crate::support::sign_extend;
use crate::{ensure, fault};

/// An aggregate with more leaves than this is loaded as one copy into the frame.
const MOST_LOADED_LEAVES: u32 = 256;

/// Addresses.
impl<'s> Body<'_, 's, '_> {
    /// The integer type of a pointer's width.
    #[inline]
    pub fn word_type(&self, pointer: Type) -> Type {
        self.module.types.data_layout.as_integers(pointer.lane())
    }

    /// `value` as the integer type `to`, by `extension` if that is wider.
    pub fn resize(&mut self, value: Value, to: Type, extension: Opcode) -> Value {
        match self.builder.type_of(value).lane_bits().cmp(&to.lane_bits()) {
            core::cmp::Ordering::Less => self.builder.cast(extension, value, to),
            core::cmp::Ordering::Equal => value,
            core::cmp::Ordering::Greater => self.builder.cast(Opcode::Trunc, value, to),
        }
    }

    /// `value`, repeated in every lane if it is a scalar and `shape` is a vector.
    #[inline]
    pub fn spread(&mut self, value: Value, shape: Type) -> Value {
        if !shape.is_vector() {
            return value;
        }
        let ty = self.builder.type_of(value);
        if ty.is_vector() { value } else { self.builder.splat(shape.with_lane(ty), value) }
    }

    #[inline]
    pub fn add_bytes(&mut self, pointer: Value, bytes: i64) -> Value {
        self.add_bytes_with(pointer, bytes, 0)
    }

    /// `promise` is zero or [`Inst::NO_WRAP`].
    #[inline]
    fn add_bytes_with(&mut self, pointer: Value, bytes: i64, promise: u32) -> Value {
        if bytes == 0 {
            return pointer;
        }
        let base = self.builder.function().inst(pointer);
        if base.opcode() == Opcode::Global {
            return self.global_address(GlobalId(base.symbol().index()), bytes.wrapping_add(base.bits() as i64));
        }
        let word = if base.ty().is_pointer() { self.word_type(base.ty()) } else { Type::I64 };
        let bytes = self.word_constant(word, bytes as u64);
        let bytes = self.spread(bytes, base.ty());
        self.builder.instruction(Opcode::PtrAdd, base.ty(), &[pointer, bytes], promise | 1)
    }

    pub fn add_scaled(&mut self, pointer: Value, mut index: Value, stride: u64) -> Value {
        let index_type = self.builder.type_of(index);
        let pointer = self.spread(pointer, index_type);
        let ty = self.builder.type_of(pointer);
        let word = index_type.with_lane(self.word_type(ty));
        let small_stride = i32::try_from(stride).ok();
        if stride == 0 {
            return pointer;
        }
        if index_type.lane_bits() > word.lane_bits() || small_stride.is_none() {
            index = self.resize(index, word, Opcode::SExt);
        }
        if small_stride.is_none() {
            let stride = self.builder.constant(word.lane(), &[stride]);
            let stride = self.spread(stride, word);
            index = self.builder.mul(index, stride);
        }
        let index = self.spread(index, ty);
        self.builder.instruction(Opcode::PtrAdd, ty, &[pointer, index], small_stride.unwrap_or(1) as u32)
    }

    pub fn get_element_ptr(&mut self) -> Result<Local> {
        let mut only_rises = self.text.eat_word(b"inbounds") || self.text.eat_word(b"nusw");
        let is_unsigned =
            self.text.eat_word(b"nuw") || attributes::flags(&mut self.text)?.contains(Flags::NO_UNSIGNED_WRAP);
        let mut indexed = self.ty()?;
        self.text.expect(b',')?;
        let (mut ty, mut pointer) = self.typed_operand()?;
        ensure!(ty.is_pointer(), Invalid, "a `getelementptr` does not start from a pointer");
        let (mut bytes, mut is_first) = (0i64, true);
        while self.text.eat_operand_comma() {
            let index_type = self.leaf_type()?;
            ensure!(index_type.is_int(), Invalid, "an index is not an integer");
            let mut constant = if index_type.is_vector() { None } else { numbers::short_integer(&mut self.text) };
            let index = if constant.is_some() { Value::NONE } else { self.operand(index_type)? };
            if index_type.is_vector() {
                ensure!(!ty.is_vector() || ty.lanes() == index_type.lanes(), Invalid, "vectors differ in length");
                ty = index_type.with_lane(ty);
                // The lanes of an index into a struct are all the same.
                let inst = self.builder.function().inst(index);
                let is_field = !is_first && self.module.types.is_struct(indexed) && inst.opcode() == Opcode::Const;
                constant = is_field.then_some(inst.bits() as i64);
            }
            let constant = constant.map(|index| sign_extend(index as u64, index_type.lane_bits()));
            match self.module.types.step(&mut indexed, is_first, constant)? {
                Step::Bytes(more) => bytes = bytes.wrapping_add(more),
                Step::Scaled(stride) => {
                    // Constants are added last, so a negative index after one may lead out of the object first.
                    only_rises &= bytes == 0;
                    pointer = self.add_scaled(pointer, index, stride);
                }
            }
            is_first = false;
        }
        let cannot_wrap = (is_unsigned || only_rises) && (0..=i32::MAX.into()).contains(&bytes);
        let pointer = self.add_bytes_with(pointer, bytes, if cannot_wrap { Inst::NO_WRAP } else { 0 });
        Ok(single(ty, self.spread(pointer, ty)))
    }

    pub fn alloca(&mut self) -> Result<Local> {
        ensure!(!matches!(self.text.peek_word(), b"inalloca" | b"swifterror"), Unsupported, "unsupported attribute");
        let ty = self.ty()?;
        let Layout { size, mut alignment, .. } = self.module.types.layout(ty)?;
        let mut count = self.word_constant(Type::I32, 1);
        while self.text.eat_operand_comma() {
            if self.text.eat_word(b"align") {
                alignment = self.text.alignment()?;
            } else if self.text.peek() == b'a' {
                ensure!(self.text.peek_word() == b"addrspace", Invalid, "expected `align` or a count");
                let pointer = super::types::address_space(&mut self.text)?.unwrap_or(Type::PTR);
                if self.module.types.data_layout.is_outside_memory(pointer)
                    && self.builder.function().small_constant(count) == Some(1)
                {
                    return self.new_local(pointer, ty);
                }
                ensure!(pointer == Type::PTR, Unsupported, "only pointers may name another address space");
            } else {
                count = self.typed_operand()?.1;
            }
        }
        let address = match self.builder.function().small_constant(count) {
            // Memory cannot hold a reference, but unoptimized C has a slot for each of its variables.
            Some(1) if ty.leaf().is_some_and(Type::is_reference) => return self.new_local(Type::PTR, ty),
            Some(count) if self.block == Some(Function::ENTRY) => {
                self.frame_slot(size.saturating_mul(count), alignment)
            }
            _ => {
                let word = self.word_type(Type::PTR);
                let (count, stride) = (self.resize(count, word, Opcode::ZExt), self.word_constant(word, size));
                let bytes = if size == 1 { count } else { self.builder.mul(count, stride) };
                self.builder.dynamic_alloca(bytes, alignment)
            }
        };
        Ok(single(Type::PTR, address))
    }

    fn frame_slot(&mut self, size: u64, alignment: u32) -> Value {
        // Distinct objects have distinct addresses, even empty ones.
        self.builder.stack_slot(size.clamp(1, u32::MAX.into()) as u32, alignment)
    }
}

/// Plain accesses.
impl<'s> Body<'_, 's, '_> {
    /// Reads the end of an access to a `ty`: its ordering if it is atomic, and its alignment.
    #[inline]
    fn access(&mut self, ty: Ty, is_atomic: bool, is_volatile: bool) -> Result<Access> {
        let atomicity = if is_atomic { self.atomicity()? } else { Access::UNALIGNED };
        let alignment = if self.text.eat_operand_comma() {
            ensure!(self.text.eat_word(b"align"), Invalid, "expected `align`");
            self.text.alignment()?
        } else if is_atomic {
            self.module.types.layout(ty)?.size.next_power_of_two().min(1 << 31) as u32
        } else {
            self.module.types.layout(ty)?.alignment
        };
        let access = Access(atomicity.0 | Access::aligned(alignment).0);
        Ok(if is_volatile { access.volatile() } else { access })
    }

    pub fn load(&mut self) -> Result<Local> {
        let (is_atomic, is_volatile) = (self.text.eat_word(b"atomic"), self.text.eat_word(b"volatile"));
        let ty = self.ty()?;
        self.text.expect(b',')?;
        let (pointer, address) = self.typed_operand()?;
        let access = self.access(ty, is_atomic, is_volatile)?;
        match ty.leaf() {
            _ if self.is_variable(pointer, address, ty) => self.access_variable(address, ty, None),
            Some(leaf) => {
                self.emit(if is_atomic { Opcode::AtomicLoad } else { Opcode::Load }, leaf, &[address], access.0)
            }
            None if is_atomic => Err(fault!(Invalid, "an atomic access is to an aggregate")),
            None => self.load_value(ty, address, access),
        }
    }

    pub fn load_value(&mut self, ty: Ty, address: Value, access: Access) -> Result<Local> {
        let Layout { size, leaves, .. } = self.module.types.layout(ty)?;
        if leaves <= MOST_LOADED_LEAVES {
            let start = self.tables.values.len();
            self.push_loaded(ty, address, access)?;
            return Ok(self.gather(ty, start));
        }
        let access = access.at_offset(16);
        let copy = self.frame_slot(size, 16);
        let bytes = self.word_constant(self.word_type(Type::PTR), size);
        self.builder.memcpy(copy, address, bytes, access);
        Ok(Local { ty, handle: copy.0, state: State::InMemory })
    }

    /// Loads each leaf of a `ty`, and adds it to `tables.values`.
    pub fn push_loaded(&mut self, ty: Ty, address: Value, access: Access) -> Result {
        for position in 0..self.module.types.leaf_count(ty)? {
            let (leaf, offset) = self.module.types.leaf_at(ty, position)?;
            let address = self.add_bytes(address, offset as i64);
            self.tables.values.push(self.builder.load(leaf, address, access.at_offset(offset as u32)));
        }
        Ok(())
    }

    /// Reads the name of a large aggregate, if that comes next, and returns the address of its bytes.
    pub fn eat_copy_in_memory(&mut self, ty: Ty) -> Result<Option<Value>> {
        let at = self.text.at;
        if self.text.peek() == b'%'
            && let Local { state: State::InMemory, handle, .. } = self.use_local(ty)?
        {
            return Ok(Some(Value(handle)));
        }
        self.text.at = at;
        Ok(None)
    }

    pub fn store(&mut self) -> Result {
        let (is_atomic, is_volatile) = (self.text.eat_word(b"atomic"), self.text.eat_word(b"volatile"));
        let ty = self.ty()?;
        let Some(leaf) = ty.leaf() else {
            ensure!(!is_atomic, Invalid, "an atomic access is to an aggregate");
            return self.store_aggregate(ty, is_volatile);
        };
        let value = self.operand(leaf)?;
        self.text.expect(b',')?;
        let (pointer, address) = self.typed_operand()?;
        let access = self.access(ty, is_atomic, is_volatile)?;
        if self.is_variable(pointer, address, ty) {
            return self.access_variable(address, ty, Some(value)).map(drop);
        }
        let opcode = if is_atomic { Opcode::AtomicStore } else { Opcode::Store };
        self.builder.instruction(opcode, Type::VOID, &[address, value], access.0);
        Ok(())
    }

    #[inline(never)]
    fn store_aggregate(&mut self, ty: Ty, is_volatile: bool) -> Result {
        let size = self.module.types.layout(ty)?.size;
        // The address follows the value, which is stored piece by piece as it is read.
        let value_at = self.text.at;
        self.skip_aggregate()?;
        let address = self.next_operand()?;
        let access = self.access(ty, false, is_volatile)?;
        let end = core::mem::replace(&mut self.text.at, value_at);
        if let Some(copy) = self.eat_copy_in_memory(ty)? {
            let bytes = self.word_constant(self.word_type(Type::PTR), size);
            self.builder.memcpy(address, copy, bytes, access.at_offset(16));
        } else if self.text.peek() == b'%' {
            self.push_operand(ty)?;
            for position in 0..self.tables.values.len() {
                let (_, offset) = self.module.types.leaf_at(ty, position as u32)?;
                self.store_at(address, offset, self.tables.values[position], access);
            }
        } else {
            self.store_constant(ty, address, access)?;
        }
        self.text.at = end;
        Ok(())
    }

    fn skip_aggregate(&mut self) -> Result {
        let is_packed = self.text.eat(b'<');
        match self.text.peek() {
            b'%' => self.text.name().map(drop),
            b'[' | b'{' => self.text.skip_group(),
            _ if self.text.word() == b"c" => self.text.string().map(drop),
            _ => Ok(()),
        }?;
        if is_packed { self.text.expect(b'>') } else { Ok(()) }
    }

    fn store_constant(&mut self, ty: Ty, address: Value, access: Access) -> Result {
        let mut walk = Walk::new(ty);
        while let Some((offset, piece)) = walk.next(&mut self.text, &mut self.module.types)? {
            match piece {
                Piece::Leaf(leaf) => {
                    let value = self.operand(leaf)?;
                    self.store_at(address, offset, value, access);
                }
                Piece::Bytes(bytes) => {
                    for (offset, &byte) in (offset..).zip(bytes) {
                        let value = self.word_constant(Type::I8, byte.into());
                        self.store_at(address, offset, value, access);
                    }
                }
                Piece::Zeros(ty) => {
                    let size = self.module.types.layout(ty)?.size;
                    let (zero, bytes) =
                        (self.word_constant(Type::I8, 0), self.word_constant(self.word_type(Type::PTR), size));
                    let address = self.add_bytes(address, offset as i64);
                    self.builder.memset(address, zero, bytes, access.at_offset(offset as u32));
                }
                Piece::Undefined(_) => {}
            }
        }
        Ok(())
    }

    fn store_at(&mut self, address: Value, offset: u64, value: Value, access: Access) {
        let address = self.add_bytes(address, offset as i64);
        self.builder.store(address, value, access.at_offset(offset as u32));
    }

    pub fn va_arg(&mut self) -> Result<Local> {
        let (_, list) = self.typed_operand()?;
        self.text.expect(b',')?;
        let ty = self.leaf_type()?;
        self.emit(Opcode::VaArg, ty, &[list], 0)
    }
}

/// Atomic accesses.
impl<'s> Body<'_, 's, '_> {
    /// Reads a scope and an ordering. The second ordering of a `cmpxchg` joins the first.
    fn atomicity(&mut self) -> Result<Access> {
        let mut access = Access::UNALIGNED;
        if self.text.eat_word(b"syncscope") {
            self.text.expect(b'(')?;
            if self.text.string()? == b"singlethread" {
                access = access.single_thread();
            }
            self.text.expect(b')')?;
        }
        let success = self.text.keyword(ordering_named).ok_or(fault!(Invalid, "expected an ordering"))?;
        Ok(access.with_ordering(match (success, self.text.keyword(ordering_named)) {
            (_, Some(Ordering::SeqCst)) => Ordering::SeqCst,
            (Ordering::Relaxed, Some(Ordering::Acquire)) => Ordering::Acquire,
            (Ordering::Release, Some(Ordering::Acquire)) => Ordering::AcqRel,
            _ => success,
        }))
    }

    pub fn fence(&mut self) -> Result {
        let access = self.atomicity()?;
        self.builder.instruction(Opcode::Fence, Type::VOID, &[], access.0);
        Ok(())
    }

    pub fn atomic_rmw(&mut self) -> Result<Local> {
        let is_volatile = self.text.eat_word(b"volatile");
        let operation =
            self.text.keyword(operation_named).ok_or(fault!(Unsupported, "unsupported atomic operation"))?;
        let (_, address) = self.typed_operand()?;
        self.text.expect(b',')?;
        let (ty, value) = self.typed_operand()?;
        let access = self.access(ty.into(), true, is_volatile)?.with_operation(operation);
        self.emit(Opcode::AtomicRmw, ty, &[address, value], access.0)
    }

    pub fn compare_exchange(&mut self) -> Result<Local> {
        self.text.eat_word(b"weak");
        let is_volatile = self.text.eat_word(b"volatile");
        let (_, address) = self.typed_operand()?;
        self.text.expect(b',')?;
        let (ty, expected) = self.typed_operand()?;
        let new = self.next_operand()?;
        let access = self.access(ty.into(), true, is_volatile)?;
        let old = self.builder.instruction(Opcode::CmpXchg, ty, &[address, expected, new], access.0);
        self.tables.values.extend([old, self.builder.result(old, 1)]);
        let pair = self.module.types.pair(ty, Type::I1);
        Ok(self.gather(pair, 0))
    }
}

fn ordering_named(word: &[u8]) -> Option<Ordering> {
    Some(match word {
        b"unordered" | b"monotonic" => Ordering::Relaxed,
        b"acquire" => Ordering::Acquire,
        b"release" => Ordering::Release,
        b"acq_rel" => Ordering::AcqRel,
        b"seq_cst" => Ordering::SeqCst,
        _ => return None,
    })
}

fn operation_named(word: &[u8]) -> Option<AtomicOp> {
    Some(match word {
        b"xchg" => AtomicOp::Exchange,
        b"add" => AtomicOp::Add,
        b"sub" => AtomicOp::Sub,
        b"and" => AtomicOp::And,
        b"nand" => AtomicOp::Nand,
        b"or" => AtomicOp::Or,
        b"xor" => AtomicOp::Xor,
        b"max" => AtomicOp::SMax,
        b"min" => AtomicOp::SMin,
        b"umax" => AtomicOp::UMax,
        b"umin" => AtomicOp::UMin,
        b"fadd" => AtomicOp::FAdd,
        b"fsub" => AtomicOp::FSub,
        b"fmax" => AtomicOp::FMax,
        b"fmin" => AtomicOp::FMin,
        b"fmaximum" => AtomicOp::FMaximum,
        b"fminimum" => AtomicOp::FMinimum,
        b"uinc_wrap" => AtomicOp::IncrementWrap,
        b"udec_wrap" => AtomicOp::DecrementWrap,
        b"usub_cond" => AtomicOp::SubIfFits,
        b"usub_sat" => AtomicOp::SubSaturating,
        _ => return None,
    })
}
