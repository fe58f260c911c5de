//! The metadata that is attached to functions and variables.

use super::Module;
use crate::cursor::Cursor;
use crate::globals::{Global, GlobalId};
use crate::inert;
use crate::metadata::{Field, NodeId, UNSUPPORTED_KIND};
use dagling_core::error::{Fault, Result};
use dagling_core::{ensure, fault};

const MALFORMED: Fault = fault!(Invalid, "metadata lacks the operands that its kind needs");

impl<'s> Module<'s> {
    /// Reads `!kind !node`, which is attached to `global`.
    pub(super) fn attachment(
        &mut self,
        text: &mut Cursor<'s>,
        id: GlobalId,
        global: &mut Global<'s>,
    ) -> Result {
        let at = text.at;
        text.expect(b'!')?;
        let kind = text.word();
        let node = self.nodes.reference(text)?;
        let outcome = match kind {
            b"dbg" => {
                global.debug = node.filter(|_| self.metadata.is_some());
                Ok(())
            }
            b"associated" => self.note_association(id, node),
            b"func_sanitize" => self
                .type_prefix(node)
                .map(|words| global.type_prefix = Some(words)),
            _ if inert::is_attachment(kind) => Ok(()),
            _ => Err(UNSUPPORTED_KIND),
        };
        outcome.or_else(|fault| text.blame(at, fault))
    }

    fn type_prefix(&self, node: Option<NodeId>) -> Result<[u32; 2]> {
        let mut fields = self
            .nodes
            .read(node.ok_or(MALFORMED)?)
            .1
            .map(|(_, field)| field);
        match [fields.next(), fields.next(), fields.next()] {
            [
                Some(Field::Number(signature)),
                Some(Field::Number(hash)),
                None,
            ] => Ok([signature as u32, hash as u32]),
            _ => Err(MALFORMED),
        }
    }

    /// The node may name a global that comes later, so only the place of that name is kept.
    fn note_association(&mut self, id: GlobalId, node: Option<NodeId>) -> Result {
        let mut text = Cursor::new(self.source, node.ok_or(MALFORMED)?.index(), self.bump);
        if !(text.eat(b'!') && text.eat(b'{')) {
            return Err(MALFORMED);
        }
        // An optimizer leaves `null` in place of a global that it has removed.
        if !text.eat_word(b"null") {
            self.types.parse(&mut text)?;
            if !text.eat_word(b"null") {
                ensure!(
                    text.peek() == b'@',
                    Unsupported,
                    "metadata names something other than a global"
                );
                self.associations.push((id, text.at));
            }
        }
        Ok(())
    }

    pub(super) fn resolve_associations(&mut self, text: &mut Cursor<'s>) -> Result {
        for &(id, at) in &self.associations {
            *text = Cursor::new(self.source, at, self.bump);
            let other = self.global_named(text)?;
            if other == id {
                return text.blame(at, fault!(Invalid, "a global is associated with itself"));
            }
            self.globals[id.index()].associated = Some(other);
        }
        Ok(())
    }
}
