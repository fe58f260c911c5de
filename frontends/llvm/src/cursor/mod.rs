//! The lexer.
//!
//! Reading takes most of the command's time at `-O0`, so there is no stream of tokens: each reader
//! asks for what it expects, straight from the bytes. Between calls, the cursor is at the start of
//! a token.
//!
//! Nearly all text is spaced as LLVM prints it. So a reader may first try a whole phrase, such as
//! `, align `, in one comparison. A phrase is only a shortcut: where it fails, the same tokens are
//! read one by one.

mod search;
mod skip;

use bumpalo::Bump;
use bumpalo::collections::Vec;
use dagling_core::error::{Fault, Result};
use dagling_core::{ensure, fault};
pub use search::find_far;
use search::{Chunk, find, first_marked, window};
use skip::space_end;

/// What follows `%`, `@` or `$`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Name<'s> {
    /// It fits 32 bits. Were it narrower than a length, each copy of a name would stall the
    /// processor, by loading as one word what was stored as half of one.
    Number(usize),
    Text(&'s [u8]),
}

#[derive(Clone, Copy)]
pub struct Cursor<'s> {
    text: &'s [u8],
    pub at: usize,
    /// Holds the strings that have escapes.
    bump: &'s Bump,
}

/// What a byte can be part of.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    /// Space, or the start of a comment.
    Space,
    /// A keyword, a number or a bare name.
    Word,
    Punctuation,
}

const CLASSES: [Class; 256] = {
    let mut table = [Class::Punctuation; 256];
    let mut byte = 0u8;
    while byte < 128 {
        if byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'$' | b'.' | b'_') {
            table[byte as usize] = Class::Word;
        } else if matches!(byte, b' ' | b'\n' | b'\r' | b'\t' | b';' | b'/') {
            table[byte as usize] = Class::Space;
        }
        byte += 1;
    }
    table
};

#[inline(always)]
pub fn is_word_byte(byte: u8) -> bool {
    CLASSES[byte as usize] == Class::Word
}

