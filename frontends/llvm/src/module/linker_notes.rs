//! Reads the named metadata that goes into the object.

use bumpalo::collections::Vec;
use dagling_core::error::{Fault, Result};
use dagling_core::fault;

use super::Module;
use crate::linker_notes::{LinkerNote, LinkerNoteKind};
use crate::metadata::{Field, NodeId};

const MALFORMED: Fault = fault!(
    Invalid,
    "named metadata does not list nodes with the strings that it needs"
);

impl<'s> Module<'s> {
    /// Reads the nodes that `list` names.
    pub(super) fn read_linker_notes(&mut self, kind: LinkerNoteKind, list: NodeId) -> Result {
        // A list may name one long node many times, so each use counts towards the limit on data.
        const BYTES_FOR_EACH_STRING: u64 = 64;
        for (_, entry) in self.nodes.read(list).1 {
            let Field::Node(node) = entry else {
                return Err(MALFORMED);
            };
            let mut strings = Vec::new_in(self.bump);
            for (_, field) in self.nodes.read(node).1 {
                let Field::Text(string) = field else {
                    return Err(MALFORMED);
                };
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
            self.linker_notes.push(LinkerNote {
                kind,
                strings: strings.into_bump_slice(),
            });
        }
        Ok(())
    }
}
