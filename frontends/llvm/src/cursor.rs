//! The lexer.
//!
//! Reading takes most of the command's time at `-O0`, so there is no stream of tokens: each reader
//! asks for what it expects, straight from the bytes. Between calls, the cursor is at the start of
//! a token.

use bumpalo::Bump;
use bumpalo::collections::Vec;
use dagling_core::error::{Fault, Result};
use dagling_core::{ensure, fault};

/// What follows `%`, `@` or `$`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Name<'s> {
    Number(u32),
    Text(&'s [u8]),
}

#[derive(Clone, Copy)]
pub struct Cursor<'s> {
    text: &'s [u8],
    pub at: usize,
    /// Holds the strings that have escapes.
    bump: &'s Bump,
}

const WORD_BYTES: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] =
            byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'$' | b'.' | b'_');
        byte += 1;
    }
    table
};

#[inline]
pub fn is_word_byte(byte: u8) -> bool {
    WORD_BYTES[byte as usize]
}

const EACH_BYTE: u64 = u64::MAX / 255;

/// How many of the first bytes in `chunk` are from `low` to `high`, in ASCII.
// Tokens vary in length, so a loop over their bytes would end on a mispredicted branch. This
// tests eight bytes at once, with no branch.
#[inline]
fn run_length(chunk: u64, low: u8, high: u8) -> usize {
    let at_least = |bound: u8| (chunk & (EACH_BYTE * 0x7F)) + EACH_BYTE * u64::from(0x80 - bound);
    let outside = (chunk | !at_least(low) | at_least(high + 1)) & (EACH_BYTE * 0x80);
    outside.trailing_zeros() as usize / 8
}

impl<'s> Cursor<'s> {
    pub fn new(text: &'s [u8], at: usize, bump: &'s Bump) -> Self {
        let mut cursor = Self { text, at, bump };
        cursor.advance(0);
        cursor
    }

