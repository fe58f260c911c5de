//! Bytes and LEB128 numbers, written to the caller's buffer.

use dagling_core::error::Result;
use dagling_core::fault;

use super::encoding::{Encoding, I32_CONST};

/// The bytes of a number that is filled in later.
pub const PADDED: usize = 5;

#[inline]
pub fn write_unsigned(mut number: u32, write: &mut (impl FnMut(u8) + ?Sized)) {
    while number >= 0x80 {
        write(number as u8 | 0x80);
        number >>= 7;
    }
    write(number as u8);
}

/// The number that `bytes` start with, and what follows it.
pub fn read_unsigned(bytes: &[u8]) -> Option<(usize, &[u8])> {
    let last = bytes.iter().take(PADDED).position(|&byte| byte < 0x80)?;
    let (digits, rest) = bytes.split_at(last + 1);
    Some((
        digits
            .iter()
            .rev()
            .fold(0, |number, &digit| number << 7 | usize::from(digit & 0x7F)),
        rest,
    ))
}

/// A number of 32 bits, which may have a sign, in its longest form.
pub fn padded(number: i64) -> [u8; PADDED] {
    core::array::from_fn(|index| {
        (number >> (7 * index)) as u8 & 0x7F | if index + 1 < PADDED { 0x80 } else { 0 }
    })
}

/// Counts on past the end of its buffer, so that only [`finish`](Self::finish) can fail.
#[derive(Default)]
pub struct Bytes<'o> {
    buffer: &'o mut [u8],
    pub length: usize,
}

impl<'o> Bytes<'o> {
    pub fn new(buffer: &'o mut [u8]) -> Self {
        let usable = buffer.len().min(i32::MAX as usize);
        Self {
            buffer: &mut buffer[..usable],
            length: 0,
        }
    }

    #[inline]
    pub fn byte(&mut self, byte: u8) {
        if let Some(place) = self.buffer.get_mut(self.length) {
            *place = byte;
        }
        self.length = self.length.saturating_add(1);
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.overwrite(self.length, bytes);
        self.length = self.length.saturating_add(bytes.len());
    }

    pub fn overwrite(&mut self, offset: usize, bytes: &[u8]) {
        if let Some(place) = self
            .buffer
            .get_mut(offset..)
            .and_then(|rest| rest.get_mut(..bytes.len()))
        {
            place.copy_from_slice(bytes);
        }
    }

    #[inline]
    pub fn unsigned(&mut self, number: u32) {
        write_unsigned(number, &mut |byte| self.byte(byte));
    }

    pub fn signed(&mut self, mut number: i64) {
        while !(-0x40..0x40).contains(&number) {
            self.byte(number as u8 | 0x80);
            number >>= 7;
        }
        self.byte(number as u8 & 0x7F);
    }

    /// The opcode of an instruction, with any prefix.
    #[inline]
    pub fn opcode(&mut self, encoding: Encoding) {
        if encoding.prefix == 0 {
            self.byte(encoding.opcode as u8);
        } else {
            self.indexed(encoding.prefix, encoding.opcode.into());
        }
    }

    /// An instruction with an index.
    #[inline]
    pub fn indexed(&mut self, opcode: u8, index: u32) {
        self.byte(opcode);
        self.unsigned(index);
    }

    pub fn constant(&mut self, number: i32) {
        self.byte(I32_CONST);
        self.signed(number.into());
    }

    pub fn since(&self, start: usize) -> &[u8] {
        self.buffer.get(start..self.length).unwrap_or_default()
    }

    /// Moves what lies from `start` on to the earlier offset `to`.
    pub fn move_back(&mut self, start: usize, to: usize) {
        if let Some(written) = self.buffer.get_mut(to..self.length) {
            written.rotate_left(start - to);
        }
    }

    pub fn into_buffer(self) -> &'o mut [u8] {
        self.buffer
    }

    pub fn finish(self) -> Result<&'o [u8]> {
        self.buffer
            .get(..self.length)
            .ok_or(fault!(OutputFull, "the output buffer is full"))
    }
}
