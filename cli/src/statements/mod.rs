//! Statements of inline assembly, from their constraints to their finished text.
//!
//! `lowering` builds each call as a [statement](dagling_targets::ir::statement) of the core, and keeps
//! a [`Statement`] for it. Once the function is compiled and the registers are known, `template`
//! makes the text.
//!
//! The core has only operands in the registers that it allocates. Every other kind, such as a flag or
//! a label, becomes one of those and a few instructions before or after the user's text.

mod choice;
mod float_stack;
mod hooks;
mod lowering;
mod nonlocal;
mod operands;
mod segments;
mod template;
mod values;

use dagling_llvm::GlobalId;
use dagling_targets::Type;
use dagling_targets::mir::Reg;
pub use hooks::Hooks;
pub use template::Surroundings;

#[derive(Clone, Default)]
pub struct Statement {
    /// Its place in the text of the module.
    pub at: usize,
    /// The user's text, and what goes around it.
    snippets: Vec<Snippet>,
    /// Where a hole tells the register of each of the core's outputs, and of each input.
    outputs: Vec<Report>,
    inputs: Vec<Report>,
}

/// A template with its operands.
#[derive(Clone)]
struct Snippet {
    template: Vec<u8>,
    is_intel: bool,
    operands: Vec<Binding>,
}

impl Snippet {
    fn new(template: &str, operands: impl Into<Vec<Binding>>) -> Self {
        Self {
            template: template.into(),
            is_intel: false,
            operands: operands.into(),
        }
    }
}

/// What an operand of a template stands for.
#[derive(Clone)]
enum Binding {
    Register(Seat, Type),
    Pair(Reg, Reg),
    Memory(Seat),
    /// Memory in the segment of this name.
    InSegment(&'static str, Seat),
    NearMemory(GlobalId, i64),
    Number(i64),
    Symbol(GlobalId, i64),
    /// A label of the statement's own.
    Label(usize),
    /// Text that prints as it is.
    Word(String),
}

/// A register: one that is named, or that of one of the core's operands.
#[derive(Clone, Copy)]
enum Seat {
    Named(Reg),
    Output(usize),
    Input(usize),
}

/// A register, or its position among those of a hole.
#[derive(Clone, Copy)]
enum Report {
    Named(Reg),
    FromStart(usize),
    FromEnd(usize),
}
