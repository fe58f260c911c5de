//! Types, and sets of them.

use std::collections::BTreeSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Void,
    Int,
    Float,
    Brain,
    Externref,
    Funcref,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Type {
    pub kind: Kind,
    pub lane_bits: u32,
    /// Zero for a scalar.
    pub lanes: u32,
}

pub type Set = BTreeSet<Type>;

impl Type {
    pub const VOID: Self = Self {
        kind: Kind::Void,
        lane_bits: 0,
        lanes: 0,
    };
    pub const I32: Self = Self {
        kind: Kind::Int,
        lane_bits: 32,
        lanes: 0,
    };

    /// Reads `void`, `i32`, `f64`, `bf16`, `v4i32` and the like.
    pub fn parse(name: &str) -> Option<Self> {
        let sizeless = [
            ("void", Kind::Void),
            ("externref", Kind::Externref),
            ("funcref", Kind::Funcref),
        ];
        if let Some((_, kind)) = sizeless.into_iter().find(|&(each, _)| each == name) {
            return Some(Self { kind, ..Self::VOID });
        }
        let (lanes, lane) = match name.strip_prefix('v') {
            Some(rest) => rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?),
            None => ("0", name),
        };
        let kinds = [("i", Kind::Int), ("f", Kind::Float), ("bf", Kind::Brain)];
        let (bits, kind) = kinds
            .into_iter()
            .find_map(|(prefix, kind)| Some((lane.strip_prefix(prefix)?, kind)))?;
        Some(Self {
            kind,
            lane_bits: bits.parse().ok()?,
            lanes: lanes.parse().ok()?,
        })
    }

    pub fn bytes(self) -> u32 {
        self.lane_bits * self.lanes.max(1) / 8
    }

    /// The scalar that carries one lane: narrow integers travel in an `i32`.
    pub fn carried_lane(self) -> Self {
        if self.kind == Kind::Int && self.lane_bits < 32 {
            Self::I32
        } else {
            Self { lanes: 0, ..self }
        }
    }

    /// What a comparison of this type gives.
    pub fn condition(self) -> Self {
        if self.lanes == 0 {
            Self::I32
        } else {
            Self {
                kind: Kind::Int,
                ..self
            }
        }
    }

    pub fn to_rust(self) -> String {
        let lane = match self.kind {
            Kind::Void => "Type::VOID".into(),
            Kind::Int if self.lane_bits > 128 => format!("Type::from_raw({})", self.lane_bits),
            Kind::Int => format!("Type::I{}", self.lane_bits),
            Kind::Float => format!("Type::F{}", self.lane_bits),
            Kind::Brain => "Type::BF16".into(),
            Kind::Externref => "Type::EXTERNREF".into(),
            Kind::Funcref => "Type::FUNCREF".into(),
        };
        if self.lanes == 0 {
            lane
        } else {
            format!("{lane}.with_lanes({})", self.lanes)
        }
    }
}
