//! Finds the discardable functions that nothing uses.
//!
//! Such a function is not compiled, so nothing in it can stop the module. A use is any mention of its
//! name, in a variable, in assembly, or in a function that is itself kept.

use alloc::vec::Vec;
use core::ops::Range;

use super::Module;
use crate::cursor::{Cursor, find_far};
use crate::globals::{Contents, Global, GlobalId};
use crate::map::Map;

/// Each word of `assembly` that could be the name of a symbol.
pub fn words_of_assembly(assembly: &[u8]) -> impl Iterator<Item = &[u8]> {
    let is_in_name =
        |byte: &u8| byte.is_ascii_alphanumeric() || b"_.$".contains(byte) || !byte.is_ascii();
    let words = assembly.split(move |byte| !is_in_name(byte));
    let quoted = assembly.split(|&byte| byte == b'"').skip(1).step_by(2);
    // On x86, a dollar before a name asks for its address.
    let addresses = words
        .clone()
        .map(|word| &word[word.iter().take_while(|&&byte| byte == b'$').count()..]);
    words
        .chain(addresses)
        .chain(quoted)
        .filter(|word| !word.is_empty())
}

struct Search<'m, 's> {
    module: &'m Module<'s>,
    /// For each global, whether it is a discardable function with no use so far.
    is_unused: Vec<bool>,
    unused_count: usize,
    /// The text that is kept, and has not been searched yet.
    pending: Vec<Range<usize>>,
}

impl Module<'_> {
    /// Makes a declaration of each discardable function that nothing uses, unless compiled code may
    /// call it by its name all the same.
    pub fn discard_unused_functions(&mut self, is_routine: impl Fn(&[u8]) -> bool) {
        let mut members = Map::new(self.bump);
        for group in self.globals.iter().filter_map(|global| global.comdat) {
            *members.get_or_insert_with(group.name, || 0usize) += 1;
        }
        // A linker keeps or drops a group as a whole, so it must have all its members.
        let is_alone = |global: &Global<'_>| {
            global
                .comdat
                .is_none_or(|group| members.get(&group.name) == Some(&1))
        };
        let is_candidate = |global: &Global<'_>| {
            matches!(global.contents, Contents::Function)
                && global.is_discardable
                && global.section.is_none()
                && is_alone(global)
        };
        let is_unused: Vec<_> = self.globals.iter().map(is_candidate).collect();
        let mut search = Search {
            module: self,
            unused_count: is_unused.iter().filter(|&&is| is).count(),
            pending: self.data_texts.to_vec(),
            is_unused,
        };
        let kept = self
            .globals
            .iter()
            .zip(&search.is_unused)
            .filter(|&(_, &is_unused)| !is_unused);
        search
            .pending
            .extend(kept.filter_map(|(global, _)| text_of(global)));
        let handlers = self
            .globals
            .iter()
            .filter_map(|global| global.header?.attributes.trap_handler);
        let of_calls = self.groups.values().filter_map(|group| group.trap_handler);
        handlers
            .chain(of_calls)
            .for_each(|name| search.use_symbol(name));
        self.globals
            .iter()
            .filter_map(|global| global.associated)
            .for_each(|id| search.use_global(id));
        self.assembly
            .iter()
            .for_each(|&(_, line)| search.use_words(line));
        search.run();
        for (id, global) in (0..).map(GlobalId).zip(&self.globals) {
            if search.is_unused[id.index()] && is_routine(global.name) {
                search.use_global(id);
            }
        }
        search.run();

        let is_unused = search.is_unused;
        for (global, _) in self
            .globals
            .iter_mut()
            .zip(is_unused)
            .filter(|&(_, is_unused)| is_unused)
        {
            global.contents = Contents::Declared;
        }
    }
}

/// Whether the template of inline assembly comes after `text`.
fn follows_asm(text: &[u8]) -> bool {
    let keywords: [&[u8]; 5] = [
        b"asm",
        b"sideeffect",
        b"alignstack",
        b"inteldialect",
        b"unwind",
    ];
    keywords
        .iter()
        .any(|word| text.trim_ascii_end().ends_with(word))
}

/// The text of a function that is defined.
fn text_of(global: &Global<'_>) -> Option<Range<usize>> {
    let header = global
        .header
        .filter(|_| matches!(global.contents, Contents::Function))?;
    Some(header.start..header.body.end)
}

impl<'s> Search<'_, 's> {
    fn use_global(&mut self, id: GlobalId) {
        if core::mem::take(&mut self.is_unused[id.index()]) {
            self.unused_count -= 1;
            self.pending
                .extend(text_of(&self.module.globals[id.index()]));
        }
    }

    fn use_symbol(&mut self, name: &'s [u8]) {
        self.module
            .with_symbol(name)
            .into_iter()
            .for_each(|id| self.use_global(id));
    }

    fn use_words(&mut self, assembly: &'s [u8]) {
        words_of_assembly(assembly).for_each(|word| self.use_symbol(word));
    }

    fn run(&mut self) {
        while self.unused_count > 0
            && let Some(range) = self.pending.pop()
        {
            let source = &self.module.source[..range.end];
            let mut at = find_far(source, range.start, b"@\"");
            while let Some(&first) = source.get(at) {
                let mut text = Cursor::new(source, at, self.module.bump);
                if first == b'@' {
                    self.module
                        .global_named(&mut text)
                        .into_iter()
                        .for_each(|id| self.use_global(id));
                } else if follows_asm(&source[..at])
                    && let Ok(template) = text.string()
                {
                    self.use_words(template);
                }
                // A quote may be in a comment, so what follows it is searched too.
                at = find_far(source, at + 1, b"@\"");
            }
        }
    }
}
