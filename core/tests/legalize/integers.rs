//! Integer operations, one at a time.

use dagling_core::ir::Shape;
use dagling_core::{Flags, IntCondition, Opcode, Opcode::*, Type};

use crate::program::Program;
use crate::targets::{TARGETS, Target};
use crate::values::{Bits, Random, types};

pub const SCALARS: &str = "i1 i2 i7 i8 i16 i24 i32 i33 i48 i64 i65 i96 i128 i200 i256";
pub const VECTORS: &str =
    "v8i1 v3i8 v16i8 v40i8 v5i13 v2i16 v16i16 v1i32 v3i32 v4i32 v12i32 v2i64 v3i64 v2i65";

/// Division at these widths, and in fixed point, is expanded on the IR.
pub fn targets_for(opcode: Opcode, ty: Type) -> Vec<&'static Target> {
    let is_served = |target: &&Target| match opcode {
        SDivFix | UDivFix | SDivFixSat | UDivFixSat => false,
        UDiv | SDiv | URem | SRem => ty.lane_bits() <= target.legality.description.runtime_int_bits,
        _ => true,
    };
    TARGETS.iter().filter(is_served).collect()
}

/// Every integer operation at `ty`: its opcode, its result, how many operands it has, and its
/// detail.
fn operations(ty: Type) -> Vec<(Opcode, Type, usize, u32)> {
    let bits = ty.lane_bits();
    let variants = |&opcode: &Opcode| match opcode.shape() {
        _ if opcode == BSwap && !bits.is_multiple_of(16) => vec![],
        _ if opcode == ICmp => IntCondition::ALL
            .iter()
            .map(|&condition| (ICmp, ty.with_lane(Type::I1), 2, condition as u32))
            .collect(),
        Shape::IntUnary | Shape::IntBinary | Shape::IntTernary | Shape::Overflow => {
            vec![(opcode, ty, opcode.inline_operands().unwrap(), 0)]
        }
        Shape::ThreeWay => {
            vec![
                (opcode, ty.with_lane(Type::I8), 2, 0),
                (opcode, ty.with_lane(Type::int(2).unwrap()), 2, 0),
            ]
        }
        Shape::FixedPoint => {
            let most = bits - u32::from(opcode.name().starts_with('s'));
            [0, bits / 2, most]
                .map(|scale| (opcode, ty, 2, scale))
                .to_vec()
        }
        _ => vec![],
    };
    Opcode::ALL.iter().flat_map(variants).collect()
}

/// Moves a right operand to where the operation is defined.
fn defined(opcode: Opcode, operand: Bits) -> Bits {
    let lane_type = operand.ty.lane();
    Bits::from_lanes(operand.ty, |lane| match (opcode, operand.lane(lane)) {
        (Shl | LShr | AShr | SShlSat | UShlSat, amount) => {
            Bits::new(lane_type, amount.low() % u64::from(lane_type.bits()))
        }
        (UDiv | SDiv | URem | SRem, divisor) if divisor == Bits::new(lane_type, 0) => {
            Bits::new(lane_type, 1)
        }
        (_, other) => other,
    })
}

fn with_constant(
    opcode: Opcode,
    result: Type,
    count: usize,
    detail: u32,
    constant: Bits,
) -> Program {
    let mut program = Program::default();
    let mut operands: Vec<_> = (1..count).map(|_| program.input(constant.ty)).collect();
    operands.push(program.constant(constant));
    let result = program.apply(opcode, result, &operands, detail);
    program.returning(result)
}

fn check_every_operation(ty: Type, rows: usize) {
    let mut random = Random::seeded(ty.raw().into());
    for (opcode, result, count, detail) in operations(ty) {
        let program = Program::single(opcode, result, &vec![ty; count], detail);
        let targets = targets_for(opcode, ty);
        let mut samples = program.sample(&mut random, rows);
        samples
            .iter_mut()
            .for_each(|row| row[count - 1] = defined(opcode, row[count - 1].clone()));
        program.check_on(&targets, &samples);
        let scalar = random.sample(ty.lane());
        for constant in [random.sample(ty), Bits::from_lanes(ty, |_| scalar.clone())] {
            let program = with_constant(opcode, result, count, detail, defined(opcode, constant));
            program.check_on(
                &targets,
                &program.sample(&mut random, if count == 1 { 1 } else { rows / 2 }),
            );
        }
    }
}

