//! Random programs, for the rules that look through several operations and for known bits.

use dagling_core::{Opcode::*, Type};

use crate::program::{Id, Program, access_at};
use crate::values::{Bits, Random, types};

const MEMORY_BYTES: u64 = 160;

struct Generator {
    program: Program,
    random: Random,
    values: Vec<Id>,
    types: Vec<Type>,
}

impl Generator {
    fn uniform(&mut self, ty: Type, scalar: Bits) -> Id {
        self.program
            .constant(Bits::from_lanes(ty, |_| scalar.clone()))
    }

    /// Mostly a recent value or a simple constant, which is what rules match.
    fn operand(&mut self, ty: Type) -> Id {
        let recent: Vec<Id> = self
            .values
            .iter()
            .rev()
            .copied()
            .filter(|&id| self.program.ty(id) == ty)
            .take(2)
            .collect();
        let scalar = match self.random.below(8) {
            0 => self.random.sample(ty.lane()),
            1 => Bits::new(
                ty.lane(),
                self.random.pick(&[0, 0, 1, 1, 255, 0xFFFF, u64::MAX]),
            ),
            _ if recent.is_empty() => return self.program.input(ty),
            _ => return self.random.pick(&recent),
        };
        self.uniform(ty, scalar)
    }

    fn move_lanes(&mut self, a: Id) {
        let ty = self.program.ty(a);
        let b = self.operand(ty);
        let [from, to] =
            [(); 2].map(|()| Bits::new(Type::I32, self.random.below(ty.lanes()).into()));
        let value = if self.random.below(2) == 0 {
            self.program.shuffle(
                [a, b],
                (0..ty.lanes())
                    .map(|_| self.random.below(2 * ty.lanes()) as u16)
                    .collect(),
            )
        } else {
            let from = self.program.constant(from);
            let to = self.program.constant(to);
            let scalar = self.program.apply(ExtractLane, ty.lane(), &[a, from], 0);
            match self.random.below(3) {
                0 => self.program.apply(Splat, ty, &[scalar], 0),
                _ => self.program.apply(InsertLane, ty, &[b, scalar, to], 0),
            }
        };
        self.values.push(value);
    }

    fn step(&mut self) {
        let a = self.values
            [self.values.len() - 1 - self.random.below(self.values.len().min(2) as u32) as usize];
        let ty = self.program.ty(a);
        let other = self.random.pick(&self.types);
        let offset = self.random.pick(&[0, 0, 1, 4]);
        let (opcode, result, operands, detail) = match self.random.below(12) {
            0..=2 => (
                self.random.pick(&[Add, Sub, Mul, And, And, Or, Xor, Xor]),
                ty,
                vec![a, self.operand(ty)],
                0,
            ),
            3 => (
                self.random
                    .pick(&[Sub, UMin, UMax, SMin, SMax, USubSat, UAddOverflow]),
                ty,
                vec![self.operand(ty), a],
                0,
            ),
            4 | 5 => {
                let amount =
                    self.random.pick(&[1, 8, 16, 24, 31, 32, 56, 63]) % u64::from(ty.lane_bits());
                let amount = self.uniform(ty, Bits::new(ty.lane(), amount));
                (
                    self.random.pick(&[Shl, LShr, AShr, RotL]),
                    ty,
                    vec![a, amount],
                    0,
                )
            }
            6 => (
                ICmp,
                ty.with_lane(Type::I1),
                vec![a, self.operand(ty)],
                self.random.below(10),
            ),
            7 => (
                Select,
                ty,
                vec![
                    self.operand(ty.with_lane(Type::I1)),
                    self.operand(ty),
                    self.operand(ty),
                ],
                0,
            ),
            8 if self.random.below(2) == 0 => (
                Load,
                other,
                vec![self.program.address(offset)],
                access_at(offset),
            ),
            8 => (
                Store,
                Type::VOID,
                vec![self.program.address(offset), a],
                access_at(offset),
            ),
            9 if ty.lane_bits() <= 64 => {
                let divisor = Bits::new(
                    ty.lane(),
                    self.random.pick(&[1, 3, 7, 8, 10, 14, u64::MAX - 2]),
                );
                (
                    self.random.pick(&[UDiv, SDiv, URem, SRem]),
                    ty,
                    vec![a, self.uniform(ty, divisor)],
                    0,
                )
            }
            10 if ty.is_vector() => return self.move_lanes(a),
            _ if other.lane_bits() < ty.lane_bits() => (Trunc, other, vec![a], 0),
            _ if other != ty => (self.random.pick(&[ZExt, SExt]), other, vec![a], 0),
            _ => (
                self.random.pick(&[CtPop, Ctlz, Abs, Freeze]),
                ty,
                vec![a],
                0,
            ),
        };
        let value = self.program.apply(opcode, result, &operands, detail);
        if result != Type::VOID {
            self.values.push(value);
        }
    }
}

fn check_programs(names: &str, count: u64, rows: usize) {
    for seed in 0..count {
        let mut generator = Generator {
            program: Program::default(),
            random: Random::seeded(seed),
            values: vec![],
            types: types(names),
        };
        generator.program.memory = 0..MEMORY_BYTES;
        let first = generator.random.pick(&generator.types);
        generator.values.push(generator.program.input(first));
        (0..2 + seed % 9).for_each(|_| generator.step());
        let Generator {
            program,
            mut random,
            values,
            ..
        } = generator;
        let program = program
            .returning(values[values.len() - 1])
            .returning(random.pick(&values));
        program.check(&program.sample(&mut random, rows));
    }
}

#[test]
fn scalar_programs() {
    check_programs("i1 i8 i16 i32 i32 i64", 6000, 6);
}

#[test]
fn odd_and_wide_programs() {
    check_programs("i1 i5 i32 i40 i64 i128 i130", 1500, 4);
}

#[test]
fn vector_programs() {
    check_programs("v4i1 v4i8 v4i16 v4i32 v4i64", 600, 2);
    check_programs("v11i1 v11i8 v11i13 v11i32", 300, 2);
}
