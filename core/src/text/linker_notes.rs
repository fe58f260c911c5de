//! Named metadata that is to be written into the object, for a linker or another tool to read.

use super::{Field, Module, NodeId, Vec};
use crate::error::{Fault, Result};
use crate::fault;

const MALFORMED: Fault = fault!(Invalid, "named metadata does not list nodes with the strings that it needs");

/// Which named metadata a [`LinkerNote`] is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkerNoteKind {
    /// `llvm.dependent-libraries`: the name of a library to link.
    Library,
    /// `llvm.linker.options`: an option and its value.
    Option,
    /// `llvm.commandline`: the command that made the text.
    CommandLine,
    /// `wasm.custom_sections`: the name of a section and its contents.
    CustomSection,
}

/// One node of such metadata.
#[derive(Clone, Copy, Debug)]
pub struct LinkerNote<'s> {
    /// What the strings mean.
    pub kind: LinkerNoteKind,
    /// One for a library or a command line, and two for a custom section.
    pub strings: &'s [&'s [u8]],
}

impl LinkerNoteKind {
    const ALL: [Self; 4] = [Self::Library, Self::Option, Self::CommandLine, Self::CustomSection];

    /// The name of the metadata, without its `!`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Library => "llvm.dependent-libraries",
            Self::Option => "llvm.linker.options",
            Self::CommandLine => "llvm.commandline",
            Self::CustomSection => "wasm.custom_sections",
        }
    }

    pub(super) fn named(name: &[u8]) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name().as_bytes() == name)
    }
}

impl<'s> Module<'s> {
    /// Reads the nodes that `list` names.
    pub(super) fn read_linker_notes(&mut self, kind: LinkerNoteKind, list: NodeId) -> Result {
        // A list may name one long node many times, so each use counts towards the limit on data.
        const BYTES_FOR_EACH_STRING: u64 = 64;
        for (_, entry) in self.nodes.read(list).1 {
            let Field::Node(node) = entry else { return Err(MALFORMED) };
            let mut strings = Vec::new_in(self.bump);
            for (_, field) in self.nodes.read(node).1 {
                let Field::Text(string) = field else { return Err(MALFORMED) };
                self.reserve(string.len() as u64 + BYTES_FOR_EACH_STRING)?;
                strings.push(string);
            }
            let is_complete = match kind {
                LinkerNoteKind::Library | LinkerNoteKind::CommandLine => strings.len() == 1,
                LinkerNoteKind::CustomSection => strings.len() == 2,
                LinkerNoteKind::Option => true,
            };
            if !is_complete {
                return Err(MALFORMED);
            }
            self.linker_notes.push(LinkerNote { kind, strings: strings.into_bump_slice() });
        }
        Ok(())
    }
}
