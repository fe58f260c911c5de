//! Machine IR: a target's instructions on virtual registers, in SSA form with block parameters. Unstable.
//!
//! A function is one array of 32-bit words, and a place in it is a *position*. Blocks lie in an order where each comes
//! after its dominators and each loop is contiguous. A block is a marker word, its parameters, its instructions, and
//! then the arguments for each of its edges. Operands describe themselves, so allocation needs no instruction table.

mod address;
mod builder;
mod function;
mod graph;
mod inst;
mod loops;
mod print;
mod register;

pub use address::{Address, Anchor};
pub use builder::MachineBuilder;
pub use function::{FrameNeeds, MachineFunction, SlotUse};
pub use graph::{BlockId, ENTRY_FREQUENCY, EdgeId, Exit, Graph, Loop, LoopId, MachineBlock, MachineEdge};
pub use inst::{Draft, Header, MachineInst, Operand, Role};
pub use print::Listing;
pub use register::{ClassData, Reg, RegClass, RegSet, RegisterFile, Registers, VReg};
