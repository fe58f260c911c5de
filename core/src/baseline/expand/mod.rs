//! The fallback of a program that links no DAG: expands a scalar operation that has no template
//! into simpler ones, or into a call of the runtime.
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

use super::{Kind, Machine, Node, Selector};
use crate::error::{Fault, Result};
use crate::fault;
use crate::ir::runtime::Runtime;
use crate::ir::{Access, Function, Inst, Opcode, Param, Signature, Type, Value};
use crate::mir::VReg;
use crate::mir::stretch::Work;
use crate::support::READS_LLVM;
use recipe::{MOST_OPERANDS, Recipe, Step, Val};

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

/// The [`Fallback`](super::Fallback) that expands.
pub fn by_expansion<M: Machine>(selector: &mut Selector<'_, '_, M>, work: Work) -> Result<VReg> {
    let function = selector.cx.function;
    let signature = function.signature();
    let first_unknown = |types: &mut dyn Iterator<Item = Type>| {
        let mut unknown = types.filter(|&ty| selector.cx.kind(ty).is_none());
        unknown.next()
    };
    let (opcode, ty) = match work {
        Work::Instructions(core::ops::Range { start, .. }) | Work::TailCall(Value(start)) => {
            let inst = function.inst(Value(start));
            let operands = function
                .operands(&inst)
                .iter()
                .map(|&operand| function.type_of(operand));
            let results = (0..).map_while(|position| function.result_type(&inst, position));
            let unknown = first_unknown(&mut results.chain(operands));
            if unknown.is_none() && inst.opcode() != Opcode::Call {
                match selector.expand_instruction(Value(start), &inst) {
                    Err(NEEDS_DAG) => {}
                    outcome => return outcome.map(|()| VReg::NONE),
                }
            }
            (inst.opcode(), unknown.unwrap_or(inst.ty()))
        }
        Work::Constant(value) => (Opcode::Phi, function.type_of(value)),
        Work::Params | Work::Return => {
            let (opcode, list) = match work {
                Work::Params => (Opcode::Param, signature.params),
                _ => (Opcode::Return, signature.results),
            };
            (
                opcode,
                first_unknown(&mut list.iter().map(|param| param.ty())).unwrap_or(Type::VOID),
            )
        }
    };
    Err(selector.fail_in(NEEDS_DAG, opcode, ty))
}

impl<M: Machine> Selector<'_, '_, M> {
    fn expand_instruction(&mut self, value: Value, inst: &Inst) -> Result {
        let cx = self.cx;
        let values = cx.function.operands(inst);
        let mut operands = [Node::NONE; 3];
        for (operand, &value) in operands.iter_mut().zip(values) {
            *operand = self.unfolded(value)?.kept();
        }
        let kind = cx.kind(inst.ty()).ok_or(NEEDS_DAG)?;
        let root = Node::operation(inst.opcode(), kind, inst.detail());
        let second = cx
            .function
            .result_type(inst, 1)
            .map_or(VReg::NONE, |_| self.wanted(Value(value.0 + 1)));
        let operands = operands.get(..values.len()).ok_or(NEEDS_DAG)?;
        let to = [self.wanted(value), second];
        if is_targets_own(root.opcode) {
            Err(NEEDS_DAG)
        } else {
            self.run_step(root, operands, to, 0)
        }
    }

    /// Selects one operation, by a template or else by its expansion.
    fn run_step(&mut self, root: Node, operands: &[Node], to: [VReg; 2], depth: u32) -> Result {
        if depth > DEEPEST {
            return Err(fault!(Internal, "an expansion does not end"));
        }
        if self.select_step(root, operands, to)? {
            return Ok(());
        }
        // The scope lies beside the IR, so the tier's own lists can still grow.
        self.cx.function.region.nested(|scratch| {
            let mut recipe = Recipe::new(self.cx, scratch);
            let results = recipe.expand(root, operands)?;
            let steps = recipe.finish(results)?;
            scratch.burn(steps.len())?;
            for position in 0..steps.len() {
                self.follow(steps, position, depth + 1)?;
            }
            for (to, result) in to.into_iter().zip(results) {
                if let Some(step) = steps.get(result.index()) {
                    self.assign(to, step.node.kept())?;
                }
            }
            Ok(())
        })
    }

