//! One instruction of the IR, and a typed view of each format that an instruction can have.
//!
//! An instruction must be small, since a function is an array of them in the caller's buffer. So it
//! is an opcode, a type and three plain words, whose meaning depends on the opcode. Only this file
//! knows that meaning: everything else makes an instruction with a constructor, and reads it
//! through a view such as [`Inst::as_branch`]. A view of another format gives nonsense, but never
//! panics.
//!
//! | Format | Words |
//! |---|---|
//! | Up to two operands | The operands, and a *detail* in the last word: see [`Shape`] |
//! | Three operands | The operands |
//! | Any number of operands | The span of the operands, nothing, a detail |
//! | `Const`, `Global` | The low bits or the offset in two words, and then a span or the symbol |
//! | `Phi` | The span of the incoming edges, the block's next phi, the block |
//! | Terminators | The operand, then the blocks, or a block and the span of the cases |

use core::hint::select_unpredictable;

use super::{Access, Block, Effect, Flags, Opcode, Shape, Symbol, Type, Value};
use crate::arena::Span;
use crate::support::{UNWINDS, mix};

/// An instruction, in 16 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inst {
    opcode: Opcode,
    /// The type's low bits, and those above them.
    ty_low: u16,
    ty_high: u8,
    words: [u32; 3],
}

/// An operation on two values, such as an addition or a comparison.
#[derive(Clone, Copy)]
pub struct Binary {
    pub left: Value,
    pub right: Value,
}

/// A `Select`.
#[derive(Clone, Copy)]
pub struct Choice {
    pub condition: Value,
    pub if_true: Value,
    pub if_false: Value,
}

/// A store, a scatter or an atomic update.
#[derive(Clone, Copy)]
pub struct Write {
    pub address: Value,
    pub value: Value,
    pub access: Access,
}

/// A `PtrAdd`, which computes `base + index * stride`.
#[derive(Clone, Copy)]
pub struct PointerSum {
    pub base: Value,
    pub index: Value,
    pub stride: u32,
    /// The sum is known not to wrap as an unsigned number.
    pub stays_in_object: bool,
}

/// An `InsertLane`.
#[derive(Clone, Copy)]
pub struct Insertion {
    pub vector: Value,
    pub scalar: Value,
    pub index: Value,
}

/// A `Branch`.
#[derive(Clone, Copy)]
pub struct TwoWay {
    pub condition: Value,
    pub if_true: Block,
    pub if_false: Block,
}

/// An `Invoke`.
#[derive(Clone, Copy)]
pub struct Unwinding {
    /// Where control goes when the call returns.
    pub normal: Block,
    /// Where it goes when the call unwinds.
    pub landing: Block,
    /// The block that the builder was given for that. `prepare` puts the landing before it.
    pub pad: Block,
}

/// A `Switch`. [`Function::cases`](super::Function::cases) gives its cases.
#[derive(Clone, Copy)]
pub struct MultiWay {
    pub value: Value,
    pub default: Block,
}

/// A `Phi`.
#[derive(Clone, Copy)]
pub struct Merge {
    /// Its inputs, among the function's edges.
    pub incoming: Span,
    /// The next phi of the same block, or `Value::NONE`.
    pub next: Value,
    pub block: Block,
}

/// Constructors.
impl Inst {
    pub const NOP: Self = Self::nullary(Opcode::Nop, Type::VOID, 0);
    /// Beside the stride, in the detail of a `PtrAdd`: the sum does not wrap as unsigned.
    pub const NO_WRAP: u32 = 1 << 31;
    /// Beside the number of a check, in the detail of a `Trap`.
    pub const NUMBERED_TRAP: u32 = 1 << 8;

    #[inline]
    const fn new(opcode: Opcode, ty: Type, words: [u32; 3]) -> Self {
        Self {
            opcode,
            ty_low: ty.raw() as u16,
            ty_high: (ty.raw() >> 16) as u8,
            words,
        }
    }

    #[inline]
    pub const fn nullary(opcode: Opcode, ty: Type, detail: u32) -> Self {
        Self::new(opcode, ty, [0, 0, detail])
    }

    /// An instruction that holds its own operands. A third takes the place of `detail`.
    #[inline]
    pub fn with_operands(opcode: Opcode, ty: Type, operands: &[Value], detail: u32) -> Self {
        let mut words = [0, 0, detail];
        for (word, operand) in words.iter_mut().zip(operands) {
            *word = operand.0;
        }
        Self::new(opcode, ty, words)
    }

