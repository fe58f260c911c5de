//! Fallbacks for operations on the machine itself, such as prefetches and traps, and for the
//! simplest kind of `va_list`, which is a pointer to the next argument.

use super::promote::narrow;
use crate::dag::{Dag, Node, Val};
use crate::ir::runtime::Runtime;
use crate::ir::{Access, Opcode, Type};
use crate::nest;
use crate::support::READS_LLVM;
use Opcode::*;

pub fn expand(dag: &mut Dag, node: &Node) -> Option<Val> {
    let [a, b, _] = node.args;
    let ty = node.ty;
    let word = dag.legality.word();
    let list_bytes = dag.legality.description.va_list_bytes;
    let access = Access::aligned(word.bytes());
    Some(match node.opcode {
        Prefetch => Val::NONE,
        // Zero is the documented answer of a machine that cannot tell.
        CycleCounter | FrameAddress | ReturnAddress => dag.constant(ty, 0),
        DebugTrap => dag.make(Trap, Type::VOID, &[], 0),
        Trap => dag.call_runtime(Runtime::untyped(Trap), Type::VOID, &[]),
        VaCopy | VaArg if !READS_LLVM => return None,
        VaCopy => {
            let length = dag.constant(word, list_bytes.into());
            dag.make(
                MemCopy,
                Type::VOID,
                &[a, b, length],
                access.inline().0.into(),
            )
        }
        VaArg if ty.is_int() && !ty.is_vector() && dag.legality.container(ty) != ty => {
            let whole = dag.make(VaArg, dag.legality.container(ty), &[a], 0);
            narrow(dag, whole, ty)
        }
        VaArg if list_bytes == word.bytes() => {
            let alignment = ty.bytes().next_power_of_two().clamp(word.bytes(), 16);
            let mut next = dag.load(word, a, 0, access);
            if alignment > word.bytes() {
                let mask = u64::from(alignment) - 1;
                next = nest!(dag.binary_with(And, dag.binary_with(Add, next, mask), !mask));
            }
            nest!(dag.store(
                dag.binary_with(Add, next, ty.bytes().next_multiple_of(word.bytes()).into()),
                a,
                0,
                access
            ));
            dag.load(ty, next, 0, Access::aligned(alignment))
        }
        _ => return None,
    })
}
