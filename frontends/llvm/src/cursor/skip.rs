//! Passes over text that is not to be read, or not yet.

use super::search::{Chunk, find, find_far, window};
use super::{Cursor, is_line_end, starts_token};
use dagling_core::error::Result;
use dagling_core::{ensure, fault};

/// Where the space and comments from `at` on end.
#[inline(never)]
pub fn space_end(text: &[u8], mut at: usize) -> usize {
    // The order of the steps is that of the gaps that LLVM leaves around a label: a blank line
    // before it, and after it padding, a comment, and the next line's indent.
    loop {
        if text.get(at) == Some(&b' ') {
            at = find(text, at, |chunk| chunk.other_than(b' '));
        }
        if text.get(at) == Some(&b';') {
            at = find(text, at, Chunk::line_ends);
        }
        match window(text, at) {
            Some(&[b'\n', b'\n', next, _]) if starts_token(next) => return at + 2,
            Some(&[b'\n', b' ', b' ', next]) if starts_token(next) => return at + 3,
            _ => {}
        }
        match text.get(at) {
            Some(b'\n' | b'\r' | b'\t') => at += 1,
            Some(b'/') if let Some(end) = block_comment_end(text, at) => at = end,
            _ => return at,
        }
    }
}

#[cold]
fn block_comment_end(text: &[u8], at: usize) -> Option<usize> {
    let comment = text[at..].strip_prefix(b"/*")?;
    Some(at + 4 + comment.windows(2).position(|pair| pair == b"*/")?)
}

/// The last byte of the string or comment that starts at `at`. One with no end takes the rest of
/// the text.
fn last_of_token(text: &[u8], at: usize) -> usize {
    match text[at..] {
        [b'"', ..] => find(text, at + 1, |chunk| chunk.equal_to(b'"')),
        [b';', ..] => find(text, at, Chunk::line_ends) - 1,
        [b'/', b'*', ..] => block_comment_end(text, at).unwrap_or(text.len()) - 1,
        _ => at,
    }
}

/// Marks the brackets, and what may start a string or a comment that hides one.
#[inline(always)]
fn matters_in_group(chunk: Chunk) -> u64 {
    // Square brackets and braces differ in one bit, as do the two round brackets.
    let as_braces = chunk.with_bits(0x20);
    as_braces.equal_to(b'{')
        | as_braces.equal_to(b'}')
        | chunk.with_bits(1).equal_to(b')')
        | chunk.equal_to(b'"')
        | chunk.equal_to(b';')
        | chunk.equal_to(b'/')
}

impl Cursor<'_> {
    /// Skips the bracket at the cursor, and everything up to its partner.
    pub fn skip_group(&mut self) -> Result {
        ensure!(
            matches!(self.peek(), b'(' | b'[' | b'{'),
            Invalid,
            "expected an opening bracket"
        );
        let mut at = self.at;
        let mut depth = 1usize;
        while depth > 0 {
            at = find(self.text, at + 1, matters_in_group);
            match self.text.get(at) {
                Some(b')' | b']' | b'}') => depth -= 1,
                Some(b'(' | b'[' | b'{') => depth += 1,
                Some(_) => at = last_of_token(self.text, at),
                None => return Err(fault!(Invalid, "a bracket is never closed")),
            }
        }
        self.advance(at + 1 - self.at);
        Ok(())
    }

    /// Skips to the first token after a line end that no braces enclose.
    pub fn skip_line(&mut self) -> Result {
        let mut at = self.at;
        let mut depth = 0usize;
        loop {
            at = match depth {
                0 => find_far(self.text, at, b"{}\"/;\n\r"),
                // LLVM puts a comment after every label, so comments are skipped only if they could
                // hide a brace or a quote.
                _ => {
                    let found = find_far(self.text, at, b"{}\"/");
                    let line = self.text[at.min(found)..found]
                        .rsplit(|&byte| is_line_end(byte))
                        .next()
                        .unwrap_or_default();
                    line.iter()
                        .position(|&byte| byte == b';')
                        .map_or(found, |comment| found - line.len() + comment)
                }
            };
            match self.text.get(at) {
                Some(b'{') => depth += 1,
                Some(b'}') => depth = depth.saturating_sub(1),
                None if depth > 0 => return Err(fault!(Invalid, "a brace is never closed")),
                Some(b'\n' | b'\r') | None => break,
                Some(_) => at = last_of_token(self.text, at),
            }
            at += 1;
        }
        self.advance(at - self.at);
        Ok(())
    }

    /// Skips `!name`, `!7`, `!"string"`, `!{...}` or `!Name(...)`.
    pub fn skip_metadata(&mut self) -> Result {
        self.expect(b'!')?;
        self.skip_bare_metadata()
    }

    /// Skips what follows the `!` of metadata.
    #[inline(always)]
    pub fn skip_bare_metadata(&mut self) -> Result {
        match self.eat_short_number(0) {
            Some(_) => Ok(()),
            None => self.skip_any_metadata(),
        }
    }

    fn skip_any_metadata(&mut self) -> Result {
        match self.peek() {
            b'0'..=b'9' => self.number().map(drop),
            b'"' => self.string().map(drop),
            b'{' => self.skip_group(),
            _ if self.word().starts_with(b"DI") && self.peek() == b'(' => self.skip_group(),
            _ => Ok(()),
        }
    }
}
