//! Types and constants in IR text.

use dagling_rulegen::{Kind, Pattern, Type};
use dagling_targets::support::low_mask;
use dagling_targets::target::patterns::Subject;
use dagling_targets::{Opcode, RelocationModel, Target};
use fastrand::Rng;

/// What a value must be for its user to be defined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Any,
    /// A shift amount or a lane's index.
    Below(u32),
    Divisor,
    Positive,
}

const INTEGERS: &[i64] = &[
    0,
    1,
    2,
    3,
    4,
    5,
    7,
    8,
    9,
    15,
    16,
    31,
    32,
    63,
    127,
    128,
    255,
    256,
    1000,
    4096,
    32767,
    65535,
    0x12345,
    0xFF_0000,
    0x7FFF_FFFF,
    0x8000_0000,
    0xFFFF_FFFF,
    0x1_2345_6789,
    i64::MAX,
    i64::MIN,
    -1,
    -2,
    -5,
    -128,
    -256,
    -0xFF01,
    -32768,
    -0x8000_0000,
];
/// Exact in every format, as are their products and sums.
const FLOATS: &[f64] = &[
    0.0, 0.25, 0.5, 1.0, 1.5, 2.5, 3.75, 7.0, 100.0, -0.5, -1.0, -2.5, -3.75, -100.0,
];

pub fn spell(ty: Type) -> String {
    let lane = match (ty.kind, ty.lane_bits) {
        (Kind::Int, bits) => format!("i{bits}"),
        (Kind::Float, 16) => "half".into(),
        (Kind::Float, 32) => "float".into(),
        (Kind::Float, 64) => "double".into(),
        (Kind::Float, _) => "fp128".into(),
        (Kind::Brain, _) => "bfloat".into(),
        (Kind::Externref, _) => "ptr addrspace(10)".into(),
        (Kind::Funcref, _) => "ptr addrspace(20)".into(),
        (Kind::Void, _) => "void".into(),
    };
    if ty.lanes == 0 {
        lane
    } else {
        format!("<{} x {lane}>", ty.lanes)
    }
}

pub fn integers(ty: Type, lane_bits: u32) -> Type {
    Type {
        kind: Kind::Int,
        lane_bits,
        ..ty
    }
}

pub fn booleans(ty: Type) -> Type {
    integers(ty, 1)
}

pub fn lane_of(ty: Type) -> Type {
    Type { lanes: 0, ..ty }
}

fn in_lanes(ty: Type, mut lane: impl FnMut() -> String) -> String {
    if ty.lanes == 0 {
        return lane();
    }
    let lanes: Vec<_> = (0..ty.lanes)
        .map(|_| format!("{} {}", spell(lane_of(ty)), lane()))
        .collect();
    format!("<{}>", lanes.join(", "))
}

fn integer(rng: &mut Rng, bits: u32, role: Role) -> u64 {
    let number = if rng.u8(..4) == 0 {
        rng.u64(..)
    } else {
        INTEGERS[rng.usize(..INTEGERS.len())] as u64
    } & low_mask(bits);
    match role {
        Role::Below(limit) => number % u64::from(limit),
        Role::Divisor if number == 0 || number == low_mask(bits) => 3,
        _ => number,
    }
}

fn float(rng: &mut Rng, ty: Type, role: Role) -> String {
    let number = FLOATS[rng.usize(usize::from(role == Role::Divisor)..FLOATS.len())];
    let bits = if role == Role::Positive {
        number.abs()
    } else {
        number
    }
    .to_bits();
    if ty.lane_bits == 128 {
        format!("0xL{:016X}{bits:016X}", bits >> 40)
    } else {
        format!("0x{bits:016X}")
    }
}

pub fn random(rng: &mut Rng, ty: Type, role: Role) -> String {
    in_lanes(ty, || {
        if ty.kind == Kind::Int {
            integer(rng, ty.lane_bits, role).to_string()
        } else {
            float(rng, ty, role)
        }
    })
}

/// A constant that the predicates of `pattern` accept.
pub fn constant(
    rng: &mut Rng,
    target: &dyn Target,
    pattern: &Pattern,
    ty: Type,
    role: Role,
) -> Option<String> {
    if pattern.number.is_none()
        && (ty.kind != Kind::Int || pattern.predicates.is_empty() && rng.bool())
    {
        return Some(if rng.u8(..4) == 0 && role == Role::Any {
            "zeroinitializer".into()
        } else {
            random(rng, ty, role)
        });
    }
    let lane = dagling_targets::Type::int(ty.lane_bits)?;
    let is_accepted = |&number: &u64| {
        let repeated = if ty.lanes == 0 {
            number
        } else {
            u64::MAX / low_mask(ty.lane_bits) * number
        };
        let words = vec![repeated; ty.bytes().div_ceil(8) as usize];
        let ty = if ty.lanes == 0 {
            lane
        } else {
            lane.with_lanes(ty.lanes)
        };
        let model = RelocationModel::Pic;
        let features = target.legality().features;
        let subject = Subject {
            opcode: Opcode::Const,
            ty,
            aux: repeated,
            words: &words,
            mask: &[],
            signed_width: u8::MAX,
            width: u8::MAX,
            model,
            features,
        };
        pattern
            .predicates
            .iter()
            .all(|&predicate| target.rules().predicates[predicate](&subject).is_some())
    };
    let number = match pattern.number {
        Some(number) => number as u64 & low_mask(ty.lane_bits),
        None => (0..100)
            .map(|_| integer(rng, ty.lane_bits, role))
            .find(is_accepted)?,
    };
    Some(in_lanes(ty, || number.to_string()))
}
