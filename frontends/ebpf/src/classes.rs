//! What is known of a register's value, and how each instruction changes that.
//!
//! Classes make code smaller and faster in two ways. A value that fits in 32 bits is kept in an
//! `i32`, and so in one register of a 32-bit target. An access through a pointer into the input or
//! the stack is checked against that region alone, with no table. Safety does not rest on them,
//! since each check is of the very offset that the access then uses.

use crate::instruction::{AluOp, Instruction, Operand, Register, Size, Width};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// A number whose high 32 bits are zero.
    Narrow,
    /// A number that was not computed from an address.
    Number,
    /// Exactly the address of the input.
    InputStart,
    /// That, plus or minus numbers.
    Input,
    /// The frame pointer, plus or minus numbers.
    Stack,
    Unknown,
}

impl Class {
    /// The class after a number is added.
    fn moved(self) -> Self {
        match self {
            Self::Narrow => Self::Number,
            Self::InputStart => Self::Input,
            _ => self,
        }
    }

    /// The least class that covers both. It can rise only twice.
    fn join(self, other: Self) -> Self {
        if self == other {
            self
        } else if self.moved() == other.moved() {
            self.moved()
        } else {
            Self::Unknown
        }
    }
}

/// The class of each register that can be written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Classes([Class; Register::WRITABLE]);

impl Classes {
    /// When a program starts.
    pub fn at_entry() -> Self {
        let mut classes = Self([Class::Narrow; Register::WRITABLE]);
        classes.set(Register::ARGUMENTS[0], Class::InputStart);
        classes
    }

    /// When a local call returns to a caller that had these. The arguments are then zero.
    pub fn after_return(mut self) -> Self {
        self.set(Register::RESULT, Class::Unknown);
        for register in Register::ARGUMENTS {
            self.set(register, Class::Narrow);
        }
        self
    }

    pub fn join(self, other: Self) -> Self {
        Self(core::array::from_fn(|n| self.0[n].join(other.0[n])))
    }

    pub fn of(&self, register: Register) -> Class {
        // Only the frame pointer lies past the end.
        *self.0.get(register.index()).unwrap_or(&Class::Stack)
    }

    fn of_operand(&self, operand: Operand) -> Class {
        match operand {
            Operand::Register(register) => self.of(register),
            Operand::Immediate(0..) => Class::Narrow,
            Operand::Immediate(_) => Class::Number,
        }
    }

    fn set(&mut self, register: Register, class: Class) {
        self.0[register.index()] = class;
    }

    pub fn are_narrow(&self, left: Register, right: Operand) -> bool {
        self.of(left) == Class::Narrow && self.of_operand(right) == Class::Narrow
    }

    /// The least width at which an operation of `width` gives the same result.
    pub fn least_width(&self, op: AluOp, width: Width, dst: Register, src: Operand) -> Width {
        let fits = match op {
            AluOp::Move => self.of_operand(src) == Class::Narrow,
            AluOp::And => self.of(dst) == Class::Narrow || self.of_operand(src) == Class::Narrow,
            AluOp::Or | AluOp::Xor | AluOp::UDiv | AluOp::URem => self.are_narrow(dst, src),
            AluOp::LShr => {
                self.of(dst) == Class::Narrow && matches!(src, Operand::Immediate(0..32))
            }
            _ => false,
        };
        if fits { Width::W32 } else { width }
    }

    /// Moves past `instruction`.
    pub fn step(&mut self, instruction: Instruction) {
        let Some(register) = instruction.result() else {
            return;
        };
        let of_size = |size| match size {
            Size::Double => Class::Unknown,
            _ => Class::Narrow,
        };
        let class = match instruction {
            Instruction::Alu {
                op,
                width,
                dst,
                src,
            } => match self.least_width(op, width, dst, src) {
                Width::W32 => Class::Narrow,
                Width::W64 => self.of_wide_operation(op, dst, src),
            },
            Instruction::Wide { value, .. } if u32::try_from(value).is_ok() => Class::Narrow,
            Instruction::Load {
                is_signed: true, ..
            } => Class::Number,
            Instruction::Load { place, .. } | Instruction::Atomic { place, .. } => {
                of_size(place.size)
            }
            Instruction::Swap { size, .. } => of_size(size),
            _ => Class::Unknown,
        };
        self.set(register, class);
    }

    fn of_wide_operation(&self, op: AluOp, dst: Register, src: Operand) -> Class {
        use Class::*;
        let shifts_out_half = matches!(src, Operand::Immediate(32..64));
        match (op, self.of(dst).moved(), self.of_operand(src).moved()) {
            (AluOp::Move, ..) => self.of_operand(src),
            (AluOp::LShr, ..) if shifts_out_half => Narrow,
            (AluOp::AShr, ..) if shifts_out_half => Number,
            (AluOp::MoveSigned(_), ..) | (_, Number, Number) => Number,
            (AluOp::Add | AluOp::Sub, pointer, Number) | (AluOp::Add, Number, pointer) => pointer,
            (AluOp::Sub, Input, Input) | (AluOp::Sub, Stack, Stack) => Number,
            _ => Unknown,
        }
    }
}
