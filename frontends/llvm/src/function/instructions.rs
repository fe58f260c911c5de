//! Hands each instruction to its reader, and reads those that only compute.

use super::body::Body;
use super::locals::{Local, single};
use crate::attributes;
use crate::cursor::Cursor;
use crate::mnemonics::{Mnemonic, float_condition, int_condition};
use crate::types::{Member, Ty};
use dagling_core::ensure;
use dagling_core::error::Result;
use dagling_core::ir::{Access, Flags, Opcode, TailCall, Type, UNDEFINED_LANE, Value};

impl<'s> Body<'_, 's, '_> {
    /// Reads the rest of the instruction whose mnemonic was at `at`.
    #[inline(always)]
    pub fn instruction(&mut self, mnemonic: Mnemonic, at: usize) -> Result<Option<Local>> {
        let result = match mnemonic {
            Mnemonic::Binary(opcode) => self.binary(opcode),
            Mnemonic::Cast(opcode) => self.cast(opcode),
            Mnemonic::Compare(opcode) => self.compare(opcode),
            Mnemonic::FNeg => self.negate(),
            Mnemonic::Freeze => self.freeze(),
            Mnemonic::Select => self.select(),
            Mnemonic::Phi => self.phi(),
            Mnemonic::ExtractElement => self.extract_element(),
            Mnemonic::InsertElement => self.insert_element(),
            Mnemonic::ShuffleVector => self.shuffle_vector(),
            Mnemonic::ExtractValue => self.extract_value(),
            Mnemonic::InsertValue => self.insert_value(),
            Mnemonic::Alloca => self.alloca(),
            Mnemonic::Load => self.load(),
            Mnemonic::GetElementPtr => self.get_element_ptr(),
            Mnemonic::AtomicRmw => self.atomic_rmw(),
            Mnemonic::CmpXchg => self.compare_exchange(),
            Mnemonic::VaArg => self.va_arg(),
            Mnemonic::Store => return self.store().map(|()| None),
            Mnemonic::Fence => return self.fence().map(|()| None),
            Mnemonic::Call => return self.call(TailCall::Never),
            Mnemonic::Tail(tail) => {
                ensure!(self.text.eat_word(b"call"), Invalid, "expected `call`");
                return self.call(tail);
            }
            Mnemonic::Br => return self.terminate(Self::branch),
            Mnemonic::Switch => return self.terminate(Self::switch),
            Mnemonic::IndirectBr => return self.terminate(Self::indirect_branch),
            Mnemonic::Ret => return self.terminate(Self::ret),
            Mnemonic::Unreachable => {
                self.builder.unreachable();
                return self.terminate(|_| Ok(()));
            }
            Mnemonic::Exception(mnemonic) => return self.exception_instruction(mnemonic, at),
            Mnemonic::CallBr => return self.assembly_goto(),
        };
        result.map(Some)
    }

    #[inline(always)]
    pub fn emit(
        &mut self,
        opcode: Opcode,
        ty: Type,
        operands: &[Value],
        detail: u32,
    ) -> Result<Local> {
        Ok(single(
            ty,
            self.builder.instruction(opcode, ty, operands, detail),
        ))
    }

    /// Reads `type left, right`.
    #[inline(always)]
    fn pair(&mut self) -> Result<(Type, [Value; 2])> {
        let (ty, left) = self.typed_operand()?;
        self.text.expect(b',')?;
        Ok((ty, [left, self.operand(ty)?]))
    }

    #[inline(always)]
    fn binary(&mut self, opcode: Opcode) -> Result<Local> {
        let flags = attributes::flags(&mut self.text)?;
        let (ty, operands) = self.pair()?;
        self.emit(opcode, ty, &operands, flags.0)
    }

    fn negate(&mut self) -> Result<Local> {
        let flags = attributes::flags(&mut self.text)?;
        let (ty, operand) = self.typed_operand()?;
        self.emit(Opcode::FNeg, ty, &[operand], flags.0)
    }

    #[inline(always)]
    fn compare(&mut self, opcode: Opcode) -> Result<Local> {
        attributes::flags(&mut self.text)?;
        let text = &mut self.text;
        let condition = if opcode == Opcode::ICmp {
            int_condition(text)? as u32
        } else {
            float_condition(text)? as u32
        };
        let (ty, operands) = self.pair()?;
        self.emit(opcode, ty.with_lane(Type::I1), &operands, condition)
    }

    #[inline(always)]
    fn cast(&mut self, opcode: Opcode) -> Result<Local> {
        let flags = attributes::flags(&mut self.text)? & Flags::NOT_NEGATIVE;
        let (from, operand) = self.typed_operand()?;
        ensure!(self.text.eat_word(b"to"), Invalid, "expected `to`");
        match self.leaf_type()? {
            to if to == from && opcode == Opcode::Bitcast => Ok(single(to, operand)),
            to => self.emit(opcode, to, &[operand], flags.0),
        }
    }

    fn freeze(&mut self) -> Result<Local> {
        let ty = self.ty()?;
        self.push_operand(ty)?;
        self.tables
            .values
            .iter_mut()
            .for_each(|leaf| *leaf = self.builder.apply(Opcode::Freeze, &[*leaf]));
        Ok(self.gather(ty, 0))
    }

