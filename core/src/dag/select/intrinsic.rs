//! A target's intrinsics, as nodes on the legal parts of their operands.
//!
//! A node has at most two results. An ordered intrinsic may have four: it then gets its registers at
//! once, and its results come back into the DAG as inputs.

use super::{Output, pseudo};
use crate::dag::{Dag, Val};
use crate::ensure;
use crate::error::Result;
use crate::ir::{Extension, Intrinsic, Opcode, Type};
use crate::support::INTRINSICS;
use crate::target::legality::Legality;

const MOST_RESULTS: u32 = if INTRINSICS { 4 } else { 2 };
/// In the `aux` of a node whose results already have registers. The number of the first lies below
/// this bit, and above the intrinsic's id.
const HAS_REGISTERS: u64 = 1 << 63;

impl Intrinsic {
    #[inline(always)]
    fn is_offered_by(&self, legality: &Legality) -> bool {
        #[cfg(feature = "intrinsics")]
        if u32::from(self.particulars.extensions) & !legality.extensions != 0 {
            return false;
        }
        self.needs & !legality.features == 0
    }

    /// The float whose register holds the integer `ty`, if the rule has it there. `place` is zero
    /// for the result, and one for the first parameter.
    #[inline(always)]
    #[cfg_attr(not(feature = "intrinsics"), allow(unused_variables))]
    fn float_for(&self, place: usize, ty: Type) -> Option<Type> {
        #[cfg(feature = "intrinsics")]
        if place < 8 && self.particulars.floating >> place & 1 != 0 {
            return Some(if ty.bits() == 64 {
                Type::F64
            } else {
                Type::F32
            });
        }
        None
    }

    /// Whether it may see the rounding mode, or raise an exception.
    fn is_on_floats(&self) -> bool {
        self.result.is_float() || self.params.iter().any(|param| param.is_float())
    }
}

/// The first two registers of `node`, if [`apply`] has chosen them.
#[cfg(feature = "intrinsics")]
pub(super) fn reserved_results(node: &crate::dag::Node) -> Option<[crate::mir::VReg; 2]> {
    let first = ((node.aux & !HAS_REGISTERS) >> 32) as u32;
    (node.aux & HAS_REGISTERS != 0).then(|| [first, first + 1].map(crate::mir::VReg))
}

/// The result of `intrinsic`, on the arguments that `argument` gives in turn.
#[inline(never)]
pub(super) fn apply(
    dag: &mut Dag<'_>,
    out: &mut Output<'_, '_, '_>,
    intrinsic: &Intrinsic,
    argument: &mut dyn FnMut(&mut Dag<'_>, usize) -> Val,
) -> Result<Val> {
    let legality = dag.legality;
    ensure!(
        intrinsic.is_offered_by(legality),
        Unsupported,
        "an intrinsic needs a feature that is off"
    );
    let declared = intrinsic.result.without_pointers(legality.word());
    let float = intrinsic.float_for(0, declared);
    let ty = float.unwrap_or(declared);
    let mark = dag.mark();
    for (position, &param) in intrinsic.params.iter().enumerate() {
        let mut value = argument(dag, position);
        if param.is_vector() && param.lane() == Type::I1 {
            value = dag.resize(value, legality.container(param), Extension::Sign);
        }
        if let Some(float) = intrinsic.float_for(1 + position, param) {
            value = dag.bitcast(float, value);
            dag.push(value);
            continue;
        }
        for index in 0..legality.layout(param).count {
            let part = dag.extended_part(value, index, Extension::Zero);
            dag.push(part);
        }
    }
    dag.status()?;
    let layout = (ty != Type::VOID).then(|| legality.layout(ty));
    let fits = dag.mark() - mark == intrinsic.parts.into()
        && layout.is_none_or(|layout| layout.count <= MOST_RESULTS);
    ensure!(
        fits,
        Unsupported,
        "an intrinsic's values do not lie in the registers that it takes"
    );
    let part = layout.map_or(ty, |layout| layout.part);
    if INTRINSICS && layout.is_some_and(|layout| layout.count > 2) {
        let first = out.new_registers(ty)?;
        let aux = HAS_REGISTERS | u64::from(first.0) << 32 | u64::from(intrinsic.id);
        dag.make_from_stack(Opcode::OrderedIntrinsic, part, mark, aux);
        return Ok(pseudo::import(dag, ty, first));
    }
    let opcode = if INTRINSICS && dag.strict_floats && intrinsic.is_on_floats() {
        Opcode::OrderedIntrinsic
    } else {
        intrinsic.opcode
    };
    let made = dag.make_from_stack(opcode, part, mark, intrinsic.id.into());
    let results = dag.results(made);
    Ok(if float.is_some() {
        dag.bitcast(declared, made)
    } else if layout.is_some() {
        dag.join(ty, &mut |_, index| results[index as usize])
    } else {
        made
    })
}
