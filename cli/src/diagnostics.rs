//! The errors and warnings that a text asks for, and that show only once a function's code is made.

use std::collections::HashSet;

use anyhow::Result;
use dagling_targets::text::{FunctionReader, GlobalId, Module};
use dagling_targets::{Code, Referent};

use crate::report::describe_with_note;

/// The warnings about `code`, which is that of the function `id` that `reader` has just read.
pub fn check(
    code: &Code<'_>,
    id: GlobalId,
    module: &Module<'_>,
    reader: &FunctionReader<'_>,
    path: &str,
) -> Result<Vec<String>> {
    let function = &module.globals[id.index()];
    let mut warnings = vec![];
    if let Some(bound) = function.frame_warning_bytes().filter(|&bound| code.frame_size() > bound) {
        let name = String::from_utf8_lossy(function.name);
        let size = code.frame_size();
        warnings.push(format!("{path}: the frame of `{name:.100}` takes {size} bytes, which is more than {bound}"));
    }
    if reader.flagged_calls().is_empty() {
        return Ok(warnings);
    }
    // A call that was removed as dead leaves no reference to its callee.
    let symbol = |referent| if let Referent::Symbol(symbol) = referent { Some(symbol.index()) } else { None };
    let mut referenced: HashSet<_> = code.relocations().filter_map(|each| symbol(each.referent)).collect();
    for &call in reader.flagged_calls().iter().filter(|call| referenced.remove(&call.callee.0)) {
        let callee = &module.globals[call.callee.index()];
        if let Some(note) = callee.error_if_called() {
            return Err(describe_with_note(&reader.blame_call(call), path, Some(function.name), note));
        }
        let [caller, note, callee] =
            [function.name, callee.warning_if_called().unwrap_or_default(), callee.name].map(String::from_utf8_lossy);
        warnings.push(format!(
            "{path}: `{caller:.100}` calls `{callee:.100}`, which is marked with a warning: {note:.500}"
        ));
    }
    Ok(warnings)
}