    /// Selects the step at `position` unless it is a leaf, and makes it one.
    #[inline(never)]
    fn follow(&mut self, steps: &mut [Step], position: usize, depth: u32) -> Result {
        let step = steps[position];
        let root = step.node;
        if root.opcode == Opcode::Temporary {
            let (anchor, offset) = self.machine.temporary_area(8, 8)?;
            steps[position].node = Node::address(root.kind, anchor, offset);
        }
        if step.operands[0] == Val::NONE {
            return Ok(());
        }
        let mut operands = [Node::NONE; MOST_OPERANDS];
        let mut count = 0;
        for (operand, used) in operands.iter_mut().zip(
            step.operands
                .iter()
                .filter_map(|value| steps.get(value.index())),
        ) {
            // One operation may read an operand in two of its instructions.
            let is_once = step
                .operands
                .iter()
                .filter(|&&other| other == step.operands[count])
                .count()
                == 1;
            *operand = Node {
                dies: used.node.dies && usize::from(used.last_use) == position && is_once,
                ..used.node
            };
            count += 1;
        }
        let mut to = VReg::NONE;
        if root.kind != Kind::VOID {
            (to, steps[position].node) = self.temporary(root.kind)?;
        }
        self.run_step(root, &operands[..count], [to, VReg::NONE], depth)
    }

    #[inline(never)]
    fn select_step(&mut self, root: Node, operands: &[Node], to: [VReg; 2]) -> Result<bool> {
        let access = Access(root.aux as u32);
        match (root.opcode, operands) {
            (Opcode::Load, &[address]) => match self.cx.in_memory(root.kind, access) {
                Some(memory) => self
                    .load((address, 0), root.kind, memory, access, to[0])
                    .map(|()| true),
                None => Ok(false),
            },
            (Opcode::Store, &[address, value]) => match self.cx.in_memory(value.kind, access) {
                Some(memory) => self
                    .store((address, 0), value, memory, access)
                    .map(|()| true),
                None => Ok(false),
            },
            (Opcode::Call, _) => {
                let mut params = [Param::I32; MOST_OPERANDS];
                for (param, operand) in params.iter_mut().zip(operands) {
                    *param = Param::new(operand.kind.scalar.ty());
                }
                let result = [Param::new(root.kind.ty())];
                let results = &result[..usize::from(root.kind != Kind::VOID)];
                let signature = Signature::new(&params[..operands.len()], results);
                self.call_runtime(
                    Runtime::from_raw(root.aux as u16),
                    &signature,
                    operands,
                    to[0],
                )
            }
            (Opcode::PtrAdd | Opcode::MemCopy | Opcode::MemMove | Opcode::MemSet, _) => Ok(false),
            _ => Ok(self.operation(root, operands, to)?
                || self.rare_operation(root, operands, to)?
                || self.stand_in(root, to[0])?),
        }
    }

    /// Selects what stands in for an operation of the system that the target lacks.
    fn stand_in(&mut self, root: Node, to: VReg) -> Result<bool> {
        match root.opcode {
            Opcode::Prefetch => Ok(true),
            Opcode::DebugTrap => self.compute(&[Node::operation(Opcode::Trap, Kind::VOID, 0)], to),
            Opcode::FrameAddress if root.aux == 0 => self.compute(&[root], to),
            // Zero is the documented answer of a machine that cannot tell.
            Opcode::CycleCounter | Opcode::FrameAddress => {
                self.assign(to, Node::number(root.kind, 0)).map(|()| true)
            }
            _ => Ok(false),
        }
    }
}

impl Recipe<'_, '_> {
    /// Writes the steps that compute `root` of `operands`, and returns its results.
    #[inline(never)]
    fn expand(&mut self, root: Node, operands: &[Node]) -> Result<[Val; 2]> {
        let mut values = [Val::NONE; 3];
        for (value, &operand) in values.iter_mut().zip(operands) {
            *value = self.leaf(operand);
        }
        let is_on_floats =
            root.kind.is_float || operands.first().is_some_and(|first| first.kind.is_float);
        let results = match root.opcode {
            Opcode::Load | Opcode::Store => self.in_pieces(root, values),
            Opcode::AtomicLoad | Opcode::AtomicStore | Opcode::AtomicRmw | Opcode::CmpXchg => {
                self.atomic(root, values)
            }
            Opcode::VaCopy if READS_LLVM => self.copy_argument_list(values),
            _ if is_on_floats => self.float(root, values),
            _ => self.integer(root, values),
        };
        results.ok_or(NEEDS_DAG)
    }
}
