//! Calls the builder by its rules: memory, the stack, calls and the target's intrinsics.

use dagling_targets::{Access, AtomicOp, Opcode, Ordering, TailCall, Type, Value};

use super::caller::{Caller, OwnedSignature, symbol};

impl Caller<'_, '_> {
    pub fn effect(&mut self) {
        let ty = self.some_type();
        let address = self.address();
        let access = Access::aligned(1 << self.choices.pick(&[0, 1, 2, 3, 4, 5, 6, 7, 12, 29]));
        let access = if self.choices.u8(..4) == 3 {
            access.volatile()
        } else {
            access
        };
        let result = match self.choices.u8(..20) {
            18 | 19 => self.for_a_runtime(ty, address, access),
            16 | 17 => self.poison(ty),
            0 | 1 => self.b.load(ty, address, access),
            2 | 3 => {
                let value = self.value(ty);
                return self.b.store(address, value, access);
            }
            4 | 5 => self.atomic(address, access),
            6 => return self.block_operation(address, access),
            7 | 8 => self.masked(ty.with_lanes(ty.lanes()), address, access),
            9 | 10 => {
                let signature = OwnedSignature::chosen(&mut self.choices);
                return self
                    .call(signature, TailCall::Never)
                    .into_iter()
                    .for_each(|result| self.keep(result));
            }
            11 => self.b.cast(
                Opcode::PtrToInt,
                address,
                Some(ty.lane())
                    .filter(|ty| ty.is_int())
                    .unwrap_or(Type::I64),
            ),
            12 | 13 => self.system(ty, address),
            _ => self.intrinsic(),
        };
        self.keep(result);
    }

    /// Shifts too far, or takes a lane that is not there, and keeps the result alive.
    fn poison(&mut self, ty: Type) -> Value {
        let value = self.value(ty);
        let beyond = self.choices.pick(&[0, 0, 1, 200, 1 << 31]);
        let poison = if ty.is_vector() && self.choices.bool() {
            let index = self.b.int(
                self.choices.pick(&[Type::I32, Type::I64]),
                i64::from(ty.lanes()) + beyond,
            );
            let lane = self.b.extract_lane(value, index);
            if self.choices.bool() {
                lane
            } else {
                self.b.insert_lane(value, lane, index)
            }
        } else if ty.is_int() {
            let amount = self.b.int(ty.lane(), i64::from(ty.lane_bits()) + beyond);
            let amount = if ty.is_vector() {
                self.b.splat(ty, amount)
            } else {
                amount
            };
            self.b.apply(
                self.choices
                    .pick(&[Opcode::Shl, Opcode::LShr, Opcode::AShr]),
                &[value, amount],
            )
        } else {
            self.b.undefined(ty)
        };
        let result = if self.choices.bool() {
            self.b.apply(Opcode::Freeze, &[poison])
        } else {
            poison
        };
        let address = self.b.symbol(symbol(1), 0);
        self.b.store(address, result, Access::UNALIGNED.volatile());
        result
    }

    fn index(&mut self) -> Value {
        let ty = Some(self.some_type().lane())
            .filter(|ty| ty.is_int())
            .unwrap_or(Type::I32);
        self.value(ty)
    }

    fn address(&mut self) -> Value {
        let base = match self.choices.u8(..16) {
            10..=12 => self.b.stack_slot(
                self.choices.pick(&[16, 0, 1, 300, 5000, 1 << 24]),
                1 << self.choices.u32(..13),
            ),
            13 => {
                let bytes = self.index();
                self.b.dynamic_alloca(bytes, 1 << self.choices.u32(..13))
            }
            14 => self
                .b
                .thread_local(self.choices.pick(&[symbol(3), symbol(3).near()])),
            15 => {
                let number = self.index();
                self.b.cast(Opcode::IntToPtr, number, Type::PTR)
            }
            _ => self.value(Type::PTR),
        };
        let distance =
            (1i64 << self.choices.u32(..40)) + i64::from(self.choices.pick(&[0, -1, -8, 4]));
        let address = match self.choices.u8(..6) {
            2 => self
                .b
                .offset(base, self.choices.pick(&[distance, -distance])),
            3 => self.b.field(base, distance as u32),
            4 | 5 => {
                let index = self.index();
                self.b
                    .element(base, index, distance as u32 & i32::MAX as u32)
            }
            _ => base,
        };
        self.keep(address);
        address
    }

