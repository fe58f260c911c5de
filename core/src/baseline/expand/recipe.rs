//! A short list of operations on scalars, and the words in which expansions are written.
//!
//! Each word adds a step, and returns the temporary that the step will define.

use crate::arena::{Region, Vec};
use crate::baseline::{Kind, Leaf, Machine, Operation, Selector};
use crate::ir::runtime::Runtime;
use crate::ir::{Access, FloatCondition, IntCondition, Opcode};
use crate::support::low_mask;

use Opcode::*;

pub(super) struct Recipe<'r, 'f, 'm, 's, M> {
    pub selector: &'r mut Selector<'f, 'm, M>,
    pub steps: Vec<'s, Operation>,
    /// The second result of what is being expanded, if it has one.
    pub second: Leaf,
}

impl<'r, 'f, 'm, 's, M> Recipe<'r, 'f, 'm, 's, M> {
    pub fn new(selector: &'r mut Selector<'f, 'm, M>, region: Region<'s>) -> Self {
        Self {
            selector,
            steps: Vec::new(region),
            second: Leaf::NONE,
        }
    }
}

impl<M: Machine> Recipe<'_, '_, '_, '_, M> {
    #[inline(never)]
    pub fn make(&mut self, opcode: Opcode, kind: Kind, operands: &[Leaf], detail: u32) -> Leaf {
        let mut step = Operation::new(opcode, detail, self.selector.temporary(kind));
        for (place, &operand) in step.operands.iter_mut().zip(operands) {
            *place = operand;
        }
        let pushed = self.steps.push(step);
        self.selector.machine.keep(pushed);
        step.to
    }

    /// The kind of the integer with so many `bits`.
    #[inline(never)]
    pub fn int(&self, bits: u32) -> Kind {
        self.selector.cx.int(bits)
    }

    /// The number `bits`, of the kind of `like`.
    #[inline(never)]
    pub fn like(&mut self, like: Leaf, bits: u64) -> Leaf {
        self.selector.number(like.kind(), bits)
    }

    pub fn zero(&self, like: Leaf) -> Leaf {
        Leaf::small(like.kind(), 0)
    }

    #[inline(never)]
    pub fn ones(&mut self, like: Leaf) -> Leaf {
        self.like(like, u64::MAX)
    }

    /// The number with only the top bit of the kind of `like`, or with all the others.
    #[inline(never)]
    pub fn sign_bit(&mut self, like: Leaf) -> Leaf {
        self.like(like, !low_mask(like.bits() - 1))
    }

    #[inline(never)]
    pub fn magnitude_bits(&mut self, like: Leaf) -> Leaf {
        self.like(like, low_mask(like.bits() - 1))
    }

    #[inline(never)]
    pub fn unary(&mut self, opcode: Opcode, a: Leaf) -> Leaf {
        self.binary(opcode, a, Leaf::NONE)
    }

    #[inline(never)]
    pub fn binary(&mut self, opcode: Opcode, a: Leaf, b: Leaf) -> Leaf {
        self.make(opcode, a.kind(), &[a, b], 0)
    }

    /// `opcode` of `a` and a small number.
    #[inline(never)]
    pub fn with(&mut self, opcode: Opcode, a: Leaf, number: u32) -> Leaf {
        let b = self.like(a, number.into());
        self.binary(opcode, a, b)
    }

    pub fn not(&mut self, a: Leaf) -> Leaf {
        let ones = self.ones(a);
        self.binary(Xor, a, ones)
    }

    /// The sign bit in every bit.
    #[inline(never)]
    pub fn sign_fill(&mut self, a: Leaf) -> Leaf {
        self.with(AShr, a, a.bits() - 1)
    }

    #[inline(never)]
    pub fn compare(&mut self, condition: IntCondition, a: Leaf, b: Leaf) -> Leaf {
        self.make(ICmp, Kind::BOOL, &[a, b], condition as u32)
    }

    #[inline(never)]
    pub fn compare_with_zero(&mut self, condition: IntCondition, a: Leaf) -> Leaf {
        self.compare(condition, a, self.zero(a))
    }

    #[inline(never)]
    pub fn compare_floats(&mut self, condition: FloatCondition, a: Leaf, b: Leaf) -> Leaf {
        self.make(FCmp, Kind::BOOL, &[a, b], condition as u32)
    }

    #[inline(never)]
    pub fn select(&mut self, condition: Leaf, if_true: Leaf, if_false: Leaf) -> Leaf {
        self.make(Select, if_true.kind(), &[condition, if_true, if_false], 0)
    }

    #[inline(never)]
    pub fn cast(&mut self, opcode: Opcode, kind: Kind, a: Leaf) -> Leaf {
        self.make(opcode, kind, &[a], 0)
    }

    /// The bits of `a`, as a `kind` of the same width.
    #[inline(never)]
    pub fn reinterpret(&mut self, kind: Kind, a: Leaf) -> Leaf {
        if a.kind() == kind {
            return a;
        }
        self.cast(Bitcast, kind, a)
    }

    pub fn bits_of(&mut self, a: Leaf) -> Leaf {
        self.reinterpret(self.int(a.bits()), a)
    }

    /// The integer `a` as one of `bits` bits.
    #[inline(never)]
    pub fn resize(&mut self, a: Leaf, bits: u32, is_signed: bool) -> Leaf {
        let opcode = match bits.cmp(&a.bits()) {
            core::cmp::Ordering::Equal => return a,
            core::cmp::Ordering::Less => Trunc,
            _ if is_signed => SExt,
            _ => ZExt,
        };
        self.cast(opcode, self.int(bits), a)
    }

    /// The integer `a` in all of its registers.
    #[inline(never)]
    pub fn widen(&mut self, a: Leaf, is_signed: bool) -> Leaf {
        self.resize(a, a.filled().bits(), is_signed)
    }

    /// The address of eight bytes in the frame.
    pub fn area(&mut self) -> Leaf {
        self.selector.temporary_area(8, 8)
    }

    #[inline(never)]
    pub fn load(&mut self, kind: Kind, address: Leaf, access: Access) -> Leaf {
        self.make(Load, kind, &[address], access.0)
    }

    #[inline(never)]
    pub fn store(&mut self, address: Leaf, value: Leaf, access: Access) -> Leaf {
        self.make(Store, Kind::VOID, &[address, value], access.0)
    }

    pub fn call(&mut self, routine: Runtime, result: Kind, arguments: &[Leaf]) -> Leaf {
        self.make(Call, result, arguments, routine.raw().into())
    }

    /// Calls the routine that does `opcode` on whole integers of the kind of `a`.
    #[inline(never)]
    pub fn call_for_integers(&mut self, opcode: Opcode, a: Leaf, b: Leaf) -> Leaf {
        let ty = a.scalar().ty();
        self.call(self.selector.cx.routine(opcode, ty, ty), a.kind(), &[a, b])
    }
}
