//! The function that the examples compile.

#![no_std]

use dagling_targets::{Access, Arena, Builder, Error, Function, IntCondition, Param, Signature, Type};

/// Builds `int64_t sum_of_squares(const int64_t *numbers, uint64_t count)`.
pub fn sum_of_squares<'a>(arena: &'a mut Arena<'_>) -> Result<Function<'a>, Error> {
    let mut b = Builder::new(arena, &Signature::new(&[Param::PTR, Param::I64], &[Param::I64]));
    let (numbers, count) = (b.param(0), b.param(1));
    let (zero, one) = (b.int(Type::I64, 0), b.int(Type::I64, 1));
    let (index, sum) = (b.variable(Type::I64), b.variable(Type::I64));
    let (test, body, done) = (b.block(), b.block(), b.block());
    b.set(index, zero);
    b.set(sum, zero);
    b.jump(test);

    b.switch_to(test);
    let (position, so_far) = (b.get(index), b.get(sum));
    let more = b.icmp(IntCondition::Ult, position, count);
    b.branch(more, body, done);

    b.switch_to(body);
    let address = b.element(numbers, position, 8);
    let number = b.load(Type::I64, address, Access::aligned(8));
    let square = b.mul(number, number);
    let (total, next) = (b.add(so_far, square), b.add(position, one));
    b.set(sum, total);
    b.set(index, next);
    b.jump(test);

    b.switch_to(done);
    b.ret(&[so_far]);
    b.finish()
}

/// Runs the README's example as a test.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;