    /// An instruction whose operands are a span of the function's values.
    #[inline]
    pub const fn listed(opcode: Opcode, ty: Type, operands: Span, detail: u32) -> Self {
        Self::new(opcode, ty, [operands.0, 0, detail])
    }

    /// A constant of at most 64 bits.
    #[inline]
    pub const fn constant(ty: Type, bits: u64) -> Self {
        Self::wide_constant(ty, bits, Span::EMPTY)
    }

    /// A constant with all its words in a span of the function's constants, and its `low` word here
    /// too.
    #[inline]
    pub const fn wide_constant(ty: Type, low: u64, words: Span) -> Self {
        Self::new(Opcode::Const, ty, [low as u32, (low >> 32) as u32, words.0])
    }

    pub const fn undefined(ty: Type) -> Self {
        Self::nullary(Opcode::Undef, ty, 0)
    }

    #[inline]
    pub const fn global(symbol: Symbol, offset: i64) -> Self {
        Self::new(
            Opcode::Global,
            Type::PTR,
            [offset as u32, (offset >> 32) as u32, symbol.raw()],
        )
    }

    #[inline]
    pub const fn phi(ty: Type, phi: Merge) -> Self {
        Self::new(Opcode::Phi, ty, [phi.incoming.0, phi.next.0, phi.block.0])
    }

    pub const fn jump(target: Block) -> Self {
        Self::new(Opcode::Jump, Type::VOID, [0, target.0, 0])
    }

    pub const fn branch(condition: Value, if_true: Block, if_false: Block) -> Self {
        Self::new(
            Opcode::Branch,
            Type::VOID,
            [condition.0, if_true.0, if_false.0],
        )
    }

    pub const fn invoke(edges: Unwinding) -> Self {
        let words = [edges.pad.0, edges.normal.0, edges.landing.0];
        Self::new(Opcode::Invoke, Type::VOID, words)
    }

    pub const fn switch(value: Value, default: Block, cases: Span) -> Self {
        Self::new(Opcode::Switch, Type::VOID, [value.0, default.0, cases.0])
    }

    /// A `JumpTable` on an index, or an `IndirectJump` to an address.
    pub const fn computed_jump(opcode: Opcode, operand: Value, targets: Span) -> Self {
        Self::new(opcode, Type::VOID, [operand.0, 0, targets.0])
    }
}

/// What every format has.
impl Inst {
    #[inline]
    pub const fn opcode(&self) -> Opcode {
        self.opcode
    }

    /// The type of the first result.
    #[inline]
    pub const fn ty(&self) -> Type {
        Type::from_raw((self.ty_high as u32) << 16 | self.ty_low as u32)
    }

    /// What refines the opcode, such as a condition or flags. Each opcode's [`Shape`] says what it
    /// is.
    #[inline]
    pub const fn detail(&self) -> u32 {
        self.words[2]
    }

    #[inline]
    pub const fn set_detail(&mut self, detail: u32) {
        self.words[2] = detail;
    }

    /// The operand at `position`, of an instruction that holds its own operands.
    #[inline]
    pub const fn operand(&self, position: usize) -> Value {
        Value(self.words[position])
    }

    /// The operands that the instruction holds itself, or else the span of those in the function.
    #[inline]
    pub(super) fn own_operands(&self) -> Result<&[Value], Span> {
        let count = self.opcode.inline_operands().ok_or(Span(self.words[0]))?;
        Ok(Value::from_words(&self.words[..count]))
    }

    #[inline]
    pub(super) fn own_operands_mut(&mut self) -> Result<&mut [Value], Span> {
        let count = self.opcode.inline_operands().ok_or(Span(self.words[0]))?;
        Ok(Value::from_words_mut(&mut self.words[..count]))
    }

    /// Maps the values in the instruction's own words: its operands, or the target of an alias.
    /// `map` may also be given other words, and its answers for those are dropped.
    #[inline]
    pub(super) fn map_held_values(&mut self, map: impl Fn(Value) -> Value) {
        let count = self.opcode.inline_operands().unwrap_or(0);
        let count = count + usize::from(self.opcode == Opcode::Alias);
        // A branch on the count would often be mispredicted.
        for (position, word) in self.words.iter_mut().enumerate().take(count.max(2)) {
            *word = select_unpredictable(position < count, map(Value(*word)).0, *word);
        }
    }

