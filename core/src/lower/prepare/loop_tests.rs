//! The interpreter must find a function's meaning unchanged by the expansions into loops.

extern crate std;

use core::mem::MaybeUninit;
use std::vec;

use super::edit::Editor;
use crate::arena::Arena;
use crate::ir::interpret::{Host, Stop, interpret};
use crate::ir::{
    Access, AtomicOp, Builder, Function, Opcode, Ordering, Param, Signature, Symbol, Type, Value,
};
use crate::target::legality::{Description, Legality};

static LEGALITY: Legality = Legality::new(
    &Description {
        narrowest_atomic: 32,
        ..Description::BASE
    },
    0,
);

/// The operands lie at addresses 0 and 1,024, and the stack grows down from the end.
#[derive(Clone)]
struct Memory {
    bytes: [u8; 8192],
    stack_pointer: u64,
}

impl Host for Memory {
    fn address_of(&mut self, _: Symbol) -> Result<u64, Stop> {
        Err(Stop)
    }

    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Stop> {
        bytes.copy_from_slice(&self.bytes[address as usize..][..bytes.len()]);
        Ok(())
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Stop> {
        self.bytes[address as usize..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    fn stack_pointer(&mut self) -> &mut u64 {
        &mut self.stack_pointer
    }

    fn call(&mut self, _: u64, _: &Signature<'_>, _: &[u64], _: &mut [u64]) -> Result<(), Stop> {
        Err(Stop)
    }
}

/// Each operand is runs of zeros, of ones and of noise, so that small, negative and equal numbers
/// all occur.
fn memory(seed: u32, size: usize) -> Memory {
    let byte = |at: usize| {
        let operand = crate::support::mix(crate::support::mix(seed, 1), at as u32 / 1024) >> 8;
        let noise =
            crate::support::mix(crate::support::mix(seed, at as u32 % 1024), operand % 3) >> 24;
        if at % 1024 <= (operand / 4) as usize % size {
            noise as u8
        } else {
            [0, 0xFF][operand as usize % 2]
        }
    };
    Memory {
        bytes: core::array::from_fn(byte),
        stack_pointer: 8192,
    }
}

/// `operation` gets two values of `ty`, and its results are stored.
fn check(ty: Type, operation: impl Fn(&mut Builder, Value, Value) -> Value) {
    let mut buffer = vec![MaybeUninit::uninit(); 1 << 20];
    let mut arena = Arena::new(&mut buffer);
    let mut builder = Builder::new(&mut arena, &Signature::new(&[] as &[Param], &[]));
    let [first, second, result, flag] =
        [0, 1024, 2048, 3072].map(|address| builder.int(Type::PTR, address));
    let [a, b] = [first, second].map(|address| builder.load(ty, address, Access::UNALIGNED));
    let value = operation(&mut builder, a, b);
    if builder
        .function()
        .result_type(&builder.function().inst(value), 1)
        .is_some()
    {
        let second = builder.result(value, 1);
        builder.store(flag, second, Access::UNALIGNED);
    }
    builder.store(result, value, Access::UNALIGNED);
    builder.ret(&[]);
    let mut function = builder.finish().unwrap();
    let run = |function: &Function, seed| {
        let mut memory = memory(seed, ty.bytes() as usize);
        interpret(function, &mut memory, &[], &mut [])
            .ok()
            .map(|()| memory.bytes[..4096].to_vec())
    };
    let before: vec::Vec<_> = (0..40)
        .filter_map(|seed| Some((seed, run(&function, seed)?)))
        .collect();
    let opcode = function.inst(value).opcode();
    super::loops::expand_all(
        &mut Editor::new(&mut function, &LEGALITY),
        super::loops::for_any_type,
    )
    .unwrap();
    assert!(
        !before.is_empty() && function.block_count() > 1,
        "{opcode:?} {ty} went untested"
    );
    for (seed, expected) in before {
        assert!(
            run(&function, seed) == Some(expected),
            "{opcode:?} {ty} with seed {seed}"
        );
    }
}

fn int(bits: u32) -> Type {
    Type::int(bits).unwrap()
}

#[test]
fn wide_division() {
    for ty in [int(65), int(128), int(300), int(96).with_lanes(2)] {
        for opcode in [Opcode::UDiv, Opcode::SDiv, Opcode::URem, Opcode::SRem] {
            check(ty, |builder, a, b| builder.apply(opcode, &[a, b]));
        }
    }
}

#[test]
fn fixed_point_division() {
    for ty in [int(8), int(24), int(64), int(16).with_lanes(2)] {
        for scale in [0, ty.lane_bits() / 2, ty.lane_bits() - 1] {
            check(ty, |builder, a, b| {
                builder.fixed_point(Opcode::SDivFixSat, a, b, scale)
            });
            check(ty, |builder, a, b| {
                builder.fixed_point(Opcode::UDivFixSat, a, b, scale + 1)
            });
        }
        for opcode in [Opcode::SDivFix, Opcode::UDivFix] {
            check(ty, |builder, a, b| builder.fixed_point(opcode, a, b, 0));
        }
    }
}

#[test]
fn wide_multiplication() {
    for ty in [
        int(257),
        int(512),
        int(300).with_lanes(2),
        int(256).with_lanes(9),
    ] {
        for opcode in [
            Opcode::Mul,
            Opcode::UMulHigh,
            Opcode::SMulHigh,
            Opcode::UMulOverflow,
            Opcode::SMulOverflow,
        ] {
            check(ty, |builder, a, b| builder.apply(opcode, &[a, b]));
        }
    }
}

#[test]
fn wide_fixed_point_multiplication() {
    for ty in [int(257), int(300).with_lanes(2)] {
        for scale in [0, 7, 200, ty.lane_bits() - 1] {
            for opcode in [Opcode::SMulFix, Opcode::SMulFixSat] {
                check(ty, |builder, a, b| builder.fixed_point(opcode, a, b, scale));
            }
            for opcode in [Opcode::UMulFix, Opcode::UMulFixSat] {
                check(ty, |builder, a, b| {
                    builder.fixed_point(opcode, a, b, scale + 1)
                });
            }
        }
    }
}

#[test]
fn atomic_updates() {
    let floats = AtomicOp::FAdd as u32..=AtomicOp::FMinimum as u32;
    for (ty, address) in [
        (int(8), 3),
        (int(16), 2),
        (int(32), 0),
        (int(128), 0),
        (Type::F16, 2),
        (Type::F64, 0),
    ] {
        let access = Access::aligned(ty.bytes());
        for &operation in AtomicOp::ALL
            .iter()
            .filter(|&&each| floats.contains(&(each as u32)) == ty.is_float())
        {
            check(ty, |builder, _, b| {
                let address = builder.int(Type::PTR, address);
                builder.atomic_update(operation, address, b, access, Ordering::SeqCst)
            });
        }
    }
}

#[test]
fn narrow_exchanges() {
    for (ty, address) in [(int(8), 0), (int(8), 1), (int(16), 0), (int(16), 1026)] {
        check(ty, |builder, a, b| {
            let address = builder.int(Type::PTR, address);
            builder.compare_exchange(address, a, b, Access::aligned(ty.bytes()), Ordering::SeqCst)
        });
    }
}
