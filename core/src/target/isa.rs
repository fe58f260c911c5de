//! Isa.

use super::legality::{Layout, Legality};
use super::patterns::RuleTable;
use crate::code::RelocationModel;
use crate::error::Result;
use crate::ir::{Function, Param, Type};
use crate::mir::{Address, ArgumentCursor, Header, Location, Reg, RegClass, RegisterFile};

/// What instruction selection needs.
#[doc(hidden)]
pub trait Isa {
    fn legality(&self) -> &Legality;
    fn rules(&self) -> &'static RuleTable;
    fn registers(&self) -> &'static RegisterFile;
    fn abi(&self) -> &'static Abi;

    /// The number that ELF gives the architecture, which tells its code from another's; zero if it has none.
    fn elf_machine(&self) -> u16 {
        0
    }

    /// The class of a legal type.
    fn class_of(&self, ty: Type) -> RegClass;

    /// Whether an access to `bytes` bytes can have an address of this shape.
    fn fits_address(&self, address: &Address<()>, bytes: u32, model: RelocationModel) -> bool;

    /// Fails if the target cannot follow its ABI for one of `function`'s signatures.
    fn check_signatures(&self, _function: &Function<'_>) -> Result {
        Ok(())
    }

    /// What the tables of the `debug` feature need, if the target has them.
    #[cfg(feature = "debug")]
    fn debug_info(&self) -> Option<&dyn crate::target::DebugInfo> {
        None
    }

    /// False if the ABI returns vectors in registers that this build does not have.
    fn returns_vectors(&self) -> bool {
        true
    }

    /// Places the next part of a parameter.
    fn locate_param(&self, cursor: &mut ArgumentCursor, param: Param, layout: Layout, part: u32) -> Result<Location>;

    /// Places the next part of a result. If one has no place, all come back through memory.
    fn locate_result(&self, cursor: &mut ArgumentCursor, result: Param, layout: Layout, part: u32) -> Option<Location>;
}

/// The instructions and registers of calls. A direct call's callee is its address operand, and an indirect call's is
/// its first use. The size of a call or a return is that of the widest value that it passes in a register.
pub struct Abi {
    pub call: Header,
    pub indirect_call: Header,
    pub tail_call: Header,
    pub indirect_tail_call: Header,
    pub ret: Header,
    /// Holds the callee of an indirect tail call: neither an argument nor restored by the epilogue.
    pub tail_callee: Reg,
    /// Tells a variadic callee how many registers of a bank hold arguments.
    pub variadic_count: Option<(Reg, usize)>,
    /// Gives a function's struct result pointer back to its caller.
    pub struct_result: Option<Reg>,
    /// What a short vector becomes to travel in a register: a float with its bits, or a vector with lanes twice as wide,
    /// which is asked about in turn.
    pub vector_carrier: fn(Type) -> Option<Type>,
}

impl Abi {
    #[inline]
    pub fn call_header(&self, is_direct: bool, is_tail: bool) -> Header {
        match (is_direct, is_tail) {
            (true, false) => self.call,
            (false, false) => self.indirect_call,
            (true, true) => self.tail_call,
            (false, true) => self.indirect_tail_call,
        }
    }
}