#[test]
fn scalars() {
    types(SCALARS)
        .into_iter()
        .for_each(|ty| check_every_operation(ty, 24));
}

#[test]
fn vectors() {
    types(VECTORS)
        .into_iter()
        .for_each(|ty| check_every_operation(ty, 2));
}

#[test]
fn pairs_of_bytes() {
    let step = if std::env::var_os("DAGLING_THOROUGH").is_some() {
        1
    } else {
        7
    };
    let byte = |value: u64| Bits::new(Type::I8, value);
    for (opcode, result, count, detail) in operations(Type::I8) {
        let program = Program::single(opcode, result, &vec![Type::I8; count], detail);
        let row = |index: u64| {
            [index, index >> 8, index * 37 / 11][..count]
                .iter()
                .copied()
                .map(byte)
                .collect()
        };
        let rows: Vec<Vec<Bits>> = (0..1 << (8 * count.min(2)))
            .step_by(if count == 1 { 1 } else { step })
            .map(row)
            .collect();
        targets_for(opcode, Type::I8)
            .first()
            .inspect(|target| program.check_optimized(target, &rows));
    }
}

#[test]
fn the_widest_integer() {
    let ty = Type::int(4096).unwrap();
    let mut random = Random::seeded(1);
    for opcode in [Add, Shl, AShr, RotL, Ctlz, BSwap, SAddSat] {
        let program = Program::single(opcode, ty, &vec![ty; opcode.inline_operands().unwrap()], 0);
        let mut rows = program.sample(&mut random, 3);
        rows.iter_mut()
            .flat_map(|row| row.get_mut(1))
            .for_each(|amount| *amount = defined(opcode, amount.clone()));
        program.check(&rows);
    }
}

#[test]
fn division_by_constants() {
    let mut random = Random::seeded(2);
    for ty in types("i8 i16 i31 i32 i64 v16i8 v8i16 v4i32 i128 i200") {
        let small = (1..=14)
            .chain([25, 100, 127, 255, 641, 1000])
            .map(|divisor| Bits::new(ty.lane(), divisor));
        let sampled: Vec<Bits> = (0..if ty.lane_bits() > 64 { 0 } else { 20 })
            .map(|_| random.sample(ty.lane()))
            .collect();
        for divisor in small.chain(sampled) {
            let divisor = defined(UDiv, Bits::from_lanes(ty, |_| divisor.clone()));
            for opcode in [UDiv, SDiv, URem, SRem] {
                let program = with_constant(opcode, ty, 2, 0, divisor.clone());
                let rows = program.sample(&mut random, 32 / ty.lanes() as usize);
                program.check_on(&[&TARGETS[1], &TARGETS[3]], &rows);
            }
            if ty.lane_bits() <= 64 {
                check_exact_division(&mut random, &divisor);
            }
        }
    }
}

fn check_exact_division(random: &mut Random, divisor: &Bits) {
    for (divide, remainder) in [(UDiv, URem), (SDiv, SRem)] {
        let mut program = Program::default();
        let input = program.input(divisor.ty);
        let divisor = program.constant(divisor.clone());
        let ty = program.ty(input);
        let excess = program.apply(remainder, ty, &[input, divisor], 0);
        let multiple = program.apply(Sub, ty, &[input, excess], 0);
        let quotient = program.apply(divide, ty, &[multiple, divisor], Flags::EXACT.0);
        let program = program.returning(quotient);
        program.check_optimized(&TARGETS[3], &program.sample(random, 4));
    }
}

#[test]
fn changes_of_width() {
    let mut random = Random::seeded(3);
    for from in types(SCALARS).into_iter().chain(types(VECTORS)) {
        for to in types("i1 i8 i13 i16 i32 i33 i64 i128")
            .into_iter()
            .map(|lane| from.with_lane(lane))
        {
            let opcodes: &[Opcode] = if to.lane_bits() < from.lane_bits() {
                &[Trunc]
            } else {
                &[ZExt, SExt]
            };
            for &opcode in opcodes.iter().filter(|_| to != from) {
                let program = Program::single(opcode, to, &[from], 0);
                program.check(&program.sample(&mut random, 4));
            }
        }
    }
}
