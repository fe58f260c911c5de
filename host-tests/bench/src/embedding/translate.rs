//! A JIT's front end, in Rust. `programs/embedding.c` is the same in C.

use dagling_targets::{
    Access, Arena, Block, Builder, IntCondition, Param, Signature, Symbol, Type, Value, Variable,
};

use crate::bytecode::{Kind, Op, Program, REGISTERS, Storage};

/// It takes the frame, the objects, and the first value of every variable.
const SIGNATURE: Signature<'_> =
    Signature::new(&[Param::PTR, Param::PTR, Param::I64], &[Param::I64]);
const HELPER_SIGNATURE: Signature<'_> = Signature::new(&[Param::I64; 2], &[Param::I64]);
const HELPER: Symbol = Symbol::new(1).unwrap();
const WORD: Access = Access::aligned(8);

struct Registers {
    storage: Storage,
    frame: Value,
    variables: [Variable; REGISTERS as usize],
}

impl Registers {
    fn new(b: &mut Builder<'_>, storage: Storage) -> Self {
        let mut variables = [Variable::NONE; REGISTERS as usize];
        if storage == Storage::Variables {
            let first = b.param(2);
            for variable in &mut variables {
                *variable = b.variable(Type::I64);
                b.set(*variable, first);
            }
        }
        Self {
            storage,
            frame: b.param(0),
            variables,
        }
    }

    fn read(&self, b: &mut Builder<'_>, register: u32) -> Value {
        if self.storage == Storage::Variables {
            return b.get(self.variables[register as usize]);
        }
        let address = b.field(self.frame, 8 * register);
        b.load(Type::I64, address, WORD)
    }

    fn write(&self, b: &mut Builder<'_>, register: u32, value: Value) {
        if self.storage == Storage::Variables {
            return b.set(self.variables[register as usize], value);
        }
        let address = b.field(self.frame, 8 * register);
        b.store(address, value, WORD);
    }
}

/// Makes every builder call but `finish`. `labels` is only room to work in.
pub fn translate<'a>(
    arena: &'a mut Arena<'_>,
    program: &Program,
    storage: Storage,
    labels: &mut Vec<Block>,
) -> Builder<'a> {
    let mut builder = Builder::new(arena, &SIGNATURE);
    let b = &mut builder;
    let registers = Registers::new(b, storage);
    let objects = b.param(1);
    let mut object = objects;
    let mut has_jumped = false;
    labels.clear();
    labels.extend((0..program.labels).map(|_| b.block()));

    for op in &program.ops {
        let Op { kind, a, c, .. } = *op;
        match kind {
            Kind::Add | Kind::Subtract | Kind::Multiply | Kind::Call => {
                let left = registers.read(b, op.b);
                let right = registers.read(b, c);
                let result = match kind {
                    Kind::Add => b.add(left, right),
                    Kind::Subtract => b.sub(left, right),
                    Kind::Multiply => b.mul(left, right),
                    _ => {
                        let helper = b.symbol(HELPER, 0);
                        b.call(helper, &HELPER_SIGNATURE, &[left, right])
                    }
                };
                registers.write(b, a, result);
            }
            Kind::AddNumber => {
                let left = registers.read(b, op.b);
                let number = b.int(Type::I64, c.into());
                let sum = b.add(left, number);
                registers.write(b, a, sum);
            }
            Kind::Extract => {
                let whole = registers.read(b, op.b);
                let count = b.int(Type::I64, c.into());
                let shifted = b.lshr(whole, count);
                let mask = b.int(Type::I64, 255);
                let byte = b.and(shifted, mask);
                registers.write(b, a, byte);
            }
            Kind::Load => {
                let index = registers.read(b, op.b);
                let address = b.element(object, index, 8);
                let value = b.load(Type::I64, address, WORD);
                registers.write(b, a, value);
            }
            Kind::Store => {
                let index = registers.read(b, op.b);
                let address = b.element(object, index, 8);
                let value = registers.read(b, a);
                b.store(address, value, WORD);
            }
            Kind::Open => {
                let address = b.field(objects, 8 * c);
                object = b.load(Type::PTR, address, WORD);
            }
            Kind::Branch => {
                let left = registers.read(b, a);
                let right = registers.read(b, op.b);
                let is_less = b.icmp(IntCondition::Slt, left, right);
                let next = b.block();
                b.branch(is_less, labels[c as usize], next);
                b.switch_to(next);
            }
            Kind::Jump => {
                b.jump(labels[c as usize]);
                has_jumped = true;
            }
            Kind::Label => {
                if !std::mem::take(&mut has_jumped) {
                    b.jump(labels[c as usize]);
                }
                b.switch_to(labels[c as usize]);
            }
            Kind::Return => {
                let result = registers.read(b, a);
                b.ret(&[result]);
            }
        }
    }
    builder
}
