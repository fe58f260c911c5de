//! Finds the operations that become loops, such as very wide division, and puts each one's
//! expansion in its place.
//!
//! The block is split at the operation, the expansion's blocks go between the halves, and the
//! operation itself turns into a copy of the result. So its users need no change.

use super::edit::Editor;
use super::{atomics, block_memory, divide, multiply};
use crate::error::Result;
use crate::ir::{Block, Function, Inst, IntCondition, Opcode, Type, Value};
use crate::support::SPEED;
use crate::target::legality::Legality;

/// Appends instructions and blocks that compute the results of an instruction.
pub(super) type Expansion = fn(&mut Editor, &Inst) -> [Value; 2];

/// New blocks come last and are searched in their turn, so an expansion may use operations that
/// need another.
#[inline]
pub(super) fn expand_all(
    editor: &mut Editor,
    expansion: impl Fn(&Function, &Legality, &Inst) -> Option<Expansion>,
) -> Result {
    // One sweep over the array is much faster than a walk over the blocks.
    let function = &*editor.function;
    let needs_one = |inst: &Inst| expansion(function, editor.legality, inst).is_some();
    if SPEED
        && !function.insts.chunks().any(|chunk| {
            chunk
                .iter()
                .any(|inst| may_need_loop(inst.opcode()) && needs_one(inst))
        })
    {
        return Ok(());
    }
    let mut block = Block(0);
    while block.index() < editor.function.block_count() {
        let function = &*editor.function;
        let legality = editor.legality;
        let found = function
            .body(block)
            .find_map(|(value, inst)| Some((value, expansion(function, legality, &inst)?)));
        if let Some((value, expansion)) = found {
            expand(editor, block, value, expansion)?;
        }
        block.0 += 1;
    }
    Ok(())
}

/// False for the commonest operations, none of which ever needs a loop.
#[inline]
fn may_need_loop(opcode: Opcode) -> bool {
    use Opcode::*;
    const MAY: [bool; Opcode::COUNT] = {
        let mut may = [true; Opcode::COUNT];
        let mut common: &[Opcode] = &[
            Const,
            Global,
            SlotAddress,
            Param,
            Phi,
            Nop,
            Add,
            Sub,
            And,
            Or,
            Xor,
            Shl,
            LShr,
            AShr,
            Trunc,
            ZExt,
            SExt,
            ICmp,
            PtrAdd,
            Select,
            Load,
            Store,
            Call,
            Jump,
            Branch,
            Return,
            LifetimeStart,
            LifetimeEnd,
        ];
        while let [opcode, rest @ ..] = common {
            may[*opcode as usize] = false;
            common = rest;
        }
        may
    };
    MAY[opcode as usize]
}

/// The expansion of `inst`, if it is on scalars of at most 64 bits and needs one.
#[inline]
pub(super) fn for_scalars(_: &Function, legality: &Legality, inst: &Inst) -> Option<Expansion> {
    use Opcode::*;
    let is_scalar = || !inst.ty().is_vector() && inst.ty().bits() <= 64;
    match inst.opcode() {
        UDivFix | SDivFix | UDivFixSat | SDivFixSat if is_scalar() => {
            Some(divide::fixed_point_by_bits)
        }
        MemCopy | MemSet if block_memory::forbids_call(inst) => Some(block_memory::by_loops),
        _ => for_atomics(legality, inst),
    }
}

#[inline]
fn for_atomics(legality: &Legality, inst: &Inst) -> Option<Expansion> {
    match inst.opcode() {
        Opcode::AtomicRmw if atomics::lacks_update(legality, inst) => Some(atomics::update),
        Opcode::AtomicLoad if atomics::lacks_load(legality, inst) => Some(atomics::load),
        Opcode::CmpXchg if atomics::is_too_narrow(legality, inst) => {
            Some(atomics::exchange_within_word)
        }
        _ => None,
    }
}

/// The expansion of `inst`, if it needs one.
#[inline]
pub(super) fn for_any_type(
    function: &Function,
    legality: &Legality,
    inst: &Inst,
) -> Option<Expansion> {
    use Opcode::*;
    let scalar: Expansion = match inst.opcode() {
        UDiv | SDiv | URem | SRem if divide::needs_loop(function, legality, inst) => {
            divide::by_subtraction
        }
        UDivFix | SDivFix | UDivFixSat | SDivFixSat if !legality.has(inst.opcode(), inst.ty()) => {
            divide::fixed_point
        }
        Mul | UMulHigh | SMulHigh | UMulOverflow | SMulOverflow
            if multiply::needs_loop(legality, inst) =>
        {
            multiply::by_limbs
        }
        UMulFix | SMulFix | UMulFixSat | SMulFixSat if multiply::needs_loop(legality, inst) => {
            multiply::fixed_point
        }
        MemCopy | MemSet if block_memory::needs_loop(function, inst) => {
            return Some(block_memory::by_loops);
        }
        _ => return for_atomics(legality, inst),
    };
    Some(if inst.ty().is_vector() {
        by_lanes
    } else {
        scalar
    })
}

