//! Machine IR: a target's instructions on virtual registers, in SSA form with block parameters.
//! Unstable.
//!
//! A function is one array of 32-bit words, and a place in it is a *position*. Blocks lie in an
//! order where each comes after its dominators and each loop is contiguous. A block is a marker
//! word, its parameters, its instructions, and then the arguments for each of its edges. Operands
//! describe themselves, so allocation needs no instruction table.

mod address;
pub mod annotations;
mod arguments;
mod builder;
mod constants;
mod frame;
mod frameless;
mod function;
mod graph;
mod inst;
mod log;
mod pseudo;
mod register;
mod step;
pub mod stretch;

pub use address::{Address, Anchor};
pub use arguments::{ArgumentCursor, Location};
pub use builder::MachineBuilder;
pub use constants::ConstantPool;
pub use frame::{Frame, FrameNeeds, SlotUse};
pub use frameless::Frameless;
pub use function::MachineFunction;
pub use graph::{ENTRY_FREQUENCY, EdgeId, Exit, Graph, MachineBlock, MachineEdge};
pub use inst::{Draft, Header, MachineInst, Operand, Role};
pub use log::StepLog;
pub use pseudo::Pseudo;
pub use register::{
    ClassData, ExtendedConventions, OtherConventions, Preserved, Reg, RegClass, RegSet,
    RegisterFile, Registers, VReg,
};
pub use step::{Allocated, Place, Step, Visit};

pub use crate::ir::analysis::{BlockId, Loop, LoopId};
