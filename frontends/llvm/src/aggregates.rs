//! Walks the text of a constant of any type, and says where each piece of it lies in memory.
//!
//! Initializers, stores and operands all take constants apart, for different ends. Each drives a
//! [`Walk`], which yields the pieces in the order of their offsets.

use crate::cursor::Cursor;
use crate::nesting::Nest;
use crate::types::{Composite, Ty, Types};
use dagling_core::error::Result;
use dagling_core::ir::Type;
use dagling_core::{ensure, fault};

pub enum Piece<'s> {
    /// A scalar or vector, which is at the cursor and for the caller to read.
    Leaf(Type),
    Zeros(Ty),
    Undefined(Ty),
    Bytes(&'s [u8]),
}

struct Level {
    ty: Ty,
    offset: u64,
    next_member: u64,
    closing: &'static [u8],
}

pub struct Walk {
    /// The whole type, until the first piece is read.
    unread: Option<Ty>,
    nest: Nest<Level>,
}

impl Walk {
    pub fn new(ty: Ty) -> Self {
        Self {
            unread: Some(ty),
            nest: Nest::new(),
        }
    }

    /// The next piece, with its offset.
    pub fn next<'s>(
        &mut self,
        text: &mut Cursor<'s>,
        types: &mut Types<'s>,
    ) -> Result<Option<(u64, Piece<'s>)>> {
        loop {
            let (ty, offset) = match self.unread.take() {
                Some(ty) => (ty, 0),
                None if let Some(member) = self.next_member(text, types)? => member,
                None => return Ok(None),
            };
            if let Some(piece) = self.start(text, types, ty, offset)? {
                return Ok(Some((offset, piece)));
            }
        }
    }

    /// Closes the aggregates that are complete, and reads the type of the next member.
    #[inline(always)]
    fn next_member<'s>(
        &mut self,
        text: &mut Cursor<'s>,
        types: &mut Types<'s>,
    ) -> Result<Option<(Ty, u64)>> {
        while let Some(level) = self.nest.innermost() {
            if level.next_member == types.member_count(level.ty) {
                level
                    .closing
                    .iter()
                    .try_for_each(|&bracket| text.expect(bracket))?;
                self.nest.leave();
                continue;
            }
            if level.next_member > 0 {
                text.expect(b',')?;
            }
            let at = text.at;
            let member = types.member(level.ty, level.next_member)?;
            if types.parse(text)? != member.ty {
                return text.blame(
                    at,
                    fault!(
                        Invalid,
                        "a member is of another type than its aggregate says"
                    ),
                );
            }
            level.next_member += 1;
            return Ok(Some((member.ty, level.offset + member.offset)));
        }
        Ok(None)
    }

    /// Reads a whole piece, or opens an aggregate.
    #[inline(always)]
    fn start<'s>(
        &mut self,
        text: &mut Cursor<'s>,
        types: &Types<'s>,
        ty: Ty,
        offset: u64,
    ) -> Result<Option<Piece<'s>>> {
        let (opening, closing): (&[u8], &[u8]) = match types.composite(ty) {
            _ if let Some(leaf) = ty.leaf() => return Ok(Some(Piece::Leaf(leaf))),
            _ if text.eat_word(b"zeroinitializer") => return Ok(Some(Piece::Zeros(ty))),
            _ if text.eat_word(b"undef") || text.eat_word(b"poison") => {
                return Ok(Some(Piece::Undefined(ty)));
            }
            Some(Composite::Array { count, element })
                if element == Type::I8.into() && text.eat_word(b"c") =>
            {
                let bytes = text.string()?;
                ensure!(
                    bytes.len() as u64 == count,
                    Invalid,
                    "a string is not as long as its type"
                );
                return Ok(Some(Piece::Bytes(bytes)));
            }
            Some(Composite::Array { .. }) => (b"[", b"]"),
            Some(Composite::Struct { packed: true, .. }) => (b"<{", b"}>"),
            Some(Composite::Struct { .. }) => (b"{", b"}"),
            _ => return Err(fault!(Invalid, "no constant has this type")),
        };
        opening
            .iter()
            .try_for_each(|&bracket| text.expect(bracket))?;
        self.nest
            .enter(Level {
                ty,
                offset,
                next_member: 0,
                closing,
            })
            .map(|()| None)
    }
}
