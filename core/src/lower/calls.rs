//! Call plans.

use crate::ensure;
use crate::error::Result;
use crate::ir::Param;
use crate::mir::ArgumentCursor;
use crate::target::Isa;

/// Whether some of `results` have no place, so that all go through memory.
pub(crate) fn returns_in_memory(target: &dyn Isa, results: &[Param]) -> Result<bool> {
    let is_possible = results.iter().all(|result| !result.ty().is_vector() || target.returns_vectors());
    ensure!(is_possible, Unsupported, "vector results need the `simd` feature");
    let mut cursor = ArgumentCursor::default();
    let is_in_memory = results.iter().any(|&result| {
        let layout = target.legality().passed_layout(result.ty());
        (0..layout.count).any(|part| target.locate_result(&mut cursor, result, layout, part).is_none())
    });
    let has_reference = || results.iter().any(|result| result.ty().is_reference());
    ensure!(!is_in_memory || !has_reference(), Unsupported, "a reference cannot be one of several results in memory");
    Ok(is_in_memory)
}