/// Whether `byte` is sure to start neither space nor a comment.
#[inline(always)]
pub fn starts_token(byte: u8) -> bool {
    CLASSES[byte as usize] != Class::Space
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
    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.ahead(0)
    }

    #[inline(always)]
    pub fn ahead(&self, distance: usize) -> u8 {
        self.text.get(self.at + distance).copied().unwrap_or(0)
    }

    /// The next `N` bytes, if there are so many.
    #[inline(always)]
    pub fn window<const N: usize>(&self) -> Option<&'s [u8; N]> {
        window(self.text, self.at)
    }

    /// Moves past `bytes` bytes, and the space and comments after them.
    #[inline(always)]
    pub fn advance(&mut self, bytes: usize) {
        let at = self.at + bytes;
        self.move_on(at, window(self.text, at));
    }

    /// Moves to the first token from `at` on, where the text has the bytes `next`.
    #[inline(always)]
    fn move_on(&mut self, at: usize, next: Option<&[u8; 4]>) {
        self.at = match next {
            Some(&[b' ', second, ..]) if starts_token(second) => at + 1,
            Some(&[first, ..]) if starts_token(first) => at,
            Some(&[b'\n', b' ', b' ', fourth]) if starts_token(fourth) => at + 3,
            _ => space_end(self.text, at),
        };
    }

    /// Eats `phrase` if a token follows it at once. It must end with a space or with punctuation.
    #[inline(always)]
    pub fn eat_phrase<const N: usize>(&mut self, phrase: &[u8; N]) -> bool {
        let next = self.text.get(self.at..).and_then(|rest| rest.get(..=N));
        let found =
            matches!(next, Some([head @ .., next]) if head == phrase && starts_token(*next));
        if found {
            self.at += N;
        }
        found
    }

    /// Eats all of `phrase` but its last byte, which must start a token.
    #[inline(always)]
    pub fn eat_up_to<const N: usize>(&mut self, phrase: &[u8; N]) -> bool {
        let found = self.window() == Some(phrase);
        if found {
            self.at += N - 1;
        }
        found
    }

    /// Fails, and leaves the cursor at the token to blame.
    #[cold]
    pub fn blame<T>(&mut self, at: usize, fault: Fault) -> Result<T> {
        self.at = at;
        Err(fault)
    }

    #[inline(always)]
    pub fn eat(&mut self, punctuation: u8) -> bool {
        let found = self.peek() == punctuation;
        if found {
            self.advance(1);
        }
        found
    }

    #[inline(always)]
    pub fn expect(&mut self, punctuation: u8) -> Result {
        if self.eat_phrase(&[punctuation, b' ']) || self.eat(punctuation) {
            Ok(())
        } else {
            Err(missing(punctuation))
        }
    }

    /// Eats a comma that brings another operand, and not one that brings metadata.
    #[inline(always)]
    pub fn eat_operand_comma(&mut self) -> bool {
        let start = self.at;
        let found = self.eat(b',') && self.peek() != b'!';
        if !found {
            self.at = start;
        }
        found
    }

    /// The keyword, number or bare name at the cursor; empty if there is none.
    #[inline(always)]
    pub fn peek_word(&self) -> &'s [u8] {
        let rest = self.rest();
        let mut length = rest.first_chunk().map_or(0, |&bytes| {
            first_marked(Chunk::new(bytes).outside(b'a', b'z')).unwrap_or(8)
        });
        while rest.get(length).is_some_and(|&byte| is_word_byte(byte)) {
            length += 1;
        }
        &rest[..length]
    }

    #[inline]
    pub fn word(&mut self) -> &'s [u8] {
        let word = self.peek_word();
        self.advance(word.len());
        word
    }

    #[inline(always)]
    pub fn eat_word<const N: usize>(&mut self, word: &[u8; N]) -> bool {
        let found = self.window() == Some(word) && !is_word_byte(self.ahead(N));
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
        match window(self.text, self.at + skipped)
            .and_then(|&bytes| Chunk::new(bytes).leading_digits())
        {
            Some((value, count)) => (value.into(), count),
            None => self.peek_many_digits(skipped),
        }
    }

    /// Eats `skipped` bytes and a number of up to seven digits, unless it only starts a word. This
    /// is a shortcut, which also fails near the end of the text.
    #[inline(always)]
    pub fn eat_short_number(&mut self, skipped: usize) -> Option<u32> {
        let start = self.at + skipped;
        let bytes: &[u8; 12] = window(self.text, start)?;
        let (value, count) = Chunk::new(*bytes.first_chunk()?).leading_digits()?;
        if count == 0 || is_word_byte(bytes[count]) {
            return None;
        }
        self.move_on(start + count, bytes[count..].first_chunk());
        Some(value)
    }

    #[inline(never)]
    fn peek_many_digits(&self, skipped: usize) -> (u64, usize) {
        let start = self.text.len().min(self.at + skipped);
        let end = find(self.text, start, |chunk| chunk.outside(b'0', b'9'));
        let digits = &self.text[start..end];
        let append = |value: u64, digit: &u8| value * 10 + u64::from(digit - b'0');
        match digits.len() {
            count @ ..=19 => (digits.iter().fold(0, append), count),
            count => (u64::MAX, count),
        }
    }

    /// An unsigned decimal number. It saturates.
    #[inline(always)]
    pub fn number(&mut self) -> Result<u64> {
        match self.eat_short_number(0) {
            Some(number) => Ok(number.into()),
            None => self.any_number(),
        }
    }

    #[cold]
    fn any_number(&mut self) -> Result<u64> {
        let (value, count) = self.peek_digits(0);
        ensure!(count > 0, Invalid, "expected a number");
        self.advance(count);
        Ok(value)
    }

    /// The number after `align`.
    #[inline(always)]
    pub fn alignment(&mut self) -> Result<u32> {
        if let Some(&[digit @ (b'1' | b'2' | b'4' | b'8'), b',' | b'\n']) = self.window() {
            self.advance(1);
            return Ok((digit - b'0').into());
        }
        self.any_alignment()
    }

    fn any_alignment(&mut self) -> Result<u32> {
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
        let end = find(self.text, self.at + 1, |chunk| chunk.equal_to(b'"'));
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
        match self.eat_short_number(0) {
            Some(number) => Ok(Name::Number(number as usize)),
            None => self.any_name(),
        }
    }

    #[inline(never)]
    fn any_name(&mut self) -> Result<Name<'s>> {
        if !self.peek().is_ascii_digit() {
            return self.text_name().map(Name::Text);
        }
        let (number, digits) = self.peek_many_digits(0);
        if is_word_byte(self.ahead(digits)) {
            return self.text_name().map(Name::Text);
        }
        let number = u32::try_from(number)
            .map_err(|_| fault!(Limit, "a name passes the limit of 32 bits"))?;
        self.advance(digits);
        Ok(Name::Number(number as usize))
    }

    #[inline]
    fn text_name(&mut self) -> Result<&'s [u8]> {
        let text = if self.peek() == b'"' {
            self.string()?
        } else {
            self.word()
        };
        ensure!(!text.is_empty(), Invalid, "expected a name");
        Ok(text)
    }
}

/// As in LLVM, a carriage return alone ends a line too.
#[inline(always)]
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
