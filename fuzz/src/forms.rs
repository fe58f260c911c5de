//! Types, and every pure operation at each, for the targets that work below the text.

use dagling_host_tests::generate::Choices;
use dagling_targets::ir::Shape;
use dagling_targets::{FloatCondition, IntCondition, Opcode, Opcode::*, Type};

const FLOATS: [Type; 6] = [
    Type::F32,
    Type::F64,
    Type::F16,
    Type::BF16,
    Type::F128,
    Type::F80,
];
/// The combiner has most rules for these.
const COMMON: [Opcode; 20] = [
    Add, Sub, Mul, UDiv, SDiv, URem, SRem, And, Or, Xor, Shl, LShr, AShr, ICmp, Select, Trunc,
    ZExt, SExt, Shuffle, FCmp,
];

/// An operation with its types.
pub struct Form {
    pub opcode: Opcode,
    pub ty: Type,
    pub operands: Vec<Type>,
    pub detail: u32,
    pub mask: Vec<u16>,
}

fn integer(choices: &mut Choices) -> Type {
    let bits = match choices.u8(..16) {
        0..=11 => choices.pick(&[32, 64, 8, 16, 1, 32, 64, 128]),
        12 | 13 => choices.u32(1..=64),
        _ => choices.u32(65..=300),
    };
    Type::int(bits).expect("the width is within the limit")
}

pub fn any_type(choices: &mut Choices) -> Type {
    let lane = if choices.u8(..4) == 3 {
        choices.pick(&FLOATS)
    } else {
        integer(choices)
    };
    if !choices.bool() {
        return lane;
    }
    let filling = |bits: u32| (bits / lane.bits()).clamp(1, 128);
    let lanes = choices.pick(&[
        filling(128),
        filling(128),
        filling(256),
        filling(64),
        1,
        2,
        3,
        4,
        5,
        7,
        8,
        16,
        17,
    ]);
    lane.with_lanes(if choices.u8(..16) == 15 {
        filling(1024)
    } else {
        lanes
    })
}

fn takes(opcode: Opcode, ty: Type) -> bool {
    match opcode {
        BSwap => ty.is_int() && ty.lane_bits().is_multiple_of(16),
        Select | Freeze | Bitcast => true,
        Splat | BuildVector => !ty.is_vector(),
        ExtractLane | InsertLane | Shuffle | Reduce => ty.is_vector(),
        ReduceOrdered => ty.is_vector() && ty.is_float(),
        ICmp | Trunc | ZExt | SExt | SiToFp | UiToFp => ty.is_int(),
        PtrToInt | IntToPtr => false,
        FCmp | IsFpClass | Frexp | PowI | Ldexp => ty.is_float(),
        _ => match opcode.shape() {
            Shape::IntUnary | Shape::IntBinary | Shape::IntTernary => ty.is_int(),
            Shape::Overflow | Shape::FixedPoint | Shape::ThreeWay => ty.is_int(),
            Shape::FloatUnary
            | Shape::FloatBinary
            | Shape::FloatTernary
            | Shape::FloatPair
            | Shape::Cast => ty.is_float(),
            _ => false,
        },
    }
}

