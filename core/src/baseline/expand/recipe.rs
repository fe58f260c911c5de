//! A short list of operations on scalars, and the words in which expansions are written.
//!
//! No method here fails. The first failure is kept until the recipe is finished.

use crate::arena::{Region, Vec};
use crate::baseline::{Context, Kind, Node};
use crate::error::{Fault, Result};
use crate::ir::runtime::Runtime;
use crate::ir::{Access, FloatCondition, IntCondition, Opcode};
use crate::support::low_mask;
use crate::target::templates::Scalar;

use Opcode::*;

/// The routine for a compare-exchange takes the most.
pub(super) const MOST_OPERANDS: usize = 6;

/// The result of a step, by that step's position. No recipe has as many steps as a byte counts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Val(u8);

impl Val {
    pub const NONE: Self = Self(u8::MAX);

    pub fn index(self) -> usize {
        self.0.into()
    }

    /// As the only result of an expansion.
    pub fn alone(self) -> Option<[Self; 2]> {
        Some([self, Self::NONE])
    }
}

#[derive(Clone, Copy)]
pub(super) struct Step {
    /// An operation with at most one result, or a leaf.
    pub node: Node,
    pub operands: [Val; MOST_OPERANDS],
    /// The position of the last step that reads it.
    pub last_use: u8,
}

pub(super) struct Recipe<'c, 's> {
    pub cx: &'c Context<'c>,
    steps: Vec<'s, Step>,
    failure: Option<Fault>,
}

impl<'c, 's> Recipe<'c, 's> {
    pub fn new(cx: &'c Context<'c>, region: Region<'s>) -> Self {
        Self {
            cx,
            steps: Vec::new(region),
            failure: None,
        }
    }

    /// The steps, in which `results` are read after the last.
    pub fn finish(mut self, results: [Val; 2]) -> Result<&'s mut [Step]> {
        for result in results {
            self.steps
                .get_mut(result.index())
                .into_iter()
                .for_each(|step| step.last_use = Val::NONE.0);
        }
        self.failure.map_or(Ok(self.steps.into_slice()), Err)
    }
}

impl Recipe<'_, '_> {
    #[inline(never)]
    fn push(&mut self, node: Node, used: &[Val]) -> Val {
        let position = self.steps.len() as u8;
        let mut operands = [Val::NONE; MOST_OPERANDS];
        for (operand, &value) in operands.iter_mut().zip(used) {
            *operand = value;
            self.steps
                .get_mut(value.index())
                .into_iter()
                .for_each(|step| step.last_use = position);
        }
        let pushed = self.steps.push(Step {
            node,
            operands,
            last_use: position,
        });
        self.failure = self.failure.or(pushed.err());
        Val(position)
    }

    pub fn leaf(&mut self, node: Node) -> Val {
        self.push(node, &[])
    }

    #[inline(never)]
    pub fn make(&mut self, opcode: Opcode, kind: Kind, operands: &[Val], detail: u32) -> Val {
        self.push(Node::operation(opcode, kind, detail), operands)
    }

    #[inline(never)]
    pub fn kind(&self, value: Val) -> Kind {
        self.steps
            .get(value.index())
            .map_or(Kind::VOID, |step| step.node.kind)
    }

    pub fn bits(&self, value: Val) -> u32 {
        self.kind(value).bits.into()
    }

    #[inline(never)]
    pub fn number(&mut self, kind: Kind, bits: u64) -> Val {
        self.leaf(Node::number(kind, bits))
    }

    /// The number `bits`, of the type of `like`.
    #[inline(never)]
    pub fn like(&mut self, like: Val, bits: u64) -> Val {
        self.number(self.kind(like), bits)
    }

    /// The number with only the top bit of the type of `like`, or with all the others.
    pub fn sign_bit(&mut self, like: Val) -> Val {
        self.like(like, 1 << (self.bits(like).wrapping_sub(1) % 64))
    }

    pub fn magnitude_bits(&mut self, like: Val) -> Val {
        self.like(like, low_mask(self.bits(like)) >> 1)
    }

    #[inline(never)]
    pub fn unary(&mut self, opcode: Opcode, a: Val) -> Val {
        self.make(opcode, self.kind(a), &[a], 0)
    }

