//! Declares what WebAssembly's exceptions need, and no text names.

use bumpalo::collections::Vec;

use super::Module;
use crate::globals::{Contents, Global, GlobalId, Linkage};

/// Where a catch tells the personality routine about itself, and gets the selector.
const CONTEXT: &[u8] = b"__wasm_lpad_context";

impl Module<'_> {
    /// Says that the target is WebAssembly, where functions handle exceptions in funclets, and
    /// `longjmp` throws one.
    pub fn use_webassembly(&mut self) {
        let mut tables = Vec::new_in(self.bump);
        for id in (0..self.globals.len() as u32).map(GlobalId) {
            let global = &mut self.globals[id.index()];
            let Some(header) = global.header else {
                continue;
            };
            if let (Contents::Declared, b"longjmp" | b"_longjmp") = (global.contents, global.name) {
                global.name = b"__wasm_longjmp";
            } else if header.personality.is_some() {
                let name = bumpalo::format!(in self.bump, ".Lexception_table.{}", id.0);
                tables.push((id, GlobalId(self.globals.len() as u32)));
                self.globals.push(Global {
                    linkage: Linkage::Private,
                    is_near: true,
                    ..Global::declared(name.into_bump_str().as_bytes())
                });
            }
        }
        if !tables.is_empty() && self.catch_context().is_none() {
            let context = self.named_or_declared(CONTEXT, None);
            self.globals[context.index()].is_thread_local = true;
        }
        self.exception_tables = Some(tables);
    }

    pub(crate) fn catch_context(&self) -> Option<GlobalId> {
        self.with_symbol(CONTEXT)
    }

    /// The variable for the LSDA of `function`.
    pub(crate) fn exception_table(&self, function: GlobalId) -> Option<GlobalId> {
        let tables = self.exception_tables.as_ref()?;
        let position = tables.binary_search_by_key(&function, |&(id, _)| id).ok()?;
        Some(tables[position].1)
    }
}
