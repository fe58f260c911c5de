//! The first lines of functions.

use super::{Module, expect_end};
use crate::attributes;
use crate::attributes::{FunctionAttributes, ParamAttributes, SectionKind};
use crate::conventions::NamedConvention;
use crate::cursor::{Cursor, find_far};
use crate::globals::{Contents, Formal, GlobalId, Header};
use crate::metadata::UNSUPPORTED_KIND;
use bumpalo::collections::Vec;
use dagling_core::ensure;
use dagling_core::error::Result;
use dagling_core::ir::Convention;

impl<'s> Module<'s> {
    pub(super) fn function(&mut self, text: &mut Cursor<'s>, end: usize) -> Result {
        let start = text.at;
        let is_definition = text.word() == b"define";
        let id = GlobalId(self.globals.len() as u32);
        // A declaration has its metadata here. Only one kind says anything about how to refer to
        // it.
        while text.peek() == b'!' {
            if text.rest().starts_with(b"!absolute_symbol") {
                return Err(UNSUPPORTED_KIND);
            }
            text.skip_metadata()?;
        }
        let (mut global, is_available_elsewhere) = self.linking(text, false)?;
        let convention = NamedConvention::read(text)?;
        let result_attributes = ParamAttributes::parse(text, &mut self.types)?;
        let result = self.types.parse(text)?;
        global.name = self.claim_name(text)?;
        let (params, is_variadic) = self.formals(text)?;
        let mut attributes = FunctionAttributes::default();
        let mut personality = None;
        loop {
            attributes::default_address_space(text)?;
            let word = text.peek_word();
            ensure!(
                !matches!(word, b"gc" | b"prologue" | b"partition"),
                Unsupported,
                "unsupported property"
            );
            if text.eat_word(b"prefix") {
                // It may name a global that comes later.
                let at = text.at;
                self.types.parse(text)?;
                skip_constant(text)?;
                self.prefixes.push((id, at..text.at));
            } else if text.eat_word(b"personality") {
                personality = self.personality(text)?;
            } else if !self.placement(text, id, &mut global)?
                && !attributes.eat(text, &self.groups)?
            {
                break;
            }
        }
        global.section = global
            .section
            .or(attributes.pragma_sections[SectionKind::Code as usize]);
        let body = text.at..end;
        if !is_definition {
            expect_end(text)?;
        } else if !is_available_elsewhere {
            ensure!(text.peek() == b'{', Invalid, "expected `{`");
            global.contents = Contents::Function;
            self.reserve(global.alignment.into())
                .or_else(|fault| text.blame(start, fault))?;
        }
        self.owns_fast_calls &=
            global.is_local() || !matches!(convention, NamedConvention::Portable(Convention::Fast));
        let header = Header {
            result,
            result_attributes,
            params,
            is_variadic,
            convention,
            attributes,
            start,
            personality,
            body,
        };
        global.header = Some(self.bump.alloc(header));
        self.globals.push(global);
        Ok(())
    }

    /// Skips a constant. Returns the place of its name, if it is a global or a cast of one.
    fn personality(&mut self, text: &mut Cursor<'s>) -> Result<Option<usize>> {
        self.types.parse(text)?;
        let is_cast = text.eat_word(b"bitcast");
        if is_cast {
            text.expect(b'(')?;
            self.types.parse(text)?;
        }
        let at = text.at;
        let is_named = text.peek() == b'@';
        if is_named {
            text.name()?;
        } else {
            ensure!(
                matches!(text.word(), b"null" | b"undef" | b"poison" | b"0"),
                Unsupported,
                "a personality is not a function"
            );
        }
        if is_cast {
            ensure!(text.eat_word(b"to"), Invalid, "expected `to`");
            self.types.parse(text)?;
            text.expect(b')')?;
        }
        Ok(is_named.then_some(at))
    }

    /// Reads the `prefix` data of each function, once every global has its name.
    pub(super) fn read_prefixes(&mut self, text: &mut Cursor<'s>) -> Result {
        for (id, range) in self.prefixes.clone() {
            *text = self.cursor(&range);
            let ty = self.types.parse(text)?;
            let size = self.types.layout(ty)?.size;
            self.reserve(size)?;
            let data = self.initializer(text, ty, false)?;
            self.globals[id.index()].prefix = Some(self.bump.alloc(data));
        }
        Ok(())
    }

    fn formals(&mut self, text: &mut Cursor<'s>) -> Result<(&'s [Formal<'s>], bool)> {
        let mut formals = Vec::new_in(self.bump);
        let mut is_variadic = false;
        text.expect(b'(')?;
        while text.peek() != b')' && !is_variadic {
            if !formals.is_empty() {
                text.expect(b',')?;
            }
            is_variadic = text.eat_word(b"...");
            if !is_variadic {
                let ty = self.types.parse(text)?;
                let attributes = ParamAttributes::parse(text, &mut self.types)?;
                let name = (text.peek() == b'%').then(|| text.name()).transpose()?;
                formals.push(Formal {
                    ty,
                    attributes,
                    name,
                });
            }
        }
        text.expect(b')')?;
        Ok((formals.into_bump_slice(), is_variadic))
    }
}

/// Skips a constant: its words, up to a name, a string or the end of a group.
fn skip_constant(text: &mut Cursor<'_>) -> Result {
    let word = text.word();
    let is_expression = word.first().is_some_and(u8::is_ascii_lowercase)
        && !matches!(
            word,
            b"c" | b"null" | b"true" | b"false" | b"undef" | b"poison" | b"zeroinitializer"
        );
    while is_expression && !text.word().is_empty() {}
    match text.peek() {
        _ if !word.is_empty() && !is_expression && word != b"c" => Ok(()),
        b'@' => text.name().map(drop),
        b'"' => text.string().map(drop),
        b'<' if text.ahead(1) == b'{' => {
            text.advance(1);
            text.skip_group()?;
            text.expect(b'>')
        }
        b'<' => {
            text.advance(find_far(text.rest(), 0, b">"));
            text.expect(b'>')
        }
        _ => text.skip_group(),
    }
}
