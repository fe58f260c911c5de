//! Loads and stores through `fs` and `gs`, as raw instructions that need no assembler.

use dagling_targets::error::Result;
use dagling_targets::target::legality::Legality;
use dagling_targets::{Builder, Opcode, RawInstruction, Register, Type, Value};

use super::values::{NO_REGISTER, bits_of, convert};

/// Each instruction has its data in `rax` and its address in `rcx`.
const DATA: Register = Register::general(0);
const ADDRESS: Register = Register::general(1);
/// By the logarithm of their bytes: `movzbl`, `movzwl`, `movl` and `movq`.
const LOADS: [&[u8]; 4] = [
    &[0x0F, 0xB6, 0x01],
    &[0x0F, 0xB7, 0x01],
    &[0x8B, 0x01],
    &[0x48, 0x8B, 0x01],
];
const STORES: [&[u8]; 4] = [
    &[0x88, 0x01],
    &[0x66, 0x89, 0x01],
    &[0x89, 0x01],
    &[0x48, 0x89, 0x01],
];

/// The name and the prefix of the segment that a pointer of this type is into.
pub fn segment_of(pointer: Type) -> Option<(&'static str, u8)> {
    pointer.is_in_segment().then(|| {
        if pointer.address_space() == 256 {
            ("gs", 0x65)
        } else {
            ("fs", 0x64)
        }
    })
}

/// One instruction's part of an access.
struct Piece {
    bytes: Vec<u8>,
    address: Value,
    /// The place of its lowest bit in the whole value.
    shift: Value,
}

/// The integer that an access to a `ty` covers, and its pieces, each as long as it can be.
fn pieces(
    builder: &mut Builder<'_>,
    legality: &Legality,
    address: Value,
    ty: Type,
    forms: [&[u8]; 4],
) -> Result<(Type, Vec<Piece>)> {
    let size = bits_of(legality, ty).div_ceil(8);
    let whole = Type::int(8 * size).ok_or(NO_REGISTER)?;
    let (_, prefix) = segment_of(builder.type_of(address)).ok_or(NO_REGISTER)?;
    let mut pieces = vec![];
    let mut offset = 0;
    while offset < size {
        let power = (size - offset).ilog2().min(3);
        pieces.push(Piece {
            bytes: [&[prefix], forms[power as usize]].concat(),
            address: builder.field(address, offset),
            shift: builder.int(whole, (8 * offset).into()),
        });
        offset += 1 << power;
    }
    Ok((whole, pieces))
}

pub fn load(
    builder: &mut Builder<'_>,
    legality: &Legality,
    address: Value,
    ty: Type,
) -> Result<Value> {
    let (whole, pieces) = pieces(builder, legality, address, ty, LOADS)?;
    let mut value = builder.int(whole, 0);
    for piece in pieces {
        let load = RawInstruction::new(&piece.bytes)
            .with_inputs(&[ADDRESS])
            .with_outputs(&[(DATA, Type::I64)]);
        let part = builder.raw(&load, &[piece.address]);
        let part = convert(builder, legality, part, whole)?;
        let part = builder.apply(Opcode::Shl, &[part, piece.shift]);
        value = builder.apply(Opcode::Or, &[value, part]);
    }
    convert(builder, legality, value, ty)
}

pub fn store(
    builder: &mut Builder<'_>,
    legality: &Legality,
    address: Value,
    value: Value,
) -> Result {
    let (whole, pieces) = pieces(builder, legality, address, builder.type_of(value), STORES)?;
    let value = convert(builder, legality, value, whole)?;
    for piece in pieces {
        let part = builder.apply(Opcode::LShr, &[value, piece.shift]);
        let part = convert(builder, legality, part, Type::I64)?;
        builder.raw(
            &RawInstruction::new(&piece.bytes).with_inputs(&[ADDRESS, DATA]),
            &[piece.address, part],
        );
    }
    Ok(())
}
