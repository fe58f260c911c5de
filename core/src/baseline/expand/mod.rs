//! Expands a scalar operation that has no template into simpler ones, or into a call of the runtime.
//! This is the whole fallback of a program that links no DAG. One that does link it still expands
//! what that [does as well](does_as_well).
//!
//! An expansion is first written down as a [`Recipe`], so that the last use of each of its values
//! is known. Its steps are then selected like instructions of the IR, and a step without a template
//! is expanded in its turn. **Every expansion uses only operations that are simpler than its own**,
//! so this goes only a few levels deep.
//!
//! The DAG's legalizer covers vectors and any width, and picks the best form for each target. These
//! expansions cover 64 bits in as little flash as they can.

mod float;
mod integer;
mod memory;
mod recipe;
mod split;

use super::{Kind, Leaf, Machine, Operation, Selector};
use crate::error::{Fault, Result};
use crate::ir::runtime::Runtime;
use crate::ir::{Access, Function, Opcode, Param, Type, Value};
use crate::mir::VReg;
use crate::mir::stretch::Work;
use crate::support::{CARRIES, INSPECTS, READS_LLVM};
use crate::{ensure, fault};
use recipe::Recipe;

const NEEDS_DAG: Fault = fault!(
    Unsupported,
    "the baseline tier alone cannot do this operation; `compile` can"
);
/// No operation needs expansions within expansions to this depth.
const DEEPEST: u32 = 8;

/// Whether the tier promises to compile `function` without the DAG.
pub fn is_scalar(function: &Function<'_>) -> bool {
    let is_other = |ty: Type| {
        !(ty.raw() <= 64
            || ty.is_scalar_pointer()
            || [Type::VOID, Type::F32, Type::F64].contains(&ty))
    };
    let is_packed = |result: Param| {
        result.member_place().is_some_and(|(_, alignment)| {
            alignment < result.ty().without_pointers(Type::I64).bytes()
        })
    };
    let mut opcodes =
        (0..function.value_count() as u32).map(|index| function.inst(Value(index)).opcode());
    let mut results = function
        .signatures()
        .flat_map(|signature| signature.results);
    !(function.has_type(is_other)
        || results.any(|&result| is_other(result.ty()) || is_packed(result))
        || opcodes.any(is_targets_own))
}

/// Whether only a target's own part of the DAG knows `opcode`.
fn is_targets_own(opcode: Opcode) -> bool {
    matches!(
        opcode,
        Opcode::Intrinsic | Opcode::OrderedIntrinsic | Opcode::VaArg
    )
}

/// Whether `work` is what an expansion does as well as a DAG would: a scalar's access in pieces, or
/// a basic operation on an integer in two registers. On a target that has such, it is also a
/// division or a plain operation on floats, which is then a call.
pub fn does_as_well<M: Machine>(selector: &Selector<'_, '_, M>, work: &Work) -> bool {
    use Opcode::*;
    let cx = selector.cx;
    let Work::Instructions(range) = work else {
        return false;
    };
    let inst = &cx.function.inst(Value(range.start));
    let operands = cx
        .function
        .operands(inst)
        .iter()
        .map(|&operand| cx.function.type_of(operand));
    let mut kinds = operands.chain([inst.ty()]).map(|ty| cx.kind(ty));
    // A test that forces misses is after the DAG.
    if kinds.clone().any(|kind| kind.is_none()) || INSPECTS && cx.options.fallback_seed != 0 {
        return false;
    }
    match inst.opcode() {
        Load | Store => true,
        Add | Sub | Mul | And | Or | Xor | Shl | LShr | AShr | ICmp | Select | Trunc | ZExt
        | SExt => {
            let is_call =
                matches!(inst.opcode(), Shl | LShr | AShr) && !inst.operand(1).is_inline();
            !is_call && kinds.any(|kind| kind.is_some_and(Kind::is_split))
        }
        SDiv | UDiv | SRem | URem | Bitcast | FAdd | FSub | FMul | FDiv | FNeg | FAbs | FMulAdd
        | FCmp | FpExt | FpTrunc | FpToSi | FpToUi | SiToFp | UiToFp => {
            cx.kind(Type::I64).is_some_and(Kind::is_split)
        }
        _ => false,
    }
}

/// The [`Fallback`](super::Fallback) that expands.
pub fn by_expansion<M: Machine>(selector: &mut Selector<'_, '_, M>, work: Work) -> Result<VReg> {
    let cx = selector.cx;
    let function = cx.function;
    let signature = function.signature();
    let (opcode, value, params) = match work {
        Work::Instructions(core::ops::Range { start, .. }) | Work::TailCall(Value(start)) => {
            (function.inst(Value(start)).opcode(), Value(start), &[][..])
        }
        Work::Constant(value) => (Opcode::Phi, value, &[][..]),
        Work::Params => (Opcode::Param, Value::NONE, signature.params),
        Work::Return => (Opcode::Return, Value::NONE, signature.results),
    };
    let inst = &function.inst(value);
    let operands = function.operands(inst);
    let results = (0..).map_while(|position| function.result_type(inst, position));
    let unknown = results
        .chain(operands.iter().map(|&operand| function.type_of(operand)))
        .chain(params.iter().map(|param| param.ty()))
        .find(|&ty| cx.kind(ty).is_none());
    let is_expandable = !inst.is_floating() && opcode != Opcode::Call && !is_targets_own(opcode);
    if let (None, true, Some(kind)) = (unknown, is_expandable, cx.kind(inst.ty())) {
        let mut operation = selector.operation_at(value, inst, kind);
        for (leaf, &operand) in operation.operands.iter_mut().zip(operands) {
            *leaf = selector.unfolded(operand);
        }
        match selector.run_step(&operation, 0) {
            Err(NEEDS_DAG) => {}
            outcome => return outcome.map(|()| VReg::NONE),
        }
    }
    selector.fail_in(NEEDS_DAG, opcode, unknown.unwrap_or(inst.ty()));
    Err(NEEDS_DAG)
}

