//! Calls the builder with no regard for its rules.

use dagling_targets::{
    Access, AtomicOp, Block, Opcode, Ordering, Param, Signature, TailCall, Type, Value,
};

use super::caller::Caller;
use crate::forms::{Form, any_type};

impl Caller<'_, '_> {
    fn wild_number(&mut self) -> u32 {
        let power = 1u32 << self.choices.u32(..32);
        self.choices.pick(&[0, 1, 3, power, power - 1, u32::MAX])
    }

    /// One from anywhere in this function, or from another.
    fn wild_value(&mut self) -> Value {
        match self.choices.u8(..8) {
            0..=5 if !self.history.is_empty() => self.choices.pick(&self.history),
            6 => Value::NONE,
            _ => Value(self.choices.u32(..64)),
        }
    }

    fn wild_block(&mut self) -> Block {
        if self.choices.u8(..8) == 7 {
            Block(self.wild_number())
        } else {
            self.choices.pick(&self.blocks)
        }
    }

    fn wild_type(&mut self) -> Type {
        let edges = [
            Type::int(4096),
            Type::I1.vector(1024),
            Type::PTR.vector(2),
            Type::pointer(1),
            Type::pointer(255),
        ];
        let others = [
            Type::VOID,
            Type::PTR,
            Type::EXTERNREF,
            Type::FUNCREF,
            self.some_type(),
            self.some_type(),
        ];
        self.choices.pick(
            &edges
                .into_iter()
                .flatten()
                .chain(others)
                .collect::<Vec<_>>(),
        )
    }

    fn wild_param(&mut self) -> Param {
        let param = Param::new(self.wild_type());
        let number = self.wild_number();
        let by_value = Param::by_value(number, self.wild_number()).unwrap_or(Param::STRUCT_RESULT);
        let marked = [
            param.sign_extended().zero_extended(),
            param.leading_array(number as u16),
        ];
        self.choices.pick(&[
            param,
            param,
            marked[0],
            marked[1],
            param.aligned_on_stack(number),
            by_value,
        ])
    }

    pub fn misuse(&mut self) {
        self.has_misused = true;
        let values: Vec<_> = (0..3).map(|_| self.wild_value()).collect();
        let [x, y, z] = [values[0], values[1], values[2]];
        let some = &values[..self.choices.u32(..4) as usize];
        let block = self.wild_block();
        let other = self.wild_block();
        let ty = self.wild_type();
        let number = self.wild_number();
        let opcode = self.choices.pick(Opcode::ALL);
        let ordering = self.choices.pick(Ordering::ALL);
        let access = Access::aligned(number);
        let edges = [(block, y), (other, z)];
        let b = &mut self.b;
        let mut result = Value::NONE;
        match self.choices.u8(..32) {
            0 => result = b.apply(opcode, some),
            1 => result = b.cast(opcode, x, ty),
            2 => result = b.fixed_point(opcode, x, y, number),
            3 => result = b.three_way(opcode, x, y, ty),
            4 => result = b.reduce(opcode, x),
            5 => result = b.result(x, number as usize),
            6 => result = b.param(number as usize),
            7 => result = b.phi(ty),
            8 => b.set_incoming(x, &edges[..some.len().min(2)]),
            9 => b.switch_to(block),
            10 => self.blocks.push(b.block()),
            11 => result = b.int(ty, number.into()),
            12 => result = b.constant(ty, &vec![u64::MAX; some.len()]),
            13 => result = b.undefined(ty),
            14 => result = b.stack_slot(number, self.choices.pick(&[1, number])),
            15 => result = b.element(x, y, number),
            16 => {
                result = b.shuffle(
                    x,
                    y,
                    &vec![number as u16; self.choices.pick(&[0, 1, 4, 1024, 1025])],
                )
            }
            17 => result = b.build_vector(ty, some),
            18 => result = b.splat(ty, x),
            19 => result = b.insert_lane(x, y, z),
            20 => result = b.select(x, y, z),
            21 => result = b.load(ty, x, access),
            22 => b.store(x, y, access),
            23 => {
                result = b.atomic_update(self.choices.pick(AtomicOp::ALL), x, y, access, ordering)
            }
            24 => result = b.atomic_load(ty, x, access, ordering),
            25 => result = b.dynamic_alloca(x, number),
            26 => result = b.block_address(block),
            27 => self.variables.push((b.variable(ty), ty)),
            28 if !self.variables.is_empty() => b.set(self.choices.pick(&self.variables).0, x),
            28 | 29 => {
                match self.choices.u8(..5) {
                    0 => b.jump(block),
                    1 => b.branch(x, block, other),
                    2 => b.switch(x, &edges, other),
                    3 => b.indirect_jump(x, &[block, other][..some.len().min(2)]),
                    _ => b.ret(some),
                }
                let next = b.block();
                b.switch_to(next);
            }
            _ => result = self.wild_call(some.len(), number),
        }
        self.keep(result);
    }

    /// A right operation, but for one of two operands that must be alike.
    pub fn mismatch(&mut self) {
        let ty = self.some_type();
        let other = any_type(&mut self.choices);
        let Form {
            opcode,
            ty,
            mut operands,
            detail,
            ..
        } = Form::taking(&mut self.choices, ty);
        let [.., before, last] = &mut operands[..] else {
            return;
        };
        if before == last && *last != other && opcode != Opcode::InsertLane {
            *last = other;
            let operands: Vec<_> = operands.into_iter().map(|ty| self.value(ty)).collect();
            self.b.instruction(opcode, ty, &operands, detail);
            self.has_misused = true;
            self.must_fail = true;
        }
    }

    fn wild_call(&mut self, count: usize, fixed_params: u32) -> Value {
        let params: Vec<_> = (0..count).map(|_| self.wild_param()).collect();
        let results: Vec<_> = (0..self.choices.u8(..3))
            .map(|_| self.wild_param())
            .collect();
        let plain = Signature::new(&params, &results);
        let signature = self
            .choices
            .pick(&[plain, plain.variadic(fixed_params as usize)]);
        let callee = self.value(Type::PTR);
        let arguments = self.values_for(&params);
        let tail = self
            .choices
            .pick(&[TailCall::Never, TailCall::Allowed, TailCall::Required]);
        self.b.tail_call(callee, &signature, &arguments, tail)
    }
}