    fn atomic(&mut self, address: Value, access: Access) -> Value {
        use AtomicOp::{Exchange, FAdd, FMax, FMaximum, FMin, FMinimum, FSub};
        let int = self
            .choices
            .pick(&[Type::I32, Type::I64, Type::I8, Type::I16, Type::I128]);
        let float = self
            .choices
            .pick(&[Type::F32, Type::F64, Type::F16, Type::F128]);
        let operation = self.choices.pick(AtomicOp::ALL);
        let ordering = self.choices.pick(Ordering::ALL);
        let plain = self.choices.pick(&[int, float, Type::PTR]);
        match self.choices.u8(..6) {
            0 => self.b.atomic_load(
                plain,
                address,
                access,
                self.choices.pick(&[Ordering::Relaxed, Ordering::Acquire]),
            ),
            1 => {
                let value = self.value(plain);
                self.b.atomic_store(
                    address,
                    value,
                    access,
                    self.choices.pick(&[Ordering::Release, Ordering::SeqCst]),
                );
                value
            }
            2 => {
                self.b.fence(self.choices.pick(&Ordering::ALL[1..]));
                address
            }
            3 => {
                let ty = self.choices.pick(&[int, Type::PTR]);
                let [expected, new] = [(); 2].map(|()| self.value(ty));
                let old = self
                    .b
                    .compare_exchange(address, expected, new, access, ordering);
                self.keep(old);
                self.b.result(old, 1)
            }
            _ => {
                let value = self.value(match operation {
                    Exchange => plain,
                    FAdd | FSub | FMax | FMin | FMaximum | FMinimum => float,
                    _ => int,
                });
                self.b
                    .atomic_update(operation, address, value, access, ordering)
            }
        }
    }

    fn block_operation(&mut self, to: Value, access: Access) {
        let from = self.address();
        let byte = self.value(Type::I8);
        let bytes = if self.choices.bool() {
            self.index()
        } else {
            self.b.int(Type::I64, self.choices.u8(..).into())
        };
        let maybe_inline = self.choices.pick(&[access, access.inline()]);
        match self.choices.u8(..3) {
            0 => self.b.memcpy(to, from, bytes, maybe_inline),
            1 => self.b.memmove(to, from, bytes, access),
            _ => self.b.memset(to, byte, bytes, maybe_inline),
        }
    }

    fn masked(&mut self, ty: Type, address: Value, access: Access) -> Value {
        let [value, mask, addresses] =
            [ty, Type::I1, Type::PTR].map(|lane| self.value(ty.with_lane(lane)));
        match self.choices.u8(..4) {
            0 => self
                .b
                .instruction(Opcode::MaskedLoad, ty, &[address, mask, value], access.0),
            1 => self
                .b
                .instruction(Opcode::Gather, ty, &[addresses, mask, value], access.0),
            2 => self.b.instruction(
                Opcode::MaskedStore,
                Type::VOID,
                &[address, value, mask],
                access.0,
            ),
            _ => self.b.instruction(
                Opcode::Scatter,
                Type::VOID,
                &[addresses, value, mask],
                access.0,
            ),
        }
    }

    fn system(&mut self, ty: Type, address: Value) -> Value {
        use Opcode::*;
        let small = self.choices.u32(..4);
        let (opcode, ty, operands, detail): (_, _, &[_], _) = match self.choices.u8(..11) {
            0 => (Trap, Type::VOID, &[], 0),
            1 => (DebugTrap, Type::VOID, &[], 0),
            2 => (FrameAddress, Type::PTR, &[], small),
            3 => (ReturnAddress, Type::PTR, &[], small),
            4 => (CycleCounter, Type::I64, &[], 0),
            5 => (StackSave, Type::PTR, &[], 0),
            6 => (StackRestore, Type::VOID, &[address], 0),
            7 => (Prefetch, Type::VOID, &[address], small),
            8 => (VaCopy, Type::VOID, &[address, address], 0),
            9 if self.signatures[0].fixed_params.is_some() => (VaStart, Type::VOID, &[address], 0),
            _ => (VaArg, ty, &[address], 0),
        };
        self.b.instruction(opcode, ty, operands, detail)
    }

    fn intrinsic(&mut self) -> Value {
        let all = self.target.rules().intrinsics;
        if all.is_empty() {
            return Value::NONE;
        }
        let intrinsic = &all[self.choices.u32(..all.len() as u32) as usize];
        let arguments: Vec<_> = intrinsic.params.iter().map(|&ty| self.value(ty)).collect();
        // Some want a constant in a range, or the symbol of a table, and the declaration does not
        // say so.
        self.has_misused = true;
        self.b.intrinsic(intrinsic, &arguments)
    }
}