    fn select(&mut self) -> Result<Local> {
        attributes::flags(&mut self.text)?;
        let (_, condition) = self.typed_operand()?;
        self.text.expect(b',')?;
        let ty = self.ty()?;
        self.push_operand(ty)?;
        let count = self.tables.values.len();
        self.text.expect(b',')?;
        ensure!(
            self.ty()? == ty,
            Invalid,
            "the choices of a `select` are of two types"
        );
        self.push_operand(ty)?;
        let (if_true, if_false) = self.tables.values.split_at_mut(count);
        if_false
            .iter_mut()
            .zip(if_true)
            .for_each(|(leaf, chosen)| *leaf = self.builder.select(condition, *chosen, *leaf));
        Ok(self.gather(ty, count))
    }

    fn extract_element(&mut self) -> Result<Local> {
        let (ty, vector) = self.typed_operand()?;
        let index = self.next_operand()?;
        self.emit(Opcode::ExtractLane, ty.lane(), &[vector, index], 0)
    }

    fn insert_element(&mut self) -> Result<Local> {
        let (ty, vector) = self.typed_operand()?;
        let operands = [vector, self.next_operand()?, self.next_operand()?];
        self.emit(Opcode::InsertLane, ty, &operands, 0)
    }

    fn shuffle_vector(&mut self) -> Result<Local> {
        let (ty, first) = self.typed_operand()?;
        let second = self.next_operand()?;
        self.text.expect(b',')?;
        let lanes = self.leaf_type()?.lanes();
        let text = &mut self.text;
        let mask = &mut self.tables.mask;
        mask.clear();
        if text.eat(b'<') {
            while mask.is_empty() || text.eat(b',') {
                ensure!(text.eat_word(b"i32"), Invalid, "expected `i32`");
                mask.push(mask_lane(text)?);
            }
            ensure!(
                mask.len() == lanes as usize,
                Invalid,
                "a mask is not as long as its type"
            );
            text.expect(b'>')?;
        } else if text.eat_word(b"splat") {
            text.expect(b'(')?;
            ensure!(text.eat_word(b"i32"), Invalid, "expected `i32`");
            mask.resize(lanes as usize, mask_lane(text)?);
            text.expect(b')')?;
        } else {
            mask.resize(
                lanes as usize,
                if text.eat_word(b"zeroinitializer") {
                    0
                } else {
                    mask_lane(text)?
                },
            );
        }
        Ok(single(
            ty.with_lanes(lanes),
            self.builder.shuffle(first, second, mask),
        ))
    }

    /// Reads the indices of an `extractvalue` or `insertvalue`.
    pub fn member_path(&mut self, ty: Ty) -> Result<Member> {
        let mut reached = Member {
            ty,
            offset: 0,
            first_leaf: 0,
        };
        ensure!(self.text.peek() == b',', Invalid, "expected an index");
        while self.text.eat_operand_comma() {
            let Member {
                ty,
                offset,
                first_leaf,
            } = self
                .module
                .types
                .member(reached.ty, self.text.peek_digits(0).0)?;
            self.text.number()?;
            reached = Member {
                ty,
                offset: reached.offset + offset,
                first_leaf: reached.first_leaf.saturating_add(first_leaf),
            };
        }
        Ok(reached)
    }

    fn extract_value(&mut self) -> Result<Local> {
        let ty = self.ty()?;
        if let Some(copy) = self.eat_copy_in_memory(ty)? {
            let member = self.member_path(ty)?;
            let address = self.add_bytes(copy, member.offset as i64);
            return self.load_value(member.ty, address, Access::UNALIGNED);
        }
        // Only the member is kept, so only it counts as used.
        let used_before = self.tables.used_leaves;
        self.push_operand(ty)?;
        let member = self.member_path(ty)?;
        let count = self.module.types.leaf_count(member.ty)?;
        self.tables.used_leaves = used_before;
        self.count_leaves(count)?;
        self.tables
            .values
            .truncate((member.first_leaf + count) as usize);
        Ok(self.gather(member.ty, member.first_leaf as usize))
    }

    fn insert_value(&mut self) -> Result<Local> {
        let ty = self.ty()?;
        if let Some(updated) = self.eat_update(ty)? {
            return Ok(updated);
        }
        self.push_operand(ty)?;
        let count = self.tables.values.len();
        self.text.expect(b',')?;
        let inserted = self.ty()?;
        self.push_operand(inserted)?;
        let member = self.member_path(ty)?;
        ensure!(
            member.ty == inserted,
            Invalid,
            "a member is of another type than its aggregate says"
        );
        self.tables
            .values
            .copy_within(count.., member.first_leaf as usize);
        self.tables.values.truncate(count);
        Ok(self.gather(ty, 0))
    }
}

fn mask_lane(text: &mut Cursor<'_>) -> Result<u16> {
    if text.eat_word(b"poison") || text.eat_word(b"undef") {
        return Ok(UNDEFINED_LANE);
    }
    Ok(text.number()?.min(u64::from(UNDEFINED_LANE - 1)) as u16)
}