impl Form {
    /// An operation that has an operand of `ty`, which holds numbers.
    pub fn taking(choices: &mut Choices, ty: Type) -> Self {
        let candidates = if choices.bool() { Opcode::ALL } else { &COMMON };
        let opcode = choices.pick(
            &candidates
                .iter()
                .copied()
                .filter(|&opcode| takes(opcode, ty))
                .collect::<Vec<_>>(),
        );
        let operands = vec![ty; opcode.inline_operands().unwrap_or(0)];
        let mut form = Self {
            opcode,
            ty,
            operands,
            detail: 0,
            mask: vec![],
        };
        let truth = ty.with_lane(Type::I1);
        match opcode {
            ICmp => (form.ty, form.detail) = (truth, choices.pick(IntCondition::ALL) as u32),
            FCmp => (form.ty, form.detail) = (truth, choices.pick(FloatCondition::ALL) as u32),
            IsFpClass => (form.ty, form.detail) = (truth, choices.u32(..1 << 10)),
            SCmp | UCmp => form.ty = ty.with_lane(choices.pick(&[Type::I8, Type::I32, Type::I128])),
            Select => form.operands[0] = choices.pick(&[truth, Type::I1]),
            PowI => form.operands[1] = Type::I32,
            Ldexp => form.operands[1] = ty.with_lane(integer(choices)),
            Splat => form.ty = ty.with_lanes(choices.u32(1..=17)),
            BuildVector => {
                form.ty = ty.with_lanes(choices.u32(1..=8));
                form.operands = vec![ty; form.ty.lanes() as usize];
            }
            ExtractLane => {
                (form.ty, form.operands[1]) =
                    (ty.lane(), choices.pick(&[Type::I32, Type::I64, Type::I8]))
            }
            InsertLane => {
                form.operands = vec![
                    ty,
                    ty.lane(),
                    choices.pick(&[Type::I32, Type::I64, Type::I8]),
                ]
            }
            Shuffle => {
                form.mask = mask(choices, ty.lanes());
                form.ty = ty.with_lanes(form.mask.len() as u32);
            }
            Reduce => {
                let all: &[_] = match ty.is_int() {
                    true => &[Add, Mul, And, Or, Xor, SMin, SMax, UMin, UMax],
                    false => &[Minimum, Maximum, MinNum, MaxNum, FAdd, FMul],
                };
                form.ty = ty.lane();
                form.detail = choices.pick(all) as u32;
            }
            ReduceOrdered => {
                form.ty = ty.lane();
                form.operands[0] = ty.lane();
                form.detail = choices.pick(&[FAdd, FMul]) as u32;
            }
            _ if opcode.shape() == Shape::FixedPoint => {
                form.detail =
                    choices.u32(..ty.lane_bits() + u32::from(opcode.name().starts_with('u')));
            }
            _ if opcode.shape() == Shape::Cast => {
                (form.opcode, form.ty) = conversion(choices, opcode, ty)
            }
            _ => {}
        }
        form
    }
}

/// `opcode` from `from`, or its opposite if the chosen type asks for that.
fn conversion(choices: &mut Choices, opcode: Opcode, from: Type) -> (Opcode, Type) {
    let to = match opcode {
        Bitcast => {
            let lanes = [
                Type::I1,
                Type::I8,
                Type::I16,
                Type::I32,
                Type::I64,
                Type::F32,
                Type::F64,
                Type::F16,
            ];
            let dividing = lanes
                .into_iter()
                .filter(|lane| from.bits().is_multiple_of(lane.bits()));
            let vectors = dividing.filter_map(|lane| {
                lane.vector(from.bits() / lane.bits())
                    .filter(|ty| ty.lanes() <= 128)
            });
            let floats = FLOATS
                .into_iter()
                .filter(|float| float.bits() == from.bits());
            let all: Vec<_> = [from]
                .into_iter()
                .chain(Type::int(from.bits()))
                .chain(vectors)
                .chain(floats)
                .collect();
            return (Bitcast, choices.pick(&all));
        }
        FpTrunc | FpExt | SiToFp | UiToFp => from.with_lane(choices.pick(&FLOATS)),
        _ => from.with_lane(integer(choices)),
    };
    let narrows = to.lane_bits() < from.lane_bits();
    match opcode {
        Trunc | ZExt | SExt | FpTrunc | FpExt if to.lane_bits() == from.lane_bits() => {
            (Bitcast, to)
        }
        Trunc | ZExt | SExt if narrows => (Trunc, to),
        Trunc => (ZExt, to),
        FpTrunc | FpExt => (if narrows { FpTrunc } else { FpExt }, to),
        _ => (opcode, to),
    }
}

/// Regular masks reach the instructions that targets have for them, and irregular ones their last
/// resorts.
fn mask(choices: &mut Choices, lanes: u32) -> Vec<u16> {
    let length = choices.pick(&[
        lanes,
        lanes,
        lanes,
        lanes.div_ceil(2),
        (2 * lanes).min(128),
        3,
    ]);
    let kind = choices.u8(..6);
    let start = choices.u32(..lanes);
    let source = |lane: u32| match kind {
        0 => start,
        1 => start + lane,
        2 => start + 2 * lane,
        3 => lane / 2 + lane % 2 * lanes + start,
        4 => lane ^ start,
        _ => choices.u32(..2 * lanes),
    };
    (0..length)
        .map(source)
        .map(|lane| (lane % (2 * lanes)) as u16)
        .collect()
}
