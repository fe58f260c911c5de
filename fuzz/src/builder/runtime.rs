//! Calls the builder as a language's runtime does: traps, stack limits, blinding and raw instructions.

use dagling_targets::{
    Access, Base, GlobalValue, Opcode, RawInstruction, Register, Signature, StackLimit, TrapCode,
    Type, Value,
};

use super::caller::{Caller, symbol};

impl Caller<'_, '_> {
    /// Gives a few functions a blinding key, a stack limit or a trap exit.
    pub fn harden(&mut self) {
        let wanted = self.choices.u8(..32);
        if wanted < 25 {
            return;
        }
        let [lowest, exit] = [(); 2].map(|()| self.global_value());
        let limit = StackLimit::new(lowest, self.trap_code());
        let attributes = self.b.attributes();
        attributes.blinding_key = (wanted & 1 != 0).then_some([wanted; 16]);
        attributes.stack_limit = (wanted & 2 != 0).then_some(limit);
        attributes.trap_exit = (wanted & 4 != 0).then_some(exit);
    }

    fn global_value(&mut self) -> GlobalValue {
        let base = match self.choices.u8(..8) {
            // The first parameter need not be a pointer, and the register need not be reserved.
            0 => Base::Param(0),
            1 => Base::Pinned(self.register()),
            _ => Base::Symbol(symbol(0)),
        };
        self.has_misused |= !matches!(base, Base::Symbol(_));
        let offset = self.choices.pick(&[0, 8, -8, 4096, i16::MAX - 7, i16::MIN]);
        self.choices.pick(&[
            GlobalValue::new(base, offset),
            GlobalValue::loaded(base, offset),
        ])
    }

    fn trap_code(&mut self) -> TrapCode {
        TrapCode::new(self.choices.pick(&[1, 2, 3, u32::MAX])).unwrap()
    }

    fn register(&mut self) -> Register {
        let number = self
            .choices
            .pick(&[0, 1, 2, 3, 6, 8, 9, 10, 11, 12, 14, 20, 31, 32]);
        self.choices.pick(&[
            Register::general(number),
            Register::general(number),
            Register::vector(number),
        ])
    }

    pub fn for_a_runtime(&mut self, ty: Type, address: Value, access: Access) -> Value {
        let code = self.trap_code();
        let value = self.value(ty);
        match self.choices.u8(..8) {
            0 | 1 => {
                let condition = self.value(Type::I1);
                self.b.trap_if(condition, code);
                value
            }
            2 => {
                self.b.trapping_store(address, value, access, code);
                self.b.trapping_load(ty, address, access, code)
            }
            3 if ty.is_scalar_int() => {
                let opcode =
                    self.choices
                        .pick(&[Opcode::UDiv, Opcode::SDiv, Opcode::URem, Opcode::SRem]);
                let divisor = self.value(ty);
                self.b.trapping_division(opcode, value, divisor, code)
            }
            4 => {
                let callee = self.value(Type::PTR);
                self.b
                    .call_catching(address, callee, &Signature::new(&[], &[]), &[])
                    .code
            }
            5 => self.raw(ty, value),
            _ => self.b.opaque(value),
        }
    }

    /// The registers need not suit the target.
    fn raw(&mut self, ty: Type, value: Value) -> Value {
        self.has_misused = true;
        let [input, output, clobber] = [(); 3].map(|()| self.register());
        if self.choices.u8(..4) == 0 {
            let pointer = self.b.read_pinned(input);
            self.b.write_pinned(input, pointer);
            return pointer;
        }
        let (inputs, outputs, clobbers) = ([input], [(output, ty)], [clobber]);
        let bytes = &[0; 60][..4 * usize::from(self.choices.u8(..16))];
        let plain = RawInstruction::new(bytes)
            .with_inputs(&inputs)
            .with_outputs(&outputs)
            .with_clobbers(&clobbers);
        let instruction = self
            .choices
            .pick(&[plain, plain.calling(), plain.without_memory()]);
        self.b.raw(&instruction, &[value])
    }
}
