//! Text for C, in a buffer of fixed size.

use core::fmt::{self, Write};

/// Writes as much of `text` as fits in `buffer` with a zero after it.
pub fn write_string(buffer: &mut [u8], text: &dyn fmt::Display) {
    struct Rest<'b>(&'b mut [u8]);

    impl Write for Rest<'_> {
        fn write_str(&mut self, piece: &str) -> fmt::Result {
            piece.bytes().try_for_each(|byte| {
                self.0
                    .split_off_first_mut()
                    .map(|place| *place = byte)
                    .ok_or(fmt::Error)
            })
        }
    }

    buffer.fill(0);
    if let Some((_, room)) = buffer.split_last_mut() {
        // A text that is cut short is still a string.
        _ = write!(Rest(room), "{text}");
    }
}
