//! Instructions, apart from calls and those that touch memory.

use super::attributes;
use super::body::{Body, Local, State};
use super::cursor::Cursor;
use super::types::{Member, Ty};
use crate::error::Result;
use crate::ir::{Access, Flags, FloatCondition, IntCondition, Opcode, TailCall, Type, UNDEFINED_LANE, Value};
use crate::{ensure, fault};

/// The first word of an instruction.
#[derive(Clone, Copy)]
pub enum Mnemonic {
    Binary(Opcode),
    Cast(Opcode),
    Compare(Opcode),
    FNeg,
    Freeze,
    Select,
    Phi,
    ExtractElement,
    InsertElement,
    ShuffleVector,
    ExtractValue,
    InsertValue,
    Alloca,
    Load,
    Store,
    GetElementPtr,
    AtomicRmw,
    CmpXchg,
    Fence,
    VaArg,
    Call,
    /// The word before `call`.
    Tail(TailCall),
    Br,
    Switch,
    IndirectBr,
    Ret,
    Unreachable,
    Resume,
    ExceptionHandling,
    CallBr,
}

impl Mnemonic {
    #[inline]
    pub fn of(word: &[u8]) -> Option<Self> {
        use Mnemonic::*;
        Some(match word {
            b"add" => Binary(Opcode::Add),
            b"sub" => Binary(Opcode::Sub),
            b"mul" => Binary(Opcode::Mul),
            b"udiv" => Binary(Opcode::UDiv),
            b"sdiv" => Binary(Opcode::SDiv),
            b"urem" => Binary(Opcode::URem),
            b"srem" => Binary(Opcode::SRem),
            b"and" => Binary(Opcode::And),
            b"or" => Binary(Opcode::Or),
            b"xor" => Binary(Opcode::Xor),
            b"shl" => Binary(Opcode::Shl),
            b"lshr" => Binary(Opcode::LShr),
            b"ashr" => Binary(Opcode::AShr),
            b"fadd" => Binary(Opcode::FAdd),
            b"fsub" => Binary(Opcode::FSub),
            b"fmul" => Binary(Opcode::FMul),
            b"fdiv" => Binary(Opcode::FDiv),
            b"frem" => Binary(Opcode::FRem),
            b"trunc" => Cast(Opcode::Trunc),
            b"zext" => Cast(Opcode::ZExt),
            b"sext" => Cast(Opcode::SExt),
            b"fptrunc" => Cast(Opcode::FpTrunc),
            b"fpext" => Cast(Opcode::FpExt),
            b"fptosi" => Cast(Opcode::FpToSi),
            b"fptoui" => Cast(Opcode::FpToUi),
            b"sitofp" => Cast(Opcode::SiToFp),
            b"uitofp" => Cast(Opcode::UiToFp),
            b"ptrtoint" | b"ptrtoaddr" => Cast(Opcode::PtrToInt),
            b"inttoptr" => Cast(Opcode::IntToPtr),
            b"bitcast" | b"addrspacecast" => Cast(Opcode::Bitcast),
            b"icmp" => Compare(Opcode::ICmp),
            b"fcmp" => Compare(Opcode::FCmp),
            b"fneg" => FNeg,
            b"freeze" => Freeze,
            b"select" => Select,
            b"phi" => Phi,
            b"extractelement" => ExtractElement,
            b"insertelement" => InsertElement,
            b"shufflevector" => ShuffleVector,
            b"extractvalue" => ExtractValue,
            b"insertvalue" => InsertValue,
            b"alloca" => Alloca,
            b"load" => Load,
            b"store" => Store,
            b"getelementptr" => GetElementPtr,
            b"atomicrmw" => AtomicRmw,
            b"cmpxchg" => CmpXchg,
            b"fence" => Fence,
            b"va_arg" => VaArg,
            b"call" => Call,
            b"tail" => Tail(TailCall::Allowed),
            b"musttail" => Tail(TailCall::Required),
            b"notail" => Tail(TailCall::Never),
            b"br" => Br,
            b"switch" => Switch,
            b"indirectbr" => IndirectBr,
            b"ret" => Ret,
            b"unreachable" => Unreachable,
            b"invoke" | b"landingpad" | b"catchswitch" | b"catchpad" | b"catchret" | b"cleanuppad" | b"cleanupret" => {
                ExceptionHandling
            }
            b"resume" => Resume,
            b"callbr" => CallBr,
            _ => return None,
        })
    }
}

