//! Memory operations. The machine refuses a stray byte, and an access with less alignment than it
//! claims.

use dagling_core::{Access, Opcode::*, Ordering, Type};

use crate::program::{MEMORY, Program, access_at};
use crate::values::{Bits, Random, types};
use crate::vectors::all_types;

fn over(offset: u64, bytes: u32) -> Program {
    let mut program = Program::default();
    program.memory = offset..offset + u64::from(bytes);
    program
}

#[test]
fn loads_and_stores() {
    let mut random = Random::seeded(13);
    for ty in all_types().into_iter().chain(types("v400i13")) {
        for offset in [0, 1, 2, 4] {
            let mut program = over(offset, ty.bytes());
            let value = program.input(ty);
            let address = program.address(offset);
            let old = program.apply(Load, ty, &[address], access_at(offset));
            program.apply(Store, Type::VOID, &[address, value], access_at(offset));
            let new = program.apply(Load, ty, &[address], access_at(offset));
            let program = program.returning(old).returning(new);
            program.check(&program.sample(&mut random, 2));
        }
    }
}

#[test]
fn blocks() {
    let mut random = Random::seeded(14);
    for length in (0..20).chain([24, 31, 33, 64, 100, 300]) {
        for (opcode, to, from) in [
            (MemCopy, 0, 512),
            (MemCopy, 513, 2),
            (MemMove, 4, 0),
            (MemMove, 0, 1),
            (MemSet, 0, 0),
            (MemSet, 2, 2),
        ] {
            for access in [
                Access(access_at(to | from)),
                Access(access_at(to | from)).inline(),
            ] {
                let mut program = over(to.min(from), to.abs_diff(from) as u32 + length);
                let source = if opcode == MemSet {
                    program.input(Type::I8)
                } else {
                    program.address(from)
                };
                let operands = [
                    program.address(to),
                    source,
                    program.constant(Bits::new(Type::I64, length.into())),
                ];
                program.apply(opcode, Type::VOID, &operands, access.0);
                program.check(&program.sample(&mut random, 1));
            }
        }
    }
}

#[test]
fn masked_lanes_touch_nothing() {
    let mut random = Random::seeded(15);
    for ty in types("v3i8 v8i16 v4i24 v5i32 v4f32 v2f64 v2i128") {
        let size = ty.lane().bytes();
        let last = ty.lanes() - 1;
        for (load, store) in [(MaskedLoad, MaskedStore), (Gather, Scatter)] {
            // The last lane lies outside memory, and is always off.
            let mut program = over(0, last * size);
            let value = program.input(ty);
            let mask = program.input(ty.with_lane(Type::I1));
            let each = |lane| {
                Bits::new(
                    Type::PTR,
                    MEMORY + u64::from((2 * last - 1 - lane) % (last + lane / last * 9) * size),
                )
            };
            let (address, access) = match load {
                Gather => (
                    program.constant(Bits::from_lanes(ty.with_lane(Type::PTR), each)),
                    access_at(size.into()),
                ),
                _ => (program.address(0), access_at(0)),
            };
            let old = program.apply(load, ty, &[address, mask, value], access);
            program.apply(store, Type::VOID, &[address, value, mask], access);
            let mut rows = program.sample(&mut random, 4);
            rows.iter_mut()
                .for_each(|row| row[1].words[0] &= !(1 << last));
            program.returning(old).check(&rows);
        }
    }
}

#[test]
fn atomics() {
    let mut random = Random::seeded(16);
    for ty in types("i8 i16 i32 i64 i128 i256 f16 f32 f64 v2i16") {
        for offset in [0, 1] {
            let mut program = over(offset, ty.bytes());
            let access = Access(access_at(offset)).with_ordering(Ordering::SeqCst).0;
            let first = program.input(ty);
            let expected = program.input(ty);
            let address = program.address(offset);
            let old = program.apply(AtomicLoad, ty, &[address], access);
            program.apply(AtomicStore, Type::VOID, &[address, first], access);
            if ty.is_int() && !ty.is_vector() {
                let seen = program.apply(CmpXchg, ty, &[address, expected, old], access);
                program.outputs.push(seen);
            }
            let program = program.returning(old);
            program.check(&program.sample(&mut random, 24));
        }
    }
}
