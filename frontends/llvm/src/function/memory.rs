//! Loads and stores.
//!
//! An access to an aggregate becomes one access for each leaf. A very large aggregate is instead
//! copied into a stack slot, and its name then stands for that copy.

use super::body::Body;
use super::locals::{Local, Meaning};
use crate::aggregates::{Piece, Walk};
use crate::types::{Layout, Ty};
use dagling_core::error::Result;
use dagling_core::ir::{Access, Opcode, Type, Value};
use dagling_core::{ensure, fault};

/// An aggregate with more leaves than this is loaded as one copy into the frame.
const MOST_LOADED_LEAVES: u32 = 256;

impl<'s> Body<'_, 's, '_> {
    /// Reads the end of an access to a `ty`: its ordering if it is atomic, and its alignment.
    #[inline(always)]
    pub fn access(&mut self, ty: Ty, is_atomic: bool, is_volatile: bool) -> Result<Access> {
        let atomicity = if is_atomic {
            self.atomicity()?
        } else {
            Access::UNALIGNED
        };
        let alignment = if self.text.eat_phrase(b", align ") {
            self.text.alignment()?
        } else if self.text.eat_operand_comma() {
            ensure!(self.text.eat_word(b"align"), Invalid, "expected `align`");
            self.text.alignment()?
        } else if is_atomic {
            self.module
                .types
                .layout(ty)?
                .size
                .next_power_of_two()
                .min(1 << 31) as u32
        } else {
            self.module.types.layout(ty)?.alignment
        };
        let access = Access(atomicity.0 | Access::aligned(alignment).0);
        Ok(if is_volatile {
            access.volatile()
        } else {
            access
        })
    }

    #[inline(always)]
    pub fn load(&mut self) -> Result<Local> {
        let is_atomic = self.text.eat_word(b"atomic");
        let is_volatile = self.text.eat_word(b"volatile");
        let ty = self.ty()?;
        let (pointer, address) = self.next_pointer()?;
        let access = self.access(ty, is_atomic, is_volatile)?;
        match ty.leaf() {
            _ if self.is_variable(pointer, address, ty) => self.access_variable(address, ty, None),
            Some(leaf) if pointer.is_in_segment() => {
                self.load_from_segment(address, leaf, is_atomic)
            }
            Some(leaf) => self.emit(
                if is_atomic {
                    Opcode::AtomicLoad
                } else {
                    Opcode::Load
                },
                leaf,
                &[address],
                access.0,
            ),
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
        Ok(Local::defined(ty, Meaning::InMemory(copy)))
    }

    /// Loads each leaf of a `ty`, and adds it to `tables.values`.
    pub fn push_loaded(&mut self, ty: Ty, address: Value, access: Access) -> Result {
        for position in 0..self.module.types.leaf_count(ty)? {
            let (leaf, offset) = self.module.types.leaf_at(ty, position)?;
            let address = self.add_bytes(address, offset as i64);
            self.tables.values.push(self.builder.load(
                leaf,
                address,
                access.at_offset(offset as u32),
            ));
        }
        Ok(())
    }

    /// Reads the name of a large aggregate, if that comes next, and returns the address of its
    /// bytes.
    pub fn eat_copy_in_memory(&mut self, ty: Ty) -> Result<Option<Value>> {
        let at = self.text.at;
        if self.text.peek() == b'%'
            && let Meaning::InMemory(address) = self.use_local(ty)?.meaning
        {
            return Ok(Some(address));
        }
        self.text.at = at;
        Ok(None)
    }

    #[inline(always)]
    pub fn store(&mut self) -> Result {
        let is_atomic = self.text.eat_word(b"atomic");
        let is_volatile = self.text.eat_word(b"volatile");
        let ty = self.ty()?;
        let Some(leaf) = ty.leaf() else {
            ensure!(!is_atomic, Invalid, "an atomic access is to an aggregate");
            return self.store_aggregate(ty, is_volatile);
        };
        let value = self.operand(leaf)?;
        let (pointer, address) = self.next_pointer()?;
        let access = self.access(ty, is_atomic, is_volatile)?;
        if self.is_variable(pointer, address, ty) {
            return self.access_variable(address, ty, Some(value)).map(drop);
        }
        if pointer.is_in_segment() {
            return self.store_to_segment(address, value, is_atomic);
        }
        let opcode = if is_atomic {
            Opcode::AtomicStore
        } else {
            Opcode::Store
        };
        self.builder
            .instruction(opcode, Type::VOID, &[address, value], access.0);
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
            self.builder
                .memcpy(address, copy, bytes, access.at_offset(16));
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
        if is_packed {
            self.text.expect(b'>')
        } else {
            Ok(())
        }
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
                    let zero = self.word_constant(Type::I8, 0);
                    let bytes = self.word_constant(self.word_type(Type::PTR), size);
                    let address = self.add_bytes(address, offset as i64);
                    self.builder
                        .memset(address, zero, bytes, access.at_offset(offset as u32));
                }
                Piece::Undefined(_) => {}
            }
        }
        Ok(())
    }

    fn store_at(&mut self, address: Value, offset: u64, value: Value, access: Access) {
        let address = self.add_bytes(address, offset as i64);
        self.builder
            .store(address, value, access.at_offset(offset as u32));
    }

    pub fn va_arg(&mut self) -> Result<Local> {
        let (_, list) = self.typed_operand()?;
        self.text.expect(b',')?;
        let ty = self.leaf_type()?;
        self.emit(Opcode::VaArg, ty, &[list], 0)
    }
}
