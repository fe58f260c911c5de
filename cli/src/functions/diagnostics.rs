//! The errors and warnings that a text asks for, and that show only once a function's code is made.

use std::collections::HashSet;

use anyhow::Result;
use dagling_llvm::{FunctionReader, Global, Module};
use dagling_targets::{Code, Referent};

use crate::report::describe_with_note;

/// The warning of `"warn-stack-size"`, if the frame of `code` earns it.
pub fn check_frame(code: &Code<'_>, function: &Global<'_>, path: &str) -> Option<String> {
    let size = code.frame_size();
    let bound = function
        .frame_warning_bytes()
        .filter(|&bound| size > bound)?;
    let name = String::from_utf8_lossy(function.name);
    Some(format!(
        "{path}: the frame of `{name:.100}` takes {size} bytes, which is more than {bound}"
    ))
}

/// Whether `code` refers to the callee of one of the flagged calls that `reader` found in it. If
/// not, all of those calls were dead.
pub fn refers_to_flagged(code: &Code<'_>, reader: &FunctionReader<'_>) -> bool {
    let calls = reader.flagged_calls();
    !calls.is_empty() && {
        let referenced = referenced_symbols(code);
        calls.iter().any(|call| referenced.contains(&call.callee.0))
    }
}

fn referenced_symbols(code: &Code<'_>) -> HashSet<u32> {
    code.relocations()
        .filter_map(|each| match each.referent {
            Referent::Symbol(symbol) => Some(symbol.index()),
            _ => None,
        })
        .collect()
}

/// Reports the calls of `"dontcall-error"` and `"dontcall-warn"` functions that are left in `code`,
/// which was compiled from [`FunctionReader::read_with_markers`]. Returns one warning for each
/// callee.
pub fn check_calls(
    code: &Code<'_>,
    function: &Global<'_>,
    module: &Module<'_>,
    reader: &FunctionReader<'_>,
    path: &str,
) -> Result<Vec<String>> {
    let referenced = referenced_symbols(code);
    let left = reader
        .flagged_calls()
        .iter()
        .filter(|call| referenced.contains(&call.marker.index()));
    let mut reported = HashSet::new();
    let mut warnings = vec![];
    for &call in left.filter(|call| reported.insert(call.callee)) {
        let callee = &module.globals[call.callee.index()];
        if let Some(note) = callee.error_if_called() {
            return Err(describe_with_note(
                &reader.blame_call(call),
                path,
                Some(function.name),
                note,
            ));
        }
        let [caller, note, callee] = [
            function.name,
            callee.warning_if_called().unwrap_or_default(),
            callee.name,
        ]
        .map(String::from_utf8_lossy);
        warnings.push(format!(
            "{path}: `{caller:.100}` calls `{callee:.100}`, which is marked with a warning: {note:.500}"
        ));
    }
    Ok(warnings)
}
