//! What the reader leaves to its user, because it depends on the target.

use alloc::vec::Vec;

use super::constraints::Constraint;
use dagling_core::error::Result;
use dagling_core::ir::{Block, Builder, Param, Signature, Type, Value};

/// An argument of inline assembly.
#[derive(Clone, Copy)]
pub struct AssemblyArgument {
    /// It is no aggregate.
    pub value: Value,
    /// The type in which a register would hold what it points to, if it is an indirect operand.
    pub element: Option<Type>,
}

/// One call of inline assembly.
pub struct AssemblyCall<'c> {
    /// Its text, with `$0` and the like for the operands.
    pub template: &'c [u8],
    /// The outputs come first.
    pub constraints: &'c [Constraint<'c>],
    /// One for each constraint that takes an argument.
    pub arguments: &'c [AssemblyArgument],
    /// The type of each output that is not indirect.
    pub results: &'c [Type],
    /// The blocks that it may jump to.
    pub labels: &'c [Block],
    /// It is `volatile`.
    pub has_side_effects: bool,
    /// It may push or call.
    pub aligns_stack: bool,
    /// It is in Intel's syntax for x86.
    pub is_intel: bool,
    /// Its place in the text, for [`Module::error_at`](crate::Module::error_at).
    pub at: usize,
}

/// An intrinsic that reaches past its own function, and takes machine code to do so.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nonlocal {
    /// `llvm.init.trampoline`, with the memory, the function and its static chain.
    InitTrampoline,
    /// `llvm.eh.sjlj.setjmp`, with a buffer whose first and third words are the frame and the stack.
    SetJump,
    /// `llvm.eh.sjlj.longjmp`, with such a buffer.
    LongJump,
}

/// Builds what the reader itself cannot.
pub trait TargetHooks {
    /// Builds `call` in the current block, and returns its results. If it has labels, one more
    /// follows: an `i32` that is one more than the position of the label that it took, or else zero.
    fn call(&mut self, builder: &mut Builder<'_>, call: &AssemblyCall<'_>) -> Result<Vec<Value>>;

    /// Reads the register `name` as a `ty`, for the call `at` that place in the text.
    fn read_register(
        &mut self,
        builder: &mut Builder<'_>,
        name: &[u8],
        ty: Type,
        at: usize,
    ) -> Result<Value>;

    /// Gives `value` to the register `name`.
    fn write_register(
        &mut self,
        builder: &mut Builder<'_>,
        name: &[u8],
        value: Value,
        at: usize,
    ) -> Result;

    /// Loads a `ty` through a pointer into one of x86's segments.
    fn load_from_segment(
        &mut self,
        builder: &mut Builder<'_>,
        address: Value,
        ty: Type,
    ) -> Result<Value>;

    /// Stores `value` through such a pointer.
    fn store_to_segment(
        &mut self,
        builder: &mut Builder<'_>,
        address: Value,
        value: Value,
    ) -> Result;

    /// Returns the result of `request`, if it has one.
    fn nonlocal(
        &mut self,
        builder: &mut Builder<'_>,
        request: Nonlocal,
        arguments: &[Value],
    ) -> Result<Option<Value>>;

    /// Further parameters for the variadic `signature`, which take every register that is left for its
    /// variable arguments.
    fn spare_registers(&self, signature: &Signature<'_>) -> Vec<Param>;
}
