//! The operations that the DAG must not look into: opaque values, and those that become the core's
//! own [pseudo-instructions](crate::mir::Pseudo).
//!
//! Their operands leave the DAG as exports, and their results come back as inputs. So the combiner
//! and the legalizer see at most one node without operands, which keeps its place.

use super::{Matcher, Output};
use crate::dag::node::Source;
use crate::dag::{Dag, Node, Val};
use crate::error::Result;
use crate::ir::{Function, Opcode, Type, Value};
use crate::lower::pseudo::{self, Tier};
use crate::mir::{Draft, FrameNeeds, RegClass, VReg};

/// Hands `value` to new registers, of which it returns the first.
pub(super) fn export(dag: &mut Dag<'_>, out: &mut Output<'_, '_, '_>, value: Val) -> Result<VReg> {
    dag.status()?;
    let first = out.new_registers(dag.ty(value))?;
    dag.export(value, |part| u64::from(first.0 + part));
    Ok(first)
}

/// The `ty` in the registers from `first` on.
pub(super) fn import(dag: &mut Dag<'_>, ty: Type, first: VReg) -> Val {
    dag.input(ty, |part| Source::Register(VReg(first.0 + part)).raw())
}

/// `value`, of which the DAG then knows nothing.
pub(super) fn hide(dag: &mut Dag<'_>, out: &mut Output<'_, '_, '_>, value: Val) -> Result<Val> {
    let first = export(dag, out, value)?;
    Ok(import(dag, dag.ty(value), first))
}

/// [Hides](hide) those of an instruction's `results` that could spell out a number in a blinded
/// function.
///
/// Blinding leaves a few constants, such as `true`, and `x - x` makes more. An operation or two on
/// those give a number that says little, but a chain could fold to any number that the input chose.
/// So a result that is a constant is hidden. Others turn out to be constants only in a later round,
/// such as the low half of `x << 64`. So every result is hidden if the instruction `is_chained`: if it
/// reads what this DAG computes. An `i1` is too small to matter, and stays where a branch can fold it.
pub(super) fn break_chains(
    dag: &mut Dag<'_>,
    out: &mut Output<'_, '_, '_>,
    results: &mut [Val],
    is_chained: bool,
) -> Result {
    for result in results.iter_mut().filter(|result| **result != Val::NONE) {
        let ty = dag.ty(*result);
        let has_bits = ty != Type::I1 && !ty.is_reference();
        if dag.is_constant(*result) || is_chained && has_bits {
            *result = hide(dag, out, *result)?;
        }
    }
    Ok(())
}

/// Adds the node for the instruction at `value`, whose operands and then results get
/// consecutive registers. Returns that of the first result.
#[inline(never)]
pub(super) fn translate(
    dag: &mut Dag<'_>,
    out: &mut Output<'_, '_, '_>,
    (function, value): (&Function<'_>, Value),
    node_of: &dyn Fn(&mut Dag<'_>, Value) -> Val,
) -> Result<VReg> {
    let inst = &function.inst(value);
    pseudo::check_types(function, dag.legality, inst)?;
    // A register that nothing uses, from which the others are counted.
    let anchor = out.new_registers(Type::PTR)?;
    for &operand in function.operands(inst) {
        let node = node_of(dag, operand);
        export(dag, out, node)?;
    }
    for ty in (0..).map_while(|position| function.result_type(inst, position)) {
        out.new_registers(pseudo::held_as(dag.legality, ty))?;
    }
    let aux = u64::from(anchor.0 + 1) << 32 | u64::from(value.0);
    dag.intern(&Node::new(Opcode::Raw, Type::VOID, &[], aux), false);
    Ok(VReg(anchor.0 + 1 + function.operands(inst).len() as u32))
}

/// The result of `ty` that comes in `register`.
pub(super) fn result(dag: &mut Dag<'_>, ty: Type, register: VReg) -> Val {
    let ty = ty.without_pointers(dag.legality.word());
    let held = pseudo::held_as(dag.legality, ty);
    let whole = import(dag, held, register);
    if held == ty {
        whole
    } else {
        dag.operation(Opcode::Trunc, ty, &[whole], 0)[0]
    }
}

struct Operands<'p, 'f, 'm, 's> {
    out: &'p mut Output<'f, 'm, 's>,
    first_input: VReg,
    first_output: VReg,
}

impl Tier for Operands<'_, '_, '_, '_> {
    fn input(&mut self, position: usize) -> VReg {
        VReg(self.first_input.0 + position as u32)
    }

    fn output(&mut self, position: usize) -> VReg {
        VReg(self.first_output.0 + position as u32)
    }

    fn unread(&mut self, class: RegClass) -> Result<VReg> {
        self.out.machine.new_vreg(class)
    }

    fn push(&mut self, draft: &mut Draft) -> Result {
        self.out.machine.push(draft)
    }

    fn needs(&mut self) -> &mut FrameNeeds {
        &mut self.out.machine.needs
    }
}

impl Matcher<'_, '_, '_> {
    /// Selects the node that [`translate`] made with this `aux`.
    #[inline(never)]
    pub(super) fn select_pseudo(&mut self, aux: u64) -> Result {
        let function = self.cx.function;
        let inst = &function.inst(Value(aux as u32));
        let first_input = VReg((aux >> 32) as u32);
        let operands = &mut Operands {
            out: &mut self.out,
            first_input,
            first_output: VReg(first_input.0 + function.operands(inst).len() as u32),
        };
        pseudo::write(function, self.cx.target, inst, operands)?;
        self.out.machine.close_group();
        Ok(())
    }
}