impl<M: Machine> Selector<'_, '_, M> {
    /// Selects one operation, by a template or else by its expansion.
    fn run_step(&mut self, operation: &Operation, depth: u32) -> Result {
        ensure!(depth <= DEEPEST, Internal, "an expansion does not end");
        if self.select_step(operation) {
            return self.machine.failure();
        }
        // The scope lies beside the IR, so the tier's own lists can still grow.
        self.cx.function.region.nested(|scratch| {
            let mut recipe = Recipe::new(self, scratch);
            let results = [recipe.expand(operation).ok_or(NEEDS_DAG)?, recipe.second];
            let steps = recipe.steps.into_slice();
            scratch.burn(steps.len())?;
            for position in 0..steps.len() {
                keep_if_read_again(&mut steps[position..], &results);
                self.run_step(&steps[position], depth + 1)?;
            }
            self.assign(operation.to, results[0].kept_among(&results[1..]));
            self.assign(operation.second, results[1]);
            Ok(())
        })
    }

    #[inline(never)]
    fn select_step(&mut self, step: &Operation) -> bool {
        let access = Access(step.detail);
        let [first, second, ..] = step.operands;
        let data = if second.is_none() { step.to } else { second }.kind();
        let moved = if data.is_split() && !data.is_narrow() {
            Kind::I32
        } else {
            data
        };
        match step.opcode {
            Opcode::Load | Opcode::Store if !self.cx.moves_at_once(moved, access) => return false,
            Opcode::Load => self.load(step.to, (first, 0), access),
            Opcode::Store => self.store((first, 0), second, access),
            Opcode::Call => self.call_runtime(
                Runtime::from_raw(step.detail as u16),
                step.to,
                &step.operands,
            ),
            Opcode::Pair if CARRIES => {
                for (index, half) in [(0, first), (1, second)] {
                    let to = self.half(step.to, index);
                    self.assign(to, half);
                }
            }
            Opcode::PtrAdd | Opcode::MemCopy | Opcode::MemMove | Opcode::MemSet => return false,
            _ if self.operation(step) || self.rare_operation(step) => {}
            // What stands in for an operation of the system that the target lacks.
            Opcode::Prefetch => {}
            Opcode::DebugTrap => self.compute_surely(Opcode::Trap, step.to, first, second),
            // Zero is the documented answer of a machine that cannot tell.
            Opcode::CycleCounter | Opcode::FrameAddress => {
                self.assign(step.to, Leaf::small(step.to.kind(), 0))
            }
            _ => return false,
        }
        true
    }
}

/// Keeps each operand of the first of `steps` that is also one of `results`, or that any step reads
/// in another place. One operation may read its operands in several instructions.
#[inline(never)]
fn keep_if_read_again(steps: &mut [Operation], results: &[Leaf]) {
    let Some((step, later)) = steps.split_first_mut() else {
        return;
    };
    for position in 0..Operation::MOST_OPERANDS {
        if !step.operands[position].dies() {
            continue;
        }
        let operand = core::mem::replace(&mut step.operands[position], Leaf::NONE);
        let operand = operand.kept_among(&step.operands).kept_among(results);
        let mut verdicts = later
            .iter()
            .map(|other| operand.kept_among(&other.operands));
        step.operands[position] = verdicts.find(|leaf| !leaf.dies()).unwrap_or(operand);
    }
}

impl<M: Machine> Recipe<'_, '_, '_, '_, M> {
    /// Writes the steps that compute `operation`, and returns its first result.
    #[inline(never)]
    fn expand(&mut self, operation: &Operation) -> Option<Leaf> {
        let [first, second, ..] = operation.operands;
        let is_split = operation.to.kind().is_split() || first.kind().is_split();
        match operation.opcode {
            Opcode::Load | Opcode::Store => Some(self.in_pieces(operation)),
            Opcode::AtomicLoad | Opcode::AtomicStore | Opcode::CmpXchg => {
                Some(self.atomic(operation))
            }
            Opcode::AtomicRmw if second.kind().is_float() => Some(self.atomic(operation)),
            Opcode::VaCopy if READS_LLVM => Some(self.copy_argument_list(first, second)),
            _ if is_split && let Some(made) = self.split(operation) => Some(made),
            _ => self.integer(operation).or_else(|| self.float(operation)),
        }
    }
}
