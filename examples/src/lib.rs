//! The functions that the examples compile.

#![no_std]

use dagling_targets::{
    Access, Arena, Builder, Error, Function, IntCondition, Opcode, Param, Signature, Type,
};

/// Builds `int64_t sum_of_squares(const int64_t *numbers, uint64_t count)`.
pub fn sum_of_squares<'a>(arena: &'a mut Arena<'_>) -> Result<Function<'a>, Error> {
    let mut b = Builder::new(
        arena,
        &Signature::new(&[Param::PTR, Param::I64], &[Param::I64]),
    );
    let numbers = b.param(0);
    let count = b.param(1);
    let zero = b.int(Type::I64, 0);
    let one = b.int(Type::I64, 1);
    let index = b.variable(Type::I64);
    let sum = b.variable(Type::I64);
    let test = b.block();
    let body = b.block();
    let done = b.block();
    b.set(index, zero);
    b.set(sum, zero);
    b.jump(test);

    b.switch_to(test);
    let position = b.get(index);
    let so_far = b.get(sum);
    let more = b.icmp(IntCondition::Ult, position, count);
    b.branch(more, body, done);

    b.switch_to(body);
    let address = b.element(numbers, position, 8);
    let number = b.load(Type::I64, address, Access::aligned(8));
    let square = b.mul(number, number);
    let total = b.add(so_far, square);
    let next = b.add(position, one);
    b.set(sum, total);
    b.set(index, next);
    b.jump(test);

    b.switch_to(done);
    b.ret(&[so_far]);
    b.finish()
}

/// Builds `uint32_t crc32(const uint8_t *bytes, int32_t count)`, which takes half a byte at a time.
pub fn crc32<'a>(arena: &'a mut Arena<'_>) -> Result<Function<'a>, Error> {
    let mut b = Builder::new(
        arena,
        &Signature::new(&[Param::PTR, Param::I32], &[Param::I32]),
    );
    let start = b.param(0);
    let count = b.param(1);
    let end = b.element(start, count, 1);
    let [zero, one, two, ones, polynomial] =
        [0, 1, 2, -1, 0xEDB8_8320].map(|number| b.int(Type::I32, number));
    let [cursor, crc, halves] = [Type::PTR, Type::I32, Type::I32].map(|ty| b.variable(ty));
    let [test, next_byte, next_half, done] = [(); 4].map(|()| b.block());
    b.set(cursor, start);
    b.set(crc, ones);
    b.jump(test);

    b.switch_to(test);
    let address = b.get(cursor);
    let so_far = b.get(crc);
    let more = b.icmp(IntCondition::Ne, address, end);
    b.branch(more, next_byte, done);

    b.switch_to(next_byte);
    let byte = b.load(Type::I8, address, Access::UNALIGNED);
    let byte = b.cast(Opcode::ZExt, byte, Type::I32);
    let mixed = b.xor(so_far, byte);
    let next = b.offset(address, 1);
    [(crc, mixed), (cursor, next), (halves, two)]
        .into_iter()
        .for_each(|(variable, value)| b.set(variable, value));
    b.jump(next_half);

    b.switch_to(next_half);
    let mut remainder = b.get(crc);
    let left = b.get(halves);
    for _ in 0..4 {
        let lowest = b.and(remainder, one);
        let rest = b.lshr(remainder, one);
        let term = b.mul(lowest, polynomial);
        remainder = b.xor(rest, term);
    }
    let left = b.sub(left, one);
    b.set(crc, remainder);
    b.set(halves, left);
    let again = b.icmp(IntCondition::Ne, left, zero);
    b.branch(again, next_half, test);

    b.switch_to(done);
    let result = b.xor(so_far, ones);
    b.ret(&[result]);
    b.finish()
}

/// Runs the README's example as a test, and the rest those of the guides.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../../docs/embedding.md")]
struct Embedding;

#[cfg(doctest)]
#[doc = include_str!("../../docs/baseline.md")]
struct Baseline;

#[cfg(doctest)]
#[doc = include_str!("../../docs/ebpf.md")]
struct Ebpf;

#[cfg(doctest)]
#[doc = include_str!("../../docs/optimizer.md")]
struct Optimizer;

#[cfg(doctest)]
#[doc = include_str!("../../docs/debugging.md")]
struct Debugging;

#[cfg(doctest)]
#[doc = include_str!("../../docs/exceptions.md")]
struct Exceptions;

#[cfg(doctest)]
#[doc = include_str!("../../docs/kernel.md")]
struct Kernel;

#[cfg(doctest)]
#[doc = include_str!("../../docs/stored-code.md")]
struct StoredCode;

#[cfg(doctest)]
#[doc = include_str!("../../docs/runtimes.md")]
struct Runtimes;