    #[inline]
    pub fn rest(&self) -> &'s [u8] {
        self.text.get(self.at..).unwrap_or_default()
    }

    pub fn is_at_end(&self) -> bool {
        self.at >= self.text.len()
    }

    /// The first byte of the next token; zero at the end.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.ahead(0)
    }

    #[inline]
    pub fn ahead(&self, distance: usize) -> u8 {
        self.text.get(self.at + distance).copied().unwrap_or(0)
    }

    /// The eight bytes that start `skipped` bytes on, the first lowest.
    #[inline]
    fn chunk(&self, skipped: usize) -> Option<u64> {
        self.text
            .get(self.at + skipped..)?
            .first_chunk()
            .map(|&bytes| u64::from_le_bytes(bytes))
    }

    /// Moves past `bytes` bytes, and the space and comments after them.
    #[inline(always)]
    pub fn advance(&mut self, bytes: usize) {
        self.at += bytes;
        match self.rest() {
            [b' ', ..] => self.at += 1,
            [b'\n', b' ', b' ', ..] => self.at += 3,
            _ => {}
        }
        if matches!(self.peek(), 0..=b' ' | b';' | b'/') {
            self.skip_space();
        }
    }

    #[inline(never)]
    fn skip_space(&mut self) {
        let mut at = self.at;
        loop {
            match self.text.get(at) {
                // LLVM pads a line with many spaces before its comment.
                Some(b' ') if self.text[at..].starts_with(&[b' '; 8]) => at += 8,
                Some(b' ' | b'\n' | b'\r' | b'\t') => at += 1,
                Some(b';' | b'/') if let Some(end) = self.comment_end(at) => at = end,
                _ => break,
            }
        }
        self.at = at;
    }

    #[inline(never)]
    fn comment_end(&self, at: usize) -> Option<usize> {
        match &self.text[at..] {
            [b';', ..] => Some(self.find(at, is_line_end)),
            [b'/', b'*', comment @ ..] => {
                Some(at + 4 + comment.windows(2).position(|pair| pair == b"*/")?)
            }
            _ => None,
        }
    }

    /// The place of the first byte from `start` on that is `wanted`, or else the end.
    #[inline]
    fn find(&self, start: usize, wanted: impl Fn(u8) -> bool) -> usize {
        let rest = self.text.get(start..).unwrap_or_default();
        // A test of a whole chunk, with no early exit, becomes a few vector instructions.
        let is_clear = |chunk: &&[u8; 16]| {
            !chunk
                .iter()
                .fold(false, |found, &byte| found | wanted(byte))
        };
        let clear = 16 * rest.as_chunks().0.iter().take_while(is_clear).count();
        rest[clear..]
            .iter()
            .position(|&byte| wanted(byte))
            .map_or(self.text.len(), |found| start + clear + found)
    }

    /// Fails, and leaves the cursor at the token to blame.
    #[cold]
    pub fn blame<T>(&mut self, at: usize, fault: Fault) -> Result<T> {
        self.at = at;
        Err(fault)
    }

    #[inline]
    pub fn eat(&mut self, punctuation: u8) -> bool {
        let found = self.peek() == punctuation;
        if found {
            self.advance(1);
        }
        found
    }

    #[inline]
    pub fn expect(&mut self, punctuation: u8) -> Result {
        if self.eat(punctuation) {
            Ok(())
        } else {
            Err(missing(punctuation))
        }
    }

    /// Eats a comma that brings another operand, and not one that brings metadata.
    #[inline]
    pub fn eat_operand_comma(&mut self) -> bool {
        let start = self.at;
        let found = self.eat(b',') && self.peek() != b'!';
        if !found {
            self.at = start;
        }
        found
    }

    /// The keyword, number or bare name at the cursor; empty if there is none.
    #[inline]
    pub fn peek_word(&self) -> &'s [u8] {
        let mut length = self
            .chunk(0)
            .map_or(0, |chunk| run_length(chunk, b'a', b'z'));
        while is_word_byte(self.ahead(length)) {
            length += 1;
        }
        &self.rest()[..length]
    }

    #[inline]
    pub fn word(&mut self) -> &'s [u8] {
        let word = self.peek_word();
        self.advance(word.len());
        word
    }

    #[inline]
    pub fn eat_word<const N: usize>(&mut self, word: &[u8; N]) -> bool {
        let found = self.rest().first_chunk() == Some(word) && !is_word_byte(self.ahead(N));
        if found {
            self.advance(N);
        }
        found
    }

    /// Eats the next word if `meaning` knows it.
    #[inline]
    pub fn keyword<T>(&mut self, meaning: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        let word = self.peek_word();
        let meaning = meaning(word)?;
        self.advance(word.len());
        Some(meaning)
    }

    /// The value and the count of the digits that start `skipped` bytes on. The value saturates.
    #[inline]
    pub fn peek_digits(&self, skipped: usize) -> (u64, usize) {
        let Some(chunk) = self.chunk(skipped) else {
            return self.peek_many_digits(skipped);
        };
        match run_length(chunk, b'0', b'9') {
            8 => self.peek_many_digits(skipped),
            count => {
                // Neighbouring digits merge into pairs, then fours, then all eight.
                let digits = (chunk & (EACH_BYTE * 0x0F)) << 8 << (56 - 8 * count);
                let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
                let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
                (fours.wrapping_mul(10_000 << 32 | 1) >> 32, count)
            }
        }
    }

    #[cold]
    fn peek_many_digits(&self, skipped: usize) -> (u64, usize) {
        let mut value = 0u64;
        let mut count = 0;
        while let digit @ 0..=9 = self.ahead(skipped + count).wrapping_sub(b'0') {
            value = if count < 19 {
                value * 10 + u64::from(digit)
            } else {
                u64::MAX
            };
            count += 1;
        }
        (value, count)
    }

    /// An unsigned decimal number. It saturates.
    #[inline]
    pub fn number(&mut self) -> Result<u64> {
        let (value, count) = self.peek_digits(0);
        ensure!(count > 0, Invalid, "expected a number");
        self.advance(count);
        Ok(value)
    }

    /// The number after `align`.
    #[inline]
    pub fn alignment(&mut self) -> Result<u32> {
        let at = self.at;
        match self.number()? {
            bytes if !bytes.is_power_of_two() => {
                self.blame(at, fault!(Invalid, "an alignment is not a power of two"))
            }
            bytes => Ok(bytes.min(1 << 31) as u32),
        }
    }

    /// A string in quotes, with its escapes replaced.
    pub fn string(&mut self) -> Result<&'s [u8]> {
        ensure!(self.peek() == b'"', Invalid, "expected a string");
        let end = self.find(self.at + 1, |byte| byte == b'"');
        ensure!(
            end < self.text.len(),
            Invalid,
            "a string has no closing quote"
        );
        let mut rest = &self.text[self.at + 1..end];
        self.advance(rest.len() + 2);
        if !rest.contains(&b'\\') {
            return Ok(rest);
        }
        let mut bytes = Vec::with_capacity_in(rest.len(), self.bump);
        let hex = |digit: u8| char::from(digit).to_digit(16);
        loop {
            let (byte, length) = match *rest {
                [b'\\', b'\\', ..] => (b'\\', 2),
                [b'\\', high, low, ..] if let (Some(high), Some(low)) = (hex(high), hex(low)) => {
                    ((high << 4 | low) as u8, 3)
                }
                [byte, ..] => (byte, 1),
                [] => return Ok(bytes.into_bump_slice()),
            };
            bytes.push(byte);
            rest = &rest[length..];
        }
    }

    /// The name after the sigil at the cursor.
    #[inline(always)]
    pub fn name(&mut self) -> Result<Name<'s>> {
        self.at += 1;
        self.bare_name()
    }

    #[inline(always)]
    pub fn bare_name(&mut self) -> Result<Name<'s>> {
        let (number, digits) = self.peek_digits(0);
        if digits == 0 || is_word_byte(self.ahead(digits)) {
            return self.text_name().map(Name::Text);
        }
        let number = u32::try_from(number)
            .map_err(|_| fault!(Limit, "a name passes the limit of 32 bits"))?;
        self.advance(digits);
        Ok(Name::Number(number))
    }

    #[inline(never)]
    fn text_name(&mut self) -> Result<&'s [u8]> {
        let text = if self.peek() == b'"' {
            self.string()?
        } else {
            self.word()
        };
        ensure!(!text.is_empty(), Invalid, "expected a name");
        Ok(text)
    }

    /// Skips the bracket at the cursor, and everything up to its partner.
    pub fn skip_group(&mut self) -> Result {
        let mut at = self.at;
        let mut depth = 0usize;
        ensure!(
            matches!(self.peek(), b'(' | b'[' | b'{'),
            Invalid,
            "expected an opening bracket"
        );
        loop {
            match self.text.get(at) {
                Some(b'(' | b'[' | b'{') => depth += 1,
                Some(b')' | b']' | b'}') if depth == 1 => break,
                Some(b')' | b']' | b'}') => depth -= 1,
                Some(b'"' | b';' | b'/') => at = self.last_of_token(at),
                Some(_) => {}
                None => return Err(fault!(Invalid, "a bracket is never closed")),
            }
            at += 1;
        }
        self.advance(at + 1 - self.at);
        Ok(())
    }

    /// Skips to the first token after a line end that no braces enclose.
    pub fn skip_line(&mut self) -> Result {
        let mut at = self.at;
        let mut depth = 0usize;
        let is_weighty = |byte| (byte == b'{') | (byte == b'}') | (byte == b'"') | (byte == b'/');
        loop {
            at = match depth {
                0 => self.find(at, |byte| {
                    is_weighty(byte) | (byte == b';') | is_line_end(byte)
                }),
                // LLVM puts a comment after every label, so comments are skipped only if they could
                // hide a brace or a quote.
                _ => {
                    let found = self.find(at, is_weighty);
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
                Some(_) => at = self.last_of_token(at),
            }
            at += 1;
        }
        self.advance(at - self.at);
        Ok(())
    }

    /// The last byte of the string or comment that starts at `at`. One with no end takes the rest
    /// of the text.
    fn last_of_token(&self, at: usize) -> usize {
        match self.text[at..] {
            [b'"', ..] => self.find(at + 1, |byte| byte == b'"'),
            [b';', ..] | [b'/', b'*', ..] => self.comment_end(at).unwrap_or(self.text.len()) - 1,
            _ => at,
        }
    }

    /// Skips `!name`, `!7`, `!"string"`, `!{...}` or `!Name(...)`.
    pub fn skip_metadata(&mut self) -> Result {
        self.expect(b'!')?;
        match self.peek() {
            b'0'..=b'9' => self.number().map(drop),
            b'"' => self.string().map(drop),
            b'{' => self.skip_group(),
            _ if self.word().starts_with(b"DI") && self.peek() == b'(' => self.skip_group(),
            _ => Ok(()),
        }
    }
}

/// As in LLVM, a carriage return alone ends a line too.
#[inline]
pub fn is_line_end(byte: u8) -> bool {
    (byte == b'\n') | (byte == b'\r')
}

#[cold]
fn missing(punctuation: u8) -> Fault {
    match punctuation {
        b',' => fault!(Invalid, "expected `,`"),
        b'=' => fault!(Invalid, "expected `=`"),
        b'(' => fault!(Invalid, "expected `(`"),
        b')' => fault!(Invalid, "expected `)`"),
        b'[' => fault!(Invalid, "expected `[`"),
        b']' => fault!(Invalid, "expected `]`"),
        b'{' => fault!(Invalid, "expected `{`"),
        b'}' => fault!(Invalid, "expected `}`"),
        b'<' => fault!(Invalid, "expected `<`"),
        b'>' => fault!(Invalid, "expected `>`"),
        b'!' => fault!(Invalid, "expected metadata"),
        b'*' => fault!(Invalid, "expected `*`"),
        _ => fault!(Invalid, "expected other punctuation"),
    }
}