    /// Whether the instruction must run even if nothing uses its results.
    #[inline]
    pub const fn has_effect(&self) -> bool {
        match self.opcode.effect() {
            Effect::Pure => false,
            Effect::Reads => Access(self.detail()).is_volatile(),
            Effect::Ordered | Effect::Terminator => true,
        }
    }

    /// Whether it has no place in a block, as a constant, a parameter or a phi does not.
    #[inline]
    pub const fn is_floating(&self) -> bool {
        matches!(self.opcode.shape(), Shape::Floating)
    }

    /// Whether it adds its operands, as an `Or` does if they have no bit in common.
    #[inline]
    pub(crate) fn is_sum(&self) -> bool {
        self.opcode == Opcode::Add
            || self.opcode == Opcode::Or && Flags(self.detail()).contains(Flags::DISJOINT)
    }

    /// A hash of the opcode, the operands and the detail. Its high bits are the good ones.
    pub(crate) fn digest(&self) -> u32 {
        self.words.into_iter().fold(self.opcode as u32, mix)
    }
}

/// Views.
impl Inst {
    #[inline]
    pub const fn as_binary(&self) -> Binary {
        Binary {
            left: self.operand(0),
            right: self.operand(1),
        }
    }

    #[inline]
    pub const fn as_select(&self) -> Choice {
        Choice {
            condition: self.operand(0),
            if_true: self.operand(1),
            if_false: self.operand(2),
        }
    }

    #[inline]
    pub const fn as_write(&self) -> Write {
        Write {
            address: self.operand(0),
            value: self.operand(1),
            access: Access(self.detail()),
        }
    }

    #[inline]
    pub const fn as_pointer_sum(&self) -> PointerSum {
        let stays_in_object = self.detail() & Self::NO_WRAP != 0;
        PointerSum {
            base: self.operand(0),
            index: self.operand(1),
            stride: self.stride(),
            stays_in_object,
        }
    }

    #[inline]
    pub const fn as_insertion(&self) -> Insertion {
        Insertion {
            vector: self.operand(0),
            scalar: self.operand(1),
            index: self.operand(2),
        }
    }

    #[inline]
    pub const fn as_phi(&self) -> Merge {
        Merge {
            incoming: Span(self.words[0]),
            next: Value(self.words[1]),
            block: Block(self.words[2]),
        }
    }

    #[inline]
    pub const fn as_branch(&self) -> TwoWay {
        TwoWay {
            condition: self.operand(0),
            if_true: Block(self.words[1]),
            if_false: Block(self.words[2]),
        }
    }

    #[inline]
    pub const fn as_switch(&self) -> MultiWay {
        MultiWay {
            value: self.operand(0),
            default: Block(self.words[1]),
        }
    }

    /// Unlike the other views, this tells whether the instruction has the format.
    #[inline(always)]
    pub const fn as_invoke(&self) -> Option<Unwinding> {
        if !UNWINDS || !matches!(self.opcode, Opcode::Invoke) {
            return None;
        }
        Some(Unwinding {
            normal: Block(self.words[1]),
            landing: Block(self.words[2]),
            pad: Block(self.words[0]),
        })
    }

    /// Where a `Jump` goes.
    #[inline]
    pub const fn jump_target(&self) -> Block {
        Block(self.words[1])
    }

    /// The bytes to an element, for a `PtrAdd`.
    #[inline]
    pub const fn stride(&self) -> u32 {
        self.detail() & !Self::NO_WRAP
    }

    /// The low 64 bits of a `Const`, or the offset of a `Global`.
    #[inline]
    pub const fn bits(&self) -> u64 {
        (self.words[1] as u64) << 32 | self.words[0] as u64
    }

    /// What a `Global` or a `ThreadLocal` names.
    pub const fn symbol(&self) -> Symbol {
        Symbol::from_raw(self.detail() % (1 << Symbol::BITS))
    }

    /// How many blocks a terminator names in its own words.
    #[inline]
    pub const fn direct_successors(&self) -> usize {
        match self.opcode {
            Opcode::Jump | Opcode::Switch => 1,
            Opcode::Branch => 2,
            Opcode::Invoke if UNWINDS => 2,
            _ => 0,
        }
    }

    /// One of the [`direct_successors`](Self::direct_successors).
    #[inline]
    pub const fn direct_successor(&self, position: usize) -> Block {
        Block(self.words[1 + position])
    }

    pub const fn set_direct_successor(&mut self, position: usize, block: Block) {
        self.words[1 + position] = block.0;
    }
}
