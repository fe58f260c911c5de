//! Errors with a place in the text.

use core::fmt;
use core::ops::Range;

use crate::cursor::{is_line_end, is_word_byte};
use dagling_core::error::{ErrorKind, Fault};
use dagling_core::ir::{Error, Phase};

/// Bytes of the text that a message quotes, at most.
const QUOTE_BYTES: usize = 80;

/// What is wrong with a text, and where.
#[derive(Clone, Copy)]
pub struct TextError<'s> {
    source: &'s [u8],
    at: usize,
    cause: Error,
    /// The token at the place is itself the fault, rather than the start of a faulty instruction.
    blames_token: bool,
}

impl<'s> TextError<'s> {
    pub(super) fn at_token(source: &'s [u8], at: usize, fault: Fault) -> Self {
        Self {
            blames_token: true,
            ..Self::at_statement(source, at, fault.during(Phase::Build))
        }
    }

    pub(super) fn at_statement(source: &'s [u8], at: usize, cause: Error) -> Self {
        Self {
            source,
            at: at.min(source.len()),
            cause: cause.without_location(),
            blames_token: false,
        }
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.cause.kind()
    }

    /// The line, counted from one.
    pub fn line(&self) -> usize {
        let ends_line =
            |&at: &usize| is_line_end(self.source[at]) && !self.source[at..].starts_with(b"\r\n");
        1 + (0..self.at).filter(ends_line).count()
    }

    /// The column in bytes, counted from one.
    pub fn column(&self) -> usize {
        1 + self.token_in_line().start
    }

    /// The whole line, without its end.
    pub fn source_line(&self) -> &'s [u8] {
        let rest = &self.source[self.line_start()..];
        rest.split(|&byte| is_line_end(byte)).next().unwrap_or(rest)
    }

    /// Where the token at fault lies in [`source_line`](Self::source_line).
    pub fn token_in_line(&self) -> Range<usize> {
        let start = self.at - self.line_start();
        start..start + self.token().len()
    }

    fn line_start(&self) -> usize {
        self.source[..self.at]
            .iter()
            .rposition(|&byte| is_line_end(byte))
            .map_or(0, |end| end + 1)
    }

    fn token(&self) -> &'s [u8] {
        let rest = &self.source[self.at..self.source.len().min(self.at + QUOTE_BYTES)];
        let sigil = usize::from(matches!(rest.first(), Some(b'%' | b'@' | b'!' | b'#')));
        let length = match &rest[sigil..] {
            [b'"', string @ ..] => match string
                .iter()
                .position(|&byte| byte == b'"' || byte.is_ascii_control())
            {
                Some(end) if string[end] == b'"' => end + 2,
                _ => 1,
            },
            word => word.iter().take_while(|&&byte| is_word_byte(byte)).count(),
        };
        &rest[..(sigil + length).max(usize::from(rest.first().is_some_and(u8::is_ascii_graphic)))]
    }
}

impl fmt::Display for TextError<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.cause)?;
        let token = alloc::string::String::from_utf8_lossy(self.token());
        match (
            self.blames_token && !token.is_empty(),
            self.cause.message().starts_with("expected"),
        ) {
            (true, true) => write!(f, ", found `{token}`"),
            (true, false) => write!(f, ": `{token}`"),
            (false, _) => Ok(()),
        }
    }
}

impl fmt::Debug for TextError<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {self}", self.line(), self.column())
    }
}

impl core::error::Error for TextError<'_> {}