fn expand(editor: &mut Editor, block: Block, value: Value, expansion: Expansion) -> Result {
    let inst = editor.function.inst(value);
    let count = editor.function.value_count();
    let rest = editor.insert_block(block, value.0);
    let [result, second] = expansion(editor, &inst);
    editor.jump(editor.current, rest);
    editor.status?;
    editor.replace(value, result);
    if editor.function.result_type(&inst, 1).is_some() {
        editor.replace(Value(value.0 + 1), second);
    }
    editor.function.inherit_source(count, value)
}

/// Loops over the lanes, so that the scalar expansion is made once.
fn by_lanes(editor: &mut Editor, inst: &Inst) -> [Value; 2] {
    let ty = inst.ty();
    let flags_type = editor.function.result_type(inst, 1);
    let start = [
        editor.int(Type::I32, 0),
        inst.as_binary().left,
        editor.int(flags_type.unwrap_or(Type::I1), 0),
    ];
    let (lanes, [lane, results, flags]) = editor.begin_loop(start);
    let a = editor.push(
        Opcode::ExtractLane,
        ty.lane(),
        &[inst.as_binary().left, lane],
        0,
    );
    let b = editor.push(
        Opcode::ExtractLane,
        ty.lane(),
        &[inst.as_binary().right, lane],
        0,
    );
    let scalar = editor.push(inst.opcode(), ty.lane(), &[a, b], inst.detail());
    let results = editor.push(Opcode::InsertLane, ty, &[results, scalar, lane], 0);
    let flags = match flags_type {
        Some(ty) => editor.push(
            Opcode::InsertLane,
            ty,
            &[flags, Value(scalar.0 + 1), lane],
            0,
        ),
        None => flags,
    };
    let next = editor.binary_with(Opcode::Add, lane, 1);
    let count = editor.int(Type::I32, ty.lanes().into());
    let repeats = editor.compare(IntCondition::Ne, next, count);
    editor.end_loop(&lanes, [next, results, flags], repeats);
    [results, flags]
}

/// A loop that is being built, which carries `N` values from one turn to the next.
pub(super) struct Loop<const N: usize> {
    before: Block,
    header: Block,
    start: [Value; N],
    phis: [Value; N],
}

impl Editor<'_, '_> {
    /// Ends the open block and opens a loop. Returns it, and the carried values at the top of a
    /// turn.
    pub(super) fn begin_loop<const N: usize>(
        &mut self,
        start: [Value; N],
    ) -> (Loop<N>, [Value; N]) {
        let before = self.current;
        let header = self.block();
        let mut phis = start;
        self.jump(before, header);
        for phi in &mut phis {
            *phi = self.phi(header, self.function.type_of(*phi));
        }
        self.open(header);
        (
            Loop {
                before,
                header,
                start,
                phis,
            },
            phis,
        )
    }

    /// Takes another turn with `next` while `repeats` holds, and opens the block after the loop.
    pub(super) fn end_loop<const N: usize>(
        &mut self,
        open: &Loop<N>,
        next: [Value; N],
        repeats: Value,
    ) {
        let latch = self.current;
        let after = self.block();
        self.branch(latch, repeats, open.header, after);
        for ((phi, start), next) in open.phis.into_iter().zip(open.start).zip(next) {
            self.set_incoming(phi, &[(open.before, start), (latch, next)]);
        }
        self.open(after);
    }

    #[inline(never)]
    pub(super) fn binary_with(&mut self, opcode: Opcode, left: Value, number: u64) -> Value {
        let right = self.int(self.function.type_of(left), number);
        self.binary(opcode, left, right)
    }

    #[inline(never)]
    pub(super) fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.push(
            Opcode::Select,
            self.function.type_of(if_true),
            &[condition, if_true, if_false],
            0,
        )
    }

    /// Casts `value`, unless it is a `ty` already.
    #[inline(never)]
    pub(super) fn cast(&mut self, opcode: Opcode, value: Value, ty: Type) -> Value {
        if self.function.type_of(value) == ty {
            value
        } else {
            self.push(opcode, ty, &[value], 0)
        }
    }

    /// The sign bit in every bit.
    #[inline(never)]
    pub(super) fn sign_fill(&mut self, value: Value) -> Value {
        self.binary_with(
            Opcode::AShr,
            value,
            u64::from(self.function.type_of(value).bits()) - 1,
        )
    }
}
