//! The bytes of instructions.

use super::rules::asm;
use dagling_core::error::{Fault, Result};
use dagling_core::ir::Block;
use dagling_core::mir::{Anchor, MachineInst, RegClass, VReg};
use dagling_core::support::UNWINDS;
use dagling_core::{Event, Opcode, Referent, RelocationModel, Runtime, Symbol, fault};

use super::body::{Body, Latest, Scratch, add_type};
use super::bytes::Bytes;
use super::encoding::*;
use super::features::{BULK_MEMORY_OPT, REFERENCE_TYPES};
use super::references::Use;
use super::registers::{self, value_type};

const WRONG_IMMEDIATES: Fault = fault!(
    Internal,
    "an instruction has other immediates than it takes"
);

#[derive(Clone, Copy)]
enum Callee {
    Direct(Referent),
    /// An index into the table of functions, or a reference.
    Indirect(RegClass),
}

/// The constant of `class` whose bits start with `bytes`. That of a reference is null.
pub fn write_constant(out: &mut Bytes<'_>, class: RegClass, bytes: [u8; 16]) -> Result {
    let number = i128::from_le_bytes(bytes) as i64;
    let mut with_bytes = |encoding: Encoding, length: usize| {
        out.opcode(encoding);
        out.bytes(&bytes[..length]);
    };
    match class {
        registers::I32 => out.constant(number as i32),
        registers::I64 => {
            out.opcode(asm::I64_CONST);
            out.signed(number);
        }
        registers::F32 => with_bytes(asm::F32_CONST, 4),
        registers::F64 => with_bytes(asm::F64_CONST, 8),
        registers::V128 => with_bytes(V128_CONST, 16),
        registers::FUNCREF | registers::EXTERNREF => out.bytes(&[REF_NULL, value_type(class)]),
        _ => {
            return Err(fault!(
                Internal,
                "a constant is of a class that WebAssembly lacks"
            ));
        }
    }
    Ok(())
}

fn symbol(raw: u32) -> Referent {
    Referent::of(Symbol::from_raw(raw))
}

