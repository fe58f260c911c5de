//! Copying and filling blocks of memory: a few loads and stores, or a call.

use crate::dag::{Dag, Node, Val};
use crate::ir::runtime::Runtime;
use crate::ir::{Access, Extension, Opcode, Type};
use crate::support::TUNES;
use crate::target::legality::Legality;
use crate::{fault, limits, nest};

/// The offset and type of each access that covers `length` bytes. The last may overlap the one
/// before.
fn pieces(
    legality: &Legality,
    length: u32,
    access: Access,
) -> impl Iterator<Item = (u32, Type)> + Clone {
    let vector = |lanes| {
        legality
            .vector_holding(Type::I8, lanes)
            .filter(|_| legality.copies_by_vectors())
            .unwrap_or(legality.limb())
    };
    let types = [
        vector(limits::LANES),
        vector(16),
        legality.limb(),
        Type::I32,
        Type::I16,
        Type::I8,
    ];
    let mut done = 0;
    core::iter::from_fn(move || {
        let rest = Some(length - done).filter(|&rest| rest > 0)?;
        let piece = types.into_iter().find_map(|ty| {
            let overlaps = ty.bytes() <= length && 2 * rest > ty.bytes() && !access.is_volatile();
            let offset = if ty.bytes() <= rest {
                done
            } else {
                overlaps.then(|| length - ty.bytes())?
            };
            legality
                .allows_alignment(ty, access.at_offset(offset).alignment())
                .then_some((offset, ty))
        })?;
        done = piece.0 + piece.1.bytes();
        Some(piece)
    })
}

pub fn expand(dag: &mut Dag, node: &Node) -> Option<Val> {
    let [to, source, length] = node.args;
    let access = node.access();
    let legality = dag.legality;
    let is_long = |&length: &u64| length > limits::INLINE_BYTES.into();
    let length = dag.number(length);
    if access.is_inline() && length.is_some_and(|length| is_long(&length)) {
        return Some(dag.fail(
            fault!(Limit, "an inline block passes the limit of 1 MiB"),
            Type::VOID,
        ));
    }
    let length = length.filter(|length| !is_long(length));
    let halvings = u32::from(TUNES && dag.prefers_size);
    let most = (legality.description.inline_stores >> halvings) as usize;
    let pieces = length.map(|length| pieces(legality, length as u32, access));
    let Some(pieces) =
        pieces.filter(|pieces| access.is_inline() || pieces.clone().nth(most).is_none())
    else {
        return (!access.is_inline())
            .then(|| dag.call_runtime(Runtime::untyped(node.opcode), Type::VOID, &node.args));
    };
    // Frozen, a symbol's address is made once, and not for each access.
    let [to, source] = [to, source].map(|address| {
        let is_shared = TUNES
            && legality.description.offsets_wrap
            && dag.opcode(address) == Opcode::Global
            && pieces.clone().nth(2).is_some();
        if is_shared {
            dag.unary(Opcode::Freeze, address)
        } else {
            address
        }
    });
    let mark = dag.mark();
    // A move reads all before it writes. A copy reads two pieces at a time, which some targets do
    // in one instruction.
    let mut unread = pieces.clone();
    let batch = if node.opcode == Opcode::MemMove {
        usize::MAX
    } else {
        2
    };
    for (position, (offset, ty)) in pieces.enumerate() {
        if node.opcode != Opcode::MemSet && position % batch == 0 {
            dag.pop_to(mark);
            unread
                .by_ref()
                .take(batch)
                .for_each(|(offset, ty)| nest!(dag.push(dag.load(ty, source, offset, access))));
        }
        let value = match node.opcode {
            Opcode::MemMove | Opcode::MemCopy => dag.stacked(mark + position % batch),
            _ if ty.is_vector() => dag.splat(ty, source),
            _ => {
                let byte = dag.resize(source, legality.layout(ty).part, Extension::Zero);
                nest!(dag.resize(
                    dag.binary_with(Opcode::Mul, byte, u64::MAX / 255),
                    ty,
                    Extension::Any
                ))
            }
        };
        dag.store(value, to, offset, access);
        if dag.status().is_err() {
            break;
        }
    }
    dag.pop_to(mark);
    Some(Val::NONE)
}
