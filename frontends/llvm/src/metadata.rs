//! The nodes of metadata. Each is read only when it is asked for, straight from the text.
//!
//! Nearly all are debug information, which changes no code. So a malformed node is no error here:
//! it ends at the first field that makes no sense.

use crate::cursor::Cursor;
use bumpalo::Bump;
use bumpalo::collections::Vec;
use dagling_core::error::{Fault, Result};
use dagling_core::{ensure, fault, index_type};

pub(super) const UNSUPPORTED_KIND: Fault = fault!(Unsupported, "unsupported metadata");

index_type! {
    /// A node of metadata, by where its text starts.
    NodeId
}

/// What a field or an element of a node holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field<'s> {
    /// Another node.
    Node(NodeId),
    /// A string.
    Text(&'s [u8]),
    /// An integer, with or without a type before it. A negative one is in two's complement.
    Number(u64),
    /// Keywords, perhaps with `|` between them.
    Words(&'s [u8]),
    /// `null`, or something else that says nothing here.
    Nothing,
}

/// The metadata of a module.
#[derive(Clone, Copy)]
pub struct Metadata<'s> {
    source: &'s [u8],
    bump: &'s Bump,
    /// The numbered nodes, sorted by number.
    numbered: &'s [(u32, NodeId)],
    /// The list of compile units.
    pub units: NodeId,
}

impl<'s> Metadata<'s> {
    pub(super) fn new(
        source: &'s [u8],
        bump: &'s Bump,
        mut numbered: Vec<'s, (u32, NodeId)>,
        units: Option<NodeId>,
    ) -> Result<Self> {
        let is_empty = numbered.is_empty() && units.is_none();
        ensure!(
            is_empty || source.len() < u32::MAX as usize,
            Limit,
            "a text with metadata passes the limit of 4 GiB"
        );
        // Nothing is read at the end of the text.
        let units = units.unwrap_or(NodeId(source.len() as u32));
        numbered.sort_unstable();
        Ok(Self {
            source,
            bump,
            numbered: numbered.into_bump_slice(),
            units,
        })
    }

    /// Reads a reference to a node, or a node that is spelled out.
    pub(super) fn reference(&self, text: &mut Cursor<'s>) -> Result<Option<NodeId>> {
        let at = text.at;
        let (number, digits) = text.peek_digits(1);
        text.skip_metadata()?;
        if digits == 0 {
            return Ok(Some(NodeId(at as u32)));
        }
        // Numbers are dense in any text that LLVM wrote.
        let direct = self
            .numbered
            .get(number as usize)
            .filter(|&&(own, _)| u64::from(own) == number);
        let search = || {
            self.numbered
                .binary_search_by_key(&number, |&(own, _)| own.into())
                .ok()
        };
        Ok(direct
            .or_else(|| self.numbered.get(search()?))
            .map(|&(_, node)| node))
    }

    /// The kind of `node`, such as `DIFile` or nothing for a list, and its fields with their names
    /// if they have any.
    pub fn read(
        &self,
        node: NodeId,
    ) -> (
        &'s [u8],
        impl Iterator<Item = (&'s [u8], Field<'s>)> + use<'s>,
    ) {
        let this = *self;
        let mut text = Cursor::new(self.source, node.index(), self.bump);
        let kind = if text.eat(b'!') { text.word() } else { &[] };
        let mut has_more = text.eat(b'(') || text.eat(b'{');
        let fields = core::iter::from_fn(move || {
            (has_more && !matches!(text.peek(), b')' | b'}')).then_some(())?;
            let mut name = text.peek_word();
            if text.ahead(name.len()) == b':' {
                text.advance(name.len() + 1);
            } else {
                name = &[];
            }
            let field = this.field(&mut text).ok()?;
            has_more = text.eat(b',');
            Some((name, field))
        });
        (kind, fields)
    }

    /// The node in the field `name` of `node`.
    pub fn link(&self, node: NodeId, name: &[u8]) -> Option<NodeId> {
        match self.read(node).1.find(|&(own, _)| own == name)? {
            (_, Field::Node(linked)) => Some(linked),
            _ => None,
        }
    }

    fn field(&self, text: &mut Cursor<'s>) -> Result<Field<'s>> {
        if text.peek() == b'!' && text.ahead(1) == b'"' {
            text.advance(1);
        }
        let start = text.at;
        match text.peek() {
            b'"' => return text.string().map(Field::Text),
            b'!' => return Ok(self.reference(text)?.map_or(Field::Nothing, Field::Node)),
            _ => {}
        }
        let mut word = text.word();
        if let [b'i', b'0'..=b'9', ..] = word {
            word = text.word();
        }
        while text.eat(b'|') {
            let end = text.at + text.word().len();
            word = &self.source[start..end];
        }
        if !matches!(text.peek(), b',' | b')' | b'}') {
            return skip_operand(text).map(|()| Field::Nothing);
        }
        let number = str::from_utf8(word)
            .ok()
            .and_then(|digits| digits.parse::<i128>().ok());
        Ok(match (number, word) {
            (Some(number), _) if (i64::MIN.into()..=u64::MAX.into()).contains(&number) => {
                Field::Number(number as u64)
            }
            (_, [] | b"null" | [b'0'..=b'9' | b'-', ..]) => Field::Nothing,
            _ => Field::Words(word),
        })
    }
}

/// Skips to the comma or the bracket that ends an operand.
pub(super) fn skip_operand(text: &mut Cursor<'_>) -> Result {
    let mut vectors = 0usize;
    loop {
        match text.peek() {
            b'(' | b'[' | b'{' => text.skip_group()?,
            b'"' => text.string().map(drop)?,
            b',' if vectors == 0 => return Ok(()),
            b')' | b'}' | 0 => return Ok(()),
            byte => {
                vectors =
                    (vectors + usize::from(byte == b'<')).saturating_sub(usize::from(byte == b'>'));
                text.advance(text.peek_word().len().max(1));
            }
        }
    }
}
