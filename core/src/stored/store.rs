//! Writes a [`Code`] as bytes.

use super::{
    CHECKSUM, HEADER_BYTES, MAGIC, RELOCATIONS, SECTION_HEADER_BYTES, VERSION, WORD_BYTES,
};
use crate::code::Code;
use crate::error::{Fault, Result};
use crate::fault;
use crate::ir::{Error, Phase};

const FULL: Fault = fault!(OutputFull, "the buffer for the stored code is full");

/// What is still to be filled of a buffer.
struct Writer<'b>(&'b mut [u8]);

impl Writer<'_> {
    fn bytes(&mut self, bytes: &[u8]) -> Result {
        let place = self.0.split_off_mut(..bytes.len()).ok_or(FULL)?;
        place.copy_from_slice(bytes);
        Ok(())
    }

    fn words(&mut self, words: &[u32]) -> Result {
        words
            .iter()
            .try_for_each(|word| self.bytes(&word.to_le_bytes()))
    }
}

impl Code<'_> {
    /// The bytes that [`to_bytes`](Self::to_bytes) takes.
    pub fn stored_size(&self) -> usize {
        let sections = self
            .sections()
            .map(|(_, bytes)| SECTION_HEADER_BYTES + bytes.len());
        HEADER_BYTES + sections.sum::<usize>() + WORD_BYTES
    }

    /// Writes the code to the front of `buffer`, in a form that [`from_bytes`](Self::from_bytes) of
    /// this and every later version reads, and returns those bytes. They hold all but the
    /// [statistics](Self::statistics).
    pub fn to_bytes<'b>(&self, buffer: &'b mut [u8]) -> Result<&'b [u8], Error> {
        self.store(buffer)
            .map_err(|fault| fault.during(Phase::Install))
    }

    fn store<'b>(&self, buffer: &'b mut [u8]) -> Result<&'b [u8]> {
        let size = self.stored_size();
        let length = u32::try_from(size)
            .map_err(|_| fault!(Limit, "stored code passes the limit of 4 GiB"))?;
        let whole = buffer.get_mut(..size).ok_or(FULL)?;
        let (checked, checksum) = whole.split_last_chunk_mut().ok_or(FULL)?;

        let mut out = Writer(checked);
        out.bytes(MAGIC)?;
        out.words(&[VERSION, length])?;
        out.words(&self.target.words())?;
        out.words(&[
            self.text_alignment,
            self.constants_alignment,
            self.frame_size,
        ])?;
        for (tag, bytes) in self.sections() {
            out.bytes(&tag)?;
            out.words(&[bytes.len() as u32])?;
            if tag == RELOCATIONS {
                for relocation in self.relocations() {
                    out.bytes(&relocation.to_stored_bytes()?)?;
                }
            } else {
                out.bytes(bytes)?;
            }
        }
        *checksum = CHECKSUM.checksum(checked).to_le_bytes();
        Ok(whole)
    }
}