    #[inline(never)]
    pub fn binary(&mut self, opcode: Opcode, a: Val, b: Val) -> Val {
        self.make(opcode, self.kind(a), &[a, b], 0)
    }

    /// `opcode` of `a` and a small number.
    #[inline(never)]
    pub fn with(&mut self, opcode: Opcode, a: Val, number: u32) -> Val {
        let b = self.like(a, number.into());
        self.binary(opcode, a, b)
    }

    pub fn not(&mut self, a: Val) -> Val {
        let ones = self.like(a, u64::MAX);
        self.binary(Xor, a, ones)
    }

    /// The sign bit in every bit.
    #[inline(never)]
    pub fn sign_fill(&mut self, a: Val) -> Val {
        self.with(AShr, a, self.bits(a).wrapping_sub(1))
    }

    #[inline(never)]
    pub fn compare(&mut self, condition: IntCondition, a: Val, b: Val) -> Val {
        self.make(ICmp, Kind::BOOL, &[a, b], condition as u32)
    }

    #[inline(never)]
    pub fn compare_with_zero(&mut self, condition: IntCondition, a: Val) -> Val {
        let zero = self.like(a, 0);
        self.compare(condition, a, zero)
    }

    #[inline(never)]
    pub fn compare_floats(&mut self, condition: FloatCondition, a: Val, b: Val) -> Val {
        self.make(FCmp, Kind::BOOL, &[a, b], condition as u32)
    }

    #[inline(never)]
    pub fn select(&mut self, condition: Val, if_true: Val, if_false: Val) -> Val {
        self.make(
            Select,
            self.kind(if_true),
            &[condition, if_true, if_false],
            0,
        )
    }

    /// Casts `a`, unless it is a `kind` already.
    #[inline(never)]
    pub fn cast(&mut self, opcode: Opcode, kind: Kind, a: Val) -> Val {
        if self.kind(a) == kind {
            a
        } else {
            self.make(opcode, kind, &[a], 0)
        }
    }

    /// The integer `a` as one of `bits` bits.
    #[inline(never)]
    pub fn resize(&mut self, a: Val, bits: u32, is_signed: bool) -> Val {
        let extension = if is_signed { SExt } else { ZExt };
        self.cast(
            if bits < self.bits(a) {
                Trunc
            } else {
                extension
            },
            Kind::int(bits),
            a,
        )
    }

    /// The integer `a` in all of its register.
    pub fn widen(&mut self, a: Val, is_signed: bool) -> Val {
        self.resize(a, self.kind(a).scalar.bits(), is_signed)
    }

    pub fn bits_of(&mut self, a: Val) -> Val {
        self.cast(Bitcast, Kind::int(self.bits(a)), a)
    }

    /// The address of eight bytes in the frame.
    pub fn temporary(&mut self) -> Val {
        self.make(Temporary, self.cx.word, &[], 0)
    }

    pub fn load(&mut self, kind: Kind, address: Val, access: Access) -> Val {
        self.make(Load, kind, &[address], access.0)
    }

    pub fn store(&mut self, address: Val, value: Val, access: Access) -> Val {
        self.make(Store, Kind::VOID, &[address, value], access.0)
    }

    pub fn call(&mut self, routine: Runtime, result: Kind, arguments: &[Val]) -> Val {
        self.make(Call, result, arguments, routine.raw().into())
    }

    /// Calls the routine that does `opcode` at the types of its result and of its first argument.
    #[inline(never)]
    pub fn call_for(&mut self, opcode: Opcode, result: Kind, arguments: &[Val]) -> Val {
        let long_double = self.cx.legality.description.long_double;
        let routine = Runtime::new(
            opcode,
            result.ty(),
            self.kind(arguments[0]).ty(),
            long_double,
        );
        self.call(routine, result, arguments)
    }
}

impl Kind {
    pub(super) const BOOL: Self = Self::int(1);

    pub(super) const fn int(bits: u32) -> Self {
        let scalar = if bits > 32 { Scalar::I64 } else { Scalar::I32 };
        Self {
            scalar,
            bits: bits as u8,
            is_float: false,
        }
    }
}