pub fn int_condition(text: &mut Cursor<'_>) -> Result<IntCondition> {
    use IntCondition::*;
    let meaning = |word: &[u8]| {
        Some(match word {
            b"eq" => Eq,
            b"ne" => Ne,
            b"ult" => Ult,
            b"uge" => Uge,
            b"ugt" => Ugt,
            b"ule" => Ule,
            b"slt" => Slt,
            b"sge" => Sge,
            b"sgt" => Sgt,
            b"sle" => Sle,
            _ => return None,
        })
    };
    text.keyword(meaning).ok_or(fault!(Invalid, "expected a condition"))
}

pub fn float_condition(text: &mut Cursor<'_>) -> Result<FloatCondition> {
    text.keyword(float_condition_named).ok_or(fault!(Invalid, "expected a condition"))
}

pub fn float_condition_named(word: &[u8]) -> Option<FloatCondition> {
    const NAMES: &str = "false oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une true";
    NAMES.split(' ').zip(FloatCondition::ALL).find(|(name, _)| name.as_bytes() == word).map(|(_, &condition)| condition)
}

/// The result of an instruction that makes one scalar or vector.
#[inline]
pub fn single(ty: Type, value: Value) -> Local {
    Local { ty: ty.into(), handle: value.0, state: State::Defined }
}

impl<'s> Body<'_, 's, '_> {
    /// Reads the rest of the instruction whose mnemonic was at `at`.
    #[inline]
    pub fn instruction(&mut self, mnemonic: Mnemonic, at: usize) -> Result<Option<Local>> {
        let result = match mnemonic {
            Mnemonic::Binary(opcode) => self.binary(opcode),
            Mnemonic::Cast(opcode) => self.cast(opcode),
            Mnemonic::Compare(opcode) => self.compare(opcode),
            Mnemonic::FNeg => self.negate(),
            Mnemonic::Freeze => self.freeze(),
            Mnemonic::Select => self.select(),
            Mnemonic::Phi => attributes::flags(&mut self.text).and_then(|_| self.phi()),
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
            Mnemonic::Resume => return self.terminate(Self::resume),
            Mnemonic::Ret => return self.terminate(Self::ret),
            Mnemonic::Unreachable => {
                self.builder.unreachable();
                return self.terminate(|_| Ok(()));
            }
            Mnemonic::ExceptionHandling => {
                self.text.blame(at, fault!(Unsupported, "exception handling is not supported"))
            }
            Mnemonic::CallBr => self.text.blame(at, fault!(Unsupported, "`asm goto` is not supported")),
        };
        result.map(Some)
    }

    #[inline]
    pub fn emit(&mut self, opcode: Opcode, ty: Type, operands: &[Value], detail: u32) -> Result<Local> {
        Ok(single(ty, self.builder.instruction(opcode, ty, operands, detail)))
    }

    /// Reads `type left, right`.
    #[inline]
    fn pair(&mut self) -> Result<(Type, [Value; 2])> {
        let (ty, left) = self.typed_operand()?;
        self.text.expect(b',')?;
        Ok((ty, [left, self.operand(ty)?]))
    }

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

