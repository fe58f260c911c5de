//! What lowering and selection ask of a target: its registers, its calling convention and its
//! address modes.

use super::legality::{Layout, Legality};
use super::templates::Templates;
use crate::code::RelocationModel;
use crate::error::Result;
use crate::ir::{ConventionKind, Function, Param, Type};
use crate::mir::{Address, ArgumentCursor, Header, Location, Reg, RegClass, RegisterFile};

/// A target's instruction set and calling convention.
///
/// Lowering and selection call it, before registers are allocated. They pass only types that the
/// verifier has accepted, and layouts that come from this target's own [`Legality`].
#[doc(hidden)]
pub trait Isa {
    /// Which operations it has, with the features and the profile that it was made with.
    fn legality(&self) -> &Legality;
    /// Its selection rules for single scalar operations.
    fn templates(&self) -> &'static Templates;
    /// Its register banks and classes.
    fn registers(&self) -> &'static RegisterFile;
    /// The instructions and the special registers of its calls.
    fn abi(&self) -> &'static Abi;

    /// The number that ELF gives the architecture, or zero if it has none. Where ABIs share that
    /// number, its high bits tell them apart. The installer compares it, to refuse code that was
    /// compiled for another target.
    fn elf_machine(&self) -> u16 {
        0
    }

    /// The register class of `ty`, which is legal. Selection asks for each new virtual register.
    fn class_of(&self, ty: Type) -> RegClass;

    /// Whether an access to `bytes` bytes can have an address of this shape.
    ///
    /// The address folder asks before each step. A base register with an offset below 128 must
    /// always fit. The offset
    /// of a stack slot is not known yet, so an encoder must cope with any offset from an anchor in
    /// the frame.
    fn fits_address(&self, address: &Address<()>, bytes: u32, model: RelocationModel) -> bool;

    /// Fails if the target cannot follow its ABI for one of `function`'s signatures. The pipeline
    /// calls it once, before any other phase.
    fn check_signatures(&self, _function: &Function<'_>) -> Result {
        Ok(())
    }

    /// What the tables of the `debug` feature need, if the target has them.
    #[cfg(feature = "debug")]
    fn debug_info(&self) -> Option<&dyn crate::target::DebugInfo> {
        None
    }

    /// What the operations of the `raw` feature need, if the target has them.
    fn primitives(&self) -> Option<&dyn super::Primitives> {
        None
    }

    /// The layout in which the parameter or result at `cursor` travels, if its own is `layout`.
    ///
    /// Each part may go in a *carrier*: a scalar of the other bank with the same bits, an `i64` for
    /// an `i32`, or two `i32` for an `f64`. Only a build with the `carriers` feature asks.
    #[cfg(feature = "carriers")]
    fn carrier(&self, _cursor: &ArgumentCursor, _param: Param, layout: Layout) -> Layout {
        layout
    }

    /// False if the ABI returns vectors in registers that this build does not have.
    fn returns_vectors(&self) -> bool {
        true
    }

    /// Places the `part`th part of a parameter, and moves `cursor` past it.
    ///
    /// A [call plan](crate::lower::calls) calls it for every part of every parameter in order, for
    /// callers and callees alike. It may walk one signature several times.
    fn locate_param(
        &self,
        cursor: &mut ArgumentCursor,
        param: Param,
        layout: Layout,
        part: u32,
    ) -> Result<Location>;

    /// Places the `part`th part of a result, as [`locate_param`](Self::locate_param) does. If any
    /// part has no place, all the results come back through memory.
    fn locate_result(
        &self,
        cursor: &mut ArgumentCursor,
        result: Param,
        layout: Layout,
        part: u32,
    ) -> Option<Location>;
}

/// The instructions and registers of calls, which selection reads as it writes each call and
/// return.
///
/// A direct call's callee is its address operand, and an indirect call's is its first use. The size
/// in the header of a call or a return is that of the widest value that it passes in a register.
pub struct Abi {
    pub call: Header,
    pub indirect_call: Header,
    pub tail_call: Header,
    pub indirect_tail_call: Header,
    pub ret: Header,
    /// Where a named integer or pointer of at most a word travels, by how many registers of the
    /// first bank are taken. It only spares the commonest calls of [`Isa::locate_param`], which
    /// must agree.
    pub word_params: &'static [Reg],
    /// Holds the callee of an indirect tail call: neither an argument nor restored by the epilogue.
    pub tail_callee: Reg,
    /// The same in the convention that preserves nothing, which may have more argument registers.
    pub unpreserved_tail_callee: Reg,
    /// What the stack pointer is a multiple of at a call, and the bytes that the call then pushes.
    /// A callee that pops its arguments takes as many more as keep that alignment.
    pub stack_alignment: u8,
    pub pushed_by_call: u8,
    /// Tells a variadic callee how many registers of a bank hold arguments.
    pub variadic_count: Option<(Reg, usize)>,
    /// Gives a function's struct result pointer back to its caller.
    pub struct_result: Option<Reg>,
    /// What a short vector becomes to travel in a register: a float with its bits, or a vector with
    /// lanes twice as wide, which is asked about in turn.
    pub vector_carrier: fn(Type) -> Option<Type>,
}

impl Abi {
    /// The register for the callee of an indirect tail call in a convention of this `kind`.
    #[inline(always)]
    pub fn tail_callee_in(&self, kind: ConventionKind) -> Reg {
        if kind.preserves_none() {
            self.unpreserved_tail_callee
        } else {
            self.tail_callee
        }
    }

    /// The bytes that a callee pops, if the parameters of its call `end` there.
    #[inline]
    pub fn popped_bytes(&self, end: &ArgumentCursor) -> u32 {
        let pushed = u32::from(self.pushed_by_call);
        (end.stack + pushed).next_multiple_of(self.stack_alignment.into()) - pushed
    }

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
