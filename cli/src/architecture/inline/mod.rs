//! How the inline assembly of a target names, constrains and prints its operands.

pub mod aarch64;
pub mod hexagon;
pub mod riscv;
pub mod thumb;
pub mod x86;

use dagling_targets::Type;
use dagling_targets::mir::Reg;

use super::Needs;

pub const GENERAL: u8 = 0;
pub const VECTOR: u8 = 1;

/// The templates here are those of inline assembly, in which `$0` is an operand.
pub struct Dialect {
    /// What a code such as `r` allows. The codes that all targets share are not asked about.
    pub letters: fn(&str) -> Option<Code>,
    /// What a name between braces stands for. It is in lower case.
    pub named: fn(&str) -> Option<Code>,
    /// `None` if the operand has no such modifier.
    pub print: fn(&Operand, Style) -> Option<String>,
    /// A float register has ones above a narrow value, which the core does not know to put there.
    pub boxes_floats: bool,
    pub stack_pointer: Reg,
    /// Where a call leaves its return address, if that is a register.
    pub link_register: Option<Reg>,
    /// Copies the general register `$1` to `$0`.
    pub copy: &'static str,
    /// Gives `$0` the number `$1`.
    pub constant: &'static str,
    /// Jumps to the label `$0`.
    pub jump: &'static str,
    /// Gives `$0` one if the condition `$1` holds, and else zero.
    pub flag: &'static str,
    /// Reads the system register of this name into `$0`, or writes it from there.
    pub system_register: fn(name: &str, Direction) -> Option<String>,
    /// What goes before each piece of assembly, given what its function may use.
    pub opening: fn(Needs) -> &'static str,
    /// What goes after it, to undo any change of the assembler's mode.
    pub closing: &'static str,
    /// Instructions that do nothing, the longest first.
    pub nops: &'static [&'static [u8]],
    /// LLVM's assembler takes an instruction only if it is told of its feature.
    pub checks_features: bool,
    /// The usual names of the GNU assembler.
    pub gnu_names: &'static [&'static str],
    /// The flags with which that takes every instruction that it knows.
    pub gnu_flags: &'static [&'static str],
}

impl Dialect {
    /// So many `bytes` of instructions that do nothing.
    pub fn padding(&self, bytes: usize) -> Vec<u8> {
        let mut padding = vec![];
        for nop in self.nops {
            padding.extend(nop.repeat((bytes - padding.len()) / nop.len()));
        }
        padding.resize(bytes, 0);
        padding
    }
}

/// One way to give an operand to assembly.
#[derive(Clone, Copy)]
pub enum Code {
    /// In a register of this bank, with a bit for each number.
    Among(u8, u32),
    /// In this register. So many from it on go by the same name.
    Register(Reg, u8),
    /// With its low half in the first register, and its high half in the second.
    Pair(Reg, Reg),
    /// An output that is a condition.
    Flag,
    /// On the x87 stack, perhaps at a given depth.
    FloatStack(Option<u8>),
    Memory,
    /// A pointer that prints as the memory that it points to.
    Address,
    /// A number. Those that pass the test are sure to fit, and the assembler judges the rest.
    Number(fn(i64) -> bool),
    /// A number or a symbol.
    Constant,
    /// A constant if it is one, and else a register of any bank.
    Anything,
}

/// An operand whose place is known.
pub enum Operand {
    Register(Reg, Type),
    /// The low half and the high half.
    Pair(Reg, Reg),
    /// What the register points to.
    Memory(Reg),
    /// The same in the segment of this name.
    InSegment(&'static str, Reg),
    /// What lies at a symbol that is near.
    NearMemory(String),
    Number(i64),
    /// A symbol with its offset, or a label.
    Symbol(String),
}

#[derive(Clone, Copy)]
pub struct Style {
    /// The letter after the colon in `${0:k}`.
    pub modifier: Option<char>,
    pub is_intel: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
    /// A write of this constant.
    WriteNumber(i64),
}

/// The number in a name such as `x12`, if it has this `prefix` and is below `count`.
fn numbered(name: &str, prefix: &str, count: u8) -> Option<u8> {
    name.strip_prefix(prefix)?
        .parse()
        .ok()
        .filter(|&number| number < count)
}

/// The position of `name` among `names`, which have spaces between them.
fn listed(name: &str, names: &str) -> Option<u8> {
    names
        .split_ascii_whitespace()
        .position(|each| each == name)
        .map(|position| position as u8)
}

fn single(bank: u8, number: u8) -> Code {
    Code::Register(Reg::new(bank, number), 1)
}

/// The modifiers of constants that every target has. `prefix` goes before one that has none.
fn print_constant(operand: &Operand, modifier: Option<char>, prefix: &str) -> Option<String> {
    match (operand, modifier) {
        (Operand::Number(number), None) => Some(format!("{prefix}{number}")),
        (Operand::Number(number), Some('c' | 'a')) => Some(number.to_string()),
        (Operand::Number(number), Some('n')) => Some(number.wrapping_neg().to_string()),
        (Operand::Symbol(name), None | Some('c' | 'a' | 'l')) => Some(name.clone()),
        _ => None,
    }
}
