//! The values of the program's registers.
//!
//! Within a block they are plain values. Between blocks each register has two variables, an `i32`
//! and an `i64`. The invariant: when a block starts, each live register is in the variable that its
//! class there chooses.

use dagling_targets::{Builder, Type, Value, Variable};

use super::Translator;
use crate::classes::{Class, Classes};
use crate::instruction::{Operand, Register, RegisterSet};

/// The 64 bits of a register.
#[derive(Clone, Copy)]
pub enum Held {
    Constant(u64),
    /// An `i64`, or an `i32` whose extension by zeros is meant.
    Value(Value),
}

impl Held {
    /// Its low bits, as an integer of type `ty`.
    pub fn to(self, b: &mut Builder<'_>, ty: Type) -> Value {
        match self {
            Self::Constant(bits) => b.int(ty, bits as i64),
            Self::Value(value) if ty == Type::I64 => b.zext(value, ty),
            Self::Value(value) => b.trunc(value, ty),
        }
    }
}

/// One of a register's two variables.
#[derive(Clone, Copy)]
struct Home {
    variable: Variable,
    /// It has the register's value now.
    is_current: bool,
}

struct State {
    /// `None` until the block reads or writes the register.
    held: Option<Held>,
    narrow: Home,
    wide: Home,
}

impl State {
    fn home(&mut self, class: Class) -> &mut Home {
        match class {
            Class::Narrow => &mut self.narrow,
            _ => &mut self.wide,
        }
    }
}

/// The type that a value of `class` is kept in.
pub fn type_for(class: Class) -> Type {
    match class {
        Class::Narrow => Type::I32,
        _ => Type::I64,
    }
}

pub struct Registers {
    states: [State; Register::WRITABLE],
    /// Those before the instruction that is being translated.
    pub classes: Classes,
}

impl Registers {
    pub fn new(b: &mut Builder<'_>) -> Self {
        let mut home = |ty| Home {
            variable: b.variable(ty),
            is_current: false,
        };
        let states = core::array::from_fn(|_| State {
            held: None,
            narrow: home(Type::I32),
            wide: home(Type::I64),
        });
        let classes = Classes::at_entry();
        Self { states, classes }
    }

    /// Starts a block that has `classes`.
    pub fn enter(&mut self, classes: Classes) {
        self.classes = classes;
        for (register, state) in Register::all_writable().zip(&mut self.states) {
            let is_narrow = classes.of(register) == Class::Narrow;
            state.held = None;
            state.narrow.is_current = is_narrow;
            state.wide.is_current = !is_narrow;
        }
    }

    fn get(&mut self, b: &mut Builder<'_>, register: Register) -> Held {
        let state = &mut self.states[register.index()];
        // If nothing is held, the block has not written the register, so its class is the first.
        let variable = state.home(self.classes.of(register)).variable;
        let read = || Held::Value(b.get(variable));
        *state.held.get_or_insert_with(read)
    }

    pub fn set(&mut self, register: Register, held: Held) {
        let state = &mut self.states[register.index()];
        state.held = Some(held);
        state.narrow.is_current = false;
        state.wide.is_current = false;
    }

    /// Sets the variables that a successor with `classes` reads its `live` registers from.
    pub fn hand_over(&mut self, b: &mut Builder<'_>, classes: Classes, live: RegisterSet) {
        for register in Register::all_writable().filter(|&register| live.has(register)) {
            let class = classes.of(register);
            let home = self.states[register.index()].home(class);
            if !core::mem::replace(&mut home.is_current, true) {
                let variable = home.variable;
                let value = self.get(b, register).to(b, type_for(class));
                b.set(variable, value);
            }
        }
    }
}

impl Translator<'_, '_> {
    pub(super) fn held(&mut self, operand: Operand) -> Held {
        match operand {
            Operand::Immediate(imm) => Held::Constant(i64::from(imm) as u64),
            Operand::Register(Register::FRAME_POINTER) => self.frame_pointer(),
            Operand::Register(register) => self.registers.get(self.b, register),
        }
    }

    /// The low bits of `operand`, as an integer of type `ty`.
    pub(super) fn operand(&mut self, operand: Operand, ty: Type) -> Value {
        self.held(operand).to(self.b, ty)
    }

    pub(super) fn read(&mut self, register: Register, ty: Type) -> Value {
        self.operand(Operand::Register(register), ty)
    }

    /// Gives `register` the integer `value`, extended by zeros.
    pub(super) fn write(&mut self, register: Register, value: Value) {
        let value = match self.b.type_of(value) {
            Type::I64 => value,
            _ => self.b.zext(value, Type::I32),
        };
        self.registers.set(register, Held::Value(value));
    }
}
