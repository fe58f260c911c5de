//! A target's intrinsics, as nodes on the legal parts of their operands.

use crate::dag::{Dag, Val};
use crate::ensure;
use crate::error::Result;
use crate::ir::{Extension, Intrinsic, Type};

/// The result of `intrinsic`, on the arguments that `argument` gives in turn.
#[inline(never)]
pub(super) fn apply(
    dag: &mut Dag<'_>,
    intrinsic: &Intrinsic,
    argument: &mut dyn FnMut(&mut Dag<'_>, usize) -> Val,
) -> Result<Val> {
    let legality = dag.legality;
    ensure!(
        intrinsic.needs & !legality.features == 0,
        Unsupported,
        "an intrinsic needs a feature that is off"
    );
    let ty = intrinsic.result.without_pointers(legality.word());
    let mark = dag.mark();
    for (position, &param) in intrinsic.params.iter().enumerate() {
        let mut value = argument(dag, position);
        if param.is_vector() && param.lane() == Type::I1 {
            value = dag.resize(value, legality.container(param), Extension::Sign);
        }
        for index in 0..legality.layout(param).count {
            let part = dag.extended_part(value, index, Extension::Zero);
            dag.push(part);
        }
    }
    dag.status()?;
    let layout = (ty != Type::VOID).then(|| legality.layout(ty));
    let fits = dag.mark() - mark == intrinsic.parts.into()
        && layout.is_none_or(|layout| layout.count <= 2);
    ensure!(
        fits,
        Unsupported,
        "an intrinsic's values do not lie in the registers that it takes"
    );
    let part = layout.map_or(ty, |layout| layout.part);
    let made = dag.make_from_stack(intrinsic.opcode, part, mark, intrinsic.id.into());
    let results = dag.results(made);
    Ok(if layout.is_some() {
        dag.join(ty, &mut |_, index| results[index as usize])
    } else {
        made
    })
}