impl Body<'_, '_, '_> {
    /// Any but a call. Its operands are on the stack, and `class` is that of its result.
    #[inline]
    pub fn instruction(&mut self, inst: &MachineInst<'_>, class: RegClass) -> Result {
        let start = self.out.length;
        self.encode(inst, class)?;
        self.tell(inst, start);
        Ok(())
    }

    /// A call, whose arguments and any indirect callee are on the stack.
    pub fn call(
        &mut self,
        inst: &MachineInst<'_>,
        arguments: impl Iterator<Item = RegClass> + Clone,
        class_of: impl Fn(VReg) -> RegClass + Copy,
    ) -> Result {
        let start = self.out.length;
        let encoding = Encoding::of(inst.header);
        let mut own_results: &[RegClass] = &[];
        if encoding.form == Form::Sequence(Sequence::TailCall) {
            self.epilogue()?;
            own_results = self.plan.results;
        }
        let results = inst
            .operands()
            .take_while(|operand| !operand.is_use())
            .map(|result| class_of(result.vreg()))
            .chain(own_results.iter().copied());
        let callee = match inst.operands().find(|operand| operand.is_use()) {
            Some(operand) => Callee::Indirect(class_of(operand.vreg())),
            None => Callee::Direct(inst.direct_callee()?),
        };
        let is_written = match callee {
            Callee::Direct(Referent::Runtime(routine)) => match routine.operation().0 {
                Opcode::MemCopy | Opcode::MemMove | Opcode::MemSet => {
                    self.block_operation(routine).map(|()| true)?
                }
                _ => UNWINDS && self.unwinding_operation(routine)?,
            },
            _ => false,
        };
        if !is_written {
            let ty = add_type(&mut self.types, arguments, results)?;
            self.call_with_type(encoding.opcode as u8, callee, ty)?;
        }
        self.tell(inst, start);
        Ok(())
    }

    #[inline]
    fn tell(&self, inst: &MachineInst<'_>, start: usize) {
        self.plan
            .options
            .tell(Event::Encoded(inst, self.out.since(start)));
    }

    fn encode(&mut self, inst: &MachineInst<'_>, class: RegClass) -> Result {
        let encoding = Encoding::of(inst.header);
        if !matches!(encoding.form, Form::Sequence(_)) {
            self.out.opcode(encoding);
        }
        match (encoding.form, inst.immediates) {
            (Form::Plain, bytes) => bytes.iter().for_each(|&byte| self.out.byte(byte as u8)),
            (Form::Test(opposite), _) => self.note(Latest::Test(opposite)),
            (Form::Access(natural), _) => {
                return self.access(inst, encoding.alignment(inst.header, natural));
            }
            (Form::Signed, &[number]) => {
                self.out.signed((number as i32).into());
                self.note(if number == 0 {
                    Latest::Other
                } else {
                    Latest::NonzeroConstant
                });
            }
            (Form::Signed, &[low, high]) => self
                .out
                .signed((u64::from(high) << 32 | u64::from(low)) as i64),
            (Form::Words, words) => words
                .iter()
                .for_each(|word| self.out.bytes(&word.to_le_bytes())),
            (Form::TopBytes(bytes), &[top]) => self
                .out
                .bytes(&(u64::from(top) << 48).to_le_bytes()[8 - usize::from(bytes)..]),
            (Form::Global, &[global]) => return self.reference(Use::Global, symbol(global), 0),
            (Form::Tables, tables) => {
                return tables
                    .iter()
                    .try_for_each(|&table| self.reference(Use::Table, symbol(table), 0));
            }
            (Form::Sequence(sequence), _) => {
                return self.sequence(sequence, encoding.opcode as u8, inst, class);
            }
            _ => return Err(WRONG_IMMEDIATES),
        }
        Ok(())
    }

    /// The offset from the base of an address that has no symbol.
    fn offset_of(&self, inst: &MachineInst<'_>) -> u32 {
        let address = inst.address();
        let Anchor::Slot(slot) = address.anchor else {
            return address.offset as u32;
        };
        // A frame that lacks the slot is laid out again, and this body is thrown away.
        let start = self.frame.slot_offsets.get(slot.index());
        start.map_or(0, |start| start.wrapping_add_signed(address.offset))
    }

    fn access(&mut self, inst: &MachineInst<'_>, alignment: u8) -> Result {
        self.out.byte(alignment);
        match inst.address().anchor {
            Anchor::Symbol(symbol) => {
                self.reference(Use::Offset, Referent::of(symbol), inst.address().offset)?
            }
            _ => self.out.unsigned(self.offset_of(inst)),
        }
        if let &[lane, _, _] = inst.immediates {
            self.out.byte(lane as u8);
        }
        Ok(())
    }

    fn sequence(
        &mut self,
        sequence: Sequence,
        opcode: u8,
        inst: &MachineInst<'_>,
        class: RegClass,
    ) -> Result {
        let [first, second] =
            [0, 1].map(|index| inst.immediates.get(index).copied().ok_or(WRONG_IMMEDIATES));
        match sequence {
            Sequence::Nothing => {}
            Sequence::Call | Sequence::TailCall => {
                return Err(fault!(Internal, "a call has no list of arguments"));
            }
            Sequence::Return => {
                self.epilogue()?;
                self.out.byte(opcode);
                self.note(Latest::Return);
            }
            Sequence::CopyBytes => self.block_operation(Runtime::untyped(Opcode::MemCopy))?,
            Sequence::Undefined | Sequence::Null => write_constant(&mut self.out, class, [0; 16])?,
            Sequence::TypedSelect => self.out.bytes(&[opcode, 1, value_type(class)]),
            Sequence::SlotAddress => {
                self.frame_base()?;
                self.apply_constant(I32_ADD, self.offset_of(inst) as i32);
            }
            Sequence::SymbolAddress => {
                self.symbol_address(Symbol::from_raw(first?), second? as i32)?
            }
            Sequence::ThreadAddress => {
                self.own_reference(GLOBAL_GET, Use::ThreadBase)?;
                self.add_reference(Use::ThreadAddress, symbol(first?), 0)?;
            }
            Sequence::ThreadBase => self.own_reference(opcode, Use::ThreadBase)?,
            Sequence::BlockAddress => self.out.constant(self.address_of(Block(first?)) as i32),
            Sequence::FrameAddress => self.frame_base()?,
            Sequence::StackPointer => self.own_reference(opcode, Use::StackPointer)?,
            Sequence::FurtherArguments => self
                .out
                .indexed(LOCAL_GET, self.locals.param_count.saturating_sub(1)),
        }
        Ok(())
    }

    fn add_reference(&mut self, kind: Use, referent: Referent, addend: i32) -> Result {
        self.out.byte(I32_CONST);
        self.reference(kind, referent, addend)?;
        self.out.byte(I32_ADD);
        Ok(())
    }

    fn symbol_address(&mut self, symbol: Symbol, offset: i32) -> Result {
        let referent = Referent::of(symbol);
        if self.plan.options.relocation_model == RelocationModel::Static {
            self.out.byte(I32_CONST);
            // A linker drops the addend of a weak symbol that is absent, so an instruction adds
            // that offset.
            let (addend, rest) = if symbol.is_weak() {
                (0, offset)
            } else {
                (offset, 0)
            };
            self.reference(Use::Address, referent, addend)?;
            self.apply_constant(I32_ADD, rest);
            return Ok(());
        }
        self.out.byte(GLOBAL_GET);
        if symbol.is_near() && !symbol.is_weak() {
            self.reference(Use::Base, referent, 0)?;
            return self.add_reference(Use::RelativeAddress, referent, offset);
        }
        self.reference(Use::Cell, referent, 0)?;
        self.apply_constant(I32_ADD, offset);
        Ok(())
    }

    /// `ty` is the offset of the call's type among the constants.
    fn call_with_type(&mut self, opcode: u8, callee: Callee, ty: i32) -> Result {
        let is_reference = match callee {
            Callee::Direct(referent) => {
                self.out.byte(opcode);
                return self.reference(Use::Call, referent, ty);
            }
            Callee::Indirect(class) => class == registers::FUNCREF,
        };
        if is_reference {
            self.use_scratch(LOCAL_SET, Scratch::Funcref)?;
            self.out.constant(0);
            self.use_scratch(LOCAL_GET, Scratch::Funcref)?;
            self.own_reference(TABLE_SET, Use::CallTable)?;
            self.out.constant(0);
        }
        self.out.byte(opcode);
        self.reference(Use::Type, Referent::Constants, ty)?;
        if is_reference {
            // Clearing the entry lets the host collect the function.
            self.reference(Use::CallTable, Referent::Constants, 0)?;
            self.out
                .bytes(&[I32_CONST, 0, REF_NULL, value_type(registers::FUNCREF)]);
            self.own_reference(TABLE_SET, Use::CallTable)
        } else if self.plan.target.has(REFERENCE_TYPES) {
            self.reference(Use::FunctionTable, Referent::Constants, 0)
        } else {
            self.out.byte(0);
            Ok(())
        }
    }

    pub fn call_routine(
        &mut self,
        routine: Runtime,
        params: &[RegClass],
        results: &[RegClass],
    ) -> Result {
        let ty = add_type(
            &mut self.types,
            params.iter().copied(),
            results.iter().copied(),
        )?;
        self.out.byte(DIRECT_CALL);
        self.reference(Use::Call, Referent::Runtime(routine), ty)
    }

    /// `memory.fill` or `memory.copy`, with the index of the only memory for each address.
    fn bulk_memory(&mut self, is_fill: bool) {
        let (encoding, memories): (_, &[u8]) = if is_fill {
            (asm::MEMORY_FILL, &[0])
        } else {
            (asm::MEMORY_COPY, &[0, 0])
        };
        self.out.opcode(encoding);
        self.out.bytes(memories);
    }

    /// A copy or a fill, whose three operands are on the stack.
    fn block_operation(&mut self, routine: Runtime) -> Result {
        if !self.plan.target.has(BULK_MEMORY_OPT) {
            // The C library returns the destination, and a call must have its callee's type.
            self.call_routine(routine, &[registers::I32; 3], &[registers::I32])?;
            self.out.byte(DROP);
            return Ok(());
        }
        let is_fill = routine.operation().0 == Opcode::MemSet;
        if self.latest() == Latest::NonzeroConstant {
            self.bulk_memory(is_fill);
            return Ok(());
        }
        // With no bytes to move the addresses may be anything, but the instruction checks them all
        // the same.
        let operands = [Scratch::First, Scratch::Second, Scratch::Third];
        operands
            .into_iter()
            .rev()
            .try_for_each(|operand| self.use_scratch(LOCAL_SET, operand))?;
        self.use_scratch(LOCAL_GET, Scratch::Third)?;
        self.open_inner(IF);
        operands
            .into_iter()
            .try_for_each(|operand| self.use_scratch(LOCAL_GET, operand))?;
        self.bulk_memory(is_fill);
        self.close_inner();
        Ok(())
    }
}
