//! Instructions that make addresses: `getelementptr` and `alloca`.
//!
//! A `getelementptr` becomes one scaled addition for each variable index, and one last addition of
//! all its constant offsets, which an addressing mode can then fold.

use super::body::Body;
use super::locals::{Local, single};
use crate::globals::GlobalId;
use crate::types::{Layout, Step};
use crate::{attributes, numbers};
use dagling_core::ensure;
use dagling_core::error::Result;
use dagling_core::ir::{Flags, Function, Inst, Opcode, Type, Value};
use dagling_core::support::sign_extend;

impl<'s> Body<'_, 's, '_> {
    /// The integer type of a pointer's width.
    #[inline(always)]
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
    #[inline(always)]
    pub fn spread(&mut self, value: Value, shape: Type) -> Value {
        if !shape.is_vector() {
            return value;
        }
        let ty = self.builder.type_of(value);
        if ty.is_vector() {
            value
        } else {
            self.builder.splat(shape.with_lane(ty), value)
        }
    }

    pub fn add_bytes(&mut self, pointer: Value, bytes: i64) -> Value {
        self.add_bytes_with(pointer, bytes, 0)
    }

    /// `promise` is [`Inst::NO_WRAP`] if the sum cannot wrap as unsigned, and otherwise zero.
    #[inline(always)]
    fn add_bytes_with(&mut self, pointer: Value, bytes: i64, promise: u32) -> Value {
        if bytes == 0 {
            return pointer;
        }
        let base = self.builder.function().inst(pointer);
        if base.opcode() == Opcode::Global {
            return self.global_address(
                GlobalId(base.symbol().index()),
                bytes.wrapping_add(base.bits() as i64),
            );
        }
        let word = if base.ty().is_pointer() {
            self.word_type(base.ty())
        } else {
            Type::I64
        };
        let bytes = self.word_constant(word, bytes as u64);
        let bytes = self.spread(bytes, base.ty());
        self.builder
            .instruction(Opcode::PtrAdd, base.ty(), &[pointer, bytes], promise | 1)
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
        self.builder.instruction(
            Opcode::PtrAdd,
            ty,
            &[pointer, index],
            small_stride.unwrap_or(1) as u32,
        )
    }

    #[inline(always)]
    pub fn get_element_ptr(&mut self) -> Result<Local> {
        let mut only_rises = self.text.eat_word(b"inbounds") || self.text.eat_word(b"nusw");
        let is_unsigned = self.text.eat_word(b"nuw")
            || attributes::flags(&mut self.text)?.contains(Flags::NO_UNSIGNED_WRAP);
        let mut indexed = self.ty()?;
        let (mut ty, mut pointer) = self.next_pointer()?;
        ensure!(
            ty.is_pointer(),
            Invalid,
            "a `getelementptr` does not start from a pointer"
        );
        let mut bytes = 0i64;
        let mut is_first = true;
        while self.text.eat_operand_comma() {
            let index_type = self.leaf_type()?;
            ensure!(index_type.is_int(), Invalid, "an index is not an integer");
            let mut constant = if index_type.is_vector() || self.text.peek() == b'%' {
                None
            } else {
                numbers::short_integer(&mut self.text)
            };
            let index = if constant.is_some() {
                Value::NONE
            } else {
                self.operand(index_type)?
            };
            if index_type.is_vector() {
                ensure!(
                    !ty.is_vector() || ty.lanes() == index_type.lanes(),
                    Invalid,
                    "vectors differ in length"
                );
                ty = index_type.with_lane(ty);
                // The lanes of an index into a struct are all the same.
                let inst = self.builder.function().inst(index);
                let is_field = !is_first
                    && self.module.types.is_struct(indexed)
                    && inst.opcode() == Opcode::Const;
                constant = is_field.then_some(inst.bits() as i64);
            }
            let constant = constant.map(|index| sign_extend(index as u64, index_type.lane_bits()));
            match self.module.types.step(&mut indexed, is_first, constant)? {
                Step::Bytes(more) => bytes = bytes.wrapping_add(more),
                Step::Scaled(stride) => {
                    // Constants are added last, so a negative index after one may lead out of the
                    // object first.
                    only_rises &= bytes == 0;
                    pointer = self.add_scaled(pointer, index, stride);
                }
            }
            is_first = false;
        }
        let cannot_wrap = (is_unsigned || only_rises) && (0..=i32::MAX.into()).contains(&bytes);
        let pointer =
            self.add_bytes_with(pointer, bytes, if cannot_wrap { Inst::NO_WRAP } else { 0 });
        Ok(single(ty, self.spread(pointer, ty)))
    }

    pub fn alloca(&mut self) -> Result<Local> {
        ensure!(
            self.text.peek_word() != b"inalloca",
            Unsupported,
            "unsupported attribute"
        );
        let is_error = self.text.eat_word(b"swifterror");
        let ty = self.ty()?;
        let layout = self.module.types.layout(ty)?;
        let Layout {
            size,
            mut alignment,
            ..
        } = layout;
        let mut count = self.word_constant(Type::I32, 1);
        while self.text.eat_operand_comma() {
            if self.text.eat_word(b"align") {
                alignment = self.text.alignment()?;
            } else if self.text.peek() == b'a' {
                ensure!(
                    self.text.peek_word() == b"addrspace",
                    Invalid,
                    "expected `align` or a count"
                );
                let pointer = crate::types::address_space(&mut self.text)?.unwrap_or(Type::PTR);
                if self.module.types.data_layout.is_outside_memory(pointer)
                    && self.builder.function().small_constant(count) == Some(1)
                {
                    return self.new_local(pointer, ty);
                }
                ensure!(
                    pointer == Type::PTR,
                    Unsupported,
                    "only pointers may name another address space"
                );
            } else {
                count = self.typed_operand()?.1;
            }
        }
        if is_error {
            return self.new_local(Type::PTR, ty);
        }
        let address = match self.builder.function().small_constant(count) {
            // Memory cannot hold a reference, but unoptimized C has a slot for each of its
            // variables.
            Some(1) if ty.leaf().is_some_and(Type::is_reference) => {
                return self.new_local(Type::PTR, ty);
            }
            Some(count) if self.block == Some(Function::ENTRY) => {
                let slot = self.frame_slot(size.saturating_mul(count), alignment);
                self.note_arrays(slot, &layout, count);
                slot
            }
            _ => {
                let word = self.word_type(Type::PTR);
                let count = self.resize(count, word, Opcode::ZExt);
                let stride = self.word_constant(word, size);
                let bytes = if size == 1 {
                    count
                } else {
                    self.builder.mul(count, stride)
                };
                self.builder.dynamic_alloca(bytes, alignment)
            }
        };
        Ok(single(Type::PTR, address))
    }

    pub fn frame_slot(&mut self, size: u64, alignment: u32) -> Value {
        // Distinct objects have distinct addresses, even empty ones.
        self.builder
            .stack_slot(size.clamp(1, u32::MAX.into()) as u32, alignment)
    }
}