    fn compare(&mut self, opcode: Opcode) -> Result<Local> {
        attributes::flags(&mut self.text)?;
        let text = &mut self.text;
        let condition =
            if opcode == Opcode::ICmp { int_condition(text)? as u32 } else { float_condition(text)? as u32 };
        let (ty, operands) = self.pair()?;
        self.emit(opcode, ty.with_lane(Type::I1), &operands, condition)
    }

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
        self.tables.values.iter_mut().for_each(|leaf| *leaf = self.builder.apply(Opcode::Freeze, &[*leaf]));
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
        ensure!(self.ty()? == ty, Invalid, "the choices of a `select` are of two types");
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
            ensure!(mask.len() == lanes as usize, Invalid, "a mask is not as long as its type");
            text.expect(b'>')?;
        } else if text.eat_word(b"splat") {
            text.expect(b'(')?;
            ensure!(text.eat_word(b"i32"), Invalid, "expected `i32`");
            mask.resize(lanes as usize, mask_lane(text)?);
            text.expect(b')')?;
        } else {
            mask.resize(lanes as usize, if text.eat_word(b"zeroinitializer") { 0 } else { mask_lane(text)? });
        }
        Ok(single(ty.with_lanes(lanes), self.builder.shuffle(first, second, mask)))
    }

    /// Reads the indices of an `extractvalue` or `insertvalue`.
    fn member_path(&mut self, ty: Ty) -> Result<Member> {
        let mut reached = Member { ty, offset: 0, first_leaf: 0 };
        ensure!(self.text.peek() == b',', Invalid, "expected an index");
        while self.text.eat_operand_comma() {
            let Member { ty, offset, first_leaf } = self.module.types.member(reached.ty, self.text.peek_digits(0).0)?;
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
        self.push_operand(ty)?;
        let member = self.member_path(ty)?;
        self.tables.values.truncate((member.first_leaf + self.module.types.leaf_count(member.ty)?) as usize);
        Ok(self.gather(member.ty, member.first_leaf as usize))
    }

    fn insert_value(&mut self) -> Result<Local> {
        let ty = self.ty()?;
        self.push_operand(ty)?;
        let count = self.tables.values.len();
        self.text.expect(b',')?;
        let inserted = self.ty()?;
        self.push_operand(inserted)?;
        let member = self.member_path(ty)?;
        ensure!(member.ty == inserted, Invalid, "a member is of another type than its aggregate says");
        self.tables.values.copy_within(count.., member.first_leaf as usize);
        self.tables.values.truncate(count);
        Ok(self.gather(ty, 0))
    }

    #[inline]
    fn terminate(&mut self, read: impl FnOnce(&mut Self) -> Result) -> Result<Option<Local>> {
        read(self)?;
        self.block = None;
        Ok(None)
    }

    fn branch(&mut self) -> Result {
        if self.text.peek() == b'l' {
            return self.label().map(|target| self.builder.jump(target));
        }
        let (_, condition) = self.typed_operand()?;
        self.text.expect(b',')?;
        let if_true = self.label()?;
        self.text.expect(b',')?;
        let if_false = self.label()?;
        match self.attachments()?.and_then(|node| self.module.branch_weights.get(&node)) {
            Some(&(taken, not_taken)) => {
                self.builder.weighted_branch(condition, (if_true, taken), (if_false, not_taken))
            }
            None => self.builder.branch(condition, if_true, if_false),
        }
        Ok(())
    }

    fn switch(&mut self) -> Result {
        let (_, value) = self.typed_operand()?;
        self.text.expect(b',')?;
        let default = self.label()?;
        self.text.expect(b'[')?;
        self.tables.edges.clear();
        while !self.text.eat(b']') {
            let (_, case) = self.typed_operand()?;
            self.text.expect(b',')?;
            let target = self.label()?;
            self.tables.edges.push((target, case));
        }
        self.builder.switch(value, &self.tables.edges, default);
        Ok(())
    }

    fn indirect_branch(&mut self) -> Result {
        let (_, address) = self.typed_operand()?;
        self.text.expect(b',')?;
        self.text.expect(b'[')?;
        self.tables.targets.clear();
        while !self.text.eat(b']') {
            if !self.tables.targets.is_empty() {
                self.text.expect(b',')?;
            }
            let target = self.label()?;
            self.tables.targets.push(target);
        }
        self.builder.indirect_jump(address, &self.tables.targets);
        Ok(())
    }

    /// rustc leaves these in dead blocks even with `panic=abort`. Without `invoke`, no exception is there to resume.
    fn resume(&mut self) -> Result {
        let ty = self.ty()?;
        self.push_operand(ty)?;
        self.builder.trap();
        self.builder.unreachable();
        Ok(())
    }

    fn ret(&mut self) -> Result {
        let ty = self.ty()?;
        if ty != Ty::VOID {
            self.push_operand(ty)?;
        }
        self.builder.ret(&self.tables.values);
        Ok(())
    }
}

fn mask_lane(text: &mut Cursor<'_>) -> Result<u16> {
    if text.eat_word(b"poison") || text.eat_word(b"undef") {
        return Ok(UNDEFINED_LANE);
    }
    Ok(text.number()?.min(u64::from(UNDEFINED_LANE - 1)) as u16)
}
